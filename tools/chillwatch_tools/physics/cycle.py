"""The vapour-compression cycle of one running circuit."""

from dataclasses import dataclass

import numpy as np

from chillwatch_tools.physics.design import Compressor, Design, Fans, Oil, Value
from chillwatch_tools.physics.faults import Defects
from chillwatch_tools.physics.fluids import KELVIN, Array, at

_PASSES = 4  # power raises the lift, which raises the power; each pass gains about a digit
_LEAST_DISCHARGE_SUPERHEAT = 1.0
_SUCTION_LINE_PICKUP = 1.5  # K above the entering water, the most that the gas can reach


@dataclass(frozen=True, kw_only=True)
class Duty:
    """What one circuit is asked for. Load and flows are fractions of its rated ones."""

    load: Array
    mean_load: Array  # of the circuits, which share their water
    chilled_leaving: Array
    chilled_flow: Array
    condenser_entering: Array
    condenser_flow: Array


@dataclass(frozen=True)
class Cycle:
    signals: dict[str, Array]
    rejected: Array  # heat, as a fraction of the rated


def _air_flow(design: Design, fans: Fans, duty: Duty, faulty: Defects) -> Array:
    """What the head-pressure control asks of the fans."""
    coil, flow = design.condenser, faulty.air_flow_factor
    resistance = coil.resistance(duty.load, flow) + faulty.condenser_fouling
    at_full_flow = coil.rise * duty.load / flow + coil.approach_at(
        duty.load, flow, resistance / faulty.condenser_surface_factor
    )
    wanted = np.maximum(fans.least_condensing - duty.condenser_entering, 0.1)
    most = fans.unloaded_flow + (1 - fans.unloaded_flow) * np.minimum(duty.load, 1)
    # The coil's temperature difference goes as about the -0.8th power of the air flow.
    asked = np.clip((at_full_flow / wanted) ** 1.25, fans.least_flow, most)
    return np.asarray(np.ceil(asked * fans.stages) / fans.stages if fans.stages else asked)


def _evaporate(design: Design, duty: Duty, faulty: Defects) -> tuple[Array, Array]:
    """The evaporating temperature and the suction superheat."""
    shell, load, flow = design.evaporator, duty.load, duty.chilled_flow
    clean = shell.resistance(load, flow)
    approach = shell.approach_at(load, flow, clean + faulty.evaporator_resistance)
    healthy = design.superheat + design.superheat_of_approach * approach
    warmest = approach + shell.rise * duty.mean_load / flow + _SUCTION_LINE_PICKUP
    room = np.maximum(warmest - healthy, 0) + _SUCTION_LINE_PICKUP
    return duty.chilled_leaving - approach, healthy + room * np.tanh(faulty.superheat / room)


def _oil(oil: Oil | None, discharge: Array, churning: Value) -> dict[str, Array]:
    if oil is None:
        return {}
    sump = oil.sump + oil.follows_discharge * (discharge - 50) + churning
    return {"oil_sump_temp": sump, "oil_feed_temp": sump - oil.cooler * (sump - oil.coolant)}


def _drive(compressor: Compressor, load: Array, volume: Array, head: Array) -> dict[str, Array]:
    """What the panel shows of the compressor. Each argument is a fraction of its rated value."""
    if not compressor.variable_speed:
        return {"compressor_load": 100 * (load if compressor.kind == "scroll" else volume)}
    # An impeller's head goes as the square of its speed; the others displace a fixed volume.
    speed = np.sqrt(head) * (0.85 + 0.15 * volume) if compressor.kind == "centrifugal" else volume
    return {"compressor_load": 100 * volume, "compressor_speed": 100 * speed}


def run_cycle(design: Design, duty: Duty, faulty: Defects, subcooler_fouls: float) -> Cycle:
    fluid, compressor, shell, load = design.fluid, design.compressor, design.condenser, duty.load
    evaporating, superheat = _evaporate(design, duty, faulty)
    vapour = at(fluid.vapour_enthalpy, evaporating)
    latent = vapour - at(fluid.liquid_enthalpy, evaporating)
    suction = vapour + at(fluid.vapour_heat_capacity, evaporating) * superheat
    suction -= faulty.carryover * latent
    expanded = 1 + superheat / (evaporating + KELVIN)

    signals, fan_power = {}, np.zeros_like(load)
    flow, mixing = duty.condenser_flow, duty.mean_load / load
    if design.fans:
        fan = _air_flow(design, design.fans, duty, faulty)
        flow, mixing = fan * faulty.air_flow_factor, np.ones_like(load)
        fan_power = design.fans.power * (fan if design.fans.stages else fan**3)
        signals["fan_speed"] = 100 * fan

    clean = shell.resistance(load, flow)
    dirty = clean + faulty.condenser_fouling
    resistance = dirty / faulty.condenser_surface_factor
    subcooler_units = -np.log1p(-design.subcooler) * (clean / dirty) ** subcooler_fouls
    subcooler = -np.expm1(-subcooler_units * faulty.subcooler_factor - faulty.subcooler_gain)
    kelvin_per_heat = shell.rise * mixing / flow + shell.approach_at(1.0, flow, resistance)

    idle = compressor.idle_power + faulty.drag
    rejected = load
    for _ in range(_PASSES):
        saturated = duty.condenser_entering + kelvin_per_heat * rejected
        saturated = np.logaddexp(saturated, evaporating + compressor.least_lift)
        liquid = saturated - subcooler * (saturated - duty.condenser_entering)
        condensing = fluid.with_gas(saturated, faulty.gas_kpa)
        mass = load * (1 + faulty.blown_gas) / (suction - at(fluid.liquid_enthalpy, liquid))
        ideal = fluid.isentropic_work(evaporating, condensing) * expanded
        head = ideal / design.rated_head
        work = ideal / compressor.efficiency_at(load, head)
        power = mass * work / compressor.motor_efficiency + idle
        rejected = (load + power) / design.rated_heat

    leaving = suction + work + compressor.idle_heat_to_gas * compressor.idle_power / mass
    above_dew = leaving - at(fluid.vapour_enthalpy, condensing)
    discharge = condensing + np.logaddexp(
        above_dew / at(fluid.vapour_heat_capacity, condensing), _LEAST_DISCHARGE_SUPERHEAT
    )
    thinned = fluid.pressure(design.rated_evaporating) / fluid.pressure(evaporating)
    signals |= _oil(design.oil, discharge, faulty.oil_heat)
    signals |= _drive(compressor, load, np.minimum(load * thinned, 1.1), head)
    signals |= {
        "evaporator_saturation_temp": evaporating,
        "condenser_saturation_temp": condensing,
        "power": (power * faulty.power_factor + fan_power) * design.capacity / design.circuits,
        "discharge_temp": discharge,
        "suction_temp": evaporating + superheat,
        "liquid_line_temp": liquid,
    }
    return Cycle(signals, rejected)
