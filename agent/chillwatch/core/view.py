"""Which stretch of the evidence the network is shown, less what is known, and how that began."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from msgspec import Struct

from chillwatch.core import window
from chillwatch.core.diagnosis.model import Model
from chillwatch.core.intake.features import (
    CLUES,
    FEATURES,
    INDEPENDENT,
    RUNNING,
    STANDING,
    TILTED_COLUMNS,
    TILTS,
    Floats,
)
from chillwatch.core.intake.quality import HOUR
from chillwatch.core.machine.scope import Scope
from chillwatch.core.noise import AIR_DOUBT, VOLTAGE_SPREAD
from chillwatch.core.predictor import Predictor
from chillwatch.core.records import Symptom
from chillwatch.core.window import History, Onset, Window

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

    def along(self, rows: Floats) -> Floats:
        """Each row's size in this view's direction, where the view's own is 1."""
        moved = (rows[:, window.RESIDUAL] - (self.centre - self.focus)[RUNNING]) / self.sigma[
            RUNNING
        ]
        along: Floats = np.where(moved == moved, moved, 0).dot(scores_of(self.focus, self.sigma))
        return along / max(self.novelty**2, 1e-9)

    def course(self) -> tuple[float, float]:
        """The size of the newest third of its rows, and the interquartile range of them all."""
        along = self.along(self.window.rows).tolist()
        newest, quarter = sorted(along[-max(len(along) // 3, 1) :]), len(along) // 4
        along.sort()
        scatter = along[-1 - quarter] - along[quarter]
        if self.window.long:  # single hours scatter by themselves, however steady the flow
            scatter = max(scatter - _HOURLY_SCATTER / max(self.novelty, 1), 0)
        return newest[len(newest) // 2], scatter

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


class Viewer:
    """`least_spread` is for features that staged water flow moves."""

    def __init__(
        self,
        scope: Scope,
        predictor: Predictor,
        model: Model,
        memory: Recalled,
        least_spread: Floats,
    ) -> None:
        self._model, self.memory = model, memory
        self.sample_seconds = 0.0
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
        self._doubt_factor = AIR_DOUBT if scope.machine.air_cooled else 1.0
        self._standing = np.zeros(len(CLUES))
        self._seen: dict[int, _Look] = {}

    @property
    def _sparse(self) -> bool:
        return self.sample_seconds >= _SPARSE_SECONDS

    def view(self, history: History, known: Known) -> View | None:
        if not (windows := history.windows()):
            return None
        self._seen = {
            id(each): self._seen.get(id(each)) or self._look(each, known) for each in windows
        }
        looks = list(self._seen.values())
        chosen, centre, staged, sigma, expected = self._choose(looks)
        centre = centre.copy()
        centre[RUNNING] += 0 * looks[0].centre[RUNNING]  # a lost sensor is lost in every window
        self._standing = known.background(centre - staged, sigma)
        level = self._standing + staged
        focus, sigma = centre - level, np.hypot(sigma, _BACKGROUND_SLACK * level)
        view = View(chosen, centre, focus, sigma, expected, distance(focus, sigma), "unknown")
        return replace(view, onset=self._onset(view, history.hours, known.onset))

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

    def _onset(self, view: View, hours: Floats, known: Onset | None) -> Onset:
        focus, sigma, novelty = view.focus, view.sigma, view.novelty
        length = max(round(view.window.seconds / HOUR), window.WINDOW_SPELLS)
        before = hours[-(2 * length + 6) : -length] if length <= window.LONG_HOURS[0] else hours[:0]
        if novelty > _STEP_NOVELTY and len(before) > 1:
            shares = view.along(before)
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


def weeks_of(seconds: float) -> float:
    """The network's `weeks` input: 0 for a window of hours, 1 for the longest."""
    longest = window.LONG_HOURS[-1] * HOUR / window.WINDOW_SECONDS
    return math.log(max(seconds / window.WINDOW_SECONDS, 1)) / math.log(longest)
