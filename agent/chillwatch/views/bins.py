"""A period cut into a bounded number of bins: the longer it is, the wider they are."""

import math

import numpy as np
from numpy.typing import ArrayLike

from chillwatch.core.series import Floats

# Each divides a day, so that a daily cycle makes no beat pattern. Then they are whole days.
_WIDTHS = (60, 300, 900, 1800, 3600, 7200, 14_400, 21_600, 43_200, 86_400)
_SHORTEST = 600.0


class Bins:
    def __init__(self, start: float, end: float, most: int) -> None:
        self.start, self.end = start, end
        self.span = max(end - start, _SHORTEST)
        least = self.span / most
        self.width = next((w for w in _WIDTHS if w >= least), math.ceil(least / 86_400) * 86_400)

    @property
    def edges(self) -> Floats:
        first, last = self.start // self.width + 1, math.ceil(self.end / self.width)
        inner = np.arange(first, last, dtype=float) * self.width
        return np.concatenate([[self.start], inner, [self.end]])

    def means(self, times: ArrayLike, *columns: ArrayLike) -> Floats:
        """Of the times, which are in order, and of each column: for each bin that holds any."""
        table = np.array([times, *columns], float)
        _, firsts, counts = np.unique(table[0] // self.width, return_index=True, return_counts=True)
        return np.asarray(np.add.reduceat(table, firsts, axis=1) / counts)
