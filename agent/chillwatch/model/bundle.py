"""A model bundle: one folder with a manifest, a TFLite network and severity lookups.

None of them can carry code. Loading checks versions and hashes, and runs the self-test.
"""

import hashlib
from pathlib import Path

import msgspec
import numpy as np

from chillwatch.core.diagnosis.inputs import INPUTS, PLACE, Inputs
from chillwatch.core.diagnosis.model import OUTPUT, OUTPUTS, SEVERITY_INPUTS, Infer, Model, Moments
from chillwatch.core.errors import InputError
from chillwatch.core.lookup import Lookup
from chillwatch.model.manifest import MAX_FILE_BYTES, Manifest, SelfTest, open_manifest
from chillwatch.model.network import Network, NetworkSpec
from chillwatch.strict_toml import read_limited

NETWORK, LOOKUP, FORECAST = "network.tflite", "severity.lookup", "forecast.lookup"
_SELF_TEST_TOLERANCE = 1e-4


def check_shape(spec: NetworkSpec, manifest: Manifest) -> None:
    wanted = len(manifest.inputs), len(manifest.classes)
    if (spec.inputs, spec.classes) != wanted:
        raise InputError(
            f"this bundle's network takes {wanted[0]} inputs and gives {wanted[1]} "
            f"outputs; this one has {spec.inputs} and {spec.classes}"
        )


def load_bundle(folder: Path) -> Model:
    manifest, old = open_manifest(folder)
    flatbuffer, forecast = read_limited(folder / NETWORK, MAX_FILE_BYTES), manifest.forecast_sha256
    try:
        check_shape(manifest.network, manifest)
        network = Network(flatbuffer, manifest.network)
        _self_test(network, manifest.self_test)
    except InputError as error:
        raise InputError(f"{folder / NETWORK}: {error}") from None
    return Model(
        name=manifest.name,
        digest=hashlib.sha256(msgspec.json.encode(manifest)).hexdigest()[:12],
        classes=manifest.classes,
        infer=old.around(network.infer_many) if old else _by_name(network, manifest),
        severity=_lookup(folder / LOOKUP, manifest.lookup_sha256),
        forecast=_lookup(folder / FORECAST, forecast) if forecast else None,
        thresholds=manifest.thresholds,
    )


def _by_name(network: Network, manifest: Manifest) -> Infer:
    """A bundle may lack inputs and outputs that were added after it was trained."""
    if (manifest.inputs, manifest.classes) == (INPUTS, OUTPUTS):
        return network.infer_many
    taken = [PLACE[name] for name in manifest.inputs]
    given = [index for index, name in enumerate(manifest.classes) if name in OUTPUT]
    places = [OUTPUT[manifest.classes[index]] for index in given]

    def infer(inputs: Inputs, draw: int) -> Moments:
        moments = np.zeros((len(inputs), 2, len(OUTPUTS)), np.float32)
        moments[:, :, places] = network.infer_many(inputs[:, taken], draw)[:, :, given]
        return moments

    return infer


def _lookup(path: Path, sha256: str) -> Lookup:
    content = read_limited(path, MAX_FILE_BYTES)
    try:
        if hashlib.sha256(content).hexdigest() != sha256:
            raise InputError("the lookup is damaged, or is not the one that the manifest describes")
        lookup = Lookup.decode(content)
        if not set(lookup.inputs) <= set(SEVERITY_INPUTS):
            raise InputError(f"a severity lookup's inputs are {', '.join(SEVERITY_INPUTS)}")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return lookup


def _self_test(network: Network, test: SelfTest) -> None:
    try:
        error = np.abs(network.infer(test.input, test.draw) - [test.mean, test.std]).max()
    except ValueError as problem:
        raise InputError(f"the manifest's self-test cannot run: {problem}") from None
    if not error <= _SELF_TEST_TOLERANCE:
        raise InputError(f"the self-test failed: the network's answer is off by {error:.2g}")
