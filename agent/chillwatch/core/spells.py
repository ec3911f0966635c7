"""Spells: stretches of steady running or of standstill, each boiled down to its means."""

from typing import NamedTuple

import numpy as np

from chillwatch.core.intake.features import NAMES, Floats
from chillwatch.core.intake.quality import HOUR
from chillwatch.core.machine.scope import AXES

SPELL_SECONDS = 900.0
SHORTEST_SECONDS = 180.0
# Points that are this close on each of AXES count as one.
NEIGHBOURHOOD = (0.7, 2.0, 0.15, 0.2)
# Heat takes hours to soak away after a stop, and a weekend should read like a night.
STANDSTILL_SECONDS = (3 * HOUR, 8 * HOUR)

COLUMNS = ("seconds", *AXES, *NAMES)
POINT, MEASURED = slice(1, 1 + len(AXES)), slice(1 + len(AXES), len(COLUMNS))


class Spell(NamedTuple):
    """A running spell's row has COLUMNS. A standing one's has its seconds, then STANDSTILL."""

    row: Floats
    standing: bool = False

    @property
    def seconds(self) -> float:
        return float(self.row[0])


class Mean:
    """The time-weighted mean of rows. A column that was missing half of the time has none."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._weights: list[float] = []
        self._rows: list[Floats] = []

    def add(self, seconds: float, row: Floats) -> None:
        self.seconds += seconds
        self._weights.append(seconds)
        self._rows.append(row)
        if len(self._rows) > 15:  # a fast poll must not cost memory
            self._rows, self._weights = [self._mean()], [self.seconds]

    def _mean(self) -> Floats:
        if len(self._rows) == 1:
            return self._rows[0]
        weights, rows = np.array(self._weights), np.array(self._rows)
        missing = rows != rows
        rows[missing] = 0
        known = self.seconds - weights.dot(missing)
        known[known <= self.seconds / 2] = np.nan
        mean: Floats = weights.dot(rows) / known
        return mean

    def close(self) -> Floats:
        """Its seconds, then the means. It starts again empty."""
        row = np.concatenate(((self.seconds,), self._mean()))
        self.seconds, self._weights, self._rows = 0.0, [], []
        return row
