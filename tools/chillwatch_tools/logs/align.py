"""Bring points that were logged at their own times onto one time line."""

from collections.abc import Sequence

import numpy as np

from chillwatch.core.machine.signals import signal_named
from chillwatch_tools.logs.column_map import Term
from chillwatch_tools.logs.sheet import Floats, Integers
from chillwatch_tools.logs.spill import BLOCK_ROWS, Rows
from chillwatch_tools.logs.stamps import DAY

LONGEST_REACH = 1800.0  # seconds that a measurement logged at intervals can stand in for another
SHORTEST_HOLD, LONGEST_HOLD = DAY / 4, 7 * DAY  # of a measurement that is logged on change


class Point:
    """One term's sorted rows of time and value, and how its logger behaves."""

    def __init__(self, rows: Rows, place: int, term: Term) -> None:
        self.rows, self.place, self.column = rows, place, term.column
        signal = signal_named(term.signal)
        # These can rightly keep one value for months, as can the 0 of a stopped machine.
        self.is_setting = signal.quantity == "state" or signal.name.endswith("setpoint")
        self._stops = signal.quantity in ("power", "current", "flow", "share")
        habits = [_habits(block) for block in rows.blocks() if len(block) > 1] or [(0,) * 6]
        self.interval, quiet, regular, skips, rests, repeats = np.median(habits, axis=0)
        # A logger of changes keeps no beat, or else skips beats rather than repeat a value.
        is_sparing = repeats < 0.01 and (skips > 0.03 or (rests > 0 and self._stops))
        is_sparing = is_sparing or (self.is_setting and (repeats < 0.5 or len(rows) < 12))
        told = term.source.on_change
        self.on_change = bool(regular < 0.75 or is_sparing) if told is None else told
        self._patience = np.clip(4 * quiet, SHORTEST_HOLD, LONGEST_HOLD)

    def holds(self, values: Floats, step: float) -> Floats:
        """Return the seconds for which each value stands, among rows that are `step` apart."""
        if self.on_change:
            is_lasting = self.is_setting | self._stops & (values == 0)
            return np.where(is_lasting, np.inf, self._patience)
        due = 1.1 * self.interval if self.interval > 1.5 * step else 0.0
        return np.full(len(values), due if self.is_setting else min(due, LONGEST_REACH))


def _habits(rows: Floats) -> tuple[float, ...]:
    """The usual and the long step; the shares of steps of each kind."""
    steps, changes = np.diff(rows, axis=0).T
    usual, long = np.quantile(steps, (0.5, 0.99), method="lower")
    beats = steps / usual
    least, middle = np.quantile(np.abs(changes), (0.01, 0.5), method="lower")
    # Readings that were lost skip beats too, but leave small changes among the rest.
    skips = (beats > 1.25) & (beats < 4.5) & (least > middle / 50)
    rests = (beats > 2) & (rows[:-1, 1] == 0)
    kinds = (np.abs(beats - 1) <= 0.25, skips & (skips.sum() > 2), rests, changes == 0)
    return usual, long, *np.mean(kinds, axis=1)


def points_of(table: Rows, terms: dict[int, Term]) -> list[Point]:
    """A blank among other points' values is no reading. A point's own blank is a failed one."""
    columns = [Rows(2) for _ in terms]
    for block in table.blocks():
        for at, rows in enumerate(columns, 1):
            rows.append(block[:, [0, at]][~np.isnan(block[:, at]) | (len(terms) == 1)])
    return [Point(r, *term) for r, term in zip(columns, terms.items(), strict=True) if len(r)]


def needs_aligning(table: Rows, terms: dict[int, Term]) -> bool:
    """Tell whether a table's blanks are a way of logging, and not readings that failed."""
    filled = np.sum([(~np.isnan(block)).sum(axis=0) for block in table.blocks()], axis=0)
    if filled.min() == len(table):
        return False
    sparse = [point for point in points_of(table, terms) if len(point.rows) < len(table)]
    is_staggered = 0 < filled[1:].max() <= len(table) / 2 and filled[1:].sum() >= len(table)
    return bool(is_staggered) or any(point.on_change for point in sparse)


def align(points: Sequence[Point], width: int) -> Rows:
    """Use the times of the fullest measurement, and those of the others where it has gaps.

    So there are no rows while a logger is down, however long its values would hold.
    """
    timed = [point for point in points if not point.is_setting] or points
    step = max(timed, key=lambda point: len(point.rows)).interval or 60.0
    timed = sorted(timed, key=lambda p: (p.interval > 1.5 * step, p.on_change, -len(p.rows)))
    # Short of a whole step, so that a row which one point lacks stays missing.
    reach = min(0.75 * step, LONGEST_REACH)
    margin, aligned, end = reach * len(points), Rows(1 + width), -np.inf
    while ahead := [(p.rows, at) for p in timed if (at := p.rows.index_of(end)) < len(p.rows)]:
        start = min(rows.time_at(at) for rows, at in ahead)
        ends = [rows.time_at(at + BLOCK_ROWS) for rows, at in ahead if at + BLOCK_ROWS < len(rows)]
        end = min(ends, default=np.inf)
        windows = {point: point.rows.around(start - margin, end + margin) for point in points}
        times = np.empty(0)
        for own in (windows[point][:, 0] for point in timed):
            times = np.union1d(times, own[_stand_ins(times, own, reach, np.zeros(len(times))) < 0])
        times = times[(times >= start) & (times < end)]
        table = np.full((len(times), width), np.nan)
        for point, window in windows.items():
            known, values = window.T
            early = 0.0 if point.on_change else reach  # a change has not happened before its time
            chosen = _stand_ins(known, times, early, point.holds(values, step))
            table[:, point.place] = np.append(values, np.nan)[chosen]
        aligned.append(np.column_stack([times, table]))
    return aligned


def _stand_ins(known: Floats, times: Floats, reach: float, holds: Floats) -> Integers:
    """Index the nearest known time within `reach`, else the last if it still holds, else -1."""
    padded = np.concatenate([[-np.inf], known, [np.inf]])
    after = np.searchsorted(known, times)
    since, until = times - padded[after], padded[after + 1] - times
    earlier = np.where(since <= np.maximum(reach, np.append(0, holds)[after]), after - 1, -1)
    return np.where((until <= reach) & (until < since), after, earlier)
