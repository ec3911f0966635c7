"""Rows of floats that move to a temporary file when they are many, and their sorting by time."""

import tempfile
import weakref
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from chillwatch_tools.logs.sheet import Floats
from chillwatch_tools.logs.stamps import DAY

BLOCK_ROWS = 16_384
_BYTES_IN_MEMORY = 250_000


class Rows:
    """An append-only table. It is read, not mapped, since mapped pages stay resident."""

    def __init__(self, width: int, content: Floats | None = None) -> None:
        self.width = width
        self._count = 0
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY, prefix="chillwatch-")  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)
        if content is not None:
            self.append(content)

    def __len__(self) -> int:
        return self._count

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self.width, self.read(0, len(self)))

    def append(self, rows: Floats) -> None:
        self._file.seek(self._count * self.width * 8)
        self._file.write(np.ascontiguousarray(rows, dtype=float).reshape(-1).data)
        self._count += len(rows)

    def read(self, start: int, stop: int) -> Floats:
        rows = np.empty((max(stop - start, 0), self.width))
        self._file.seek(start * self.width * 8)
        self._file.readinto(rows.reshape(-1).data)
        return rows

    def blocks(self, span: range | None = None, size: int = BLOCK_ROWS) -> Iterator[Floats]:
        span = range(len(self)) if span is None else span
        for start in span[::size]:
            yield self.read(start, min(start + size, span.stop))

    def time_at(self, index: int) -> float:
        return float(self.read(index, index + 1)[0, 0])

    def index_of(self, time: float) -> int:
        """Return the first row at or after `time`, for rows sorted by their first column."""
        return bisect_left(range(len(self)), time, key=self.time_at)

    def around(self, start: float, end: float) -> Floats:
        """Return the rows from `start` until `end`, and the one before them."""
        return self.read(max(self.index_of(start) - 1, 0), self.index_of(end))


class Sorter:
    """Sorts rows by their first column, a few days at a time, and merges those of one time."""

    def __init__(self, width: int) -> None:
        self.repeats = self.conflicts = 0  # rows merged, and times whose rows disagree
        self.first_conflict, self.is_two_series = np.inf, False
        self._rows = Rows(width)
        self._days: defaultdict[float, list[tuple[int, int]]] = defaultdict(list)
        self._latest = -np.inf
        self._is_sorted = True

    def add(self, rows: Floats) -> None:
        if not len(rows):
            return
        if (np.diff(rows[:, 0], prepend=self._latest) <= 0).any():
            self._is_sorted = False
            rows = rows[np.argsort(rows[:, 0], kind="stable")]
        self._latest = rows[-1, 0]
        days, starts = np.unique(rows[:, 0] // DAY, return_index=True)
        edges = (np.append(starts, len(rows)) + len(self._rows)).tolist()
        for day, start, stop in zip(days.tolist(), edges, edges[1:], strict=False):
            self._days[day].append((start, stop))
        self._rows.append(rows)

    def finish(self) -> Rows:
        if self._is_sorted:
            return self._rows
        result, pieces, count = Rows(self._rows.width), [], 0
        for remaining, day in zip(range(len(self._days))[::-1], sorted(self._days), strict=True):
            pieces += [self._rows.read(start, stop) for start, stop in self._days[day]]
            count += sum(stop - start for start, stop in self._days[day])
            if count >= BLOCK_ROWS or not remaining:
                result.append(self._merged(np.concatenate(pieces)))
                pieces, count = [], 0
        self._rows.close()
        self.is_two_series |= self.conflicts > max(1, len(result) / 4)
        return result

    def _merged(self, rows: Floats) -> Floats:
        """Keep each signal's first value at each time."""
        by_time = pd.DataFrame(rows).groupby(0)
        kept: Floats = by_time.first().reset_index().to_numpy()
        if len(kept) < len(rows):
            clashes = kept[(by_time.max() > by_time.min()).any(axis=1), 0]
            self.repeats += len(rows) - len(kept)
            self.conflicts += len(clashes)
            self.first_conflict = clashes.min(initial=self.first_conflict)
            # A stray repeat is dirt, and one hour of them is the end of summer time.
            for day, times in pd.Series(clashes).groupby(clashes // DAY):
                is_common = len(times) > max(3, np.sum(kept[:, 0] // DAY == day) / 20)
                self.is_two_series |= is_common and np.ptp(times) > 3600
        return kept
