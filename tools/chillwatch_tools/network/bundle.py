"""Write model bundles."""

import hashlib
from pathlib import Path

import msgspec
import numpy as np

from chillwatch.model import bundle
from chillwatch.model.manifest import FORMAT, MANIFEST, Manifest, SelfTest, read_manifest
from chillwatch.model.network import Network
from chillwatch_tools.network.convert import Converted


def self_test(network: Converted) -> SelfTest:
    known_input = np.linspace(-1, 2, network.spec.inputs).round(2).tolist()
    answer = Network(network.flatbuffer, network.spec).infer(known_input, 1)
    return SelfTest(known_input, 1, *answer.astype(float).round(6).tolist())


def write_bundle(out: Path, manifest: Manifest, network: Converted, lookup: bytes) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (out / bundle.NETWORK).write_bytes(network.flatbuffer)
    (out / bundle.LOOKUP).write_bytes(lookup)
    # A line a key, so that the thresholds can be found and edited.
    fields = msgspec.to_builtins(manifest)
    lines = (b'  "%s": %s' % (k.encode(), msgspec.json.encode(v)) for k, v in fields.items())
    (out / MANIFEST).write_bytes(b"{\n" + b",\n".join(lines) + b"\n}\n")


def replace_network(base: Path, converted: Converted, out: Path) -> None:
    """Write a copy of the bundle `base` that runs another network."""
    lookup, manifest = bundle.load_bundle(base).severity.encode(), read_manifest(base)
    bundle.check_shape(converted.spec, manifest)
    manifest = msgspec.structs.replace(
        manifest,
        format=FORMAT,
        name=out.resolve().name,
        network=converted.spec,
        lookup_sha256=hashlib.sha256(lookup).hexdigest(),
        self_test=self_test(converted),
    )
    write_bundle(out, manifest, converted, lookup)
