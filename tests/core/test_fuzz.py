"""Any machine, any data and any operator: no crash, no warning, and payloads that hold."""

import contextlib
import json
import random

import msgspec
import numpy as np
import pytest

from chillwatch.core.alarms import actions
from chillwatch.core.errors import InputError
from chillwatch.core.machine.description import CHILLED
from chillwatch.core.records import Tariff
from chillwatch_tools.simulate.scenario import Scenario
from tests.support.simulated import DAY, HOUR
from tests.support.site import Site, dead, scaled, shifted, stuck

KINDS = ({}, {"circuits": 2}, {"condenser": "air"}, {"condenser": "air", "circuits": 2})
SEEDS = range(24)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def some(dice, signals):
    share = dice.choice([0.3, 0.7, 0.9, 1])
    needed = (*CHILLED, "power")
    return [name for name in signals if name.endswith(needed) or dice.random() < share]


def spoiler(dice, signals):
    name = dice.choice(signals)

    def holes(columns):
        noise = np.random.default_rng(dice.getrandbits(32))
        for column in dice.sample(list(columns.values()), 3):
            column[noise.random(len(column)) < dice.random()] = dice.choice([np.nan, np.inf, 0])

    return dice.choice(
        [
            *(holes, dead(), dead(name), stuck(), stuck(name)),
            shifted(**{name: dice.gauss(0, 4)}),
            scaled(**{name: dice.choice([0, -1, 0.05, 0.7, 1.3, 10])}),
            shifted(**{each: -5 for each in signals if "condenser" in each or "air" in each}),
        ]
    )


def action(dice, site):
    alarm = dice.choice([*site.monitor.active(), None])
    name, until = alarm.alarm if alarm else "", site.now + dice.uniform(-1, 50) * HOUR
    return dice.choice(
        [
            actions.Acknowledge(name),
            actions.Shelve(name, until),
            actions.Unshelve(alarm.cause, alarm.circuit) if alarm else actions.Note(),
            actions.MarkAlarm(name, dice.choice(["false", "confirmed"])),
            actions.Accept(tuple(dice.sample(site.machine.signals, dice.randint(1, 3)))),
            actions.UndoAccept(()),
            actions.Maintain(dice.choice([until, None])),
            actions.Relearn(force=dice.random() < 0.1) if dice.random() < 0.2 else actions.Note(),
        ]
    )


def assert_finite(record):
    json.dumps(msgspec.to_builtins(record), allow_nan=False)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rough_life(seed):
    dice, kind = random.Random(seed), KINDS[seed % len(KINDS)]
    scenario = Scenario(**kind)
    site = Site(signals=some(dice, scenario.signals), tariff=Tariff(0.2, "EUR"), **kind)
    for _ in range(10):
        interval = dice.choice([60, 900, 1800, 3600, 3600, 3 * HOUR])
        site.run(
            dice.randint(1, 100) * interval / HOUR,
            *(spoiler(dice, site.machine.signals) for _ in range(dice.choice([0, 0, 1, 1, 2]))),
            interval=interval,
            fault=dice.choice([None, dice.choice(scenario.chiller.faults)]),
            nightly_stop=dice.choice([0, 0, 8 * HOUR]),
        )
        assert_finite(site.days)
        assert_finite((site.assessment, site.monitor.symptoms(), site.monitor.learned_range()))
        site.now += dice.choice([0, 0, 0, 0, -HOUR, -3 * DAY, 5 * HOUR, 60 * DAY])
        for _ in range(dice.randint(0, 2)):
            with contextlib.suppress(InputError):
                site.obey(action(dice, site))
        if dice.random() < 0.3:
            try:
                site.restart(some(dice, scenario.signals) if dice.random() < 0.5 else None)
            except InputError:
                site.restart(baseline=False)
    assert_finite(site.events)
