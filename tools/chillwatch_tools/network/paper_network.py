"""The network of Jin et al. 2019, trained as they describe and run on the gateway's runtime."""

from typing import Any

import keras
import numpy as np

from chillwatch.core.series import Floats
from chillwatch.model.network import Network
from chillwatch_tools.network.convert import convert

_EPOCHS = 30
_BATCH = 32


def train_network(x: Floats, labels: Any, rate: float, seed: int) -> Network:
    """Four layers of 20 ReLU units with dropout after each, on z-scored inputs."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    layers = [keras.layers.Normalization(mean=x.mean(axis=0), variance=x.var(axis=0))]
    for _ in range(4):
        layers += [keras.layers.Dense(20, "relu"), keras.layers.Dropout(rate)]
    last = keras.layers.Dense(int(labels.max()) + 1, "softmax")
    model = keras.Sequential([keras.Input(x.shape[1:]), *layers, last])
    # The epochs are laid end to end, because Keras takes longer to start one than to run it.
    random = np.random.default_rng(seed)
    order = np.concatenate([random.permutation(len(x)) for _ in range(_EPOCHS)])
    steps = len(order) // _BATCH
    order = order[: steps * _BATCH]
    model.compile(
        "adam", "sparse_categorical_crossentropy", steps_per_execution=steps, jit_compile=False
    )
    model.fit(x[order].astype(np.float32), labels[order], _BATCH, shuffle=False, verbose=0)
    converted = convert(model, allow_no_dropout=True)
    return Network(converted.flatbuffer, converted.spec)


def moments(network: Network, rows: Floats) -> tuple[Floats, Floats]:
    """Each row's means and variances."""
    found = np.array([network.infer(row, draw) for draw, row in enumerate(rows)], float)
    return found[:, 0], found[:, 1] ** 2
