"""A replay as text for a terminal."""

import textwrap
from collections.abc import Iterator, Sequence

from chillwatch.core.diagnosis.coverage import coverage as coverage_of
from chillwatch.core.diagnosis.model import Model
from chillwatch.core.energy.days import total
from chillwatch.core.monitor import Monitor
from chillwatch.core.records import AlarmEvent, Entry
from chillwatch.views.audits import Audit
from chillwatch.views.energy import noted, tell_excess, tell_saving, tell_use
from chillwatch.views.standing import NEEDS_ALTITUDE
from chillwatch.views.times import Calendar
from chillwatch.views.wording import in_circuit, percent
from chillwatch_tools.logs import Log
from chillwatch_tools.tally import Tally


def _indented(text: str) -> list[str]:
    return textwrap.wrap(text, 96, initial_indent="  ", subsequent_indent="  ")


def tell_event(event: AlarmEvent) -> str:
    head = f"{event.time}  {event.kind} alarm {event.state}  {event.fault or ''}".rstrip()
    lines = [in_circuit(head, event.circuit), *_indented(event.message)]
    if event.candidates and event.state != "cleared":
        told = (f"{c.fault} {c.probability:.2f} +/- {c.std:.2f}" for c in event.candidates)
        lines.append(f"  Candidates: {', '.join(told)}")
    return "\n".join(lines)


def tell_entry(entry: Entry) -> str:
    return "\n".join([f"{entry.time}  {entry.kind}", *_indented(entry.text)])


def tell_statuses(tally: Tally, monitor: Monitor) -> Iterator[str]:
    rows = tally.statuses.total()
    shares = (f"{name} {percent(count / rows)}" for name, count in tally.statuses.most_common())
    yield f"{rows:,} samples: {', '.join(shares)}."
    yield f"Alarms raised: {tally.raised}."
    if active := [in_circuit(alarm.cause, alarm.circuit) for alarm in monitor.active()]:
        yield f"Still active at the end: {', '.join(active)}."
    if why := tally.why_unjudged(monitor):
        yield "No sample was assessed, so this says nothing about the chiller's health."
        yield why
    elif distrusted := tally.distrusted():
        yield f"Not trusted: {distrusted}"


def tell_energy(tally: Tally, log: Log, entries: Sequence[Entry]) -> Iterator[str]:
    if not (days := [tally.days[date] for date in sorted(tally.days)]):
        return
    whole = total(days)
    yield f"In all: {tell_use(whole, log.tariff)}."
    if whole.excess_percent is not None:
        excess = tell_excess(whole, log.tariff)
        yield f"Excess power, from {whole.assessed_hours:,.0f} assessed hours: {excess}."
    for each in noted(entries, days, log.machine, log.tariff, Calendar(log.zone)).values():
        if each.saving and not each.shared_with:
            yield f"Across the note of {each.entry.time}: {tell_saving(each.saving)}"


def tell_coverage(tally: Tally, monitor: Monitor, model: Model) -> Iterator[str]:
    if monitor.baseline is None and monitor.machine.diagnosable:
        yield "No fault is watched for until there is a baseline. Then:"
    elif tally.assessment and tally.assessment.unlearned:
        yield f"Not in the baseline yet, so not watched: {', '.join(tally.assessment.unlearned)}."
    if monitor.machine.needing_altitude:
        yield f"In the column map, {NEEDS_ALTITUDE}."
    coverage = coverage_of(model, tally.watched(monitor.machine))
    if coverage.best_sensor in monitor.machine.signals:
        coverage = coverage._replace(best_sensor=None)
    yield coverage.describe()


def tell_findings(audit: Audit) -> Iterator[str]:
    yield from textwrap.wrap(f"How it is run. {audit.basis}", 96)
    for finding in audit.findings:
        yield f"{finding.title} ({finding.kind})"
        yield from _indented(finding.message)
        for cell in finding.cells:
            like = "; like machines {} to {}".format(*cell.like) if cell.like else ""
            yield (
                f"    {cell.load:3.0f}% load, {cell.lift:4.1f} K of lift: COP {cell.cop:5.2f}, "
                f"{cell.kw_per_ton:.2f} kW/ton, in {cell.hours:,.0f} h{like}"
            )
