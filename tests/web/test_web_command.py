"""`chillwatch web` as a process, asked over loopback."""

import base64
import json
import re
import socket
import ssl
import time
from contextlib import ExitStack

import pytest

pytest.importorskip("flask")
pytest.importorskip("tornado")

from paho.mqtt import publish

from chillwatch.web.access import Access
from tests.support.broker import make_certificate
from tests.support.fleet import alarm, assessment, status
from tests.support.gateway import Site, moments
from tests.support.modbus import wait_for
from tests.support.operated import command
from tests.support.plant import HOSTILE, mixed_plant, write_plant
from tests.support.report import evaluate
from tests.support.web import Web


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    with ExitStack() as stack:
        site = Site(tmp_path_factory.mktemp("web"), stack)
        write_plant(site.state, mixed_plant(), step=3600)
        yield Web(site, "--no-broker")


def test_a_stopped_gateway_is_ranked_by_cost_and_all_unwatched(web):
    page = web.ask()
    assert page.ranking[:3] == ["hungry", "Kälte Nord", "cheap"]
    for words in ("watched since 1 Jun 2026, 12:00", "As of 1 Jun", "Not watched 4", "26,500 EUR"):
        assert words in page.text()
    for words in ("in maintenance until", "power reading: shelved", "oil sump temp", HOSTILE):
        assert words in page.text()
    assert '<meta http-equiv="refresh"' in page.html
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]


def test_a_choice_of_period_and_units_is_carried_by_every_link(web):
    page = web.ask("/chiller/costly?units=us&period=7d")
    assert re.search(r"300 tons .*26 May 2026.*point to condenser fouling.*°F", page.text())
    assert set(re.findall(r'href="/\?([^"]*)', page.html)) == {"units=us&amp;period=7d"}
    assert 'href="/chiller/costly?units=us&amp;period=7d"' in web.ask("/?units=us&period=7d").html
    earlier = web.ask("/chiller/costly?from=2026-05-01&until=2026-05-10")
    assert (earlier.tone, "Healthy 1 May 2026" in earlier.text()) == ("healthy", True)
    assert "Nothing is stored" in web.ask("/chiller/costly?until=2020-01-01").text()


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("/chiller/nobody", 404),
        ("/chiller/costly?period=soon", 400),
        ("/chiller/costly?from=<script>", 400),
        ("/?units=metric", 400),
        ("/chiller/costly?period=999999999w", 200),
        ("/chiller/costly?from=1900-01-01&until=9999-12-30", 200),
    ],
)
def test_odd_requests(web, path, code):
    page = web.ask(path)
    assert (page.status, "<script" in page.html) == (code, False)


def test_it_only_reads_and_only_under_its_own_name(web):
    stored = (web.site.state / "chillwatch.db").read_bytes()
    for method in ("POST", "PUT", "DELETE", "PATCH", "OPTIONS", "TRACE"):
        assert {web.ask(path, method).status for path in ("/", "/nowhere")} == {405}
    assert web.ask(method="HEAD").status == web.ask(Host="localhost:80").status == 200
    for host in ("example.com", "localhost.example.com", "example.com@localhost", "192.0.2.1", ""):
        page = web.ask(Host=host)
        assert (page.status, "costly" in page.html) == (400, False)
    assert (web.site.state / "chillwatch.db").read_bytes() == stored


def test_beyond_loopback_its_own_names_are_taken():
    access = Access.of("0.0.0.0", ["Plant.example"], "secret")
    assert access.is_ours("plant.example:8443")
    assert not access.is_ours("other.example")


def test_what_is_refused_at_the_start(web):
    site, empty = web.site, web.site.folder / "empty"
    empty.write_text("\n")
    for options, cause in {
        ("--host", "0.0.0.0"): "give --password-file and --cert-file",
        ("--host", "0.0.0.0", "--password-file", site.config): "beyond loopback",
        ("--password-file", empty): "is empty",
        ("--no-broker", "--cert-file", empty): "not a PEM certificate",
    }.items():
        assert cause in command(site, "web", *options, code=2)


def test_a_password_over_https(site):
    folder = site.folder
    make_certificate(folder, "ca")
    make_certificate(folder, "page", "ca", "IP:127.0.0.1")
    (folder / "password").write_text("sécret\n")
    options = ("--cert-file", folder / "page.crt", "--key-file", folder / "page.key")
    tls = ssl.create_default_context(cafile=folder / "ca.crt")
    web = Web(site, *options, "--password-file", folder / "password", tls=tls)

    def ask(password):
        return web.ask(
            Authorization=f"Basic {base64.b64encode(f'ann:{password}'.encode()).decode()}"
        )

    assert web.ask().status == ask("secret").status == 401
    assert re.search("has never run.*ch1", ask("sécret").text())
    web.process.terminate()
    assert web.process.wait(20) == 0


@pytest.mark.parametrize("secure", [False, True])
def test_idle_and_slow_clients_hold_up_nobody(site, secure):
    options, tls = ["--no-broker"], None
    if secure:
        make_certificate(site.folder, "ca")
        make_certificate(site.folder, "page", "ca", "IP:127.0.0.1")
        options += ["--cert-file", site.folder / "page.crt", "--key-file", site.folder / "page.key"]
        tls = ssl.create_default_context(cafile=site.folder / "ca.crt")
    web = Web(site, *options, tls=tls)
    assert web.ask().status == 200
    head = b"GET / HTTP/1.1\r\nHost: localhost\r\n"
    idle, slow = [], []
    for _ in range(6):
        for clients in (idle, slow):
            clients.append(socket.create_connection(("127.0.0.1", web.port), 60))
        if tls:
            slow[-1] = tls.wrap_socket(slow[-1], server_hostname="127.0.0.1")
        slow[-1].sendall(head)
    for client in (*idle, *slow):
        site.stack.enter_context(client)
    assert web.ask().status == 200
    for client in slow:  # it was served while they were all still there, not once they timed out
        client.sendall(b"\r\n")
        assert client.recv(12) == b"HTTP/1.1 200"
    web.process.terminate()
    assert (web.process.wait(20), web.process.stderr.read()) == (0, "")


def test_other_gateways_are_listed_for_as_long_as_the_broker_is_heard(site):
    site.simulate(moments(1))
    site.broker.start()
    payloads = {
        "annex/status": status(time.time()),
        "annex/a1/assessment": assessment("fault", alarm("fault"), time=time.time()),
        "annex/a2/assessment": assessment("healthy", time=time.time()),
        "plant/ch1/assessment": assessment("healthy"),
    }
    messages = [
        (f"chillwatch/{name}", json.dumps(each), 1, True) for name, each in payloads.items()
    ]
    publish.multiple(messages, "127.0.0.1", site.broker.open_port)
    web = Web(site)
    wait_for(lambda: web.ask().ranking == ["a1", "ch1", "a2"], 20)
    assert "Healthy 1" in web.ask().text()
    site.broker.stop()
    wait_for(lambda: "The broker cannot be reached" in web.ask().text(), 20)
    assert not re.search("Healthy 1|a2 annex [^.]*not running", web.ask().text())


LOOK = """window => {
    const root = window.document.documentElement;
    return {
        active: root.querySelectorAll("script, img, iframe, [src]").length,
        fetched: window.performance.getEntriesByType("resource").length,
        overflow: root.scrollWidth > root.clientWidth,
    };
}"""


def test_in_chromium_it_fits_a_phone_and_loads_nothing(web, tmp_path):
    pages = [web.ask(path) for path in ("/", "/chiller/costly", "/chiller/mended")]
    seen = evaluate(tmp_path, pages, LOOK, widths=(360, 1200))
    assert seen == [{"active": 0, "fetched": 0, "overflow": False}] * 6
