"""From residuals to a finding: choose the window, ask the network, and check what it says.

Each steady sample joins the window as its newest member and goes through the network with its own
dropout masks. At the end of each spell, the spell's outputs are averaged into one finding.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from msgspec import Struct

from chillwatch.core import window
from chillwatch.core.decision import Facts, Verdict, decide, is_healthy
from chillwatch.core.features import (
    CLUES,
    FEATURES,
    INDEPENDENT,
    RUNNING,
    STANDING,
    TILTED_COLUMNS,
    TILTS,
    Floats,
)
from chillwatch.core.inputs import INPUTS, network_input, traits_of
from chillwatch.core.model import MORE_FLOW, SENSOR, SEVERITY_INPUTS, Model
from chillwatch.core.noise import AIR_DOUBT, VOLTAGE_SPREAD
from chillwatch.core.predictor import Predictor, Surface
from chillwatch.core.quality import HOUR
from chillwatch.core.records import Candidate, Fault, Severity, Symptom
from chillwatch.core.scope import AXES, Scope
from chillwatch.core.staging import FLOW_FAULTS
from chillwatch.core.window import History, Onset, Window

LIKELY = 0.2
_WEAR = ("condenser_fouling", "evaporator_fouling", "refrigerant_leak")
_VOUCHED = 0.03  # the odds left to a sensor's error, when another circuit sees none
_LEAST_LISTED = 0.01
# Samples this far apart slip transients past the steady gate, and too few of them share a spell to
# average out. The baseline may have been fitted on calmer data, so the window's own scatter counts.
_SPARSE_SECONDS = 240.0
_AGREEMENT = 3.0  # standard deviations: a longer window must agree with the shorter ones
_LOAD_DEPENDENCE = 0.3  # of a symptom: it comes and goes by this much with the day's load
_BACKGROUND_SLACK = 0.15  # of a standing change: what taking it out may leave behind
_PREFERENCE = 1.15  # for each longer window, whose loads tell causes apart better
_STEP_NOVELTY, _BEFORE_A_STEP = 5.5, 0.3
_SAME_STEP = 0.6  # of its size: a window that lies farther from a step shows something else
_HOURLY_SCATTER = 3.0  # an interquartile range, in a long window's standard deviations
_RAMP_HOURS = 30  # of history without a step, before a change counts as gradual
# A summary of the history costs twenty samples' time, so it is kept while it holds: by whether the
# chiller is this surely healthy, and until two spells in a row lie this far from it.
_PATIENCE = {True: 6 * HOUR, False: 2 * HOUR}
_CALM, _SURPRISE = 0.9, 5.0
_OWN = INDEPENDENT[RUNNING]

Pattern = dict[str, float]  # by the name of the clue


def as_pattern(clues: Floats) -> Pattern:
    return {n: round(v, 4) for n, v in zip(CLUES, clues.tolist(), strict=True) if v == v}


def as_vector(pattern: Pattern) -> Floats:
    return np.array([pattern.get(name, 0.0) for name in CLUES])


def scores_of(clues: Floats, sigma: Floats) -> Floats:
    """Each symptom once, in standard deviations; 0 where it is absent."""
    scores = clues[RUNNING] / sigma[RUNNING]
    return np.where(_OWN & (scores == scores), scores, 0.0)


def distance(clues: Floats, sigma: Floats) -> float:
    scores = scores_of(clues, sigma)
    return math.sqrt(scores.dot(scores))


@dataclass(frozen=True, slots=True)
class View:
    """A window, as the network is shown it."""

    window: Window
    centre: Floats  # of CLUES, against the baseline
    focus: Floats  # the same, less the changes that are known already
    sigma: Floats
    expected: Floats  # of the features
    novelty: float  # of the focus
    onset: Onset

    @property
    def load(self) -> float:
        return float(self.window.rows[:, window.LOAD].mean())

    def symptoms(self, circuit: str | None, *, new_only: bool = False) -> tuple[Symptom, ...]:
        """Every watched feature, in its own unit. `new_only` expects the standing level."""
        symptoms = []
        base = self.centre - self.focus if new_only else 0 * self.centre
        columns = self.centre.tolist(), base.tolist(), self.sigma.tolist(), self.expected.tolist()
        for feature, centre, level, spread, healthy in zip(FEATURES, *columns, strict=False):
            if centre == centre:
                measured, usual = healthy + centre, healthy + level
                if feature.relative:
                    measured, usual = math.exp(measured / 100), math.exp(usual / 100)
                    spread *= usual / 100
                numbers = round(measured, 3), round(usual, 3), round(spread, 4)
                symptoms.append(Symptom(*feature[:3], *numbers, circuit))
        return tuple(symptoms)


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


class Known(Protocol):
    """What is known already, and is not to be found again."""

    @property
    def onset(self) -> Onset | None:
        """How the change under way began, if there is one."""

    def staged(self, centre: Floats, sigma: Floats, seconds: float) -> Floats: ...
    def background(self, centre: Floats, sigma: Floats) -> Floats: ...


class _Look(NamedTuple):
    window: Window
    centre: Floats
    staged: Floats
    sigma: Floats
    expected: Floats


class Recalled(Struct):
    draw: int = 0
    seasoned: bool = False  # it has been watched for long enough to tell a ramp
    step: Pattern = {}  # the latest change that came suddenly


class Evidence:
    def __init__(
        self,
        scope: Scope,
        predictor: Predictor,
        model: Model,
        history: History,
        saved: Recalled,
        least_spread: Floats,
    ) -> None:
        self._scope, self._model, self._history, self.memory = scope, model, history, saved
        self._spread = np.maximum(predictor.spread, least_spread)
        self._staged = bool(least_spread.any())
        if scope.load == "motor_current":
            self._spread = np.hypot(self._spread, VOLTAGE_SPREAD)
        self._offset_spread = predictor.offset_spread
        watched = np.ones(len(CLUES), bool)
        watched[RUNNING], watched[TILTS] = predictor.watched, predictor.watched[TILTED_COLUMNS]
        if scope.name:
            watched[STANDING.start : STANDING.stop - 1] = False  # the water is the whole chiller's
        self._mask = np.where(watched & model.trained, 0, np.nan)
        self._alike = {fault for pair in model.alike(scope, predictor.watched) for fault in pair}
        self._doubt_factor = AIR_DOUBT if scope.machine.air_cooled else 1.0
        # With one delta-T and nothing else, more flow looks exactly like wasted power.
        self._can_tell_flow = int(predictor.watched.sum()) > 1
        self._traits = traits_of(scope)
        self._order = (
            slice(None) if model.inputs == INPUTS else [INPUTS.index(n) for n in model.inputs]
        )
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
        self._moments = np.zeros((2, len(model.classes)), np.float32)
        self._inferences = 0
        self._sparse = False
        self._nameable: dict[bytes, tuple[Fault, ...]] = {}
        self._stale_seconds, self._surprises = 0.0, 0
        self._background = self._standing = np.zeros(len(CLUES))
        self._seen: dict[int, _Look] = {}
        self.view: View | None = None

    def take(self, seconds: float, row: Floats, surface: Surface) -> None:
        """Run a steady sample through the network, as the newest member of the window."""
        self._sparse = seconds >= _SPARSE_SECONDS
        if self.view is None:
            return
        residuals = row[len(AXES) :] - surface.curves.dot(surface.terms(row[: len(AXES)].tolist()))
        # fmax also stands the lower bound in for a reading that is missing.
        clipped = np.minimum(np.fmax(residuals, self._low), self._high)
        np.arcsinh(clipped * self._gain + self._offset, self._scores)
        self._moments += self._model.infer(self._input[self._order], self.memory.draw)
        self._inferences += 1
        self.memory.draw += 1

    def is_stale(self, finding: Finding) -> bool:
        """Whether the spell just judged makes it worth summarising the history again."""
        view, newest = finding.view, self._history.spells[-1]
        self._stale_seconds += finding.seconds
        odd = distance(newest[window.RESIDUAL] - view.centre[RUNNING], view.sigma) > _SURPRISE
        self._surprises = self._surprises + 1 if odd else 0
        calm = finding.verdict == "healthy" and finding.probabilities[0] > _CALM
        patience = min(_PATIENCE[calm], len(self._history.hours) * HOUR / 8)
        if not (calm or view.window.long) or view.window.seconds < window.WINDOW_SECONDS:
            patience = 0
        return self._surprises > 1 or self._stale_seconds >= patience

    def refresh(self, known: Known) -> None:
        """Summarise the history, so that a sample costs a few array operations."""
        windows, self._stale_seconds = self._history.windows(), 0.0
        self._shapes: dict[Fault | None, tuple[float, float]] = {}
        if not windows:
            self.view = None
            return
        self._seen = {
            id(each): self._seen.get(id(each)) or self._look(each, known) for each in windows
        }
        looks = list(self._seen.values())
        chosen, centre, staged, sigma, expected = self._choose(looks)
        centre = centre.copy()
        centre[RUNNING] += 0 * looks[0].centre[RUNNING]  # a lost sensor is lost in every window
        self._standing = known.background(centre - staged, sigma)
        level = self._background = self._standing + staged
        focus, sigma = centre - level, np.hypot(sigma, _BACKGROUND_SLACK * level)
        novelty = distance(focus, sigma)
        onset = self._onset(chosen, focus, sigma, novelty, known.onset)
        self.view = View(chosen, centre, focus, sigma, expected, novelty, onset)

        timing = np.array([onset == "step", onset == "ramp", weeks_of(chosen.seconds)])
        drift = self._model.noise.drift
        self._input = network_input(focus, sigma, drift, expected, self._traits, timing)
        self._scores = self._input[RUNNING]
        present, share = focus[RUNNING] == focus[RUNNING], 1 / (len(chosen.rows) + 1)
        self._low, self._high = np.where(present, chosen.low, 0), np.where(present, chosen.high, 0)
        self._gain = np.where(present, share / sigma[RUNNING], 0)
        self._offset = np.where(present, ((focus - share * centre) / sigma)[RUNNING], 0)

    def _look(self, each: Window, known: Known) -> _Look:
        rows, noise = each.rows, self._model.noise
        expected = rows[:, window.EXPECTED].sum(axis=0) / len(rows)
        expected = np.where(expected == expected, expected, rows[-1, window.EXPECTED])
        length = each.filled if each.long else np.minimum(each.filled, 1)
        doubt = rows[:, window.DOUBT].sum() / len(rows) * self._doubt_factor
        sigma = noise.of_features(self._spread, length, expected, doubt)
        if self._sparse and not each.long:
            error = window.standard_error(rows[:, window.RESIDUAL])
            sigma = np.fmax(sigma, np.hypot(noise.drift[RUNNING], error))
        sigma = noise.of_clues(sigma, each.load_range, self._offset_spread, each.stops)
        centre = each.centre + self._mask + 0 * sigma
        return _Look(each, centre, known.staged(centre, sigma, each.seconds), sigma, expected)

    def _choose(self, looks: Sequence[_Look]) -> _Look:
        """Of the windows that agree with all shorter ones, the one that shows the most."""
        best, most = looks[0], -1.0
        news = [look.centre - look.staged - self._standing for look in looks]
        for rank, (look, new) in enumerate(zip(looks, news, strict=True)):
            for shorter, newer in zip(looks[:rank], news, strict=False):
                slack = np.hypot(shorter.sigma, _LOAD_DEPENDENCE * (new + shorter.staged))
                if np.abs(scores_of(newer - new, slack)).max() > _AGREEMENT:
                    return best
            if (shown := distance(new, look.sigma) * _PREFERENCE**rank) > most:
                best, most = look, shown
        return best

    def _onset(
        self, chosen: Window, focus: Floats, sigma: Floats, novelty: float, known: Onset | None
    ) -> Onset:
        hours, length = self._history.hours, max(round(chosen.seconds / HOUR), window.WINDOW_SPELLS)
        before = hours[-(2 * length + 6) : -length] if length <= window.LONG_HOURS[0] else hours[:0]
        if novelty > _STEP_NOVELTY and len(before) > 1:
            shares = self._along(before, focus, sigma, novelty)
            if np.median(shares[: max(len(shares) - 4, 2)]) < _BEFORE_A_STEP:
                self.memory.step = as_pattern(focus)
                return "step"
        if self.memory.step:
            step = as_vector(self.memory.step)
            if distance(focus - step, sigma) < _SAME_STEP * max(novelty, distance(step, sigma)):
                return "step"
            if novelty < distance(step, sigma) / 2:
                self.memory.step = {}
        self.memory.seasoned |= len(hours) >= _RAMP_HOURS
        # On a rough site, a slight change in the first hours is as likely an odd day.
        slight = (self._staged or self._sparse) and novelty < self._model.thresholds.plain
        return "ramp" if (self.memory.seasoned or slight) and known != "unknown" else "unknown"

    def _along(self, rows: Floats, focus: Floats, sigma: Floats, novelty: float) -> Floats:
        """Each row's size in the window's direction, where the window's own is 1."""
        moved = (rows[:, window.RESIDUAL] - self._background[RUNNING]) / sigma[RUNNING]
        along: Floats = np.where(moved == moved, moved, 0).dot(scores_of(focus, sigma))
        return along / max(novelty**2, 1e-9)

    def discard(self) -> None:
        self._moments[:] = self._inferences = 0

    def conclude(self, seconds: float, vouched: bool = False) -> Finding | None:
        """What the spell's samples came to. `vouched`: a healthy circuit shares its sensors."""
        view, limits = self.view, self._model.thresholds
        if view is None or not self._inferences:
            return None
        moments = self._moments / self._inferences
        if vouched:
            moments[:, self._shared] *= _VOUCHED
            moments /= moments[0].sum()
        mean, std = moments.tolist()
        self.discard()
        healthy = sum([mean[index] for index in self._benign])
        facts = Facts(
            healthy,
            view.novelty,
            self._can_tell_flow and healthy > 2 * mean[0],
            view.onset,
            view.window.seconds / HOUR,
        )
        if is_healthy(facts, limits):
            doubt = round(min(max(1 - healthy, 0) + std[0], 1), 3)
            return Finding(seconds, "healthy", view, tuple(mean), doubt)

        newest, scatter = self._shape(None)
        facts = facts._replace(
            whole=view.window.filled.max() > 0.99, newest=newest, scatter=scatter
        )
        present = np.isfinite(view.focus[RUNNING])
        if (key := present.tobytes()) not in self._nameable:
            self._nameable[key] = self._model.nameable(self._scope, present)
        candidates = list_candidates(self._nameable[key], self._model.classes, mean, std)
        worn = [f for f in self._nameable[key] if f not in (*FLOW_FAULTS, "excess_power")]
        wear = map(self._model.classes.index, worn if self._is_wear(candidates) else ())
        facts = facts._replace(
            wear=sum(mean[index] for index in wear),
            standstill=math.hypot(*np.nan_to_num((view.focus / view.sigma)[STANDING])),
            sensor=sum(mean[index] for index, _ in self._sensors),
        )
        inputs: tuple[float, ...] = ()
        confidence = 0.0
        if candidates:
            best = candidates[0]
            misfit, size = self._shape(best.fault)
            facts = facts._replace(
                belief=best.probability - best.std,
                misfit=misfit,
                size=size,
                alike=best.fault in self._alike,
                power=best.fault == "excess_power",
                flow=best.fault in FLOW_FAULTS,
            )
            inputs = (size, best.probability, best.std)
            # Dropout can be confident far from the training data, where the misfit is not.
            confidence = max(facts.belief, 0) / (1 + (misfit / limits.misfit / 1.5) ** 6)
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

    def _is_wear(self, candidates: Sequence[Candidate]) -> bool:
        """Sun and wind on an outdoor sensor leave no faint sign to be trusted."""
        return (
            bool(candidates) and candidates[0].fault in _WEAR and not self._scope.machine.air_cooled
        )

    def _shape(self, fault: Fault | None) -> tuple[float, float]:
        """The view's misfit and size as this fault or, with none, its `newest` and `scatter`."""
        view = self.view
        assert view
        if fault and fault not in self._shapes:
            self._shapes[fault] = self._model.signatures.match(
                fault, view.focus, view.sigma, view.onset == "ramp"
            )
        elif fault not in self._shapes:
            along = self._along(view.window.rows, view.focus, view.sigma, view.novelty).tolist()
            newest, quarter = sorted(along[-max(len(along) // 3, 1) :]), len(along) // 4
            along.sort()
            scatter = along[-1 - quarter] - along[quarter]
            if view.window.long:  # single hours scatter by themselves, however steady the flow
                scatter = max(scatter - _HOURLY_SCATTER / max(view.novelty, 1), 0)
            self._shapes[fault] = newest[len(newest) // 2], scatter
        return self._shapes[fault]

    def _severity(self, inputs: tuple[float, ...]) -> Severity:
        lookup = self._model.severity
        *points, rule = lookup([inputs[SEVERITY_INPUTS.index(name)] for name in lookup.inputs])
        mean, low, high = (round(min(max(point, 0), 100)) for point in points)
        return Severity(mean, low, high, rule)


def weeks_of(seconds: float) -> float:
    """The network's `weeks` input: 0 for a window of hours, 1 for the longest."""
    longest = window.LONG_HOURS[-1] * HOUR / window.WINDOW_SECONDS
    return math.log(max(seconds / window.WINDOW_SECONDS, 1)) / math.log(longest)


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
