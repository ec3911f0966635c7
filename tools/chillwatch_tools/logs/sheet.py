"""What a text file and a workbook's sheet have in common: a few first rows, then blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

HEAD_ROWS = 200  # the header must be among these

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
Cells = NDArray[Any]  # float64 where every cell is a number, or else objects


def cell_text(cell: object) -> str:
    return "" if cell != cell else str(cell).strip()  # NaN is a blank


@dataclass(frozen=True)
class Block:
    lines: Integers
    numbers: list[Cells]
    texts: list[Cells]  # all str; "" is a blank
    overlong: Mask  # rows with more cells than the header has


class Sheet(Protocol):
    """One way to see a file as rows: a workbook's sheet, or text split at one separator."""

    name: str
    separator: str | None  # None in a workbook

    @property
    def head(self) -> list[list[str]]: ...

    def blocks(
        self, header: int, numbers: Sequence[int], texts: Sequence[int], decimal: str
    ) -> Iterator[Block]:
        """Yield the columns at these positions, for the rows below `head[header]`."""
