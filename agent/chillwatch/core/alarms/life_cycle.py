"""The life cycle of one chiller's alarms: one alarm for each cause and circuit.

Others decide when a problem arises, changes and ends. `TRANSITIONS` says what is then published.
A shelf covers one cause until its time, and outlasts that cause's alarm, so that a problem which
comes and goes stays quiet. A problem that gets worse ends its shelf. A mark of false stands in the
place of its alarm, until the problem ends or is reported again, or its time is up.
"""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Literal

from msgspec import Struct

from chillwatch.core.alarms import messages
from chillwatch.core.alarms.actions import Action
from chillwatch.core.alarms.messages import Detail
from chillwatch.core.errors import InputError
from chillwatch.core.records import (
    ActiveAlarm,
    AlarmEvent,
    AlarmState,
    Mark,
    Shelf,
    Waste,
    rfc3339,
)
from chillwatch.core.series import DAY, Acts, Floats

# A hidden alarm arose under a shelf, and nobody has been told of it.
Phase = Literal["absent", "active", "shelved", "hidden"]
Trigger = Literal["report", "worsen", "end", "acknowledge", "shelve", "unshelve"]

# fmt: off
TRANSITIONS: dict[tuple[Phase, Trigger], tuple[Phase, AlarmState | None]] = {
    ("absent",  "report"):      ("active",  "raised"),
    ("absent",  "worsen"):      ("active",  "raised"),
    ("absent",  "shelve"):      ("hidden",  None),
    ("active",  "report"):      ("active",  "updated"),
    ("active",  "end"):         ("absent",  "cleared"),
    ("active",  "acknowledge"): ("active",  "acknowledged"),
    ("active",  "shelve"):      ("shelved", "shelved"),
    ("shelved", "report"):      ("shelved", None),
    ("shelved", "worsen"):      ("active",  "updated"),
    ("shelved", "end"):         ("absent",  "cleared"),
    ("shelved", "acknowledge"): ("shelved", "acknowledged"),
    ("shelved", "shelve"):      ("shelved", "shelved"),
    ("shelved", "unshelve"):    ("active",  "updated"),
    ("hidden",  "report"):      ("hidden",  None),
    ("hidden",  "worsen"):      ("active",  "raised"),
    ("hidden",  "end"):         ("absent",  None),
    ("hidden",  "unshelve"):    ("active",  "raised"),
}
# fmt: on
_WORSE_FACTOR, _WORSE_STEP = 1.25, 10.0  # a shelved problem is worse past both
MARK_SECONDS = 90 * DAY

Key = tuple[str, str | None]  # the cause and the circuit


class Alarm(Struct):
    id: str
    since: float
    detail: Detail
    phase: Phase = "absent"
    episode: str = ""
    events: int = 0
    acknowledged: bool = False
    mark: Mark | None = None
    waste: Waste | None = None
    by: str | None = None  # who last acted on it

    def listed(self, shelved_until: str | None) -> ActiveAlarm:
        detail = self.detail
        return ActiveAlarm(
            *(self.id, detail.kind, detail.fault, rfc3339(self.since), self.acknowledged),
            *(shelved_until, detail.circuit, detail.cause, self.waste, self.mark),
            by=self.by if self.acknowledged or shelved_until else None,
        )


class Shelving(Struct):
    cause: str
    circuit: str | None
    until: float
    size: float
    signals: tuple[str, ...] = ()
    by: str | None = None

    def is_outgrown_by(self, detail: Detail) -> bool:
        if detail.kind == "data":
            return not set(detail.signals) <= set(self.signals)
        return detail.size > max(self.size * _WORSE_FACTOR, self.size + _WORSE_STEP)


class Marked(Struct):
    alarm: Alarm
    until: float


class AlarmMemory(Struct):
    alarms: list[Alarm] = []
    shelves: list[Shelving] = []
    raised: int = 0
    marks: list[Marked] = []


class Alarms:
    """Each call appends what it causes to `events`, which the caller drains."""

    def __init__(self, chiller: str, salt: str, memory: AlarmMemory) -> None:
        self._chiller, self._salt, self._raised = chiller, salt, memory.raised
        self._alarms = {key_of(alarm.detail): alarm for alarm in memory.alarms}
        self._shelves = {(shelf.cause, shelf.circuit): shelf for shelf in memory.shelves}
        self.marks = {key_of(each.alarm.detail): each for each in memory.marks}
        self._active: tuple[ActiveAlarm, ...] | None = None
        self.events: list[AlarmEvent] = []

    def save(self) -> AlarmMemory:
        alarms, shelves = list(self._alarms.values()), list(self._shelves.values())
        return AlarmMemory(alarms, shelves, self._raised, list(self.marks.values()))

    def detail(self, key: Key) -> Detail | None:
        return self._alarms[key].detail if key in self._alarms else None

    def details(self) -> list[Detail]:
        return [alarm.detail for alarm in self._alarms.values()]

    def report(
        self, wall: float, detail: Detail, episode: str = "", waste: Waste | None = None
    ) -> str:
        """The problem has arisen, or has changed. Returns its alarm's id."""
        self.marks.pop(key := key_of(detail), None)
        if key not in self._alarms:
            self._raised += 1
            seed = f"{self._salt}/{self._chiller}/{detail.kind}/{wall:.3f}/{self._raised}"
            name = hashlib.sha256(seed.encode()).hexdigest()[:12]
            self._alarms[key] = Alarm(name, wall, detail, episode=episode or name)
        alarm, shelf = self._alarms[key], self._shelves.get(key)
        alarm.detail, alarm.waste = detail, waste
        if shelf and shelf.is_outgrown_by(detail):
            del self._shelves[key]
            alarm.acknowledged = False
            self._move(wall, alarm, "worsen", "Worse than when it was shelved. ")
        else:
            self._move(wall, alarm, "shelve" if shelf and alarm.phase == "absent" else "report")
        return alarm.id

    def count_waste(self, key: Key, waste: Waste | None) -> None:
        self._alarms[key].waste, self._active = waste, None

    def end(self, wall: float, key: Key, why: str) -> None:
        self.marks.pop(key, None)
        if alarm := self._alarms.get(key):
            self._move(wall, alarm, "end", why=why)

    def named(self, alarm_id: str) -> Alarm:
        for alarm in self._alarms.values():
            if alarm.id == alarm_id and alarm.phase != "hidden":
                return alarm
        raise InputError(f"{self._chiller} has no active alarm {alarm_id!r}")

    def acknowledge(
        self, wall: float, alarm_id: str, mark: Mark | None = None, action: Action | None = None
    ) -> None:
        alarm = self.named(alarm_id)
        alarm.acknowledged, alarm.mark = True, mark or alarm.mark
        self._move(wall, alarm, "acknowledge", action=action)

    def dismiss(self, wall: float, alarm_id: str, action: Action | None = None) -> None:
        alarm = self.named(alarm_id)
        alarm.mark = "false"
        self.marks[key_of(alarm.detail)] = Marked(alarm, wall + MARK_SECONDS)
        self._move(wall, alarm, "end", why="Marked as a false alarm.", action=action)

    def shelve(
        self, wall: float, alarm_id: str, until: float, action: Action | None = None
    ) -> None:
        alarm = self.named(alarm_id)
        if until <= wall:
            raise InputError(f"the shelving would have ended at {rfc3339(until)}")
        self._shelves[key_of(alarm.detail)] = Shelving(
            *key_of(alarm.detail),
            until,
            alarm.detail.size,
            alarm.detail.signals,
            action.by if action else None,
        )
        self._move(wall, alarm, "shelve", action=action)

    def unshelve(self, wall: float, key: Key, action: Action | None = None) -> None:
        if self._shelves.pop(key, None) is None:
            raise InputError(f"{self._chiller} has no shelf for {key[0]!r}")
        if alarm := self._alarms.get(key):
            alarm.acknowledged = False
            self._move(wall, alarm, "unshelve", "Back from the shelf. ", action=action)

    def expire_shelves(self, walls: Floats) -> Acts:
        for row, key in _ending(self._shelves, walls):
            yield row
            if key in self._shelves:  # unless the problem has outgrown it meanwhile
                self.unshelve(float(walls[row]), key)

    def expire_marks(self, walls: Floats) -> Acts:
        for row, key in _ending(self.marks, walls):
            yield row
            self.marks.pop(key, None)

    def marked(self) -> tuple[Shelf, ...]:
        return tuple(
            [Shelf(*key, rfc3339(each.until), each.alarm.by) for key, each in self.marks.items()]
        )

    def shelves(self) -> tuple[Shelf, ...]:
        return tuple([Shelf(*key, rfc3339(s.until), s.by) for key, s in self._shelves.items()])

    def active(self) -> tuple[ActiveAlarm, ...]:
        if self._active is None:
            self._active = tuple(
                alarm.listed(self._until(key))
                for key, alarm in self._alarms.items()
                if alarm.phase != "hidden"
            )
        return self._active

    def _until(self, key: Key) -> str | None:
        return rfc3339(self._shelves[key].until) if key in self._shelves else None

    def _move(
        self,
        wall: float,
        alarm: Alarm,
        trigger: Trigger,
        prefix: str = "",
        *,
        why: str = "",
        action: Action | None = None,
    ) -> None:
        detail, self._active = alarm.detail, None
        alarm.by = action.by if action else alarm.by
        alarm.phase, state = TRANSITIONS[alarm.phase, trigger]
        if alarm.phase == "absent":
            del self._alarms[key_of(detail)]
        if state is None:
            return
        alarm.events += 1
        told = why or messages.sentence(detail, alarm.waste)
        self.events.append(
            AlarmEvent(
                id=f"{alarm.id}-{alarm.events}",
                alarm=alarm.id,
                chiller=self._chiller,
                time=rfc3339(wall),
                kind=detail.kind,
                state=state,
                fault=detail.fault,
                candidates=detail.candidates,
                uncertainty=detail.uncertainty,
                severity=detail.severity,
                signals=detail.signals,
                shelved_until=self._until(key_of(detail)),
                message=prefix + told,
                summary=why or detail.summary,
                symptoms=detail.symptoms,
                advice=detail.advice,
                circuit=detail.circuit,
                cause=detail.cause,
                episode=alarm.episode,
                excess_kw=detail.excess_kw,
                waste=alarm.waste,
                witnesses=detail.witnesses,
                mark=alarm.mark,
                by=action.by if action else None,
                note=action.note if action else None,
            )
        )


def _ending(silencers: Mapping[Key, Shelving | Marked], walls: Floats) -> Iterator[tuple[int, Key]]:
    """Those whose time is up within these rows, each with the first such row."""
    for key, each in sorted(silencers.items(), key=lambda pair: pair[1].until):
        if (due := walls >= each.until).any():
            yield int(due.argmax()), key


def key_of(detail: Detail) -> Key:
    return detail.cause, detail.circuit
