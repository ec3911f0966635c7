"""From a real broker to a mail server and a webhook on loopback."""

import json
import threading
import time
from contextlib import closing, contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer

import msgspec
import pytest
from msgspec.structs import replace

pytest.importorskip("apprise")
pytest.importorskip("aiosmtpd")

from aiosmtpd.controller import Controller

from chillwatch.config import load_config
from chillwatch.core.records import ActiveAlarm, Assessment, Day, Energy, Severity, Waste, rfc3339
from chillwatch.notify import notifier
from chillwatch.notify.digest import digest, latest_digest_date
from chillwatch.notify.endpoints import load_endpoints
from chillwatch.notify.sifting import Sifter
from chillwatch.notify.spool import Spool
from tests.support.broker import free_port
from tests.support.gateway import START, moments
from tests.support.modbus import wait_for
from tests.support.operated import command
from tests.support.stored import alarm

HOUR = 3600
NOTIFY = '[notify]\nurls_file = "urls"'


class Inboxes:
    def __init__(self, site):
        self.mail, self.posts, self.refusals, self.status = [], [], 0, 200
        inboxes = self

        class Hook(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if (status := inboxes.status) == 200:
                    inboxes.posts.append(body)
                inboxes.refusals += status != 200
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        web = site.stack.enter_context(HTTPServer(("127.0.0.1", 0), Hook))
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        site.stack.callback(web.shutdown)
        post_office = Controller(self, "127.0.0.1", free_port())
        post_office.start()
        site.stack.callback(post_office.stop)
        (site.folder / "urls").write_text(
            f"# on call\nmailto://127.0.0.1:{post_office.port}?from=cw@a.test&to=ann@a.test\n\n"
            f"json://127.0.0.1:{web.server_port}/hook/horse\n"
        )
        site.configure(rest=NOTIFY)

    async def handle_DATA(self, _server, _session, envelope):
        self.mail.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@contextmanager
def notifying(site):
    config = load_config(site.config)
    running = notifier.Notifier(config, load_endpoints(config.notify))
    thread = threading.Thread(target=running.run)
    thread.start()
    try:
        wait_for(lambda: running._listener._retained_at)
        yield
    finally:
        running.stop()
        thread.join()


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_restart_and_a_dead_endpoint_lose_nothing_and_repeat_nothing(site, monkeypatch, protocol):
    for name in ("TURN_SECONDS", "GAP_SECONDS", "FIRST_RETRY_SECONDS", "RECONCILE_SECONDS"):
        monkeypatch.setattr(notifier, name, 0.05)
    site.broker.start()
    inboxes = Inboxes(site)
    site.configure(mqtt=f'protocol = "{protocol}"', rest=NOTIFY)
    inboxes.status = 503
    with notifying(site):
        site.break_sensor()
        site.simulate(moments(4), 20)
        wait_for(lambda: inboxes.mail and inboxes.refusals)
    site.break_sensor(False)
    site.simulate(moments(40, start=4), 20)  # it clears while nobody listens
    inboxes.status = 200
    with notifying(site):
        wait_for(lambda: len(inboxes.mail) == 2 and "cleared" in str(inboxes.posts))
    posts = len(inboxes.posts)
    with notifying(site):
        time.sleep(0.2)
    assert [mail["Subject"] for mail in inboxes.mail] == [
        "chillwatch: plant/ch1: data alarm",
        "chillwatch: plant/ch1: data alarm cleared",
    ]
    assert len(inboxes.posts) == posts <= 2
    for (message,) in site.rows("SELECT message FROM alarms"):
        assert message in "".join(post["message"] for post in inboxes.posts)
    assert not any(b"horse" in file.read_bytes() for file in site.state.iterdir())


def test_a_test_message_names_a_failing_line_and_never_a_url(site):
    inboxes = Inboxes(site)
    assert "line 2 (mailto), line 4 (json)" in command(site, "notify", "--test")
    assert len(inboxes.mail) == len(inboxes.posts) == 1
    inboxes.status = 500
    assert "could not send to line 4 (json)" in command(site, "notify", "--test", code=2)
    (site.folder / "urls").write_text("\nnonsense://ann:horse@127.0.0.1")
    refusal = command(site, "notify", code=2)
    assert "urls: line 2 is not" in refusal
    assert "horse" not in refusal


class Desk:
    """A sifter and its spool, on a clock of the test's own."""

    def __init__(self, spool):
        self.spool, self.sifter, self.now, self.count = spool, Sifter(spool, "cw"), START, 0
        spool.use_endpoints(["x"])

    def publish(self, topic, record):
        self.sifter.take(f"cw/g/{topic}", msgspec.json.encode(record), self.now)

    def event(self, state, name="a", severity=None, **fields):
        self.count += 1
        severity = severity and Severity(severity, 0, 100, "")
        event = replace(alarm(self.count), alarm=name, state=state, severity=severity, **fields)
        self.publish("ch1/alarm", event := replace(event, time=rfc3339(self.now)))
        return event

    def told(self, after=60):
        self.now += after
        for _ in range(2):
            self.sifter.reconcile(self.now)
        number, notices = self.spool.due_for("x", self.now, 60)
        if notices:
            self.spool.delivered("x", number, self.now)
        return [notice.title.partition(": ")[2] for notice in notices]


@pytest.fixture
def desk(tmp_path):
    with closing(Spool(tmp_path / "notify.db")) as spool:
        yield Desk(spool)


def assessment(wall, *alarms, **fields):
    nothing = dict.fromkeys(("uncertainty", "severity", "learning"))
    return Assessment(
        **nothing, time=rfc3339(wall), status="off", candidates=(), alarms=alarms, **fields
    )


def active(name, cost=None, shelved=None):
    waste = cost and Waste(10, 100, 1.0, cost, "EUR")
    return ActiveAlarm(name, "fault", "excess_oil", rfc3339(START), False, shelved, waste=waste)


def test_only_a_raising_a_worsening_and_a_clearing_are_news(desk):
    raised = desk.event("raised", severity=30)
    assert desk.told() == ["data alarm"]
    desk.publish("ch1/alarm", raised)
    desk.event("acknowledged", severity=30)
    desk.event("updated", severity=40)
    assert desk.told() == []
    desk.event("updated", severity=50)
    desk.event("cleared")
    desk.publish("ch1/alarm", raised)
    assert desk.told() == ["data alarm, worse", "data alarm cleared"]


def test_a_shelved_alarm_stays_quiet_until_its_shelf_ends(desk):
    until = rfc3339(START + HOUR)
    desk.event("raised")
    desk.event("shelved", shelved_until=until)
    desk.event("updated", severity=90, shelved_until=until)
    assert desk.told() == []
    desk.event("updated")
    assert desk.told() == ["data alarm, no longer shelved"]
    desk.event("shelved", shelved_until=until)
    desk.event("cleared")
    assert desk.told() == []


def test_a_flapping_alarm_is_told_hourly_and_delays_no_other(desk):
    messages = []
    for minute in range(180):
        desk.event("cleared" if minute % 2 else "raised", f"a{minute // 2}")
        messages += filter(None, [desk.told()])
    assert len(messages) <= 6
    desk.event("raised", "b", kind="fault", fault="excess_oil")
    messages.append(desk.told())
    assert (messages[-1][-1], sum(map(len, messages))) == ("excess oil", 181)
    desk.event("raised", "c", kind="uncertainty")
    assert (desk.told(30), desk.told(30)) == ([], ["unexplained change"])


def test_events_that_the_broker_lost_are_made_up_from_assessments(desk):
    shelved = replace(active("b", shelved="then"), cause="other")
    desk.publish("ch1/assessment", assessment(desk.now, active("a"), shelved))
    assert (desk.told(), desk.told()) == (["excess oil"], [])
    desk.event("raised", "c")  # newer than the assessment, which therefore does not end it
    assert desk.told() == ["data alarm"]
    desk.publish("ch1/assessment", assessment(desk.now, active("c")))
    assert desk.told() == ["excess oil cleared"]


def test_a_gateway_that_stays_offline_is_told_once(desk):
    desk.publish("status", {"online": False})
    assert [desk.told(400) for _ in range(3)] == [[], ["offline"], []]
    desk.publish("status", {"online": True})
    assert desk.told() == ["offline no longer"]


def test_strange_payloads_are_ignored_and_text_stays_on_its_line(desk):
    for topic in ("status", "ch1/alarm", "ch1/assessment"):
        for payload in (b"", b"\xff", b"[" * 100_000, b'{"online": 3}'):
            desk.sifter.take(f"cw/g/{topic}", payload, START)
    desk.publish("ch1/assessment", replace(assessment(START, active("a")), time="soon"))
    desk.event("raised", circuit="A\r\nBcc: \x1b")
    assert desk.told() == ["data alarm in circuit A Bcc: ?"]


def test_the_digest_ranks_by_cost_and_comes_once_a_week(desk):
    for date, kwh in (("2027-01-10", 1.0), ("2027-01-10", 900.0), ("2027-01-11", 5.0)):
        today = Day(date=date, running_hours=9, assessed_hours=9, kwh=kwh, excess_kwh=40.0)
        desk.publish(
            "dear/assessment", assessment(START, active("a", 8000), energy=Energy(today=today))
        )
    desk.publish(
        "cheap/assessment", assessment(START, active("b", 90), active("c", shelved="then"))
    )
    desk.publish("absent/assessment", assessment(START - 48 * HOUR))
    heard = desk.sifter.assessments
    weeks = {name: desk.spool.days(name, "2027-01-08", "2027-01-15") for name in heard}
    dear, cheap, absent = digest(dict(sorted(heard.items())), weeks, START).text.split("\n\n")
    assert "8,000 EUR (100 kWh) a year\n- 900 kWh in 1 day, +40 kWh" in dear
    assert (cheap.count("excess oil"), "1 shelved alarm" in cheap) == (1, True)
    assert "No news since" in absent
    dates = [latest_digest_date("monday", START + hour * HOUR) for hour in range(21 * 24 + 1)]
    assert [date.weekday() for date in dates if desk.spool.claim_digest(str(date))] == [0, 0, 0]
