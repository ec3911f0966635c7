"""Readings from a real broker."""

import json
import select
import socket
import socketserver
import threading
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from paho.mqtt.publish import single

from chillwatch.config import load_config
from chillwatch.core.errors import InputError
from chillwatch.publish.settings import MqttSettings, load_access
from chillwatch.sources.bacnet.settings import BacnetSettings
from chillwatch.sources.mqtt import payloads
from chillwatch.sources.mqtt.paths import Path, Unusable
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


def tags(*members):
    return json.dumps({"values": [dict(zip(("id", "v", "q"), m, strict=False)) for m in members]})


def test_a_tag_list_that_is_sent_on_change_is_read_by_name_and_quality(meter):
    source = meter.open(path="values[id=kW].v", quality_path="values[id=kW].q", unit="kW")
    assert meter.after(tags(("Sup", 7.1, True), ("kW", 300, True))) == 300
    assert meter.after(tags(("Sup", 7.2, False))) == 300
    assert meter.after(tags(("kW", 0, False))) == "bad_quality"
    assert source.problems() == ["bms/meter: its quality is false"]
    for quality in (True, "Good", 192, "192", 1):
        assert meter.after(tags(("kW", 0)), tags(("kW", 310, quality))) == 310
    for member in (("kW", 0), ("kW", 0, 0), ("kW", 0, 64), ("kW", 0, None), ("kW", None, "Bad")):
        assert meter.after(tags(("kW", 310, True)), tags(member)) == "bad_quality"


def test_good_qualities_can_be_listed(meter):
    meter.open(path="values[id=kW].v", quality_path="values[id=kW].q", unit="kW", good=(0,))
    assert meter.after(tags(("kW", 300, 0))) == 300
    for quality in (192, False):
        assert meter.after(tags(("kW", 300, 0)), tags(("kW", 0, quality))) == "bad_quality"


def test_a_plain_flag_counts_without_a_quality_path(meter):
    meter.open(path="values[id=kW].v", unit="kW")
    assert meter.after(tags(("kW", 0, False))) == "bad_quality"
    assert meter.after(tags(("kW", 300, 0))) == 300


@pytest.mark.parametrize(
    ("path", "whole", "later", "changed"),
    [
        (
            "values.0.v",
            tags(("kW", 300), ("Sup", 7.1)),
            tags(("kW", 310)),
            tags(("Sup", 7.2), ("kW", 300)),
        ),
        (
            "0.v",
            '[{"sensor": "kW", "v": 300, "at": "2027-01-01", "status": "ok"}]',
            '[{"sensor": "kW", "v": 310, "at": "2027-01-02", "status": "high"}]',
            '[{"sensor": "Sup", "v": 7.2}]',
        ),
        ("0", "[300, 7.1]", "[310, 7.1]", "[7.2]"),
    ],
    ids=["named", "named otherwise", "bare"],
)
def test_a_position_is_not_read_once_a_list_s_members_have_moved(
    meter, path, whole, later, changed
):
    source = meter.open(path=path, unit="kW")
    assert (meter.after(whole), meter.after(later)) == (300, 310)
    assert meter.after(changed) == meter.after(whole) == "list_moved"
    assert "=NAME] in place of .0" in source.problems()[0]


def test_times_in_quotes_in_nanoseconds_or_without_a_zone(meter):
    def age(at):
        assert meter.after('{"w": nan}', f'{{"w": 2000, "x": nan, "at": {json.dumps(at)}}}\0') == 2
        return meter.read().ages["power"]

    then = time.time() - 100
    source = meter.open(path="w", time_path="at")
    for at in (str(then), int(then * 1e6), int(then * 1e9), str(int(then * 1e9))):
        assert age(at) == pytest.approx(time.time() - then, abs=19)
    zoneless = datetime.fromtimestamp(then, ZoneInfo("Asia/Dubai")).strftime("%Y-%m-%d %H:%M:%S")
    for at, cause in ((zoneless, "set time_zone"), ("noon", '"noon", is neither Unix time')):
        assert meter.after(json.dumps({"w": 1, "at": at})) == "bad_time"
        assert cause in source.problems()[0]
    source.close()
    meter.open(path="w", time_path="at", time_zone="Asia/Dubai")
    assert age(zoneless) == pytest.approx(time.time() - then, abs=19)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ('path = "values[id=kW].v", quality_path = "values[id=kW].q", good = [0, "ok", true]', ""),
        ('path = "values[id=kW.v"', "pick a member of a list"),
        ('quality_path = "q"', "quality_path needs a path"),
        ('path = "v", good = [0]', "good needs a quality_path"),
        ('path = "v", time_path = "t", time_zone = "Mars"', "unknown time_zone"),
    ],
)
def test_the_keys_are_checked(tmp_path, keys, cause):
    (config := tmp_path / "gateway.toml").write_text(
        '[gateway]\nid = "g"\n[[chiller]]\nid = "ch1"\nlink = "mqtt"\n'
        f'signals.power = {{ topic = "t", unit = "kW", {keys} }}'
    )
    if cause:
        with pytest.raises(InputError, match=cause):
            load_config(config)
    else:
        assert load_config(config).feeds[0].signals["power"].good == (0, "ok", True)


def test_any_number_of_topics_is_read_from_a_broker_that_takes_eight_at_once(meter):
    class Strict(socketserver.BaseRequestHandler):
        """Stands before mosquitto, and hangs up on a SUBSCRIBE of more than eight filters."""

        def handle(self):
            with socket.create_connection(("127.0.0.1", meter.broker.port)) as broker:
                ends = {self.request: broker, broker: self.request}
                while data := (end := select.select(ends, [], [])[0][0]).recv(65536):
                    if data[0] == 0x82 and end is self.request and data.count(b"bms/") > 8:
                        return
                    ends[end].sendall(data)

    front = meter.stack.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Strict))
    front.daemon_threads = True
    threading.Thread(target=front.serve_forever, args=(0.01,), daemon=True).start()
    meter.stack.callback(front.shutdown)
    signals = {f"extra_{n}": MqttPoint(topic=f"bms/{n}") for n in range(25)}
    access = load_access(MqttSettings(port=front.server_address[1]))
    feeds = [MqttFeed(id="ch1", signals=signals)]
    (meter.source,) = meter.sources.open(feeds, BacnetSettings(), access, "gateway")
    meter.stack.callback(meter.source.close)
    meter.read()
    wait_for(lambda: meter.source.health().connected)
    for n in range(25):
        meter.publish(n, f"bms/{n}")
    wait_for(lambda: meter.read().values == {f"extra_{n}": n for n in range(25)})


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
        (b"7.5\0", None, 7.5),
        (b'{"a": nan, "b": -inf, "nan": "inf", "c": 2}\0', "c", 2),
        (b'{"x": nan, "say \\"nan": 2}', 'say "nan', 2),
        (b'"' + b'\\"' * 100_000, "a", "not_a_number"),
        (b'[{"id": "A.B", "v": 1}, {"id": "A.B", "v": 2}, 7]', "[id=A.B].v", 2),
        (b'{"a.b": [{"n": 30, "v": 1}, {"n": 3, "v": 2}]}', ("a.b[n=3]", "v"), 2),
        (b'{"a[0]": 1}', "a[0]", 1),
        (b'{"a": [{"id": "B", "v": 1}]}', "a[id=A].v", "no_such_path"),
    ],
    ids=range(19),
)
def test_payloads(payload, path, reading):
    try:
        value = Path(path).trail(payloads.document_of(payload))[-1]
        assert payloads.number_of(value, is_state=False) == reading
    except Unusable as unusable:
        assert unusable.args[0] == reading


def test_a_state_may_be_a_word():
    words = b"true", b"ON", b'"off"', b"0"
    states = [payloads.number_of(payloads.document_of(w), is_state=True) for w in words]
    assert states == [1, 1, 0, 0]
