"""What the network says goes in, and alarms come out: the rules, apart from any weights."""

import random
from functools import partial

import pytest

from chillwatch.core.alarms.actions import Acknowledge, MarkAlarm, Shelve
from chillwatch.core.diagnosis.coverage import nameable
from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER, Machine
from chillwatch.core.machine.scope import Scope
from tests.support import site as sites
from tests.support.scripted import CHANGED, HEALTHY, LIMITS, SUSPECT, sure
from tests.support.simulated import DAY, HOUR, SIGNALS
from tests.support.site import dead, scaled, shifted

LEAK, OIL, FOULING = "refrigerant_leak", "excess_oil", "condenser_fouling"
STRAINER, SUMP = "low_condenser_flow", "oil_sump_temp"
ROW = 0.25  # hours
COOL_OIL = shifted(oil_sump_temp=-5)


def warm(**options):
    site = sites.Site(ROW * HOUR, scripted=True, **options)
    site.run(2)
    return site


def told(site, hours, *spoilers, **scenario):
    before = len(site.events)
    site.run(hours, *spoilers, **scenario)
    return [(event.kind, event.state) for event in site.events[before:]]


def test_raising_and_clearing_have_their_own_delays():
    site = warm()
    assert told(site, LIMITS.name_delay - ROW, fault=LEAK) == []
    assert told(site, ROW, fault=LEAK) == [("fault", "raised")]
    site.run(24, fault=LEAK)
    assert told(site, LIMITS.clear_delay - ROW) == []
    assert told(site, ROW) == [("fault", "cleared")]


def test_a_delay_starts_again_when_the_belief_lapses():
    site = warm()
    for _ in range(4):
        assert site.run(LIMITS.notice_delay - ROW, says=CHANGED) + site.run(ROW) == []


def test_suspicion_shows_in_the_status_and_neither_raises_nor_clears():
    site = warm()
    assert site.run(200, fault=LEAK, says=SUSPECT | {LEAK: 0.6}) == []
    assert site.assessment.status == "suspect" and site.assessment.candidates[0].fault == LEAK
    site.run(24, fault=LEAK)
    assert site.run(200, says=SUSPECT) == [] and site.causes == [LEAK]


def test_a_named_fault_takes_over_from_uncertainty_in_the_same_episode():
    site = warm()
    assert told(site, LIMITS.notice_delay - ROW, fault=LEAK, says=CHANGED) == []
    assert told(site, ROW, fault=LEAK, says=CHANGED) == [("uncertainty", "raised")]
    assert told(site, 2, fault=LEAK) == [("uncertainty", "cleared"), ("fault", "raised")]
    assert {event.episode for event in site.events} == {site.events[0].alarm}


@pytest.mark.parametrize(("chance", "causes"), [(0.1, [LEAK]), (-0.05, [])])
def test_a_likely_fault_is_named_once_it_has_held_for_a_day_or_two(chance, causes):
    site, says = warm(), CHANGED | {LEAK: LIMITS.settle + chance}
    assert told(site, 24, fault=LEAK, says=says)[0] == ("uncertainty", "raised")
    site.restart()
    assert LEAK not in site.causes
    site.run(30, fault=LEAK, says=says)
    assert [event.fault for event in site.events if event.fault][:1] == causes


def test_a_sensor_that_was_suspected_for_days_leads_one_that_is_for_an_hour():
    site, sensor = warm(), f"sensor:{SUMP}"
    site.run(48, COOL_OIL, says=SUSPECT | {sensor: 0.5})
    site.run(5, COOL_OIL, says=CHANGED | {sensor: 0.3, "sensor:discharge_temp": 0.5})
    assert site.events[0].signals[:2] == (SUMP, "discharge_temp")


def test_a_change_that_is_soon_back_must_stay_away_for_longer():
    site = warm()
    for hours in (24, 170):
        assert told(site, 12, COOL_OIL, says=CHANGED)[0] == ("uncertainty", "raised")
        assert told(site, hours - 20) == []
        assert told(site, 20) == [("uncertainty", "cleared")]


@pytest.mark.parametrize(
    ("meters", "allowed"), [(("A.power", "B.power"), True), (("power",), False)]
)
def test_excess_power_is_a_circuits_only_if_it_has_a_meter_of_its_own(meters, allowed):
    machine = Machine((*CHILLED, *meters, "A.discharge_temp", "B.discharge_temp"))
    assert ("excess_power" in nameable(Scope(machine, "A"), ["power"])) == allowed


def test_a_name_that_no_longer_fits_is_withdrawn_and_a_rival_waits_for_that():
    site = warm()
    site.run(12, fault=FOULING)
    both = sure(FOULING) | {"non_condensables": 0.99}
    assert site.run(24, fault=FOULING, says=both) == []
    assert told(site, 8, fault=FOULING, says=CHANGED) == [
        ("fault", "cleared"),
        ("uncertainty", "raised"),
    ]
    assert len({event.episode for event in site.events}) == 1


def test_a_sensors_error_is_an_uncertainty_alarm_that_leads_with_it():
    site = warm()
    says = sure("sensor:condenser_saturation_temp")
    assert told(site, 2, shifted(condenser_saturation_temp=2), says=says) == [
        ("uncertainty", "raised")
    ]
    assert site.events[0].signals[0] == "condenser_saturation_temp"
    assert "reference instrument" in site.events[0].advice


def test_severity_that_swings_with_load_is_not_news():
    site = warm()
    leak = partial(told, site, fault=LEAK)
    leak(2, says=sure(LEAK, size=50))
    assert [leak(4, says=sure(LEAK, size=size)) for size in (58, 35, 57)] == [[], [], []]
    assert leak(4, says=sure(LEAK, size=62)) == [("fault", "updated")]
    assert leak(22, says=sure(LEAK, size=40)) == []
    assert leak(4, says=sure(LEAK, size=40)) == [("fault", "updated")]


@pytest.mark.parametrize(("growth", "later"), [(30, 80), (5, 55), (-20, 50)])
def test_a_month_ahead_is_never_milder_and_is_said_when_it_is_much_worse(growth, later):
    site = warm()
    site.run(2, fault=LEAK, says=sure(LEAK, size=50, growth=growth))
    assert site.events[0].severity.in_a_month.mean == later
    assert ("about 80 in a month" in site.events[0].message) == (growth == 30)


def test_a_faint_change_that_fades_each_night_stays_one_alarm():
    site = warm()
    for _ in range(5):
        site.run(5, says=CHANGED)
        site.run(19)
    assert [event.state for event in site.events if event.state != "updated"] == ["raised"]
    assert told(site, 100) == [("uncertainty", "cleared")]


def test_passing_doubts_do_not_keep_a_faint_alarm_standing():
    site = warm()
    site.run(5, says=CHANGED)
    for _ in range(5):
        site.run(1, says=SUSPECT)
        site.run(23)
    assert site.events[-1].state == "cleared"


def test_an_unexplained_change_is_told_again_when_it_has_doubled():
    site = warm()
    site.run(48, COOL_OIL, says=SUSPECT)
    site.run(6, COOL_OIL, says=CHANGED)
    assert told(site, 48, shifted(oil_sump_temp=-6), says=CHANGED) == []
    assert told(site, 48, shifted(oil_sump_temp=-15), says=CHANGED) == [("uncertainty", "updated")]


def test_a_second_cause_has_its_own_alarm_and_each_clears_by_itself():
    site = warm()
    site.run(48, fault=LEAK)
    both = sure(LEAK, f"sensor:{SUMP}")
    ((_, second),) = site.run(24, COOL_OIL, fault=LEAK, says=both)
    assert site.causes == [LEAK, second]
    assert {event.signals[0] for event in site.events if event.cause == second} == {SUMP}
    assert site.run(24, COOL_OIL, says=sure(f"sensor:{SUMP}")) == [("cleared", LEAK)]
    assert site.run(24) == [("cleared", second)]


def test_a_second_cause_without_a_name_is_told_too():
    site = warm()
    site.run(48, fault=LEAK)
    assert told(site, 6, COOL_OIL, fault=LEAK, says=sure(LEAK) | {"several": 0.99}) == [
        ("uncertainty", "raised")
    ]


def test_after_a_clearing_a_second_change_is_held_back_and_that_is_said():
    site, several = warm(), sure(LEAK) | {"several": 0.99}
    site.run(24, fault=FOULING)
    site.run(200)
    site.run(24, fault=LEAK)
    assert ("uncertainty", "raised") not in told(site, 24, COOL_OIL, fault=LEAK, says=several)
    assert site.assessment.muted_until > site.assessment.time
    assert ("uncertainty", "raised") in told(site, 45 * 24, COOL_OIL, fault=LEAK, says=several)
    assert site.assessment.muted_until is None


def test_two_unexplained_changes_do_not_both_tell_the_same_news():
    site, several = warm(), CHANGED | {"several": 0.99}
    site.run(48, COOL_OIL, says=CHANGED)
    site.run(48, COOL_OIL, says=several)
    assert len(site.causes) == 2
    before = len(site.events)
    site.run(48, shifted(oil_sump_temp=-20), says=several)
    assert {event.alarm for event in site.events[before:]} == {site.alarm}


def test_nothing_clears_while_a_sensor_that_it_rests_on_is_dead():
    site = warm()
    site.run(24, COOL_OIL, says=CHANGED)
    (cause,) = site.causes
    site.run(120, dead(SUMP))
    assert cause in site.causes
    assert ("cleared", cause) in site.run(12)


def test_a_change_is_explained_when_its_sensor_turns_out_to_be_frozen():
    site, frozen = warm(), sites.stuck(SUMP)
    site.run(30)
    site.run(12, COOL_OIL, says=CHANGED)
    (cause,) = site.causes
    story = site.run(48, COOL_OIL, frozen, says=SUSPECT)
    assert story == [("cleared", cause), ("raised", f"sensor:{SUMP}")]


def test_a_shelf_hides_a_recurring_alarm_until_it_expires():
    site = warm()
    site.run(24, fault=LEAK)
    site.obey(Shelve(site.alarm, site.now + DAY))
    assert site.run(6) == [("cleared", LEAK)]
    assert site.run(17, fault=LEAK) == []
    assert site.run(2, fault=LEAK) == [("raised", LEAK)]


def test_a_mark_of_false_ends_when_the_symptoms_go():
    site = warm()
    site.run(48, fault=LEAK)
    site.obey(MarkAlarm(site.alarm, "false"))
    assert site.run(48, fault=LEAK) == [] and site.statuses == {"healthy"}
    assert site.run(24) == []
    assert site.run(4, fault=LEAK) == [("raised", LEAK)]


def test_a_loss_of_flow_that_came_and_went_is_told_again():
    site = warm()
    for _ in range(3):
        assert site.run(24, fault=STRAINER) == [("raised", STRAINER)]
        assert site.run(24) == [("cleared", STRAINER)]


@pytest.mark.parametrize("seed", range(4))
def test_any_beliefs_give_whole_life_cycles_and_restarts_change_no_event(seed):
    def lived(restarting):
        dice, site = random.Random(seed), warm()
        for _ in range(25):
            fault, size = dice.choice([LEAK, OIL]), dice.uniform(0, 100)
            beliefs = [HEALTHY, SUSPECT, CHANGED, sure(fault, size=size), sure(LEAK, OIL)]
            # Either way it has to settle again, as it must after a restart.
            site.run(1, nightly_stop=DAY)
            if restarting:
                site.restart()
            site.run(dice.randint(1, 12), fault=fault, says=dice.choice(beliefs))
            if site.causes and dice.random() < 0.3:
                until = site.now + dice.randint(1, 24) * HOUR
                site.obey(dice.choice([Acknowledge(site.alarm), Shelve(site.alarm, until)]))
            site.run(1, nightly_stop=DAY)
        return [(event.id, event.time, event.state, event.cause) for event in site.events]

    assert lived(restarting=True) == lived(restarting=False) != []


def more_condenser_flow(columns):
    """By its meter, while the water's rise says less."""
    columns["condenser_water_flow"] *= 1.2
    columns[CONDENSER_WATER[1]] += 1


@pytest.mark.parametrize(
    ("fault", "machine", "spoil"),
    [
        (FOULING, {}, shifted(condenser_saturation_temp=-2)),
        ("evaporator_fouling", {}, shifted(evaporator_saturation_temp=1)),
        ("excess_power", {}, scaled(power=0.8)),
        (STRAINER, {}, more_condenser_flow),
        (OIL, {"signals": [n for n in SIGNALS if "oil" not in n]}, scaled(power=1.1)),
        (LEAK, {"signals": (*CHILLED, *CONDENSER_WATER, "power")}, scaled(power=1.1)),
        ("liquid_line_restriction", {"expansion": "float"}, shifted(evaporator_saturation_temp=-2)),
    ],
)
def test_a_name_that_physics_rules_out_is_never_given(fault, machine, spoil):
    site = warm(**machine)
    site.run(4, spoil)
    site.run(48, spoil, says=sure(fault))
    assert {event.kind for event in site.events} == {"uncertainty"}
    assert not any(fault.replace("_", " ") in event.summary for event in site.events)


def test_the_water_is_not_a_circuits_to_lose():
    site = warm(circuits=2)
    site.run(24, fault=STRAINER)
    faults = [(event.fault, event.circuit) for event in site.events if event.fault]
    assert set(faults) == {(STRAINER, None)}


def test_one_row_of_an_hourly_log_does_not_span_a_delay():
    site = sites.Site(2 * HOUR, scripted=True)
    site.run(12)
    assert site.run(4, fault=LEAK) == []
    assert site.run(2, fault=LEAK) == [("raised", LEAK)]


def test_a_faulty_circuit_is_no_better_for_resting():
    def resting(columns):
        columns["A.power"][:] = 0

    site = warm(circuits=2)
    site.run(
        12,
        fault=LEAK,
    )
    for alarm in site.monitor.active():
        if alarm.circuit != "A":
            site.obey(MarkAlarm(alarm.alarm, "false"))
    site.run(2, resting)
    assert (site.assessment.status, site.assessment.circuits["A"]) == ("fault", "off")


def test_an_unexplained_change_is_told_again_when_a_fault_becomes_likely():
    site = warm()
    site.run(48, fault=LEAK, says=SUSPECT)
    site.run(24, fault=LEAK, says=CHANGED)
    assert told(site, 48, fault=LEAK, says=CHANGED | {LEAK: 0.5}) == [("uncertainty", "updated")]
    assert "it may be refrigerant leak" in site.events[-1].summary


def test_the_severity_of_a_fault_that_is_in_doubt_is_no_news():
    site = warm()
    site.run(24, fault=LEAK, says=sure(LEAK, size=40))
    assert told(site, 48, fault=LEAK, says=sure(LEAK, size=90) | {LEAK: 0.3}) == []
