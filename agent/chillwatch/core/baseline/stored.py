"""One chiller's healthy behaviour, as it is stored."""

import hashlib
import math
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from chillwatch.core.errors import InputError
from chillwatch.core.intake.features import AXES, FEATURES, scopes_of
from chillwatch.core.machine.description import Machine
from chillwatch.core.machine.scope import Basis
from chillwatch.core.records import rfc3339
from chillwatch.core.table import Table

FORMAT = 3
TERMS = 43  # of a surface; see `filter`
_THIN_HOURS = 100.0

_Place = Annotated[float, msgspec.Meta(ge=-500, le=500)]
_Size = Annotated[float, msgspec.Meta(ge=0, le=1e7)]
_Scale = Annotated[float, msgspec.Meta(gt=0, le=1e3)]


class Surface(Struct, frozen=True, kw_only=True):
    """The healthy values of some features over the operating point, and how well that is known."""

    cooling: str | None = None  # for power alone: the feature that stands for the cooling
    centre: tuple[_Place, _Place, _Place, _Place]
    scales: tuple[_Scale, _Scale, _Scale, _Scale]
    # A column a feature. Rows: its usual value, the filter's unit, and how far single rows and
    # whole days strayed from the surface while it was learned.
    habits: Table
    mean: Table  # a row a term
    covariance: bytes  # its lower triangle, in little-endian float32
    fit: tuple[float, float] | None = None  # for power: CV(RMSE) and NMBE while learned, in percent

    def __post_init__(self) -> None:
        names = self.habits.columns
        habits, mean = self.habits.rows(names), self.mean.rows(names)
        if (len(habits), len(mean), len(self.covariance)) != (4, TERMS, 2 * TERMS * (TERMS + 1)):
            raise ValueError("a surface does not fit its terms")
        numbers = habits, mean, np.frombuffer(self.covariance, "<f4")
        if not (all(np.isfinite(each).all() for each in numbers) and (habits[1:] > 0).all()):
            raise ValueError("a surface holds an impossible number")


class Offset(Struct, frozen=True, array_like=True):
    usual: _Place
    spread: _Size  # from stop to stop


class Part(Struct, frozen=True, kw_only=True):
    """The baseline of one scope."""

    basis: Basis
    hours: _Size
    spans: dict[str, tuple[_Place, _Place]]  # of the operating points seen, by axis
    surfaces: tuple[Surface, ...]
    standstill: dict[str, Offset] = {}
    # When it changed while it was being learned, and the feature that shows that best.
    changed: tuple[Annotated[float, msgspec.Meta(ge=-1e10, le=1e11)], str] | None = None

    def __post_init__(self) -> None:
        if not {"load", "leaving"} <= self.spans.keys() <= set(AXES):
            raise ValueError("a baseline lacks its range")

    @property
    def names(self) -> list[str]:
        return [name for surface in self.surfaces for name in surface.habits.columns]

    @property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:12]

    def describe(self) -> list[str]:
        labels = {feature.name: feature.label for feature in FEATURES}
        thin = " That is thin, so it is judged more leniently." * (self.hours < _THIN_HOURS)
        lines = [
            f"Fitted on {self.hours:.0f} steady hours.{thin}",
            f"Range: {describe_range(self.spans, self.basis.load)}.",
            f"Watches: {', '.join(label for n, label in labels.items() if n in self.names)}.",
        ]
        if self.changed:
            wall, name = self.changed
            lines.insert(
                1,
                f"The chiller changed on about {rfc3339(wall)[:10]}, most of all its "
                f"{labels.get(name, name)}. Only how it ran before then is taken as healthy. "
                "If that was a repair, fit the baseline from that date on.",
            )
        return lines


class Baseline(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    lineage: str = ""  # stays the same as it grows, and evidence against it stays valid
    conventions: dict[str, str] = {}  # see `Machine.conventions`
    parts: Annotated[dict[str, Part], msgspec.Meta(min_length=1)]  # by the scope's name

    def encode(self) -> bytes:
        return msgspec.json.encode(self)

    @property
    def bases(self) -> dict[str, Basis]:
        return {name: part.basis for name, part in self.parts.items()}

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


def with_part(baseline: Baseline | None, machine: Machine, name: str, part: Part) -> Baseline:
    if baseline is None:
        return Baseline(lineage=part.digest, conventions=machine.conventions, parts={name: part})
    conventions = machine.conventions | baseline.conventions
    parts = baseline.parts | {name: part}
    return Baseline(lineage=baseline.lineage, conventions=conventions, parts=parts)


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
    digits = 2 * (high < 10)
    loads = f"{label} {low:.{digits}f} to {high:.{digits}f}{units.get(load, '%')}"
    return ", ".join((*told, loads))
