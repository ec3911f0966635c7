"""The column map: which column of a log holds which signal, and how its times are written."""

import re
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

import msgspec
import pandas as pd

from chillwatch.core.errors import InputError, suggestion
from chillwatch.core.machine import Machine
from chillwatch.core.signals import conversion
from chillwatch.strict_toml import load_toml

SECONDS_PER = {"ms": 0.001, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}


class TimeColumn(msgspec.Struct, frozen=True):
    column: str
    clock_column: str | None = None  # the time of day, where `column` holds only the date
    elapsed: str | None = None
    format: str | None = None
    zone: str | None = None
    swapped_day_month: bool | None = None  # None: refuse a file that looks swapped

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
        if self.zone is not None:
            _zone_named(self.zone)

    @property
    def tzinfo(self) -> tzinfo | None:
        return None if self.zone is None else _zone_named(self.zone)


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
    column: str
    unit: str | None = None
    file: str | None = None  # within a folder of one file per point
    refrigerant: str | None = None


class ColumnMap(msgspec.Struct, frozen=True):
    time: TimeColumn
    signals: dict[str, SignalColumn]
    sheet: str | None = None
    refrigerant: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None


class _MapFile(msgspec.Struct):
    """The map as users write it. A `refrigerant` may also stand beside or inside the pressures."""

    time: TimeColumn
    signals: dict[str, SignalColumn | str | None]
    sheet: str | None = None
    refrigerant: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None

    def __post_init__(self) -> None:
        mistakes = []
        refrigerants = {self.refrigerant}
        if isinstance(self.signals.get("refrigerant"), str):
            refrigerants.add(str(self.signals.pop("refrigerant")))
        for name, source in self.signals.items():
            if not isinstance(source, SignalColumn):
                mistakes.append(
                    f"signals.{name}: move it above [time]"
                    if name in self.__struct_fields__
                    else f'signals.{name}: write it as {{ column = "{source}", unit = "..." }}'
                )
                continue
            refrigerants.add(source.refrigerant)
            try:
                conversion(name, source.unit)
            except ValueError as error:
                mistakes.append(f"signals.{name}: {error}")
        if not self.signals:
            mistakes.append("signals: name at least one signal")
        named = sorted(filter(None, refrigerants))
        if len(named) > 1:
            mistakes.append(f"refrigerant: given as both {named[0]!r} and {named[1]!r}")
        self.refrigerant = named[0] if named else None
        try:
            Machine(tuple(self.signals), self.refrigerant)
        except ValueError as error:
            mistakes.append(str(error))
        try:
            check_encoding(self.encoding)
        except InputError as error:
            mistakes.append(str(error))
        if mistakes:
            raise ValueError("\n".join(mistakes))


def check_encoding(name: str | None) -> None:
    try:
        "text".encode(name or "utf-8")
    except (LookupError, ValueError):
        raise InputError(f"encoding: unknown text encoding {name!r}") from None


def load_column_map(path: Path) -> ColumnMap:
    return ColumnMap(**msgspec.structs.asdict(load_toml(path, _MapFile)))
