"""Reloading, systemd, operators' requests and the choice of baseline."""

import json
import shutil
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest

from chillwatch.core.alarms.actions import Acknowledge, Relearn, Shelve
from chillwatch.core.baseline.from_logs import fit_baseline
from chillwatch.core.machine.description import Machine
from chillwatch.core.rows import Rows
from chillwatch.daemon.clock import SimulatedClock
from chillwatch.daemon.gateway import Gateway
from chillwatch.shipped import default_bundle
from chillwatch.sources.modbus.link import Link
from chillwatch.store.reader import read_alarms, read_baselines, read_overview
from chillwatch.store.records import StoredBaseline
from chillwatch.store.requests import Request, UseBaseline, add_baseline, submit
from chillwatch_tools.simulate.scenario import Scenario
from chillwatch_tools.simulate.server import Server
from tests.support.assessments import read_assessments
from tests.support.gateway import moments, stop

HOUR = 3600


def test_sighup_takes_a_good_config_and_survives_a_bad_one(site):
    subscriber = site.broker.start().subscribe()
    site.break_sensor()
    daemon = site.start()
    subscriber.wait("/ch1/alarm")
    site.configure(gateway="pol_interval = 1")
    daemon.send_signal(signal.SIGHUP)
    status = subscriber.wait("/status", lambda status: status["problems"])
    assert "unknown key 'pol_interval'; did you mean 'poll_interval'" in status["problems"][0]
    site.wait_for_samples()

    site.configure(chillers=2)
    daemon.send_signal(signal.SIGHUP)
    subscriber.wait("/ch2/alarm")
    stop(daemon)
    assert not subscriber.wait("/status", lambda status: not status["online"])["problems"]
    assert subscriber.seqs() == list(range(1, len(subscriber.seqs()) + 1))
    assert site.rows("SELECT chiller, state FROM alarms") == [("ch1", "raised"), ("ch2", "raised")]


def test_a_reload_under_a_new_id_takes_the_old_one_offline(site):
    subscriber = site.broker.start().subscribe()
    daemon = site.start()
    subscriber.wait("/sample")
    site.config.write_text(site.config.read_text().replace('"plant"', '"north"'))
    daemon.send_signal(signal.SIGHUP)
    subscriber.wait("chillwatch/plant/status", lambda status: not status["online"])
    assert subscriber.wait("chillwatch/north/status")["online"]
    assert subscriber.wait("chillwatch/north/ch1/sample")["seq"] > 1


def truncate(bundle):
    network = next(bundle.glob("*.tflite"))
    network.write_bytes(network.read_bytes()[:1000])


def mismatch(bundle):
    network = next(bundle.glob("*.tflite"))
    network.write_bytes(network.read_bytes()[::-1])


def make_too_new(bundle):
    manifest = bundle / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))


@pytest.mark.parametrize("damage", [truncate, mismatch, make_too_new])
def test_a_bad_bundle_is_refused_on_reload_and_at_start(site, damage):
    bundle = shutil.copytree(default_bundle(), site.folder / "bundle")
    site.configure(gateway='model = "bundle"')
    daemon = site.start()
    site.wait_for_samples()
    digest = site.status.model_digest
    damage(bundle)
    daemon.send_signal(signal.SIGHUP)
    site.wait_for_problem(f"reload refused, running on as before: {bundle}")
    site.wait_for_samples()
    assert site.status.model_digest == digest
    stop(daemon)
    assert site.start().wait(30) == 2
    assert f"Error: {bundle}" in site.log
    assert "Traceback" not in site.log


def test_two_daemons_cannot_share_a_state_directory(site):
    first = site.start()
    site.wait_for_samples()
    assert site.start().wait(30) == 2
    assert f"already in use by another chillwatch (process {first.pid})" in site.log
    assert read_overview(site.state).running
    first.kill()
    first.wait()
    assert not read_overview(site.state).snapshot.status.online


def test_ready_without_peers_and_watchdog_pings_stop_only_for_a_wedge(site, monkeypatch):
    address = f"chillwatch-test-{site.broker.port}"
    systemd = site.stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(f"\0{address}")
    systemd.settimeout(20)
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{address}")
    monkeypatch.setenv("WATCHDOG_USEC", "150000")
    site.device.stop()
    free = threading.Event()
    free.set()

    poll = Link.poll

    def wedging_poll(link, device, now):
        if not free.is_set():
            link.worst_seconds = 0.05
            free.wait()
        return poll(link, device, now)

    monkeypatch.setattr(Link, "poll", wedging_poll)

    def hear(words):
        while words not in systemd.recv(4096).decode():
            pass

    gateway = Gateway(site.config)
    running = site.stack.enter_context(ThreadPoolExecutor()).submit(gateway.run)
    site.stack.callback(gateway.stop)
    site.stack.callback(free.set)
    hear("READY=1")
    for _ in range(10):
        hear("WATCHDOG=1")
    free.clear()
    hear("polling is stuck")
    systemd.settimeout(0.5)
    with pytest.raises(TimeoutError):
        hear("WATCHDOG=1")
    systemd.settimeout(20)
    free.set()
    hear("WATCHDOG=1")
    gateway.stop()
    hear("STOPPING=1")
    running.result()


def test_requests_are_met_between_polls_or_at_the_next_start_and_are_published(site):
    site.break_sensor()
    site.simulate(moments(3))
    (raised,) = read_alarms(site.state)
    assert submit(site.state, Request("ch1", Acknowledge(raised.alarm))) is None
    assert read_overview(site.state).open_requests == 1

    site.configure(interval=3600)
    subscriber = site.broker.start().subscribe()
    daemon = site.start()
    assert (
        subscriber.wait("/alarm", lambda e: e["state"] == "acknowledged")["alarm"] == raised.alarm
    )
    subscriber.wait("/sample", lambda sample: sample["seq"] == 4)
    assert submit(site.state, Request("ch1", Shelve(raised.alarm, time.time() + HOUR))).done
    until = subscriber.wait("/alarm", lambda event: event["state"] == "shelved")["shelved_until"]
    subscriber.wait("/assessment", lambda each: each["alarms"][0]["shelved_until"] == until)
    assert "no active alarm 'x'" in submit(site.state, Request("ch1", Acknowledge("x"))).message
    assert "did you mean 'ch1'" in submit(site.state, Request("ch11", Relearn())).message
    assert "no baseline" in submit(site.state, Request("ch1", UseBaseline("x"))).message
    daemon.kill()
    daemon.wait()
    (alarm,) = read_overview(site.state).chillers[0].alarms
    assert (alarm.alarm, alarm.shelved_until) == (raised.alarm, until)
    assert site.count() == 4


class Plant:
    """A simulated chiller, watched for a while at a time by a daemon that is then stopped."""

    def __init__(self, site, scenario, baseline):
        self.site, self.scenario, self.now = site, scenario, scenario.start
        server = site.stack.enter_context(Server([scenario], lambda: self.now))
        tables = server.chiller_tables([baseline]).replace("unit = 1", "unit = 1\ntimeout = 30")
        site.configure(interval=scenario.interval, tables=tables)

    def watch(self, hours=0):
        def times():
            for number in range(max(int(hours * HOUR / self.scenario.interval), 1)):
                self.now += self.scenario.interval
                yield self.now, number * self.scenario.interval

        self.site.simulate(times())
        return read_overview(self.site.state).chillers[0]


@cache
def fitted(seed):
    scenario = Scenario(interval=300, seed=seed)
    times, values = scenario.arrays(14 * 24 * HOUR)
    return fit_baseline(Machine(scenario.signals), [[Rows.logged(times, values)]]).encode()


def test_of_the_file_and_a_refit_the_later_wins_and_every_baseline_is_kept(site):
    file = site.folder / "ch1.json"
    file.write_bytes(fitted(1))
    plant = Plant(site, Scenario(interval=300), "ch1.json")
    first = plant.watch().baseline

    refit = StoredBaseline.of("ch1", fitted(2), "2027-01-01T00:00:00Z", "refit")
    add_baseline(site.state, refit)
    submit(site.state, Request("ch1", UseBaseline(refit.id)))
    assert plant.watch().baseline == refit.id
    file.write_text(json.dumps(json.loads(file.read_text()), indent=4))
    assert plant.watch().baseline == refit.id  # the same baseline, saved another way

    file.write_bytes(fitted(3))
    assert plant.watch().baseline not in (first, refit.id)
    submit(site.state, Request("ch1", Relearn()))
    plant.watch()
    assert plant.watch().assessment.status == "learning"
    submit(site.state, Request("ch1", UseBaseline(first)))
    assert plant.watch().baseline == first
    origins = [baseline.origin for baseline in read_baselines(site.state, "ch1")]
    assert origins == ["file", "refit", "file"]


def test_learning_evidence_and_a_fault_alarm_all_survive_restarts(site):
    scenario = Scenario(interval=600, fault="low_condenser_flow", onset=17 * 24 * HOUR)
    plant = Plant(site, scenario, None)
    assert 0.3 < plant.watch(8 * 24).assessment.learning < 1
    assert plant.watch(9 * 24).running_seconds > 24 * HOUR
    assert [baseline.origin for baseline in read_baselines(site.state, "ch1")] == ["learned"]
    assert not read_alarms(site.state)
    for _ in range(3):
        state = plant.watch(8)
    assert [alarm.fault for alarm in state.alarms] == ["low_condenser_flow"]
    assert [each.fault for each in read_alarms(site.state) if each.state == "raised"].count(
        "low_condenser_flow"
    ) == 1
    history = list(read_assessments(site.state, "ch1", since=scenario.start + 16 * 24 * HOUR))
    assert {"healthy", "fault"} <= {past.assessment.status for past in history}
    assert history[-1].symptoms


def test_a_reload_that_changes_nothing_does_not_interrupt_the_diagnosis(site):
    (site.folder / "ch1.json").write_bytes(fitted(1))
    plant = Plant(site, Scenario(interval=300), "ch1.json")

    def times():
        for number in range(60):
            plant.now += 300
            if number == 57:
                gateway.reload()
            yield plant.now, number * 300

    gateway = Gateway(site.config, SimulatedClock(times()))
    gateway.run(0)
    assert read_overview(site.state).chillers[0].assessment.status == "healthy"
