"""TLS, client certificates and passwords, against mosquitto."""

import signal
import subprocess

import pytest

from chillwatch.core.errors import InputError
from chillwatch.daemon.setup import load_setup
from tests.support.broker import make_certificate
from tests.support.gateway import moments, stop
from tests.support.modbus import wait_for

PASSWORD = "correct horse ü battery"
TLS = 'tls = true\nca_file = "ca.crt"\n'


def tls_listener(site, host="IP:127.0.0.1"):
    make_certificate(site.folder, "ca")
    make_certificate(site.folder, "broker", "ca", host)
    files = {"cafile": "ca.crt", "certfile": "broker.crt", "keyfile": "broker.key"}
    return "".join(f"{key} {site.folder / name}\n" for key, name in files.items())


def password_listener(site):
    passwords = site.folder / "passwords"
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "plant", PASSWORD], check=True)
    return f"password_file {passwords}\n"


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_backlog_passes_over_tls_with_a_client_certificate(site, protocol):
    listener = tls_listener(site) + "require_certificate true\nuse_identity_as_username true"
    make_certificate(site.folder, "gateway", "ca")
    subscriber = site.broker.start(listener).subscribe()
    identity = 'cert_file = "gateway.crt"\nkey_file = "gateway.key"'
    site.configure(mqtt=f'{TLS}{identity}\nprotocol = "{protocol}"')
    site.simulate(moments(300), parting_seconds=30)
    wait_for(lambda: subscriber.seqs() == list(range(1, 301)))


@pytest.mark.parametrize(
    ("host", "trusted", "listener", "words"),
    [
        ("DNS:broker.example", "ca", "", "mismatch"),
        ("IP:127.0.0.1", "stranger", "", "certificate verify failed"),
        ("IP:127.0.0.1", "ca", "require_certificate true", "certificate"),
    ],
)
def test_nothing_is_sent_unless_both_ends_are_who_they_claim(site, host, trusted, listener, words):
    make_certificate(site.folder, "stranger")
    site.broker.start(f"{tls_listener(site, host)}allow_anonymous true\n{listener}")
    subscriber = site.broker.subscribe()
    site.configure(mqtt=f'tls = true\nca_file = "{trusted}.crt"')
    site.start()
    site.wait_for_problem(words)
    assert not subscriber.received


def test_a_credential_logs_in_over_tls_and_is_written_nowhere(site):
    subscriber = site.broker.start(tls_listener(site) + password_listener(site)).subscribe()
    credentials = site.folder / "credentials"
    credentials.mkdir()
    (credentials / "mqtt").write_text(PASSWORD + "\n", encoding="utf-8")
    site.configure(mqtt=f'{TLS}username = "plant"\npassword_credential = "mqtt"')
    daemon = site.start(CREDENTIALS_DIRECTORY=str(credentials))
    subscriber.wait("/sample")
    stop(daemon)
    assert "horse" not in site.log + repr(subscriber.received)
    assert not any(b"horse" in file.read_bytes() for file in site.state.iterdir())


def test_a_wrong_password_is_reported_and_a_reload_takes_the_right_one(site):
    subscriber = site.broker.start(password_listener(site)).subscribe()
    secret = site.folder / "secret"
    secret.write_text("wrong horse")
    site.configure(
        mqtt='username = "plant"\npassword_file = "secret"\nallow_plaintext_password = true'
    )
    daemon = site.start()
    site.wait_for_problem("refused the connection")
    secret.write_text(PASSWORD + "\r\n", encoding="utf-8-sig")
    daemon.send_signal(signal.SIGHUP)
    assert subscriber.wait("/sample")["seq"] == 1
    assert "horse" not in site.log + repr(load_setup(site.config).access)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('username = "u"\npassword_file = "junk"', "in clear"),
        ('username = "u"\npassword = "horse"', "unknown key 'password'"),
        ('host = "mqtt://u:horse@broker"', "bare name"),
        ('ca_file = "junk"', "need tls"),
        ('alpn = "mqtt"', "need tls"),
        ('topic_prefix = "site/#"', "topic_prefix must be"),
        ('topic_prefix = "site/"', "topic_prefix must be"),
        ('tls = true\nca_file = "junk"', "junk: holds no certificate"),
        ('tls = true\ncert_file = "junk"', "junk: not a PEM certificate"),
        ('tls = true\nusername = "u"\npassword_credential = "mqtt"', "LoadCredential=mqtt"),
    ],
)
def test_unsafe_or_unusable_settings_are_refused(site, settings, words, monkeypatch):
    monkeypatch.delenv("CREDENTIALS_DIRECTORY", raising=False)
    (site.folder / "junk").write_text("horse")
    site.configure(mqtt=settings)
    with pytest.raises(InputError, match=words) as refusal:
        load_setup(site.config)
    assert "horse" not in str(refusal.value).replace(str(site.folder), "")
