"""What counts as named, noticed and false, on made-up events."""

from math import inf

import pytest

from chillwatch.core.records import AlarmEvent
from chillwatch_tools.evaluate import added, protocol, protocol_tables
from chillwatch_tools.evaluate.buildings import Building
from chillwatch_tools.evaluate.outcome import DAY, Moment, Outcome
from chillwatch_tools.evaluate.simulated import Case
from chillwatch_tools.evaluate.trials import Result, Trial

FOULING, LEAK = "condenser_fouling", "refrigerant_leak"


def told(day, kind, fault=None, state="raised", signals=(), circuit=None):
    event = AlarmEvent(
        id="",
        alarm=f"{kind} {fault}",
        chiller="ch1",
        time=str(day),
        kind=kind,
        state=state,
        fault=fault,
        candidates=(),
        uncertainty=None,
        severity=None,
        signals=signals,
        shelved_until=None,
        message="",
        circuit=circuit,
    )
    return Moment(day * DAY, 0, event)


def fouled(*moments):
    return Outcome("run", FOULING, 1, list(moments))


def result(moments, unedited=()):
    building = Building(None, inf, bad_sensors=("power",))
    trial = Trial(building, None, inf, added.SLOW_FAULTS[0], 10 * DAY)
    return Result(trial, fouled(*moments), fouled(*unedited))


def test_what_the_unedited_log_raises_too_is_no_notice_but_is_an_alarm():
    anyway = told(12, "uncertainty")
    moments = [told(5, "data"), anyway, told(17, "uncertainty"), told(30, "fault", FOULING)]
    scored = result(moments, [anyway])
    assert (scored.days_to_notice, scored.days_to_name, len(scored.alarms)) == (7, 20, 3)
    assert not scored.wrong


def test_a_wrong_name_on_the_way_counts():
    assert result([told(20, "fault", LEAK), told(30, "fault", FOULING)]).wrong
    assert not fouled(told(20, "fault", LEAK), told(30, "fault", FOULING)).named


def test_only_the_logs_own_bad_sensors_are_set_aside():
    moments = [told(11, "data", signals=("power",)), told(12, "data", signals=("subcooling",))]
    assert [event.time for event in result(moments, moments).alarms] == ["12"]
    assert len(result(moments).alarms) == 2


@pytest.mark.parametrize(
    ("blamed", "true", "named"), [("B", "B", True), ("A", "B", False), ("A", None, True)]
)
def test_a_fault_is_named_only_on_its_circuit(blamed, true, named):
    assert Case(fouled(told(3, "fault", FOULING, circuit=blamed)), 0, true, True).named == named


def test_a_cleared_alarm_has_been_absorbed():
    raised, cleared = told(3, "fault", FOULING), told(9, "fault", FOULING, "cleared")
    assert Case(fouled(raised), 0, None, True).still_alarmed
    assert not Case(fouled(raised, cleared), 0, None, True).still_alarmed


def test_each_figure_is_that_of_the_worst_seed():
    alarmed = Outcome("healthy", "healthy", 0, [told(1, "uncertainty")])
    outcomes = {
        (protocol.HELD_OUT, "full", 0): [fouled(told(1, "fault", FOULING)), alarmed],
        (protocol.HELD_OUT, "full", 1): [fouled(), Outcome("healthy", "healthy", 0)],
    }
    text = protocol_tables.scores_table(protocol.Scores({"full": []}, [0, 1], outcomes))
    cells = dict(map(str.strip, line.split("|")[1:3]) for line in text.splitlines())
    assert (cells["False alarms"], cells["Named"]) == ("1 of 1", "0 of 1")
