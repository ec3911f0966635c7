"""Run a log through the gateway's own monitor."""

import textwrap
from collections import Counter
from pathlib import Path

import click

from chillwatch.core.errors import InputError
from chillwatch.core.machine import Machine
from chillwatch.core.model import Model
from chillwatch.core.monitor import Monitor
from chillwatch.core.records import VERDICTS, AlarmEvent
from chillwatch.model.baseline_file import load_baseline
from chillwatch_tools.logs import Log, load_column_map, read_log

CHILLER = "ch1"  # a log does not name its chiller


def open_log(path: Path, columns: Path | None) -> Log:
    """Read a log for a command, telling the user what was skipped."""
    log = read_log(path, load_column_map(columns) if columns else None)
    for note in log.notes:
        click.echo(note, err=True)
    return log


def machine_of(log: Log, path: Path) -> Machine:
    try:
        return Machine(log.signals, log.refrigerant)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def monitor_for(log: Log, source: Path, model: Model, baseline: Path) -> Monitor:
    machine = machine_of(log, source)
    return Monitor(CHILLER, machine, model, load_baseline(baseline, machine))


def tell_event(event: AlarmEvent) -> str:
    head = f"{event.time}  {event.kind} alarm {event.state}  {event.fault or ''}".rstrip()
    lines = [head, *textwrap.wrap(event.message, 96, initial_indent="  ", subsequent_indent="  ")]
    if event.candidates and event.state != "cleared":
        told = (f"{c.fault} {c.probability:.2f} +/- {c.std:.2f}" for c in event.candidates)
        lines.append(f"  Candidates: {', '.join(told)}")
    return "\n".join(lines)


def tell_statuses(statuses: Counter[str], raised: int) -> str:
    total = statuses.total()
    shares = ", ".join(f"{name} {count / total:.1%}" for name, count in statuses.most_common())
    lines = [f"{total:,} samples: {shares}.", f"Alarms raised: {raised}."]
    if not any(statuses[verdict] for verdict in VERDICTS):
        lines.append("No sample was assessed, so this says nothing about the chiller's health.")
    return "\n".join(lines)
