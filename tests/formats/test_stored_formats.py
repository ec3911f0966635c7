"""What a released version stored must open whole. Add a folder for a new format; change none.

Each folder holds a simulated site, stopped after six hours without a broker: ch1 has a baseline and
an acknowledged leak alarm, and ch2 is learning. The bundle is that release's. From
version 2, ch1 also has a note. `snapshot.py` makes a folder.
"""

import json
import shutil
from pathlib import Path

import pytest

from chillwatch.core.machine.description import Machine
from chillwatch.core.migrations.opening import open_baseline
from chillwatch.core.monitor import Monitor
from chillwatch.daemon.clock import SimulatedClock
from chillwatch.daemon.gateway import Gateway
from chillwatch.model.bundle import load_bundle
from chillwatch.store import reader
from chillwatch_tools.simulate import Scenario, Server
from tests.support import simulated as sim
from tests.support.assessments import read_assessments
from tests.support.broker import Broker, free_port
from tests.support.modbus import wait_for

LEAK = "refrigerant_leak"
INTERVAL, STORED_POLLS = 300, 72
CHILLERS = [Scenario(interval=INTERVAL, fault=LEAK, severity=75), Scenario(interval=INTERVAL)]

pytestmark = pytest.mark.parametrize(
    "stored", sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda folder: folder.name
)


def poll(folder, port, numbers, parting_seconds):
    times = [CHILLERS[0].start + INTERVAL * number for number in numbers]
    clock = SimulatedClock((time, time) for time in times)
    with Server(CHILLERS, lambda: clock.read()[0]) as server:
        config = server.gateway_config(["baseline.json", None], port, INTERVAL)
        (folder / "gateway.toml").write_text(config)
        Gateway(folder / "gateway.toml", clock).run(parting_seconds)


def test_a_bundle_and_a_baseline_still_diagnose(stored):
    baseline = open_baseline((stored / "baseline.json").read_bytes())
    monitor = Monitor("ch1", Machine(sim.SIGNALS), load_bundle(stored / "bundle"), baseline)
    judged = sim.feed(monitor, *sim.series(16, fault=LEAK, onset=8 * sim.HOUR))
    assert "healthy" in sim.statuses(judged)
    assert sim.story(judged) == [("fault", "raised", LEAK)]


def test_a_gateway_takes_up_where_the_database_left_off(stored, tmp_path):
    state = shutil.copytree(stored, tmp_path / "site") / "state"
    with Broker(tmp_path) as broker:
        subscriber = broker.start().subscribe()
        poll(state.parent, broker.port, range(STORED_POLLS, STORED_POLLS + 2), 20)
        wait_for(lambda: len(subscriber.payloads("ch2/sample")) >= STORED_POLLS + 2)
        sent = subscriber.payloads("ch1/sample"), subscriber.payloads("ch1/alarm")

    assert [sample["seq"] for sample in sent[0]] == list(range(1, STORED_POLLS + 3))
    assert sent[1] == json.loads((stored / "events.json").read_text())
    overview = reader.read_overview(state)
    leaking, learning = overview.chillers
    assert [(alarm.fault, alarm.acknowledged) for alarm in leaking.alarms] == [(LEAK, True)]
    assert leaking.running_seconds > 5 * sim.HOUR
    assert learning.assessment.learning >= 5 / (14 * 24)
    assert [each.id for each in reader.read_baselines(state, "ch1")] == [leaking.baseline]
    assert any(past.symptoms for past in read_assessments(state, "ch1"))
    notes = [entry.text for entry in reader.read_log(state, "ch1") if entry.kind == "note"]
    assert notes == ["leak search ordered"] * (stored.name != "1")
    assert reader.read_days(state, "ch1")
    assert overview.snapshot.status.problems == ()


def test_it_is_read_whole_before_any_daemon_has_upgraded_it(stored, tmp_path):
    state, later = shutil.copytree(stored, tmp_path / "site") / "state", stored.name != "1"
    assert reader.read_alarms(state) and reader.read_baselines(state, "ch1")
    assert bool(reader.read_log(state)) == bool(reader.read_days(state, "ch1")) == later
    assert bool(reader.read_hours(state, "ch1", 0, 4e9)) == (stored.name >= "4")


def test_recovery_copies_stand_in_for_the_database(stored, tmp_path):
    if stored.name == "1":
        pytest.skip("version 1 kept none")
    state = shutil.copytree(stored, tmp_path / "site") / "state"
    (state / "chillwatch.db").unlink()
    poll(state.parent, free_port(), [STORED_POLLS], 0)
    leaking, _ = reader.read_overview(state).chillers
    assert [(alarm.fault, alarm.acknowledged) for alarm in leaking.alarms] == [(LEAK, True)]
