"""A model whose network says what a test tells it to, for the rules that follow the network."""

import numpy as np

from chillwatch.core.diagnosis.inputs import PLACE
from chillwatch.core.diagnosis.model import OUTPUT, OUTPUTS, Model, Thresholds

LIMITS = Thresholds()
HEALTHY = {"healthy": 0.99}
SUSPECT = {"healthy": 1 - (LIMITS.suspect + LIMITS.notice) / 2}
CHANGED = {"healthy": 0.0}  # and it cannot say why


def sure(*causes, size=50.0, growth=0.0):
    says = CHANGED | {"several": float(len(causes) > 1)} | dict.fromkeys(causes, 0.99)
    for fault in (cause for cause in causes if f"size:{cause}" in OUTPUT):
        says |= {f"size:{fault}": size / 100, f"growth:{fault}": growth / 100}
    return says


def noticing(inputs):
    """It notices any feature that has moved by three of its steps, and names nothing."""
    levels = inputs[:, [place for name, place in PLACE.items() if name.startswith("level_3:")]]
    return {"healthy": np.abs(levels).max(axis=1) < np.arcsinh(1.5)}


class _Sum:
    """In a lookup's place."""

    def __init__(self, *inputs):
        self.inputs = inputs

    def __call__(self, values):
        return sum(values), sum(values) - 10, sum(values) + 10, "a rule"


class Script:
    """`says` has each output's mean, or is a function from a block's inputs to such a dict."""

    def __init__(self, says=HEALTHY):
        self.says = says
        lookups = _Sum("size"), _Sum("size", "growth")
        self.model = Model("scripted", "0", OUTPUTS, self._infer, *lookups, LIMITS)

    def _infer(self, inputs, _draw):
        moments = np.zeros((len(inputs), 2, len(OUTPUTS)), np.float32)
        for name, mean in (self.says(inputs) if callable(self.says) else self.says).items():
            moments[:, 0, OUTPUT[name]] = mean
        return moments
