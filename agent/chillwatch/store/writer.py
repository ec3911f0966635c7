"""The daemon's side of the database: stage a cycle's rows, then commit them together.

The usual commit touches one page, the last of `samples`. Delivery marks, counters and each
chiller's seq ride along only now and then, because at start they can be recounted from the few
rows that are newer. When a commit fails, what was staged stays in memory, where delivery still
finds it, and goes into the next one.
"""

import sqlite3
import time
from collections import deque
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, get_args

import msgspec

from chillwatch.core.errors import InputError
from chillwatch.core.records import AlarmEvent, Day, Entry
from chillwatch.store.lock import lock_state_dir
from chillwatch.store.reader import logged_signals, sample_from
from chillwatch.store.records import (
    ChillerState,
    Disk,
    Limits,
    LoggedSample,
    PastAssessment,
    Progress,
    Row,
    Snapshot,
    StoredBaseline,
    Table,
)
from chillwatch.store.requests import INSERT_BASELINE, Answer, Request
from chillwatch.store.retention import Retention
from chillwatch.store.salvage import move_aside, start_anew
from chillwatch.store.schema import (
    DATABASE_NAME,
    SAMPLE_HEAD,
    is_corruption,
    open_for_daemon,
    signal_columns,
)

# Every commit is synced, except that faster ones without an alarm share the next one's sync.
SYNC_SECONDS = 0.5
RETRY_SECONDS = 2.0
TEND_BYTES = 40_000  # of new rows, between two looks at the limits
SAMPLE_BYTES = 200
MOST_STAGED = 5000

_INSERT_DAY = "INSERT OR REPLACE INTO days (chiller, {}) VALUES (?{})".format(
    ", ".join(Day.__struct_fields__), ", ?" * len(Day.__struct_fields__)
)
_UPSERTS = {
    table: f"INSERT INTO {table} VALUES (?1, ?2) ON CONFLICT ({key}) DO UPDATE SET {value} = ?2"
    for table, key, value in (
        ("chillers", "id", "state"),
        ("monitors", "chiller", "saved"),
        ("gateway", "key", "value"),
    )
}

T = TypeVar("T")


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _decoded(text: str, shape: type[T]) -> T | None:
    """None for text that a failing card has garbled."""
    try:
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, TypeError):
        return None


class Store:
    def __init__(self, state_dir: Path, limits: Limits, poll_interval: float) -> None:
        self._lock = lock_state_dir(state_dir)
        self._path = state_dir / DATABASE_NAME
        self._rows: dict[Table, deque[Row]] = {table: deque() for table in get_args(Table)}
        self._inserts: dict[tuple[str, ...], str] = {}  # by a sample's signals
        self._writes: dict[object, tuple[str, tuple[Any, ...]]] = {}
        self._standing: dict[object, tuple[str, tuple[Any, ...]]] = {}  # for a new database
        self._failure: str | None = None
        self._replaced: str | None = None
        self._syncing: bool | None = None
        self._synced_at = self._retry_at = 0.0
        self._untended_bytes = 0
        try:
            self._open()
        except BaseException:
            self._lock.close()
            raise
        self._retention = Retention(self._database, self._path, self.progress)
        self.configure(limits, poll_interval)

    def _open(self) -> None:
        try:
            try:
                self._database = open_for_daemon(self._path)
                self.progress = self._recount()
            except sqlite3.Error as error:
                if not is_corruption(error):
                    self._path.with_name("reserve").unlink(missing_ok=True)
                    self._database = open_for_daemon(self._path)
                    self.progress = self._recount()
                    return
                self._database = start_anew(self._path, self._set_aside(error))
                self.progress = self._recount()
                self.progress.counters.corrupt_databases += 1
        except sqlite3.Error as error:
            raise InputError(f"{self._path}: {error}") from None

    def _recount(self) -> Progress:
        sql = self._database.conn.execute
        stored = sql("SELECT value FROM gateway WHERE key = 'progress'").fetchone()
        progress = (stored and _decoded(stored[0], Progress)) or Progress()
        query = "SELECT number, chiller, seq FROM samples WHERE number > ?"
        for number, chiller, seq in sql(query, (progress.samples.last,)):
            progress.samples.enter(number, chiller)
            progress.seq[chiller] = seq
            progress.counters.samples += 1
        for table in ("alarms", "log"):
            queue = progress.queue(table)
            for row in sql(f"SELECT number, chiller FROM {table} WHERE number > ?", (queue.last,)):
                queue.enter(*row)
        return progress

    def configure(self, limits: Limits, poll_interval: float) -> None:
        self._retention.limits, self._retention.poll_interval = limits, poll_interval
        self._untended_bytes = TEND_BYTES

    def close(self) -> None:
        self._retry_at = 0.0
        self.commit()
        self._database.close()
        self._lock.close()

    def disk(self) -> Disk:
        return self._retention.disk()

    @property
    def problems(self) -> list[str]:
        short = self._retention.short_of_disk and "the disk is nearly full: old samples make way"
        return [text for text in (self._failure, self._replaced, short) if text]

    def chiller(self, name: str) -> tuple[ChillerState, bytes | None]:
        """The stored state and saved monitor, or a blank state for a new chiller."""
        query = "SELECT state, saved FROM chillers JOIN monitors ON chiller = id WHERE id = ?"
        for state, monitor in self._query(query, name):
            return _decoded(state, ChillerState) or ChillerState(id=name), monitor
        return ChillerState(id=name), None

    def baseline(self, chiller: str, digest: str) -> StoredBaseline | None:
        key = ("baseline", chiller, digest)
        if key not in self._standing:
            query = "SELECT * FROM baselines WHERE chiller = ? AND id = ?"
            for row in self._query(query, chiller, digest):
                self._standing[key] = INSERT_BASELINE, row
        return StoredBaseline(*self._standing[key][1]) if key in self._standing else None

    def open_requests(self) -> list[tuple[int, Request | None]]:
        """None stands for a request that this version does not know."""
        rows = self._query("SELECT number, request FROM requests WHERE answer IS NULL")
        return [
            (number, _decoded(text, Request))
            for number, text in rows
            if ("answer", number) not in self._writes
        ]

    def rows_after(self, table: Table, number: int, most: int) -> list[Row]:
        columns = "*" if table == "samples" else "number, chiller, payload"
        query = f"SELECT {columns} FROM {table} WHERE number > ? LIMIT ?"
        found = self._query(query, number, most, strict=True)
        if not found:
            return list(islice((row for row in self._rows[table] if row.number > number), most))
        if table == "samples":
            signals = logged_signals(self._database)
            return [Row(row[0], row[1], sample_from(row, signals)) for row in found]
        return [Row(row[0], row[1], msgspec.Raw(row[2])) for row in found]

    def _query(self, query: str, *values: object, strict: bool = False) -> list[Any]:
        """`strict` is for callers who would take an empty result to mean that nothing is left."""
        try:
            return self._database.conn.execute(query, values).fetchall()
        except sqlite3.Error as error:
            if is_corruption(error):
                self._recover(error)
                if not self._failure:
                    return self._query(query, *values, strict=strict)
            if strict:
                raise
            return []

    def add_sample(
        self, chiller: str, time: str, values: dict[str, float | None], quality: dict[str, str]
    ) -> Row:
        progress = self.progress
        progress.seq[chiller] = seq = progress.seq.get(chiller, 0) + 1
        progress.counters.samples += 1
        return self._add(
            "samples", chiller, LoggedSample(seq=seq, time=time, values=values, quality=quality)
        )

    def add_alarm(self, event: AlarmEvent) -> Row:
        return self._add("alarms", event.chiller, event)

    def add_entry(self, entry: Entry) -> Row:
        return self._add("log", entry.chiller, entry)

    def put_day(self, chiller: str, day: Day) -> None:
        self._writes["day", chiller, day.date] = (
            _INSERT_DAY,
            (chiller, *msgspec.structs.astuple(day)),
        )

    def _add(self, table: Table, chiller: str, record: LoggedSample | AlarmEvent | Entry) -> Row:
        queue = self.progress.queue(table)
        row = Row(queue.last + 1, chiller, record)
        queue.enter(row.number, chiller)
        self._rows[table].append(row)
        self._untended_bytes += SAMPLE_BYTES if table == "samples" else 10 * SAMPLE_BYTES
        return row

    def add_assessment(self, sample: Row, past: PastAssessment) -> None:
        detail = _json(past)
        self._untended_bytes += len(detail)
        self._writes["assessment", sample.number] = (
            "INSERT OR REPLACE INTO assessments VALUES (?, ?, ?, ?, ?)",
            (sample.number, sample.chiller, sample.record.time, past.assessment.status, detail),
        )

    def add_baseline(self, baseline: StoredBaseline) -> None:
        key = ("baseline", baseline.chiller, baseline.id)
        self._writes[key] = self._standing[key] = INSERT_BASELINE, msgspec.structs.astuple(baseline)

    def put_chiller(self, state: ChillerState, monitor: bytes) -> None:
        self._put("chillers", state.id, _json(state))
        self._put("monitors", state.id, monitor)

    def put_snapshot(self, snapshot: Snapshot) -> None:
        self._put("gateway", "snapshot", _json(snapshot))

    def _put(self, table: str, key: str, value: str | bytes) -> None:
        write = _UPSERTS[table], (key, value)
        if self._standing.get((table, key)) != write:
            self._writes[table, key] = self._standing[table, key] = write

    def answer(self, number: int, answer: Answer) -> None:
        query = "UPDATE requests SET answer = ? WHERE number = ?"
        self._writes["answer", number] = query, (_json(answer), number)

    def commit(self) -> None:
        """Never raises: a gateway whose disk has failed still publishes."""
        now = time.monotonic()
        if now >= self._retry_at:
            try:
                self._write(now)
                if self._untended_bytes >= TEND_BYTES:
                    self._tend(now)
                self._failure = None
            except (sqlite3.Error, OSError) as error:
                self._recover(error)
        if self._failure:
            self._bound_staged()

    def _write(self, now: float) -> None:
        samples, alarms, entries = self._rows.values()
        sql, progress = self._database.conn.execute, self.progress
        sync = bool(alarms) or not samples or now - self._synced_at >= SYNC_SECONDS
        if sync != self._syncing:
            sql(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
            self._syncing = sync
        closing_span = self._retention.span_is_due()
        spanned = progress.spanned
        try:
            with self._database.atomic():
                for row in samples:
                    sample = row.record
                    quality = _json(sample.quality) if sample.quality else None
                    head = (row.number, row.chiller, sample.seq, sample.time, quality)
                    sql(self._insert_sample(tuple(sample.values)), (*head, *sample.values.values()))
                for row in alarms:
                    sql("INSERT INTO alarms VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", _alarm_row(row))
                for row in entries:
                    sql("INSERT INTO log VALUES (?, ?, ?, ?, ?, ?)", _log_row(row))
                for write in self._writes.values():
                    sql(*write)
                if closing_span:
                    self._retention.close_span()
                    self._untended_bytes = TEND_BYTES
                if closing_span or not samples or ("gateway", "snapshot") in self._writes:
                    sql(_UPSERTS["gateway"], ("progress", _json(progress)))
        except BaseException:
            progress.spanned = spanned
            self._inserts.clear()  # a new column may have been rolled back
            raise
        if sync:
            self._synced_at = now
        for staged in (samples, alarms, entries, self._writes):
            staged.clear()

    def _insert_sample(self, signals: tuple[str, ...]) -> str:
        if signals not in self._inserts:
            columns = (*SAMPLE_HEAD, *signal_columns(self._database, signals))
            names, marks = '", "'.join(columns), ", ".join("?" * len(columns))
            self._inserts[signals] = f'INSERT INTO samples ("{names}") VALUES ({marks})'
        return self._inserts[signals]

    def _tend(self, now: float) -> None:
        if self._retention.tend():
            self._write(now)  # the counts of what went; and more may be due at the next commit
        else:
            self._untended_bytes = 0

    def _recover(self, error: Exception) -> None:
        self._failure = f"cannot write the database: {error}"
        self._retry_at = time.monotonic() + RETRY_SECONDS
        with suppress(sqlite3.Error, OSError):
            if isinstance(error, sqlite3.Error) and is_corruption(error):
                self._replace(error)
            elif getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                self._retention.release_reserve()
                self._retention.tend()
            else:
                return
            self._write(time.monotonic())
            self._failure, self._retry_at = None, 0.0

    def _replace(self, error: sqlite3.Error) -> None:
        damaged = self._set_aside(error)
        self._database.close()
        self._database = start_anew(self._path, damaged)
        old = self._retention
        self._retention = Retention(self._database, self._path, self.progress)
        self.configure(old.limits, old.poll_interval)
        self._syncing = None
        self._inserts.clear()
        self._writes = self._standing | self._writes
        self.progress.counters.corrupt_databases += 1

    def _set_aside(self, error: sqlite3.Error) -> Path:
        damaged = move_aside(self._path)
        self._replaced = f"the database was corrupt ({error}); it is kept as {damaged.name}"
        return damaged

    def _bound_staged(self) -> None:
        counters = self.progress.counters
        for table, rows in self._rows.items():
            while len(rows) > MOST_STAGED:
                row = rows.popleft()
                counters.never_delivered += self.progress.queue(table).strike(
                    row.number, row.chiller
                )
                if table == "samples":
                    self._writes.pop(("assessment", row.number), None)
                counters.dropped_samples += table == "samples"
                counters.dropped_alarms += table == "alarms"


def _alarm_row(row: Row) -> tuple[Any, ...]:
    event: AlarmEvent = row.record
    columns = (event.id, event.alarm, event.chiller, event.time, event.kind, event.state)
    return row.number, *columns, event.fault, event.message, _json(event)


def _log_row(row: Row) -> tuple[Any, ...]:
    entry: Entry = row.record
    return row.number, entry.chiller, entry.time, entry.kind, entry.text, _json(entry)
