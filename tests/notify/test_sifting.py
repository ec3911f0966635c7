"""What is news, and what is kept of it, on a clock of the test's own."""

import tracemalloc

import pytest
from msgspec.structs import replace

from chillwatch.core.records import Day, Energy, rfc3339
from tests.support.gateway import START
from tests.support.notices import Desk, Hook, active, assessment, dead_link, fault
from tests.support.plant import WITNESSES, WORSENING

# isort: split
from chillwatch.core.audit.operation import Finding
from chillwatch.notify import backlog, spool
from chillwatch.notify.audience import Audience
from chillwatch.notify.digest import digest, latest_digest_date
from chillwatch.notify.rounds import MOST_LETTERS, deliver
from chillwatch.notify.services import open_services
from chillwatch.notify.waiting import read_waiting

HOUR = 3600
RAISED = "Data alarm, plan a visit"


@pytest.fixture
def desk(stack, tmp_path):
    return Desk(stack, tmp_path / "notify.db")


def posted(stack, desk, reader="x"):
    hook = Hook(stack)
    (service,) = open_services(f"json://{hook.place}/")
    while owed := desk.spool.backlog.due_for(reader, desk.now):
        for outcome in deliver(service, desk.wording, owed):
            assert outcome.delivered
            desk.spool.backlog.delivered(reader, outcome.owed, desk.now)
    return hook.posts


def test_only_a_raising_a_worsening_and_a_clearing_are_news(desk):
    raised = desk.event("raised", severity=30)
    assert desk.told() == ["Data alarm, watch the trend (severity 30)"]
    desk.publish("ch1/alarm", raised)
    desk.event("acknowledged", severity=30)
    desk.event("updated", severity=40)
    assert desk.told() == []
    desk.event("updated", severity=50)
    (story,) = desk.stories()
    assert (story.latest.news, story.latest.since) == ("worse", raised.time)
    desk.event("cleared")
    desk.publish("ch1/alarm", raised)
    assert desk.told() == ["Data alarm, cleared"]


def test_a_shelved_alarm_stays_quiet_until_its_shelf_ends(desk):
    until = rfc3339(START + HOUR)
    desk.event("raised")
    desk.event("shelved", shelved_until=until)
    desk.event("updated", severity=90, shelved_until=until)
    assert desk.told() == []
    desk.event("updated")
    assert desk.told() == ["Data alarm is back from the shelf, plan a visit"]
    desk.event("shelved", shelved_until=until)
    desk.event("cleared")
    assert desk.told() == []


def test_a_flapping_alarm_is_told_hourly_and_delays_no_other(desk):
    messages = []
    with desk.spool.atomic():  # spares the disk
        for minute in range(180):
            desk.event("cleared" if minute % 2 else "raised", f"a{minute // 2}")
            messages += desk.told()
    assert len(messages) <= 6
    desk.event("raised", "b", kind="fault", fault="excess_oil")
    assert desk.told() == ["Excess oil, plan a visit"]
    assert (len(desk.told(HOUR)), desk.changes) == (1, 181)


def test_a_webhook_that_missed_much_can_still_close_the_order_that_it_opened(desk):
    desk.event("raised", "first")
    assert desk.told() == [RAISED]
    desk.event("cleared", "first")
    for name in ("second", "third"):
        desk.event("raised", name)
        desk.event("cleared", name)
    (story,) = desk.stories()
    assert [(each.event.alarm, each.news) for each in story.notices] == [
        *(("first", "cleared"), ("third", "raised"), ("third", "cleared"))
    ]
    title, lines, _ = desk.wording.letter([story])
    assert (title, lines[-1]) == ("ch1: Data alarm, raised and cleared", "It has changed 5 times.")


def test_events_that_the_broker_lost_are_made_up_from_assessments(desk):
    shelved = replace(active("b", shelved="then"), cause="other")
    desk.publish("ch1/assessment", assessment(desk.now, active("a"), shelved))
    assert (desk.told(), desk.told()) == (["Excess oil, plan a visit"], [])
    desk.event("raised", "c")  # newer than the assessment, which therefore does not end it
    assert desk.told() == [RAISED]
    desk.publish("ch1/assessment", assessment(desk.now, active("c")))
    assert desk.told() == ["Excess oil, cleared"]


@pytest.mark.parametrize(("online", "retained"), [(False, False), (True, True)])
def test_a_gateway_that_stays_silent_for_ten_minutes_is_told_once(desk, online, retained):
    desk.publish("status", {"online": online}, retained)
    assert [desk.told(after) for after in (590, 10, 400)] == [[], ["offline, act soon"], []]
    for told in (["back online"], [], []):
        desk.publish("status", {"online": True})
        assert desk.told(400) == told


def test_a_gateway_s_silence_goes_to_those_who_have_chillers_there(stack, tmp_path):
    readers = {"x": Audience(("ch1",)), "y": Audience(("other",)), "z": Audience(kinds=("fault",))}
    desk = Desk(stack, tmp_path / "notify.db", **readers)
    desk.publish("ch1/assessment", assessment(START))
    desk.publish("status", {"online": False})
    assert [len(desk.told(600, reader)) for reader in readers] == [1, 0, 0]


def test_strange_payloads_are_ignored_and_text_stays_on_its_line(desk):
    for topic in ("status", "ch1/alarm", "ch1/assessment"):
        for payload in (b"", b"\xff", b"[" * 100_000, b'{"online": 3}'):
            desk.sifter.take(f"cw/g/{topic}", payload, START)
    desk.publish("ch1/assessment", replace(assessment(START, active("a")), time="soon"))
    desk.publish("ch1/alarm", fault("ch1", time="soon"))
    desk.event("raised", circuit="A\r\nBcc: \x1b")
    assert desk.told() == ["Data alarm in circuit A Bcc: ?, plan a visit"]


def test_a_corrected_url_gets_what_the_old_one_was_owed_and_no_other_does(stack, tmp_path):
    everything, path = Audience(), tmp_path / "notify.db"
    desk = Desk(stack, path, **{"old-ann": everything, "old-bbo": everything})
    desk.event("raised")
    assert desk.told(reader="old-ann") == [RAISED]
    desk = Desk(stack, path, **{"new-ann": everything, "new-bob": everything})
    assert [desk.told(reader=each) for each in ("new-ann", "new-bob")] == [[], [RAISED]]


def test_many_causes_at_once_are_a_few_messages_with_the_worst_first(stack, desk):
    with desk.spool.atomic():
        for n in range(100):
            desk.publish(f"ch{n}/alarm", dead_link(f"ch{n}", cause=f"sensor:extra_{n}"))
    for severity in (20, 90):
        desk.publish(f"f{severity}/alarm", fault(f"f{severity}", severity))
    posts = posted(stack, desk)
    assert posts[0]["title"] == "f90: Condenser fouling, act now (severity 90)"
    assert len(posts) == MOST_LETTERS
    assert all(f"link-ch{n}\n" in "".join(p["message"] + "\n" for p in posts) for n in range(100))


def test_a_list_of_faults_is_named_for_its_worst(stack, desk):
    for severity in range(20, 80, 10):
        desk.publish(f"f{severity}/alarm", fault(f"f{severity}", severity))
    (post,) = posted(stack, desk)
    assert post["title"] == "6 chillers: Condenser fouling, act soon for the worst"
    worst = "- f70: Condenser fouling, act soon (severity 70); alarm fault-f70"
    assert post["message"].splitlines()[2] == worst


def test_500_chillers_that_flap_for_a_week_of_dead_urls_stay_within_bounds(
    stack, tmp_path, monkeypatch
):
    monkeypatch.setattr(spool, "MOST_OVER", 500)  # or it would take 20 relapses each to reach
    path = tmp_path / "notify.db"
    desk = Desk(stack, path, x=Audience(), y=Audience(), z=Audience())
    chillers, sizes = [f"ch{n}" for n in range(500)], []
    for day in range(7):
        with desk.spool.atomic():
            for chiller in chillers:
                names = {"alarm": f"{chiller}-{day}", "time": rfc3339(desk.now)}
                for state in ("raised", "cleared")[: 1 + (day < 6)]:
                    desk.publish(f"{chiller}/alarm", fault(chiller, state=state, id=state, **names))
        desk.now += 24 * HOUR
        desk.spool.tidy(desk.now)
        sizes.append(path.stat().st_size)
    assert sizes[-1] <= 1.05 * sizes[2] < 5_000_000
    assert [(each.notices, each.dropped) for each in read_waiting(tmp_path)] == [(500, 0)] * 3
    tracemalloc.start()
    rounds = [desk.spool.backlog.due_for(reader, desk.now) for reader in "xyz"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ([len(each) for each in rounds], peak < 5_000_000) == ([500] * 3, True)
    events = [each["alarm"] for post in posted(stack, desk) for each in post["events"]]
    assert events == [f"{chiller}-6" for chiller in chillers]


@pytest.mark.parametrize(("bound", "most"), [("MOST_NOTICES", 2), ("MOST_BYTES", 2200)])
def test_past_its_bounds_the_least_urgent_go_and_are_counted(
    desk, tmp_path, monkeypatch, bound, most
):
    monkeypatch.setattr(backlog, bound, most)
    desk.publish("ch0/alarm", fault("ch0"))
    for n in range(1, 5):
        desk.publish(f"ch{n}/alarm", dead_link(f"ch{n}"))
    desk.spool.tidy(desk.now)
    assert "3 dropped for want of room" in read_waiting(tmp_path)[0].told
    assert [story.latest.event.chiller for story in desk.stories()] == ["ch0", "ch4"]


def test_the_digest_ranks_by_cost_and_comes_once_a_week(stack, tmp_path):
    desk = Desk(stack, tmp_path / "notify.db", x=Audience(), y=Audience(("absent",)))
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
    found = {"g/dear": [Finding(kind="hunting", title="Hunting", seen="By 2.0 K.")]}
    for notice in digest(dict(sorted(heard.items())), weeks, found, START):
        desk.spool.backlog.add(notice, START)
    (whole,), (own,) = posted(stack, desk), posted(stack, desk, "y")
    dear, cheap, absent = whole["message"].split("\n\n")
    assert whole["title"] == "Weekly digest: 2 of 3 chillers with alarms"
    assert "8,000 EUR (100 kWh) a year\n- 900 kWh in 1 day, +40 kWh" in dear
    assert "Finding: Hunting. By 2.0 K." in dear
    assert (cheap.count("Excess oil"), cheap.count("(shelved)")) == (2, 1)
    assert ("No news" in absent, own["message"]) == (True, absent)
    dates = [latest_digest_date("monday", START + hour * HOUR) for hour in range(21 * 24 + 1)]
    assert [date.weekday() for date in dates if desk.spool.claim_digest(str(date))] == [0, 0, 0]


def test_a_notice_has_the_witnesses_and_the_severity_in_a_month(desk):
    desk.publish("ch1/alarm", replace(fault("ch1", witnesses=WITNESSES), severity=WORSENING))
    body = "\n".join(desk.wording.letter(desk.stories()).lines)
    assert "Moved at the same time:\n- Bearing: 50 °C, if healthy 60 °C\n- Pump: 30 kW" in body
    assert "about 71 in a month (55 to 86)" in body
