import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from chillwatch.core.alarms.actions import Shelve
from chillwatch.core.records import Day, Entry, rfc3339
from chillwatch.store import reader
from chillwatch.store.history import Past
from chillwatch.store.records import Limits
from chillwatch.store.requests import Request, UseBaseline, submit
from chillwatch.store.schema import visit
from chillwatch.store.writer import Store
from tests.support.assessments import read_assessments

VERSION_1 = Path(__file__).parents[1] / "formats/1/state"
DAY = 86_400


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path, Limits(), 10)) as store:
        yield store


def test_every_signal_gets_a_column_even_if_two_differ_only_in_case(store, tmp_path):
    values = {"A.power": 1.0, "a.power": 2.0, "b-2.suction_temp": None, "extra_valve": 4.0}
    store.add_sample("ch1", rfc3339(0), values, {"b-2.suction_temp": "timeout"})
    store.commit()
    assert next(reader.read_samples(tmp_path, "ch1")).values == values
    assert reader.read_signals(tmp_path, "ch1", 0, 1) == list(values)
    assert store.rows_after("samples", 0, 1)[0].record.values == values
    with closing(sqlite3.connect(tmp_path / "chillwatch.db")) as plain:
        assert plain.execute('SELECT "A.power", extra_valve FROM samples').fetchall() == [(1, 4)]


def test_the_last_totals_of_a_day_stand_and_a_year_is_small(store, tmp_path):
    numbers = dict.fromkeys(Day.__struct_fields__[1:], 1234.567)
    days = [Day(date=rfc3339(number * DAY)[:10], **numbers) for number in range(365)]
    store.put_day("ch1", msgspec.structs.replace(days[0], kwh=None))
    store.commit()
    before = store.disk().used_bytes
    for day in days:
        store.put_day("ch1", day)
    store.commit()
    assert store.disk().used_bytes - before < 200_000
    assert reader.read_days(tmp_path, "ch1") == days
    assert reader.read_days(tmp_path, "ch1", "1970-01-02", "1970-01-03") == days[1:3]
    assert reader.read_days(tmp_path, "ch2") == []


def test_the_service_log_is_read_in_the_order_of_the_work(store, tmp_path):
    entries = [Entry(chiller="ch1", time=rfc3339(t), kind="note", text="'; --") for t in (9, 1)]
    for entry in entries:
        store.add_entry(entry)
    store.commit()
    assert reader.read_log(tmp_path, "ch1") == entries[::-1]
    assert reader.read_log(tmp_path, "ch2") == []


def statuses(state):
    with visit(state) as database:
        return Past(database, "ch1").statuses(0, 2e9).tolist()


def everything(state):
    overview = reader.read_overview(state)
    assert [len(each.machine.signals) for each in overview.chillers] == [14, 14]
    return (
        overview.chillers,
        list(reader.read_samples(state, "ch1")),
        list(read_assessments(state, "ch1")),
        reader.read_alarms(state),
        reader.read_baselines(state, "ch1"),
        statuses(state),
        reader.read_days(state, "ch1") + reader.read_log(state),
    )


def test_version_1_reads_the_same_before_and_after_its_migration(tmp_path):
    state = shutil.copytree(VERSION_1, tmp_path / "state")
    before = everything(state)
    assert all(before[:-1])
    assert (state / "chillwatch.db").read_bytes() == (VERSION_1 / "chillwatch.db").read_bytes()
    Store(state, Limits(), 10).close()
    assert everything(state) == before


def test_requests_that_wait_in_version_1_survive_its_migration(tmp_path):
    state = shutil.copytree(VERSION_1, tmp_path / "state")
    with closing(sqlite3.connect(state / "chillwatch.db")) as old, old:
        request = '{"type":"shelve","chiller":"ch1","alarm":"c99a","until":5.0}'
        old.execute("INSERT INTO requests (request) VALUES (?)", (request,))
    newer = Request("ch2", UseBaseline("675d"))
    submit(state, newer)
    with closing(Store(state, Limits(), 10)) as store:
        assert store.open_requests() == [(2, Request("ch1", Shelve("c99a", 5.0))), (3, newer)]
        assert "chillwatch/simulated/ch2/assessment" in store.progress.retained


@pytest.mark.parametrize("left", ["stopped", "killed", "version 1"])
def test_a_read_only_folder_is_read_whole(store, tmp_path, left):
    for wall in range(72):
        store.add_sample("ch1", rfc3339(wall), {"power": 1.0}, {})
    store.commit()
    if left == "stopped":
        store._file.database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    copy = tmp_path / "copy"
    copy.mkdir()
    for name in ("chillwatch.db", "chillwatch.db-wal")[: 1 + (left == "killed")]:
        shutil.copy((VERSION_1 if left == "version 1" else tmp_path) / name, copy)
        (copy / name).chmod(0o444)
    copy.chmod(0o555)
    code = (
        "import pathlib, sys; from chillwatch.store.reader import read_samples; "
        "print(len(list(read_samples(pathlib.Path(sys.argv[1]), 'ch1'))))"
    )
    # Root writes anywhere until it gives that right up.
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    files = set(copy.iterdir())
    assert subprocess.check_output([*unprivileged, sys.executable, "-c", code, copy]) == b"72\n"
    assert set(copy.iterdir()) == files
