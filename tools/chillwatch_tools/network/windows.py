"""The evidence windows that the gateway would see in each labelled run."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from chillwatch.core import window
from chillwatch.core.baseline import RESIDUAL, Baseline, Predictor
from chillwatch.core.errors import InputError
from chillwatch.core.features import FEATURES, Gauges, measure
from chillwatch.core.intake import Intake
from chillwatch.core.signals import SIGNALS
from chillwatch.core.window import Floats
from chillwatch_tools.network.runs import Run

_WHOLE = round(window.WINDOW_SECONDS / window.BLOCK_SECONDS)
# In blocks. A cold start passes through the short ones, but nearly every verdict rests on a whole.
_LENGTHS = (window.LEAST_BLOCKS, 5, 8, 12, *[_WHOLE] * 5)


@dataclass(frozen=True)
class Windows:
    condition: str
    level: int
    centres: Floats  # a row a window; 0 where a feature is absent
    filled: Floats

    @property
    def longest(self) -> Floats:
        return self.centres.compress(self.filled >= 0.9 * self.filled.max(), axis=0)


def windows_of(run: Run, baseline: Baseline) -> Windows:
    blocks = _blocks(run, baseline)
    if len(blocks) < window.LEAST_BLOCKS:
        raise InputError(f"{run.name}: under an hour of steady running in the baseline's range")
    centres, filled = [], []
    for length in _LENGTHS:
        for end in range(length, len(blocks) + 1):
            seconds, residuals = blocks[end - length : end, 0], blocks[end - length : end, 1:]
            centres.append(window.centre(residuals)[0])
            filled.append(window.filled(seconds, residuals).max())
    return Windows(run.condition, run.level, np.nan_to_num(centres), np.array(filled))


def _blocks(run: Run, baseline: Baseline) -> Floats:
    intake, predictor = Intake(run.machine, baseline.drive), Predictor(baseline, run.machine)
    block, blocks = window.Block(len(FEATURES)), []
    for sample in run.samples():
        if intake.take(sample) == "steady" and intake.point:
            row = predictor.compare(intake.point, measure(intake.point, intake.good))
            if row is not None and block.add(intake.seconds, row[RESIDUAL], not intake.reasons):
                blocks.append(block.close())
    return np.array(blocks)


def sensor_errors(run: Run, baseline: Baseline) -> Floats:
    """A row a sensor: the residuals when it alone reads high, by 0.25 K or by 2.5%."""
    gauges, predictor = Gauges(run.machine, baseline.drive), Predictor(baseline, run.machine)
    rows = list(compress(run.values.tolist(), run.steady))
    samples = [dict(zip(run.machine.signals, row, strict=True)) for row in rows]
    samples = samples[:: max(len(samples) // 100, 1)]

    def residuals(readings: Sequence[dict[str, float]]) -> Floats:
        found = np.full((len(readings), len(FEATURES)), np.nan)
        for index, values in enumerate(readings):
            point = gauges.point(values)
            if point and (row := predictor.compare(point, measure(point, values))) is not None:
                found[index] = row[RESIDUAL]
        return found

    true, errors = residuals(samples), []
    for name in run.machine.signals:
        relative = SIGNALS[name].quantity not in ("temperature", "difference")
        shifted = [s | {name: s[name] * 1.025 if relative else s[name] + 0.25} for s in samples]
        errors.append(np.nan_to_num(window.centre(residuals(shifted) - true)[0]))
    return np.array([error for error in errors if error.any()])
