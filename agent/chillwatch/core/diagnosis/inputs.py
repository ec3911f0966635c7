"""Everything that a network can be told, by name. A bundle lists those that its network takes."""

from typing import get_args

import numpy as np

from chillwatch.core.intake.features import CLUES, INDEX, Floats
from chillwatch.core.machine.description import Compressor, Expansion
from chillwatch.core.machine.refrigerants import is_low_pressure
from chillwatch.core.machine.scope import Scope

# How large these usually are decides what a kelvin of error or a percent of fouling looks like.
_USUAL = (
    "evaporator_delta", "condenser_delta", "evaporator_approach", "condenser_approach",
    "condenser_split", "subcooling",
)  # fmt: skip
_USUAL_COLUMNS = [INDEX[name] for name in _USUAL]
_USUAL_SCALES = np.array([100.0, 100.0, 3.0, 3.0, 15.0, 5.0])
TRAITS = (
    "air_cooled", "low_pressure", "high_pressure", "electric_load",
    *get_args(Compressor), *get_args(Expansion),
)  # fmt: skip
TIMING = ("step", "ramp", "weeks")
INPUTS = (
    *(f"{kind}:{name}" for kind in ("score", "trust", "size") for name in CLUES),
    *(f"usual:{name}" for name in _USUAL),
    *TRAITS,
    *TIMING,
)


def traits_of(scope: Scope) -> Floats:
    """TRAITS. What the machine's description leaves open is all zeros."""
    machine, refrigerant = scope.machine, scope.machine.refrigerant
    true = {
        machine.compressor,
        machine.expansion,
        machine.air_cooled and "air_cooled",
        refrigerant and ("low_pressure" if is_low_pressure(refrigerant) else "high_pressure"),
        scope.load in ("power", "motor_current") and "electric_load",
    }
    return np.array([float(trait in true) for trait in TRAITS])


def network_input(
    centre: Floats, sigma: Floats, drift: Floats, expected: Floats, traits: Floats, timing: Floats
) -> Floats:
    """INPUTS, for one window or a row of each for many.

    A score is a residual in healthy standard deviations, and a size the same in its own unit. Trust
    falls from 1 to 0 as a site gets noisier, and an absent sensor is simply the limit. That is how
    one network serves any site and any mix of sensors.
    """
    present = centre == centre
    known, scale = np.where(present, centre, 0), np.where(present, sigma, np.inf)
    usual = expected[..., _USUAL_COLUMNS] / _USUAL_SCALES
    usual = np.where(present[..., _USUAL_COLUMNS], np.arcsinh(usual), 0)
    scores, sizes = np.arcsinh(known / scale), np.arcsinh(known / (4 * drift))
    return np.concatenate([scores, drift / scale, sizes, usual, traits, timing], axis=-1)
