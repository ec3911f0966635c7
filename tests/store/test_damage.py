"""A database that is damaged, emptied, deleted or on a full disk; and a chiller's new id."""

import resource
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from chillwatch.core.errors import InputError
from chillwatch.core.records import Day, Entry, rfc3339
from chillwatch.store import reader, renaming, schema
from chillwatch.store.records import MOST_GROWN, ChillerState, Limits, StoredBaseline
from chillwatch.store.writer import Store
from tests.support.stored import alarm, fill

ROWS = 3000
BASELINE = StoredBaseline.of("ch1", b"{}", rfc3339(0), "learned")
STATE = ChillerState(id="ch1", baseline=BASELINE.id, revision=3)


def opened(folder):
    return closing(Store(folder, Limits(), 10))


@pytest.fixture(scope="module")
def _backlog(tmp_path_factory):
    with opened(folder := tmp_path_factory.mktemp("backlog")) as store:
        store.chillers.add_baseline(BASELINE)
        store.chillers.put(STATE, b"evidence")
        store.add_alarm(alarm(1))
        fill(store, ROWS, delivered=False)
    return folder


@pytest.fixture
def file(_backlog, tmp_path):
    return shutil.copytree(_backlog, tmp_path / "state") / "chillwatch.db"


def drain(store):
    number, seqs, progress = 0, [], store.progress
    while rows := store.rows_after("samples", number, 200):
        number = rows[-1].number
        for row in rows:
            seqs.append(row.record.seq)
            progress.counters.never_delivered += progress.samples.settle(row.number, row.chiller)
    return seqs


def spoil_page_with(file, content):
    page = file.read_bytes().rindex(content) // schema.PAGE_BYTES
    with file.open("r+b") as raw:
        raw.seek(page * schema.PAGE_BYTES)
        raw.write(b"\xff" * schema.PAGE_BYTES)


def run(file, *statements):
    with closing(sqlite3.connect(file)) as database:
        database.executescript(";".join(statements))


@pytest.mark.parametrize("checked_bytes", [schema.CHECKED_BYTES, 0], ids=["at start", "when read"])
@pytest.mark.parametrize("seq", [1, 1500, ROWS])
def test_a_bad_page_costs_its_own_rows_and_they_are_counted(file, monkeypatch, checked_bytes, seq):
    monkeypatch.setattr(schema, "CHECKED_BYTES", checked_bytes)
    spoil_page_with(file, rfc3339(10 * seq).encode())
    with opened(file.parent) as store:
        fill(store, 1, delivered=False)
        seqs, counters = drain(store), store.progress.counters
        assert (file.parent / store.problems[0].split()[-1]).stat().st_size > 200_000
    assert 0 < counters.never_delivered == counters.dropped_samples == ROWS + 1 - len(seqs) < 15
    assert (seqs[-1], counters.corrupt_databases) == (ROWS + 1, 1)
    assert [sample.seq for sample in reader.read_samples(file.parent, "ch1")] == seqs
    assert reader.read_alarms(file.parent) == [alarm(1)]


def test_a_garbled_row_is_passed_over_and_counted(file):
    run(file, "UPDATE samples SET quality = CAST(x'7bff' AS TEXT) WHERE seq = 7")
    with opened(file.parent) as store:
        assert len(drain(store)) == ROWS - 1
        assert store.progress.counters.never_delivered == 1


TABLES = ("samples", "alarms", "chillers", "monitors", "baselines", "gateway", "spans")
HARMS = {
    "deleted": Path.unlink,
    "zero length": lambda file: file.write_bytes(b""),
    "garbage": lambda file: file.write_bytes(b"garbage " * 1000),
    "cut short": lambda file: file.write_bytes(file.read_bytes()[:150_000]),
    "emptied": lambda file: run(file, *(f"DELETE FROM {table}" for table in TABLES)),
    "no monitor": lambda file: run(file, "DELETE FROM monitors"),
    "state garbled": lambda file: run(file, "UPDATE chillers SET state = '{'"),
    "state put back": lambda file: run(file, """UPDATE chillers SET state = '{"id":"ch1"}'"""),
    "baseline garbled": lambda file: run(file, "UPDATE baselines SET content = x'00'"),
}


@pytest.mark.parametrize("harm", HARMS)
def test_baseline_monitor_and_seq_outlive_any_harm_which_is_reported_once(file, harm):
    HARMS[harm](file)
    for problems in (1, 0):
        with opened(file.parent) as store:
            store.commit()
            assert len(store.problems) == problems
            assert store.chillers.get("ch1") == (STATE, b"evidence")
            assert store.progress.seq == {"ch1": ROWS}
            assert (
                len(list(reader.read_samples(file.parent, "ch1"))) == store.progress.samples.backlog
            )
            assert store.progress.samples.backlog + store.progress.counters.never_delivered >= ROWS
    assert reader.read_baselines(file.parent, "ch1") == [BASELINE]


@pytest.mark.parametrize("harm", ["deleted", "zero length", "folder"])
def test_a_database_that_goes_while_in_use_is_made_again(file, harm):
    with opened(file.parent) as store:
        fill(store, 1)
        shutil.rmtree(file.parent) if harm == "folder" else HARMS[harm](file)
        fill(store, 1)
        assert "while in use" in store.problems[0]
    kept = [sample.seq for sample in reader.read_samples(file.parent, "ch1")]
    assert kept[-1] == ROWS + 2 == len(kept) + store.progress.counters.dropped_samples
    assert harm == "zero length" or len(kept) == ROWS + 2
    assert reader.read_baselines(file.parent, "ch1") == [BASELINE]
    assert reader.read_chillers(file.parent) == {"ch1": STATE}


@contextmanager
def no_room():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("before", ["nothing", "a backlog", "damage"])
def test_a_start_on_a_full_disk_delivers_and_stores_later(file, monkeypatch, before):
    monkeypatch.setattr("chillwatch.store.writer.RETRY_SECONDS", 0)
    if before == "nothing":
        shutil.rmtree(file.parent)
    elif before == "damage":
        spoil_page_with(file, rfc3339(100).encode())
    last = 5 + ROWS * (before != "nothing")
    with no_room():
        store = Store(file.parent, Limits(), 10)
        fill(store, 5, delivered=False)
        seqs, problems = drain(store), store.problems
    store.close()
    assert seqs[-5:] == list(range(last - 4, last + 1))
    assert "cannot write" in problems[0]
    assert len(store.problems) == (before == "damage")
    assert last - 15 < len(list(reader.read_samples(file.parent, "ch1"))) <= last


def test_the_recovery_copy_is_written_for_a_new_revision_and_not_for_every_block(file):
    spare = file.parent / "recovery-ch1"
    with opened(file.parent) as store:
        for revision, monitor, kept in ((3, b"one", True), (3, b"two", False), (4, b"six", True)):
            store.chillers.put(ChillerState(id="ch1", revision=revision), monitor)
            store.commit()
            assert (monitor in spare.read_bytes()) == kept


def test_only_the_latest_seasonal_extensions_are_kept(file):
    grown = [StoredBaseline.of("ch1", b"%d" % n, rfc3339(n), "grown") for n in range(20)]
    with opened(file.parent) as store:
        for baseline in grown:
            store.chillers.add_baseline(baseline)
            store.commit()
    assert reader.read_baselines(file.parent, "ch1") == [BASELINE, *grown[-MOST_GROWN:]]


def test_a_new_id_takes_history_and_backlog_along_in_batches_across_a_restart(file, monkeypatch):
    monkeypatch.setattr(renaming, "BATCH_ROWS", 500)
    state = file.parent
    with opened(state) as store:
        store.put_day("ch1", Day(date="2027-01-01", running_hours=1, assessed_hours=1))
        store.add_entry(Entry(chiller="ch1", time=rfc3339(0), kind="note", text="cleaned"))
        store.chillers.rename("ch1", "north")
        store.chillers.put(ChillerState(id="north", baseline=BASELINE.id), b"evidence")
    with opened(state) as store:
        assert {row.chiller for row in store.rows_after("samples", 0, ROWS)} == {"north"}
        assert len(drain(store)) == ROWS
        for _ in range(6):
            store.commit()
        assert (store.progress.seq, store.problems) == ({"north": ROWS}, [])
    assert len(list(reader.read_samples(state, "north"))) == ROWS
    assert list(reader.read_chillers(state)) == ["north"]
    for read in (reader.read_alarms, reader.read_log, reader.read_baselines):
        assert [each.chiller for each in read(state, "north")] == ["north"]
    assert reader.read_days(state, "north")


def test_a_kill_is_not_taken_for_damage(tmp_path):
    with opened(tmp_path / "live") as store:
        fill(store, 1, batch=1)
        store._recovery.start_afresh()  # so that the copy is newer than the stored progress
        store.add_sample("ch1", rfc3339(0), {}, {})
        store.commit()
        killed = shutil.copytree(tmp_path / "live", tmp_path / "killed")
    with opened(killed) as store:
        assert (store.problems, store.progress.seq) == ([], {"ch1": 2})


def test_more_signals_than_there_can_be_columns_are_refused(file):
    with opened(file.parent) as store, pytest.raises(InputError, match="holds 1,900"):
        store.check_room_for(f"extra_{number}" for number in range(1900))
