"""What a recorded service saved: a week of running before it, against a week after.

Each day's excess is taken against the same baseline at that day's own conditions, as in ASHRAE
Guideline 14. The first days that allow a figure are the ones used, so it never changes.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from statistics import fmean, variance
from typing import NamedTuple

from msgspec import structs

from chillwatch.core.energy.days import INTERVAL, share_of
from chillwatch.core.energy.use import RECENT_DAYS, WEEK_DAYS, YEAR_DAYS, Recent, Use, use_of
from chillwatch.core.records import Day, Entry, Saving, Tariff, Unstated

_LEAST_DAY_HOURS = 4.0
_MOST_DAYS = 28  # of running on each side, among which like conditions are sought
_LIKE = (0.15, 1.5)  # in ln(kW) and in kelvin of lift, beyond the other side's range
_INDEPENDENT_DAYS = 3.0  # the weather's effect lasts about this long
_WANDER = 0.019  # from one week to the next, on a real chiller that nobody has touched
_DOUBTED_SHARE = 0.25  # of the running hours
_TOO_GOOD = -0.08  # no service takes a chiller this far below its healthy power


class Service(NamedTuple):
    """Notes with under a week of running between them, whose effects cannot be told apart."""

    notes: list[Entry]
    saving: Saving


def services(
    log: Sequence[Entry],
    days: Sequence[Day],
    date_of: Callable[[str], str],
    tariff: Tariff | None,
    hours_a_year: float | None = None,
) -> Iterator[Service]:
    """From a chiller's whole service log and all its days, in order. The last day is unfinished."""
    usable = [
        day
        for day in days[:-1]
        if day.excess_percent is not None and day.assessed_hours >= _LEAST_DAY_HOURS
    ]

    def between(first: str, last: str) -> list[Day]:
        return usable[bisect_right(usable, first, key=_date) : bisect_left(usable, last, key=_date)]

    groups, dates = list[list[Entry]](), [["", ""]]
    for note in (each for each in log if each.kind == "note"):
        when = date_of(note.time)
        if not groups or len(between(dates[-1][1], when)) >= WEEK_DAYS:
            groups.append([])
            dates.append([when, when])
        groups[-1].append(note)
        dates[-1][1] = when
    dates.append(["9999", "9999"])
    accepted = [date_of(each.time) for each in log if each.kind in ("accept", "undo")]
    for number, notes in enumerate(groups):
        (_, earlier), (first, last), (later, _) = dates[number : number + 3]
        before, after = between(earlier, first)[-_MOST_DAYS:], between(last, later)[:_MOST_DAYS]
        sides = _like_weeks(before, after)
        start = sides[0][0].date if sides else before[-WEEK_DAYS:][0].date if before else first
        end = sides[1][-1].date if sides else after[-1].date if len(after) >= WEEK_DAYS else later
        span = days[bisect_left(days, start, key=_date) : bisect_right(days, end, key=_date)]
        why = _doubt(span, first, any(start <= each <= end for each in accepted))
        if sides and not why and fmean(map(share_of, sides[1])) < _TOO_GOOD:
            why = "meter"
        if sides and not why:
            use = _use(days[: bisect_left(days, first, key=_date)], first, hours_a_year)
            yield Service(notes, _saving(*sides, use, tariff))
        else:
            yield Service(notes, _unstated(why, before, after))


def _date(day: Day) -> str:
    return day.date


def _like_weeks(before: list[Day], after: list[Day]) -> tuple[list[Day], list[Day]] | None:
    for count in range(WEEK_DAYS, len(after) + 1):
        old, new = _like(before, after[:count]), _like(after[:count], before)
        if min(len(old), len(new)) >= WEEK_DAYS:
            return old[-WEEK_DAYS:], new[:WEEK_DAYS]  # a growing fault is best told by its last
    return None


def _conditions(day: Day) -> tuple[float | None, float | None]:
    """The power that it would have drawn if healthy, and the lift."""
    healthy = (day.kwh or 0) / (day.running_hours or 1) * (1 - share_of(day))
    return math.log(healthy) if healthy > 0 else None, day.lift


def _like(days: list[Day], others: list[Day]) -> list[Day]:
    for axis, margin in enumerate(_LIKE):
        if seen := [at for each in others if (at := _conditions(each)[axis]) is not None]:
            low, high = min(seen) - margin, max(seen) + margin
            days = [d for d in days if (at := _conditions(d)[axis]) is None or low <= at <= high]
    return days


def _doubt(span: Sequence[Day], first: str, accepted: bool) -> Unstated | None:
    """Why a change of the excess over these days would not be the service's doing."""
    if accepted:
        return "accepted"
    if len({day.baseline for day in span} - {None}) > 1:
        return "baseline"
    for side in ([d for d in span if d.date < first], [d for d in span if d.date > first]):
        hours = sum(day.running_hours for day in side)
        if sum(day.doubted_hours or 0 for day in side) > _DOUBTED_SHARE * hours:
            return "meter"
    return None


def _hours(days: Sequence[Day]) -> float:
    return round(sum(day.assessed_hours for day in days), 1)


def _unstated(why: Unstated | None, before: list[Day], after: list[Day]) -> Saving:
    lacking = WEEK_DAYS - len(after)
    why = why or ("before" if len(before) < WEEK_DAYS else "after" if lacking > 0 else "conditions")
    waits = {"after": lacking, "conditions": _MOST_DAYS - len(after)}
    return Saving(
        hours_before=_hours(before),
        hours_after=_hours(after),
        unstated=why,
        days_to_go=waits.get(why),
    )


def _use(past: Sequence[Day], until: str, hours_a_year: float | None) -> Use | None:
    metered = [day for day in past if day.kwh is not None]
    if not (recent := metered[-RECENT_DAYS:]):
        return None
    year_ago = (date.fromisoformat(until) - timedelta(YEAR_DAYS)).isoformat()
    year = sum(day.kwh or 0 for day in metered if day.date >= year_ago)
    sums = sum(day.kwh or 0 for day in recent), len(recent), sum(d.running_hours for d in recent)
    return use_of(Recent(*sums), year if metered[0].date <= year_ago else None, hours_a_year)


def _saving(before: list[Day], after: list[Day], use: Use | None, tariff: Tariff | None) -> Saving:
    was, now = ([share_of(day) for day in side] for side in (before, after))
    share = 1 - (1 - fmean(was)) / (1 - fmean(now))
    noise = (variance(was) + variance(now)) * _INDEPENDENT_DAYS / WEEK_DAYS
    margin = INTERVAL * math.sqrt(noise + _WANDER**2)
    return Saving(
        percent=round(100 * share, 1),
        low=round(100 * (share - margin), 1),
        high=round(100 * (share + margin), 1),
        cv_rmse=round(100 * math.sqrt(fmean(each**2 for each in now)), 1),
        nmbe=round(100 * fmean(now), 1),
        hours_before=_hours(before),
        hours_after=_hours(after),
        **(structs.asdict(use.rate(share, tariff)) if use else {}),
    )
