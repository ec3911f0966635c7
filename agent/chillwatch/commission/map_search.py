"""Find what is wrong with a map, by trying each usual fix and seeing what makes sense."""

import struct
from collections.abc import Iterator
from functools import cache

from chillwatch.commission import map_mistakes as mistakes
from chillwatch.commission.map_mistakes import Fix
from chillwatch.commission.physics import Examination, examine
from chillwatch.commission.survey import Line, Map, Survey
from chillwatch.core.machine.signals import signal_named
from chillwatch.sources.modbus.blocks import slots_of
from chillwatch.sources.modbus.points import Point

_ODDITY_COST = 10.0  # all costs are in units of strangeness
_LONE_COST = 1.0  # one wrong line among right ones is rarer than a misread manual
_LONE_MOVE_COST = 2.0
_BYSTANDER_COST = 0.25  # of changing a line that looked right
_NEAR_TIE = 0.5
# Not a sentinel or a busy device, which are the controller's own word that it has no value.
_CURABLE = ("illegal_address", "illegal_value", "illegal_function", "timeout", "not_finite")
_KINDS = (("temperature", "difference"), ("pressure",), ("flow",), ("power",), ("share",))


class MapSearch:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._reading = cache(survey.reading)

    def examine(self, points: Map) -> Examination:
        readings = {line: self._reading(line, point) for line, point in points.items()}
        floats = {
            line: _float_of(point, data)
            for line, point in mistakes.modbus_points(points).items()
            if point.code == "f" and isinstance(readings[line], float)
            if isinstance(data := self._survey.taken[line.feed].data(point), bytes)
        }
        for line, value in floats.items():
            # It would pass for the zero of a stopped machine. Some panels send 1e-45 for zero.
            if 2e-45 < abs(value) < (1e-3 if line.signal.endswith("power") else 1e-6):
                readings[line] = "a vanishingly small float"
        found = examine(self._survey.readings(readings), self._survey.machine)
        # Among floats, an address off by one and a wrong word order differ only in the last
        # digits: each one's cure borrows the low word of a neighbour.
        found.strangeness += 0.1 * sum(map(_looks_borrowed, floats.values()))
        return found

    def fixes(self) -> tuple[list[Fix], Examination]:
        """The fixes, to be made in turn, and what is still odd once they are made."""
        fixes: list[Fix] = []
        fixed = points = self._survey.map
        found = self.examine(points)
        while best := self._best(fixed, found):
            fixes.append(best)
            fixed = best.applied(fixed)
            found = self.examine(fixed)
        # A fix that leaves all of its signals in doubt only traded one oddity for another.
        fixes = [fix for fix in fixes if not {at.signal for at in fix.changes} <= found.suspects]
        for fix in fixes:
            points = fix.applied(points)
        return fixes, self.examine(points)

    def _best(self, points: Map, before: Examination) -> Fix | None:
        ranked = []
        for fix in (each.trimmed(points) for each in self._candidates(points, before)):
            after = self.examine(fix.applied(points))
            # Making the power small enough to look stopped would silence most of the checks.
            rescales = any({"scale", "unit"} & keys.keys() for keys in fix.changes.values())
            evades = rescales and before.running and not after.running
            if after.weight < before.weight and after.odd_alone <= before.odd_alone and not evades:
                bystanders = sum(line.signal not in before.suspects for line in fix.changes)
                cost = _ODDITY_COST * after.weight + _BYSTANDER_COST * bystanders
                ranked.append((cost + after.strangeness + fix.rarity, fix))
        if not ranked:
            return None
        (least, best), *others = sorted(ranked, key=lambda entry: entry[0])
        rivals = (fix for cost, fix in others if cost < least + _NEAR_TIE)
        return best._replace(rival=next((f for f in rivals if f.mistake != best.mistake), None))

    def _candidates(self, points: Map, found: Examination) -> Iterator[Fix]:
        readings = {line: self._reading(line, point) for line, point in points.items()}
        suspects = [
            line
            for line, reading in readings.items()
            if line.signal in found.suspects and (isinstance(reading, float) or reading in _CURABLE)
            if not self._survey.taken[line.feed].unheard
        ]
        for feed in dict.fromkeys(line.feed for line in suspects):
            own = {line: point for line, point in points.items() if line.feed == feed}
            yield from _shared_fixes(own, set(suspects))
        for line in filter(_is_measured, suspects):
            alone = {line: points[line]}
            for fix in _misreadings(alone):
                yield fix._replace(rarity=fix.rarity + _LONE_COST)
            if mistakes.in_registers(alone) and readings[line] != "not_finite":
                for fix in mistakes.moves(mistakes.in_registers(alone)):
                    if self._is_free(line, fix.applied(points)):
                        yield fix._replace(rarity=fix.rarity + _LONE_MOVE_COST)

    def _is_free(self, line: Line, points: Map) -> bool:
        """The point's registers hold something, and belong to no other signal."""
        own = {
            at.signal: p for at, p in mistakes.modbus_points(points).items() if at.feed == line.feed
        }
        data = self._survey.taken[line.feed].data(own[line.signal])
        if not (isinstance(data, bytes) and any(data)):
            return False
        others = {slot.signal: slot for slot in slots_of(own)}
        ours = others.pop(line.signal)
        return not any(
            slot.table == ours.table and slot.start < ours.end and ours.start < slot.end
            for slot in others.values()
        )


def _is_measured(line: Line) -> bool:
    """Physics has nothing to say of the others."""
    return signal_named(line.signal).quantity not in ("state", "extra")


def _shared_fixes(points: Map, suspects: set[Line]) -> Iterator[Fix]:
    """Mistakes that run through one feed's lines, or through those of one kind."""
    if len(registers := mistakes.in_registers(points)) > 1:
        yield from mistakes.moves(mistakes.modbus_points(points))
        yield from mistakes.moves(registers)
    measured = {line: point for line, point in points.items() if _is_measured(line)}
    kinds = (
        {at: point for at, point in measured.items() if signal_named(at.signal).quantity in kind}
        for kind in _KINDS
    )
    for group in (measured, *kinds):
        if len(group) > 1 and group.keys() & suspects:
            yield from _misreadings(group)
    yield from (fix for fix in mistakes.swaps(points) if fix.changes.keys() <= suspects)


def _misreadings(points: Map) -> Iterator[Fix]:
    if registers := mistakes.in_registers(points):
        yield from mistakes.encodings(registers)
    yield from mistakes.scales(points)
    yield from mistakes.units(points)


def _float_of(point: Point, data: bytes) -> float:
    ordered = bytes(data[point.order.index(letter)] for letter in "ABCD")
    return float(struct.unpack(">f", ordered)[0])


def _looks_borrowed(value: float) -> int:
    """Panels show few decimals, and a low word of zero may have come from an empty register."""
    packed = struct.pack(">f", value)
    if packed.endswith(b"\0\0") and value % 0.5:
        return 5
    return sum(packed != struct.pack(">f", round(value, places)) for places in (1, 2, 3))
