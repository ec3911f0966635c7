"""Read a gateway's database, whether or not its daemon runs.

`place` is a state directory or a database file. Long reads are made of many short ones, so they
neither block the daemon nor keep its WAL from shrinking.
"""

import math
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from chillwatch.core.errors import InputError
from chillwatch.core.records import AlarmEvent
from chillwatch.core.signals import SIGNALS
from chillwatch.store.lock import daemon_pid
from chillwatch.store.records import (
    ChillerState,
    LoggedSample,
    PastAssessment,
    Snapshot,
    StoredBaseline,
)
from chillwatch.store.schema import visit

SAMPLE_COLUMNS = ", ".join(("seq", "time", "quality", *SIGNALS))
_UNIX_EPOCH_JULIAN = 2_440_587.5
_RECENT_EVENTS = 10_000


class Overview(Struct, frozen=True):
    running: bool
    snapshot: Snapshot
    chillers: tuple[ChillerState, ...]  # those in the config, in its order
    open_requests: int


def unix_time(rfc3339: str) -> float:
    return datetime.fromisoformat(rfc3339).timestamp()


def sample_from(row: Sequence[Any]) -> LoggedSample:
    """From SAMPLE_COLUMNS. A null without a reason is a signal that the chiller does not have."""
    seq, time, reasons, *numbers = row
    quality = msgspec.json.decode(reasons) if reasons else {}
    values = {
        name: value
        for name, value in zip(SIGNALS, numbers, strict=True)
        if value is not None or name in quality
    }
    return LoggedSample(seq=seq, time=time, values=values, quality=quality)


def read_overview(place: Path) -> Overview:
    """Takes the same time however much is logged."""
    running = place.is_dir() and daemon_pid(place) is not None
    with visit(place) as connection:
        row = connection.execute("SELECT value FROM gateway WHERE key = 'snapshot'").fetchone()
        if row is None:
            raise InputError(f"{place}: the daemon has not reported yet")
        snapshot = msgspec.json.decode(row[0], type=Snapshot)
        states = _chiller_states(connection)
        (last,) = connection.execute("SELECT coalesce(max(number), 0) FROM samples").fetchone()
        (waiting,) = connection.execute(
            "SELECT count(*) FROM requests WHERE answer IS NULL"
        ).fetchone()
    since, status = max(last - snapshot.last_sample, 0), snapshot.status
    status.counters.samples += since
    backlog = status.backlog + (0 if snapshot.connected else since)
    snapshot = structs.replace(
        snapshot,
        status=structs.replace(status, online=running, backlog=backlog),
        connected=running and snapshot.connected,
    )
    chillers = tuple(states[name] for name in snapshot.chillers if name in states)
    return Overview(running, snapshot, chillers, waiting)


def read_chillers(place: Path) -> dict[str, ChillerState]:
    """Every chiller that the gateway has watched, also those no longer in its config."""
    with visit(place) as connection:
        return _chiller_states(connection)


def _chiller_states(connection: sqlite3.Connection) -> dict[str, ChillerState]:
    rows = connection.execute("SELECT id, state FROM chillers")
    return {name: msgspec.json.decode(state, type=ChillerState) for name, state in rows}


def read_baselines(place: Path, chiller: str) -> list[StoredBaseline]:
    """Oldest first."""
    with visit(place) as connection:
        query = "SELECT * FROM baselines WHERE chiller = ? ORDER BY rowid"
        return [StoredBaseline(*row) for row in connection.execute(query, (chiller,))]


def read_alarms(place: Path, chiller: str | None = None) -> list[AlarmEvent]:
    return [event for event in each_alarm_event(place) if chiller in (None, event.chiller)]


def each_alarm_event(place: Path) -> Iterator[AlarmEvent]:
    query = "SELECT number, payload FROM alarms WHERE number > ? ORDER BY number LIMIT 1000"
    with visit(place) as connection:
        last = 0
        while rows := connection.execute(query, (last,)).fetchall():
            last = rows[-1][0]
            yield from (msgspec.json.decode(payload, type=AlarmEvent) for _, payload in rows)


def read_messages(place: Path, alarms: Collection[str]) -> dict[str, str]:
    """What these alarms last said, looking no further back than a fixed number of events."""
    messages: dict[str, str] = {}
    with visit(place) as connection:
        query = "SELECT alarm, message FROM alarms ORDER BY number DESC LIMIT ?"
        for alarm, message in connection.execute(query, (_RECENT_EVENTS,)):
            if len(messages) == len(alarms):
                break
            if alarm in alarms:
                messages.setdefault(alarm, message)
    return messages


def read_signals(place: Path, chiller: str, since: float, until: float) -> list[str]:
    """The signals that were polled in a period, with or without success."""
    counts = ", ".join(f"count({name})" for name in SIGNALS)
    query = (
        f"SELECT group_concat(DISTINCT quality), {counts} FROM samples "
        "WHERE number BETWEEN ? AND ? AND chiller = ? AND julianday(time) BETWEEN ? AND ?"
    )
    polled: set[str] = set()
    with visit(place) as connection:
        for span in _spans(connection, since, until):
            values = (*span, chiller, _julian(since - 0.001), _julian(until))
            ((reasons, *found),) = connection.execute(query, values)
            pairs = zip(SIGNALS, found, strict=True)
            polled.update(name for name, count in pairs if count or f'"{name}":' in (reasons or ""))
    return [name for name in SIGNALS if name in polled]


def read_samples(
    place: Path, chiller: str, since: float = -math.inf, until: float = math.inf
) -> Iterator[LoggedSample]:
    """In the order taken, for Unix times `since` <= time < `until`."""
    query = f"SELECT {SAMPLE_COLUMNS} FROM samples WHERE number BETWEEN ? AND ? AND chiller = ?"
    return map(sample_from, _in_period(place, query, chiller, since, until))


def read_assessments(
    place: Path, chiller: str, since: float = -math.inf, until: float = math.inf
) -> Iterator[PastAssessment]:
    query = "SELECT detail, time FROM assessments WHERE sample BETWEEN ? AND ? AND chiller = ?"
    for detail, _ in _in_period(place, query, chiller, since, until):
        yield msgspec.json.decode(detail, type=PastAssessment)


def _in_period(place: Path, query: str, chiller: str, since: float, until: float) -> Iterator[Any]:
    """Run a query, whose second column is the time, over each span that the period touches."""
    with visit(place) as connection:
        for first, last in _spans(connection, since, until):
            for row in connection.execute(query, (first, last, chiller)).fetchall():
                if since <= unix_time(row[1]) < until:
                    yield row


def _spans(connection: sqlite3.Connection, since: float, until: float) -> list[tuple[int, int]]:
    return connection.execute(
        "SELECT first, last FROM spans WHERE latest >= ? AND earliest <= ? UNION ALL "
        "SELECT (SELECT coalesce(max(last), 0) + 1 FROM spans), max(number) FROM samples",
        (_julian(since - 1), _julian(until + 1)),
    ).fetchall()


def _julian(wall: float) -> float:
    return wall / 86_400 + _UNIX_EPOCH_JULIAN
