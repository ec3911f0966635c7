"""One reading of a chiller from all its feeds, which can be decoded again under another map."""

import time
from collections.abc import Mapping
from copy import copy
from typing import Any, NamedTuple, Protocol, Self

from msgspec.structs import replace

from chillwatch.commission.links import CONTRADICTIONS
from chillwatch.config import Chiller
from chillwatch.core.machine.signals import Reading, conversion
from chillwatch.sources.feeds import AnyFeed
from chillwatch.sources.merging import merged
from chillwatch.sources.modbus.blocks import Block, slots_of
from chillwatch.sources.modbus.link import UNHEARD, Link
from chillwatch.sources.modbus.points import Point, Table
from chillwatch.sources.modbus.requests import Answer
from chillwatch.sources.modbus.settings import Device
from chillwatch.sources.modbus.source import ModbusSource
from chillwatch.sources.mqtt.settings import PENDING
from chillwatch.sources.scaling import ScaledPoint
from chillwatch.sources.source import Readings, Source

_EXTRA_POLLS = 2


class Line(NamedTuple):
    """A signal in one feed. A sum has a line for each term."""

    feed: str
    signal: str


Map = Mapping[Line, Point | ScaledPoint]


class Taken(Protocol):
    """What was read from one feed. Each kind takes only its own kind of point."""

    unheard: str | None  # why, if the feed gave nothing
    trouble: str | None  # in the link's own words
    ages: dict[str, float]

    @property
    def points(self) -> Mapping[str, Point | ScaledPoint]: ...

    def data(self, point: Any) -> bytes | float | str:
        """As it came, or why it did not."""

    def reading(self, signal: str, point: Any, altitude: float | None) -> Reading: ...


class Registers:
    """A Modbus device's. It answers from one poll, and asks for anything else only once."""

    def __init__(self, link: Link, device: Device) -> None:
        self._link, self._device, self.points = link, device, device.points
        readings = link.poll(device, time.monotonic())
        # A poll ends at an unanswered read, and the next one leaves that read until last.
        for _ in range(min(len(readings) - 1, _EXTRA_POLLS)):
            if UNHEARD.intersection(readings):
                readings = link.poll(device, time.monotonic())
        self.unheard = str(readings[0]) if UNHEARD.issuperset(readings) else None
        self.trouble = link.health().last_error if self.unheard or link.has_second_master else None
        self.ages: dict[str, float] = {}
        raw = link.raw(device)
        self._known: dict[tuple[Table, int, int], Answer] = {
            (*point.location(), point.width): raw[signal] for signal, point in self.points.items()
        }

    def data(self, point: Point) -> Answer:
        try:
            place = (*point.location(), point.width)
        except ValueError:  # a fix may move a point off the map
            return "illegal_address"
        if place not in self._known:
            self._known[place] = self.unheard or self._link.read(self._device, *place)
        return self._known[place]

    def reading(self, signal: str, point: Point, altitude: float | None) -> Reading:
        if isinstance(data := self.data(point), str):
            return data
        readings: list[Reading] = [""]
        try:
            Block(slots_of({signal: point}, altitude)).decode(data, readings)
        except (ValueError, OverflowError):  # its `invalid` does not fit the type that a fix gives
            return "illegal_value"
        return readings[0]


class Numbers:
    """A BACnet device's or the broker's, as they were before scale and unit."""

    def __init__(self, source: Source, feed: Any) -> None:
        self.points: dict[str, ScaledPoint] = feed.signals
        readings = source.read(feed, time.monotonic())
        self.ages = readings.ages
        silent = feed.id in source.health().silent or PENDING in readings.reasons.values()
        self.unheard = min(readings.reasons.values()) if silent and not readings.values else None
        self.trouble = source.health().last_error if readings.reasons else None
        self._known: dict[ScaledPoint, Reading] = {}
        for signal, point in self.points.items():
            number: Reading = readings.reasons.get(signal, "")
            if signal in readings.values:
                gain, offset = conversion(signal, point.unit, feed.altitude)
                number = ((readings.values[signal] - offset) / gain - point.offset) / point.scale
            self._known[_place(point)] = number

    def data(self, point: ScaledPoint) -> Reading:
        return self._known[_place(point)]

    def reading(self, signal: str, point: ScaledPoint, altitude: float | None) -> Reading:
        number = self.data(point)
        return number if isinstance(number, str) else point.converter(signal, altitude)(number)


def _place(point: ScaledPoint) -> ScaledPoint:
    return replace(point, unit=None, scale=1.0, offset=0.0, invalid=())


def _take(source: Source, feed: AnyFeed) -> Taken:
    if isinstance(source, ModbusSource) and isinstance(feed, Device):
        return Registers(source.link, feed)
    return Numbers(source, feed)


class Survey:
    def __init__(self, chiller: Chiller, sources: Mapping[str, Source]) -> None:
        """`sources` holds each feed's, by the feed's id."""
        self.machine = chiller.machine
        self.altitude = chiller.machine.altitude  # that gauge pressures are decoded at
        self.taken = {feed.id: _take(sources[feed.id], feed) for feed in chiller.feeds}
        self.map: Map = {
            Line(feed, signal): point
            for feed, taken in self.taken.items()
            for signal, point in taken.points.items()
        }

    @property
    def failed(self) -> bool:
        """A feed did not answer, or says that the config is wrong."""
        reasons = (self.reading(line, point) for line, point in self.map.items())
        return any(t.unheard for t in self.taken.values()) or not CONTRADICTIONS.isdisjoint(reasons)

    def at(self, altitude: float | None) -> Self:
        other = copy(self)
        other.altitude = altitude
        return other

    def reading(self, line: Line, point: Point | ScaledPoint) -> Reading:
        return self.taken[line.feed].reading(line.signal, point, self.altitude)

    def readings(self, lines: Mapping[Line, Reading]) -> dict[str, Reading]:
        """Each signal's, with sums added up."""
        parts = {feed: Readings() for feed in self.taken}
        for line, reading in lines.items():
            parts[line.feed].put(line.signal, reading)
        whole = merged(parts.values())
        return {**whole.values, **whole.reasons}
