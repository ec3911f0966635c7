"""Severity against the truth: on the laboratory's levels, and on simulated histories."""

from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from chillwatch.core.diagnosis.model import SEVERITY_INPUTS
from chillwatch.core.energy.days import INTERVAL
from chillwatch_tools.evaluate.outcome import Outcome, grouped, model_in
from chillwatch_tools.evaluate.protocol import HELD_OUT, Scores
from chillwatch_tools.markdown import table
from chillwatch_tools.training.histories import Examples, examples_of
from chillwatch_tools.training.runs import SEVERITY_PER_LEVEL
from chillwatch_tools.training.severity import IN_A_MONTH, NOW, severity_data
from chillwatch_tools.workers import Workers

_SEED = 2**32  # past any that `train` takes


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


def simulated_table(bundle: Path, quick: bool, workers: Workers) -> str:
    """Half of the named examples fit the straight line, and the other half score both."""
    jobs = [(_SEED, range(start, start + 25)) for start in range(0, 50 if quick else 200, 25)]
    examples, model = Examples.joined(workers.map("severity", examples_of, jobs)), model_in(bundle)
    fitted, scored = np.array_split(severity_data(examples, model.infer, model.thresholds), 2)
    rows = []
    for label, lookup, truth in (
        ("Now", model.severity, NOW),
        ("In a month", model.forecast, IN_A_MONTH),
    ):
        if lookup and len(scored) > 2:
            line = np.polyfit(fitted[:, 0], fitted[:, truth], 1)
            margin = INTERVAL * np.std(fitted[:, truth] - np.polyval(line, fitted[:, 0]))
            points = scored[:, [SEVERITY_INPUTS.index(name) for name in lookup.inputs]].tolist()
            for how, estimates in {
                "FBL": np.transpose([lookup(point)[:3] for point in points]),
                "A straight line through size": np.polyval(line, scored[:, 0])
                + np.c_[[0, -margin, margin]],
            }.items():
                (mean, low, high), true = estimates.clip(0, 100), scored[:, truth].clip(0, 100)
                held = np.mean((low <= true) & (true <= high))
                cells = (
                    f"{np.abs(mean - true).mean():.1f}",
                    f"{held:.0%}",
                    f"{np.mean(high - low):.0f}",
                )
                rows.append([label, how, *cells])
    return table(["Severity", "By", "Mean error", "Truth in the interval", "Mean width"], rows)


def write_plots(scores: Scores, out: Path) -> None:
    figure = Figure((4.2 * len(scores.sets), 4.2), layout="constrained")
    for plot, sensors in zip(
        figure.subplots(1, len(scores.sets), squeeze=False)[0], scores.sets, strict=True
    ):
        estimates = _estimates(scores.by_seed(HELD_OUT, sensors)[0])
        for offset, own in enumerate(grouped(estimates, lambda each: each.fault), start=-3):
            true, mean, low, high = np.transpose([each[1:] for each in own])
            plot.errorbar(
                true + 2 * offset, mean, [mean - low, high - mean], fmt="o", label=own[0].fault
            )
        plot.set(xlabel="true severity", ylabel="estimate and 90% interval", title=sensors)
        if estimates:
            plot.legend(fontsize=7)
        plot.axline((0, 0), slope=1, color="grey", linewidth=0.5)
    figure.savefig(out / "held-out.png", dpi=100)
