"""Copy every row that can still be read out of a damaged database, and count the rest."""

import shutil
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, get_args

from chillwatch.store.migrations import MIGRATIONS, SMALL_TABLES
from chillwatch.store.records import Progress, Table
from chillwatch.store.schema import SAMPLE_HEAD, Database, migrate, signal_columns, signal_of

BATCH_ROWS = 2000
FEWEST_SAMPLES = 2000  # the latest carry each chiller's seq forward
_STATE_TABLES = (*SMALL_TABLES, "monitors", "baselines", "alarms", "log", "days", "hours", "spans")
_SAMPLE_TABLES = ("samples", "assessments")  # both are keyed by the sample's number


def move_aside(path: Path) -> Path:
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    names = (path.with_name(f"{path.name}.corrupt-{stamp}-{n}") for n in count(1))
    aside = next(name for name in names if not name.exists())
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    return aside


def share_that_fits(path: Path) -> float:
    """How much of this file a copy beside it can hold, leaving a fifth of the room."""
    size = path.stat().st_size if path.exists() else 0
    return min(0.8 * shutil.disk_usage(path.parent).free / max(size, 1), 1.0)


def salvage(old: Database, new: Database, share: float, pulse: Callable[[], None]) -> None:
    """Fill a blank database. Of the samples it takes the newest `share`."""
    version = len(MIGRATIONS)
    with suppress(sqlite3.Error):
        old.execute("PRAGMA writable_schema = ON")  # or a file that is cut short is refused whole
        version = min(old.execute("PRAGMA user_version").fetchone()[0], version) or version
    migrate(new, 0, version)
    for table in _STATE_TABLES:
        _copy(old, new, table, 0, pulse)
    migrate(new, version)
    oldest, newest = _key(old, "samples", "min") or 0, _key(old, "samples", "max") or 0
    wanted = max(round((newest - oldest + 1) * share), FEWEST_SAMPLES)
    for table in _SAMPLE_TABLES:
        _copy(old, new, table, 0 if share == 1 else newest - wanted, pulse)


def _copy(old: Database, new: Database, table: str, after: int, pulse: Callable[[], None]) -> None:
    try:
        columns = [each[0] for each in old.execute(f"SELECT * FROM {table} LIMIT 0").description]
    except sqlite3.Error:
        return
    if table == "samples":
        signals = [signal_of(column) for column in columns[len(SAMPLE_HEAD) :]]
        columns = [*SAMPLE_HEAD, *signal_columns(new, signals)]
    for name in columns:
        if name not in new.table(table).columns_dict:
            new.table(table).add_column(name, float)
    names, marks = '", "'.join(columns), ", ".join("?" * len(columns))
    for rows in _readable(old, table, after):
        with new.atomic():
            insert = f'INSERT OR IGNORE INTO {table} ("{names}") VALUES ({marks})'
            new.conn.executemany(insert, rows)
        pulse()


def _readable(old: Database, table: str, after: int) -> Iterator[list[Any]]:
    """Batches of rows. Past a bad page, the next good row is found by asking for each in turn."""
    query = f"SELECT rowid, * FROM {table} WHERE rowid > ? LIMIT ?"
    most, last = BATCH_ROWS, _key(old, table, "max")
    hope = 0  # of finding more, where the last row is itself lost
    while last is None or after < last:
        try:
            rows = old.execute(query, (after, most)).fetchall()
        except sqlite3.Error:
            if most > 1:
                most //= 2
            elif last is None and (hope := hope + 1) > 10 * BATCH_ROWS:
                return
            else:
                after += 1
            continue
        if not rows:
            return
        yield [row[1:] for row in rows]
        after, most, hope = max(rows[-1][0], after + 1), min(2 * most, BATCH_ROWS), 0


def _key(old: Database, table: str, end: str) -> int | None:
    with suppress(sqlite3.Error):
        return int(old.execute(f"SELECT {end}(rowid) FROM {table}").fetchone()[0] or 0)
    return None


def recount(database: Database, progress: Progress) -> None:
    """Enter the rows that are newer than the stored progress. A missing number is a lost row."""
    for table in get_args(Table):
        queue, seq = progress.queue(table), "seq" if table == "samples" else "NULL"
        query = f"SELECT number, chiller, {seq} FROM {table} WHERE number > ?"
        for number, chiller, counted in database.execute(query, (queue.last,)):
            if queue.last:
                progress.counters.never_delivered += number - queue.last - 1
            if table == "samples":
                progress.seq[chiller] = counted
                progress.counters.samples += number - queue.last
            queue.enter(number, chiller)


def count_losses(database: Database, progress: Progress) -> None:
    """Bring the backlog and the counters in line with the rows that are left."""
    counters = progress.counters
    for table in get_args(Table):
        queue = progress.queue(table)
        owed = {name: ledger for name, ledger in queue.ledgers.items() if ledger.backlog}
        start = min((ledger.delivered for ledger in owed.values()), default=queue.last)
        left = Counter[str]()
        for number, name in database.execute(
            f"SELECT number, chiller FROM {table} WHERE number > ?", (start,)
        ):
            name = progress.owner(table, number, name)
            left[name] += name in owed and number > owed[name].delivered
        for name, ledger in owed.items():
            counters.never_delivered += max(ledger.backlog - left[name], 0)
            ledger.backlog = left[name]
    kept = database.table("samples").count + counters.thinned_samples
    counters.dropped_samples = max(counters.samples - kept, counters.dropped_samples)
    counters.dropped_alarms = progress.alarms.last - database.table("alarms").count
