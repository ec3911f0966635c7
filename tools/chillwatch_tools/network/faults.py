"""The classes that the network learns, and a drawn fault for each example."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from chillwatch.core.diagnosis.inputs import TRAITS, traits_of
from chillwatch.core.diagnosis.model import MORE_FLOW, SENSOR
from chillwatch.core.intake.features import (
    INDEPENDENT,
    Flags,
    Floats,
)
from chillwatch.core.records import FAULTS
from chillwatch_tools.network import priors
from chillwatch_tools.network.drift import NOISE
from chillwatch_tools.network.runs import SEVERITY_PER_LEVEL
from chillwatch_tools.network.subject import SENSORS, Subject, Windows

CLASSES = ("healthy", *FAULTS, *MORE_FLOW, *(SENSOR + name for name in SENSORS), "unexplained")
FAINTEST = 2.3  # a change under this many standard deviations teaches nothing

Indexes = NDArray[np.intp]


class Faults:
    """A faulty window for each example, at a severity near its own."""

    def __init__(self, subject: Subject, itself: Flags, random: np.random.Generator) -> None:
        runs, count = subject.faulty, len(itself)
        odds: dict[str, priors.Prior] = {str(fault): each for fault, each in priors.FAULTS.items()}
        if traits_of(subject.scope)[TRAITS.index("low_pressure")]:
            odds["non_condensables"] = priors.LOW_PRESSURE_AIR
        if subject.scope.machine.air_cooled:
            odds["low_condenser_flow"] = priors.FAILED_FAN
        known = [odds[run.condition] for run in runs]
        # Every fault passes through its first level, and most are found there.
        weights = np.array(
            [
                1.0 if subject.real else p.weight * (1 + (r.level == 1))
                for p, r in zip(known, runs, strict=True)
            ]
        )
        chosen = random.choice(len(runs), count, p=weights / weights.sum())
        sizes = np.array([len(run.centres) for run in runs])
        rows = np.cumsum([0, *sizes])[chosen] + random.integers(sizes[chosen])
        # Each run covers the severities up to halfway to its neighbours, and the outer ones beyond:
        # a real fault grows from nothing, and must not pass for another on its way.
        reach = np.array([_reach(run, runs) for run in runs])[chosen]
        level = random.uniform(reach[:, 0], reach[:, 1])
        self.scale: Floats = level / np.array([run.level for run in runs])[chosen]
        self.severities = SEVERITY_PER_LEVEL * level
        self.lengths, self.load_ranges, centres = (
            np.concatenate([getattr(run, name) for run in runs])[rows]
            for name in ("lengths", "load_ranges", "centres")
        )
        variation = np.where(itself, 0.07, 0.25 if subject.real else 0.15)[:, None]
        gains = np.exp(random.normal(0, variation, centres.shape))
        self.change: Floats = centres * self.scale[:, None] * gains
        self.classes: Indexes = np.array([CLASSES.index(run.condition) for run in runs])[chosen]
        self.ramp_share: Floats = np.array([prior.ramp_share for prior in known])[chosen]


def _reach(run: Windows, runs: Sequence[Windows]) -> tuple[float, float]:
    levels = [other.level for other in runs if other.condition == run.condition]
    below = max((level for level in levels if level < run.level), default=None)
    above = min((level for level in levels if level > run.level), default=None)
    strength = float(np.linalg.norm((run.longest.mean(axis=0) / NOISE.drift)[INDEPENDENT])) + 1e-9
    faintest = min(run.level * 1.5 * FAINTEST / strength, 0.6)
    return (
        faintest if below is None else (below + run.level) / 2,
        5.0 if above is None else (above + run.level) / 2,
    )
