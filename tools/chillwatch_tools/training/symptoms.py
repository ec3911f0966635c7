"""Changes to a simulated chiller's signals, in the terms that a technician would see them in."""

from collections.abc import Mapping

import numpy as np

from chillwatch.core.machine.scope import CONDENSING, EVAPORATING
from chillwatch.core.machine.signals import in_circuit
from chillwatch.core.series import Floats
from chillwatch_tools.physics import Conditions, Plant
from chillwatch_tools.physics.dice import Dice
from chillwatch_tools.training.sites import circuits_of, drift

State = dict[str, Floats]

# A small change of each way in which a circuit can differ: kelvin, but for power's share.
WAYS = {
    "evaporator": 0.2, "condenser": 0.2, "discharge": 0.6, "oil": 0.6, "suction": 0.3,
    "subcooling": 0.3, "power": 0.03,
}  # fmt: skip
_WARM = "condenser_water_leaving_temp"
_AT_REST = (
    "chilled_water_entering_temp",
    "chilled_water_leaving_temp",
    _WARM,
    EVAPORATING,
    CONDENSING,
)


def steps_of(plant: Plant) -> Floats:
    """An air coil's 15 K is known less well than a flooded condenser's 1 K."""
    return np.array(
        [
            step * (2.5 if plant.design.fans and way == "condenser" else 1)
            for way, step in WAYS.items()
        ]
    )


def ways_between(healthy: State, changed: State, circuit: str | None) -> Floats:
    """A row for each of WAYS."""

    def moved(name: str) -> Floats:
        name = name if name == _WARM else in_circuit(circuit, name)
        return changed[name] - healthy[name] if name in healthy else 0 * healthy["power"]

    cold, hot = moved(EVAPORATING), moved(CONDENSING)
    power = moved("power") / np.maximum(healthy[in_circuit(circuit, "power")], 1e-9)
    discharge, suction = moved("discharge_temp") - hot, moved("suction_temp") - cold
    oil, subcooling = moved("oil_sump_temp"), moved("subcooling")
    return np.array([-cold, hot - moved(_WARM), discharge, oil, suction, subcooling, power])


def shift(state: State, circuit: str | None, ways: Floats) -> None:
    """Add a row for each of WAYS to a circuit's signals, while it runs."""
    ways = ways * state[in_circuit(circuit, "running")]
    evaporator, condenser, discharge, oil, suction, subcooling, power = ways
    moves = {
        EVAPORATING: -evaporator,
        CONDENSING: condenser,
        "discharge_temp": condenser + discharge,
        "oil_sump_temp": oil,
        "oil_feed_temp": 0.75 * oil,
        "suction_temp": suction - evaporator,
        "subcooling": subcooling,
        "liquid_line_temp": condenser - subcooling,
        **{name: power * state[in_circuit(circuit, name)] for name in ("power", "motor_current")},
    }
    for name, move in moves.items():
        if (own := in_circuit(circuit, name)) in state:
            state[own] = state[own] + move


def restate(plant: Plant, state: State) -> None:
    """Bring the signals that follow from others up to date."""
    circuits = circuits_of(plant)
    for circuit in circuits:
        for side in ("evaporator", "condenser"):
            if (name := in_circuit(circuit, f"{side}_pressure")) in plant.instruments.sensors:
                saturation = state[in_circuit(circuit, f"{side}_saturation_temp")]
                state[name] = plant.design.fluid.pressure(saturation)
    if len(circuits) > 1:
        state["power"] = np.sum([state[f"{each}.power"] for each in circuits], axis=0)
        state["motor_current"] = np.mean(
            [state[f"{each}.motor_current"] for each in circuits], axis=0
        )


def roughen(dice: Dice, plant: Plant, state: State, times: Floats, conditions: Conditions) -> None:
    """Kinks that no quadratic has, drift over days and weeks, noise, and odd readings at rest."""
    random, count, rough = dice.random, len(WAYS), dice.scale(0.12, 1.0)
    point = np.array(
        [
            np.log(conditions.load) / 0.35,
            conditions.condenser_entering / 3,
            conditions.setpoint / 1.5,
        ]
    )

    def sizes(share: float) -> Floats:
        return np.asarray(
            (share * rough * steps_of(plant) * np.exp(random.normal(0, 0.4, count)))[:, None]
        )

    common = drift(dice, times, dice.scale(200, 900), count) * sizes(0.25)
    common[-1] *= dice.scale(1, 2.5)  # a real chiller's monthly power wanders by 2 to 3%
    for circuit in circuits_of(plant):
        waves = random.normal(0, [0.9, 0.7, 0.25], (count, 3))
        kinks = np.sin(waves @ point + random.uniform(0, 2 * np.pi, (count, 1))) * sizes(0.6)
        days = drift(dice, times, dice.scale(8, 60), count) * sizes(0.28)
        noise = random.standard_normal((count, len(times))) * sizes(0.7)
        noise[-1] *= dice.scale(1, 2.5)  # cooling and power are seldom read at one moment
        noise *= 1 + 8 * (random.random(len(times)) < 0.005)
        shift(state, circuit, common + kinks + days + noise)
    resting = ~conditions.running
    names = [name for name in state if name.endswith(_AT_REST)]
    for hours, least, most in ((10, 0.03, 0.7), (400, 0.015, 0.3)) if resting.any() else ():
        size = dice.scale(least, most)
        for name, series in zip(names, drift(dice, times, hours, len(names)), strict=True):
            state[name] = state[name] + resting * series * size * dice.scale(0.4, 1.6)


def plainness(plant: Plant, healthy: State, changed: Mapping[str, Floats]) -> Floats:
    """How far each row's readings have moved, in small changes of the one that moved most."""
    moves = [np.zeros(len(healthy["power"]))]
    steps = {"water_flow": 0.04, "power": 0.03, "current": 0.03, "disch": 0.7, "oil": 0.7}
    steps |= {"suction": 0.4, "subcool": 0.3, "liquid": 0.3, "fan": 5, "temp": 0.2}
    for name in plant.instruments.sensors:
        name = name.replace("pressure", "saturation_temp")
        if step := next((step for word, step in steps.items() if word in name), None):
            scale = (
                healthy[name] + 1e-9
                if step < 0.1
                else 2.5
                if plant.design.fans and CONDENSING in name
                else 1
            )
            moves.append(np.abs(changed[name] - healthy[name]) / scale / step)
    return np.asarray(np.max(moves, axis=0))
