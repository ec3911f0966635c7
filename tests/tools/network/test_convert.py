from pathlib import Path

import numpy as np
import pytest

keras = pytest.importorskip("keras")

from keras import layers  # noqa: E402

from chillwatch.core.errors import InputError  # noqa: E402
from chillwatch.model.network import Mask, Network  # noqa: E402
from chillwatch_tools.network.convert import convert  # noqa: E402
from chillwatch_tools.network.verify import verify  # noqa: E402
from tests.support.keras_networks import LAYERS, around, every_layer, sequential  # noqa: E402


def network(converted):
    return Network(converted.flatbuffer, converted.spec)


@pytest.mark.parametrize("name", LAYERS)
def test_supported_layers_match_keras_before_and_after_a_dropout(name):
    model = sequential(LAYERS[name](), layers.Dense(6), layers.Dropout(0.2), LAYERS[name]())
    assert convert(model).verification.difference < 2e-6


def test_moments_of_a_network_small_enough_to_work_out_by_hand():
    model = sequential(layers.Dropout(0.2), layers.Dense(1, use_bias=False))
    model.set_weights([np.ones((6, 1))])
    mean, std = network(convert(model, 10_000)).infer([1.0] * 6, 0)[:, 0]
    assert mean == pytest.approx(6, abs=0.05)
    assert std == pytest.approx(np.sqrt(6 * 0.2 / 0.8), abs=0.04)


def test_branches_shared_layers_and_training_in_the_call():
    keras.utils.set_random_seed(0)
    x, shared = keras.Input((6,)), layers.Dropout(0.25)
    inner = around(lambda y: layers.Dropout(0.1)(layers.Dense(6, "tanh")(y), training=True))
    a, b = shared(layers.Dense(6, "relu")(x), training=True), shared(inner(x))
    merged = [kind()([a, b]) for kind in (layers.Subtract, layers.Multiply, layers.Average)]
    y = layers.Concatenate()([x, a + 2 * b, layers.Add()([x, a, b]), *merged])
    converted = convert(keras.Model([x], [layers.Dense(1, "sigmoid")(y)]), 30)
    assert sorted(mask.rate for mask in converted.spec.masks) == [0.1, 0.25, 0.25]
    assert (converted.spec.passes, converted.spec.classes) == (30, 1)


def test_same_weights_give_the_same_bytes_and_the_model_is_left_alone():
    model = sequential(layers.Dense(4), layers.Dropout(0.5))
    before = [variable.numpy() for variable in model.variables]
    first = convert(model)
    assert first == convert(sequential(layers.Dense(4), layers.Dropout(0.5)))
    assert first.spec.masks == (Mask(4, 0.5),)
    assert all(map(np.array_equal, before, (variable.numpy() for variable in model.variables)))
    assert np.all(model(np.ones((50, 6))).numpy() != 0)


def test_a_network_without_dropout_converts_only_on_request():
    model = sequential(layers.Dense(4, "softmax"), layers.Dropout(0.0))
    with pytest.raises(InputError, match="no Dropout layer"):
        convert(model)
    x = np.arange(6.0)
    mean, std = network(convert(model, allow_no_dropout=True)).infer(x, 1)
    assert mean == pytest.approx(model(x[None]).numpy()[0], abs=1e-6)
    assert not std.any()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: layers.Reshape((2, 3), name="odd"), r"'odd' \(Reshape\) is not supported"),
        (lambda: layers.GaussianDropout(0.1), "GaussianDropout"),
        (lambda: layers.Lambda(lambda x: x), "Lambda"),
        (lambda: layers.Dense(2, lambda x: x), "activation '<lambda>'"),
        (lambda: layers.Dense(2, dtype="float16"), "float16"),
        (lambda: layers.Dropout(0.5, noise_shape=(None, 1)), "noise_shape"),
        (lambda: layers.ReLU(threshold=1), "these settings"),
        (lambda: layers.Dense(2, bias_initializer=keras.initializers.Constant(np.nan)), "finite"),
    ],
)
def test_what_cannot_be_converted_is_refused_by_name(make, message):
    with pytest.raises(InputError, match=message):
        convert(sequential(layers.Dropout(0.1), make()))


def test_several_outputs_lie_side_by_side_and_several_rows_are_each_their_own():
    model = around(lambda x: [layers.Dropout(0.1)(x), layers.Dense(1)(x)])
    samples = np.random.default_rng(0).normal(size=(7, 6))
    moments = network(convert(model, rows=3)).infer_many(samples, 5)
    assert moments[:, 0, 6:] == pytest.approx(model(samples)[1].numpy(), abs=1e-5)
    assert moments[:, 1, :6].all() and not moments[:, 1, 6].any()
    alone = network(convert(model))
    assert moments == pytest.approx(np.array([alone.infer(x, 5) for x in samples]), abs=1e-5)


def test_wrong_shapes_and_passes_are_refused():
    with pytest.raises(InputError, match="Conv1D"):
        convert(keras.Sequential([keras.Input((8, 2)), layers.Conv1D(2, 3), layers.Dropout(0.1)]))
    with pytest.raises(InputError, match="not built"):
        convert(keras.Sequential([layers.Dropout(0.1)]))
    with pytest.raises(InputError, match="passes must be"):
        convert(sequential(layers.Dropout(0.1)), 1)


def test_verification_notices_a_changed_weight():
    model = sequential(layers.Dropout(0.1), layers.Dense(2))
    converted = network(convert(model))
    model.layers[-1].bias.assign_add([1e-3, 0])
    with pytest.raises(InputError, match="under the same masks"):
        verify(model, converted)


def test_verification_notices_dropout_that_behaves_otherwise():
    class Stronger(layers.Dropout):
        def call(self, inputs, training=False):
            return keras.random.dropout(inputs, 1.5 * self.rate, seed=1)

    with pytest.raises(InputError, match="Keras's own dropout"):
        convert(sequential(layers.Dense(20), Stronger(0.2), layers.Dense(4)))


def test_layers_that_share_a_seed_still_get_masks_of_their_own():
    twins = [layers.Dropout(0.5, seed=7) for _ in range(2)]
    mean, _ = network(convert(sequential(*twins), 10_000)).infer([1.0] * 6, 0)
    assert mean == pytest.approx(1, abs=0.08)  # 2 if both dropped the same units


def test_the_network_that_the_gateway_tests_load_is_current():
    """If this fails, run `python -m tests.support.keras_networks`."""
    stored = Path(__file__).parents[2] / "model" / "every_layer.tflite"
    assert convert(every_layer()).flatbuffer == stored.read_bytes()
