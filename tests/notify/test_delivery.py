"""From a real broker to mail servers, chat services and webhooks on loopback."""

import hashlib
import json
import re
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from paho.mqtt import publish

from chillwatch.notify import presence
from tests.support.broker import free_port
from tests.support.gateway import START, moments
from tests.support.modbus import wait_for
from tests.support.notices import (
    Hook,
    PostOffice,
    assessment,
    brisk,  # noqa: F401
    dead_link,
    event,
    fault,
    notifying,
    send,
    send_at_once,
    use_urls,
    wait_for_reviews,
    waiting,
)
from tests.support.operated import command

pytestmark = pytest.mark.usefixtures("brisk")
FOULING = "Condenser fouling, plan a visit (severity 52)"


@pytest.fixture
def hook(site):
    site.broker.start()
    hook = Hook(site.stack)
    use_urls(site, f"json://{hook.place}/hook")
    return hook


@pytest.fixture
def office(site):
    return PostOffice(site.stack)


def retain(site, topic, record):
    payload = msgspec.json.encode(record)
    publish.single(f"chillwatch/{topic}", payload, 1, True, "127.0.0.1", site.broker.open_port)


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_restart_and_a_dead_endpoint_lose_nothing_and_repeat_nothing(
    site, hook, office, protocol
):
    urls = "# on call", f"{office.url}&to=ann@a.test", "", f"json://{hook.place}/hook/horse"
    use_urls(site, *urls, mqtt=f'protocol = "{protocol}"')
    hook.answer = lambda *_: 503
    with notifying(site):
        site.break_sensor()
        site.simulate(moments(4), 20)
        wait_for(lambda: office.mail and hook.refused)
    site.break_sensor(False)
    site.simulate(moments(40, start=4), 20)  # it clears while nobody listens
    hook.answer = lambda *_: 200
    with notifying(site):
        wait_for(lambda: len(office.mail) == 2 and "cleared" in str(hook.posts))
    posts = len(hook.posts)
    with notifying(site) as running:
        wait_for_reviews(running)
    assert office.subjects("ann@a.test") == [
        "ch1: Cannot trust oil sump temperature, plan a visit",
        "ch1: Cannot trust oil sump temperature, cleared",
    ]
    assert len(hook.posts) == posts <= 2
    posted = [each["message"] for post in hook.posts for each in post["events"]]
    assert posted == [message for (message,) in site.rows("SELECT message FROM alarms")]
    assert not any(b"horse" in file.read_bytes() for file in site.state.iterdir())


def test_a_fault_arrives_as_a_work_order_in_local_time_and_each_reader_s_units(
    site, hook, office, monkeypatch
):
    site.stack.callback(time.tzset)
    site.stack.enter_context(monkeypatch.context()).setenv("TZ", "EST5")
    time.tzset()
    named = site.chiller("ch1").replace("link =", 'name = "North <b>roof</b>"\nlink =')
    urls = f"{office.url}&to=ann@a.test units=us", f"json://{hook.place}/hook"
    use_urls(
        site, *urls, f"form://{hook.place}/form", keys='page_url = "https://p.test/"', tables=named
    )
    with notifying(site):
        send(site, sent := fault("ch1"))
        wait_for(lambda: office.mail and len(hook.posts) == 2)
    ((_, mail),) = office.mail
    assert (mail["Subject"], mail.get_content_type()) == (
        f"North <b>roof</b> (ch1): {FOULING}",
        "text/plain",
    )
    assert mail.get_content().splitlines() == [
        "What to do: Check the condenser tubes for scale.",
        "How sure: Very likely (as of 15 Jan 2027). It could also be non-condensables (possible)",
        "Since: 2027-01-15 03:00 EST",
        "What it costs: 6,150 EUR a year (120 EUR (800 kWh) so far)",
        "Readings:",
        "- Condenser approach: 7.2 °F, if healthy 2.7 °F",
        "- Discharge temperature: 140 °F, if healthy 122 °F",
        "How bad: 52 of 100 (severity, probably 43 to 61)",
        "Alarm fault-ch1",
        "https://p.test/chiller/ch1?units=us",
    ]
    form, post = sorted(hook.posts, key=lambda post: post["path"])
    assert "- Condenser approach: 4.0 K, if healthy 1.5 K" in post["message"]
    added = {
        "gateway": "plant",
        "name": "North <b>roof</b>",
        "news": "raised",
        "urgency": "plan a visit",
        "since": sent.time,
        "link": "https://p.test/chiller/ch1",
    }
    fields = json.loads(msgspec.json.encode(sent)) | added
    assert post["events"] == json.loads(form["events"]) == [fields]


def test_sixty_chillers_that_lose_a_link_are_one_short_notice_and_a_fault_is_its_own(site, hook):
    chillers = [f"ch{n}" for n in range(60)]
    with notifying(site) as running:
        send_at_once(site, running, *map(dead_link, chillers), fault("ch7"))
        wait_for(lambda: waiting(site) == [0])
        endings = (dead_link(each, state="cleared", number=2) for each in chillers)
        send_at_once(site, running, *endings)
        wait_for(lambda: waiting(site) == [0])
    assert hook.titles("/hook") == [
        f"ch7: {FOULING}",
        "60 chillers: No readings, act soon",
        "60 chillers: No readings, cleared",
    ]
    to_do, _, listed = hook.posts[1]["message"].splitlines()
    assert to_do == "What to do: Check the link and the controller's power."
    assert listed == f"Chillers: {', '.join(chillers)}"
    assert [each["chiller"] for each in hook.posts[1]["events"]] == chillers


@pytest.mark.parametrize(
    ("url", "limit", "status", "whole"),
    [
        ("mmost://{}/token", 4000, 400, False),  # a limit that Apprise knows
        ("json://{}/", 2000, 413, False),
        ("json://{}/", 1024, 400, False),
        ("json://{}/", 1024, 500, False),
        ("json://{}/", 1024, 413, True),  # the limit is on the whole request
        ("gotify://{}/token", 160, 400, False),
    ],
)
def test_a_service_with_a_limit_hears_of_every_chiller_once(site, hook, url, limit, status, whole):
    def text(body):
        return json.dumps(body) if whole else body.get("text") or body["message"]

    hook.answer = lambda _, body: status if len(text(body)) > limit else 200
    use_urls(site, url.format(hook.place))
    chillers = [f"chiller-in-the-east-wing-of-the-old-hospital-{n:02}" for n in range(24)]
    with notifying(site) as running:
        send_at_once(site, running, *map(fault, chillers), *map(dead_link, chillers))
        wait_for(lambda: waiting(site) == [0], 60)
    told = [f"{post.get('title')} {post.get('text') or post['message']}" for post in hook.posts]
    for what in ("Condenser fouling", "No readings"):
        counts = [sum(what in each and name in each for each in told) for name in chillers]
        assert counts == [1] * 24
    assert bool(hook.refused) == (limit < 4000)


def test_nothing_waits_behind_a_refused_message_and_status_says_what_waits(site, hook):
    site.simulate(moments(1))
    hook.answer = lambda _, body: 400 if "banned" in body["title"] else 200
    with notifying(site):
        send(site, fault("banned"))
        wait_for(lambda: "HTTP 400" in command(site, "status"))
        send(site, fault("ch1", 20))
        wait_for(lambda: hook.posts and waiting(site) == [1])
        line = r"line 1 \(json\): 1 notice waiting since .*; it answers HTTP 400 Bad Request"
        assert re.search(f"Notify {line}", " ".join(command(site, "status").split()))  # it wraps
        assert re.search(line, " ".join(command(site, "notify", "--test").split()))
        (shown,) = json.loads(command(site, "status", "--json"))["notify"]
        assert (shown["url"], shown["notices"]) == ("line 1 (json)", 1)
        hook.answer = lambda *_: 200
        wait_for(lambda: "Notify   nothing waiting" in command(site, "status"))
    assert [title.partition(":")[0] for title in hook.titles("/hook")] == [
        *("ch1", "chillwatch", "banned")
    ]
    assert "`notify` is not running" in command(site, "status")


@pytest.mark.parametrize("dead", ["bob@a.test", "cat@a.test"])
def test_a_dead_recipient_costs_the_others_nothing_and_catches_up(site, hook, office, dead):
    everyone = "ann@a.test", "bob@a.test", "cat@a.test"
    use_urls(site, f"{office.url}&to=ann@a.test,bob@a.test&cc=cat@a.test")
    office.dead = {dead}
    for count, chiller in enumerate(("ch1", "ch2"), 1):
        with notifying(site):
            send(site, fault(chiller))
            owed, bounces = [count * (each == dead) for each in everyone], office.bounces
            wait_for(lambda: waiting(site) == owed and office.bounces > bounces + 2)  # noqa: B023
    said = command(site, "notify", "--test", code=2)
    assert re.search(r"recipient [23]\): 2 notices waiting .* the mail server answers 550", said)
    office.dead = set()
    with notifying(site):
        wait_for(lambda: waiting(site) == [0, 0, 0])
    for address in everyone:
        subjects = [each for each in office.subjects(address) if each != "chillwatch: test"]
        assert subjects == [f"ch1: {FOULING}", f"ch2: {FOULING}"]


@pytest.mark.parametrize("parted", [True, False])
def test_a_dead_chat_channel_has_nothing_repeated_to_the_others(site, hook, monkeypatch, parted):
    if not parted:  # as with a service that keeps its recipients in some other way
        monkeypatch.setattr("chillwatch.notify.services._RECIPIENT_LISTS", ())
    hook.answer = lambda _, body: 404 if body["channel"] == "gone" else 200
    use_urls(site, f"mmost://{hook.place}/token?channels=gone,plant")
    with notifying(site) as running:
        for count, chiller in enumerate(("ch1", "ch2"), 1):
            send(site, fault(chiller))
            wait_for(lambda: len(hook.posts) >= count)  # noqa: B023
        wait_for_reviews(running, 10)
    assert [post["text"][:3] for post in hook.posts] == ["ch1", "ch2"]
    assert "HTTP 404" in command(site, "notify", "--test", code=2)
    assert waiting(site) == ([2, 0] if parted else [0])


@pytest.mark.parametrize("left_behind", [None, {"online": True}])
def test_a_gateway_that_is_not_back_after_a_power_cut_is_offline(
    site, hook, monkeypatch, left_behind
):
    use_urls(site, f"json://{hook.place}/hook", keys="every_gateway = true")
    site.simulate(moments(1), 20)
    with notifying(site) as running:
        retain(site, "annex/status", {"online": True})
        wait_for(lambda: "annex" in running._presence.silence)
    site.broker.stop()  # it is killed, and so sends no will
    site.broker.start()
    for gateway in ("plant", "annex") if left_behind else ():
        retain(site, f"{gateway}/status", left_behind)
    assert not hook.posts
    monkeypatch.setattr(presence, "OFFLINE_SECONDS", 0.3)
    with notifying(site):
        wait_for(lambda: len(hook.posts) == 2)
        monkeypatch.setattr(presence, "OFFLINE_SECONDS", 600)
        retain(site, "annex/status", {"online": True})
        wait_for(lambda: len(hook.posts) == 3)
    assert sorted(hook.titles("/hook")) == [
        "Gateway annex: back online",
        "Gateway annex: offline, act soon",
        "Gateway plant: offline, act soon",
    ]


def test_a_gateway_that_was_never_heard_and_a_lost_broker_are_offline(site, hook, monkeypatch):
    monkeypatch.setattr(presence, "OFFLINE_SECONDS", 0.3)
    with notifying(site):
        wait_for(lambda: hook.posts)
        site.broker.stop()
        wait_for(lambda: len(hook.posts) == 2)
    assert hook.titles("/hook") == [
        "Gateway plant: offline, act soon",
        f"Broker 127.0.0.1:{site.broker.port}: offline, act soon",
    ]


def test_a_false_alarm_says_so_and_by_whom_and_pages_no_room(site, hook):
    with notifying(site):
        send(site, fault("ch1"))
        wait_for(lambda: hook.posts)
        marks = {"mark": "false", "by": "Ann", "note": "new sensor @channel\n<!here>"}
        send(site, fault("ch1", state="cleared", number=2, **marks))
        wait_for(lambda: len(hook.posts) == 2)
    post = hook.posts[1]
    assert post["title"] == "ch1: Condenser fouling was marked a false alarm by Ann"
    assert "Note: new sensor @\u200bchannel <\u200b!here>\n" in post["message"]
    assert "cleared" not in post["message"].lower()
    assert (post["events"][0]["news"], post["events"][0]["by"]) == ("false", "Ann")


def test_each_url_gets_its_own_chillers_kinds_and_severities(site, hook):
    options = {
        "north": "chillers=north-*, annex/a1",
        "data": "kinds=data,offline",
        "bad": "kinds=fault min_severity=60",
    }
    urls = (f"json://{hook.place}/{path} {text}" for path, text in options.items())
    use_urls(site, *urls, keys="every_gateway = true")
    retain(site, "annex/a1/assessment", assessment(START - 1, name="Annex"))
    with notifying(site) as running:
        wait_for(lambda: running._sifter.assessments)
        send(site, fault("a1", 70), gateway="annex")
        send(
            site,
            fault("north-1"),
            fault("south-1"),
            event("south-1", "d"),
            fault("a1", 10, id="x", alarm="x"),
        )
        wait_for(lambda: len(hook.posts) == 4)
        send(site, fault("north-1", 61, state="updated", number=2))  # no news but for passing 60
        wait_for(lambda: len(hook.posts) == 5)
        send(site, *(fault(each, state="cleared", number=3) for each in ("south-1", "north-1")))
        wait_for(lambda: len(hook.posts) == 7 and waiting(site) == [0, 0, 0])
    annex = "Annex (annex/a1): Condenser fouling, act soon (severity 70)"
    cleared = "north-1: Condenser fouling, cleared"
    assert {path: hook.titles(f"/{path}") for path in options} == {
        "north": [annex, f"north-1: {FOULING}", cleared],
        "data": ["south-1: Data alarm, plan a visit"],
        "bad": [annex, "north-1: Condenser fouling is worse, plan a visit (severity 61)", cleared],
    }


def test_what_the_last_release_spooled_is_still_delivered_once(site, hook):
    urls = {name: f"json://{hook.place}/{name}" for name in ("reached", "owed")}
    use_urls(site, *urls.values())
    script = (Path(__file__).parent / "spool_version_1.sql").read_text()
    for name, url in urls.items():
        script = script.replace(f"'{name}'", repr(hashlib.sha256(url.encode()).hexdigest()[:8]))
    site.state.mkdir()
    with closing(sqlite3.connect(site.state / "notify.db")) as database:
        database.executescript(script)
    with notifying(site):
        wait_for(lambda: hook.posts)
        retain(site, "plant/ch1/assessment", assessment(START))
        wait_for(lambda: len(hook.posts) == 3)
    cleared = "ch1: Excess oil, cleared"
    assert hook.titles("/owed") == ["plant/ch2: data alarm", cleared]
    assert hook.titles("/reached") == [cleared]


def test_a_test_message_names_a_failing_line_and_never_a_url(site, hook, office):
    use_urls(site, "#", f"{office.url}&to=ann@a.test", "", f"json://{hook.place}/hook/horse")
    assert "line 2 (mailto), line 4 (json)" in command(site, "notify", "--test")
    assert len(office.mail) == len(hook.posts) == 1
    hook.answer = lambda *_: 500
    refusal = command(site, "notify", "--test", code=2)
    assert "could not send to line 4 (json): it answers HTTP 500" in refusal
    use_urls(site, "", "nonsense://ann:horse@127.0.0.1")
    refusal = command(site, "notify", code=2)
    assert "urls: line 2 is not" in refusal
    assert "horse" not in refusal


def test_the_service_logs_why_a_url_fails_and_none_of_the_url(site, hook):
    use_urls(site, f"json://ann:horse@127.0.0.1:{free_port()}/horse chillers=ch1,gone")
    retain(site, "plant/status", {"online": False})
    log = site.folder / "notify.log"
    with notifying(site):  # opens the session in which the broker keeps the alarm
        pass
    send(site, fault("ch1"))
    program = [sys.executable, "-m", "chillwatch", "notify", "--config", site.config]
    with log.open("w") as file, subprocess.Popen(program, stderr=file) as process:
        try:
            wait_for(lambda: "line 1 (json): connection refused" in log.read_text(), 60)
        finally:
            process.terminate()
    assert (process.returncode, "horse" in log.read_text()) == (0, False)
    assert "no chiller matches 'gone'" in log.read_text()


@pytest.mark.parametrize(
    ("line", "keys", "cause"),
    [
        ("horse://horse", "", "line 1 is not one URL"),
        ("json://127.0.0.1/horse chiller=ch1", "", "line 1: unknown option 'chiller'"),
        ("json://127.0.0.1/horse chillers=ch2", "", "no chiller matches 'ch2'"),
        ("json://127.0.0.1/horse kinds=faults", "", "unknown kind 'faults'"),
        ("json://127.0.0.1/horse kinds=", "", "write options after the URL"),
        ("json://127.0.0.1/horse kinds=data kinds=fault", "", "given twice"),
        ("json://127.0.0.1/horse min_severity=high", "", "from 0 to 100"),
        ("json://127.0.0.1/horse units=metric", "", "si or us"),
        ("kinds=fault json://127.0.0.1/horse?a=b", "", "write options after the URL"),
        ("json://127.0.0.1/", 'page_url = "plant.test"', "page_url must be like"),
        ("json://127.0.0.1/", 'page_url = "https://ann:horse@plant.test"', "without a password"),
        ("json://127.0.0.1/", 'unit = "us"', "unknown key 'unit'"),
    ],
)
def test_check_names_a_mistake_and_never_a_url(site, line, keys, cause):
    use_urls(site, line, keys=keys)
    said = command(site, "check", code=2)
    assert (cause in said, "horse" in said) == (True, False), said


def test_check_sends_nothing(site, hook):
    use_urls(site, f"json://{hook.place}/?:from=Plant Room  chillers = ch1  # Ann")
    assert "ok    notify    1 recipient" in command(site, "check")
    assert not hook.posts
