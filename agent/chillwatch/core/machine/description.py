"""What one chiller is: its description, its signals, and the parts of it that are judged."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct

from chillwatch.core.machine.refrigerants import curve
from chillwatch.core.machine.signals import GAUGE_UNITS, in_circuit, signal_named

Condenser = Literal["water", "air"]
Compressor = Literal["centrifugal", "screw", "scroll"]
Expansion = Literal["valve", "float", "orifice"]
Name = Annotated[str, Meta(max_length=200)]
Capacity = Annotated[float, Meta(gt=0, le=100_000)]  # kW of cooling
Altitude = Annotated[float, Meta(ge=-500, le=6000)]  # m
HoursAYear = Annotated[float, Meta(gt=0, le=8784)]
Cop = Annotated[float, Meta(ge=1, le=20)]
DeltaT = Annotated[float, Meta(ge=1, le=30)]  # K
DESCRIPTION_KEYS = (
    "refrigerant", "name", "condenser", "compressor", "expansion", "capacity", "altitude",
    "running_hours_a_year", "rated_cop", "design_delta_t",
)  # fmt: skip

CHILLED = ("chilled_water_entering_temp", "chilled_water_leaving_temp")
CONDENSER_WATER = ("condenser_water_entering_temp", "condenser_water_leaving_temp")
# Measures of load, best first. Power stays true when water flows vary and nobody meters them.
LOADS = ("power", "motor_current", "compressor_load", "compressor_speed", "chilled_water_flow")
SATURATION = {
    "evaporator_pressure": "evaporator_saturation_temp",
    "condenser_pressure": "condenser_saturation_temp",
}


def altitude_convention(altitude: float | None) -> str:
    return f"read at an altitude of {altitude or 0:.0f} m"


class Machine(Struct, frozen=True):
    """Raises ValueError if the description and the signals contradict each other."""

    signals: tuple[str, ...]
    refrigerant: str | None = None
    name: Name | None = None
    condenser: Condenser | None = None
    compressor: Compressor | None = None
    expansion: Expansion | None = None
    capacity: Capacity | None = None
    altitude: Altitude | None = None
    units: tuple[tuple[str, str], ...] = ()  # each signal's, as it arrives, where that is known
    running_hours_a_year: HoursAYear | None = None
    rated_cop: Cop | None = None
    design_delta_t: DeltaT | None = None

    @classmethod
    def of(cls, description: object, units: Mapping[str, str | None]) -> Self:
        """From a config's chiller or a column map, and each of its signals with its unit."""
        keys = {key: getattr(description, key, None) for key in DESCRIPTION_KEYS}
        known = tuple((name, unit) for name, unit in units.items() if unit)
        return cls(tuple(units), **keys, units=known)

    def __post_init__(self) -> None:
        if self.condenser == "air" and (water := set(CONDENSER_WATER) & set(self.signals)):
            raise ValueError(f'condenser = "air", but {min(water)} is mapped')
        if self.refrigerant is not None:
            curve(self.refrigerant)
        elif self.diagnosable and (pressures := self.pressures):
            raise ValueError(f'{pressures[0]} needs a refrigerant, such as refrigerant = "R-134a"')

    @property
    def circuits(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, (signal_named(n).circuit for n in self.signals))))

    @property
    def air_cooled(self) -> bool:
        if self.condenser:
            return self.condenser == "air"
        bare = {signal_named(name).name for name in self.signals}
        has_water = any(name.startswith("condenser_water") for name in bare)
        return not has_water and bool(bare & {"outdoor_air_temp", "fan_speed"})

    @property
    def pressures(self) -> tuple[str, ...]:
        """Those that stand in for a saturation temperature."""
        found = ((name, signal_named(name)) for name in self.signals)
        return tuple(
            name
            for name, signal in found
            if signal.name in SATURATION
            and in_circuit(signal.circuit, SATURATION[signal.name]) not in self.signals
        )

    @property
    def needing_altitude(self) -> tuple[str, ...]:
        """Gauge pressures whose saturation temperatures are out by an unknown amount."""
        gauged = (name for name, unit in self.units if unit in GAUGE_UNITS)
        return () if self.altitude is not None else tuple(n for n in gauged if n in self.pressures)

    @property
    def lacking(self) -> tuple[str, ...]:
        """What it needs before it can be judged at all."""
        lacking = tuple(name for name in CHILLED if name not in self.signals)
        if not any(signal_named(name).name in LOADS for name in self.signals):
            lacking += ("power or motor_current or compressor_load",)
        return lacking

    @property
    def diagnosable(self) -> bool:
        return not self.lacking

    @property
    def conventions(self) -> dict[str, str]:
        """What gives stored values their meaning, and so must not change under a baseline."""
        conventions = {}
        for name, unit in self.units:
            if signal_named(name).quantity == "current":
                conventions[name] = f"in {unit}"
            elif name in self.pressures and unit in GAUGE_UNITS:
                conventions[name] = altitude_convention(self.altitude)
        return conventions
