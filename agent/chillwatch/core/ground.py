"""What a zone's own spells say about an operating point: how well it is known, and how the
chiller departs there from the zone's smooth curves.

A quadratic cannot follow a kink, such as where head-pressure control takes over or a fan stage
comes in. Nor does lying between two visited points make a third one known.
"""

import math
from collections.abc import Sequence

import numpy as np

from chillwatch.core.intake.features import Floats
from chillwatch.core.intake.quality import DAY, HOUR

_WIDTHS = np.array([1.2, 1.3, 0.13, 0.15])  # along AXES: how far a spell's word carries
_KNOWN_SECONDS, _KNOWN_SHARE = 2.5 * HOUR, 0.012  # nearby running; the smaller counts
_UNKNOWN_DOUBT = 1.3
_SHRINKING_SECONDS = 2 * HOUR
_ROUGH = 0.3  # the share of a feature's variance that other days' departures must foretell


class Ground:
    """`points` and `residuals` have a row a spell, in order of time, and stand for `seconds`."""

    def __init__(self, points: Floats, residuals: Floats, seconds: float) -> None:
        self._scales = np.where(np.isfinite(points).all(axis=0), 1 / _WIDTHS, 0)
        self._places = np.nan_to_num(points) * self._scales
        self._halves = -0.5 * (self._places**2).sum(axis=1)
        self._each = seconds / max(len(points), 1)
        self._known = min(_KNOWN_SECONDS, _KNOWN_SHARE * seconds)
        residuals = np.nan_to_num(residuals)
        self._rough = self._foretold(residuals)
        self._residuals = residuals[:, self._rough].astype(np.float32)

    def _foretold(self, residuals: Floats) -> list[int]:
        """The features whose departures belong to the place, and not merely to the day."""
        step = max(len(residuals) // 100, 1)
        order = np.arange(len(residuals))
        near = self._places[::step] @ self._places.T + self._halves + self._halves[::step, None]
        weights = np.exp(near) * (np.abs(order[::step, None] - order) * self._each > DAY / 2)
        shrinking = _SHRINKING_SECONDS / self._each
        guessed = weights @ residuals / (weights.sum(axis=1, keepdims=True) + shrinking)
        seen = residuals[::step]
        left, whole = ((seen - guessed) ** 2).sum(axis=0), (seen**2).sum(axis=0)
        rough: list[int] = np.flatnonzero(left < (1 - _ROUGH) * whole).tolist()
        return rough

    def adjust(self, point: Sequence[float], features: Floats) -> float:
        """Add the local departures to the curves' features. Returns the doubt about this point."""
        place = [
            v * scale if scale else 0.0
            for v, scale in zip(point, self._scales.tolist(), strict=True)
        ]
        weights = np.exp(self._places.dot(place) + (self._halves - 0.5 * math.hypot(*place) ** 2))
        nearby = float(weights.sum()) * self._each
        if self._rough:
            features[self._rough] += weights.dot(self._residuals) * (
                self._each / (nearby + _SHRINKING_SECONDS / 4)
            )
        return _UNKNOWN_DOUBT * math.exp(-nearby / self._known)
