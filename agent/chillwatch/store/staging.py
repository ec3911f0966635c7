"""What waits for the next commit. If that fails it all stays, and goes into the one after."""

from collections import deque
from typing import Any, get_args

import msgspec

from chillwatch.core.records import AlarmEvent, Day, Entry
from chillwatch.store.records import LoggedSample, Progress, Row, Table
from chillwatch.store.schema import SAMPLE_HEAD, Database, signal_columns

MOST_STAGED = 5000

Write = tuple[str, tuple[Any, ...]]  # a statement and its values

UPSERTS = {
    table: f"INSERT INTO {table} VALUES (?1, ?2) ON CONFLICT ({key}) DO UPDATE SET {value} = ?2"
    for table, key, value in (
        ("chillers", "id", "state"),
        ("monitors", "chiller", "saved"),
        ("gateway", "key", "value"),
    )
}
INSERT_DAY = "INSERT OR REPLACE INTO days (chiller, {}) VALUES (?{})".format(
    ", ".join(Day.__struct_fields__), ", ?" * len(Day.__struct_fields__)
)
APPEND_HOURS = (
    "INSERT INTO hours VALUES (?1, ?2, ?3, ?4) ON CONFLICT (chiller, day, columns) "
    "DO UPDATE SET cells = CAST(cells || ?4 AS BLOB)"
)


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


class Staging:
    def __init__(self) -> None:
        self.rows: dict[Table, deque[Row]] = {table: deque() for table in get_args(Table)}
        self.writes: dict[tuple[object, ...], Write] = {}  # of one key, only the last is made
        self._inserts: dict[tuple[str, ...], str] = {}  # by a sample's signals

    def put(self, table: str, key: str, value: str | bytes) -> None:
        self.writes[table, key] = UPSERTS[table], (key, value)

    def write(self, database: Database) -> None:
        """Part of the caller's transaction. `clear` follows if that is committed."""
        sql = database.conn.execute
        for row in self.rows["samples"]:
            sample: LoggedSample = row.record
            quality = as_json(sample.quality) if sample.quality else None
            head = (row.number, row.chiller, sample.seq, sample.time, quality)
            sql(self._insert(database, tuple(sample.values)), (*head, *sample.values.values()))
        for row in self.rows["alarms"]:
            event: AlarmEvent = row.record
            names = (row.number, event.id, event.alarm, event.chiller, event.time)
            facts = (event.kind, event.state, event.fault, event.message, as_json(event))
            sql("INSERT INTO alarms VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (*names, *facts))
        for row in self.rows["log"]:
            entry: Entry = row.record
            line = (row.number, entry.chiller, entry.time, entry.kind, entry.text, as_json(entry))
            sql("INSERT INTO log VALUES (?, ?, ?, ?, ?, ?)", line)
        for write in self.writes.values():
            sql(*write)

    def _insert(self, database: Database, signals: tuple[str, ...]) -> str:
        if signals not in self._inserts:
            columns = (*SAMPLE_HEAD, *signal_columns(database, signals))
            names, marks = '", "'.join(columns), ", ".join("?" * len(columns))
            self._inserts[signals] = f'INSERT INTO samples ("{names}") VALUES ({marks})'
        return self._inserts[signals]

    def forget_columns(self) -> None:
        """After a rollback, or with another database, a signal's column may be gone."""
        self._inserts.clear()

    def clear(self) -> None:
        for rows in self.rows.values():
            rows.clear()
        self.writes.clear()

    def bound(self, progress: Progress) -> None:
        for table, rows in self.rows.items():
            while len(rows) > MOST_STAGED:
                row = rows.popleft()
                progress.lose(table, row.number, row.chiller)
                if table == "samples":
                    self.writes.pop(("assessment", row.number), None)
