"""What is known of each gateway and chiller, from their messages. No I/O.

Anyone who can publish can write a payload, so each is checked for size and type, and all text that
leaves here is printable ASCII.
"""

import re
import time
from collections import deque
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Generic, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from chillwatch.core.records import AlarmKind

# Not samples: a fleet that drains its backlog sends millions of them.
TOPICS = ("chillwatch/+/status", "chillwatch/+/+/assessment", "chillwatch/+/+/alarm")
STALE_SECONDS = 180.0  # three missed heartbeats
MOST_PAYLOAD_BYTES = 32_000
MOST_TOPICS = 20_000
RECENT_EVENTS = 5

Link = Literal["online", "stale", "offline", "unreadable"]
# Worst first. A chiller that nobody can see is worse than one that is known to be unassessed.
_ORDER = (
    *("fault", "uncertainty", "offline", "unreadable", "stale", "data", "bad_data", "suspect"),
    *("too_few_sensors", "out_of_range", "learning", "warming_up", "unsteady", "off", "healthy"),
)
_RANKS = {name: rank for rank, name in enumerate(_ORDER)} | {"uncertain": 1}

_Time = Annotated[datetime, Meta(tz=True)]
_Share = Annotated[float, Meta(ge=0, le=1)]
_Points = Annotated[float, Meta(ge=0, le=100)]


def plain(text: str, most: int = 64) -> str:
    return re.sub(r"[^ -~]", "?", " ".join(text[: 2 * most].split())[:most])


# Only the keys that are shown, and names as plain text: a later gateway may know more of both.
class _Payload(Struct, kw_only=True):
    schema: Literal[1]
    time: _Time | None = None


class _Status(_Payload, kw_only=True):
    online: bool
    version: str = ""
    backlog: Annotated[int, Meta(ge=0, le=10**15)] | None = None
    problems: tuple[str, ...] = ()


class _Candidate(Struct):
    fault: str
    probability: _Share


class _Severity(Struct):
    mean: _Points
    low: _Points
    high: _Points


class _Alarm(Struct):
    alarm: str
    kind: AlarmKind
    fault: str | None = None
    acknowledged: bool = False
    shelved_until: str | None = None

    def describe(self) -> str:
        mark = " (shelved)" if self.shelved_until else " (acked)" if self.acknowledged else ""
        return plain(self.fault or f"{self.kind} alarm") + mark


class _Assessment(_Payload, kw_only=True):
    time: _Time
    status: str
    candidates: tuple[_Candidate, ...] = ()
    severity: _Severity | None = None
    alarms: Annotated[tuple[_Alarm, ...], Meta(max_length=10)] = ()
    learning: _Share | None = None

    @property
    def fault_alarm(self) -> str | None:
        return next((each.alarm for each in self.alarms if each.kind == "fault"), None)


class _Event(_Payload, kw_only=True):
    time: _Time
    kind: str
    state: str
    message: str


K = TypeVar("K")
P = TypeVar("P", bound=_Payload)


class _Heard(Struct, Generic[P]):
    payload: P | None  # None if it could not be read
    at: float | None  # by our clock; None for a will that the broker had retained


class GatewayRow(Struct):
    gateway: str
    link: Link
    age: float | None  # seconds
    version: str
    backlog: int | None
    problems: tuple[str, ...]


class ChillerRow(Struct):
    gateway: str
    chiller: str
    link: Link  # unless "online", the rest is only what was last heard
    age: float | None
    status: str
    worst: str  # the alarm kind, link or status that sets its place
    severity: tuple[int, ...] | None  # mean, low, high
    alarms: tuple[str, ...]
    unattended: bool  # an alarm is neither acknowledged nor shelved
    note: str


class Board:
    """Give `take` every message on TOPICS. A message costs the same however large the fleet."""

    def __init__(
        self, stale_seconds: float = STALE_SECONDS, clock: Callable[[], float] = time.time
    ) -> None:
        self.taken = self.ignored = 0
        self.events: deque[str] = deque(maxlen=RECENT_EVENTS)
        self._stale_seconds, self._clock = stale_seconds, clock
        self._statuses: dict[str, _Heard[_Status]] = {}
        self._assessments: dict[tuple[str, str], _Heard[_Assessment]] = {}

    def take(self, topic: str, payload: bytes, retained: bool = False) -> None:
        self.taken += 1
        match topic.split("/") if len(topic) < 200 else None:
            case ["chillwatch", gateway, "status"]:
                self._keep(self._statuses, gateway, _Status, payload, retained)
            case ["chillwatch", gateway, chiller, "assessment"]:
                self._keep(self._assessments, (gateway, chiller), _Assessment, payload, retained)
            case ["chillwatch", gateway, chiller, "alarm"]:
                if event := self._decode(payload, _Event):
                    told = f"{gateway}/{chiller} {event.kind} {event.state}: {event.message}"
                    line = f"{event.time.isoformat(' ', 'minutes')[:16]} {plain(told, 400)}"
                    if line not in self.events:  # delivery is at least once
                        self.events.appendleft(line)
            case _:
                self.ignored += 1

    def _decode(self, payload: bytes, shape: type[P]) -> P | None:
        try:
            if len(payload) <= MOST_PAYLOAD_BYTES:
                return msgspec.json.decode(payload, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            pass
        self.ignored += 1
        return None

    def _keep(
        self, table: dict[K, _Heard[P]], key: K, shape: type[P], payload: bytes, retained: bool
    ) -> None:
        if not payload:  # someone has cleared the retained message
            table.pop(key, None)
            return
        before = table.get(key)
        if before is None and len(table) >= MOST_TOPICS:
            self.ignored += 1
            return
        new, old = self._decode(payload, shape), before and before.payload
        # A message that we see being published is new whatever the gateway's clock says.
        at: float | None = self._clock()
        if before and old and new and new.time and new.time == old.time:
            at = before.at
        elif retained:
            at = new.time.timestamp() if new and new.time else None
        # A stopped chiller's assessment has no severity, but its fault is no milder for that.
        if isinstance(new, _Assessment) and isinstance(old, _Assessment):
            same_fault = new.fault_alarm and new.fault_alarm == old.fault_alarm
            new.severity = new.severity or (old.severity if same_fault else None)
        table[key] = _Heard(new, at)

    def _link(self, heard: _Heard[P] | None) -> tuple[Link, float | None]:
        if heard is None:
            return "stale", None
        age = None if heard.at is None else round(self._clock() - heard.at, 1)
        if heard.payload is None:
            return "unreadable", age
        if isinstance(heard.payload, _Status) and not heard.payload.online:
            return "offline", age
        # A time far in the future vouches for nothing either.
        return "stale" if abs(age or 0) > self._stale_seconds else "online", age

    def gateways(self) -> list[GatewayRow]:
        """Those in trouble first."""
        rows = []
        for name in self._statuses.keys() | {gateway for gateway, _ in self._assessments}:
            heard = self._statuses.get(name)
            status = (heard and heard.payload) or _Status(schema=1, online=False)
            problems = tuple(plain(problem, 500) for problem in status.problems[:10])
            link, age = self._link(heard)
            version = plain(status.version, 16)
            rows.append(GatewayRow(plain(name), link, age, version, status.backlog, problems))
        return sorted(rows, key=lambda r: (_RANKS.get(r.link, 99), not r.problems, r.gateway))

    def chillers(self) -> list[ChillerRow]:
        """Worst first."""
        rows = [self._chiller(*key, heard) for key, heard in self._assessments.items()]
        return sorted(rows, key=_place)

    def _chiller(self, gateway: str, chiller: str, heard: _Heard[_Assessment]) -> ChillerRow:
        link, age = self._link(heard)
        if self._link(self._statuses.get(gateway))[0] == "offline":
            link = "offline"
        seen, names = heard.payload, (plain(gateway), plain(chiller))
        if seen is None:
            return ChillerRow(*names, link, age, "unknown", link, None, (), False, "")
        status, severity = plain(seen.status, 20), seen.severity
        concerns = [status if status in _RANKS else "unreadable", *(a.kind for a in seen.alarms)]
        note = ", ".join(f"{plain(c.fault)} {c.probability:.0%}" for c in seen.candidates[:3])
        return ChillerRow(
            *names,
            link,
            age,
            status,
            min([*concerns, link], key=lambda name: _RANKS.get(name, 99)),
            tuple(map(round, (severity.mean, severity.low, severity.high))) if severity else None,
            tuple(alarm.describe() for alarm in seen.alarms),
            any(not (alarm.acknowledged or alarm.shelved_until) for alarm in seen.alarms),
            note if seen.learning is None else f"baseline {seen.learning:.0%} learned",
        )


def _place(row: ChillerRow) -> tuple[object, ...]:
    # A fault of unknown severity may be the worst of all.
    severity = row.severity[0] if row.severity else 100
    return _RANKS[row.worst], -severity, not row.unattended, row.gateway, row.chiller
