"""Steady running boiled down to quarters of an hour, which is all that a baseline learns from."""

from collections.abc import Sequence

import numpy as np

from chillwatch.core.baseline.filter import Columns
from chillwatch.core.machine.scope import Readings
from chillwatch.core.series import HOUR, Floats
from chillwatch.core.table import Table

SLOT_SECONDS = 900.0
_OWN = ("hours", "day", "date")  # `day` counts days of steady running, and `date` Unix days
_MOST = 3000


class Slots:
    """Weighted means of rows. A slot lacks a column that was missing for half of its time."""

    def __init__(self, names: Sequence[str], closed: Table, unfinished: dict[str, list[float]]):
        self._names = (*_OWN, *names)
        self.closed = closed.rows(self._names).astype(np.float32)
        # The last slot's key, and each column's time integral and its time.
        self._key = unfinished.get("", [-1.0, -1.0])
        self._sums = np.array([unfinished.get(name, [0, 0]) for name in self._names], float).T

    def save(self) -> tuple[Table, dict[str, list[float]]]:
        sums = dict(zip(self._names, self._sums.T.tolist(), strict=True))
        return Table.of(self._names, self.closed), sums | {"": self._key}

    def add(self, columns: Columns, seconds: Floats, clock: Floats) -> None:
        """`columns` also has `day` and `date`."""
        values = np.column_stack([seconds, *(columns[name] for name in self._names[1:])])
        weights = seconds[:, None] * ~np.isnan(values)
        keys = np.vstack([self._key, np.column_stack([clock // SLOT_SECONDS, columns["day"]])])
        starts = np.flatnonzero(np.append(True, (keys[1:] != keys[:-1]).any(axis=1)))
        sums, times = (
            np.add.reduceat(np.vstack([before, part]), starts)
            for before, part in zip(
                self._sums, (np.where(weights, values, 0) * weights, weights), strict=True
            )
        )
        self._key, self._sums = keys[-1].tolist(), np.array([sums[-1], times[-1]])
        self._keep(sums[:-1], times[:-1])

    def finish(self) -> None:
        self._keep(*self._sums[:, None])
        self._sums = 0 * self._sums

    def _keep(self, sums: Floats, times: Floats) -> None:
        if (used := times[:, 0] > 0).any():
            sums, times = sums[used], times[used]
            means = sums / np.where(times > times[:, :1] / 2, times, np.nan)
            means[:, 0], means[:, 1] = times[:, 0] / HOUR, means[:, 1].round()
            self.closed = np.vstack([self.closed, means.clip(-1e30, 1e30)], dtype=np.float32)

    def columns(self, rows: slice = slice(None)) -> Readings:
        table = self.closed[rows].T.astype(float, order="C")
        return Readings(dict(zip(self._names, table, strict=True)), table.shape[1])

    def latest(self) -> Readings:
        """As many as are kept across blocks."""
        return self.columns(slice(-_MOST, None))

    def drop_before(self, day: float) -> None:
        self.closed = self.closed[self.closed[:, 1] >= day][-_MOST:]


def rows_of(columns: Columns, rows: slice | np.ndarray) -> Readings:
    chosen = {name: column[rows] for name, column in columns.items()}
    return Readings(chosen, len(next(iter(chosen.values()))))
