"""Brokers that throttle, or that lack a part of MQTT."""

import json
import socket
import ssl
import threading
import time
from collections import Counter
from contextlib import suppress

import pytest

from chillwatch.publish.settings import MqttSettings, load_access
from tests.support.broker import make_certificate
from tests.support.gateway import moments
from tests.support.modbus import wait_for


class ScriptedBroker:
    """Takes `rate` publishes in each second. It drops the rest, or refuses them with `refusal`."""

    def __init__(self, site, rate=10**6, refusal=None, versions=(4, 5), connack=True):
        self.rate, self.refusal, self.versions, self.connack = rate, refusal, versions, connack
        self.taken, self.offered, self.logins = [], Counter(), []
        server = site.stack.enter_context(socket.create_server(("127.0.0.1", site.broker.port)))
        threading.Thread(target=self._serve, args=(server,), daemon=True).start()

    def _serve(self, server):
        with suppress(OSError):
            while True:
                with server.accept()[0] as peer, suppress(IndexError, ConnectionError):
                    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._talk(peer, peer.makefile("rb"))

    def _talk(self, peer, stream):
        while True:
            kind, length = stream.read(1)[0] >> 4, 0
            for shift in range(0, 28, 7):
                length |= ((byte := stream.read(1)[0]) & 127) << shift
                if byte < 128:
                    break
            body = stream.read(length)
            if kind == 1:
                self.logins.append(version := body[6])
                if version not in self.versions:
                    peer.sendall(b"\x20\x02\x00\x01")
                elif self.connack:
                    peer.sendall(b"\x20\x03\0\0\0" if version == 5 else b"\x20\x02\0\0")
            elif kind == 3:
                end = 2 + int.from_bytes(body[:2])
                self.offered[second := int(time.monotonic())] += 1
                if self.offered[second] <= self.rate:
                    payload = json.loads(body[end + 2 + (version == 5) :])
                    self.taken.append((body[2:end].decode(), payload))
                    peer.sendall(b"\x40\x02" + body[end : end + 2])
                elif self.refusal:
                    peer.sendall(b"\x40\x03" + body[end : end + 2] + self.refusal)

    def seqs(self):
        return [payload["seq"] for topic, payload in self.taken if topic.endswith("/sample")]


@pytest.mark.parametrize("refusal", [None, b"\x97"], ids=["drops", "refuses"])
def test_a_throttled_backlog_drains_on_one_connection_with_few_sent_in_vain(site, refusal):
    site.simulate(moments(250))
    broker = ScriptedBroker(site, 100, refusal)
    site.simulate(moments(1, start=250), parting_seconds=15)
    assert set(broker.seqs()) == set(range(1, 252))
    assert broker.seqs()[-1] == 251
    assert broker.offered.total() < 400
    assert (len(broker.logins), site.status.counters.refused, site.status.backlog) == (1, 0, 0)


def test_a_broker_that_speaks_only_3_1_1_gets_that(site):
    broker = ScriptedBroker(site, versions=(4,))
    site.simulate(moments(3), parting_seconds=15)
    assert (broker.logins, broker.seqs()) == ([5, 4], [1, 2, 3])


def test_a_login_that_is_never_answered_is_named(site, monkeypatch):
    monkeypatch.setattr("chillwatch.publish.connection.LOGIN_SECONDS", 0.1)
    ScriptedBroker(site, connack=False)
    site.simulate(moments(1), parting_seconds=0.3)
    assert "no answer to our login" in site.status.problems[0]


@pytest.mark.parametrize(
    ("general", "listener", "settings"),
    [
        ("retain_available false", "", ""),
        ("", "max_qos 0", ""),
        ("retain_available false", "max_qos 0", 'protocol = "3.1.1"\nretain = false\nqos = 0'),
    ],
)
def test_a_broker_without_retain_or_qos_1_gets_everything(site, general, listener, settings):
    subscriber = site.broker.start(f"allow_anonymous true\n{listener}", general).subscribe()
    site.configure(mqtt=settings)
    site.simulate(moments(50), parting_seconds=15)
    wait_for(lambda: subscriber.seqs() == list(range(1, 51)))
    assert subscriber.wait("/assessment")
    assert site.status.backlog == 0


def test_the_brokers_own_keep_alive_is_kept(site):
    site.broker.start(general="max_keepalive 10")
    gateway = site.gateway(moments(1))
    gateway._flush(15, wait_for_connection=True)
    assert gateway._publisher.due_at(urgent=False) < time.monotonic() + 5
    gateway.run(0)


def test_a_home_made_authority_is_trusted_under_strict_defaults_and_alpn_is_offered(
    tmp_path, monkeypatch
):
    def strict(create=ssl.create_default_context, **options):  # as from Python 3.13
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    make_certificate(tmp_path, "ca", key_usage=False)
    make_certificate(tmp_path, "broker", "ca", "DNS:broker.test")
    theirs = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    theirs.load_cert_chain(tmp_path / "broker.crt", tmp_path / "broker.key")
    theirs.set_alpn_protocols(["mqtt"])
    ours = load_access(MqttSettings(tls=True, ca_file=str(tmp_path / "ca.crt"), alpn="mqtt")).tls

    def shake_hands(host):
        there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
        client = ours.wrap_bio(back, there, server_hostname=host)
        for side in (client, theirs.wrap_bio(there, back, server_side=True), client):
            with suppress(ssl.SSLWantReadError):
                side.do_handshake()
        return client.selected_alpn_protocol()

    assert shake_hands("broker.test") == "mqtt"
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        shake_hands("other.test")
