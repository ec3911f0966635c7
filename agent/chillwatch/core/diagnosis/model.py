"""A loaded bundle, as the diagnosis sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from chillwatch.core.diagnosis.inputs import Inputs
from chillwatch.core.lookup import Lookup
from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER
from chillwatch.core.machine.scope import CONDENSING, EVAPORATING
from chillwatch.core.records import FAULTS

SENSOR = "sensor:"
# The readings whose sensors' errors it knows.
SENSORS = (
    *CHILLED, *CONDENSER_WATER, EVAPORATING, CONDENSING, "discharge_temp", "oil_sump_temp",
    "oil_feed_temp", "suction_temp", "subcooling", "outdoor_air_temp", "chilled_water_flow",
    "condenser_water_flow", "load",
)  # fmt: skip
CAUSES = (*FAULTS, *(SENSOR + name for name in SENSORS), "unexplained")
# Each has a probability of its own, as a second cause can come on top of a first ("several").
# More chilled water flow harms nothing, but where it is not metered it looks like waste.
CLASSES = (*CAUSES, "healthy", "several", "more_evaporator_flow")
# For each fault: the severity that its symptoms stand for, and what a month adds, in hundreds.
OUTPUTS = (*CLASSES, *(f"{measure}:{fault}" for measure in ("size", "growth") for fault in FAULTS))
OUTPUT = {name: index for index, name in enumerate(OUTPUTS)}
SEVERITY_INPUTS = ("size", "growth", "evidence", "uncertainty")

# For each row, the mean and the standard deviation of OUTPUTS over its dropout passes.
Moments = NDArray[np.float32]
# Rows with the same draw number share their dropout masks.
Infer = Callable[[Inputs, int], Moments]

_Probability = Annotated[float, msgspec.Meta(gt=0, lt=1)]
_Hours = Annotated[float, msgspec.Meta(gt=0)]


class Thresholds(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`train` sets the first three. Delays are in hours of steady running."""

    notice: _Probability = 0.95  # of not being healthy
    name: _Probability = 0.8  # a cause's probability, less its standard deviation
    settle: _Probability = 0.6  # the same, once it has held on average for a day or two
    suspect: _Probability = 0.7  # of not being healthy; it raises nothing
    clear: _Probability = 0.35  # likewise: below it, the symptoms have gone
    withdraw: _Probability = 0.1  # a named cause's probability
    notice_delay: _Hours = 4.0
    name_delay: _Hours = 1.5
    clear_delay: _Hours = 6.0


@dataclass(frozen=True)
class Model:
    name: str
    digest: str
    classes: tuple[str, ...]  # those that its network has
    infer: Infer
    severity: Lookup
    forecast: Lookup | None  # of the severity in a month
    thresholds: Thresholds
