"""A baseline made ready to use: what each feature should be at an operating point."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from chillwatch.core.baseline.stored import FOUNDED_HOURS, SCALES, TERMS, Part, Zone
from chillwatch.core.ground import Ground
from chillwatch.core.intake.features import NAMES, STANDSTILL_NAMES, Flags, Floats
from chillwatch.core.intake.quality import HOUR
from chillwatch.core.machine.scope import AXES
from chillwatch.core.spells import COLUMNS, MEASURED, POINT

# How far a zone's range is drawn beyond its spells, along AXES.
MARGINS = (0.5, 1.5, 0.12, 0.1)
# A point's stretch is at most 1 inside a zone. Up to here it is still judged, more leniently.
REACH = 3.0
_YOUNG_DOUBT = 0.6  # in a zone that has only just been founded

SETTLED_DOUBT = 0.2

_Number = TypeVar("_Number", float, Floats)


def terms(a: _Number, b: _Number, c: _Number, d: _Number) -> list[_Number]:
    """TERMS, for a centred and scaled operating point."""
    return [a * 0 + 1, a, b, c, a * a, b * b, c * c, a * b, a * c, b * c, d, d * d, d * c]


class Surface:
    """One zone's arrays."""

    def __init__(self, zone: Zone, first: bool = True) -> None:
        self.doubt = 0.0 if first else _YOUNG_DOUBT * max(1 - zone.hours / FOUNDED_HOURS, 0)
        self._spans = [zone.axes.get(axis) for axis in AXES]
        columns = [TERMS.index(term) for term in zone.terms]
        self.matrix = np.zeros((len(NAMES) + len(zone.leverage), len(TERMS)))
        self.matrix[len(NAMES) :, columns] = zone.leverage
        self._zone = zone
        self.curves = self.matrix[: len(NAMES)]
        for row, name in zip(self.curves, NAMES, strict=True):
            row[columns] = zone.curves.get(name, np.nan)

    def terms(self, point: Sequence[float]) -> list[float]:
        (a, b, c, d), (leaving, sink, load, sharing) = self._spans, point
        assert a and c
        return terms(
            (leaving - a.middle) / SCALES[0],
            (sink - b.middle) / SCALES[1] if b else 0.0,
            (load - c.middle) / SCALES[2],
            (min(max(sharing, d.low), d.high) - d.middle) / SCALES[3] if d else 0.0,
        )

    def beyond(self, point: Sequence[float]) -> list[float]:
        """The stretch along each axis alone. A new staging of the circuits stays within reach."""
        stretches = [
            1 + max(span.low - value, value - span.high) / margin if span else 0.0
            for span, value, margin in zip(self._spans, point, MARGINS, strict=True)
        ]
        stretches[-1] = min(stretches[-1], REACH)
        return stretches

    def expect(self, point: Sequence[float]) -> tuple[float, Floats] | None:
        """The doubt about this ground and the features, unless the point is out of reach."""
        stretch = max(self.beyond(point))
        if stretch > REACH:
            return None
        row = self.matrix.dot(self.terms(point))
        squared = float(row[len(NAMES) :].dot(row[len(NAMES) :]))
        if squared > REACH**2:
            return None
        features = row[: len(NAMES)]
        doubt = max(stretch - 1, math.sqrt(squared) - 1, self._ground.adjust(point, features))
        return doubt + self.doubt, features

    @cached_property
    def _ground(self) -> Ground:
        spells = self._zone.spells.rows(COLUMNS)
        points = spells[:, POINT]
        expected = np.array([self.terms(point) for point in points.tolist()]) @ self.curves.T
        return Ground(points, spells[:, MEASURED] - expected, self._zone.hours * HOUR)

    def load_slopes(self, point: Sequence[float]) -> Floats:
        """Of each feature, for one unit of ln(load)."""
        _, a, b, c, *_, d, _, _ = self.terms(point)
        slopes: Floats = self.curves.dot([0, 0, 0, 1, 0, 0, 2 * c, 0, a, b, 0, 0, d]) / SCALES[2]
        return slopes


class Expectation(NamedTuple):
    features: Floats  # NaN for those that have no curve here
    doubt: float  # 0 on well-known ground, and up to REACH - 1
    surface: Surface
    settled: Flags  # the features for which this is founded ground


class Predictor:
    def __init__(self, part: Part, provided: Flags) -> None:
        self.part = part
        self.surfaces = [Surface(zone, not index) for index, zone in enumerate(part.zones)]
        self.spread = np.array([part.spread.get(name, np.nan) for name in NAMES])
        self.watched: Flags = provided & ~np.isnan(self.spread)
        offsets = [part.standstill.get(name) for name in STANDSTILL_NAMES]
        self.offsets, self.offset_spread = np.array(
            [(each.usual, each.spread) if each else (np.nan, np.nan) for each in offsets]
        ).T
        self._gaps = [bool((np.isnan(s.curves[:, 0]) & self.watched).any()) for s in self.surfaces]
        self.has_gaps = self._gaps[0] or bool((provided & ~self.watched).any())
        self._nothing = np.zeros(len(NAMES), bool)

    def expect(self, point: Sequence[float]) -> Expectation | None:
        """From the zone that knows the point best, and of equals the oldest. None out of reach."""
        best = None
        for surface, has_gaps in zip(self.surfaces, self._gaps, strict=True):
            if (found := surface.expect(point)) is None:
                continue
            doubt, features = found
            settled = self._nothing if doubt > SETTLED_DOUBT else features == features
            if best is None or (doubt < best.doubt and best.doubt > SETTLED_DOUBT):
                best = Expectation(features, doubt, surface, settled)
            elif doubt <= 1:  # it may have a sensor that was mapped later
                np.copyto(best.features, features, where=np.isnan(best.features))
                best = best._replace(settled=best.settled | settled)
            if doubt <= SETTLED_DOUBT and not has_gaps:
                break
        return best

    def farthest_axis(self, point: Sequence[float]) -> Literal["leaving", "sink", "load"]:
        """The one that keeps an operating point out of the nearest zone."""
        stretches = min((surface.beyond(point) for surface in self.surfaces), key=max)
        leaving, sink, load, _ = stretches
        return "load" if load > max(leaving, sink) else "sink" if sink > leaving else "leaving"
