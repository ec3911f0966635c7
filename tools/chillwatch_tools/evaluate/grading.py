"""How far the numbers can be trusted: severity against the true level, and calibration."""

from collections.abc import Iterable
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from chillwatch.core.intake.features import Floats
from chillwatch_tools.evaluate.outcome import Outcome, grouped
from chillwatch_tools.evaluate.protocol import HELD_OUT, Scores
from chillwatch_tools.markdown import table
from chillwatch_tools.network.runs import SEVERITY_PER_LEVEL

_BINS = np.linspace(0, 1, 11)


class _Estimate(NamedTuple):
    fault: str
    true: float
    mean: float
    low: float
    high: float


def _estimates(outcomes: Iterable[Outcome]) -> list[_Estimate]:
    """The last severity that each named run's alarm published."""
    estimates = []
    for outcome in outcomes:
        told = [moment.event.severity for moment in outcome.moments if moment.event.severity]
        if outcome.named and told:
            true, last = SEVERITY_PER_LEVEL * outcome.level, told[-1]
            estimates.append(_Estimate(outcome.condition, true, last.mean, last.low, last.high))
    return sorted(estimates)


def _grade(estimates: list[_Estimate]) -> list[float]:
    true, mean, low, high = np.transpose([each[1:] for each in estimates])
    falls = [a.mean - b.mean for a, b in pairwise(estimates) if a.fault == b.fault]
    held = (low <= true) & (true <= high)
    return [np.abs(mean - true).mean(), 100 * held.mean(), (high - low).mean(), max([0, *falls])]


def severity_table(scores: Scores) -> str:
    rows = []
    for sensors in scores.sets:
        seeds = [_estimates(outcomes) for outcomes in scores.by_seed(HELD_OUT, sensors)]
        if all(seeds):
            error, held, width, fall = np.transpose([_grade(estimates) for estimates in seeds])
            cells = (f"{error.max():.1f}", f"{held.min():.0f} to {held.max():.0f}%")
            rows.append([sensors, *cells, f"{width.max():.0f}", f"{fall.max():.0f}"])
    header = ["Mean error", "Truth in the interval", "Mean width", "Largest fall between levels"]
    return table(["Sensors", *header], rows)


def _reliability(scores: Scores, sensors: str) -> tuple[Floats, Floats, Floats]:
    """For the likeliest class, by bin: mean probability, share right, and share of findings."""
    likeliest = [
        # Rounding must not push a probability out of the bins.
        (min(max(belief.values()), 1), belief.get(outcome.condition) == max(belief.values()))
        for outcome in chain(*scores.by_seed(HELD_OUT, sensors))
        for belief in outcome.beliefs
    ]
    stated, right = np.reshape(likeliest, (-1, 2)).T
    counts = np.histogram(stated, _BINS)[0]
    used = counts > 0
    stated, right = (np.histogram(stated, _BINS, weights=w)[0][used] for w in (stated, right))
    return stated / counts[used], right / counts[used], counts[used] / counts.sum()


def calibration_table(scores: Scores) -> str:
    rows = []
    for sensors in scores.sets:
        stated, right, share = _reliability(scores, sensors)
        figures = (share @ stated, share @ right, share @ np.abs(stated - right))
        rows.append([sensors, *(f"{figure:.3f}" for figure in figures)])
    return table(["Sensors", "Mean confidence", "Accuracy", "Expected calibration error"], rows)


def write_plots(scores: Scores, out: Path) -> None:
    figure = Figure((4.2 * len(scores.sets), 8), layout="constrained")
    grid = figure.subplots(2, len(scores.sets), squeeze=False)
    for (calibration, severity), sensors in zip(grid.T, scores.sets, strict=True):
        calibration.plot(*_reliability(scores, sensors)[:2], "o-")
        calibration.set(xlabel="stated probability", ylabel="share right", title=sensors)
        estimates = _estimates(scores.by_seed(HELD_OUT, sensors)[0])
        for offset, own in enumerate(grouped(estimates, lambda each: each.fault), start=-3):
            true, mean, low, high = np.transpose([each[1:] for each in own])
            bars = [mean - low, high - mean]
            severity.errorbar(true + 2 * offset, mean, bars, fmt="o", label=own[0].fault)
        severity.set(xlabel="true severity", ylabel="estimate and 90% interval")
        if estimates:
            severity.legend(fontsize=7)
        for plot in (calibration, severity):
            plot.axline((0, 0), slope=1, color="grey", linewidth=0.5)
    figure.savefig(out / "held-out.png", dpi=100)
