"""The local log as rows for a CSV file, each time a header first."""

import csv
import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from msgspec import json, structs

from chillwatch.core.energy.use import cost_of
from chillwatch.core.errors import InputError
from chillwatch.core.machine.description import SATURATION
from chillwatch.core.machine.refrigerants import curve
from chillwatch.core.machine.signals import in_circuit, signal_named
from chillwatch.core.records import Day, Saving, Tariff, Waste
from chillwatch.core.series import Floats
from chillwatch.store import reader
from chillwatch.store.records import ChillerState
from chillwatch.views import energy
from chillwatch.views.times import LOCAL
from chillwatch.views.wording import plain

Rows = Iterator[Sequence[object] | str]  # text is whole lines of CSV

_LEAST_PROBABILITY = 0.005
_ALARM_COLUMNS = ("time", "chiller", "alarm", "kind", "state", "fault", "uncertainty")
_LATER_ALARM_COLUMNS = ("circuit", "cause", "episode", "mark", "by", "note", "excess_kw")
_ENTRY_COLUMNS = ("time", "chiller", "kind", "text", "by")
_SAVING_COLUMNS = tuple(f"saving_{name}" for name in Saving.__struct_fields__)


class Extract(NamedTuple):
    """Whose rows, and of when."""

    state_dir: Path
    chillers: Sequence[ChillerState]
    since: float
    until: float
    tariff: Tariff | None = None

    def holds(self, time: str) -> bool:
        return self.since <= reader.unix_time(time) < self.until


def sample_rows(extract: Extract) -> Rows:
    """Of several chillers, with a column that says which."""
    place, chillers, since, until, _ = extract
    polled = {each.id: reader.read_signals(place, each.id, since, until) for each in chillers}
    if not any(polled.values()):
        raise InputError(f"{', '.join(polled)}: no samples in that period")
    derived = {each.id: _derived(each, polled[each.id]) for each in chillers}
    every = (name for each in polled for name in (*polled[each], *derived[each]))
    names, several = list(dict.fromkeys(every)), len(chillers) > 1
    yield ("time", *["chiller"] * several, *names, "quality")
    for chiller in chillers:
        which, own = f",{_inert(chiller.id)}" * several, derived[chiller.id].items()
        places = [(names.index(name), names.index(kpa), line) for name, (kpa, line) in own]
        for times, qualities, columns in reader.read_columns(
            place, chiller.id, names, since, until
        ):
            for column, pressure, line in places:
                columns[column] = _worked_out(columns[column], columns[pressure], line)
            # The JSON encoder writes numbers several times as fast as `csv`, and in the same way.
            numbers = json.encode(list(zip(*columns, strict=True)))[2:-2].replace(b"null", b"")
            cells = zip(times, numbers.decode().split("],["), qualities, strict=True)
            yield "".join(
                f"{time}{which},{own},{_reasons(why, not own.strip(',')) if why else ''}\n"
                for time, own, why in cells
            )


def _worked_out(
    read: Sequence[Any], pressures: Sequence[Any], line: Callable[[Floats], Floats]
) -> list[float]:
    """NaN is written as nothing."""
    known, kpa = np.array([read, pressures], float)
    return list(np.where(np.isnan(known), line(kpa).round(6), known).tolist())


def _derived(
    chiller: ChillerState, polled: Sequence[str]
) -> dict[str, tuple[str, Callable[[Floats], Floats]]]:
    """A CSV file cannot name the refrigerant, so it carries what the pressures stand for."""
    derived: dict[str, tuple[str, Callable[[Floats], Floats]]] = {}
    if refrigerant := chiller.machine.refrigerant:
        for name in polled:
            signal, lines = signal_named(name), curve(refrigerant)
            temperature = SATURATION.get(signal.name)
            if temperature and name not in chiller.machine.needing_altitude:
                line = lines.bubble if signal.name == "condenser_pressure" else lines.temperature
                derived[in_circuit(signal.circuit, temperature)] = name, line
    return derived


@lru_cache
def _reasons(stored: str, blank: bool) -> str:
    quality = json.decode(stored, type=dict[str, str])
    if blank and len(causes := set(quality.values())) == 1:
        return f"all:{causes.pop()}"
    return " ".join(map(":".join, quality.items())).replace(",", ";")


def alarm_rows(extract: Extract) -> Rows:
    yield (
        *_ALARM_COLUMNS,
        *("severity", "severity_low", "severity_high", "candidates", "shelved_until", "message"),
        *_LATER_ALARM_COLUMNS,
        *(f"waste_{name}" for name in Waste.__struct_fields__),
        *_SAVING_COLUMNS,
    )
    wanted = {each.id for each in extract.chillers}
    for event in reader.each_alarm_event(extract.state_dir):
        if event.chiller in wanted and extract.holds(event.time):
            likely = (each for each in event.candidates if each.probability > _LEAST_PROBABILITY)
            cells = (
                *_cells(event, _ALARM_COLUMNS),
                *_cells(event.severity, ("mean", "low", "high")),
                " ".join(f"{each.fault}:{each.probability}" for each in likely),
                *_cells(event, ("shelved_until", "message", *_LATER_ALARM_COLUMNS)),
                *_cells(event.waste, Waste.__struct_fields__),
                *_cells(event.saving, Saving.__struct_fields__),
            )
            yield [_inert(cell) for cell in cells]


def day_rows(extract: Extract) -> Rows:
    """Every local day that the period touches."""
    tariff, calendar = extract.tariff, LOCAL
    money = ("cost", "excess_cost", "currency") if tariff else ()
    yield ("chiller", "name", *Day.__struct_fields__, *money)
    first = calendar.date(extract.since) if math.isfinite(extract.since) else ""
    last = calendar.date(extract.until - 1) if math.isfinite(extract.until) else "9999"
    for chiller in extract.chillers:
        for day in reader.read_days(extract.state_dir, chiller.id, first, last):
            cells = [chiller.id, chiller.machine.name, *structs.astuple(day)]
            if tariff:
                costs = (each and cost_of(each, tariff) for each in (day.kwh, day.excess_kwh))
                cells += [*costs, tariff.currency]
            yield [_inert(cell) for cell in cells]


def entry_rows(extract: Extract) -> Rows:
    """The service log, with each service's saving beside its first note."""
    yield (*_ENTRY_COLUMNS, *_SAVING_COLUMNS)
    for chiller in extract.chillers:
        days = reader.read_days(extract.state_dir, chiller.id)
        log = reader.read_log(extract.state_dir, chiller.id)
        noted = energy.noted(log, days, chiller.machine, extract.tariff, LOCAL)
        for entry in log:
            if extract.holds(entry.time):
                saving = None if noted[entry].shared_with else noted[entry].saving
                cells = *_cells(entry, _ENTRY_COLUMNS), *_cells(saving, Saving.__struct_fields__)
                yield [_inert(cell) for cell in cells]


def write_csv(rows: Rows, path: Path | None) -> None:
    """Without a path, to standard output."""
    header = next(rows)  # any refusal comes before a file is touched
    with click.open_file(path or "-", "w", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        for row in chain([header], rows):
            file.write(row) if isinstance(row, str) else writer.writerow(row)


def write_each(table: Callable[[Extract], Rows], extract: Extract, folder: Path) -> list[str]:
    """A file for each chiller, on every core. Returns what to say of each."""
    folder.mkdir(parents=True, exist_ok=True)
    parts = [extract._replace(chillers=[each]) for each in extract.chillers]
    with ProcessPoolExecutor(min(len(parts), os.cpu_count() or 1)) as pool:
        return list(pool.map(_write_one, repeat(table), parts, repeat(folder)))


def _write_one(table: Callable[[Extract], Rows], extract: Extract, folder: Path) -> str:
    (chiller,) = extract.chillers
    if table is sample_rows and not any(
        islice(reader.read_samples(extract.state_dir, chiller.id, extract.since, extract.until), 1)
    ):
        return f"{chiller.id}: no samples in that period."
    write_csv(table(extract), path := folder / f"{chiller.id}.csv")
    return f"Wrote {path}."


def _cells(record: object, names: Sequence[str]) -> Iterator[object]:
    return (getattr(record, name, None) for name in names)


def _inert(cell: object) -> object:
    """A spreadsheet would run text that begins like a formula, and a terminal obey escapes."""
    if not isinstance(cell, str):
        return cell
    text = plain(cell, len(cell))
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
