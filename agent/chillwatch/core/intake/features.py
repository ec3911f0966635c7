"""The physical quantities that faults move, and how a sample gives them."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

WATER_KJ_PER_LITRE_K = 4.19
LEAST_DELTA_K = 0.5  # below this a delta-T is mostly sensor offset
_AIR_FLOW_EXPONENT = 0.6  # a coil's conductance goes as this power of the fans' speed
_LEAST_FAN_SPEED = 10.0  # with the fans stopped, the wind still moves some air
_NAN = math.nan


class Feature(NamedTuple):
    name: str
    label: str
    unit: str
    # A relative feature is held as 100 ln(value): its residual is then in percent, and so is
    # the same on a chiller of any size.
    relative: bool
    signals: tuple[str, ...]  # all are needed, and the first is the first to suspect
    derived: bool = False  # follows from others, but is often quieter than any of them


_EVAPORATING, _CONDENSING = "evaporator_saturation_temp", "condenser_saturation_temp"
_RISE = CONDENSER_WATER[::-1]

# "sink" is what the condenser is cooled by: entering water or outdoor air.
# fmt: off
FEATURES = (
    Feature("evaporator_delta", "chilled water delta-T", "K", True, CHILLED),
    Feature("condenser_delta", "condenser water delta-T", "K", True, _RISE),
    Feature("delta_ratio", "condenser-to-chilled delta-T ratio", "", True, _RISE + CHILLED, True),
    Feature("evaporator_approach", "evaporator approach", "K", False, (_EVAPORATING, CHILLED[1])),
    Feature("condenser_approach", "condenser approach", "K", False, (_CONDENSING, _RISE[0])),
    Feature("discharge_temp", "discharge temperature", "degC", False, ("discharge_temp",)),
    Feature("oil_sump_temp", "oil sump temperature", "degC", False, ("oil_sump_temp",)),
    Feature("oil_feed_temp", "oil feed temperature", "degC", False, ("oil_feed_temp",)),
    Feature("suction_superheat", "suction superheat", "K", False, ("suction_temp", _EVAPORATING)),
    Feature("subcooling", "subcooling", "K", False, ("subcooling",)),
    Feature("liquid_approach", "liquid line above the condenser's inlet", "K", False,
            ("subcooling", _CONDENSING, "sink"), True),
    Feature("chilled_flow", "chilled water flow", "L/s", True, ("chilled_water_flow",)),
    Feature("condenser_flow", "condenser water flow", "L/s", True, ("condenser_water_flow",)),
    Feature("capacity", "cooling delivered", "kW", True, ("chilled_water_flow", *CHILLED), True),
    Feature("discharge_superheat", "discharge superheat", "K", False,
            ("discharge_temp", _CONDENSING)),
    Feature("heat_rejected", "heat rejected", "kW", True, ("condenser_water_flow", *_RISE), True),
    Feature("condenser_split", "condensing temperature above the condenser's inlet", "K", False,
            (_CONDENSING, "sink")),
    Feature("fan_speed", "fan speed", "%", False, ("fan_speed",)),
    Feature("coil_split", "condensing temperature above the air, at full fan speed", "K", False,
            (_CONDENSING, "sink", "fan_speed"), True),
)
# At standstill a healthy chiller's differences are steady, so a sensor's error shows by itself.
STANDSTILL = (
    Feature("chilled_offset", "chilled water delta-T at standstill", "K", False, CHILLED),
    Feature("condenser_offset", "condenser water delta-T at standstill", "K", False, _RISE),
    Feature("saturation_offset", "lift at standstill", "K", False, (_CONDENSING, _EVAPORATING)),
)
# fmt: on
NAMES = tuple(feature.name for feature in FEATURES)
STANDSTILL_NAMES = tuple(feature.name for feature in STANDSTILL)
# A sensor's error is the same at every load, and most faults are not: these also get a slope.
TILTED = (
    "evaporator_delta", "condenser_delta", "evaporator_approach", "condenser_approach",
    "condenser_split",
)  # fmt: skip
# Everything that a window tells.
CLUES = (*NAMES, *(f"{name}_tilt" for name in TILTED), *STANDSTILL_NAMES)
INDEX = {name: index for index, name in enumerate(CLUES)}
RUNNING, TILTS = slice(0, len(NAMES)), slice(len(NAMES), len(NAMES) + len(TILTED))
STANDING = slice(TILTS.stop, len(CLUES))
TILTED_COLUMNS = [INDEX[name] for name in TILTED]
# Each symptom once, for measuring how far a chiller has moved.
INDEPENDENT = np.array([not f.derived for f in FEATURES] + [False] * (len(CLUES) - len(NAMES)))


def provided(readings: Collection[str]) -> Flags:
    """Which of FEATURES these readings give."""
    flags = np.array([set(feature.signals) <= set(readings) for feature in FEATURES])
    flags[INDEX["condenser_split"]] &= _RISE[0] not in readings
    return flags


def _percent(value: float, least: float) -> float:
    return 100 * math.log(value) if value > least else _NAN


def measure(readings: Mapping[str, float]) -> list[float]:
    """FEATURES, from one scope's readings of a steady sample; NaN where one is absent."""
    get = readings.get
    leaving, sink = get(CHILLED[1], _NAN), get("sink", _NAN)
    evaporating, condensing = get(_EVAPORATING, _NAN), get(_CONDENSING, _NAN)
    discharge, subcooling = get("discharge_temp", _NAN), get("subcooling", _NAN)
    evaporator_delta = _percent(get(CHILLED[0], _NAN) - leaving, LEAST_DELTA_K)
    warm, fans = get(_RISE[0], _NAN), get("fan_speed", _NAN)
    condenser_delta = _percent(warm - get(_RISE[1], _NAN), LEAST_DELTA_K)
    # max() keeps a NaN first argument. A meter at zero becomes a huge residual, not an error.
    chilled_flow = _percent(max(get("chilled_water_flow", _NAN), 0.01), 0)
    condenser_flow = _percent(max(get("condenser_water_flow", _NAN), 0.01), 0)
    return [
        evaporator_delta,
        condenser_delta,
        condenser_delta - evaporator_delta,
        leaving - evaporating,
        condensing - warm,
        discharge,
        get("oil_sump_temp", _NAN),
        get("oil_feed_temp", _NAN),
        get("suction_temp", _NAN) - evaporating,
        subcooling,
        condensing - subcooling - sink,
        chilled_flow,
        condenser_flow,
        chilled_flow + evaporator_delta + _WATER,
        discharge - condensing,
        condenser_flow + condenser_delta + _WATER,
        condensing - sink,
        fans,
        (condensing - sink) * (max(fans, _LEAST_FAN_SPEED) / 100) ** _AIR_FLOW_EXPONENT,
    ]


def measure_standstill(readings: Mapping[str, float]) -> list[float]:
    pairs = (feature.signals for feature in STANDSTILL)
    return [readings.get(first, _NAN) - readings.get(second, _NAN) for first, second in pairs]


_WATER = _percent(WATER_KJ_PER_LITRE_K, 0)
