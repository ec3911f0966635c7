"""One sample's dropout passes, masks and moments included, against other ways to run them.

Every contender has the shipped network's own weights.
"""

from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from chillwatch.model.bundle import NETWORK
from chillwatch.model.manifest import read_manifest
from chillwatch.model.network import Mask, Network, NetworkSpec
from chillwatch.shipped import default_bundle
from chillwatch_tools.bench.figures import Figure
from chillwatch_tools.network.graph import Graph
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


def batched_numpy(layers: list[Dense], passes: int) -> Callable[[Array], Array]:
    """All passes at once in float32; like ours, it runs the layers before any dropout once."""
    random = np.random.default_rng(0)

    def infer(x: Array) -> Array:
        x = x.astype(np.float32)
        for kernel, bias, relu, mask in layers:
            x = x @ kernel + bias
            if relu:
                x = np.maximum(x, 0)
            if mask:
                keep = random.random((passes, mask.width), np.float32) >= mask.rate
                x = x / (1 - mask.rate) * keep
        powers = np.exp(x - x.max(axis=1, keepdims=True))
        probabilities = powers / powers.sum(axis=1, keepdims=True)
        return np.array([probabilities.mean(axis=0), probabilities.std(axis=0)])

    return infer


def run(quick: bool) -> list[Figure]:
    flatbuffer, spec = read_network(default_bundle())
    layers, network = dense_layers(flatbuffer, spec), Network(flatbuffer, spec)
    x, draws = np.random.default_rng(0).normal(size=spec.inputs), count()
    ours, loop, batched = seconds_per_call(
        lambda: network.infer(x, next(draws)),
        partial(InvokeLoop(single_pass_flatbuffer(flatbuffer, spec), spec.passes), x),
        partial(batched_numpy(layers, spec.passes), x),
        calls=200,
        rounds=7 if quick else 40,
    )

    def timing(rival: str, seconds: float, target: int | None = None) -> Figure:
        return Figure(
            f"{spec.passes} dropout passes, against {rival}",
            f"{ours * 1e6:.1f} us",
            f"{seconds * 1e6:.1f} us",
            f"{seconds / ours:.1f}x",
            f"{target}x" if target else "",
            seconds / ours >= target if target else None,
        )

    return [timing(f"a loop of {spec.passes} invokes", loop, 20), timing("batched NumPy", batched)]
