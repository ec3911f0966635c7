"""From the clock on the wall to UTC: offsets, abbreviations and daylight saving."""

from collections.abc import Collection
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from chillwatch.core.errors import InputError
from chillwatch.core.series import HOUR
from chillwatch_tools.logs.sheet import Floats, Mask
from chillwatch_tools.logs.stamps import DAY

_UNIVERSAL = {"Z": 0.0, "UTC": 0.0, "UT": 0.0, "GMT": 0.0}
_SUNDAY, _CHANGING_MONTHS = 6, (3, 4, 9, 10, 11)
_SHORTEST_WINTER = 100 * DAY  # an hour that is missing sooner is a gap in the log

Changes = set[tuple[float, bool]]


def abbreviation_offsets(
    where: str,
    names: Collection[str],
    years: Collection[int],
    zone: tzinfo | None,
    notes: list[str],
) -> dict[str, float]:
    """Return the seconds east of UTC for each abbreviation, or NaN to leave it to `zone`."""
    wanted = {name.upper() for name in names} - set(_UNIVERSAL)
    meanings = _meanings([zone], wanted, years) if zone and wanted else set()
    if wanted and not meanings:
        meanings = _meanings(list(map(ZoneInfo, available_timezones())), wanted, years)
    listed = " and ".join(sorted(wanted))
    if len(meanings) == 1 or not wanted:
        offsets = dict(meanings.pop()) if wanted else {}
    elif zone and not meanings:
        offsets = dict.fromkeys(wanted, np.nan)
    elif zone:
        raise InputError(f"{where}: {listed} is not a time of zone {zone} in the column map")
    elif len(wanted) > 1 and not meanings:
        raise InputError(f'{where}: unknown zones {listed}; add zone = "Area/City" under [time]')
    else:
        # Whichever zone is meant, summer time is still the same step ahead of winter time.
        any_meaning = dict(min(meanings)) if meanings else dict.fromkeys(wanted, 0.0)
        offsets = {name: east - min(any_meaning.values()) for name, east in any_meaning.items()}
        notes.append(
            f"{listed} names no single zone, so the log's own clock is shown as UTC; for true "
            'times add zone = "Area/City" under [time] in the column map'
        )
    return {name: (_UNIVERSAL | offsets)[name.upper()] for name in names}


def _meanings(
    zones: list[tzinfo], wanted: set[str], years: Collection[int]
) -> set[tuple[tuple[str, float], ...]]:
    """Return the distinct offsets given to `wanted` by the zones that use them all."""
    found = set()
    for zone in zones:
        seasons = (datetime(year, month, 15, tzinfo=zone) for year in years for month in (1, 7))
        used = {
            at.tzname(): east.total_seconds()
            for at in seasons
            if (east := at.utcoffset()) is not None
        }
        if wanted <= used.keys():
            found.add(tuple((name, used[name]) for name in sorted(wanted)))
    return found


def zone_offsets(clock: Floats, zone: tzinfo) -> tuple[Floats, Floats]:
    """Return the seconds east of UTC at each clock time's first and second coming.

    They differ in the hour that autumn repeats, and are NaN in the hour that spring skips.
    """
    minutes, inverse = np.unique(np.floor(clock / 60) * 60, return_inverse=True)
    local = pd.DatetimeIndex(minutes.astype("int64").astype("datetime64[s]"))
    offsets = []
    for is_summer in (True, False):
        aware = local.tz_localize(zone, ambiguous=np.full(len(local), is_summer), nonexistent="NaT")
        offsets.append((local - aware.tz_convert(None)).total_seconds().to_numpy())
    return np.maximum(*offsets)[inverse], np.minimum(*offsets)[inverse]


def second_comings(clock: Floats, log_start: float) -> tuple[Mask, Mask]:
    """Tell the two passes through repeated hours apart, by the order of their rows.

    `clock` holds only such rows, oldest first. Returns those of a second pass, and those that
    cannot be told because the rows are in no order.
    """
    second, untold = np.zeros(len(clock), dtype=bool), np.zeros(len(clock), dtype=bool)
    nights = np.round(clock / DAY)
    for night in np.unique(nights):
        rows = np.flatnonzero(nights == night)
        steps = np.diff(clock[rows])
        back = np.flatnonzero(steps < 0)
        if len(back) > 1:
            untold[rows] = True
        elif len(back):
            second[rows[back[0] + 1 :]] = True
        elif 3 * np.count_nonzero(steps == 0) >= len(rows):  # hourly, or sorted by the clock
            second[rows[1:][steps == 0]] = True
        elif clock[rows[0]] == log_start:  # a log that began in the first pass would repeat
            second[rows] = True
    return second, untold


def clock_changes(clock: Floats) -> Changes:
    """In rows of a log with no zone, oldest first: each hour that daylight saving repeats or skips.

    Returns its start, and whether it is repeated. Only a step of one hour, early on a Sunday in
    spring or autumn, is taken for one.
    """
    steps = np.diff(clock)
    if not (steps > 0).any() or (usual := np.median(steps[steps > 0])) > HOUR:
        return set()
    changes = set()
    for row in np.flatnonzero(np.abs(np.abs(steps - usual) - HOUR) < usual / 2).tolist():
        repeated, hour = bool(steps[row] < usual), clock[row + 1] // HOUR * HOUR
        at = datetime.fromtimestamp(hour, UTC)
        alone = (steps[max(row - 3, 0) : row + 4] <= 0).sum() <= repeated
        if alone and at.weekday() == _SUNDAY and at.hour <= 4 and at.month in _CHANGING_MONTHS:
            changes.add((hour if repeated else hour - HOUR, repeated))
    return changes


def found_offsets(clock: Floats, changes: Changes) -> tuple[Floats, Floats]:
    """As `zone_offsets`. The log's clock is taken as UTC, but an hour on through each winter."""
    first, later = np.zeros((2, len(clock)))
    for hour in (hour for hour, repeated in changes if repeated):
        ends = (then for then, _ in changes if then > hour + _SHORTEST_WINTER)
        winter = (clock >= hour) & (clock < min(ends, default=np.inf))
        later[winter], first[winter & (clock >= hour + HOUR)] = -HOUR, -HOUR
    return first, later
