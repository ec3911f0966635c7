import os
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from chillwatch.core.machine.signals import SIGNALS
from chillwatch.shipped import default_bundle
from tests.support.gateway import START, Site, stop
from tests.support.operated import command
from tests.support.simulated import fit, series

OWNER = 54321


def test_beside_a_running_daemon_it_passes_and_disturbs_nothing(site):
    subscriber = site.broker.start().subscribe()
    daemon = site.start()
    subscriber.wait("/status", lambda status: status["online"])
    report = command(site, "check")
    assert "test inference" in report
    assert "logged in" in report
    assert "logged only; needs chilled_water_entering_temp" in report
    seen = len(subscriber.seqs())
    subscriber.wait("/sample", lambda sample: sample["seq"] > seen + 5)
    assert all(status["online"] for status in subscriber.payloads("/status"))
    assert not subscriber.payloads("/check")
    assert site.log.count("connected to the broker") == 1
    stop(daemon)


def test_a_broker_that_is_down_or_refuses_fails_it(site):
    assert "FAIL  broker" in command(site, "check", code=1)
    site.broker.start("allow_anonymous false")
    assert "Not authorized" in command(site, "check", code=1)
    assert not site.state.exists()


def test_a_password_logs_in_and_is_not_shown(site):
    users = site.folder / "users"
    subprocess.run(["mosquitto_passwd", "-c", "-b", users, "plant", "hunter2"], check=True)
    site.broker.start(f"password_file {users}")
    (site.folder / "secret").write_text("hunter2")
    login = 'username = "plant"\nallow_plaintext_password = true\n'
    site.configure(mqtt=f'{login}password_file = "secret"')
    assert "hunter2" not in command(site, "check")
    site.configure(mqtt=f'{login}password_credential = "secret"')
    assert "not tried" in command(site, "check")


def test_a_damaged_bundle_or_database_is_named(site):
    site.broker.start()
    site.state.mkdir()
    (site.state / "chillwatch.db").write_bytes(b"not a database" * 100)
    assert "FAIL  disk" in command(site, "check", code=1)
    shutil.copytree(default_bundle(), site.folder / "bundle")
    (site.folder / "bundle" / "network.tflite").write_bytes(b"cut")
    site.configure(gateway='model = "bundle"')
    assert "network.tflite" in command(site, "check", code=2)


@pytest.mark.parametrize("kept_in", ["file", "database"])
def test_a_sensor_mapped_after_learning_is_not_claimed(site, kept_in):
    times, columns = series(24, 300)
    units = {name: SIGNALS[name].unit for name in columns}
    early = [name for name in columns if not name.startswith("oil_")]
    baseline = fit(times, {name: columns[name] for name in early})
    (site.folder / "ch1.json").write_bytes(baseline.encode())

    def configure(names, keys):
        head = site.chiller("ch1").partition("[chiller.signals]")[0]
        point = '{} = {{ table = "input", address = 1, unit = "{}" }}'
        lines = "\n".join(point.format(name, units[name]) for name in names)
        site.configure(tables=f"{head}{keys}\n[chiller.signals]\n{lines}")

    def claims():
        report = command(site, "check", code=1)
        return "excess_oil" in re.search("Can diagnose.*", report)[0], report

    configure(columns, "")
    assert claims()[0]
    assert "no fault is watched for until" in claims()[1]
    configure(early, 'baseline = "ch1.json"')
    assert "note  baseline" not in claims()[1]
    if kept_in == "database":
        site.simulate([(START, 0)])
    configure(columns, 'baseline = "ch1.json"' * (kept_in == "file"))
    assert not claims()[0]
    assert "still learning oil_sump_temp, oil_feed_temp" in claims()[1]


def test_an_emptied_database_fails_it(site):
    site.state.mkdir()
    (site.state / "chillwatch.db").touch()
    assert re.search(
        "FAIL  disk .*chillwatch.db: the database is empty", command(site, "check", code=1)
    )


@pytest.mark.parametrize(
    ("keys", "unit", "asked"),
    [
        ('refrigerant = "R-123"', "psig", True),
        ('refrigerant = "R-123"', "psia", False),
        ('refrigerant = "R-123"\naltitude = 0', "psig", False),
        ('refrigerant = "R-410A"', "psig", False),
    ],
)
def test_altitude_is_asked_for_where_it_matters(site, keys, unit, asked):
    head = site.chiller("ch1").partition("[chiller.signals]")[0]
    point = f'{{ table = "input", address = 1, unit = "{unit}" }}'
    site.configure(tables=f"{head}{keys}\n[chiller.signals]\nevaporator_pressure = {point}")
    assert ("set altitude" in command(site, "check", code=1)) == asked


@pytest.fixture
def service():
    """A site whose state directory is another user's, in a folder that this user can reach."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        Path(folder).chmod(0o755)
        site = Site(Path(folder), stack)
        site.config.chmod(0o644)
        site.state.mkdir(0o750)
        os.chown(site.state, OWNER, OWNER)
        yield site


def test_root_leaves_only_the_daemon_users_files(service):
    service.broker.start()
    service.break_sensor()
    daemon = service.start()
    service.wait_for_samples()
    stop(daemon)
    for words in ("status", "ack", "shelve", "export", "check", "baseline relearn"):
        command(service, *words.split())
        assert {path.stat().st_uid for path in service.state.iterdir()} == {OWNER}, words


def test_root_is_told_what_the_daemons_user_cannot_reach(service):
    service.config.chmod(0o600)
    (service.state / "chillwatch.lock").touch()
    report = command(service, "check", code=1)
    assert f"cannot read {service.config}" in report
    assert f"cannot write {service.state}/chillwatch.lock" in report
    assert os.geteuid() == 0
