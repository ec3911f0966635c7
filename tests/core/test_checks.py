"""What is told without any baseline."""

import numpy as np
import pytest

from chillwatch.core.alarms.actions import MarkAlarm
from chillwatch.core.machine.description import CHILLED, Machine
from chillwatch.core.monitor import Monitor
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


def test_one_that_comes_and_goes_is_told_again_only_after_a_quiet_month():
    times, columns = series(70 * 24, 3600)
    days = (times - times[0]) // DAY
    missed = np.isin(days // 3, [0, 3, 6, 20])
    columns["chilled_water_setpoint"] = np.where(missed, 4.5, 7.0)
    watcher = Monitor("ch1", Machine(tuple(columns)), Script().model, None)
    raised = [event for event in feed(watcher, times, columns).events if event.state == "raised"]
    assert [(event.cause, event.time[5:7]) for event in raised] == [
        ("check:setpoint", "07"),
        ("check:setpoint", "08"),
    ]
