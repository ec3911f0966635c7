"""Sort a chiller's signals into feeds, by the place that each is read from."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import field, structs

from chillwatch.core.machine.signals import signal_named
from chillwatch.sources.bacnet.settings import (
    SCHEME,
    USUAL_TIMEOUT,
    BacnetDevice,
    BacnetPoint,
    parse_station,
)
from chillwatch.sources.modbus.points import Point, map_mistakes
from chillwatch.sources.modbus.settings import Device, ModbusSettings, link_mistakes
from chillwatch.sources.mqtt.settings import MQTT_LINK, MqttFeed, MqttPoint

MAX_SIGNALS, MAX_TERMS = 500, 16


class ModbusPoint(Point, frozen=True, kw_only=True):
    link: str | None = None
    device: int | None = None  # the unit number; `unit` is taken


AnyPoint = ModbusPoint | BacnetPoint | MqttPoint
AnyFeed = Device | BacnetDevice | MqttFeed
Lines = dict[str, AnyPoint | list[AnyPoint]]

_NEEDS = {
    ModbusPoint: "address needs a Modbus link, such as tcp://HOST:PORT",
    BacnetPoint: f"object needs a link such as {SCHEME}192.0.2.20:47808",
    MqttPoint: f'topic needs link = "{MQTT_LINK}"',
}


class _Place(NamedTuple):
    link: str
    unit: int | None = None


def _kind(link: str) -> type[AnyPoint]:
    if link == MQTT_LINK:
        return MqttPoint
    return BacnetPoint if link.startswith(SCHEME) else ModbusPoint


def _place_mistakes(place: _Place, unit_key: str) -> Iterator[str]:
    if place.unit is not None:
        yield from link_mistakes(place.link, place.unit, unit_key)
    elif place.link != MQTT_LINK:
        try:
            parse_station(place.link)
        except ValueError as error:
            yield f"link {place.link!r}: {error}"


class Wiring(ModbusSettings, kw_only=True):
    """The keys of a `[[chiller]]` table that say where its signals come from."""

    link: str | None = None
    timeout: float | None = None  # type: ignore[assignment]  # its default depends on the link
    signals: Lines = field(default_factory=dict)
    circuits: dict[str, Lines] = field(default_factory=dict)

    def mistakes(self) -> Iterator[str]:
        if sum(map(len, (self.signals, *self.circuits.values()))) > MAX_SIGNALS:
            yield f"more than the limit of {MAX_SIGNALS} signals"
            return
        if own := self._own_place:
            yield from _place_mistakes(own, "unit")
        yield from self._modbus_settings().mistakes()
        if self.profile and not (own and own.unit is not None):
            yield "a profile is a Modbus register map: the chiller needs a Modbus link"
        if not (self.profile or self.signals or any(self.circuits.values())):
            yield "needs a profile or a [chiller.signals] table"
        for key, signal, points in self._lines():
            mistakes = dict.fromkeys(self._line_mistakes(signal, points))
            yield from (f"{key}: {mistake}" for mistake in mistakes)
        if not own and any(not p.link for _, _, points in self._lines() for p in points):
            yield "missing key 'link'"

    def feeds(self, chiller: str, altitude: float | None, folder: Path) -> tuple[AnyFeed, ...]:
        """A signal that is a sum is in one feed for each of its terms."""
        own = self._own_place
        groups: list[tuple[_Place, dict[str, Any]]] = [(own, {})] if own else []
        for _, signal, points in self._lines():
            for point in points:
                place = self._place(point)
                group = next((g for at, g in groups if at == place and signal not in g), None)
                if group is None:
                    groups.append((place, group := {}))
                group[signal] = point
        named = {signal for _, signals in groups for signal in signals}
        feeds: list[AnyFeed] = []
        for place, signals in groups:
            name = f"{chiller}#{len(feeds) + 1}" if feeds else chiller
            if self.profile and signals is groups[0][1]:
                device = self._device(name, place, altitude, signals, self._modbus_settings())
                feeds.append(device.resolved(folder, elsewhere=named - set(signals)))
            elif signals:
                feeds.append(self._feed(name, place, altitude, signals))
        return tuple(feeds)

    def _feed(
        self, name: str, place: _Place, altitude: float | None, signals: dict[str, Any]
    ) -> AnyFeed:
        if place.link == MQTT_LINK:
            return MqttFeed(id=name, altitude=altitude, signals=signals)
        if place.unit is None:
            link, timeout = parse_station(place.link).link, self.timeout or USUAL_TIMEOUT
            return BacnetDevice(
                id=name, link=link, timeout=timeout, altitude=altitude, signals=signals
            )
        settings = structs.replace(self._modbus_settings(), profile=None, omit=())
        if place.link != self.link:  # these are habits of the chiller's own controller
            settings = structs.replace(settings, transaction_id="echoed", reply_unit=None)
        return self._device(name, place, altitude, signals, settings)

    @staticmethod
    def _device(
        name: str,
        place: _Place,
        altitude: float | None,
        signals: dict[str, Any],
        settings: ModbusSettings,
    ) -> Device:
        keys = structs.asdict(settings) | place._asdict()
        return Device(id=name, altitude=altitude, signals=signals, **keys)

    def _modbus_settings(self) -> ModbusSettings:
        keys = {key: getattr(self, key) for key in ModbusSettings.__struct_fields__}
        return ModbusSettings(**{key: value for key, value in keys.items() if value is not None})

    @property
    def _own_place(self) -> _Place | None:
        if self.link is None:
            return None
        return _Place(self.link, self.unit if _kind(self.link) is ModbusPoint else None)

    def _place(self, point: AnyPoint) -> _Place:
        link = point.link or self.link or ""
        if not isinstance(point, ModbusPoint):
            return _Place(link)
        usual = self.unit if link == self.link else 1
        return _Place(link, usual if point.device is None else point.device)

    def _lines(self) -> Iterator[tuple[str, str, list[AnyPoint]]]:
        """Each line's place in the file, its signal and its points."""
        for circuit, lines in ((None, self.signals), *self.circuits.items()):
            for name, line in lines.items():
                key = f"signals.{name}" if circuit is None else f"circuits.{circuit}.{name}"
                signal = name if circuit is None else f"{circuit}.{name}"
                points = line if isinstance(line, list) else [line]
                yield key, signal, list(map(self._beside_profile, points))

    def _beside_profile(self, point: AnyPoint) -> AnyPoint:
        if self.profile and isinstance(point, ModbusPoint) and point.table is None:
            return point.modicon_if_so_written()
        return point

    def _line_mistakes(self, signal: str, points: list[AnyPoint]) -> Iterator[str]:
        try:
            known = signal_named(signal)
        except ValueError as error:
            yield str(error)
            return
        if known.circuit and signal in self.signals:
            yield "a circuit's signal goes under [chiller.circuits.NAME], by its plain name"
        if not 1 <= len(points) <= MAX_TERMS:
            yield f"a sum takes 1 to {MAX_TERMS} points"
        elif len(points) > 1 and known.quantity not in ("power", "current", "flow", "extra"):
            yield "only power, current, flow and extra_ points can be added up"
        elif len(set(points)) < len(points):
            yield "this sum has the same point twice"
        elif known.quantity in ("current", "extra") and len({p.unit for p in points}) > 1:
            yield "the points of this sum must all have the same unit"
        for point in points:
            place = self._place(point)
            if place.link and not isinstance(point, _kind(place.link)):
                yield _NEEDS[type(point)]
            elif place.link and place != self._own_place:
                yield from _place_mistakes(place, "device")
            if isinstance(point, ModbusPoint):
                mistakes = map_mistakes({signal: point}, self.notation)
                yield from (mistake.partition(": ")[2] for mistake in mistakes)
            else:
                yield from point.mistakes(signal)
