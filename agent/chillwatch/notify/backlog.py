"""The notices that each recipient is owed. Each is stored once, until nobody is owed it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

import msgspec

from chillwatch.notify.notices import Notice, Story
from chillwatch.store.schema import Database

# A subject that has had this many notices within the time is flapping, and is told only that often.
FLAPPING_NOTICES, FLAPPING_SECONDS = 3, 3600.0
# Past either the least urgent go, and are counted.
MOST_NOTICES, MOST_BYTES = 10_000, 20_000_000
ROUND_NOTICES, ROUND_BYTES = 1000, 2_000_000  # read into memory for one recipient


class Recipient(Protocol):
    @property
    def key(self) -> str: ...

    @property
    def name(self) -> str: ...

    def wants(self, notice: Notice) -> bool: ...


class Owed(NamedTuple):
    story: Story
    numbers: tuple[int, ...]
    refused: bool  # all of it, before


class _Row(NamedTuple):
    number: int
    subject: str
    cause: str
    rank: float
    size: int
    made: float
    due: float
    changes: int
    refused: bool


@lru_cache(maxsize=ROUND_NOTICES)  # recipients that are owed the same share it
def _decoded(record: bytes) -> Notice:
    return msgspec.json.decode(record, type=Notice)


def store_notice(database: Database, notice: Notice, made: float, number: int | None = None) -> int:
    record = msgspec.json.encode(notice)
    alarm = notice.event.alarm if notice.event else ""
    facts = notice.subject, alarm, notice.good, notice.cause, notice.rank, len(record), made
    sql = "INSERT INTO notices VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
    return database.execute(sql, (number, *facts, record)).lastrowid or 0


class Backlog:
    """`add` and `withdraw` run in the caller's transaction."""

    def __init__(self, database: Database, recipients: Sequence[Recipient]) -> None:
        self._database, self._recipients = database, recipients
        with database.atomic():
            self._enrol()

    def _enrol(self) -> None:
        """A new recipient gets what its forebears were owed: it may be a dead one, corrected."""
        database, endpoints = self._database, self._database.table("endpoints")
        before = {row["key"] for row in endpoints.rows}
        gone = before.difference(each.key for each in self._recipients)
        for each in self._recipients:
            if each.key not in before:
                parts = set(each.key.split("-"))
                kin = {key for key in gone if parts.intersection(key.split("-"))}
                self._inherit(each, kin or gone or before)
            endpoints.upsert({"key": each.key, "name": each.name}, pk="key")
        for key in gone:
            endpoints.delete(key)
            database.execute("DELETE FROM owed WHERE endpoint = ?", (key,))
        self._sweep()

    def _inherit(self, heir: Recipient, forebears: Iterable[str]) -> None:
        sql = "SELECT number, due, changes, record FROM owed JOIN notices USING (number)"
        for key in forebears:
            rows = self._database.execute(f"{sql} WHERE endpoint = ?", (key,))
            wanted = [row[:3] for row in rows if heir.wants(_decoded(row[3]))]
            self._database.conn.executemany(
                "INSERT OR IGNORE INTO owed VALUES (?, ?, ?, ?, 0)",
                ((heir.key, *row) for row in wanted),
            )

    def add(self, notice: Notice, now: float) -> None:
        keys = [each.key for each in self._recipients if each.wants(notice)]
        if not keys:
            return
        database, subject = self._database, notice.subject
        due = now + FLAPPING_SECONDS * self._is_flapping(subject, now)
        number = store_notice(database, notice, now)
        database.conn.executemany(
            "INSERT INTO owed VALUES (?, ?, ?, 1, 0)", ((key, number, due) for key in keys)
        )
        for key in keys:
            self._fold(key, subject)
        self._sweep(subject)

    def _is_flapping(self, subject: str, now: float) -> bool:
        execute = self._database.execute
        sql = "SELECT rowid, made FROM recent WHERE subject = ? ORDER BY rowid"
        earlier = execute(sql, (subject,)).fetchall()
        execute("INSERT INTO recent VALUES (?, ?)", (subject, now))
        if len(earlier) < FLAPPING_NOTICES:
            return False
        row, made = earlier[0]
        execute("DELETE FROM recent WHERE rowid = ?", (row,))
        return bool(made > now - FLAPPING_SECONDS)

    def _fold(self, key: str, subject: str) -> None:
        """Keeps the end of an alarm that was told, and the latest one's start, worst and end."""
        execute = self._database.execute
        rows = execute(
            "SELECT number, alarm, good, due, changes FROM notices CROSS JOIN owed USING (number)"
            " WHERE subject = ? AND endpoint = ? ORDER BY number",
            (subject, key),
        ).fetchall()
        numbers, alarms, goods, dues, changes = zip(*rows, strict=True)
        kept = {numbers[-1], numbers[alarms.index(alarms[-1])]} if alarms[-1] else {numbers[-1]}
        kept.update(numbers[:1] if goods[0] and alarms[0] else ())
        kept.update([number for number, good in zip(numbers, goods, strict=True) if not good][-1:])
        if folded := [place for place, number in enumerate(numbers) if number not in kept]:
            where = "WHERE endpoint = ? AND number = ?"
            for place in folded:
                execute(f"DELETE FROM owed {where}", (key, numbers[place]))
            count = changes[-1] + sum(changes[place] for place in folded)
            values = min(dues), count, key, numbers[-1]
            execute(f"UPDATE owed SET due = ?, changes = ? {where}", values)

    def withdraw(self, subject: str) -> None:
        """Its bad news. The end of an earlier alarm is still owed."""
        self._database.execute(
            "DELETE FROM owed WHERE number IN"
            " (SELECT number FROM notices WHERE subject = ? AND NOT good)",
            (subject,),
        )
        self._sweep(subject)

    def _sweep(self, subject: str | None = None) -> None:
        unowed = "NOT EXISTS (SELECT 1 FROM owed WHERE owed.number = notices.number)"
        where, values = (f"subject = ? AND {unowed}", [subject]) if subject else (unowed, [])
        self._database.execute(f"DELETE FROM notices WHERE {where}", values)

    @property
    def latest(self) -> int:
        """The number of the last notice that was added."""
        sql = "SELECT max(seq) FROM sqlite_sequence WHERE name = 'notices'"
        return self._database.execute(sql).fetchone()[0] or 0

    def due_for(self, key: str, now: float, *, retrying: bool = True) -> list[Owed]:
        """News first, and the most urgent first. Refused notices come only when `retrying`."""
        columns = ", ".join(_Row._fields)
        sql = f"SELECT {columns} FROM owed JOIN notices USING (number) WHERE endpoint = ?"
        subjects = defaultdict[str, list[_Row]](list)
        for row in map(_Row._make, self._database.execute(f"{sql} ORDER BY number", (key,))):
            subjects[row.subject].append(row)
        stories = [rows for rows in subjects.values() if retrying or not rows[-1].refused]
        # A time ahead of the clock means that it has been put back, and holds nothing up.
        due = {row.cause for rows in stories for row in rows if row.due <= now or row.made > now}
        stories = [rows for rows in stories if rows[-1].cause in due]
        stories.sort(key=lambda rows: (rows[-1].refused, rows[-1].rank, rows[-1].number))
        owed, count, size = [], 0, 0
        for rows in stories:
            if count >= ROUND_NOTICES or size >= ROUND_BYTES:
                break
            count, size = count + len(rows), size + sum(row.size for row in rows)
            numbers = tuple(row.number for row in rows)
            story = Story([*map(self._notice, numbers)], sum(row.changes for row in rows))
            owed.append(Owed(story, numbers, bool(rows[-1].refused)))
        return owed

    def _notice(self, number: int) -> Notice:
        sql = "SELECT record FROM notices WHERE number = ?"
        return _decoded(self._database.execute(sql, (number,)).fetchone()[0])

    def sent_at(self, key: str) -> float:
        return self._database.table("endpoints").get(key)["sent_at"] or 0.0

    def delivered(self, key: str, owed: Sequence[Owed], now: float) -> None:
        with self._database.atomic():
            self._for_each("DELETE FROM owed", key, owed)
            for each in owed:
                self._sweep(each.story.latest.subject)
            self._database.execute(
                "UPDATE endpoints SET sent_at = ?1, trouble = CASE WHEN EXISTS"
                " (SELECT 1 FROM owed WHERE endpoint = ?2 AND refused) THEN trouble END"
                " WHERE key = ?2",
                (now, key),
            )

    def failed(self, key: str, why: str, refused: Sequence[Owed] = ()) -> None:
        with self._database.atomic():
            self._for_each("UPDATE owed SET refused = 1", key, refused)
            self._database.table("endpoints").update(key, {"trouble": why})

    def _for_each(self, statement: str, key: str, owed: Sequence[Owed]) -> None:
        self._database.conn.executemany(
            f"{statement} WHERE endpoint = ? AND number = ?",
            ((key, number) for each in owed for number in each.numbers),
        )

    def tidy(self, now: float) -> None:
        """Keeps the bounds, whether or not anything can be sent."""
        execute = self._database.execute
        surplus = (
            "SELECT number FROM (SELECT number, count() OVER worst AS place, sum(size) OVER worst"
            " AS bytes FROM notices WINDOW worst AS (ORDER BY rank, number DESC))"
            f" WHERE place > {MOST_NOTICES} OR bytes > {MOST_BYTES}"
        )
        with self._database.atomic():
            execute("DELETE FROM recent WHERE made < ?", (now - FLAPPING_SECONDS,))
            sql = f"SELECT count(), endpoint FROM owed WHERE number IN ({surplus}) GROUP BY 2"
            if losses := execute(sql).fetchall():
                self._database.conn.executemany(
                    "UPDATE endpoints SET dropped = dropped + ? WHERE key = ?", losses
                )
                execute(f"DELETE FROM owed WHERE number IN ({surplus})")
                self._sweep()
