"""One chiller's monitor: the single step that live running, replay and evaluation all call.

A block of rows goes through the stages as columns. Only then are alarms raised and cleared, one by
one and in order of time. However the rows are split into blocks, the events are the same.
"""

from collections.abc import Sequence
from datetime import UTC, tzinfo
from heapq import merge
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from chillwatch.core.alarms import actions, messages
from chillwatch.core.alarms.assessment import assess
from chillwatch.core.alarms.costs import Costs
from chillwatch.core.alarms.life_cycle import Alarms, key_of
from chillwatch.core.alarms.problems import ProblemMemory, Problems
from chillwatch.core.alarms.service_log import ServiceLog
from chillwatch.core.alarms.state import Saved
from chillwatch.core.alarms.watch import STATUS, Statuses, Watch, WatchMemory, overall
from chillwatch.core.audit.hours import Recorder
from chillwatch.core.baseline.rezero import Rezero
from chillwatch.core.baseline.slots import SLOT_SECONDS
from chillwatch.core.baseline.stored import Baseline, with_part
from chillwatch.core.diagnosis.evidence import Evidence, Gathered, Stages
from chillwatch.core.diagnosis.model import Model
from chillwatch.core.energy.accounts import Accounts
from chillwatch.core.intake.features import scopes_of
from chillwatch.core.intake.intake import Taken
from chillwatch.core.intake.quality import Codes
from chillwatch.core.machine.description import Machine
from chillwatch.core.machine.signals import signal_named
from chillwatch.core.records import (
    VERDICTS,
    ActiveAlarm,
    AlarmEvent,
    Assessment,
    Day,
    Entry,
    Mark,
    Status,
    Symptom,
    Tariff,
)
from chillwatch.core.rows import Rows, Sample
from chillwatch.core.series import Acts
from chillwatch.core.table import Table


class Snapshot(NamedTuple):
    row: int
    assessment: Assessment
    symptoms: Sequence[Symptom]


class Judged(NamedTuple):
    """All that a block led to."""

    statuses: Statuses  # each row's place in STATUSES
    codes: Codes  # why readings were refused; see `quality`
    events: Sequence[AlarmEvent]
    entries: Sequence[Entry]
    learned: Baseline | None  # newly learned or grown; the caller stores it
    days: Sequence[Day]  # now and then; the last for a date stands
    snapshots: Sequence[Snapshot]
    hours: Sequence[Table] = ()  # those that ended, for the audit


class Response(NamedTuple):
    events: Sequence[AlarmEvent]
    entries: Sequence[Entry]


class Monitor:
    """Raises InputError for a baseline that it cannot use. It takes over the saved state.

    `gateway` only makes alarm ids differ between gateways that share chiller ids. Days begin at
    midnight in `zone`.
    """

    def __init__(
        self,
        chiller: str,
        machine: Machine,
        model: Model,
        baseline: Baseline | None,
        saved: Saved | None = None,
        gateway: str = "",
        *,
        zone: tzinfo | None = UTC,
        tariff: Tariff | None = None,
    ) -> None:
        self.machine, self._model = machine, model
        self._zone, self._tariff = zone, tariff
        self._state = saved or Saved()
        self._alarms = Alarms(chiller, gateway, self._state.alarms)
        self._log = ServiceLog(chiller, self._state, self._alarms)
        self._snapshots: list[Snapshot] = []
        self._hours: list[Table] = []
        self._unjudged: Status = "bad_data"  # its status, if it has too few sensors
        self._learned: Baseline | None = None  # that the caller has yet to be given
        self._build(baseline)

    def _build(self, baseline: Baseline | None) -> None:
        state, machine = self._state, self.machine
        if baseline:
            baseline.check(machine)
        self.baseline, lineage = baseline, baseline.lineage if baseline else ""
        changed = any(state.conventions.get(n, c) != c for n, c in machine.conventions.items())
        if lineage and state.lineage not in ("", lineage):
            state.offsets = Rezero()
            self._alarms.marks.clear()
            for own in (each.problems.problems for each in state.watches.values()):
                own[:] = [replace(each, rebased=True) for each in own if not each.dismissed]
        if lineage != state.lineage:
            state.lately, state.ledger.baselines = {}, state.ledger.baselines + 1
        bases = {s.name: s.basis for s in scopes_of(machine, baseline.bases if baseline else None)}
        moved = {name for name, basis in state.bases.items() if bases.get(name) != basis}
        kept = state.lineage == lineage and not changed
        gathered = {n: g for n, g in state.gathered.items() if kept and n not in moved}
        state.lineage, state.conventions, state.bases = lineage, machine.conventions, bases
        if changed:
            state.intake.usual_loads = {}
        self._stages = Stages(machine, baseline, state.intake, gathered)
        state.gathered, examiners = {}, self._stages.examiners
        memories = [state.watches.setdefault(each.scope.name, WatchMemory()) for each in examiners]
        self._recorder = Recorder(machine, [each.scope for each in examiners], state.hour)
        self._watches: list[Watch] = []
        self._accounts: Accounts | None = None
        if examiners:
            self._accounts = Accounts(
                state.ledger, state.lately, examiners[0], self._zone, self._tariff
            )
            costs = Costs(self._accounts, [m.problems.problems for m in memories])
            for examiner, memory in zip(examiners, memories, strict=True):
                problems = Problems(self._alarms, self._model, memory.problems, costs)
                self._watches.append(Watch(examiner, self._model, memory, self._alarms, problems))
        self._saved: bytes | None = None
        self._fresh = True

    def screen(self, sample: Sample) -> tuple[dict[str, float | None], dict[str, str]]:
        """One poll's values as they are published, and a reason for each None."""
        return self._stages.intake.screen(sample)

    def judge(self, rows: Rows, snapshots: Sequence[int] = ()) -> Judged:
        """`snapshots` are the rows at which an assessment is wanted, in order."""
        statuses, codes, days, start = [], [], list[Day](), 0
        while start < len(rows):
            stop = self._next_cut(rows, start)
            wanted = [row - start for row in snapshots if start <= row < stop]
            with np.errstate(invalid="ignore", over="ignore"):
                taken, own, ended = self._judge(rows.part(start, stop), start, wanted)
            statuses.append(own)
            codes.append(taken.codes)
            days, start = days + ended, stop
        if days or self._learned:
            self._saved = None
        learned, self._learned = self._learned, None
        taken_snapshots, self._snapshots = self._snapshots, []
        hours, self._hours = self._hours, []
        return Judged(
            np.concatenate(statuses),
            np.vstack(codes),
            *self._drain(),
            learned,
            days,
            taken_snapshots,
            hours,
        )

    def _next_cut(self, rows: Rows, start: int) -> int:
        """The first later row for which something holds that does not for this one."""
        state, differs = self._state, np.zeros(len(rows) - start, bool)
        if (until := state.maintenance_until) is not None and rows.wall[start] < until:
            differs |= rows.wall[start:] >= until
        if state.offsets.settling:  # each quarter of an hour is corrected by those before it
            quarters = rows.monotonic[start:] // SLOT_SECONDS
            differs |= quarters != quarters[0]
        return start + int(differs.argmax()) if differs.any() else len(rows)

    def _judge(
        self, rows: Rows, first: int, wanted: list[int]
    ) -> tuple[Taken, Statuses, list[Day]]:
        state, watches, wall = self._state, self._watches, float(rows.wall[0])
        if self._fresh:
            self._take_stock(wall)
        if state.maintenance_until is not None and wall >= state.maintenance_until:
            self._log.maintain(wall, None, None, None)
        if state.offsets.settling:
            state.offsets.begin(float(rows.monotonic[0]))
        taken = self._stages.intake.take(rows, state.offsets.errors)
        if hours := self._recorder.add(taken):
            self._hours.append(hours.table)
        acts = [self._alarms.expire_shelves(rows.wall), self._alarms.expire_marks(rows.wall)]
        if state.maintenance_until is None:
            acts.append(self._watch_data(taken))
            found = self._stages.examine(taken, state.offsets)
            for watch, running, evidence in zip(watches, taken.scopes, found, strict=True):
                watch.take(running, evidence)
                acts.append(self._adopt(taken, watch, evidence))
                acts.append(watch.acts(taken, running, evidence, hours))
            acts.append(self._resume(taken))
        accounts, errors = self._accounts, state.offsets.errors
        days = accounts.count(taken, watches[0].judged, errors) if accounts else []
        self._unjudged = "bad_data" if taken.codes[-1].all() else "too_few_sensors"
        for _ in merge(*acts, self._snap(rows, first, wanted)):
            pass
        if state.maintenance_until is not None:
            statuses = np.full(len(rows), STATUS["maintenance"], np.uint8)
        elif watches:
            statuses = overall(watches, slice(None))
        else:
            lost = taken.codes.all(axis=1)
            statuses = np.where(lost, STATUS["bad_data"], STATUS["too_few_sensors"]).astype(
                np.uint8
            )
        for watch in watches:
            watch.finish()
        if self._accounts:
            self._accounts.finish()
        return taken, statuses, days

    def _take_stock(self, wall: float) -> None:
        """An alarm that can no longer be judged stays, and nothing is learned under it."""
        self._fresh = False
        judged = {watch.scope.name for watch in self._watches if watch.examiner.follower.part}
        memories = self._state.watches.items()
        if any(
            n not in judged and not p.dismissed for n, m in memories for p in m.problems.problems
        ):
            self._lose(wall, "baseline", "an alarm is active, and its baseline is not in use")
        for follower in (watch.examiner.follower for watch in self._watches):
            follower.may_learn = bool(follower.part or not self._alarms.detail(("baseline", None)))

    def _watch_data(self, taken: Taken) -> Acts:
        data, scopes = self._state.data, [watch.scope for watch in self._watches]
        for row in data.follow(self.machine, scopes, taken, self._alarms):
            yield row
            held = (pair for each in data.causes.values() for pair in each.items())
            frozen = [signal_named(name).name for name, why in held if why == "frozen"]
            for watch in self._watches:
                for problem in watch.problems.led_by(frozen):
                    why = "Now explained: see the data alarm."
                    watch.problems.end(float(taken.rows.wall[row]), problem, why)
                    watch.restate(row)

    def _adopt(self, taken: Taken, watch: Watch, evidence: Evidence) -> Acts:
        for row, part, added in evidence.grown:
            yield row
            self.baseline = with_part(self.baseline, self.machine, watch.scope.name, part)
            self._state.lineage, self._learned = self.baseline.lineage, self.baseline
            if added is None and part.changed:
                watch.memory.problems.changed_on = part.changed[0]
            self._log.enter(
                float(taken.rows.wall[row]), "baseline", messages.grown(watch.scope, part, added)
            )

    def _resume(self, taken: Taken) -> Acts:
        """End the alarms of a lost state and of a failure, once the work goes on."""
        judged = [watch.judged for watch in self._watches if watch.judged]
        firsts = [evidence.rows[beliefs.warm][:1] for evidence, beliefs in judged]
        verdicts = [row for each in firsts for row in each.tolist()]
        rows = {"state": verdicts, "judging": verdicts}
        if not self._watches:
            rows["judging"] = [0]
        elif (
            learning := taken.scopes[0].steady & (self._watches[0].statuses == STATUS["learning"])
        ).any():
            rows["judging"] = [int(learning.argmax())]
        for row, cause in sorted((min(own), cause) for cause, own in rows.items() if own):
            if self._alarms.detail((cause, None)):
                yield row
                wall = float(taken.rows.wall[row])
                self._alarms.end(wall, (cause, None), "It is being assessed again.")

    def _snap(self, rows: Rows, first: int, wanted: list[int]) -> Acts:
        """Each is moved to the next row with a verdict, if one comes before the next is due."""
        for row, stop in pairwise([*wanted, len(rows)]):
            if self._watches and self._state.maintenance_until is None:
                row += int((self._watches[0].statuses[row:stop] < len(VERDICTS)).argmax())
            yield row
            assessment = self.assessment(float(rows.wall[row]), row)
            self._snapshots.append(Snapshot(first + row, assessment, self.symptoms(row)))

    def assessment(self, wall: float, row: int = 0) -> Assessment:
        """As of the last row or, while a block is being judged, of one of its rows."""
        parts = self._state, self._alarms, self._watches, self._accounts
        return assess(self.machine, *parts, self._unjudged, wall, row)

    def symptoms(self, row: int = 0) -> tuple[Symptom, ...]:
        found = ((watch.opinion(row), watch.examiner.follower.names) for watch in self._watches)
        return tuple(
            s for opinion, own in found if opinion for s in opinion.symptoms() if s.name in own
        )

    def _drain(self) -> Response:
        response = Response(self._alarms.events, self._log.entries)
        if response.events or response.entries:
            self._saved = None
        self._alarms.events, self._log.entries = [], []
        return response

    def obey(self, action: actions.Action, wall: float) -> Response:
        """Raises InputError, having changed nothing, if it cannot be done."""
        self._log.obey(action, wall, self._watches)
        if isinstance(action, actions.Relearn):
            for memory in self._state.watches.values():
                memory.problems = ProblemMemory()
            self._state.offsets, self._state.intake.usual_loads = Rezero(), {}
            self._rebuild(None)
        noted = isinstance(action, actions.Note) and not any(w.problems.all for w in self._watches)
        if noted and self._accounts:  # the days before a repair are no present waste
            self._accounts.lately.restart(0)
        for watch in self._watches:
            watch.restate(0)
        self._saved = None
        return self._drain()

    def _rebuild(self, baseline: Baseline | None) -> None:
        """With no evidence but what is in the state's `gathered`."""
        self._stages.intake.quality.save()
        self._state.lately, self._state.hour = {}, self._recorder.save()
        self._learned = baseline if baseline is self._learned else None
        self._build(baseline)

    def use_baseline(self, baseline: Baseline, wall: float) -> Sequence[AlarmEvent]:
        """Raises InputError, having changed nothing, unless the machine can be judged by it."""
        baseline.check(self.machine)
        self._alarms.end(wall, ("baseline", None), "A baseline is in use again.")
        self._rebuild(baseline)
        return self._drain().events

    def lost(
        self, wall: float, what: Literal["baseline", "state"], why: str
    ) -> Sequence[AlarmEvent]:
        """Say that what was stored cannot be used. No baseline is learned in a lost one's place."""
        self._lose(wall, what, why)
        self._fresh = True
        return self._drain().events

    def _lose(self, wall: float, what: Literal["baseline", "state"], why: str) -> None:
        if not self._alarms.detail((what, None)):
            self._alarms.report(wall, messages.lost(what, why))

    def failed(self, wall: float, why: str) -> Response:
        """After `judge` has raised. The evidence may be at fault, so it starts afresh.

        Weeks of learning are kept.
        """
        self._snapshots = []
        for memory in self._state.watches.values():  # one that was never told would stay silent
            memory.problems.problems[:] = [
                each
                for each in memory.problems.problems
                if each.dismissed or self._alarms.detail(each.key)
            ]
        learners = (each for each in self._stages.examiners if not each.follower.part)
        self._state.gathered = {
            each.scope.name: Gathered(each.follower.save()) for each in learners
        }
        self._rebuild(self.baseline)
        if not self._alarms.detail(("judging", None)):
            self._alarms.report(wall, messages.failed(why))
        return self._drain()

    def close(self, wall: float, why: str) -> Sequence[AlarmEvent]:
        """End every alarm, for a chiller that is no longer watched."""
        for detail in self._alarms.details():
            self._alarms.end(wall, key_of(detail), why)
        self._state.data.causes.clear()
        self._alarms.marks.clear()
        for memory in self._state.watches.values():
            memory.problems.problems.clear()
            memory.unwatched.raised = None
        return self._drain().events

    def active(self) -> tuple[ActiveAlarm, ...]:
        return self._alarms.active()

    def markable(self, mark: Mark) -> list[ActiveAlarm]:
        """The active alarms and, for confirming, those that a mark of false is holding back."""
        held = self._alarms.marks.values() if mark == "confirmed" else ()
        return [*self.active(), *(each.alarm.listed(None) for each in held)]

    def today(self) -> Day | None:
        return self._accounts.today() if self._accounts and self._state.ledger.today.date else None

    def unfinished_hour(self) -> Table:
        return self._recorder.unfinished()

    def learned_range(self) -> str | None:
        """The operating range covered so far, while learning."""
        followers = (watch.examiner.follower for watch in self._watches)
        return next((each.covered() for each in followers if not each.part), None)

    def seconds_judged(self) -> tuple[float, float]:
        """Of steady running against this baseline, and of that out of its range."""
        progress = [watch.examiner.follower.progress for watch in self._watches[:1]]
        return sum(p.judged_seconds for p in progress), sum(p.outside_seconds for p in progress)

    def save(self) -> bytes:
        """What a restart needs. It changes only now and then, to spare the SD card."""
        if self._saved is None:
            self._stages.intake.quality.save()
            self._saved = replace(
                self._state,
                alarms=self._alarms.save(),
                hour=self._recorder.save(),
                gathered={each.scope.name: each.save() for each in self._stages.examiners},
                lately=self._accounts.lately.save() if self._accounts else {},
            ).encode()
        return self._saved
