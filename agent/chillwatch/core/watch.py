"""One scope under watch: its spells go to learning or to the evidence, and on to its episodes."""

from collections.abc import Collection
from itertools import compress

import numpy as np
from msgspec import Struct, field

from chillwatch.core import rezero, window
from chillwatch.core.alarms import messages
from chillwatch.core.alarms.life_cycle import Alarms
from chillwatch.core.alarms.messages import Detail
from chillwatch.core.alarms.unwatched import Reason, Unwatched
from chillwatch.core.audit.checks import Checks
from chillwatch.core.baseline.stored import Part
from chillwatch.core.diagnosis.model import Model
from chillwatch.core.energy.accounts import Accounts
from chillwatch.core.episode import Episode
from chillwatch.core.episodes import EpisodeMemory, Episodes
from chillwatch.core.evidence import Evidence
from chillwatch.core.finding import Finding
from chillwatch.core.intake.features import FEATURES, INDEX, NAMES, Floats
from chillwatch.core.intake.intake import Gate
from chillwatch.core.learning import Collected, Learner
from chillwatch.core.machine.description import CHILLED
from chillwatch.core.power import PowerModel
from chillwatch.core.predictor import SETTLED_DOUBT, Predictor, Surface
from chillwatch.core.records import Fault, Saving, Status, Waste
from chillwatch.core.rezero import Rezero
from chillwatch.core.spells import POINT, Spell
from chillwatch.core.staging import FLOW_FAULTS, Staging
from chillwatch.core.view import Recalled, View, Viewer
from chillwatch.core.window import History, Remembered

_KNOWN_GROUND = 0.5  # the most doubt about a window's ground at which it can vouch for other hours
_PLAUSIBLE = 3.0  # standard deviations
_COOLING = [INDEX["capacity"]]
_LEVEL_HOURS = 6  # of founded ground, before its level is worth taking out of new ground


class Against(Struct):
    """What means nothing against another baseline."""

    history: Remembered = field(default_factory=Remembered)
    recalled: Recalled = field(default_factory=Recalled)
    collected: Collected = field(default_factory=Collected)
    level: dict[str, float] = {}


class WatchMemory(Struct):
    against: Against = field(default_factory=Against)
    episodes: EpisodeMemory = field(default_factory=EpisodeMemory)
    unwatched: Unwatched = field(default_factory=Unwatched)
    checks: Checks = field(default_factory=Checks)
    running_seconds: float = 0.0
    outside_seconds: float = 0.0


class Watch:
    def __init__(
        self,
        gate: Gate,
        model: Model,
        part: Part | None,
        memory: WatchMemory,
        alarms: Alarms,
        accounts: Accounts,
        offsets: Rezero,
    ) -> None:
        self.gate, self.scope, self._model, self.memory = gate, gate.scope, model, memory
        self._alarms, self._accounts, self._offsets = alarms, accounts, offsets
        self.episodes = Episodes(alarms, model.thresholds, memory.episodes)
        self.learner = Learner(memory.against.collected)
        self._history = History(memory.against.history)
        self._level = np.array([memory.against.level.get(name, 0.0) for name in NAMES])
        self.finding: Finding | None = None
        self.grown: Part | None = None  # for the monitor to collect
        self.may_learn = True
        self.siblings: list[Watch] = []  # the other circuits
        self.unlearned: tuple[str, ...] = ()  # mapped, but with no curve yet
        self._new_hour = False
        self._spoilt: Reason | None = None
        self._surface: Surface | None = None
        self.predictor: Predictor | None = None
        self._evidence: Evidence | None = None
        if part:
            self.use(part)

    def use(self, part: Part) -> None:
        predictor = self.predictor = Predictor(part, self.scope.provided)
        self.episodes.staging = Staging(
            predictor, self._model.signatures, self.memory.episodes.staged
        )
        recalled = self.memory.against.recalled
        viewer = Viewer(
            self.scope, predictor, self._model, recalled, self.episodes.staging.least_spread
        )
        self._evidence = Evidence(self.scope, predictor.watched, self._model, self._history, viewer)
        self._surface = self._surface or predictor.surfaces[0]
        self.gate.needs_sink = bool(part.basis.sink)
        self.gate.usual_load = float(np.exp(part.zones[0].axes["load"].middle))
        if self.scope.has_water and self.scope.load in ("power", "motor_current"):
            self._accounts.model = PowerModel(predictor, self._model, self.episodes)
        unlearned = self.scope.provided & ~predictor.watched
        used = {
            s for f, on in zip(FEATURES, predictor.watched, strict=True) if on for s in f.signals
        }
        used |= {self.scope.basis.sink or "", "sink", *CHILLED}
        wanted = (s for f, on in zip(FEATURES, unlearned, strict=True) if on for s in f.signals)
        self.unlearned = tuple(
            dict.fromkeys(self.scope.signal_for[s] for s in wanted if s not in used)
        )
        self.refresh()

    def save(self) -> WatchMemory:
        against = self.memory.against
        against.history, against.collected = self._history.save(), self.learner.save()
        against.level = {n: v for n, v in zip(NAMES, self._level.tolist(), strict=True) if v}
        return self.memory

    def refresh(self) -> None:
        if self._evidence:
            self._evidence.refresh(self.episodes)

    def forget_evidence(self) -> None:
        self._history.forget_the_past()
        self.refresh()

    def blame_sensors(self, wall: float, frozen: Collection[str]) -> None:
        """End an unexplained change whose first suspect has turned out to be stuck."""
        for episode in [each for each in self.episodes.all if not each.fault]:
            detail = self._alarms.detail(episode.key)
            suspects = detail.signals[:1] if detail else ()
            if any(self.scope.signal_for.get(name) in frozen for name in suspects):
                self.episodes.end(wall, episode, "Now explained: see the data alarm.")
                self.forget_evidence()

    def step(
        self, wall: float, seconds: float, elapsed: float, values: dict[str, float]
    ) -> Finding | None:
        """Take the gate's sample. A finding is then to be given to `follow`."""
        gate, memory, finding = self.gate, self.memory, None
        if self.learner.steady_seconds or self.predictor:
            self.learner.elapsed += elapsed
        if gate.state == "steady" and self._evidence and self._surface:
            self._evidence.take(seconds, gate.row, self._surface)
        review = memory.checks.count_starts(gate.started, elapsed)
        if spell := gate.spell:
            review |= memory.checks.add(spell, gate)
            if self.predictor is None:
                self._learn(wall, spell)
            elif spell.standing:
                self._history.add_stop(spell.row[1:] - self.predictor.offsets)
                if not (self.episodes.all or self.predictor.part.standstill):
                    self.learner.add(spell)
            else:
                finding = self._judge(wall, spell, values)
        if review:
            self._review(wall)
        if memory.unwatched.count(gate, seconds, elapsed, self._spoilt):
            self._say_unwatched(wall)
        return finding

    def _learn(self, wall: float, spell: Spell) -> None:
        if not self.may_learn:
            return
        self.learner.add(spell)
        if not spell.standing:
            self.grown = self.learner.first_part(self.scope.basis)
            self._spoilt = "unfit" if self.learner.progress >= 1 else None
            if not self._spoilt:
                self._say_watched(wall, spell.seconds)

    def _judge(self, wall: float, spell: Spell, values: dict[str, float]) -> Finding | None:
        predictor, evidence, seconds = self.predictor, self._evidence, spell.seconds
        assert predictor and evidence
        point = spell.row[POINT].tolist()
        found = predictor.expect(point)
        self.memory.running_seconds += seconds
        if found is None:
            self.learner.add_new_ground(spell, found, self._level)
            self.memory.outside_seconds += seconds
            self._spoilt = predictor.farthest_axis(point)
            evidence.discard()
            return None
        self._spoilt, self._surface = None, found.surface
        row = window.row_of(spell, found)
        residuals = row[window.RESIDUAL]
        if self._offsets.settling and self.gate.state == "steady":
            self._rezero(wall, residuals, seconds, values)
        if found.doubt > SETTLED_DOUBT or predictor.has_gaps:
            sigma = self._model.noise.of_features(
                predictor.spread, 1.0, found.features, found.doubt
            )
            if self._is_plausible(residuals - self._level, sigma):
                self.learner.add_new_ground(spell, found, self._level)
        self._new_hour = self._history.add(row)
        if self.scope.has_water:
            self._accounts.add_spell(spell, found, residuals)
        finding = evidence.conclude(seconds, any(each.is_well for each in self.siblings))
        if finding is None:
            self.refresh()
            return None
        self.finding = finding
        if self.scope.has_water:
            self._accounts.add_finding(finding)
        self._say_watched(wall, seconds)
        return finding

    def _is_plausible(self, residuals: Floats, sigma: Floats) -> bool:
        """Temperatures can turn sharply with the season. Cooling for a given power cannot."""
        assert self.episodes.staging
        unstaged = residuals - self.episodes.staging.metered_effect(residuals, ())
        return not (np.abs(unstaged[_COOLING] / sigma[_COOLING]) > _PLAUSIBLE).any()

    def follow(self, wall: float, finding: Finding, held: bool) -> bool:
        """`held` says that another scope explains it. Returns whether an episode ended."""
        episodes, evidence, before = self.episodes, self._evidence, self.episodes.open
        assert evidence
        if ended := bool(episodes.all or not held) and episodes.follow(wall, finding, self):
            self._history.forget_the_past()
        if ended or episodes.open is not before or evidence.is_stale(finding):
            self.refresh()
        if self._new_hour:
            self._grow(finding)
        return ended

    def _grow(self, finding: Finding) -> None:
        """New ground is taken only while known ground shows no change that could pass into it."""
        assert self.predictor
        harmless = all(each.fault in (None, *FLOW_FAULTS) for each in self.episodes.all)
        if self.episodes.open or not (harmless and self.may_learn):
            self.learner.forget()
        elif finding.verdict == "healthy" and self.learner.steady_seconds:
            rows = self._history.hours
            if self._history.spells[:, window.DOUBT].mean() <= _KNOWN_GROUND:
                self.learner.vouch()
            if len(known := rows[rows[:, window.SETTLED] > 0.5]) >= _LEVEL_HOURS:
                self._level = np.nan_to_num(window.robust_centre(known[:, window.RESIDUAL])[0])
            self.grown = self.learner.grown_part(self.predictor, bool(self.unlearned))

    def _rezero(
        self, wall: float, residuals: Floats, seconds: float, values: dict[str, float]
    ) -> None:
        names, effects, estimator, _ = self._explain_by_offsets(values)
        if any(not self._offsets.settling[name] for name in names):
            self.accept(wall, values)
        amounts = np.nan_to_num(residuals) @ estimator
        residuals -= amounts @ effects
        self._offsets.learn(dict(zip(names, amounts.tolist(), strict=True)), seconds)

    def accept(self, wall: float, values: dict[str, float]) -> None:
        """Take what is being re-zeroed out of the evidence so far. It takes a running chiller."""
        if self.predictor and self.gate.state == "steady":
            names, effects, estimator, sigma = self._explain_by_offsets(values)
            if names:
                self._history.take_out(estimator @ effects)
                self.episodes.take_out(wall, estimator @ effects, sigma, "The change was accepted.")
                self.finding = None
                self.refresh()

    def _explain_by_offsets(
        self, values: dict[str, float]
    ) -> tuple[list[str], Floats, Floats, Floats]:
        assert self.predictor and self._surface
        names = list(self._offsets.settling)
        effects = rezero.effects(self.scope, self._surface, values, names)
        felt = np.abs(effects).sum(axis=1) > 0
        sigma = self._model.noise.of_features(
            self.predictor.spread, 1.0, self.gate.row[-len(NAMES) :]
        )
        estimator = rezero.estimator(effects[felt], sigma + 0 * self.gate.row[-len(NAMES) :])
        return list(compress(names, felt)), effects[felt], estimator, sigma

    def _review(self, wall: float) -> None:
        checks, unwatched = self.memory.checks, self.memory.unwatched
        for cause, may_raise, detail in checks.review(self.scope):
            key = (cause, self.scope.name or None)
            if detail is None:
                self._alarms.end(wall, key, "It no longer shows.")
            elif may_raise and not (
                cause == "check:cycling" and (unwatched.is_coming or unwatched.raised)
            ):
                checks.told.add(cause)
                self._alarms.report(wall, detail)

    def _say_unwatched(self, wall: float) -> None:
        unwatched, detail = self.memory.unwatched, self.memory.unwatched.detail(self.scope)
        unwatched.reasons = {}
        told = any(
            each.blinding and (self.scope.name or each.cause != unwatched.raised)
            for each in self._alarms.details()
        )
        if not told and detail.cause != unwatched.raised:
            key = (unwatched.raised or "", self.scope.name or None)
            self._alarms.end(wall, key, "It now goes unassessed for another reason.")
            unwatched.raised, unwatched.watched_seconds = detail.cause, 0.0
            self._alarms.report(wall, detail)

    def _say_watched(self, wall: float, seconds: float) -> None:
        unwatched = self.memory.unwatched
        if unwatched.watched(seconds) and unwatched.raised:
            key = (unwatched.raised, self.scope.name or None)
            self._alarms.end(wall, key, "It is being assessed again.")
            unwatched.raised = None

    @property
    def is_well(self) -> bool:
        finding = self.finding
        return bool(
            finding and finding.verdict == "healthy" and not (self.episodes.all or self._spoilt)
        )

    @property
    def status(self) -> Status:
        """An episode sets the verdict; a finding that has not begun one is only suspect."""
        state, episodes = self.gate.state, self.episodes.all
        if self.predictor is None and state in ("steady", "unsteady"):
            return "learning" if self.may_learn else "bad_data"
        if state != "steady":
            return state
        if self._spoilt:
            return "out_of_range"
        if episodes:
            return "fault" if any(each.fault for each in episodes) else "uncertain"
        if self.finding is None:
            return "warming_up"
        return "healthy" if self.finding.verdict == "healthy" else "suspect"

    @property
    def view(self) -> View | None:
        return self._evidence.view if self._evidence else None

    def detail(self, finding: Finding, fault: Fault | None) -> Detail:
        return messages.diagnosis(finding, fault, self.scope, self._accounts.excess_kw())

    def waste(self, episode: Episode, finding: Finding, share: float) -> Waste | None:
        return self._accounts.waste(episode, finding, share)

    def saving(self, episode: Episode, finding: Finding) -> Saving | None:
        return self._accounts.saving(episode, finding)
