"""A loaded bundle, as the diagnosis sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from chillwatch.core.features import provided
from chillwatch.core.lookup import Lookup
from chillwatch.core.machine import Machine
from chillwatch.core.records import FAULTS
from chillwatch.core.signatures import Coverage, Signatures
from chillwatch.core.window import Floats

# The network's outputs. "unexplained" is a change that is none of the faults.
CLASSES = ("healthy", *FAULTS[:7], "unexplained")
# What a severity lookup may take as inputs.
SEVERITY_INPUTS = ("size", "evidence", "uncertainty")

_Probability = Annotated[float, msgspec.Meta(gt=0, lt=1)]
_Positive = Annotated[float, msgspec.Meta(gt=0)]


class Thresholds(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Delays are in hours of steady running."""

    fault: _Probability = 0.5  # a fault's probability, less its standard deviation
    abnormal: _Probability = 0.9  # the probability of not being healthy
    healthy: _Probability = 0.6
    misfit: _Positive = 5.0
    size: _Positive = 12.0  # half of the slightest fault that the laboratory tested
    novelty: _Positive = 8.0  # distance from healthy that is abnormal whatever the network says
    fault_delay: _Positive = 1.0
    uncertainty_delay: _Positive = 3.0
    suspect_delay: _Positive = 24.0
    clear_delay: _Positive = 4.0


def network_input(centre: Floats, sigma: Floats, drift: Floats) -> Floats:
    """Each residual in healthy standard deviations, then how far each feature can be trusted.

    Trust falls from 1 to 0 as a site gets noisier, and an absent sensor is simply the limit. That
    is how one network serves any site and any mix of machine.
    """
    trust = np.where(np.isnan(centre), 0, drift / sigma)
    return np.concatenate([np.arcsinh(np.nan_to_num(centre / sigma)), trust], axis=-1)


@dataclass(frozen=True)
class Model:
    name: str
    digest: str
    # (input, draw) -> the mean and standard deviation of each class over the dropout passes
    infer: Callable[[Floats, int], NDArray[np.float32]]
    severity: Lookup
    signatures: Signatures
    thresholds: Thresholds

    def coverage(self, machine: Machine) -> Coverage:
        return self.signatures.coverage(np.array(provided(machine.signals)) & machine.diagnosable)
