"""One scope under watch: its status at each row, and the alarms that are its own."""

from heapq import merge

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from chillwatch.core.alarms import messages
from chillwatch.core.alarms.life_cycle import Alarms
from chillwatch.core.alarms.problems import ProblemMemory, Problems
from chillwatch.core.alarms.unwatched import Unwatched
from chillwatch.core.audit.checks import Checks
from chillwatch.core.audit.hours import Closed
from chillwatch.core.diagnosis.beliefs import Beliefs, believe
from chillwatch.core.diagnosis.evidence import Evidence, Examiner
from chillwatch.core.diagnosis.model import Model
from chillwatch.core.diagnosis.opinion import Opinion
from chillwatch.core.intake.features import FEATURES
from chillwatch.core.intake.intake import Taken
from chillwatch.core.intake.running import Running
from chillwatch.core.machine.description import CHILLED
from chillwatch.core.records import STATUSES, VERDICTS, Status
from chillwatch.core.series import Acts

Statuses = NDArray[np.uint8]
STATUS = {status: code for code, status in enumerate(STATUSES)}
# Where a circuit has one of these, it is the chiller's status too. The last counts most.
_OVERRIDING: tuple[Status, ...] = (
    "suspect", "learning", "out_of_range", "bad_data", "uncertain", "fault",
)  # fmt: skip


class WatchMemory(Struct):
    problems: ProblemMemory = field(default_factory=ProblemMemory)
    unwatched: Unwatched = field(default_factory=Unwatched)
    checks: Checks = field(default_factory=Checks)


class Watch:
    def __init__(
        self,
        examiner: Examiner,
        model: Model,
        memory: WatchMemory,
        alarms: Alarms,
        problems: Problems,
    ) -> None:
        self.examiner, self.scope, self.memory = examiner, examiner.scope, memory
        self._model, self._alarms, self.problems = model, alarms, problems
        self.statuses: Statuses = np.array([STATUS["off"]], np.uint8)  # of the latest block
        self.alarmed = np.zeros(1, np.uint8)  # "fault" or "uncertain" where it has such an alarm
        self.judged: tuple[Evidence, Beliefs] | None = None
        self._opinion: Opinion | None = None
        self._unalarmed = self.statuses
        self.restate(0)

    def take(self, running: Running, evidence: Evidence) -> None:
        """Give each row its status, as far as that does not rest on an alarm."""
        follower, steady = self.examiner.follower, evidence.residuals.rows
        statuses = np.full(len(running.off), STATUS["bad_data"], np.uint8)
        statuses[running.off], statuses[running.running] = STATUS["off"], STATUS["unsteady"]
        first = [each.row + 1 for each in evidence.grown if each.added is None]
        unlearned = slice(first[0] if first else 0 if follower.part else None)
        statuses[unlearned][running.running[unlearned]] = STATUS[
            "learning" if follower.may_learn else "bad_data"
        ]
        statuses[steady], self.judged = STATUS["out_of_range"], None
        if len(evidence.rows):
            beliefs = believe(self._model, evidence, self.memory.problems.beliefs)
            verdicts = np.where(beliefs.suspect, STATUS["suspect"], STATUS["healthy"])
            statuses[evidence.rows] = np.where(beliefs.warm, verdicts, STATUS["warming_up"])
            self.judged = evidence, beliefs
        self._unalarmed, self.statuses, self.alarmed = statuses, statuses.copy(), statuses.copy()
        self.restate(0)

    def restate(self, row: int) -> None:
        """An alarm sets the verdict from this row on. Without one, a change is only suspect."""
        active, statuses = self.problems.active, self._unalarmed[row:]
        code = STATUS["fault" if any(each.fault for each in active) else "uncertain"] * bool(active)
        if self.problems.all:
            judged = (statuses < len(VERDICTS)) | (statuses == STATUS["warming_up"])
            statuses = np.where(judged, code, statuses)
        self.statuses[row:], self.alarmed[row:] = statuses, code

    def acts(
        self, taken: Taken, running: Running, evidence: Evidence, hours: Closed | None
    ) -> Acts:
        def wall(row: int) -> float:
            return float(taken.rows.wall[row])

        def checks() -> Acts:
            for row in self.memory.checks.follow(self.scope, hours) if hours else ():
                yield row
                self._review(wall(row))

        unwatched = self.memory.unwatched
        return merge(
            self.problems.follow(*self.judged, wall, self.restate) if self.judged else (),
            checks(),
            unwatched.follow(self.scope, taken, running, evidence.residuals, self._alarms),
        )

    def _review(self, wall: float) -> None:
        alarms, checks = self._alarms, self.memory.checks
        for cause, complaints in checks.review(self.scope):
            key = cause, self.scope.name or None
            explained = cause == "check:cycling" and self.memory.unwatched.raised
            if not complaints:
                alarms.end(wall, key, "It no longer shows.")
            elif not (alarms.detail(key) or key in alarms.marks or explained):
                checks.raised(cause)
                alarms.report(wall, messages.check(cause, self.scope, complaints))

    def opinion(self, row: int) -> Opinion | None:
        """The latest up to a row of the block."""
        if self.judged and (at := int(np.searchsorted(self.judged[0].rows, row, "right"))):
            return (
                Opinion(self._model, *self.judged, at - 1) if self.judged[1].warm[at - 1] else None
            )
        return self._opinion

    def finish(self) -> None:
        """Let go of the block, but for its last row."""
        self._opinion, self.judged = self.opinion(len(self.statuses)), None
        self._unalarmed, self.statuses, self.alarmed = (
            each[-1:].copy() for each in (self._unalarmed, self.statuses, self.alarmed)
        )

    def signals_of(self, *, learned: bool) -> list[str]:
        """Those that its baseline watches, or those that are mapped and that it lacks so far."""
        follower, scope = self.examiner.follower, self.scope
        if follower.part is None:
            return []
        own = [feature for feature in FEATURES if feature.name in follower.names]
        known = [name for f in own if f.name not in follower.unlearned for name in f.signals]
        known = [*scope.signals_of((*known, *CHILLED, "sink")), *scope.load_signals]
        wanted = scope.signals_of(tuple(name for feature in own for name in feature.signals))
        return list(dict.fromkeys(known if learned else (n for n in wanted if n not in known)))


def overall(watches: list[Watch], rows: slice) -> Statuses:
    """The whole chiller comes first. A faulty circuit is no better for resting."""
    statuses = watches[0].statuses[rows].copy()
    if len(watches) > 1:
        judged = statuses < len(VERDICTS)
        others = np.array([part[rows] for w in watches for part in (w.statuses, w.alarmed)])
        for status in _OVERRIDING:
            statuses[judged & (others == STATUS[status]).any(axis=0)] = STATUS[status]
    return statuses
