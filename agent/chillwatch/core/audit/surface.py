"""A chiller's power against its cooling and its lift, over all its settled hours.

It has the terms and the prior of the baseline's power filter, but is solved in one step and needs
no healthy period. Each day may lie a little off it, so a fault or a rescaled meter bends no slope.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from chillwatch.core.baseline.filter import POLYNOMIAL, polynomial_at
from chillwatch.core.baseline.fitting import MAD, OUTLIER, POWER_PRIOR, SCALES
from chillwatch.core.energy.days import INTERVAL
from chillwatch.core.series import Flags, Floats, Indexes

LEAST_HOURS = 24
_FIXED_K = 0.5  # a leaving temperature that varies less shows its sensor's noise, and no effect
_LEAST_NOISE = 0.5
_HOURS_ALIKE = 4.0  # neighbouring hours share their errors, and so outweigh the prior less
_FREE_SLOPE = 30.0  # in the prior's place: a kelvin's worth must be this chiller's own
# A model's own error, as a share of any difference that it gives; by whether cooling is metered.
_ALLOWANCE = {True: 0.15, False: 0.22}


class Estimate(NamedTuple):
    value: float
    doubt: float  # half its 90% interval

    @property
    def ends(self) -> tuple[float, float]:
        return self.value - self.doubt, self.value + self.doubt


class PowerSurface:
    """`point` has a row an hour: ln(cooling), lift, leaving water and the circuits' sharing."""

    def __init__(self, point: Floats, kw: Floats, days: Floats, used: Flags, metered: bool) -> None:
        self.point, self.used, self.metered = point, used, metered
        self._centre, self._scales = point[used].mean(axis=0), np.array(SCALES[False])
        self.fixed_setpoint = bool(point[used, 2].std() < _FIXED_K)
        if self.fixed_setpoint:
            self._scales[2] = np.inf
        self.dates, day = np.unique(days[used], return_inverse=True)
        self._fit(self._terms_at(point[used]), 100 * np.log(kw[used]), day)

    def _terms_at(self, point: Floats) -> Floats:
        place = (np.asfortranarray(point) - self._centre) / self._scales
        return polynomial_at(place, np.empty((len(point), POLYNOMIAL), order="F"))

    def _fit(self, terms: Floats, power: Floats, day: Indexes) -> None:
        counts, prior = np.bincount(day), np.array(POWER_PRIOR[:POLYNOMIAL])
        prior[:4], starts = (1e4, 100, _FREE_SLOPE, 1.5), np.cumsum(counts) - counts
        means = np.add.reduceat(terms, starts) / counts[:, None]
        noise, wander = 2.0, 2.0  # in percent: within a day, and of days
        for _ in range(3):
            # Taking this share of each day's mean from it is least squares with a day's own error.
            share = 1 - noise / np.sqrt(noise**2 + counts * wander**2)
            x = terms - np.repeat(share * means.T, counts, axis=1).T
            y = power - (share * np.bincount(day, power) / counts)[day]
            inverse = np.linalg.inv(x.T @ x + np.diag(_HOURS_ALIKE * noise**2 / prior**2))
            self._coefficients = inverse @ (x.T @ y)
            left = power - terms @ self._coefficients
            self.levels = np.bincount(day, left) / counts  # how far each day lies off
            within = left - self.levels[day]
            noise = max(MAD * float(np.median(np.abs(within))), _LEAST_NOISE)
            wander = max(float(self.levels.std()), _LEAST_NOISE)
            power = power - within + within.clip(-OUTLIER * noise, OUTLIER * noise)
        daily = MAD * float(np.median(np.abs(np.diff(self.levels, prepend=self.levels[-1]))))
        self.scatter = math.hypot(noise, daily)  # one step for good does not add to it
        pulls = np.add.reduceat(x * (y - x @ self._coefficients)[:, None], starts) @ inverse
        self._covariance = pulls.T @ pulls + noise**2 * inverse

    @property
    def exponent(self) -> float:
        """Of power against cooling."""
        return float(self._coefficients[1] / self._scales[0] / 100)

    @property
    def lift_slope(self) -> float:
        return float(self._coefficients[2] / self._scales[1])

    @cached_property
    def leak(self) -> float:
        """What that slope would gain if all the scatter were cooling that is misread."""
        (cooling, both), (_, lift) = np.cov(self.point[self.used, :2].T)
        misread = (self.scatter / 100 / self.exponent) ** 2 / (cooling - both**2 / lift)
        return float(100 * self.exponent * min(misread, 1) * both / lift)

    def percent_at(self, point: Floats) -> Floats:
        """100 ln(kW)."""
        return self._terms_at(point) @ self._coefficients

    def difference(self, old: Floats, new: Floats, weights: Floats) -> Estimate:
        """The weighted sum of how much more power the old points take than the new, in percent."""
        contrast = weights @ (self._terms_at(old) - self._terms_at(new))
        value = float(contrast @ self._coefficients)
        error = math.sqrt(max(contrast @ self._covariance @ contrast, 0))
        return Estimate(value, math.hypot(INTERVAL * error, _ALLOWANCE[self.metered] * value))
