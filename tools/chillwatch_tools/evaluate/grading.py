"""How far the numbers can be trusted: severity against the true level, and calibration."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from chillwatch.core.model import CLASSES
from chillwatch.core.records import FAULTS
from chillwatch.core.window import Floats
from chillwatch_tools.evaluate.folds import holding_out
from chillwatch_tools.evaluate.outcome import Outcome
from chillwatch_tools.evaluate.protocol import HELD_OUT, OURS, PLAIN, Scores
from chillwatch_tools.markdown import table
from chillwatch_tools.network.runs import SEVERITY_PER_LEVEL

_BINS = np.linspace(0, 1, 11)


class _Estimate(NamedTuple):
    fault: str
    true: float
    mean: float
    low: float
    high: float


def _estimates(scores: Scores, sensors: str, seed: int, which: int, glm: bool) -> list[_Estimate]:
    """From the first or the last event that each named run's fault alarm published."""
    estimates = []
    for outcome in scores.outcomes(sensors, seed):
        if outcome.named:
            told = [m for m in outcome.moments if m.event.fault and m.event.state != "cleared"]
            event, finding, run = told[which].event, told[which].finding, outcome.run
            assert event.severity and finding
            points = (event.severity.mean, event.severity.low, event.severity.high)
            if glm:
                model = scores.models[seed, holding_out(run.level)].glm
                points = np.clip(model.predict([finding.severity_inputs]), 0, 100).ravel().tolist()
            estimates.append(_Estimate(run.condition, SEVERITY_PER_LEVEL * run.level, *points))
    return estimates


def _grade(estimates: list[_Estimate]) -> list[float]:
    true, mean, low, high = np.array([each[1:] for each in estimates]).reshape(-1, 4).T
    pairs = pairwise(sorted(estimates))
    falls = [a.mean - b.mean for a, b in pairs if a.fault == b.fault]
    held = (low <= true) & (true <= high)
    return [np.abs(mean - true).mean(), 100 * held.mean(), (high - low).mean(), max([0, *falls])]


def severity_table(scores: Scores) -> str:
    rows = []
    for sensors in scores.sets:
        for when, which in (("last event", -1), ("when raised", 0)):
            for method in ("FBL", "linear GLM"):
                error, held, width, fall = np.transpose(
                    [
                        _grade(_estimates(scores, sensors, seed, which, method != "FBL"))
                        for seed in scores.seeds
                    ]
                )
                cells = (f"{error.max():.1f}", f"{held.min():.0f} to {held.max():.0f}%")
                rows.append(
                    [sensors, when, method, *cells, f"{width.max():.0f}", f"{fall.max():.0f}"]
                )
    header = ["Mean error", "Truth in the interval", "Mean width", "Largest fall between levels"]
    return table(["Machine", "Taken", "Method", *header], rows)


def _beliefs(scores: Scores, method: str, sensors: str) -> tuple[Floats, Floats]:
    """Every finding's probabilities, and its truth as a one-hot row."""
    pairs = [
        (finding.probabilities, CLASSES.index(case.run.condition))
        for seed in scores.seeds
        for case in scores.cases[method, HELD_OUT, sensors, seed]
        if isinstance(case, Outcome)
        for finding in case.findings
    ]
    return np.array([p for p, _ in pairs]), np.eye(len(CLASSES))[[truth for _, truth in pairs]]


def _reliability(probabilities: Floats, truth: Floats) -> tuple[Floats, Floats, Floats]:
    """For the likeliest class, by bin: mean probability, share right, and share of findings."""
    stated = probabilities.max(axis=1).clip(max=1)  # rounding must not push it out of the bins
    right = truth[np.arange(len(truth)), probabilities.argmax(axis=1)]
    counts = np.histogram(stated, _BINS)[0]
    used = counts > 0
    stated, right = (np.histogram(stated, _BINS, weights=w)[0][used] for w in (stated, right))
    return stated / counts[used], right / counts[used], counts[used] / counts.sum()


def calibration_table(scores: Scores) -> str:
    rows = []
    for sensors in scores.sets:
        for method in (OURS, PLAIN):
            probabilities, truth = _beliefs(scores, method, sensors)
            stated, right, share = _reliability(probabilities, truth)
            brier = ((probabilities - truth) ** 2).sum(axis=1).mean()
            figures = (share @ stated, share @ right, share @ np.abs(stated - right), brier)
            rows.append([sensors, method, *(f"{figure:.3f}" for figure in figures)])
    header = ["Mean confidence", "Accuracy", "Expected calibration error", "Brier score"]
    return table(["Machine", "Method", *header], rows)


def write_plots(scores: Scores, out: Path) -> None:
    seed = scores.seeds[0]
    figure = Figure((4.2 * len(scores.sets), 12), layout="constrained")
    grid = figure.subplots(3, len(scores.sets), squeeze=False)
    for (belief, calibration, severity), sensors in zip(grid.T, scores.sets, strict=True):
        outcomes = sorted(
            scores.outcomes(sensors, seed), key=lambda o: (o.run.condition, o.run.name)
        )
        by_run = {o.run.name: [f.probabilities for f in o.findings] for o in outcomes if o.findings}
        cells = [np.mean(rows, axis=0) for rows in by_run.values()]
        belief.imshow(cells, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        belief.set_xticks(range(len(CLASSES)), CLASSES, rotation=60, ha="right", size=7)
        belief.set_yticks(range(len(by_run)), [name[:12] for name in by_run], size=6)
        belief.set_title(f"Mean probability, {sensors} sensors")
        for method in (OURS, PLAIN):
            stated, right, _ = _reliability(*_beliefs(scores, method, sensors))
            calibration.plot(stated, right, "o-", label=method)
        calibration.axline((0, 0), slope=1, color="grey", linewidth=0.5)
        calibration.set(xlabel="stated probability", ylabel="share right", title="Calibration")
        estimates = _estimates(scores, sensors, seed, -1, glm=False)
        for offset, fault in enumerate(FAULTS, start=-3):
            own = np.array([each[1:] for each in sorted(estimates) if each.fault == fault])
            true, mean, low, high = own.reshape(-1, 4).T
            severity.errorbar(
                true + 2 * offset, mean, [mean - low, high - mean], fmt="o", label=fault
            )
        severity.axline((0, 0), slope=1, color="grey", linewidth=0.5)
        severity.set(xlabel="true severity", ylabel="estimate and 90% interval", title="Severity")
    grid[1, 0].legend()
    grid[2, 0].legend(fontsize=7)
    figure.savefig(out / "held-out.png", dpi=100)
