"""Another master's RTU reply has our unit, function and length, and other registers' values."""

import time

import pytest

from tests.support.modbus import SHORT, clock, device_at, linked, only, recovers, sealed

THEIR_REQUEST = sealed(bytes([1, 3, 0, 99, 0, 1]))


def their_reply(value=99, unit=1):
    return sealed(bytes([unit, 3, 2]) + value.to_bytes(2))


def intrude(fake, at_request, *pieces, delay=0.0, ours=True):
    """Send `pieces` in answer to that request, counted from now, and ours after a delay."""
    chosen = len(fake.asked) + at_request

    def on_wire(frame):
        if len(fake.asked) == chosen:
            yield from pieces
            time.sleep(delay)
        if ours or len(fake.asked) != chosen:
            yield frame

    fake.on_wire = on_wire


@only("rtu+tcp", "serial")
@pytest.mark.parametrize(("at_request", "delay"), [(1, 0), (1, 0.04), (2, 0.04)])
def test_the_poll_is_dropped_and_the_second_master_reported(fake, at_request, delay, caplog):
    device = device_at(fake.link, [10, 20], timeout=SHORT)
    with linked(device) as link:
        recovers(link, device, [10, 20])
        intrude(fake, at_request, their_reply(), delay=delay)
        assert link.poll(device, next(clock)) == ["second_master"] * 2
        assert "a second master" in link.health().last_error
        recovers(link, device, [10, 20])
    assert "a second master" in caplog.text


@only("rtu+tcp")
def test_spare_time_goes_to_listening_after_even_a_likely_value(fake):
    device = device_at(fake.link, [100], timeout=SHORT)
    with linked(device) as link:
        recovers(link, device, [100])
        link.end_cycle()
        time.sleep(2 * SHORT)
        intrude(fake, 1, their_reply(101), delay=0.04)
        assert link.poll(device, next(clock)) == ["second_master"]


@only("rtu+tcp")
def test_one_heard_between_polls_costs_no_value_and_makes_every_change_doubtful(fake):
    device = device_at(fake.link, [100], timeout=SHORT)
    with linked(device) as link:
        recovers(link, device, [100])
        fake.clients[0].send(their_reply(unit=7))
        assert link.poll(device, next(clock)) == [100]
        assert "a second master" in link.health().last_error
        intrude(fake, 1, their_reply(101), delay=0.04)
        assert link.poll(device, next(clock)) == ["second_master"]


@only("serial")
def test_their_request_gives_them_away_when_ours_is_never_answered(fake):
    device = device_at(fake.link, [10], timeout=SHORT)
    with linked(device) as link:
        intrude(fake, 1, THEIR_REQUEST, their_reply(), ours=False)
        assert link.poll(device, next(clock)) == ["second_master"]


@only("rtu+tcp")
def test_we_do_not_ask_while_their_request_is_open(fake):
    device = device_at(fake.link, [10], timeout=SHORT)
    with linked(device) as link:
        recovers(link, device, [10])
        fake.clients[0].send(THEIR_REQUEST)
        started, asked_after = time.monotonic(), []
        fake.behave = lambda asked, body: asked_after.append(time.monotonic() - started) or body
        recovers(link, device, [10])
    assert asked_after[0] >= SHORT


@only("rtu+tcp")
def test_our_own_late_reply_is_not_blamed_on_one(fake, caplog):
    slow = device_at(fake.link, [10], timeout=0.05)
    other = device_at(fake.link, [20], id="ch2", unit=2, timeout=0.5)
    fake.behave = lambda asked, body: time.sleep(0.1 * (asked.unit == 1)) or body
    with linked(slow, other) as link:
        assert (link.poll(slow, 0), link.poll(other, 0)) == (["timeout"], [20])
    assert "second master" not in caplog.text
