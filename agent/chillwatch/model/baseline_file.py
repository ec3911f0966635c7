"""Read a baseline file."""

from pathlib import Path

from chillwatch.core.baseline.stored import Baseline
from chillwatch.core.errors import InputError
from chillwatch.core.machine.description import Machine
from chillwatch.core.migrations.opening import canonical, open_baseline
from chillwatch.strict_toml import read_limited

MAX_BASELINE_BYTES = 4_000_000


def read_baseline(path: Path, machine: Machine) -> bytes:
    """Raises InputError unless the file is a baseline that this machine can be judged by."""
    content = read_limited(path, MAX_BASELINE_BYTES)
    try:
        open_baseline(content).check(machine)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return canonical(content)


def load_baseline(path: Path, machine: Machine) -> Baseline:
    return open_baseline(read_baseline(path, machine))
