"""What one chiller is: its description and its signals."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct

from chillwatch.core.refrigerants import curve
from chillwatch.core.signals import signal_named

# The diagnosis needs one signal of each group, and prefers the first.
BASIC_GROUPS = (
    ("chilled_water_entering_temp",),
    ("chilled_water_leaving_temp",),
    ("condenser_water_entering_temp",),
    ("condenser_water_leaving_temp",),
    ("evaporator_saturation_temp", "evaporator_pressure"),
    ("condenser_saturation_temp", "condenser_pressure"),
    ("power", "motor_current"),
)


Condenser = Literal["water", "air"]
Compressor = Literal["centrifugal", "screw", "scroll"]
Expansion = Literal["valve", "float", "orifice"]
Name = Annotated[str, Meta(max_length=200)]
Capacity = Annotated[float, Meta(gt=0, le=100_000)]  # kW of cooling
Altitude = Annotated[float, Meta(ge=-500, le=6000)]  # m
DESCRIPTION_KEYS = (
    "refrigerant", "name", "condenser", "compressor", "expansion", "capacity", "altitude"
)  # fmt: skip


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

    @classmethod
    def of(cls, description: object, units: Mapping[str, str | None]) -> Self:
        """From a config's chiller or a column map, and each of its signals with its unit."""
        keys = {key: getattr(description, key, None) for key in DESCRIPTION_KEYS}
        known = tuple((name, unit) for name, unit in units.items() if unit)
        return cls(tuple(units), **keys, units=known)

    @property
    def circuits(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, (signal_named(n).circuit for n in self.signals))))

    def __post_init__(self) -> None:
        if self.refrigerant is not None:
            curve(self.refrigerant)
            return
        for name in self.basic if self.diagnosable else ():
            if name.endswith("_pressure"):
                raise ValueError(f'{name} needs a refrigerant, such as refrigerant = "R-134a"')

    @property
    def basic(self) -> tuple[str, ...]:
        """The signal that serves for each basic group that has one."""
        present = ([name for name in group if name in self.signals] for group in BASIC_GROUPS)
        return tuple(names[0] for names in present if names)

    @property
    def lacking(self) -> tuple[str, ...]:
        groups = (group for group in BASIC_GROUPS if not set(group) & set(self.signals))
        return tuple(" or ".join(group) for group in groups)

    @property
    def diagnosable(self) -> bool:
        return not self.lacking
