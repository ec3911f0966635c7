"""The figures of Jin et al. 2019, drawn from our own networks."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from chillwatch.core.series import Floats
from chillwatch_tools.evaluate.paper_method import RATE, PaperVerdict
from chillwatch_tools.network.paper_network import moments, train_network
from chillwatch_tools.training.runs import LEVELS, Run

# The paper's states, by its abbreviations.
CODES = {
    "healthy": "NM",
    "low_condenser_flow": "FWC",
    "low_evaporator_flow": "FWE",
    "refrigerant_leak": "RL",
    "refrigerant_overcharge": "RO",
    "condenser_fouling": "CF",
    "non_condensables": "NC",
}

_Panel = tuple[str, Sequence[PaperVerdict]]


def _level(verdicts: Sequence[PaperVerdict], level: int) -> list[PaperVerdict]:
    """One level's runs, with the baseline runs beside level 4 and the test runs beside others."""
    role = "baseline" if level == LEVELS[-1] else "test"
    return [each for each in verdicts if each.run.level == level or each.run.role == role]


def _heat_maps(rows: Sequence[tuple[str, Sequence[_Panel]]]) -> Figure:
    """A row of the grid shows one moment; a row of a panel averages one true state's runs."""
    columns = len(rows[0][1])
    figure = Figure((3.2 * columns + 1, 3.1 * len(rows)), layout="constrained")
    grid = figure.subplots(len(rows), columns, squeeze=False)
    for row, (moment, panels) in zip(grid, rows, strict=True):
        colours, top = ("Blues", 1) if moment == "mean" else ("Greens", 0.1)
        for axes, (title, verdicts) in zip(row, panels, strict=True):
            truths = [s for s in CODES if any(each.run.condition == s for each in verdicts)]
            cells = [
                np.mean([getattr(v, moment) for v in verdicts if v.run.condition == truth], axis=0)
                for truth in truths
            ]
            image = axes.imshow(cells, cmap=colours, vmin=0, vmax=top)
            states = verdicts[0].states
            axes.set_xticks(range(len(states)), [CODES[state] for state in states], size=8)
            axes.set_yticks(range(len(truths)), [CODES[truth] for truth in truths], size=8)
            axes.set_title(title, size=10)
        figure.colorbar(image, ax=row, label=f"predictive {moment}", shrink=0.8)
    figure.supxlabel("predicted state")
    figure.supylabel("true state")
    return figure


def by_level(plain: Sequence[PaperVerdict], dropout: Sequence[PaperVerdict]) -> Figure:
    def panels(name: str, verdicts: Sequence[PaperVerdict]) -> list[_Panel]:
        levels = sorted({each.run.level for each in verdicts} - {0})
        return [(f"{name}, level {level}", _level(verdicts, level)) for level in levels]

    sampled = panels(f"dropout {RATE}", dropout)
    figure = _heat_maps(
        [("mean", panels("no dropout", plain)), ("mean", sampled), ("variance", sampled)]
    )
    figure.suptitle(
        "Trained on level 4. NM is the baseline runs there, and the test runs elsewhere"
    )
    return figure


def by_rate(verdicts: dict[float, list[PaperVerdict]]) -> Figure:
    panels = [(f"dropout {rate:g}", _level(each, LEVELS[-1])) for rate, each in verdicts.items()]
    figure = _heat_maps([("mean", panels), ("variance", panels)])
    figure.suptitle("Training conditions (healthy and level 4), on rows not trained on")
    return figure


def discriminants(inputs: dict[Run, Floats]) -> Figure:
    """Every level on the four axes that best separate the training conditions."""
    training = [run for run in inputs if run.role == "baseline" or run.level == LEVELS[-1]]
    labels = [run.condition for run in training for _ in inputs[run]]
    analysis = LinearDiscriminantAnalysis().fit(np.vstack([inputs[r] for r in training]), labels)
    figure = Figure((13, 8), layout="constrained")
    grid = figure.subplots(2, len(LEVELS), sharex="row", sharey="row")
    for run, rows in inputs.items():
        # Zeros stand in for the discriminants that fewer states would not give.
        points = np.pad(analysis.transform(rows[::6]), ((0, 0), (0, 3)))
        # A stray row would stretch the axes until the clusters merge.
        points = points[np.abs(points - np.median(points, axis=0)).max(axis=1) < 10]
        colour = f"C{list(CODES).index(run.condition) - 1}" if run.level else "0.5"
        for level in [run.level] if run.level else LEVELS:
            for row, first in enumerate((0, 2)):
                axes = grid[row, level - 1]
                axes.scatter(*points[:, first : first + 2].T, 6, colour, label=CODES[run.condition])
                axes.set(xlabel=f"LD{first + 1}", ylabel=f"LD{first + 2}", title=f"level {level}")
    handles, codes = grid[0, -1].get_legend_handles_labels()
    legend = dict(zip(codes, handles, strict=True))
    figure.legend(legend.values(), legend, loc="outside right center", markerscale=3)
    figure.suptitle("Linear discriminants, fitted on the baseline and level 4 runs")
    return figure


def toy(seed: int) -> Figure:
    """A healthy core, severe faults on three quarters of a ring, and unseen states between."""
    random = np.random.default_rng(seed)

    def ring(inner: float, outer: float, turns: float, count: int) -> Floats:
        radius = np.sqrt(random.uniform(inner**2, outer**2, count))
        angle = random.uniform(0, 2 * np.pi * turns, count)
        return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])

    healthy, between, severe = ring(0, 1, 1, 500), ring(1, 3, 0.75, 150), ring(3, 4, 0.75, 500)
    x, labels = np.vstack([healthy, severe]), np.repeat([0, 1], [len(healthy), len(severe)])
    plane = np.stack(np.meshgrid(*[np.linspace(-4.5, 4.5, 90)] * 2), axis=-1)
    (plain, _), (mean, variance) = (
        moments(train_network(x, labels, rate, seed), plane.reshape(-1, 2)) for rate in (0, RATE)
    )
    panels = {
        "No dropout: probability of a fault": (plain, "Oranges"),
        f"Dropout {RATE}: predictive mean": (mean, "Oranges"),
        f"Dropout {RATE}: predictive variance": (variance, "Greens"),
    }
    groups = {
        "healthy": (healthy, "C0"),
        "not trained on": (between, "C9"),
        "severe": (severe, "k"),
    }
    figure = Figure((14, 4.6), layout="constrained")
    for axes, (title, (values, colours)) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        field = values[:, 1].reshape(plane.shape[:2])
        mesh = axes.pcolormesh(*plane.transpose(2, 0, 1), field, cmap=colours, vmin=0)
        figure.colorbar(mesh)
        handles = [axes.scatter(*points.T, 3, colour) for points, colour in groups.values()]
        axes.set(title=title, aspect="equal")
    figure.legend(handles, groups, loc="outside lower center", ncols=3, markerscale=3)
    figure.suptitle("Simulated two-dimensional toy")
    return figure
