"""Keep the database within its age, its cap and the disk.

Samples are grouped into spans of consecutive rows. A span is thinned first and dropped later,
oldest first, and alarms go, with the days before them, only when no span is left. A span's age is
counted in the gateway's running time, so no step of the wall clock purges anything.
"""

import os
import resource
import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any

from chillwatch.store.database_file import RESERVE_NAME, DatabaseFile
from chillwatch.store.records import MOST_GROWN, Disk, Limits, Progress, Table
from chillwatch.store.recovery import Recovery
from chillwatch.store.schema import PAGE_BYTES

SPAN_ROWS = 1000
SPAN_SECONDS = 6 * 3600.0
THINNED_SECONDS = 300.0
MOST_THINNING = 60
MOST_STEPS = 8  # in one call, so that lowering a limit does not stall the polling
WAL_BYTES = 500_000
RESERVE_BYTES = 1_000_000
DROP_OLD_GROWN = (
    "DELETE FROM baselines WHERE rowid IN (SELECT rowid FROM baselines WHERE chiller = ? "
    f"AND origin = 'grown' ORDER BY rowid DESC LIMIT -1 OFFSET {MOST_GROWN})"
)
DROP_OLD_HOURS = (
    "DELETE FROM hours WHERE rowid IN (SELECT rowid FROM hours WHERE chiller = ? "
    "ORDER BY rowid DESC LIMIT -1 OFFSET 800)"  # days
)
# Of a full database. Beyond it, extensions of baselines go before samples, and so do old hours.
SIDE_SHARE = 0.25
_DROP_OLDEST_GROWN = (
    "DELETE FROM baselines WHERE rowid = (SELECT min(rowid) FROM baselines AS old "
    "WHERE origin = 'grown' AND id != (SELECT coalesce(json_extract(state, '$.baseline'), '') "
    "FROM chillers WHERE chillers.id = old.chiller AND json_valid(state)))"
)
_SIZE_OF_HOURS = "SELECT count(*), total(length(cells) + 2 * length(columns)) FROM hours"
_DAY = 86_400.0


class Retention:
    def __init__(self, file: DatabaseFile, progress: Progress, recovery: Recovery) -> None:
        self._recovery = recovery
        self._file, self._path, self._progress = file, file.path, progress
        self._reserve = file.path.with_name(RESERVE_NAME)
        self._wal_bytes = 0
        self.limits = Limits()
        self.poll_interval = THINNED_SECONDS
        self.short_of_disk = False

    def _sql(self, statement: str, values: tuple[Any, ...] = ()) -> sqlite3.Cursor:
        return self._file.database.conn.execute(statement, values)

    def start_afresh(self) -> None:
        """The database has been opened again."""
        self._wal_bytes = 0

    def disk(self) -> Disk:
        used = self._recovery.used_bytes
        for suffix in ("", "-wal", "-shm"):
            with suppress(OSError):
                used += Path(f"{self._path}{suffix}").stat().st_size
        cap = round(self.limits.max_megabytes * 1e6)
        nearest = next(folder for folder in self._path.absolute().parents if folder.exists())
        return Disk(used, cap, shutil.disk_usage(nearest).free)

    def span_is_due(self) -> bool:
        progress = self._progress
        rows = progress.samples.last - progress.spanned
        return rows >= SPAN_ROWS or (
            rows > 0 and progress.uptime - progress.spanned_at > SPAN_SECONDS
        )

    def close_span(self) -> None:
        """Part of the caller's transaction, which must also store the progress."""
        progress = self._progress
        self._add_span(progress.spanned + 1, progress.samples.last)
        progress.spanned, progress.spanned_at = progress.samples.last, progress.uptime

    def _add_span(self, first: int, last: int) -> None:
        stride = min(max(round(THINNED_SECONDS / self.poll_interval), 1), MOST_THINNING)
        self._sql(
            "INSERT OR REPLACE INTO spans SELECT ?1, ?2, count(*), min(julianday(time)), "
            "max(julianday(time)), ?3, ?4, 0 FROM samples WHERE number BETWEEN ?2 AND ?1",
            (last, first, self._progress.uptime, stride),
        )

    def mend_spans(self) -> None:
        """After a salvage. A sample outside every span could be neither found nor dropped."""
        progress = self._progress
        (oldest,) = self._sql("SELECT min(number) FROM samples").fetchone()
        spans = self._sql("SELECT first, last FROM spans ORDER BY last").fetchall()
        end = progress.samples.last + 1
        start = oldest or end
        with self._file.database.atomic():
            for first, last in (*spans, (end, end)):
                for number in range(start, first, SPAN_ROWS):
                    self._add_span(number, min(number + SPAN_ROWS, first) - 1)
                start = max(start, last + 1)
        progress.spanned = progress.samples.last

    def release_reserve(self) -> None:
        """Deleting rows takes room too. This gives it some on a disk that others have filled."""
        self._reserve.unlink(missing_ok=True)
        self._sql("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def tend(self) -> bool:
        """Thin and drop what is due, a few spans at a time. True if anything was."""
        budget = self._budget()
        for step in range(MOST_STEPS):
            if not (self._shed(budget) if self._live_bytes() > budget else self._age()):
                return step > 0
        return True

    def _budget(self) -> float:
        disk = self.disk()
        room = min(disk.cap_bytes, disk.used_bytes + disk.free_bytes)
        largest_file = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
        if largest_file != resource.RLIM_INFINITY:
            room = min(room, largest_file)
        wal_bytes = min(WAL_BYTES, room // 8 // 16_384 * 16_384 + 16_384)
        if wal_bytes != self._wal_bytes:
            self._sql(f"PRAGMA wal_autocheckpoint = {wal_bytes // PAGE_BYTES}").fetchall()
            # Shrinks the WAL once a long query no longer holds it open.
            self._sql(f"PRAGMA journal_size_limit = {wal_bytes * 5 // 4}").fetchall()
            self._wal_bytes = wal_bytes
        self._keep_reserve(min(RESERVE_BYTES, disk.cap_bytes // 20, disk.free_bytes // 8))
        # The tenth holds the reserve and the newest rows.
        budget = 0.9 * room - 2 * wal_bytes - self._recovery.used_bytes
        self.short_of_disk = room < disk.cap_bytes and self._live_bytes() > budget / 2
        return budget

    def _keep_reserve(self, size: int) -> None:
        with suppress(OSError):
            if not self._reserve.exists() or self._reserve.stat().st_size < size // 2:
                self._reserve.write_bytes(os.urandom(size))  # random, in case the disk compresses

    def _live_bytes(self) -> int:
        pages, free, size = (
            self._sql(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * size)

    def _oldest(self, *, thinned: bool) -> tuple[int, int, int, float] | None:
        span: tuple[int, int, int, float] | None = self._sql(
            "SELECT first, last, stride, uptime FROM spans WHERE thinned = ? ORDER BY last LIMIT 1",
            (thinned,),
        ).fetchone()
        return span

    def _age(self) -> bool:
        progress, limits = self._progress, self.limits
        waiting = [
            ledger.delivered for ledger in progress.samples.ledgers.values() if ledger.backlog
        ]
        delivered = min(waiting, default=progress.samples.last)
        for thinned, days in (
            (False, min(limits.thin_after_days, limits.keep_days)),
            (True, limits.keep_days),
        ):
            if span := self._oldest(thinned=thinned):
                first, last, stride, uptime = span
                # Age alone never takes what the broker has yet to get.
                if progress.uptime - uptime > days * _DAY and last <= delivered:
                    self._drop(first, last) if thinned else self._thin(first, last, stride)
                    return True
        return False

    def _shed(self, budget: float) -> bool:
        (in_baselines,) = self._sql("SELECT total(length(content)) FROM baselines").fetchone()
        if in_baselines > SIDE_SHARE * budget and self._sql(_DROP_OLDEST_GROWN).rowcount:
            return True
        days, in_hours = self._sql(_SIZE_OF_HOURS).fetchone()
        if in_hours > SIDE_SHARE * budget:
            oldest = f"SELECT rowid FROM hours ORDER BY rowid LIMIT {days // 50 + 1}"
            return bool(self._sql(f"DELETE FROM hours WHERE rowid IN ({oldest})").rowcount)
        rows = dict(self._sql("SELECT thinned, sum(rows) FROM spans GROUP BY thinned").fetchall())
        # Half the room stays with recent samples at their full rate.
        if rows.get(0, 0) > rows.get(1, 0) and (span := self._oldest(thinned=False)):
            self._thin(*span[:3])
        elif span := self._oldest(thinned=True):
            self._drop(*span[:2])
        elif self._progress.samples.last - self._progress.spanned >= SPAN_ROWS // 10:
            with self._file.database.atomic():
                self.close_span()
        else:
            return self._drop_alarms()
        return True

    def _thin(self, first: int, last: int, stride: int) -> None:
        with self._file.database.atomic():
            gone = self._delete(
                "samples", "number BETWEEN ? AND ? AND seq % ?", first, last, stride
            )
            self._sql(
                "UPDATE spans SET thinned = 1, rows = rows - ? WHERE last = ?", (len(gone), last)
            )
        self._count("samples", gone, thinned=True)

    def _drop(self, first: int, last: int) -> None:
        with self._file.database.atomic():
            gone = self._delete("samples", "number BETWEEN ? AND ?", first, last)
            assessments = self._sql("DELETE FROM assessments WHERE sample <= ?", (last,)).rowcount
            self._sql("DELETE FROM spans WHERE last = ?", (last,))
        self._count("samples", gone)
        self._progress.counters.dropped_assessments += assessments

    def _drop_alarms(self) -> bool:
        # The newest stay even then: they take little room, and may not have been sent.
        oldest = "number IN (SELECT number FROM alarms WHERE number < ? ORDER BY number LIMIT 50)"
        with self._file.database.atomic():
            gone = self._delete("alarms", oldest, self._progress.alarms.last - 100)
            if gone:
                kept_since = "SELECT date(min(time), '-1 day') FROM alarms"
                self._sql(f"DELETE FROM days WHERE date < ({kept_since})")
        self._count("alarms", gone)
        return bool(gone)

    def _delete(self, table: Table, where: str, *values: int) -> list[tuple[int, str]]:
        gone = self._sql(f"SELECT number, chiller FROM {table} WHERE {where}", values).fetchall()
        self._sql(f"DELETE FROM {table} WHERE {where}", values)
        return gone

    def _count(self, table: Table, gone: list[tuple[int, str]], *, thinned: bool = False) -> None:
        for number, chiller in gone:
            self._progress.lose(table, number, chiller, thinned=thinned)
