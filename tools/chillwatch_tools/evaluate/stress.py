"""What a building does to a diagnosis: slow logs, bad sensors, changing flow, two faults."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from chillwatch.core.model import Model
from chillwatch.core.quality import HOUR
from chillwatch.core.records import Fault
from chillwatch.core.signatures import Signatures
from chillwatch.core.window import Floats
from chillwatch_tools.evaluate import disturb
from chillwatch_tools.evaluate.outcome import Outcome, outcome_of
from chillwatch_tools.network.runs import SEVERITY_PER_LEVEL, Run, baseline_of

LEVEL = 3  # the level that is added, and that the model under test must not have been trained on
_FLOWS: tuple[Fault, ...] = ("low_condenser_flow", "low_evaporator_flow")


def signature(signatures: Signatures, fault: Fault) -> Floats:
    by_severity = {each.severity: each.residuals for each in signatures.by_fault[fault]}
    return np.array(by_severity[SEVERITY_PER_LEVEL * LEVEL])


def addable(run: Run, model: Model, signatures: Signatures) -> list[Fault]:
    """The faults that the model can name on this run, and that have a signature to add."""
    diagnosable = model.coverage(run.machine).diagnosable
    return [
        fault
        for fault, known in signatures.by_fault.items()
        if fault in diagnosable
        and any(each.severity == SEVERITY_PER_LEVEL * LEVEL for each in known)
    ]


def tally(flags: Iterable[object]) -> str:
    results = [bool(flag) for flag in flags]
    return f"{sum(results)} of {len(results)}"


class Stress:
    """Runs are thinned to a row a minute, which keeps the several hundred replays quick."""

    def __init__(self, runs: Sequence[Run], model: Model, signatures: Signatures) -> None:
        self._baseline, self._model, self._signatures = baseline_of(runs), model, signatures
        self._healthy = [disturb.every(run, 60) for run in runs if run.role == "test"]
        self._faults = addable(runs[0], model, signatures)
        self._flows = [fault for fault in _FLOWS if fault in self._faults]
        self._faulty = {
            fault: disturb.every(run, 60)
            for fault in self._faults
            for run in runs
            if (run.condition, run.level) == (fault, LEVEL)
        }

    def _replay(self, runs: Iterable[Run]) -> list[Outcome]:
        return [outcome_of(run, self._model, self._baseline) for run in runs]

    def sampled(self, seconds: float) -> tuple[list[Outcome], list[Outcome]]:
        faulty, healthy = (
            self._replay(disturb.every(run, seconds) for run in runs)
            for runs in (self._faulty.values(), self._healthy)
        )
        return faulty, healthy

    def lost_sensors(self) -> list[Outcome]:
        machine = self._healthy[0].machine
        optional = [name for name in machine.signals if name not in machine.basic]
        return self._replay(disturb.with_loss(r, name) for r in self._healthy for name in optional)

    def drifting_sensors(self) -> list[Outcome]:
        run = self._healthy[-1]
        names = run.machine.signals
        return self._replay(disturb.with_drift(run, n, sign) for n in names for sign in (1, -1))

    def flow_dips(self) -> list[Outcome]:
        """Half an hour at 70% of the flow, early, midway or late in a run."""
        return self._replay(
            disturb.with_symptoms(
                run,
                signature(self._signatures, fault),
                1.0 * (np.abs(run.times - run.times[0] - hour * HOUR) < HOUR / 4),
            )
            for run in self._healthy
            for fault in self._flows
            for hour in (1.5, 6, 11)
        )

    def variable_flow(self) -> list[Outcome]:
        """Flow swings between 70% and 100% every three hours, unlike in the baseline."""
        return self._replay(
            disturb.with_symptoms(
                run,
                signature(self._signatures, fault),
                np.sin(np.pi * run.times / (3 * HOUR) + phase) ** 2,
            )
            for phase, run in enumerate(self._healthy)
            for fault in self._flows
        )

    def growing_faults(self) -> list[Outcome]:
        """Each fault grows from nothing to its full size over the healthy runs, laid end to end."""
        joined = disturb.joined(self._healthy)
        growth = np.linspace(0, 1, len(joined.times))
        return self._replay(
            disturb.with_symptoms(
                replace(joined, condition=fault), signature(self._signatures, fault), growth
            )
            for fault in self._faults
        )

    def pairs(self) -> Iterator[bool]:
        """For each real faulty run with another fault added: are both in one alarm's candidates?"""
        for real, added in permutations(self._faulty, 2):
            run = disturb.with_symptoms(self._faulty[real], signature(self._signatures, added))
            events = outcome_of(run, self._model, self._baseline).raised("fault", "uncertainty")
            yield any({real, added} <= {c.fault for c in event.candidates} for event in events)

    def results(self) -> dict[str, str]:
        results = {}
        for label, seconds in (("15 minutes", 900), ("hour", 3600)):
            faulty, healthy = self.sampled(seconds)
            results[f"A row every {label}: named"] = tally(o.named for o in faulty)
            results[f"A row every {label}: false alarms"] = tally(o.alarmed for o in healthy)
        lost, drifting = self.lost_sensors(), self.drifting_sensors()
        growing = self.growing_faults()
        return results | {
            "A fault grows over three days: named": tally(o.named for o in growing),
            "A fault grows: another is named on the way": tally(o.wrong for o in growing),
            "Optional sensor lost: `data` alarm only": tally(
                o.raised("data") and not o.alarmed for o in lost
            ),
            "Sensor drifts: `uncertainty` or `data` only": tally(
                o.raised("uncertainty", "data") and not o.wrong for o in drifting
            ),
            "Sensor drifts: a fault is named": tally(o.wrong for o in drifting),
            "Half-hour flow dip: any alarm": tally(o.alarmed for o in self.flow_dips()),
            "Flow starts to vary: a fault is named": tally(o.wrong for o in self.variable_flow()),
            "Two faults: both are candidates": tally(self.pairs()),
        }
