"""How much a chiller uses in a year, as far as that is known, and what a share of that costs."""

from typing import NamedTuple, Protocol

from chillwatch.core.records import Rate, Tariff, YearBasis

YEAR_DAYS, WEEK_DAYS = 365, 7
RECENT_DAYS = 28  # with rows: a day without any says nothing of the rate


class Recent(NamedTuple):
    """Sums over the last RECENT_DAYS."""

    kwh: float
    days: float
    running_hours: float


class Yearly(Protocol):
    @property
    def kwh_a_year(self) -> float | None: ...
    @property
    def cost_a_year(self) -> float | None: ...
    @property
    def currency(self) -> str | None: ...
    @property
    def year_basis(self) -> str | None: ...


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


def rough(estimate: float) -> str:
    """To three figures, so that it does not pass for a measurement."""
    return f"{float(f'{estimate:.3g}') + 0.0:,.{2 if 0 < abs(estimate) < 10 else 0}f}"


def tell_worth(
    kwh: float, cost: float | None, currency: str | None, *, in_full: bool = False
) -> str:
    """In money or else in kWh; `in_full`, in both."""
    energy = f"{rough(round(kwh)).removesuffix('.00')} kWh"
    if cost is None:
        return energy
    return f"{rough(cost)} {currency or ''}".rstrip() + f" ({energy})" * in_full


def rate_in_parts(rate: Yearly, *, in_full: bool = False) -> tuple[str, str]:
    """The amount, and the period that it is for."""
    share, period = period_of(rate.year_basis)
    cost = None if rate.cost_a_year is None else share * rate.cost_a_year
    return tell_worth(share * (rate.kwh_a_year or 0), cost, rate.currency, in_full=in_full), period


def tell_rate(rate: Yearly, *, in_full: bool = False) -> str:
    return " ".join(rate_in_parts(rate, in_full=in_full))
