"""A simulated chiller for scenario tests of the core: series in, alarms out."""

from dataclasses import replace
from datetime import datetime
from functools import cache

import numpy as np

from chillwatch.core.baseline.from_logs import fit_baseline
from chillwatch.core.machine.description import Machine
from chillwatch.core.monitor import Monitor
from chillwatch.core.records import STATUSES
from chillwatch.core.rows import Rows
from chillwatch.model.bundle import load_bundle
from chillwatch.shipped import default_bundle
from chillwatch_tools.simulate.scenario import Scenario
from tests.support.scripted import Script

HOUR = 3600.0
DAY = 24 * HOUR
SIGNALS = Scenario().signals


@cache
def model():
    return load_bundle(default_bundle())


@cache
def baseline(**scenario):
    return Scenario(**scenario).baseline()


@cache
def fitted(scenario, machine):
    """As `Scenario.baseline`, on only these of its signals."""
    times, values = replace(scenario, start=scenario.start - 14 * DAY).arrays(14 * DAY)
    mapped = [scenario.signals.index(name) for name in machine.signals]
    return fit_baseline(machine, [[Rows.logged(times, values[:, mapped])]])


def series(hours, interval=120, **scenario):
    """Times, and a dict of one array a signal, for a test to tamper with."""
    made = Scenario(interval=interval, **scenario)
    times, values = made.arrays(hours * HOUR)
    return times, dict(zip(made.signals, values.T.copy(), strict=True))


def monitor(names=SIGNALS, says=None, **options):
    """With the shipped network, unless the test `says` what the network is to say."""
    network = Script(says).model if says else model()
    return Monitor("ch1", Machine(tuple(names)), network, baseline(), **options)


def fit(times, columns, extending=None, machine=None):
    machine = machine or Machine(tuple(columns))
    return fit_baseline(machine, [[rows(machine, times, columns)]], extending)


def rows(machine, times, columns, wall=None):
    values = np.column_stack([columns[name] for name in machine.signals])
    return Rows(times if wall is None else wall, times, values)


def feed(watcher, times, columns, wall=None):
    return watcher.judge(rows(watcher.machine, times, columns, wall))


def part(times, columns, first_hour, last_hour):
    hours = (times - times[0]) / HOUR
    chosen = (first_hour <= hours) & (hours < last_hour)
    return times[chosen], {name: column[chosen] for name, column in columns.items()}


def story(judged):
    """Raised and cleared events, as (kind, state, fault)."""
    return [(e.kind, e.state, e.fault) for e in judged.events if e.state != "updated"]


def statuses(judged):
    return [STATUSES[code] for code in judged.statuses]


def wall_of(time):
    return datetime.fromisoformat(time).timestamp()


def check_life_cycle(told, active=()):
    """Assert what subscribers rely on. Returns the ids of the alarms that are left active."""
    assert len({event.id for event in told}) == len(told)
    active, seen = dict(active), set()
    for event in told:
        key = event.cause, event.circuit
        if event.state == "raised":
            assert key not in active and event.alarm not in seen
            active[key] = event.alarm
            seen.add(event.alarm)
        assert active[key] == event.alarm
        assert (event.fault is None) == (event.severity is None) == (event.kind != "fault")
        assert not (event.state in ("raised", "updated") and event.shelved_until)
        assert all(candidate.probability >= 0.005 for candidate in event.candidates)
        if event.state == "cleared":
            del active[key]
    return set(active.values())
