"""Plan a device's reads, and turn each reply's bytes into readings."""

import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter

from chillwatch.core.machine.signals import Reading, conversion, signal_named
from chillwatch.sources.modbus.points import BIT_TABLES, Point, Table
from chillwatch.sources.modbus.requests import Answer

_NEARBY_COUNTS = 10


@dataclass(frozen=True)
class Slot:
    """A point, with its place on the wire and in the list of readings."""

    index: int
    signal: str
    point: Point
    table: Table
    start: int
    altitude: float | None  # of the chiller, for a gauge pressure

    @property
    def end(self) -> int:
        return self.start + self.point.width


def slots_of(points: Mapping[str, Point], altitude: float | None = None) -> list[Slot]:
    return [
        Slot(index, signal, point, *point.location(), altitude)
        for index, (signal, point) in enumerate(points.items())
    ]


def _sentinels(slot: Slot) -> tuple[set[int], set[int]]:
    """Bit patterns that mean "no value": those that always do, and those that may be a value.

    0xFFFF is a common sentinel, and in a signed register it is also -0.1 degrees. Such a pattern
    is believed only when the reading before it was nearby.
    """
    point = slot.point
    certain = {point.pattern(value) for value in point.invalid}
    if not point.default_invalid or point.bit is not None or slot.table in BIT_TABLES:
        return certain, set()
    half = 1 << 16 * point.width - 1
    middle, ones = {half - 1, half}, {2 * half - 1}
    if point.type == "bool":  # many controllers set every bit for true
        return certain | middle, set()
    if point.code == "f":  # the other forms are NaN; this one is minus zero
        rests_at_zero = signal_named(slot.signal).quantity not in ("temperature", "pressure")
        return certain, (set() if rests_at_zero else {half}) - certain
    ends, inside = (middle, ones) if point.code.islower() else (ones, middle)
    return certain | ends, inside - certain


class Block:
    """One read request, with its decoding worked out in advance."""

    def __init__(self, slots: list[Slot]) -> None:
        self.slots = slots
        self.table = slots[0].table
        self.start = slots[0].start
        self.count = max(slot.end for slot in slots) - self.start
        positions: list[int] = []
        self._steps = []
        for slot in slots:
            point, place = slot.point, slot.start - self.start
            if slot.table in BIT_TABLES:
                positions += [place // 8] * 2
                mask = 1 << place % 8
            else:
                letters = [letter for letter in point.order if letter in "ABCD"[: 2 * point.width]]
                positions += [2 * place + letters.index(letter) for letter in sorted(letters)]
                mask = 0xFFFF if point.type == "bool" else 0
                mask = mask if point.bit is None else 1 << point.bit
            gain, offset = conversion(slot.signal, point.unit, slot.altitude)
            certain, doubtful = _sentinels(slot)
            gain, offset = point.scale * gain, point.offset * gain + offset
            self._steps.append((slot.index, mask, gain, offset, certain | doubtful, doubtful))
        self._big_endian = itemgetter(*positions)
        self._values = struct.Struct(">" + "".join(slot.point.code for slot in slots))
        self._patterns = struct.Struct(self._values.format.replace("f", "I").upper())

    def decode(self, data: bytes, readings: list[Reading]) -> None:
        """Replace this block's entries in `readings`, which holds those of the poll before."""
        ordered = bytes(self._big_endian(data))
        for (index, mask, gain, offset, sentinels, doubtful), raw, pattern in zip(
            self._steps, self._values.unpack(ordered), self._patterns.unpack(ordered), strict=True
        ):
            value = (pattern & mask != 0 if mask else raw) * gain + offset
            if pattern in sentinels and not (
                pattern in doubtful and _nearby(readings[index], value, gain, raw)
            ):
                readings[index] = "sentinel"
            elif -1e300 < value < 1e300:
                # Six decimals, so that 67 * 0.1 is published as 6.7. round() costs four times this.
                readings[index] = (value * 1e6 + 0.5) // 1 / 1e6
            else:
                readings[index] = "not_finite"

    def fail(self, reason: str, readings: list[Reading]) -> None:
        for slot in self.slots:
            readings[slot.index] = reason

    def part(self, slot: Slot, answer: Answer) -> Answer:
        """A slot's part of an answer, as a read of that slot alone would have given it."""
        place = slot.start - self.start
        if isinstance(answer, str):
            return answer
        if self.table in BIT_TABLES:
            return bytes([answer[place // 8] >> place % 8 & 1])
        return answer[2 * place : 2 * (slot.end - self.start)]


def _nearby(before: Reading, value: float, gain: float, raw: float) -> bool:
    counts = 1 if isinstance(raw, float) else _NEARBY_COUNTS
    return isinstance(before, float) and abs(before - value) <= counts * abs(gain)


def plan(slots: Iterable[Slot], max_gap: int, max_registers: int) -> list[Block]:
    """Merge neighbours into few reads. Unmapped addresses are read only within `max_gap`."""
    ordered = sorted(slots, key=lambda slot: (slot.table, slot.start, slot.end))
    # Some controllers number two-register values one apart, and answer only for one at a time.
    overlapping = {
        first.table
        for first, second in pairwise(ordered)
        if first.table == second.table and first.start < second.start < first.end
    }
    groups: list[list[Slot]] = []
    for slot in ordered:
        if groups and (last := groups[-1][-1]).table == slot.table:
            repeats = (last.start, last.end) == (slot.start, slot.end)
            fits = slot.start - last.end <= max_gap and (
                slot.end - groups[-1][0].start <= max_registers
            )
            if repeats or (fits and slot.table not in overlapping):
                groups[-1].append(slot)
                continue
        groups.append([slot])
    return [Block(group) for group in groups]
