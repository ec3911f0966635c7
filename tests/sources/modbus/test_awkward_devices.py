"""Devices that are busy, fussy about blocks, or loose with the frame."""

import time

import pytest

from tests.support.modbus import SHORT, device_at, linked, only, refusal


def reads(fake):
    asked, fake.asked = fake.asked, []
    return [(each.start, each.count) for each in asked]


@pytest.mark.parametrize("code", [5, 6])
def test_a_busy_reply_is_asked_again_whole(fake, code):
    fake.behave = lambda asked, body: refusal(asked, code) if len(fake.asked) == 1 else body
    device = device_at(fake.link, [10, 11, 12])
    with linked(device) as link:
        assert link.poll(device, 0) == [10, 11, 12]
    assert reads(fake) == [(10, 3)] * 2


@only("tcp", "serial")
def test_a_device_that_rests_after_each_reply_loses_no_value(fake):
    rested = [0.0]

    def behave(asked, body):
        if time.monotonic() < rested[0]:
            return refusal(asked, 6)
        rested[0] = time.monotonic() + 0.05
        return body

    fake.behave = behave
    device = device_at(fake.link, [10, 11, 20])
    with linked(device) as link:
        assert [link.poll(device, now) for now in range(2)] == [[10, 11, 20]] * 2


@only("tcp")
def test_a_device_that_stays_busy_is_not_waited_for_in_every_poll(fake):
    fake.behave = lambda asked, body: refusal(asked, 5)
    device = device_at(fake.link, [10, 20], timeout=SHORT)
    with linked(device) as link:
        assert link.poll(device, 0) == ["device_busy"] * 2
        assert len(reads(fake)) > 2
        assert link.poll(device, 10) == ["device_busy"] * 2
        assert len(reads(fake)) == 2
        fake.behave = lambda asked, body: refusal(asked, 5) if len(fake.asked) == 2 else body
        assert link.poll(device, 20) == [10, 20]


@only("tcp")
@pytest.mark.parametrize("refused_polls", [1, 3])
def test_a_split_that_does_not_help_is_undone_at_once(fake, refused_polls):
    device = device_at(fake.link, [10, 11, 12])
    with linked(device) as link:
        fake.behave = lambda asked, body: refusal(asked, 2)
        for now in range(refused_polls):
            assert link.poll(device, now) == ["illegal_address"] * 3
        fake.behave = lambda asked, body: body if asked.count == 3 else refusal(asked, 2)
        assert link.poll(device, 5) == [10, 11, 12]


@only("tcp")
@pytest.mark.parametrize("code", [2, 3])
def test_a_split_that_helps_twice_is_kept(fake, code):
    fake.behave = lambda asked, body: body if asked.count == 1 else refusal(asked, code)
    device = device_at(fake.link, [10, 11])
    with linked(device) as link:
        for now, requests in enumerate([3, 3, 2, 2]):
            assert link.poll(device, now) == [10, 11]
            assert len(reads(fake)) == requests


@only("tcp")
@pytest.mark.parametrize("padding", [b"\0", b"\xff\xff\xff"])
@pytest.mark.parametrize("in_the_length", [True, False])
def test_padded_replies_are_read(fake, padding, in_the_length):
    if in_the_length:
        fake.behave = lambda asked, body: body + padding
    else:
        fake.on_wire = lambda frame: [frame + padding]
    fake.registers = {10: 10, 11: 11}
    device = device_at(fake.link, [10, 11, 20])
    with linked(device) as link:
        assert [link.poll(device, now) for now in range(3)] == [[10, 11, "illegal_address"]] * 3
        assert link.read(device, "coil", 10, 2) == b"\x02"
    assert fake.connections == 1


@only("tcp", "rtu+tcp")
@pytest.mark.parametrize("heartbeat", [b"Q", b"\0\0\0\0\0\x20", b"converter 00:11:22:33:44:55\r\n"])
def test_a_heartbeat_while_idle_costs_no_poll(fake, heartbeat):
    device = device_at(fake.link, [10, 20])
    with linked(device) as link:
        for now in range(4):
            assert link.poll(device, now) == [10, 20]
            fake.clients[0].send(heartbeat)
        assert (fake.connections, link.health().last_error) == (1, None)


@only("tcp", "rtu+tcp")
def test_a_heartbeat_just_before_the_reply_is_skipped(fake):
    fake.on_wire = lambda frame: [b"converter 1", frame]
    device = device_at(fake.link, [10, 20])
    with linked(device) as link:
        assert link.poll(device, 0) == [10, 20]


@only("tcp")
def test_without_transaction_ids_a_late_reply_costs_the_connection_and_no_wrong_value(fake):
    fake.on_wire = lambda frame: [b"\0\0" + frame[2:]]
    fake.behave = lambda asked, body: time.sleep(0.1 * (asked.unit == 1)) or b"\0" + body[1:]
    habits = {"transaction_id": "zero", "reply_unit": 0}
    slow = device_at(fake.link, [10], timeout=0.03, **habits)
    other = device_at(fake.link, [20], id="ch2", unit=2, **habits)
    with linked(slow, other) as link:
        assert (link.poll(slow, 0), link.poll(other, 0)) == (["timeout"], [20])
    assert fake.connections == 2
