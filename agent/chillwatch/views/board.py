"""What is known of each gateway and chiller, from their messages. No I/O.

Anyone who can publish can write a payload, so each is checked for size and type, and all text that
leaves here is printable.
"""

import time
from collections import deque
from collections.abc import Callable
from typing import Annotated, Generic, TypeVar

import msgspec
from msgspec import Meta, Struct

from chillwatch.views.standing import Link, Payload, Seen, Standing, Time, stale_after, standing
from chillwatch.views.wording import plain

MOST_PAYLOAD_BYTES = 32_000
MOST_TOPICS = 20_000
RECENT_EVENTS = 5


class _Status(Payload, kw_only=True):
    online: bool
    version: str = ""
    backlog: Annotated[int, Meta(ge=0, le=10**15)] | None = None
    problems: tuple[str, ...] = ()
    poll_interval: Annotated[float, Meta(gt=0, le=86_400)] | None = None


class _Event(Payload, kw_only=True):
    time: Time
    kind: str
    state: str
    message: str


K = TypeVar("K")
P = TypeVar("P", bound=Payload)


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


class Board:
    """Give `take` every message on `topics`. A message costs the same however large the fleet.

    One thread may give while others read, since they walk only copies of the tables.
    """

    def __init__(
        self,
        prefix: str = "chillwatch",
        stale_seconds: float | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.prefix = prefix
        # Not samples: a fleet that drains its backlog sends millions of them.
        self.topics = [f"{prefix}/+/{end}" for end in ("status", "+/assessment", "+/alarm")]
        self.taken = self.ignored = 0
        self.events: deque[str] = deque(maxlen=RECENT_EVENTS)
        self._stale_seconds, self._clock = stale_seconds, clock
        self._statuses: dict[str, _Heard[_Status]] = {}
        self._assessments: dict[tuple[str, str], _Heard[Seen]] = {}

    def take(self, topic: str, payload: bytes, retained: bool = False) -> None:
        self.taken += 1
        below = topic.removeprefix(f"{self.prefix}/")
        match below.split("/") if len(below) < 200 else None:
            case [gateway, "status"]:
                self._keep(self._statuses, gateway, _Status, payload, retained)
            case [gateway, chiller, "assessment"]:
                self._keep(self._assessments, (gateway, chiller), Seen, payload, retained)
            case [gateway, chiller, "alarm"]:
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
        if isinstance(new, Seen) and isinstance(old, Seen):
            same_fault = new.fault_alarms & old.fault_alarms
            new.severity = new.severity or (old.severity if same_fault else None)
        table[key] = _Heard(new, at)

    def _link(self, gateway: str, heard: _Heard[P] | None) -> tuple[Link, float | None]:
        if heard is None:
            return "stale", None
        age = None if heard.at is None else round(self._clock() - heard.at, 1)
        if heard.payload is None:
            return "unreadable", age
        if isinstance(heard.payload, _Status) and not heard.payload.online:
            return "offline", age
        # A time far in the future vouches for nothing either.
        status = own.payload if (own := self._statuses.get(gateway)) else None
        longest = self._stale_seconds or stale_after(status.poll_interval if status else None)
        return "stale" if abs(age or 0) > longest else "online", age

    def gateways(self, *, deaf: bool = False) -> list[GatewayRow]:
        """Those in trouble first."""
        rows = []
        for name in {*self._statuses, *(gateway for gateway, _ in self._assessments.copy())}:
            heard = self._statuses.get(name)
            status = (heard and heard.payload) or _Status(schema=1, online=False)
            problems = tuple(plain(problem, 500) for problem in status.problems[:10])
            link, age = self._link(name, heard)
            link = "stale" if deaf else link
            version = plain(status.version, 16)
            rows.append(GatewayRow(plain(name, 64), link, age, version, status.backlog, problems))
        return sorted(rows, key=lambda r: (r.link == "online", r.link, not r.problems, r.gateway))

    def chillers(self, *, deaf: bool = False) -> list[Standing]:
        """Worst first. It is `deaf` while the broker cannot be reached."""
        rows = []
        for (gateway, chiller), heard in self._assessments.copy().items():
            link, age = self._link(gateway, heard)
            if self._link(gateway, self._statuses.get(gateway))[0] == "offline":
                link = "offline"
            link = "stale" if deaf else link
            rows.append(standing(gateway, chiller, heard.payload, link, age))
        return sorted(rows, key=lambda row: row.place)
