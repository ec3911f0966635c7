"""The daemon's side of the database: stage a cycle's rows, then commit them together.

The usual commit touches one page, the last of `samples`. Delivery marks, counters and each
chiller's seq ride along only now and then, because at start they can be recounted from the few
rows that are newer. When a commit fails, what was staged stays in memory, where delivery still
finds it, and goes into the next one.
"""

import sqlite3
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from chillwatch.core.errors import InputError
from chillwatch.core.records import AlarmEvent, Day, Entry
from chillwatch.core.table import Table as Cells
from chillwatch.store.chillers import Chillers
from chillwatch.store.database_file import DatabaseFile
from chillwatch.store.reader import logged_signals, sample_from
from chillwatch.store.records import (
    Disk,
    Limits,
    LoggedSample,
    PastAssessment,
    Progress,
    Row,
    Snapshot,
    Table,
    decoded,
)
from chillwatch.store.recovery import Recovery
from chillwatch.store.renaming import carry_on_renaming
from chillwatch.store.requests import Answer, Request
from chillwatch.store.retention import DROP_OLD_HOURS, Retention
from chillwatch.store.salvage import count_losses, recount
from chillwatch.store.schema import is_busy, is_corruption
from chillwatch.store.staging import APPEND_HOURS, INSERT_DAY, UPSERTS, Staging, as_json

# Every commit is synced, except that faster ones without an alarm share the next one's sync.
SYNC_SECONDS = 0.5
RETRY_SECONDS = 2.0
TEND_BYTES = 40_000  # of new rows, between two looks at the limits
SAMPLE_BYTES = 200
MOST_SIGNALS = 1900  # SQLite allows 2,000 columns


class Store:
    def __init__(
        self,
        state_dir: Path,
        limits: Limits,
        poll_interval: float,
        pulse: Callable[[], None] = lambda: None,
    ) -> None:
        """`pulse` is called now and then during a salvage, which can take minutes."""
        self._file, self._recovery = DatabaseFile(state_dir, pulse), Recovery(state_dir)
        self._staged = Staging()
        self._failure = None if self._file.writable else "cannot write the database: no room"
        self._syncing: bool | None = None
        self._synced_at = self._retry_at = 0.0
        self._untended_bytes, self._uncounted_damage = 0, False
        try:
            try:
                self._load()
            except sqlite3.Error as error:
                if not is_corruption(error):
                    raise
                self._file.replace(f"was corrupt ({error})")
                self._load()
        except sqlite3.Error as error:
            self._file.close()
            raise InputError(f"{self._file.path}: {error}") from None
        self.configure(limits, poll_interval)

    def _load(self) -> None:
        file, spare = self._file, self._recovery.progress()
        row = file.database.execute("SELECT value FROM gateway WHERE key = 'progress'").fetchone()
        stored = row and decoded(row[0], Progress)
        self.progress: Progress = stored or spare or Progress()
        recount(file.database, self.progress)
        if spare and (not stored or spare.samples.last > self.progress.samples.last):
            self.progress = spare
            file.damage = file.damage or "the database was deleted, emptied or put back in time"
        self.progress.forgetful |= bool(file.damage) and not spare
        self._retention = Retention(file, self.progress, self._recovery)
        self.chillers = Chillers(
            file.database, self._query, self._staged, self._recovery, self.progress
        )
        if (restored := self.chillers.restore_spares()) and not file.damage:
            file.damage = f"the database had lost the state of {', '.join(restored)}"
        self._uncounted_damage = bool(file.damage)

    def configure(self, limits: Limits, poll_interval: float) -> None:
        self._retention.limits, self._retention.poll_interval = limits, poll_interval
        self._untended_bytes = TEND_BYTES

    def close(self) -> None:
        self._retry_at = 0.0
        self._recovery.start_afresh()
        self.chillers.stage_all()
        self.commit()
        self._file.close()

    def disk(self) -> Disk:
        return self._retention.disk()

    @property
    def problems(self) -> list[str]:
        short = self._retention.short_of_disk and "the disk is nearly full: old samples make way"
        return [text for text in (self._failure, self._file.damage, short) if text]

    def check_room_for(self, signals: Iterable[str]) -> None:
        """Raises InputError if they cannot each have a column."""
        columns = len({*logged_signals(self._file.database), *signals})
        if columns > MOST_SIGNALS:
            raise InputError(
                f"with those logged before, that makes {columns:,} differently named signals; a "
                f"database holds {MOST_SIGNALS:,}, so give like points the same name"
            )

    def has_alarm(self, chiller: str, alarm: str) -> bool:
        query = "SELECT 1 FROM alarms WHERE chiller = ? AND alarm = ? LIMIT 1"
        return bool(self._query(query, chiller, alarm))

    def open_requests(self) -> list[tuple[int, Request | None]]:
        """None stands for a request that this version does not know."""
        rows = self._query("SELECT number, request FROM requests WHERE answer IS NULL")
        return [
            (number, decoded(text, Request))
            for number, text in rows
            if ("answer", number) not in self._staged.writes
        ]

    def rows_after(self, table: Table, number: int, most: int) -> list[Row]:
        """Rows that are garbled are passed over, and counted once a later one is delivered."""
        columns = "*" if table == "samples" else "number, chiller, payload"
        query = f"SELECT {columns} FROM {table} WHERE number > ? LIMIT ?"
        ledgers, rows = self.progress.queue(table).ledgers, list[Row]()
        while not rows and (found := self._query(query, number, most, strict=True)):
            signals = logged_signals(self._file.database)
            for row in found:
                number, chiller = row[0], self.progress.owner(table, row[0], row[1])
                with suppress(msgspec.DecodeError, TypeError):
                    if chiller in ledgers and table == "samples":
                        rows.append(Row(number, chiller, sample_from(row, signals)))
                    elif chiller in ledgers:
                        rows.append(Row(number, chiller, msgspec.json.decode(row[2])))
        return rows or list(
            islice((r for r in self._staged.rows[table] if r.number > number), most)
        )

    def _query(self, query: str, *values: object, strict: bool = False) -> list[Any]:
        """`strict` is for callers who would take an empty result to mean that nothing is left."""
        try:
            try:
                return self._file.database.conn.execute(query, values).fetchall()
            except sqlite3.Error as error:
                if not is_corruption(error):
                    raise
                self._recover(error)
                return self._file.database.conn.execute(query, values).fetchall()
        except sqlite3.Error:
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

    def _add(self, table: Table, chiller: str, record: LoggedSample | AlarmEvent | Entry) -> Row:
        queue = self.progress.queue(table)
        row = Row(queue.last + 1, chiller, record)
        queue.enter(row.number, chiller)
        self._staged.rows[table].append(row)
        self._untended_bytes += SAMPLE_BYTES if table == "samples" else 10 * SAMPLE_BYTES
        return row

    def add_assessment(self, sample: Row, past: PastAssessment) -> None:
        detail = as_json(past)
        self._untended_bytes += len(detail)
        self._staged.writes["assessment", sample.number] = (
            "INSERT OR REPLACE INTO assessments VALUES (?, ?, ?, ?, ?)",
            (sample.number, sample.chiller, sample.record.time, past.assessment.status, detail),
        )

    def put_day(self, chiller: str, day: Day) -> None:
        values = (chiller, *msgspec.structs.astuple(day))
        self._staged.writes["day", chiller, day.date] = INSERT_DAY, values

    def add_hours(self, chiller: str, hours: Cells) -> None:
        first, writes = int(hours.rows(["hour"])[0, 0]), self._staged.writes
        values = chiller, first // 24, " ".join(hours.columns), hours.cells
        writes["hours", chiller, first] = APPEND_HOURS, values
        if first % 24 == 0:
            writes["old hours", chiller] = DROP_OLD_HOURS, (chiller,)

    def put_snapshot(self, snapshot: Snapshot) -> None:
        self._staged.put("gateway", "snapshot", as_json(snapshot))

    def answer(self, number: int, answer: Answer) -> None:
        query = "UPDATE requests SET answer = ? WHERE number = ?"
        self._staged.writes["answer", number] = query, (as_json(answer), number)

    def commit(self) -> None:
        """Never raises: a gateway whose disk has failed still publishes."""
        now = time.monotonic()
        if now >= self._retry_at:
            try:
                self._mend()
                self._write(now)
                self._failure = None
                self._follow_up(now)
            except (sqlite3.Error, OSError, InputError) as error:
                self._recover(error)
        if self._failure:
            self._staged.bound(self.progress)

    def _mend(self) -> None:
        if self._file.vanished:
            self._reopen("was deleted or emptied while in use")
        elif not self._file.writable:
            self._reopen(None)

    def _write(self, now: float) -> None:
        database, staged, progress = self._file.database, self._staged, self.progress
        samples = staged.rows["samples"]
        sync = bool(staged.rows["alarms"]) or not samples or now - self._synced_at >= SYNC_SECONDS
        if sync != self._syncing:
            database.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
            self._syncing = sync
        closing_span = self._retention.span_is_due() and not self._uncounted_damage
        spanned, reported = progress.spanned, ("gateway", "snapshot") in staged.writes
        try:
            with database.atomic():
                staged.write(database)
                if closing_span:
                    self._retention.close_span()
                    self._untended_bytes = TEND_BYTES
                if closing_span or reported or not samples or progress.renamings:
                    database.execute(UPSERTS["gateway"], ("progress", as_json(progress)))
        except BaseException:
            progress.spanned = spanned
            staged.forget_columns()
            raise
        if sync:
            self._synced_at = now
        staged.clear()

    def _follow_up(self, now: float) -> None:
        """What can only be done once nothing is staged."""
        progress = self.progress
        if self._uncounted_damage:
            count_losses(self._file.database, progress)
            self._retention.mend_spans()
            progress.counters.corrupt_databases += 1
            self._uncounted_damage = False
            self._write(now)
        if progress.renamings:
            carry_on_renaming(self._file.database, progress)
        if self._untended_bytes >= TEND_BYTES:
            if self._retention.tend():
                self._write(now)  # the counts of what went; and more may be due at the next commit
            else:
                self._untended_bytes = 0
        self._untended_bytes += self.chillers.keep_spares()
        self._recovery.keep_progress(progress, now)

    def _recover(self, error: Exception) -> None:
        self._failure = f"cannot write the database: {error}"
        self._retry_at = time.monotonic() + RETRY_SECONDS
        with suppress(sqlite3.Error, OSError, InputError):
            if isinstance(error, sqlite3.Error) and is_corruption(error):
                self._reopen(f"was corrupt ({error})")
            elif self._file.writable and not is_busy(error):
                self._retention.release_reserve()
                self._retention.tend()
            else:
                return
            self._write(time.monotonic())
            self._follow_up(time.monotonic())
            self._failure, self._retry_at = None, 0.0

    def _reopen(self, damage: str | None) -> None:
        self._syncing = None
        self._uncounted_damage |= bool(damage)
        self._staged.forget_columns()
        self._file.replace(damage) if damage else self._file.open()
        self.chillers.stage_all()
        self.chillers.restore_spares()
        self._retention.start_afresh()
        self._recovery.start_afresh()
