"""Give a file's rows their UTC times, once all of its dates have been seen."""

from collections.abc import Iterator
from datetime import UTC, date, timedelta, timezone, tzinfo

import numpy as np

from chillwatch.views.wording import counted
from chillwatch_tools.logs.column_map import TimeColumn
from chillwatch_tools.logs.dates import DateReader
from chillwatch_tools.logs.header import Header
from chillwatch_tools.logs.sheet import Floats
from chillwatch_tools.logs.spill import BLOCK_ROWS, Rows
from chillwatch_tools.logs.stamps import DAY, StampSplitter
from chillwatch_tools.logs.zones import (
    Changes,
    abbreviation_offsets,
    clock_changes,
    found_offsets,
    second_comings,
    zone_offsets,
)

_EPOCH = date(1970, 1, 1)


class Timeline:
    """Turns rows of (date index, seconds) into Unix times."""

    def __init__(
        self, header: Header, splitter: StampSplitter, settings: TimeColumn, notes: list[str]
    ) -> None:
        written, in_workbook = list(splitter.dates), header.sheet.separator is None
        days = DateReader(
            header.place, written, splitter.examples, settings, in_workbook, notes
        ).read()
        self._local_zone = settings.tzinfo
        named = abbreviation_offsets(
            str(header.path),
            {each.zone for each in written if isinstance(each.zone, str)},
            {day.year for day in days if day},
            self._local_zone,
            notes,
        )
        offsets = [named[w.zone] if isinstance(w.zone, str) else w.zone for w in written]
        # The extra last entry serves index -1, which elapsed times have.
        self._offsets = np.array([*offsets, 0], dtype=float)  # NaN where the stamp gives none
        self._midnights = np.array([*((d - _EPOCH).days * DAY if d else np.nan for d in days), 0])
        stated = [
            (d, east) for d, east in zip(days, self._offsets, strict=False) if d and abs(east) < DAY
        ]
        own_zone = timezone(timedelta(seconds=min(stated)[1])) if stated else UTC
        self.zone: tzinfo = self._local_zone or own_zone
        if self._local_zone is None:  # a stamp without a zone, such as a bare midnight
            self._offsets[np.isnan(self._offsets)] = min(stated)[1] if stated else 0
        self._notes, self._changes = notes, Changes()
        self._zoneless = bool(written) and not (self._local_zone or stated)

    def find_clock_changes(self, stamps: Rows, known: Changes) -> None:
        """For a log that names no zone. The order of its rows still shows autumn's second pass.

        They are added to those that are `known` from the log's other files.
        """
        before, self._changes = np.empty(0), known if self._zoneless else Changes()
        for block in stamps.blocks() if self._zoneless else ():
            clock = self._midnights[block[:, 0].astype(int)] + block[:, 1]
            clock = np.append(before, clock[~np.isnan(clock)])
            backwards = np.sign(np.diff(clock)).sum() < 0
            known |= clock_changes(clock[::-1] if backwards else clock)
            before = clock[-1:]

    def times(self, stamps: Rows) -> Iterator[tuple[range, Floats]]:
        """Yield spans of rows with their times (NaN for none), from the log's older end."""
        newest_first, second, untold = self._survey(stamps)
        step = -1 if newest_first else 1
        impossible = skipped_hour = 0
        for start in range(0, len(stamps), BLOCK_ROWS)[::step]:
            span = range(start, min(start + BLOCK_ROWS, len(stamps)))
            clock, first, later = self._clock(stamps.read(span.start, span.stop))
            times = clock - np.where(np.isin(np.arange(start, span.stop), second), later, first)
            impossible += int(np.isnan(clock).sum())
            skipped_hour += int(np.isnan(times).sum() - np.isnan(clock).sum())
            times[np.isin(np.arange(start, span.stop), untold)] = np.nan
            yield span[::step], times[::step]
        for count, cause in (
            (impossible, "a date that is on no calendar"),
            (skipped_hour, f"a time that daylight saving skips in {self.zone} (if the logger "
             'never changes its clock, give its offset, such as zone = "+10:00")'),
            (len(untold), "a time that daylight saving repeats, and no order to tell which it is"),
        ):  # fmt: skip
            if count:
                self._notes.append(f"skipped {counted(count, 'row')} with {cause}")

    def _clock(self, stamps: Floats) -> tuple[Floats, Floats, Floats]:
        """Return clock times, and their offsets at the first and the second coming."""
        indexes = stamps[:, 0].astype(int)
        clock, first = self._midnights[indexes] + stamps[:, 1], self._offsets[indexes]
        later, local = first.copy(), np.isnan(first) & ~np.isnan(clock)
        if self._local_zone and local.any():
            first[local], later[local] = zone_offsets(clock[local], self._local_zone)
        elif self._changes:
            first, later = found_offsets(clock, self._changes)
        return clock, first, later

    def _survey(self, stamps: Rows) -> tuple[bool, Floats, Floats]:
        """Find the file's direction, and sort out the rows of hours that autumn repeats."""
        trend, previous, earliest, repeated = 0.0, np.nan, np.inf, [np.empty((0, 2))]
        for number, block in enumerate(stamps.blocks()):
            clock, first, later = self._clock(block)
            trend += np.nansum(np.sign(np.diff(clock, prepend=previous)))
            previous, earliest = clock[-1], np.nanmin(clock, initial=earliest)
            rows = np.flatnonzero(first > later)
            repeated.append(np.column_stack([rows + number * BLOCK_ROWS, clock[rows]]))
        indexes, clocks = np.concatenate(repeated)[:: -1 if trend < 0 else 1].T
        second, untold = second_comings(clocks, earliest)
        return bool(trend < 0), indexes[second], indexes[untold]
