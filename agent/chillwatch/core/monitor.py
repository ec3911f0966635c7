"""One chiller's monitor: the single step that live running, replay and evaluation all call.

sample -> intake -> for each scope, a watch: baseline -> evidence -> episodes -> alarms
             \\-> data watch -> alarms                  \\-> accounts
"""

import math
from collections.abc import Sequence
from datetime import UTC, tzinfo
from typing import Literal, NamedTuple

from chillwatch.core import circuits, learning
from chillwatch.core.alarms import actions, messages
from chillwatch.core.alarms.life_cycle import Alarms, key_of
from chillwatch.core.alarms.messages import Detail
from chillwatch.core.alarms.service_log import ServiceLog
from chillwatch.core.baseline.stored import Baseline, Part
from chillwatch.core.diagnosis.model import Model
from chillwatch.core.energy.accounts import Accounts
from chillwatch.core.finding import Finding
from chillwatch.core.intake.intake import Intake
from chillwatch.core.machine.description import CHILLED, Machine
from chillwatch.core.machine.scope import scopes_of
from chillwatch.core.migrations.version1 import decode_state
from chillwatch.core.records import (
    VERDICTS,
    ActiveAlarm,
    AlarmEvent,
    Assessment,
    Day,
    Entry,
    Status,
    Symptom,
    Tariff,
    rfc3339,
)
from chillwatch.core.rezero import Rezero
from chillwatch.core.sample import Sample
from chillwatch.core.state import Saved
from chillwatch.core.watch import Against, Watch, WatchMemory

ASSESSMENT_SECONDS = 60.0


class Step(NamedTuple):
    """All that a sample led to."""

    status: Status
    values: dict[str, float | None]
    quality: dict[str, str]  # a reason for each None
    assessment: Assessment | None  # on change, and at least once a minute
    events: Sequence[AlarmEvent]
    learned: Baseline | None  # newly learned or grown; the caller stores it
    findings: Sequence[Finding]
    day: Day | None  # now and then; the last for a date stands
    entries: Sequence[Entry]


class Response(NamedTuple):
    events: Sequence[AlarmEvent]
    entries: Sequence[Entry]


class Monitor:
    """Raises InputError for a baseline or a saved state that it cannot use.

    `gateway` only makes alarm ids differ between gateways that share chiller ids. Days begin at
    midnight in `zone`.
    """

    def __init__(
        self,
        chiller: str,
        machine: Machine,
        model: Model,
        baseline: Baseline | None,
        saved: bytes | None = None,
        gateway: str = "",
        *,
        zone: tzinfo | None = UTC,
        tariff: Tariff | None = None,
    ) -> None:
        self.machine, self._model = machine, model
        self._zone, self._tariff = zone, tariff
        self._state = decode_state(saved) if saved else Saved()
        self._alarms = Alarms(chiller, gateway, self._state.alarms)
        self._log = ServiceLog(chiller, self._state, self._alarms)
        self._status: Status | None = None
        self._assessed_at = -math.inf
        self._build(baseline)

    def _build(self, baseline: Baseline | None) -> None:
        state, machine = self._state, self.machine
        if baseline:
            baseline.check(machine)
        self.baseline = baseline
        scopes = scopes_of(machine, baseline.bases if baseline else None)
        lineage = baseline.lineage if baseline else ""
        changed = any(
            state.conventions.get(n, now) != now for n, now in machine.conventions.items()
        )
        if state.lineage != lineage and baseline:
            state.offsets = Rezero() if state.lineage else state.offsets
        for scope in scopes:
            memory = state.watches.setdefault(scope.name, WatchMemory())
            moved = state.bases.get(scope.name, scope.basis) != scope.basis
            if state.lineage != lineage or moved or changed:
                memory.against, memory.running_seconds, memory.outside_seconds = Against(), 0.0, 0.0
            if lineage and state.lineage not in ("", lineage):
                for episode in memory.episodes.episodes:
                    episode.rebased = True
        state.lineage, state.conventions = lineage, machine.conventions
        state.bases = {scope.name: scope.basis for scope in scopes}
        self._intake = Intake(machine, scopes, state.data.frozen)
        self._intake.offsets = state.offsets.errors
        self._accounts = Accounts(state.ledger, next(iter(scopes), None), self._zone, self._tariff)
        self._watches = [
            Watch(
                gate,
                self._model,
                baseline.parts.get(gate.scope.name) if baseline else None,
                state.watches[gate.scope.name],
                self._alarms,
                self._accounts,
                state.offsets,
            )
            for gate in self._intake.gates
        ]
        for watch in self._watches[1:]:
            watch.siblings = [other for other in self._watches[1:] if other is not watch]
        self._saved: bytes | None = None
        self._fresh = True

    def step(self, sample: Sample) -> Step:
        wall, intake, state, before = sample.wall, self._intake, self._state, self.baseline
        intake.take(sample)
        self._alarms.expire_shelves(wall)
        if self._fresh:
            self._take_stock(wall)
        if state.maintenance_until is not None and wall >= state.maintenance_until:
            self._log.maintain(wall, None, None, None)
        findings: Sequence[Finding] = ()
        if state.maintenance_until is None:
            self._watch_data(wall)
            findings = self._judge(wall)
        status, day = self._overall(), None
        if self._watches:
            own = status if len(self._watches) == 1 else self._own_status(self._watches[0])
            day = self._accounts.count(
                wall, intake.seconds, intake.gates[0], intake.good, own in VERDICTS
            )
        events, entries = self._drain()
        assessment = None
        due = sample.monotonic + intake.elapsed - self._assessed_at > ASSESSMENT_SECONDS
        if due or events or entries or findings or status != self._status:
            self._status, self._assessed_at = status, sample.monotonic
            assessment = self._assessment(wall, status)
        if day:
            self._saved = None
        values: dict[str, float | None] = intake.good  # type: ignore[assignment]
        if intake.reasons:
            values = {name: values.get(name) for name in self.machine.signals}
        learned = self.baseline if self.baseline is not before else None
        return Step(
            status, values, intake.reasons, assessment, events, learned, findings, day, entries
        )

    def _take_stock(self, wall: float) -> None:
        """An alarm that can no longer be judged stays, and nothing is learned under it."""
        self._fresh = False
        judged = {watch.scope.name for watch in self._watches if watch.predictor}
        if any(m.episodes.episodes and n not in judged for n, m in self._state.watches.items()):
            self._lose(wall, "baseline", "an alarm is active, and its baseline is not in use")
        for watch in self._watches:
            watch.may_learn = not any(self._alarms.detail((c, None)) for c in ("baseline", "state"))
            watch.may_learn |= not (watch.predictor or self._alarms.detail(("baseline", None)))

    def _watch_data(self, wall: float) -> None:
        intake, data, gates = self._intake, self._state.data, self._intake.gates
        reasons = intake.reasons | intake.late if intake.late else intake.reasons
        if gates and (gates[0].doubts or data.doubted):
            running = gates[0].state in ("steady", "unsteady")
            reasons = data.weigh_doubts(gates[0].doubts, intake.seconds * running) | reasons
        stopped = (
            {gate.scope.circuit for gate in gates if gate.state == "off"} if reasons else set()
        )
        if stopped and gates[0].state == "off":
            stopped = {None, *self.machine.circuits}
        before = set(data.causes)
        if not data.observe(reasons, self.machine.signals, stopped):
            return
        for detail in self._alarms.details():
            if detail.cause in before - data.causes.keys():
                self._alarms.end(wall, key_of(detail), "These readings are usable again.")
        for watch in self._watches:
            watch.blame_sensors(wall, data.frozen)
        needed = {*CHILLED}
        for gate in gates:
            needed.update(gate.scope.load_signals, [gate.scope.signal_for.get("sink", "")])
        for cause, held in data.causes.items():
            detail = messages.bad_data(cause, held, not gates or not needed.isdisjoint(held))
            told = next((each for each in self._alarms.details() if each.cause == cause), None)
            if told is None or set(told.signals) != set(detail.signals):
                if told and told.circuit != detail.circuit:
                    self._alarms.end(wall, key_of(told), "Some of these readings are usable again.")
                self._alarms.report(wall, detail)

    def _judge(self, wall: float) -> Sequence[Finding]:
        intake, findings = self._intake, []
        for watch in self._watches:
            if finding := watch.step(wall, intake.seconds, intake.elapsed, intake.judged):
                ended = watch.follow(
                    wall, finding, circuits.is_explained_elsewhere(self._watches, watch, finding)
                )
                if ended and watch.scope.name:
                    self._watches[0].forget_evidence()  # that circuit's waste is over too
                findings.append(finding)
            if watch.grown:
                self._adopt(wall, watch, watch.grown)
        if findings and self._alarms.detail(("state", None)):
            self._alarms.end(wall, ("state", None), "It is being assessed again.")
            self._fresh = True
        return findings

    def _adopt(self, wall: float, watch: Watch, part: Part) -> None:
        first, new = watch.predictor is None, watch.unlearned
        self.baseline = learning.with_part(self.baseline, self.machine, watch.scope.name, part)
        self._state.lineage, watch.grown = self.baseline.lineage, None
        watch.use(part)
        what = "Learned a baseline" if first else "Extended the baseline"
        if added := [name for name in new if name not in watch.unlearned]:
            what = f"Added {', '.join(added)} to the baseline"
        whose = f" of circuit {watch.scope.name}" * bool(watch.scope.name)
        self._log.enter(wall, "baseline", f"{what}{whose}. {' '.join(part.describe()[:2])}")

    def _own_status(self, watch: Watch) -> Status:
        return watch.status if self._state.maintenance_until is None else "maintenance"

    def _overall(self) -> Status:
        if self._state.maintenance_until is not None:
            return "maintenance"
        if not self._watches:
            return "too_few_sensors" if self._intake.good else "bad_data"
        return circuits.overall_status(self._watches)

    def assessment(self, wall: float) -> Assessment:
        return self._assessment(wall, self._overall())

    def _assessment(self, wall: float, status: Status) -> Assessment:
        watches, state = self._watches, self._state
        told: Detail | Finding | None = None
        if status in ("fault", "uncertain"):
            details = [each for each in self._alarms.details() if each.kind != "data"]
            told = max(reversed(details), key=lambda each: each.size if each.fault else -1)
        elif status in VERDICTS:
            told = next((w.finding for w in watches if w.status == status), None)
        learners = [w.learner.progress for w in watches if w.predictor is None]
        until = state.maintenance_until
        return Assessment(
            time=rfc3339(wall),
            status=status,
            candidates=told.candidates if told else (),
            uncertainty=told.uncertainty if told else None,
            severity=told.severity if told and status == "fault" else None,
            alarms=self._alarms.active(),
            learning=round(min(learners), 3) if learners else None,
            name=self.machine.name,
            circuits={w.scope.name: self._own_status(w) for w in watches[1:]},
            shelves=self._alarms.shelves(),
            maintenance_until=None if until is None else rfc3339(until),
            unlearned=tuple([name for watch in watches for name in watch.unlearned]),
            accepted=tuple(state.offsets.errors),
            energy=self._accounts.energy() if watches and state.ledger.today.date else None,
        )

    def _drain(self) -> Response:
        response = Response(self._alarms.events, self._log.entries)
        if not (response.events or response.entries):
            return Response((), ())
        self._alarms.events, self._log.entries, self._saved = [], [], None
        return response

    def obey(self, action: actions.Action, wall: float) -> Response:
        """Raises InputError, having changed nothing, if it cannot be done."""
        self._log.obey(action, wall, self._watches, self._intake.judged)
        if isinstance(action, actions.Relearn):
            for name, memory in self._state.watches.items():
                self._state.watches[name] = WatchMemory(
                    unwatched=memory.unwatched, checks=memory.checks
                )
            self._state.offsets = Rezero()
            self._build(None)
        self._status = self._saved = None  # so that the next step publishes an assessment
        return self._drain()

    def use_baseline(self, baseline: Baseline, wall: float) -> Sequence[AlarmEvent]:
        """Raises InputError, having changed nothing, unless the machine can be judged by it."""
        baseline.check(self.machine)
        for watch in self._watches:
            watch.learner.forget(everything=True)
            watch.save()
        self._alarms.end(wall, ("baseline", None), "A baseline is in use again.")
        self._build(baseline)
        return self._drain().events

    def lost(
        self, wall: float, what: Literal["baseline", "state"], why: str
    ) -> Sequence[AlarmEvent]:
        """Say that what was stored cannot be used. Nothing is learned until that is over."""
        self._lose(wall, what, why)
        self._fresh = True
        return self._drain().events

    def _lose(self, wall: float, what: Literal["baseline", "state"], why: str) -> None:
        if not self._alarms.detail((what, None)):
            self._alarms.report(wall, messages.lost(what, why))

    def close(self, wall: float, why: str) -> Sequence[AlarmEvent]:
        """End every alarm, for a chiller that is no longer watched."""
        for detail in self._alarms.details():
            self._alarms.end(wall, key_of(detail), why)
        self._state.data.causes.clear()
        for memory in self._state.watches.values():
            memory.episodes.episodes.clear()
            memory.unwatched.raised = None
        return self._drain().events

    def active(self) -> tuple[ActiveAlarm, ...]:
        return self._alarms.active()

    def symptoms(self) -> tuple[Symptom, ...]:
        views = ((watch.view, watch.scope.name or None) for watch in self._watches)
        return tuple(each for view, circuit in views if view for each in view.symptoms(circuit))

    def learned_range(self) -> str | None:
        """The operating range covered so far, while learning."""
        learning_now = (w for w in self._watches if w.predictor is None)
        return next((watch.learner.covered(watch.scope.load) for watch in learning_now), None)

    @property
    def running_seconds(self) -> float:
        """Of steady running against this baseline."""
        return self._watches[0].memory.running_seconds if self._watches else 0.0

    @property
    def outside_seconds(self) -> float:
        return self._watches[0].memory.outside_seconds if self._watches else 0.0

    def save(self) -> bytes:
        """What a restart needs. It changes only now and then, to spare the SD card."""
        if self._saved is None:
            self._state.alarms = self._alarms.save()
            for watch in self._watches:
                watch.save()
            self._saved = self._state.encode()
        return self._saved
