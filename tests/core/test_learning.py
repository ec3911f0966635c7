from base64 import b64decode, b64encode
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from chillwatch.core.baseline.stored import FORMAT
from chillwatch.core.errors import InputError
from chillwatch.core.machine.description import Machine
from chillwatch.core.migrations.opening import open_baseline
from chillwatch.core.monitor import Monitor
from chillwatch_tools.simulate.scenario import Scenario
from tests.support import simulated as sim
from tests.support.simulated import DAY, SIGNALS, feed, fit, series, statuses, story

MACHINE = Machine(SIGNALS)
WINTER = Scenario().start + 180 * DAY


class ColdTower(Scenario):
    def _conditions(self, times, wandering):
        usual = super()._conditions(times, wandering)
        return replace(usual, condenser_entering=usual.condenser_entering - 9)


def watch(baseline, *data):
    return feed(Monitor("ch1", MACHINE, sim.model(), baseline), *data)


def test_a_baseline_survives_its_file():
    assert open_baseline(sim.baseline().encode()) == sim.baseline()


def _negated(table):
    cells = np.frombuffer(b64decode(table["cells"]), "<f4")
    return table | {"cells": b64encode((-cells).tobytes()).decode()}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda whole, _: whole.update(format=FORMAT + 1), "newer"),
        (lambda whole, _: whole["parts"][""].update(spans={}), "lacks its range"),
        (lambda _, surface: surface.update(mean={}), "does not fit its terms"),
        (lambda _, surface: surface.update(covariance=""), "does not fit its terms"),
        (lambda _, surface: surface.update(habits=_negated(surface["habits"])), "impossible"),
        (lambda _, surface: surface.update(scales=[0, 0, 0, 0]), "scales"),
    ],
)
def test_a_newer_or_damaged_baseline_is_refused(change, cause):
    document = msgspec.json.decode(sim.baseline().encode())
    change(document, document["parts"][""]["surfaces"][0])
    with pytest.raises(InputError, match=cause):
        open_baseline(msgspec.json.encode(document))


def test_too_little_running_is_refused():
    with pytest.raises(InputError, match="too little steady running"):
        fit(*series(3))
    with pytest.raises(InputError, match="too little steady running"):
        fit(*series(48, nightly_stop=DAY))


def test_a_baseline_says_what_it_lacks():
    with pytest.raises(InputError, match="needs power"):
        sim.monitor([name.replace("power", "motor_current") for name in SIGNALS])


def test_dirt_in_the_healthy_period_is_not_learned():
    times, columns = series(14 * 24, 600)
    columns["condenser_saturation_temp"][::41] += 12
    baseline = fit(times, columns)
    assert watch(baseline, *series(24)).events == []
    fouled = watch(baseline, *series(48, 600, fault="condenser_fouling"))
    assert story(fouled)[-1] == ("fault", "raised", "condenser_fouling")
    assert len({event.episode for event in fouled.events}) == 1


def test_variable_flow_in_the_baseline_is_healthy_afterwards():
    def pumped(hours, seed):
        times, columns = series(hours, 600)
        knots = np.random.default_rng(seed).uniform(0.65, 1, hours // 5)
        share = np.interp(times, np.linspace(times[0], times[-1], len(knots)), knots)
        entering, leaving = (columns[name] for name in SIGNALS[:2])
        entering[:] = leaving + (entering - leaving) / share
        columns["chilled_water_flow"] *= share
        return times, columns

    baseline = fit(*pumped(14 * 24, seed=1))
    assert watch(baseline, *pumped(10 * 24, seed=2)).events == []
    leaking = watch(baseline, *series(48, 600, fault="refrigerant_leak"))
    assert story(leaking)[-1] == ("fault", "raised", "refrigerant_leak")
    assert len({event.episode for event in leaking.events}) == 1


def test_extending_covers_a_new_season_and_keeps_the_old():
    winter = ColdTower(interval=1800, start=WINTER)
    times, values = winter.arrays(6 * DAY)
    columns = dict(zip(winter.signals, values.T, strict=True))
    before = statuses(watch(sim.baseline(), times, columns))
    extended = fit(times, columns, extending=sim.baseline())
    after = watch(extended, times, columns)
    assert before.count("out_of_range") > 5 * statuses(after).count("out_of_range")
    assert after.events == watch(extended, *series(48, 900)).events == []


def test_extending_learns_nothing_inside_the_known_range():
    start = Scenario().start - 7 * DAY
    with pytest.raises(InputError, match="nothing to add"):
        fit(*series(72, fault="excess_oil", severity=20, start=start), extending=sim.baseline())
