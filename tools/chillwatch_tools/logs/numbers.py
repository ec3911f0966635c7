"""Cells to numbers: decimal marks, thousands, units beside a number, and words for "no value"."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from chillwatch.core.errors import InputError
from chillwatch.unit_names import units_spelled
from chillwatch_tools.logs.sheet import Cells, Floats, Integers

_BLANKS = (
    *("", "-", "--", "---", "?", "???", "NaN", "NA", "N/A", "Null", "None", "No Data", "NoData"),
    *("Missing", "Bad", "Error", "Offline", "Comm Fail", "#N/A", "#VALUE!", "#DIV/0!", "#REF!"),
)
BLANK_SPELLINGS = sorted({form for w in _BLANKS for form in (w, w.lower(), w.upper())})
STATES = dict.fromkeys(
    ("on", "true", "yes", "run", "running", "active", "enabled", "start", "started"), 1.0
) | dict.fromkeys(
    ("off", "false", "no", "stop", "stopped", "inactive", "disabled", "idle", "standby"), 0.0
)
_NUMBER = re.compile(
    r"(?P<open>\()?(?P<sign>[-+]?)(?P<digits>[.,]?\d(?:[\d.,]|[ '](?=\d{3}))*)"
    r"(?P<exponent>[eE][-+]?\d+)?(?(open)\))(?P<minus>-?) ?(?P<unit>\D.*)?",
    re.ASCII,
)
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 1,234 and 1.234
_WRITTEN_WITH = {
    mark: re.compile(rf"(?:\d*|[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+)(?:[{mark}]\d*)?")
    for mark, other in (".,", ",.")
}
_STATUS = re.compile(r" ?\{([^{}]*)\}.*")  # Niagara appends {ok}, {down}, {stale} and the like
_LONGEST_CELL = 100


def _tidy(cell: str) -> str:
    """Return the cell in ASCII digits and signs, or "" if its status says not to trust it."""
    text = cell.strip()[:_LONGEST_CELL]
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2019", "'")
    if status := _STATUS.search(text):
        return text[: status.start()] if status[1].casefold() in ("ok", "overridden") else ""
    return text


def is_number(cell: str) -> bool:
    match = _NUMBER.fullmatch(_tidy(cell))
    return bool(match and (not match["unit"] or units_spelled(match["unit"])))


def unit_beside(cell: str) -> tuple[str, ...]:
    match = _NUMBER.fullmatch(_tidy(cell))
    return units_spelled(match["unit"] or "") if match else ()


def decimal_marks(cell: str) -> set[str]:
    """Return the decimal marks that would explain the points and commas in a number."""
    match = _NUMBER.fullmatch(_tidy(cell))
    if not match or not is_number(cell) or not {".", ","} & set(match["digits"]):
        return set()
    if match["exponent"] and _EITHER.fullmatch(match["digits"]):
        return {match["digits"][-4]}
    return {mark for mark, form in _WRITTEN_WITH.items() if form.fullmatch(match["digits"])}


def find_decimal_mark(
    place: str, cells: Iterable[tuple[int, str, bool]], point_is_usual: bool
) -> str:
    """Take the mark from the first number that proves it. Cells are (line, text, is below 1000)."""
    doubt = None
    for line, cell, small in cells:
        marks = decimal_marks(cell)
        if len(marks) == 1:
            return marks.pop()
        if marks and small:
            return "," if "," in cell else "."
        if marks and doubt is None and ("," in cell or not point_is_usual):
            doubt = f"{place} {line}: {cell.strip()!r}"
    if doubt:
        raise InputError(
            f"{doubt} is ambiguous, since no number shows whether that mark parts decimals or "
            'thousands; put decimal = "." or decimal = "," at the top of the column map, or save '
            "the file with commas between cells and no thousands marks"
        )
    return "."


@dataclass
class NumberColumn:
    """Converts one column, block by block, and remembers the text that was no number."""

    place: str  # such as "log.csv: line"
    name: str
    decimal: str
    units: tuple[str, ...] | None = None  # those that may stand beside a number; None for any
    is_state: bool = False
    found: int = 0
    strays: dict[str, int] = field(default_factory=dict)  # some of that text, with its first line
    stray_count: int = 0

    def read(self, cells: Cells, lines: Integers) -> Floats:
        if cells.dtype.kind in "fiu":
            values = cells.astype(float)
        else:
            codes, distinct = pd.factorize(cells, use_na_sentinel=False)
            first_lines = lines[np.unique(codes, return_index=True)[1]].tolist()
            read = list(map(self._value, distinct.tolist(), first_lines))
            self.stray_count += int(np.array([value is None for value in read])[codes].sum())
            values = np.array(read, dtype=float)[codes]
        values[np.isinf(values)] = np.nan
        self.found += len(values) - int(np.isnan(values).sum())
        return values

    def _value(self, cell: object, line: int) -> float | None:
        if isinstance(cell, float):
            return cell
        text = _tidy(str(cell))
        if self.is_state and text.casefold() in STATES:
            return STATES[text.casefold()]
        if text.lower() in BLANK_SPELLINGS:
            return math.nan
        match = _NUMBER.fullmatch(text)
        if match and is_number(text):
            where = f"{self.place} {line}, column {self.name!r}: {text!r}"
            if _WRITTEN_WITH[self.decimal].fullmatch(match["digits"]):
                return self._number(match, where)
            if decimal_marks(text):
                raise InputError(f"{where} does not use the file's decimal mark {self.decimal!r}")
        if len(self.strays) < 100:
            self.strays.setdefault(text, line)
        return None

    def _number(self, match: re.Match[str], where: str) -> float:
        if match["unit"] and self.units and not set(units_spelled(match["unit"])) & set(self.units):
            raise InputError(f"{where} is not in {self.units[0]}, the unit in the column map")
        whole, _, fraction = match["digits"].partition(self.decimal)
        value = float(re.sub(r"\D", "", whole) + f".{fraction}0{match['exponent'] or ''}")
        return -value if match["sign"] == "-" or match["open"] or match["minus"] else value
