"""The COP of like machines, by load and lift.

Derived from the makers' curves that copper-bem 0.3.0 collects (Pacific Northwest National
Laboratory, BSD licence). `chillwatch-tools evaluate --only findings` prints the table afresh.
"""

from typing import NamedTuple

import numpy as np

from chillwatch.core.machine.description import Machine
from chillwatch.core.series import Floats

LOADS = (0.25, 1.0)
LIFTS = {"water": (8.0, 26.0), "air": (8.0, 34.0)}
_RATED_LIFT = {"water": 22.7, "air": 28.3}  # by AHRI 550/590
# Their number; the tenth and ninetieth of a hundred, against the middle one; and its ln(COP).
TABLE: dict[tuple[str, str | None], tuple[float, ...]] = {
    ("water", None): (169, 0.83, 1.29, 1.759, -0.252, -0.287, -0.267, -0.017, -0.033),
    ("water", "centrifugal"): (118, 0.79, 1.29, 1.817, -0.326, -0.249, -0.324, -0.001, -0.016),
    ("water", "screw"): (42, 0.87, 1.1, 1.74, -0.088, -0.312, -0.182, -0.005, -0.036),
    ("air", None): (140, 0.91, 1.13, 1.274, -0.103, -0.277, -0.055, -0.007, -0.001),
    ("air", "screw"): (37, 0.81, 1.16, 1.24, -0.327, -0.269, -0.174, -0.007, -0.004),
    ("air", "scroll"): (103, 0.94, 1.12, 1.298, -0.016, -0.289, -0.009, -0.001, -0.004),
}


def terms_at(load: Floats, lift: Floats) -> Floats:
    x, y = np.log(load), (lift - 20) / 10
    return np.column_stack([1 + 0 * x, x, y, x * x, y * y, x * y])


class LikeMachines(NamedTuple):
    name: str
    condenser: str
    spread: tuple[float, float]
    shape: Floats

    def cop(self, load: Floats, lift: Floats) -> Floats:
        """The middle one's. It is NaN outside the curves' range."""
        low, high = LIFTS[self.condenser]
        covered = (load >= LOADS[0]) & (load <= 1.1 * LOADS[1]) & (low <= lift) & (lift <= high)
        return np.where(covered, np.exp(terms_at(load, lift) @ self.shape), np.nan)

    @property
    def rated_cop(self) -> float:
        return float(self.cop(np.ones(1), np.array([_RATED_LIFT[self.condenser]]))[0])


def like_machines(machine: Machine) -> LikeMachines:
    condenser = "air" if machine.air_cooled else "water"
    kind = machine.compressor if (condenser, machine.compressor) in TABLE else None
    _, low, high, *shape = TABLE[condenser, kind]
    name = " ".join(filter(None, (f"{condenser}-cooled", kind, "chillers")))
    return LikeMachines(name, condenser, (low, high), np.array(shape))
