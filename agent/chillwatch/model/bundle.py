"""A model bundle: one folder with a manifest, a TFLite network and a severity lookup.

None of the three can carry code. Loading checks versions and hashes, and runs the self-test.
"""

import hashlib
from pathlib import Path

import msgspec
import numpy as np

from chillwatch.core.diagnosis.model import SEVERITY_INPUTS, Model
from chillwatch.core.errors import InputError
from chillwatch.core.intake.features import CLUES
from chillwatch.core.lookup import Lookup
from chillwatch.core.noise import Noise
from chillwatch.core.signatures import Signatures
from chillwatch.model.manifest import MAX_FILE_BYTES, ClueEntry, Manifest, SelfTest, read_manifest
from chillwatch.model.network import Network, NetworkSpec
from chillwatch.strict_toml import read_limited

NETWORK, LOOKUP = "network.tflite", "severity.lookup"
_SELF_TEST_TOLERANCE = 1e-4
_UNTRAINED = ClueEntry("", 1.0, 1.0)  # such a clue is never read


def check_shape(spec: NetworkSpec, manifest: Manifest) -> None:
    wanted = len(manifest.inputs), len(manifest.classes)
    if (spec.inputs, spec.classes) != wanted:
        raise InputError(
            f"this bundle's network takes {wanted[0]} inputs and gives {wanted[1]} "
            f"probabilities; this one has {spec.inputs} and {spec.classes}"
        )


def load_bundle(folder: Path) -> Model:
    manifest = read_manifest(folder)
    flatbuffer, table = (read_limited(folder / name, MAX_FILE_BYTES) for name in (NETWORK, LOOKUP))
    path = folder / NETWORK
    try:
        check_shape(manifest.network, manifest)
        network = Network(flatbuffer, manifest.network)
        _self_test(network, manifest.self_test)
        path = folder / LOOKUP
        if hashlib.sha256(table).hexdigest() != manifest.lookup_sha256:
            raise InputError("the lookup is damaged, or is not the one that the manifest describes")
        lookup = Lookup.decode(table)
        if not set(lookup.inputs) <= set(SEVERITY_INPUTS):
            raise InputError(f"a severity lookup's inputs are {', '.join(SEVERITY_INPUTS)}")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    clues = [manifest.clues.get(name, _UNTRAINED) for name in CLUES]
    return Model(
        name=manifest.name,
        digest=hashlib.sha256(msgspec.json.encode(manifest)).hexdigest()[:12],
        inputs=manifest.inputs,
        classes=manifest.classes,
        infer=network.infer,
        severity=lookup,
        signatures=Signatures(manifest.signatures),
        noise=Noise(np.array([c.drift for c in clues]), np.array([c.slow_drift for c in clues])),
        trained=np.array([name in manifest.clues for name in CLUES]),
        thresholds=manifest.thresholds,
    )


def _self_test(network: Network, test: SelfTest) -> None:
    try:
        error = np.abs(network.infer(test.input, test.draw) - [test.mean, test.std]).max()
    except ValueError as problem:
        raise InputError(f"the manifest's self-test cannot run: {problem}") from None
    if not error <= _SELF_TEST_TOLERANCE:
        raise InputError(f"the self-test failed: the network's answer is off by {error:.2g}")
