"""What physics allows: the faults that a machine can have, and that its sensors can show."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from chillwatch.core.diagnosis.model import Model
from chillwatch.core.intake.features import features_of, scopes_of
from chillwatch.core.machine.description import CONDENSER_WATER, SATURATION, Machine
from chillwatch.core.machine.scope import Scope
from chillwatch.core.machine.signals import in_circuit
from chillwatch.core.records import FAULTS, Fault
from chillwatch.core.series import Flags, Floats

_HOTTER = {"condenser_approach": 1, "condenser_split": 1, "coil_split": 1}
# A fault is named only where one of these is measured, and has moved this way. Without an oil
# temperature, for one, excess oil is a bare loss of efficiency, which has many causes.
SHOWN_BY: dict[Fault, dict[str, int]] = {
    "low_condenser_flow": {
        "condenser_delta": 1, "condenser_flow": -1, "condenser_split": 1, "coil_split": 1,
    },
    "low_evaporator_flow": {"evaporator_delta": 1, "chilled_flow": -1},
    "refrigerant_leak": {
        "condenser_approach": -1, "condenser_split": -1, "evaporator_approach": 1, "subcooling": -1,
    },
    "refrigerant_overcharge": _HOTTER | {"subcooling": 1},
    "condenser_fouling": _HOTTER,
    "non_condensables": _HOTTER,
    "excess_oil": {"oil_sump_temp": 1, "oil_feed_temp": 1},
    "evaporator_fouling": {"evaporator_approach": 1},
    "liquid_line_restriction": {"evaporator_approach": 1},
    "excess_power": {"power": 1},
}  # fmt: skip
# Where there is a meter, it has the last word on a flow.
METERS: dict[Fault, str] = {
    "low_condenser_flow": "condenser_flow",
    "low_evaporator_flow": "chilled_flow",
}
# Faults that look alike without any of these features.
_PARTED_BY: dict[tuple[Fault, Fault], tuple[str, ...]] = {
    ("low_condenser_flow", "condenser_fouling"): ("condenser_delta", "condenser_flow"),
    ("refrigerant_leak", "evaporator_fouling"): (
        "discharge_superheat", "suction_superheat", "subcooling",
    ),
    ("refrigerant_leak", "liquid_line_restriction"): ("subcooling",),
    ("refrigerant_overcharge", "condenser_fouling"): ("subcooling",),
    ("refrigerant_overcharge", "non_condensables"): ("subcooling",),
}  # fmt: skip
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


def ruled_out(scope: Scope) -> set[Fault]:
    """Water is the whole chiller's, and so is power with one meter. A float has no liquid line."""
    faults: set[Fault] = (
        {"liquid_line_restriction"} if scope.machine.expansion == "float" else set()
    )
    if scope.name:
        faults |= set() if scope.own_meter else {"excess_power"}
        faults |= {"low_evaporator_flow"} if scope.machine.air_cooled else METERS.keys()
    return faults


def nameable(scope: Scope, features: Collection[str]) -> list[Fault]:
    unfit = ruled_out(scope)
    return [f for f in FAULTS if f not in unfit and not SHOWN_BY[f].keys().isdisjoint(features)]


@cache
def _signs(names: tuple[str, ...], unfit: frozenset[Fault]) -> Floats:
    signs = np.array([[SHOWN_BY[fault].get(name, 0) for fault in FAULTS] for name in names])
    return np.asarray(signs.reshape(-1, len(FAULTS)) * [fault not in unfit for fault in FAULTS])


def possible(scope: Scope, names: Sequence[str], levels: Floats, present: Flags) -> Flags:
    """A column for each of FAULTS: whether each row's levels of these features allow its name."""
    signs = _signs(tuple(names), frozenset(ruled_out(scope)))
    levels = levels * present
    allowed: Flags = (levels > 0) @ (signs > 0) | (levels < 0) @ (signs < 0)
    for fault, meter in METERS.items():
        if meter in names:
            column = names.index(meter)
            allowed[:, FAULTS.index(fault)] &= ~present[:, column] | (levels[:, column] < 0)
    return allowed


def coverage(model: Model, machine: Machine) -> Coverage:
    scopes = scopes_of(machine)
    named, alike = _reach(model, machine)
    rest = tuple(fault for fault in FAULTS if fault not in named)
    noticed = rest if scopes and scopes[0].electric else ()
    best = _best_sensor(model, machine) if scopes else None
    return Coverage(named, noticed, () if noticed else rest, alike, best)


def _reach(
    model: Model, machine: Machine
) -> tuple[tuple[Fault, ...], tuple[tuple[Fault, Fault], ...]]:
    named, alike = set[Fault](), list[tuple[Fault, Fault]]()
    for scope in scopes_of(machine):
        features = features_of(scope)
        named |= (faults := {f for f in nameable(scope, features) if f in model.classes})
        alike += [
            p for p, by in _PARTED_BY.items() if faults >= set(p) and set(by).isdisjoint(features)
        ]
    return tuple(fault for fault in FAULTS if fault in named), tuple(dict.fromkeys(alike))


def _best_sensor(model: Model, machine: Machine) -> str | None:
    def worth(signals: tuple[str, ...]) -> float:
        named, alike = _reach(model, replace(machine, signals=signals))
        features = sum(
            len(features_of(each)) for each in scopes_of(replace(machine, signals=signals))
        )
        return len(named) - len(alike) / 4 + features / 100

    now, gains = worth(machine.signals), {}
    stood_in = {SATURATION[name.rpartition(".")[2]] for name in machine.pressures}
    for name in _WORTH_ADDING:
        if name in (*(CONDENSER_WATER if machine.air_cooled else ["outdoor_air_temp"]), *stood_in):
            continue
        shared = "water" in name or name == "outdoor_air_temp"
        added = [in_circuit(each, name) for each in (() if shared else machine.circuits) or (None,)]
        if not any(new in machine.signals for new in added):
            gains[name] = worth((*machine.signals, *added)) - now
    best = max(gains, key=gains.__getitem__, default=None)
    return best if best and gains[best] > 0 else None
