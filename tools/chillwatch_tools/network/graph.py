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

_OPTIONS = {
    "CONCATENATION": "ConcatenationOptions",
    "FULLY_CONNECTED": "FullyConnectedOptions",
    "GELU": "GeluOptions",
    "MEAN": "ReducerOptions",
    "REDUCE_MAX": "ReducerOptions",
    "SOFTMAX": "SoftmaxOptions",
    "SUM": "ReducerOptions",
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
        self._transposes: dict[Tensor, Tensor] = {}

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
        shape = x.shape[0], weights.shape[0]
        fused = getattr(schema.ActivationFunctionType, "RELU" if relu else "NONE")
        return self.apply(
            "FULLY_CONNECTED", x, weights, bias, shape=shape, fusedActivationFunction=fused
        )

    def dropout(self, x: Tensor, passes: int, mask: Mask) -> Tensor:
        return self.apply("MUL", self.apply("DEQUANTIZE", self.mask(passes, mask)), x)

    def transpose(self, x: Tensor) -> Tensor:
        """Transposing back costs nothing: operators that the output does not need are left out."""
        if x not in self._transposes:
            y = self.apply("TRANSPOSE", x, self.constant([1, 0], "int32"), shape=x.shape[::-1])
            self._transposes |= {x: y, y: x}
        return self._transposes[x]

    def reduce(self, name: str, x: Tensor, axis: int) -> Tensor:
        shape = [1 if index == axis else size for index, size in enumerate(x.shape)]
        return self.apply(name, x, self.constant(axis, "int32"), shape=shape, keepDims=True)

    def concatenate(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        shape = list(parts[0].shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        return self.apply("CONCATENATION", *parts, shape=shape, axis=axis)

    def softmax_by_column(self, x: Tensor) -> Tensor:
        """SOFTMAX pays for every row, and is several times slower on many short ones."""
        powers = self.apply("EXP", self.apply("SUB", x, self.reduce("REDUCE_MAX", x, 0)))
        return self.apply("DIV", powers, self.reduce("SUM", powers, 0))

    def moments(self, columns: Tensor) -> Tensor:
        """From a column a pass, a row of means above a row of standard deviations."""
        mean = self.reduce("MEAN", columns, 1)
        variance = self.reduce("MEAN", self.apply("SQUARED_DIFFERENCE", columns, mean), 1)
        stacked = self.concatenate([mean, self.apply("SQRT", variance)], 0)
        shape = 2, columns.shape[0]
        return self.apply("RESHAPE", stacked, self.constant(shape, "int32"), shape=shape)

    def flatbuffer(self, output: Tensor) -> bytes:
        self._graph.outputs = [output.index]
        needed, operators = {output.index}, []
        for operator in reversed(self._graph.operators):
            if needed.intersection(operator.outputs):
                needed.update(operator.inputs)
                operators.append(operator)
        self._graph.operators = operators[::-1]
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
