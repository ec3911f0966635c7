"""Read a plain table, with the same tolerance as a trend log."""

import logging
import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from chillwatch.core.errors import InputError
from chillwatch.views.wording import counted
from chillwatch_tools.logs.header import find_header, open_sheets
from chillwatch_tools.logs.numbers import NumberColumn, is_number
from chillwatch_tools.logs.sheet import cell_text

MAX_TABLE_ROWS = 5_000_000
_SUMMARY = re.compile(r"(?i)(grand |sub)?(totals?|sum|average|avg|mean|m(in|ax)(imum)?|count):?")
_MARGIN_ROWS = 20  # how far from the table's end footers are looked for


def read_table(path: Path, wanted: Sequence[str], text: Sequence[str] = ()) -> pd.DataFrame:
    """Return `wanted` columns as floats and `text` ones as strings, indexed by line number.

    Blanks are NaN and "". Other text among numbers is refused. Units and footers are left out.
    """
    parts, overlong = [], []
    with open_sheets(path, None, None) as sheets:
        header = find_header(path, sheets, [*wanted, *text])
        positions, split = header.positions([*wanted, *text]), len(wanted)
        decimal = header.decimal_mark(positions[:split]) if wanted else "."
        labelled = [*positions[split:], 0]  # the first column holds labels, such as "Total"
        for block in header.sheet.blocks(header.row, positions[:split], labelled, decimal):
            if block.lines[-1] > MAX_TABLE_ROWS:
                raise InputError(f"{path}: longer than the limit of {MAX_TABLE_ROWS:,} rows")
            part = pd.DataFrame(dict(enumerate([*block.numbers, *block.texts])), block.lines)
            part = part.replace(r"^\s+$", "", regex=True)
            parts.append(part[(part.notna() & (part != "")).any(axis=1)])
            overlong += block.lines[block.overlong].tolist()
    cells = pd.concat(parts) if parts else pd.DataFrame()

    def is_margin(line: int, is_top: bool = False) -> bool:
        *row, label = map(cell_text, cells.loc[line])
        is_bare = not any(map(is_number, row[:split]))
        if is_top:  # units stand over numbers, and leave the columns of text blank or bracketed
            return is_bare and not any(word[:1].isalnum() for word in row[split:])
        is_remark = bool(wanted) and is_bare and set(row) <= {"", label} and not is_number(label)
        return bool(_SUMMARY.fullmatch(label)) or is_remark

    footer = takewhile(is_margin, cells.index[: -_MARGIN_ROWS - 1 : -1])
    if margins := sorted({*(line for line in cells.index[:1] if is_margin(line, True)), *footer}):
        place = f"{header.place} {', '.join(map(str, margins))}"
        message = f"{place}: skipped {counted(len(margins), 'row')} of units, totals or footer"
        logging.getLogger(__name__).warning(message)
    if (cells := cells.drop(margins)).empty:
        raise InputError(f"{path}: no rows below the header")
    header.refuse_shifted(np.intersect1d(overlong, cells.index))
    table = pd.DataFrame(index=cells.index.rename("line"))
    for at, name in enumerate(wanted):
        column = NumberColumn(header.place, name, decimal)
        table[name] = column.read(cells[at].to_numpy(), np.array(cells.index))
        for stray, line in column.strays.items():
            raise InputError(f"{header.place} {line}, column {name!r}: {stray!r} is not a number")
    return table.assign(**{name: cells[at].str.strip() for at, name in enumerate(text, split)})
