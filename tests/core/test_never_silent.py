"""Data that cannot be trusted is told, once for each cause, and clears or teaches nothing."""

import pytest

from chillwatch.core.alarms import messages
from chillwatch.core.alarms.actions import Relearn, Shelve, Unshelve
from chillwatch.core.errors import InputError
from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER
from chillwatch.core.rows import Sample
from tests.support.scripted import HEALTHY
from tests.support.simulated import DAY, HOUR, SIGNALS, fit, series
from tests.support.site import Site, dead, scaled, shifted, stuck

LEAK = "refrigerant_leak"
DISCHARGE = "sensor:discharge_temp"
OIL = ("oil_sump_temp", "oil_feed_temp")
WARM_TOWER = shifted(**dict.fromkeys((*CONDENSER_WATER, "condenser_saturation_temp"), 20))


def without(*names):
    return [name for name in SIGNALS if name not in names]


def test_each_cause_has_an_alarm_of_its_own():
    site = Site()
    assert site.run(3, dead("discharge_temp")) == [("raised", DISCHARGE)]
    assert site.run(3, dead("discharge_temp", "subcooling")) == [("raised", "sensor:subcooling")]
    assert site.run(3, dead()) == [("raised", "link")]
    assert site.run(3, dead("discharge_temp")) == [
        ("cleared", "sensor:subcooling"),
        ("cleared", "link"),
    ]
    assert site.run(3) == [("cleared", DISCHARGE)]


def test_a_sensor_that_stays_dead_after_an_outage_is_then_named():
    site = Site()
    assert site.run(3, dead()) == [("raised", "link")]
    assert site.run(3, dead("discharge_temp")) == [("cleared", "link"), ("raised", DISCHARGE)]


def test_a_shelved_sensor_does_not_hide_the_link_and_its_shelf_can_be_ended():
    site = Site()
    site.run(3, dead("discharge_temp"))
    site.obey(Shelve(site.alarm, site.now + 30 * DAY))
    assert site.run(3, dead()) == [("raised", "link")]
    site.run(6)
    site.restart()
    assert site.run(12, dead("discharge_temp")) == site.causes == []
    assert [shelf.cause for shelf in site.assessment.shelves] == [DISCHARGE]
    assert site.obey(Unshelve(DISCHARGE)) == [("raised", DISCHARGE)]
    assert site.assessment.shelves == ()


def test_a_shelved_fault_is_told_again_when_it_gets_worse():
    site = Site(scripted=True)
    site.run(24, fault="low_condenser_flow", severity=40)
    site.obey(Shelve(site.alarm, site.now + 30 * DAY))
    site.run(72, fault="low_condenser_flow", severity=40)
    assert site.events[-1].state == "shelved"
    site.run(24, fault="low_condenser_flow", severity=100)
    assert any(event.message.startswith("Worse than") for event in site.events)
    assert site.assessment.shelves == ()


def test_a_shelf_on_a_few_frozen_sensors_does_not_hide_a_total_freeze():
    site, few = (
        Site(scripted=True),
        stuck("discharge_temp", "subcooling", "condenser_saturation_temp"),
    )
    site.run(24)
    assert site.run(24, few)[-1] == ("raised", "frozen")
    site.obey(Shelve(site.alarm, site.now + 30 * DAY))
    site.run(36, few, stuck())
    assert any(a.kind == "data" and not a.shelved_until for a in site.monitor.active())


def test_a_shelf_on_one_reason_for_being_unwatched_does_not_hide_another():
    site = Site(scripted=True)
    assert site.run(26, WARM_TOWER) == [("raised", "unwatched:sink")]
    site.obey(Shelve(site.alarm, site.now + 30 * DAY))
    assert ("raised", "unwatched:seems_on") in site.run(72, scaled(power=0))


@pytest.mark.parametrize(
    ("spoilers", "stop"),
    [
        (lambda: [stuck()], 0),
        (lambda: [stuck()], DAY),
        (lambda: [stuck(), dead("discharge_temp")], 0),
        (lambda: [stuck(but=("chilled_water_flow", "condenser_water_flow"))], 0),
        (lambda: [stuck(but=OIL[:1])], 0),
    ],
    ids=["running", "stopped", "one invalid", "flows live", "oil live"],
)
def test_a_freeze_outlasts_a_restart_and_ends_when_values_move(spoilers, stop):
    site, frozen = Site(), spoilers()
    site.run(8)
    assert ("raised", "frozen") in site.run(30, *frozen, nightly_stop=stop)
    site.restart()
    assert site.run(30, *frozen, nightly_stop=stop) == []
    assert site.statuses == {"bad_data"}
    site.run(12)
    assert site.causes == [] and {event.kind for event in site.events} == {"data"}


def test_a_single_frozen_sensor_outlasts_a_restart():
    site, frozen = Site(), stuck("discharge_temp")
    site.run(8)
    assert ("raised", DISCHARGE) in site.run(24, frozen)
    assert site.causes == [DISCHARGE]
    site.restart()
    assert site.run(6, frozen) == []


def test_blanks_at_standstill_are_no_alarm():
    def blank(columns):
        columns["discharge_temp"][columns["power"] < 10] = 3276.7

    assert Site().run(72, blank, nightly_stop=8 * HOUR) == []


def test_unwatched_outlasts_a_restart_and_ends_with_verdicts():
    site = Site(scripted=True)
    assert site.run(14, WARM_TOWER) == []
    site.restart()
    assert site.run(14, WARM_TOWER) == [("raised", "unwatched:sink")]
    assert site.events[0].signals == CONDENSER_WATER[:1]
    site.restart()
    assert site.run(48, nightly_stop=DAY) == []
    assert site.run(8) == [("cleared", "unwatched:sink")]


def test_a_lost_link_is_not_also_told_as_unwatched():
    assert Site().run(72, dead()) == [("raised", "link")]


def test_a_reading_that_is_too_old_is_published_but_not_judged():
    site = Site()
    assert site.run(6, ages={"power": 200.0}) == []
    assert site.run(6, ages={"power": 900.0}) == [("raised", "sensor:power")]
    assert site.statuses == {"bad_data"}
    old = Sample(site.now, site.now, {"power": 150.0}, ages={"power": 900.0})
    assert site.monitor.screen(old)[0]["power"] == 150
    assert "too_old" in site.events[0].message
    assert site.run(6) == [("cleared", "sensor:power")]


@pytest.mark.parametrize("hours", [8, 96], ids=["new", "standing"])
def test_unmapping_the_sensors_that_an_alarm_rests_on_does_not_clear_it(hours):
    site = Site(scripted=True)
    site.run(hours, fault="excess_oil")
    site.restart(without(*OIL))
    assert site.run(120, fault="excess_oil", says=HEALTHY) == [] and "healthy" not in site.statuses
    site.restart(SIGNALS)
    assert site.run(48) == [("cleared", "excess_oil")]


def test_nothing_is_learned_under_an_alarm_whose_baseline_is_gone():
    site = Site(3600, scripted=True)
    site.run(12, fault=LEAK)
    site.restart(baseline=False)
    assert site.run(16 * 24, fault=LEAK) == [("raised", "baseline")]
    assert site.monitor.baseline is None and site.causes == [LEAK, "baseline"]
    assert site.statuses == {"bad_data"}


def test_relearning_under_an_alarm_takes_force():
    site = Site(scripted=True)
    site.run(8, fault=LEAK)
    with pytest.raises(InputError, match="--force"):
        site.obey(Relearn())
    assert site.monitor.baseline and site.causes == [LEAK]
    assert site.obey(Relearn(force=True)) == [("cleared", LEAK)]
    assert "Back within" not in site.events[-1].message
    site.run(4)
    assert site.statuses == {"learning"}


def test_running_out_of_range_does_not_clear_a_fault_or_grow_the_baseline():
    site = Site(scripted=True)
    site.run(12, fault=LEAK)
    before = site.monitor.baseline
    for _ in range(3):
        site.run(20, shifted(**dict.fromkeys(CHILLED, 9)), fault=LEAK, says=HEALTHY)
        site.run(8, fault=LEAK)
    assert site.monitor.baseline is before and site.causes == [LEAK]


def test_a_baseline_fitted_on_the_fault_is_no_evidence_of_a_repair():
    site = Site(scripted=True)
    site.run(12, fault=LEAK)
    faulty = fit(*series(7 * 24, 1800, fault=LEAK))
    site.use_baseline(faulty)
    assert site.run(36, fault=LEAK, says=HEALTHY) == [("cleared", LEAK)]
    assert site.events[-1].summary.startswith("The baseline was replaced")


def test_closing_ends_every_alarm():
    site = Site(scripted=True)
    site.run(8, dead("discharge_temp"), fault=LEAK)
    closed = site.monitor.close(site.now, "It was removed.")
    assert {(event.state, event.cause) for event in closed} == {
        ("cleared", LEAK),
        ("cleared", DISCHARGE),
    }
    assert site.monitor.active() == ()


def test_a_sensor_mapped_later_is_learned_while_the_rest_stay_watched():
    site = Site(signals=without(*OIL))
    site.restart(SIGNALS)
    site.run(12)
    assert site.assessment.unlearned == OIL and site.assessment.status == "healthy"
    assert site.run(5 * 24) == [] and site.assessment.unlearned == ()
    assert any("Added oil sump temperature" in entry.text for entry in site.entries)
    site.run(24, fault="excess_oil")
    assert site.causes == ["excess_oil"]


def test_a_lost_state_is_told_until_the_next_verdict():
    site = Site(scripted=True)
    site.monitor.lost(site.now, "state", "it is missing")
    site.resume(site.monitor.baseline, site.monitor.save())
    assert site.run(24, nightly_stop=DAY) == [] and site.causes == ["state"]
    assert site.run(3) == [("cleared", "state")]


def test_a_failure_while_an_alarm_is_being_worded_does_not_swallow_it(monkeypatch):
    site = Site(scripted=True)
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(messages, "diagnosis", None)
        site.run(6, fault=LEAK)
    site.monitor.failed(site.now, "TypeError")
    site.resume(site.monitor.baseline, site.monitor.save())
    assert site.run(6, fault=LEAK) == [("cleared", "judging"), ("raised", LEAK)]


@pytest.mark.parametrize(
    ("name", "effect"), [("power", "not being"), ("subcooling", "still watched")]
)
def test_a_data_alarm_says_whether_the_chiller_is_still_watched(name, effect):
    site = Site(scripted=True)
    site.run(3, dead(name))
    assert effect in site.events[0].summary


def test_unmapping_a_dead_sensor_ends_its_alarm_at_once():
    site = Site(scripted=True)
    site.run(3, dead("discharge_temp"))
    site.restart(without("discharge_temp"))
    assert site.run(0.5) == [("cleared", DISCHARGE)]


def test_what_stays_dead_of_two_circuits_sensors_is_one_alarm_on_its_circuit():
    site = Site(scripted=True, circuits=2)
    site.run(3, dead("A.discharge_temp", "B.discharge_temp"))
    site.run(3, dead("A.discharge_temp"))
    assert [alarm.circuit for alarm in site.monitor.active()] == ["A"]
