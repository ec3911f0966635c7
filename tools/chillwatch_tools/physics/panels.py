"""Which sensors a drawn chiller has, and how good they are."""

from dataclasses import replace

import numpy as np

from chillwatch.core.machine.signals import in_circuit, signal_named
from chillwatch_tools.physics.chiller import CIRCUITS
from chillwatch_tools.physics.design import Design
from chillwatch_tools.physics.dice import Dice
from chillwatch_tools.physics.sensors import Instruments, Sensor

_WANDER_DAYS = np.array([0.4, 1.3, 3.7, 9.0, 21.0, 47.0, 110.0])
# K of noise and of wander, on a panel of middling quality.
_WATER = (0.04, 0.025)
_SATURATION = (0.07, 0.055)
_TEMPERATURES = {
    "discharge_temp": (0.25, 0.2),
    "oil_sump_temp": (0.2, 0.3),
    "oil_feed_temp": (0.2, 0.3),
    "suction_temp": (0.15, 0.1),
    "subcooling": (0.12, 0.08),
    "liquid_line_temp": (0.1, 0.06),
    "outdoor_air_temp": (0.2, 0.2),
    "evaporator_saturation_temp": _SATURATION,
    "condenser_saturation_temp": _SATURATION,
}


def _some(dice: Dice, chances: dict[str, float]) -> list[str]:
    return [name for name, chance in chances.items() if dice.chance(chance)]


def _circuit_signals(dice: Dice, design: Design, richness: float) -> list[str]:
    names = _some(dice, {"compressor_load": 0.15 + 0.5 * richness})
    if design.compressor.variable_speed:
        names += _some(dice, {"compressor_speed": 0.5 * richness})
    if design.fans:
        names += _some(dice, {"fan_speed": 0.15 + 0.6 * richness})
    if dice.chance(0.08):  # a building system that logs only the water and the power
        return names
    ending = "pressure" if dice.chance(0.45) else "saturation_temp"
    names += [f"evaporator_{ending}", f"condenser_{ending}"]
    liquid = "subcooling" if dice.chance(0.55) else "liquid_line_temp"
    names += _some(
        dice,
        {
            "discharge_temp": 0.4 + richness,
            "suction_temp": richness + 0.3 * (not design.flooded),
            liquid: richness,
        },
    )
    if design.oil:
        names += _some(dice, {"oil_sump_temp": 0.3 + richness, "oil_feed_temp": 0.7 * richness})
    return names


def _signals(dice: Dice, design: Design) -> list[str]:
    richness = dice.pick({0.05: 3, 0.35: 3, 0.7: 2, 1.0: 2})
    names = ["chilled_water_entering_temp", "chilled_water_leaving_temp"]
    names += _some(dice, {"chilled_water_flow": 0.1 + 0.75 * richness})
    if design.fans:
        names += ["outdoor_air_temp"]
    else:
        names += ["condenser_water_entering_temp"]
        names += _some(
            dice,
            {
                "condenser_water_leaving_temp": 0.96,
                "condenser_water_flow": 0.85 if "chilled_water_flow" in names else 0.03,
                "outdoor_air_temp": 0.2,
            },
        )
    names += _some(dice, {"chilled_water_setpoint": 0.4, "running": 0.4})
    own = _circuit_signals(dice, design, richness)
    metered = own if dice.chance(0.6) else names
    metered.append("power" if dice.chance(0.75) else "motor_current")
    circuits = CIRCUITS if design.circuits > 1 else (None,)
    return names + [in_circuit(circuit, name) for circuit in circuits for name in own]


def _sensor(dice: Dice, design: Design, name: str, noisy: float, step: float) -> Sensor:
    signal = signal_named(name)
    if signal.quantity == "state" or signal.name == "chilled_water_setpoint":
        return Sensor(resolution=0.1)
    if signal.quantity == "share":
        return Sensor(noise=0.006 * noisy, wander=0.004, relative=True, resolution=1)
    if signal.quantity in ("power", "current", "flow"):
        whole = signal.quantity == "current" and dice.chance(0.5)
        return Sensor(
            noise=0.008 * noisy,
            wander=dice.scale(0.002, 0.012),
            bias=dice.random.normal(0, 0.03),
            relative=True,
            resolution=1 if whole else 0.1 if design.capacity > 300 else 0.01,
        )
    per_kelvin, (noise, wander) = 1.0, _TEMPERATURES.get(signal.name, _WATER)
    if signal.quantity == "pressure":
        low_side = signal.name == "evaporator_pressure"
        usual = design.rated_evaporating if low_side else design.rated_condensing - 8
        per_kelvin = float(design.fluid.pressure(usual + 1) - design.fluid.pressure(usual))
        noise, wander = _SATURATION
    spread = (0.15 if "water" in name else 0.35) * (3 if dice.chance(0.1) else 1)
    return Sensor(
        noise=per_kelvin * noise * noisy,
        wander=per_kelvin * wander * dice.scale(0.5, 1.8),
        bias=per_kelvin * dice.random.normal(0, spread),
        resolution=per_kelvin * step,
    )


def draw_instruments(
    dice: Dice, design: Design, signals: list[str] | None = None, unrest: float = 1.0
) -> Instruments:
    """Without `signals`, those are drawn too. `unrest` scales the noise and the wander."""
    noisy = dice.scale(0.5, 2.5) * unrest
    step = dice.pick({0.01: 2, 0.1 / 1.8: 3, 0.1: 4, 0.25: 0.5, 1 / 1.8: 0.5})  # K
    drawn = {n: _sensor(dice, design, n, noisy, step) for n in signals or _signals(dice, design)}
    sensors = {name: replace(each, wander=each.wander * unrest) for name, each in drawn.items()}
    days = _WANDER_DAYS * dice.random.uniform(0.8, 1.25, len(_WANDER_DAYS))
    return Instruments(sensors, days, dice.random.uniform(0, 2 * np.pi, (len(days), len(sensors))))
