"""The daemon's hold on the database file, whatever state it finds that in."""

import errno
import os
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

from chillwatch.core.errors import InputError
from chillwatch.store.lock import lock_state_dir
from chillwatch.store.salvage import move_aside, salvage, share_that_fits
from chillwatch.store.schema import (
    DATABASE_NAME,
    PAGE_BYTES,
    Database,
    connect,
    is_corruption,
    migrate,
    open_for_daemon,
    open_for_reading,
    open_untouched,
    uri_of,
)

RESERVE_NAME = "reserve"


class DatabaseFile:
    """On a full disk `database` is a stand-in that is only read, until `open` succeeds."""

    def __init__(self, state_dir: Path, pulse: Callable[[], None]) -> None:
        """`pulse` is called now and then during long work."""
        self.path, self._pulse = state_dir / DATABASE_NAME, pulse
        self.damage: str | None = None  # what was last wrong with the file, for the operator
        self.writable = self._in_memory = False
        self.database = connect(":memory:")
        self._lock: IO[bytes] | None = None
        self._inode = 0
        try:
            self._open_or_stand_in()
        except BaseException:
            self.close()
            raise

    def _open_or_stand_in(self) -> None:
        if self.path.exists() and not self.path.stat().st_size:
            self.damage = "the database was an empty file"
        for _ in range(2):
            try:
                return self.open()
            except (sqlite3.Error, OSError) as error:
                if not self._lacks_room(error):
                    raise InputError(f"{self.path}: {error}") from None
                self.path.with_name(RESERVE_NAME).unlink(missing_ok=True)
        if self.damage or not self.path.exists():
            self._stand_in_from_memory()
        else:
            self._use(open_for_reading(self.path))
        return None

    def _stand_in_from_memory(self) -> None:
        if not self._in_memory:
            self._salvage_into(memory := connect(":memory:"), 0.0)
            self._use(memory)
            self.writable, self._in_memory = False, True

    def _lacks_room(self, error: Exception) -> bool:
        if isinstance(error, OSError):
            return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_CANTOPEN:
            return not shutil.disk_usage(self.path.parent).free
        return code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)

    def open(self) -> None:
        self._lock = self._lock or lock_state_dir(self.path.parent)
        existed = self.path.exists()
        try:
            self._use(open_for_daemon(self.path))
        except sqlite3.Error as error:
            if is_corruption(error):
                return self.replace(f"was corrupt ({error})")
            if not existed:  # half made, it would later pass for a damaged one
                self._remove(self.path)
            raise
        self.writable, self._inode = True, self.path.stat().st_ino
        return None

    def _use(self, database: Database) -> None:
        self.database.close()
        self.database, self._in_memory = database, False
        # A garbled row must not keep those around it from being read.
        database.conn.text_factory = lambda text: text.decode(errors="replace")

    @property
    def vanished(self) -> bool:
        """SQLite would go on writing to a deleted file without a word."""
        try:
            found = self.path.stat()
        except FileNotFoundError:
            return self.writable
        return self.writable and (found.st_ino != self._inode or not found.st_size)

    def replace(self, what_happened: str) -> None:
        """The new file takes the old one's place only once it is whole."""
        self.damage, draft = f"the database {what_happened}", self.path.with_suffix(".new")
        self._lock = self._lock if self.path.parent.exists() else lock_state_dir(self.path.parent)
        self._remove(draft)
        try:
            with closing(connect(uri_of(draft, "mode=rwc"))) as new:
                for pragma in (
                    f"page_size = {PAGE_BYTES}",
                    "journal_mode = MEMORY",
                    "synchronous = OFF",
                ):
                    new.execute(f"PRAGMA {pragma}").fetchall()
                self._salvage_into(new, share_that_fits(self.path))
            with draft.open("rb") as written:
                os.fsync(written)
        except (sqlite3.Error, OSError):
            self._remove(draft)
            self._stand_in_from_memory()
            raise
        aside = move_aside(self.path)
        self._use(
            connect(":memory:")
        )  # closing deletes the WAL by name, so before there is a new one
        self.writable = False
        if aside.exists():
            self.damage += f"; it is kept as {aside.name}"
        draft.replace(self.path)
        self.open()

    def _salvage_into(self, new: Database, share: float) -> None:
        if self.writable:
            salvage(self.database, new, share, self._pulse)
        elif self.path.exists():
            with closing(open_untouched(self.path)) as old:
                salvage(old, new, share, self._pulse)
        else:
            migrate(new, 0)

    def _remove(self, path: Path) -> None:
        for suffix in ("", "-wal", "-shm", "-journal"):
            with suppress(FileNotFoundError):
                Path(f"{path}{suffix}").unlink()

    def close(self) -> None:
        self.database.close()
        if self._lock:
            self._lock.close()
