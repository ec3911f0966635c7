"""The physical quantities that faults move, and how rows give them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER, Machine
from chillwatch.core.machine.scope import (
    CONDENSING,
    EVAPORATING,
    WATER_KJ_PER_LITRE_K,
    Basis,
    Readings,
    Scope,
)
from chillwatch.core.series import Floats

LEAST_DELTA_K = 0.5  # below this a delta-T is mostly sensor offset
_AIR_FLOW_EXPONENT = 0.6  # a coil's conductance goes as this power of the fans' speed
_LEAST_FAN_SPEED = 10.0  # with the fans stopped, the wind still moves some air
_LEAST_FLOW = 0.01  # a meter at zero becomes a huge residual, not an error


class Feature(NamedTuple):
    name: str
    label: str
    unit: str
    # A relative feature is held as 100 ln(value): its residual is then in percent, and so is
    # the same on a chiller of any size.
    relative: bool
    step: float  # a small change of it, in percent or kelvin
    signals: tuple[str, ...]  # all are needed, and the first is the first to suspect
    derived: bool = False  # follows from others, but is often quieter than any of them


_RISE = CONDENSER_WATER[::-1]

# "sink" is what the condenser is cooled by: entering water or outdoor air.
# fmt: off
FEATURES = (
    Feature("evaporator_delta", "chilled water delta-T", "K", True, 3, CHILLED),
    Feature("condenser_delta", "condenser water delta-T", "K", True, 3, _RISE),
    Feature("delta_ratio", "condenser-to-chilled delta-T ratio", "", True, 3, _RISE + CHILLED,
            True),
    Feature("evaporator_approach", "evaporator approach", "K", False, 0.2,
            (EVAPORATING, CHILLED[1])),
    Feature("condenser_approach", "condenser approach", "K", False, 0.2, (CONDENSING, _RISE[0])),
    Feature("discharge_temp", "discharge temperature", "degC", False, 0.7, ("discharge_temp",)),
    Feature("oil_sump_temp", "oil sump temperature", "degC", False, 0.6, ("oil_sump_temp",)),
    Feature("oil_feed_temp", "oil feed temperature", "degC", False, 0.6, ("oil_feed_temp",)),
    Feature("suction_superheat", "suction superheat", "K", False, 0.3,
            ("suction_temp", EVAPORATING)),
    Feature("subcooling", "subcooling", "K", False, 0.3, ("subcooling",)),
    Feature("liquid_approach", "liquid line above the condenser's inlet", "K", False, 0.3,
            ("subcooling", CONDENSING, "sink"), True),
    Feature("chilled_flow", "chilled water flow", "L/s", True, 3, ("chilled_water_flow",)),
    Feature("condenser_flow", "condenser water flow", "L/s", True, 3, ("condenser_water_flow",)),
    Feature("capacity", "cooling delivered", "kW", True, 3, ("chilled_water_flow", *CHILLED), True),
    Feature("discharge_superheat", "discharge superheat", "K", False, 0.6,
            ("discharge_temp", CONDENSING)),
    Feature("heat_rejected", "heat rejected", "kW", True, 3, ("condenser_water_flow", *_RISE),
            True),
    Feature("condenser_split", "condensing temperature above the condenser's inlet", "K", False,
            0.6, (CONDENSING, "sink")),
    Feature("fan_speed", "fan speed", "%", False, 4, ("fan_speed",)),
    Feature("coil_split", "condensing temperature above the air, at full fan speed", "K", False,
            0.5, (CONDENSING, "sink", "fan_speed"), True),
    Feature("power", "power for this cooling", "kW", True, 3, ("load", *CHILLED)),
)
# At standstill a healthy chiller's differences are steady, so a sensor's error shows by itself.
STANDSTILL = {
    "chilled_offset": CHILLED,
    "condenser_offset": _RISE,
    "saturation_offset": (CONDENSING, EVAPORATING),
    "evaporator_offset": (CHILLED[1], EVAPORATING),
    "sink_offset": (CONDENSING, "sink"),
}
# fmt: on
NAMES = tuple(feature.name for feature in FEATURES)
INDEX = {name: index for index, name in enumerate(NAMES)}
STEPS = np.array([feature.step for feature in FEATURES], float)
# The operating point. `load` is a logarithm; `sharing` is the other circuits' share of the load.
AXES = ("load", "sink", "leaving", "sharing")
_WHOLE_CHILLERS = ("evaporator_delta", "condenser_delta", "delta_ratio", "power")


def features_of(scope: Scope) -> tuple[str, ...]:
    lacking = set(_WHOLE_CHILLERS if scope.name else () if scope.electric else ("power",))
    if _RISE[0] in scope.signal_for:
        lacking.add("condenser_split")
    given = (f.name for f in FEATURES if scope.signal_for.keys() >= set(f.signals))
    return tuple(name for name in given if name not in lacking)


def scopes_of(machine: Machine, bases: Mapping[str, Basis] | None = None) -> list[Scope]:
    """The whole chiller comes first. `bases` has a baseline's choice for each scope's name."""
    if not machine.diagnosable:
        return []
    bases, circuits = bases or {}, machine.circuits
    if len(circuits) < 2:
        return [Scope(machine, circuits[0] if circuits else None, bases.get(""))]
    own = [Scope(machine, circuit, bases.get(circuit)) for circuit in circuits]
    return [Scope(machine, None, bases.get("")), *filter(features_of, own)]


def _percent(values: Floats, least: float = 0.0) -> Floats:
    return 100 * np.log(np.where(values > least, values, np.nan))


def measure(readings: Readings) -> dict[str, Floats]:
    """AXES and FEATURES, for running rows."""
    leaving, sink, warm = readings[CHILLED[1]], readings["sink"], readings[_RISE[0]]
    evaporating, condensing = readings[EVAPORATING], readings[CONDENSING]
    discharge, subcooling, fans = (
        readings[name] for name in ("discharge_temp", "subcooling", "fan_speed")
    )
    evaporator_delta = _percent(readings[CHILLED[0]] - leaving, LEAST_DELTA_K)
    condenser_delta = _percent(warm - readings[_RISE[1]], LEAST_DELTA_K)
    chilled_flow = _percent(np.maximum(readings["chilled_water_flow"], _LEAST_FLOW))
    condenser_flow = _percent(np.maximum(readings["condenser_water_flow"], _LEAST_FLOW))
    power, water = _percent(readings["load"]), 100 * np.log(WATER_KJ_PER_LITRE_K)
    air_flow = (np.maximum(fans, _LEAST_FAN_SPEED) / 100) ** _AIR_FLOW_EXPONENT
    return {
        "load": power / 100,
        "sink": sink,
        "leaving": leaving,
        "sharing": readings["sharing"],
        "evaporator_delta": evaporator_delta,
        "condenser_delta": condenser_delta,
        "delta_ratio": condenser_delta - evaporator_delta,
        "evaporator_approach": leaving - evaporating,
        "condenser_approach": condensing - warm,
        "discharge_temp": discharge,
        "oil_sump_temp": readings["oil_sump_temp"],
        "oil_feed_temp": readings["oil_feed_temp"],
        "suction_superheat": readings["suction_temp"] - evaporating,
        "subcooling": subcooling,
        "liquid_approach": condensing - subcooling - sink,
        "chilled_flow": chilled_flow,
        "condenser_flow": condenser_flow,
        "capacity": chilled_flow + evaporator_delta + water,
        "discharge_superheat": discharge - condensing,
        "heat_rejected": condenser_flow + condenser_delta + water,
        "condenser_split": condensing - sink,
        "fan_speed": fans,
        "coil_split": (condensing - sink) * air_flow,
        "power": power,
    }


def measure_standstill(readings: Readings) -> Floats:
    return np.column_stack([readings[a] - readings[b] for a, b in STANDSTILL.values()])
