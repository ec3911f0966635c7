"""Read one file of a log: split each row's stamp, convert its values, and account for the rest."""

from dataclasses import dataclass, field
from datetime import tzinfo

import numpy as np
import pandas as pd

from chillwatch.core.errors import InputError
from chillwatch.core.machine.signals import UNITS, signal_named
from chillwatch.point_names import fold
from chillwatch.views.wording import counted
from chillwatch_tools.logs.column_map import SECONDS_PER, ColumnMap, Term
from chillwatch_tools.logs.header import Header
from chillwatch_tools.logs.layout import Layout, chiller_names, each
from chillwatch_tools.logs.numbers import NumberColumn, is_number
from chillwatch_tools.logs.sheet import Block, Cells, Floats, Integers, Mask, cell_text
from chillwatch_tools.logs.spill import Rows, Sorter
from chillwatch_tools.logs.stamps import StampSplitter
from chillwatch_tools.logs.timeline import Timeline
from chillwatch_tools.logs.zones import Changes

_LONGEST_ELAPSED = 7e9  # seconds: two centuries, which leaves room for Unix times

Places = tuple[int, ...]  # among the map's terms


@dataclass
class _Skipped:
    count: int = 0
    first: str = ""

    def add(self, rows: Mask, lines: Integers, stamps: Cells) -> None:
        if rows.any() and not self.count:
            at = rows.argmax()
            stamp = str(stamps[at]).strip()[:60]
            self.first = f"{lines[at]}" + (f": {stamp!r}" if stamp not in ("", "nan") else "")
        self.count += int(rows.sum())


@dataclass
class _Track:
    """Terms that share their rows: a wide table's columns, or one point of a long table."""

    places: Places
    columns: list[tuple[int, NumberColumn]]  # each with its position in the table
    point: str  # blank in a wide table
    values: Rows
    stamps: Rows = field(default_factory=lambda: Rows(2))
    owners: dict[int, list[str]] = field(default_factory=dict)


class LogFile:
    """`groups` are the places of the terms that are read together, if the table is wide."""

    def __init__(
        self, header: Header, columns: ColumnMap, terms: dict[int, Term], groups: list[Places]
    ) -> None:
        self._header, self._time, self._notes = header, columns.time, list[str]()
        self._layout = layout = Layout(header, columns.time)
        self._point = layout.point_column(names := [term.column for term in terms.values()])
        listed = [] if self._point is None else layout.words[self._point]
        found = dict(zip(terms, header.positions(names, listed), strict=True))
        positions = dict.fromkeys(terms, layout.value or 0) if listed else found
        self._positions = list(dict.fromkeys(positions.values()))
        kinds = {at: signal_named(terms[place].signal).quantity for place, at in positions.items()}
        small = [at for at in kinds if kinds[at] in ("temperature", "difference") and not listed]
        self._elapsed = layout.times if columns.time.elapsed else []
        self._numbers = self._positions + self._elapsed
        self._decimal = columns.decimal or header.decimal_mark(self._numbers, small)
        self._tracks = []
        for places in [(place,) for place in terms] if listed else groups:
            read = [(positions[p], self._number_column(terms[p], positions[p])) for p in places]
            point = listed[found[places[0]]] if listed else ""
            self._tracks.append(_Track(places, read, point, Rows(len(places))))
        self._picks = layout.picks(columns.where)
        self._quality = layout.quality if self._positions == [layout.value] else []
        self._owners = [at for at in layout.owners if at not in self._positions]
        self._splitter = StampSplitter(columns.time.format)
        self._untimed, self._unreadable, self._wordy, self._bad = (_Skipped() for _ in range(4))

    def _number_column(self, term: Term, position: int) -> NumberColumn:
        quantity, unit = signal_named(term.signal).quantity, term.source.unit or ""
        if quantity == "extra":
            return NumberColumn(self._header.place, term.column, self._decimal, is_state=True)
        accepted = UNITS[quantity]
        alike = (unit, *(name for name in accepted if accepted[name] == accepted[unit]))
        shown = set(self._header.units_shown(position)) & set(accepted)
        if shown and not shown & set(alike):
            self._notes.append(
                f"column {term.column!r} is marked {' or '.join(sorted(shown))}, but is read "
                f"as {unit}, as the column map says"
            )
        return NumberColumn(self._header.place, term.column, self._decimal, alike, not unit)

    def read_into(
        self, sorters: dict[Places, Sorter], notes: list[str], changes: Changes
    ) -> tzinfo:
        """Add each track's rows to the sorter of its places, and return the zone of the clock."""
        header, timed = self._header, 0
        texts = [*([] if self._elapsed else self._layout.times), *self._picks, *self._owners]
        texts += self._quality if self._point is None else [self._point, *self._quality]
        for block in header.sheet.blocks(header.row, self._numbers, texts, self._decimal):
            timed += self._keep_timed_rows(block, texts)
            if self._unreadable.count > 1000 + timed:
                break  # the rest would only delay the refusal
        self._account(timed)
        timeline, kept = Timeline(header, self._splitter, self._time, self._notes), 0
        timeline.find_clock_changes(max((each.stamps for each in self._tracks), key=len), changes)
        for track in self._tracks:
            sorter, count = sorters.setdefault(track.places, Sorter(1 + len(track.places))), 0
            for span, times in timeline.times(track.stamps):
                first, last = sorted((span[0], span[-1]))
                rows = np.column_stack([times, track.values.read(first, last + 1)[:: span.step]])
                sorter.add(rows[~np.isnan(times)])
                count += len(times) - int(np.isnan(times).sum())
            kept = max(kept, count)
        if not kept:
            raise InputError(f"{header.path}: no row is left: {'; '.join(self._notes)}")
        has_clock = any(b[:, 1].any() for track in self._tracks for b in track.stamps.blocks())
        if not has_clock and not self._elapsed and kept > 2 * len(self._splitter.dates):
            raise InputError(
                f"{header.path}: column {self._time.column!r} has dates but no times of day; "
                'name their column with clock_column = "..." under [time] in the column map'
            )
        notes += [f"{header.path}: {note}" for note in self._notes]
        return timeline.zone

    def _keep_timed_rows(self, block: Block, texts: list[int]) -> int:
        labels = dict(zip(texts, block.texts, strict=True))
        numbers = dict(zip(self._numbers, block.numbers, strict=True))
        cells, indexes, seconds, timed = self._split_times(block)
        self._header.refuse_shifted(block.lines[block.overlong & timed])
        picked, bad = timed.copy(), np.zeros(len(timed), dtype=bool)
        for at, pick in self._picks.items():
            picked &= each(labels[at], fold) == pick
        for at in self._quality:
            bad |= self._layout.bad_quality(at, labels[at])
        order = {track.point: number for number, track in enumerate(self._tracks)}
        points = self._point is not None and each(labels[self._point], lambda c: order.get(c, -1))
        for track in self._tracks:
            rows = picked & (points == order[track.point]) if track.point else picked
            self._refuse_two_chillers(track, {at: labels[at][rows] for at in self._owners})
            lines = block.lines[rows]
            table = np.array([c.read(numbers[at][rows], lines) for at, c in track.columns]).T
            table[bad[rows]] = np.nan
            self._bad.add(bad & rows, block.lines, cells)
            track.stamps.append(np.column_stack([indexes[rows], seconds[rows]]))
            track.values.append(table)
        if not timed.all():
            self._count_untimed(block, [cells, *block.numbers[: len(self._positions)]], ~timed)
        return int(timed.sum())

    def _refuse_two_chillers(self, track: _Track, owners: dict[int, Cells]) -> None:
        for at, cells in owners.items():
            track.owners[at] = names = chiller_names([*track.owners.get(at, ()), *pd.unique(cells)])
            if len(names) > 1:
                column = self._header.names[at].strip()
                raise InputError(
                    f"{self._header.path}: column {column!r} names several chillers "
                    f"({', '.join(names[:20])}); pick one at the top of the column map, as in "
                    f'where = {{ "{column}" = "{names[0]}" }}'
                )

    def _count_untimed(self, block: Block, columns: list[Cells], untimed: Mask) -> None:
        at = np.flatnonzero(untimed)
        # Empty rows can be half of a file, and are not worth a note. NaN is unequal to itself.
        at = at[np.any([(c[at] == c[at]) & (c[at] != "") for c in columns], axis=0)]
        if not len(at):
            return
        lines, stamps = block.lines[at], columns[0][at]
        rows = list(zip(*(map(cell_text, column[at]) for column in columns), strict=True))
        self._refuse_other_header(rows, lines)
        has_value = np.array([any(map(is_number, row[1:])) for row in rows])
        has_stamp = np.array([any(map(str.isdigit, row[0])) for row in rows])
        self._unreadable.add(has_value & has_stamp, lines, stamps)
        self._untimed.add(has_value & ~has_stamp, lines, stamps)
        self._wordy.add(~has_value & np.array(list(map(any, rows))), lines, stamps)

    def _split_times(self, block: Block) -> tuple[Cells, Integers, Floats, Mask]:
        if self._time.elapsed:
            cells = block.numbers[-1]
            column = NumberColumn(self._header.place, self._time.column, self._decimal)
            seconds = column.read(cells, block.lines) * SECONDS_PER[self._time.elapsed]
            return cells, np.full(len(cells), -1), seconds, np.abs(seconds) < _LONGEST_ELAPSED
        cells = block.texts[0]
        if len(self._layout.times) == 2:  # a date without its time of day is not midnight
            days = np.array([day.strip().removesuffix(" 00:00:00") for day in cells], dtype=object)
            cells = np.where(block.texts[1] == "", "", days + " " + block.texts[1])
        indexes, seconds = self._splitter.split(cells, block.lines)
        return cells, indexes, seconds, indexes >= 0

    def _refuse_other_header(self, rows: list[tuple[str, ...]], lines: Integers) -> None:
        """Exports that were joined end to end repeat their header, perhaps in another order."""
        names = [fold(self._header.names[at]) for at in (self._layout.times[0], *self._positions)]
        for line, row in zip(lines, rows, strict=True):
            found = [fold(cell) for cell in row]
            if sum(cell in names for cell in found if cell) > 1 and found[1:] != names[1:]:
                raise InputError(
                    f"{self._header.place} {line}: a second header has other columns than the "
                    "first; put each part in a file of its own, and give their folder as the log"
                )

    def _account(self, timed: int) -> None:
        """Refuse a file that is largely unreadable, and note what is left out of any other."""
        header, unreadable = self._header, self._unreadable
        if unreadable.count > max(3, timed // 100) or (unreadable.count and not timed):
            raise InputError(
                f"{header.place} {unreadable.first} in column {self._time.column!r} is not a date "
                f"and time ({unreadable.count:,} in all); under [time] in the column map, "
                'give a format such as format = "%d.%m.%Y %H:%M", or elapsed = "s" for a count'
            )
        if not timed:
            raise InputError(f"{header.path}: no rows with a time in column {self._time.column!r}")
        for rows, cause in (
            (unreadable, "with an unreadable time"),
            (self._untimed, "with values but no time"),
            (self._bad, "whose quality is marked as bad"),
            (self._wordy, "of text, such as units or a footer"),
        ):
            if rows.count:
                first = f"first at line {rows.first}"
                self._notes.append(f"skipped {counted(rows.count, 'row')} {cause} ({first})")
        for column in (column for track in self._tracks for _, column in track.columns):
            stray, line = next(iter(column.strays.items()), ("", 0))
            if column.strays and not column.found:
                kind = "On, Off or a number" if column.is_state else "a number"
                raise InputError(
                    f"{header.place} {line}, column {column.name!r}: {stray!r} is not {kind}, "
                    "and nor is any other cell of the column"
                )
            if column.strays:
                self._notes.append(
                    f"column {column.name!r}: {counted(column.stray_count, 'cell')} of text read "
                    f"as missing (first at line {line}: {stray!r})"
                )
            elif not column.found:
                self._notes.append(f"column {column.name!r} has no values")
