"""The method of Jin et al. 2019: Monte Carlo dropout on raw sensor values, with no baseline.

The network, its training and the candidate rule are the authors'. The inputs, the choice of rows
and the averaging over a run are ours.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from chillwatch.core.errors import InputError
from chillwatch.core.features import Gauges
from chillwatch.core.signals import SIGNALS
from chillwatch.core.window import Floats
from chillwatch_tools.network.paper_network import moments, train_network
from chillwatch_tools.network.runs import CONDITIONS, Run

RATE = 0.1
_ROWS = 300  # of each run for training, and as many others for judging
_SUPERHEATS = {"suction_temp": "evaporating", "discharge_temp": "condensing"}


@dataclass(frozen=True)
class PaperVerdict:
    """What a network says of one run: each state's moments, averaged over the run's rows."""

    run: Run
    states: tuple[str, ...]
    mean: Floats
    variance: Floats

    @property
    def candidates(self) -> tuple[str, ...]:
        """Best first, "healthy" included: a mean above 0.2, or over a tenth of all the spread."""
        std = np.sqrt(self.variance)
        listed = (self.mean > 0.2) | (std > 0.1 * std.sum())
        return tuple(self.states[i] for i in np.argsort(-self.mean) if listed[i])

    @property
    def faults(self) -> tuple[str, ...]:
        return tuple(state for state in self.candidates if state != "healthy")

    @property
    def first(self) -> str:
        return self.states[self.mean.argmax()]

    @property
    def true_probability(self) -> float:
        return float(self.mean[self.states.index(self.run.condition)])


def raw_inputs(run: Run, without: Collection[str] = ()) -> Floats:
    """Evenly spaced steady rows: the mapped signals, the approaches and any superheats."""
    machine = run.machine
    names = [n for n in machine.signals if n not in (*machine.basic, "running", *without)]
    low, high = np.transpose([(SIGNALS[n].low, SIGNALS[n].high) for n in machine.signals])
    usable = run.values[run.steady & ((run.values >= low) & (run.values <= high)).all(axis=1)]
    if len(usable) < 2:
        raise InputError(f"{run.name}: no steady rows in which every mapped signal is plausible")
    gauges, rows = Gauges(machine), []
    for row in usable[np.linspace(0, len(usable) - 1, 2 * _ROWS).round().astype(int)].tolist():
        values = dict(zip(machine.signals, row, strict=True))
        if point := gauges.point(values):
            differences = [
                point.chilled_leaving - point.evaporating,
                point.condensing - point.condenser_leaving,
                *(
                    values[n] - getattr(point, base)
                    for n, base in _SUPERHEATS.items()
                    if n in names
                ),
            ]
            rows.append([*point, *(values[name] for name in names), *differences])
    return np.array(rows)


def trains(run: Run, levels: Collection[int]) -> bool:
    return run.role == "baseline" or run.level in levels


def judge_runs(
    inputs: dict[Run, Floats], train_levels: Collection[int], seed: int, rate: float
) -> list[PaperVerdict]:
    """Train on the even rows of the training runs, then judge every run on its odd rows."""
    training = {run: rows[::2] for run, rows in inputs.items() if trains(run, train_levels)}
    states = tuple(c for c in CONDITIONS if any(run.condition == c for run in training))
    labels = [states.index(run.condition) for run, rows in training.items() for _ in rows]
    network = train_network(np.vstack(list(training.values())), np.array(labels), rate, seed)
    return [
        PaperVerdict(run, states, *np.mean(moments(network, rows[1::2]), axis=1))
        for run, rows in inputs.items()
    ]


def paper_verdicts(
    runs: Sequence[Run], train_levels: Collection[int], seed: int, rate: float = RATE
) -> list[PaperVerdict]:
    """Train on the baseline runs and `train_levels`; return verdicts on the other runs, in order.

    Every signal that the runs were read with is an input, so the column map sets the sensor set.
    """
    verdicts = judge_runs({run: raw_inputs(run) for run in runs}, train_levels, seed, rate)
    return [verdict for verdict in verdicts if not trains(verdict.run, train_levels)]
