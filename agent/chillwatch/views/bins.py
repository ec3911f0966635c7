"""A period cut into a bounded number of bins: the longer it is, the wider they are."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

# Each divides a day, so that a daily cycle makes no beat pattern. Then they are whole days.
_WIDTHS = (60, 300, 900, 1800, 3600, 7200, 14_400, 21_600, 43_200, 86_400)
_SHORTEST = 600.0


class Series(NamedTuple):
    """One element for each bin that holds a value."""

    times: Floats
    mean: Floats
    least: Floats
    most: Floats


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

    def series(self, times: ArrayLike, values: ArrayLike) -> Series:
        """`times` are in order."""
        times, values = np.asarray(times, float), np.asarray(values, float)
        _, firsts, counts = np.unique(times // self.width, return_index=True, return_counts=True)
        return Series(
            np.add.reduceat(times, firsts) / counts,
            np.add.reduceat(values, firsts) / counts,
            np.minimum.reduceat(values, firsts),
            np.maximum.reduceat(values, firsts),
        )

    def shares(self, starts: Floats, seconds: Floats) -> Floats:
        """How much of each bin these stretches fill. They are in order, and do not overlap."""
        passed, edges = np.cumsum(seconds), self.edges
        corners = np.column_stack([starts, starts + seconds]).ravel()
        filled = np.interp(edges, corners, np.column_stack([passed - seconds, passed]).ravel())
        return np.diff(filled) / np.maximum(np.diff(edges), 1)
