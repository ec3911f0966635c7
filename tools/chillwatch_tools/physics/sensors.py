"""Imperfect sensors, and the slow wander of a healthy machine as they show it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from chillwatch_tools.physics.fluids import Array
from chillwatch_tools.physics.site import wander


@dataclass(frozen=True, kw_only=True)
class Sensor:
    """Errors are in stored units or, if `relative`, fractions of the reading."""

    noise: float = 0.0
    wander: float = 0.0
    bias: float = 0.0
    relative: bool = False
    resolution: float = 0.001


@dataclass(frozen=True, eq=False)
class Instruments:
    """The wander depends on the time alone, so that logs made in pieces join up."""

    sensors: Mapping[str, Sensor]
    wander_days: Array
    phases: Array  # a row for each of those periods, and a column for each sensor

    def read(self, times: Array, state: Mapping[str, Array], random: np.random.Generator) -> Array:
        slow = wander(times, self.wander_days, self.phases)
        columns = []
        for (name, sensor), drift in zip(self.sensors.items(), slow, strict=True):
            error = sensor.bias + sensor.wander * drift
            error += sensor.noise * random.standard_normal(len(times))
            value = state[name] + error * (state[name] if sensor.relative else 1)
            columns.append(np.round(value / sensor.resolution) * sensor.resolution)
        return np.column_stack(columns).round(3)
