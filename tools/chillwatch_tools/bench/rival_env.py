"""Rivals are never dependencies: each is installed once, into an environment of its own."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import chillwatch
from chillwatch_tools.bench.figures import Unavailable

CAMBER = "camber-toolkit==0.110.0"


def rival_python(requirement: str, *companions: str) -> Path:
    """The interpreter of a cached environment that holds `name==version`; its scripts lie beside.

    `companions` are further requirements, for a rival that does not declare all that it needs.
    """
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    key = hashlib.sha256(repr((sys.version, requirement, companions)).encode()).hexdigest()[:8]
    folder = cache / "chillwatch" / "rivals" / f"{requirement.replace('==', '-')}-{key}"
    python, finished = folder / "bin" / "python", folder / "finished"
    if not (finished.exists() and python.exists()):
        print(f"installing {requirement} into {folder}", file=sys.stderr)
        for command in (
            [sys.executable, "-m", "venv", "--clear", str(folder)],
            [str(python), "-m", "pip", "install", "--quiet", requirement, *companions],
        ):
            result = subprocess.run(command, capture_output=True, text=True, check=False)
            if result.returncode:
                cause = (result.stderr or result.stdout).strip()
                raise Unavailable(f"cannot install the rival {requirement}: {cause}")
        finished.touch()
    return python


def calling(python: Path, module: str, call: str) -> list[str]:
    """The command that prints the result of one of our functions, in a rival's environment."""
    # Ours goes last on the path, so that the rival keeps the libraries that it asks for.
    roots = [str(Path(chillwatch.__file__).parents[1]), str(Path(__file__).parents[2])]
    script = f"import sys; sys.path += {roots!r}; import {module} as ours; print(ours.{call})"
    return [str(python), "-I", "-c", script]
