"""`ack` and `shelve`."""

import json
import time
from datetime import UTC, datetime

import pytest

from chillwatch import typed_times
from chillwatch.core.errors import InputError
from chillwatch.core.records import ActiveAlarm
from chillwatch.naming import alarms_named
from chillwatch.store.reader import unix_time
from chillwatch.store.records import ChillerState
from tests.support.gateway import moments, stop
from tests.support.operated import command


def alarms(site):
    chillers = json.loads(command(site, "status", "--json"))["chillers"]
    return [alarm for chiller in chillers for alarm in chiller["alarms"]]


def test_both_are_published_and_survive_a_restart(site):
    subscriber = site.broker.start().subscribe()
    site.break_sensor()
    daemon = site.start()
    name = subscriber.wait("/alarm")["alarm"]
    assert command(site, "ack") == f"ch1 data alarm {name} is acknowledged.\n"
    subscriber.wait("/alarm", lambda event: event["state"] == "acknowledged")
    assert "already" in command(site, "ack", name[:4])
    asked = time.time()
    assert "is shelved until" in command(site, "shelve", "ch1", "data", "--for", "2 days")
    shelved = subscriber.wait("/alarm", lambda event: event["state"] == "shelved")
    assert unix_time(shelved["shelved_until"]) - asked == pytest.approx(2 * 86_400, abs=30)
    stop(daemon)
    site.simulate([(time.time() + n, n) for n in range(5)])
    (alarm,) = alarms(site)
    assert (alarm["alarm"], alarm["acknowledged"]) == (name, True)
    assert alarm["shelved_until"] == shelved["shelved_until"]
    site.simulate([(time.time() + 3 * 86_400, 0)])
    (alarm,) = alarms(site)
    assert (alarm["acknowledged"], alarm["shelved_until"]) == (False, None)


def test_a_stopped_daemon_acts_when_it_starts(site):
    site.configure(chillers=3)
    site.break_sensor()
    site.simulate(moments(4))
    assert "3 alarms match" in command(site, "ack", "data", code=2)
    assert command(site, "ack", "--all").count("once the daemon starts") == 3
    assert "3 request(s)" in command(site, "status")
    site.simulate(moments(1, start=4))
    assert [alarm["acknowledged"] for alarm in alarms(site)] == [True] * 3
    for words, seconds in ((["ch2"], 8 * 3600), (["ch2", "36h"], 36 * 3600)):
        assert "ch2 data alarm" in command(site, "shelve", *words)
        (request,) = site.rows("SELECT request FROM requests")[-1]
        assert json.loads(request)["action"]["until"] - time.time() == pytest.approx(
            seconds, abs=30
        )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--for", "8"), "not a duration"),
        (("--for", "1 month"), "not a duration"),
        (("--for", "0h"), "in the future"),
        (("--for", "91d"), "within 90 days"),
        (("--until", "2001-01-01"), "in the future"),
        (("--until", "03/04/2030"), "not a time"),
        (("--for", "1h", "--until", "tomorrow"), "not both"),
    ],
)
def test_a_shelving_needs_a_sound_expiry(site, options, words):
    assert words in command(site, "shelve", *options, code=2)


def active(name, kind, fault=None):
    return ActiveAlarm(name, kind, fault, "2027-01-01T00:00:00Z", False, None)


PLANT = [
    ChillerState(
        id="ch1", alarms=(active("abc111", "data"), active("abc222", "fault", "excess_oil"))
    ),
    ChillerState(id="abc2", alarms=(active("2fe333", "data"),)),
    ChillerState(id="quiet"),
]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("ABC111", ["abc111"]),
        ("abc111-4", ["abc111"]),
        ("abc1 2fe", ["abc111", "2fe333"]),
        ("abc2", ["2fe333"]),
        ("Data CH1", ["abc111"]),
        ("fault", ["abc222"]),
        ("ch1 excess-oil", ["abc222"]),
    ],
)
def test_an_alarm_is_named_as_one_likes(words, expected):
    named = alarms_named(words.split(), PLANT, several=False)
    assert [alarm.active.alarm for alarm in named] == expected


@pytest.mark.parametrize("words", ["", "ch1", "abc", "2", "quiet", "quiet abc111", "uncertainty"])
def test_a_doubtful_name_is_refused_with_the_choices(words):
    with pytest.raises(InputError, match="ch1 data alarm abc111"):
        alarms_named(words.split(), PLANT, several=False)


def test_times_are_local_and_a_last_day_is_whole(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        start, end = typed_times.period("2027-03-28", "2027/03/28")
        zoned = typed_times.moment("2027-03-27t23:00z", "--from")
    time.tzset()
    assert start == zoned == datetime(2027, 3, 27, 23, tzinfo=UTC).timestamp()
    assert end - start == 23 * 3600
    morning = typed_times.moment("Tomorrow 07:00", "--until") - typed_times.moment(
        "07:00", "--until"
    )
    assert morning == pytest.approx(86_400, abs=3600)
    assert typed_times.duration("1h30m") == typed_times.duration("90 Mins") == 5400
    assert typed_times.period("2w ago", None)[0] == pytest.approx(time.time() - 14 * 86_400, abs=30)
