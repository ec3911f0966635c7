"""A whole chiller: its circuits, the water that they share, and standstill."""

from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from chillwatch.core.machine.description import Machine
from chillwatch.core.machine.signals import in_circuit
from chillwatch.core.records import FAULTS, Fault
from chillwatch_tools.physics.cycle import Duty, run_cycle
from chillwatch_tools.physics.design import Design
from chillwatch_tools.physics.faults import (
    Severities,
    Susceptibility,
    chilled_flow_factor,
    condenser_flow_factor,
    defects,
    gas_pressure,
)
from chillwatch_tools.physics.fluids import Array
from chillwatch_tools.physics.site import Conditions

CIRCUITS = ("A", "B")
HEALTHY: Severities = MappingProxyType({})
WATER_KJ_PER_LITRE_K = 4.19

_LEAST_LOAD = 0.08  # of a running circuit
_PLANT_ROOM = 21.0  # degC
_WATER_SETTLES = 8 * 3600.0  # s, the time constant of water that stands in the shells
_METAL_SETTLES = 2 * 3600.0
_MAGNETISING_CURRENT = 0.22  # of a motor that runs straight from the mains


@dataclass(frozen=True)
class Chiller:
    design: Design
    susceptibility: Susceptibility

    def described(self, signals: tuple[str, ...]) -> Machine:
        return Machine(
            signals,
            self.design.refrigerant,
            condenser=self.design.cooling,
            compressor=self.design.compressor.kind,
            expansion=self.design.expansion,
            capacity=self.design.capacity,
        )

    @property
    def faults(self) -> tuple[Fault, ...]:
        """Those that it can have. A float sits in the condenser, with no liquid line."""
        lacks = {
            "excess_oil": self.design.oil is None,
            "liquid_line_restriction": self.design.expansion == "float",
        }
        return tuple(fault for fault in FAULTS if not lacks.get(fault))

    @property
    def shared_faults(self) -> tuple[Fault, ...]:
        """Those of the water's flow, which belong to no one circuit."""
        if self.design.fans:
            return ("low_evaporator_flow",)
        return ("low_evaporator_flow", "low_condenser_flow")

    def state(
        self, conditions: Conditions, faults: Severities = HEALTHY, circuit: int = 0
    ) -> dict[str, Array]:
        """The true value of every signal that it could have, with the faults on one circuit."""
        design, running = self.design, conditions.running
        loads = self._staged(conditions)
        load = np.mean(loads, axis=0)
        chilled_flow = conditions.chilled_flow * chilled_flow_factor(faults)
        condenser_flow = conditions.condenser_flow * condenser_flow_factor(
            self.susceptibility, faults
        )
        leaving = conditions.setpoint + conditions.control_error
        settled = np.where(running, 0, -np.expm1(-conditions.stopped_for / _WATER_SETTLES))
        chilled = leaving + settled * (_PLANT_ROOM - 3 - leaving)
        coolant = conditions.condenser_entering
        if not design.fans:
            coolant = coolant + 0.5 * settled * (_PLANT_ROOM - coolant)

        circuits, rejected = [], np.zeros_like(load)
        for number, own_load in enumerate(loads):
            own_faults = faults if number == circuit else HEALTHY
            duty = Duty(
                load=np.maximum(own_load, _LEAST_LOAD),
                mean_load=load,
                chilled_leaving=leaving,
                chilled_flow=chilled_flow,
                condenser_entering=conditions.condenser_entering,
                condenser_flow=condenser_flow,
            )
            faulty = defects(design, self.susceptibility, own_faults, duty.load)
            cycle = run_cycle(design, duty, faulty, self.susceptibility.fouling_reaches_subcooler)
            on = running & (own_load > 0)
            rest = self._at_rest(cycle.signals, chilled, coolant, conditions, own_faults)
            signals = {name: np.where(on, v, rest[name]) for name, v in cycle.signals.items()}
            circuits.append(self._with_derived(signals) | {"running": on.astype(float)})
            rejected += on * cycle.rejected / len(loads)

        litres_kelvin = running * design.capacity / WATER_KJ_PER_LITRE_K
        drop = design.evaporator.rise
        state = {
            "chilled_water_entering_temp": chilled + running * drop * load / chilled_flow,
            "chilled_water_leaving_temp": chilled,
            "chilled_water_flow": litres_kelvin * chilled_flow / drop,
            "chilled_water_setpoint": conditions.setpoint,
            "outdoor_air_temp": coolant if design.fans else conditions.outdoor_air,
        }
        if not design.fans:
            rise = design.condenser.rise
            state |= {
                "condenser_water_entering_temp": coolant,
                "condenser_water_leaving_temp": coolant + rise * rejected / condenser_flow,
                "condenser_water_flow": litres_kelvin * condenser_flow * design.rated_heat / rise,
            }
        return state | _side_by_side(circuits)

    def _staged(self, conditions: Conditions) -> list[Array]:
        """Each circuit's load, as a fraction of its own capacity."""
        design, load = self.design, np.maximum(conditions.load, _LEAST_LOAD)
        if design.circuits == 1:
            return [load]
        both = load > design.lag_starts
        lag = both * (np.clip(2 * load - 1, 0.5, load) if design.lead_fills_first else load)
        lead = 2 * load - lag
        return [np.where(conditions.lead == number, lead, lag) for number in range(2)]

    def _at_rest(
        self,
        running: dict[str, Array],
        chilled: Array,
        coolant: Array,
        conditions: Conditions,
        faults: Severities,
    ) -> dict[str, Array]:
        """A stopped circuit's readings. Its refrigerant gathers in the colder shell."""
        design, takes = self.design, self.susceptibility
        gas = takes.gas_at_rest * gas_pressure(design, takes, faults)
        coldest = np.minimum(chilled, coolant)
        if design.expansion == "valve":  # it shuts, and keeps the two sides apart
            condenser, evaporator = coolant, chilled
        else:
            condenser, evaporator = coldest, design.fluid.with_gas(coldest, 0.5 * gas)
        warm = np.where(conditions.running, 0, np.exp(-conditions.stopped_for / _METAL_SETTLES))
        casing = (coolant + _PLANT_ROOM) / 2 + 4
        cold = {"discharge_temp": casing, "suction_temp": (chilled + casing) / 2}
        if design.oil:
            cold |= {"oil_sump_temp": np.full_like(casing, design.oil.heater)}
            cold |= {"oil_feed_temp": (design.oil.heater + casing) / 2}
        return (
            dict.fromkeys(running, np.zeros_like(casing))
            | {name: end + warm * (running[name] - end) for name, end in cold.items()}
            | {
                "evaporator_saturation_temp": evaporator,
                "condenser_saturation_temp": design.fluid.with_gas(condenser, gas),
                "liquid_line_temp": condenser,
            }
        )

    def _with_derived(self, signals: dict[str, Array]) -> dict[str, Array]:
        design, condensing = self.design, signals["condenser_saturation_temp"]
        drawn = signals["power"] * design.circuits / design.capacity / (design.rated_heat - 1)
        idle = 0.0 if design.compressor.variable_speed else _MAGNETISING_CURRENT
        return signals | {
            "evaporator_pressure": design.fluid.pressure(signals["evaporator_saturation_temp"]),
            "condenser_pressure": design.fluid.pressure(condensing),
            "subcooling": condensing - signals["liquid_line_temp"],
            "motor_current": 100 * np.hypot(drawn, idle * (drawn > 0)) / np.hypot(1, idle),
        }


def _side_by_side(circuits: list[dict[str, Array]]) -> dict[str, Array]:
    if len(circuits) == 1:
        return circuits[0]
    first, second = circuits
    whole = {
        "power": first["power"] + second["power"],
        "motor_current": (first["motor_current"] + second["motor_current"]) / 2,
        "compressor_load": (first["compressor_load"] + second["compressor_load"]) / 2,
        "running": np.maximum(first["running"], second["running"]),
    }
    return whole | {
        in_circuit(circuit, name): value
        for circuit, signals in zip(CIRCUITS, circuits, strict=True)
        for name, value in signals.items()
    }
