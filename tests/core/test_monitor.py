"""Scenarios on the simulated chiller, through the shipped bundle."""

import msgspec
import numpy as np
import pytest

from chillwatch.core.alarms.actions import Relearn
from chillwatch.core.errors import InputError
from chillwatch.core.machine.description import Machine
from chillwatch.core.monitor import Monitor
from chillwatch.core.records import FAULTS
from chillwatch.core.sample import Sample
from chillwatch.core.state import FORMAT
from chillwatch_tools.simulate.scenario import Scenario
from tests.support import simulated as sim
from tests.support.simulated import DAY, HOUR, events, feed, monitor, part, series, statuses, story

LEAK = "refrigerant_leak"


def test_a_healthy_week_with_nightly_stops_is_quiet():
    steps = feed(monitor(), *series(7 * 24, interval=300, nightly_stop=6 * HOUR))
    assert events(steps) == []
    assert {"healthy", "off", "unsteady", "warming_up"} <= set(statuses(steps))


@pytest.mark.parametrize("fault", FAULTS[:7])
def test_each_fault_is_named_with_symptoms_and_advice(fault):
    steps = feed(monitor(), *series(20, 600, fault=fault, severity=75, onset=6 * HOUR))
    assert story(steps) == [("fault", "raised", fault)]
    raised = events(steps)[0]
    assert raised.candidates[0].fault == fault
    assert raised.severity.low <= raised.severity.mean <= raised.severity.high
    assert "expected" in raised.message and "Check first" in raised.message
    assert statuses(steps)[-1] == "fault"


@pytest.mark.parametrize("interval", [5, 60, 900, 3600])
def test_delays_are_in_time_whatever_the_sampling(interval):
    times, columns = series(4 if interval < 900 else 8, interval, fault=LEAK)
    steps = feed(monitor(), times, columns)
    first = next(time for time, step in zip(times, steps, strict=True) if step.events)
    assert story(steps) == [("fault", "raised", LEAK)]
    assert 1.7 * HOUR <= first - times[0] <= (3 if interval < 3600 else 5) * HOUR


@pytest.mark.parametrize("capacity", [150, 7000])
def test_size_does_not_matter(capacity):
    watcher = Monitor(
        "big", Machine(sim.SIGNALS), sim.model(), sim.baseline(capacity_kw=capacity, interval=1800)
    )
    steps = feed(watcher, *series(20, 900, fault=LEAK, onset=10 * HOUR, capacity_kw=capacity))
    assert story(steps) == [("fault", "raised", LEAK)]


def test_a_growing_fault_is_updated_upwards():
    steps = feed(monitor(), *series(120, 900, fault="low_condenser_flow", ramp=4 * DAY))
    told = [event.severity.mean for event in events(steps) if event.kind == "fault"]
    assert len(told) >= 3 and told == sorted(told) and told[-1] >= 80


def test_excess_power_is_told_where_power_is_metered():
    steps = feed(monitor(), *series(6, fault="non_condensables"))
    assert "kW of excess power" in events(steps)[0].message


def test_an_alarm_outlasts_a_stop_and_an_outage_and_clears_on_healthy_running():
    watcher = monitor()
    assert story(feed(watcher, *series(6, fault=LEAK))) == [("fault", "raised", LEAK)]
    start = Scenario().start
    stopped = feed(watcher, *series(48, 900, start=start + 6 * HOUR, nightly_stop=DAY))
    times = start + 54 * HOUR + np.arange(0, 18 * HOUR, 600)
    blind = [
        watcher.step(Sample(time, time, {}, dict.fromkeys(sim.SIGNALS, "timeout")))
        for time in times
    ]
    assert story(stopped + blind) == [("data", "raised", None)]
    repaired = feed(watcher, *series(30, 900, start=start + 3 * DAY))
    assert story(repaired) == [("data", "cleared", None), ("fault", "cleared", LEAK)]


def test_losing_the_sensors_that_showed_a_fault_does_not_clear_it():
    times, columns = series(30, fault="excess_oil", severity=40)
    for name in ("oil_sump_temp", "oil_feed_temp"):
        columns[name][times > times[0] + 6 * HOUR] = np.nan
    steps = feed(monitor(), times, columns)
    assert story(steps) == [("fault", "raised", "excess_oil"), ("data", "raised", None)]


@pytest.mark.parametrize("name", ["discharge_temp", "subcooling", "chilled_water_flow"])
def test_a_lost_optional_sensor_raises_data_and_assessment_goes_on(name):
    times, columns = series(20)
    columns[name][len(times) // 3 :] = 1e9
    steps = feed(monitor(), times, columns)
    assert story(steps) == [("data", "raised", None)]
    assert events(steps)[0].signals == (name,)
    assert (steps[-1].values[name], steps[-1].quality) == (None, {name: "implausible"})
    assert statuses(steps)[-1] == "healthy"


def test_a_setpoint_reset_is_out_of_range_and_never_a_fault():
    times, columns = series(20)
    for name in sim.SIGNALS[:2]:
        columns[name][len(times) // 2 :] += 5
    watcher = monitor()
    steps = feed(watcher, times, columns)
    assert events(steps) == [] and statuses(steps)[-1] == "out_of_range"
    assert watcher.outside_seconds / watcher.running_seconds == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("hour", [0.6, 1.2, 2, 8])
def test_a_half_hour_flow_dip_raises_nothing(hour):
    times, columns = series(14)
    _, starved = series(14, fault="low_condenser_flow")
    during = np.abs(times - times[0] - (hour + 0.25) * HOUR) < HOUR / 4
    dipped = {name: np.where(during, starved[name], columns[name]) for name in columns}
    assert events(feed(monitor(), times, dipped)) == []


def test_an_unknown_change_is_uncertain_and_names_its_signal():
    times, columns = series(24)
    columns["discharge_temp"][len(times) // 3 :] -= 6
    steps = feed(monitor(), times, columns)
    assert story(steps) == [("uncertainty", "raised", None)]
    raised = events(steps)[0]
    assert raised.signals[0] == "discharge_temp" and raised.severity is None


def test_a_standing_unknown_change_does_not_hide_a_new_one():
    times, columns = series(48)
    columns["discharge_temp"] -= 4
    columns["suction_temp"][len(times) // 2 :] += 8
    told = [(e.state, e.signals[0]) for e in events(feed(monitor(), times, columns))]
    assert told == [("raised", "discharge_temp"), ("raised", "suction_temp")]


def test_swapped_water_sensors_raise_a_data_alarm():
    times, columns = series(4)
    entering, leaving = sim.SIGNALS[:2]
    columns[entering], columns[leaving] = columns[leaving], columns[entering]
    steps = feed(monitor(), times, columns)
    assert story(steps) == [("data", "raised", None)] and "swapped" in events(steps)[0].message


def test_a_restart_keeps_evidence_and_alarms_and_raises_nothing_twice():
    times, columns = series(16, fault=LEAK)
    first = monitor()
    (raised,) = events(feed(first, *part(times, columns, 0, 5)))
    second = monitor(saved=first.save())
    assert second.symptoms() == first.symptoms() != ()
    assert story(feed(second, *part(times, columns, 5, 16))) == []
    assert [alarm.alarm for alarm in second.active()] == [raised.alarm]


def test_saved_state_of_a_newer_format_is_refused():
    with pytest.raises(InputError, match="newer"):
        monitor(saved=msgspec.msgpack.encode({"format": FORMAT + 1}))


@pytest.mark.parametrize("step", [-HOUR, 365 * DAY])
def test_a_wall_clock_step_moves_no_delay(step):
    times, columns = series(6, fault=LEAK)
    stepped = feed(monitor(), times, columns, wall=times + step * (times > times[0] + HOUR))
    usual = feed(monitor(), times, columns)
    assert [len(s.events) for s in stepped] == [len(s.events) for s in usual]
    assert events(usual)


def test_a_replay_repeats_exactly():
    data = series(6, fault=LEAK)
    assert events(feed(monitor(), *data)) == events(feed(monitor(), *data)) != []


def test_assessments_come_at_least_once_a_minute():
    times, columns = series(3, interval=7)
    steps = feed(monitor(), times, columns)
    assert np.diff(times[[step.assessment is not None for step in steps]]).max() <= 60


def test_it_learns_by_itself_across_a_restart_and_then_diagnoses():
    times, columns = series(16 * 24, 600, fault=LEAK, onset=15 * DAY)
    first = Monitor("ch1", Machine(sim.SIGNALS), sim.model(), None)
    early = feed(first, *part(times, columns, 0, 7 * 24))
    assert set(statuses(early)) == {"learning"}
    assert early[-1].assessment.learning == pytest.approx(0.5, abs=0.02)
    assert "leaving chilled water" in first.learned_range()
    second = Monitor("ch1", Machine(sim.SIGNALS), sim.model(), None, first.save())
    late = feed(second, *part(times, columns, 7 * 24, 16 * 24))
    assert sum(step.learned is not None for step in late) == 1
    assert story(late) == [("fault", "raised", LEAK)]
    assert [event.state for event in second.obey(Relearn(force=True), times[-1]).events] == [
        "cleared"
    ]
    assert second.baseline is None


def test_too_few_sensors_still_gives_values_and_data_alarms():
    watcher = Monitor("ch1", Machine(("power",)), sim.model(), None)
    step = watcher.step(Sample(0, 0, {"power": 50.0}))
    assert (step.values, step.assessment.status) == ({"power": 50.0}, "too_few_sensors")
    failed = [watcher.step(Sample(time, time, {}, {"power": "timeout"})) for time in (10, 20, 30)]
    assert [len(step.events) for step in failed] == [0, 0, 1]
