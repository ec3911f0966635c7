"""A bundle's manifest. It names the network's inputs and classes, so that it outlives new ones."""

from pathlib import Path
from typing import Annotated, Any

import msgspec

from chillwatch.core.decision import Thresholds
from chillwatch.core.diagnosis.inputs import INPUTS
from chillwatch.core.errors import InputError
from chillwatch.core.migrations.version1 import Versioned
from chillwatch.core.records import Fault
from chillwatch.core.signatures import Signature
from chillwatch.model.network import NetworkSpec
from chillwatch.strict_toml import read_limited

FORMAT = 2
MANIFEST = "manifest.json"
MAX_FILE_BYTES = 16_000_000

_Positive = Annotated[float, msgspec.Meta(gt=0)]


class ClueEntry(msgspec.Struct, frozen=True):
    """One that the network was trained to read."""

    unit: str  # of its residual
    drift: _Positive
    slow_drift: _Positive


class SelfTest(msgspec.Struct, frozen=True):
    input: list[float]
    draw: Annotated[int, msgspec.Meta(ge=0)]
    mean: list[float]
    std: list[float]


class Manifest(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: int = FORMAT
    name: str
    clues: dict[str, ClueEntry]
    inputs: tuple[str, ...]
    classes: tuple[str, ...]
    network: NetworkSpec
    lookup_sha256: str
    thresholds: Thresholds
    signatures: dict[Fault, Annotated[list[Signature], msgspec.Meta(min_length=1)]]
    self_test: SelfTest


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder}: not a model bundle: it has no {MANIFEST}")
    content = read_limited(path, MAX_FILE_BYTES)
    try:
        version = msgspec.json.decode(content, type=Versioned).format
        if version > FORMAT:
            raise InputError(f"{path}: bundle format {version} needs a newer chillwatch")
        if version == 1:
            content = msgspec.json.encode(_from_version_1(msgspec.json.decode(content)))
        manifest = msgspec.json.decode(content, type=Manifest)
    except (msgspec.DecodeError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: damaged: {error}") from None
    if unknown := set(manifest.inputs) - set(INPUTS):
        raise InputError(f"{path}: this chillwatch has no network input {min(unknown)!r}")
    if manifest.classes[:1] != ("healthy",):
        raise InputError(f"{path}: its first class must be 'healthy'")
    return manifest


def _from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    """It held its features by position, and its network took their scores and then their trust."""
    features = old.pop("features")
    names = [feature["name"] for feature in features]
    for signatures in old["signatures"].values():
        for signature in signatures:
            for key in ("residuals", "scatter"):
                signature[key] = dict(zip(names, signature[key], strict=True))
    clues = {f["name"]: f | {"slow_drift": f["drift"]} for f in features if f["trained"]}
    inputs = [f"{kind}:{name}" for kind in ("score", "trust") for name in names]
    return old | {"format": FORMAT, "clues": clues, "inputs": inputs}
