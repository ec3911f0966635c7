"""How one chiller was run, hour by hour, and what a finding about that looks like."""

from collections.abc import Iterator
from datetime import tzinfo
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from chillwatch.core.audit.surface import LEAST_HOURS, Estimate, PowerSurface
from chillwatch.core.baseline.slots import rows_of
from chillwatch.core.energy.use import YEAR_DAYS, Recent, Use, use_of
from chillwatch.core.intake.features import LEAST_DELTA_K, scopes_of
from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER, Machine
from chillwatch.core.machine.scope import WATER_KJ_PER_LITRE_K, Readings
from chillwatch.core.records import Tariff, YearBasis
from chillwatch.core.series import DAY, HOUR, Flags, Floats

Kind = Literal[
    "condenser_water",
    "chilled_water",
    "efficiency",
    "low_delta_t",
    "low_load",
    "hunting",
    "staging",
    "readings",
]
LEAST_DAYS = 7
HIGH_LOAD = 0.95  # the quantile of its hours
_SETTLED = 0.9  # of an hour
_USUAL_COP = 5.5  # only to split the condenser's heat into cooling and power
_MOST_SCATTER, _ROUGHER = {True: 8.0, False: 5.0}, 2.0  # percent, by whether cooling is metered
_EXPONENTS = (0.2, 1.7)  # of power against cooling. Beyond them, the cooling is misread.


class Cell(Struct, frozen=True):
    """Efficiency in one band of load and of lift."""

    load: float  # percent
    lift: float
    hours: float
    cop: float
    kw_per_ton: float
    like: tuple[float, float] | None  # the COP of eight in ten like machines


class Finding(Struct, kw_only=True):
    """Encoded, this is one of `findings` in `replay --summary`. Its sentences are in SI units."""

    kind: Kind
    message: str = ""  # the next five and the figure, as one text
    title: str
    seen: str
    advice: str = ""  # reads on after "Try"
    limit: str = ""  # reads on after "Check first"
    assumes: str = ""
    kwh_a_year: float | None = None  # that could be gained, with a 90% interval
    kwh_low: float | None = None
    kwh_high: float | None = None
    cost_a_year: float | None = None
    currency: str | None = None
    year_basis: YearBasis | None = None
    percent_per_kelvin: float | None = None
    cells: tuple[Cell, ...] = ()


class Bill(NamedTuple):
    kwh: float  # in the hours that were looked at
    use: Use
    tariff: Tariff | None

    def price(self, finding: Finding, kwh: Estimate) -> Finding:
        """With what that part of those kWh comes to in a year."""
        if kwh.value > 0 and self.kwh:
            rate, low, high = (
                self.use.rate(max(each, 0) / self.kwh, self.tariff)
                for each in (kwh.value, *kwh.ends)
            )
            finding.kwh_low, finding.kwh_high = low.kwh_a_year, high.kwh_a_year
            for name in rate.__struct_fields__:
                setattr(finding, name, getattr(rate, name))
        return finding


class Operation:
    """`every` has all the hours with rows. The other columns have those in which it ran."""

    def __init__(
        self, machine: Machine, every: Readings, zone: tzinfo | None, tariff: Tariff | None
    ) -> None:
        self.machine, self.zone, self.tariff = machine, zone, tariff
        self.scopes, self.every = scopes_of(machine), every
        self.days = len(np.unique(every["hour"][every["seconds"] > 0] // 24))
        self.lines = lines = (
            every if (ran := every["ran"] > 0).all() else rows_of(every, np.flatnonzero(ran))
        )
        self.hours = lines["ran"] / HOUR
        self.settled: Flags = (lines["settled"] > _SETTLED * lines["seconds"]) & (
            lines["starts"] == 0
        )
        self.readings = read = self.scopes[0].read(lines) if self.scopes else lines
        meters = self.scopes[0].terms_of("power") if self.scopes else ()
        self.kw: Floats = np.sum([lines[name] for name in meters or ("power",)], axis=0)
        self.kwh = np.nan_to_num(self.kw * self.hours)
        electric = bool(self.scopes) and self.scopes[0].electric
        self.drawn = read["load"] if electric else self.kw  # or the motor current
        self.delta = read[CHILLED[0]] - read[CHILLED[1]]
        self.rise = read[CONDENSER_WATER[1]] - read[CONDENSER_WATER[0]]
        self.lift = read["sink"] - read[CHILLED[1]]
        self.cooling = read["chilled_water_flow"] * self.delta * WATER_KJ_PER_LITRE_K
        self.rejected = read["condenser_water_flow"] * self.rise * WATER_KJ_PER_LITRE_K
        self.metered = bool((self.cooling > 0).sum() > len(self.hours) / 2)
        self.load = self.cooling if self.metered else read["load"]

    def known(self, *columns: Floats) -> Flags | None:
        """The settled hours that have all these, if there are enough."""
        hours: Flags = self.settled & np.isfinite(np.sum(columns, axis=0))
        return hours if hours.sum() >= LEAST_HOURS else None

    def tell_hours(self, chosen: Flags) -> str:
        hours = self.hours[chosen].sum()
        return f"{hours:,.0f} running hours ({hours / self.hours.sum():.0%})"

    @cached_property
    def high_load(self) -> float:
        return float(np.nanquantile(self.load[self.settled], HIGH_LOAD))

    @cached_property
    def surface(self) -> PowerSurface | None:
        """Load that a delta-T misses is put down to the lift, so the least such slope is best."""
        fits = [each for each in self._surfaces() if _EXPONENTS[0] < each.exponent < _EXPONENTS[1]]
        closest = min((each.scatter for each in fits), default=np.inf)
        fits = [each for each in fits if each.scatter < _ROUGHER * closest]
        best = min(fits, key=lambda each: each.lift_slope, default=None)
        return best if closest < _MOST_SCATTER[self.metered] else None

    def _surfaces(self) -> Iterator[PowerSurface]:
        measures = [self.cooling if self.metered else self.delta]
        if not self.metered and (hours := self.known(self.rise, self.drawn)) is not None:
            scale = (1 + _USUAL_COP) * self.drawn[hours].sum() / max(self.rise[hours].sum(), 1)
            measures.append(scale * self.rise - self.drawn)
        leaving, sharing = self.readings[CHILLED[1]], np.nan_to_num(self.readings["sharing"])
        for measure in measures:
            sound = (measure > 0) & (self.delta > LEAST_DELTA_K) & (self.drawn > 0)
            cooling = np.log(np.where(sound, measure, np.nan))
            if (used := self.known(cooling, self.lift)) is not None:
                point = np.column_stack([cooling, self.lift, leaving, sharing])
                yield PowerSurface(point, self.drawn, self.lines["hour"] // 24, used, self.metered)

    @cached_property
    def bill(self) -> Bill:
        ages = (self.every["hour"][-1] - self.lines["hour"]) * HOUR / DAY
        whole_year = np.ptp(self.every["hour"]) * HOUR / DAY >= YEAR_DAYS - 1
        days = self.every["seconds"].sum() / DAY
        recent = Recent(float(self.kwh.sum()), float(days), float(self.hours.sum()))
        last_year = float(self.kwh[ages < YEAR_DAYS].sum()) if whole_year else None
        use = use_of(recent, last_year, self.machine.running_hours_a_year)
        return Bill(recent.kwh, use, self.tariff)
