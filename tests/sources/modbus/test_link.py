"""What happens on site, on real sockets and pseudo-terminals."""

import logging
import shutil
import struct
import subprocess
import threading
import time

import pytest

from chillwatch.core.errors import InputError
from chillwatch.sources.modbus.link import open_links
from chillwatch.sources.modbus.points import Point
from chillwatch_tools.bench.fuzz import crc
from tests.support.modbus import (
    SHORT,
    FakeDevice,
    clock,
    device_at,
    fake_device,
    linked,
    only,
    recovers,
    refusal,
    wait_for,
)


def test_every_table_is_read_and_nothing_is_written(fake):
    signals = {
        "power": Point(table="input", address=20, type="uint32", unit="W"),
        "subcooling": Point(table="holding", address=18, unit="degF"),
        "running": Point(table="coil", address=3),
        "motor_current": Point(table="discrete", address=4, unit="A"),
    }
    device = device_at(fake.link, [], signals=signals)
    with linked(device) as link:
        assert link.poll(device, 0) == [1310.741, 10.0, 1.0, 0.0]
    assert sorted(asked.function for asked in fake.asked) == [1, 2, 3, 4]


@pytest.mark.parametrize("lateness", [1.5, 2.5])
@pytest.mark.parametrize("late_replies", [1, 2])
def test_a_late_reply_is_never_given_to_another_signal(fake, lateness, late_replies):
    def behave(asked, body):
        if len(fake.asked) <= late_replies:
            time.sleep(lateness * SHORT)
        return body

    fake.behave = behave
    device = device_at(fake.link, [10, 20, 30], timeout=SHORT)
    with linked(device) as link:
        assert link.poll(device, 0) == ["timeout"] * 3
        recovers(link, device, [10, 20, 30])
        recovers(link, device, [10, 20, 30])


@only("tcp")
def test_a_late_tcp_reply_on_a_shared_connection_is_discarded(fake):
    release = threading.Event()
    fake.behave = lambda asked, body: release.wait(20) and body
    slow, other = device_at(fake.link, [10], timeout=SHORT), device_at(fake.link, [20], id="ch2")
    with linked(slow, other) as link:
        assert link.poll(slow, 0) == ["timeout"]
        release.set()
        assert link.poll(other, 0) == [20]
        assert (link.health().discarded, fake.connections) == (1, 1)


@only("rtu+tcp")
def test_a_converter_that_hands_a_late_reply_to_the_next_connection(fake):
    held = []

    def on_wire(frame):
        held.append(frame)
        if len(held) == 2:
            yield held[0]
            time.sleep(0.01)
        if len(held) > 1:
            yield frame

    fake.on_wire = on_wire
    device = device_at(fake.link, [10, 20], timeout=SHORT)
    with linked(device) as link:
        recovers(link, device, [10, 20])
    assert fake.connections > 1


@pytest.mark.parametrize(
    "spoil",
    [
        lambda body: b"\x09" + body[1:],
        lambda body: body[:1] + b"\x04" + body[2:],
        lambda body: body[:2] + b"\x02" + body[3:5],
        lambda body: body[:2] + b"\x06" + body[3:] + b"\0\0",
    ],
    ids=["unit", "function", "too few", "too many"],
)
def test_a_wrong_reply_is_rejected_and_counted(fake, spoil):
    fake.behave = lambda asked, body: spoil(body)
    device = device_at(fake.link, [10, 11], timeout=SHORT)
    with linked(device) as link:
        wait_for(lambda: link.poll(device, next(clock)) != ["timeout"] * 2)
        assert link.health().rejected == 1
        assert link.poll(device, next(clock)) in (["bad_reply"] * 2, ["timeout"] * 2)
        fake.behave = lambda asked, body: body
        recovers(link, device, [10, 11])


def test_a_reply_may_come_byte_by_byte(fake):
    def on_wire(frame):
        for byte in frame:
            time.sleep(0.002)
            yield bytes([byte])

    fake.on_wire = on_wire
    device = device_at(fake.link, [10, 11])
    with linked(device) as link:
        assert link.poll(device, 0) == [10, 11]


@only("serial")
def test_an_echo_and_noise_before_the_reply_are_skipped(fake):
    request = bytes([1, 3, 0, 10, 0, 1])
    fake.on_wire = lambda frame: [request + crc(request), b"\0\xff", frame]
    device = device_at(fake.link, [10])
    with linked(device) as link:
        assert link.poll(device, 0) == [10]


@only("tcp", "serial")
def test_a_line_that_never_falls_quiet_does_not_hold_the_poll(fake):
    stop = threading.Event()
    stale_frame = bytes([0xEE, 0xEE, 0, 0, 0, 3, 9, 0x83, 2])
    fake.on_wire = lambda frame: iter(lambda: stop.wait(0.001) or stale_frame, True)
    device = device_at(fake.link, [10], timeout=SHORT)
    with linked(device) as link:
        for _ in range(2):
            assert link.poll(device, next(clock)) in (["timeout"], ["bad_reply"])
        stop.set()


@only("tcp")
@pytest.mark.parametrize(("max_gap", "reads"), [(0, [(10, 2), (13, 1)]), (1, [(10, 4)])])
def test_gaps_are_bridged_only_on_request(fake, max_gap, reads):
    fake.registers = {10: 10, 11: 11, 13: 13}
    device = device_at(fake.link, [10, 11, 13], max_gap=max_gap)
    with linked(device) as link:
        assert link.poll(device, 0) == [10, 11, 13]
    assert [asked[2:] for asked in fake.asked][: len(reads)] == reads
    assert max_gap or len(fake.asked) == 2


def test_one_refused_register_costs_only_its_signal_and_is_tried_again(fake):
    fake.registers = {10: 10, 11: 11, 12: 12}
    device = device_at(fake.link, [10, 11, 12])
    with linked(device) as link:
        assert link.poll(device, 0) == [10, 11, 12]
        del fake.registers[11]
        assert link.poll(device, 10) == [10, "illegal_address", 12]
        assert link.poll(device, 15) == [10, "illegal_address", 12]
        fake.registers[11] = 11
        assert link.poll(device, 20) == [10, 11, 12]
        fake.asked.clear()
        assert link.poll(device, 1000) == [10, 11, 12]
    assert len(fake.asked) == 1


@only("tcp", "serial")
def test_an_address_met_with_silence_hides_no_other(fake):
    fake.behave = lambda asked, body: None if asked.start == 10 else body
    device = device_at(fake.link, [10, 20, 30], timeout=SHORT)
    with linked(device) as link:
        recovers(link, device, ["timeout", 20, 30])


@only("tcp")
@pytest.mark.parametrize(
    ("code", "reason"), [(4, "device_failure"), (5, "device_busy"), (99, "device_exception")]
)
def test_stale_data_exceptions_give_no_value(fake, code, reason):
    device = device_at(fake.link, [10, 11], timeout=0.3)
    with linked(device) as link:
        recovers(link, device, [10, 11])
        fake.behave = lambda asked, body: refusal(asked, code)
        assert link.poll(device, next(clock)) == [reason] * 2
    assert {asked.count for asked in fake.asked} == {2}


def test_byte_orders_and_sentinels_over_the_wire(fake):
    fake.registers = {0: 0x0000, 1: 0xC148, 2: 0x8000, 3: 0x7FC0, 4: 0}
    signals = {
        "suction_temp": Point(table="input", address=0, type="float32", order="CDAB", unit="degC"),
        "subcooling": Point(table="input", address=2, unit="K"),
        "power": Point(table="input", address=3, type="float32", unit="kW"),
    }
    device = device_at(fake.link, [], signals=signals)
    with linked(device) as link:
        assert link.poll(device, 0) == [-12.5, "sentinel", "not_finite"]


@only("tcp", "rtu+tcp")
@pytest.mark.parametrize("closing", [False, True])
def test_three_units_share_a_converter_that_allows_one_client(fake, closing):
    fake.one_client = True
    devices = [
        device_at(fake.link, [10 * n], id=f"ch{n}", unit=n, close_between_polls=closing)
        for n in (1, 2, 3)
    ]
    with linked(*devices) as link:
        for now in range(3):
            assert [link.poll(device, now) for device in devices] == [[10], [20], [30]]
            link.end_cycle()
            wait_for(lambda: len(fake.clients) == (not closing))
    assert (fake.connections, fake.turned_away) == (3 if closing else 1, 0)


def test_a_silent_unit_backs_off_and_the_others_keep_their_rate(fake):
    fake.behave = lambda asked, body: None if asked.unit == 2 else body
    devices = [
        device_at(fake.link, [n, 50], id=f"ch{n}", unit=n, timeout=0.05 if n == 2 else 5)
        for n in (1, 2, 3)
    ]
    with linked(*devices) as link:
        for cycle in range(60):
            readings = [link.poll(device, cycle * 0.05) for device in devices]
            assert readings == [[1, 50], ["timeout"] * 2, [3, 50]]
        assert 3 < sum(asked.unit == 2 for asked in fake.asked) < 8
        assert (link.health().connected, link.health().silent) == (True, ("ch2",))
        assert link.health().connections == 1
        fake.behave = lambda asked, body: body
        recovers(link, devices[1], [2, 50])


@only("tcp", "rtu+tcp")
def test_a_socket_that_stays_open_and_silent_is_closed_and_replaced(fake):
    fake.behave = lambda asked, body: None
    device = device_at(fake.link, [10], timeout=SHORT)
    with linked(device) as link:
        assert link.poll(device, 0) == ["timeout"]
        wait_for(lambda: fake.connections == 1 and not fake.clients)
        fake.behave = lambda asked, body: body
        recovers(link, device, [10])


@only("tcp", "rtu+tcp")
@pytest.mark.parametrize("reset", [False, True])
def test_a_closed_or_reset_socket_is_replaced_within_the_poll(fake, reset, caplog):
    device = device_at(fake.link, [10, 20], timeout=1)
    with linked(device) as link:
        assert link.poll(device, 0) == [10, 20]
        fake.drop_clients(reset)
        wait_for(lambda: not fake.clients)
        assert link.poll(device, 1) == [10, 20]
    assert fake.connections == 2
    assert len(fake.asked) == 4
    assert not caplog.records


@only("tcp")
@pytest.mark.parametrize(
    ("quirk", "setting"),
    [("deaf_after_connecting", "connect_pause"), ("deaf_after_replying", "request_pause")],
)
def test_pauses_suit_a_device_that_needs_them(fake, quirk, setting):
    setattr(fake, quirk, 0.2)
    hasty = device_at(fake.link, [10, 20], timeout=SHORT)
    with linked(hasty) as link:
        assert "timeout" in link.poll(hasty, 0)
    patient = device_at(fake.link, [10, 20], **{setting: 0.5})
    with linked(patient) as link:
        assert link.poll(patient, 0) == [10, 20]


def test_a_serial_adapter_may_be_absent_at_start_and_replugged(tmp_path):
    device = device_at(f"serial://{tmp_path}/ttyUSB0?baud=9600", [10], timeout=SHORT)
    with linked(device) as link:
        for _ in range(2):
            assert link.poll(device, next(clock)) == ["no_connection"]
            assert "No such file" in link.health().last_error
            with fake_device("serial", tmp_path):
                recovers(link, device, [10])


@only("serial")
def test_a_serial_port_is_ours_alone_and_can_be_opened_again(fake):
    device = device_at(fake.link, [10])
    with linked(device) as first, linked(device) as second:
        assert first.poll(device, 0) == [10]
        assert second.poll(device, 0) == ["no_connection"]
        first.close()
        assert second.poll(device, 100) == [10]


def test_a_dead_device_gives_no_old_value_and_is_logged_once(caplog):
    caplog.set_level(logging.INFO)
    with FakeDevice().listen() as fake:
        device = device_at(fake.link, [10, 20])
        with linked(device) as link:
            assert link.poll(device, 0) == [10, 20]
            fake.stop()
            for now in range(1, 20):
                assert link.poll(device, now) == ["no_connection"] * 2
            assert not link.health().connected
            fake.listen(fake.port)
            assert link.poll(device, 100) == [10, 20]
            assert link.health().connected
    assert [record.levelname for record in caplog.records] == ["INFO", "WARNING", "INFO", "INFO"]


def test_links_are_shared_by_endpoint_and_conflicts_are_refused():
    links = ["tcp://plc", "tcp://PLC:502", "tcp://plc:503", "serial:///dev/x?baud=9600"]
    devices = [device_at(link, [1], id=f"ch{n}") for n, link in enumerate(links)]
    assert [len(link.devices) for link in open_links(devices)] == [2, 1, 1]
    for clash in ("serial:///dev/x?baud=19200", "rtu+tcp://plc:502"):
        with pytest.raises(InputError, match="'other' share"):
            open_links([*devices, device_at(clash, [1], id="other")])


@only("tcp", "serial")
@pytest.mark.skipif(not shutil.which("mbpoll"), reason="mbpoll is not installed")
@pytest.mark.parametrize(
    ("options", "point"),
    [
        ("-t 4", {"table": "holding", "type": "uint16"}),
        ("-t 3:float -B", {"table": "input", "type": "float32", "order": "ABCD"}),
        ("-t 4:float", {"table": "holding", "type": "float32", "order": "CDAB"}),
        ("-t 3:int -B", {"table": "input", "type": "int32", "order": "ABCD"}),
        ("-t 4:int", {"table": "holding", "type": "int32", "order": "CDAB"}),
        ("-t 0", {"table": "coil"}),
        ("-t 1", {"table": "discrete"}),
    ],
)
def test_mbpoll_reads_the_same(fake, options, point):
    fake.registers = dict(enumerate(struct.unpack(">4H", bytes.fromhex("0000 C2F7 C1A4 0000"))))
    where = ["-p", str(fake.port), "127.0.0.1"] if fake.scheme == "tcp" else [fake.path]
    mode = ["-m", "tcp"] if fake.scheme == "tcp" else ["-m", "rtu", "-P", "none"]
    command = ["mbpoll", "-1", "-q", "-o", "10", "-r", "2", *mode, *options.split(), *where]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    signals = {"power": Point(address=2, notation="one-based", unit="kW", **point)}
    device = device_at(fake.link, [], signals=signals)
    with linked(device) as link:
        theirs = float(output.split("[2]:")[1].split()[0])
        assert link.poll(device, 0) == [pytest.approx(theirs, rel=1e-5)]
    assert fake.asked[0] == fake.asked[1]
