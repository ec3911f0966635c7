"""Write model bundles."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from chillwatch.model import bundle
from chillwatch.model.manifest import MANIFEST, SelfTest, read_manifest
from chillwatch.model.network import Network
from chillwatch_tools.network.convert import Converted


def self_test(network: Converted) -> SelfTest:
    known_input = np.sin(np.arange(network.spec.inputs)).round(1).tolist()
    answer = Network(network.flatbuffer, network.spec).infer(known_input, 1)
    return SelfTest(known_input, 1, *answer.astype(float).round(6).tolist())


def write_bundle(out: Path, manifest: Mapping[str, Any], files: Mapping[str, bytes]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (out / name).write_bytes(content)
    # A line a key, so that the thresholds can be found and edited.
    lines = (b"  %s: %s" % tuple(map(msgspec.json.encode, pair)) for pair in manifest.items())
    (out / MANIFEST).write_bytes(b"{\n" + b",\n".join(lines) + b"\n}\n")


def replace_network(base: Path, converted: Converted, out: Path) -> None:
    """Write a copy of the bundle `base` that runs another network."""
    bundle.load_bundle(base)
    bundle.check_shape(converted.spec, read_manifest(base))
    lookups = (base / name for name in (bundle.LOOKUP, bundle.FORECAST))
    files = {path.name: path.read_bytes() for path in lookups if path.exists()}
    own = {"name": out.resolve().name, "network": converted.spec, "self_test": self_test(converted)}
    manifest = msgspec.json.decode((base / MANIFEST).read_bytes()) | own
    write_bundle(out, manifest, files | {bundle.NETWORK: converted.flatbuffer})
