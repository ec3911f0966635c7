"""Read one file of a log: split each row's stamp, convert its values, and account for the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import tzinfo

import numpy as np

from chillwatch.core.errors import InputError
from chillwatch.core.signals import UNITS, signal_named
from chillwatch.point_names import fold
from chillwatch_tools.logs.column_map import SECONDS_PER, ColumnMap, Term, TimeColumn
from chillwatch_tools.logs.header import Header
from chillwatch_tools.logs.numbers import NumberColumn, is_number
from chillwatch_tools.logs.sheet import Block, Cells, Floats, Integers, Mask, cell_text
from chillwatch_tools.logs.spill import Rows, Sorter
from chillwatch_tools.logs.stamps import StampSplitter, is_bare_date, is_clock, looks_like_time
from chillwatch_tools.logs.timeline import Timeline, counted

_LONGEST_ELAPSED = 7e9  # seconds: two centuries, which leaves room for Unix times


def time_positions(header: Header, time: TimeColumn) -> list[int]:
    """Return the stamp's column, or those of the date and the time of day where they are apart."""
    positions = header.positions([time.column, *filter(None, [time.clock_column])])
    if len(positions) == 2 or time.elapsed:
        return positions

    def holds(position: int, is_kind: Callable[[str], bool]) -> bool:
        cells = [cell for cell in header.first_cells(position) if cell[:1].isalnum()]
        stamps = [cell for cell in cells if looks_like_time(cell)]
        return bool(stamps) and all(map(is_kind, stamps)) and 2 * len(stamps) >= len(cells)

    for own_kind, other_kind, step in ((is_bare_date, is_clock, 1), (is_clock, is_bare_date, -1)):
        if holds(positions[0], own_kind):
            others = [at for at in range(len(header.names)) if holds(at, other_kind)]
            if len(others) == 1:
                return [positions[0], others[0]][::step]
    return positions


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


class LogFile:
    def __init__(self, header: Header, columns: ColumnMap, terms: Sequence[Term]) -> None:
        self._header, self._time, self._notes = header, columns.time, list[str]()
        names = [term.column for term in terms]
        self._positions = header.positions([columns.time.column, *names])[1:]
        self._time_positions = time_positions(header, columns.time)
        quantities = [signal_named(term.signal).quantity for term in terms]
        small = [
            position
            for position, quantity in zip(self._positions, quantities, strict=True)
            if quantity in ("temperature", "difference")
        ]
        self._elapsed = self._time_positions if columns.time.elapsed else []
        self._decimal = columns.decimal or header.decimal_mark(
            self._positions + self._elapsed, small
        )
        self._columns = list(map(self._number_column, terms, self._positions))
        self._splitter = StampSplitter(columns.time.format)
        self._untimed, self._unreadable, self._wordy = _Skipped(), _Skipped(), _Skipped()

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

    def read_into(self, sorter: Sorter, notes: list[str]) -> tzinfo:
        """Add the file's rows to `sorter`, and return the zone of its clock."""
        header, stamps, values = self._header, Rows(2), Rows(len(self._columns))
        texts = [] if self._elapsed else self._time_positions
        numbers = self._positions + self._elapsed
        for block in header.sheet.blocks(header.row, numbers, texts, self._decimal):
            self._keep_timed_rows(block, stamps, values)
            if self._unreadable.count > 1000 + len(stamps):
                break  # the rest would only delay the refusal
        self._account(len(stamps))
        timeline, kept = Timeline(header, self._splitter, self._time, self._notes), 0
        for span, times in timeline.times(stamps):
            rows = values.read(min(span[0], span[-1]), max(span[0], span[-1]) + 1)[:: span.step]
            rows = np.column_stack([times, rows])
            sorter.add(rows[~np.isnan(times)])
            kept += len(times) - int(np.isnan(times).sum())
        if not kept:
            raise InputError(f"{header.path}: no row is left: {'; '.join(self._notes)}")
        has_clock = self._elapsed or any(block[:, 1].any() for block in stamps.blocks())
        if not has_clock and kept > 2 * len(self._splitter.dates):
            raise InputError(
                f"{header.path}: column {self._time.column!r} has dates but no times of day; "
                'name their column with clock_column = "..." under [time] in the column map'
            )
        notes += [f"{header.path}: {note}" for note in self._notes]
        return timeline.zone

    def _keep_timed_rows(self, block: Block, stamps: Rows, values: Rows) -> None:
        cells, indexes, seconds, timed = self._split_times(block)
        self._header.refuse_shifted(block, timed)
        pairs = list(zip(self._columns, block.numbers, strict=False))
        table = np.array([c.read(column[timed], block.lines[timed]) for c, column in pairs]).T
        stamps.append(np.column_stack([indexes, seconds])[timed])
        values.append(table)
        if not timed.all():
            self._count_untimed(block, [cells, *block.numbers[: len(pairs)]], ~timed)

    def _count_untimed(self, block: Block, columns: list[Cells], untimed: Mask) -> None:
        at = np.flatnonzero(untimed)
        # Empty rows can be half of a file, and are not worth a note. NaN is unequal to itself.
        at = at[np.any([(c[at] == c[at]) & (c[at] != "") for c in columns], axis=0)]
        if not len(at):
            return
        lines, stamps = block.lines[at], columns[0][at]
        written = [map(cell_text, column[at]) for column in columns]
        rows = list(zip(*written, strict=True))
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
        if len(block.texts) == 2:  # a date without its time of day is not midnight
            days = np.array([day.strip().removesuffix(" 00:00:00") for day in cells], dtype=object)
            cells = np.where(block.texts[1] == "", "", days + " " + block.texts[1])
        indexes, seconds = self._splitter.split(cells, block.lines)
        return cells, indexes, seconds, indexes >= 0

    def _refuse_other_header(self, rows: list[tuple[str, ...]], lines: Integers) -> None:
        """Exports that were joined end to end repeat their header, perhaps in another order."""
        names = [fold(self._header.names[at]) for at in (self._time_positions[0], *self._positions)]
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
                f"and time ({counted(unreadable.count)} in all); under [time] in the column map, "
                'give a format such as format = "%d.%m.%Y %H:%M", or elapsed = "s" for a count'
            )
        if not timed:
            raise InputError(f"{header.path}: no rows with a time in column {self._time.column!r}")
        for skipped, cause in (
            (unreadable, "with an unreadable time"),
            (self._untimed, "with values but no time"),
            (self._wordy, "of text, such as units or a footer"),
        ):
            if skipped.count:
                self._notes.append(
                    f"skipped {counted(skipped.count)} {cause} (first at line {skipped.first})"
                )
        for column in self._columns:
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
