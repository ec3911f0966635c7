"""Chillers and their sites, drawn widely enough that a real one should fall among them."""

import numpy as np

from chillwatch.core.machine import description as machine
from chillwatch_tools.physics.chiller import Chiller
from chillwatch_tools.physics.design import Compressor, Design, Exchanger, Fans, Oil
from chillwatch_tools.physics.dice import Dice, MiddlingDice
from chillwatch_tools.physics.faults import Susceptibility
from chillwatch_tools.physics.panels import draw_instruments
from chillwatch_tools.physics.plant import Plant
from chillwatch_tools.physics.site import Climate, Pumping, Site, Tower

_COMPRESSORS: dict[machine.Condenser, dict[machine.Compressor, float]] = {
    "water": {"centrifugal": 6, "screw": 3, "scroll": 1},
    "air": {"centrifugal": 1, "screw": 5, "scroll": 4},
}
_WATER_COOLED_EXPANSION: dict[machine.Compressor, dict[machine.Expansion, float]] = {
    "centrifugal": {"valve": 3, "float": 4, "orifice": 3},
    "screw": {"valve": 6, "float": 2, "orifice": 2},
    "scroll": {"valve": 1},
}
_REFRIGERANTS: dict[machine.Compressor, dict[str, float]] = {
    "centrifugal": {"R-134a": 5, "R-513A": 1, "R-1234ze(E)": 1},
    "screw": {"R-134a": 5, "R-513A": 1, "R-1234ze(E)": 1.5, "R-22": 1},
    "scroll": {"R-410A": 5, "R-32": 2, "R-22": 1},
}
_LOW_PRESSURE = {"R-123": 1.0, "R-1233zd(E)": 1.0}
# 0.8 when fully turbulent; more where slow water nears laminar flow or spreads unevenly.
_TUBE_FLOW_EXPONENTS = (0.75, 1.25)
_CAPACITY = {"centrifugal": (300, 7000), "screw": (250, 1800), "scroll": (60, 600)}


def draw_plant(
    random: np.random.Generator,
    *,
    condenser: machine.Condenser | None = None,
    compressor: machine.Compressor | None = None,
    expansion: machine.Expansion | None = None,
    circuits: int | None = None,
) -> Plant:
    """Whatever is not given is drawn."""
    dice = Dice(random)
    design = _design(dice, condenser, compressor, expansion, circuits)
    return Plant(
        design, _susceptibility(dice, design), _site(dice, design), draw_instruments(dice, design)
    )


def typical_chiller(
    condenser: machine.Condenser,
    compressor: machine.Compressor | None,
    expansion: machine.Expansion | None,
    circuits: int,
) -> Chiller:
    """The middle of the population of that kind."""
    design = _design(MiddlingDice(), condenser, compressor, expansion, circuits)
    return Chiller(design, _susceptibility(MiddlingDice(), design))


def _design(
    dice: Dice,
    condenser: machine.Condenser | None,
    kind: machine.Compressor | None,
    expansion: machine.Expansion | None,
    circuits: int | None,
) -> Design:
    air = dice.chance(0.3) if condenser is None else condenser == "air"
    kind = kind or dice.pick(_COMPRESSORS["air" if air else "water"])
    if expansion is None:
        expansion = "valve" if air else dice.pick(_WATER_COOLED_EXPANSION[kind])
    if circuits is None:
        circuits = 1 + dice.chance(0.6 if air else 0.05 if kind == "centrifugal" else 0.3)

    between, scale = dice.between, dice.scale
    centrifugal = kind == "centrifugal"
    flooded = centrifugal or expansion != "valve" or (kind == "screw" and dice.chance(0.45))
    low_pressure = centrifugal and not air and dice.chance(0.28)
    compressor = _compressor(dice, kind)
    stepped = kind == "scroll" and not compressor.variable_speed
    oil_free = kind == "scroll" or (centrifugal and compressor.variable_speed and dice.chance(0.3))
    return Design(
        refrigerant=dice.pick(_LOW_PRESSURE if low_pressure else _REFRIGERANTS[kind]),
        capacity=round(scale(*_CAPACITY[kind]), -1),
        expansion=expansion,
        flooded=flooded,
        evaporator=Exchanger(
            rise=between(4.5, 7.5),
            approach=scale(0.5, 4.0) if flooded else between(2.2, 5.5),
            outer_share=between(0.25, 0.7),
            flow_exponent=between(*_TUBE_FLOW_EXPONENTS),
            flux_exponent=-between(0.1, 0.75),
        ),
        condenser=_condenser(dice, air),
        compressor=compressor,
        fans=_fans(dice) if air else None,
        oil=None if oil_free else _oil(dice, centrifugal),
        subcooler=between(0.25, 0.55) if air else between(0.2, 0.75),
        superheat=between(0, 1.2) if flooded else between(3.5, 7),
        superheat_of_approach=between(0, 0.7) if flooded else 0.0,
        carryover=between(0.002, 0.02) if flooded else 0.0,
        rated_heat=1.32 if air else 1.2,
        circuits=circuits,
        lag_starts=0.51 if stepped else between(0.3, 0.5),
        lead_fills_first=stepped,
    )


def _condenser(dice: Dice, air: bool) -> Exchanger:
    if air:
        return Exchanger(
            rise=dice.between(7, 12),
            approach=dice.between(3, 7),
            outer_share=dice.between(0.7, 0.9),
            flow_exponent=dice.between(0.5, 0.7),
        )
    return Exchanger(
        rise=dice.between(4.2, 6.5),
        approach=dice.scale(0.6, 3.8),
        outer_share=dice.between(0.35, 0.8),
        flow_exponent=dice.between(*_TUBE_FLOW_EXPONENTS),
        flux_exponent=dice.between(-0.45, 0.2),
    )


def _compressor(dice: Dice, kind: machine.Compressor) -> Compressor:
    between = dice.between
    variable = dice.chance(0.15 if kind == "scroll" else 0.45)
    throttles = not variable and kind != "scroll"
    return Compressor(
        kind=kind,
        variable_speed=variable,
        efficiency=between(0.74, 0.86) if kind == "centrifugal" else between(0.68, 0.8),
        unloading_loss=between(0.2, 1.1) if throttles else between(0, 0.35),
        off_head_loss=between(0, 0.4) if variable else between(0.1, 1.0),
        idle_power=dice.scale(0.008, 0.055) if throttles else dice.scale(0.003, 0.015),
        motor_efficiency=between(0.9, 0.97),
        idle_heat_to_gas=between(0.2, 0.9),
        least_lift=between(5, 9) if kind == "centrifugal" else between(9, 15),
    )


def _fans(dice: Dice) -> Fans:
    stages = dice.pick({None: 5, 3: 1, 4: 2, 6: 2})
    return Fans(
        stages=stages,
        least_condensing=dice.between(24, 38),
        least_flow=dice.between(0.15, 0.3),
        unloaded_flow=1.0 if dice.chance(0.5) else dice.between(0.4, 0.8),
        power=dice.between(0.02, 0.04) * dice.chance(0.6),
    )


def _oil(dice: Dice, centrifugal: bool) -> Oil:
    between = dice.between
    return Oil(
        sump=between(43, 62) if centrifugal else between(40, 48),
        follows_discharge=between(0.05, 0.5) if centrifugal else between(0.5, 0.95),
        cooler=between(0.1, 0.5),
        coolant=between(25, 38),
        heater=between(45, 62) if centrifugal else between(32, 45),
    )


def _susceptibility(dice: Dice, design: Design) -> Susceptibility:
    between, scale = dice.between, dice.scale
    air, flooded = design.fans is not None, design.flooded
    centrifugal = design.compressor.kind == "centrifugal"
    # A valve keeps the evaporator fed, so the condenser takes up any change of charge. A float
    # holds the condenser's level and leaves it to the evaporator. An orifice holds neither.
    if design.expansion == "valve":
        draining, in_condenser = between(0.8, 2.2), 1.0
        starves_from = between(0.18, 0.45) if flooded and not air else between(0.06, 0.24)
    elif design.expansion == "float":
        draining, in_condenser, starves_from = between(0, 0.3), between(0.3, 1), between(0, 0.06)
    else:
        draining, in_condenser, starves_from = between(0.1, 0.9), between(0.5, 1), between(0, 0.08)
    return Susceptibility(
        condenser_fouling=scale(3.5, 9) if air else scale(1.6, 4.5),
        fouling_blocks_flow=between(0.03, 0.2) if air else between(0, 0.06) * dice.chance(0.5),
        fouling_reaches_subcooler=between(0.4, 1.4),
        evaporator_fouling=scale(1.8, 4.5),
        spare_charge=between(0, 0.14),
        draining=draining,
        drowned_tubes=between(0.05, 0.35) if air else between(0.15, 0.9),
        starves_from=starves_from,
        starved_approach=scale(1.4, 4.5) if flooded else scale(2.5, 7),
        starved_superheat=scale(1, 6) if flooded else scale(5, 13),
        starved_load_exponent=between(-0.8, 0.2),
        flooding=in_condenser * (scale(2.5, 7) if air else scale(1.3, 4)),
        flooded_subcooler=in_condenser * between(0.45, 1.2),
        surplus_carryover=(1 - in_condenser) * between(0.01, 0.05),
        gas=scale(2.8, 7.5),
        gas_load_exponent=between(0, 0.35),
        gas_at_rest=between(0.3, 0.9),
        oil_heat=between(5, 12) if centrifugal else between(3, 9),
        oil_drag=between(0.001, 0.008),
        oil_film=between(0, 0.6) if centrifugal else between(0.1, 1.1),
        restriction=between(1.0, 2.0),
        valve_reserve=between(0, 0.12),
        backing_up=between(0.05, 0.35),
        excess_power=between(0.14, 0.28),
    )


def _pumping(dice: Dice, variable: float, wander: float) -> Pumping:
    if dice.chance(variable):
        return Pumping(kind="variable", turndown=dice.between(0.25, 0.55), wander=wander)
    if dice.chance(0.35):
        return Pumping(kind="staged", turndown=dice.between(0.06, 0.16), wander=wander)
    return Pumping(wander=wander)


def _site(dice: Dice, design: Design) -> Site:
    between, compressor = dice.between, design.compressor
    seasons = between(0.5, 2) if dice.chance(0.25) else between(4, 13)
    stepped = compressor.kind == "scroll" and not compressor.variable_speed
    tower = Tower(above_air=between(-2, 2), follows_air=between(0.4, 0.8), coldest=between(14, 25))
    return Site(
        climate=Climate(
            mean=28.5 - 1.25 * seasons + between(-2, 2),
            seasons=seasons * dice.pick({1: 4, -1: 1}),
            days=between(2.5, 6.5),
            weather=0.8 + 0.2 * seasons,
        ),
        tower=None if design.fans else tower,
        mean_load=between(0.42, 0.72),
        load_per_kelvin=between(0.004, 0.022),
        occupancy=between(0.02, 0.14),
        load_wander=between(0.03, 0.11),
        least_load=between(0.18, 0.32),
        load_steps=4 if stepped else None,
        setpoint=between(5, 8) if dice.chance(0.88) else between(8, 14),
        reset=between(1, 4) * dice.chance(0.35),
        control_error=dice.scale(0.03, 0.25),
        chilled_pumping=_pumping(dice, variable=0.25, wander=dice.scale(0.006, 0.05)),
        condenser_pumping=_pumping(dice, variable=0.1, wander=dice.scale(0.008, 0.075)),
        hours=(0, 24) if dice.chance(0.4) else (between(4, 8), between(17, 23)),
        weekends=dice.chance(0.65),
        standby=between(0.1, 0.45) * dice.chance(0.3),
        lead_days=dice.pick({1: 1, 3: 1, 7: 2}),
    )
