"""The sheets of .xlsx and .xls workbooks, with date cells written as ISO text."""

import io
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from chillwatch.core.errors import InputError
from chillwatch_tools.logs.sheet import HEAD_ROWS, Block

MAX_WORKBOOK_BYTES = 200_000_000
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_PACKING_RATIO = 100  # real workbooks unpack to about ten times their size
MAX_SHEET_ROWS = 1_048_576
XLSX_MAGIC, XLS_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_BLOCK_ROWS = 8192

# Given positions (None for all), yields each row's cells there as numbers or text.
RowSource = Callable[[Sequence[int] | None], Iterator[list[float | str]]]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """The boundary with the workbook libraries, which raise anything at all on a damaged file."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and charts
            yield
    except InputError:
        raise
    except Exception as error:  # noqa: BLE001
        raise InputError(
            f"{path}: not a readable workbook (damaged, cut short or password-protected): {error}"
        ) from None


class Worksheet:
    def __init__(self, path: Path, name: str, rows: RowSource) -> None:
        self.name = name
        self.separator: str | None = None
        self._path, self._rows = path, rows

    @cached_property
    def head(self) -> list[list[str]]:
        with _reading(self._path):
            return [list(map(_as_text, row)) for row in islice(self._rows(None), HEAD_ROWS)]

    def blocks(
        self, header: int, numbers: Sequence[int], texts: Sequence[int], decimal: str
    ) -> Iterator[Block]:
        rows, before = islice(self._rows([*numbers, *texts]), header + 1, None), header + 1
        while True:
            with _reading(self._path):
                cells = np.array(list(islice(rows, _BLOCK_ROWS)), dtype=object)
            if not len(cells):
                return
            if before + len(cells) > MAX_SHEET_ROWS:
                raise InputError(f"{self._path}: longer than the limit of {MAX_SHEET_ROWS:,} rows")
            yield Block(
                np.arange(before + 1, before + len(cells) + 1),
                [c if str in map(type, c) else c.astype(float) for c in cells.T[: len(numbers)]],
                [np.array(list(map(_as_text, c)), dtype=object) for c in cells.T[len(numbers) :]],
                np.zeros(len(cells), dtype=bool),
            )
            before += len(cells)


def _as_text(cell: float | str) -> str:
    return cell if isinstance(cell, str) else repr(cell).removesuffix(".0")


def _plain(value: Any) -> float | str:
    if type(value) in (float, int, str):
        return value  # type: ignore[no-any-return]
    if isinstance(value, timedelta):
        value = (datetime.min + value % timedelta(days=1)).time()  # noqa: DTZ901
    return "" if value is None else str(value).removesuffix(" 00:00:00")


def workbook_sheets(path: Path, magic: bytes, closing: ExitStack) -> list[Worksheet]:
    if path.stat().st_size > MAX_WORKBOOK_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_WORKBOOK_BYTES:,} bytes")
    with _reading(path):
        sources = _open_xls(path, closing) if magic == XLS_MAGIC else _open_xlsx(path, closing)
    if not sources:
        raise InputError(f"{path}: the workbook has no sheets")
    return [Worksheet(path, name, rows) for name, rows in sources.items()]


def _open_xlsx(path: Path, closing: ExitStack) -> dict[str, RowSource]:
    import openpyxl

    # Given a name, openpyxl would judge the file by its extension.
    file = closing.enter_context(path.open("rb"))
    with zipfile.ZipFile(file) as archive:  # zipfile never unpacks more than is declared
        unpacked = sum(member.file_size for member in archive.infolist())
    limit = min(MAX_UNPACKED_BYTES, max(10_000_000, MAX_PACKING_RATIO * path.stat().st_size))
    if unpacked > limit:
        raise InputError(
            f"{path}: unpacks to {unpacked:,} bytes, past the limit of {limit:,}; save it as CSV"
        )
    book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    closing.callback(book.close)
    return {sheet.title: partial(_xlsx_rows, sheet) for sheet in book.worksheets}


def _xlsx_rows(sheet: Any, positions: Sequence[int] | None) -> Iterator[list[float | str]]:
    sheet.reset_dimensions()  # exporters often declare a wrong size
    width = max(positions) + 1 if positions else None
    for row in sheet.iter_rows(max_col=width, values_only=True):
        yield [_plain(row[position]) for position in positions or range(len(row))]


def _open_xls(path: Path, closing: ExitStack) -> dict[str, RowSource]:
    import xlrd

    book = xlrd.open_workbook(path, on_demand=True, logfile=io.StringIO())
    closing.callback(book.release_resources)
    return {name: partial(_xls_rows, book, name) for name in book.sheet_names()}


def _xls_rows(book: Any, name: str, positions: Sequence[int] | None) -> Iterator[list[float | str]]:
    import xlrd

    def special(kind: int, value: Any) -> float | str:
        if kind == xlrd.XL_CELL_DATE and 0 <= value < 2e6:
            moment = xlrd.xldate_as_datetime(value, book.datemode)
            return _plain(moment.time() if value < 1 else moment)
        return str(bool(value)) if kind == xlrd.XL_CELL_BOOLEAN else "#N/A"

    sheet = book.sheet_by_name(name)
    plain = (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_TEXT, xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK)
    for index in range(sheet.nrows):
        kinds, values = sheet.row_types(index), sheet.row_values(index)
        yield [
            values[at] if kinds[at] in plain else special(kinds[at], values[at])
            for at in positions or range(sheet.ncols)
        ]
