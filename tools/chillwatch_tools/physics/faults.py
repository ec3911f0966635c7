"""What each fault does to a circuit's physical parameters.

Severity 25, 50, 75 and 100 stand for RP-1043's four levels, and everything is continuous in it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from chillwatch.core.records import Fault
from chillwatch_tools.physics.design import Design, Value
from chillwatch_tools.physics.fluids import Array

Severities = Mapping[Fault, Value]

FULL_LOSS = 0.4  # of flow or charge, or gain of charge, at severity 100
_LEVELS = (0, 25, 50, 75, 100, 200)
_FOULING = (0, 1 / 6, 1 / 3, 2 / 3, 1, 7 / 3)  # of its effect at severity 100
_GAS = (0, 0.3, 0.5, 0.72, 1, 2)  # the first of it gathers where it does most harm
_KNEE = 0.04  # how gradually a threshold is crossed


@dataclass(frozen=True, kw_only=True)
class Susceptibility:
    """How one machine takes each fault. Kelvins are at rated load and severity 100."""

    condenser_fouling: float  # K of approach
    fouling_blocks_flow: float  # the share of the water or air that it stops
    fouling_reaches_subcooler: float  # 1 if it is as dirty as the other tubes
    evaporator_fouling: float  # K of approach

    spare_charge: float  # the share that can go before the condenser's level falls
    draining: float  # how much of the liquid in the condenser a full leak takes
    drowned_tubes: float  # the condensing surface that is won when all of that has gone
    starves_from: float  # the share of charge lost at which the evaporator runs short
    starved_approach: float  # K, 30% of the charge later
    starved_superheat: float  # K, likewise
    starved_load_exponent: float  # negative where gentle boiling leaves the top tubes dry

    flooding: float  # K of condenser approach from an overcharge
    flooded_subcooler: float  # the transfer units that it gains
    surplus_carryover: float  # liquid drawn from an overfull evaporator

    gas: float  # K of condensing temperature
    gas_load_exponent: float  # the vapour sweeps it towards the tubes
    gas_at_rest: float  # the share of its pressure that is left when it has spread out

    oil_heat: float  # K in the sump, from churning
    oil_drag: float  # further power
    oil_film: float  # K of evaporator approach

    restriction: float  # how far it starves the evaporator
    valve_reserve: float  # the starving that the valve makes up for by opening
    backing_up: float  # how far the liquid that is held back floods the condenser

    excess_power: float


@dataclass(frozen=True, kw_only=True)
class Defects:
    """Resistances are added to an `Exchanger`'s; the factors are 1 when healthy."""

    air_flow_factor: Value
    condenser_fouling: Value
    condenser_surface_factor: Value
    subcooler_factor: Value
    subcooler_gain: Value
    evaporator_resistance: Value
    superheat: Value
    carryover: Value
    blown_gas: Value  # passes the expansion device, and is compressed again for nothing
    gas_kpa: Value
    oil_heat: Value
    drag: Value
    power_factor: Value


def _beyond(value: Value, threshold: float) -> Array:
    """The excess over a threshold, with a rounded corner, and none at zero."""
    corner = np.logaddexp(0, (value - threshold) / _KNEE) - np.logaddexp(0, -threshold / _KNEE)
    return np.asarray(_KNEE * corner)


def _share(faults: Severities, fault: Fault, curve: tuple[float, ...] | None = None) -> Array:
    severity = faults.get(fault, 0.0)
    return np.asarray(np.interp(severity, _LEVELS, curve) if curve else severity / 100)


def chilled_flow_factor(faults: Severities) -> Array:
    return 1 - FULL_LOSS * _share(faults, "low_evaporator_flow")


def condenser_flow_factor(takes: Susceptibility, faults: Severities) -> Array:
    blocked = takes.fouling_blocks_flow * _share(faults, "condenser_fouling", _FOULING)
    return (1 - FULL_LOSS * _share(faults, "low_condenser_flow")) * (1 - blocked)


def gas_pressure(design: Design, takes: Susceptibility, faults: Severities) -> Array:
    """Of non-condensables in the condenser at rated load, in kPa."""
    pressure, condensing = design.fluid.pressure, design.rated_condensing - 4
    full = pressure(condensing + takes.gas) - pressure(condensing)
    return full * _share(faults, "non_condensables", _GAS)


def defects(design: Design, takes: Susceptibility, faults: Severities, load: Array) -> Defects:
    lost = FULL_LOSS * _share(faults, "refrigerant_leak")
    surplus = _share(faults, "refrigerant_overcharge")
    oil = _share(faults, "excess_oil")

    drained = np.tanh(takes.draining * _beyond(lost, takes.spare_charge) / FULL_LOSS)
    short = _beyond(lost, takes.starves_from) / 0.3
    # A restriction's pressure drop goes as the square of the flow.
    choked = takes.restriction * _share(faults, "liquid_line_restriction") * load**2
    throttled = _beyond(choked, takes.valve_reserve)
    starved = short + throttled
    flooded = surplus + takes.backing_up * throttled

    evaporator, condenser = design.evaporator, design.condenser
    dry_tubes = evaporator.resistance_adding(takes.starved_approach * short)
    deposits = takes.evaporator_fouling * _share(faults, "evaporator_fouling", _FOULING)
    fouling = takes.condenser_fouling * _share(faults, "condenser_fouling", _FOULING)
    under_liquid = condenser.resistance_adding(takes.flooding * flooded)
    mist = design.carryover * np.exp(-2.5 * starved) + takes.surplus_carryover * surplus**2
    return Defects(
        air_flow_factor=condenser_flow_factor(takes, faults),
        condenser_fouling=condenser.resistance_adding(fouling),
        condenser_surface_factor=(1 + takes.drowned_tubes * drained) / (1 + under_liquid),
        subcooler_factor=1 - drained,
        subcooler_gain=takes.flooded_subcooler * (flooded + 0.8 * throttled),
        evaporator_resistance=dry_tubes * load**takes.starved_load_exponent
        + evaporator.resistance_adding(takes.starved_approach * throttled)
        + evaporator.resistance_adding(deposits + takes.oil_film * oil),
        superheat=takes.starved_superheat * starved * np.sqrt(load),
        carryover=(mist + design.injection) * np.sqrt(load),
        blown_gas=0.03 * drained**3,
        gas_kpa=gas_pressure(design, takes, faults) * load**takes.gas_load_exponent,
        oil_heat=takes.oil_heat * oil,
        drag=takes.oil_drag * oil**2,
        power_factor=1 + takes.excess_power * _share(faults, "excess_power"),
    )
