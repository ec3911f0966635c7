"""Find the folders that ship with the package."""

from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).parent


def shipped(folder: Literal["firmware_models", "systemd"]) -> Path:
    # A wheel holds them inside the package; an editable install leaves them in the checkout.
    inside = _PACKAGE / folder
    return inside if inside.is_dir() else _PACKAGE.parents[1] / folder


def default_bundle() -> Path:
    return shipped("firmware_models") / "buildings"
