"""One daemon to a state directory, and a way for local commands to get its attention."""

import fcntl
import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from chillwatch.core.errors import InputError

LOCK_NAME = "chillwatch.lock"
# Ignored by default, so it is harmless if the id belongs to another process, as across containers.
NUDGE = signal.SIGURG


def lock_state_dir(state_dir: Path, name: str = LOCK_NAME) -> IO[bytes]:
    """The lock lasts until the returned file is closed or the process dies."""
    state_dir.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(state_dir / name, os.O_RDWR | os.O_CREAT, 0o644)
    file = os.fdopen(descriptor, "r+b", buffering=0)
    for _ in range(10):  # `daemon_pid` holds the lock for an instant
        with suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            with suppress(OSError):  # a full disk must not keep the daemon from starting
                file.write(b"%10d\n" % os.getpid())
            return file
        time.sleep(0.05)
    file.close()
    raise InputError(
        f"{state_dir}: already in use by another chillwatch "
        f"(process {daemon_pid(state_dir, name)}); each daemon needs its own state_dir"
    )


def daemon_pid(state_dir: Path, name: str = LOCK_NAME) -> int | None:
    """None if no daemon runs here; 0 if one does and its id is unknown."""
    with suppress(FileNotFoundError), (state_dir / name).open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            text = file.read(20).strip()
            return int(text) if text.isdigit() else 0
    return None


def nudge_daemon(state_dir: Path) -> None:
    """If the signal cannot be sent, the daemon still looks within a few seconds."""
    if pid := daemon_pid(state_dir):
        with suppress(OSError):
            os.kill(pid, NUDGE)
