import msgspec
import numpy as np
import pytest

from chillwatch.core.baseline.stored import FORMAT, Baseline
from chillwatch.core.errors import InputError
from chillwatch.core.learning import fit_baseline
from chillwatch.core.machine.description import Machine
from chillwatch.core.monitor import Monitor
from chillwatch_tools.simulate.scenario import Scenario
from tests.support import simulated as sim
from tests.support.simulated import DAY, SIGNALS, events, feed, series, statuses, story

MACHINE = Machine(SIGNALS)
WINTER = Scenario().start + 180 * DAY


def fit(times, columns, extending=None):
    return fit_baseline(MACHINE, [sim.samples(times, columns)], extending)


def watch(baseline, *data):
    return feed(Monitor("ch1", MACHINE, sim.model(), baseline), *data)


def test_a_baseline_survives_its_file():
    assert Baseline.decode(sim.baseline().encode()) == sim.baseline()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda whole, _: whole.update(format=FORMAT + 1), "newer"),
        (lambda _, zone: zone.update(curves={}), "curves"),
        (lambda _, zone: zone.update(leverage=[]), "leverage"),
    ],
)
def test_a_newer_or_damaged_baseline_is_refused(change, cause):
    document = msgspec.json.decode(sim.baseline().encode())
    change(document, document["parts"][""]["zones"][0])
    with pytest.raises(InputError, match=cause):
        Baseline.decode(msgspec.json.encode(document))


def test_a_zone_of_zero_leverage_is_refused():
    document = msgspec.json.decode(sim.baseline().encode())
    zone = document["parts"][""]["zones"][0]
    zone["leverage"] = [[0] * len(zone["terms"])] * len(zone["terms"])
    with pytest.raises(InputError, match="not a chillwatch baseline"):
        Baseline.decode(msgspec.json.encode(document))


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
    assert events(watch(baseline, *series(24))) == []
    assert (
        story(watch(baseline, *series(8, fault="condenser_fouling")))[0][2] == "condenser_fouling"
    )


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
    assert events(watch(baseline, *pumped(10 * 24, seed=2))) == []
    leaking = watch(baseline, *series(8, fault="refrigerant_leak"))
    assert story(leaking) == [("fault", "raised", "refrigerant_leak")]


def test_extending_covers_a_new_season_and_keeps_the_old():
    times, columns = series(6 * 24, 1800, start=WINTER)
    for name in (*SIGNALS[2:4], "condenser_saturation_temp"):
        columns[name] -= 4
    before = statuses(watch(sim.baseline(), times, columns))
    extended = fit(times, columns, extending=sim.baseline())
    after = watch(extended, times, columns)
    assert before.count("out_of_range") > 5 * statuses(after).count("out_of_range")
    assert events(after) == events(watch(extended, *series(48, 900))) == []


def test_extending_learns_nothing_inside_the_known_range():
    start = Scenario().start - 7 * DAY
    with pytest.raises(InputError, match="nothing to add"):
        fit(*series(72, fault="excess_oil", severity=20, start=start), extending=sim.baseline())
