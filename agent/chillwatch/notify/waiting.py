"""What waits for each URL, and why, for `status` and `notify --test`. It needs no Apprise."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from chillwatch.core.records import rfc3339
from chillwatch.notify.spool import BUSY_SECONDS, LOCK_NAME, SPOOL_NAME, VERSION
from chillwatch.store.lock import daemon_pid
from chillwatch.store.schema import connect, uri_of
from chillwatch.views.summary import Waiting

_QUERY = """
SELECT name, trouble, dropped, sent_at, count(DISTINCT subject), min(made), min(due)
FROM endpoints LEFT JOIN owed ON endpoint = key LEFT JOIN notices USING (number)
GROUP BY key ORDER BY CAST(substr(name, length('line ')) AS INTEGER), name
"""


def read_waiting(state_dir: Path) -> tuple[Waiting, ...]:
    """Nothing where `notify` has never run."""
    if not (path := state_dir / SPOOL_NAME).exists():
        return ()
    try:
        running = daemon_pid(state_dir, LOCK_NAME) is not None
        with closing(connect(uri_of(path, "mode=ro"), BUSY_SECONDS)) as database:
            if database.execute("PRAGMA user_version").fetchone() != (VERSION,):
                return (Waiting(SPOOL_NAME, why="of another version; restart chillwatch-notify"),)
            rows = database.execute(_QUERY).fetchall()
    except (sqlite3.Error, OSError) as error:
        return (Waiting(SPOOL_NAME, why=f"cannot be read: {error}"),)
    found = []
    for name, trouble, dropped, sent_at, count, made, due in rows:
        reasons = [] if running else ["`notify` is not running"]
        reasons += [trouble] if trouble else []
        if count and not reasons:
            flapping = due > time.time()
            reasons = ["it comes and goes, so it is told hourly" if flapping else "due in a minute"]
        since, sent = (each and rfc3339(each) for each in (made, sent_at or None))
        found.append(Waiting(name, count, since, "; ".join(reasons) or None, sent, dropped))
    return tuple(found)
