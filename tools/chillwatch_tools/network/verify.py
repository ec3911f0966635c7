"""Hold a converted network against the Keras network that it came from."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest.mock import patch

import keras
import numpy as np
from numpy.typing import NDArray

from chillwatch.core.errors import InputError
from chillwatch.model.network import MaskStream, Network
from chillwatch_tools.network.layers import leaves

TOLERANCE = 1e-5
MAX_STANDARD_ERRORS = 6.0
_SAMPLES = 8
_KERAS_PASSES = 2000
_MIN_DRAWS = 20

Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Verification:
    difference: float  # the largest under the same masks; relative where outputs exceed 1
    mean_errors: float  # the largest gaps to Keras's own dropout, in standard errors
    spread_errors: float

    def describe(self) -> str:
        return (
            f"Verified against Keras on {_SAMPLES} random inputs:\n"
            f"  same masks: largest difference {self.difference:.1e} (limit {TOLERANCE:.0e})\n"
            f"  Keras's own dropout, {_KERAS_PASSES} passes: mean within {self.mean_errors:.1f} "
            f"standard errors, spread within {self.spread_errors:.1f} "
            f"(limit {MAX_STANDARD_ERRORS:.0f})"
        )


def verify(model: keras.Model, network: Network) -> Verification:
    """Raise InputError unless the two agree under the same masks and under their own."""
    samples = _samples(model, network.spec.inputs)
    difference = _same_mask_difference(model, network, samples)
    if not difference <= TOLERANCE:
        raise InputError(
            f"under the same masks, TFLite differs from Keras by {difference:.1e}; "
            f"the limit is {TOLERANCE:.0e}"
        )
    draws = max(_KERAS_PASSES // network.spec.passes, _MIN_DRAWS)
    gaps = [
        _sampling_gaps(model, network, x, range(n * draws, (n + 1) * draws))
        for n, x in enumerate(samples)
    ]
    mean_errors, spread_errors = np.max(gaps, axis=0).tolist()
    if not (mean_errors <= MAX_STANDARD_ERRORS and spread_errors <= MAX_STANDARD_ERRORS):
        raise InputError(
            f"TFLite differs from Keras's own dropout by {mean_errors:.1f} standard errors in the "
            f"mean and {spread_errors:.1f} in the spread; the limit is {MAX_STANDARD_ERRORS:.0f}"
        )
    return Verification(difference, mean_errors, spread_errors)


def _samples(model: keras.Model, width: int) -> Floats:
    """Random inputs, on the scale that the network expects if its first layer tells."""
    x = np.random.default_rng(0).standard_normal((_SAMPLES, width))
    match leaves(model):
        case [keras.layers.Normalization(invert=False) as first, *_]:
            x = x * np.sqrt(first.variance) + np.array(first.mean)
        case [keras.layers.BatchNormalization() as first, *_]:
            x = x * np.sqrt(first.moving_variance.numpy()) + first.moving_mean.numpy()
    return x.astype(np.float32)


def _keras_passes(
    model: keras.Model, rows: Floats, dropout: Callable[..., Any], seed: int = 0
) -> Floats:
    """Run Keras for inference, with `dropout(own_call, inputs)` in place of each dropout."""
    layers = dict.fromkeys(leaves(model))
    dropouts = [x for x in layers if isinstance(x, keras.layers.Dropout) and x.rate > 0]
    # A seed for each layer, for this call only: layers given one seed would share their masks.
    seeds = [(x.seed_generator.state, np.array([n, seed << 16])) for n, x in enumerate(dropouts, 1)]
    with keras.StatelessScope(seeds), ExitStack() as stack:
        for layer in dropouts:
            stack.enter_context(patch.dict(vars(layer), call=partial(dropout, layer.call)))
        for layer in layers:
            if isinstance(layer, keras.layers.BatchNormalization):
                # Even where the model says training=True: one sample has no batch statistics.
                stack.enter_context(patch.dict(vars(layer), _trainable=False))
        inputs = keras.tree.map_structure(lambda _: rows, getattr(model, "input", None))
        outputs = keras.tree.flatten(model(inputs, training=False))
    return np.hstack(outputs, dtype=np.float64)


def _same_mask_difference(model: keras.Model, network: Network, samples: Floats) -> float:
    spec, stream = network.spec, MaskStream(network.spec)
    drawn = []
    for draw in range(len(samples)):
        stream.seek(draw)
        drawn.append([mask.copy() for mask in stream.masks])
    gains = (
        np.concatenate(masks).astype(np.float32) / np.float32(1 - mask.rate)
        for mask, *masks in zip(spec.masks, *drawn, strict=True)
    )
    rows = np.repeat(samples, spec.passes, axis=0)
    passes = _keras_passes(model, rows, lambda _, inputs, **__: next(gains) * np.array(inputs))
    passes = passes.reshape(len(samples), spec.passes, -1)
    expected = np.stack([passes.mean(axis=1), passes.std(axis=1)], axis=1)
    found = np.array([network.infer(x, draw) for draw, x in enumerate(samples)])
    return float(np.abs(found - expected).max() / max(1, np.abs(passes).max()))


def _sampling_gaps(model: keras.Model, network: Network, x: Floats, draws: range) -> list[float]:
    """The largest gaps in mean and in spread, each side drawing its own masks."""
    rows, passes = np.tile(x, (_KERAS_PASSES, 1)), network.spec.passes
    theirs = _keras_passes(model, rows, lambda call, y, **_: call(y, training=True), draws.start)
    ours = np.array([network.infer(x, draw) for draw in draws], np.float64)
    centre, rounding = theirs.mean(axis=0), TOLERANCE * max(1, np.abs(theirs).max())
    offsets = ours[:, 0] - centre
    pairs = [(theirs - centre, offsets), ((theirs - centre) ** 2, ours[:, 1] ** 2 + offsets**2)]
    gaps = []
    for power, (by_pass, by_draw) in enumerate(pairs, start=1):
        # A rare output may show on one side only, so take the larger estimate of the variance.
        variance = np.maximum(by_pass.var(axis=0), by_draw.var(axis=0) * passes)
        error = np.sqrt(variance * (1 / _KERAS_PASSES + 1 / (len(draws) * passes)))
        gap = np.abs(by_pass.mean(axis=0) - by_draw.mean(axis=0))
        gaps.append(float(np.max(gap / (error + rounding**power))))
    return gaps
