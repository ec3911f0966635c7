"""What an operator asks of the daemon, by way of the database.

A running daemon acts at once; otherwise the request waits for its next start.
"""

import time
from pathlib import Path

import msgspec
from msgspec import Struct

from chillwatch.core.alarms.actions import Action, MarkAlarm
from chillwatch.core.records import Mark
from chillwatch.store.lock import daemon_pid, nudge_daemon
from chillwatch.store.records import StoredBaseline
from chillwatch.store.schema import visit

# The same id means the same content, so the update only ever mends a garbled one.
INSERT_BASELINE = (
    "INSERT INTO baselines VALUES (?1, ?2, ?3, ?4, ?5, ?6) "
    "ON CONFLICT (chiller, id) DO UPDATE SET content = ?6"
)


class UseBaseline(Struct, frozen=True, tag="use_baseline"):
    baseline: str  # the id of one that is stored for this chiller
    by: str | None = None


class Request(Struct, frozen=True):
    chiller: str
    action: Action | UseBaseline


class Answer(Struct, frozen=True):
    done: bool
    message: str


def add_baseline(state_dir: Path, baseline: StoredBaseline) -> None:
    """Keep a baseline. It is not used until a `UseBaseline` request names it."""
    with visit(state_dir, writing=True) as database:
        database.execute(INSERT_BASELINE, msgspec.structs.astuple(baseline))


def submit(state_dir: Path, request: Request, wait_seconds: float = 10.0) -> Answer | None:
    """Return the daemon's answer, or None if the request is stored and still waiting."""
    with visit(state_dir, writing=True) as database:
        text = msgspec.json.encode(request).decode()
        number = database.execute("INSERT INTO requests (request) VALUES (?)", (text,)).lastrowid
        nudge_daemon(state_dir)
        deadline = time.monotonic() + wait_seconds
        while daemon_pid(state_dir) is not None and time.monotonic() < deadline:
            time.sleep(0.01)
            query = "SELECT answer FROM requests WHERE number = ? AND answer IS NOT NULL"
            for (answer,) in database.execute(query, (number,)):
                return msgspec.json.decode(answer, type=Answer)
    return None


def read_marks(state_dir: Path) -> dict[str, Mark]:
    """By alarm. One that was marked after it had cleared has no event to say so."""
    with visit(state_dir) as database:
        rows = database.table("requests").rows_where(
            "json_extract(answer, '$.done') AND json_extract(request, '$.action.type') = 'mark'",
            order_by="number",
        )
        actions = [msgspec.json.decode(row["request"], type=Request).action for row in rows]
    return {each.alarm: each.mark for each in actions if isinstance(each, MarkAlarm)}
