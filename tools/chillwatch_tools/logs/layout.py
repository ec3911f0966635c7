"""What a table's columns are for: times, values, and the words that say whose a row is."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from chillwatch.core.errors import InputError, suggestion
from chillwatch.point_names import fold
from chillwatch.unit_names import split_unit, units_spelled
from chillwatch_tools.logs.column_map import TimeColumn
from chillwatch_tools.logs.delimited import MAX_COLUMNS
from chillwatch_tools.logs.header import Header, matches
from chillwatch_tools.logs.numbers import STATES, is_number
from chillwatch_tools.logs.sheet import Cells, Mask
from chillwatch_tools.logs.stamps import is_bare_date, is_clock, looks_like_time

_VALUE = r"(present|point|data|numeric|raw|avg)?(value|val|reading|measurement)"
_QUALITY = r"(data|opc|point)?(quality|status|flags?|reliability)(code|flags)?"
_OWNER = r"(chiller|equip(ment)?|asset|device|machine|unit|site|plant|building|location|name)"
_BAD = re.compile(
    r"(?<!no.)\b(bad|uncertain|questionable|invalid|unreliable|fault|fail|error|down|stale|offline"
    r"|disabled|out.of.service|no.data|comms?\b)",
    re.IGNORECASE,
)
_OPC_GOOD = 192  # the lowest good one of classic OPC's quality codes
_MOST_CHILLERS = 64


class Layout:
    """A table is wide, with a column a point, or long, with a row a point and time."""

    def __init__(self, header: Header, time: TimeColumn) -> None:
        self.header, self.times = header, _time_positions(header, time)
        named = (at for at, name in enumerate(header.names) if name.strip())
        self.others = [at for at in named if at not in self.times]
        self.readings = plain = [
            at for at in self.others if at not in self.titled(rf"{_QUALITY}|.*id")
        ]
        numeric = [at for at in plain if any(map(is_number, header.first_cells(at)))]
        values = self.titled(_VALUE) or numeric or plain
        self.value = values[0] if len(values) == 1 else None  # of a long table, or of one point
        self.quality = [] if self.value is None else self.titled(_QUALITY)
        titled = self.titled(rf"{_OWNER}(id|name|no\.?|number|tag)?")
        few = (at for at in titled if len(set(header.first_cells(at))) <= _MOST_CHILLERS)
        self.owners = [at for at in few if not split_unit(header.names[at])[1]]

    def titled(self, pattern: str) -> list[int]:
        names = self.header.names
        return [at for at in self.others if re.fullmatch(pattern, fold(split_unit(names[at])[0]))]

    @cached_property
    def words(self) -> dict[int, list[str]]:
        """The distinct cells of each column that could name points, or in a wide table chillers."""
        columns = self.owners if self.value is None else self.others
        return self._distinct([at for at in columns if at not in (self.value, *self.quality)])

    def _distinct(self, places: list[int]) -> dict[int, list[str]]:
        seen = {at: dict[str, None]() for at in places}
        for block in self.header.sheet.blocks(self.header.row, (), places, ".") if seen else ():
            for at, cells in zip(places, block.texts, strict=True):
                if len(seen[at]) <= MAX_COLUMNS:
                    seen[at] |= dict.fromkeys(filter(None, map(str.strip, pd.unique(cells))))
        return {at: list(cells) for at, cells in seen.items() if len(cells) <= MAX_COLUMNS}

    def picks(self, where: Mapping[str, str | int]) -> dict[int, str]:
        """Return the cell that the map's `where` asks for, by column."""
        places = self.header.positions(list(where))
        words, picks = self._distinct(places), {}
        for at, pick in zip(places, map(str, where.values()), strict=True):
            cells, picks[at] = words.get(at) or ["no rows"], fold(pick)
            if picks[at] not in map(fold, cells):
                hint = suggestion(pick, cells[:_MOST_CHILLERS], "it has")
                raise InputError(f"{self.header.path}: no row has {pick!r}, as `where` asks{hint}")
        return picks

    def point_column(self, points: Sequence[str]) -> int | None:
        """Return the column that names most of these points, if the table is a long one."""
        if self.value is None or all(map(self.header.has, points)):
            return None
        found = {at: sum(bool(matches(w, p)) for p in points) for at, w in self.words.items()}
        return max(found, key=found.__getitem__) if any(found.values()) else None

    def bad_quality(self, position: int, cells: Cells) -> Mask:
        """A code of 0 is bad in classic OPC, and elsewhere good."""
        lowest = _OPC_GOOD * (str(_OPC_GOOD) in self.header.first_cells(position))
        return each(cells, lambda c: float(c) < lowest if c.isdecimal() else bool(_BAD.search(c)))


def each(cells: Cells, read: Callable[[str], object]) -> Cells:
    """Read each distinct cell only once."""
    codes, distinct = pd.factorize(cells)
    return np.asarray(np.take([read(cell.strip()) for cell in distinct], codes))


def chiller_names(cells: Sequence[str]) -> list[str]:
    """Leave out what else a column called "Chiller" or "Unit" holds: states, readings, units."""
    names = {fold(cell): cell.strip() for cell in cells if not re.search(r"^\d*[.,]\d", cell)}
    named = (name for key, name in names.items() if key not in ("", "0", *STATES))
    return [name for name in named if len(name) == 1 or not units_spelled(name)]


def _time_positions(header: Header, time: TimeColumn) -> list[int]:
    """Return the stamp's column, or those of the date and the time of day where they are apart."""
    positions = header.positions([time.column, *filter(None, [time.clock_column])])
    if len(positions) == 2 or time.elapsed:
        return positions

    def holds(position: int, is_kind: Callable[[str], bool]) -> bool:
        cells = [cell for cell in header.first_cells(position) if cell[:1].isalnum()]
        stamps = [cell for cell in cells if looks_like_time(cell)]
        return bool(stamps) and all(map(is_kind, stamps)) and 2 * len(stamps) >= len(cells)

    for own_kind, other_kind, step in ((is_bare_date, is_clock, 1), (is_clock, is_bare_date, -1)):
        if holds(positions[0], own_kind):
            others = [at for at in range(len(header.names)) if holds(at, other_kind)]
            if len(others) == 1:
                return [positions[0], others[0]][::step]
    return positions
