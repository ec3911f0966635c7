"""Reads of one chiller's past whose cost is bounded, however much is logged."""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from chillwatch.core.records import AlarmEvent, Entry, rfc3339
from chillwatch.store.records import PastAssessment
from chillwatch.store.schema import Database

_LAST_TIME = 253_402_300_799.0  # the end of the year 9999
_past = msgspec.json.Decoder(PastAssessment)
_event = msgspec.json.Decoder(AlarmEvent)


def _before(wall: float) -> str:
    """Sorts ahead of every time within this second."""
    return rfc3339(min(max(wall, 0), _LAST_TIME) // 1)[:-1]


class Past:
    """Give it a database from `visit`. Each read is short, so the daemon's WAL can shrink."""

    def __init__(self, database: Database, chiller: str) -> None:
        self._sql, self._chiller = database.conn.execute, chiller

    def statuses(self, since: float, until: float) -> NDArray[np.void]:
        """Each assessment's `sample`, Unix `time` and `status`, from the index alone."""
        # As three texts, because a Python object for each cell would take four times as long.
        texts: list[str | None] = self._sql(
            "SELECT group_concat(sample), group_concat(time), group_concat(status) FROM (SELECT "
            "sample, time, status FROM assessments WHERE chiller = ? AND time >= ? AND time < ? "
            "ORDER BY time)",
            (self._chiller, _before(since), _before(until)),
        ).fetchone()
        samples, times, statuses = (
            text.replace("Z", "").split(",") if text else [] for text in texts
        )
        rows = np.empty(len(samples), [("sample", int), ("time", float), ("status", "S16")])
        rows["sample"], rows["status"] = samples, statuses
        rows["time"] = np.array(times, "datetime64[ms]").astype(float) / 1000
        return rows

    def assessments(self, samples: Sequence[int]) -> list[PastAssessment]:
        rows = self._sql(
            "SELECT detail FROM json_each(?) CROSS JOIN assessments ON sample = value",
            (msgspec.json.encode(samples).decode(),),
        )
        return [_past.decode(detail) for (detail,) in rows.fetchall()]

    def qualities(self, first: int, until: float, most: int) -> list[tuple[str, str | None]]:
        """The time and reasons of up to `most` samples, spread from number `first` to a time."""
        ((last,),) = self._sql(
            "SELECT coalesce((SELECT sample FROM assessments WHERE chiller = ? AND time >= ? "
            "ORDER BY time LIMIT 1), (SELECT max(number) FROM samples), 0)",
            (self._chiller, _before(until)),
        )
        step = max(last - first, 0) // most + 1
        return self._sql(
            "SELECT time, quality FROM json_each(?1) CROSS JOIN samples ON number = (SELECT number "
            "FROM samples WHERE number >= value AND number < value + ?2 AND chiller = ?3 LIMIT 1)",
            (str(list(range(first, last + 1, step))), step, self._chiller),
        ).fetchall()

    def events(self, until: float, most: int) -> list[AlarmEvent]:
        """The latest before a time, oldest first."""
        rows = self._sql(
            "SELECT payload FROM alarms WHERE number IN (SELECT number FROM alarms "
            "WHERE chiller = ? AND time < ? ORDER BY number DESC LIMIT ?) ORDER BY number",
            (self._chiller, _before(until), most),
        )
        return [_event.decode(payload) for (payload,) in rows.fetchall()]

    def last_event(self, alarm: str) -> AlarmEvent | None:
        row = self._sql(
            "SELECT payload FROM alarms WHERE chiller = ? AND alarm = ? "
            "ORDER BY number DESC LIMIT 1",
            (self._chiller, alarm),
        ).fetchone()
        return _event.decode(row[0]) if row else None

    def last_note(self) -> Entry | None:
        row = self._sql(
            "SELECT payload FROM log WHERE chiller = ? AND kind = 'note' "
            "ORDER BY time DESC, number DESC LIMIT 1",
            (self._chiller,),
        ).fetchone()
        return msgspec.json.decode(row[0], type=Entry) if row else None
