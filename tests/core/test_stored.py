"""What was stored opens under code that has other features and faults, and from version 1."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
import pytest

import chillwatch
from chillwatch.core.errors import InputError
from chillwatch.core.migrations.opening import open_baseline, open_state
from chillwatch.core.records import rfc3339
from chillwatch.shipped import default_bundle
from tests.support import simulated as sim
from tests.support.simulated import DAY
from tests.support.site import Site, dead, shifted

LEAK = "refrigerant_leak"
VERSION_1 = Path(__file__).parents[1] / "formats" / "1"

ADDITIONS = {
    "intake/features.py": {
        "FEATURES = (\n": '    Feature("new", "new", "K", False, 1, CHILLED[1:]),\n',
        '        "power": power,\n': '        "new": leaving,\n',
    },
    "records.py": {"Fault = Literal[\n": '    "surge",\n'},
    "diagnosis/coverage.py": {"dict[str, int]] = {\n": '    "surge": {"new": 1},\n'},
}
GO_ON = """
import json, sys
from pathlib import Path
import numpy as np
from chillwatch.core import records
from chillwatch.core.intake import features
from chillwatch.core.machine.description import Machine
from chillwatch.core.migrations.opening import open_baseline, open_state, open_state
from chillwatch.core.monitor import Monitor
from chillwatch.core.rows import Rows
from chillwatch.model.bundle import load_bundle

assert "new" in features.NAMES and "surge" in records.FAULTS
columns = dict(np.load("rows.npz"))
times = columns.pop("times")
watcher = Monitor(
    "ch1",
    Machine(tuple(columns)),
    load_bundle(Path(sys.argv[1])),
    open_baseline(Path("baseline").read_bytes()),
    open_state(Path("state").read_bytes()),
)
judged = watcher.judge(Rows.logged(times, np.column_stack(list(columns.values()))))
print(json.dumps([(e.state, e.cause) for e in judged.events if e.state != "updated"]))
"""


def test_adding_a_feature_and_a_fault_breaks_no_baseline_state_or_bundle(tmp_path):
    package = shutil.copytree(Path(chillwatch.__file__).parent, tmp_path / "chillwatch")
    for name, additions in ADDITIONS.items():
        source = (package / "core" / name).read_text()
        for after, added in additions.items():
            assert source.count(after) == 1
            source = source.replace(after, after + added)
        (package / "core" / name).write_text(source)
    site = Site()
    site.run(48, fault=LEAK)
    (tmp_path / "baseline").write_bytes(site.monitor.baseline.encode())
    (tmp_path / "state").write_bytes(site.monitor.save())
    times, later = sim.series(120, 1800, start=site.now, fault="low_condenser_flow", onset=4 * DAY)
    np.savez(tmp_path / "rows", times=times, **later)
    done = subprocess.run(
        [sys.executable, "-c", GO_ON, default_bundle()],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [["cleared", LEAK], ["raised", "low_condenser_flow"]]


def test_a_state_that_is_cut_short_is_refused():
    site = Site()
    site.run(12, fault=LEAK)
    saved = site.monitor.save()
    for length in range(1, len(saved), len(saved) // 20):
        with pytest.raises(InputError, match="damaged"):
            open_state(saved[:length])


def upgraded(kinds, shelves=()):
    """The stored version 1 gateway, as if it had had these alarms and shelves."""
    database = f"{(VERSION_1 / 'state' / 'chillwatch.db').as_uri()}?immutable=1"
    with closing(sqlite3.connect(database, uri=True)) as connection:
        (saved,) = connection.execute("SELECT saved FROM monitors").fetchone()
    site, state = Site(), msgspec.msgpack.decode(saved)
    fault = state["alarms"]["active"]["fault"]
    other = fault | {"fault": None, "detail": {"message": "Odd.", "signals": ["discharge_temp"]}}
    alarms = {
        "fault": fault | {"fault": LEAK, "features": ["subcooling"]},
        "uncertainty": other | {"features": ["discharge_temp"]},
        "data": other | {"features": []},
    }
    state["alarms"]["active"] = {kind: alarms[kind] | {"id": kind} for kind in kinds}
    state["alarms"]["shelves"] = dict.fromkeys(shelves, site.now + 4 * DAY)
    state["data"]["distrusted"] = {"discharge_temp": "timeout"} if "data" in kinds else {}
    site.resume(site.monitor.baseline, msgspec.msgpack.encode(state))
    return site


PROBLEMS = {
    "fault": ((), {"fault": LEAK}),
    "uncertainty": ((shifted(discharge_temp=-5),), {}),
    "data": ((dead("discharge_temp"),), {}),
}


@pytest.mark.parametrize("shelved", [False, True], ids=["active", "shelved"])
@pytest.mark.parametrize("kind", PROBLEMS)
def test_a_version_1_alarm_stays_while_its_cause_does_and_then_clears(kind, shelved):
    site = upgraded([kind], [LEAK if kind == "fault" else kind] * shelved)
    (alarm,) = site.monitor.active()
    assert (alarm.alarm, alarm.kind) == (kind, kind)
    assert alarm.shelved_until == (rfc3339(site.now + 4 * DAY) if shelved else None)
    spoilers, scenario = PROBLEMS[kind]
    assert site.run(36, *spoilers, **scenario) == []
    assert site.run(120) == [("cleared", alarm.cause)]


def test_version_1_alarms_of_every_kind_at_once_all_clear_on_a_healthy_chiller():
    site = upgraded(PROBLEMS)
    assert [alarm.alarm for alarm in site.monitor.active()] == list(PROBLEMS)
    site.run(144)
    assert site.causes == []


def test_a_leftover_version_1_shelf_holds_only_if_it_names_its_cause():
    site = upgraded([], [LEAK, "data", "uncertainty"])
    assert [shelf.cause for shelf in site.assessment.shelves] == [LEAK]
    assert site.run(12, fault=LEAK) == []
    assert site.run(3, dead()) == [("raised", "link")]


def test_a_version_1_baseline_survives_being_stored_again():
    old = open_baseline((VERSION_1 / "baseline.json").read_bytes())
    assert open_baseline(old.encode()) == old
