"""A chiller's energy by the day, and the totals and savings that follow from days."""

import math
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from statistics import fmean, stdev
from typing import NamedTuple

from msgspec import Struct, field

from chillwatch.core.records import Day, Saving, Tariff, Waste
from chillwatch.core.series import HOUR

INTERVAL = 1.645  # standard deviations, for 90%
KW_PER_TON = 3.5169
YEAR_DAYS = 365.0
_MOST_SCALING = 2.0  # a day's assessed hours speak for at most this much of its running
_COMPARED_DAYS, _LEAST_DAYS, _LEAST_DAY_HOURS = 30, 4, 2.0
_INDEPENDENT_DAYS = 3.0  # a chiller's wander lasts about this long
AMOUNTS = (
    "year_kwh", "year_days", "running_seconds", "assessed_seconds", "kwh", "running_kwh",
    "cooling_kwh", "cooled_kwh", "load", "excess", "sigma",
)  # fmt: skip


class Excess(NamedTuple):
    """As shares of the power that was drawn."""

    share: float
    sigma: float

    @property
    def stands_out(self) -> bool:
        return self.share > self.sigma


class _Sums(Struct):
    date: str = ""
    running_seconds: float = 0.0
    assessed_seconds: float = 0.0
    kwh: float | None = None
    running_kwh: float = 0.0
    cooling_kwh: float | None = None
    cooled_kwh: float = 0.0  # the part of `kwh` for which the cooling is known
    # Over the assessed rows, in the load's unit times hours.
    load: float = 0.0
    excess: float = 0.0
    sigma: float = 0.0


class Ledger(Struct):
    today: _Sums = field(default_factory=_Sums)
    span: tuple[float, float] = (0.0, 0.0)  # today's, in wall time
    # Both fade over a year, so their ratio is this chiller's own use.
    year_kwh: float = 0.0
    year_days: float = 0.0
    kwh: float = 0.0  # in all its life
    excess_kwh: float = 0.0  # likewise; problems take their shares of it

    def turn(self, wall: float, zone: tzinfo | None) -> None:
        """Begin the day that `wall` lies in. With no zone, the machine's own counts."""
        day = datetime.fromtimestamp(wall, UTC).astimezone(zone).date()
        start, end = (datetime.combine(d, time(), zone) for d in (day, day + timedelta(1)))
        self.span = start.timestamp(), end.timestamp()
        if day.isoformat() != self.today.date:
            kept = 1 - 1 / YEAR_DAYS
            self.today = _Sums(day.isoformat())
            self.year_kwh, self.year_days = self.year_kwh * kept, self.year_days * kept

    def count(self, amounts: Sequence[float]) -> None:
        """Add the sums of rows, in the order of AMOUNTS."""
        self.kwh += amounts[AMOUNTS.index("kwh")]
        for name, amount in zip(AMOUNTS, amounts, strict=True):
            owner = self if name.startswith("year") else self.today
            setattr(owner, name, (getattr(owner, name) or 0.0) + amount)

    def day(self, has_power: bool) -> Day:
        sums = self.today
        kwh = (sums.kwh or 0.0) if has_power else None
        share, sigma = (sums.excess / sums.load, sums.sigma / sums.load) if sums.load else (0, 0)
        assessed = sums.running_kwh * sums.assessed_seconds / (sums.running_seconds or 1)
        covered = min(sums.running_kwh, _MOST_SCALING * assessed) * bool(sums.load)
        cop = sums.cooling_kwh / sums.cooled_kwh if sums.cooling_kwh and sums.cooled_kwh else None
        known = None if kwh is None else covered
        return Day(
            date=sums.date,
            running_hours=round(sums.running_seconds / HOUR, 2),
            assessed_hours=round(sums.assessed_seconds / HOUR, 2),
            kwh=_rounded(kwh),
            cooling_kwh=_rounded(sums.cooling_kwh or None),
            cop=_rounded(cop, 2),
            kw_per_ton=_rounded(cop and KW_PER_TON / cop, 3),
            assessed_kwh=_rounded(known),
            excess_kwh=_rounded(known and known * share),
            excess_low=_rounded(known and known * (share - INTERVAL * sigma)),
            excess_high=_rounded(known and known * (share + INTERVAL * sigma)),
            excess_percent=round(percent_over(share), 1) if sums.load else None,
        )


def percent_over(share: float) -> float:
    """From a share of the power drawn to percent of the power expected."""
    return 100 * share / (1 - share)


def _rounded(value: float | None, digits: int = 1) -> float | None:
    return None if value is None else round(value, digits)


def _money(kwh: float, tariff: Tariff | None) -> float | None:
    return round(kwh * tariff.price_per_kwh, 2) if tariff else None


def waste_of(kwh: float, kwh_a_year: float, tariff: Tariff | None) -> Waste:
    costs = _money(kwh, tariff), _money(kwh_a_year, tariff)
    return Waste(round(kwh, 1), round(kwh_a_year), *costs, tariff.currency if tariff else None)


def saving_of(
    saved: Excess | None,
    hours: tuple[float, float],
    kwh_a_year: float | None,
    tariff: Tariff | None,
    fit: tuple[float, float] | None = None,
) -> Saving:
    """`hours` are those before and after, and `fit` is the power model's CV(RMSE) and NMBE."""
    share, margin = (saved.share, INTERVAL * saved.sigma) if saved else (0.0, 0.0)
    kwh = kwh_a_year * share if saved and kwh_a_year else None
    return Saving(
        percent=round(100 * share, 1) if saved else None,
        low=round(100 * (share - margin), 1) if saved else None,
        high=round(100 * (share + margin), 1) if saved else None,
        kwh_a_year=_rounded(kwh, 0),
        cost_a_year=kwh and _money(kwh, tariff),
        currency=tariff.currency if tariff else None,
        cv_rmse=fit[0] if fit else None,
        nmbe=fit[1] if fit else None,
        hours_before=round(hours[0], 1),
        hours_after=round(hours[1], 1),
    )


def total(days: Iterable[Day]) -> Day:
    """Of a period, dated by its first day. Days share their error, so their intervals add."""
    period = list(days)

    def added(name: str) -> float | None:
        known = [value for day in period if (value := getattr(day, name)) is not None]
        return round(sum(known), 2) if known else None

    cooled = [(d.cooling_kwh, d.cooling_kwh / d.cop) for d in period if d.cooling_kwh and d.cop]
    cop = sum(c for c, _ in cooled) / sum(kwh for _, kwh in cooled) if cooled else None
    judged = [day for day in period if day.excess_percent is not None and day.assessed_hours]
    weights = [day.assessed_kwh or day.assessed_hours for day in judged]
    share = fmean(map(_share, judged), weights) if judged else None
    return Day(
        date=period[0].date if period else "",
        running_hours=added("running_hours") or 0.0,
        assessed_hours=added("assessed_hours") or 0.0,
        kwh=added("kwh"),
        cooling_kwh=added("cooling_kwh"),
        cop=_rounded(cop, 2),
        kw_per_ton=_rounded(cop and KW_PER_TON / cop, 3),
        assessed_kwh=added("assessed_kwh"),
        excess_kwh=added("excess_kwh"),
        excess_low=added("excess_low"),
        excess_high=added("excess_high"),
        excess_percent=_rounded(share and percent_over(share)),
    )


def _share(day: Day) -> float:
    percent = day.excess_percent or 0.0
    return percent / (100 + percent)


def saving_across(days: Sequence[Day], when: str, tariff: Tariff | None) -> Saving:
    """What a service on that date saved: the month's excess before it, less the month's after.

    Both are taken against the same model at their own conditions, as in ASHRAE Guideline 14, and
    the model's CV(RMSE) and NMBE are those of its daily errors after the service.
    """
    usable = [
        d for d in days if d.excess_percent is not None and d.assessed_hours >= _LEAST_DAY_HOURS
    ]
    before = [day for day in usable if day.date < when[:10]][-_COMPARED_DAYS:]
    after = [day for day in usable if day.date > when[:10]][:_COMPARED_DAYS]
    hours = total(before).assessed_hours, total(after).assessed_hours
    if min(len(before), len(after)) < _LEAST_DAYS:
        return saving_of(None, hours, None, tariff)
    # A fault that was growing is best told by its last week.
    shares = [[_share(day) for day in side] for side in (before[-7:], after)]
    variances = (stdev(side) ** 2 * min(_INDEPENDENT_DAYS / len(side), 1) for side in shares)
    was, now = map(fmean, shares)
    saved = Excess(1 - (1 - was) / (1 - now), math.sqrt(sum(variances)))
    span = (date.fromisoformat(days[-1].date) - date.fromisoformat(days[0].date)).days + 1
    kwh = total(days).kwh
    fit = round(100 * math.sqrt(fmean(s**2 for s in shares[1])), 1), round(100 * now, 1)
    return saving_of(saved, hours, kwh and kwh / span * YEAR_DAYS, tariff, fit)
