"""What version 2 was saying when it stopped, it goes on saying.

That release saved each state after two days of the default simulated chiller, against the baseline
in tests/formats/2.
"""

import gzip
from pathlib import Path

import pytest

from chillwatch.core.machine.description import CONDENSER_WATER
from chillwatch.core.migrations.opening import open_baseline
from tests.support.scripted import noticing
from tests.support.simulated import DAY
from tests.support.site import Site, dead, shifted

HERE = Path(__file__).parent
LEAK, STRAINER = "refrigerant_leak", "low_condenser_flow"
COOL_OIL = shifted(oil_sump_temp=-5)
FROZEN_AT = (11.3, 7.3, 23.4, 27.3, 4.3, 29.5, 175.6, 45.9, 44.6, 43.0, 56.7, 4.0, 6.4, 42.8)


def frozen(columns):
    for column, value in zip(columns.values(), FROZEN_AT, strict=True):
        column[:] = value


def one_frozen(columns):
    columns["discharge_temp"][:] = 46


def upgraded(name, *, scripted=True):
    site = Site(scripted=scripted)
    baseline = open_baseline((HERE.parent / "formats/2/baseline.json").read_bytes())
    saved = gzip.decompress((HERE / "version2_states" / f"{name}.gz").read_bytes())
    site.resume(None if name == "learning" else baseline, saved)
    site.now += 2 * DAY
    return site


WARM_TOWER = shifted(**dict.fromkeys((*CONDENSER_WATER, "condenser_saturation_temp"), 20))
# Each state's alarm, and what keeps it going.
ALARMS = {
    "fault": ("a8bd3ffe943a", LEAK, (), {"fault": LEAK}),
    "shelved": ("a8bd3ffe943a", LEAK, (), {"fault": LEAK}),
    "uncertainty": ("a3f158127a74", "change:oil_sump_temp", (COOL_OIL,), {}),
    "data": ("635fad091056", "sensor:discharge_temp", (dead("discharge_temp"),), {}),
    "frozen": ("86bac9199cd1", "frozen", (frozen,), {}),
    "one_frozen": ("3de536b7cc5b", "sensor:discharge_temp", (one_frozen,), {}),
    "unwatched": ("e430bfa4abf7", "unwatched:sink", (WARM_TOWER,), {}),
}


@pytest.mark.parametrize("name", ALARMS)
def test_an_alarm_stays_while_its_cause_does_and_then_clears(name):
    site, (alarm, cause, spoilers, scenario) = upgraded(name, scripted=False), ALARMS[name]
    assert [(each.alarm, each.cause) for each in site.monitor.active()] == [(alarm, cause)]
    assert site.run(24, *spoilers, **scenario) == []
    assert site.run(120) == [("cleared", cause)] and site.events[-1].alarm == alarm


def test_a_shelf_holds_until_its_time():
    site = upgraded("shelved")
    site.run(95, fault=LEAK)
    assert site.events == [] and site.monitor.active()[0].shelved_until == "2026-07-07T00:00:00Z"
    site.run(2, fault=LEAK)
    assert site.events[0].message.startswith("Back from the shelf.")


def test_what_was_marked_false_stays_away_until_it_grows():
    site = upgraded("marked_false")
    assert site.run(96, fault=STRAINER, severity=50) == []
    assert site.run(48, fault=STRAINER, severity=100) == [("raised", STRAINER)]


def test_a_mark_of_false_excuses_no_other_fault():
    assert upgraded("marked_false").run(24, fault=LEAK) == [("raised", LEAK)]


def test_an_accepted_offset_is_still_taken_out():
    site = upgraded("accepted")
    assert site.run(48, COOL_OIL, says=noticing) == []
    assert site.assessment.accepted == ("oil_sump_temp",) and site.assessment.status == "healthy"
    assert site.run(24, says=noticing) == [("raised", "change:oil_sump_temp")]


def test_learning_goes_on_from_where_it_was():
    site = upgraded("learning")
    site.run(11.5 * 24)
    assert site.statuses == {"learning"}
    assert site.run(48, says=noticing) == [] and site.assessment.status == "healthy"
    assert site.monitor.baseline.parts[""].hours > 13 * 24
