"""Brokers that refuse, limit, freeze or throw us out."""

import signal
import socket
import threading
from contextlib import suppress

import pytest

from chillwatch.daemon.outbox import Outbox
from tests.support.broker import free_port
from tests.support.gateway import BRISK, moments, stop
from tests.support.modbus import wait_for


# With the second setting, some builds of mosquitto hang up after each refusal.
@pytest.mark.parametrize("general", ["", "max_queued_messages 0"])
def test_a_denied_topic_is_kept_and_reported_and_blocks_no_other(site, general):
    acl = site.folder / "acl"
    acl.write_text("topic write chillwatch/plant/status\ntopic write chillwatch/plant/ch2/#\n")
    subscriber = site.broker.start(f"allow_anonymous true\nacl_file {acl}", general).subscribe()
    site.configure(chillers=2)
    site.break_sensor()
    daemon = site.start(**BRISK)
    subscriber.wait("/ch2/alarm")
    status = subscriber.wait("/status", lambda status: "Not authorized" in str(status))
    assert "refuses chillwatch/plant/ch1/" in status["problems"][-1]
    assert status["backlog"] > 0
    assert not subscriber.seqs("ch1")

    acl.write_text("topic write chillwatch/#\n")
    site.broker.process.send_signal(signal.SIGHUP)
    subscriber.wait("/ch1/alarm")
    subscriber.wait("/ch1/assessment")
    subscriber.wait("/ch1/sample")
    stop(daemon)
    assert not subscriber.wait("/status", lambda s: not s["online"] and "time" in s)["problems"]
    for chiller, last in site.rows("SELECT chiller, max(seq) FROM samples GROUP BY chiller"):
        assert subscriber.seqs(chiller) == list(range(1, last + 1))


@pytest.mark.parametrize(
    ("protocol", "limit"),
    [("5", "max_packet_size"), ("5", "message_size_limit"), ("3.1.1", "max_packet_size")],
)
def test_an_oversize_message_is_set_aside_and_the_queue_moves_on(site, protocol, limit):
    site.configure(mqtt=f'protocol = "{protocol}"')
    site.break_sensor()
    site.simulate(moments(10))
    ((size,),) = site.rows("SELECT length(payload) FROM alarms")
    subscriber = site.broker.start(general=f"{limit} {size - 10}").subscribe()
    daemon = site.start()
    subscriber.wait("/sample", lambda sample: sample["seq"] > 10)
    wait_for(lambda: "set aside, too large" in site.log, 40)
    subscriber.wait("/status", lambda status: "too large" in str(status.get("problems")))
    last = site.count()
    wait_for(lambda: set(subscriber.seqs()) >= set(range(1, last + 1)))
    stop(daemon)
    assert not subscriber.payloads("/alarm")
    assert site.count("alarms") == 1
    assert site.status.counters.set_aside >= 1
    assert "too large" in " ".join(site.status.problems)


def publishes_in(stream):
    """Count the whole PUBLISH packets in an MQTT byte stream."""
    count = position = 0
    with suppress(IndexError):
        while True:
            kind, length, shift = stream[position] >> 4, 0, 0
            while True:
                position += 1
                length |= (stream[position] & 127) << shift
                shift += 7
                if stream[position] < 128:
                    break
            position += 1 + length
            count += kind == 3 and position <= len(stream)
    return count


@pytest.mark.parametrize("settings", ["", 'protocol = "3.1.1"\nmax_in_flight = 5'])
def test_the_window_is_no_wider_than_the_broker_allows(site, settings):
    site.simulate(moments(100))
    site.broker.start(general="max_inflight_messages 5")
    listener = site.stack.enter_context(socket.create_server(("127.0.0.1", free_port())))
    upstream = site.stack.enter_context(socket.create_connection(("127.0.0.1", site.broker.port)))
    site.broker.port = listener.getsockname()[1]
    site.configure(mqtt=settings)
    site.start()
    listener.settimeout(30)
    gateway = site.stack.enter_context(listener.accept()[0])
    upstream.sendall(gateway.recv(65536))
    gateway.sendall(upstream.recv(65536))  # mosquitto's CONNACK; no PUBACK will follow
    sent = bytearray()

    def listen():
        with suppress(OSError):
            while data := gateway.recv(65536):
                sent.extend(data)

    threading.Thread(target=listen, daemon=True).start()
    wait_for(lambda: publishes_in(sent) >= 5)
    site.wait_for_samples(10)
    assert publishes_in(sent) == 5


def test_a_frozen_broker_is_noticed_and_does_not_hold_up_polling_or_shutdown(site):
    site.configure(mqtt="keepalive = 2")
    subscriber = site.broker.start().subscribe()
    daemon = site.start(**BRISK)
    subscriber.wait("/sample")
    site.broker.process.send_signal(signal.SIGSTOP)
    site.wait_for_problem("the broker stopped")
    site.wait_for_samples()
    last = site.count()
    site.broker.process.send_signal(signal.SIGCONT)
    wait_for(lambda: set(subscriber.seqs()) >= set(range(1, last + 1)), 40)
    site.broker.process.send_signal(signal.SIGSTOP)
    site.wait_for_samples()
    stop(daemon)


def test_an_exception_while_sending_costs_one_connection_and_no_sample(site, monkeypatch):
    settle, failures = Outbox.settle, [RuntimeError("a bug")]

    def settle_or_raise(outbox, message, *outcome):
        if message.receipt and failures:
            raise failures.pop()
        settle(outbox, message, *outcome)

    monkeypatch.setattr(Outbox, "settle", settle_or_raise)
    subscriber = site.broker.start().subscribe()
    site.simulate(moments(50), parting_seconds=30)
    wait_for(lambda: set(subscriber.seqs()) == set(range(1, 51)))
    assert (site.status.counters.connections, site.status.backlog) == (2, 0)


def test_a_cloned_gateway_is_reported_by_its_client_id(site):
    site.broker.start()
    clone = site.folder / "clone" / "gateway.toml"
    clone.parent.mkdir()
    clone.write_text(site.config.read_text())
    site.start()
    site.start(clone)
    site.wait_for_problem("client id 'chillwatch-plant'")
    assert site.status.counters.set_aside == 0
