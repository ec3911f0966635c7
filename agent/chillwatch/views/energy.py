"""Energy, money and savings in words. No price, no money."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta
from itertools import groupby

from msgspec import Struct, structs

from chillwatch.core.energy.accounts import WASTEFUL_PERCENT
from chillwatch.core.energy.days import percent_over, total
from chillwatch.core.energy.savings import services
from chillwatch.core.energy.use import tell_rate, tell_worth
from chillwatch.core.machine.description import Machine
from chillwatch.core.records import Day, Entry, Saving, Tariff, Unstated, Waste
from chillwatch.views.times import LOCAL, Calendar
from chillwatch.views.wording import counted, kwh, money, number

RECENT_DAYS = 30
_LEAST_HOURS = 24.0
_MOST_OF_IT = 0.9  # of a period's energy; an excess that was measured on less says so
_ADDITIVE = [n for n in Day.__struct_fields__ if n.endswith(("hours", "kwh", "low", "high"))]
_UNSTATED: dict[Unstated, str] = {
    "before": "it had under a week of assessed running before this",
    "after": "it will be known after {} of assessed running",
    "conditions": "the weeks before and after it were not at like load and temperatures",
    "accepted": "a signal was re-zeroed at about that time, which moves the excess by itself",
    "baseline": "the baseline was replaced at about that time, which moves the excess by itself",
    "meter": "the power or the cooling may be misread; check the meter and the water sensors",
}


class Noted(Struct, frozen=True):
    """A line of the service log, with the saving across it if it is a note."""

    entry: Entry
    saving: Saving | None
    shared_with: str | None = None  # the time of the first note of its service, if that is another


def recent_from(time: str) -> str:
    """The first of the RECENT_DAYS that end at a time."""
    return (date.fromisoformat(LOCAL.date(time)) - timedelta(RECENT_DAYS - 1)).isoformat()


def summed(days: Sequence[Day]) -> Day | None:
    return total(days) if days else None


def table(days: Iterable[Day], *, monthly: bool) -> Iterator[tuple[str, str, str, Day]]:
    """Each month or day: its name, its first and last dates, and its totals."""
    for _, group in groupby(days, lambda day: day.date[: 7 if monthly else 10]):
        own = list(group)
        first = date.fromisoformat(own[0].date)
        name = f"{first:%b %Y}" if monthly else f"{first:%a} {first.day} {first:%b %Y}"
        yield name, own[0].date, own[-1].date, total(own) if monthly else own[0]


def less(day: Day, before: Day) -> Day:
    """The rest of a day, after the part that had passed."""
    rest = {
        name: value - (getattr(before, name) or 0)
        for name in _ADDITIVE
        if (value := getattr(day, name)) is not None
    }
    day = structs.replace(day, **rest)
    if day.excess_kwh is None or not day.assessed_kwh:
        return day
    return structs.replace(
        day, excess_percent=percent_over(min(day.excess_kwh / day.assessed_kwh, 0.9))
    )


def is_wasteful(day: Day) -> bool:
    """High for a day or more, and by more than its own interval."""
    high = day.assessed_hours >= _LEAST_HOURS and (day.excess_percent or 0) >= WASTEFUL_PERCENT
    return high and (day.excess_low is None or day.excess_low > 0)


def noted(
    log: Sequence[Entry],
    days: Sequence[Day],
    machine: Machine,
    tariff: Tariff | None,
    calendar: Calendar,
) -> dict[Entry, Noted]:
    """Give it a chiller's whole log and all its days, or a repair has other figures elsewhere."""
    found = {entry: Noted(entry, None) for entry in log}
    for notes, saving in services(log, days, calendar.date, tariff, machine.running_hours_a_year):
        found |= {each: Noted(each, saving, notes[0].time) for each in notes}
        found[notes[0]] = Noted(notes[0], saving)
    return found


def tell_cost(energy: float | None, tariff: Tariff | None, *, signed: bool = False) -> str:
    if energy is None or not tariff:
        return ""
    return money(energy * tariff.price_per_kwh, tariff.currency, signed=signed)


def tell_percent(day: Day) -> str:
    return "" if day.excess_percent is None else f"{number(day.excess_percent, 1, signed=True)}%"


def tell_use(day: Day, tariff: Tariff | None) -> str:
    parts = [f"{day.running_hours:,.1f} h running"]
    if day.kwh is not None:
        parts += [kwh(day.kwh), tell_cost(day.kwh, tariff)]
    if day.cop and day.kw_per_ton:
        parts.append(f"COP {day.cop:.2f} ({day.kw_per_ton:.2f} kW/ton)")
    return ", ".join(filter(None, parts))


def tell_excess(day: Day, tariff: Tariff | None) -> str:
    if day.excess_kwh is None or day.excess_percent is None:
        return tell_percent(day)
    amounts = kwh(day.excess_kwh, signed=True), tell_cost(day.excess_kwh, tariff, signed=True)
    told = ", ".join(filter(None, (tell_percent(day), *amounts)))
    if day.excess_low is not None and day.excess_high is not None:
        low, high = number(day.excess_low, signed=True), kwh(day.excess_high, signed=True)
        told += f" (90% interval {low} to {high})"
    if day.assessed_kwh is not None and day.assessed_kwh < _MOST_OF_IT * (day.kwh or 0):
        told += f", on the {kwh(day.assessed_kwh)} that could be judged"
    return told


def tell_wasted(waste: Waste) -> str:
    return tell_worth(waste.kwh, waste.cost, waste.currency, in_full=True)


def tell_saving(saving: Saving) -> str:
    hours = f"{saving.hours_before:,.0f} hours before and {saving.hours_after:,.0f} after"
    if saving.percent is None or saving.low is None or saving.high is None:
        to_go = counted(saving.days_to_go or 0, "more day")
        why = _UNSTATED[saving.unstated or "before"].format(to_go)
        if saving.unstated == "conditions" and saving.days_to_go:
            why += f"; up to {to_go} of running may bring them"
        return f"No saving is stated: {why}."
    share = f"{number(saving.percent, 1)}% (90% interval {saving.low:.1f} to {saving.high:.1f}%)"
    if saving.low > 0:
        told = f"Saved {share} at like conditions"
    elif saving.high < 0:
        told = f"Power rose: a saving of {share} at like conditions"
    else:
        told = f"No clear saving: {share} at like conditions"
    if saving.kwh_a_year is not None and not saving.low <= 0 <= saving.high:
        told += f", or {tell_rate(saving, in_full=True)}"
    return f"{told}, from {hours}."
