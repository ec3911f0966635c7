"""What is told without any baseline."""

import numpy as np
import pytest

from chillwatch.core.alarms.actions import MarkAlarm
from chillwatch.core.machine.description import CHILLED, Machine
from chillwatch.core.monitor import Monitor
from chillwatch_tools.simulate.scenario import Scenario
from tests.support import simulated as sim
from tests.support.scripted import Script
from tests.support.simulated import DAY, HOUR, feed, series
from tests.support.site import Site, dead, shifted

NIGHTS = {"nightly_stop": 9 * HOUR}
FOULED = shifted(condenser_saturation_temp=7)


def test_a_sound_chiller_has_nothing_to_be_told():
    assert Site(learned=False).run(5 * 24, **NIGHTS) == []


@pytest.mark.parametrize(
    ("spoil", "cause", "words"),
    [
        (shifted(chilled_water_entering_temp=2.2), "check:offset", "apart at standstill"),
        (shifted(condenser_saturation_temp=-4), "check:offset", "cannot be negative"),
        (FOULED, "check:approach", "far above"),
    ],
)
def test_each_is_told_once_and_ends_when_it_is_mended(spoil, cause, words):
    site = Site(learned=False)
    assert site.run(72, spoil, **NIGHTS) == [("raised", cause)]
    assert words in site.events[0].message and site.events[0].signals
    site.restart()
    site.run(48, spoil, **NIGHTS)
    assert len(site.events) == 1
    assert site.run(96, **NIGHTS) == [("cleared", cause)]


def test_one_that_is_marked_false_stays_away():
    site = Site(learned=False)
    site.run(26, FOULED)
    assert site.obey(MarkAlarm(site.alarm, "false")) == [("cleared", "check:approach")]
    assert site.run(48, FOULED) == []


def test_losing_its_sensor_does_not_end_one():
    site = Site(learned=False)
    site.run(26, FOULED)
    site.run(72, dead("condenser_saturation_temp"))
    assert "check:approach" in site.causes


def causes(times, columns):
    watcher = Monitor("ch1", Machine(tuple(columns)), sim.model(), None)
    return [event.cause for event in feed(watcher, times, columns).events]


@pytest.mark.parametrize(("setpoint", "told"), [(7.0, []), (4.5, ["check:setpoint"])])
def test_a_setpoint_that_is_not_held(setpoint, told):
    times, columns = series(50, 1800)
    columns["chilled_water_setpoint"] = np.full(len(times), setpoint)
    assert causes(times, columns) == told


@pytest.mark.parametrize(("period", "told"), [(3 * HOUR, []), (HOUR, ["check:cycling"])])
def test_short_cycling(period, told):
    times, columns = series(26, 300)
    off = times % period < 600
    columns["power"][off] = 0
    columns[CHILLED[0]][off] = columns[CHILLED[1]][off]
    assert causes(times, columns) == told


def test_one_that_is_soon_back_stands_until_it_has_stayed_away_and_is_then_told_again():
    times, columns = series(70 * 24, 3600)
    days = (times - times[0]) // DAY
    columns["chilled_water_setpoint"] = np.where(np.isin(days // 3, [0, 3, 6, 20]), 4.5, 7.0)
    watcher = Monitor("ch1", Machine(tuple(columns)), Script().model, None)
    events = feed(watcher, times, columns).events
    assert [(event.state, event.time[5:7]) for event in events] == [
        *(("raised", "07"), ("cleared", "07"), ("raised", "07"), ("cleared", "08")),
        *(("raised", "08"), ("cleared", "09")),
    ]


def test_a_mark_of_false_on_one_ends_after_90_days():
    site = Site(3600, learned=False, scripted=True)
    site.run(30, FOULED)
    site.obey(MarkAlarm(site.alarm, "false"))
    assert site.run(89 * 24, FOULED) == []
    assert site.run(72, FOULED) == [("raised", "check:approach")]


def test_unmapping_its_signal_ends_one():
    site = Site(learned=False)
    site.run(26, FOULED)
    site.restart([name for name in site.machine.signals if "saturation" not in name])
    assert site.run(26) == [("cleared", "check:approach")]


@pytest.mark.parametrize(("altitude", "told"), [(None, []), (0, ["check:offset"])])
def test_a_gauge_pressure_gives_only_changes_until_the_altitude_is_set(altitude, told):
    times, columns = series(80, 1800)
    pressure = Scenario().chiller.design.fluid.pressure
    columns["evaporator_pressure"] = pressure(columns.pop("evaporator_saturation_temp") + 6)
    units = (("evaporator_pressure", "psig"),)
    machine = Machine(tuple(columns), "R-134a", altitude=altitude, units=units)
    watcher = Monitor("ch1", machine, Script().model, sim.fit(times, columns, machine=machine))
    assert [event.cause for event in feed(watcher, times, columns).events] == told
    (approach,) = (each for each in watcher.symptoms() if each.name == "evaporator_approach")
    assert (approach.expected == 0) == watcher.assessment(0).needs_altitude == (altitude is None)
