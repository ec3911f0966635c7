"""The physical quantities that faults move, and how a sample gives them."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from chillwatch.core.machine import Machine
from chillwatch.core.refrigerants import curve

WATER_KJ_PER_LITRE_K = 4.19
_NAN = math.nan


class Feature(NamedTuple):
    name: str
    label: str
    unit: str
    # A relative feature is held as 100 ln(value): its residual is then in percent, and so is
    # the same on a chiller of any size.
    relative: bool
    # The signals to suspect when it moves. For an optional feature, any one of them provides it.
    signals: tuple[str, ...]
    optional: bool = False


_CHILLED = ("chilled_water_entering_temp", "chilled_water_leaving_temp")
_CONDENSER = ("condenser_water_entering_temp", "condenser_water_leaving_temp")
_EVAPORATING = ("evaporator_saturation_temp", "evaporator_pressure")
_CONDENSING = ("condenser_saturation_temp", "condenser_pressure")
_LIQUID = ("subcooling", "liquid_line_temp")

FEATURES = (
    Feature("evaporator_delta", "chilled water delta-T", "K", True, _CHILLED),
    Feature("condenser_delta", "condenser water delta-T", "K", True, _CONDENSER),
    Feature("delta_ratio", "condenser-to-chilled delta-T ratio", "", True, ()),
    Feature("evaporator_approach", "evaporator approach", "K", False, _EVAPORATING),
    Feature("condenser_approach", "condenser approach", "K", False, _CONDENSING),
    Feature("discharge_temp", "discharge temperature", "degC", False, ("discharge_temp",), True),
    Feature("oil_sump_temp", "oil sump temperature", "degC", False, ("oil_sump_temp",), True),
    Feature("oil_feed_temp", "oil feed temperature", "degC", False, ("oil_feed_temp",), True),
    Feature("suction_superheat", "suction superheat", "K", False, ("suction_temp",), True),
    Feature("subcooling", "subcooling", "K", False, _LIQUID, True),
    Feature("liquid_approach", "liquid line above entering water", "K", False, _LIQUID, True),
    Feature("chilled_flow", "chilled water flow", "L/s", True, ("chilled_water_flow",), True),
    Feature("condenser_flow", "condenser water flow", "L/s", True, ("condenser_water_flow",), True),
    Feature("capacity", "cooling delivered", "kW", True, ("chilled_water_flow",), True),
)
INDEX = {feature.name: index for index, feature in enumerate(FEATURES)}


def provided(signals: tuple[str, ...]) -> list[bool]:
    """Which features a chiller with these signals, and the basic set, has."""
    return [not f.optional or any(name in signals for name in f.signals) for f in FEATURES]


class Point(NamedTuple):
    """One sample's basic signals. `drive` is power or motor current, and stands for load."""

    chilled_entering: float
    chilled_leaving: float
    condenser_entering: float
    condenser_leaving: float
    evaporating: float
    condensing: float
    drive: float


class Gauges:
    """Reads points and features from the samples of a chiller that has the basic set."""

    def __init__(self, machine: Machine, drive: str | None = None) -> None:
        self.basic = (*machine.basic[:-1], drive or machine.basic[-1])
        self._pressures = [
            (index, curve(machine.refrigerant or ""))
            for index, name in enumerate(self.basic)
            if name.endswith("_pressure")
        ]

    def point(self, values: Mapping[str, float]) -> Point | None:
        """`values` holds good readings only. None if a basic signal is not among them."""
        try:
            numbers = [values[name] for name in self.basic]
        except KeyError:
            return None
        for index, saturation in self._pressures:
            numbers[index] = saturation.temperature(numbers[index])
        return Point(*numbers)


def measure(point: Point, values: Mapping[str, float]) -> list[float]:
    """The features of a steady sample, in the order of FEATURES; NaN where a sensor is absent."""
    chilled_in, chilled_out, condenser_in, condenser_out, evaporating, condensing, _ = point
    get, log = values.get, math.log
    evaporator_delta = 100 * log(chilled_in - chilled_out)
    condenser_delta = 100 * log(condenser_out - condenser_in)
    subcooling = get("subcooling", condensing - get("liquid_line_temp", _NAN))
    # max() keeps a NaN first argument. A meter at zero becomes a huge residual, not an error.
    chilled_flow = 100 * log(max(get("chilled_water_flow", _NAN), 0.01))
    return [
        evaporator_delta,
        condenser_delta,
        condenser_delta - evaporator_delta,
        chilled_out - evaporating,
        condensing - condenser_out,
        get("discharge_temp", _NAN),
        get("oil_sump_temp", _NAN),
        get("oil_feed_temp", _NAN),
        get("suction_temp", _NAN) - evaporating,
        subcooling,
        condensing - subcooling - condenser_in,
        chilled_flow,
        100 * log(max(get("condenser_water_flow", _NAN), 0.01)),
        chilled_flow + evaporator_delta + 100 * log(WATER_KJ_PER_LITRE_K),
    ]
