"""One simulated chiller under one monitor, lived through a stretch at a time."""

from dataclasses import replace

import msgspec
import numpy as np

from chillwatch.core.migrations.opening import open_baseline, open_state
from chillwatch.core.monitor import Monitor
from chillwatch_tools.simulate.scenario import Scenario
from tests.support import simulated as sim
from tests.support.scripted import HEALTHY, Script, sure
from tests.support.simulated import HOUR


class Site:
    """`kind` is a Scenario's description of the chiller. `signals` are those that are mapped.

    A `scripted` site's network says what the test tells it to, so the test rests on no weights.
    """

    def __init__(
        self, interval=1800, *, learned=True, signals=None, tariff=None, scripted=False, **kind
    ):
        self.script = Script() if scripted else None
        self.scenario = Scenario(interval=interval, onset=-1, **kind)  # so from the first row
        self.now, self.tariff = self.scenario.start, tariff
        self.events, self.entries, self.days, self.row_statuses = [], [], {}, []
        self.machine = self.scenario.machine
        if signals:
            self.machine = msgspec.structs.replace(self.machine, signals=tuple(signals))
        baseline = sim.fitted(replace(self.scenario, interval=1800), self.machine)
        self.resume(baseline if learned else None, None)

    def resume(self, baseline, saved):
        model = self.script.model if self.script else sim.model()
        saved = saved and open_state(saved)
        self.monitor = Monitor("ch1", self.machine, model, baseline, saved, tariff=self.tariff)
        self._told_before = {(a.cause, a.circuit): a.alarm for a in self.monitor.active()}
        self._first_event = len(self.events)

    def restart(self, signals=None, *, baseline=True):
        if signals:
            self.machine = msgspec.structs.replace(self.machine, signals=tuple(signals))
        stored = self.monitor.baseline
        stored = open_baseline(stored.encode()) if stored and baseline else None
        active = self.monitor.active()
        self.resume(stored, self.monitor.save())
        assert [a.alarm for a in self.monitor.active()] == [a.alarm for a in active]

    def run(self, hours, *spoilers, ages=None, says=None, **scenario):
        """Each spoiler edits the columns. Returns (state, cause) for what was raised or cleared.

        Unless it `says` otherwise, a scripted network knows the scenario's fault.
        """
        made = replace(self.scenario, start=self.now, **scenario)
        if self.script:
            self.script.says = says or (
                sure(made.fault, size=made.severity) if made.fault else HEALTHY
            )
        times, values = made.arrays(hours * HOUR)
        columns = dict(zip(made.signals, values.T.copy(), strict=True))
        for spoil in spoilers:
            spoil(columns)
        rows = sim.rows(self.machine, times, columns)
        if ages:
            rows = msgspec.structs.replace(rows, ages=dict.fromkeys(range(len(rows)), ages))
        judged = self.monitor.judge(rows)
        self.row_statuses = sim.statuses(judged)
        self.entries += judged.entries
        self.days |= {day.date: day for day in (*judged.days, self.monitor.today()) if day}
        self.now = float(times[-1]) + made.interval
        return self._told(judged.events)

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
        return set(self.row_statuses)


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
