import csv
import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

from tests.support.broker import Broker, free_port


def tools(*arguments, code=0):
    command = [sys.executable, "-m", "chillwatch_tools", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == code, result.stderr
    assert "Traceback" not in result.stderr
    return result


def essentials(events):
    """Ids include the gateway's, and Modbus rounds readings to float32."""
    return [(each["time"], each["kind"], each["state"], each["fault"]) for each in events]


def test_the_plant_shows_a_fault_with_its_cost_and_a_repair_with_its_saving(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = tools("demo")
    assert "simulated" in result.stderr
    told = " ".join(result.stdout.split())
    assert told.index("healthy") < told.index("ch1 alarm RAISED refrigerant_leak, severity")
    assert re.search(r"ch1 still has refrigerant_leak, which wastes [\d,]+ EUR", told)
    assert "ch2 alarm CLEARED condenser_fouling in circuit B" in told
    assert re.search(r"ch2's repair saved [5-7]\.\d% of its power", told)  # truly 6.1%
    assert "ch3 alarm" not in told
    assert "2,520 sample messages" in told
    page = (tmp_path / "chillwatch-demo.html").read_text()
    assert page.index("Main centrifugal") < page.index("Daytime screw")
    assert "Cleaned the coil" in page


def test_a_real_run_raises_over_modbus_and_mosquitto_what_replay_raises(real_data, tmp_path):
    folder = real_data / "rp1043"
    with (folder / "runs.csv").open() as file:
        healthy = [
            folder / run["file"] for run in csv.DictReader(file) if run["role"] == "baseline"
        ]
    columns, baseline = ("--columns", folder / "columns-full.toml"), tmp_path / "baseline.json"
    tools("baseline", *healthy, *columns, "--out", baseline)
    judged = (next(folder.rglob("rl30.xls")), *columns, "--baseline", baseline, "--json")
    with Broker(tmp_path).start() as broker:
        subscriber = broker.subscribe()
        where = ("--broker", f"127.0.0.1:{broker.port}", "--state-dir", tmp_path / "state")
        printed = tools("demo", "--log", *judged, *where).stdout
        subscriber.wait("/status", lambda status: not status["online"])
    events = subscriber.payloads("/alarm")
    assert events == [json.loads(line) for line in printed.splitlines()]
    replayed = map(json.loads, tools("replay", *judged).stdout.splitlines())
    assert essentials(events) == essentials(replayed)
    with closing(sqlite3.connect(tmp_path / "state" / "chillwatch.db")) as database:
        assert [row[0] for row in database.execute("SELECT id FROM alarms")] == [
            event["id"] for event in events
        ]
        assert [row[0] for row in database.execute("SELECT seq FROM samples")] == subscriber.seqs()
    assert len(subscriber.seqs()) > 5000
    (raised,) = (e for e in events if (e["kind"], e["state"]) == ("fault", "raised"))
    assert raised["fault"] == raised["candidates"][0]["fault"] == "refrigerant_leak"
    assert 0 <= raised["uncertainty"] <= 1
    assert raised["severity"]["low"] <= raised["severity"]["mean"] <= raised["severity"]["high"]


def test_bad_input_is_named(tmp_path):
    database = tmp_path / "chillwatch.db"
    database.touch()
    assert "go together" in tools("demo", "--log", database, code=2).stderr
    assert "HOST:PORT" in tools("demo", "--broker", "mqtt://x:y", code=2).stderr
    assert "already holds a database" in tools("demo", "--state-dir", tmp_path, code=2).stderr
    assert "only an .html" in tools("demo", "--out", database, code=2).stderr
    nobody = f"127.0.0.1:{free_port()}"
    assert (
        f"cannot reach the broker at {nobody}" in tools("demo", "--broker", nobody, code=2).stderr
    )
