"""A bundle's manifest. It names the network's inputs and outputs, so that it outlives new ones."""

from pathlib import Path
from typing import Annotated, Any

import msgspec

from chillwatch.core.diagnosis.inputs import PLACE
from chillwatch.core.diagnosis.model import Thresholds
from chillwatch.core.errors import InputError
from chillwatch.core.migrations.old_networks import OldNetwork, as_version_2
from chillwatch.core.migrations.opening import Versioned
from chillwatch.model.network import NetworkSpec
from chillwatch.strict_toml import read_limited

FORMAT = 3
MANIFEST = "manifest.json"
MAX_FILE_BYTES = 16_000_000
_KEPT = ("name", "inputs", "classes", "network", "lookup_sha256", "self_test")  # since version 2


class SelfTest(msgspec.Struct, frozen=True):
    input: list[float]
    draw: Annotated[int, msgspec.Meta(ge=0)]
    mean: list[float]
    std: list[float]


class Manifest(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: int = FORMAT
    name: str
    thresholds: Thresholds = Thresholds()
    false_alarms_a_year: float | None = None  # on simulated chillers: what they were set for
    inputs: tuple[str, ...]
    classes: tuple[str, ...]  # all of the network's outputs
    network: NetworkSpec
    lookup_sha256: str
    forecast_sha256: str | None = None
    self_test: SelfTest


def read_manifest(folder: Path) -> Manifest:
    return open_manifest(folder)[0]


def open_manifest(folder: Path) -> tuple[Manifest, OldNetwork | None]:
    """With the translation that an earlier version's network needs."""
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder}: not a model bundle: it has no {MANIFEST}")
    content, old = read_limited(path, MAX_FILE_BYTES), None
    try:
        version = msgspec.json.decode(content, type=Versioned).format
        if version > FORMAT:
            raise InputError(f"{path}: bundle format {version} needs a newer chillwatch")
        fields: dict[str, Any] = msgspec.json.decode(content)
        if version < FORMAT:
            fields = as_version_2(fields) if version == 1 else fields
            old, fields = OldNetwork(fields), {key: fields[key] for key in _KEPT}
        manifest = msgspec.convert(fields, Manifest)
    except (msgspec.DecodeError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: damaged: {error}") from None
    if not old and (unknown := set(manifest.inputs) - PLACE.keys()):
        raise InputError(f"{path}: this chillwatch has no network input {min(unknown)!r}")
    if "healthy" not in manifest.classes:
        raise InputError(f"{path}: one of its classes must be 'healthy'")
    return manifest, old
