"""What training knows of one machine, real or simulated: how each cause moves its clues."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from chillwatch.core import window
from chillwatch.core.intake.features import (
    CLUES,
    RUNNING,
    STANDING,
    STANDSTILL,
    TILTED_COLUMNS,
    TILTS,
    Floats,
    measure,
)
from chillwatch.core.intake.intake import corrected, is_additive
from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER
from chillwatch.core.machine.scope import Scope, operating_point
from chillwatch.core.predictor import Surface
from chillwatch.core.records import Fault

# The sensors whose errors are classes of their own.
SENSORS = (
    *CHILLED, *CONDENSER_WATER, "evaporator_saturation_temp", "condenser_saturation_temp",
    "discharge_temp", "oil_sump_temp", "oil_feed_temp", "suction_temp", "subcooling",
    "outdoor_air_temp", "chilled_water_flow", "condenser_water_flow", "load",
)  # fmt: skip
_ERROR = {True: 0.5, False: 5.0}  # in K, or else in percent
FLOWS: tuple[Fault, Fault] = ("low_condenser_flow", "low_evaporator_flow")

Values = Mapping[str, float]


@dataclass(frozen=True)
class Windows:
    """The evidence that one condition gives, a row a window."""

    condition: str
    level: float  # 1 to 4, and 0 for healthy
    centres: Floats  # of CLUES; 0 where a clue is absent
    lengths: Floats  # in whole windows
    load_ranges: Floats

    @property
    def longest(self) -> Floats:
        return self.centres.compress(self.lengths >= min(0.9 * self.lengths.max(), 1), axis=0)


@dataclass(frozen=True)
class Subject:
    family: str  # the machines that it shares signatures with
    real: bool
    scope: Scope
    expected: Floats  # of the features, in the middle of its range
    spread: Floats  # of its baseline; 0 on a simulated one
    errors: Floats  # a row for each of SENSORS: CLUES when it reads 0.5 K or 5% high
    faulty: Sequence[Windows]
    healthy: Sequence[Windows] = ()

    def flow_effect(self, fault: Fault) -> Floats:
        """Of 1% less flow; zeros if that was never seen."""
        runs = [each for each in self.faulty if each.condition == fault]
        total: Floats = sum((each.longest.mean(axis=0) for each in runs), np.zeros(len(CLUES)))
        return total / (sum(10 * each.level for each in runs) or 1)


def compare(scope: Scope, surface: Surface, samples: Sequence[Values]) -> tuple[Floats, Floats]:
    """Each sample's ln(load), and its residuals."""
    readings = [scope.read(values) for values in samples]
    points = [operating_point(each) for each in readings]
    expected = np.array([surface.terms(point) for point in points]) @ surface.curves.T
    return np.array(points)[:, 2], np.array([measure(each) for each in readings]) - expected


def clues_of(loads: Floats, moves: Floats) -> Floats:
    """The mean and the tilt of how noiseless residuals have moved."""
    clues, loads = np.zeros(len(CLUES)), loads - loads.mean()
    known = np.isfinite(moves)
    clues[RUNNING] = np.where(known, moves, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    about = np.where(known, moves - clues[RUNNING], 0)[:, TILTED_COLUMNS]
    clues[TILTS] = window.TILT_STEP * (loads @ about) / (loads @ loads + 1e-3)
    return clues


def sensor_errors(scope: Scope, surface: Surface, samples: Sequence[Values]) -> Floats:
    loads, true = compare(scope, surface, samples)
    errors = np.zeros((len(SENSORS), len(CLUES)))
    for clues, name in zip(errors, SENSORS, strict=True):
        if name in scope.signal_for:
            signals = scope.load_signals if name == "load" else (scope.signal_for[name],)
            size = _ERROR[is_additive(signals[0])]
            wrong = [corrected(values, dict.fromkeys(signals, -size)) for values in samples]
            clues[:] = clues_of(loads, compare(scope, surface, wrong)[1] - true)
            signs = [(f.signals[0] == name) - (f.signals[1] == name) for f in STANDSTILL]
            clues[STANDING] = _ERROR[True] * np.array(signs)
    return errors
