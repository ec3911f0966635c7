"""One sample's dropout passes, masks and moments included, against other ways to run them.

Every contender has the shipped network's own weights.
"""

import hashlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from msgspec.structs import replace
from numpy.typing import NDArray

from chillwatch.model.bundle import NETWORK, read_manifest
from chillwatch.model.network import Mask, Network, NetworkSpec
from chillwatch.shipped import default_bundle
from chillwatch_tools.bench.figures import Figure
from chillwatch_tools.network.graph import Graph, Tensor
from chillwatch_tools.network.invoke_loop import InvokeLoop
from chillwatch_tools.stopwatch import seconds_per_call

Array = NDArray[Any]


class Dense(NamedTuple):
    kernel: Array  # inputs by units
    bias: Array
    relu: bool
    mask: Mask | None = None  # the dropout that follows it


def dense_layers(flatbuffer: bytes, spec: NetworkSpec) -> list[Dense]:
    """Read back a converted stack of Dense and Dropout layers that ends in softmax."""
    model = schema.ModelT.InitFromPackedBuf(flatbuffer)
    graph, masks = model.subgraphs[0], iter(spec.masks)
    layers: list[Dense] = []
    for operator in graph.operators:
        code = model.operatorCodes[operator.opcodeIndex].builtinCode
        if code == schema.BuiltinOperator.FULLY_CONNECTED:
            kernel, bias = (
                model.buffers[tensor.buffer].data.view(np.float32).reshape(tensor.shape).T.copy()
                for tensor in (graph.tensors[index] for index in operator.inputs[1:])
            )
            layers.append(Dense(kernel, bias, operator.builtinOptions.fusedActivationFunction > 0))
        elif code == schema.BuiltinOperator.DEQUANTIZE:
            layers[-1] = layers[-1]._replace(mask=next(masks))
    return layers


def read_network(bundle: Path) -> tuple[bytes, NetworkSpec]:
    return (bundle / NETWORK).read_bytes(), read_manifest(bundle).network


def single_pass_flatbuffer(flatbuffer: bytes, spec: NetworkSpec) -> bytes:
    """The same network as a plain .tflite file of one pass, for `InvokeLoop`."""
    graph = Graph()
    x = graph.input("sample", (1, spec.inputs))
    for layer in dense_layers(flatbuffer, spec):
        x = graph.dense(x, layer.kernel.T, layer.bias, layer.relu)
        if layer.mask:
            x = graph.dropout(x, 1, layer.mask)
    return graph.flatbuffer(graph.apply("SOFTMAX", x, beta=1.0))


def _activations(
    layers: list[Dense], random: np.random.Generator, x: Array, passes: int
) -> Iterator[Array]:
    for kernel, bias, relu, mask in layers:
        x = x @ kernel + bias
        if relu:
            x = np.maximum(x, 0)
        yield x
        if mask:
            keep = random.random((passes, mask.width), np.float32) >= mask.rate
            x = x / (1 - mask.rate) * keep


def batched_numpy(layers: list[Dense], passes: int) -> Callable[[Array], Array]:
    """All passes at once in float32; like ours, it runs the layers before any dropout once."""
    random = np.random.default_rng(0)

    def infer(x: Array) -> Array:
        *_, logits = _activations(layers, random, x.astype(np.float32), passes)
        powers = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities = powers / powers.sum(axis=1, keepdims=True)
        return np.array([probabilities.mean(axis=0), probabilities.std(axis=0)])

    return infer


def int8_network(layers: list[Dense], spec: NetworkSpec, samples: Array) -> Network:
    """Weights and activations in int8, with ranges from `samples`. Softmax stays in float32."""
    graph = Graph()

    def ranged(x: Tensor, low: float, high: float) -> tuple[Tensor, float]:
        scale = (high - low) / 255
        return graph.quantised(x, scale, round(-128 - low / scale)), scale

    sample = graph.apply("QUANTIZE", graph.input("sample", (1, spec.inputs)))
    x, scale = ranged(sample, float(samples.min()), float(samples.max()))
    seen = _activations(layers, np.random.default_rng(0), samples, len(samples))
    for (kernel, bias, relu, mask), values in zip(layers, seen, strict=True):
        step = float(np.abs(kernel).max()) / 127
        weights = graph.quantised(graph.constant((kernel.T / step).round(), "int8"), step)
        offsets = graph.constant((bias / (step * scale)).round(), "int32")
        x = graph.dense(x, weights, graph.quantised(offsets, step * scale), relu)
        low, high = min(float(values.min()), 0), float(values.max())
        x, scale = ranged(x, low, high)
        if mask:
            x = graph.apply("MUL", graph.mask(spec.passes, mask), x)
            x, scale = ranged(x, low / (1 - mask.rate), high / (1 - mask.rate))
    probabilities = graph.softmax_by_column(graph.transpose(graph.apply("DEQUANTIZE", x)))
    flatbuffer = graph.flatbuffer(graph.moments(probabilities))
    return Network(flatbuffer, replace(spec, sha256=hashlib.sha256(flatbuffer).hexdigest()))


def run(quick: bool) -> list[Figure]:
    flatbuffer, spec = read_network(default_bundle())
    layers, network = dense_layers(flatbuffer, spec), Network(flatbuffer, spec)
    # Simulated input: scores on either side of healthy, then full trust in every sensor.
    samples = np.ones((1000, spec.inputs))
    samples[:, : spec.inputs // 2] = np.random.default_rng(0).normal(size=(1000, spec.inputs // 2))
    int8, x, draws = int8_network(layers, spec, samples), samples[0], count()
    ours, quantised, loop, batched = seconds_per_call(
        lambda: network.infer(x, next(draws)),
        lambda: int8.infer(x, next(draws)),
        partial(InvokeLoop(single_pass_flatbuffer(flatbuffer, spec), spec.passes), x),
        partial(batched_numpy(layers, spec.passes), x),
        calls=200,
        rounds=7 if quick else 40,
    )
    exact, rounded = (
        np.array([each.infer(x, draw)[0] for draw, x in enumerate(samples)])
        for each in (network, int8)
    )
    changed = int(np.sum(exact.argmax(axis=1) != rounded.argmax(axis=1)))

    def timing(rival: str, seconds: float, target: int | None = None) -> Figure:
        return Figure(
            f"{spec.passes} dropout passes, against {rival}",
            f"{ours * 1e6:.1f} us",
            f"{seconds * 1e6:.1f} us",
            f"{seconds / ours:.1f}x",
            f"{target}x" if target else "",
            seconds / ours >= target if target else None,
        )

    return [
        timing(f"a loop of {spec.passes} invokes", loop, 20),
        timing("batched NumPy", batched, 6),
        timing("int8 (not shipped)", quantised),
        Figure(
            f"int8 on {len(samples)} simulated inputs, same masks",
            f"first class changed in {changed}; "
            f"probabilities moved by up to {np.abs(exact - rounded).max():.2f}",
        ),
    ]
