"""Fit a baseline from healthy running, live or from a log."""

import math
from array import array
from collections.abc import Iterable
from typing import Literal

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from chillwatch.core import window
from chillwatch.core.baseline import (
    SCALES,
    SPELL_WIDTH,
    TERMS,
    Baseline,
    Curve,
    describe_range,
    terms,
)
from chillwatch.core.errors import InputError
from chillwatch.core.features import FEATURES, measure
from chillwatch.core.intake import Intake
from chillwatch.core.machine import Machine
from chillwatch.core.quality import HOUR
from chillwatch.core.sample import Sample
from chillwatch.core.window import Floats

# Left to itself the gateway waits for both, so that it meets weekends and changes of weather.
LEARN_SECONDS = 14 * 24 * HOUR
LEARN_STEADY_SECONDS = 100 * HOUR

LEAST_STEADY_SECONDS = 6 * HOUR
LEAST_SPELLS = 24
_SHORTEST_SPELL_SECONDS = 180.0
_FITTED_SPELLS = 2000
_KEPT_SPELLS = 500
_NEIGHBOURHOOD = np.array([0.7, 2.0, 0.15])  # K, K, ln load
_MARGIN = np.array([0.5, 1.5, 0.12])
_RIDGE = np.diag([0.0] + [1e-3] * 3 + [3e-3] * 6)  # flattens what the data does not pin down


class Learner:
    """Collects spells: the means of unbroken steady stretches, up to a block long."""

    def __init__(self, spells: bytes = b"", elapsed: float = 0.0) -> None:
        self._spells = array("f", spells)
        self._block = window.Block(SPELL_WIDTH - 1)
        self.elapsed = elapsed
        self.steady_seconds = float(self.spells()[:, 0].sum())

    def add(self, intake: Intake) -> bool:
        """Take the intake's sample, which is steady. Returns whether that ended a spell."""
        point = intake.point
        assert point
        operating = (point.chilled_leaving, point.condenser_entering, math.log(point.drive))
        row = np.array((*operating, *measure(point, intake.good)))
        return self._block.add(intake.seconds, row, not intake.reasons) and self.interrupt()

    def interrupt(self) -> bool:
        if not self._block.seconds:
            return False
        spell = self._block.close().tolist()
        if spell[0] < _SHORTEST_SPELL_SECONDS:
            return False
        self._spells.extend(spell)
        self.steady_seconds += spell[0]
        return True

    def encode(self) -> bytes:
        return self._spells.tobytes()

    def spells(self) -> Floats:
        return np.array(self._spells, np.float64).reshape(-1, SPELL_WIDTH)

    @property
    def progress(self) -> float:
        return min(self.elapsed / LEARN_SECONDS, self.steady_seconds / LEARN_STEADY_SECONDS, 1.0)

    def covered(self, drive: str) -> str | None:
        """The operating range seen so far, in words."""
        operating = self.spells()[:, 1:4]
        if not len(operating):
            return None
        return describe_range(_three(operating.min(0)), _three(operating.max(0)), drive)


def fit_baseline(
    machine: Machine,
    runs: Iterable[Iterable[Sample]],
    extending: Baseline | None = None,
) -> Baseline:
    """Fit on healthy runs of (time, readings), or add their new operating points to a baseline."""
    if machine.lacking:
        raise InputError(f"a baseline needs {', '.join(machine.lacking)}, which is not mapped")
    drive = extending.drive if extending else machine.basic[-1]
    learner = Learner()
    for run in runs:
        intake = Intake(machine, drive)
        for sample in run:
            if intake.take(sample) == "steady":
                learner.add(intake)
            else:
                learner.interrupt()
        learner.interrupt()
    return _extend(extending, learner.spells()) if extending else fit(learner.spells(), drive)


def _extend(baseline: Baseline, spells: Floats) -> Baseline:
    # Only new ground is added, so a slow fault cannot be learned where the chiller is known.
    outside = spells[~_in_range(baseline, spells)]
    if len(outside) < LEAST_SPELLS // 4 or outside[:, 0].sum() < 3 * HOUR:
        raise InputError("under 3 steady hours lie outside the baseline's range: nothing to add")
    known = Learner(baseline.spells).spells()
    outside[:, 4:][:, np.isnan(known[:, 4:]).all(axis=0)] = np.nan
    extended = fit(np.vstack([known, _thin(outside, _KEPT_SPELLS)]), baseline.drive)
    hours = baseline.steady_hours + float(outside[:, 0].sum()) / HOUR
    # Thinned spells no longer run in sequence, and would understate how far a window wanders.
    curves = {
        name: Curve(curve.coefficients, max(curve.spread, baseline.curves[name].spread))
        for name, curve in extended.curves.items()
        if name in baseline.curves
    }
    return replace(extended, curves=curves, steady_hours=round(hours, 1))


def fit(spells: Floats, drive: str) -> Baseline:
    fitted = _thin(spells, _FITTED_SPELLS)
    fitted = fitted[_well_visited(fitted)]
    if len(fitted) < LEAST_SPELLS or spells[:, 0].sum() < LEAST_STEADY_SECONDS:
        raise InputError(
            f"too little steady running for a baseline: {spells[:, 0].sum() / HOUR:.1f} hours in "
            f"{len(fitted)} spells, where {LEAST_STEADY_SECONDS / HOUR:.0f} hours and "
            f"{LEAST_SPELLS} spells are the least; check the period, the units, and that "
            "entering and leaving water are not swapped"
        )
    operating, weights = fitted[:, 1:4], fitted[:, 0] / fitted[:, 0].sum()
    middle = weights @ operating
    design = _design(fitted, middle)
    leverage = np.linalg.inv(np.linalg.cholesky(design.T * weights @ design + _RIDGE))
    leverage /= 1.7 * np.quantile(np.linalg.norm(design @ leverage.T, axis=1), 0.99)
    kind: Literal["power", "motor_current"] = "power" if drive == "power" else "motor_current"
    baseline = Baseline(
        drive=kind,
        steady_hours=round(float(spells[:, 0].sum()) / HOUR, 1),
        middle=_three(middle),
        low=_three(operating.min(axis=0) - _MARGIN),
        high=_three(operating.max(axis=0) + _MARGIN),
        leverage=tuple(map(tuple, leverage.tolist())),
        curves={},
        spells=_thin(fitted, _KEPT_SPELLS).astype("<f4").tobytes(),
    )
    inside = spells[_in_range(baseline, spells)]
    inside_design = _design(inside, middle)
    for column, feature in enumerate(FEATURES, start=4):
        known = ~np.isnan(fitted[:, column])
        if weights[known].sum() > 0.5:
            curve = _robust_fit(design[known], fitted[known, column], weights[known])
            spread = _window_spread(inside[:, 0], inside[:, column] - inside_design @ curve)
            baseline.curves[feature.name] = Curve(tuple(curve.tolist()), spread)
    return baseline


def _three(values: Floats) -> tuple[float, float, float]:
    return float(values[0]), float(values[1]), float(values[2])


def _thin(spells: Floats, most: int) -> Floats:
    if len(spells) <= most:
        return spells
    return spells.take(np.linspace(0, len(spells) - 1, most).astype(int), axis=0)


def _design(spells: Floats, middle: Floats) -> Floats:
    return np.column_stack(terms(*((spells[:, 1:4] - middle) / SCALES).T)).reshape(-1, TERMS)


def _in_range(baseline: Baseline, spells: Floats) -> NDArray[np.bool_]:
    operating = spells[:, 1:4]
    boxed = ((operating >= baseline.low) & (operating <= baseline.high)).all(axis=1)
    leverage = _design(spells, np.array(baseline.middle)) @ np.transpose(baseline.leverage)
    inside: NDArray[np.bool_] = boxed & (np.linalg.norm(leverage, axis=1) <= 1)
    return inside


def _well_visited(spells: Floats) -> NDArray[np.bool_]:
    """A pull-down or a trip passes through points that must not count as known ground."""
    seconds, places = spells[:, 0], spells[:, 1:4] / _NEIGHBOURHOOD
    nearby = [seconds @ (np.abs(places - place).max(axis=1) <= 1) for place in places]
    return np.array(nearby) > min(0.01 * float(seconds.sum()), 3 * HOUR)


def _robust_fit(design: Floats, values: Floats, weights: Floats) -> Floats:
    trust = weights
    for _ in range(8):
        weighted = design.T * (trust / trust.sum())
        curve: Floats = np.linalg.solve(weighted @ design + _RIDGE / 10, weighted @ values)
        errors = np.abs(values - design @ curve)
        trust = weights / (1 + (errors / (4 * np.median(errors) + 1e-9)) ** 2)
    return curve


def _window_spread(seconds: Floats, residuals: Floats) -> float:
    """How far from the curve the centre of a healthy evidence window lies."""
    known = ~np.isnan(residuals)
    seconds, residuals = seconds[known], residuals[known]
    size = max(round(window.WINDOW_SECONDS / seconds.mean()), window.WINDOW_BLOCKS)
    count = len(residuals)
    size = min(size, count)
    windows = np.lib.stride_tricks.sliding_window_view(residuals, size)[:: max(size // 4, 1)]
    wander = float(np.sqrt(np.mean(window.centre(windows.T)[0] ** 2)))
    # A curve fitted to few windows has absorbed part of their wander.
    return wander * math.sqrt(1 + 4 * size / count) * count / max(count - TERMS, count / 2)
