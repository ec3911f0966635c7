"""The Keras network, and its training loop."""

import keras
from tqdm import tqdm

from chillwatch_tools.network.examples import Examples

EPOCHS = 12
_BATCH = 512


def train_classifier(
    examples: Examples, seed: int, rate: float, epochs: int = EPOCHS
) -> keras.Model:
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    inputs, targets = examples.inputs, examples.targets
    # What comes before the first dropout runs once a sample, not once a pass, so it can be wide.
    layers = [keras.Input((inputs.shape[1],))]
    layers += [keras.layers.Dense(width, activation="relu") for width in (160, 96)]
    for _ in range(2):
        layers += [keras.layers.Dense(32, activation="relu"), keras.layers.Dropout(rate)]
    model = keras.Sequential([*layers, keras.layers.Dense(targets.shape[1], activation="softmax")])
    steps = len(inputs) // _BATCH
    schedule = keras.optimizers.schedules.CosineDecay(6e-3, epochs * steps)
    model.compile(
        keras.optimizers.AdamW(schedule, weight_decay=0.02),
        "categorical_crossentropy",
        steps_per_execution=steps,
        jit_compile=False,
    )
    with tqdm(total=epochs, desc="training", unit="epoch", leave=False) as bar:

        def show(_: int, logs: dict[str, float]) -> None:
            bar.set_postfix(loss=f"{logs['loss']:.3f}", refresh=False)
            bar.update()

        model.fit(
            inputs[: steps * _BATCH],
            targets[: steps * _BATCH],
            batch_size=_BATCH,
            epochs=epochs,
            shuffle=False,  # the examples were drawn in random order
            verbose=0,
            callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=show)],
        )
    return model
