"""One chiller's readings: a poll from whichever sources, and a block of polls or of a log."""

import math
from array import array
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from msgspec import Struct

from chillwatch.core.machine.signals import Reading
from chillwatch.core.series import Floats

# Of a long log at a time, so that memory stays flat. With a power of two, its columns would
# compete for the same lines of the processor's cache.
BLOCK_ROWS = 4100


class Sample(Struct, gc=False):
    """Each signal of the machine is in `values`, in stored units, or in `reasons`."""

    wall: float
    monotonic: float  # delays run on this alone
    values: dict[str, float]
    reasons: dict[str, str] = {}  # short and snake_case, such as "timeout"
    ages: dict[str, float] = {}  # seconds, for values that were not read just now

    @classmethod
    def of(
        cls, wall: float, monotonic: float, signals: Iterable[str], readings: Iterable[Reading]
    ) -> Self:
        sample = cls(wall, monotonic, {})
        for name, reading in zip(signals, readings, strict=True):
            if isinstance(reading, str):
                sample.reasons[name] = reading
            else:
                sample.values[name] = reading
        return sample


class Rows(Struct, frozen=True):
    """`values` has a column for each of the machine's signals, with NaN where there is none."""

    wall: Floats
    monotonic: Floats
    values: Floats
    reasons: dict[int, dict[str, str]] = {}  # by row; a NaN without one is "missing"
    ages: dict[int, dict[str, float]] = {}

    @classmethod
    def logged(cls, times: Floats, values: Floats) -> Self:
        return cls(times, times, values)

    @classmethod
    def polled(cls, signals: Sequence[str], samples: Sequence[Sample]) -> "Rows":
        polls = Polls(signals)
        for sample in samples:
            polls.add(sample)
        return polls.rows()

    def __len__(self) -> int:
        return len(self.wall)

    def part(self, start: int, stop: int) -> Self:
        return type(self)(
            self.wall[start:stop],
            self.monotonic[start:stop],
            self.values[start:stop],
            {row - start: each for row, each in self.reasons.items() if start <= row < stop},
            {row - start: each for row, each in self.ages.items() if start <= row < stop},
        )


class Polls:
    """Polls that wait to be judged together, in a tenth of the memory that Samples take."""

    def __init__(self, signals: Sequence[str]) -> None:
        self._signals, self._cells = signals, array("d")
        self._reasons: dict[int, dict[str, str]] = {}
        self._ages: dict[int, dict[str, float]] = {}

    def __len__(self) -> int:
        return len(self._cells) // (2 + len(self._signals))

    def add(self, poll: Sample) -> None:
        if poll.reasons:
            self._reasons[len(self)] = poll.reasons
        if poll.ages:
            self._ages[len(self)] = poll.ages
        values = [poll.values.get(name, math.nan) for name in self._signals]
        self._cells.extend([poll.wall, poll.monotonic, *values])

    def rows(self) -> Rows:
        table = np.array(self._cells).reshape(-1, 2 + len(self._signals))
        return Rows(table[:, 0], table[:, 1], table[:, 2:], self._reasons, self._ages)
