"""Monte Carlo dropout on TFLite: all passes of a few samples, and their moments, in one invoke.

TFLite has no dropout of its own, so the graph takes the samples and one 0/1 mask for each dropout
layer. Its output is the mean and the standard deviation over the passes.
"""

import hashlib
import os
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy import bitwise_xor, greater_equal  # `np.name` is a slow look-up in the hot path
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from chillwatch.core.errors import InputError

try:
    from ai_edge_litert.interpreter import Interpreter
except ModuleNotFoundError:
    from tflite_runtime.interpreter import Interpreter

MAX_PASSES = 10_000
_MAX_INPUT = 1e15  # leaves float32 the room to square a deviation
_WHEEL_LENGTHS = (65521, 65519, 65497)  # primes, so the stream repeats only after their product

_Count = Annotated[int, msgspec.Meta(ge=1)]


class Mask(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    width: _Count
    rate: Annotated[float, msgspec.Meta(gt=0, lt=1)]


class NetworkSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    inputs: _Count
    classes: _Count
    passes: Annotated[int, msgspec.Meta(ge=1, le=MAX_PASSES)]
    masks: tuple[Mask, ...]
    sha256: str  # of the flatbuffer: the runtimes can crash on a damaged one
    rows: Annotated[int, msgspec.Meta(ge=1, le=1024)] = 1  # samples an invoke; they share masks


class MaskStream:
    """Dropout masks as a pure function of a draw number, the same on every machine.

    Word k of the stream is the XOR of word k of three endless wheels of random 16-bit words, and
    each draw has its own stretch of the stream. Unlike a seeded generator, this costs nothing to
    seek and does not depend on NumPy's version.
    """

    def __init__(self, spec: NetworkSpec) -> None:
        sizes = [spec.passes * mask.width for mask in spec.masks]
        size = sum(sizes)
        self._stride = 1 << size.bit_length()  # shares no factor with a wheel's length
        self._wheels = [_wheel(length, size) for length in _WHEEL_LENGTHS]
        cuts = [min(round(mask.rate * 0x10000), 0xFFFF) for mask in spec.masks]
        self._cuts = np.repeat(np.array(cuts, np.uint16), sizes)
        self._words = np.empty(size, np.uint16)
        self._keep = np.empty(size, np.bool_)
        parts = np.split(self._keep.view(np.int8), np.cumsum(sizes, dtype=int))[:-1]
        self.masks = [part.reshape(spec.passes, -1) for part in parts]

    def seek(self, draw: int) -> None:
        """Overwrite `masks`: a (passes, width) int8 array a layer, with 1 for a kept unit."""
        start, words = int(draw) * self._stride, self._words
        first, second, third = self._wheels
        bitwise_xor(first[start % len(first)], second[start % len(second)], words)
        bitwise_xor(words, third[start % len(third)], words)
        greater_equal(words, self._cuts, self._keep)


def _wheel(length: int, size: int) -> NDArray[np.uint16]:
    """Row i is a view of the `size` words that start at word i."""
    words = np.frombuffer(hashlib.shake_128(b"%d" % length).digest(2 * length), "<u2")
    return sliding_window_view(np.resize(words, length + size), size)[:length]


class Network:
    """A converted network, ready to run. Use it from one thread."""

    def __init__(self, flatbuffer: bytes, spec: NetworkSpec) -> None:
        if hashlib.sha256(flatbuffer).hexdigest() != spec.sha256:
            raise InputError("the network is damaged, or is not the one that its spec describes")
        self.spec = spec
        self._interpreter = open_interpreter(flatbuffer)
        inputs = self._interpreter.get_input_details()
        outputs = self._interpreter.get_output_details()
        _check_tensors(inputs + outputs, spec)
        self._moments_index = outputs[0]["index"]
        self._stream = MaskStream(spec)
        self._sample_index, *self._mask_indexes = (each["index"] for each in inputs)
        self._draw: int | None = None

    def infer(self, x: Sequence[float] | NDArray[Any], draw: int) -> NDArray[np.float32]:
        """Return rows of means and standard deviations over the passes that `draw` selects."""
        moments: NDArray[np.float32] = self.infer_many(np.array([x], float), draw)[0]
        return moments

    def infer_many(self, samples: NDArray[Any], draw: int) -> NDArray[np.float32]:
        """As `infer`, for each row of a table."""
        interpreter, spec = self._interpreter, self.spec
        # ReLU turns NaN into 0 on some processors, so the output would not give it away.
        if samples.shape[1:] != (spec.inputs,) or not float(np.abs(samples).max()) < _MAX_INPUT:
            raise ValueError(f"the network takes {spec.inputs} finite numbers, not {samples[0]}")
        if draw != self._draw:
            self._stream.seek(draw)
            self._draw = draw
            for index, mask in zip(self._mask_indexes, self._stream.masks, strict=True):
                interpreter.set_tensor(index, mask)
        batches = np.zeros((-(-len(samples) // spec.rows), spec.rows, spec.inputs), np.float32)
        batches.reshape(-1, spec.inputs)[: len(samples)] = samples
        moments = np.empty((len(batches), 2 * spec.rows, spec.classes), np.float32)
        for number, batch in enumerate(batches):
            interpreter.set_tensor(self._sample_index, batch)
            interpreter.invoke()
            moments[number] = interpreter.get_tensor(self._moments_index)
        by_row = moments.reshape(-1, 2, spec.rows, spec.classes).swapaxes(1, 2)
        return by_row.reshape(-1, 2, spec.classes)[: len(samples)]


def open_interpreter(flatbuffer: bytes) -> Any:
    """Return an allocated single-threaded interpreter from whichever runtime is installed."""
    # The runtimes announce their delegate on descriptor 2, and have no setting to stop it.
    stderr, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(null, 2)
        interpreter = Interpreter(model_content=flatbuffer, num_threads=1)
        interpreter.allocate_tensors()
    except (ValueError, RuntimeError) as error:
        raise InputError(f"the TFLite runtime cannot load the network: {error}") from None
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        os.close(null)
    return interpreter


def _check_tensors(tensors: list[dict[str, Any]], spec: NetworkSpec) -> None:
    """A mask tensor's quantisation scale is what kept units are multiplied by: 1 / (1 - rate)."""
    found = [(t["shape"].tolist(), t["dtype"].__name__, t["quantization"][0]) for t in tensors]
    expected = [
        ([spec.rows, spec.inputs], "float32", 0),
        *(
            ([spec.passes, mask.width], "int8", float(np.float32(1 / (1 - mask.rate))))
            for mask in spec.masks
        ),
        ([2 * spec.rows, spec.classes], "float32", 0),
    ]
    if found != expected:
        raise InputError(f"the network has tensors {found}, but its spec describes {expected}")
