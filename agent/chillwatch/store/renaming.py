"""Give a chiller's rows its new id. Samples follow in batches, so that polling is not held up."""

from msgspec import structs

from chillwatch.store.records import Progress, Renaming
from chillwatch.store.schema import Database
from chillwatch.store.staging import Staging

BATCH_ROWS = 20_000

_WITH_PAYLOAD = (
    "payload = CASE WHEN json_valid(payload) THEN json_set(payload, '$.chiller', ?2) END"
)
_AT_ONCE = (
    "DELETE FROM chillers WHERE id IN (?1, ?2)",
    "DELETE FROM monitors WHERE chiller IN (?1, ?2)",
    "UPDATE OR REPLACE baselines SET chiller = ?2 WHERE chiller = ?1",
    "UPDATE OR REPLACE days SET chiller = ?2 WHERE chiller = ?1",
    "UPDATE OR REPLACE hours SET chiller = ?2 WHERE chiller = ?1",
    f"UPDATE OR IGNORE alarms SET chiller = ?2, {_WITH_PAYLOAD} WHERE chiller = ?1",
    f"UPDATE log SET chiller = ?2, {_WITH_PAYLOAD} WHERE chiller = ?1",
)


def begin_renaming(staged: Staging, progress: Progress, old: str, new: str) -> None:
    """The caller then stores the chiller's state under its new id."""
    for table in ("chillers", "monitors"):
        staged.writes.pop((table, new), None)
    for statement in _AT_ONCE:
        staged.writes["rename", object()] = statement, (old, new)
    for table, rows in staged.rows.items():
        ledgers = progress.queue(table).ledgers
        if replaced := ledgers.pop(new, None):
            progress.counters.never_delivered += replaced.backlog
        if old in ledgers:
            ledgers[new] = ledgers.pop(old)
        for row in rows:
            if row.chiller == old:
                row.chiller = new
                if table != "samples":
                    row.record = structs.replace(row.record, chiller=new)
    progress.seq[new] = progress.seq.pop(old, 0)
    progress.renamings.append(Renaming(old, new, progress.samples.last))


def carry_on_renaming(database: Database, progress: Progress) -> None:
    """One batch, newest first. It does no harm if a restart has it done again."""
    renaming = progress.renamings[0]
    below = renaming.last - BATCH_ROWS
    with database.atomic():
        for table, key in (("samples", "number"), ("assessments", "sample")):
            database.execute(
                f"UPDATE {table} SET chiller = ? WHERE {key} > ? AND {key} <= ? AND +chiller = ?",
                (renaming.new, below, renaming.last, renaming.old),
            )
    query = "SELECT number FROM samples WHERE number <= ? ORDER BY number DESC LIMIT 1"
    if older := database.execute(query, (below,)).fetchone():
        renaming.last = older[0]
    else:
        del progress.renamings[0]
