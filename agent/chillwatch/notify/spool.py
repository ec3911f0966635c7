"""What has been told and what waits to be, kept so that a restart loses and repeats nothing."""

import sqlite3
from collections.abc import Collection
from pathlib import Path

import msgspec
from msgspec import Struct

from chillwatch.core.errors import InputError
from chillwatch.core.records import Day
from chillwatch.store.salvage import move_aside
from chillwatch.store.schema import connect, is_corruption, uri_of

VERSION = 1
# A subject that has had this many notices within the time is flapping, and is told only that often.
FLAPPING_NOTICES, FLAPPING_SECONDS = 3, 3600.0
FORGET_SECONDS = 90 * 86_400.0

_TABLES = f"""
BEGIN;
CREATE TABLE known (key TEXT PRIMARY KEY, chiller TEXT, over REAL, record TEXT);
CREATE INDEX known_by_chiller ON known (chiller, over);
CREATE TABLE notices (number INTEGER PRIMARY KEY AUTOINCREMENT, subject TEXT, made REAL, due REAL,
    record TEXT);
CREATE INDEX notices_by_subject ON notices (subject, made);
CREATE TABLE endpoints (key TEXT PRIMARY KEY, delivered INTEGER, sent_at REAL);
CREATE TABLE days (chiller TEXT, date TEXT, record TEXT, PRIMARY KEY (chiller, date));
CREATE TABLE digests (date TEXT PRIMARY KEY);
PRAGMA user_version = {VERSION};
COMMIT
"""


class Notice(Struct, frozen=True):
    subject: str  # notices of one subject fold into its latest
    title: str
    text: str
    good: bool = False


class Known(Struct):
    """An alarm, or a gateway's being offline."""

    key: str
    chiller: str  # gateway/chiller
    subject: str
    name: str
    time: float = 0.0  # of its latest event, by the gateway's clock
    events: list[str] = []  # the ids of the latest, to know a repeat by
    told: bool = False
    severity: int = 0  # as last told
    shelved: bool = False
    over: bool = False


class Spool:
    def __init__(self, path: Path) -> None:
        try:
            self._open(path)
        except sqlite3.DatabaseError as error:
            if not is_corruption(error):
                raise
            self._database.close()
            move_aside(path)  # the active alarms are then told once more, from the assessments
            self._open(path)
        self.atomic, self.close = self._database.atomic, self._database.close

    def _open(self, path: Path) -> None:
        self._database = connect(uri_of(path, "mode=rwc"))
        (version,) = self._database.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise InputError(f"{path}: written by a newer chillwatch; upgrade chillwatch")
        if not version:
            self._database.conn.executescript(_TABLES)

    def known(self, key: str) -> Known | None:
        rows = self._database.query("SELECT record FROM known WHERE key = ?", (key,))
        return next((msgspec.json.decode(row["record"], type=Known) for row in rows), None)

    def standing(self, chiller: str) -> list[Known]:
        rows = self._database.table("known").rows_where("chiller = ? AND over IS NULL", (chiller,))
        return [msgspec.json.decode(row["record"], type=Known) for row in rows]

    def remember(self, known: Known, now: float) -> None:
        values = (known.key, known.chiller, now if known.over else None, msgspec.json.encode(known))
        self._database.execute("INSERT OR REPLACE INTO known VALUES (?, ?, ?, ?)", values)

    def add(self, notice: Notice, now: float) -> None:
        lately = self._database.table("notices").count_where(
            "subject = ? AND made > ?", (notice.subject, now - FLAPPING_SECONDS)
        )
        due = now + FLAPPING_SECONDS * (lately >= FLAPPING_NOTICES)
        values = (notice.subject, now, due, msgspec.json.encode(notice))
        self._database.execute("INSERT INTO notices VALUES (NULL, ?, ?, ?, ?)", values)

    def withdraw(self, subject: str) -> None:
        self._database.table("notices").delete_where("subject = ?", (subject,))

    def use_endpoints(self, keys: Collection[str]) -> None:
        """A new one gets all that any other was owed: it may be a dead one, corrected."""
        endpoints = self._database.table("endpoints")
        with self.atomic():
            owed = min((row["delivered"] for row in endpoints.rows), default=0)
            rows = ({"key": key, "delivered": owed, "sent_at": 0.0} for key in keys)
            endpoints.insert_all(rows, ignore=True)
            for key in {row["key"] for row in endpoints.rows}.difference(keys):
                endpoints.delete(key)

    def due_for(self, key: str, now: float, gap: float) -> tuple[int, list[Notice]]:
        """All that an endpoint is owed and the last one's number, if any of it is due."""
        endpoint, notices = (
            self._database.table("endpoints").get(key),
            self._database.table("notices"),
        )
        # Times ahead of the clock mean that it has been put back, and hold nothing up.
        if 0 <= now - endpoint["sent_at"] < gap or not notices.count_where(
            "number > ? AND (due <= ? OR made > ?)", (endpoint["delivered"], now, now)
        ):
            return 0, []
        rows = list(notices.rows_where("number > ?", (endpoint["delivered"],), order_by="number"))
        return rows[-1]["number"], [msgspec.json.decode(r["record"], type=Notice) for r in rows]

    def delivered(self, key: str, number: int, now: float) -> None:
        with self.atomic():
            self._database.table("endpoints").update(key, {"delivered": number, "sent_at": now})
            self._database.table("notices").delete_where(
                "made < ? AND number <= (SELECT min(delivered) FROM endpoints)",
                (now - FLAPPING_SECONDS,),
            )
            self._database.table("known").delete_where("over < ?", (now - FORGET_SECONDS,))

    def put_day(self, chiller: str, day: Day) -> None:
        self._database.table("days").delete_where("date < date(?, '-30 days')", (day.date,))
        values = (chiller, day.date, msgspec.json.encode(day))
        self._database.execute("INSERT OR REPLACE INTO days VALUES (?, ?, ?)", values)

    def days(self, chiller: str, first: str, before: str) -> list[Day]:
        rows = self._database.table("days").rows_where(
            "chiller = ? AND date >= ? AND date < ?", (chiller, first, before)
        )
        return [msgspec.json.decode(row["record"], type=Day) for row in rows]

    def claim_digest(self, date: str) -> bool:
        """True once for each date, except for the first, when there is no week to tell of."""
        digests = self._database.table("digests")
        if digests.count_where("date = ?", (date,)):
            return False
        return digests.insert({"date": date}).count > 1
