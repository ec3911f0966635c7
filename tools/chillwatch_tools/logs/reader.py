"""Read a trend log, whether it is one file or a folder of them."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from chillwatch.core.errors import InputError
from chillwatch.core.machine.signals import SIGNALS, conversion, signal_named
from chillwatch.core.records import rfc3339
from chillwatch.views.wording import counted
from chillwatch_tools.logs.align import align, needs_aligning, points_of
from chillwatch_tools.logs.column_map import ColumnMap, SignalColumn, TimeColumn
from chillwatch_tools.logs.folder import find_sources, log_files
from chillwatch_tools.logs.header import find_header, open_sheets
from chillwatch_tools.logs.log import Log
from chillwatch_tools.logs.log_file import LogFile
from chillwatch_tools.logs.spill import Rows, Sorter
from chillwatch_tools.logs.zones import Changes


def read_log(path: Path, columns: ColumnMap | None) -> Log:
    """Read a log through its column map, or with None, one that `chillwatch export` wrote."""
    is_export, notes = columns is None, list[str]()
    columns = columns or _export_map(log_files(path)[0] if path.is_dir() else path)
    terms = dict(enumerate(columns.terms))
    sources = find_sources(path, columns, notes) if path.is_dir() else {path: terms}
    # Terms that share their rows are sorted together, so a plain table is never taken apart.
    groups, zones = defaultdict(list), []
    for place in terms:
        groups[tuple(file for file, held in sources.items() if place in held)].append(place)
    changes = Changes()
    for _ in range(2):  # a change of the clock that one file shows holds for the others too
        sorters: dict[tuple[int, ...], Sorter] = {}
        remarks = list[str]()
        for file, held in sources.items():
            wanted = [columns.time.column, *(term.column for term in held.values())]
            with open_sheets(file, columns.sheet, columns.encoding) as sheets:
                together = [tuple(places) for files, places in groups.items() if file in files]
                log_file = LogFile(find_header(file, sheets, wanted), columns, held, together)
                zones.append(log_file.read_into(sorters, remarks, changes))
        if not (folds := [hour for hour, repeated in changes if repeated]) or len(sources) == 1:
            break
    notes += remarks
    if folds:
        notes.append(
            f"{path}: the clock went back an hour on {rfc3339(min(folds))[:10]}, so winter's times "
            'are shown an hour later than written; for true times add zone = "Area/City" under '
            "[time] in the column map"
        )
    if sum(map(len, sorters)) > len(terms):
        raise InputError(f"{path}: a point is in both a long and a wide table; keep one kind")
    tables = [
        (_sorted_rows(sorter, path, columns.time, notes), {place: terms[place] for place in places})
        for places, sorter in sorters.items()
    ]
    rows = tables[0][0]
    if len(tables) > 1 or (not is_export and needs_aligning(*tables[0])):
        points = [point for table in tables for point in points_of(*table)]
        rows = align(points, len(terms))
        notes.append(f"{path}: points logged apart were aligned into {counted(len(rows), 'row')}")
        if changing := ", ".join(repr(point.column) for point in points if point.on_change):
            notes.append(f"{path}: logged on change, so held until the next value: {changing}")
    # An export has motor current as it arrived, in percent or in A.
    machine = replace(columns.machine, units=()) if is_export else columns.machine
    notes, rows = list(dict.fromkeys(notes)), _converted(rows, columns)
    return Log(machine, columns.tariff, zones[0], notes, rows, range(len(rows)))


def _converted(terms: Rows, columns: ColumnMap) -> Rows:
    """Add up each signal's terms, and bring it to its stored unit."""
    sources, rows = columns.sources, Rows(1 + len(columns.sources))
    firsts = np.cumsum([0, 1, *(len(source.columns) for source in sources.values())])[:-1]
    units = [conversion(name, source.unit, columns.altitude) for name, source in sources.items()]
    gains, offsets = np.array([(1.0, 0.0), *units]).T
    gains[1:] *= [source.scale for source in sources.values()]
    for block in terms.blocks():
        sums = np.add.reduceat(block, firsts, axis=1) if terms.width > rows.width else block
        rows.append(sums * gains + offsets)
    return rows


def _sorted_rows(sorter: Sorter, path: Path, time: TimeColumn, notes: list[str]) -> Rows:
    rows, clock = sorter.finish(), "if the clock went back an hour, set zone under [time]"
    if sorter.is_two_series and time.repeats != "first":
        choice = 'file = "NAME" in each signal, or ' * path.is_dir()
        raise InputError(
            f"{path}: rows give different values for {counted(sorter.conflicts, 'time')}, first "
            f"{rfc3339(sorter.first_conflict)}, as those of two chillers would. Pick one in the "
            f'column map, with {choice}where = {{ COLUMN = "VALUE" }} at the top. If it is one '
            f'chiller, repeats = "first" under [time] keeps the first row of each time; {clock}'
        )
    if sorter.repeats:
        others = f"; {sorter.conflicts:,} had other values, and the first were kept ({clock})"
        merged = f"merged {counted(sorter.repeats, 'row')} with a repeated time"
        notes.append(f"{path}: {merged}{others * bool(sorter.conflicts)}")
    return rows


def _export_map(path: Path) -> ColumnMap:
    with open_sheets(path, None, None) as sheets:
        header = find_header(path, sheets, ["time", *SIGNALS])
    signals: dict[str, SignalColumn | str | None] = {}
    known = {header.positions([name])[0]: name for name in SIGNALS if header.has(name)}
    try:
        for position, cell in enumerate(header.names):
            name, unit = known.get(position, cell.strip()), None
            with suppress(ValueError):
                unit = signal_named(name).unit
                signals[name] = SignalColumn(name, unit)
            if unit and unit not in (header.units_shown(position) or [unit]):
                raise ValueError(f"{name} is not in {unit}")
        # Any log might have a column called "Power", in any unit.
        if not header.has("time") or (len(signals) < 2 and not set(signals) & set(header.names)):
            raise ValueError("its columns are not 'time' and chillwatch's signal names")
        return ColumnMap(TimeColumn("time"), signals)
    except ValueError as error:
        raise InputError(
            f"{path}: needs a column map (--columns), which `chillwatch-tools columns` drafts: "
            f"{error}"
        ) from None
