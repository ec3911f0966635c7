"""Run a log through the gateway's own monitor."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import click
import msgspec
import numpy as np

from chillwatch.cli import printable
from chillwatch.core.alarms.actions import Action, MarkAlarm
from chillwatch.core.diagnosis.model import Model
from chillwatch.core.errors import InputError
from chillwatch.core.monitor import Judged, Monitor
from chillwatch.core.records import AlarmEvent, Entry
from chillwatch.core.rows import Rows
from chillwatch.core.series import Floats
from chillwatch.model.baseline_file import load_baseline
from chillwatch_tools.logs import Log, load_column_map, read_log
from chillwatch_tools.logs.column_map import tariff_of

CHILLER = "ch1"  # a log does not name its chiller
# Once glibc has freed an array this large it reuses memory, and stops asking anew for every block.
_KEPT_BYTES = 30_000_000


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
    monitor: Monitor,
    blocks: Iterable[Rows],
    actions: Iterable[Dated] = (),
    moments: Floats | None = None,
) -> Iterator[tuple[Rows, Judged]]:
    """Each action is obeyed before the first row at or after its time.

    There is a snapshot for the first row at or after each of `moments`. Every block has the totals
    of its unfinished day.
    """
    np.empty(_KEPT_BYTES, np.uint8)
    waiting, seen = deque(sorted(actions, key=lambda dated: dated.wall)), -math.inf
    for block in blocks:
        start = 0
        while start < len(block):
            events, entries = list[AlarmEvent](), list[Entry]()
            while waiting and waiting[0].wall <= block.wall[start]:
                wall, action, place = waiting.popleft()
                try:
                    response = monitor.obey(_aimed(action, monitor), wall)
                except InputError as error:
                    raise InputError(f"{place}: {error}") from None
                events += response.events
                entries += response.entries
            stop = int(np.searchsorted(block.wall, waiting[0].wall if waiting else math.inf))
            rows, start = block.part(start, stop), stop
            due = (
                np.empty(0)
                if moments is None
                else moments[(seen < moments) & (moments <= rows.wall[-1])]
            )
            judged, seen = (
                monitor.judge(rows, np.unique(np.searchsorted(rows.wall, due)).tolist()),
                rows.wall[-1],
            )
            yield (
                rows,
                judged._replace(
                    events=[*events, *judged.events],
                    entries=[*entries, *judged.entries],
                    days=[*judged.days, *filter(None, [monitor.today()])],
                ),
            )


def _aimed(action: Action, monitor: Monitor) -> Action:
    """A file cannot know an alarm's id, so it names the cause, or nothing if there is one alarm."""
    if not isinstance(action, MarkAlarm):
        return action
    active = monitor.markable(action.mark)
    meant = [a for a in active if action.alarm in (a.alarm, a.cause, a.fault, a.kind)]
    if not action.alarm:
        meant = [alarm for alarm in active if alarm.kind != "data"]
    if len(meant) != 1:
        listed = ", ".join(f"{a.cause} ({a.alarm})" for a in active) or "none"
        raise InputError(f"the mark must name one of the alarms active at that time: {listed}")
    return msgspec.structs.replace(action, alarm=meant[0].alarm)
