"""The week: every chiller, the costliest first."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from pathlib import Path

from chillwatch.core.audit.operation import Finding
from chillwatch.core.energy.use import tell_rate
from chillwatch.core.errors import InputError
from chillwatch.core.records import Assessment, Day
from chillwatch.notify.notices import Notice
from chillwatch.store.reader import read_overview
from chillwatch.views.audits import gateway_audits, worth_acting_on
from chillwatch.views.standing import Standing, standing_now
from chillwatch.views.wording import counted, kwh

HOUR_OF_DAY = 8
STALE_SECONDS = 86_400.0
_MOST_FINDINGS = 4
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def latest_digest_date(weekday: str, now: float) -> date:
    today = (datetime.fromtimestamp(now).astimezone() - timedelta(hours=HOUR_OF_DAY)).date()
    return today - timedelta((today.weekday() - _WEEKDAYS.index(weekday)) % 7)


def own_findings(state_dir: Path) -> dict[str, Sequence[Finding]]:
    """By gateway/chiller, and under an empty name those of the plant. The broker carries none."""
    try:
        overview = read_overview(state_dir)
        audits, together = gateway_audits(state_dir, overview)
    except InputError:  # a server that only follows gateways has no database
        return {}
    gateway = overview.snapshot.gateway
    return {"": together} | {f"{gateway}/{name}": each.findings for name, each in audits.items()}


def digest(
    assessments: Mapping[str, Assessment],
    weeks: Mapping[str, Sequence[Day]],
    findings: Mapping[str, Sequence[Finding]],
    now: float,
) -> list[Notice]:
    """A notice for each chiller, so that each reader gets their own."""

    rows = {
        name: standing_now("", name, each, True, STALE_SECONDS, now)
        for name, each in assessments.items()
    }
    notices = [
        Notice(
            f"digest/{name}",
            text="\n".join([*_lines(rows[name], weeks[name]), *_found(findings.get(name, ()))]),
            good=all(alarm.shelved_until for alarm in assessments[name].alarms),
            kind="digest",
            chillers=(name,),
        )
        for name in sorted(rows, key=lambda name: rows[name].place)
    ]
    if together := _found(findings.get("", ())):
        text, chillers = "\n".join(["The plant", *together]), tuple(filter(None, findings))
        notices.append(Notice("digest/", text=text, good=True, kind="digest", chillers=chillers))
    return notices or [Notice("digest", text="No chiller is heard from.", kind="digest")]


def digest_title(notices: Sequence[Notice]) -> str:
    chillers = [each for each in notices if each.subject.count("/") > 1]
    alarmed = sum(not each.good for each in chillers)
    return f"Weekly digest: {alarmed} of {counted(len(chillers), 'chiller')} with alarms"


def _found(findings: Sequence[Finding]) -> list[str]:
    return [
        f"- Finding: {each.title}. "
        + (f"Could gain {tell_rate(each, in_full=True)}" if each.kwh_a_year else each.seen)
        for each in worth_acting_on(findings)[:_MOST_FINDINGS]
    ]


def _lines(row: Standing, week: Sequence[Day]) -> list[str]:
    name = f"{row.chiller} ({row.name})" if row.name else row.chiller
    lines = [f"{name}: {row.state}", *(f"- {each}" for each in (*row.news, *row.remarks))]
    if row.kwh_a_year:
        lines.append(f"- It wastes {tell_rate(row, in_full=True)}")
    if used := [day.kwh for day in week if day.kwh is not None]:
        line = f"- {kwh(sum(used))} in {counted(len(used), 'day')}"
        if excess := [day.excess_kwh for day in week if day.excess_kwh is not None]:
            line += f", {kwh(sum(excess), signed=True)} against its baseline"
        lines.append(line)
    return lines
