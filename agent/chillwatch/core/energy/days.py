"""A chiller's energy by the day, and the totals of days."""

from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo

import numpy as np
from msgspec import Struct, field

from chillwatch.core.energy.use import RECENT_DAYS, YEAR_DAYS, Recent
from chillwatch.core.records import Day
from chillwatch.core.series import DAY, HOUR

INTERVAL = 1.645  # standard deviations, for 90%
KW_PER_TON = 3.5169
_MOST_SCALING = 2.0  # a day's assessed hours speak for at most this much of its running
_LONGEST_DAY_SECONDS = 3.5 * DAY  # a clock that has been behind for longer is taken to be right
_KEPT_MONTHS = 25


class _Sums(Struct):
    date: str = ""
    seconds: float = 0.0
    running_seconds: float = 0.0
    assessed_seconds: float = 0.0
    doubted_seconds: float = 0.0
    kwh: float | None = None
    running_kwh: float = 0.0
    cooling_kwh: float | None = None
    cooled_kwh: float = 0.0  # the part of `kwh` for which the cooling is known
    lift: float = 0.0  # in kelvin hours, over so many
    lift_hours: float = 0.0
    # Over the rows whose excess is known: their kWh, and then in the load's unit times hours.
    counted_kwh: float = 0.0
    load: float = 0.0
    excess: float = 0.0
    sigma: float = 0.0


AMOUNTS = _Sums.__struct_fields__[1:]


class Ledger(Struct):
    today: _Sums = field(default_factory=_Sums)
    left: _Sums = field(default_factory=_Sums)  # the day before that, in case the clock was wrong
    span: tuple[float, float] = (0.0, 0.0)  # the clock's present day, in wall time
    recent: Recent = Recent(0.0, 0.0, 0.0)  # fading
    began: str = ""
    months: dict[int, float] = {}  # kWh
    last_year_kwh: float | None = None  # once a year has been seen
    kwh: float = 0.0  # in all its life
    excess_kwh: float = 0.0  # likewise; problems take their shares of it
    baselines: int = 0

    def turn(self, wall: float, zone: tzinfo | None) -> None:
        """Begin the day that `wall` lies in. With no zone, the machine's own counts.

        A day that has been counted is not begun again. While the clock is behind, its rows count
        for the latest day.
        """
        day = datetime.fromtimestamp(wall, UTC).astimezone(zone).date()
        start, end = (datetime.combine(d, time(), zone) for d in (day, day + timedelta(1)))
        self.span, name = (start.timestamp(), end.timestamp()), day.isoformat()
        leapt = self.today.date > (day + timedelta(1)).isoformat()
        if name == self.left.date and leapt:
            self.today, self.left = self.left, _Sums()
        elif name > self.today.date or self.today.seconds > _LONGEST_DAY_SECONDS:
            self.today, self.left = _Sums(name), self.today
        elif "" < self.left.date < name and leapt:
            self.today = _Sums(name)
        else:
            return
        self.recent = Recent(*(each * (1 - 1 / RECENT_DAYS) for each in self.recent))
        self.began = min(self.began or name, name)
        self.months = dict(list(self.months.items())[-_KEPT_MONTHS:])
        self.last_year_kwh = self._year_until(day)

    def _year_until(self, day: date) -> float | None:
        """A month without rows used nothing."""
        ages = {_month(day) - month: kwh for month, kwh in self.months.items()}
        old = any(6 < age < _KEPT_MONTHS for age in ages)  # a clock that began in 1970 is no year
        if not old or (day - date.fromisoformat(self.began)).days < YEAR_DAYS:
            return None
        rest = ages.get(12, 0.0) * (1 - (day.day - 1) / 31)
        return rest + sum(kwh for age, kwh in ages.items() if 0 <= age < 12)

    def count(self, amounts: Sequence[float]) -> None:
        """Add the sums of rows, in the order of AMOUNTS."""
        kwh, month = amounts[AMOUNTS.index("kwh")], _month(date.fromisoformat(self.today.date))
        self.kwh, self.months[month] = self.kwh + kwh, self.months.get(month, 0.0) + kwh
        for name, amount in zip(AMOUNTS, amounts, strict=True):
            setattr(self.today, name, (getattr(self.today, name) or 0.0) + amount)

    def day(self, has_power: bool) -> Day:
        sums = self.today
        kwh = (sums.kwh or 0.0) if has_power else None
        share, sigma = (sums.excess / sums.load, sums.sigma / sums.load) if sums.load else (0, 0)
        covered = min(sums.running_kwh, _MOST_SCALING * sums.counted_kwh)
        cop = sums.cooling_kwh / sums.cooled_kwh if sums.cooling_kwh and sums.cooled_kwh else None
        known = covered if has_power and sums.load else None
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
            lift=round(sums.lift / sums.lift_hours, 1) if sums.lift_hours else None,
            doubted_hours=round(sums.doubted_seconds / HOUR, 2),
            baseline=self.baselines,
        )


def _month(day: date) -> int:
    return 12 * day.year + day.month


def percent_over(share: float) -> float:
    """From a share of the power drawn to percent of the power expected."""
    return 100 * share / (1 - share)


def _rounded(value: float | None, digits: int = 1) -> float | None:
    return None if value is None else round(value, digits)


def total(days: Iterable[Day]) -> Day:
    """Of a period, dated by its first day. Days share their error, so their intervals add."""
    period = list(days)

    def added(name: str, over: Sequence[Day] = period) -> float | None:
        known = [value for day in over if (value := getattr(day, name)) is not None]
        return round(sum(known), 2) if known else None

    cooled = [(d.cooling_kwh, d.cooling_kwh / d.cop) for d in period if d.cooling_kwh and d.cop]
    cop = sum(c for c, _ in cooled) / sum(kwh for _, kwh in cooled) if cooled else None
    judged = [day for day in period if day.excess_percent is not None and day.assessed_hours]
    weights = [day.assessed_kwh or day.assessed_hours for day in judged]
    share = (
        float(np.average([share_of(day) for day in judged], weights=weights)) if judged else None
    )
    return Day(
        date=period[0].date if period else "",
        running_hours=added("running_hours") or 0.0,
        assessed_hours=added("assessed_hours") or 0.0,
        kwh=added("kwh"),
        cooling_kwh=added("cooling_kwh"),
        cop=_rounded(cop, 2),
        kw_per_ton=_rounded(cop and KW_PER_TON / cop, 3),
        assessed_kwh=added("assessed_kwh", judged),
        excess_kwh=added("excess_kwh", judged),
        excess_low=added("excess_low", judged),
        excess_high=added("excess_high", judged),
        excess_percent=_rounded(share and percent_over(share)),
    )


def share_of(day: Day) -> float:
    """Its excess, as a share of the power drawn."""
    percent = day.excess_percent or 0.0
    return percent / (100 + percent)
