"""Confirmed faults as labelled logs, in the form that `chillwatch-tools train` takes."""

import csv
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import msgspec

from chillwatch.core.errors import InputError
from chillwatch.core.machine.description import DESCRIPTION_KEYS, Machine
from chillwatch.core.machine.signals import signal_named
from chillwatch.core.records import AlarmEvent
from chillwatch.service.doubt import Period, doubtful, without
from chillwatch.store.reader import read_alarms, read_log, read_samples, read_statuses, unix_time
from chillwatch.store.records import ChillerState
from chillwatch.store.requests import read_marks

HEALTHY_SECONDS = 28 * 86_400.0
SEVERITY_PER_LEVEL, LEVELS = 25, 4


class Run(NamedTuple):
    file: str
    condition: str
    level: int
    role: str
    chiller: str
    columns: str


def export_episodes(state_dir: Path, chillers: Sequence[ChillerState], folder: Path) -> list[str]:
    """Returns what to tell the operator."""
    confirmed = {state.id: list(_confirmed(state_dir, state.id)) for state in chillers}
    if not any(confirmed.values()):
        raise InputError("no fault alarm has been confirmed; see `chillwatch mark`")
    folder.mkdir(parents=True, exist_ok=True)
    runs, told = list[Run](), []
    for state in chillers:
        if confirmed[state.id]:
            try:
                runs += _runs(state_dir, state, confirmed[state.id], folder)
            except InputError as error:
                told.append(f"{state.id}: left out: {error}.")
                continue
            (folder / runs[-1].columns).write_text(_column_map(state.machine), encoding="utf-8")
    if not runs:
        raise InputError("\n".join(told))
    with (folder / "runs.csv").open("w", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([Run._fields, *runs])
    return [
        *told,
        f"Wrote {len(runs)} runs. To train: chillwatch-tools train {file.name} --out DIR",
    ]


def _confirmed(state_dir: Path, chiller: str) -> Iterator[list[AlarmEvent]]:
    """The events of each fault alarm whose last mark says so."""
    marks = read_marks(state_dir)
    alarms = defaultdict(list)
    for event in read_alarms(state_dir, chiller):
        if event.fault and marks.get(event.alarm) == "confirmed":
            alarms[event.alarm].append(event)
    yield from alarms.values()


def _runs(
    state_dir: Path, state: ChillerState, alarms: Sequence[list[AlarmEvent]], folder: Path
) -> list[Run]:
    name, columns = state.id, f"{state.id}-columns.toml"
    healthy = _healthy_before(state_dir, name, unix_time(alarms[0][0].time))
    baseline = Run(f"{name}-healthy.csv", "healthy", 0, "baseline", name, columns)
    if not _write(state_dir, state, healthy, folder / baseline.file):
        raise InputError("the log holds no healthy running from before the fault")
    services = [unix_time(e.time) for e in read_log(state_dir, name) if e.kind == "note"]
    runs = [baseline]
    for events in alarms:
        for number, (level, period) in enumerate(_levels(events, services), 1):
            file, fault = f"{name}-{events[0].alarm}-{number}.csv", events[0].fault or ""
            if _write(state_dir, state, [period], folder / file):
                runs.append(Run(file, fault, level, "fault", name, columns))
    if len(runs) == 1:
        raise InputError("the log holds no samples of its confirmed faults")
    return runs


def _healthy_before(state_dir: Path, chiller: str, raised: float) -> list[Period]:
    """Up to four weeks. A fault begins well before its alarm, so the last quarter is left out."""
    first = next((wall for wall, _ in read_statuses(state_dir, chiller)), raised)
    if not (periods := without((first, raised), doubtful(state_dir, chiller))):
        return []
    end = periods[-1][1]
    end -= min(end - first, 2 * HEALTHY_SECONDS) / 4
    since = end - HEALTHY_SECONDS
    return [(max(start, since), min(stop, end)) for start, stop in periods]


def _levels(events: Sequence[AlarmEvent], services: Sequence[float]) -> list[tuple[int, Period]]:
    """A run for each stretch at one level, until the repair: a clearing comes hours after that."""

    def level(event: AlarmEvent) -> int:
        severity = event.severity.mean if event.severity else 0
        return min(max(round(severity / SEVERITY_PER_LEVEL), 1), LEVELS)

    starts = [(key, unix_time(next(group).time)) for key, group in groupby(events, level)]
    end = math.inf
    if events[-1].state == "cleared":
        raised, cleared = starts[0][1], unix_time(events[-1].time)
        noted = [wall for wall in services if raised < wall < cleared]
        end = noted[-1] if noted else cleared - min(86_400, (cleared - raised) / 2)
    ends = [*(start for _, start in starts[1:]), end]
    return [(key, (start, min(stop, end))) for (key, start), stop in zip(starts, ends, strict=True)]


def _write(state_dir: Path, state: ChillerState, periods: Sequence[Period], path: Path) -> bool:
    """False, and no file, if there are no samples."""
    signals, rows = state.machine.signals, 0
    with path.open("w", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(("time", *signals))
        for period in periods:
            for sample in read_samples(state_dir, state.id, *period):
                writer.writerow((sample.time, *map(sample.values.get, signals)))
                rows += 1
    if not rows:
        path.unlink()
    return bool(rows)


def _column_map(machine: Machine) -> str:
    described = {key: getattr(machine, key) for key in DESCRIPTION_KEYS if key != "name"}
    # A JSON string or number is also a TOML one.
    lines = [f"{k} = {msgspec.json.encode(v).decode()}" for k, v in described.items() if v]
    lines.append('[time]\ncolumn = "time"')
    for circuit in (None, *machine.circuits):
        lines.append(f"[circuits.{circuit}]" if circuit else "[signals]")
        for name in machine.signals:
            if (signal := signal_named(name)).circuit == circuit:
                as_sent = signal.quantity == "current" and dict(machine.units).get(name)
                unit = f', unit = "{as_sent or signal.unit}"' * bool(signal.unit)
                lines.append(f'{signal.name} = {{ column = "{name}"{unit} }}')
    return "\n".join(lines) + "\n"
