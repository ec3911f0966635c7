"""The Kalman filter that is a baseline.

Its state is the healthy surface (a quadratic over the operating point, plus smooth bumps) and,
apart from that, the change since learning (a level and a slope with load). Running at a new
operating point teaches the surface. A shift where the surface is known goes to the change. A shift
that arrives with a new operating point is shared by their variances.

Each feature is held in a unit of about an hour's noise, so that all can share one covariance.
"""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from chillwatch.core.baseline.stored import TERMS, Surface
from chillwatch.core.series import Floats
from chillwatch.core.table import Table

Columns = Mapping[str, Floats]

POLYNOMIAL, BUMPS = 11, 30
HEALTHY, CHANGE = slice(0, TERMS - 2), slice(TERMS - 2, TERMS)
_SHARED_BY_A_DAY = 0.5  # of the noise: weather and pumps make a day's errors alike
_DAILY_WALK = 0.07
# In standard deviations: a larger shift is a change, not a new surface. By whether it is power;
# one of many features is more often odd by chance.
_SURPRISE = {True: 3.0, False: 4.0}
_OUTLIER = 3.0
_CHANGE_SHAPE = np.diag([1, 0.4**2])
_FIRST_CHANGE = 0.3  # how far it may have moved since a stored baseline was made

# The bumps are cosines, whose frequencies along each axis are spread evenly over a normal
# distribution. Stored surfaces depend on these numbers.
# fmt: off
_WAVES = np.c_[[0.7, 0.45, 0.12, 0.7]] * [
    [-0.2167, 0.9480, -0.6978, 0.4039, -1.4679, -0.0369, 1.2787, -0.4854, 0.6065, -1.0708, 0.1417,
     1.8891, -0.2930, 0.8380, -0.7954, 0.3250, -1.7321, -0.1109, 1.1267, -0.5702, 0.5200, -1.2123,
     0.0675, 1.5643, -0.3709, 0.7374, -0.9011, 0.2481, -2.2510, -0.1855],
    [0.6190, -0.0901, -0.8554, 1.4625, 0.4132, -0.2733, -1.1535, 1.0643, 0.2236, -0.4663, -1.6205,
     0.7879, 0.0418, -0.6786, 2.0697, 0.5616, -0.1386, -0.9272, 1.3344, 0.3612, -0.3237, -1.2529,
     0.9829, 0.1744, -0.5208, -1.8341, 0.7237, -0.0065, -0.7406, 1.7687],
    [-0.7190, -0.0699, 0.5481, 1.5917, -0.9141, -0.2111, 0.3920, 1.2188, -1.1522, -0.3566, 0.2449,
     0.9654, -1.4842, -0.5102, 0.1030, 0.7624, -2.2216, -0.6769, -0.0369, 0.5869, 1.7216, -0.8651,
     -0.1775, 0.4279, 1.2913, -1.0904, -0.3217, 0.2791, 1.0193, -1.3915],
    [0.3739, -0.5490, 1.5321, 0.2096, -0.7429, 1.1480, 0.0508, -0.9701, 0.8844, -0.1067, -1.2632,
     0.6714, -0.2669, -1.7447, 0.4853, -0.4343, 2.0098, 0.3147, -0.6150, 1.3724, 0.1529, -0.8185,
     1.0463, -0.0049, -1.0635, 0.8048, -0.1629, -1.3981, 0.6031, -0.3251],
]
# fmt: on
_PHASES = 2 * np.pi * (np.arange(1, BUMPS + 1) * np.sqrt(11) % 1)
_LOWER, _PLACES = np.tril_indices(TERMS), np.empty((TERMS, TERMS), np.intp)
_PLACES[_LOWER] = _PLACES.T[_LOWER] = np.arange(len(_LOWER[0]))


def packed(covariance: Floats) -> bytes:
    return covariance[_LOWER].astype("<f4").tobytes()


def point_of(columns: Columns, cooling: str | None) -> Floats:
    """Features follow from the load. Power is modelled forwards, from the cooling and the lift."""
    load, sink, leaving = columns["load"], columns["sink"], columns["leaving"]
    if cooling:
        load, sink = columns[cooling] / 100, sink - leaving
    return np.column_stack([load, sink, leaving, columns["sharing"]])


def polynomial_at(place: Floats, terms: Floats) -> Floats:
    """Fills the first columns of `terms`. `place` is an operating point, centred and scaled."""
    load, sink, leaving, sharing = place.T
    terms[:, 0], terms[:, 1:5] = 1, place
    for column, product in enumerate(
        (load**2, sink**2, load * sink, load * leaving, load * sharing, sharing**2), 5
    ):
        terms[:, column] = product
    return terms


def terms_at(place: Floats) -> Floats:
    terms = polynomial_at(place, np.empty((len(place), TERMS)))
    waves = np.cos((place @ _WAVES + _PHASES).astype(np.float32))
    terms[:, POLYNOMIAL : HEALTHY.stop] = np.sqrt(2 / BUMPS) * waves
    terms[:, CHANGE] = terms[:, :2]
    return terms


class Filter:
    def __init__(self, surface: Surface) -> None:
        self._surface, self.cooling, self.fit = surface, surface.cooling, surface.fit
        self.names = surface.habits.columns
        self.usual, self.unit, self.rough, self.wander = surface.habits.rows(self.names)
        self.mean = surface.mean.rows(self.names)
        self._cells = surface.covariance  # a quarter of the memory that it takes unpacked

    @property
    def _covariance(self) -> Floats:
        return np.frombuffer(self._cells, "<f4").astype(float).take(_PLACES)

    def surface(self, *, with_change: bool) -> Surface:
        mean, covariance = self.mean.copy(), self._covariance
        if not with_change:
            mean[CHANGE] = covariance[CHANGE] = covariance[:, CHANGE] = 0
            covariance[CHANGE, CHANGE] = _FIRST_CHANGE**2 * _CHANGE_SHAPE
        return replace(
            self._surface, mean=Table.of(self.names, mean), covariance=packed(covariance)
        )

    def forget_change(self) -> None:
        covariance = self._covariance
        self.mean[CHANGE] = covariance[CHANGE] = covariance[:, CHANGE] = 0
        self._cells = packed(covariance)

    def read(self, columns: Columns) -> tuple[Floats, Floats]:
        """The terms, and its features' values. They are NaN if the cooling is unknown."""
        point = point_of(columns, self.cooling)
        values = np.column_stack([columns[name] for name in self.names]) + 0 * point[:, :1]
        place = (point - self._surface.centre) / self._surface.scales
        return terms_at(np.where(np.isnan(place), 0, place)), values

    def expect(self, terms: Floats) -> tuple[Floats, Floats]:
        """The healthy values, and their variance in the filter's unit."""
        terms = terms[:, HEALTHY]
        variance = np.einsum("ij,ij->i", terms @ self._covariance[HEALTHY, HEALTHY], terms)
        return self.usual + terms @ self.mean[HEALTHY] * self.unit, np.maximum(variance, 0)

    def update(self, terms: Floats, values: Floats, hours: Floats, *, healthy: bool) -> None:
        """Take in a day. Unless it is known to be `healthy`, the chiller may have changed."""
        news = (values - self.usual) / self.unit - terms @ self.mean
        if (missing := np.isnan(news)).any() or not hours.all():
            kept = (hours > 0) & ~missing.all(axis=1)
            terms, news, hours = terms[kept], np.where(missing, 0, news)[kept], hours[kept]
        if not len(hours):
            return
        covariance = self._covariance
        if not healthy:
            covariance[CHANGE, CHANGE] += _DAILY_WALK**2 * _CHANGE_SHAPE
        cross = terms @ covariance
        foreseen = cross @ terms.T
        middle = np.sort(news, axis=0)[len(news) // 2]
        limit = _OUTLIER * np.sqrt(1 + foreseen.diagonal())[:, None]
        news = np.minimum(np.maximum(news, middle - limit), middle + limit)
        noise = np.diag(1 / hours) + _SHARED_BY_A_DAY**2
        inverse = np.linalg.inv(foreseen + noise)
        # How far, and how surely, the day as a whole lies from what was foreseen.
        weights = inverse.sum(axis=0)
        precision = weights.sum()
        step = np.abs(weights @ news).max() / precision
        if not healthy and step**2 * precision > _SURPRISE[bool(self.cooling)] ** 2:
            covariance[CHANGE, CHANGE] += step**2 * _CHANGE_SHAPE
            cross = terms @ covariance
            inverse = np.linalg.inv(cross @ terms.T + noise)
        gain = cross.T @ inverse
        self._cells = packed(covariance - gain @ cross)
        self.mean += gain @ news
