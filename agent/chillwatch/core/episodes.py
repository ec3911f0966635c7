"""One problem is one episode, from first notice to repair.

The network looks at one change at a time. An episode is *open* while it has that attention: it can
then be named, renamed and graded. Once it has held still it *stands*: its pattern is taken out of
the evidence, so that a new problem is judged from the new level. It opens again when it moves. An
episode ends when its own pattern goes, whatever else has come meanwhile.

Delays count steady running only, because only findings advance them. So a stopped chiller or
missing data clears nothing; nor does running without a feature that the episode rests on.
"""

from typing import Protocol

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from chillwatch.core.alarms.life_cycle import Alarms, Key, key_of
from chillwatch.core.alarms.messages import Detail
from chillwatch.core.decision import Thresholds
from chillwatch.core.episode import (
    Episode,
    anchor,
    can_be_seen,
    distance_apart,
    is_aligned,
    mainstays,
    shares_of,
    showing,
)
from chillwatch.core.finding import Finding, likely
from chillwatch.core.intake.features import CLUES, NAMES, RUNNING, Floats
from chillwatch.core.intake.quality import DAY, HOUR
from chillwatch.core.records import Fault, Saving, Waste
from chillwatch.core.staging import FLOW_FAULTS, Staging
from chillwatch.core.tally import RENAMING_DELAYS, Tally, is_over
from chillwatch.core.view import Pattern, View, as_vector, distance, scores_of
from chillwatch.core.window import Onset

SEVERITY_STEP = 10
_UPDATE_SECONDS = 2 * HOUR
# Symptoms come and go with the daily load, so a fault must ease for this long before we say so.
_EASING_SECONDS = DAY
_MOST_QUIET_SECONDS = HOUR / 2  # one sample of an hourly log is weak grounds for clearing
# Without growing. A slow change with no name yet keeps the attention for longer.
_STANDING_SECONDS = {False: 2 * DAY, True: 6 * DAY}
_FORMED_SECONDS = 6 * HOUR  # before that its pattern is still taking shape
# These are shares of an episode's pattern.
_GONE, _GROWN, _MOVED, _OUTGROWN = 0.35, 1.1, 0.25, 1.5
_SAME, _ANOTHER = 3.5, 6.0  # how far a window lies from an episode's pattern, at any size
_WORSE = 2.0  # an unexplained change that has grown by this much is told again
_MOST_EXCUSED = 6


class Teller(Protocol):
    """Puts an episode into words and money."""

    def detail(self, finding: Finding, fault: Fault | None) -> Detail: ...
    def waste(self, episode: Episode, finding: Finding, share: float) -> Waste | None: ...
    def saving(self, episode: Episode, finding: Finding) -> Saving | None: ...


class EpisodeMemory(Struct):
    episodes: list[Episode] = []
    excused: list[Pattern] = []  # marked as false
    staged: dict[Fault, float] = {}
    tally: Tally = field(default_factory=Tally)


class Episodes:
    def __init__(self, alarms: Alarms, limits: Thresholds, memory: EpisodeMemory) -> None:
        self._alarms, self._limits, self.memory = alarms, limits, memory
        self.all = memory.episodes
        self.staging: Staging | None = None  # there is one once there is a baseline
        self._shares: dict[Key, float] = {}  # of each episode's pattern, in the latest window

    @property
    def open(self) -> Episode | None:
        return next((each for each in self.all if each.standing is None), None)

    @property
    def onset(self) -> Onset | None:
        return episode.onset if (episode := self.open) else None

    @property
    def faults(self) -> list[Fault | None]:
        return [each.fault for each in self.all]

    def staged(self, centre: Floats, sigma: Floats, seconds: float) -> Floats:
        assert self.staging
        return self.staging.usual(centre, sigma, seconds, self.faults)

    def background(self, centre: Floats, sigma: Floats) -> Floats:
        """The part of a window's centre that standing episodes and excused patterns account for."""
        level = np.zeros(len(CLUES))
        if not (self.all or self.memory.excused):
            return level
        known = [each for each in self.all if each.pattern]
        patterns = [as_vector(p) for p in (*(e.pattern for e in known), *self.memory.excused)]
        shares, misfit = shares_of(patterns, centre, sigma)
        for index, (pattern, share) in enumerate(zip(patterns, shares, strict=True)):
            if index >= len(known):
                level += pattern * share * (share < _OUTGROWN)
            elif (standing := known[index].standing) is not None:
                # A new problem can mask a standing one's symptoms, but that is no repair.
                if misfit > _ANOTHER and not self.open:
                    shares[index] = share = standing
                level += pattern * min(share, standing * (1 + _MOVED))
        pairs = zip(known, shares, strict=False)
        self._shares = {each.key: share for each, share in pairs if can_be_seen(each, centre)}
        return level

    def follow(self, wall: float, finding: Finding, teller: Teller) -> bool:
        """Returns whether an episode ended."""
        self.memory.tally.count(finding, self._limits)
        before = list(self.all)
        for episode in before:
            self._age(wall, episode, finding, teller)
        ended = len(self.all) < len(before)
        if current := self.open:
            self._attend(wall, current, finding, teller)
        elif not ended and not self._reopen(finding.view):
            self._begin(wall, finding, teller)
        return ended

    def _begin(self, wall: float, finding: Finding, teller: Teller) -> None:
        tally, fault = self.memory.tally, finding.named
        # Taking out a change that still grows leaves traces, so another must be plain.
        if finding.view.novelty < self._limits.plain and any(e.onset == "ramp" for e in self.all):
            return
        if not (fault and tally.holds(self._limits.fault_delay)):
            # While it is being named, the name is only hours away.
            unexplained = finding.verdict == "uncertain" or finding.lingers
            if not (unexplained and tally.is_abnormal(self._limits)):
                return
        detail = teller.detail(finding, fault)
        alike = (e for e in self.all if e.key == key_of(detail) or is_aligned(e, finding.view))
        if same := next(alike, None):
            same.standing, same.still_seconds, same.load = None, 0.0, None  # it has grown
            return
        episode = Episode(key_of(detail), fault=fault, onset=finding.view.onset)
        self.all.append(episode)
        anchor(episode, finding.view, 1.0)
        self._tell(wall, episode, detail, teller.waste(episode, finding, self._blame(episode)))

    def _tell(self, wall: float, episode: Episode, detail: Detail, waste: Waste | None) -> None:
        name = self._alarms.report(wall, detail, episode.first_alarm, waste)
        episode.key, episode.fault = key_of(detail), detail.fault
        episode.first_alarm = episode.first_alarm or name
        episode.told, episode.told_size = episode.told | detail.headlines, 1.0
        episode.unchanged_seconds = episode.milder_seconds = 0.0

    def _attend(self, wall: float, episode: Episode, finding: Finding, teller: Teller) -> None:
        view, share = finding.view, self._shares.get(episode.key)
        if not can_be_seen(episode, view.centre):
            episode.standing = 1.0 if episode.pattern else None
            return
        apart = distance_apart(episode, view, share or 0.0)
        if episode.load is not None and episode.seconds > _FORMED_SECONDS and apart > _ANOTHER:
            episode.standing, self.memory.tally = max(share or 0.0, _GONE), Tally()
            return
        forming = episode.load is None or episode.seconds <= _FORMED_SECONDS
        grows = share is None or share >= 1 or episode.load is None
        if finding.verdict != "healthy" and grows and (forming or apart < _SAME):
            anchor(episode, view, share or 1.0)
            share = 1.0
        episode.still_seconds += finding.seconds
        if share and share > _GROWN * episode.grown_size:
            episode.grown_size, episode.still_seconds = share, 0.0
        if detail := self._news(episode, finding, teller):
            waste = self._alarms.waste(episode.key)
            if key_of(detail) != episode.key:
                why = "The symptoms now point to" if episode.fault else "Now explained: see"
                self._alarms.end(wall, episode.key, f"{why} the {detail.cause} alarm.")
                self.all[:] = [each for each in self.all if each.key != key_of(detail)]
            self._tell(wall, episode, detail, waste)
        elif (
            share
            and not episode.quiet_seconds
            and episode.still_seconds
            >= _STANDING_SECONDS[episode.onset == "ramp" and not episode.fault]
        ):
            episode.standing, self.memory.tally = share, Tally()

    def _news(self, episode: Episode, finding: Finding, teller: Teller) -> Detail | None:
        told, named = self._alarms.detail(episode.key), finding.named
        assert told
        if named and named != episode.fault:
            delay = self._limits.fault_delay * (RENAMING_DELAYS if episode.fault else 1)
            return teller.detail(finding, named) if self.memory.tally.holds(delay) else None
        due = episode.unchanged_seconds >= _UPDATE_SECONDS
        if named and finding.severity and told.severity:
            change = finding.severity.mean - told.severity.mean
            # At a lighter load the same fault shows less.
            milder = change <= -SEVERITY_STEP and showing(episode, finding.view) > 1 / _GROWN
            episode.milder_seconds = episode.milder_seconds + finding.seconds if milder else 0
            if (change >= SEVERITY_STEP and due) or episode.milder_seconds >= _EASING_SECONDS:
                return teller.detail(finding, named)
        elif finding.verdict == "uncertain" and due:
            detail = teller.detail(finding, None)
            if episode.fault:  # a second fault may have joined it
                if {each.fault for each in likely(finding.candidates)} <= episode.told:
                    return None
                own = [each for each in told.candidates[:1] if each.fault == episode.fault]
                others = (each for each in detail.candidates if each.fault != episode.fault)
                return replace(told, candidates=(*own, *others), symptoms=detail.symptoms)
            if not detail.headlines <= episode.told or episode.told_size < 1 / _WORSE:
                size = told.size / episode.told_size
                return replace(detail, cause=told.cause, size=size)
        return None

    def _reopen(self, view: View) -> bool:
        for episode in reversed(self.all):
            share, level = self._shares.get(episode.key), episode.standing or 1.0
            if share is not None and share > _GONE and abs(share / level - 1) > _MOVED:
                left = share - min(share, level * (1 + _MOVED))
                if distance_apart(episode, view, left) < _SAME:
                    episode.standing, episode.still_seconds = None, 0.0
                    return True
        return False

    def _age(self, wall: float, episode: Episode, finding: Finding, teller: Teller) -> None:
        view, seconds = finding.view, finding.seconds
        if not can_be_seen(episode, view.centre):
            return
        episode.seconds += seconds
        episode.unchanged_seconds += seconds
        share = self._shares.get(episode.key, 1.0)
        shown = showing(episode, view)
        watched = episode.standing is None or not (episode.pattern or self.all[1:])
        healthy = finding.verdict == "healthy" and watched
        gone = share < _GONE * shown and (healthy or episode.standing is not None)
        episode.at_height = share > 1 / _GROWN
        if not gone:
            self._alarms.count_waste(
                episode.key, teller.waste(episode, finding, self._blame(episode))
            )
        if gone or healthy:
            worth = min(seconds, _MOST_QUIET_SECONDS) * shown * (shown > _GONE)
            faint = distance(as_vector(episode.pattern), view.sigma) < self._limits.plain
            if not gone or (faint and episode.onset == "ramp"):
                worth *= self._limits.clear_delay * HOUR / _EASING_SECONDS
            episode.quiet_seconds += worth
            episode.gone_seconds += seconds
        elif finding.verdict != "suspect" or episode.standing is not None:
            episode.quiet_seconds = episode.gone_seconds = 0.0
        if is_over(episode.quiet_seconds, self._limits.clear_delay):
            if episode.rebased:
                self.end(wall, episode, "The baseline was replaced, and takes this for healthy.")
            elif self._was_staging(episode, view):
                self.end(wall, episode, "The flow is back, and that much is now taken as staging.")
            else:
                why = "Its symptoms have gone." if self.all[1:] else "Back within the baseline."
                self.end(wall, episode, why, teller.saving(episode, finding))

    def _blame(self, episode: Episode) -> float:
        """Its share of the waste. A drifting thermometer beside a leak wastes nothing."""
        guilty = [each for each in self.all if each.fault] or self.all
        return (episode in guilty) / len(guilty)

    def _was_staging(self, episode: Episode, view: View) -> bool:
        if episode.fault not in (None, *FLOW_FAULTS) or self._alarms.is_confirmed(episode.key):
            return False
        assert self.staging
        pattern = as_vector(episode.pattern)
        lead = int(np.abs(scores_of(pattern, view.sigma)).argmax())
        return self.staging.came_and_went(pattern, lead, episode.onset == "step")

    def end(self, wall: float, episode: Episode, why: str, saving: Saving | None = None) -> None:
        self._alarms.end(wall, episode.key, why, saving)
        self.all.remove(episode)
        self.memory.tally = Tally()
        if current := self.open:
            current.load = None  # its pattern may hold a trace of the other's, so it is taken anew

    def dismiss(self, key: Key) -> None:
        """Its alarm was false. The same pattern raises nothing until it has outgrown this size."""
        for episode in [each for each in self.all if each.key == key]:
            self.all.remove(episode)
            self.memory.tally = Tally()
            self.memory.excused = [*self.memory.excused[1 - _MOST_EXCUSED :], episode.pattern]

    def take_out(self, wall: float, projection: Floats, sigma: Floats, why: str) -> None:
        """Remove what this matrix picks out from each pattern, and end those with little left."""
        self.memory.tally = Tally()
        for episode in list(self.all):
            whole = as_vector(episode.pattern)[RUNNING]
            left = whole - whole @ projection
            if distance(left, sigma) < max(_GONE * distance(whole, sigma), self._limits.noticeable):
                self.end(wall, episode, why)
            else:
                episode.pattern = dict(zip(NAMES, left.tolist(), strict=True))
                episode.rests_on, episode.load = mainstays(left, sigma), None
