"""Each fault's typical residuals, and what follows from them without the network."""

from collections import defaultdict
from typing import NamedTuple

import msgspec
import numpy as np

from chillwatch.core.intake.features import INDEX, NAMES, RUNNING, Flags, Floats
from chillwatch.core.records import FAULTS, Fault

_SHAPE_TOLERANCE = 0.3  # chillers differ in how strongly each symptom shows
_SPILL = 0.04  # and a large fault disturbs every feature a little
_ALIKE_COSINE = 0.93

_CONDENSER = ("condenser_approach", "condenser_split")
# A fault can be named only where one of these is measured. Without an oil temperature, for one,
# excess oil is a bare loss of efficiency, which has many causes.
_SHOWN_BY: dict[Fault, tuple[str, ...]] = {
    "low_condenser_flow": ("condenser_delta", "condenser_flow", "condenser_split"),
    "low_evaporator_flow": ("evaporator_delta", "chilled_flow"),
    "refrigerant_leak": (*_CONDENSER, "evaporator_approach", "subcooling"),
    "refrigerant_overcharge": (*_CONDENSER, "subcooling"),
    "condenser_fouling": _CONDENSER,
    "non_condensables": _CONDENSER,
    "excess_oil": ("oil_sump_temp", "oil_feed_temp"),
    "evaporator_fouling": ("evaporator_approach",),
    "liquid_line_restriction": ("evaporator_approach",),
    "excess_power": ("evaporator_delta",),
}


class Signature(msgspec.Struct, frozen=True):
    """One fault at one severity, on one family of machines."""

    severity: float
    residuals: dict[str, float]
    scatter: dict[str, float]  # how far they move with the operating point and the machine
    family: str = ""
    simulated: bool = False


class Match(NamedTuple):
    misfit: float  # what the signature leaves unexplained, in healthy standard deviations
    size: float  # the severity at which that family showed symptoms this large


class _Family(NamedTuple):
    severities: Floats  # from 0
    shapes: Floats  # NaN for the features that it does not have
    scatters: Floats
    simulated: bool


def visible(fault: Fault, present: Flags) -> Flags:
    """`present` has a flag for each feature, or a row of them for each of many windows."""
    return np.asarray(present[..., [INDEX[name] for name in _SHOWN_BY[fault]]].any(axis=-1))


class Signatures:
    def __init__(self, by_fault: dict[Fault, list[Signature]]) -> None:
        self.by_fault = by_fault
        self.faults = tuple(fault for fault in FAULTS if fault in by_fault)
        self._families: dict[Fault, list[_Family]] = defaultdict(list)
        for fault, signatures in by_fault.items():
            for family in dict.fromkeys(each.family for each in signatures):
                own = sorted(
                    (s for s in signatures if s.family == family), key=lambda s: s.severity
                )
                self._families[fault].append(
                    _Family(
                        np.array([0, *(s.severity for s in own)]),
                        np.array([[s.residuals.get(n, np.nan) for n in NAMES] for s in own]),
                        np.array([[s.scatter.get(n, np.nan) for n in NAMES] for s in own]),
                        own[0].simulated,
                    )
                )

    def _nearest(self, fault: Fault, present: Flags) -> list[_Family]:
        """The families that have the most of these features: air-cooled for air-cooled."""
        families = self._families[fault]
        shared = [int((present & np.isfinite(family.shapes[0])).sum()) for family in families]
        return [
            family for family, count in zip(families, shared, strict=True) if count == max(shared)
        ]

    def match(self, fault: Fault, centre: Floats, sigma: Floats, slow: bool = False) -> Match:
        """Compare a window's centre, NaN where a feature is absent, with a fault's signatures.

        A `slow` fault is graded by physics where possible: a laboratory makes its faults in a day,
        and by other means, such as plugging tubes for fouling.
        """
        centre, sigma = centre[RUNNING], sigma[RUNNING]
        families = self._nearest(fault, centre == centre)
        found = [(slow and not each.simulated, *_fit(each, centre, sigma)) for each in families]
        return Match(min(match.misfit for *_, match in found), min(found)[-1].size)

    def typical(self, fault: Fault, present: Flags) -> Floats:
        """The features' direction under a fault, at no particular size."""
        shape: Floats = np.nan_to_num(self._nearest(fault, present)[0].shapes.sum(axis=0))
        return shape

    def alike(
        self, faults: tuple[Fault, ...], present: Flags, drift: Floats
    ) -> list[tuple[Fault, Fault]]:
        """The pairs that these features hardly tell apart."""
        units = {}
        for fault in faults:
            shape = self.typical(fault, present) / drift[RUNNING]
            units[fault] = shape[present] / (np.linalg.norm(shape[present]) + 1e-9)
        return [
            (a, b)
            for index, a in enumerate(faults)
            for b in faults[index + 1 :]
            if units[a] @ units[b] > _ALIKE_COSINE
        ]


def _fit(family: _Family, centre: Floats, sigma: Floats) -> tuple[float, Match]:
    """How unlikely the window is in this family, and the match."""
    present = np.isfinite(centre + family.shapes[0])
    sigma = sigma[present]
    seen, shapes = centre[present] / sigma, family.shapes[:, present] / sigma
    scales = np.maximum(shapes @ seen / ((shapes**2).sum(axis=1) + 1e-9), 0)[:, None]
    scales[:-1] = np.minimum(scales[:-1], 3)  # a faint signature, magnified, is mostly noise
    fitted = shapes * scales
    slack = 1 + (_SHAPE_TOLERANCE * fitted) ** 2
    slack += (scales * family.scatters[:, present] / sigma) ** 2
    slack += _SPILL**2 * (fitted**2).sum(axis=1, keepdims=True)
    misfits = ((seen - fitted) ** 2 / slack).sum(axis=1)
    surprise = float((misfits + np.log(slack).sum(axis=1)).min())
    return surprise, Match(float(np.sqrt(misfits.min())), _size(family.severities, seen, shapes))


def _size(severities: Floats, seen: Floats, shapes: Floats) -> float:
    worst = shapes[-1]
    # Capping each symptom's weight keeps one very quiet sensor from deciding alone.
    direction = worst / (1 + (0.1 * worst) ** 2)
    reach = np.maximum.accumulate([0, *(shapes @ direction)]) + 1e-6 * severities
    extent = float(seen @ direction)
    # One run a level is too few to trust each bend of the curve, so a straight line leads.
    straight = extent * (reach @ severities) / (reach @ reach)
    bent = np.interp(extent, reach, severities) * max(extent / reach[-1], 1)
    return float(0.7 * straight + 0.3 * bent)
