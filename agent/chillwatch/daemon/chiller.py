"""One chiller in the daemon: its monitor, its choice of baseline, and what is stored of both.

Of a config's baseline file and a local refit, the later act wins: the file takes over when its
content differs from the last time that it was read, and otherwise the database's choice stands.
"""

import logging
import math
from collections.abc import Sequence

from msgspec import structs

from chillwatch.config import Chiller
from chillwatch.core.actions import Action, Relearn
from chillwatch.core.baseline import Baseline
from chillwatch.core.errors import InputError
from chillwatch.core.monitor import Monitor
from chillwatch.core.records import AlarmEvent, Assessment, rfc3339
from chillwatch.core.sample import Sample
from chillwatch.daemon.memory import return_freed_memory
from chillwatch.daemon.setup import Setup
from chillwatch.store.records import ChillerState, PastAssessment, Row, StoredBaseline
from chillwatch.store.requests import UseBaseline
from chillwatch.store.writer import Store

# The history takes an assessment when its verdict changes and the shorter time has passed.
HISTORY_SECONDS = (55.0, 900.0)

log = logging.getLogger(__name__)


class WatchedChiller:
    def __init__(
        self,
        settings: Chiller,
        setup: Setup,
        store: Store,
        wall: float,
        previous: "WatchedChiller | None",
    ) -> None:
        """Stores nothing, so that a reload can still be called off. `take_over` does."""
        self.settings, self._model, self._store = settings, setup.model, store
        self._gateway = setup.config.gateway.id
        self.problem: str | None = None
        self._history: tuple[object, float] = (None, -math.inf)
        state, saved = (previous.state, previous.save()) if previous else store.chiller(settings.id)
        state = state or ChillerState(id=settings.id)
        self.state: ChillerState = structs.replace(state, machine=settings.machine)
        self._new_file: StoredBaseline | None = None
        if content := setup.file_baselines.get(settings.id):
            note = str(settings.baseline)
            file = StoredBaseline.of(settings.id, content, rfc3339(wall), "file", note)
            lost = state.baseline and not store.baseline(settings.id, state.baseline)
            if file.id != state.file_baseline or lost:
                self._new_file = file
                self.state.baseline = self.state.file_baseline = file.id
        else:
            self.state.file_baseline = None
        # A new monitor waits for the chiller to settle, which a reload should not cause idly.
        unchanged = previous and not previous.problem and previous._basis == self._basis
        self._monitor: Monitor = (
            previous._monitor if previous and unchanged else self._resume(saved)
        )

    @property
    def _basis(self) -> object:
        state = self.state
        return self._gateway, self._model.digest, state.machine, state.baseline

    def _resume(self, saved: bytes | None) -> Monitor:
        name = self.settings.id
        try:
            self._build(None, saved)
        except InputError as error:
            saved, self.problem = None, f"{name}: evidence and alarms start afresh: {error}"
        try:
            return self._build(self.state.baseline, saved)
        except InputError as error:
            self.problem = f"{name}: learning anew; its baseline cannot be used: {error}"
            return self._build(None, saved)

    def _build(self, digest: str | None, saved: bytes | None) -> Monitor:
        name, baseline = self.settings.id, None
        if digest:
            stored = self._new_file or self._store.baseline(name, digest)
            if stored is None:
                raise InputError(f"{name} has no baseline {digest!r}")
            baseline = Baseline.decode(stored.content)
        return Monitor(name, self.settings.machine, self._model, baseline, saved, self._gateway)

    def take_over(self) -> None:
        if self._new_file:
            self._store.add_baseline(self._new_file)
            self._new_file = None
            self.state.revision += 1
        self.persist()

    def save(self) -> bytes:
        return self._monitor.save()

    def persist(self) -> None:
        state, monitor = self.state, self._monitor
        state.alarms = monitor.active()
        state.learned_range = None if monitor.baseline else monitor.learned_range()
        state.running_seconds = monitor.running_seconds
        state.outside_seconds = monitor.outside_seconds
        self._store.put_chiller(state, monitor.save())

    def step(self, poll: Sample) -> tuple[Row, Assessment | None, Sequence[AlarmEvent]]:
        """Judge one poll, and stage what is to be stored apart from its events."""
        store, name = self._store, self.settings.id
        step = self._monitor.step(poll)
        sample = store.add_sample(name, rfc3339(poll.wall), step.values, step.quality)
        if len(step.quality) == len(step.values):
            store.progress.counters.failed_polls += 1
        if step.learned:
            learned = StoredBaseline.of(name, step.learned.encode(), sample.record.time, "learned")
            store.add_baseline(learned)
            self.state.baseline, self.problem = learned.id, None
            log.info("%s: learned baseline %s", name, learned.id)
            return_freed_memory()
        if step.assessment:
            self.state.assessment = step.assessment
            self._keep_history(sample, step.assessment, poll.monotonic, bool(step.events))
        self.state.revision += bool(step.events or step.learned)
        if step.assessment or step.events or step.learned:
            self.persist()
        return sample, step.assessment, step.events

    def _keep_history(
        self, sample: Row, assessment: Assessment, now: float, eventful: bool
    ) -> None:
        verdict = (assessment.status, [each.fault for each in assessment.candidates[:1]])
        last_verdict, kept_at = self._history
        if eventful or now - kept_at >= HISTORY_SECONDS[verdict == last_verdict]:
            self._history = (verdict, now)
            self._store.add_assessment(sample, PastAssessment(assessment, self._monitor.symptoms()))

    def obey(self, request: Action | UseBaseline, wall: float) -> list[AlarmEvent]:
        """Raises InputError, having changed nothing, if the request cannot be met."""
        if isinstance(request, UseBaseline):
            stored = self._store.baseline(self.settings.id, request.baseline)
            if stored is None:
                raise InputError(f"{self.settings.id} has no baseline {request.baseline!r}")
            events = list(self._monitor.use_baseline(Baseline.decode(stored.content), wall))
            self.state.baseline, self.problem = request.baseline, None
        else:
            events = list(self._monitor.obey(request, wall).events)
            if isinstance(request, Relearn):
                self.state.baseline = self.problem = None
        if self.state.assessment:
            alarms = self._monitor.active()
            self.state.assessment = structs.replace(self.state.assessment, alarms=alarms)
        self.state.revision += 1
        self.persist()
        return events
