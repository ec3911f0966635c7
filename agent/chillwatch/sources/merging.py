"""Make one sample a cycle of a chiller's feeds, without waiting for one that is dead or slow."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from chillwatch.core.rows import Sample
from chillwatch.sources.source import Feed, Readings

LATE = "late"


class Arrival(NamedTuple):
    """One read of one feed, with the time at which it began."""

    feed: Feed
    wall: float
    monotonic: float
    readings: Readings


def merged(parts: Iterable[Readings]) -> Readings:
    """A signal in several parts is their sum: as old as its oldest term, and absent if one is."""
    whole = Readings()
    for part in parts:
        whole.reasons |= part.reasons
        for signal, value in part.values.items():
            whole.values[signal] = round(whole.values.get(signal, 0.0) + value, 6)
        for signal, age in part.ages.items():
            whole.ages[signal] = max(whole.ages.get(signal, 0.0), age)
    for signal in whole.reasons:
        whole.values.pop(signal, None)
        whole.ages.pop(signal, None)
    return whole


@dataclass
class _Part:
    feed: Feed
    latest: Arrival | None = None
    cycle: int = -2  # in which `latest` came
    prompt: bool = True  # it last gave a value, and in good time
    awaited: bool = False

    def readings(self, cycle: int, monotonic: float) -> Readings:
        """A slow feed runs one cycle behind. A prompt one that falls silent repeats nothing."""
        if self.latest is None:
            return Readings.failed(self.feed, LATE)
        last = self.latest.readings
        if self.cycle < cycle - (not self.awaited):
            return Readings(reasons=dict.fromkeys(last.values, LATE) | last.reasons)
        behind = monotonic - self.latest.monotonic
        ages = {signal: behind + last.ages.get(signal, 0.0) for signal in last.values}
        return Readings(last.values, last.reasons, ages if behind else last.ages)


class Merger:
    """One chiller's. A sample is made as soon as every prompt feed is in, and at least one feed."""

    def __init__(self, feeds: Sequence[Feed]) -> None:
        self._parts = {feed.id: _Part(feed) for feed in feeds}
        self._cycle = 0
        self._open = self._impatient = False

    def begin_cycle(self, *, await_all: bool) -> None:
        self._cycle += 1
        self._open, self._impatient = True, False
        for part in self._parts.values():
            part.awaited = part.prompt or await_all

    def take(self, arrival: Arrival, *, quick: bool) -> Sample | None:
        """A feed that has been late is awaited again only once it is `quick`."""
        if len(self._parts) == 1:
            return self._sample(arrival, arrival.readings)
        part = self._parts[arrival.feed.id]
        part.latest, part.cycle = arrival, self._cycle
        part.prompt = (part.prompt or quick) and bool(arrival.readings.values)
        return self._conclude()

    def stop_waiting(self) -> Sample | None:
        self._impatient = True
        if len(self._parts) == 1 or not self._open:
            return None
        for part in self._parts.values():
            part.prompt &= part.cycle == self._cycle
        return self._conclude()

    def _conclude(self) -> Sample | None:
        parts, cycle = self._parts.values(), self._cycle
        fresh = [part.latest for part in parts if part.latest and part.cycle == cycle]
        waiting = any(part.awaited and part.cycle < cycle for part in parts)
        if not (self._open and fresh) or (waiting and not self._impatient):
            return None
        self._open = False
        arrivals = (part.latest for part in parts if part.latest)
        newest = max(arrivals, key=lambda arrival: arrival.monotonic)
        return self._sample(newest, merged(p.readings(cycle, newest.monotonic) for p in parts))

    @staticmethod
    def _sample(at: Arrival, readings: Readings) -> Sample:
        return Sample(at.wall, at.monotonic, readings.values, readings.reasons, readings.ages)
