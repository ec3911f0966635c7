"""Find the usual mistakes in a register map, by trying each fix and seeing what makes sense."""

import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, get_args

from msgspec.structs import replace

from chillwatch.commission import oddities as odd
from chillwatch.core.signals import SIGNALS, UNITS, Reading
from chillwatch.sources.modbus.blocks import Block, slots_of
from chillwatch.sources.modbus.points import BIT_TABLES, Order, Point, Table

Points = Mapping[str, Point]
Read = Callable[[Table, int, int], bytes | str]

_PAIRS = (
    (odd.CHILLED_IN, odd.CHILLED_OUT, "entering and leaving swapped"),
    (odd.COOLING_IN, odd.COOLING_OUT, "entering and leaving swapped"),
    (odd.EVAPORATING, odd.CONDENSING, "evaporator and condenser swapped"),
    ("evaporator_pressure", "condenser_pressure", "evaporator and condenser swapped"),
)
_NEAR_TIE = 0.5
# Not a sentinel or a busy device, which are the controller's own word that it has no value.
_CURABLE = ("illegal_address", "illegal_value", "illegal_function", "timeout", "not_finite")
_GAUGE = {"kPa": "kPag", "bar": "barg", "psia": "psig"}
_OTHER_TABLE = {"holding": "input", "input": "holding", "coil": "discrete", "discrete": "coil"}
_OTHER_TYPE = {"h": "uint16", "H": "int16", "i": "float32", "I": "float32", "f": "int32"}


class Fix(NamedTuple):
    mistake: str
    changes: dict[str, dict[str, Any]]  # for each signal, the keys to set
    rarity: float = 0.0  # added to the strangeness, when two fixes both make sense
    rival: "Fix | None" = None  # another mistake that would explain the readings as well

    def applied(self, points: Points) -> dict[str, Point]:
        return {
            name: replace(point, **self.changes.get(name, {})) for name, point in points.items()
        }


def reading_of(name: str, point: Point, read: Read) -> Reading:
    try:
        block = Block(slots_of({name: point}))
    except (ValueError, OverflowError):  # a fix may move a point off the map, or change its type
        return "illegal_address"
    data = read(block.table, block.start, block.count)
    if isinstance(data, str):
        return data
    readings: list[Reading] = [""]
    block.decode(data, readings)
    return readings[0]


class Search:
    def __init__(self, read: Read, refrigerant: str | None) -> None:
        self._read = read
        self._refrigerant = refrigerant

    def verdict(self, points: Points) -> odd.Verdict:
        readings = {name: reading_of(name, point, self._read) for name, point in points.items()}
        floats = {
            name: _float_of(point, data)
            for name, point in points.items()
            if point.code == "f" and isinstance(readings[name], float)
            if isinstance(data := self._read(*point.location(), 2), bytes)
        }
        for name, value in floats.items():
            # It would pass for the zero of a stopped machine. Some panels send 1e-45 for zero.
            if 2e-45 < abs(value) < (1e-3 if name == "power" else 1e-6):
                readings[name] = "a vanishingly small float"
        verdict = odd.judge(readings, self._refrigerant)
        # Among floats, an address off by one and a wrong word order differ only in the last
        # digits: each one's cure borrows the low word of a neighbour.
        verdict.strangeness += 0.1 * sum(map(_looks_borrowed, floats.values()))
        return verdict

    def fixes(self, points: Points) -> tuple[list[Fix], odd.Verdict]:
        """The fixes, to be made in turn, and the verdict once they are made."""
        found: list[Fix] = []
        fixed, verdict = points, self.verdict(points)
        while best := self._best(fixed, verdict):
            found.append(best)
            fixed = best.applied(fixed)
            verdict = self.verdict(fixed)
        # A fix that leaves all of its signals in doubt only traded one oddity for another.
        found = [fix for fix in found if not fix.changes.keys() <= verdict.suspects]
        for fix in found:
            points = fix.applied(points)
        return found, self.verdict(points)

    def _best(self, points: Points, before: odd.Verdict) -> Fix | None:
        ranked = []
        for fix in self._candidates(points, before):
            after = self.verdict(fix.applied(points))
            # Making the power small enough to look stopped would silence most of the checks.
            rescales = any({"scale", "unit"} & keys.keys() for keys in fix.changes.values())
            evades = rescales and before.running and not after.running
            if after.weight < before.weight and after.odd_alone <= before.odd_alone and not evades:
                ranked.append((10 * after.weight + after.strangeness + fix.rarity, fix))
        if not ranked:
            return None
        (least, best), *others = sorted(ranked, key=lambda entry: entry[0])
        rivals = (fix for cost, fix in others if cost < least + _NEAR_TIE)
        return best._replace(rival=next((f for f in rivals if f.mistake != best.mistake), None))

    def _candidates(self, points: Points, verdict: odd.Verdict) -> Iterator[Fix]:
        readings = {name: reading_of(name, point, self._read) for name, point in points.items()}
        suspects = [
            name
            for name, reading in readings.items()
            if name in verdict.suspects and (isinstance(reading, float) or reading in _CURABLE)
        ]
        if not suspects:
            return
        registers = {n: p for n, p in points.items() if p.location()[0] not in BIT_TABLES}
        measured = {n: p for n, p in registers.items() if SIGNALS[n].quantity != "state"}
        groups = [measured, *_by_quantity(measured)]
        for group in [points, registers] if len(registers) > 1 else []:
            yield from _moves(group)
        for group in groups:
            if len(group) > 1 and group.keys() & suspects:
                yield from _encodings(group)
                yield from _units(group)
        for first, second, mistake in _PAIRS:
            if first in suspects and second in suspects:
                yield _swap(mistake, first, second, points)
        for name in filter(measured.__contains__, suspects):
            alone = {name: points[name]}
            moves = (fix for fix in _moves(alone) if self._is_free(name, fix.applied(points)))
            for fix in (*_encodings(alone), *_units(alone)):
                yield fix._replace(rarity=fix.rarity + 1)
            if readings[name] != "not_finite":
                yield from (fix._replace(rarity=fix.rarity + 2) for fix in moves)

    def _is_free(self, name: str, points: Points) -> bool:
        """The point's registers hold something, and belong to no other signal."""
        with suppress(ValueError):
            slots = {slot.signal: slot for slot in slots_of(points)}
            ours = slots.pop(name)
            for slot in slots.values():
                if slot.table == ours.table and slot.start < ours.end and ours.start < slot.end:
                    return False
            data = self._read(ours.table, ours.start, ours.point.width)
            return isinstance(data, bytes) and any(data)
        return False


def _float_of(point: Point, data: bytes) -> float:
    ordered = bytes(data[point.order.index(letter)] for letter in "ABCD")
    return float(struct.unpack(">f", ordered)[0])


def _looks_borrowed(value: float) -> int:
    """Panels show few decimals, and a low word of zero may have come from an empty register."""
    packed = struct.pack(">f", value)
    if packed.endswith(b"\0\0") and value % 0.5:
        return 5
    return sum(packed != struct.pack(">f", round(value, places)) for places in (1, 2, 3))


def _by_quantity(points: Points) -> Iterator[Points]:
    for quantities in (("temperature", "difference"), ("pressure",), ("flow",)):
        yield {n: point for n, point in points.items() if SIGNALS[n].quantity in quantities}


def _setting(names: Iterable[str], **keys: object) -> dict[str, dict[str, Any]]:
    return dict.fromkeys(names, keys)


def _moves(points: Points) -> Iterator[Fix]:
    for step in (-1, 1):
        changes = {name: {"address": point.number() + step} for name, point in points.items()}
        yield Fix("address off by one", changes)
    if all(point.notation != "modicon" and point.number() > 9999 for point in points.values()):
        yield Fix("a manual's number used as a wire address", _setting(points, notation="modicon"))
    if all(point.notation != "modicon" for point in points.values()):
        tables = {name: {"table": _OTHER_TABLE[p.location()[0]]} for name, p in points.items()}
        yield Fix("wrong table", tables, 1)


def _encodings(points: Points) -> Iterator[Fix]:
    wide = [name for name, point in points.items() if point.width == 2]
    for order in get_args(Order):
        swaps_bytes = order in ("BADC", "DCBA")
        if wide:
            yield Fix("wrong word order", _setting(wide, order=order), 2 * swaps_bytes)
        if swaps_bytes and len(points) > max(len(wide), 1):
            yield Fix("wrong byte order", _setting(points, order=order), 3)
    yield Fix("wrong type", {n: {"type": _OTHER_TYPE[p.code]} for n, p in points.items()}, 3)
    for factor, words in ((10, "ten"), (100, "a hundred")):
        for times in (factor, 1 / factor):
            changes = {name: _rescaled(point, times) for name, point in points.items()}
            yield Fix(f"scale wrong by a factor of {words}", changes, 1 + factor / 50)


def _rescaled(point: Point, times: float) -> dict[str, Any]:
    return {"scale": float(f"{point.scale * times:.12g}")}


def _units(points: Points) -> Iterator[Fix]:
    for unit in sorted({point.unit or "" for point in points.values()}):
        names = [name for name, point in points.items() if point.unit == unit]
        quantities = [UNITS[SIGNALS[name].quantity] for name in names]
        for other in quantities[0]:
            if other == unit or any(other not in accepted for accepted in quantities):
                continue
            changes = _setting(names, unit=other)
            if other == _GAUGE.get(unit):
                yield Fix("gauge pressure read as absolute", changes)
            elif unit == _GAUGE.get(other):
                yield Fix("absolute pressure read as gauge", changes)
            else:
                yield Fix(f"{other} read as {unit}", changes, 0 if "deg" in other else 2)
            if other == "degF":
                tenths = {n: {"unit": other} | _rescaled(points[n], 0.1) for n in names}
                yield Fix(f"degF read as {unit}, and scale wrong by a factor of ten", tenths, 4)


def _swap(mistake: str, first: str, second: str, points: Points) -> Fix:
    def keys(name: str, other: str) -> dict[str, Any]:
        theirs = {key: getattr(points[other], key) for key in Point.__struct_fields__}
        return {key: value for key, value in theirs.items() if value != getattr(points[name], key)}

    return Fix(mistake, {first: keys(first, second), second: keys(second, first)})
