"""Convert a dense Keras network to TFLite with its dropout alive."""

import hashlib
from dataclasses import dataclass

import keras
import numpy as np

from chillwatch.core.errors import InputError
from chillwatch.model.network import MAX_PASSES, Network, NetworkSpec
from chillwatch_tools.network.layers import Translation, refusal
from chillwatch_tools.network.verify import Verification, verify

MAX_MASK_UNITS = 4_000_000  # passes times the units under dropout
BUNDLE_ROWS = 12  # samples an invoke: enough to be quick, and little waste on a minute's polls


@dataclass(frozen=True)
class Converted:
    flatbuffer: bytes
    spec: NetworkSpec
    verification: Verification

    def gives_probabilities(self, columns: list[int]) -> bool:
        samples = np.outer([-3, 1, 3], np.ones(self.spec.inputs))
        means = Network(self.flatbuffer, self.spec).infer_many(samples, 0)[:, 0, columns]
        return bool(means.min() >= 0 and means.max() <= 1.0001)

    def describe(self) -> str:
        spec = self.spec
        masks = ", ".join(f"{mask.rate:g} on {mask.width} units" for mask in spec.masks)
        return (
            f"{spec.inputs} inputs, {spec.classes} outputs, {spec.passes} passes; "
            f"dropout {masks}.\n{self.verification.describe()}"
        )


def convert(
    model: keras.Model, passes: int = 100, rows: int = 1, *, allow_no_dropout: bool = False
) -> Converted:
    """Return the verified network, or raise InputError with the layer or check at fault.

    Each invoke takes so many `rows`. Several outputs are laid side by side. With
    `allow_no_dropout`, a network without dropout converts too, and its spread is always 0.
    """
    if not 2 <= passes <= MAX_PASSES:
        raise InputError(f"passes must be from 2 to {MAX_PASSES}, not {passes}")
    inputs = _input_width(model)
    for weight in model.weights:
        if not np.isfinite(weight.numpy()).all():
            raise InputError(f"weight {weight.path!r} is not finite; did training diverge?")
    translation = Translation(passes)
    graph = translation.graph
    outputs = keras.tree.flatten(translation.layer(model, graph.samples(rows, inputs)))
    masks = tuple(translation.masks)
    if not masks and not allow_no_dropout:
        raise InputError(
            f"network {model.name!r} has no Dropout layer with a rate above 0, "
            "so it has no uncertainty to measure"
        )
    if (units := passes * sum(mask.width for mask in masks)) > MAX_MASK_UNITS:
        raise InputError(f"{passes} passes need {units} mask units; the limit is {MAX_MASK_UNITS}")
    flatbuffer = graph.flatbuffer(moments := graph.moments(outputs))
    digest = hashlib.sha256(flatbuffer).hexdigest()
    spec = NetworkSpec(inputs, moments.shape[1], passes, masks, digest, rows)
    return Converted(flatbuffer, spec, verify(model, Network(flatbuffer, spec)))


def _input_width(model: keras.Model) -> int:
    if not isinstance(model, keras.Sequential | keras.Function):
        raise refusal(model, "is a subclassed model; use Sequential or the functional API")
    if not (inputs := getattr(model, "inputs", None)):
        raise InputError(f"network {model.name!r} is not built; start it with keras.Input")
    if len(inputs) != 1:
        raise InputError(f"network {model.name!r} has {len(inputs)} inputs; one is supported")
    shape = inputs[0].shape
    if len(shape) != 2 or not shape[1]:
        first = next(x for x in model.layers if not isinstance(x, keras.layers.InputLayer))
        raise refusal(first, f"takes the shape {shape}; only (batch, features) is supported")
    return int(shape[1])
