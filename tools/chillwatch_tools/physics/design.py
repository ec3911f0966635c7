"""A chiller's parts. Heat and power are fractions of one circuit's rated cooling."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chillwatch.core.machine import description as machine
from chillwatch_tools.physics.fluids import Array, Fluid, fluids

Value = Array | float

RATED_CHILLED_LEAVING = 6.7
RATED_CONDENSER_ENTERING = {"water": 29.4, "air": 35.0}


@dataclass(frozen=True, kw_only=True)
class Exchanger:
    """Water or air against refrigerant at one temperature, through two resistances in series.

    Resistances are fractions of the clean total at rated heat and flow.
    """

    rise: float  # K across the water or air, at rated heat and flow
    approach: float  # K between the refrigerant and what leaves, likewise
    outer_share: float  # of the resistance, on the water or air side
    flow_exponent: float = 0.8  # turbulent flow in tubes; less over fins
    flux_exponent: float = 0.0  # boiling improves with heat flux (< 0); condensing worsens

    def _units(self, approach: Value) -> Array:
        return np.asarray(np.log1p(self.rise / approach))

    def resistance(self, heat: Value, flow: Value) -> Array:
        outer = self.outer_share * np.power(flow, -self.flow_exponent)
        return np.asarray(outer + (1 - self.outer_share) * np.power(heat, self.flux_exponent))

    def resistance_adding(self, kelvin: Value) -> Array:
        """The further resistance that widens the rated approach by so much."""
        return self._units(self.approach) / self._units(self.approach + kelvin) - 1

    def approach_at(self, heat: Value, flow: Value, resistance: Value) -> Array:
        transfer_units = self._units(self.approach) / (resistance * flow)
        return np.asarray(self.rise * heat / flow / np.expm1(transfer_units))


@dataclass(frozen=True, kw_only=True)
class Compressor:
    kind: machine.Compressor
    variable_speed: bool = False
    efficiency: float  # isentropic, at rated load and head
    unloading_loss: float = 0.0  # of efficiency, towards no load: vanes or a slide valve
    off_head_loss: float = 0.0  # of efficiency, away from the head that it was built for
    idle_power: float  # bearings, gears and windage
    motor_efficiency: float
    idle_heat_to_gas: float  # the rest goes round the discharge sensor, with oil or motor coolant
    least_lift: float = 6.0  # K, that the controls keep to move oil and refrigerant

    def efficiency_at(self, load: Array, head: Array) -> Array:
        """Load and head are fractions of their rated values."""
        unloaded = 1 + self.unloading_loss * (1 - load) ** 2
        return self.efficiency / unloaded / (1 + self.off_head_loss * (1 - head) ** 2)


@dataclass(frozen=True, kw_only=True)
class Fans:
    """They slow down, or drop out, to keep the head pressure up."""

    stages: int | None  # None for variable speed
    least_condensing: float  # degC
    least_flow: float
    unloaded_flow: float  # the most that they give towards no load
    power: float  # at full flow; 0 where the meter sees only the compressors


@dataclass(frozen=True, kw_only=True)
class Oil:
    sump: float  # degC, with the discharge at 50 degC
    follows_discharge: float  # K for each K
    cooler: float  # effectiveness
    coolant: float  # degC
    heater: float  # degC at standstill


@dataclass(frozen=True, kw_only=True)
class Design:
    refrigerant: str
    capacity: float  # kW of cooling, of all circuits
    expansion: machine.Expansion
    flooded: bool  # else the refrigerant boils inside the tubes: direct expansion
    evaporator: Exchanger
    condenser: Exchanger
    compressor: Compressor
    fans: Fans | None = None  # None if water-cooled
    oil: Oil | None  # None on magnetic bearings and in hermetic scrolls
    subcooler: float  # effectiveness
    superheat: float  # K that the valve holds, or that the suction line picks up
    superheat_of_approach: float = 0.0  # vapour warms on the tubes above the pool
    carryover: float = 0.0  # liquid in the suction gas, by mass, at rated load
    injection: float = 0.0  # likewise, but sprayed in on purpose to quieten the compressor
    rated_heat: float = 1.2  # rejected
    circuits: int = 1
    lag_starts: float = 0.45  # the load at which a second circuit joins
    lead_fills_first: bool = False  # else the two share the load evenly

    @property
    def cooling(self) -> machine.Condenser:
        return "air" if self.fans else "water"

    @property
    def fluid(self) -> Fluid:
        return fluids()[self.refrigerant]

    @property
    def rated_evaporating(self) -> float:
        return RATED_CHILLED_LEAVING - self.evaporator.approach

    @property
    def rated_condensing(self) -> float:
        entering = RATED_CONDENSER_ENTERING[self.cooling]
        return entering + self.condenser.rise + self.condenser.approach

    @cached_property
    def rated_head(self) -> float:
        evaporating, condensing = np.array([[self.rated_evaporating], [self.rated_condensing]])
        return float(self.fluid.isentropic_work(evaporating, condensing)[0])
