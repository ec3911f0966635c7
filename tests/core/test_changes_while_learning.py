"""A change inside the healthy period is told with its date, and is not taken as healthy."""

from dataclasses import replace

import pytest

from chillwatch.core.energy.days import total
from chillwatch.core.monitor import Monitor
from chillwatch_tools.simulate.scenario import Scenario
from tests.support import simulated as sim
from tests.support.scripted import Script, noticing
from tests.support.simulated import DAY, HOUR

KINDS = [{}, {"condenser": "air"}, {"circuits": 2}, {"compressor": "screw", "sensors": "basic"}]


def more_power_from(day, days):
    times, columns = sim.series(days * 24, 1800)
    columns["power"][times >= times[0] + day * DAY] *= 1.2
    return times, columns


@pytest.mark.parametrize("scripted", [True, False], ids=["any change", "the shipped network"])
def test_a_change_while_learning_unaided_is_told_with_its_date(scripted):
    model = Script(noticing).model if scripted else sim.model()
    watcher = Monitor("ch1", sim.Machine(sim.SIGNALS), model, None)
    judged = sim.feed(watcher, *more_power_from(8.5, 21))
    assert "changed on about 2026-07-09, most of all its power" in judged.entries[0].text
    first, *later = judged.events
    assert first.summary.startswith("It began on about 2026-07-09, while the baseline was being")
    assert not any("It began" in event.summary for event in later if event.alarm != first.alarm)
    assert total(judged.days[-5:]).excess_percent == pytest.approx(20, abs=3)


def test_only_the_running_before_it_counts_as_healthy():
    baseline = sim.fit(*more_power_from(14.5, 28))
    assert "changed on about 2026-07-15" in baseline.describe()
    for day, excess in ((0, 20), (5, 0)):
        watcher = Monitor("ch1", sim.Machine(sim.SIGNALS), Script().model, baseline)
        days = sim.feed(watcher, *more_power_from(day, 5)).days
        assert total(days).excess_percent == pytest.approx(excess, abs=3)


def test_a_fault_that_arrives_in_it_is_found_too():
    log = sim.series(20 * 24, 1800, fault="condenser_fouling", onset=12.5 * DAY)
    assert "changed on about 2026-07-13" in sim.fit(*log).describe()


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize(("first_day", "days"), [(0, 14), (80, 60), (270, 30)])
def test_healthy_running_is_not_flagged(kind, first_day, days):
    usual = Scenario(interval=3600, seed=days, nightly_stop=6 * HOUR * (days == 30), **kind)
    times, values = replace(usual, start=usual.start + first_day * DAY).arrays(days * DAY)
    baseline = sim.fit(times, dict(zip(usual.signals, values.T, strict=True)), None, usual.machine)
    assert "changed" not in baseline.describe()
