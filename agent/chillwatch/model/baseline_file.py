"""Read a baseline file."""

from pathlib import Path

from chillwatch.core.baseline import Baseline, Predictor
from chillwatch.core.errors import InputError
from chillwatch.core.machine import Machine
from chillwatch.strict_toml import read_limited

MAX_BASELINE_BYTES = 2_000_000


def load_baseline(path: Path, machine: Machine) -> Baseline:
    """Raises InputError unless the file is a baseline that these sensors can be judged by."""
    content = read_limited(path, MAX_BASELINE_BYTES)
    try:
        return Predictor(Baseline.decode(content), machine).baseline
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
