"""Alarm events folded into episodes: one problem, from first notice to its end."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from chillwatch.core.records import ActiveAlarm, AlarmEvent, Assessment
from chillwatch.store.reader import unix_time

MOST_MILESTONES = 6


@dataclass
class Episode:
    first: AlarmEvent
    told: AlarmEvent  # the latest event that has findings to tell
    last: AlarmEvent
    start: float
    end: float = math.inf
    updates: int = 0
    # What else happened after the first event: namings, handling and the end.
    milestones: deque[AlarmEvent] = field(default_factory=lambda: deque(maxlen=MOST_MILESTONES))
    standing: dict[str, AlarmEvent] = field(default_factory=dict)  # each alarm's latest findings
    active: ActiveAlarm | None = None  # as the last assessment has it

    def add(self, event: AlarmEvent) -> None:
        before, self.last = self.last, event
        if event.state == "cleared":
            self.standing.pop(event.alarm, None)
        elif event.state in ("raised", "updated") or event.alarm not in self.standing:
            self.standing[event.alarm] = event
        self._settle(event.time)
        if event.state == "updated" and event.mark == before.mark:
            self.updates += event is not self.first
        elif event is not self.first:
            self.milestones.append(event)

    def reconcile(self, latest: Assessment) -> None:
        """The assessment knows what stands, even where a clearing was lost with a database."""
        active = {alarm.alarm: alarm for alarm in latest.alarms}
        if self.standing and unix_time(self.last.time) < unix_time(latest.time):
            self.standing = {name: told for name, told in self.standing.items() if name in active}
            self._settle(self.last.time)
        self.active = active.get(self.told.alarm)

    def _settle(self, time: str) -> None:
        self.end = math.inf if self.standing else unix_time(time)
        if self.standing:
            self.told = max(self.standing.values(), key=lambda e: (bool(e.fault), e.time))


def fold(events: Iterable[AlarmEvent], latest: Assessment | None, since: float) -> list[Episode]:
    """Those that stood at or after `since`: the active ones first, then the latest."""
    episodes: dict[str, Episode] = {}
    heard = set()

    def add(event: AlarmEvent) -> None:
        heard.add(event.alarm)
        key = event.episode or event.alarm
        if key not in episodes:
            episodes[key] = Episode(event, event, event, unix_time(event.time))
        episodes[key].add(event)

    for event in events:
        add(event)
    if latest:
        for alarm in latest.alarms:
            if alarm.alarm not in heard:
                add(raising(alarm))
        for episode in episodes.values():
            episode.reconcile(latest)
    kept = (episode for episode in episodes.values() if episode.end >= since)
    return sorted(kept, key=lambda episode: (-episode.end, -episode.start))


def raising(alarm: ActiveAlarm) -> AlarmEvent:
    """An alarm stands no less for having lost its events."""
    return AlarmEvent(
        id=alarm.alarm,
        alarm=alarm.alarm,
        chiller="",
        time=alarm.since,
        kind=alarm.kind,
        state="raised",
        fault=alarm.fault,
        candidates=(),
        uncertainty=None,
        severity=None,
        signals=(),
        shelved_until=alarm.shelved_until,
        message="Its events are no longer stored.",
        circuit=alarm.circuit,
        cause=alarm.cause,
    )
