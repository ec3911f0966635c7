"""Translate Keras layers into TFLite operators.

A tensor has one pass until it meets a dropout mask, so whatever comes before the first dropout is
computed once.
"""

from functools import partial, reduce
from typing import Any

import keras
import numpy as np

from chillwatch.core.errors import InputError
from chillwatch.model.network import Mask
from chillwatch_tools.network.graph import Graph, Tensor

LAYERS = frozenset({
    "Activation", "ActivityRegularization", "Add", "Average", "BatchNormalization", "Concatenate",
    "Dense", "Dropout", "ELU", "Flatten", "Identity", "LayerNormalization", "LeakyReLU",
    "Multiply", "Normalization", "PReLU", "ReLU", "Rescaling", "Softmax", "Subtract",
})  # fmt: skip
_ONE_OPERATOR = {
    "elu": "ELU",
    "exponential": "EXP",
    "gelu": "GELU",
    "hard_silu": "HARD_SWISH",
    "log_softmax": "LOG_SOFTMAX",
    "relu": "RELU",
    "relu6": "RELU6",
    "sigmoid": "LOGISTIC",
    "tanh": "TANH",
}
_MERGES = {"Add": "ADD", "Multiply": "MUL", "Subtract": "SUB"}
_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def leaves(layer: Any) -> list[Any]:
    if not isinstance(layer, keras.Model):
        return [] if isinstance(layer, keras.layers.InputLayer) else [layer]
    return [leaf for inner in layer.layers for leaf in leaves(inner)]


def refusal(layer: Any, cause: str) -> InputError:
    return InputError(f"layer {layer.name!r} ({type(layer).__name__}) {cause}")


class Translation:
    """A graph under construction, with the masks that it has asked for so far."""

    def __init__(self, passes: int) -> None:
        self.graph = Graph()
        self.passes = passes
        self.masks: list[Mask] = []

    def layer(self, layer: Any, x: Any = None, *more: Any, **keywords: Any) -> Any:
        """Apply a layer, or a whole model, to a tensor or a list of tensors."""
        x = keywords.get("inputs", x)
        if isinstance(layer, keras.Sequential):
            return reduce(lambda y, inner: self.layer(inner, y), layer.layers, x)
        if isinstance(layer, keras.Function):
            # Keras's own walk, so that the masks come in the order in which Keras uses them.
            return layer._run_through_graph(x, lambda inner: partial(self.layer, inner))
        if isinstance(layer, keras.layers.Dropout):
            return self._dropout(layer, x)
        kind = type(layer).__name__
        if kind not in LAYERS or not type(layer).__module__.startswith("keras."):
            raise refusal(layer, "is not supported")
        if not isinstance(layer, keras.Layer):  # from an expression such as `x + y`
            if kind not in _MERGES:
                raise refusal(layer, f"is a bare operation; use keras.layers.{kind}")
            return self.graph.apply(_MERGES[kind], x, *more)
        if layer.compute_dtype != "float32" or layer.quantization_mode:
            raise refusal(
                layer, f"computes in {layer.dtype_policy.name}; only float32 is supported"
            )
        if getattr(layer, "axis", -1) not in (-1, 1, [-1], [1], (-1,), (1,), ()):
            raise refusal(layer, f"works on axis {layer.axis}; only the last axis is supported")
        return self._builtin(layer, x)

    def _builtin(self, layer: Any, x: Any) -> Any:
        apply = self.graph.apply
        match kind := type(layer).__name__:
            case "Dense":
                return self._dense(layer, x)
            case "Activation":
                return self._activation(layer, x)
            case "Softmax":
                return self._softmax(x)
            case "ReLU" if layer.threshold == 0:
                y = self._leaky(x, layer.negative_slope)
                return y if layer.max_value is None else apply("MINIMUM", y, layer.max_value)
            case "LeakyReLU":
                return self._leaky(x, layer.negative_slope)
            case "PReLU":
                return self._leaky(x, layer.alpha.numpy())
            case "ELU":
                return self._elu(x, layer.alpha)
            case "BatchNormalization":
                spread = np.sqrt(layer.moving_variance.numpy() + layer.epsilon)
                y = apply("DIV", apply("SUB", x, layer.moving_mean.numpy()), spread)
                return self._affine(y, layer.gamma, layer.beta)
            case "LayerNormalization" if not layer.rms_scaling:
                centred = apply("SUB", x, self.graph.reduce("MEAN", x, 2))
                variance = self.graph.reduce("MEAN", apply("SQUARE", centred), 2)
                y = apply("DIV", centred, apply("SQRT", apply("ADD", variance, layer.epsilon)))
                return self._affine(y, layer.gamma, layer.beta)
            case "Normalization":
                spread = np.maximum(np.sqrt(layer.variance), keras.config.epsilon())
                if layer.invert:
                    return self._affine(x, spread, layer.mean)
                return apply("DIV", apply("SUB", x, np.array(layer.mean)), spread)
            case "Rescaling":
                return self._affine(x, layer.scale, layer.offset)
            case "Add" | "Multiply" | "Subtract":
                return reduce(partial(apply, _MERGES[kind]), x)
            case "Average":
                return apply("DIV", reduce(partial(apply, "ADD"), x), len(x))
            case "Concatenate":
                rows = np.zeros((max(part.shape[0] for part in x), 1, 1))
                return self.graph.concatenate([apply("ADD", part, rows) for part in x], 2)
            case "ActivityRegularization" | "Flatten" | "Identity":
                return x
        raise refusal(layer, "is not supported with these settings")

    def _dropout(self, layer: Any, x: Tensor) -> Tensor:
        if layer.rate == 0:
            return x
        width = x.shape[-1]
        if layer.noise_shape not in (None, (None, None), (None, width)):
            raise refusal(layer, f"has noise_shape {layer.noise_shape}, which is not supported")
        if layer.rate >= 1:
            raise refusal(layer, "drops every unit")
        self.masks.append(Mask(width, float(layer.rate)))
        return self.graph.dropout(x, self.passes, self.masks[-1])

    def _dense(self, layer: Any, x: Tensor) -> Tensor:
        fused = layer.activation is keras.activations.relu
        bias = layer.bias.numpy() if layer.use_bias else np.zeros(layer.units)
        y = self.graph.dense(x, layer.kernel.numpy().T, bias, fused)
        return y if fused else self._activation(layer, y)

    def _activation(self, layer: Any, x: Tensor) -> Tensor:
        apply, function = self.graph.apply, layer.activation
        if isinstance(function, keras.Layer):
            translated: Tensor = self.layer(function, x)
            return translated
        name = getattr(function, "__name__", type(function).__name__)
        match name if function is getattr(keras.activations, name, None) else None:
            case "linear":
                return x
            case "softmax":
                return self._softmax(x)
            case "leaky_relu":
                return self._leaky(x, 0.2)
            case "selu":
                return apply("MUL", self._elu(x, _SELU_ALPHA), _SELU_SCALE)
            case "silu":
                return apply("MUL", x, apply("LOGISTIC", x))
            case "softsign":
                return apply("DIV", x, apply("ADD", apply("ABS", x), 1))
            case "softplus":
                return self._softplus(x)
            case "mish":
                return apply("MUL", x, apply("TANH", self._softplus(x)))
            case known if known in _ONE_OPERATOR:
                return apply(_ONE_OPERATOR[name], x)
        raise refusal(layer, f"has the activation {name!r}, which is not supported")

    def _affine(self, x: Tensor, gain: Any, offset: Any) -> Tensor:
        for operator, operand in ("MUL", gain), ("ADD", offset):
            if operand is not None:
                x = self.graph.apply(operator, x, keras.ops.convert_to_numpy(operand))
        return x

    def _leaky(self, x: Tensor, slope: Any, negative: Tensor | None = None) -> Tensor:
        apply = self.graph.apply
        if not np.any(slope):
            return apply("RELU", x)
        below = apply("MUL", apply("MINIMUM", negative or x, 0), slope)
        return apply("ADD", apply("RELU", x), below)

    def _elu(self, x: Tensor, alpha: float) -> Tensor:
        return self._leaky(x, alpha, self.graph.apply("ELU", x))

    def _softplus(self, x: Tensor) -> Tensor:
        """max(x, 0) + log(1 + exp(-|x|)), which cannot overflow."""
        apply = self.graph.apply
        tail = apply("EXP", apply("NEG", apply("ABS", x)))
        return apply("ADD", apply("RELU", x), apply("LOG", apply("ADD", tail, 1)))

    def _softmax(self, x: Tensor) -> Tensor:
        return self.graph.apply("SOFTMAX", x, beta=1.0)
