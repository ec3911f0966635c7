"""Readings from a real broker."""

import json
import time
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest
from paho.mqtt.publish import single

from chillwatch.publish.settings import MqttSettings, load_access
from chillwatch.sources.bacnet.settings import BacnetSettings
from chillwatch.sources.mqtt import payloads
from chillwatch.sources.mqtt.settings import MqttFeed, MqttPoint
from chillwatch.sources.opening import Sources
from tests.support.broker import Broker
from tests.support.modbus import wait_for


class Meter:
    def __init__(self, stack, broker):
        self.stack, self.broker, self.sources = stack, broker, Sources()

    def open(self, protocol="5", **keys):
        signals = {
            "power": MqttPoint(**{"topic": "bms/meter", "unit": "W"} | keys),
            "extra_mark": MqttPoint(topic="bms/mark"),
        }
        access = load_access(MqttSettings(port=self.broker.port, protocol=protocol))
        feed = MqttFeed(id="ch1", signals=signals)
        (self.source,) = self.sources.open([feed], BacnetSettings(), access, "gateway")
        self.stack.callback(self.source.close)
        self.read()
        return self.source

    def read(self):
        return self.source.read(self.source.feeds[0], 0)

    def power(self):
        readings = self.read()
        return (readings.values | readings.reasons)["power"]

    def publish(self, payload, topic="bms/meter", retain=False):
        single(topic, payload, 1, retain, "127.0.0.1", self.broker.open_port)

    def after(self, *messages):
        """The reading once these have been through."""
        wait_for(lambda: self.source.health().connected)
        for message in messages:
            self.publish(message)
        self.publish(mark := time.monotonic_ns() % 10**9, "bms/mark")
        wait_for(lambda: self.read().values.get("extra_mark") == mark)
        return self.power()


@pytest.fixture
def meter(tmp_path):
    with ExitStack() as stack:
        yield Meter(stack, stack.enter_context(Broker(tmp_path)).start())


@pytest.fixture
def later(monkeypatch):
    """Moves on the clock by which messages age."""

    def later(seconds):
        class Clock:
            time = time.time

            def monotonic():
                return time.monotonic() + seconds

        monkeypatch.setattr("chillwatch.sources.mqtt.source.time", Clock)

    return later


def test_a_value_holds_with_its_age_until_max_age(meter, later):
    source = meter.open(path="active.total", max_age=120)
    assert meter.after() == "pending"
    assert meter.after('{"active": {"total": 181500}}', '{"volts": 400}') == 181.5
    later(100)
    assert meter.read().ages["power"] == pytest.approx(100, abs=19)
    later(121)
    assert meter.power() == "no_such_path"
    assert meter.after('{"active": {"total": 1000}}') == 1
    later(500)
    assert (meter.power(), source.health().silent) == ("stale", ("ch1",))
    assert "bms/meter: no value newer than max_age" in source.health().last_error


def test_a_retained_value_of_unknown_age_is_never_a_reading(meter, later):
    meter.publish("5000", retain=True)
    source = meter.open()
    assert meter.after() == "pending"
    assert "only a retained message" in source.health().last_error
    later(301)
    assert meter.power() == "retained"
    meter.publish("6000", retain=True)
    assert meter.after() == 6


def test_a_message_that_carries_its_time_is_as_old_as_that(meter):
    def message(at):
        return json.dumps({"w": 2000, "at": at})

    meter.publish(message(datetime.fromtimestamp(time.time() - 100, UTC).isoformat()), retain=True)
    meter.open(path="w", time_path="at")
    assert (meter.after(), meter.read().ages["power"]) == (2, pytest.approx(100, abs=19))
    assert meter.after(message(1000 * (time.time() - 400))) == "stale"
    assert meter.after(message(time.time() + 3600)) == "bad_time"
    assert meter.after(message("2027-01-01T10:00:00")) == "bad_time"


@pytest.mark.parametrize(("protocol", "after_huge"), [("5", 1), ("3.1.1", "too_large")])
def test_text_and_huge_payloads_do_no_harm(meter, protocol, after_huge):
    meter.open(protocol)
    assert meter.after("1000", "unavailable") == "not_a_number"
    assert meter.after("1000", "9" * 3_000_000) == after_huge
    assert meter.after("NaN") == "not_finite"
    assert meter.after(" 2e3\r\n") == 2


def test_a_lost_broker_is_named_and_a_reload_keeps_what_was_heard(meter, later):
    source = meter.open()
    assert meter.after("1000") == 1
    assert meter.open() is source
    meter.broker.stop()
    wait_for(lambda: not source.health().connected)
    assert meter.power() == 1
    later(301)
    assert meter.power() == "no_connection"
    assert meter.open("3.1.1") is not source


@pytest.mark.parametrize(
    ("payload", "path", "reading"),
    [
        (b'\xef\xbb\xbf{"a": [1, {"b": "7.5"}]}', "a.1.b", 7.5),
        (b'{"a.b": 3}', ("a.b",), 3),
        (b'{"a": [1]}', "a.1", "no_such_path"),
        (b'{"a": null}', "a", "not_a_number"),
        (b'{"a": true}', "a", "not_a_number"),
        (b'{"a": 1}', None, "not_a_number"),
        (b'{"a": 1}', "__class__", "no_such_path"),
        (b"12,5", None, "not_a_number"),
        (b"", None, "not_a_number"),
        (b"\xff\x00", "a", "not_a_number"),
        (b"[" * 100_000, "0", "not_a_number"),
    ],
    ids=range(11),
)
def test_payloads(payload, path, reading):
    try:
        assert payloads.number_at(payloads.document_of(payload), path, is_state=False) == reading
    except payloads.Unusable as unusable:
        assert unusable.args == (reading,)


def test_a_state_may_be_a_word():
    words = b"true", b"ON", b'"off"', b"0"
    states = [payloads.number_at(payloads.document_of(w), None, is_state=True) for w in words]
    assert states == [1, 1, 0, 0]
