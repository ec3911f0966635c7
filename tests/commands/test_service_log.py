"""`note`, `accept`, `maintenance`, `mark` and `unshelve`."""

import time

import pytest

from chillwatch.store import reader
from chillwatch.store.requests import read_marks
from tests.support import schemas
from tests.support.gateway import SENTINEL, moments
from tests.support.operated import at, command, play


def poll(site, count=1, hours_ahead=0, parting_seconds=0):
    start = time.time() + hours_ahead * 3600
    site.simulate([(start + n, n) for n in range(count)], parting_seconds)
    return reader.read_overview(site.state).chillers[0].assessment


def test_a_dated_note_is_stored_published_and_listed_as_text(site, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "ann")
    subscriber, text = site.broker.start().subscribe(), "=1+1 <b>tubes</b> nettoyés '; --"
    poll(site)
    assert "nothing noted" in command(site, "note")
    command(site, "note", "ch1", text, "--date", "2020-03-01T08:00Z")
    command(site, "note", "oil", "changed", "--by", "Bo")
    poll(site, parting_seconds=20)
    entry = subscriber.wait("chillwatch/plant/ch1/log")
    schemas.check("log", entry)
    assert (entry["time"], entry["by"], entry["text"]) == ("2020-03-01T08:00:00Z", "ann", text)
    _, first, second = command(site, "note", "ch1").splitlines()
    assert (first.endswith(text), second.split()[-3:]) == (True, ["Bo", "oil", "changed"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["note", "ch1", " "], "1 to 1,000 characters"),
        (["note", "ch1", "x" * 1001], "1 to 1,000 characters"),
        (["note", "ch1", "a\x1b[2J"], "not text"),
        (["note", "ch1", "a\udcff"], "not text"),
        (["note", "ch1", "a", "--date", "03/04/2020"], "not a time"),
        (["note", "ch1", "a", "--date", "tomorrow"], "in the future"),
        (["note", "ch3", "a"], "no chiller 'ch3'"),
        (["ack", "--note", ""], "--note must have"),
        (["accept", "ch1", "oil_temp"], "did you mean 'oil_sump_temp'"),
        (["accept", "ch1"], "name the signals"),
        (["accept", "--undo", "ch1"], "no accepted signal"),
        (["maintenance"], "name one chiller"),
        (["maintenance", "ch1", "--for", "100d"], "within 90 days"),
        (["mark", "ch1"], "false or confirmed"),
        (["mark", "abcdef", "false"], "no chiller, kind or active alarm"),
        (["unshelve"], "no shelf"),
    ],
)
def test_a_refusal_names_its_cause_and_asks_nothing_of_the_daemon(site, words, message):
    site.configure(chillers=2)
    site.simulate(moments(1))
    assert message in command(site, *words, code=2)
    assert site.count("requests") == 0


def test_a_shelf_covers_its_own_cause_is_seen_after_it_clears_and_can_be_ended(site):
    site.break_sensor()
    poll(site, 4)
    command(site, "ack", "oil_sump_temp", "--note", "part ordered", "--by", "Ann")
    command(site, "shelve", "--for", "7d")
    site.break_sensor(False)
    assessment = poll(site, 30)
    seen = reader.read_alarms(site.state)[1]
    assert (seen.state, seen.by, seen.note) == ("acknowledged", "Ann", "part ordered")
    assert (assessment.alarms, len(assessment.shelves)) == ((), 1)
    site.device.registers = {0: SENTINEL, 1: 48}
    assert [alarm.shelved_until for alarm in poll(site, 4).alarms] == [None]
    assert "no shelf matches" in command(site, "unshelve", "power", code=2)
    command(site, "unshelve", "ch1", "oil_sump_temp")
    assert not poll(site).shelves
    command(site, "mark", seen.alarm[:5], "confirmed")  # although it has cleared
    poll(site)
    assert read_marks(site.state) == {seen.alarm: "confirmed"}
    assert [entry.kind for entry in reader.read_log(site.state)] == ["mark"]


def test_maintenance_raises_nothing_and_ends_by_itself_or_when_told(site):
    poll(site)
    site.break_sensor()
    for ending in (["--end"], None):
        command(site, "maintenance", "--for", "2h", "--note", "new sensor")
        assert poll(site, 5).status == "maintenance"
        assert ending is None or not site.count("alarms")
        if ending:
            command(site, "maintenance", *ending)
        assessment = poll(site, 5, hours_ahead=0 if ending else 3)
        assert (assessment.maintenance_until, len(assessment.alarms)) == (None, 1)
    assert [entry.kind for entry in reader.read_log(site.state)] == ["maintenance"] * 4


def test_accepting_a_new_sensor_keeps_the_baseline_and_can_be_undone(logged):
    def watch(first, last):
        play(logged, first, last, shifts={"oil_sump_temp": -8}, fault=None)
        return reader.read_overview(logged.state).chillers[0]

    command(logged, "baseline", "refit", "--from", at(0))
    before = watch(72, 84)
    assert before.alarms
    command(logged, "accept", "oil_sump_temp", "--note", "replaced")
    after = watch(84, 96)
    assert (after.baseline, after.alarms) == (before.baseline, ())
    assert (after.assessment.status, after.assessment.accepted) == ("healthy", ("oil_sump_temp",))
    command(logged, "accept", "--undo")
    assert watch(96, 108).alarms


def test_a_mark_of_false_shows_in_the_status_and_is_taken_back_by_name(logged):
    command(logged, "baseline", "refit", "--from", at(0))
    play(logged, 72, 84)
    command(logged, "mark", "fault", "false", "--by", "Ann")
    play(logged, 84, 86)
    assert "marked as false by Ann, so not raised" in " ".join(command(logged, "status").split())
    command(logged, "mark", "ch1", "fault", "confirmed")
    play(logged, 86, 88)
    (alarm,) = reader.read_overview(logged.state).chillers[0].alarms
    assert (alarm.fault, alarm.mark) == ("low_condenser_flow", "confirmed")


def test_accepting_a_signal_that_a_fault_rests_on_needs_force(logged):
    command(logged, "baseline", "refit", "--from", at(0))
    play(logged, 72, 84)
    command(logged, "accept", "condenser_water_flow")
    play(logged, 84, 85)
    assert "until undone" not in " ".join(command(logged, "status").split())
    command(logged, "accept", "condenser_water_flow", "--force")
    play(logged, 85, 86)
    assert "flow, until undone" in " ".join(command(logged, "status").split())
