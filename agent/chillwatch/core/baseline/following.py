"""One scope's baseline through time: learn it, then hold each steady row against it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from chillwatch.core.baseline.filter import Filter
from chillwatch.core.baseline.fitting import fit_part, fit_standstill, fit_surfaces, spans_of
from chillwatch.core.baseline.reach import REACH, REACHES, as_array, as_spans, outside_of, widened
from chillwatch.core.baseline.slots import Slots, rows_of
from chillwatch.core.baseline.stored import Offset, Part, describe_range
from chillwatch.core.intake.features import (
    AXES,
    STANDSTILL,
    features_of,
    measure,
    measure_standstill,
)
from chillwatch.core.intake.intake import Taken
from chillwatch.core.intake.running import Running
from chillwatch.core.machine.scope import Readings, Scope
from chillwatch.core.series import DAY, HOUR, Floats, Indexes, stretches, summable_hours
from chillwatch.core.table import Table

LEARN_SECONDS, LEARN_STEADY_SECONDS = 14 * DAY, 100 * HOUR
_NEW_SENSOR_DAYS = 2  # of steady running
_STANDSTILL_SECONDS = 36 * HOUR  # until its usual differences are known
_MOSTLY = 0.8  # of those days, a new sensor must have had a value
_GROWN, _GROWTH_DAYS = 0.3, 7  # of the reach: a wider range is stored, but not too often

_Open = dict[str, list[float]]


class Progress(Struct):
    """What a scope has gathered since its stored baseline, or towards its first."""

    source: str = ""  # the digest of the stored part
    part: Part | None = None  # as it stands now, with the change
    slots: Table = Table()
    open_slot: _Open = {}
    stops: Table = Table()
    open_stop: _Open = {}
    standstill: dict[str, Offset] = {}
    standstill_seconds: float = 0.0
    began: float | None = None  # on the intake's clock
    seconds: float = 0.0  # of steady running
    day: float = 0.0  # of steady running, which the filters have yet to take in
    stored_day: float = 0.0
    judged_seconds: float = 0.0
    outside_seconds: float = 0.0


class Residuals(NamedTuple):
    """For the steady rows of a block that there is a baseline for."""

    rows: Indexes
    hours: Floats
    day: Floats  # of steady running
    values: Floats  # a column for each of the follower's names, NaN where it is not known
    expected: Floats
    doubt: Floats  # the surface's variance for the features, and for power
    place: Floats  # the operating point, centred and scaled
    outside: Indexes  # 0, or 1 more than the axis on which the row is out of range


class Grown(NamedTuple):
    row: int
    part: Part
    added: Sequence[str] | None  # the features that are new to it; None for the first


def learnable(scope: Scope) -> tuple[str, ...]:
    return (*features_of(scope), *scope.extras)


def measured(scope: Scope, readings: Readings) -> Readings:
    columns = measure(readings) | {name: readings[name] for name in scope.extras}
    return Readings({n: columns[n] for n in (*AXES, *learnable(scope))}, len(readings.absent))


class Follower:
    def __init__(self, scope: Scope, part: Part | None, progress: Progress) -> None:
        self.scope, self.progress, self.names = scope, progress, learnable(scope)
        self.may_learn = True
        self.slots = Slots((*AXES, *self.names), progress.slots, progress.open_slot)
        self.stops = Slots(tuple(STANDSTILL), progress.stops, progress.open_stop)
        self.part: Part | None = None
        self.filters: list[Filter] = []
        # Each filter's columns that are still mapped, and their places among the names.
        self.columns: list[tuple[Filter, list[int], list[int]]] = []
        self._stood_at = -1  # the row of this block at which its standstill was learned
        self._clock = progress.began or 0.0
        self._grown: list[Grown] = []
        if part:
            resumed = progress.part if progress.source == part.digest else None
            progress.source, progress.standstill = (
                part.digest,
                part.standstill or progress.standstill,
            )
            self._use(resumed or part)
            self._stored_spans = as_array(part.spans)
            progress.part = None

    def _use(self, part: Part) -> None:
        # The filters hold the surfaces from here on.
        self.part = replace(part, surfaces=())
        self._spans = as_array(part.spans)
        for surface in part.surfaces:
            self._add(Filter(surface))

    def _add(self, live: Filter) -> None:
        own = [index for index, name in enumerate(live.names) if name in self.names]
        self.filters.append(live)
        self.columns.append((live, own, [self.names.index(live.names[index]) for index in own]))

    def save(self) -> Progress:
        progress = replace(self.progress, part=self._part(with_change=True))
        progress.slots, progress.open_slot = self.slots.save()
        progress.stops, progress.open_stop = self.stops.save()
        return progress

    def _part(self, *, with_change: bool) -> Part | None:
        surfaces = tuple(each.surface(with_change=with_change) for each in self.filters)
        return self.part and replace(self.part, surfaces=surfaces, spans=as_spans(self._spans))

    @property
    def unlearned(self) -> list[str]:
        known = {name for each in self.filters for name in each.names}
        return [name for name in self.names if name not in known]

    @property
    def learning(self) -> float:
        """From 0 to 1."""
        began, seconds = self.progress.began, self.progress.seconds
        elapsed = 0.0 if began is None else self._clock - began
        return min(elapsed / LEARN_SECONDS, seconds / LEARN_STEADY_SECONDS, 1.0)

    def covered(self) -> str | None:
        """The operating range seen so far, in words."""
        spans = spans_of(self.slots.latest())
        return describe_range(spans, self.scope.load) if spans else None

    def gather(self, taken: Taken, running: Running) -> tuple[Indexes, Readings]:
        """The steady rows and what they measure, which `keep` puts into slots."""
        rows = np.flatnonzero(running.steady)
        columns = measured(self.scope, rows_of(running.readings, rows))
        columns["seconds"], columns["clock"] = taken.seconds[rows], taken.clock[rows]
        columns["steady"] = self.progress.seconds + np.cumsum(columns["seconds"])
        columns["day"] = (columns["steady"] - columns["seconds"]) // DAY
        columns["date"] = taken.rows.wall[rows] / DAY
        return rows, columns

    def keep(self, columns: Readings) -> None:
        if len(columns.absent):
            self.slots.add(columns, columns["seconds"], columns["clock"])
            self.progress.seconds = float(columns["steady"][-1])

    def keep_stops(self, taken: Taken, rows: Indexes, differences: Floats) -> None:
        columns = dict(zip(STANDSTILL, differences.T, strict=True))
        columns["day"] = columns["date"] = np.zeros(len(rows))
        self.stops.add(columns, taken.seconds[rows], taken.clock[rows])

    def standstill(self, taken: Taken, running: Running) -> tuple[Indexes, Floats]:
        """The rows at standstill, once its usual differences are known, and their residuals."""
        progress, rows = self.progress, np.flatnonzero(running.standstill & (taken.seconds > 0))
        if not (len(rows) and self.may_learn):
            return rows[:0], np.empty((0, len(STANDSTILL)))
        differences = measure_standstill(rows_of(running.readings, rows))
        if progress.standstill_seconds < _STANDSTILL_SECONDS and not progress.standstill:
            clock = progress.standstill_seconds + np.cumsum(taken.seconds[rows])
            count = min(int(np.searchsorted(clock, _STANDSTILL_SECONDS)) + 1, len(rows))
            self.keep_stops(taken, rows[:count], differences[:count])
            progress.standstill_seconds = float(clock[count - 1])
            if progress.standstill_seconds >= _STANDSTILL_SECONDS:
                self.stops.finish()
                progress.standstill = fit_standstill(self.stops.columns())
                self.stops.drop_before(np.inf)
                self._stood_at = int(rows[count - 1])
            rows, differences = rows[count:], differences[count:]
        offsets = (progress.standstill.get(name) for name in STANDSTILL)
        return rows, differences - [each.usual if each else np.nan for each in offsets]

    def follow(self, taken: Taken, running: Running) -> tuple[Residuals, list[Grown]]:
        """Call `standstill` first. Also returns the baselines that are worth storing."""
        self._clock, self._grown = float(taken.clock[-1]), []
        rows, columns = self.gather(taken, running)
        if self.part is None and len(rows):
            first = self._learn(rows, columns) if self.may_learn else len(rows)
            rows, columns = rows[first:], rows_of(columns, slice(first, None))
        count, width = len(rows), len(self.names)
        found = Residuals(
            rows,
            summable_hours(columns["seconds"]),
            columns["day"],
            np.full((count, width), np.nan),
            np.full((count, width), np.nan),
            np.zeros((count, 2)),
            np.zeros((count, len(AXES))),
            np.zeros(count, np.intp),
        )
        if count:
            self._judge(columns, found)
        self._stood_at = -1
        return found, self._grown

    def _learn(self, rows: Indexes, columns: Readings) -> int:
        """Returns how many of the rows that took."""
        if self.progress.began is None:
            self.progress.began = float(columns["clock"][0] - columns["seconds"][0])
        done = columns["clock"] - self.progress.began >= LEARN_SECONDS
        done &= columns["steady"] >= LEARN_STEADY_SECONDS
        count = int(done.argmax()) + 1 if done.any() else len(rows)
        self.keep(rows_of(columns, slice(count)))
        if done.any():
            self.slots.finish()
            self._use(fit_part(self.slots.latest(), self.names, self.scope.basis))
            self.progress.day = float(columns["day"][count - 1])
            self._store(int(rows[count - 1]), self.progress.day, None)
        self.slots.drop_before(np.inf if done.any() else 0)
        return count

    def _store(self, row: int, day: float, added: Sequence[str] | None) -> None:
        part = self._part(with_change=False)
        assert part
        part = replace(part, standstill=self.progress.standstill if row > self._stood_at else {})
        self.progress.source, self.progress.stored_day = part.digest, float(day)
        self._stored_spans = self._spans
        self._grown.append(Grown(row, part, added))

    def _judge(self, columns: Readings, found: Residuals) -> None:
        """Each day is held against the surfaces as they were known the day before."""
        progress, days = self.progress, columns["day"]
        self.keep(columns)
        slots, rows_read = _Read(self.slots.columns()), _Read(columns)
        for rows in stretches(days):
            if days[rows.start] > progress.day:
                self._end_day(slots, int(found.rows[rows.start]))
                progress.day = float(days[rows.start])
            found.outside[rows] = outside_of(self._spans, rows_read.point[rows])
            for live, own, places in self.columns:
                terms, values = rows_read.by(live)
                expected, variance = live.expect(terms[rows])
                found.expected[rows, places] = expected[:, own]
                found.values[rows, places] = (values[rows] - expected)[:, own]
                if live is self.filters[0]:
                    found.doubt[rows, 0], found.place[rows] = variance, terms[rows, 1:5]
                if live.cooling:
                    found.doubt[rows, 1] = variance
        self.slots.drop_before(progress.day - _NEW_SENSOR_DAYS * bool(self.unlearned))
        found.values[found.outside > 0] = np.nan
        progress.judged_seconds += float(columns["seconds"].sum())
        progress.outside_seconds += float(columns["seconds"] @ (found.outside > 0))

    def _end_day(self, slots: "_Read", row: int) -> None:
        part, progress, days = self.part, self.progress, slots.columns["day"]
        assert part
        first, start, stop = np.searchsorted(
            days, progress.day + np.array([1 - _NEW_SENSOR_DAYS, 0, 1])
        )
        point, hours = slots.point[start:stop], np.minimum(slots.columns["hours"][start:stop], 1)
        hours *= outside_of(self._spans, point) == 0
        for live in self.filters:
            terms, values = slots.by(live)
            live.update(terms[start:stop], values[start:stop], hours, healthy=False)
        spans = widened(self._spans, point)
        self.part = replace(part, hours=round(part.hours + float(hours.sum()), 1))
        self._spans, added = spans, list[str]()
        if self.unlearned and days[first:stop].size and days[first] < progress.day:
            recent = rows_of(slots.columns, slice(first, stop))
            whole = [n for n in self.unlearned if np.isfinite(recent[n]).mean() > _MOSTLY]
            for surface in fit_surfaces(recent, whole, self.scope.basis) if whole else ():
                self._add(Filter(surface))
                added += surface.habits.columns
        grown = (np.abs(spans - self._stored_spans) > _GROWN * REACHES).any()
        if added or (grown and progress.day >= progress.stored_day + _GROWTH_DAYS):
            self._store(row, progress.day, added)


class _Read:
    """Each filter's terms for a block's columns, worked out once."""

    def __init__(self, columns: Readings) -> None:
        self.columns = columns
        self.point = np.column_stack([columns[axis] for axis in REACH])
        self._read: dict[Filter, tuple[Floats, Floats]] = {}

    def by(self, live: Filter) -> tuple[Floats, Floats]:
        if live not in self._read:
            self._read[live] = live.read(self.columns)
        return self._read[live]
