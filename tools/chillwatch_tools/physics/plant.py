"""A chiller on its site, seen through its sensors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chillwatch.core.machine.description import Machine
from chillwatch_tools.physics.chiller import HEALTHY, Chiller
from chillwatch_tools.physics.faults import Severities
from chillwatch_tools.physics.fluids import Array
from chillwatch_tools.physics.sensors import Instruments
from chillwatch_tools.physics.site import Conditions, Site


@dataclass(frozen=True)
class Plant(Chiller):
    site: Site
    instruments: Instruments

    @cached_property
    def machine(self) -> Machine:
        return self.described(tuple(self.instruments.sensors))

    def conditions(self, times: Array, random: np.random.Generator) -> Conditions:
        """For rising Unix times. Each call draws its own weather."""
        return self.site.conditions(times, random)

    def log(
        self,
        times: Array,
        random: np.random.Generator,
        faults: Severities = HEALTHY,
        circuit: int = 0,
    ) -> Array:
        """A column for each of `machine.signals`, as the sensors read them."""
        state = self.state(self.conditions(times, random), faults, circuit)
        return self.instruments.read(times, state, random)
