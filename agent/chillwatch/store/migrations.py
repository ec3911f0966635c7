"""The tables, as the steps that lead to them.

Step N takes version N to N + 1, and the version is SQLite's user_version. Only ever append. A step
also runs on a stand-in that holds only the SMALL_TABLES, for readers of an older database.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sqlite_utils import Database

SMALL_TABLES = ("chillers", "requests", "gateway")

# `samples` has no index, which would cost a page for each chiller in every commit.
# `spans` finds a period in it instead.
_VERSION_1 = """
CREATE TABLE samples (number INTEGER PRIMARY KEY, chiller TEXT NOT NULL, seq INTEGER NOT NULL,
    time TEXT NOT NULL, quality TEXT);
CREATE TABLE alarms (number INTEGER PRIMARY KEY, id TEXT NOT NULL, alarm TEXT NOT NULL,
    chiller TEXT NOT NULL, time TEXT NOT NULL, kind TEXT NOT NULL, state TEXT NOT NULL,
    fault TEXT, message TEXT NOT NULL, payload TEXT NOT NULL);
CREATE TABLE assessments (sample INTEGER PRIMARY KEY, chiller TEXT NOT NULL, time TEXT NOT NULL,
    status TEXT NOT NULL, detail TEXT NOT NULL);
CREATE TABLE spans (last INTEGER PRIMARY KEY, first INTEGER NOT NULL, rows INTEGER NOT NULL,
    earliest REAL, latest REAL, uptime REAL NOT NULL, stride INTEGER NOT NULL,
    thinned INTEGER NOT NULL DEFAULT 0);
CREATE INDEX spans_by_thinning ON spans (thinned, last, rows);
CREATE TABLE chillers (id TEXT PRIMARY KEY, state TEXT NOT NULL);
CREATE TABLE monitors (chiller TEXT PRIMARY KEY, saved BLOB NOT NULL);
CREATE TABLE baselines (chiller TEXT NOT NULL, id TEXT NOT NULL, created TEXT NOT NULL,
    origin TEXT NOT NULL, note TEXT NOT NULL, content BLOB NOT NULL, UNIQUE (chiller, id));
CREATE TABLE requests (number INTEGER PRIMARY KEY, request TEXT NOT NULL, answer TEXT);
CREATE INDEX open_requests ON requests (number) WHERE answer IS NULL;
CREATE TABLE gateway (key TEXT PRIMARY KEY, value TEXT NOT NULL)
"""

Json = dict[str, Any]


def _create(database: "Database") -> None:
    for statement in _VERSION_1.split(";"):
        database.execute(statement)


def _add_machines_days_and_log(database: "Database") -> None:
    database.table("days").create({"chiller": str, "date": str}, pk=("chiller", "date"))
    texts = dict.fromkeys(("chiller", "time", "kind", "text", "payload"), str)
    database.table("log").create({"number": int, **texts}, pk="number")
    if (assessments := database.table("assessments")).exists():
        assessments.create_index(["chiller", "time", "status"], "assessments_by_time")
        database.table("alarms").create_index(["chiller", "alarm"], "alarms_by_chiller")

    def with_machine(state: Json) -> Json:
        machine = {"signals": state.pop("signals"), "refrigerant": state.pop("refrigerant")}
        return state | {"machine": machine}

    def with_action(request: Json) -> Json:
        if "action" in request:  # left by a newer command before the daemon's first start
            return request
        return {"chiller": request.pop("chiller"), "action": request}

    def with_retained_topics(progress: Json) -> Json:
        (snapshot,) = database.table("gateway").rows_where("key = 'snapshot'")
        root = f"chillwatch/{json.loads(snapshot['value'])['gateway']}"
        assessed = (f"{root}/{chiller}/assessment" for chiller in progress["seq"])
        return progress | {"retained": [f"{root}/status", *assessed]}

    _rewrite(database, "chillers", "state", with_machine)
    _rewrite(database, "requests", "request", with_action)
    _rewrite(database, "gateway", "value", with_retained_topics)


def _rewrite(database: "Database", table: str, column: str, change: Callable[[Json], Json]) -> None:
    """Rows of another shape, or garbled ones, stay as they are."""
    for row in list(database.table(table).rows_where(select=f"rowid AS place, {column}")):
        with suppress(ValueError, LookupError, TypeError):
            text = json.dumps(change(json.loads(row[column])), separators=(",", ":"))
            database.execute(
                f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (text, row["place"])
            )


def _add_hours(database: "Database") -> None:
    """The audit's lines: a day's are one row, so that a year is read quickly."""
    columns = {"chiller": str, "day": int, "columns": str, "cells": bytes}
    database.table("hours").create(columns, pk=("chiller", "day", "columns"))


MIGRATIONS: list[Callable[["Database"], None]] = [_create, _add_machines_days_and_log, _add_hours]
