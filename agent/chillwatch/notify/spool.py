"""What has been told and what waits to be, kept so that a restart loses and repeats nothing."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from chillwatch.core.errors import InputError
from chillwatch.core.records import FAULTS, ActiveAlarm, AlarmKind, Day
from chillwatch.notify.backlog import Backlog, Recipient, store_notice
from chillwatch.notify.notices import WORST_SEVERITY, Notice
from chillwatch.store.salvage import move_aside
from chillwatch.store.schema import Database, connect, is_corruption, uri_of

SPOOL_NAME, LOCK_NAME = "notify.db", "notify.lock"
BUSY_SECONDS = 10.0  # `status` reads while `notify` writes
# An alarm that is over is remembered, so that a repeat of its events is not taken for news.
FORGET_SECONDS = 90 * 86_400.0
MOST_OVER, MOST_STANDING = 10_000, 50_000

_VERSION_1 = """
CREATE TABLE known (key TEXT PRIMARY KEY, chiller TEXT, over REAL, record TEXT);
CREATE INDEX known_by_chiller ON known (chiller, over);
CREATE TABLE notices (number INTEGER PRIMARY KEY AUTOINCREMENT, subject TEXT, made REAL, due REAL,
    record TEXT);
CREATE TABLE endpoints (key TEXT PRIMARY KEY, delivered INTEGER, sent_at REAL);
CREATE TABLE days (chiller TEXT, date TEXT, record TEXT, PRIMARY KEY (chiller, date));
CREATE TABLE digests (date TEXT PRIMARY KEY)
"""
_VERSION_2 = """
ALTER TABLE notices RENAME TO old_notices;
ALTER TABLE endpoints RENAME TO old_endpoints;
CREATE TABLE notices (number INTEGER PRIMARY KEY AUTOINCREMENT, subject TEXT, alarm TEXT,
    good INTEGER, cause TEXT, rank REAL, size INTEGER, made REAL, record BLOB);
CREATE INDEX notices_of_subject ON notices (subject);
CREATE TABLE endpoints (key TEXT PRIMARY KEY, name TEXT, sent_at REAL, trouble TEXT,
    dropped INTEGER DEFAULT 0);
CREATE TABLE owed (endpoint TEXT, number INTEGER, due REAL, changes INTEGER, refused INTEGER,
    PRIMARY KEY (endpoint, number)) WITHOUT ROWID;
CREATE INDEX owed_by_number ON owed (number);
CREATE TABLE recent (subject TEXT, made REAL);
CREATE INDEX recent_by_subject ON recent (subject);
CREATE TABLE gateways (name TEXT PRIMARY KEY);
INSERT INTO endpoints (key, sent_at) SELECT key, sent_at FROM old_endpoints;
INSERT INTO owed SELECT key, number, due, 1, 0 FROM old_endpoints, old_notices
    WHERE number > delivered
"""
VERSION = 2


class Known(Struct):
    """An alarm, or a gateway's being offline."""

    key: str
    chiller: str  # gateway/chiller
    subject: str
    alarm: ActiveAlarm | None = None
    time: float = 0.0  # of its latest event, by the gateway's clock
    events: list[str] = []  # the ids of the latest, to know a repeat by
    told: bool = False
    severity: int = 0  # as last told
    reach: int = WORST_SEVERITY  # the highest that it has had
    shelved: bool = False
    over: bool = False

    def outline(self, since: str) -> ActiveAlarm:
        """A spool of version 1 kept only the subject: gateway/chiller/cause/circuit."""
        if self.alarm:
            return self.alarm
        cause, _, circuit = self.subject.removeprefix(f"{self.chiller}/").rpartition("/")
        fault = next((each for each in FAULTS if each == cause), None)
        changed = cause.startswith(("change:", "uncertainty"))
        kind: AlarmKind = "fault" if fault else "uncertainty" if changed else "data"
        where = None if circuit == "None" else circuit
        return ActiveAlarm(self.key, kind, fault, since, False, None, where, cause)


def _upgrade(database: Database, version: int) -> None:
    with database.atomic():
        for script in (_VERSION_1, _VERSION_2)[version:]:
            for statement in script.split(";"):
                database.execute(statement)
        for row in database.table("old_notices").rows:  # none, unless version 2 was just made
            notice = msgspec.json.decode(row["record"], type=Notice)
            store_notice(database, notice, row["made"], row["number"])
        for table in ("old_notices", "old_endpoints"):
            database.execute(f"DROP TABLE IF EXISTS {table}")
        database.execute(f"PRAGMA user_version = {VERSION}")


class Spool:
    def __init__(self, path: Path, recipients: Sequence[Recipient]) -> None:
        try:
            self._open(path, recipients)
        except sqlite3.DatabaseError as error:
            if not is_corruption(error):
                raise
            self._database.close()
            move_aside(path)  # the active alarms are then told once more, from the assessments
            self._open(path, recipients)
        self.atomic, self.close = self._database.atomic, self._database.close

    def _open(self, path: Path, recipients: Sequence[Recipient]) -> None:
        self._database = connect(uri_of(path, "mode=rwc"), BUSY_SECONDS)
        (version,) = self._database.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise InputError(f"{path}: written by a newer chillwatch; upgrade chillwatch")
        if version < VERSION:
            _upgrade(self._database, version)
        self.backlog = Backlog(self._database, recipients)

    def known(self, key: str) -> Known | None:
        rows = self._database.query("SELECT record FROM known WHERE key = ?", (key,))
        return next((msgspec.json.decode(row["record"], type=Known) for row in rows), None)

    def standing(self, chiller: str) -> list[Known]:
        rows = self._database.table("known").rows_where("chiller = ? AND over IS NULL", (chiller,))
        return [msgspec.json.decode(row["record"], type=Known) for row in rows]

    def remember(self, known: Known, now: float) -> None:
        values = (known.key, known.chiller, now if known.over else None, msgspec.json.encode(known))
        self._database.execute("INSERT OR REPLACE INTO known VALUES (?, ?, ?, ?)", values)

    def tidy(self, now: float) -> None:
        self.backlog.tidy(now)
        with self.atomic():
            self._database.execute("DELETE FROM known WHERE over < ?", (now - FORGET_SECONDS,))
            for which, most in (("NOT NULL", MOST_OVER), ("NULL", MOST_STANDING)):
                self._database.execute(
                    f"DELETE FROM known WHERE rowid IN (SELECT rowid FROM known WHERE over IS"
                    f" {which} ORDER BY rowid DESC LIMIT -1 OFFSET {most})"
                )

    def gateways(self) -> list[str]:
        return [row["name"] for row in self._database.table("gateways").rows]

    def expect_gateway(self, name: str) -> None:
        self._database.execute("INSERT OR IGNORE INTO gateways VALUES (?)", (name,))

    def forget_gateway(self, name: str) -> None:
        self._database.execute("DELETE FROM gateways WHERE name = ?", (name,))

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
