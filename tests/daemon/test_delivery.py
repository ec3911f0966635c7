"""What reaches a subscriber, through outages and kills."""

import gc
import random
import signal
import sys
from datetime import datetime
from pathlib import Path

import pytest

from tests.support.gateway import moments, stop
from tests.support.modbus import FakeDevice, wait_for


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_topics_and_payloads_then_a_clean_stop(site, protocol):
    site.configure(mqtt=f'protocol = "{protocol}"')
    subscriber = site.broker.start().subscribe()
    daemon = site.start()
    sample = subscriber.wait("chillwatch/plant/ch1/sample")
    assert datetime.fromisoformat(sample.pop("time")).tzname() == "UTC"
    values = {"power": 150, "oil_sump_temp": 48}
    assert sample == {"schema": 1, "seq": 1, "values": values, "quality": {}}
    assert subscriber.wait("/ch1/assessment")["status"] == "too_few_sensors"
    status = subscriber.wait("chillwatch/plant/status")
    assert status["online"]
    assert {"schema", "version", "model", "backlog", "counters"} <= status.keys()
    site.break_sensor()
    alarm = subscriber.wait("/ch1/alarm")
    assert (alarm["kind"], alarm["state"], alarm["fault"]) == ("data", "raised", None)
    assert site.rows("SELECT id, kind FROM alarms") == [(alarm["id"], "data")]
    stop(daemon)
    assert subscriber.wait("/status", lambda status: not status["online"])["backlog"] == 0
    assert subscriber.seqs() == list(range(1, site.count() + 1))
    assert ("(p5," if protocol == "5" else "(p2,") in (site.folder / "mosquitto.log").read_text()

    late = site.broker.subscribe()
    assert not late.wait("/status")["online"]
    assert late.wait("/assessment")["alarms"][0]["alarm"] == alarm["alarm"]
    assert len(late.received) == 2  # no sample and no alarm is retained


def test_a_dead_device_gives_nulls_and_a_killed_daemon_leaves_its_will(site):
    subscriber = site.broker.start().subscribe()
    daemon = site.start()
    subscriber.wait("/sample")
    site.device.stop()
    alarm = subscriber.wait("/alarm")
    # An alarm is published ahead of its sample, which a kill could cut off.
    subscriber.wait("/sample", lambda sample: sample["time"] == alarm["time"])
    daemon.kill()
    subscriber.wait("/status", lambda status: not status["online"])
    samples = subscriber.payloads("/sample")
    after = [sample for sample in samples if sample["quality"]]
    assert after == samples[-len(after) :]
    for sample in after:
        assert sample["values"] == {"power": None, "oil_sump_temp": None}
        assert sample["quality"].keys() == sample["values"].keys()
    assert alarm["time"] == after[2]["time"]


def test_a_week_without_a_broker_costs_no_memory_and_is_delivered_alarms_first(site):
    week, blocks = 7 * 24 * 12, []

    def story():
        for number, moment in enumerate(moments(week, interval=300)):
            site.break_sensor(1000 < number < 1100)
            if number in (1200, week - 1):
                gc.collect()
                site.device.asked.clear()
                blocks.append(sys.getallocatedblocks())
            yield moment

    site.configure(interval=300)
    site.simulate(story())
    assert blocks[1] - blocks[0] < 1000  # a sample kept in memory is ten blocks
    assert site.status.backlog == week + 2

    subscriber = site.broker.start().subscribe()
    site.simulate(moments(1, 300, start=week), parting_seconds=60)
    subscriber.wait("/status", lambda status: not status["online"])
    assert subscriber.seqs() == list(range(1, week + 2))
    kinds = [each.topic.rpartition("/")[2] for each in subscriber.received]
    assert [kind for kind in kinds if kind != "status"][:2] == ["alarm", "alarm"]
    broken = subscriber.payloads("/sample")[1050]
    assert broken["values"] == {"power": 150, "oil_sump_temp": None}
    assert broken["quality"] == {"oil_sump_temp": "sentinel"}
    assert site.status.backlog == 0


def test_a_broker_that_appears_later_gets_everything_in_order(site):
    site.configure(chillers=3)
    daemon = site.start()
    site.wait_for_samples(60)
    daemon.send_signal(signal.SIGSTOP)  # so that the subscriber is there first
    subscriber = site.broker.start().subscribe()
    daemon.send_signal(signal.SIGCONT)
    subscriber.wait("/ch3/sample", lambda sample: sample["seq"] > 20)
    stop(daemon)
    subscriber.wait("/status", lambda status: not status["online"])
    for chiller, last in site.rows("SELECT chiller, max(seq) FROM samples GROUP BY chiller"):
        assert subscriber.seqs(chiller) == list(range(1, last + 1))


def test_kills_lose_nothing_committed_and_raise_no_alarm_twice(site):
    chance = random.Random(16)
    subscriber = site.broker.start().subscribe()
    site.break_sensor()
    for frozen in (False, True, False):
        site.broker.process.send_signal(signal.SIGSTOP if frozen else signal.SIGCONT)
        daemon = site.start()
        site.wait_for_samples(chance.randint(4, 15))
        daemon.kill()
        daemon.wait()
    daemon = site.start()
    site.wait_for_samples()
    last = site.count()
    subscriber.wait("/sample", lambda sample: sample["seq"] >= last)
    stop(daemon)
    stored = dict(site.rows("SELECT seq, time FROM samples"))
    assert list(stored) == list(range(1, site.count() + 1))
    wait_for(lambda: set(subscriber.seqs()) == stored.keys())
    assert all(stored[each["seq"]] == each["time"] for each in subscriber.payloads("/sample"))
    ((event, alarm),) = site.rows("SELECT id, alarm FROM alarms")
    assert {each["id"] for each in subscriber.payloads("/alarm")} == {event}
    assert subscriber.payloads("/assessment")[-1]["alarms"][0]["alarm"] == alarm
    assert site.rows("PRAGMA integrity_check") == [("ok",)]


def test_a_silent_link_holds_back_no_other(site):
    silent = site.stack.enter_context(FakeDevice()).listen()
    silent.behave = lambda asked, body: None
    tables = site.chiller("ch1") + site.chiller("mute", link=silent.link, timeout=60)
    site.configure(tables=tables)
    daemon = site.start()
    site.wait_for_samples(30)
    assert site.rows("SELECT DISTINCT chiller FROM samples") == [("ch1",)]
    stop(daemon)
    assert site.status.counters.missed_polls >= 29


def test_it_listens_on_no_port_and_obeys_no_message(site):
    subscriber = site.broker.start(general="log_type all").subscribe()
    daemon = site.start()
    subscriber.wait("/sample")
    ours = {str(link.readlink()) for link in Path(f"/proc/{daemon.pid}/fd").iterdir()}
    tables = [table for table in map(Path, ("/proc/net/tcp", "/proc/net/tcp6")) if table.exists()]
    sockets = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    states = [fields[3] for fields in sockets if f"socket:[{fields[9]}]" in ours]
    assert states == ["01", "01"]  # established: the device and the broker
    assert "SUBSCRIBE from chillwatch" not in (site.folder / "mosquitto.log").read_text()
