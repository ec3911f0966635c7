"""Energy, money and savings in words. No price, no money."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from itertools import groupby

from msgspec import Struct

from chillwatch.core.energy.days import saving_across, total
from chillwatch.core.records import Day, Entry, Saving, Tariff, Waste
from chillwatch.views.times import Calendar
from chillwatch.views.wording import kwh, money, number, priced

RECENT_DAYS = 30
_SAVING_REACH_DAYS = 120  # read on either side of a note
_LATEST_DAYS = 7
WASTEFUL_PERCENT = 3.0  # a healthy month stays within this
_LEAST_HOURS = 24.0


class Noted(Struct, frozen=True):
    """A line of the service log, with the saving across it if it is a note."""

    entry: Entry
    saving: Saving | None


def _days_from(day: str, count: int) -> str:
    return (date.fromisoformat(day) + timedelta(count)).isoformat()


def recent_from(time: str) -> str:
    """The first of the RECENT_DAYS that end at a time."""
    return _days_from(Calendar().date(time), 1 - RECENT_DAYS)


def reach_of(day: str) -> tuple[str, str]:
    """The first and last of the days that a saving across this one may rest on."""
    return _days_from(day, -_SAVING_REACH_DAYS), _days_from(day, _SAVING_REACH_DAYS)


def summed(days: Sequence[Day]) -> Day | None:
    return total(days) if days else None


def latest(days: Sequence[Day], count: int = _LATEST_DAYS) -> Day | None:
    """The total of its last days of assessed running."""
    return summed([day for day in days if day.excess_percent is not None][-count:])


def by_month(days: Iterable[Day]) -> dict[date, Day]:
    months = groupby(days, lambda day: date.fromisoformat(day.date).replace(day=1))
    return {month: total(list(within)) for month, within in months}


def is_high(day: Day | None, percent: float = WASTEFUL_PERCENT) -> bool:
    if day is None or day.assessed_hours < _LEAST_HOURS:
        return False
    return (day.excess_percent or 0) >= percent


def is_wasteful(day: Day | None) -> bool:
    """High, and by more than its own interval."""
    return day is not None and is_high(day) and (day.excess_low is None or day.excess_low > 0)


def noted(entry: Entry, days: Sequence[Day], tariff: Tariff | None, calendar: Calendar) -> Noted:
    if entry.kind != "note":
        return Noted(entry, None)
    day = calendar.date(entry.time)
    first, last = reach_of(day)
    return Noted(entry, saving_across([d for d in days if first <= d.date <= last], day, tariff))


def cost(energy: float | None, tariff: Tariff | None) -> float | None:
    return energy * tariff.price_per_kwh if energy is not None and tariff else None


def tell_cost(energy: float | None, tariff: Tariff | None, *, signed: bool = False) -> str:
    price = cost(energy, tariff)
    return money(price, tariff.currency, signed=signed) if tariff and price is not None else ""


def tell_percent(day: Day) -> str:
    return "" if day.excess_percent is None else f"{number(day.excess_percent, 1, signed=True)}%"


def tell_interval(day: Day) -> str:
    if day.excess_low is None or day.excess_high is None:
        return ""
    return f"{number(day.excess_low, signed=True)} to {kwh(day.excess_high, signed=True)}"


def tell_use(day: Day, tariff: Tariff | None) -> str:
    parts = [f"{day.running_hours:,.1f} h running"]
    if day.kwh is not None:
        parts += [kwh(day.kwh), tell_cost(day.kwh, tariff)]
    if day.cop and day.kw_per_ton:
        parts.append(f"COP {day.cop:.2f} ({day.kw_per_ton:.2f} kW/ton)")
    return ", ".join(filter(None, parts))


def tell_excess(day: Day, tariff: Tariff | None) -> str:
    if day.excess_kwh is None:
        return tell_percent(day)
    amounts = kwh(day.excess_kwh, signed=True), tell_cost(day.excess_kwh, tariff, signed=True)
    told = ", ".join(filter(None, (tell_percent(day), *amounts)))
    return f"{told} (90% interval {interval})" if (interval := tell_interval(day)) else told


def tell_wasted(waste: Waste) -> str:
    return priced(waste.kwh, waste.cost, waste.currency)


def tell_waste(waste: Waste) -> str:
    a_year = priced(waste.kwh_a_year, waste.cost_a_year, waste.currency)
    return f"{tell_wasted(waste)} so far; {a_year} a year if it is not repaired"


def tell_fit(cv_rmse: float | None, nmbe: float | None) -> str:
    if cv_rmse is None or nmbe is None:
        return ""
    return f"The power model has CV(RMSE) {cv_rmse:.1f}% and NMBE {number(nmbe, 1, signed=True)}%."


def tell_saving(saving: Saving) -> str:
    hours = f"{saving.hours_before:,.0f} hours before and {saving.hours_after:,.0f} after"
    if saving.percent is None or saving.low is None or saving.high is None:
        return f"Too little data to state a saving: {hours}."
    share = f"{number(saving.percent, 1)}% (90% interval {saving.low:.1f} to {saving.high:.1f}%)"
    if saving.low > 0:
        told = f"Saved {share} at like conditions"
    elif saving.high < 0:
        told = f"Power rose: a saving of {share} at like conditions"
    else:
        told = f"No clear saving: {share} at like conditions"
    if saving.kwh_a_year is not None and not saving.low <= 0 <= saving.high:
        told += f", or {priced(saving.kwh_a_year, saving.cost_a_year, saving.currency)} a year"
    return f"{told}, from {hours}. {tell_fit(saving.cv_rmse, saving.nmbe)}".rstrip()
