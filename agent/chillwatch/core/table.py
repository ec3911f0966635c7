"""An array as it is stored: with its column names, so that a new feature breaks nothing."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from chillwatch.core.series import Floats


class Table(Struct, frozen=True):
    columns: tuple[str, ...] = ()
    cells: bytes = b""  # little-endian float32, a row at a time

    def __post_init__(self) -> None:
        if len(self.cells) % (4 * len(self.columns) or 1) or (self.cells and not self.columns):
            raise ValueError("a table is cut short")

    @classmethod
    def whole(cls, columns: Sequence[str], rows: NDArray[Any]) -> Self:
        return cls(tuple(columns), rows.astype("<f4").tobytes())

    @classmethod
    def of(cls, columns: Sequence[str], rows: NDArray[Any]) -> Self:
        """Columns without any value are left out."""
        kept = np.flatnonzero(~np.isnan(rows).all(axis=0))
        return cls.whole([columns[index] for index in kept.tolist()], rows[:, kept])

    def rows(self, columns: Sequence[str]) -> Floats:
        """With NaN in the columns that it does not have."""
        stored = np.frombuffer(self.cells, "<f4").reshape(-1, len(self.columns) or 1)
        rows = np.full((len(stored), len(columns)), np.nan)
        for index, name in enumerate(columns):
            if name in self.columns:
                rows[:, index] = stored[:, self.columns.index(name)]
        return rows
