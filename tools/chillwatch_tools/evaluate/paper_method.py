"""The method of Jin et al. 2019: Monte Carlo dropout on raw sensor values, with no baseline.

The network, its training and the candidate rule are the authors'. The inputs, the choice of rows
and the averaging over a run are ours.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from chillwatch.core.errors import InputError
from chillwatch.core.machine.signals import signal_named
from chillwatch.core.series import Floats
from chillwatch_tools.evaluate.added import CHILLED_OUT, CONDENSER_OUT, CONDENSING, EVAPORATING
from chillwatch_tools.network.paper_network import moments, train_network
from chillwatch_tools.training.runs import CONDITIONS, Run

RATE = 0.1
_ROWS = 300  # of each run for training, and as many others for judging
_DIFFERENCES = (
    (CHILLED_OUT, EVAPORATING),
    (CONDENSING, CONDENSER_OUT),
    ("suction_temp", EVAPORATING),
    ("discharge_temp", CONDENSING),
)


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
    signals = [signal_named(name) for name in run.machine.signals]
    low, high = np.transpose([(signal.low, signal.high) for signal in signals])
    usable = run.values[run.steady & ((run.values >= low) & (run.values <= high)).all(axis=1)]
    if len(usable) < 2:
        raise InputError(f"{run.name}: no steady rows in which every mapped signal is plausible")
    rows = usable[np.linspace(0, len(usable) - 1, 2 * _ROWS).round().astype(int)]
    columns = dict(zip(run.machine.signals, rows.T, strict=True))
    columns = {name: each for name, each in columns.items() if name not in ("running", *without)}
    differences = [columns[a] - columns[b] for a, b in _DIFFERENCES if {a, b} <= columns.keys()]
    return np.column_stack([*columns.values(), *differences])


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
