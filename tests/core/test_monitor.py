"""Scenarios on the simulated chiller, through the shipped bundle."""

import msgspec
import numpy as np
import pytest

from chillwatch.core.alarms.actions import Relearn
from chillwatch.core.alarms.state import FORMAT
from chillwatch.core.errors import InputError
from chillwatch.core.machine.description import Machine
from chillwatch.core.migrations.opening import open_state
from chillwatch.core.monitor import Monitor
from chillwatch.core.records import FAULTS
from chillwatch.core.rows import Rows, Sample
from chillwatch_tools.simulate.scenario import Scenario
from tests.support import simulated as sim
from tests.support.scripted import sure
from tests.support.simulated import DAY, HOUR, feed, monitor, part, series, statuses, story

LEAK = "refrigerant_leak"


def test_a_healthy_week_with_nightly_stops_is_quiet():
    judged = feed(monitor(), *series(7 * 24, interval=300, nightly_stop=6 * HOUR))
    assert judged.events == []
    assert {"healthy", "off", "unsteady", "warming_up"} <= set(statuses(judged))


@pytest.mark.parametrize("fault", FAULTS[:7])
def test_each_fault_is_named_with_symptoms_and_advice(fault):
    judged = feed(monitor(), *series(120, 600, fault=fault, severity=75, onset=3 * DAY))
    # At night's low load an overcharge could be gas, so its name waits for the day.
    first = [("uncertainty", state, None) for state in ("raised", "cleared")]
    assert story(judged) == [*first * ("overcharge" in fault), ("fault", "raised", fault)]
    raised = next(event for event in judged.events if event.fault)
    assert raised.candidates[0].fault == fault
    assert raised.severity.low <= raised.severity.mean <= raised.severity.high
    assert "expected" in raised.message and "Check first" in raised.message
    assert statuses(judged)[-1] == "fault"


@pytest.mark.parametrize("interval", [5, 60, 900, 3600])
def test_delays_are_in_time_whatever_the_sampling(interval):
    times, columns = series(4 if interval < 900 else 8, interval, fault=LEAK)
    watcher = monitor(says=sure(LEAK))
    judged = feed(watcher, times, columns)
    assert story(judged) == [("fault", "raised", LEAK)]
    first = sim.wall_of(judged.events[0].time)
    assert 1.7 * HOUR <= first - times[0] <= (3 if interval < 3600 else 5) * HOUR


@pytest.mark.parametrize("capacity", [150, 7000])
def test_size_does_not_matter(capacity):
    watcher = Monitor(
        "big", Machine(sim.SIGNALS), sim.model(), sim.baseline(capacity_kw=capacity, interval=1800)
    )
    judged = feed(watcher, *series(20, 900, fault=LEAK, onset=10 * HOUR, capacity_kw=capacity))
    assert story(judged) == [("fault", "raised", LEAK)]


def test_a_growing_fault_is_updated_upwards():
    judged = feed(monitor(), *series(120, 900, fault="low_condenser_flow", ramp=4 * DAY))
    told = [event.severity.mean for event in judged.events if event.kind == "fault"]
    assert len(told) >= 3 and told == sorted(told) and told[-1] >= 80


def test_excess_power_is_told_where_power_is_metered():
    judged = feed(monitor(), *series(24, fault="non_condensables"))
    assert "kW of excess power" in judged.events[0].message


def test_an_alarm_outlasts_a_stop_and_an_outage_and_clears_on_healthy_running():
    watcher = monitor()
    start = Scenario().start
    leaking = series(48, 600, start=start - 42 * HOUR, fault=LEAK)
    assert story(feed(watcher, *leaking)) == [("fault", "raised", LEAK)]
    stopped = feed(watcher, *series(48, 900, start=start + 6 * HOUR, nightly_stop=DAY))
    times = start + 54 * HOUR + np.arange(0, 18 * HOUR, 600)
    polls = [Sample(time, time, {}, dict.fromkeys(sim.SIGNALS, "timeout")) for time in times]
    blind = watcher.judge(Rows.polled(sim.SIGNALS, polls))
    assert story(stopped) + story(blind) == [("data", "raised", None)]
    repaired = feed(watcher, *series(120, 900, start=start + 3 * DAY))
    assert story(repaired) == [("data", "cleared", None), ("fault", "cleared", LEAK)]


def test_losing_the_sensors_that_showed_a_fault_does_not_clear_it():
    times, columns = series(96, 600, fault="excess_oil")
    for name in ("oil_sump_temp", "oil_feed_temp"):
        columns[name][times > times[0] + DAY] = np.nan
    judged = feed(monitor(), times, columns)
    assert story(judged) == [("fault", "raised", "excess_oil"), ("data", "raised", None)]


@pytest.mark.parametrize("name", ["discharge_temp", "subcooling", "chilled_water_flow"])
def test_a_lost_optional_sensor_raises_data_and_assessment_goes_on(name):
    times, columns = series(20)
    columns[name][len(times) // 3 :] = 1e9
    judged = feed(monitor(), times, columns)
    assert story(judged) == [("data", "raised", None)]
    assert judged.events[0].signals == (name,)
    values, quality = monitor().screen(Sample(0, 0, {n: c[-1] for n, c in columns.items()}))
    assert (values[name], quality) == (None, {name: "implausible"})
    assert statuses(judged)[-1] == "healthy"


def test_a_setpoint_far_from_any_seen_is_out_of_range_and_never_a_fault():
    times, columns = series(20)
    for name in sim.SIGNALS[:2]:
        columns[name][len(times) // 2 :] += 7
    watcher = monitor()
    judged = feed(watcher, times, columns)
    assert judged.events == [] and statuses(judged)[-1] == "out_of_range"
    running, outside = watcher.seconds_judged()
    assert outside / running == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("hour", [0.6, 1.2, 2, 8])
def test_a_half_hour_flow_dip_raises_nothing(hour):
    times, columns = series(14)
    _, starved = series(14, fault="low_condenser_flow")
    during = np.abs(times - times[0] - (hour + 0.25) * HOUR) < HOUR / 4
    dipped = {name: np.where(during, starved[name], columns[name]) for name in columns}
    assert feed(monitor(), times, dipped).events == []


def test_an_unknown_change_is_uncertain_and_names_its_signal():
    times, columns = series(96, 600)
    columns["discharge_temp"][len(times) // 3 :] -= 6
    judged = feed(monitor(), times, columns)
    assert story(judged) == [("uncertainty", "raised", None)]
    raised = judged.events[0]
    assert raised.signals[0] == "discharge_temp" and raised.severity is None


def test_a_standing_unknown_change_does_not_hide_a_new_one():
    times, columns = series(144, 600)
    columns["discharge_temp"] -= 6
    columns["suction_temp"][len(times) // 2 :] += 8
    told = [(e.state, e.signals[0]) for e in feed(monitor(), times, columns).events]
    assert [each for each in told if each[0] != "updated"] == [
        ("raised", "discharge_temp"),
        ("raised", "suction_temp"),
    ]


def test_swapped_water_sensors_raise_a_data_alarm():
    times, columns = series(4)
    entering, leaving = sim.SIGNALS[:2]
    columns[entering], columns[leaving] = columns[leaving], columns[entering]
    judged = feed(monitor(), times, columns)
    assert story(judged) == [("data", "raised", None)] and "swapped" in judged.events[0].message


def test_a_restart_keeps_evidence_and_alarms_and_raises_nothing_twice():
    times, columns = series(24, fault=LEAK)
    first = monitor(says=sure(LEAK))
    (raised,) = feed(first, *part(times, columns, 0, 12)).events
    second = monitor(says=sure(LEAK), saved=open_state(first.save()))
    for watcher in (first, second):
        assert story(feed(watcher, *part(times, columns, 12, 13))) == []
    assert len(second.symptoms()) == len(first.symptoms()) > 0
    for kept, resumed in zip(first.symptoms(), second.symptoms(), strict=True):
        assert resumed.measured - resumed.expected == pytest.approx(
            kept.measured - kept.expected, rel=0.1, abs=kept.spread
        )
    assert story(feed(second, *part(times, columns, 13, 24))) == []
    assert [alarm.alarm for alarm in second.active()] == [raised.alarm]


def test_saved_state_of_a_newer_format_is_refused():
    with pytest.raises(InputError, match="newer"):
        open_state(msgspec.msgpack.encode({"format": FORMAT + 1}))


@pytest.mark.parametrize("step", [-HOUR, 365 * DAY])
def test_a_wall_clock_step_moves_no_delay(step):
    times, columns = series(6, fault=LEAK)
    stepped = feed(
        monitor(says=sure(LEAK)), times, columns, wall=times + step * (times > times[0] + HOUR)
    )
    usual = feed(monitor(says=sure(LEAK)), times, columns)
    assert [sim.wall_of(e.time) - step for e in stepped.events] == [
        sim.wall_of(e.time) for e in usual.events
    ]
    assert usual.events


def test_a_replay_repeats_exactly():
    data = series(48, 600, fault=LEAK)
    assert feed(monitor(), *data).events == feed(monitor(), *data).events != []


def test_it_learns_by_itself_across_a_restart_and_then_diagnoses():
    times, columns = series(19 * 24, 600, fault=LEAK, onset=16 * DAY)
    first = Monitor("ch1", Machine(sim.SIGNALS), sim.model(), None)
    early = feed(first, *part(times, columns, 0, 7 * 24))
    assert set(statuses(early)) == {"learning"}
    assert first.assessment(0).learning == pytest.approx(0.5, abs=0.02)
    assert "leaving chilled water" in first.learned_range()
    second = Monitor("ch1", Machine(sim.SIGNALS), sim.model(), None, open_state(first.save()))
    late = feed(second, *part(times, columns, 7 * 24, 19 * 24))
    assert late.learned and [entry.text[:18] for entry in late.entries] == ["Learned a baseline"]
    assert story(late) == [("fault", "raised", LEAK)]
    assert [event.state for event in second.obey(Relearn(force=True), times[-1]).events] == [
        "cleared"
    ]
    assert second.baseline is None


def test_too_few_sensors_still_gives_values_and_data_alarms():
    watcher = Monitor("ch1", Machine(("power",)), sim.model(), None)

    def poll(sample):
        return watcher.judge(Rows.polled(("power",), [sample]))

    good = Sample(0, 0, {"power": 50.0})
    assert watcher.screen(good) == ({"power": 50.0}, {})
    assert statuses(poll(good)) == [watcher.assessment(0).status] == ["too_few_sensors"]
    failed = [poll(Sample(time, time, {}, {"power": "timeout"})) for time in (10, 20, 30)]
    assert [len(judged.events) for judged in failed] == [0, 0, 1]
