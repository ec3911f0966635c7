"""What any chiller's readings are, healthy or not. Outside these, suspect the map first."""

from typing import NamedTuple

from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER

CHILLED_IN, CHILLED_OUT = CHILLED
COOLING_IN, COOLING_OUT = CONDENSER_WATER
EVAPORATING, CONDENSING = "evaporator_saturation_temp", "condenser_saturation_temp"
OUTDOORS = "outdoor_air_temp"


class Band(NamedTuple):
    """Outside `low` to `high` is odd. Inside, nearness to `typical` only breaks ties."""

    low: float
    high: float
    typical: float = 0.0
    spread: float = float("inf")


# Running or stopped. These are tighter than the daemon's plausibility limits.
ALONE = {
    CHILLED_IN: Band(-12, 38, 13, 5),
    CHILLED_OUT: Band(-15, 36, 9, 5),
    COOLING_IN: Band(4, 50, 25, 7),
    COOLING_OUT: Band(4, 58, 28, 7),
    EVAPORATING: Band(-20, 38, 7, 6),
    CONDENSING: Band(3.9, 62, 29, 8),
    OUTDOORS: Band(-40, 52, 18, 12),
    "chilled_water_setpoint": Band(-15, 25, 7, 3),
    "discharge_temp": Band(8, 115, 45, 15),
    "oil_sump_temp": Band(10, 90, 48, 10),
    "oil_feed_temp": Band(8, 80, 42, 10),
    "suction_temp": Band(-20, 45, 9, 8),
    "liquid_line_temp": Band(3, 60, 26, 8),
    "subcooling": Band(-12, 22, 3, 4),
    "power": Band(-2, 6000),
    "motor_current": Band(-2, 4000),
    "chilled_water_flow": Band(-2, 1500),
    "condenser_water_flow": Band(-2, 2000),
}
# An air-cooled machine stands in the weather, and condenses hotter.
ALONE_OUTDOORS = ALONE | {
    EVAPORATING: Band(-30, 48, 5, 6),
    CONDENSING: Band(-20, 70, 38, 10),
    "discharge_temp": Band(-10, 130, 65, 18),
    "oil_sump_temp": Band(-10, 100, 48, 12),
    "oil_feed_temp": Band(-10, 100, 48, 12),
    "suction_temp": Band(-30, 52, 10, 8),
    "liquid_line_temp": Band(-20, 66, 32, 10),
}

# The first signal minus the second, in K.
RUNNING_GAPS = {
    (CHILLED_IN, CHILLED_OUT): Band(-0.7, 15, 4.5, 2.5),
    (COOLING_OUT, COOLING_IN): Band(-0.7, 15, 4, 2.5),
    (COOLING_OUT, CHILLED_OUT): Band(-3, 55),
    (CHILLED_OUT, EVAPORATING): Band(-3, 12, 2, 2),
    (CONDENSING, COOLING_OUT): Band(-3, 16, 2, 2.5),
    (CONDENSING, EVAPORATING): Band(0, 70),
    ("discharge_temp", CONDENSING): Band(-8, 55, 15, 12),
    ("suction_temp", EVAPORATING): Band(-5, 22, 3, 4),
    (CONDENSING, "liquid_line_temp"): Band(-4, 22, 3, 4),
}
# In winter the fans are slowed to hold the condenser far above the air.
RUNNING_GAPS_OUTDOORS = RUNNING_GAPS | {(CONDENSING, OUTDOORS): Band(-2, 60, 14, 7)}
# Gauge for absolute moves an approach by only 4 to 9 K, so those from pressures are held closer,
# where the machine may have a flooded evaporator.
PRESSURE_GAPS = {
    (CHILLED_OUT, EVAPORATING): Band(-2.5, 7.5, 2, 2),
    (CONDENSING, COOLING_OUT): Band(-1.5, 16, 2, 2.5),
}
STOPPED_GAPS = {
    (CHILLED_IN, CHILLED_OUT): Band(-13, 15, 0, 4),
    (COOLING_OUT, COOLING_IN): Band(-15, 15, 0, 4),
}

EFFICIENCY = Band(1.1, 19, 5.5, 3)  # cooling over power
HEAT_BALANCE = Band(0.3, 3.5, 1.2, 0.4)  # heat rejected over cooling
POWER_SHARE = Band(0.015, 0.7, 0.12, 0.1)  # running power over rated cooling
COOLING_SHARE = Band(0.03, 1.6)  # cooling over rated cooling
