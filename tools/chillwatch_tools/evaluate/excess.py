"""The excess power that is reported on the laboratory's fault runs, against that measured."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from chillwatch.core.energy.days import total
from chillwatch.core.series import Floats
from chillwatch_tools.evaluate import added
from chillwatch_tools.evaluate.outcome import tally
from chillwatch_tools.evaluate.protocol import HELD_OUT, Scores
from chillwatch_tools.markdown import table
from chillwatch_tools.training.runs import Run

_FLOW = "chilled_water_flow"
_BLOCK = 300.0  # seconds
_STEADY = 0.03  # the most that power and cooling move from one block to the next


def _steady_blocks(run: Run) -> Floats:
    """Medians of power, cooling, and leaving chilled and entering condenser water temperature."""
    power, flow, entering, leaving, tower = (
        added.column(run, name)
        for name in ("power", _FLOW, added.CHILLED_IN, added.CHILLED_OUT, added.CONDENSER_IN)
    )
    rows = np.column_stack([power, flow * (entering - leaving), leaving, tower])
    starts = np.unique(run.times // _BLOCK, return_index=True)[1]
    blocks = np.array([np.median(block, axis=0) for block in np.split(rows, starts[1:])])
    loads = blocks[:, :2]
    calm = (np.abs(np.diff(loads, axis=0)) < _STEADY * loads[1:]).all(axis=1)
    working = (loads > 0.2 * np.nanmedian(loads, axis=0)).all(axis=1) & ~np.isnan(blocks).any(
        axis=1
    )
    steady: Floats = blocks[1:-1][calm[:-1] & calm[1:] & working[1:-1]]
    return steady


def _quadratic(blocks: Floats) -> Floats:
    terms = np.column_stack([np.ones(len(blocks)), blocks[:, 1:]]).T
    return np.column_stack([a * b for a, b in combinations_with_replacement(terms, 2)])


def measured_excess(runs: Sequence[Run]) -> dict[str, float]:
    """By run, in percent of a quadratic in load and temperatures fitted to all healthy runs."""
    blocks = {run: _steady_blocks(run) for run in runs}
    healthy = np.vstack([own for run, own in blocks.items() if not run.level])
    fit = np.linalg.lstsq(_quadratic(healthy), healthy[:, 0])[0]
    return {
        run.name: float(100 * (own[:, 0].sum() / (_quadratic(own) @ fit).sum() - 1))
        for run, own in blocks.items()
        if run.level and len(own)
    }


def excess_table(scores: Scores) -> str | None:
    fullest = next(iter(scores.sets.values()))
    if not {*added.NEEDED, _FLOW} <= set(fullest[0].machine.signals):
        return None
    measured, rows = measured_excess(fullest), []
    for sensors in scores.sets:
        errors = {
            outcome.name: (total(outcome.days).excess_percent or 0) - measured[outcome.name]
            for outcome in scores.by_seed(HELD_OUT, sensors)[0]
            if outcome.name in measured
        }
        worst = max(errors, key=lambda name: abs(errors[name]))
        sizes = np.abs(list(errors.values()))
        largest = f"{errors[worst]:+.1f} on {worst}, where {measured[worst]:+.1f}% was measured"
        rows.append([sensors, tally(sizes <= 2), f"{sizes.mean():.1f}", largest])
    return table(["Sensors", "Within 2 points", "Mean error", "Largest error"], rows)
