"""Replace a corrupt database, keeping the file and whatever can still be read of its state."""

import sqlite3
import time
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

from chillwatch.store.schema import Database, connect, open_for_daemon, uri_of

# The latest samples carry each chiller's seq forward.
_WORTH_SAVING = {
    "gateway": "",
    "chillers": "",
    "monitors": "",
    "baselines": "",
    "alarms": "",
    "samples": "ORDER BY number DESC LIMIT 2000",
}


def move_aside(path: Path) -> Path:
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    names = (path.with_name(f"{path.name}.corrupt-{stamp}-{n}") for n in count(1))
    aside = next(name for name in names if not name.exists())
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    return aside


def start_anew(path: Path, damaged: Path) -> Database:
    database = open_for_daemon(path)
    with (
        suppress(sqlite3.Error),
        closing(connect(uri_of(damaged, "mode=ro"))) as old,
        database.atomic(),
    ):
        for table, which in _WORTH_SAVING.items():
            with suppress(sqlite3.Error):
                for row in old.execute(f"SELECT * FROM {table} {which}"):
                    database.conn.execute(
                        f"INSERT INTO {table} VALUES (?{',?' * (len(row) - 1)})", row
                    )
    return database
