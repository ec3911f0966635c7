"""Other ways to run the shipped network's dropout passes, rebuilt from its own flatbuffer."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray
from scipy import special

from chillwatch.model.bundle import NETWORK
from chillwatch.model.manifest import read_manifest
from chillwatch.model.network import NetworkSpec
from chillwatch_tools.bench.figures import Unavailable

Array = NDArray[Any]
_OPERATORS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
_IN_NUMPY: dict[str, Callable[..., Array]] = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "DIV": np.divide,
    "SQRT": np.sqrt,
    "SQUARE": np.square,
    "TANH": np.tanh,
    "MINIMUM": np.minimum,
    "LOGISTIC": special.expit,
    "RESHAPE": np.reshape,
    "DEQUANTIZE": lambda x: x,
    "RELU": lambda x: np.maximum(x, 0),
    "GELU": lambda x: x * special.ndtr(x),
    "SOFTMAX": lambda x: special.softmax(x, axis=-1),
    "MEAN": lambda x, _: x.mean(axis=-1, keepdims=True),
    "CONCATENATION": lambda *parts: np.concatenate(parts, axis=-1),
}


class _Passes(NamedTuple):
    """A converted network, cut off before it takes the moments of its outputs."""

    model: Any
    graph: Any
    names: list[str]  # of its operators
    constants: dict[int, Array]  # by tensor
    tail: list[Any]  # the operators that were cut off


def read_network(bundle: Path) -> tuple[bytes, NetworkSpec]:
    return (bundle / NETWORK).read_bytes(), read_manifest(bundle).network


def _passes(flatbuffer: bytes) -> _Passes:
    model = schema.ModelT.InitFromPackedBuf(flatbuffer)
    graph, constants = model.subgraphs[0], {}
    for index, tensor in enumerate(graph.tensors):
        if tensor.buffer:
            kind = np.int32 if tensor.type == schema.TensorType.INT32 else np.float32
            constants[index] = model.buffers[tensor.buffer].data.view(kind).reshape(tensor.shape)
    names = [_OPERATORS[model.operatorCodes[op.opcodeIndex].builtinCode] for op in graph.operators]
    over_passes = [
        operator
        for name, operator in zip(names, graph.operators, strict=True)
        if name == "MEAN" and constants[operator.inputs[1]][0] == 0
    ]
    cut = graph.operators.index(over_passes[0])
    graph.operators, tail = graph.operators[:cut], graph.operators[cut:]
    graph.outputs = [operator.inputs[0] for operator in over_passes[::2]]  # the rest are variances
    return _Passes(model, graph, names[:cut], constants, tail)


def single_pass_flatbuffer(flatbuffer: bytes) -> bytes:
    """The same network as a plain .tflite file of one sample and one pass, for `InvokeLoop`."""
    model, graph, names, constants, (*_, join, flatten) = _passes(flatbuffer)
    # The two that laid the moments side by side now do that for the outputs.
    join.inputs, graph.outputs = graph.outputs, flatten.outputs
    graph.operators, names = [*graph.operators, join, flatten], [*names, "CONCATENATION", "RESHAPE"]
    for index, tensor in enumerate(graph.tensors):
        if index not in constants or len(tensor.shape) == 3:
            tensor.shape = [1] * (len(tensor.shape) - 1) + [tensor.shape[-1]]
    for name, operator in zip(names, graph.operators, strict=True):
        if name == "RESHAPE":
            shape = np.array(graph.tensors[operator.outputs[0]].shape, np.int32)
            model.buffers[graph.tensors[operator.inputs[1]].buffer].data = shape.view(np.uint8)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def batched_numpy(flatbuffer: bytes, spec: NetworkSpec) -> Callable[[Array], Array]:
    """All passes of `spec.rows` samples at once, in float32. It shares what ours shares."""
    _, graph, names, constants, _ = _passes(flatbuffer)
    steps = [
        (_in_numpy(name, operator), list(operator.inputs), operator.outputs[0])
        for name, operator in zip(names, graph.operators, strict=True)
    ]
    random, (sample, *masks) = np.random.default_rng(0), graph.inputs

    def infer(samples: Array) -> Array:
        values = constants | {sample: samples.astype(np.float32)}
        for index, mask in zip(masks, spec.masks, strict=True):
            kept = random.random((spec.passes, mask.width), np.float32) >= mask.rate
            values[index] = kept * np.float32(1 / (1 - mask.rate))
        for function, inputs, output in steps:
            values[output] = function(*[values[index] for index in inputs])
        outputs = (values[index] for index in graph.outputs)
        return np.dstack([np.stack([x.mean(axis=0), x.std(axis=0)], axis=1) for x in outputs])

    return infer


def _in_numpy(name: str, operator: Any) -> Callable[..., Array]:
    def dense(x: Array, weights: Array, bias: Array) -> Array:
        y: Array = (x.reshape(-1, x.shape[-1]) @ weights.T + bias).reshape(*x.shape[:-1], -1)
        return np.maximum(y, 0) if operator.builtinOptions.fusedActivationFunction else y

    if name != "FULLY_CONNECTED" and name not in _IN_NUMPY:
        raise Unavailable(f"the NumPy rival lacks the network's operator {name}")
    return _IN_NUMPY.get(name, dense)
