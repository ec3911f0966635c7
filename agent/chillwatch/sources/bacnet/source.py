"""One BACnet station as a source: present values, believed only as far as flags and units allow."""

import logging
import math
from collections.abc import Sequence
from itertools import zip_longest

from msgspec import structs

from chillwatch.core.machine.signals import Reading
from chillwatch.sources.bacnet import wire
from chillwatch.sources.bacnet.port import Port
from chillwatch.sources.bacnet.reader import (
    BAD_REPLY,
    BUSY,
    BUSY_PAUSES,
    IGNORED,
    Plan,
    Reader,
    Unheard,
)
from chillwatch.sources.bacnet.settings import (
    BacnetDevice,
    BacnetPoint,
    parse_object,
    parse_station,
)
from chillwatch.sources.bacnet.units import UNSTATED, contradicts, mending
from chillwatch.sources.bacnet.wire import Key, Refusal, Results
from chillwatch.sources.source import Health, Readings

# How often broken-up reads are tried whole again, and units are asked for by themselves.
REPLAN_SECONDS = 600.0

_FAULT, _OVERRIDDEN, _OUT_OF_SERVICE = 1, 2, 3  # bits of status-flags
_REASONS = {
    IGNORED.code: "timeout",
    BAD_REPLY.code: "bad_reply",
    "unknown-object": "unknown_object",
    **{refusal.code: "busy" for refusal in BUSY},
}
# Only these say that an object has no flags or units. Any other refusal leaves them unknown.
_ABSENT = tuple(map(Refusal, ("unknown-property", "read-access-denied", "other")))

log = logging.getLogger(__name__)


class _Point:
    def __init__(self, signal: str, point: BacnetPoint, altitude: float | None) -> None:
        self.signal, self.point = signal, point
        name = parse_object(point.object)
        self._value, self._flags = Key(name, "present-value"), Key(name, "status-flags")
        self._units = Key(name, "units") if name.has_units and point.check_unit else None
        self.keys = tuple(filter(None, (self._value, self._flags, self._units)))
        self.contradiction: str | None = None
        self.known_units: Key | None = None  # their key, once they have been read
        self._stated: object = None
        self._is_input = name.type.endswith("-input")
        self._convert = point.converter(signal, altitude)

    def reading(self, results: Results) -> Reading:
        if self._units and (units := results.get(self._units)) not in (None, self._stated):
            self._check_units(units)
        value, flags = results[self._value], results[self._flags]
        if isinstance(value, Refusal):
            return _REASONS.get(value.code, "refused")
        if flags not in _ABSENT and (reason := self._flagged(flags)):
            return reason
        if self.contradiction:
            return "wrong_unit"
        if len(value) != 1 or not isinstance(number := value[0], int | float):
            return "not_a_number"
        if self.point.on:
            return "sentinel" if number in self.point.invalid else float(number in self.point.on)
        # A REAL holds seven digits, and 1234.7 would otherwise be published as 1234.699951.
        has_noise = type(number) is float and abs(number) < 1e6
        return self._convert(float(f"{number:.7g}" if has_noise else number))

    def _flagged(self, flags: list[object] | Refusal) -> str | None:
        if isinstance(flags, Refusal):
            return _REASONS.get(flags.code, "refused")
        if len(flags) != 1 or not isinstance(bits := flags[0], list) or len(bits) < 4:
            return "bad_reply"
        if bits[_OUT_OF_SERVICE]:
            return "out_of_service"
        if bits[_FAULT]:
            return "fault_flag"
        # An overridden input no longer follows its sensor; an overridden setpoint is still real.
        return "overridden" if bits[_OVERRIDDEN] and self._is_input else None

    def _check_units(self, units: object) -> None:
        if isinstance(units, list) and len(units) == 1 and isinstance(units[0], int):
            stated = wire.unit_name(int(units[0]))
        elif units in _ABSENT:
            stated = UNSTATED
        else:
            return
        self._stated, self.known_units, self.contradiction = units, self._units, None
        if contradicts(stated, self.signal, self.point.unit, self.point.scale):
            self.contradiction = (
                f"{self.signal}: the device gives {self._value.object} in {stated}, and the config"
                f' says "{self.point.unit}". {mending(stated, self.signal)}, or set check_unit ='
                " false if the device is wrong"
            )


class _Schedule:
    def __init__(self, feed: BacnetDevice) -> None:
        self.points = [_Point(name, point, feed.altitude) for name, point in feed.signals.items()]
        self.keys = sorted({key for point in self.points for key in point.keys})
        self.plan, self.replan_at = Plan(self.keys), -math.inf


class BacnetSource:
    def __init__(self, port: Port, feeds: Sequence[BacnetDevice]) -> None:
        self.name, self.feeds = feeds[0].link, tuple(feeds)
        self._port, self._station = port, parse_station(self.name)
        self._schedules = {feed.id: _Schedule(feed) for feed in feeds}
        # Each chiller's in turn: a gateway may ignore all the points of one that is switched off.
        turns = zip_longest(*(schedule.points for schedule in self._schedules.values()))
        points = [point.keys[0] for turn in turns for point in turn if point]
        self._reader = Reader(port, self._station, max(feed.timeout for feed in feeds), points)
        self._unheard: Unheard | None = None  # in this cycle
        self._answers: bool | None = None
        self._last_error: str | None = None
        # Each key asked for in vain twice, with two calls for life between, after as many halvings.
        most = max(len(schedule.keys) for schedule in self._schedules.values())
        self.worst_seconds = (8 * most + 1) * (self._reader.timeout + sum(BUSY_PAUSES))

    def read(self, feed: BacnetDevice, now: float) -> Readings:
        schedule = self._schedules[feed.id]
        try:
            if self._unheard:  # a station's other chillers need not wait for the same silence
                return Readings.failed(feed, self._unheard.args[0])
            results = self._results(schedule, now)
        except Unheard as unheard:
            self._unheard = unheard
            self._note("; ".join(filter(None, (unheard.args[1], self._port.moved))))
            return Readings.failed(feed, unheard.args[0])
        self._note(None)
        readings = Readings()
        for point in schedule.points:
            before = point.contradiction
            readings.put(point.signal, point.reading(results))
            if point.contradiction and point.contradiction != before:
                log.error("%s: %s: %s", self.name, feed.id, point.contradiction)
        return readings

    def _results(self, schedule: _Schedule, now: float) -> Results:
        if now < schedule.replan_at:
            return self._reader.read(schedule.plan, {p.known_units for p in schedule.points})
        plan = Plan(schedule.keys)
        results = self._reader.read(plan)
        schedule.plan, schedule.replan_at = plan, now + REPLAN_SECONDS
        return results

    def _note(self, trouble: str | None) -> None:
        # What follows a colon may hold a figure that differs with each poll.
        gist, before = ((text or "").partition(":")[0] for text in (trouble, self._last_error))
        if trouble and (self._answers is not False or gist != before):
            log.warning("%s: %s", self.name, trouble)
        elif not trouble and not self._answers:
            log.info("%s: answers", self.name)
            self._reader.health.connections += 1
        self._answers, self._last_error = not trouble, trouble or self._last_error

    def problems(self) -> list[str]:
        return [
            f"{name}: {point.contradiction}"
            for name, schedule in self._schedules.items()
            for point in schedule.points
            if point.contradiction
        ]

    def end_cycle(self) -> None:
        self._unheard = None

    def health(self) -> Health:
        standing = [*self.problems(), self._port.trouble] if self._answers else []
        peer = self._port.peers.get(self._station)
        return structs.replace(
            self._reader.health,
            connected=bool(self._answers),
            last_error=next(filter(None, standing), self._last_error),
            discarded=peer.discarded if peer else 0,
            silent=tuple(self._schedules) if self._answers is False else (),
        )

    def close(self) -> None:
        """The port is not this link's alone."""
