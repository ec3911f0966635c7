"""Open the database, for the daemon or for another command."""

import sqlite3
import sys
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from chillwatch.core.errors import InputError
from chillwatch.core.machine.signals import SIGNALS
from chillwatch.core.records import Day
from chillwatch.store.migrations import MIGRATIONS, SMALL_TABLES

# sqlite-utils imports pandas wherever it is installed: 40 MB, for nothing that we use.
_pandas = sys.modules.setdefault("pandas", None)  # type: ignore[arg-type]
from sqlite_utils import Database  # noqa: E402

if _pandas is None:
    del sys.modules["pandas"]

__all__ = ["Database"]

DATABASE_NAME = "chillwatch.db"
# A commit rewrites whole pages, and most commits add one short row.
PAGE_BYTES = 1024
BUSY_SECONDS = 1.0
# Checking a file takes time in proportion to it. Damage in a larger one is met when it is read.
CHECKED_BYTES = 8_000_000
SAMPLE_HEAD = ("number", "chiller", "seq", "time", "quality")  # the signals' columns follow
_VISITOR_BUSY_SECONDS = 10.0


def is_corruption(error: sqlite3.Error) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def connect(uri: str, busy_seconds: float = BUSY_SECONDS) -> Database:
    # The daemon may be built on one thread and run on another; it is never shared.
    connection = sqlite3.connect(
        uri, busy_seconds, isolation_level=None, uri=True, check_same_thread=False
    )
    return Database(connection, execute_plugins=False, recursive_triggers=False)


def uri_of(path: Path, options: str) -> str:
    return f"{path.resolve().as_uri()}?{options}"


def open_for_daemon(path: Path) -> Database:
    """Create or migrate the database. A newer one is refused before anything is written."""
    if path.exists():
        with closing(open_untouched(path)) as database:
            _version(database, path)
    database = connect(uri_of(path, "mode=rwc"))
    try:
        _prepare(database, path)
    except BaseException:
        database.close()
        raise
    return database


def _prepare(database: Database, path: Path) -> None:
    if path.stat().st_size < CHECKED_BYTES:
        (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            error = sqlite3.DatabaseError(verdict.splitlines()[-1])
            error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
            raise error
    for pragma in (
        f"page_size = {PAGE_BYTES}",
        "journal_mode = WAL",
        "cache_size = -256",
        "temp_store = MEMORY",
        "secure_delete = OFF",  # Debian's default writes zeros over every freed page
    ):
        database.execute(f"PRAGMA {pragma}").fetchall()
    with database.atomic():
        migrate(database, _version(database, path))
        signal_columns(database, SIGNALS)
        days = database.table("days")
        for name in Day.__struct_fields__:
            if name not in days.columns_dict:
                days.add_column(name, float)


def migrate(database: Database, version: int, up_to: int | None = None) -> None:
    for step in MIGRATIONS[version:up_to]:
        step(database)
        version += 1
        database.execute(f"PRAGMA user_version = {version}")


def signal_of(column: str) -> str:
    return column.rstrip("~")


def signal_columns(database: Database, signals: Collection[str]) -> list[str]:
    """Each signal's column in `samples`, which is added if it is new."""
    samples = database.table("samples")
    columns = {signal_of(column): column for column in samples.columns_dict}
    for signal in signals:
        if signal not in columns:
            # To SQLite, circuits `A` and `a` are the same.
            twins = sum(other.casefold() == signal.casefold() for other in columns)
            columns[signal] = signal + "~" * twins
            samples.add_column(columns[signal], float)
    return [columns[signal] for signal in signals]


def _version(database: Database, path: Path) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise InputError(
            f"{path}: written by a newer chillwatch (schema version {version}; this one knows "
            f"up to {len(MIGRATIONS)}); upgrade chillwatch or use another state_dir"
        )
    if version <= 0 and database.table_names():
        raise InputError(f"{path}: not a chillwatch database")
    return version


def _untouched(path: Path) -> str:
    """For want of locks SQLite needs no file of its own, so no daemon may be writing."""
    wal = Path(f"{path}-wal")
    pending = wal.exists() and wal.stat().st_size > 0
    return uri_of(path, "mode=ro&vfs=unix-none" if pending else "immutable=1")


def open_untouched(path: Path) -> Database:
    database = connect(_untouched(path))
    database.execute("PRAGMA locking_mode = EXCLUSIVE")  # keeps the WAL's index in memory
    return database


def open_for_reading(path: Path) -> Database:
    """Works on a read-only folder or a full disk, and shows an older database as a current one."""
    uri, locking = uri_of(path, "mode=ro"), "NORMAL"
    try:
        with closing(connect(uri, _VISITOR_BUSY_SECONDS)) as database:
            version = _version(database, path)
    except sqlite3.OperationalError as error:
        if is_busy(error):
            raise
        uri, locking = _untouched(path), "EXCLUSIVE"
        with closing(open_untouched(path)) as database:
            version = _version(database, path)
    if not version:
        raise InputError(f"{path}: the database is empty; `chillwatch run` restores what it can")
    current = version == len(MIGRATIONS)
    database = connect(uri if current else ":memory:", _VISITOR_BUSY_SECONDS)
    database.execute(f"PRAGMA locking_mode = {locking}")
    if not current:
        # A table's name is looked up in memory first, and then in the file.
        database.execute("ATTACH ? AS stored", (uri,))
        for table in SMALL_TABLES:
            database.execute(f"CREATE TABLE {table} AS SELECT * FROM stored.{table}")
        migrate(database, version)
    return database


@contextmanager
def visit(place: Path, *, writing: bool = False) -> Iterator[Database]:
    """Open a state directory's database, or a database file, while a daemon may be using it."""
    path = place if place.is_file() else place / DATABASE_NAME
    if not path.exists():
        raise InputError(f"{path}: no database yet; `chillwatch run` creates it")
    try:
        if writing:
            database = connect(uri_of(path, "mode=rw"), _VISITOR_BUSY_SECONDS)
        else:
            database = open_for_reading(path)
        with closing(database):
            yield database
    except sqlite3.Error as error:
        raise InputError(f"{path}: {error}") from None
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: a stored record is damaged: {error}") from None
