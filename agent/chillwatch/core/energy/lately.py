"""The excess power of the last hours, and of the present: a week of running, or since a change."""

import math
from typing import NamedTuple

import numpy as np

from chillwatch.core.diagnosis.averages import HOURS, Average, Stored, unshrunk, weigh
from chillwatch.core.series import Floats, Indexes, fading
from chillwatch.core.table import Table

_AMOUNTS = ("load", "excess", "sigma")
_PRESENT = (*_AMOUNTS, "weight", "hours")
_PRESENT_HOURS = 168.0
_LEAST_HOURS, _NOISY_HOURS = 0.5, 6.0  # over the second, the error is twice a week's, in variance


class Excess(NamedTuple):
    load: float  # the mean, in kW or the unit of the motor current
    share: float  # of that
    sigma: float

    @property
    def stands_out(self) -> bool:
        return self.share > self.sigma


class Lately:
    def __init__(self, saved: Stored) -> None:
        self._averages = [Average(hours, _AMOUNTS, saved.get(str(hours))) for hours in HOURS[:3]]
        kept = saved["present"].rows(_PRESENT) if "present" in saved else np.zeros((2, 5))
        # For the latest block: the rows with a verdict, and what stood before and after each.
        self._rows = np.empty(0, np.intp)
        self._short = self._averaged(np.zeros(1), np.full((1, len(_AMOUNTS)), np.nan))
        self._sums, self._bygone = kept[:1], kept[1]

    def save(self) -> Stored:
        short = {str(h): each.save() for h, each in zip(HOURS, self._averages, strict=False)}
        return short | {"present": Table.of(_PRESENT, np.array([self._sums[-1], self._bygone]))}

    def _averaged(self, hours: Floats, amounts: Floats) -> Floats:
        weighed = weigh(amounts)
        return np.stack([unshrunk(*each.add(hours, weighed)) for each in self._averages], axis=1)

    def add(self, rows: Indexes, hours: Floats, amounts: Floats) -> None:
        """`amounts` has a column for the load, and for its excess and that one's error."""
        last, values = self._sums[-1], np.column_stack([amounts, 1 + 0 * amounts[:, 0]])
        sums = fading(np.where(np.isnan(values), 0, values), hours / _PRESENT_HOURS, last[:-1])
        self._sums = np.vstack([last, np.column_stack([sums, last[-1] + np.cumsum(hours)])])
        self._rows, self._short = rows, np.vstack([self._short, self._averaged(hours, amounts)])

    def finish(self) -> None:
        """Let go of the block."""
        self._rows, self._short = self._rows[:0].copy(), self._short[-1:].copy()
        self._sums = self._sums[-1:].copy()

    def _at(self, row: int) -> int:
        return int(self._rows.searchsorted(row, "right"))

    def over(self, row: int, length: int) -> Excess | None:
        """At a row of the latest block, by one of the three short averages."""
        load, excess, sigma = self._short[self._at(row), length].tolist()
        return Excess(load, excess / load, sigma / load) if load > 0 else None

    def present(self, row: int) -> Excess | None:
        sums, bygone = self._sums[self._at(row)], self._bygone
        left = sums - bygone * math.exp((bygone[-1] - sums[-1]) / _PRESENT_HOURS)
        load, excess, sigma, weight, _ = left.tolist()
        if (hours := weight * _PRESENT_HOURS) < _LEAST_HOURS or load <= 0:
            return None
        widened = math.sqrt(1 + _NOISY_HOURS / hours)
        return Excess(load / weight, excess / load, widened * sigma / load)

    def restart(self, row: int, length: int | None = None) -> None:
        """The present begins at this row, or with the hours of one of the short averages."""
        at = self._at(row)
        self._bygone = self._sums[at].copy()
        if length is not None and self._short[at, length, 0] > 0:
            weight = HOURS[length] / _PRESENT_HOURS
            self._bygone[:-1] -= weight * np.append(self._short[at, length], 1)
