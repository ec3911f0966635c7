"""Reproduce Jin et al. 2019 on RP-1043, and measure what the paper leaves out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean

from chillwatch.core.errors import InputError
from chillwatch_tools.evaluate import paper_plots
from chillwatch_tools.evaluate.outcome import between
from chillwatch_tools.evaluate.paper_method import (
    RATE,
    PaperVerdict,
    judge_runs,
    raw_inputs,
    trains,
)
from chillwatch_tools.evaluate.paper_plots import CODES
from chillwatch_tools.markdown import table
from chillwatch_tools.training.runs import Run
from chillwatch_tools.workers import Workers

RATES = (0.0, 0.03, RATE, 0.2, 0.3, 0.5)
_SEVERE = (4,)
_MOST_LOSS = 0.05  # of the true state's probability on training conditions
# The paper leaves excess oil out, and so has no use for the oil temperatures.
_OIL_SIGNALS = ("oil_sump_temp", "oil_feed_temp")

_Choice = Callable[[Run], bool]


def _slight(run: Run) -> bool:
    return run.level in (1, 2)


def _healthy(run: Run) -> bool:
    return run.role == "test"


@dataclass(frozen=True)
class PaperResult:
    seeds: tuple[int, ...]
    verdicts: dict[float, list[list[PaperVerdict]]]  # by dropout rate, seed and run

    def confidence(self, rate: float) -> float:
        """The true state's mean probability on the training runs' unused rows."""
        return fmean(
            verdict.true_probability
            for verdicts in self.verdicts[rate]
            for verdict in verdicts
            if trains(verdict.run, _SEVERE)
        )

    @property
    def chosen_rate(self) -> float:
        """The highest rate that costs at most 0.05 of the confidence without dropout."""
        least = self.confidence(0) - _MOST_LOSS
        return max(rate for rate in self.verdicts if self.confidence(rate) >= least)

    def text(self) -> str:
        return "\n\n".join(
            [
                "### The paper's Table III: candidates for levels 1 and 2, best first "
                f"(seed {self.seeds[0]})",
                self._candidates(),
                ", ".join(f"{code} {state}" for state, code in CODES.items()) + ".",
                f"### Dropout rates (counts are for seeds {', '.join(map(str, self.seeds))})",
                self._sweep(),
                f"Chosen rate: {self.chosen_rate:g}, the highest that keeps the confidence on "
                f"training conditions within {_MOST_LOSS} of that without dropout. "
                f"The paper chose {RATE}.",
            ]
        )

    def _candidates(self) -> str:
        pairs = zip(self.verdicts[0][0], self.verdicts[RATE][0], strict=True)
        rows = [
            [
                f"{pair[0].run.name} ({CODES[pair[0].run.condition]})",
                *(", ".join(CODES[state] for state in each.candidates) for each in pair),
            ]
            for pair in sorted(pairs, key=lambda pair: pair[0].run.level or 3)
            if _slight(pair[0].run) or _healthy(pair[0].run)
        ]
        return table(["Run (true state)", "Without dropout", f"Dropout {RATE}"], rows)

    def _sweep(self) -> str:
        def of(rate: float, chosen: _Choice) -> list[list[PaperVerdict]]:
            return [[each for each in seed if chosen(each.run)] for seed in self.verdicts[rate]]

        def count(rate: float, chosen: _Choice, test: Callable[[PaperVerdict], bool]) -> str:
            seeds = of(rate, chosen)
            return f"{', '.join(str(sum(map(test, seed))) for seed in seeds)} of {len(seeds[0])}"

        def listed(rate: float) -> float:
            return fmean(len(each.candidates) for seed in of(rate, _slight) for each in seed)

        measures: dict[str, Callable[[float], str]] = {
            "Confidence on training conditions": lambda p: f"{self.confidence(p):.3f}",
            "Levels 1-2: true fault listed": lambda p: count(
                p, _slight, lambda v: v.run.condition in v.candidates
            ),
            "Levels 1-2: true fault first": lambda p: count(
                p, _slight, lambda v: v.first == v.run.condition
            ),
            "Levels 1-2: states listed": lambda p: f"{listed(p):.1f}",
            "Healthy test runs: a fault listed": lambda p: count(
                p, _healthy, lambda v: bool(v.faults)
            ),
            "Healthy test runs: a fault first": lambda p: count(
                p, _healthy, lambda v: v.first != "healthy"
            ),
        }
        rows = ([f"{p:g}", *(measure(p) for measure in measures.values())] for p in self.verdicts)
        return table(["Rate", *measures], rows)


def reproduce(
    runs: Sequence[Run], out: Path, seeds: Sequence[int], workers: Workers
) -> PaperResult:
    """Write the paper's figures to `out` as paper-*.png, and return its tables."""
    runs = [run for run in runs if run.condition in CODES]
    if not any(run.level in _SEVERE for run in runs) or not any(map(_slight, runs)):
        raise InputError("the paper needs runs with faults of level 4, and of level 1 or 2")
    # Only a run's label need travel to the workers and back.
    inputs = {between(run, 0, 0): raw_inputs(run, _OIL_SIGNALS) for run in runs}
    jobs = [(inputs, _SEVERE, seed, rate) for rate, seed in product(RATES, seeds)]
    judged = iter(workers.map("the paper's networks", judge_runs, jobs))
    result = PaperResult(tuple(seeds), {rate: [next(judged) for _ in seeds] for rate in RATES})
    first_seed = {rate: verdicts[0] for rate, verdicts in result.verdicts.items()}
    for name, figure in {
        "levels": paper_plots.by_level(first_seed[0], first_seed[RATE]),
        "rates": paper_plots.by_rate(first_seed),
        "lda": paper_plots.discriminants(inputs),
        "toy": paper_plots.toy(seeds[0]),
    }.items():
        figure.savefig(out / f"paper-{name}.png", dpi=100)
    return result
