"""The column map: which column of a log holds which signal, and how its times are written."""

import math
import re
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Annotated, Literal, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import msgspec
import pandas as pd

from chillwatch.core.errors import InputError, suggestion
from chillwatch.core.machine import description as machine
from chillwatch.core.machine.description import Machine
from chillwatch.core.machine.signals import conversion, in_circuit
from chillwatch.core.records import Tariff
from chillwatch.strict_toml import load_toml

SECONDS_PER = {"ms": 0.001, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}


class TimeColumn(msgspec.Struct, dict=True):
    column: str
    clock_column: str | None = None  # the time of day, where `column` holds only the date
    elapsed: str | None = None
    format: str | None = None
    zone: str | None = None
    swapped_day_month: bool | None = None  # None: refuse a file that looks swapped
    repeats: Literal["first"] | None = None  # None: refuse repeated times that disagree

    def __post_init__(self) -> None:
        if self.elapsed is not None and self.elapsed not in SECONDS_PER:
            hint = suggestion(self.elapsed, SECONDS_PER)
            raise ValueError(f"elapsed: {self.elapsed!r} is not a unit of time{hint}")
        if self.elapsed and (self.format or self.clock_column or self.swapped_day_month):
            raise ValueError("elapsed times take no format, clock_column or swapped_day_month")
        if self.format not in (None, "%s"):
            try:
                pd.to_datetime(["?"], format=self.format, errors="coerce")
                if "%" not in str(self.format):
                    raise ValueError("it has no % codes")
            except (ValueError, re.error) as error:
                raise ValueError(f'format: {error}; write it like "%d/%m/%Y %H:%M"') from None
        self.tzinfo = None if self.zone is None else _zone_named(self.zone)


def _zone_named(name: str) -> tzinfo:
    try:
        if name.startswith(("+", "-")):
            return datetime.strptime(name, "%z").tzinfo or UTC
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = suggestion(name, available_timezones())
        if "did you mean" not in hint:
            hint = '; use a name such as "Europe/Berlin" or an offset such as "+05:30"'
        raise ValueError(f"zone: unknown zone {name!r}{hint}") from None


class SignalColumn(msgspec.Struct, frozen=True):
    column: str | Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]  # several are added up
    unit: str | None = None
    scale: float = 1.0
    file: str | None = None  # within a folder of one file per point
    on_change: bool | None = None  # None: told from its times
    refrigerant: str | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,) if isinstance(self.column, str) else self.column

    def __post_init__(self) -> None:
        if not self.scale or not math.isfinite(self.scale):
            raise ValueError("scale must be a number other than 0")
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("a column is listed twice")


class Term(NamedTuple):
    """One column of a signal, which is the sum of its terms."""

    signal: str
    column: str
    source: SignalColumn


class ColumnMap(msgspec.Struct, dict=True):
    """The map as users write it. `sources`, `terms`, `machine` and `tariff` follow from it."""

    time: TimeColumn
    signals: dict[str, SignalColumn | str | None]
    circuits: dict[str, dict[str, SignalColumn | str | None]] = {}
    where: dict[str, str | int] = {}  # only rows with this cell in this column are read
    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    refrigerant: str | None = None
    name: machine.Name | None = None
    condenser: machine.Condenser | None = None
    compressor: machine.Compressor | None = None
    expansion: machine.Expansion | None = None
    capacity: machine.Capacity | None = None
    altitude: machine.Altitude | None = None
    running_hours_a_year: machine.HoursAYear | None = None
    rated_cop: machine.Cop | None = None
    design_delta_t: machine.DeltaT | None = None
    price_per_kwh: float | None = None
    currency: str | None = None

    def __post_init__(self) -> None:
        mistakes, refrigerants, sources = [], {self.refrigerant}, dict[str, SignalColumn]()
        for circuit, table in [(None, self.signals), *self.circuits.items()]:
            for key, source in table.items():
                place = f"signals.{key}" if circuit is None else f"circuits.{circuit}.{key}"
                if isinstance(source, SignalColumn):
                    sources[in_circuit(circuit, key)] = source
                    refrigerants.add(source.refrigerant)
                    try:
                        conversion(in_circuit(circuit, key), source.unit)
                    except ValueError as error:
                        mistakes.append(f"{place}: {error}")
                elif key == "refrigerant":
                    refrigerants.add(source)
                elif key in self.__struct_fields__:
                    mistakes.append(f"{place}: move it above [time]")
                else:
                    mistakes.append(f'{place}: write it as {{ column = "{source}", unit = "..." }}')
        named = sorted(filter(None, refrigerants))
        if len(named) > 1:
            mistakes.append(f"refrigerant: given as both {named[0]!r} and {named[1]!r}")
        self.refrigerant = named[0] if named else None
        if mistakes or not sources:
            raise ValueError("\n".join(mistakes) or "signals: name at least one signal")
        check_encoding(self.encoding)
        self.sources = sources
        self.terms = [Term(name, c, s) for name, s in sources.items() for c in s.columns]
        self.machine = Machine.of(self, {name: source.unit for name, source in sources.items()})
        self.tariff = tariff_of(self.price_per_kwh, self.currency)


def tariff_of(price: float | None, currency: str | None) -> Tariff | None:
    if price is not None and not 0 < price < math.inf:
        raise InputError(f"the price of a kWh must be a number above 0, not {price}")
    if currency and not (currency.isprintable() and len(currency) <= 10):
        raise InputError(f'the currency must be a short name, such as "EUR", not {currency!r}')
    return None if price is None else Tariff(price, currency or "")


def check_encoding(name: str | None) -> None:
    try:
        "text".encode(name or "utf-8")
    except (LookupError, ValueError):
        raise InputError(f"encoding: unknown text encoding {name!r}") from None


def load_column_map(path: Path) -> ColumnMap:
    return load_toml(path, ColumnMap)
