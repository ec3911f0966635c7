"""One physical model of a chiller in steady state, and a population of plants drawn from it."""

from chillwatch_tools.physics.chiller import CIRCUITS
from chillwatch_tools.physics.plant import Plant
from chillwatch_tools.physics.population import draw_plant
from chillwatch_tools.physics.site import Conditions

__all__ = ["CIRCUITS", "Conditions", "Plant", "draw_plant"]
