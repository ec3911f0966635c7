"""The week: every chiller, the costliest first."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta

from chillwatch.core.audit.operation import Finding
from chillwatch.core.records import Assessment, Day
from chillwatch.notify.notices import Notice, trouble
from chillwatch.views.audits import worth_acting_on
from chillwatch.views.energy import tell_rate, tell_wasted
from chillwatch.views.episodes import raising
from chillwatch.views.standing import Seen, standing
from chillwatch.views.statuses import LOOKS, rank
from chillwatch.views.times import shown
from chillwatch.views.wording import counted, kwh, plain

HOUR_OF_DAY = 8
STALE_SECONDS = 86_400.0
_MOST_FINDINGS = 4
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def latest_digest_date(weekday: str, now: float) -> date:
    today = (datetime.fromtimestamp(now).astimezone() - timedelta(hours=HOUR_OF_DAY)).date()
    return today - timedelta((today.weekday() - _WEEKDAYS.index(weekday)) % 7)


def digest(
    assessments: Mapping[str, Assessment],
    weeks: Mapping[str, Sequence[Day]],
    findings: Mapping[str, Sequence[Finding]],
    now: float,
) -> list[Notice]:
    """A notice for each chiller, so that each reader gets their own."""

    def worst_first(chiller: str) -> tuple[float, float, float, int]:
        row = standing("", chiller, Seen.of(assessments[chiller]))
        return (
            -(row.cost_a_year or 0),
            -(row.kwh_a_year or 0),
            -sum(day.excess_kwh or 0 for day in weeks[chiller] if (day.excess_low or 0) > 0),
            rank(assessments[chiller].status),
        )

    notices = [
        Notice(
            f"digest/{chiller}",
            text="\n".join(
                [
                    *_lines(chiller, assessments[chiller], weeks[chiller], now),
                    *_found(findings.get(chiller, ())),
                ]
            ),
            good=all(alarm.shelved_until for alarm in assessments[chiller].alarms),
            kind="digest",
            chillers=(chiller,),
        )
        for chiller in sorted(assessments, key=worst_first)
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


def _lines(chiller: str, assessment: Assessment, week: Sequence[Day], now: float) -> list[str]:
    name = f"{chiller} ({plain(assessment.name)})" if assessment.name else chiller
    stale = now - datetime.fromisoformat(assessment.time).timestamp() > STALE_SECONDS
    state = f"No news since {shown(assessment.time)}" if stale else LOOKS[assessment.status].label
    lines = [f"{name}: {state}"]
    for alarm in assessment.alarms:
        if not alarm.shelved_until:
            line = f"- {trouble(raising(alarm))}, since {shown(alarm.since)}"
            if waste := alarm.waste:
                line += f": {tell_wasted(waste)} so far"
                line += f", {tell_rate(waste, in_full=True)}"
            lines.append(line)
    now_used = assessment.energy
    if now_used and now_used.waste and not any(alarm.waste for alarm in assessment.alarms):
        lines.append(f"- Excess power with no alarm: {tell_rate(now_used.waste, in_full=True)}")
    if shelved := sum(bool(alarm.shelved_until) for alarm in assessment.alarms):
        lines.append(f"- {counted(shelved, 'shelved alarm')}")
    if used := [day.kwh for day in week if day.kwh is not None]:
        line = f"- {kwh(sum(used))} in {counted(len(used), 'day')}"
        if excess := [day.excess_kwh for day in week if day.excess_kwh is not None]:
            line += f", {kwh(sum(excess), signed=True)} against its baseline"
        lines.append(line)
    return lines
