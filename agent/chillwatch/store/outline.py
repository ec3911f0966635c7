"""A period of any length in a bounded time: a few indexed look-ups for each of its slices."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from chillwatch.core.records import VERDICTS, Status, rfc3339
from chillwatch.store.reader import logged_signals, sample_from, unix_time
from chillwatch.store.records import LoggedSample, PastAssessment
from chillwatch.store.schema import Database, visit

SHORTEST_SLICE = 60.0
# Assessments are stored every quarter of an hour, so one older than this stands before a gap.
STANDS_SECONDS = 1000.0
_ROWS_TO_A_SAMPLE = 5000  # thinning may have taken an assessment's own
# Steps of this size never fall in with a daily or weekly cycle.
_GOLDEN = (math.sqrt(5) - 1) / 2
_LAST_WALL = 253_402_300_000.0  # in the year 9999

_decode = msgspec.json.Decoder(PastAssessment).decode


class Slice(Struct, frozen=True):
    start: float
    end: float
    status: Status  # at one moment in it, so that shares of time come out true on average
    sample: LoggedSample | None  # of about that moment
    judged: PastAssessment | None  # its last verdict, wherever in it that fell


def read_outline(
    place: Path, chiller: str, since: float = -math.inf, until: float = math.inf, most: int = 120
) -> list[Slice]:
    """At most `most` equal slices of what is logged of the period. Empty ones are left out."""
    with visit(place) as database:
        find, signals = _finder(database, chiller), logged_signals(database)
        first, last = find(since, until), find(since, until, "DESC")
        if first is None:
            return []
        begin, finish = unix_time(first[1]), unix_time(last[1]) + 1
        count = max(min(most, int((finish - begin) / SHORTEST_SLICE)), 1)
        width, slices = (finish - begin) / count, []
        for number in range(count):
            start, end = begin + number * width, begin + (number + 1) * width
            moment = start + width * (number * _GOLDEN % 1)
            found = find(min(start, moment - STANDS_SECONDS), moment, "DESC") or find(start, end)
            if found:
                key, _, status = found
                sample = _sample(database, chiller, key, signals)
                verdict = find(start, end, "DESC", f"AND status IN {VERDICTS}")
                slices.append(
                    Slice(start, end, status, sample, verdict and _past(database, verdict))
                )
        return slices


def _finder(database: Database, chiller: str) -> Callable[..., Any]:
    table = "assessments"
    if not database.table(table).exists():  # an older database, which lacks the index
        table = "timeline"
        database.execute(
            f"CREATE TABLE {table} AS SELECT sample, chiller, time, status FROM assessments"
        )
        database.table(table).create_index(["chiller", "time", "status"])

    def find(since: float, until: float, order: str = "ASC", condition: str = "") -> Any:
        # Cut to whole seconds, times compare as text whether or not they have milliseconds.
        period = (rfc3339(min(max(wall, 0), _LAST_WALL))[:19] for wall in (since, until))
        return database.execute(
            f"SELECT sample, time, status FROM {table} WHERE chiller = ? AND time > ? AND time < ? "
            f"{condition} ORDER BY time {order} LIMIT 1",
            (chiller, *period),
        ).fetchone()

    return find


def _sample(database: Database, chiller: str, key: int, signals: list[str]) -> LoggedSample | None:
    query = "SELECT * FROM samples WHERE number BETWEEN ? AND ? AND chiller = ? LIMIT 1"
    row = database.execute(query, (key, key + _ROWS_TO_A_SAMPLE, chiller)).fetchone()
    return sample_from(row, signals) if row else None


def _past(database: Database, found: tuple[int, str, str]) -> PastAssessment:
    query = "SELECT detail FROM assessments WHERE sample = ?"
    return _decode(database.execute(query, found[:1]).fetchone()[0])
