"""The excess power of the last hours, and of the present, which begins anew at a change."""

import math
from typing import NamedTuple

import numpy as np

from chillwatch.core.diagnosis.averages import HOURS, Average, Stored, unshrunk, weigh
from chillwatch.core.series import Floats, Indexes, fading
from chillwatch.core.table import Table

_AMOUNTS = ("load", "excess", "sigma")
_PRESENT = (*_AMOUNTS, "weight", "hours")
# Running hours that the present looks back over. An alarm's cost must not follow the weather.
_PRESENT_HOURS = {"present": 168.0, "standing": 1500.0}
_LEAST_HOURS, _NOISY_HOURS = 0.5, 6.0  # over the second, the error is twice a week's, in variance


class Excess(NamedTuple):
    load: float  # the mean, in kW or the unit of the motor current
    share: float  # of that
    sigma: float

    @property
    def stands_out(self) -> bool:
        return self.share > self.sigma


class _Since:
    """A fading sum, less what it held at its restart."""

    def __init__(self, hours: float, saved: Table | None) -> None:
        kept = saved.rows(_PRESENT) if saved else np.zeros((2, len(_PRESENT)))
        self._hours, self.sums, self._bygone = hours, kept[:1], kept[1]

    def save(self) -> Table:
        return Table.of(_PRESENT, np.array([self.sums[-1], self._bygone]))

    def add(self, hours: Floats, values: Floats) -> None:
        last = self.sums[-1]
        sums = fading(values, hours / self._hours, last[:-1])
        self.sums = np.vstack([last, np.column_stack([sums, last[-1] + np.cumsum(hours)])])

    def _left(self, at: int) -> Floats:
        sums, bygone = self.sums[at], self._bygone
        return np.asarray(sums - bygone * math.exp((bygone[-1] - sums[-1]) / self._hours))

    def take_over(self, at: int, other: "_Since") -> None:
        self._bygone = self.sums[at].copy()
        self._bygone[:-1] -= other._left(at)[:-1] * other._hours / self._hours

    def excess(self, at: int) -> Excess | None:
        load, excess, sigma, weight, _ = self._left(at).tolist()
        if (hours := weight * self._hours) < _LEAST_HOURS or load <= 0:
            return None
        widened = math.sqrt(1 + _NOISY_HOURS / hours)
        return Excess(load / weight, excess / load, widened * sigma / load)

    def restart(self, at: int, hours: float, amounts: Floats) -> None:
        self._bygone = self.sums[at].copy()
        if amounts[0] > 0:
            self._bygone[:-1] -= hours / self._hours * np.append(amounts, 1)


class Lately:
    def __init__(self, saved: Stored) -> None:
        self._averages = [Average(hours, _AMOUNTS, saved.get(str(hours))) for hours in HOURS[:3]]
        self._presents = {name: _Since(h, saved.get(name)) for name, h in _PRESENT_HOURS.items()}
        # For the latest block: the rows with a verdict, and what stood before and after each.
        self._rows = np.empty(0, np.intp)
        self._short = self._averaged(np.zeros(1), np.full((1, len(_AMOUNTS)), np.nan))

    def save(self) -> Stored:
        short = {str(h): each.save() for h, each in zip(HOURS, self._averages, strict=False)}
        return short | {name: each.save() for name, each in self._presents.items()}

    def _averaged(self, hours: Floats, amounts: Floats) -> Floats:
        weighed = weigh(amounts)
        return np.stack([unshrunk(*each.add(hours, weighed)) for each in self._averages], axis=1)

    def add(self, rows: Indexes, hours: Floats, amounts: Floats) -> None:
        """`amounts` has a column for the load, and for its excess and that one's error."""
        values = np.column_stack([amounts, 1 + 0 * amounts[:, 0]])
        values[np.isnan(values)] = 0
        for each in self._presents.values():
            each.add(hours, values)
        self._rows, self._short = rows, np.vstack([self._short, self._averaged(hours, amounts)])

    def finish(self) -> None:
        """Let go of the block."""
        self._rows, self._short = self._rows[:0].copy(), self._short[-1:].copy()
        for each in self._presents.values():
            each.sums = each.sums[-1:].copy()

    def _at(self, row: int) -> int:
        return int(self._rows.searchsorted(row, "right"))

    def over(self, row: int, length: int) -> Excess | None:
        """At a row of the latest block, by one of the three short averages."""
        load, excess, sigma = self._short[self._at(row), length].tolist()
        return Excess(load, excess / load, sigma / load) if load > 0 else None

    def present(self, row: int, *, alarmed: bool) -> Excess | None:
        return self._presents["standing" if alarmed else "present"].excess(self._at(row))

    def catch_up(self, row: int) -> None:
        """An alarm's excess becomes that of the last week, if that is clearly more."""
        at, (week, standing) = self._at(row), self._presents.values()
        new, old = week.excess(at), standing.excess(at)
        if new and old and new.share - old.share > old.sigma / 3:
            standing.take_over(at, week)

    def restart(self, row: int, length: int | None = None) -> None:
        """The present begins at this row, or with the hours of one of the short averages."""
        at = self._at(row)
        for each in self._presents.values():
            each.restart(at, 0 if length is None else HOURS[length], self._short[at, length or 0])
