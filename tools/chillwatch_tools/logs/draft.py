"""Draft a column map from a log's header. What the file does not show is left for the user."""

import json
import re
import textwrap
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from chillwatch.core.errors import InputError
from chillwatch.core.machine import BASIC_GROUPS
from chillwatch.core.signals import SIGNALS, UNITS
from chillwatch.point_names import WHOLE_NAMES, fold, guess_signal
from chillwatch.unit_names import split_unit, units_spelled
from chillwatch_tools.logs.column_map import SECONDS_PER, TimeColumn, check_encoding
from chillwatch_tools.logs.folder import log_files, value_columns
from chillwatch_tools.logs.header import Header, find_header, open_sheets
from chillwatch_tools.logs.log_file import time_positions
from chillwatch_tools.logs.numbers import is_number
from chillwatch_tools.logs.stamps import looks_like_time


@dataclass
class Draft:
    lines: list[str] = field(default_factory=list)
    to_do: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Point:
    name: str
    units: tuple[str, ...]  # those that the file allows


def draft_column_map(path: Path, sheet: str | None, encoding: str | None) -> Draft:
    check_encoding(encoding)
    draft, points = Draft(), dict[str, _Point]()
    headers = [_header(f, sheet, encoding) for f in (log_files(path) if path.is_dir() else [path])]
    first = next((header for header in headers if _time_position(header) is not None), None)
    if first is None:
        names = ", ".join(filter(None, headers[0].names))[:1000]
        raise InputError(f"{path}: found no column of times among {names}")
    if encoding:
        draft.lines.append(f"encoding = {_quoted(encoding)}")
    if first.sheet.name and (sheet or not path.is_dir()):
        draft.lines.append(f"sheet = {_quoted(first.sheet.name)}")
    for header in headers:
        points |= {point.name: point for point in _points(header, path.is_dir())}
    candidates = defaultdict(list)
    for point in points.values():
        candidates[guess_signal(point.name)].append(point)
    if any(signal and signal.endswith("_pressure") for signal in candidates):
        draft.lines.append('# refrigerant = "R-134a"  # to turn pressures into temperatures')
    _add_time(draft, first)
    _add_signals(draft, candidates)
    return draft


def _quoted(text: str) -> str:
    return json.dumps(text.strip().removeprefix("\ufeff"), ensure_ascii=False).replace("\x7f", "")


def _header(path: Path, sheet: str | None, encoding: str | None) -> Header:
    with open_sheets(path, sheet, encoding) as sheets:
        if sheets[0].separator:
            return find_header(path, sheets, ())
        headers = [find_header(path, [each], ()) for each in sheets if any(map(any, each.head))]
        return max(
            headers or [find_header(path, sheets, ())],
            key=lambda header: len(set(map(guess_signal, header.names))),
        )


def _time_position(header: Header) -> int | None:
    named = [at for at, name in enumerate(header.names) if name.strip()]
    dated = (at for at in (*named, 0) if any(map(looks_like_time, header.first_cells(at)[:10])))
    titled = (at for at in named if re.search(r"(?i)time|date|elapsed", header.names[at]))
    return next(dated, next(titled, None))


def _times(header: Header) -> list[int]:
    position = _time_position(header)
    return [] if position is None else time_positions(header, TimeColumn(header.names[position]))


def _points(header: Header, in_folder: bool) -> list[_Point]:
    times = _times(header)
    values = value_columns(header, times)
    if in_folder and len(values) == 1 and not guess_signal(values[0]):
        shown = header.units_shown(header.names.index(values[0]))
        return [_Point(header.path.stem, shown or split_unit(header.path.stem)[1])]
    return [
        _Point(name, header.units_shown(at) or units_spelled(name))
        for at, name in enumerate(header.names)
        if name.strip() and at not in times
    ]


def _add_time(draft: Draft, header: Header) -> None:
    positions = _times(header)
    draft.lines += ["", "[time]"]
    for key, position in zip(("column", "clock_column"), positions, strict=False):
        draft.lines.append(f"{key} = {_quoted(header.names[position])}")
    cells = header.first_cells(positions[0])[:10]
    shown = re.search(rf"[(\[]({'|'.join(SECONDS_PER)})[)\]]", header.names[positions[0]])
    if any(map(looks_like_time, cells)) or not any(map(is_number, cells)):
        draft.lines.append('# zone = "Europe/Berlin"  # of the log\'s clock; without it, UTC')
    elif shown:
        draft.lines.append(f'elapsed = "{shown[1]}"')
    else:
        draft.lines.append(f'# elapsed = "s"  # if times count up: {", ".join(SECONDS_PER)}')
        draft.to_do.append("the times are plain numbers: if they count up, set elapsed")


def _add_signals(draft: Draft, candidates: dict[str | None, list[_Point]]) -> None:
    draft.lines += ["", "[signals]"]
    unitless, undecided = [], []
    for signal in SIGNALS:
        accepted, points = UNITS[SIGNALS[signal].quantity], candidates.get(signal, [])
        # A spare pressure or current would only ask for a refrigerant or a unit.
        is_spare = any(signal in group[1:] and group[0] in candidates for group in BASIC_GROUPS)
        points = [point for point in points if fold(point.name) in WHOLE_NAMES] or points
        for point in points:
            units = [unit for unit in point.units if unit in accepted] or list(accepted)
            entry = f"{signal} = {{ column = {_quoted(point.name)}"
            if len(units) == 1:
                entry += f', unit = "{units[0]}" }}' if units[0] else " }"
            else:
                entry += f', unit = "" }}  # {" or ".join(units)}?'
                unitless += [] if is_spare else [signal]
            draft.lines.append(f"# {entry}" if is_spare or len(points) > 1 else entry)
        if len(points) > 1 and not is_spare:
            undecided.append(signal)
    lacking = [group[0] for group in BASIC_GROUPS if not set(group) & set(candidates)]
    draft.lines += [f'# {signal} = {{ column = "", unit = "" }}' for signal in lacking]
    if others := ", ".join(_quoted(point.name) for point in candidates.get(None, [])):
        draft.lines += ["", *(f"# {line}" for line in textwrap.wrap(f"Not mapped: {others}", 98))]
    for task, signals in (
        ("fill in the unit, which the file does not show, of", list(dict.fromkeys(unitless))),
        ("uncomment one of the columns that could be", undecided),
        ("the diagnosis also needs a column for", lacking),
    ):
        if signals:
            draft.to_do.append(f"{task}: {', '.join(signals)}")
