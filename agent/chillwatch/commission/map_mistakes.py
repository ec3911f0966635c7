"""The mistakes that people make in a map of signals, each as the change that would mend it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, get_args

from msgspec.structs import replace

from chillwatch.commission import usual
from chillwatch.commission.survey import Line, Map
from chillwatch.core.machine.signals import UNITS, in_circuit, signal_named
from chillwatch.sources.modbus.points import BIT_TABLES, Order, Point
from chillwatch.sources.scaling import ScaledPoint

Changes = dict[Line, dict[str, Any]]  # for each line, the keys to set

_PAIRS = (
    (usual.CHILLED_IN, usual.CHILLED_OUT, "entering and leaving swapped"),
    (usual.COOLING_IN, usual.COOLING_OUT, "entering and leaving swapped"),
    (usual.EVAPORATING, usual.CONDENSING, "evaporator and condenser swapped"),
    ("evaporator_pressure", "condenser_pressure", "evaporator and condenser swapped"),
)
_GAUGE = {"kPa": "kPag", "bar": "barg", "bara": "barg", "psia": "psig"}
_OFTEN_CONFUSED = ("degC", "degF", "kW", "W")
_OTHER_TABLE = {"holding": "input", "input": "holding", "coil": "discrete", "discrete": "coil"}
_OTHER_TYPE = {"h": "uint16", "H": "int16", "i": "float32", "I": "float32", "f": "int32"}
_FACTORS = {10: ("ten", 1.2), 100: ("a hundred", 3), 1000: ("a thousand", 3)}  # with rarities


class Fix(NamedTuple):
    mistake: str
    changes: Changes
    rarity: float = 0.0  # added to the strangeness, when two fixes both make sense
    rival: "Fix | None" = None  # another mistake that would explain the readings as well

    def applied(self, points: Map) -> Map:
        return {**points, **{at: replace(points[at], **keys) for at, keys in self.changes.items()}}

    def trimmed(self, points: Map) -> "Fix":
        """Without the lines that say so already."""
        applied = self.applied(points)
        changes = {at: keys for at, keys in self.changes.items() if applied[at] != points[at]}
        return self._replace(changes=changes)


def modbus_points(points: Map) -> dict[Line, Point]:
    return {line: point for line, point in points.items() if isinstance(point, Point)}


def in_registers(points: Map) -> dict[Line, Point]:
    return {at: p for at, p in modbus_points(points).items() if p.location()[0] not in BIT_TABLES}


def _setting(lines: Iterable[Line], **keys: object) -> Changes:
    return dict.fromkeys(lines, keys)


def moves(points: Mapping[Line, Point]) -> Iterator[Fix]:
    for step in (-1, 1):
        changes = {line: {"address": _moved(point, step)} for line, point in points.items()}
        yield Fix("address off by one", changes)
    if all(point.notation != "modicon" for point in points.values()):
        if all(point.number() > 9999 for point in points.values()):
            mistake = "a manual's number used as a wire address"
            yield Fix(mistake, _setting(points, notation="modicon"))
        tables = {line: {"table": _OTHER_TABLE[p.location()[0]]} for line, p in points.items()}
        yield Fix("wrong table", tables, 1)


def _moved(point: Point, step: int) -> int | str:
    """A coil's modicon address needs its leading zero."""
    number, written = point.number() + step, str(point.address)
    padded = point.notation == "modicon" and written.startswith("0")
    return str(number).zfill(len(written)) if padded else number


def encodings(points: Mapping[Line, Point]) -> Iterator[Fix]:
    wide = [line for line, point in points.items() if point.width == 2]
    for order in get_args(Order):
        swaps_bytes = order in ("BADC", "DCBA")
        if wide:
            yield Fix("wrong word order", _setting(wide, order=order), 2 * swaps_bytes)
        if swaps_bytes and len(points) > max(len(wide), 1):
            yield Fix("wrong byte order", _setting(points, order=order), 3)
    yield Fix("wrong type", {at: {"type": _OTHER_TYPE[p.code]} for at, p in points.items()}, 3)


def scales(points: Map) -> Iterator[Fix]:
    for factor, (words, rarity) in _FACTORS.items():
        for times in (factor, 1 / factor):
            changes = {line: _rescaled(point, times) for line, point in points.items()}
            yield Fix(f"scale wrong by a factor of {words}", changes, rarity)


def _rescaled(point: Point | ScaledPoint, times: float) -> dict[str, Any]:
    return {"scale": float(f"{point.scale * times:.12g}")}


def units(points: Map) -> Iterator[Fix]:
    for unit in sorted({point.unit or "" for point in points.values()}):
        lines = [line for line, point in points.items() if point.unit == unit]
        quantities = [UNITS[signal_named(line.signal).quantity] for line in lines]
        for other in quantities[0]:
            if other in (unit, "bara") or any(other not in accepted for accepted in quantities):
                continue
            changes = _setting(lines, unit=other)
            if other == _GAUGE.get(unit):
                yield Fix("gauge pressure read as absolute", changes)
            elif unit == _GAUGE.get(other):
                yield Fix("absolute pressure read as gauge", changes)
            else:
                yield Fix(f"{other} read as {unit}", changes, 0 if other in _OFTEN_CONFUSED else 2)
            if other == "degF":
                tenths = {line: {"unit": other} | _rescaled(points[line], 0.1) for line in lines}
                yield Fix(f"degF read as {unit}, and scale wrong by a factor of ten", tenths, 4)


def swaps(points: Map) -> Iterator[Fix]:
    for line in points:
        signal = signal_named(line.signal)
        for first, second, mistake in _PAIRS:
            other = Line(line.feed, in_circuit(signal.circuit, second))
            if signal.name == first and other in points:
                ours, theirs = points[line], points[other]
                yield Fix(mistake, {line: _keys(theirs, ours), other: _keys(ours, theirs)})


def _keys(wanted: Point | ScaledPoint, present: Point | ScaledPoint) -> dict[str, Any]:
    keys = {key: getattr(wanted, key, None) for key in present.__struct_fields__}
    return {
        k: v for k, v in keys.items() if v != getattr(present, k) and k not in ("link", "device")
    }
