"""One row's evidence and beliefs, as people are told them: candidates, symptoms and severity."""

import math
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from chillwatch.core.diagnosis.averages import HALF_DAY, MONTH, NOW, SHIFT, WEEK, untamed
from chillwatch.core.diagnosis.beliefs import Beliefs
from chillwatch.core.diagnosis.coverage import possible
from chillwatch.core.diagnosis.evidence import Evidence
from chillwatch.core.diagnosis.model import OUTPUT, SENSOR, SENSORS, SEVERITY_INPUTS, Model
from chillwatch.core.intake.features import FEATURES, INDEX
from chillwatch.core.lookup import Lookup
from chillwatch.core.machine.signals import EXTRA, signal_named
from chillwatch.core.records import FAULTS, Candidate, Fault, Forecast, Severity, Symptom
from chillwatch.core.series import Floats

LIKELY = 0.2
_LEAST_LISTED = 0.01
# A fortnight shows only part of how a healthy chiller wanders through a year.
_WANDERS, _LEAST_SPREAD = 1.5, 0.35  # the last in a feature's steps
_AGREEMENT = 3.0  # in spreads: a longer average is told only if it agrees with the shorter one
_WITNESS_SPREADS, _MOST_WITNESSES = 3.0, 5
_SAME_TIME = 0.25  # how far the long averages' shares of two changes may differ


class Opinion:
    def __init__(self, model: Model, evidence: Evidence, beliefs: Beliefs, row: int) -> None:
        self._model, self._examiner, found = model, evidence.scope, evidence.found
        self.scope, self.hours = evidence.scope.scope, float(evidence.clock[row])
        self._mean, self._std = beliefs.moments[row].astype(float)
        self._settled = beliefs.settled[row].copy()
        self._levels = np.array([each[row] for each in found.levels])
        self._expected = np.array([each[row] for each in evidence.expected])
        self._witnesses = np.array([each[row] for each in evidence.witnesses])
        self._extras_expected = evidence.extras_expected[row].copy()
        pairs = zip(evidence.scope.names, found.present[row].tolist(), strict=True)
        self.present = [name for name, is_so in pairs if is_so]
        self._misled = bool(beliefs.misled[row])

    def probability(self, name: str) -> float:
        return float(self._mean[OUTPUT[name]])

    def candidates(self, besides: Collection[str | None] = ()) -> tuple[Candidate, ...]:
        """Of the faults that physics allows."""
        names = self._examiner.names
        present = np.array([[name in self.present for name in names]])
        (allowed,) = possible(self.scope, names, self._levels[None, SHIFT], present)
        faults = [each for each in compress(FAULTS, allowed) if each not in besides]
        return list_candidates(faults, self._mean.tolist(), self._std.tolist())

    def candidate(self, fault: Fault) -> Candidate:
        return Candidate(
            fault, *(round(float(each[OUTPUT[fault]]), 3) for each in (self._mean, self._std))
        )

    def sensors(self, besides: Collection[str | None] = ()) -> list[tuple[str, float]]:
        """Whose error it could be, with the likeliest of the last day or two first."""
        signal_for = self.scope.signal_for
        used = {name for each in self.present for name in FEATURES[INDEX[each]].signals}
        used = (used | {self.scope.basis.sink or "", "load"}) & signal_for.keys()
        own = (name for name in SENSORS if name in used and SENSOR + name not in besides)
        places = {signal_for[name]: OUTPUT[SENSOR + name] for name in own}
        chances = {
            name: (float(self._mean[at]), float(self._settled[at])) for name, at in places.items()
        }
        ranked = sorted(chances, key=lambda name: -chances[name][0] - 3 * chances[name][1])
        return [(name, max(chances[name])) for name in ranked if max(chances[name]) > LIKELY / 2]

    def uncertainty(self, name: str) -> float:
        return round(min(max(1 - self.probability(name) + float(self._std[OUTPUT[name]]), 0), 1), 3)

    def severity_inputs(self, fault: Fault) -> tuple[float, ...]:
        """SEVERITY_INPUTS."""
        size, growth = (100 * self.probability(f"{each}:{fault}") for each in ("size", "growth"))
        return size, growth, self.probability(fault), float(self._std[OUTPUT[fault]])

    def severity(self, fault: Fault) -> Severity:
        inputs, forecast = self.severity_inputs(fault), self._model.forecast
        now, later = _graded(self._model.severity, inputs), None
        if forecast:  # nothing mends itself
            mean, low, high, rule = _graded(forecast, inputs)
            later = Forecast(max(mean, now[0]), max(low, now[1]), max(high, now[2]), rule)
        return Severity(*now, later)

    @cached_property
    def _spreads(self) -> Floats:
        examiner = self._examiner
        spreads: Floats = np.hypot(_WANDERS * examiner.wander, _LEAST_SPREAD * examiner.steps)
        return spreads

    @cached_property
    def length(self) -> int:
        """The longest of the three short averages that has caught up with the present."""
        examiner = self._examiner
        scores = untamed(self._levels, examiner.steps) / np.hypot(self._spreads, examiner.rough / 2)
        for length in (NOW, SHIFT):
            if np.abs(scores[length] - scores[length + 1]).max(initial=0) > _AGREEMENT / 2:
                return length
        return HALF_DAY

    @property
    def distance(self) -> float:
        """From the baseline, in spreads."""
        scores = untamed(self._levels[HALF_DAY], self._examiner.steps) / self._spreads
        return float(np.linalg.norm(scores))

    def symptoms(self, *, recent: bool = False) -> list[Symptom]:
        """Every watched feature, in its own unit. `recent` expects the level of the last month."""
        examiner, symptoms = self._examiner, []
        levels = untamed(self._levels[[self.length, MONTH]], examiner.steps)
        expected = self._expected[self.length]
        columns = (expected + levels[0], expected + recent * levels[1], self._spreads)
        for name, measured, usual, spread in zip(
            examiner.names, *np.array(columns).tolist(), strict=True
        ):
            if name in self.present and not (name == "power" and self._misled):
                feature = FEATURES[INDEX[name]]
                label, unit = feature.label, feature.unit
                if name == "power" and self.scope.load != "power":
                    label, unit = label.replace("power", "motor current"), ""
                if feature.relative:
                    measured, usual = (math.exp(min(v / 100, 30)) for v in (measured, usual))
                    spread *= usual / 100
                if not self.scope.unplaced.isdisjoint(feature.signals):
                    label, measured, usual = f"change in {label}", measured - usual, 0.0
                numbers = round(measured, 3), round(usual, 3), max(round(spread, 4), 1e-4)
                symptoms.append(Symptom(name, label, unit, *numbers, self.scope.circuit))
        return symptoms

    def witnesses(self, feature: str) -> list[Symptom]:
        """The `extra_` points that left their own baseline at the same time as this feature."""
        examiner = self._examiner
        if not examiner.extras:
            return []
        own = self._levels[:, examiner.names.index(feature), None]
        profiles = np.hstack([own, self._witnesses])
        lags = profiles[[WEEK, MONTH]].mean(axis=0) / (profiles[self.length] + 1e-9)
        moved = untamed(self._witnesses[self.length], examiner.extras_rough)
        spreads = np.hypot(_WANDERS * examiner.extras_wander, examiner.extras_rough / 2)
        scores = np.abs(moved) / spreads * (np.abs(lags[1:] - lags[0]) < _SAME_TIME)
        units, found = dict(self.scope.machine.units), []
        for column in np.argsort(-scores)[:_MOST_WITNESSES].tolist():
            signal, usual = (
                self.scope.signal_for[examiner.extras[column]],
                self._extras_expected[column],
            )
            if scores[column] > _WITNESS_SPREADS and math.isfinite(usual):
                label = signal_named(signal).label.replace(EXTRA.replace("_", " "), "", 1)
                numbers = np.round([usual + moved[column], usual, spreads[column]], 4).tolist()
                found.append(
                    Symptom(examiner.extras[column], label, units.get(signal, ""), *numbers)
                )
        return found


def _graded(lookup: Lookup, inputs: Sequence[float]) -> tuple[int, int, int, str]:
    *points, rule = lookup([inputs[SEVERITY_INPUTS.index(name)] for name in lookup.inputs])
    mean, low, high = (round(min(max(point, 0), 100)) for point in points)
    return mean, low, high, rule


def list_candidates(
    faults: Sequence[Fault], mean: Sequence[float], std: Sequence[float]
) -> tuple[Candidate, ...]:
    """Jin et al.'s rule: a probability above 0.2, or over a tenth of all the faults' spread.

    The likeliest is listed too, and none that has next to no probability.
    """
    ranked = sorted(faults, key=lambda fault: -mean[OUTPUT[fault]])
    spread = sum(std[OUTPUT[fault]] for fault in faults)
    return tuple(
        Candidate(fault, round(mean[at], 3), round(std[at], 3))
        for fault in ranked
        if mean[at := OUTPUT[fault]] >= _LEAST_LISTED
        and (fault == ranked[0] or mean[at] > LIKELY or std[at] > 0.1 * spread)
    )


def likely(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Those that are listed for their probability, not merely for their spread."""
    return [candidate for candidate in candidates if candidate.probability > LIKELY]
