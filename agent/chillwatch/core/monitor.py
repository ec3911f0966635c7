"""One chiller's monitor: the single step that live running, replay and evaluation all call.

readings -> intake -> baseline -> evidence -> alarms
               \\-> learner, until there is a baseline
"""

import contextlib
import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from chillwatch.core import learning, messages
from chillwatch.core.alarms import AlarmMemory, Alarms, Detail
from chillwatch.core.baseline import Baseline, Predictor
from chillwatch.core.data_watch import DataWatch
from chillwatch.core.errors import InputError
from chillwatch.core.evidence import Evidence, Finding
from chillwatch.core.features import Point, measure
from chillwatch.core.intake import Intake
from chillwatch.core.machine import Machine
from chillwatch.core.model import Model
from chillwatch.core.records import (
    VERDICTS,
    ActiveAlarm,
    AlarmEvent,
    Assessment,
    Day,
    Entry,
    Fault,
    Status,
    Symptom,
    rfc3339,
)
from chillwatch.core.sample import Sample

STATE_FORMAT = 1
ASSESSMENT_SECONDS = 60.0


class Step(NamedTuple):
    status: Status
    values: dict[str, float | None]
    quality: dict[str, str]  # a reason for each None
    assessment: Assessment | None  # on change, and at least once a minute
    events: Sequence[AlarmEvent]
    learned: Baseline | None  # once, when learning has finished; the caller stores it
    findings: Sequence[Finding] = ()  # new with this sample; `Monitor.symptoms` has their detail
    day: Day | None = None  # whenever its totals have moved; the last for a date stands
    entries: Sequence[Entry] = ()


class _Saved(msgspec.Struct):
    format: int = STATE_FORMAT
    alarms: AlarmMemory = msgspec.field(default_factory=AlarmMemory)
    data: DataWatch = msgspec.field(default_factory=DataWatch)
    baseline: str = ""  # the digest of the baseline that the next four belong to
    blocks: bytes = b""
    draw: int = 0
    running_seconds: float = 0.0
    outside_seconds: float = 0.0
    learning_drive: str = ""
    learning_spells: bytes = b""
    learning_elapsed: float = 0.0


class Monitor:
    """`gateway` only makes alarm ids differ between gateways that share chiller ids."""

    def __init__(
        self,
        chiller: str,
        machine: Machine,
        model: Model,
        baseline: Baseline | None,
        saved: bytes | None = None,
        gateway: str = "",
    ) -> None:
        state = _decode(saved) if saved else _Saved()
        self.machine, self._model = machine, model
        self._alarms = Alarms(chiller, gateway, model.thresholds, state.alarms)
        self._data = state.data
        self._saved: bytes | None = None
        self._status: Status | None = None
        self._assessed_at = -math.inf
        self._drive = baseline.drive if baseline else "".join(machine.basic[-1:])
        self._use(baseline, state)
        self._intake = Intake(machine, self._drive)

    def _use(self, baseline: Baseline | None, state: _Saved) -> None:
        self.baseline = baseline
        self.finding: Finding | None = None
        self._digest = baseline.digest if baseline else ""
        if state.baseline != self._digest or state.learning_drive not in ("", self._drive):
            state = _Saved()  # evidence means nothing against another baseline
        self.running_seconds, self.outside_seconds = state.running_seconds, state.outside_seconds
        self._learner = learning.Learner(state.learning_spells, state.learning_elapsed)
        if baseline:
            self._predictor = Predictor(baseline, self.machine)
            self._evidence = Evidence(self._predictor, self._model, state.blocks, state.draw)

    def step(self, sample: Sample) -> Step:
        wall, monotonic = sample.wall, sample.monotonic
        intake, alarms, had_baseline = self._intake, self._alarms, self.baseline is not None
        gate, before = intake.take(sample), self.finding
        point, reasons = intake.point, intake.reasons
        if alarms.memory.shelves:
            alarms.expire_shelves(wall)
        suspicions = reasons
        if point and gate != "steady":
            suspicions = reasons | self._data.reversed_pair(point, intake.seconds)
        if self._data.observe(suspicions, gate == "off") or self._data.distrusted:
            self._report_data(wall)

        status: Status
        if not had_baseline and intake.gauges:
            self._learn(gate == "steady")
            status = gate if gate in ("off", "bad_data") else "learning"
        elif gate == "steady":
            assert point
            status = self._assess(wall, point)
        else:
            status = gate

        events = self._drain()
        assessment = None
        due = monotonic + intake.elapsed - self._assessed_at > ASSESSMENT_SECONDS
        if due or events or status != self._status or self.finding is not before:
            self._status, self._assessed_at = status, monotonic
            assessment = self._assessment(wall, status)
        values: dict[str, float | None] = intake.good  # type: ignore[assignment]
        if reasons:
            values = {name: values.get(name) for name in self.machine.signals}
        return Step(
            status,
            values,
            reasons,
            assessment,
            events,
            None if had_baseline else self.baseline,
            [self.finding] if self.finding and self.finding is not before else (),
        )

    def _learn(self, steady: bool) -> None:
        learner = self._learner
        if learner.steady_seconds:
            learner.elapsed += self._intake.elapsed
        if learner.add(self._intake) if steady else learner.interrupt():
            self._saved = None
            if learner.progress >= 1:
                with contextlib.suppress(InputError):  # too scattered so far: go on learning
                    self._use(learning.fit(learner.spells(), self._drive), _Saved())

    def _assess(self, wall: float, point: Point) -> Status:
        intake, evidence = self._intake, self._evidence
        self.running_seconds += intake.seconds
        row = self._predictor.compare(point, measure(point, intake.good))
        if row is None:
            self.outside_seconds += intake.seconds
            if self.outside_seconds % 900 < intake.seconds:
                self._saved = None
            return "out_of_range"
        if evidence.add(intake.seconds, row, complete=not intake.reasons):
            self._saved = None
            if finding := evidence.close_block():
                self.finding = finding
                self._alarms.judge(wall, finding, evidence.watched, self._explain)
        return self._verdict()

    def _verdict(self) -> Status:
        """An active alarm sets the status; a finding that has not raised one is only suspect."""
        active = self._alarms.memory.active
        if "fault" in active:
            return "fault"
        if "uncertainty" in active:
            return "uncertain"
        if self.finding is None:
            return "warming_up"
        return "healthy" if self.finding.verdict == "healthy" else "suspect"

    def _explain(self, fault: Fault | None) -> Detail:
        assert self.finding
        excess = self._evidence.excess_power(fault)
        return messages.diagnosis(
            self.finding, fault, self.symptoms(), excess, self.machine.signals
        )

    def _report_data(self, wall: float) -> None:
        distrusted, alarms, gauges = self._data.distrusted, self._alarms, self._intake.gauges
        alarm = alarms.memory.active.get("data")
        if not distrusted:
            alarms.clear(wall, "data", "All readings are usable again.")
        elif alarm is None or set(alarm.detail.signals) != set(distrusted):
            blinding = gauges is None or any(name in distrusted for name in gauges.basic)
            detail = messages.bad_data(distrusted, self.machine.signals, blinding)
            (alarms.update if alarm else alarms.raise_)(wall, "data", detail)

    def _assessment(self, wall: float, status: Status) -> Assessment:
        judged = status in VERDICTS
        finding = self.finding if judged else None
        fault = self._alarms.memory.active.get("fault") if judged else None
        learning_now = self.baseline is None and self.machine.diagnosable
        return Assessment(
            time=rfc3339(wall),
            status=status,
            candidates=finding.candidates if finding else (),
            uncertainty=finding.uncertainty if finding else None,
            severity=fault.detail.severity if fault else None,
            alarms=self.active(),
            learning=round(self._learner.progress, 3) if learning_now else None,
        )

    def _drain(self) -> list[AlarmEvent]:
        events = self._alarms.events
        if not events:
            return []
        self._alarms.events, self._saved = [], None
        return events

    def acknowledge(self, alarm_id: str, wall: float) -> list[AlarmEvent]:
        self._alarms.acknowledge(wall, alarm_id)
        self._status = None  # so that the next step publishes an assessment
        return self._drain()

    def shelve(self, alarm_id: str, wall: float, seconds: float) -> list[AlarmEvent]:
        self._alarms.shelve(wall, alarm_id, seconds)
        self._status = None
        return self._drain()

    def restart_learning(self, wall: float) -> list[AlarmEvent]:
        """Drop the baseline, as after a service visit, and the alarms that were judged by it."""
        for kind in ("fault", "uncertainty"):
            self._alarms.clear(wall, kind, "An operator restarted learning of the baseline.")
        self._use(None, _Saved())
        self._saved = self._status = None
        return self._drain()

    def active(self) -> tuple[ActiveAlarm, ...]:
        return self._alarms.active()

    def symptoms(self) -> tuple[Symptom, ...]:
        return self._evidence.symptoms() if self.baseline else ()

    def learned_range(self) -> str | None:
        """The operating range covered so far, while learning."""
        return self._learner.covered(self._drive)

    def save(self) -> bytes:
        """What a restart needs. It changes only with a block or an event, to spare the SD card."""
        if self._saved is None:
            state = _Saved(alarms=self._alarms.memory, data=self._data, baseline=self._digest)
            if self.baseline:
                state.blocks, state.draw = self._evidence.blocks.tobytes(), self._evidence.draw
                state.running_seconds = self.running_seconds
                state.outside_seconds = self.outside_seconds
            else:
                state.learning_drive, state.learning_spells = self._drive, self._learner.encode()
                state.learning_elapsed = self._learner.elapsed
            self._saved = msgspec.msgpack.encode(state)
        return self._saved


def _decode(saved: bytes) -> _Saved:
    try:
        state = msgspec.msgpack.decode(saved, type=_Saved)
    except msgspec.DecodeError as error:
        raise InputError(f"the saved monitor state is damaged: {error}") from None
    if state.format > STATE_FORMAT:
        raise InputError(f"monitor state format {state.format} needs a newer chillwatch")
    return state
