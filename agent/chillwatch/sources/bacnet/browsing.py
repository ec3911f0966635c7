"""What a device says of itself and of its points."""

from collections.abc import Iterator
from typing import NamedTuple

from chillwatch.core.errors import InputError
from chillwatch.sources.bacnet import wire
from chillwatch.sources.bacnet.port import Port
from chillwatch.sources.bacnet.reader import IDENTITY, OBJECTS_A_READ, Plan, Reader, Unheard
from chillwatch.sources.bacnet.settings import OBJECT_TYPES, ObjectId, Station
from chillwatch.sources.bacnet.units import UNSTATED
from chillwatch.sources.bacnet.wire import Key, Refusal, Results

MAX_OBJECTS = 10_000

_FLAGS = ("in alarm", "fault", "overridden", "out of service")


class Nameplate(NamedTuple):
    instance: int
    name: str
    vendor: str
    model: str


class Listing(NamedTuple):
    object: ObjectId
    name: str
    description: str
    value: float | None
    units: str  # BACnet's name for them, or empty
    flags: tuple[str, ...]
    states: tuple[str, ...]  # of a multi-state object, from 1


def _first(results: Results, name: ObjectId, wanted: str) -> object:
    result = results.get(Key(name, wanted))
    return result[0] if isinstance(result, list) and result else None


def _text(results: Results, name: ObjectId, wanted: str) -> str:
    value = _first(results, name, wanted)
    return str(value) if isinstance(value, str) else ""


class Browser:
    """Its methods raise Unheard if the station does not answer."""

    def __init__(self, port: Port, station: Station, timeout: float) -> None:
        self._port, self._station, self._timeout = port, station, timeout
        self._reader = Reader(port, station, timeout)

    def instance(self) -> int:
        silence = None
        try:
            match self._reader.read_one(IDENTITY):
                case [ObjectId(_, instance)]:
                    return instance
        except Unheard as unheard:
            if unheard.args[0] != "timeout":
                raise
            silence = unheard
        # Devices from before 2004 refuse or ignore the name by which any device can be asked.
        heard = self._port.who_is(self._station, self._timeout)
        if self._station not in heard:
            raise silence or InputError(
                f"{self._station.link}: it answers, but not with its device instance;"
                " give that with --instance"
            )
        return heard[self._station]

    def nameplate(self, instance: int) -> Nameplate:
        device, wanted = ObjectId("device", instance), ("object-name", "vendor-name", "model-name")
        # From here on it can be called by its own name.
        self._reader = Reader(self._port, self._station, self._timeout, [Key(device, wanted[0])])
        results = self._reader.read(Plan([Key(device, each) for each in wanted]))
        return Nameplate(instance, *(_text(results, device, each) for each in wanted))

    def objects(self, instance: int) -> list[ObjectId]:
        """Those whose present value is a number."""
        key = Key(ObjectId("device", instance), "object-list")
        names = self._reader.read_one(key)
        if isinstance(names, Refusal):  # too long for one reply
            match self._reader.read_one(key._replace(item=0)):
                case [int(count)] if count <= MAX_OBJECTS:
                    items = [key._replace(item=item) for item in range(1, count + 1)]
                case [int(count)]:
                    raise InputError(
                        f"{self._station.link}: {count:,} objects; the limit is {MAX_OBJECTS:,}"
                    )
                case _:
                    raise InputError(f"{self._station.link}: no list of objects: {names.code}")
            results = self._reader.read(Plan(items)).values()
            names = [name for result in results if isinstance(result, list) for name in result]
        return [name for name in names if isinstance(name, ObjectId) and name.type in OBJECT_TYPES]

    def listings(self, objects: list[ObjectId]) -> Iterator[Listing]:
        for first in range(0, len(objects), OBJECTS_A_READ):
            some = objects[first : first + OBJECTS_A_READ]
            results = self._reader.read(Plan([key for name in some for key in _keys(name)]))
            yield from (_listing(results, name) for name in some)


def _keys(name: ObjectId) -> list[Key]:
    wanted = ["object-name", "description", "present-value", "status-flags"]
    wanted += ["units"] * name.has_units + ["state-text"] * name.type.startswith("multi-state")
    return [Key(name, each) for each in wanted]


def _listing(results: Results, name: ObjectId) -> Listing:
    value, units, flags = (
        _first(results, name, each) for each in ("present-value", "units", "status-flags")
    )
    stated = wire.unit_name(int(units)) if isinstance(units, int) else UNSTATED
    states = results.get(Key(name, "state-text"))
    raised = zip(_FLAGS, flags, strict=False) if isinstance(flags, list) else ()
    return Listing(
        name,
        _text(results, name, "object-name"),
        _text(results, name, "description"),
        float(value) if isinstance(value, int | float) else None,
        "" if stated == UNSTATED else stated,
        tuple(flag for flag, bit in raised if bit),
        tuple(map(str, states)) if isinstance(states, list) else (),
    )
