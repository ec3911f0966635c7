"""One chiller's healthy behaviour, as it is stored.

For each scope there is a list of zones. A zone is a range of operating points, with each feature as
a quadratic over it. Seasons and new sensors add zones; where two overlap the older one counts.
"""

import hashlib
import math
from typing import Annotated

import msgspec
from msgspec.structs import astuple

from chillwatch.core.errors import InputError
from chillwatch.core.intake.features import FEATURES
from chillwatch.core.intake.quality import HOUR
from chillwatch.core.machine.description import Machine
from chillwatch.core.machine.scope import AXES, Basis, scopes_of
from chillwatch.core.table import Table

FORMAT = 2
MOST_ZONES = 40
FOUNDED_HOURS = 240.0  # a later zone with fewer is still being learned, and is judged leniently
_THIN_HOURS = 100.0

# Steps along AXES that matter about equally.
SCALES = (3.0, 5.0, 0.3, 0.3)
TERMS = (
    "1", "leaving", "sink", "load", "leaving*leaving", "sink*sink", "load*load", "leaving*sink",
    "leaving*load", "sink*load", "sharing", "sharing*sharing", "sharing*load",
)  # fmt: skip

_Place = Annotated[float, msgspec.Meta(ge=-500, le=500)]
_Term = Annotated[float, msgspec.Meta(ge=-1e5, le=1e5)]
_Size = Annotated[float, msgspec.Meta(ge=0, le=1e7)]


class Span(msgspec.Struct, frozen=True, array_like=True):
    low: _Place
    middle: _Place
    high: _Place


class Zone(msgspec.Struct, frozen=True, kw_only=True):
    hours: _Size
    axes: dict[str, Span]  # it does not depend on any other
    terms: tuple[str, ...]
    # A point is inside where also |leverage @ terms| is at most 1. That excludes corners never
    # visited, such as full load on cold condenser water.
    leverage: tuple[tuple[_Term, ...], ...]
    curves: dict[str, tuple[_Term, ...]]
    spells: Table  # a sample of what it was fitted on, which later zones lean on

    def __post_init__(self) -> None:
        rows = (*self.leverage, *self.curves.values())
        if not (0 < len(self.leverage) == len(self.terms) and any(self.leverage[0])):
            raise ValueError("a zone's leverage does not fit its terms")
        if not set(self.terms) <= set(TERMS) or any(len(row) != len(self.terms) for row in rows):
            raise ValueError("a zone's curves do not fit its terms")
        if not (
            {"leaving", "load"} <= set(self.axes) <= set(AXES) and self.curves and self.spells.cells
        ):
            raise ValueError("a zone lacks its range, its curves or its spells")


class Offset(msgspec.Struct, frozen=True, array_like=True):
    usual: _Place
    spread: _Size  # from stop to stop


class Part(msgspec.Struct, frozen=True, kw_only=True):
    """The baseline of one scope."""

    basis: Basis
    zones: Annotated[tuple[Zone, ...], msgspec.Meta(min_length=1, max_length=MOST_ZONES)]
    spread: dict[str, _Size]  # of a healthy window's centre about the curves
    standstill: dict[str, Offset] = {}

    @property
    def hours(self) -> float:
        return sum(zone.hours for zone in self.zones)

    def describe(self) -> list[str]:
        spans: dict[str, tuple[float, float]] = {}
        for zone in self.zones:
            for axis, span in zone.axes.items():
                low, high = spans.get(axis, (span.low, span.high))
                spans[axis] = min(low, span.low), max(high, span.high)
        first = self.zones[0].hours
        grown = f", and {self.hours - first:.0f} more since" * (len(self.zones) > 1)
        thin = " That is thin, so it is judged more leniently." * (first < _THIN_HOURS)
        return [
            f"Fitted on {first:.0f} steady hours{grown}.{thin}",
            f"Range: {describe_range(spans, self.basis.load)}.",
            f"Watches: {', '.join(f.label for f in FEATURES if f.name in self.spread)}.",
        ]


class Baseline(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    lineage: str = ""  # stays the same as it grows, and evidence against it stays valid
    conventions: dict[str, str] = {}  # see `Machine.conventions`
    parts: Annotated[dict[str, Part], msgspec.Meta(min_length=1)]  # by the scope's name

    def encode(self) -> bytes:
        return msgspec.json.encode(self)

    @classmethod
    def decode(cls, content: bytes) -> "Baseline":
        from chillwatch.core.migrations import version1

        content = content.removeprefix(b"\xef\xbb\xbf")
        try:
            version = msgspec.json.decode(content, type=version1.Versioned).format
            if version > FORMAT:
                raise InputError(f"baseline format {version} needs a newer chillwatch")
            if version == 1:
                return version1.baseline(content)
            return msgspec.json.decode(content, type=cls)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            raise InputError(f"not a chillwatch baseline: {error}") from None

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.encode()).hexdigest()[:12]

    @property
    def bases(self) -> dict[str, Basis]:
        return {name: part.basis for name, part in self.parts.items()}

    @property
    def steady_hours(self) -> float:
        return max(part.hours for part in self.parts.values())

    def describe(self) -> str:
        return "\n".join(
            f"Circuit {name}: {line}" if name else line
            for name, part in self.parts.items()
            for line in part.describe()
        )

    def check(self, machine: Machine) -> None:
        """Raises InputError unless this machine can be judged by it."""
        lacking = list(machine.lacking)
        scopes = {scope.name: scope for scope in scopes_of(machine, self.bases)}
        for name, part in self.parts.items():
            if scope := scopes.get(name):
                wanted = zip(astuple(part.basis), astuple(scope.basis), strict=True)
                lacking += [then for then, now in wanted if then and then != now]
        if lacking:
            raise InputError(f"the baseline needs {', '.join(lacking)}, which is not mapped")
        for name, now in machine.conventions.items():
            if (then := self.conventions.get(name, now)) != now:
                raise InputError(f"the baseline has {name} {then}, and now it is {now}")


def describe_range(spans: dict[str, tuple[float, float]], load: str) -> str:
    low, high = (math.exp(end) for end in spans["load"])
    units = {"power": " kW", "chilled_water_flow": " kW", "motor_current": ""}
    label = "cooling" if load == "chilled_water_flow" else load.replace("_", " ")
    temperatures = {"leaving": "leaving chilled water", "sink": "condenser inlet"}
    told = [
        f"{words} {spans[axis][0]:.1f} to {spans[axis][1]:.1f} degC"
        for axis, words in temperatures.items()
        if axis in spans
    ]
    return ", ".join((*told, f"{label} {low:.0f} to {high:.0f}{units.get(load, '%')}"))


def hours_of(seconds: float) -> float:
    return round(seconds / HOUR, 1)
