import zipfile

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner

keras = pytest.importorskip("keras")

from keras import layers  # noqa: E402

from chillwatch.core.diagnosis.inputs import INPUTS  # noqa: E402
from chillwatch.model.bundle import load_bundle  # noqa: E402
from chillwatch.model.manifest import read_manifest  # noqa: E402
from chillwatch.model.network import Network, NetworkSpec  # noqa: E402
from chillwatch.shipped import default_bundle  # noqa: E402
from chillwatch_tools.cli import main  # noqa: E402
from chillwatch_tools.network import keras_file  # noqa: E402
from tests.support.keras_networks import AlwaysDropout, around, sequential  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
both_formats = pytest.mark.parametrize("suffix", [".keras", ".h5"])


def run(path, *options, out="n.tflite"):
    arguments = ["convert", path, "--out", path.parent / out, *options]
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def refusal(path, *options):
    result = run(path, *options)
    assert result.exit_code == 2
    assert path.name in result.stderr
    assert not (path.parent / "n.tflite").exists()
    return result.stderr


def saved(model, path):
    model.save(path)
    return path


@both_formats
def test_a_trained_file_becomes_a_network_that_runs(tmp_path, suffix):
    x = np.random.default_rng(0).normal(300, 20, (64, 6)).astype("float32")
    scaler = layers.Normalization()
    scaler.adapt(x)
    hidden = [layers.Dense(8, kernel_regularizer="l2"), layers.BatchNormalization(), layers.ReLU()]
    body = keras.Sequential([keras.Input((6,)), scaler, *hidden])
    model = around(lambda y: layers.Dense(1)(layers.Dropout(0.3)(body(y, training=True))))
    model.compile("adam", "mse", run_eagerly=True)
    model.train_on_batch(x, x[:, :1])
    expected = float(model.layers[-1](body(x[:1], training=False))[0, 0])
    result = run(saved(model, tmp_path / f"m{suffix}"), "--passes", 5000)
    assert "same masks" in result.stdout, result.output
    spec = msgspec.json.decode((tmp_path / "n.spec.json").read_bytes(), type=NetworkSpec)
    mean, std = Network((tmp_path / "n.tflite").read_bytes(), spec).infer(x[0], 0)[:, 0].tolist()
    assert spec.passes == 5000
    assert mean == pytest.approx(expected, abs=0.1 * std)


@both_formats
def test_a_lambda_is_refused_before_keras_sees_it(tmp_path, suffix, monkeypatch):
    path = saved(sequential(layers.Lambda(lambda x: x, name="mine")), tmp_path / f"m{suffix}")
    monkeypatch.delattr(keras.saving, "load_model")
    assert "'mine' (Lambda) is not supported" in refusal(path)


@both_formats
def test_a_dropout_class_of_the_users_own_is_read_on_request(tmp_path, suffix):
    path = saved(sequential(layers.Dense(3), AlwaysDropout(0.4)), tmp_path / f"m{suffix}")
    assert "--dropout-class AlwaysDropout" in refusal(path)
    assert "0.4 on 3 units" in run(path, "--dropout-class", "AlwaysDropout").output


@both_formats
def test_a_truncated_file_is_refused(tmp_path, suffix):
    path = saved(sequential(layers.Dense(3), layers.Dropout(0.1)), tmp_path / f"m{suffix}")
    path.write_bytes(path.read_bytes()[:3000])
    assert "not a readable Keras model" in refusal(path)


def test_other_files_are_refused_with_the_cause(tmp_path):
    model = sequential(layers.Dense(3))
    assert "no Dropout layer" in refusal(saved(model, tmp_path / "plain.keras"))
    model.save_weights(tmp_path / "m.weights.h5")
    assert "save_weights" in refusal(tmp_path / "m.weights.h5")
    (tmp_path / "m.pkl").write_bytes(b"")
    assert "expected a .keras or .h5" in refusal(tmp_path / "m.pkl")
    custom = saved(sequential(layers.Dense(3, _mine)), tmp_path / "f.keras")
    assert "function '_mine'" in refusal(custom)


def _mine(x):
    return x


def test_limits_hold_for_what_a_small_file_unpacks_to(tmp_path):
    with zipfile.ZipFile(tmp_path / "big.keras", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("config.json", bytes(keras_file.MAX_BYTES + 1))
    assert "the limit is 50,000,000" in refusal(tmp_path / "big.keras")
    wide = sequential(layers.Dense(keras_file.MAX_UNITS))
    assert "the limit is 10,000" in refusal(saved(wide, tmp_path / "wide.keras"))


def test_a_network_of_the_right_shape_becomes_a_bundle_that_loads(tmp_path):
    shipped = read_manifest(default_bundle())
    inputs, classes = shipped.network.inputs, shipped.network.classes

    def file(*last):
        model = keras.Sequential([keras.Input((inputs,)), layers.Dropout(0.2), layers.Dense(*last)])
        return saved(model, tmp_path / "m.keras")

    for last, cause in (
        ((2, "softmax"), f"gives {classes} outputs"),
        ((classes,), "end in a sigmoid"),
    ):
        result = run(file(*last), out="mine")
        assert result.exit_code == 2
        assert cause in result.stderr
        assert not (tmp_path / "mine").exists()
    assert run(file(classes, "sigmoid"), "--passes", 40, out="mine").exit_code == 0
    assert load_bundle(tmp_path / "mine").infer(np.ones((1, len(INPUTS))), 0)[0, 1].all()
    mine = read_manifest(tmp_path / "mine")
    assert (mine.network.passes, mine.thresholds) == (40, shipped.thresholds)
