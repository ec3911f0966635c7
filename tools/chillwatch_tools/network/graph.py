"""Write a TFLite flatbuffer operator by operator.

TensorFlow's converter takes seconds a model and rejects Keras 3 dropout. A dense network needs only
a few operators, and naming them here keeps to those that both runtimes load and accelerate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike, NDArray

from chillwatch.model.network import Mask

_PLAIN_SUM_PASSES = 500  # a float32 sum of more drifts, so its remainder is added back
_OPTIONS = {
    "CONCATENATION": "ConcatenationOptions",
    "FULLY_CONNECTED": "FullyConnectedOptions",
    "GELU": "GeluOptions",
    "MEAN": "ReducerOptions",
    "SOFTMAX": "SoftmaxOptions",
}


@dataclass(frozen=True)
class Tensor:
    index: int
    shape: tuple[int, ...]


class Graph:
    def __init__(self) -> None:
        self._graph = schema.SubGraphT()
        self._graph.tensors, self._graph.inputs, self._graph.operators = [], [], []
        self._buffers = [schema.BufferT()]  # by convention the first is empty
        self._codes: list[int] = []

    def input(self, name: str, shape: tuple[int, ...]) -> Tensor:
        tensor = self._tensor(name, shape, "FLOAT32")
        self._graph.inputs.append(tensor.index)
        return tensor

    def mask(self, passes: int, mask: Mask) -> Tensor:
        """An int8 input of 0 and 1, whose scale makes up for the dropped units."""
        tensor = self.input(f"mask_{len(self._graph.inputs)}", (passes, mask.width))
        return self.quantised(tensor, 1 / (1 - mask.rate))

    def quantised(self, x: Tensor, scale: float, zero: int = 0) -> Tensor:
        """Declare that `x` holds integers q, which stand for scale * (q - zero)."""
        tensor = self._graph.tensors[x.index]
        tensor.quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero])
        if tensor.type == schema.TensorType.FLOAT32:
            tensor.type = schema.TensorType.INT8
        return x

    def constant(self, values: ArrayLike, dtype: str = "float32") -> Tensor:
        array = np.array(values, dtype, order="C", ndmin=1)
        tensor = self._tensor("constant", array.shape, dtype.upper())
        self._graph.tensors[-1].buffer = len(self._buffers)
        self._buffers.append(schema.BufferT())
        self._buffers[-1].data = array.reshape(-1).view(np.uint8)
        return tensor

    def apply(
        self, name: str, *operands: Tensor | ArrayLike, shape: Sequence[int] = (), **options: Any
    ) -> Tensor:
        """Add a builtin operator. Without `shape`, the result has the operands' broadcast shape."""
        inputs = [x if isinstance(x, Tensor) else self.constant(x) for x in operands]
        shape = shape or np.broadcast_shapes(*(x.shape for x in inputs))
        result = self._tensor(name.lower(), tuple(shape), "FLOAT32")
        code = getattr(schema.BuiltinOperator, name)
        if code not in self._codes:
            self._codes.append(code)
        operator = schema.OperatorT()
        operator.opcodeIndex = self._codes.index(code)
        operator.inputs, operator.outputs = [x.index for x in inputs], [result.index]
        if name in _OPTIONS:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, _OPTIONS[name])
            operator.builtinOptions = getattr(schema, f"{_OPTIONS[name]}T")(**options)
        self._graph.operators.append(operator)
        return result

    def dense(
        self, x: Tensor, weights: Tensor | NDArray[Any], bias: Tensor | ArrayLike, relu: bool
    ) -> Tensor:
        """`weights` has a row for each unit."""
        shape = *x.shape[:-1], weights.shape[0]
        fused = getattr(schema.ActivationFunctionType, "RELU" if relu else "NONE")
        return self.apply(
            *("FULLY_CONNECTED", x, weights, bias),
            shape=shape,
            fusedActivationFunction=fused,
            keepNumDims=True,
        )

    def samples(self, rows: int, width: int) -> Tensor:
        """From here on, a tensor's axes are the pass, the sample and the unit."""
        return self.reshape(self.input("sample", (rows, width)), (1, rows, width))

    def dropout(self, x: Tensor, passes: int, mask: Mask) -> Tensor:
        kept = self.apply("DEQUANTIZE", self.mask(passes, mask))
        return self.apply("MUL", self.reshape(kept, (passes, 1, mask.width)), x)

    def reshape(self, x: Tensor, shape: tuple[int, ...]) -> Tensor:
        return self.apply("RESHAPE", x, self.constant(shape, "int32"), shape=shape)

    def reduce(self, name: str, x: Tensor, axis: int) -> Tensor:
        shape = [1 if index == axis else size for index, size in enumerate(x.shape)]
        return self.apply(name, x, self.constant(axis, "int32"), shape=shape, keepDims=True)

    def concatenate(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        shape = list(parts[0].shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        return self.apply("CONCATENATION", *parts, shape=shape, axis=axis)

    def moments(self, outputs: Sequence[Tensor]) -> Tensor:
        """The outputs side by side: a row of means for each sample, then their deviations."""
        parts = []
        for x in outputs:
            mean = self._mean_of_passes(x)
            variance = self._mean_of_passes(self.apply("SQUARED_DIFFERENCE", x, mean))
            parts.append(self.concatenate([mean, self.apply("SQRT", variance)], 0))
        whole = self.concatenate(parts, 2) if len(parts) > 1 else parts[0]
        return self.reshape(whole, (2 * whole.shape[1], whole.shape[2]))

    def _mean_of_passes(self, x: Tensor) -> Tensor:
        mean = self.reduce("MEAN", x, 0)
        if x.shape[0] <= _PLAIN_SUM_PASSES:
            return mean
        return self.apply("ADD", mean, self.reduce("MEAN", self.apply("SUB", x, mean), 0))

    def flatbuffer(self, output: Tensor) -> bytes:
        self._graph.outputs = [output.index]
        model = schema.ModelT()
        model.version, model.description = 3, "chillwatch"
        model.subgraphs, model.buffers = [self._graph], self._buffers
        model.operatorCodes = [
            schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code)
            for code in self._codes
        ]
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def _tensor(self, name: str, shape: tuple[int, ...], kind: str) -> Tensor:
        tensor = schema.TensorT()
        tensor.name, tensor.shape, tensor.type = name, list(shape), getattr(schema.TensorType, kind)
        self._graph.tensors.append(tensor)
        return Tensor(len(self._graph.tensors) - 1, shape)
