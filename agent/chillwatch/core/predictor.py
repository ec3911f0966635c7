"""A baseline made ready to use: what each feature should be at an operating point."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from chillwatch.core.baseline import FOUNDED_HOURS, SCALES, TERMS, Part, Zone
from chillwatch.core.features import NAMES, STANDSTILL_NAMES, Flags, Floats
from chillwatch.core.scope import AXES

# How far a zone's range is drawn beyond its spells, along AXES.
MARGINS = (0.5, 1.5, 0.12, 0.1)
# A point's stretch is at most 1 inside a zone. Up to here it is still judged, more leniently.
REACH = 3.0
_YOUNG_DOUBT = 0.7  # counts as this much stretch, in a zone that has only just been founded

_Number = TypeVar("_Number", float, Floats)


def terms(a: _Number, b: _Number, c: _Number, d: _Number) -> list[_Number]:
    """TERMS, for a centred and scaled operating point."""
    return [a * 0 + 1, a, b, c, a * a, b * b, c * c, a * b, a * c, b * c, d, d * d, d * c]


class Surface:
    """One zone's arrays."""

    def __init__(self, zone: Zone, first: bool = True) -> None:
        self.young = not first and zone.hours < FOUNDED_HOURS
        self.doubt = _YOUNG_DOUBT * (1 - zone.hours / FOUNDED_HOURS) * self.young
        self._spans = [zone.axes.get(axis) for axis in AXES]
        columns = [TERMS.index(term) for term in zone.terms]
        self.matrix = np.zeros((len(NAMES) + len(zone.leverage), len(TERMS)))
        self.matrix[len(NAMES) :, columns] = zone.leverage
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

    def expect(self, point: Sequence[float]) -> tuple[float, Floats | None]:
        """The point's stretch and, if that is within reach, the features."""
        stretch = max(self.beyond(point))
        if stretch > REACH:
            return stretch, None
        row = self.matrix.dot(self.terms(point))
        leverage = row[len(NAMES) :]
        stretch = max(stretch, math.sqrt(leverage.dot(leverage)))
        return stretch, row[: len(NAMES)] if stretch <= REACH else None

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
        self._nothing = np.zeros(len(NAMES), bool)

    def expect(self, point: Sequence[float]) -> Expectation | None:
        """None if the point is out of reach."""
        found = edge = None
        for surface, has_gaps in zip(self.surfaces, self._gaps, strict=True):
            stretch, features = surface.expect(point)
            if features is None:
                continue
            if stretch > 1:
                if edge is None or stretch - 1 + surface.doubt < edge.doubt:
                    edge = Expectation(
                        features, stretch - 1 + surface.doubt, surface, self._nothing
                    )
                continue
            settled = self._nothing if surface.young else features == features
            if found is None:
                found = Expectation(features, surface.doubt, surface, settled)
            else:
                np.copyto(found.features, features, where=np.isnan(found.features))
                found = found._replace(settled=found.settled | settled)
            if not has_gaps:
                break
        return found or edge

    def farthest_axis(self, point: Sequence[float]) -> Literal["leaving", "sink", "load"]:
        """The one that keeps an operating point out of the nearest zone."""
        stretches = min((surface.beyond(point) for surface in self.surfaces), key=max)
        leaving, sink, load, _ = stretches
        return "load" if load > max(leaving, sink) else "sink" if sink > leaving else "leaving"
