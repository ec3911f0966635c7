"""The one table of signals, and the units that each accepts.

A circuit's own signal is called CIRCUIT.SIGNAL wherever a chiller's signals stand side by side.
"""

import re
import sys
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from chillwatch.core.errors import suggestion

Quantity = Literal[
    "temperature", "difference", "power", "current", "flow", "pressure", "share", "state", "extra"
]
SensorSet = Literal["basic", "panel", "full"]

# A value in stored units, or a short snake_case reason why there is none.
Reading = float | str

ATMOSPHERE_KPA = 101.325
GAUGE_UNITS = ("kPag", "barg", "psig")
EXTRA = "extra_"
_KPA_PER_PSI = 6.894757293168
_EXTRA_NAME = re.compile(rf"{EXTRA}[a-z0-9_]{{1,58}}")
_CIRCUIT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}")

# stored = value * gain + offset. The first unit of each quantity is the stored one; motor
# current is stored as it arrives, because only its ratio to the baseline is used.
UNITS: dict[Quantity, dict[str, tuple[float, float]]] = {
    "temperature": {"degC": (1.0, 0.0), "degF": (5 / 9, -160 / 9), "K": (1.0, -273.15)},
    "difference": {"K": (1.0, 0.0), "degC": (1.0, 0.0), "degF": (5 / 9, 0.0)},
    "power": {"kW": (1.0, 0.0), "W": (0.001, 0.0)},
    "current": {"percent": (1.0, 0.0), "A": (1.0, 0.0)},
    "flow": {"L/s": (1.0, 0.0), "gpm": (3.785411784 / 60, 0.0), "m3/h": (1 / 3.6, 0.0)},
    "pressure": {
        "kPa": (1.0, 0.0),
        "kPag": (1.0, ATMOSPHERE_KPA),
        "bar": (100.0, 0.0),
        "bara": (100.0, 0.0),
        "barg": (100.0, ATMOSPHERE_KPA),
        "psia": (_KPA_PER_PSI, 0.0),
        "psig": (_KPA_PER_PSI, ATMOSPHERE_KPA),
    },
    "share": {"percent": (1.0, 0.0)},
    "state": {"": (1.0, 0.0)},
    "extra": {"": (1.0, 0.0)},
}


@dataclass(frozen=True, slots=True)
class Signal:
    name: str
    quantity: Quantity
    low: float  # plausible range, in stored units
    high: float
    sensor_set: SensorSet | None
    brick: str | None = None  # the Brick class, where one fits
    circuit: str | None = None

    @property
    def unit(self) -> str:
        return next(iter(UNITS[self.quantity]))

    @property
    def label(self) -> str:
        label = re.sub(r"_temp$", " temperature", self.name).replace("_", " ")
        return f"circuit {self.circuit} {label}" if self.circuit else label


def _water(name: str, high: float, brick: str) -> Signal:
    return Signal(name, "temperature", -20, high, "basic", f"{brick}_Water_Temperature_Sensor")


SIGNALS: dict[str, Signal] = {
    signal.name: signal
    for signal in (
        _water("chilled_water_entering_temp", 45, "Entering_Chilled"),
        _water("chilled_water_leaving_temp", 45, "Leaving_Chilled"),
        _water("condenser_water_entering_temp", 65, "Entering_Condenser"),
        _water("condenser_water_leaving_temp", 70, "Leaving_Condenser"),
        Signal("evaporator_saturation_temp", "temperature", -30, 50, "basic"),
        Signal("condenser_saturation_temp", "temperature", -20, 80, "basic"),
        Signal("evaporator_pressure", "pressure", 5, 3000, "basic", "Pressure_Sensor"),
        Signal("condenser_pressure", "pressure", 5, 5000, "basic", "Pressure_Sensor"),
        Signal("power", "power", -5, 20_000, "basic", "Electric_Power_Sensor"),
        Signal("motor_current", "current", -5, 10_000, "basic", "Motor_Current_Sensor"),
        Signal("discharge_temp", "temperature", -10, 150, "panel"),
        Signal("oil_sump_temp", "temperature", -10, 120, "panel"),
        Signal("chilled_water_flow", "flow", -5, 3000, "full", "Chilled_Water_Flow_Sensor"),
        Signal("condenser_water_flow", "flow", -5, 4000, "full", "Condenser_Water_Flow_Sensor"),
        Signal("subcooling", "difference", -15, 45, "full"),
        Signal("liquid_line_temp", "temperature", -20, 80, "full"),
        Signal("suction_temp", "temperature", -30, 80, "full"),
        Signal("oil_feed_temp", "temperature", -10, 120, "full"),
        Signal("running", "state", -1e10, 1e10, None, "Run_Status"),
        Signal("outdoor_air_temp", "temperature", -50, 60, None, "Outside_Air_Temperature_Sensor"),
        Signal("chilled_water_setpoint", "temperature", -20, 45, None),
        Signal("compressor_load", "share", -5, 150, None),
        Signal("compressor_speed", "share", -5, 150, None),
        Signal("fan_speed", "share", -5, 150, None),
        Signal("wet_bulb_temp", "temperature", -50, 40, None),
    )
}


@cache
def signal_named(name: str) -> Signal:
    """One from the table, a circuit's, or an `extra_` point. Raises ValueError for any other."""
    circuit, dot, bare = name.rpartition(".")
    if dot:
        if not _CIRCUIT_NAME.fullmatch(circuit):
            raise ValueError(f"circuit {circuit!r}: its name must be 1 to 32 letters or digits")
        return replace(signal_named(bare), circuit=circuit)
    if name in SIGNALS:
        return SIGNALS[name]
    if _EXTRA_NAME.fullmatch(name):
        return Signal(name, "extra", -sys.float_info.max, sys.float_info.max, None)
    if name.startswith(EXTRA):
        raise ValueError(f"{name!r}: after {EXTRA}, use up to 58 small letters, digits and _")
    raise ValueError(f"unknown signal {name!r}{suggestion(name, SIGNALS)}")


def in_circuit(circuit: str | None, signal: str) -> str:
    return f"{circuit}.{signal}" if circuit else signal


def atmosphere_kpa(altitude: float | None) -> float:
    """The International Standard Atmosphere, at metres above sea level."""
    return float(ATMOSPHERE_KPA * (1 - 2.25577e-5 * (altitude or 0.0)) ** 5.25588)


def conversion(signal: str, unit: str | None, altitude: float | None = None) -> tuple[float, float]:
    """Return (gain, offset) from `unit` to the signal's stored unit, or raise ValueError."""
    quantity = signal_named(signal).quantity
    accepted = UNITS[quantity]
    if quantity == "extra":
        return accepted[""]  # its unit is only a label
    if (unit or "") in accepted:
        gain, offset = accepted[unit or ""]
        return gain, atmosphere_kpa(altitude) if unit in GAUGE_UNITS else offset
    if "" in accepted:
        raise ValueError(f"{signal} takes no unit")
    if not unit:
        raise ValueError(f"{signal} needs a unit: one of {', '.join(accepted)}")
    raise ValueError(f"{unit!r} is not a unit of {signal}{suggestion(unit, accepted)}")
