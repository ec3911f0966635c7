"""Run a log through the gateway's own monitor."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import click
import msgspec

from chillwatch.cli import printable
from chillwatch.core.alarms.actions import Action, MarkAlarm
from chillwatch.core.diagnosis.model import Model
from chillwatch.core.errors import InputError
from chillwatch.core.monitor import Monitor, Response, Step
from chillwatch.core.sample import Sample
from chillwatch.model.baseline_file import load_baseline
from chillwatch_tools.logs import Log, load_column_map, read_log
from chillwatch_tools.logs.column_map import tariff_of

CHILLER = "ch1"  # a log does not name its chiller


def open_log(
    path: Path, columns: Path | None, price: float | None = None, currency: str | None = None
) -> Log:
    """Read a log for a command, telling the user what was skipped. A price overrides the map's."""
    mapped = load_column_map(columns) if columns else None
    price = mapped.price_per_kwh if mapped and price is None else price
    if currency and price is None:
        raise InputError("--currency needs --price, or price_per_kwh in the column map")
    tariff = tariff_of(price, currency or (mapped.currency if mapped else None))
    log = replace(read_log(path, mapped), tariff=tariff)
    for note in log.notes:
        click.echo(printable(note), err=True)
    return log


class Dated(NamedTuple):
    """What an operator did, and when."""

    wall: float
    action: Action
    place: str = ""  # where it is written, for a refusal


def monitor_for(log: Log, model: Model, baseline: Path | None) -> Monitor:
    """Without a baseline, it learns one as the gateway would."""
    fitted = load_baseline(baseline, log.machine) if baseline else None
    return Monitor(CHILLER, log.machine, model, fitted, zone=log.zone, tariff=log.tariff)


def replay(
    monitor: Monitor, samples: Iterable[Sample], actions: Iterable[Dated] = ()
) -> Iterator[tuple[Sample, Step]]:
    """Each action is obeyed before the first sample at or after its time.

    The events and entries that it causes lead those of that sample's step. The last step has the
    totals of the unfinished day.
    """
    waiting = deque(sorted(actions, key=lambda dated: dated.wall))
    for sample, following in pairwise(chain(samples, [None])):
        assert sample
        if waiting and waiting[0].wall <= sample.wall:
            step = _step_after_actions(monitor, sample, waiting)
        else:
            step = monitor.step(sample)
        if (
            following is None
            and not step.day
            and (energy := monitor.assessment(sample.wall).energy)
        ):
            step = step._replace(day=energy.today)
        yield sample, step


def _step_after_actions(monitor: Monitor, sample: Sample, waiting: deque[Dated]) -> Step:
    outcomes: list[Response | Step] = []
    while waiting and waiting[0].wall <= sample.wall:
        wall, action, place = waiting.popleft()
        try:
            outcomes.append(monitor.obey(_aimed(action, monitor), wall))
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    outcomes.append(step := monitor.step(sample))
    return step._replace(
        events=[event for outcome in outcomes for event in outcome.events],
        entries=[entry for outcome in outcomes for entry in outcome.entries],
    )


def _aimed(action: Action, monitor: Monitor) -> Action:
    """A file cannot know an alarm's id, so it names the cause, or nothing if there is one alarm."""
    if not isinstance(action, MarkAlarm):
        return action
    active = monitor.active()
    meant = [a for a in active if action.alarm in (a.alarm, a.cause, a.fault, a.kind)]
    if not action.alarm:
        meant = [alarm for alarm in active if alarm.kind != "data"]
    if len(meant) != 1:
        listed = ", ".join(f"{a.cause} ({a.alarm})" for a in active) or "none"
        raise InputError(f"the mark must name one of the alarms active at that time: {listed}")
    return msgspec.structs.replace(action, alarm=meant[0].alarm)
