"""A second copy, outside the database, of what must outlive it.

Without its baseline and its alarms a faulty chiller would be learned anew as healthy. A chiller's
copy is written when either changes and otherwise once a day, which is little beside its samples.
"""

import hashlib
import logging
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from chillwatch.store.records import ChillerState, Progress, StoredBaseline

CHILLER_SECONDS = 86_400.0
PROGRESS_SECONDS = 600.0
_HEADING = b"chillwatch recovery 1\n"
_PROGRESS_NAME = "recovery"  # a chiller's copy is recovery-ID

T = TypeVar("T")
log = logging.getLogger(__name__)


class Spare(Struct):
    state: ChillerState
    monitor: bytes
    baseline: StoredBaseline | None


class Recovery:
    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir
        self._kept: dict[str, tuple[int, float]] = {}  # each chiller's revision, and when
        self._progress_at = -math.inf
        self._sizes = {path: path.stat().st_size for path in state_dir.glob("recovery*")}

    @property
    def used_bytes(self) -> int:
        return sum(self._sizes.values())

    def progress(self) -> Progress | None:
        return self._read(self._folder / _PROGRESS_NAME, Progress)

    def spare(self, chiller: str) -> Spare | None:
        return self._read(self._path(chiller), Spare)

    def spares(self) -> Iterator[Spare]:
        return filter(None, (self._read(path, Spare) for path in self._folder.glob("recovery-*")))

    def is_due(self, state: ChillerState, uptime: float) -> bool:
        revision, kept_at = self._kept.get(state.id, (None, 0.0))
        return revision != state.revision or uptime - kept_at > CHILLER_SECONDS

    def keep(self, spare: Spare, uptime: float) -> None:
        self._write(self._path(spare.state.id), spare)
        self._kept[spare.state.id] = spare.state.revision, uptime

    def keep_progress(self, progress: Progress, now: float) -> None:
        if now - self._progress_at >= PROGRESS_SECONDS:
            self._write(self._folder / _PROGRESS_NAME, progress)
            self._progress_at = now

    def forget(self, chiller: str) -> None:
        self._kept.pop(chiller, None)
        self._sizes.pop(self._path(chiller), None)
        with suppress(OSError):
            self._path(chiller).unlink()

    def start_afresh(self) -> None:
        """Everything is due again."""
        self._kept.clear()
        self._progress_at = -math.inf

    def _path(self, chiller: str) -> Path:
        return self._folder / f"recovery-{chiller}"

    def _read(self, path: Path, shape: type[T]) -> T | None:
        try:
            content = path.read_bytes()
            body = content[len(_HEADING) + hashlib.sha256().digest_size :]
            if content == _sealed(body):
                return msgspec.msgpack.decode(body, type=shape)
        except FileNotFoundError:
            return None
        except (OSError, msgspec.DecodeError):
            pass
        log.warning("%s cannot be read, and will be written anew", path)
        return None

    def _write(self, path: Path, record: object) -> None:
        content, draft = _sealed(msgspec.msgpack.encode(record)), self._folder / "recovery.new"
        with suppress(FileNotFoundError):
            if path.read_bytes() == content:
                return
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file)
        draft.replace(path)
        self._sizes[path] = len(content)


def _sealed(body: bytes) -> bytes:
    return _HEADING + hashlib.sha256(body).digest() + body
