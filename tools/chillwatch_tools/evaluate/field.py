"""A building's unlabelled log: what is raised on it, and whether added faults are found."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from chillwatch.core.baseline import Baseline
from chillwatch.core.features import FEATURES
from chillwatch.core.learning import fit_baseline
from chillwatch.core.model import Model
from chillwatch.core.signatures import Signatures
from chillwatch_tools.evaluate import disturb
from chillwatch_tools.evaluate.outcome import Outcome, outcome_of
from chillwatch_tools.evaluate.stress import addable, signature
from chillwatch_tools.network.runs import Run

WEEK = 7 * 86400.0
BASELINE_WEEKS = 4
ONSET_WEEKS = (6, 10, 14)  # each fault is added three times, and must be listed within two weeks


def _weeks(run: Run, first: float, last: float) -> Run:
    weeks = (run.times - run.times[0]) / WEEK
    return disturb.rows(run, (first <= weeks) & (weeks < last))


def early_baseline(run: Run) -> Baseline:
    return fit_baseline(run.machine, [_weeks(run, 0, BASELINE_WEEKS).samples()])


def added_faults(
    run: Run, model: Model, signatures: Signatures, laboratory: Baseline
) -> Iterator[list[Outcome]]:
    """For each fault, the outcomes of adding its signature at each onset.

    Relative symptoms carry over as they are. Those in kelvin are scaled by the ratio of the two
    chillers' condenser approaches, as a better heat exchanger shows less of them.
    """
    baseline = early_baseline(run)
    here, there = (
        each.curves["condenser_approach"].coefficients[0] for each in (baseline, laboratory)
    )
    scale = np.where([feature.relative for feature in FEATURES], 1, here / there)
    for fault in addable(run, model, signatures):
        outcomes = []
        for onset in ONSET_WEEKS:
            part = replace(_weeks(run, onset - 1, onset + 2), condition=fault)
            after = 1.0 * (part.times >= run.times[0] + onset * WEEK)
            part = disturb.with_symptoms(part, scale * signature(signatures, fault), after)
            outcomes.append(outcome_of(part, model, baseline))
        yield outcomes
