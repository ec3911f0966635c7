"""However a log is split into blocks, it is judged the same."""

import random
from dataclasses import replace
from itertools import pairwise

import msgspec
import numpy as np
import pytest

from chillwatch.core.alarms.actions import Accept, Maintain
from chillwatch.core.monitor import Monitor
from chillwatch.core.records import Tariff
from chillwatch_tools.simulate.scenario import Scenario
from tests.support import simulated as sim
from tests.support.scripted import Script, noticing
from tests.support.simulated import DAY, HOUR

# Each log's chiller, its days, and whether it has to learn its own baseline.
LOGS = {
    "hourly, unaided": (Scenario(interval=3600, nightly_stop=6 * HOUR), 36, True),
    "two circuits, unaided": (Scenario(interval=1800, circuits=2, nightly_stop=3 * HOUR), 30, True),
    "air-cooled": (Scenario(interval=900, condenser="air", circuits=2), 12, False),
    "five minutes": (Scenario(interval=300, nightly_stop=8 * HOUR), 12, False),
    "a minute": (Scenario(interval=60, sensors="panel"), 5, False),
}


def rough_log(scenario, days, dice):
    """With a fault and its repair, gaps, a heat wave, and sensors that die, freeze and flicker."""
    fault = {"fault": "refrigerant_leak", "onset": 0.65 * days * DAY, "repair": 0.9 * days * DAY}
    times, values = replace(scenario, **fault).arrays(days * DAY)
    columns = dict(zip(scenario.signals, values.T.copy(), strict=True))
    noise, kept = np.random.default_rng(dice.getrandbits(32)), np.ones(len(times), bool)
    columns["extra_bearing"] = 50 + noise.normal(0, 0.2, len(times))
    columns["extra_bearing"] += 4 * (times > times[0] + fault["onset"])

    def spell(most_days):
        start = dice.uniform(times[0], times[-1])
        length = dice.uniform(0.2, 1) * most_days * min(days / 12, 1) * DAY
        return np.flatnonzero((start <= times) & (times < start + length))

    hot = spell(2)
    for name in (name for name in columns if "condenser" in name and name.endswith("temp")):
        columns[name][hot] += 18
    for name in dice.sample(scenario.signals, 3):
        columns[name][spell(0.5)] = np.nan
    for name in dice.sample(scenario.signals, 4):
        rows = spell(2)
        columns[name][rows] = columns[name][rows[:1]]
    flickering, frozen, lost = spell(1), spell(0.4), spell(0.3)
    columns[dice.choice(scenario.signals)][flickering[noise.random(len(flickering)) < 0.6]] = 1e9
    for column in columns.values():
        column[frozen], column[lost] = column[frozen[:1]], np.nan
    for _ in range(3):
        kept[spell(0.4)] = False
    return times[kept], {name: column[kept] for name, column in columns.items()}


def judged_in(cuts, watcher, rows):
    told = {"events": [], "entries": [], "statuses": [], "codes": [], "days": {}}
    for start, stop in pairwise(sorted({0, *cuts, len(rows)})):
        judged = watcher.judge(rows.part(start, stop))
        told["events"] += judged.events
        told["entries"] += judged.entries
        told["statuses"] += sim.statuses(judged)
        told["codes"] += [bytes(row) for row in judged.codes]
        told["days"] |= {day.date: day for day in (*judged.days, watcher.today())}
    return msgspec.to_builtins(told | {"last": watcher.assessment(0)})


def assert_alike(one, other, place=()):
    """Sums in another order can move a rounded number's last digit, and nothing else."""
    if isinstance(one, dict) and isinstance(other, dict):
        assert one.keys() == other.keys(), place
        for key in one:
            assert_alike(one[key], other[key], (*place, key))
    elif isinstance(one, list | tuple) and isinstance(other, list | tuple):
        for index, pair in enumerate(zip(one, other, strict=False)):
            assert_alike(*pair, (*place, index))
        assert len(one) == len(other), place
    elif isinstance(one, float) and isinstance(other, float):
        digits = max(len(f"{each:.6f}".rstrip("0").partition(".")[2]) for each in (one, other))
        assert one == pytest.approx(other, abs=1.01 * 10 ** -max(digits, 1)), place
    else:
        assert one == other, place


@pytest.mark.parametrize("seed", range(10))
def test_any_split_gives_the_same_events_entries_statuses_and_days(seed):
    dice = random.Random(seed)
    scenario, days, unaided = list(LOGS.values())[seed % len(LOGS)]
    times, columns = rough_log(scenario, days, dice)
    machine = msgspec.structs.replace(scenario.machine, signals=tuple(columns))
    baseline = None if unaided else sim.fitted(replace(scenario, interval=1800), scenario.machine)
    rows, second_round = sim.rows(machine, times, columns), seed // len(LOGS) % 2

    def monitor():
        model = Script(noticing).model if second_round else sim.model()
        watcher = Monitor("ch1", machine, model, baseline, tariff=Tariff(0.2, "EUR"))
        if second_round:
            watcher.obey(Maintain(times[0] + 5 * HOUR), times[0])
        if second_round and baseline:
            watcher.obey(Accept((machine.signals[0],)), times[0])
        return watcher

    whole = judged_in([], monitor(), rows)
    assert {event["kind"] for event in whole["events"]} > {"data"}
    assert {"bad_data", "learning" if unaided else "unsteady"} <= set(whole["statuses"])
    # Single rows wherever something happens, and blocks of any size between.
    eventful = np.searchsorted(times, [sim.wall_of(each["time"]) for each in whole["events"]])
    near = (eventful[:, None] + np.arange(-2, 3)).clip(0, len(rows)).ravel().tolist()
    for cuts in (dice.sample(range(len(rows)), 7), [*near, *dice.sample(range(len(rows)), 150)]):
        assert_alike(judged_in(cuts, monitor(), rows), whole)
