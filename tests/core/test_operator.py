"""Accepting a change, marking an alarm, maintenance and notes."""

import pytest
from msgspec.structs import replace

from chillwatch.core.alarms.actions import Accept, Maintain, MarkAlarm, Note, UndoAccept
from chillwatch.core.errors import InputError
from chillwatch.core.records import rfc3339
from tests.support.scripted import CHANGED, noticing
from tests.support.simulated import DAY, HOUR
from tests.support.site import Site, dead, scaled, shifted

LEAK, FOULING, SUMP = "refrigerant_leak", "condenser_fouling", "oil_sump_temp"
REPLACED = shifted(oil_sump_temp=-5)


def test_an_accepted_sensor_is_rezeroed_with_no_blind_hours_and_can_be_undone():
    site = Site()
    site.run(12)
    ((_, cause),) = site.run(24, REPLACED)
    assert site.obey(Accept((SUMP,), by="ana", note="New sensor.")) == [("cleared", cause)]
    assert site.run(36, REPLACED) == [] and site.statuses <= {"healthy", "suspect"}
    site.restart()
    assert site.run(24, REPLACED) == [] and site.assessment.accepted == (SUMP,)
    site.obey(UndoAccept((SUMP,)))
    assert site.run(24, REPLACED) == [("raised", cause)]
    told = [(entry.kind, entry.by) for entry in site.entries if entry.kind != "baseline"]
    assert told == [("accept", "ana"), ("undo", None)]


def test_an_accepted_sensor_is_still_watched_from_its_new_zero():
    site = Site()
    site.obey(Accept((SUMP,)))
    assert site.run(36, REPLACED) == []
    site.run(24, REPLACED, REPLACED)
    assert site.events[0].signals[0] == SUMP


def test_accepting_one_sensor_absorbs_no_fault():
    site = Site()
    site.run(24, fault=FOULING)
    site.run(24, REPLACED, fault=FOULING)
    site.obey(Accept((SUMP,)))
    site.run(72, REPLACED, fault=FOULING)
    assert site.causes == [FOULING]


def test_a_change_accepted_at_standstill_clears_and_stays_away_once_it_runs():
    site = Site(scripted=True)
    ((_, cause),) = site.run(24, REPLACED, says=noticing)
    site.run(6, REPLACED, nightly_stop=DAY)
    assert site.obey(Accept((SUMP,))) == [("cleared", cause)]
    site.restart()
    assert site.run(48, REPLACED, says=noticing) == [] and site.assessment.status == "healthy"


@pytest.mark.parametrize(("reads", "excess"), [(1.12, 12), (0.85, 0), (2.0, 0)])
def test_accepted_power_ends_the_alarm_and_keeps_what_could_be_waste(reads, excess):
    site, meter = Site(), scaled(power=reads)
    site.run(72, meter)
    assert site.causes
    site.obey(Accept(("power",), force=True))
    site.run(96, meter)
    assert site.causes == []
    assert list(site.days.values())[-1].excess_percent == pytest.approx(excess, abs=2)
    assert bool(site.assessment.energy.waste) == bool(excess)


def test_a_signal_that_a_fault_rests_on_is_accepted_only_by_force():
    site = Site(scripted=True)
    site.run(24, fault=FOULING)
    with pytest.raises(InputError, match=r"rests on condenser_saturation_temp.*--force"):
        site.obey(Accept(("condenser_saturation_temp",)))
    assert site.assessment.accepted == ()
    site.obey(Accept(("condenser_saturation_temp",), force=True))
    assert site.assessment.accepted == ("condenser_saturation_temp",)


def marked_false():
    site = Site(3600, scripted=True)
    site.run(48, fault=LEAK)
    site.obey(MarkAlarm(site.alarm, "false"))
    site.restart()
    return site


def test_a_mark_of_false_is_shown_and_ends_after_90_days():
    site = marked_false()
    (mark,) = site.assessment.marks
    assert (mark.cause, mark.until) == (LEAK, rfc3339(site.now + 90 * DAY))
    assert site.run(89 * 24, fault=LEAK) == []
    assert site.run(48, fault=LEAK) == [("raised", LEAK)] and not site.assessment.marks


def test_a_mark_of_false_ends_with_its_baseline():
    site = marked_false()
    site.use_baseline(replace(site.monitor.baseline, lineage="another"))
    assert not site.assessment.marks and site.run(12, fault=LEAK) == [("raised", LEAK)]


def test_a_mark_of_false_is_taken_back_by_confirming_it():
    site = marked_false()
    assert site.obey(MarkAlarm(site.events[0].alarm, "confirmed")) == [("raised", LEAK)]
    assert site.events[-1].mark == "confirmed" and not site.assessment.marks
    assert site.run(12, fault=LEAK) == [] and site.assessment.status == "fault"
    assert site.run(24) == [("cleared", LEAK)]


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (Accept(("oil_sump_tmp",)), "did you mean 'oil_sump_temp'"),
        (UndoAccept((SUMP,)), "was not re-zeroed"),
        (Maintain(None), "not in maintenance"),
        (Maintain(0.0), "would have ended"),
        (MarkAlarm("nothing", "false"), "no active alarm"),
    ],
)
def test_what_cannot_be_done_is_refused_and_changes_nothing(action, cause):
    site, untouched = Site(), Site()
    with pytest.raises(InputError, match=cause):
        site.obey(action)
    assert site.monitor.save() == untouched.monitor.save()


def test_a_signal_may_be_named_twice_but_one_must_be_named():
    site = Site()
    site.obey(Accept((SUMP, SUMP)))
    site.obey(UndoAccept((SUMP, SUMP)))
    assert site.assessment.accepted == ()
    with pytest.raises(InputError):
        site.obey(Accept(()))


@pytest.mark.parametrize("fault", ["low_condenser_flow", FOULING])
def test_a_false_alarm_stays_away_at_that_size_and_returns_when_it_grows(fault):
    site = Site(scripted=True)
    site.run(36, fault=fault, severity=45)
    (cause,) = site.causes
    assert site.obey(MarkAlarm(site.alarm, "false")) == [("cleared", cause)]
    assert site.events[-1].mark == "false"
    site.restart()
    assert site.run(96, fault=fault, severity=45) == []
    site.run(36, fault=fault, severity=100)
    assert site.causes == [fault]


def test_a_false_mark_excuses_no_other_fault():
    site = Site()
    site.run(24, REPLACED)
    site.obey(MarkAlarm(site.alarm, "false"))
    site.run(72, REPLACED, fault=LEAK)
    assert site.causes == [LEAK]


def test_a_confirmed_alarm_stays_and_keeps_its_mark_to_the_end():
    site = Site(scripted=True)
    site.run(12, fault=LEAK)
    assert site.obey(MarkAlarm(site.alarm, "confirmed")) == []
    site.restart()
    assert [(a.mark, a.acknowledged) for a in site.monitor.active()] == [("confirmed", True)]
    assert site.run(36) == [("cleared", LEAK)] and site.events[-1].mark == "confirmed"


def test_missing_readings_cannot_be_marked_false():
    site = Site()
    site.run(3, dead())
    with pytest.raises(InputError, match="shelve it instead"):
        site.obey(MarkAlarm(site.alarm, "false"))


def test_maintenance_is_quiet_and_visible_and_ends_by_itself():
    site = Site(scripted=True)
    until = site.now + 48 * HOUR
    site.obey(Maintain(until, by="ana"))
    assert site.run(24, dead()) == []
    site.restart()
    assert site.run(24, fault=LEAK) == [] and site.statuses == {"maintenance"}
    assert site.assessment.maintenance_until == rfc3339(until)
    assert site.run(8, fault=LEAK) == [("raised", LEAK)]
    assert [entry.kind for entry in site.entries] == ["maintenance"] * 2
    assert site.assessment.maintenance_until is None


def test_maintenance_clears_nothing_and_can_be_ended_early():
    site = Site(scripted=True)
    site.run(24, fault=LEAK)
    site.obey(Maintain(site.now + 30 * DAY))
    assert site.run(48) == []
    site.obey(Maintain(None))
    assert site.run(36) == [("cleared", LEAK)]


def test_a_note_takes_the_date_of_the_work():
    site = Site()
    site.obey(Note(DAY, by="ana", note="Tubes cleaned."))
    assert [(e.time, e.kind, e.text, e.by) for e in site.entries] == [
        ("1970-01-02T00:00:00Z", "note", "Tubes cleaned.", "ana")
    ]


def test_accepting_and_undoing_each_start_the_evidence_afresh():
    site = Site(600, scripted=True)
    site.run(48, REPLACED, says=noticing)
    site.obey(Accept((SUMP,)))
    site.run(0.5, REPLACED, says=noticing)
    assert site.statuses == {"healthy"}
    site.run(48, REPLACED, says=noticing)
    site.obey(UndoAccept(()))
    site.run(0.5, REPLACED, says=noticing)
    assert site.statuses == {"suspect"}


def test_what_is_left_after_an_accept_has_to_hold_for_its_own_delay():
    site = Site(600, scripted=True)
    site.run(48, REPLACED, says=CHANGED)
    site.obey(Accept((SUMP,)))
    assert site.run(3.5, REPLACED, says=CHANGED) == []
    assert [state for state, _ in site.run(1, REPLACED, says=CHANGED)] == ["raised"]
