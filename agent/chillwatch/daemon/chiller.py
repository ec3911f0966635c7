"""One chiller in the daemon: its monitor, its choice of baseline, and what is stored of both.

Of a config's baseline file and a local refit, the later act wins: the file takes over when its
content differs from the last time that it was read, and otherwise the database's choice stands.
"""

import logging
import math
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from chillwatch.config import Chiller
from chillwatch.core.alarms.actions import Action, MarkAlarm, Relearn
from chillwatch.core.alarms.data_watch import FAILED_POLLS
from chillwatch.core.baseline.stored import Baseline
from chillwatch.core.errors import InputError
from chillwatch.core.migrations.opening import open_baseline, open_state
from chillwatch.core.monitor import Monitor
from chillwatch.core.records import AlarmEvent, Assessment, Entry, EntryKind, rfc3339
from chillwatch.core.rows import Polls, Sample
from chillwatch.daemon.memory import return_freed_memory
from chillwatch.daemon.setup import Setup
from chillwatch.store.records import ChillerState, Origin, PastAssessment, Row, StoredBaseline
from chillwatch.store.requests import UseBaseline
from chillwatch.store.writer import Store

# The history takes an assessment when its verdict changes and the shorter time has passed.
HISTORY_SECONDS = (55.0, 900.0)
# Each poll is stored and published at once, but judged with its neighbours, which costs far less.
# A chiller's turn comes just within the minute, or after so many polls if that is sooner.
TURN_SECONDS, _MOST_GATHERED = 59.0, 60

log = logging.getLogger(__name__)


class News(NamedTuple):
    """What is to be committed and published of one chiller."""

    chiller: str
    events: Sequence[AlarmEvent] = ()
    entries: Sequence[Entry] = ()
    assessment: Assessment | None = None
    sample: Row | None = None


class WatchedChiller:
    def __init__(
        self,
        settings: Chiller,
        state: ChillerState,
        setup: Setup,
        store: Store,
        wall: float,
        previous: "WatchedChiller | None",
    ) -> None:
        """Stores nothing, so that a reload can still be called off. `take_over` does.

        `state` is as stored, which is under another id if the chiller has just been renamed.
        """
        self.settings, self._setup, self._store = settings, setup, store
        self.state = structs.replace(state, id=settings.id, machine=settings.machine, retired=False)
        self._stored_as = state.id
        self._history: tuple[object, float] = (None, -math.inf)
        self._events: list[AlarmEvent] = []
        self._gathered = Polls(settings.machine.signals)
        self._latest: Row | None = None
        self._refused: dict[str, str] = {}
        self._due = False  # to be judged
        self._alike_polls = 0  # since the refused readings last changed
        self._judged_at = -math.inf
        # Counted from a start of its own, so that many chillers' turns do not fall in one cycle.
        self._polls = zlib.crc32(settings.id.encode())
        self._new_file: StoredBaseline | None = None
        if content := setup.file_baselines.pop(settings.id, None):
            note = str(settings.baseline)
            file = StoredBaseline.of(settings.id, content, rfc3339(wall), "file", note)
            lost = state.baseline and not store.chillers.baseline(state.id, state.baseline)
            if file.id != state.file_baseline or lost:
                self._new_file, self.state.file_baseline = file, file.id
                self.state.use(file.id)
        else:
            self.state.file_baseline = None
        # A new monitor waits for the chiller to settle, which a reload should not cause idly.
        unchanged = previous and previous._basis == self._basis
        self._monitor: Monitor = previous._monitor if previous and unchanged else self._resume(wall)

    @property
    def _basis(self) -> object:
        state, gateway = self.state, self._setup.config.gateway
        circumstances = gateway.id, gateway.tariff, self._setup.model.digest
        return *circumstances, state.id, state.machine, state.baseline

    def _resume(self, wall: float) -> Monitor:
        state, store = self.state, self._store
        saved, state_lost = self._usable_state()
        baseline_lost = None
        try:
            monitor = self._build(self._baseline(state.baseline) if state.baseline else None, saved)
        except InputError as error:
            monitor, baseline_lost = self._build(None, saved), str(error)
        if store.chillers.may_have_lost(self._stored_as) and not state.machine.lacking:
            state_lost = "it went with a damaged database"
            baseline_lost = None if monitor.baseline else state_lost
        if baseline_lost:
            self._events += monitor.lost(wall, "baseline", baseline_lost)
        elif monitor.baseline and any(each.cause == "baseline" for each in monitor.active()):
            self._events += monitor.use_baseline(monitor.baseline, wall)
        if state_lost and (monitor.baseline or state.alarms):
            self._events += monitor.lost(wall, "state", state_lost)
        return monitor

    def _usable_state(self) -> tuple[bytes | None, str | None]:
        """The saved monitor or its recovery copy; or else why there is neither."""
        known, saved = self._store.chillers.get(self._stored_as)
        why = "it is missing"
        for recall in (lambda _: saved, self._store.chillers.spare_monitor) if known else ():
            try:
                if content := recall(self._stored_as):
                    self._build(None, content)
                    return content, None
            except InputError as error:
                why = str(error)
                log.warning("%s: %s", self.settings.id, why)
        active = ", ".join(each.fault or each.kind for each in self.state.alarms)
        return None, f"{why}; alarms that were active: {active or 'none'}" if known else None

    def _baseline(self, digest: str) -> Baseline:
        stored = self._new_file or self._store.chillers.baseline(self._stored_as, digest)
        if stored is None:
            raise InputError(f"{self.settings.id} has no baseline {digest!r}")
        return open_baseline(stored.content)

    def _build(self, baseline: Baseline | None, saved: bytes | None) -> Monitor:
        gateway, model = self._setup.config.gateway, self._setup.model
        name, machine, tariff = self.settings.id, self.settings.machine, gateway.tariff
        state = open_state(saved) if saved else None
        return Monitor(name, machine, model, baseline, state, gateway.id, zone=None, tariff=tariff)

    def take_over(self, wall: float) -> News:
        name, entries = self.settings.id, []
        if self._stored_as != name:
            self._store.chillers.rename(self._stored_as, name)
            log.info("%s was %s, and keeps its baseline, alarms and history", name, self._stored_as)
        if file := self._new_file:
            self._store.chillers.add_baseline(file)
            entries.append(
                self._entry(wall, "baseline", f"Took baseline {file.id} from the config's file.")
            )
        events, self._events, self._new_file, self._stored_as = self._events, [], None, name
        return self._tell(wall, events, entries) if events or entries else self._quietly()

    def _quietly(self) -> News:
        self.persist()
        return News(self.settings.id)

    def _tell(self, wall: float, events: Sequence[AlarmEvent], entries: Sequence[Entry]) -> News:
        """Between polls. The assessment keeps the time and the status of the last sample."""
        state, fresh = self.state, self._monitor.assessment(wall)
        if last := state.assessment:
            keys = ("alarms", "shelves", "marks", "maintenance_until", "maintenance_by", "accepted")
            state.assessment = structs.replace(last, **{key: getattr(fresh, key) for key in keys})
        state.revision += 1
        self.persist()
        return News(state.id, events, entries, state.assessment)

    def _entry(self, wall: float, kind: EntryKind, text: str, by: str | None = None) -> Entry:
        return Entry(chiller=self.state.id, time=rfc3339(wall), kind=kind, text=text, by=by)

    def persist(self) -> None:
        state, monitor = self.state, self._monitor
        state.alarms = monitor.active()
        state.learned_range = None if monitor.baseline else monitor.learned_range()
        state.running_seconds, state.outside_seconds = monitor.seconds_judged()
        self._store.chillers.put(state, monitor.save())

    def pause(self) -> None:
        """Stage all that a stop or a reload would otherwise lose."""
        if today := self._monitor.today():
            self._store.put_day(self.state.id, today)
        self.persist()

    def step(self, poll: Sample, busy: bool = False) -> News:
        """Take one poll, and stage what is to be stored apart from its events and entries.

        While the gateway is `busy`, judging waits for a later poll, but not for ever.
        """
        store, interval = self._store, self._setup.config.gateway.poll_interval
        values, refused = self._monitor.screen(poll)
        sample = self._latest = store.add_sample(self.state.id, rfc3339(poll.wall), values, refused)
        if len(refused) == len(values) and "pending" not in refused.values():
            store.progress.counters.failed_polls += 1
        self._alike_polls = self._alike_polls + 1 if refused == self._refused else 1
        self._refused = refused
        self._gathered.add(poll)
        self._polls += 1
        turn = self._polls % min(max(int(TURN_SECONDS / interval), 1), _MOST_GATHERED) == 0
        overdue = poll.monotonic - self._judged_at > TURN_SECONDS + min(interval, 1.0)
        # A start, and any change in what can be read, is told without waiting.
        self._due |= turn or overdue or self._alike_polls <= FAILED_POLLS
        if self._due and not (busy and len(self._gathered) < 2 * _MOST_GATHERED):
            return self.catch_up()._replace(sample=sample)
        return News(self.state.id, sample=sample)

    def catch_up(self) -> News:
        """Judge the polls that have been gathered."""
        state, monitor = self.state, self._monitor
        if not (self._gathered and self._latest):
            return News(state.id)
        rows, self._gathered = self._gathered.rows(), Polls(state.machine.signals)
        wall, now = float(rows.wall[-1]), float(rows.monotonic[-1])
        judged, events, entries = None, list[AlarmEvent](), list[Entry]()
        try:
            judged = monitor.judge(rows)
            events, entries = list(judged.events), list(judged.entries)
            assessment = monitor.assessment(wall)
            past = self._for_history(assessment, now, bool(events))
        except Exception as error:  # Boundary: a bug met on one chiller must not stop the others.
            response = monitor.failed(wall, type(error).__name__)
            if response.events:
                log.exception("%s: unexpected error while judging", state.id)
            events, entries = [*events, *response.events], [*entries, *response.entries]
            assessment = monitor.assessment(wall)
            past = self._for_history(assessment, now, bool(events))
        for day in judged.days if judged else ():
            self._store.put_day(state.id, day)
        for hours in judged.hours if judged else ():
            self._store.add_hours(state.id, hours)
        if judged and judged.learned:
            self._keep_learned(judged.learned, rfc3339(wall), entries)
        if past:
            self._store.add_assessment(self._latest, past)
        self._judged_at, self._due, state.assessment = now, False, assessment
        state.revision += bool(events or entries)
        self.persist()
        return News(state.id, events, entries, assessment)

    def _keep_learned(self, baseline: Baseline, time: str, entries: Sequence[Entry]) -> None:
        origin: Origin = "grown" if self.state.baseline else "learned"
        note = " ".join(each.text for each in entries if each.kind == "baseline")
        stored = StoredBaseline.of(self.state.id, baseline.encode(), time, origin, note)
        self._store.chillers.add_baseline(stored)
        self.state.use(stored.id)
        return_freed_memory()

    def _for_history(
        self, assessment: Assessment, now: float, eventful: bool
    ) -> PastAssessment | None:
        verdict = (assessment.status, [each.fault for each in assessment.candidates[:1]])
        last_verdict, kept_at = self._history
        if not eventful and now - kept_at < HISTORY_SECONDS[verdict == last_verdict]:
            return None
        self._history = (verdict, now)
        return PastAssessment(assessment, self._monitor.symptoms())

    def obey(self, action: Action | UseBaseline, wall: float) -> News:
        """Raises InputError, having changed nothing, if it cannot be done."""
        monitor, state = self._monitor, self.state
        if isinstance(action, UseBaseline):
            events = monitor.use_baseline(self._baseline(action.baseline), wall)
            state.use(action.baseline)
            entry = self._entry(
                wall, "baseline", f"Baseline {action.baseline} was put in use.", action.by
            )
            return self._tell(wall, events, [entry])
        if isinstance(action, MarkAlarm) and self._has_cleared(action):
            text = " ".join(filter(None, (f"Alarm {action.alarm} was {action.mark}.", action.note)))
            return self._tell(wall, (), [self._entry(wall, "mark", text, action.by)])
        response = monitor.obey(action, wall)
        if isinstance(action, Relearn):
            state.use(None)
        return self._tell(wall, *response)

    def _has_cleared(self, mark: MarkAlarm) -> bool:
        """A fault is often confirmed only by its repair."""
        standing = any(each.alarm == mark.alarm for each in self._monitor.markable(mark.mark))
        return not standing and self._store.has_alarm(self.state.id, mark.alarm)
