"""Feed a network of version 1 or 2 from today's inputs, and give today's outputs.

Those networks took one window's residuals, each in healthy standard deviations, and their classes
summed to one. The three-hour averages stand in for the window.
"""

from typing import Any

import numpy as np

from chillwatch.core.diagnosis.averages import HOURS, SHIFT, untamed
from chillwatch.core.diagnosis.inputs import PLACE, Inputs
from chillwatch.core.diagnosis.model import OUTPUT, OUTPUTS, Infer, Moments
from chillwatch.core.intake.features import NAMES, STEPS

_SEASONAL_ALLOWANCE = 1.8
_TILT_TRUST = 0.5


def as_version_2(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 held its features by position, and took their scores and then their trust."""
    features = old.pop("features")
    names = [feature["name"] for feature in features]
    for signatures in old["signatures"].values():
        for signature in signatures:
            signature["residuals"] = dict(zip(names, signature["residuals"], strict=True))
    inputs = [f"{kind}:{name}" for kind in ("score", "trust") for name in names]
    return old | {"clues": {f["name"]: f for f in features if f["trained"]}, "inputs": inputs}


class OldNetwork:
    def __init__(self, manifest: dict[str, Any]) -> None:
        self._inputs, self._classes, clues = (
            manifest["inputs"],
            manifest["classes"],
            manifest["clues"],
        )
        self._trained = np.array([name in clues for name in NAMES])
        self._drift = np.array([clues.get(name, {"drift": 1})["drift"] for name in NAMES], float)
        self._shapes = {}  # each fault's residuals for one point of severity
        for fault, signatures in manifest["signatures"].items():
            own = [each for each in signatures if each.get("family") == signatures[0].get("family")]
            shapes = np.array([[each["residuals"].get(n, 0) for n in NAMES] for each in own], float)
            self._shapes[OUTPUT[f"size:{fault}"]] = shapes.sum(axis=0) / sum(
                s["severity"] for s in own
            )

    def around(self, infer: Infer) -> Infer:
        return lambda inputs, draw: self._infer(infer, inputs, draw)

    def _infer(self, infer: Infer, inputs: Inputs, draw: int) -> Moments:
        level, present, rough, wander = (
            inputs[:, [PLACE[f"{kind}:{name}"] for name in NAMES]].astype(float)
            for kind in (f"level_{HOURS[SHIFT]}", "present", "rough", "wander")
        )
        spread = np.hypot(
            untamed(np.exp(2 * wander) / 10, STEPS), untamed(np.exp(2 * rough) / 4, STEPS) / 2
        )
        weight = present * self._trained / np.hypot(self._drift, _SEASONAL_ALLOWANCE * spread)
        centre = untamed(level, STEPS) * (weight > 0)
        kinds = {
            "score": np.arcsinh(centre * weight),
            "trust": self._drift * weight,
            "size": np.arcsinh(centre / (4 * self._drift)),
        }
        given = {f"{k}:{n}": v[:, i] for k, v in kinds.items() for i, n in enumerate(NAMES)}
        given |= {f"trust:{name}_tilt": _TILT_TRUST * given[f"trust:{name}"] for name in NAMES}
        old = np.zeros((len(inputs), len(self._inputs)), np.float32)
        for column, name in enumerate(self._inputs):
            place = PLACE.get(name, PLACE.get(f"trait:{name}"))
            old[:, column] = given.get(name, 0 if place is None else inputs[:, place])

        answer, moments = infer(old, draw), np.zeros((len(inputs), 2, len(OUTPUTS)), np.float32)
        for column, name in enumerate(self._classes):
            if name in OUTPUT:
                moments[:, :, OUTPUT[name]] += answer[:, :, column]
            if name.startswith("more_"):
                moments[:, 0, OUTPUT["healthy"]] += answer[:, 0, column]
        for output, shape in self._shapes.items():
            along = shape * weight**2
            moments[:, 0, output] = (centre * along).sum(axis=1) / (along @ shape + 1e-9) / 100
        return moments
