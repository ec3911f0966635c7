import sqlite3
from contextlib import closing

import numpy as np
import pytest

from chillwatch.core.audit.hours import columns_of
from chillwatch.core.errors import InputError
from chillwatch.core.records import Assessment, Symptom, rfc3339
from chillwatch.core.table import Table
from chillwatch.store import schema
from chillwatch.store.reader import read_alarms, read_baselines, read_hours, read_samples
from chillwatch.store.records import ChillerState, Limits, PastAssessment, StoredBaseline
from chillwatch.store.writer import Store
from tests.support.stored import VALUES, alarm, fill


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path, Limits(), 10)) as store:
        yield store


def seqs(folder, *period):
    return [sample.seq for sample in read_samples(folder, "ch1", *period)]


def test_samples_are_read_by_chiller_and_period(store, tmp_path):
    assert seqs(tmp_path) == []
    fill(store, 2500)
    store.add_sample("x'; --", rfc3339(15_000), {"power": None}, {"power": "timeout"})
    store.commit()
    assert seqs(tmp_path, 9_990, 20_020) == list(range(999, 2002))
    assert seqs(tmp_path / "chillwatch.db") == list(range(1, 2501))
    assert next(read_samples(tmp_path, "ch1")).values == VALUES
    (other,) = read_samples(tmp_path, "x'; --")
    assert (other.values, other.quality) == ({"power": None}, {"power": "timeout"})


def test_hours_are_appended_by_the_day_follow_a_renaming_and_are_kept_for_800_days(store, tmp_path):
    for day in range(810):
        for hour in (0, 1):
            line = np.array([[24 * day + hour, 3600, day]])
            store.add_hours("old", Table.whole(("hour", "seconds", "power"), line))
        store.commit()
    store.chillers.rename("old", "new")
    store.commit()
    with schema.visit(tmp_path, writing=True) as database:
        database.execute("UPDATE hours SET cells = x'01' WHERE day = 500")
        database.execute("UPDATE hours SET cells = ? WHERE day = 501", (b"\x7e" * 12,))
    days = [day for day in range(10, 810) if day not in (500, 501)]
    power = columns_of(read_hours(tmp_path, "new", 0, 1e9))["power"]
    assert power.tolist() == np.repeat(days, 2).tolist()


def test_hours_make_way_in_a_full_database(tmp_path):
    with closing(Store(tmp_path, Limits(max_megabytes=1), 10)) as store:
        names = ("hour", *map(str, range(999)))
        for day in range(300):
            store.add_hours("ch1", Table.whole(names, np.full((1, 1000), 24 * day + 1)))
            fill(store, 10)
    assert 5 < len(read_hours(tmp_path, "ch1", 0, 1e9)) < 100


def test_a_usual_commit_writes_little_more_than_one_page(store, tmp_path):
    fill(store, 10)
    wal = tmp_path / "chillwatch.db-wal"
    before = wal.stat().st_size
    fill(store, 150, batch=1)
    assert 1 <= (wal.stat().st_size - before) / 150 / schema.PAGE_BYTES < 1.4


def test_an_alarm_is_synced_however_soon_after_the_last_sync(store, monkeypatch):
    monkeypatch.setattr("chillwatch.store.writer.SYNC_SECONDS", 1e6)
    store.commit()
    fill(store, 1, batch=2)
    assert store._file.database.execute("PRAGMA synchronous").fetchone() == (1,)
    store.add_sample("ch1", rfc3339(0), VALUES, {})
    store.add_alarm(alarm(1))
    store.commit()
    assert store._file.database.execute("PRAGMA synchronous").fetchone() == (2,)


def test_age_thins_then_drops_and_counts_both(store, tmp_path):
    store.configure(Limits(thin_after_days=1, keep_days=2), 60)
    fill(store, 5000, interval=60)
    # A span closes at the first commit after six hours, so each has 400 rows here.
    kept, counters = seqs(tmp_path), store.progress.counters
    assert kept == list(range(2005, 3201, 5)) + list(range(3201, 5001))
    assert (counters.thinned_samples, counters.dropped_samples) == (2560, 400)
    assert counters.never_delivered == 0


def test_age_spares_what_the_broker_has_not_had(store, tmp_path):
    store.configure(Limits(thin_after_days=1, keep_days=2), 60)
    fill(store, 5000, interval=60, delivered=False)
    assert len(seqs(tmp_path)) == store.progress.samples.backlog == 5000


def test_the_cap_holds_with_thinning_first_and_alarms_last(store, tmp_path):
    store.configure(Limits(max_megabytes=1), 100)
    store.add_alarm(alarm(1))
    counters = store.progress.counters
    while not counters.thinned_samples:
        fill(store, 100, delivered=False)
    assert counters.dropped_samples == 0
    for _ in range(30):
        fill(store, 1000, delivered=False)
        assert sum(file.stat().st_size for file in tmp_path.rglob("*")) <= 1e6
    kept = seqs(tmp_path)
    assert kept[0] > 1000
    assert kept[-1000:] == list(range(counters.samples - 999, counters.samples + 1))
    gone = counters.thinned_samples + counters.dropped_samples
    assert gone == counters.never_delivered == counters.samples - len(kept)
    assert store.progress.samples.backlog == len(kept)
    assert len(read_alarms(tmp_path)) == 1

    for number in range(2, 1000):
        store.add_alarm(alarm(number, "x" * 400))
        if number % 10 == 0:
            fill(store, 100)
    assert 0 < counters.dropped_alarms == 990 - len(read_alarms(tmp_path))
    assert read_alarms(tmp_path)[-1].id == "a-990"


def test_the_cap_holds_when_slow_polling_gives_every_sample_an_assessment(store, tmp_path):
    store.configure(Limits(max_megabytes=1), 900)
    nothing = dict.fromkeys(("uncertainty", "severity", "learning"))
    assessment = Assessment(**nothing, time=rfc3339(0), status="healthy", candidates=(), alarms=())
    past = PastAssessment(assessment, (Symptom("name", "x" * 150, "K", 1.0, 1.0, 0.1),) * 14)
    for number in range(700):
        store.add_assessment(store.add_sample("ch1", rfc3339(900 * number), VALUES, {}), past)
        store.commit()
        assert sum(file.stat().st_size for file in tmp_path.rglob("*")) <= 1e6
    assert 0 < store.progress.counters.dropped_assessments < 700


def test_rows_wait_in_memory_while_someone_else_holds_the_write_lock(store, tmp_path, monkeypatch):
    monkeypatch.setattr("chillwatch.store.writer.RETRY_SECONDS", 0)
    with closing(sqlite3.connect(tmp_path / "chillwatch.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        fill(store, 5010, delivered=False, batch=10_000)
        assert "locked" in store.problems[0]
        assert store.rows_after("samples", 0, 1)[0].record.seq == 11
    store.commit()
    assert seqs(tmp_path) == list(range(11, 5011))
    assert (store.progress.counters.dropped_samples, store.problems) == (10, [])


def test_a_migration_keeps_the_rows_and_its_result_is_refused_untouched_by_older_code(
    tmp_path, monkeypatch
):
    with closing(Store(tmp_path, Limits(), 10)) as store:
        fill(store, 10)

    def add_notes(database):
        database.execute("ALTER TABLE alarms ADD COLUMN note TEXT")

    def fail(database):
        database.execute("ALTER TABLE missing ADD COLUMN note TEXT")

    with monkeypatch.context() as newer:
        newer.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, add_notes, fail])
        with pytest.raises(InputError, match="missing"):
            Store(tmp_path, Limits(), 10)
        schema.MIGRATIONS.pop()
        Store(tmp_path, Limits(), 10).close()  # add_notes would fail had it not been rolled back
        assert seqs(tmp_path) == list(range(1, 11))

    def contents():
        return {file: file.read_bytes() for file in tmp_path.glob("chillwatch.db*")}

    before = contents()
    with pytest.raises(InputError, match="newer chillwatch"):
        Store(tmp_path, Limits(), 10)
    assert contents() == before
    with pytest.raises(InputError, match="newer chillwatch"):
        read_alarms(tmp_path)


def test_someone_elses_database_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "chillwatch.db")) as other:
        other.execute("CREATE TABLE recipes (name)")
    with pytest.raises(InputError, match="not a chillwatch database"):
        Store(tmp_path, Limits(), 10)


def test_the_cap_counts_baselines_and_their_copies_and_spares_the_one_in_use(store, tmp_path):
    store.configure(Limits(max_megabytes=1), 100)
    for number in range(12):
        grown = StoredBaseline.of("ch1", bytes([number]) * 80_000, rfc3339(number), "grown")
        store.chillers.add_baseline(grown)
        store.chillers.put(ChillerState(id="ch1", baseline=grown.id, revision=number), b"evidence")
        fill(store, 500)
        assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 1e6
    assert read_baselines(tmp_path, "ch1")[-1] == grown
    assert len(seqs(tmp_path)) > 1000
