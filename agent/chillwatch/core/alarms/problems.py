"""One scope's problems, from first notice to repair.

A problem begins when the network has been sure for a while that the chiller has changed, or that
there is one cause more. It gets a name when one cause has held, and ends when that cause has gone.

Delays count steady running only. So a stopped chiller or missing data clears nothing; nor does
running without a feature that the problem rests on.
"""

from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from chillwatch.core.alarms import messages
from chillwatch.core.alarms.life_cycle import Alarms, Key, key_of
from chillwatch.core.alarms.messages import Detail
from chillwatch.core.diagnosis.beliefs import CONDITION, Beliefs, Carried
from chillwatch.core.diagnosis.evidence import Evidence
from chillwatch.core.diagnosis.model import CAUSES, SENSOR, Model
from chillwatch.core.diagnosis.opinion import Opinion
from chillwatch.core.records import FAULTS, Fault, Waste
from chillwatch.core.series import DAY, Acts, ticks

SEVERITY_STEP = 10
_REVIEW_HOURS = 2.0
# Symptoms come and go with the daily load, so a fault must ease for this long before we say so.
_EASING_HOURS = 24.0
_RETELLING_HOURS = 12.0  # between updates of an unexplained change
_SEVERAL = 0.3  # above this chance, a further name is a further problem, and no rival
_DOUBTED = 0.3  # under this chance, a cause other than a fault gives way to a new name
_WORSE = 2.0  # an unexplained change that has grown by this much is told again
_AT_ITS_WORST, _MENDED = 0.9, 0.5  # of the furthest that it has been
_OUTGROWN = 1.5  # and so is one that was marked as false
# A faint change hovers about the thresholds, so it must stay away for longer.
_FAINT_SPREADS, _FAINT_CLEAR_HOURS = 8.0, 100.0
# So must one that is back soon after it cleared, unless it is a plain fault:
# these hours more, by its relapses.
_RELAPSE_SECONDS, _RELAPSE_CLEAR_HOURS = 45 * DAY, (0.0, 150.0, 500.0)


class Problem(Struct):
    key: Key  # of its present alarm
    cause: str | None = None  # one of CAUSES, once that is known
    episode: str = ""
    rests_on: frozenset[str] = frozenset()
    told: frozenset[str] = frozenset()  # every headline so far
    distance: float = 0.0  # from the baseline, when it was last told
    furthest: float = 0.0
    relapses: int = 0
    milder_since: float | None = None  # in hours of evidence; without a fault, since it was told
    dismissed: bool = False  # marked as false: it has no alarm
    rebased: bool = False  # another baseline has been put to use since it began
    wasted_kwh: float = 0.0
    counted_kwh: float | None = None  # the chiller's whole excess, when its share was last taken

    @property
    def fault(self) -> Fault | None:
        return next((fault for fault in FAULTS if fault == self.cause), None)

    @property
    def clear_hours(self) -> float:
        if self.fault and self.furthest > _FAINT_SPREADS:
            return 0.0
        again = _RELAPSE_CLEAR_HOURS[min(self.relapses, len(_RELAPSE_CLEAR_HOURS) - 1)]
        return again + _FAINT_CLEAR_HOURS * (self.furthest <= _FAINT_SPREADS)


class ProblemMemory(Struct):
    problems: list[Problem] = []
    cleared: tuple[float, int] | None = None  # when a problem last went away, and its relapses
    beliefs: Carried = field(default_factory=Carried)
    changed_on: float | None = None  # while it was being learned; its first alarm says so


class Costing(Protocol):
    def excess_kw(self, row: int, length: int) -> float | None: ...
    def waste(self, problem: Problem, row: int, length: int) -> Waste | None: ...
    def ended(self, row: int) -> None: ...
    def worsened(self, row: int) -> None: ...


class Problems:
    def __init__(self, alarms: Alarms, model: Model, memory: ProblemMemory, costs: Costing) -> None:
        self._alarms, self._model, self.memory, self._costs = alarms, model, memory, costs
        self.all = memory.problems
        self._wall, self._row = 0.0, 0  # of the row that is being looked at

    @property
    def active(self) -> list[Problem]:
        return [each for each in self.all if not each.dismissed]

    def follow(
        self,
        evidence: Evidence,
        beliefs: Beliefs,
        wall: Callable[[int], float],
        changed: Callable[[int], None],
    ) -> Acts:
        """`changed` is called with each row at which the problems may have done so."""
        if not len(evidence.rows):
            return
        review = ticks(evidence.clock, evidence.clock[0] - evidence.hours[0], _REVIEW_HOURS)
        for at in np.flatnonzero((beliefs.fresh | review) & beliefs.warm).tolist():
            if self.all or beliefs.alarming[at]:
                yield (row := int(evidence.rows[at]))
                self._wall, self._row = wall(row), row
                held = {name for name, index in CONDITION.items() if beliefs.held[at, index]}
                opinion = Opinion(self._model, evidence, beliefs, at)
                self._visit(opinion, held, float(beliefs.healthy_hours[at]), bool(review[at]))
                changed(row)

    def _visit(self, opinion: Opinion, held: set[str], healthy_hours: float, review: bool) -> None:
        before = list(self.all)
        for problem in before:
            if problem.rests_on.issubset(opinion.present):
                self._end_if_over(problem, held, healthy_hours, opinion)
        ended = [each for each in before if each not in self.all]
        if any(each.fault for each in ended) or (ended and not any(e.fault for e in self.all)):
            self._costs.ended(self._row)
        several = opinion.probability("several") > _SEVERAL
        for cause in CAUSES:
            if f"named:{cause}" in held and all(each.cause != cause for each in self.all):
                self._name(cause, opinion, several)
        further = "several" in held and len(self.all) == 1 and not self.muted_until(self._wall)
        if further or ("changed" in held and not self.all):
            self._tell(self._begin(), opinion)
        for problem in self.all if review else ():
            if problem in before and problem.rests_on.issubset(opinion.present):
                self._review(problem, opinion)

    def _end_if_over(
        self, problem: Problem, held: set[str], healthy_hours: float, opinion: Opinion
    ) -> None:
        others = [each for each in self.all if each is not problem]
        gone = f"gone:{problem.cause}" in held
        if "healthy" in held:
            if healthy_hours >= problem.clear_hours:
                self.memory.cleared = self._wall, problem.relapses
                rebased = "The baseline was replaced, and takes this for healthy."
                self.end(
                    self._wall, problem, rebased if problem.rebased else "Back within the baseline."
                )
        elif gone and others:
            self.end(self._wall, problem, "Its symptoms have gone.")
        elif not problem.cause and "single" in held and any(other.cause for other in others):
            self.memory.cleared = self._wall, 0
            self.end(self._wall, problem, "Its symptoms have gone.")
        elif gone and "changed" in held:
            was, problem.cause = problem.fault, None
            if was and not problem.dismissed:
                self._tell(problem, opinion, "The symptoms no longer point to it: see")

    def _name(self, cause: str, opinion: Opinion, several: bool) -> None:
        doubted = (
            each
            for each in self.all
            if not each.cause or not (each.fault or opinion.probability(each.cause) > _DOUBTED)
        )
        unnamed = next(doubted, None)
        if not self.all or (several and (len(self.all) == 1 or not unnamed)):
            unnamed = self._begin()
        if unnamed:  # otherwise it is a rival to the present name, which has to go first
            unnamed.cause = cause
            if unnamed.fault and not (unnamed.dismissed and cause in unnamed.told):
                self._tell(unnamed, opinion, "Now explained: see")
            elif not unnamed.episode:
                self._tell(unnamed, opinion)

    def _begin(self) -> Problem:
        self.all.append(Problem(("", None), relapses=self._relapses()))
        return self.all[-1]

    def muted_until(self, wall: float) -> float | None:
        """A problem that cleared lately would otherwise come and go beside the one that stands."""
        until = self.memory.cleared[0] + _RELAPSE_SECONDS if self.memory.cleared else wall
        return until if len(self.all) == 1 and wall < until else None

    def _relapses(self) -> int:
        cleared = self.memory.cleared
        return cleared[1] + 1 if cleared and self._wall - cleared[0] < _RELAPSE_SECONDS else 0

    def _review(self, problem: Problem, opinion: Opinion) -> None:
        distance, told = opinion.distance, self._alarms.detail(problem.key)
        if distance > _AT_ITS_WORST * problem.furthest:
            self._costs.worsened(self._row)
        elif distance < _MENDED * problem.furthest and opinion.probability("healthy") > 0.5:
            self._costs.ended(self._row)  # its alarm may take days yet to clear
        problem.furthest = max(problem.furthest, distance)
        problem.distance = problem.distance or distance  # an earlier release did not keep it
        if told is None:
            outgrown = distance > _OUTGROWN * problem.distance and len(self.all) == 1
            lapsed = problem.key not in self._alarms.marks and opinion.probability("healthy") < 0.5
            if outgrown or lapsed:
                self._tell(problem, opinion)
            return
        self._alarms.count_waste(problem.key, self._costs.waste(problem, self._row, opinion.length))
        if problem.fault and told.severity:
            change = opinion.severity(problem.fault).mean - told.severity.mean
            believed = opinion.probability(problem.fault) > 0.5
            if not (believed and change <= -SEVERITY_STEP):
                problem.milder_since = opinion.hours
            eased = opinion.hours - (problem.milder_since or opinion.hours) >= _EASING_HOURS
            news = believed and (change >= SEVERITY_STEP or eased)
        else:
            news = distance > _WORSE * problem.distance
            changed = opinion.probability("healthy") < 1 - self._model.thresholds.notice
            # Two without a name have the same symptoms to tell, and the later one tells them.
            changed &= all(each.fault for each in self.active[self.active.index(problem) + 1 :])
            changed &= opinion.hours - (problem.milder_since or 0.0) >= _RETELLING_HOURS
            news = changed and (
                news or not self._detail(problem, opinion).headlines <= problem.told
            )
        if news:
            self._tell(problem, opinion)

    def _detail(self, problem: Problem, opinion: Opinion) -> Detail:
        others = [each for each in self.all if each is not problem]
        detail = messages.diagnosis(
            opinion,
            problem.fault,
            [each.cause for each in others] + [SENSOR + name for o in others for name in o.told],
            {each.key[0] for each in others},
            self._costs.excess_kw(self._row, opinion.length),
        )
        if problem.key[0].startswith("change") and not problem.fault:
            return replace(detail, cause=problem.key[0])
        return detail

    def _tell(self, problem: Problem, opinion: Opinion, why: str = "") -> None:
        detail = self._detail(problem, opinion)
        if not (problem.episode or problem.fault) and self._is_distrusted(detail.signals[:1]):
            self.all.remove(problem)  # the averages still hold its last bad readings
            return
        if self.memory.changed_on is not None:
            detail = messages.dated(detail, self.memory.changed_on)
            self.memory.changed_on = None
        waste = self._costs.waste(problem, self._row, opinion.length)
        if key_of(detail) != problem.key:
            self._alarms.end(self._wall, problem.key, f"{why} the {detail.cause} alarm.")
        name = self._alarms.report(self._wall, detail, problem.episode, waste)
        problem.key, problem.episode = key_of(detail), problem.episode or name
        problem.told |= detail.headlines
        problem.rests_on = messages.mainstays(detail.symptoms)
        problem.distance, problem.milder_since = opinion.distance, opinion.hours
        problem.furthest, problem.dismissed = max(problem.furthest, opinion.distance), False

    def _is_distrusted(self, signals: Iterable[str]) -> bool:
        lost = (each.signals for each in self._alarms.details() if each.cause.startswith(SENSOR))
        return any(not set(each).isdisjoint(signals) for each in lost)

    def end(self, wall: float, problem: Problem, why: str) -> None:
        self._alarms.end(wall, problem.key, why)
        self.all.remove(problem)

    def dismiss(self, key: Key) -> None:
        """Its alarm was false. It raises nothing while the mark stands, unless it outgrows it."""
        for problem in self.all:
            if problem.key == key:
                problem.dismissed, problem.distance = True, max(problem.furthest, problem.distance)

    def take_back(self, key: Key) -> None:
        for problem in self.all:
            if problem.key == key:
                problem.dismissed = False

    def led_by(self, signals: Iterable[str]) -> list[Problem]:
        """Those with no fault's name, but for excess power, whose first suspect is one of these."""
        details = ((each, self._alarms.detail(each.key)) for each in self.all)
        return [
            problem
            for problem, detail in details
            if detail
            and detail.fault in (None, "excess_power")
            and not set(detail.signals[:1]).isdisjoint(signals)
        ]
