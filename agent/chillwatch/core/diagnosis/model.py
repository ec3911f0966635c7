"""A loaded bundle, as the diagnosis sees it, and what it can do with a machine's sensors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from chillwatch.core.decision import Thresholds
from chillwatch.core.intake.features import NAMES, Flags, Floats
from chillwatch.core.lookup import Lookup
from chillwatch.core.machine.description import CONDENSER_WATER, SATURATION, Machine
from chillwatch.core.machine.scope import Scope, scopes_of
from chillwatch.core.machine.signals import in_circuit
from chillwatch.core.noise import Noise
from chillwatch.core.records import FAULTS, Fault
from chillwatch.core.signatures import Signatures, visible

# A network's classes are "healthy", faults, these, SENSOR + a reading's name for that sensor's
# error, and "unexplained" for a change that is none of them.
MORE_FLOW = ("more_condenser_flow", "more_evaporator_flow")
SENSOR = "sensor:"
# What a severity lookup may take as inputs.
SEVERITY_INPUTS = ("size", "evidence", "uncertainty")

# Where two sensors add as much, the earlier is the easier to come by.
_WORTH_ADDING = (
    "condenser_saturation_temp", "evaporator_saturation_temp", *CONDENSER_WATER,
    "outdoor_air_temp", "liquid_line_temp", "discharge_temp", "oil_sump_temp", "suction_temp",
    "chilled_water_flow",
)  # fmt: skip


class Coverage(NamedTuple):
    diagnosable: tuple[Fault, ...]  # can be named
    noticed: tuple[Fault, ...] = ()  # show only as a loss of efficiency
    invisible: tuple[Fault, ...] = ()
    alike: tuple[tuple[Fault, Fault], ...] = ()
    best_sensor: str | None = None  # the one that would add most

    def describe(self) -> str:
        lines = [f"Can diagnose: {', '.join(self.diagnosable) or 'nothing'}."]
        if self.noticed:
            lines.append(f"Can only notice, once they cost power: {', '.join(self.noticed)}.")
        if self.invisible:
            lines.append(f"Cannot see: {', '.join(self.invisible)}.")
        lines += [f"May not tell apart: {' and '.join(pair)}." for pair in self.alike]
        if self.best_sensor:
            lines.append(f"The one sensor that would add most: {self.best_sensor}.")
        return "\n".join(lines)


@dataclass(frozen=True)
class Model:
    name: str
    digest: str
    inputs: tuple[str, ...]
    classes: tuple[str, ...]
    # (input, draw) -> the mean and standard deviation of each class over the dropout passes
    infer: Callable[[Floats, int], NDArray[np.float32]]
    severity: Lookup
    signatures: Signatures
    noise: Noise
    trained: Flags  # of CLUES: those that the network has learned to read
    thresholds: Thresholds

    def nameable(self, scope: Scope, present: Flags) -> tuple[Fault, ...]:
        """`present` flags the features that are measured."""
        present = present & self.trained[: len(NAMES)]
        unfit = set[Fault]() if _is_electric(scope) else {"excess_power"}
        if scope.name and not scope.machine.air_cooled:
            unfit.add("low_condenser_flow")  # the water is the whole chiller's
        return tuple(
            fault
            for fault in self.signatures.faults
            if fault in self.classes and fault not in unfit and visible(fault, present)
        )

    def alike(self, scope: Scope, present: Flags) -> list[tuple[Fault, Fault]]:
        faults, trained = self.nameable(scope, present), self.trained[: len(NAMES)]
        return self.signatures.alike(faults, present & trained, self.noise.drift)

    def coverage(self, machine: Machine) -> Coverage:
        scopes = scopes_of(machine)
        named, alike = self._reach(scopes)
        rest = tuple(fault for fault in FAULTS if fault not in named)
        noticed = rest if scopes and _is_electric(scopes[0]) else ()
        best = self._best_sensor(machine) if scopes else None
        return Coverage(named, noticed, () if noticed else rest, alike, best)

    def _reach(
        self, scopes: list[Scope]
    ) -> tuple[tuple[Fault, ...], tuple[tuple[Fault, Fault], ...]]:
        named = {fault for scope in scopes for fault in self.nameable(scope, scope.provided)}
        alike = (pair for scope in scopes for pair in self.alike(scope, scope.provided))
        return tuple(fault for fault in FAULTS if fault in named), tuple(dict.fromkeys(alike))

    def _best_sensor(self, machine: Machine) -> str | None:
        def worth(signals: tuple[str, ...]) -> float:
            scopes = scopes_of(replace(machine, signals=signals))
            named, alike = self._reach(scopes)
            features = sum(int(scope.provided.sum()) for scope in scopes)
            return len(named) - len(alike) / 4 + features / 100

        gains, now = {}, worth(machine.signals)
        for name in _WORTH_ADDING:
            if name in (CONDENSER_WATER if machine.air_cooled else ("outdoor_air_temp",)):
                continue
            shared = "water" in name or name == "outdoor_air_temp"
            added = [in_circuit(c, name) for c in (() if shared else machine.circuits) or (None,)]
            if not any(new in machine.signals for new in added) and not _has_pressure(
                machine, name
            ):
                gains[name] = worth((*machine.signals, *added)) - now
        best = max(gains, key=gains.__getitem__, default=None)
        return best if best and gains[best] > 0 else None


def _is_electric(scope: Scope) -> bool:
    return scope.load in ("power", "motor_current")


def _has_pressure(machine: Machine, temperature: str) -> bool:
    return any(SATURATION[name.rpartition(".")[2]] == temperature for name in machine.pressures)
