"""Read a gateway's database, whether or not its daemon runs.

`place` is a state directory or a database file. Long reads are made of many short ones, so they
neither block the daemon nor keep its WAL from shrinking.
"""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from chillwatch.core.errors import InputError
from chillwatch.core.records import AlarmEvent, Day, Entry
from chillwatch.core.series import DAY
from chillwatch.core.table import Table
from chillwatch.store.lock import daemon_pid
from chillwatch.store.records import (
    ChillerState,
    LoggedSample,
    Snapshot,
    StoredBaseline,
)
from chillwatch.store.schema import SAMPLE_HEAD, Database, signal_of, visit

_UNIX_EPOCH_JULIAN = 2_440_587.5


class Overview(Struct, frozen=True):
    running: bool
    snapshot: Snapshot
    chillers: tuple[ChillerState, ...]  # those in the config, in its order
    open_requests: int


def unix_time(rfc3339: str) -> float:
    return datetime.fromisoformat(rfc3339).timestamp()


def _quoted_columns(database: Database) -> dict[str, str]:
    """Of `samples`, by signal."""
    columns = database.execute("SELECT * FROM samples LIMIT 0").description[len(SAMPLE_HEAD) :]
    return {signal_of(column[0]): f'"{column[0]}"' for column in columns}


def logged_signals(database: Database) -> list[str]:
    """In the order of their columns."""
    return list(_quoted_columns(database))


def sample_from(row: Sequence[Any], signals: Sequence[str]) -> LoggedSample:
    """From a whole row. A null without a reason is a signal that the chiller does not have."""
    _, _, seq, time, reasons, *numbers = row
    quality = msgspec.json.decode(reasons, type=dict[str, str]) if reasons else {}
    values = {
        name: value
        for name, value in zip(signals, numbers, strict=False)  # a column may be added as we read
        if value is not None or name in quality
    }
    return LoggedSample(seq=seq, time=time, values=values, quality=quality)


def read_overview(place: Path) -> Overview:
    """Takes the same time however much is logged."""
    running = place.is_dir() and daemon_pid(place) is not None
    with visit(place) as database:
        row = database.execute("SELECT value FROM gateway WHERE key = 'snapshot'").fetchone()
        if row is None:
            raise InputError(f"{place}: the daemon has not reported yet")
        snapshot = msgspec.json.decode(row[0], type=Snapshot)
        states = _chiller_states(database)
        (last,) = database.execute("SELECT coalesce(max(number), 0) FROM samples").fetchone()
        waiting = database.table("requests").count_where("answer IS NULL")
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
    with visit(place) as database:
        return _chiller_states(database)


def _chiller_states(database: Database) -> dict[str, ChillerState]:
    rows = database.table("chillers").rows
    return {row["id"]: msgspec.json.decode(row["state"], type=ChillerState) for row in rows}


def read_baselines(place: Path, chiller: str, only: str | None = None) -> list[StoredBaseline]:
    """Oldest first. `only` is the id of the one that is wanted."""
    query = "SELECT * FROM baselines WHERE chiller = ? AND id = coalesce(?, id) ORDER BY rowid"
    with visit(place) as database:
        return [StoredBaseline(**row) for row in database.query(query, (chiller, only))]


def read_days(place: Path, chiller: str, first: str = "", last: str = "9999") -> list[Day]:
    """Oldest first, between two local dates such as 2027-03-01, both included."""
    query = "SELECT * FROM days WHERE chiller = ? AND date BETWEEN ? AND ? ORDER BY date"
    with visit(place) as database:
        return msgspec.convert(list(database.query(query, (chiller, first, last))), list[Day])


def read_hours(place: Path, chiller: str, since: float, until: float) -> list[Table]:
    """The audit's lines, of whole days. A garbled day is left out."""
    query = (
        "SELECT columns, cells FROM hours WHERE chiller = ? AND day >= ? AND day < ? "
        "AND typeof(columns) = 'text' AND typeof(cells) = 'blob'"
    )
    with visit(place) as database:
        rows = database.execute(query, (chiller, since / DAY - 0.5, until / DAY)).fetchall()
    names = {text: tuple(text.split()) for text in {text for text, _ in rows}}
    whole = ((names[text], cells) for text, cells in rows)
    return [Table(own, cells) for own, cells in whole if own and len(cells) % (4 * len(own)) == 0]


def read_log(place: Path, chiller: str | None = None) -> list[Entry]:
    """The service log, by the time that each entry is about."""
    query = (
        "SELECT payload FROM log WHERE chiller = coalesce(?, chiller) "
        "ORDER BY julianday(time), number"
    )
    with visit(place) as database:
        rows = database.execute(query, (chiller,))
        return [msgspec.json.decode(payload, type=Entry) for (payload,) in rows]


def read_alarms(place: Path, chiller: str | None = None) -> list[AlarmEvent]:
    return list(each_alarm_event(place, chiller))


def each_alarm_event(place: Path, chiller: str | None = None) -> Iterator[AlarmEvent]:
    query = (
        "SELECT number, payload FROM alarms WHERE number > ? AND chiller = coalesce(?, chiller) "
        "ORDER BY number LIMIT 1000"
    )
    with visit(place) as database:
        last = 0
        while rows := database.execute(query, (last, chiller)).fetchall():
            last = rows[-1][0]
            yield from (msgspec.json.decode(payload, type=AlarmEvent) for _, payload in rows)


def read_signals(place: Path, chiller: str, since: float, until: float) -> list[str]:
    """The signals that were polled in a period, with or without success."""
    polled: set[str] = set()
    with visit(place) as database:
        columns = _quoted_columns(database)
        for span in _spans(database, since, until):
            # Only rows that show another signal, or a reason, need their time worked out.
            unseen = {name: column for name, column in columns.items() if name not in polled}
            counts = "".join(f", count({column})" for column in unseen.values())
            ((reasons, *found),) = database.execute(
                f"SELECT group_concat(DISTINCT quality){counts} FROM samples "
                "WHERE number BETWEEN ? AND ? AND chiller = ? "
                f"AND ({' OR '.join(f'{each} NOTNULL' for each in ('quality', *unseen.values()))}) "
                "AND julianday(time) BETWEEN ? AND ?",
                (*span, chiller, _julian(since - 0.001), _julian(until)),
            )
            tried = zip(unseen, found, strict=True)
            polled.update(name for name, count in tried if count or f'"{name}":' in (reasons or ""))
    return [name for name in columns if name in polled]


def read_samples(
    place: Path, chiller: str, since: float = -math.inf, until: float = math.inf
) -> Iterator[LoggedSample]:
    """In the order taken, for Unix times `since` <= time < `until`."""
    query = "SELECT * FROM samples WHERE number BETWEEN ? AND ? AND chiller = ?"
    with visit(place) as database:
        signals = logged_signals(database)
        for span in _spans(database, since, until):
            for row in database.execute(query, (*span, chiller)).fetchall():
                if since <= unix_time(row[3]) < until:
                    yield sample_from(row, signals)


def read_columns(
    place: Path, chiller: str, signals: Sequence[str], since: float, until: float
) -> Iterator[tuple[Sequence[str], Sequence[str | None], list[Sequence[Any]]]]:
    """Like `read_samples`, in batches: their times, their reasons as JSON, and each signal."""
    with visit(place) as database:
        columns = _quoted_columns(database)
        query = (
            f"SELECT time, quality, {', '.join(columns.get(name, 'NULL') for name in signals)} "
            "FROM samples WHERE number BETWEEN ? AND ? AND chiller = ?"
        )
        for span in _spans(database, since, until):
            rows = database.execute(query, (*span, chiller)).fetchall()
            if since > -math.inf or until < math.inf:
                rows = [row for row in rows if since <= unix_time(row[0]) < until]
            if rows:
                times, qualities, *values = zip(*rows, strict=True)
                yield times, qualities, [*values]


def read_statuses(place: Path, chiller: str) -> list[tuple[float, str]]:
    """The Unix time and status of every stored assessment, by time."""
    query = "SELECT time, status FROM assessments WHERE chiller = ? ORDER BY time"
    with visit(place) as database:
        return [(unix_time(time), status) for time, status in database.execute(query, (chiller,))]


def _spans(database: Database, since: float, until: float) -> list[tuple[int, int]]:
    return database.execute(
        "SELECT first, last FROM spans WHERE latest >= ? AND earliest <= ? UNION ALL "
        "SELECT (SELECT coalesce(max(last), 0) + 1 FROM spans), max(number) FROM samples",
        (_julian(since - 1), _julian(until + 1)),
    ).fetchall()


def _julian(wall: float) -> float:
    return wall / 86_400 + _UNIX_EPOCH_JULIAN
