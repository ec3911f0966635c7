"""BACnet devices as they are found on site."""

import ast
import math
import random
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

import chillwatch
from chillwatch.config import load_config
from chillwatch.core.errors import InputError
from chillwatch.publish.settings import MqttSettings, load_access
from chillwatch.sources.bacnet.settings import (
    BacnetDevice,
    BacnetPoint,
    BacnetSettings,
    ObjectId,
    Station,
)
from chillwatch.sources.opening import Sources
from tests.support.bacnet import READ_MANY, READ_ONE, FakeStation, analog, flags, instances_in
from tests.support.modbus import wait_for

# isort: split
from bacpypes3 import apdu as pdus
from bacpypes3.primitivedata import CharacterString, Real, Unsigned

from chillwatch.sources.bacnet import wire
from chillwatch.sources.bacnet.source import REPLAN_SECONDS
from chillwatch_tools.simulate.bacnet_device import encoded, error

TEMP = "chilled_water_leaving_temp"
SHORT = 0.15
TWENTY = {f"extra_{n}": n for n in range(20)}


def extras(instances):
    return {f"extra_{n}": {"object": f"analog-input,{n}"} for n in instances}


class Rig:
    def __init__(self, stack):
        self.stack, self.fake, self.sources = stack, stack.enter_context(FakeStation()), Sources()
        stack.callback(self.sources.close)

    def open(self, signals=None, link=None, timeout=10, **settings):
        points = {k: BacnetPoint(**keys) for k, keys in (signals or extras(range(20))).items()}
        feed = BacnetDevice(id="ch1", link=link or self.fake.link, timeout=timeout, signals=points)
        settings = BacnetSettings(**{"address": "127.0.0.1:0"} | settings)
        (self.source,) = self.sources.open([feed], settings, load_access(MqttSettings()), "id")
        return self

    def poll(self, now=0):
        """Values and reasons together."""
        self.fake.received.clear()
        readings = self.source.read(self.source.feeds[0], now)
        self.source.end_cycle()
        return readings.values | readings.reasons

    def refuse(self, when, answer):
        usual = self.fake.device.respond
        self.fake.respond = lambda apdu, _: answer(apdu) if when(apdu) else usual(apdu)


@pytest.fixture
def rig():
    with ExitStack() as stack:
        yield Rig(stack)


def is_multiple(apdu):
    return apdu.apduService == READ_MANY


def error_for(apdu):
    refusal = pdus.ErrorPDU(apdu.apduService, apdu.apduInvokeID)
    refusal.put_data(error("object", "unknown-object"))
    return refusal


def free_udp_port():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        return udp.getsockname()[1]


def test_fourteen_points_are_one_request_and_its_reply_fits_an_mstp_frame(rig):
    rig.fake.device.longest_reply = 480
    assert rig.open(extras(range(14))).poll() == {f"extra_{n}": n for n in range(14)}
    assert len(rig.fake.received) == 1


def test_values_are_converted_and_sentinels_and_text_are_not_values(rig):
    objects = rig.fake.device.objects
    rig.fake.input(1).update(analog(44.06, "degrees-fahrenheit"))
    rig.fake.input(2).update(analog(327.67))
    rig.fake.input(3).update(analog(float("nan")))
    rig.fake.input(4)["present-value"] = encoded(CharacterString("4"))
    rig.fake.input(5).update(analog(1234.7))
    objects[ObjectId("multi-state-value", 1)] = {"present-value": encoded(Unsigned(3))}
    signals = extras([2, 3, 4, 5, 99]) | {
        TEMP: {"object": "AI 1", "unit": "degF"},
        "running": {"object": "multiStateValue:1", "on": (2, 3)},
    }
    signals["extra_2"]["invalid"] = (327.67,)
    assert rig.open(signals).poll() == {
        TEMP: 6.7,
        "running": 1,
        "extra_2": "sentinel",
        "extra_3": "not_finite",
        "extra_4": "not_a_number",
        "extra_5": 1234.7,
        "extra_99": "unknown_object",
    }


def test_a_device_without_segmentation_is_read_in_smaller_pieces(rig):
    rig.fake.device.longest_reply = 128
    assert rig.open().poll() == rig.poll() == TWENTY
    assert len(rig.fake.received) == 6
    rig.fake.device.longest_reply = 1476
    assert rig.poll(REPLAN_SECONDS) == TWENTY
    assert len(rig.fake.received) == 2


@pytest.mark.parametrize(
    "answer",
    [
        lambda apdu: pdus.RejectPDU(apdu.apduInvokeID, "unrecognized-service"),
        error_for,
        lambda _: None,
    ],
    ids=["rejected", "an error", "ignored"],
)
def test_a_device_without_multiple_reads_is_read_point_by_point(rig, answer):
    rig.refuse(is_multiple, answer)
    rig.fake.input(2)["status-flags"] = flags(fault=1)
    rig.open(extras([1, 2, 3]), timeout=SHORT)
    assert rig.poll() == rig.poll() == {"extra_1": 1, "extra_2": "fault_flag", "extra_3": 3}
    assert len(rig.fake.received) == 6  # the units are known by now


@pytest.mark.parametrize(
    ("answer", "reason"), [(error_for, "unknown_object"), (lambda _: None, "timeout")]
)
def test_an_object_that_spoils_a_read_costs_only_itself(rig, answer, reason):
    rig.refuse(lambda apdu: 7 in instances_in(apdu), answer)
    assert rig.open(timeout=SHORT / 2 if reason == "timeout" else 10).poll() == TWENTY | {
        "extra_7": reason
    }
    assert rig.source.health().connected
    waited = rig.source.health().timeouts
    rig.poll()
    assert rig.source.health().timeouts - waited <= 2


def test_flags_void_a_plausible_value(rig):
    for n, flag in enumerate(("in_alarm", "fault", "overridden", "out_of_service")):
        rig.fake.input(n)["status-flags"] = flags(**{flag: 1})
    del rig.fake.input(4)["status-flags"]
    readings = rig.open(extras(range(5))).poll()
    assert [readings[f"extra_{n}"] for n in range(5)] == [
        *(0, "fault_flag", "overridden", "out_of_service", 4)
    ]


@pytest.mark.parametrize(
    ("signal", "keys", "stated", "reading"),
    [
        (TEMP, {"unit": "degC"}, None, 5),
        (TEMP, {"unit": "degC"}, "no-units", 5),
        (TEMP, {"unit": "degC"}, "degrees-fahrenheit", "wrong_unit"),
        (TEMP, {"unit": "degC"}, "degrees-kelvin", "wrong_unit"),
        (TEMP, {"unit": "degC", "check_unit": False}, "degrees-fahrenheit", 5),
        ("subcooling", {"unit": "degC"}, "delta-degrees-kelvin", 5),
        ("subcooling", {"unit": "K"}, "delta-degrees-fahrenheit", "wrong_unit"),
        (TEMP, {"unit": "degF"}, "delta-degrees-fahrenheit", "wrong_unit"),
        (TEMP, {"unit": "K"}, "delta-degrees-kelvin", "wrong_unit"),
        ("power", {"unit": "kW"}, "kilowatt-hours", "wrong_unit"),
        ("chilled_water_flow", {"unit": "L/s"}, "liters-per-minute", "wrong_unit"),
        ("chilled_water_flow", {"unit": "L/s", "scale": 0.0167}, "liters-per-minute", 0.0835),
        ("evaporator_pressure", {"unit": "kPa"}, "pascals", "wrong_unit"),
        ("evaporator_pressure", {"unit": "kPa", "scale": 0.001}, "pascals", 0.005),
        ("evaporator_pressure", {"unit": "kPag"}, "kilopascals", 106.325),
        ("evaporator_pressure", {"unit": "bar"}, "bars", 500),
    ],
)
def test_units_are_held_against_the_config(rig, signal, keys, stated, reading):
    rig.fake.input(5).update(analog(5, stated or "no-units"))
    if not stated:
        del rig.fake.input(5)["units"]
    assert rig.open({signal: {"object": "ai,5", **keys}}).poll() == {signal: reading}
    assert (str(stated) in str(rig.source.health().last_error or "")) == (reading == "wrong_unit")


def test_units_that_are_switched_at_the_panel_are_noticed_at_once(rig):
    assert rig.open({TEMP: {"object": "ai,5", "unit": "degC"}}).poll() == {TEMP: 5}
    rig.fake.input(5).update(analog(41, "degrees-fahrenheit"))
    assert rig.poll() == {TEMP: "wrong_unit"}


def test_a_silent_device_costs_one_timeout_a_poll_and_a_lost_datagram_nothing(rig):
    rig.open(timeout=SHORT)
    rig.refuse(lambda _: len(rig.fake.received) == 1, lambda _: None)
    assert rig.poll() == TWENTY
    rig.fake.respond = lambda *_: None
    assert set(rig.poll().values()) == set(rig.poll().values()) == {"timeout"}
    health = rig.source.health()
    assert (len(rig.fake.received), health.connected, health.silent) == (1, False, ("ch1",))
    rig.fake.respond = rig.fake.device.respond
    assert rig.poll() == TWENTY


def test_late_crossed_and_foreign_replies_give_no_wrong_value(rig):
    rig.open(extras([1, 2]), timeout=SHORT)
    rig.fake.input(1).update(analog(-1))
    held = []
    rig.fake.on_wire = lambda _d, reply, _s: held.append(reply) or []
    rig.poll()
    rig.fake.input(1).update(analog(1))
    stranger = rig.stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))

    def crossed(_datagram, reply, sender):
        stranger.sendto(held[0][:7] + reply[7:8] + held[0][8:], sender)  # with our invoke id
        return [held[0], reply]

    rig.fake.on_wire = crossed
    assert rig.poll() == {"extra_1": 1, "extra_2": 2}
    assert rig.source.health().discarded == 3  # the two late ones, and the stranger's read


def test_a_reply_about_another_object_is_rejected(rig):
    one, two = (bytes.fromhex(f"0c0000000{n}") for n in (1, 2))
    rig.fake.on_wire = lambda _d, reply, _s: [reply.replace(one, two)]
    assert rig.open(extras([1, 3])).poll() == {"extra_1": "bad_reply", "extra_3": 3}
    assert rig.source.health().rejected


def test_damaged_replies_never_raise(rig):
    replies = []
    rig.fake.on_wire = lambda _d, reply, _s: replies.append(reply) or [reply]
    rig.open({TEMP: {"object": "ai,5", "unit": "degC"}} | extras([99])).poll()
    chance, readings = random.Random(0), set()

    class Mangling:
        def ask(self, _station, _question, _timeout):
            frame = bytearray(replies[0][: chance.choice([99, 99, chance.randrange(6, 50)])])
            frame[2:4] = len(frame).to_bytes(2)
            for _ in range(chance.randrange(3)):
                frame[chance.randrange(len(frame))] = chance.randrange(256)
            return getattr(wire.parse(bytes(frame), ("127.0.0.1", 1)), "content", b"")

    rig.source._reader._port = Mangling()
    for poll in range(1000):
        readings.add(rig.poll(poll * REPLAN_SECONDS)[TEMP])
    assert {5, "bad_reply"} <= readings


def test_a_taken_port_is_an_error_at_once_and_the_old_one_stays_open(rig):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as other:
        other.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)  # as BACnet programs do
        other.bind(("127.0.0.1", 0))
        taken = "{}:{}".format(*other.getsockname())
        rig.open()
        with pytest.raises(InputError, match=r"bacnet\.address: UDP port \d+ .* already in use"):
            rig.open(address=taken)
        assert rig.poll() == TWENTY
        rig.sources = Sources(beside_daemon=True)
        rig.stack.callback(rig.sources.close)
        assert rig.open(address=taken).poll() == TWENTY


def test_a_device_that_answers_only_one_port_is_reached_by_the_setting(rig):
    port = free_udp_port()
    rig.fake.on_wire = lambda _d, reply, sender: [reply] * (sender[1] == port)
    assert set(rig.open(timeout=SHORT).poll().values()) == {"timeout"}
    assert rig.open(address=f"127.0.0.1:{port}").poll() == TWENTY


def test_an_mstp_device_is_reached_through_its_router_with_no_broadcast(rig):
    rig.fake.respond = lambda apdu, at: rig.fake.device.respond(apdu) if str(at) == "5:12" else None
    assert rig.open(link=f"{rig.fake.link}?network=5&mac=12").poll() == TWENTY
    assert {frame[:2] + frame[4:11] for frame in rig.fake.received} == {
        bytes.fromhex("810a 0124 0005 01 0c ff")
    }
    neighbour = bytes.fromhex("0005 01 0c"), bytes.fromhex("0005 01 0d")
    rig.fake.on_wire = lambda _d, reply, _s: [reply.replace(*neighbour, 1)]
    assert set(rig.open(link=rig.source.name, timeout=SHORT).poll().values()) == {"timeout"}
    rig.fake.on_wire = lambda *_: [bytes.fromhex("810a000a 0180 03 01 0006")]
    assert set(rig.open(link=f"{rig.fake.link}?network=6&mac=1").poll().values()) == {"no_route"}


def ignore_any_device(rig):
    """As devices from before 2004 do. Returns a list: while it has members, each costs a reply."""
    losses = []
    rig.refuse(
        lambda apdu: instances_in(apdu) == [4_194_303] or (losses and losses.pop()), lambda _: None
    )
    return losses


@pytest.mark.parametrize("lost_first", [True, False])
def test_a_device_that_ignores_the_wildcard_instance_survives_losses(rig, lost_first):
    losses = ignore_any_device(rig)
    rig.open(timeout=SHORT)
    assert lost_first or rig.poll() == TWENTY
    losses.append(True)
    assert rig.poll() == TWENTY
    for outage in range(3, 6):
        losses += [True] * outage
        while losses:
            assert set(rig.poll().values()) == {"timeout"}
        assert rig.poll() == TWENTY


def from_another_port(rig, fake):
    other = rig.stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    other.bind(("127.0.0.1", 0))
    usual = fake.on_wire

    def on_wire(datagram, reply, sender):
        for each in usual(datagram, reply, sender):
            other.sendto(each, sender)
        return []

    fake.on_wire = on_wire
    return "bacnet://{}:{}".format(*other.getsockname())


def reframed(reply, header):
    """With another network header in place of its own."""
    body = bytes.fromhex(header) + reply[10 if reply[5] & 8 else 6 :]
    return [b"\x81\x0a" + (len(body) + 4).to_bytes(2) + body]


def behind_router(rig):
    rig.fake.respond = lambda apdu, _: rig.fake.device.respond(apdu)
    return f"{rig.fake.link}?network=5&mac=12"


@pytest.mark.parametrize(
    ("routed", "other_port", "network_added"),
    [(False, True, False), (True, True, False), (False, False, True), (False, True, True)],
)
def test_a_reply_from_elsewhere_is_read_if_it_can_be_nobody_else_s(
    rig, routed, other_port, network_added
):
    if network_added:
        rig.fake.on_wire = lambda _d, reply, _s: reframed(reply, "0108 0005 01 0c")
    if other_port:
        from_another_port(rig, rig.fake)
    assert rig.open(link=routed and behind_router(rig), timeout=2 * SHORT).poll() == TWENTY
    rig.source._reader.timeout = 600  # only the first reply waits for a better one
    assert (rig.poll(), len(rig.fake.received)) == (TWENTY, 2)


def test_a_device_s_own_first_reply_wins_over_one_from_another_port(rig):
    stranger = rig.stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))

    def overtaken(_datagram, reply, sender):
        stranger.sendto(reply.replace(*(encoded(Real(n)) for n in (1, -1))), sender)
        return [reply]

    rig.fake.on_wire = overtaken
    assert rig.open(extras([1])).poll() == {"extra_1": 1}
    assert rig.source.health().discarded == 1


def expect_named(rig, words):
    assert set(rig.poll().values()) == {"timeout"}
    wait_for(
        lambda: set(rig.poll().values()) == {"timeout"} and words in rig.source.health().last_error
    )
    assert rig.source.health().discarded


def test_a_routed_question_that_the_router_answers_as_itself_is_named_and_not_read(rig):
    rig.fake.on_wire = lambda _d, reply, _s: reframed(reply, "0100")
    rig.open(link=behind_router(rig), timeout=SHORT)
    expect_named(rig, f'set link = "{rig.fake.link}"')
    assert rig.open().poll() == TWENTY


def test_a_reply_from_another_port_is_not_read_where_two_devices_share_the_address(rig):
    assert rig.open(link=rig.stack.enter_context(FakeStation()).link).poll() == TWENTY
    elsewhere = from_another_port(rig, rig.fake)
    rig.open(timeout=SHORT)
    expect_named(rig, f'set link = "{elsewhere}"')


def test_a_late_reply_is_named_with_the_timeout_that_mends_it(rig):
    held = [None]  # each reply is let go only by the next request
    rig.fake.on_wire = lambda _d, reply, _s: filter(None, [held.append(reply) or held.pop(0)])
    rig.open(timeout=SHORT)
    expect_named(rig, "s; set timeout = ")


def test_a_reply_after_two_and_a_half_seconds_is_within_the_usual_timeout(rig, tmp_path):
    (config := tmp_path / "gateway.toml").write_text(
        '[gateway]\nid = "g"\n[[chiller]]\nid = "ch1"\nlink = "bacnet://127.0.0.1"\n'
        'signals.running.object = "bi,1"'
    )
    rig.fake.on_wire = lambda _d, reply, _s: time.sleep(2.5) or [reply]
    rig.open(extras([1]), timeout=load_config(config).feeds[0].timeout)
    wait_for(lambda: rig.poll() == {"extra_1": 1}, 60)  # a loaded machine may miss the margin


@pytest.mark.parametrize(
    ("busy", "who"),
    [
        (
            lambda reply: reframed(reply[:10] + bytes([0x71, reply[11], 9]), "0108 0005 01 0c"),
            "device",
        ),
        (lambda _: [bytes.fromhex("810a000a 0180 03 02 0005")], "router"),
        (lambda _: [bytes.fromhex("810a0009 0180 04 0005")], "router"),
        (lambda _: [bytes.fromhex("810a0007 0180 04")], "router"),
    ],
    ids=["out of resources", "rejected as busy", "busy to one network", "busy to all"],
)
def test_a_busy_device_or_router_is_given_a_pause_and_keeps_its_whole_reads(
    rig, monkeypatch, busy, who
):
    until = None

    def on_wire(_datagram, reply, _sender):
        nonlocal until
        now = time.monotonic()
        until = now + 0.2 if until is None else until
        return busy(reply) if now < until else [reply]

    rig.fake.on_wire = on_wire
    assert rig.open(link=behind_router(rig)).poll() == TWENTY
    assert len(rig.fake.received) in (3, 4)
    monkeypatch.setattr("chillwatch.sources.bacnet.reader.BUSY_PAUSES", (0.001,))
    until = math.inf
    assert set(rig.poll().values()) == {"busy"}
    assert rig.source.health().last_error == f"the {who} keeps saying that it is busy"
    until = 0
    assert (rig.poll(), rig.poll(), len(rig.fake.received)) == (TWENTY, TWENTY, 2)


def test_a_device_that_never_has_the_resources_for_a_whole_read_gets_smaller_ones(rig, monkeypatch):
    monkeypatch.setattr("chillwatch.sources.bacnet.reader.BUSY_PAUSES", (0.001,))
    rig.refuse(
        lambda apdu: len(instances_in(apdu)) > 7,
        lambda apdu: pdus.AbortPDU(True, apdu.apduInvokeID, "out-of-resources"),
    )
    assert (rig.open().poll(), rig.poll(), len(rig.fake.received)) == (TWENTY, TWENTY, 3)


def test_a_state_that_means_no_contact_is_not_stopped(rig):
    state = rig.fake.device.objects[ObjectId("multi-state-value", 1)] = {}
    rig.open({"running": {"object": "msv,1", "on": (5, 6), "invalid": (7,)}})
    for number, reading in ((1, 0), (5, 1), (7, "sentinel")):
        state["present-value"] = encoded(Unsigned(number))
        assert rig.poll() == {"running": reading}


def test_a_bbmd_registration_is_renewed_and_its_loss_reported(rig):
    bbmd = rig.stack.enter_context(FakeStation())
    bbmd.on_wire = lambda *_: [bytes.fromhex("8100 0006 0030")]
    assert rig.open(bbmd=bbmd.place, bbmd_ttl=1).poll() == TWENTY
    wait_for(lambda: "refuses" in str(rig.source.health().last_error))
    bbmd.on_wire = lambda *_: [bytes.fromhex("8100 0006 0000")]
    wait_for(lambda: rig.source.health().last_error is None)
    assert set(bbmd.received) == {bytes.fromhex("8105 0006 0001")}


def test_no_service_but_a_read_can_be_framed():
    framed = set()
    for service in range(256):
        try:
            frame = wire.question_frame(Station("127.0.0.1"), wire.Question((), service, b""), 0)
        except ValueError:
            continue
        framed.add(frame[9])
    assert framed == {READ_ONE, READ_MANY}


def test_nothing_in_the_gateway_can_build_or_send_another_request():
    """Only wire.py has the library, and of it only these requests. Only its frames are sent."""
    root, imported, sent = Path(chillwatch.__file__).parent, {}, set()
    sending = re.compile("_?send|_broadcast")
    for path in root.rglob("*.py"):
        text = path.read_text()
        for node in (
            ast.walk(ast.parse(text)) if "bacpypes3" in text or "bacnet" in path.parts else ()
        ):
            if isinstance(node, ast.Import):
                assert not any("bacpypes3" in alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and "bacpypes3" in node.module:
                assert path.name == "wire.py"
                imported[node.module] = {alias.name for alias in node.names}
            elif isinstance(node, ast.Call) and sending.match(getattr(node.func, "attr", "")):
                sent.add((path.name, ast.unparse(node.args[0]).partition("(")[0]))
    layers = "apdu basetypes ipv4.bvll npdu pdu primitivedata"
    assert set(imported) == {f"bacpypes3.{name}" for name in layers.split()}
    assert {name for name in imported["bacpypes3.apdu"] if not name.endswith("PDU")} == {
        *("ReadPropertyRequest", "ReadPropertyMultipleRequest", "WhoIsRequest", "IAmRequest")
    }
    frames = (
        "frame",
        "[frame]",
        "wire.question_frame",
        "wire.who_is_frame",
        "wire.registration_frame",
    )
    assert {what for where, what in sent if where != "reader.py"} == set(frames)


def test_the_gateway_answers_no_request_of_any_service(rig):
    rig.open().poll()
    for service in range(40):
        for apdu in (bytes([0, 5, service, service]), bytes([0x10, service])):
            body = b"\x01\x04" + apdu + bytes.fromhex("0c00000001 1955 3e 4400000000 3f")
            rig.fake.socket.sendto(
                b"\x81\x0a" + (len(body) + 4).to_bytes(2) + body, rig.fake.sender
            )
    for _ in range(2):  # the port takes datagrams in order, so those have been dealt with
        received = list(rig.fake.received)
        assert rig.poll() == TWENTY
        assert [frame[6] >> 4 == 0 and frame[9] for frame in received] == [READ_MANY] * 2


def test_bacpypes3_is_loaded_only_for_a_bacnet_link_and_is_asked_for_if_missing(tmp_path, rig):
    config = tmp_path / "gateway.toml"
    chiller = '[gateway]\nid = "g"\n[bacnet]\naddress = "127.0.0.1:0"\n[[chiller]]\nid = "ch1"\n'
    script = f"""
import sys
from pathlib import Path
from chillwatch.cli import main
from chillwatch.daemon.gateway import Gateway
config = Path({str(config)!r})
config.write_text({chiller!r} + 'link = "tcp://127.0.0.1:1"\\nprofile = "trane-rthd-pic"')
Gateway(config)
print([n for n in sys.modules if n.startswith("bacpypes3") or n.endswith("mqtt.source")])
sys.modules["bacpypes3"] = None
config.write_text({chiller!r} + 'link = "{rig.fake.link}"\\nsignals.running.object = "ai,1"')
main(["probe", "--config", str(config)], standalone_mode=False)
del sys.modules["bacpypes3"]
main(["probe", "--config", str(config)], standalone_mode=False)
print("bacpypes3.apdu" in sys.modules, "bacpypes3.app" in sys.modules)
import bacpypes3
bacpypes3.pdu.Address, bacpypes3.app.Application
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    lines = result.stdout.splitlines()
    assert (result.returncode, lines[0], lines[-1]) == (0, "[]", "True False"), result.stderr
    assert "pip install '.[bacnet]'" in result.stderr
