"""Alarm events, servers on loopback that take notices, and a notifier between them."""

import json
import threading
import time
from contextlib import closing, contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import msgspec
import pytest
from msgspec.structs import replace
from paho.mqtt import publish

pytest.importorskip("apprise")
pytest.importorskip("aiosmtpd")

from aiosmtpd.controller import Controller

from chillwatch.config import load_config
from chillwatch.core.records import (
    ActiveAlarm,
    Assessment,
    Candidate,
    Severity,
    Symptom,
    Waste,
    rfc3339,
)
from chillwatch.notify import notifier
from chillwatch.notify.audience import Audience
from chillwatch.notify.endpoints import Endpoint, load_endpoints
from chillwatch.notify.notices import Wording
from chillwatch.notify.presence import Presence
from chillwatch.notify.sifting import Sifter
from chillwatch.notify.spool import Spool
from chillwatch.notify.waiting import read_waiting
from tests.support.broker import free_port
from tests.support.gateway import START
from tests.support.modbus import wait_for
from tests.support.stored import alarm

NOTIFY = '[notify]\nurls_file = "urls"'


def event(chiller, name, state="raised", number=1, **fields):
    names = {"id": f"{name}-{number}", "alarm": name, "chiller": chiller, "time": rfc3339(START)}
    return replace(alarm(0), **names | {"state": state} | fields)


def dead_link(chiller, **fields):
    summary = "No usable readings (timeout). The chiller is not being assessed"
    usual = {"cause": "link", "summary": summary, "advice": "the link and the controller's power"}
    return event(chiller, f"link-{chiller}", **usual | fields)


def fault(chiller, severity=52, **fields):
    usual = {
        "kind": "fault",
        "fault": "condenser_fouling",
        "cause": "condenser_fouling",
        "summary": "Condenser fouling",
        "advice": "the condenser tubes for scale",
        "severity": Severity(severity, severity - 9, severity + 9, ""),
        "candidates": (
            Candidate("condenser_fouling", 0.81, 0.12),
            Candidate("non_condensables", 0.15, 0.1),
        ),
        "symptoms": (
            Symptom("condenser_approach", "condenser approach", "K", 4.0, 1.5, 0.3),
            Symptom("discharge_temp", "discharge temperature", "degC", 60.0, 50.0, 3.0),
        ),
        "waste": Waste(800, 41_000, 120, 6150, "EUR"),
    }
    return event(chiller, f"fault-{chiller}", **usual | fields)


def assessment(wall, *alarms, **fields):
    nothing = dict.fromkeys(("uncertainty", "severity", "learning"))
    return Assessment(
        **nothing, time=rfc3339(wall), status="off", candidates=(), alarms=alarms, **fields
    )


def active(name, cost=None, shelved=None):
    waste = cost and Waste(10, 100, 1.0, cost, "EUR")
    return ActiveAlarm(name, "fault", "excess_oil", rfc3339(START), False, shelved, waste=waste)


class Hook:
    """`answer(path, body)` gives the status. Only what got 200 is in `posts`."""

    def __init__(self, stack):
        self.posts, self.refused, self.answer = [], [], lambda path, body: 200
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                text = self.rfile.read(int(self.headers["Content-Length"])).decode()
                body = json.loads(text) if text.startswith("{") else dict(parse_qsl(text))
                status = hook.answer(self.path, body)
                (hook.posts if status == 200 else hook.refused).append(body | {"path": self.path})
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        self.place = f"127.0.0.1:{server.server_port}"

    def titles(self, path):
        return [post["title"] for post in self.posts if post["path"] == path]


class PostOffice:
    def __init__(self, stack):
        self.mail, self.dead, self.bounces = [], set(), 0
        server = Controller(self, "127.0.0.1", free_port(), ready_timeout=30)
        server.start()
        stack.callback(server.stop)
        self.url = f"mailto://127.0.0.1:{server.port}?from=cw@a.test"

    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        if address in self.dead:
            self.bounces += 1
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server, _session, envelope):
        mail = message_from_bytes(envelope.content, policy=policy.default)
        self.mail += [(address, mail) for address in envelope.rcpt_tos]
        return "250 OK"

    def subjects(self, address):
        return [mail["Subject"] for to, mail in self.mail if to == address]


def use_urls(site, *lines, keys="", **config):
    (site.folder / "urls").write_text("\n".join(lines))
    site.configure(rest=f"{NOTIFY}\n{keys}", **config)


def send(site, *events, gateway="plant"):
    messages = [
        (f"chillwatch/{gateway}/{each.chiller}/alarm", msgspec.json.encode(each), 1, False)
        for each in events
    ]
    publish.multiple(messages, "127.0.0.1", site.broker.open_port)


def waiting(site):
    return [each.notices for each in read_waiting(site.state)]


@pytest.fixture
def brisk(monkeypatch):
    for name in ("TURN", "GAP", "QUIET", "FIRST_RETRY", "RECONCILE"):
        monkeypatch.setattr(notifier, f"{name}_SECONDS", 0.05)
    monkeypatch.setattr(notifier, "LAST_RETRY_SECONDS", 0.2)
    monkeypatch.setattr("apprise.url.URLBase.throttle", lambda *_, **__: None)


@contextmanager
def notifying(site):
    config = load_config(site.config)
    running = notifier.Notifier(config, load_endpoints(config.notify))
    thread = threading.Thread(target=running.run)
    thread.start()
    try:
        wait_for(lambda: running._listener._retained_at)
        yield running
    finally:
        running.stop()
        thread.join()


def send_at_once(site, running, *events):
    """However loaded the machine, all are in the spool before any is sent on."""
    backlog = running._spool.backlog
    latest = running._latest
    backlog.due_for = lambda *_, **__: []
    send(site, *events)
    wait_for(lambda: running._latest >= max(latest, 0) + len(events), 60)
    del backlog.due_for


def wait_for_reviews(running, count=3):
    review, calls = running._review, []
    running._review = lambda *given: (review(*given), calls.append(time.monotonic()))
    wait_for(lambda: len(calls) >= count)
    del running._review


class Desk:
    """A sifter and its spool, on a clock of the test's own. Its first reader is "x"."""

    def __init__(self, stack, path, **audiences):
        readers = [
            Endpoint(key, key, None, [audience])
            for key, audience in (audiences or {"x": Audience()}).items()
        ]
        self.spool = stack.enter_context(closing(Spool(path, readers)))
        self.presence = Presence(self.spool, ())
        self.sifter, self.now, self.count = Sifter(self.spool, "cw", self.presence), START, 0
        self.wording, self.changes = Wording("g"), 0

    def publish(self, topic, record, retained=False):
        self.sifter.take(f"cw/g/{topic}", msgspec.json.encode(record), self.now, retained=retained)

    def event(self, state, name="a", severity=None, **fields):
        self.count += 1
        severity = severity and Severity(severity, 0, 100, "")
        made = event("ch1", name, state, self.count, severity=severity, **fields)
        self.publish("ch1/alarm", made := replace(made, time=rfc3339(self.now)))
        return made

    def stories(self, after=60, reader="x"):
        self.now += after
        for _ in range(2):
            self.sifter.reconcile(self.now)
        self.presence.review(self.sifter.assessments, after, self.now)
        owed = self.spool.backlog.due_for(reader, self.now)
        self.spool.backlog.delivered(reader, owed, self.now)
        self.changes += sum(each.story.changes for each in owed)
        return [each.story for each in owed]

    def told(self, after=60, reader="x"):
        letters = [self.wording.letter([story]) for story in self.stories(after, reader)]
        return [letter.title.partition(": ")[2] for letter in letters]
