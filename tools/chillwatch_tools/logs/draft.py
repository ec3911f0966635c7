"""Draft a column map from a log's header. What the file does not show is left for the user."""

import re
from collections.abc import Sequence
from pathlib import Path

from chillwatch.core.errors import InputError
from chillwatch.point_names import guess_signal, match_points
from chillwatch.signal_draft import Choice, Draft, draft_signals, quoted
from chillwatch.unit_names import split_unit, units_spelled
from chillwatch_tools.logs.column_map import SECONDS_PER, TimeColumn, check_encoding
from chillwatch_tools.logs.folder import log_files
from chillwatch_tools.logs.header import Header, find_header, matches, open_sheets
from chillwatch_tools.logs.layout import Layout, chiller_names
from chillwatch_tools.logs.numbers import is_number
from chillwatch_tools.logs.sheet import Sheet
from chillwatch_tools.logs.stamps import are_moments, looks_like_time

_Points = dict[str, tuple[str, ...]]  # each name, with the units that the file allows
_Cells = dict[str, list[str]]  # each point's first values


def draft_column_map(path: Path, sheet: str | None, encoding: str | None) -> Draft:
    check_encoding(encoding)
    draft, points, layouts, names = Draft(), _Points(), [], list[str]()
    cells: _Cells = {}
    for file in log_files(path) if path.is_dir() else [path]:
        with open_sheets(file, sheet, encoding) as sheets:
            header = _best_header(file, sheets)
            names = names or header.names
            if (at := _time_position(header)) is not None:
                layouts.append(Layout(header, TimeColumn(header.names[at])))
                points |= _points(layouts[-1], path.is_dir(), draft, cells)
    if not layouts:
        listed = ", ".join(filter(None, names))[:1000]
        raise InputError(f"{path}: found no column of times among {listed}")
    if encoding:
        draft.lines.append(f"encoding = {quoted(encoding)}")
    if layouts[0].header.sheet.name and (sheet or not path.is_dir()):
        draft.lines.append(f"sheet = {quoted(layouts[0].header.sheet.name)}")
    signals = draft_signals(points, _address, numeric=_numeric(cells))
    if signals.needs_refrigerant:
        draft.lines.append('# refrigerant = "R-134a"  # to turn pressures into temperatures')
    _add_time(draft, layouts[0])
    return Draft(draft.lines + signals.lines, draft.to_do + signals.to_do)


def _address(names: Choice) -> str:
    listed = ", ".join(map(quoted, names))
    return f"column = [{listed}]" if len(names) > 1 else f"column = {listed}"


def _best_header(path: Path, sheets: Sequence[Sheet]) -> Header:
    filled = [each for each in sheets if not each.separator and any(map(any, each.head))]
    headers = [find_header(path, [each], ()) for each in filled] or [find_header(path, sheets, ())]
    return max(headers, key=lambda header: len(match_points(header.names)))


def _time_position(header: Header) -> int | None:
    named = [at for at, name in enumerate(header.names) if name.strip()]
    dated = (at for at in (*named, 0) if any(map(looks_like_time, header.first_cells(at)[:10])))
    titled = (at for at in named if re.search(r"(?i)time|date|elapsed", header.names[at]))
    return next(dated, next(titled, None))


def _points(layout: Layout, in_folder: bool, draft: Draft, values: _Cells) -> _Points:
    """Adds to `values` those of its points that a map can name without doubt."""
    header, words = layout.header, layout.words
    ranks = {at: (len(match_points(cells)), len(cells)) for at, cells in words.items()}
    long = max(ranks, key=ranks.__getitem__) if ranks and layout.value is not None else None
    for at in layout.owners:
        chillers = chiller_names(words.get(at, ()))
        if at != long and len(chillers) > 1 and not match_points(chillers):
            column = quoted(header.names[at])
            draft.lines += [f"# where = {{ {column} = {quoted(name)} }}" for name in chillers]
            draft.to_do.append("the table holds several chillers: uncomment one `where`")
    if layout.value is not None and not match_points(header.names):
        if long is not None and ranks[long] > (0, 1):
            cells = [header.first_cells(at) for at in (long, *layout.titled("(eng.*)?units?|uom"))]
            units = dict(zip(cells[0], map(units_spelled, cells[-1]), strict=True))
            for name, value in zip(cells[0], header.first_cells(layout.value), strict=True):
                if name in words[long] and len(matches(words[long], name)) == 1:
                    values.setdefault(name, []).append(value)
            return {name: units.get(name) or split_unit(name)[1] for name in words[long]}
        if in_folder:
            stem = header.path.stem
            values[stem] = header.first_cells(layout.value)
            return {stem: header.units_shown(layout.value) or split_unit(stem)[1]}
    points = {}
    for at in layout.others:
        names = [header.names[at], *(row[at] for row in header.aliases)]
        name = next(filter(guess_signal, names), header.aliases[0][at] or names[0])
        points[name] = header.units_shown(at) or split_unit(name)[1]
        if at in layout.readings and at not in layout.owners and header.places(name) == [at]:
            values[name] = header.first_cells(at)
    return points


def _numeric(values: _Cells) -> list[str]:
    """The points that mostly hold numbers. Those that have already been seen to move come first."""
    numbers = {name: list(filter(is_number, cells)) for name, cells in values.items()}
    # Under the header there may be a row of units or of further names.
    kept = [
        n for n, cells in values.items() if len(numbers[n]) >= max(sum(map(bool, cells)) / 2, 1)
    ]
    return sorted(kept, key=lambda name: len(set(numbers[name])) == 1)


def _add_time(draft: Draft, layout: Layout) -> None:
    names = [layout.header.names[position] for position in layout.times]
    draft.lines += ["", "[time]"]
    for key, name in zip(("column", "clock_column"), names, strict=False):
        draft.lines.append(f"{key} = {quoted(name)}")
    cells = layout.header.first_cells(layout.times[0])[:10]
    shown = re.search(rf"[(\[]({'|'.join(SECONDS_PER)})[)\]]", names[0])
    if shown and any(map(is_number, cells)):
        draft.lines.append(f'elapsed = "{shown[1]}"')
    elif are_moments(cells) or any(map(looks_like_time, cells)) or not any(map(is_number, cells)):
        draft.lines.append('# zone = "Europe/Berlin"  # of the log\'s clock; without it, UTC')
    else:
        draft.lines.append(f'# elapsed = "s"  # if times count up: {", ".join(SECONDS_PER)}')
        draft.to_do.append("the times are plain numbers: if they count up, set elapsed")
