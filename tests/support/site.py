"""One simulated chiller under one monitor, lived through a stretch at a time."""

from dataclasses import replace

import msgspec
import numpy as np

from chillwatch.core.monitor import Monitor
from chillwatch.core.sample import Sample
from chillwatch_tools.simulate.scenario import Scenario
from tests.support import simulated as sim
from tests.support.simulated import HOUR


class Site:
    """`kind` is a Scenario's description of the chiller. `signals` are those that are mapped."""

    def __init__(self, interval=1800, *, learned=True, signals=None, tariff=None, **kind):
        self.scenario = Scenario(interval=interval, onset=-1, **kind)  # so from the first row
        self.now, self.tariff = self.scenario.start, tariff
        self.events, self.entries, self.days, self.steps = [], [], {}, []
        self.machine = self.scenario.machine
        if signals:
            self.machine = msgspec.structs.replace(self.machine, signals=tuple(signals))
        baseline = sim.fitted(replace(self.scenario, interval=1800), self.machine)
        self.resume(baseline if learned else None, None)

    def resume(self, baseline, saved):
        model = sim.model()
        self.monitor = Monitor("ch1", self.machine, model, baseline, saved, tariff=self.tariff)
        self._told_before = {(a.cause, a.circuit): a.alarm for a in self.monitor.active()}
        self._first_event = len(self.events)

    def restart(self, signals=None, *, baseline=True):
        if signals:
            self.machine = msgspec.structs.replace(self.machine, signals=tuple(signals))
        stored = self.monitor.baseline
        stored = stored.decode(stored.encode()) if stored and baseline else None
        active = self.monitor.active()
        self.resume(stored, self.monitor.save())
        assert [a.alarm for a in self.monitor.active()] == [a.alarm for a in active]

    def run(self, hours, *spoilers, ages=None, **scenario):
        """Each spoiler edits the columns. Returns (state, cause) for what was raised or cleared."""
        made = replace(self.scenario, start=self.now, **scenario)
        times, values = made.arrays(hours * HOUR)
        columns = dict(zip(made.signals, values.T.copy(), strict=True))
        for spoil in spoilers:
            spoil(columns)
        rows = np.column_stack([columns[name] for name in self.machine.signals]).tolist()
        self.steps = []
        for time, row in zip(times.tolist(), rows, strict=True):
            sample = Sample.of(
                time, time, self.machine.signals, ("timeout" if v != v else v for v in row)
            )
            sample.ages = ages or {}
            step = self.monitor.step(sample)
            self.steps.append(step)
            self.entries += step.entries
            if step.day:
                self.days[step.day.date] = step.day
        self.now = float(times[-1]) + made.interval
        return self._told(sim.events(self.steps))

    def obey(self, action):
        events, entries = self.monitor.obey(action, self.now)
        self.entries += entries
        return self._told(events)

    def use_baseline(self, baseline):
        return self._told(self.monitor.use_baseline(baseline, self.now))

    def _told(self, events):
        self.events += events
        left = sim.check_life_cycle(self.events[self._first_event :], self._told_before)
        assert left == {alarm.alarm for alarm in self.monitor.active()}
        return [(e.state, e.cause) for e in events if e.state in ("raised", "cleared")]

    @property
    def assessment(self):
        return self.monitor.assessment(self.now)

    @property
    def causes(self):
        return [alarm.cause for alarm in self.monitor.active()]

    @property
    def alarm(self):
        """The id of the newest active one."""
        return self.monitor.active()[-1].alarm

    @property
    def statuses(self):
        """Of the latest stretch."""
        return {step.status for step in self.steps}


def shifted(**amounts):
    def spoil(columns):
        for name, amount in amounts.items():
            columns[name] += amount

    return spoil


def scaled(**factors):
    def spoil(columns):
        for name, factor in factors.items():
            columns[name] *= factor

    return spoil


def dead(*names):
    """With no names, the whole link."""

    def spoil(columns):
        for name in names or columns:
            columns[name][:] = np.nan

    return spoil


def stuck(*names, but=()):
    """At their first value, also in later stretches. With no names, all of them."""
    held = {}

    def spoil(columns):
        for name in set(names or columns).difference(but):
            columns[name][:] = held.setdefault(name, columns[name][0])

    return spoil
