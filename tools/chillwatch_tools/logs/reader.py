"""Read a trend log, whether it is one file or a folder of them."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from chillwatch.core.errors import InputError
from chillwatch.core.signals import SIGNALS, conversion, signal_named
from chillwatch_tools.logs.align import LONGEST_REACH, Points, align, is_staggered, separate
from chillwatch_tools.logs.column_map import ColumnMap, SignalColumn, TimeColumn
from chillwatch_tools.logs.folder import Sources, find_sources, log_files
from chillwatch_tools.logs.header import find_header, open_sheets
from chillwatch_tools.logs.log import Log
from chillwatch_tools.logs.log_file import LogFile
from chillwatch_tools.logs.spill import Rows, Sorter
from chillwatch_tools.logs.timeline import counted


def read_log(path: Path, columns: ColumnMap | None) -> Log:
    """Read a log through its column map, or with None, one that `chillwatch export` wrote."""
    is_export = columns is None
    columns = columns or _export_map(log_files(path)[0] if path.is_dir() else path)
    notes: list[str] = []
    sources = (
        find_sources(path, columns, notes)
        if path.is_dir()
        else {path: dict(enumerate(columns.terms))}
    )
    parts, zones = [], []
    for files, places in _group_by_files(sources).items():
        sorter = Sorter(1 + len(places))
        for file in files:
            held = [sources[file][place] for place in places]
            wanted = [columns.time.column, *(term.column for term in held)]
            with open_sheets(file, columns.sheet, columns.encoding) as sheets:
                header = find_header(file, sheets, wanted)
                zones.append(LogFile(header, columns, held).read_into(sorter, notes))
        points = Points(_sorted_rows(sorter, files, notes), places)
        parts += separate(points) if not is_export and is_staggered(points.rows) else [points]
    rows = parts[0].rows
    if len(parts) > 1:
        rows = align(parts, len(columns.terms))
        notes.append(
            f"{path}: points logged apart were aligned into {counted(len(rows))}; no value is "
            f"used past its own interval or {LONGEST_REACH / 60:.0f} minutes"
        )
    notes = list(dict.fromkeys(notes))
    # An export has motor current as it arrived, in percent or in A.
    machine = replace(columns.machine, units=()) if is_export else columns.machine
    return Log(
        machine, columns.tariff, zones[0], notes, _converted(rows, columns), range(len(rows))
    )


def _converted(terms: Rows, columns: ColumnMap) -> Rows:
    """Add up each signal's terms, and bring it to its stored unit."""
    sources, rows = columns.sources, Rows(1 + len(columns.sources))
    firsts = np.cumsum([0, 1, *(len(source.columns) for source in sources.values())])[:-1]
    units = [conversion(name, source.unit, columns.altitude) for name, source in sources.items()]
    gains, offsets = np.array([(1, 0), *units]).T
    gains[1:] *= [source.scale for source in sources.values()]
    for block in terms.blocks():
        rows.append(np.add.reduceat(block, firsts, axis=1) * gains + offsets)
    return rows


def _group_by_files(sources: Sources) -> dict[tuple[Path, ...], list[int]]:
    groups = defaultdict(list)
    for place in sorted({place for held in sources.values() for place in held}):
        groups[tuple(file for file, held in sources.items() if place in held)].append(place)
    return groups


def _sorted_rows(sorter: Sorter, files: tuple[Path, ...], notes: list[str]) -> Rows:
    rows = sorter.finish()
    if len(files) > 1 and sorter.conflicts > len(rows) / 10:
        raise InputError(
            f"{files[0].parent}: {', '.join(file.name for file in files[:5])} give different "
            "values for the same column and times; in the column map, say which file holds each "
            f'signal, as in {{ file = "{files[0].name}", column = "...", unit = "..." }}'
        )
    if sorter.repeats:
        note = f"merged {counted(sorter.repeats)} with a repeated time"
        if sorter.conflicts:
            note += (
                f"; {sorter.conflicts:,} had other values, and the first were kept (if the clock "
                "went back an hour, set zone under [time] in the column map)"
            )
        notes.append(f"{files[0] if len(files) == 1 else files[0].parent}: {note}")
    return rows


def _export_map(path: Path) -> ColumnMap:
    with open_sheets(path, None, None) as sheets:
        header = find_header(path, sheets, ["time", *SIGNALS])
    names = [name for name in SIGNALS if header.has(name)]
    for name in map(str.strip, header.names):
        with suppress(ValueError):
            if name not in SIGNALS and signal_named(name):
                names.append(name)
    # Any log might have a column called "Power", in any unit.
    if not header.has("time") or (len(names) < 2 and not set(names) & set(header.names)):
        raise InputError(
            f"{path}: needs a column map (--columns), since its columns are not 'time' and "
            "chillwatch's signal names; `chillwatch-tools columns` drafts one"
        )
    if header.has("chiller"):
        chillers = set(header.first_cells(header.positions(["chiller"])[0])) - {""}
        if len(chillers) > 1:
            raise InputError(f"{path}: holds several chillers; export one at a time")
    signals: dict[str, SignalColumn | str | None] = {}
    for position, name in sorted(zip(header.positions(names), names, strict=True)):
        unit, shown = signal_named(name).unit, header.units_shown(position)
        if shown and unit and unit not in shown:
            raise InputError(f"{path}: needs a column map (--columns): {name} is not in {unit}")
        signals[name] = SignalColumn(name, unit)
    try:
        return ColumnMap(TimeColumn("time"), signals)
    except ValueError as error:
        raise InputError(f"{path}: needs a column map (--columns): {error}") from None
