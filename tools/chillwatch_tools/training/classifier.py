"""The Keras network, and its training loop."""

import keras
import numpy as np
from keras import layers, ops
from tqdm import tqdm

from chillwatch.core.diagnosis.inputs import INPUTS
from chillwatch.core.diagnosis.model import CLASSES, OUTPUTS
from chillwatch.core.series import Floats
from chillwatch_tools.training.histories import Examples

# More dropout teaches better, but leaves the mean of the passes unsure of the plainest change.
DROPOUT_RATE, _FIRST_RATE = 0.1, 0.25
_WIDTHS = (192, 96, 48)
_BATCH, _BATCHES_AT_ONCE = 512, 100
# Noise on the inputs, so that a history cannot be known by its site. Zero, for absent, stays zero.
_NOISE, _SITE_NOISE = 0.08, 0.3
_SITE = ("rough:", "wander:", "usual:", "standstill_rough:")
_SIZE_WEIGHT = 3.0


def new_network(seed: int, rate: float = _FIRST_RATE) -> keras.Model:
    """What comes before the dropout runs once a sample, not once a pass, so it can be wide."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    x = inputs = keras.Input((len(INPUTS),))
    for width in _WIDTHS[:-1]:
        x = layers.Dense(width, activation="relu")(x)
    hidden = layers.Dropout(rate)(layers.Dense(_WIDTHS[-1], activation="relu")(x))
    rare = keras.initializers.Constant(-3.5)
    classes = layers.Dense(len(CLASSES), activation="sigmoid", bias_initializer=rare)(hidden)
    return keras.Model(inputs, [classes, layers.Dense(len(OUTPUTS) - len(CLASSES))(x)])


def _class_loss(true: keras.KerasTensor, found: keras.KerasTensor) -> keras.KerasTensor:
    return ops.sum(ops.binary_crossentropy(true, found), axis=-1)


def _size_loss(true: keras.KerasTensor, found: keras.KerasTensor) -> keras.KerasTensor:
    """Only a fault that is there has a size."""
    errors = ops.where(ops.isnan(true), 0.0, found - ops.nan_to_num(true))
    return _SIZE_WEIGHT * ops.sum(ops.sqrt(errors**2 + 0.01) - 0.1, axis=-1)


def fit(
    model: keras.Model,
    examples: Examples,
    seed: int,
    shown: int,
    rate: float,
    odds: Floats | None = None,
) -> None:
    """Show it so many examples in all, with a learning rate that falls from `rate` to nothing.

    They are drawn by their `odds`, or else each comes in turn.
    """
    random, at_once = np.random.default_rng(seed), _BATCH * _BATCHES_AT_ONCE
    rounds = max(round(shown / at_once), 2)
    schedule = keras.optimizers.schedules.CosineDecay(
        rate / 10, rounds * _BATCHES_AT_ONCE, warmup_target=rate, warmup_steps=_BATCHES_AT_ONCE // 2
    )
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=0.3)
    model.compile(
        optimizer,
        [_class_loss, _size_loss],
        steps_per_execution=_BATCHES_AT_ONCE,
        jit_compile=False,
    )
    noise = random.standard_normal((at_once + 1000, len(INPUTS)), np.float32)
    noise *= [_SITE_NOISE if name.startswith(_SITE) else _NOISE for name in INPUTS]
    order = np.empty(0, int) if odds is None else random.choice(len(odds), rounds * at_once, p=odds)
    for _ in (bar := tqdm(range(rounds), desc="training", leave=False)):
        while len(order) < at_once:
            order = np.append(order, random.permutation(len(examples.inputs)))
        (inputs, targets), order = examples.where(order[:at_once]), order[at_once:]
        inputs = inputs.astype(np.float32)
        noisy = inputs + noise[random.integers(1000) :][:at_once] * (inputs != 0)
        parts = np.split(targets.astype(np.float32), [len(CLASSES)], axis=1)
        history = model.fit(noisy, parts, _BATCH, shuffle=False, verbose=0)
        bar.set_postfix(loss=f"{history.history['loss'][0]:.3f}", refresh=False)
