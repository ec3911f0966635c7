"""The life cycle of one chiller's alarms.

    (none) --raised--> active --cleared--> (none)
                       |  ^
                       +--+  updated, acknowledged, shelved

There is at most one alarm of each kind.

fault        Raised once the findings' support for one fault adds up to the fault delay, and that
             fault is the verdict. Updated when its severity moves. Cleared after the clear delay
             of healthy findings, or of findings of another fault, which replaces it. Symptoms
             that only fade, without a clear drop, must stay away for a day.
uncertainty  Raised once the chiller has been abnormal, with no fault named, for the uncertainty
             delay, or more suspect than healthy for the far longer suspect delay. Updated when a
             new signal or candidate takes the lead. Cleared like a fault alarm, or as soon as a
             fault explains it.
data         Raised and cleared by `DataWatch`, which counts polls.

Delays count steady running time only, because only findings advance them. So a stopped chiller or
missing data clears nothing; nor does a finding that lacks a feature which the alarm rested on.

A shelf hides one kind of alarm (for a fault alarm, that fault) until it expires: no updates, and no
new alarm. Clearing still goes out.
"""

import hashlib
from collections.abc import Callable

import msgspec

from chillwatch.core.evidence import Finding, likely
from chillwatch.core.model import Thresholds
from chillwatch.core.quality import HOUR
from chillwatch.core.records import (
    ActiveAlarm,
    AlarmEvent,
    AlarmKind,
    AlarmState,
    Candidate,
    Fault,
    Severity,
    Symptom,
    rfc3339,
)

SEVERITY_STEP = 10
# Symptoms come and go with the daily load, so a fault must ease for this long before we say so.
_EASING_SECONDS = 24 * HOUR
_REPAIRED = 0.4  # of an alarm's largest novelty: a drop below it is a repair, and clears promptly
_UPDATE_SECONDS = 2 * HOUR
_MOST_QUIET_SECONDS = HOUR / 2  # one sample of an hourly log is weak grounds for clearing
_LEAST_FINDINGS = 2  # one sample of an hourly log spans a whole delay


class Detail(msgspec.Struct, frozen=True):
    """What an alarm says."""

    message: str
    signals: tuple[str, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    uncertainty: float | None = None
    severity: Severity | None = None
    symptoms: tuple[Symptom, ...] = ()
    excess_kw: float | None = None

    @property
    def headlines(self) -> frozenset[str]:
        return frozenset([*self.signals[:1], *(each.fault for each in likely(self.candidates))])


class _Alarm(msgspec.Struct):
    id: str
    fault: Fault | None
    since: float
    detail: Detail
    features: frozenset[str] = frozenset()
    told: frozenset[str] = frozenset()  # every headline so far
    novelty: float = 0.0  # the largest so far
    events: int = 0
    acknowledged: bool = False
    quiet_seconds: float = 0.0  # towards clearing
    milder_seconds: float = 0.0  # towards a lower severity
    unchanged_seconds: float = 0.0  # since the last update


class AlarmMemory(msgspec.Struct):
    """Everything that has to survive a restart."""

    active: dict[AlarmKind, _Alarm] = {}
    shelves: dict[str, float] = {}  # a fault or kind, to its expiry in wall time
    raised: int = 0
    suspect: Fault | None = None
    suspect_seconds: float = 0.0
    suspect_findings: int = 0
    abnormal_seconds: float = 0.0
    lingering_seconds: float = 0.0


class Alarms:
    """Each call appends what it causes to `events`, which the caller drains."""

    def __init__(self, chiller: str, salt: str, limits: Thresholds, memory: AlarmMemory) -> None:
        self._chiller, self._salt, self._limits = chiller, salt, limits
        self.memory = memory
        self.events: list[AlarmEvent] = []

    def judge(
        self,
        wall: float,
        finding: Finding,
        watched: frozenset[str],
        explain: Callable[[Fault | None], Detail],
    ) -> None:
        """`watched` holds the features that are configured, whether or not they are readable."""
        memory, limits = self.memory, self._limits
        named = finding.candidates[0].fault if finding.verdict == "fault" else None
        self._count(finding, named)
        for kind in ("fault", "uncertainty"):
            if (alarm := memory.active.get(kind)) and alarm.features & watched <= finding.features:
                self._age(wall, kind, alarm, finding, named)

        fault = memory.active.get("fault")
        if named and fault is None:
            held = _over(memory.suspect_seconds, limits.fault_delay)
            if held and memory.suspect_findings >= _LEAST_FINDINGS:
                self.raise_(wall, "fault", explain(named), finding)
                if "fault" in memory.active:
                    memory.abnormal_seconds = memory.lingering_seconds = 0.0
                    self.clear(wall, "uncertainty", f"Now explained: see the {named} alarm.")
        elif fault and named == fault.fault:
            if _has_moved(fault, finding):
                self.update(wall, "fault", explain(named))
        elif "uncertainty" in memory.active:
            if finding.verdict == "uncertain":
                self._tell_news(wall, explain(None))
        elif finding.verdict in ("suspect", "uncertain") and (
            _over(memory.abnormal_seconds, limits.uncertainty_delay)
            or _over(memory.lingering_seconds, limits.suspect_delay)
        ):
            self.raise_(wall, "uncertainty", explain(None), finding)

    def _tell_news(self, wall: float, detail: Detail) -> None:
        """An unexplained change can stand for months, and must not hide a new one."""
        alarm = self.memory.active["uncertainty"]
        alarm.told |= alarm.detail.headlines
        if not detail.headlines <= alarm.told and alarm.unchanged_seconds >= _UPDATE_SECONDS:
            self.update(wall, "uncertainty", detail)

    def _count(self, finding: Finding, named: Fault | None) -> None:
        """Advance the raise delays. Doubt winds them back; one poor block does not reset them."""
        memory, seconds = self.memory, finding.seconds
        if finding.support:
            if (suspect := finding.candidates[0].fault) != memory.suspect:
                memory.suspect, memory.suspect_seconds, memory.suspect_findings = suspect, 0.0, 0
            worth = seconds * finding.support
            memory.suspect_seconds = _up(memory.suspect_seconds, worth, self._limits.fault_delay)
            memory.suspect_findings += 1
        else:
            memory.suspect_seconds = max(memory.suspect_seconds - seconds, 0.0)
            memory.suspect_findings *= memory.suspect_seconds > 0
        fault = memory.active.get("fault")
        # While an alarm's fault still leads the candidates, doubt about it is not news.
        known = fault and finding.candidates and finding.candidates[0].fault == fault.fault
        if finding.verdict == "healthy" or (
            known and (named or len(likely(finding.candidates)) < 2)
        ):
            memory.abnormal_seconds = max(memory.abnormal_seconds - seconds, 0.0)
        elif finding.verdict == "uncertain" or (named and not fault):
            delay = self._limits.uncertainty_delay
            memory.abnormal_seconds = _up(memory.abnormal_seconds, seconds, delay)
        if finding.verdict == "healthy" or fault:
            memory.lingering_seconds = max(memory.lingering_seconds - seconds, 0.0)
        else:
            delay = self._limits.suspect_delay
            memory.lingering_seconds = _up(memory.lingering_seconds, seconds, delay)

    def _age(
        self, wall: float, kind: AlarmKind, alarm: _Alarm, finding: Finding, named: Fault | None
    ) -> None:
        alarm.unchanged_seconds += finding.seconds
        alarm.novelty = max(alarm.novelty, finding.novelty)
        replaced = named is not None and named != alarm.fault
        if replaced or finding.verdict == "healthy":
            worth = min(finding.seconds, _MOST_QUIET_SECONDS)
            if not replaced and finding.novelty > _REPAIRED * alarm.novelty:
                worth *= self._limits.clear_delay * HOUR / _EASING_SECONDS
            alarm.quiet_seconds += worth
        elif finding.verdict != "suspect":
            alarm.quiet_seconds = 0.0
        if _over(alarm.quiet_seconds, self._limits.clear_delay):
            why = f"The symptoms now point to {named}." if replaced else "Back within the baseline."
            self.clear(wall, kind, why)

    def raise_(
        self, wall: float, kind: AlarmKind, detail: Detail, finding: Finding | None = None
    ) -> None:
        memory, fault = self.memory, detail.candidates[0].fault if kind == "fault" else None
        if kind in memory.active or (fault or kind) in memory.shelves:
            return
        memory.raised += 1
        seed = f"{self._salt}/{self._chiller}/{kind}/{wall:.3f}/{memory.raised}"
        name = hashlib.sha256(seed.encode()).hexdigest()[:12]
        alarm = memory.active[kind] = _Alarm(name, fault, wall, detail)
        if finding:
            alarm.features, alarm.novelty = finding.features, finding.novelty
        self._emit(wall, kind, "raised")

    def update(self, wall: float, kind: AlarmKind, detail: Detail) -> None:
        alarm = self.memory.active[kind]
        if (alarm.fault or kind) not in self.memory.shelves:
            alarm.detail, alarm.unchanged_seconds, alarm.milder_seconds = detail, 0.0, 0.0
            self._emit(wall, kind, "updated")

    def clear(self, wall: float, kind: AlarmKind, why: str) -> None:
        if kind in self.memory.active:
            self._emit(wall, kind, "cleared", why)
            del self.memory.active[kind]

    def acknowledge(self, wall: float, alarm_id: str) -> None:
        for kind, alarm in self.memory.active.items():
            if alarm.id == alarm_id:
                alarm.acknowledged = True
                self._emit(wall, kind, "acknowledged")

    def shelve(self, wall: float, alarm_id: str, seconds: float) -> None:
        for kind, alarm in self.memory.active.items():
            if alarm.id == alarm_id:
                self.memory.shelves[alarm.fault or kind] = wall + seconds
                self._emit(wall, kind, "shelved")

    def expire_shelves(self, wall: float) -> None:
        for key in [key for key, until in self.memory.shelves.items() if until <= wall]:
            del self.memory.shelves[key]
            for kind, alarm in self.memory.active.items():
                if (alarm.fault or kind) == key:
                    alarm.acknowledged = False
                    self._emit(
                        wall, kind, "updated", f"Back from the shelf. {alarm.detail.message}"
                    )

    def active(self) -> tuple[ActiveAlarm, ...]:
        return tuple(
            ActiveAlarm(a.id, kind, a.fault, rfc3339(a.since), a.acknowledged, self._shelf(kind))
            for kind, a in self.memory.active.items()
        )

    def _shelf(self, kind: AlarmKind) -> str | None:
        until = self.memory.shelves.get(self.memory.active[kind].fault or kind)
        return None if until is None else rfc3339(until)

    def _emit(self, wall: float, kind: AlarmKind, state: AlarmState, message: str = "") -> None:
        alarm = self.memory.active[kind]
        alarm.events += 1
        self.events.append(
            AlarmEvent(
                id=f"{alarm.id}-{alarm.events}",
                alarm=alarm.id,
                chiller=self._chiller,
                time=rfc3339(wall),
                kind=kind,
                state=state,
                fault=alarm.fault,
                candidates=alarm.detail.candidates,
                uncertainty=alarm.detail.uncertainty,
                severity=alarm.detail.severity,
                signals=alarm.detail.signals,
                symptoms=alarm.detail.symptoms,
                excess_kw=alarm.detail.excess_kw,
                shelved_until=self._shelf(kind),
                message=message or alarm.detail.message,
            )
        )


def _over(counted: float, delay_hours: float) -> bool:
    return counted >= 0.99 * delay_hours * HOUR  # poll jitter must not cost a whole block


def _up(counted: float, seconds: float, delay_hours: float) -> float:
    return min(counted + seconds, delay_hours * HOUR)


def _has_moved(alarm: _Alarm, finding: Finding) -> bool:
    assert finding.severity and alarm.detail.severity
    change = finding.severity.mean - alarm.detail.severity.mean
    alarm.milder_seconds = alarm.milder_seconds + finding.seconds if change <= -SEVERITY_STEP else 0
    worse = change >= SEVERITY_STEP and alarm.unchanged_seconds >= _UPDATE_SECONDS
    return worse or alarm.milder_seconds >= _EASING_SECONDS
