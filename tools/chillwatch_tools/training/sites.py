"""Machines, sensors and sites for training: those of the physical model, widened and roughened.

Far outside what it was trained on, a network is confidently wrong. So these go further than any
real chiller, and have the wander that real logs show and a steady-state model does not.
"""

from dataclasses import replace

import msgspec
import numpy as np
from scipy.signal import lfilter

from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER, Machine
from chillwatch.core.machine.signals import in_circuit, signal_named
from chillwatch.core.series import DAY, HOUR, Floats
from chillwatch_tools.physics import CIRCUITS, Conditions, Plant, draw_plant
from chillwatch_tools.physics.dice import Dice
from chillwatch_tools.physics.panels import draw_instruments
from chillwatch_tools.physics.site import MIDSUMMER, Pumping

_FLOWS = ("chilled_water_flow", "condenser_water_flow")
_CIRCUIT_SIGNALS = (
    "evaporator_saturation_temp", "condenser_saturation_temp", "power", "discharge_temp",
    "suction_temp", "subcooling",
)  # fmt: skip
_REFRIGERANT_SIDE = ("evaporator_", "condenser_s", "condenser_p", "disch", "oil", "su", "liquid")
# Sensors that a building's system often leaves out, with how often.
_LEFT_OUT = {
    _REFRIGERANT_SIDE: 0.07,
    ("su", "liquid", "oil_feed", *_FLOWS): 0.18,
    ("disch", "oil"): 0.06,
    ("condenser_water_leaving",): 0.05,
    ("condenser_water", "outdoor"): 0.02,
    ("evaporator_",): 0.02,
}


def draw_training_plant(
    dice: Dice, unrest: float, *, every_sensor: bool = False
) -> tuple[Plant, Machine]:
    """With its description, as far as an owner would give it.

    `unrest` multiplies the chances of what is hard on a baseline: wide seasons, and uneven pumps.
    """
    plant = draw_plant(dice.random, condenser="air" if dice.chance(0.08) else None)
    design, takes, site, between = plant.design, plant.susceptibility, plant.site, dice.between
    if dice.chance(0.3):
        compressor = replace(
            design.compressor,
            idle_power=dice.between(0.004, 0.07),
            efficiency=design.compressor.efficiency * between(0.8, 1.05),
        )
        design = replace(
            design, compressor=compressor, injection=between(0, 0.035) * design.flooded
        )
    if design.expansion == "valve" and dice.chance(0.3):  # a leak that only loses subcooling
        takes = replace(takes, drowned_tubes=between(0, 0.1), starves_from=between(0.3, 0.6))
    if dice.chance(0.25 * unrest):
        seasons = replace(site.climate, seasons=between(8, 16) * dice.pick({1: 1, -1: 1}))
        tower = site.tower and replace(site.tower, coldest=between(10, 20))
        site = replace(site, climate=seasons, tower=tower, load_per_kelvin=between(0.005, 0.03))
    if dice.chance(0.15):
        site = replace(site, least_load=between(0.12, 0.2), mean_load=between(0.35, 0.6))
    if dice.chance(0.3):  # it stops every night, and so shows its sensors' errors
        site = replace(site, hours=(between(4, 8), between(17, 23)))
    calm = dice.chance(0.3)
    if calm:
        pumps = {n: Pumping(wander=dice.scale(0.001, 0.01)) for n in ("chilled", "condenser")}
        site = replace(site, chilled_pumping=pumps["chilled"], condenser_pumping=pumps["condenser"])
    signals = list(plant.instruments.sensors)
    for starts, chance in _LEFT_OUT.items():
        if dice.chance(chance):
            signals = [name for name in signals if not signal_named(name).name.startswith(starts)]
    if not design.fans and dice.chance(0.06):  # a plant room's own meters, and nothing else
        signals = [*CHILLED, *CONDENSER_WATER[: dice.pick({1: 1, 2: 1})], "power", *_FLOWS]
    if dice.chance(0.03):
        signals = [n for n in signals if not n.endswith(("power", "current", "compressor_load"))]
        signals.append("compressor_load")
    if every_sensor or dice.chance(0.12):
        own = [*_CIRCUIT_SIGNALS, *("oil_sump_temp", "oil_feed_temp") * bool(design.oil)]
        water = (*CONDENSER_WATER, *_FLOWS[: dice.pick({0: 1, 2: 2})])
        signals = [*CHILLED, *(("outdoor_air_temp",) if design.fans else water)]
        signals += [in_circuit(each, name) for each in circuits_of(plant) for name in own]
    instruments = draw_instruments(dice, design, signals, dice.scale(0.3, 1) if calm else 1.0)
    plant = replace(plant, design=design, susceptibility=takes, site=site, instruments=instruments)
    machine = plant.machine
    if dice.chance(0.5):
        known = machine.refrigerant if machine.pressures or dice.chance(0.3) else None
        machine = msgspec.structs.replace(
            machine, compressor=None, expansion=None, refrigerant=known
        )
    return plant, machine


def circuits_of(plant: Plant) -> tuple[str | None, ...]:
    return CIRCUITS if plant.design.circuits > 1 else (None,)


def drift(dice: Dice, times: Floats, hours: float, columns: int = 1) -> Floats:
    """Series of unit variance that forget their past over so many hours, a row each."""
    step = hours * HOUR / 6
    grid, keep = np.arange(times[0] - 18 * step, times[-1] + 2 * step, step), np.exp(-1 / 6)
    shocks = dice.random.standard_normal((columns, len(grid)))
    return np.array(
        [np.interp(times, grid, s) for s in lfilter([np.sqrt(1 - keep**2)], [1, -keep], shocks)]
    )


def spells(dice: Dice, times: Floats, apart: float, lasting: float) -> Floats:
    """0, but for spells of about 0.5 to 1 that come and go. The means are in seconds."""
    count = int(2 * (times[-1] - times[0]) / (apart + lasting)) + 4
    edges = times[0] - apart + np.cumsum(dice.random.exponential([apart, lasting], (count, 2)))
    depths = np.append(np.column_stack([np.zeros(count), dice.random.uniform(0.5, 1, count)]), 0)
    return np.asarray(depths[np.searchsorted(edges, times)])


def conditions_of(
    dice: Dice, plant: Plant, times: Floats, eventful: list[float], unrest: float
) -> Conditions:
    """`eventful` has the times at which causes begin: settings often change with them."""
    usual, between = plant.conditions(times, dice.random), dice.between

    def from_then_on() -> Floats:
        at = (
            dice.random.choice(eventful)
            if eventful and dice.chance(0.6)
            else between(times[0], times[-1])
        )
        return np.asarray((times > at) & (times < at + dice.scale(5, 300) * DAY), float)

    setpoint, entering, load = usual.setpoint, usual.condenser_entering, usual.load
    if dice.chance(0.1 * unrest**2):  # it follows the season
        season = np.cos(2 * np.pi * (times - MIDSUMMER) / DAY / 365.25)
        setpoint = 4 + between(3, 9) * (1 - season * dice.pick({1: 3, -1: 1}))
        setpoint += between(0, 1.2) * drift(dice, times, dice.scale(10, 100))[0]
    if dice.chance(0.4):
        setpoint = np.maximum(setpoint + between(-3, 5.5) * from_then_on(), 2)
    if dice.chance(0.4):  # pull-downs, and hours in which it cannot keep up
        setpoint = setpoint + between(0.5, 3) * spells(
            dice, times, dice.scale(3, 40) * DAY, 2 * HOUR
        )
    if dice.chance(0.12):
        entering = entering + between(-7, 7) * from_then_on()
    if dice.chance(0.1) and not plant.site.load_steps:
        load = np.clip(load * dice.scale(0.6, 1.5) ** from_then_on(), 0.15, 1.05)
    return replace(
        usual,
        setpoint=setpoint,
        condenser_entering=np.maximum(entering, setpoint + 4) if plant.site.tower else entering,
        load=load,
        chilled_flow=usual.chilled_flow * _pumps(dice, plant.site.chilled_pumping, times, 0.5, 1),
        condenser_flow=usual.condenser_flow
        * _pumps(dice, plant.site.condenser_pumping, times, 1, unrest),
    )


def _pumps(dice: Dice, pumping: Pumping, times: Floats, shared: float, unrest: float) -> Floats:
    """What pumps and neighbours do to a healthy flow. It comes and goes many times."""
    flow, between = np.ones(len(times)), dice.between
    if dice.chance(0.3):
        flow *= 1 - between(0.15, 0.5) * spells(dice, times, dice.scale(1, 10) * DAY, HOUR / 3)
    if dice.chance(0.1):  # another pump, for a few days
        flow *= 1 + between(0.15, 0.4) * spells(dice, times, 20 * DAY, 2 * DAY)
    if dice.chance(0.15 * shared):  # a neighbour takes more than its share, for some hours
        flow *= 1 - between(0.1, 0.25) * spells(dice, times, dice.scale(5, 30) * DAY, 4 * HOUR)
    if pumping.wander < 0.01:
        return flow
    if dice.chance(0.45 * shared**1.5 * unrest):
        rough = dice.scale(0.025, 0.075 + 0.03 * shared**2)
        slow, quick = (drift(dice, times, hours)[0] for hours in (dice.scale(20, 90), 2))
        dips = spells(
            dice, times, dice.scale(2, 10) * DAY * unrest, dice.scale(2, 8) * HOUR * unrest
        )
        flow *= np.exp(rough * (slow + 0.8 * quick - between(0, 4) * unrest**0.5 * dips))
    if dice.chance(0.2):
        apart = dice.scale(0.5, 5) * DAY
        flow *= 1 + between(0.08, 0.15) * dice.pick({1: 1, -1: 1}) * np.sign(
            spells(dice, times, apart, apart)
        )
    if pumping.kind == "variable" and dice.chance(0.5):
        spread = dice.scale(0.03, 0.16) / (1 + shared) * 1.5  # a building draws less evenly
        flow *= np.exp(spread * drift(dice, times, dice.scale(30, 900))[0])
    return flow
