"""Open a file, and find the sheet, the separator and the row that hold the wanted columns."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

from chillwatch.core.errors import InputError, suggestion
from chillwatch.point_names import fold
from chillwatch.unit_names import split_unit, units_spelled
from chillwatch_tools.logs.delimited import text_sheets
from chillwatch_tools.logs.numbers import find_decimal_mark, is_number, unit_beside
from chillwatch_tools.logs.sheet import HEAD_ROWS, Integers, Sheet
from chillwatch_tools.logs.stamps import looks_like_time
from chillwatch_tools.logs.workbook import XLS_MAGIC, XLSX_MAGIC, workbook_sheets


@contextmanager
def open_sheets(path: Path, name: str | None, encoding: str | None) -> Iterator[Sequence[Sheet]]:
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: not a regular file")
    with path.open("rb") as file:
        magic = file.read(4)  # building systems give the extension .xls to plain text
    if magic not in (XLS_MAGIC, XLSX_MAGIC):
        yield text_sheets(path, encoding)
        return
    with ExitStack() as closing:
        sheets = workbook_sheets(path, magic, closing)
        if name is not None:
            names = [sheet.name for sheet in sheets]
            sheets = [sheets[at] for at in matches(names, name)[:1]]
            if not sheets:
                raise InputError(f"{path}: no sheet {name!r}{suggestion(name, names)}")
        yield sheets


def matches(names: Sequence[str], wanted: str) -> list[int]:
    """Return the positions of the closest kind of match: exact, folded, or but for a unit."""
    key = fold(wanted)
    near = [at for at, name in enumerate(names) if name and key in fold(name)]
    return (
        [at for at in near if names[at].strip() == wanted.strip()]
        or [at for at in near if fold(names[at]) == key]
        or [at for at in near if fold(split_unit(names[at])[0]) == key]
    )


@dataclass(frozen=True)
class Header:
    path: Path
    sheet: Sheet
    row: int

    @property
    def names(self) -> list[str]:
        return self.sheet.head[self.row]

    @property
    def place(self) -> str:
        """The start of a message, to be followed by a line's number."""
        if self.sheet.separator:
            return f"{self.path}: line"
        return f"{self.path}: sheet {self.sheet.name!r}, row"

    def has(self, name: str) -> bool:
        return bool(self.places(name))

    @cached_property
    def aliases(self) -> list[list[str]]:
        """Further rows of names: the header's other rows, and what a legend above it says."""
        head, width = self.sheet.head, len(self.names)
        legend = {fold(row[0]).rstrip(":"): row[1] for row in head[: self.row] if len(row) > 1}
        rows = [[legend.get(fold(name), "") if name else "" for name in self.names]]
        for row in head[self.row if any(rows[0]) else max(self.row - 2, 0) : self.row + 4]:
            if any(is_number(cell) or looks_like_time(cell) for cell in row):
                continue
            is_full = sum(map(bool, row)) > max(2, width / 2)  # unlike a title
            pairs = zip_longest(self.names, row[:width], fillvalue="")
            names = (cell if is_full or not name.strip() else "" for name, cell in pairs)
            rows.append(["" if units_spelled(name) else name for name in names])
        return rows

    def places(self, name: str) -> list[int]:
        if not name:
            return [at for at, cell in enumerate(self.names[:1]) if not cell.strip()]
        return matches(self.names, name) or sorted(
            {at for row in self.aliases for at in matches(row, name)}
        )

    def positions(self, wanted: Sequence[str], points: Sequence[str] = ()) -> list[int]:
        """Locate every column, or else point among `points`, or report what stands in the way."""
        found = {name: matches(points, name) if points else self.places(name) for name in wanted}
        names = points or [name for row in (self.names, *self.aliases) for name in row]
        known = [name.strip()[:80] for name in names if name.strip()]
        kind, listing = ("point", "the table has") if points else ("column", "the header has")
        mistakes = [
            f"{kind}s {places[0] + 1} and {places[1] + 1} are both named {name!r}; rename one"
            if places
            else f"no {kind} {name!r}{suggestion(name, known, listing)[:1000]}"
            for name, places in found.items()
            if len(places) != 1
        ]
        if mistakes:
            raise InputError("\n".join(f"{self.place} {self.row + 1}: {m}" for m in mistakes))
        return [found[name][0] for name in wanted]

    def first_cells(self, position: int) -> list[str]:
        rows = self.sheet.head[self.row + 1 :]
        return [row[position].strip() if position < len(row) else "" for row in rows]

    def units_shown(self, position: int) -> tuple[str, ...]:
        """Return the units that the name, a row of units or the first numbers allow."""
        cells = self.first_cells(position)
        below = (*map(units_spelled, cells[:3]), *map(unit_beside, cells[:10]))
        return split_unit(self.names[position])[1] or next(filter(None, below), ())

    def decimal_mark(self, positions: Sequence[int], small: Sequence[int] = ()) -> str:
        """Find the mark of these columns, of which those in `small` never reach 1000."""

        def cells() -> Iterator[tuple[int, str, bool]]:
            if self.sheet.separator:  # in a workbook's first rows, numbers and text look alike
                for at in positions:
                    for line, cell in enumerate(self.first_cells(at), self.row + 2):
                        yield line, cell, at in small
            numbers, texts = ((), positions) if self.sheet.separator else (positions, ())
            for block in self.sheet.blocks(self.row, numbers, texts, "."):
                for at, column in zip(positions, block.numbers or block.texts, strict=True):
                    if column.dtype == object:
                        lines = dict(zip(column[::-1], block.lines[::-1].tolist(), strict=True))
                        for cell, line in reversed(lines.items()):
                            if isinstance(cell, str):
                                yield line, cell, at in small

        return find_decimal_mark(self.place, cells(), self.sheet.separator == ",")

    def refuse_shifted(self, lines: Integers) -> None:
        """An unquoted separator inside a cell moves every later value to the wrong column."""
        for line in lines[:1]:
            raise InputError(
                f"{self.place} {line}: more cells than the header has; a cell that "
                f"holds {self.sheet.separator!r}, such as a number with a comma, needs quotes"
            )


def find_header(path: Path, sheets: Sequence[Sheet], wanted: Sequence[str]) -> Header:
    """Return the row that names most of `wanted`; failing that, the one most like a header."""
    keys = {fold(name) for name in wanted}
    best: list[tuple[int, int, Header]] = []
    for sheet in sheets:
        counts = [0] * len(sheet.head)
        for at, row in enumerate(sheet.head if keys else ()):
            text = "\n".join(map(fold, row))
            counts[at] = sum(bool(matches(row, key)) for key in keys if key in text)
            if counts[at] == len(keys) > 1:
                break
        likely, likeness = _likely_header(sheet)
        if likely is not None:
            most = max(counts)
            # A title can repeat one name, such as "Date", above the real header.
            chosen = likely if most <= 1 or counts[likely] == most else counts.index(most)
            if most == len(keys) == 1 and not counts[likely]:
                chosen = counts.index(most)
            best.append((counts[chosen], likeness, Header(path, sheet, chosen)))
    if not best:
        raise InputError(f"{path}: no row of column names in the first {HEAD_ROWS} rows")
    complete = [h.sheet.name for count, _, h in best if h.sheet.name and count == len(keys) > 0]
    if len(complete) > 1:
        raise InputError(
            f"{path}: sheets {', '.join(map(repr, complete))} all have these columns; choose one "
            f'with sheet = "{complete[0]}" at the top of the column map, or save it alone'
        )
    return max(best, key=lambda entry: entry[:2])[2]


def _likely_header(sheet: Sheet) -> tuple[int | None, int]:
    """Return the wordiest row above the data, and a score for how like a table the sheet is."""
    filled = [[cell for cell in row if cell.strip()] for row in sheet.head]
    widths = Counter(len(cells) for cells in filled if len(cells) > 1)
    usual, rows = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
    likely, most, score = None, 0, 0
    last_row = {cell: at for at, cells in enumerate(filled) for cell in cells[1:]}
    for at, cells in enumerate(filled):
        words = [cell for cell in cells if not is_number(cell) and not looks_like_time(cell)]
        if likely is not None and len(cells) >= usual and not words:
            break
        if likely is not None and len(cells) >= usual > 2 and len(words) < len(cells) - 1:
            break
        names = len({word for word in words if not units_spelled(word)})
        if cells and at < last_row.get(cells[0].rstrip(":"), 0):
            continue  # a line of a legend
        # Among equals the last before the data wins, unless no numbers mark where data begins.
        if names > most or (names == most == 2 == usual and at < 20):
            likely, most = at, names
    if likely is not None and len(filled[likely]) > 1:
        score = 1 + rows * min(most, usual)
    elif likely is None:
        likely = next((at for at, cells in enumerate(filled) if cells), None)
    return likely, score
