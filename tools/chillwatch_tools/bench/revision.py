"""Another git revision of this checkout, unpacked so that it can be timed in the same run."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from chillwatch.core.errors import InputError

CHECKOUT = Path(__file__).parents[3]
_FIT = """
import sys, chillwatch
from chillwatch_tools.simulate import Scenario
assert chillwatch.__file__.startswith(sys.argv[1]), "another chillwatch comes first on the path"
sys.stdout.buffer.write(Scenario().baseline().encode())
"""


class Revision(NamedTuple):
    name: str
    launcher: tuple[str, ...]  # put before a Python command, to have it import this revision
    baseline: bytes  # of the default simulated chiller, in the revision's own format


@contextmanager
def unpacked(name: str, checkout: Path = CHECKOUT) -> Iterator[Revision]:
    def run(*command: object, given: bytes = b"") -> bytes:
        done = subprocess.run(list(map(str, command)), input=given, capture_output=True)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise InputError(f"--beside {name}: in {checkout}: {cause}")
        return done.stdout

    archive = run("git", "-C", checkout, "archive", "--end-of-options", name)
    with tempfile.TemporaryDirectory(prefix="chillwatch-revision-") as folder:
        run("tar", "-x", "-C", folder, given=archive)
        launcher = "env", f"PYTHONPATH={folder}/agent:{folder}/tools"
        yield Revision(name, launcher, run(*launcher, sys.executable, "-P", "-c", _FIT, folder))
