"""A trend log that has been read: rows in time order, in stored units."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import tzinfo

from chillwatch.core.machine.description import Machine
from chillwatch.core.records import Tariff
from chillwatch.core.rows import BLOCK_ROWS, Rows
from chillwatch_tools.logs.sheet import Floats
from chillwatch_tools.logs.spill import Rows as Spilled


@dataclass(frozen=True)
class Log:
    machine: Machine
    tariff: Tariff | None
    zone: tzinfo  # of the log's own clock, in which users give dates
    notes: list[str]  # what was skipped or merged
    _rows: Spilled
    _span: range

    @property
    def signals(self) -> tuple[str, ...]:
        return self.machine.signals

    @property
    def ends(self) -> tuple[float, float]:
        return self._rows.time_at(self._span[0]), self._rows.time_at(self._span[-1])

    def __len__(self) -> int:
        return len(self._span)

    def arrays(self) -> tuple[Floats, Floats]:
        """Return strictly increasing Unix times, and a column per signal with NaN for missing."""
        rows = self._rows.read(self._span.start, self._span.stop)
        return rows[:, 0].copy(), rows[:, 1:].copy()

    def between(self, start: float | None, end: float | None) -> "Log":
        """Return the part from `start` up to, but not including, `end`."""
        first = 0 if start is None else self._rows.index_of(start)
        stop = len(self._rows) if end is None else self._rows.index_of(end)
        return replace(self, _span=range(max(first, self._span.start), min(stop, self._span.stop)))

    def blocks(self) -> Iterator[Rows]:
        """Holds few rows in memory."""
        for rows in self._rows.blocks(self._span, BLOCK_ROWS):
            yield Rows.logged(rows[:, 0].copy(), rows[:, 1:].copy())
