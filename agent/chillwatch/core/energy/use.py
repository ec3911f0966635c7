"""How much a chiller uses in a year, as far as that is known, and what a share of that costs."""

from typing import NamedTuple

from chillwatch.core.records import Rate, Tariff, YearBasis

YEAR_DAYS, WEEK_DAYS = 365, 7
RECENT_DAYS = 28  # with rows: a day without any says nothing of the rate


class Recent(NamedTuple):
    """Sums over the last RECENT_DAYS."""

    kwh: float
    days: float
    running_hours: float


class Use(NamedTuple):
    kwh_a_year: float
    basis: YearBasis

    def rate(self, share: float, tariff: Tariff | None) -> Rate:
        kwh = share * self.kwh_a_year
        currency = tariff.currency if tariff else None
        return Rate(round(kwh), cost_of(kwh, tariff), currency, self.basis)


def use_of(recent: Recent, last_year_kwh: float | None, hours_a_year: float | None) -> Use:
    if hours_a_year and recent.running_hours:
        return Use(recent.kwh / recent.running_hours * hours_a_year, "running_hours")
    if last_year_kwh is not None:
        return Use(last_year_kwh, "last_year")
    return Use(recent.kwh / (recent.days or 1) * YEAR_DAYS, "recent_rate")


def cost_of(kwh: float, tariff: Tariff | None) -> float | None:
    return round(kwh * tariff.price_per_kwh, 2) if tariff else None


def period_of(basis: str | None) -> tuple[float, str]:
    """The share of a year to quote, and its name. A summer's weeks say nothing of a year."""
    if basis == "recent_rate":
        return WEEK_DAYS / YEAR_DAYS, "a week at the recent rate"
    return 1.0, "a year"
