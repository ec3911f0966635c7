"""One problem is one alarm, from first notice to repair."""

import pytest

from tests.support.simulated import DAY
from tests.support.site import Site, dead, shifted, stuck

LEAK, FOULING, STRAINER = "refrigerant_leak", "condenser_fouling", "low_condenser_flow"
DRIFTED = shifted(discharge_temp=-5)


@pytest.mark.parametrize("fault", [FOULING, LEAK, STRAINER])
def test_a_slow_fault_is_one_episode_with_one_name(fault):
    site = Site(3600)
    site.run(20 * 24, fault=fault, onset=3 * DAY, ramp=15 * DAY)
    assert site.causes == [fault]
    assert {event.fault for event in site.events} <= {None, fault}
    assert len({event.episode for event in site.events}) == 1
    assert len({event.alarm for event in site.events}) <= 2


@pytest.mark.parametrize(
    ("signal", "drift"), [("condenser_saturation_temp", 1.5), ("evaporator_saturation_temp", -1.5)]
)
def test_a_drifting_sensor_is_named_and_is_no_fault(signal, drift):
    site = Site(3600)
    site.run(14 * 24, drifting=signal, drift=drift, onset=3 * DAY, ramp=7 * DAY)
    assert {event.kind for event in site.events} == {"uncertainty"}
    assert site.events[-1].signals[0] == signal


def live_through_two_problems(drifted, fault):
    site = Site()
    site.run(12)
    ((_, standing),) = site.run(72, drifted)
    site.run(72, drifted, fault=fault)
    assert site.causes == [standing, fault]
    site.restart()
    assert site.run(120, fault=fault) == [("cleared", standing)]
    assert site.run(120) == [("cleared", fault)]
    assert site.assessment.status == "healthy"


def test_a_new_fault_is_judged_from_a_standing_change_and_each_clears_by_itself():
    live_through_two_problems(shifted(oil_feed_temp=-6), LEAK)


def test_a_mended_sensor_leaves_no_trace_in_a_faults_pattern():
    live_through_two_problems(shifted(oil_feed_temp=-6), STRAINER)


def test_so_it_is_where_both_move_the_same_reading():
    live_through_two_problems(DRIFTED, LEAK)


def test_a_new_fault_that_masks_a_standing_change_does_not_clear_it():
    site = Site()
    site.run(12)
    site.run(72, DRIFTED)
    assert site.run(72, DRIFTED, fault=STRAINER) == [("raised", STRAINER)]


def test_a_repair_that_a_dead_sensor_hides_is_not_taken_for_the_opposite_fault():
    site, blind = Site(), dead("subcooling")
    site.run(24, fault=LEAK)
    site.run(12, blind, fault=LEAK)
    assert site.run(48, blind) == []


def test_a_sensor_that_sticks_ends_as_one_alarm():
    site = Site()
    site.run(24)
    site.run(36, stuck("discharge_temp"))
    assert site.causes == ["sensor:discharge_temp"]


def test_a_repair_clears_its_alarm_beside_a_change_that_stays():
    site = Site()
    site.run(72, fault=STRAINER)
    site.run(72, DRIFTED, fault=STRAINER)
    assert site.run(120, DRIFTED) == [("cleared", STRAINER)]
    assert [alarm.kind for alarm in site.monitor.active()] == ["uncertainty"]


def test_a_fault_that_stands_for_weeks_stays_one_alarm():
    site = Site(3600)
    site.run(21 * 24, fault=FOULING, severity=75, nightly_stop=DAY / 4)
    assert site.causes == [FOULING] and len({event.alarm for event in site.events}) == 1


def test_a_strainer_that_blocked_slowly_clears_when_it_is_cleaned():
    site = Site(3600)
    site.run(14 * 24, fault=STRAINER, severity=75, onset=2 * DAY, ramp=8 * DAY)
    assert site.causes == [STRAINER]
    assert site.run(72) == [("cleared", STRAINER)]
