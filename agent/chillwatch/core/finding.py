"""From the network's answer to a finding: candidates, the checks on them, and the severity."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chillwatch.core.decision import Facts, Verdict, decide, is_healthy
from chillwatch.core.diagnosis.model import MORE_FLOW, SENSOR, SEVERITY_INPUTS, Model
from chillwatch.core.intake.features import (
    RUNNING,
    STANDING,
    Flags,
    Floats,
)
from chillwatch.core.intake.quality import HOUR
from chillwatch.core.machine.scope import Scope
from chillwatch.core.records import Candidate, Fault, Severity
from chillwatch.core.signatures import Match
from chillwatch.core.staging import FLOW_FAULTS
from chillwatch.core.view import View

LIKELY = 0.2
_WEAR = ("condenser_fouling", "evaporator_fouling", "refrigerant_leak")
_VOUCHED = 0.03  # the odds left to a sensor's error, when another circuit sees none
_LEAST_LISTED = 0.01


@dataclass(frozen=True, slots=True)
class Finding:
    seconds: float  # of steady running since the previous finding
    verdict: Verdict
    view: View
    probabilities: tuple[float, ...]  # of each of the model's classes
    uncertainty: float
    candidates: tuple[Candidate, ...] = ()
    sensors: tuple[tuple[str, float], ...] = ()  # whose error it could be, with how likely that is
    severity: Severity | None = None  # of the first candidate, where the verdict is "fault"
    severity_inputs: tuple[float, ...] = ()
    support: float = 0.0
    lingers: bool = False

    @property
    def named(self) -> Fault | None:
        return self.candidates[0].fault if self.verdict == "fault" else None


class Interpreter:
    def __init__(self, scope: Scope, watched: Flags, model: Model) -> None:
        self._scope, self._model = scope, model
        self._alike = {fault for pair in model.alike(scope, watched) for fault in pair}
        # With one delta-T and nothing else, more flow looks exactly like wasted power.
        self._can_tell_flow = int(watched.sum()) > 1
        self._benign = [
            i for i, name in enumerate(model.classes) if name in ("healthy", *MORE_FLOW)
        ]
        self._sensors = [
            (index, scope.signal_for[reading])
            for index, name in enumerate(model.classes)
            if name.startswith(SENSOR)
            and (reading := name.removeprefix(SENSOR)) in scope.signal_for
        ]
        self._shared = [index for index, name in self._sensors if "." not in name]
        # These hold for as long as a view does, which is often many spells.
        self._view: View | None = None
        self._faults: tuple[Fault, ...] = ()
        self._course = (1.0, 0.0)
        self._matches: dict[Fault, Match] = {}

    def interpret(self, view: View, moments: Floats, seconds: float, vouched: bool) -> Finding:
        """`moments` has each class's mean and standard deviation over a spell of these `seconds`.

        `vouched` says that a healthy circuit shares sensors with this one.
        """
        limits = self._model.thresholds
        if vouched:
            moments[:, self._shared] *= _VOUCHED
            moments /= moments[0].sum()
        mean, std = moments.tolist()
        healthy = sum([mean[index] for index in self._benign])
        more_flow = self._can_tell_flow and healthy > 2 * mean[0]
        facts = Facts(healthy, view.novelty, more_flow, view.onset, view.window.seconds / HOUR)
        if is_healthy(facts, limits):
            doubt = round(min(max(1 - healthy, 0) + std[0], 1), 3)
            return Finding(seconds, "healthy", view, tuple(mean), doubt)

        if view is not self._view:
            self._view, self._course, self._matches = view, view.course(), {}
            self._faults = self._model.nameable(self._scope, np.isfinite(view.focus[RUNNING]))
        candidates = list_candidates(self._faults, self._model.classes, mean, std)
        facts = facts._replace(
            whole=view.window.filled.max() > 0.99,
            newest=self._course[0],
            scatter=self._course[1],
            standstill=math.hypot(*np.nan_to_num((view.focus / view.sigma)[STANDING])),
            sensor=sum(mean[index] for index, _ in self._sensors),
        )
        inputs: tuple[float, ...] = ()
        if candidates:
            facts = self._about(candidates[0], facts, view, mean)
            inputs = (facts.size, candidates[0].probability, candidates[0].std)
        # Dropout can be confident far from the training data, where the misfit is not.
        confidence = max(facts.belief, 0) / (1 + (facts.misfit / limits.misfit / 1.5) ** 6)
        verdict, support, lingers = decide(facts, limits)
        sensors = sorted(((name, mean[i]) for i, name in self._sensors), key=lambda s: -s[1])
        return Finding(
            seconds,
            verdict,
            view,
            tuple(mean),
            round(1 - confidence, 3),
            candidates,
            tuple(each for each in sensors if each[1] >= _LEAST_LISTED),
            self._severity(inputs) if verdict == "fault" else None,
            inputs,
            support,
            lingers,
        )

    def _about(self, best: Candidate, facts: Facts, view: View, mean: Sequence[float]) -> Facts:
        fault, model = best.fault, self._model
        if fault not in self._matches:
            slow = view.onset == "ramp"
            self._matches[fault] = model.signatures.match(fault, view.focus, view.sigma, slow)
        # Sun and wind on an outdoor sensor leave no faint sign to be trusted.
        worn = fault in _WEAR and not self._scope.machine.air_cooled
        inner = (each for each in self._faults if each not in (*FLOW_FAULTS, "excess_power"))
        return facts._replace(
            wear=worn * sum(mean[model.classes.index(each)] for each in inner),
            belief=best.probability - best.std,
            misfit=self._matches[fault].misfit,
            size=self._matches[fault].size,
            alike=fault in self._alike,
            power=fault == "excess_power",
            flow=fault in FLOW_FAULTS,
        )

    def _severity(self, inputs: tuple[float, ...]) -> Severity:
        lookup = self._model.severity
        *points, rule = lookup([inputs[SEVERITY_INPUTS.index(name)] for name in lookup.inputs])
        mean, low, high = (round(min(max(point, 0), 100)) for point in points)
        return Severity(mean, low, high, rule)


def list_candidates(
    faults: Sequence[Fault], classes: Sequence[str], mean: Sequence[float], std: Sequence[float]
) -> tuple[Candidate, ...]:
    """Jin et al.'s rule: a probability above 0.2, or over a tenth of all the faults' spread.

    The likeliest is listed too, and none that has next to no probability.
    """
    rows = {fault: classes.index(fault) for fault in faults}
    ranked = sorted(faults, key=lambda fault: -mean[rows[fault]])
    spread = sum(std[row] for row in rows.values())
    return tuple(
        Candidate(fault, round(mean[row], 3), round(std[row], 3))
        for fault in ranked
        if mean[row := rows[fault]] >= _LEAST_LISTED
        and (fault == ranked[0] or mean[row] > LIKELY or std[row] > 0.1 * spread)
    )


def likely(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Those that are listed for their probability, not merely for their spread."""
    return [candidate for candidate in candidates if candidate.probability > LIKELY]
