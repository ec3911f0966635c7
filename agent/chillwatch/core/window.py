"""The evidence: recent residuals, and what they come to over hours, a day and about a week."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from msgspec import Struct

from chillwatch.core.intake.features import (
    CLUES,
    NAMES,
    RUNNING,
    STANDING,
    STANDSTILL_NAMES,
    TILTED_COLUMNS,
    TILTS,
    Floats,
)
from chillwatch.core.intake.quality import HOUR
from chillwatch.core.predictor import Expectation
from chillwatch.core.spells import MEASURED, Mean, Spell
from chillwatch.core.table import Table

# All lengths are of steady running.
WINDOW_SECONDS = 4 * HOUR
WINDOW_SPELLS = 6  # an hourly log needs a longer window, to outvote a start or a dip
LEAST_SECONDS, LEAST_SPELLS = HOUR / 2, 2
LONG_HOURS = (30, 96)
LEAST_LOAD_RANGE = 0.06  # the standard deviation of ln(load) that a slope needs
TILT_STEP = 0.3  # a tilt is the change of a residual over this much ln(load)
_MOST_STOPS = 10
_STALE_SHARE = 0.06  # of the history: the long windows are summarised again after this much

Onset = Literal["unknown", "step", "ramp"]

COLUMNS = ("seconds", "load", "doubt", "settled", *NAMES, *(f"{name}_expected" for name in NAMES))
LOAD, DOUBT, SETTLED = 1, 2, 3
RESIDUAL, EXPECTED = slice(4, 4 + len(NAMES)), slice(4 + len(NAMES), len(COLUMNS))
_STOP_COLUMNS = ("age", *STANDSTILL_NAMES)


@dataclass(frozen=True, slots=True)
class Window:
    rows: Floats
    seconds: float
    long: bool
    centre: Floats  # of CLUES; NaN where there is nothing to tell
    low: Floats  # the middle third of each feature's residuals
    high: Floats
    filled: Floats  # for each feature, the share of a whole window that has a value
    load_range: float
    stops: int


class Remembered(Struct):
    spells: Table = Table()
    hours: Table = Table()
    stops: Table = Table()


class History:
    """Bounded: the last window's spells, then hourly means, and the last few stops."""

    def __init__(self, saved: Remembered) -> None:
        self.spells, self.hours = saved.spells.rows(COLUMNS), saved.hours.rows(COLUMNS)
        self._stops = saved.stops.rows(_STOP_COLUMNS)
        self._hour = Mean()
        self._long: list[Window] | None = None
        self._stale_hours = 0

    def save(self) -> Remembered:
        stops = Table.of(_STOP_COLUMNS, self._stops)
        return Remembered(Table.of(COLUMNS, self.spells), Table.of(COLUMNS, self.hours), stops)

    def add(self, row: Floats) -> bool:
        """Returns whether that completed an hour."""
        spells = np.concatenate((self.spells, row[None]))
        spare = spells[1:, 0].sum() - WINDOW_SECONDS
        while spare >= 0 and len(spells) > WINDOW_SPELLS:
            spells, spare = spells[1:], spare - spells[1, 0]
        self.spells = spells
        self._stops[:, 0] += row[0]
        self._hour.add(float(row[0]), row[1:])
        if self._hour.seconds < 0.99 * HOUR:
            return False
        self.hours = np.concatenate((self.hours[1 - LONG_HOURS[-1] :], self._hour.close()[None]))
        self._stale_hours += 1
        return True

    def add_stop(self, residuals: Floats) -> None:
        self._stops = np.vstack([self._stops[1 - _MOST_STOPS :], np.append(0, residuals)])

    def forget_the_past(self) -> None:
        """After a repair, earlier hours say nothing about the chiller as it is."""
        self.hours, self._stops, self._long = self.hours[:0], self._stops[:0], None

    def take_out(self, projection: Floats) -> None:
        """Remove from all residuals the part that this matrix picks out."""
        for rows in (self.spells, self.hours):
            rows[:, RESIDUAL] -= np.nan_to_num(rows[:, RESIDUAL]) @ projection
        self._stops, self._long = self._stops[:0], None

    def windows(self) -> list[Window]:
        """Shortest first. None until there is enough; the sample under way counts as the rest."""
        if len(self.spells) < LEAST_SPELLS or self.spells[:, 0].sum() < LEAST_SECONDS - 3:
            return []
        if self._long is None or self._stale_hours > _STALE_SHARE * len(self.hours):
            self._stale_hours = 0
            counts = {min(hours, len(self.hours)) for hours in LONG_HOURS}
            self._long = [
                self._window(self.hours[-count:], True)
                for count in sorted(counts)
                if count > WINDOW_SPELLS
            ]
        short = self._window(self.spells, False)
        if len(self.hours) < LONG_HOURS[0]:
            return [short, *(_with_tilts_of(short, each) for each in self._long)]
        return [short, *self._long]

    def _window(self, rows: Floats, long: bool) -> Window:
        seconds = float(rows[:, 0].sum())
        stops = self._stops[self._stops[:, 0] <= seconds, 1:]
        return summarise(rows, stops, long)


def _with_tilts_of(short: Window, long: Window) -> Window:
    """Where the load moves within the hour, a few hourly means have lost its range."""
    if short.load_range <= long.load_range:
        return long
    centre = long.centre.copy()
    centre[TILTS] = short.centre[TILTS]
    return replace(long, centre=centre, load_range=short.load_range)


def row_of(spell: Spell, found: Expectation) -> Floats:
    """A running spell's COLUMNS."""
    head = np.array((spell.row[0], spell.row[3], found.doubt, found.settled.any()))
    return np.concatenate((head, spell.row[MEASURED] - found.features, found.features))


def summarise(rows: Floats, stops: Floats, long: bool) -> Window:
    residuals, seconds = rows[:, RESIDUAL], float(rows[:, 0].sum())
    centre = np.full(len(CLUES), np.nan)
    centre[RUNNING], low, high = robust_centre(residuals)
    present = residuals == residuals
    filled = np.minimum(
        rows[:, 0].dot(present) / WINDOW_SECONDS, present.sum(axis=0) / WINDOW_SPELLS
    )
    if long:
        centre[RUNNING][present.sum(axis=0) < len(rows) / 2] = np.nan
    centre[RUNNING][~present[-1]] = np.nan
    loads = rows[:, LOAD] - rows[:, LOAD].sum() / len(rows)
    load_range = float(loads.dot(loads) / len(rows)) ** 0.5
    if load_range > LEAST_LOAD_RANGE and filled.max() >= 0.99:
        middle, third = centre[TILTED_COLUMNS], (high - low)[TILTED_COLUMNS]
        # fmin and fmax pass over NaN, and the clip keeps a start or a dip from setting the slope.
        moves = np.fmax(np.fmin(residuals[:, TILTED_COLUMNS] - middle, 3 * third), -3 * third)
        centre[TILTS] = TILT_STEP * loads.dot(moves) / loads.dot(loads) + 0 * middle
    if len(stops):
        centre[STANDING] = robust_centre(stops)[0]
    return Window(rows, seconds, long, centre, low, high, filled, load_range, len(stops))


def robust_centre(residuals: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean of the rows after clipping them to their middle third, and the clip's bounds.

    A disturbance shorter than a third of the window, such as a flow dip, cannot move it.
    """
    ordered = np.sort(residuals, axis=0)  # NaN sorts last
    count = (ordered == ordered).sum(axis=0)
    columns, third = np.arange(ordered.shape[1]), count // 3
    low, high = ordered[third, columns], ordered[count - 1 - third, columns]
    # fmin turns each NaN into `high`, which is taken off again.
    total = np.maximum(np.fmin(ordered, high), low).sum(axis=0) - (len(ordered) - count) * high
    return total / np.maximum(count, 1), low, high


def standard_error(residuals: Floats) -> Floats:
    """Of the centre, from the rows' own scatter. One stray row at either end does not count."""
    ordered, count = np.sort(residuals, axis=0), len(residuals)
    trim = (count + 1) // 5
    error: Floats = (ordered[-1 - trim] - ordered[trim]) / count**0.5
    return error
