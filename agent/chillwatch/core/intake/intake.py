"""The one path from samples to spells: quality, running, steady.

Live running, replay, baseline fitting and training all take their samples through here.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from chillwatch.core.intake.features import LEAST_DELTA_K, Floats, measure, measure_standstill
from chillwatch.core.intake.quality import HOUR, QualityCheck
from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER, Machine
from chillwatch.core.machine.scope import STOPPED_LIFT_K, Readings, Scope, lift, operating_point
from chillwatch.core.machine.signals import signal_named
from chillwatch.core.sample import Sample
from chillwatch.core.spells import (
    NEIGHBOURHOOD,
    SHORTEST_SECONDS,
    SPELL_SECONDS,
    STANDSTILL_SECONDS,
    Mean,
    Spell,
)

State = Literal["steady", "unsteady", "off", "bad_data"]

SETTLE_SECONDS = 1800.0  # after a start, until oil and water have warmed through
OLDEST_SECONDS = 300.0  # an older reading may be of another operating point
_CIRCUIT_SETTLE_SECONDS = 600.0  # the water is cold already
_SMOOTHING_SECONDS = 150.0
_LEAVING_SWING_K = 0.3
_SINK_SWING_K = {"water": 0.5, "air": 1.5}
_LOAD_SWING = 0.06
_STOPPED_LOAD = 1.0
_STANDBY_LOAD = 10.0  # heaters and controls, in kW, A or percent
_STANDBY_SHARE, _IDLE_SHARE = 0.03, 0.12  # of the usual load: in any case, and with no cooling
_REVERSED_K = (-15.0, -1.0)  # a larger fall is one broken sensor, not a swapped pair
_WORKING_DELTA_K = 2.0
_SLOW_SIGNALS = ("outdoor_air_temp", "chilled_water_setpoint", "running")


class Gate:
    """One scope's samples on their way into spells. The attributes describe the latest one."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.state: State = "off"
        self.readings: Readings = {}
        self.row: Floats = np.empty(0)  # of a steady sample: the operating point and the features
        self.spell: Spell | None = None  # one that this sample ended
        self.doubts: dict[str, str] = {}  # readings that the other readings contradict
        self.started = False
        self.usual_load = 0.0
        self.delta = 0.0
        self.needs_sink = "sink" in scope.signal_for
        self._settle = _CIRCUIT_SETTLE_SECONDS if scope.name else SETTLE_SECONDS
        self._sink_swing = _SINK_SWING_K["air" if scope.machine.air_cooled else "water"]
        self._settled = -1.0  # running time since the start; negative while stopped
        self._blind = self._stood = 0.0
        self._leaving = self._sink = self._load = 0.0
        self._running, self._standing = Mean(), Mean()
        self._first: Sequence[float] = ()

    @property
    def settling(self) -> bool:
        return self._settled < self._settle

    def take(
        self, values: Mapping[str, float], seconds: float, elapsed: float, stale: bool
    ) -> None:
        readings = self.readings = self.scope.read(values)
        self.spell, self.started = None, False
        if self.doubts:
            self.doubts = {}
        if elapsed and not seconds:
            self._settled = -1.0  # it may have stopped and started unseen
        get = readings.get
        delta = self.delta = get(CHILLED[0], math.nan) - get(CHILLED[1], math.nan)
        load = get("load", math.nan)
        if self._stopped(readings, load, delta):
            self.state, self._settled = "off", -1.0
            self._stand(seconds)
        elif math.isnan(delta + load) or (self.needs_sink and "sink" not in readings):
            self.state = "bad_data"
            self._blind += elapsed
        else:
            self.started, self._stood = self.state == "off", 0.0
            sound = self._sound(readings, load, delta)
            if self._steady(readings, seconds) and sound and not stale:
                self.state = "steady"
                self._run(readings, seconds)
            else:
                self.state = "unsteady"
                if self._standing.seconds:
                    self.spell = Spell(self._standing.close(), standing=True)

    def _stopped(self, readings: Readings, load: float, delta: float) -> bool:
        """The one definition of running."""
        if load <= _STOPPED_LOAD or load < _STANDBY_SHARE * self.usual_load:
            return True
        if readings.get("running") == 0:
            return True
        idle, rise = abs(delta) < 2 * LEAST_DELTA_K, lift(readings)
        if rise < STOPPED_LIFT_K:
            return idle or load < _STANDBY_LOAD or bool(self.scope.name)
        return idle and load < (_IDLE_SHARE * self.usual_load or _STANDBY_LOAD)

    def _sound(self, readings: Readings, load: float, delta: float) -> bool:
        """Whether the water's temperatures can be used. Notes those that cannot be true."""
        entering, leaving = CONDENSER_WATER
        rise = readings.get(leaving, math.nan) - readings.get(entering, math.nan)
        if delta < _REVERSED_K[1] and load > _STANDBY_LOAD:
            self.doubts = dict.fromkeys(CHILLED, "reversed")
        if _REVERSED_K[0] < rise < _REVERSED_K[1] and abs(delta) > 2 * LEAST_DELTA_K:
            self.doubts |= dict.fromkeys(CONDENSER_WATER, "reversed")
            return False
        if rise <= LEAST_DELTA_K:
            del readings[leaving]
            if delta > _WORKING_DELTA_K:
                self.doubts[leaving] = "no_rise"
        return delta > LEAST_DELTA_K

    def _steady(self, readings: Readings, seconds: float) -> bool:
        leaving, sink, load = readings[CHILLED[1]], readings.get("sink", 0.0), readings["load"]
        if self._settled < 0 or self._blind > SETTLE_SECONDS:
            self._settled, memory = 0.0, 0.0
        else:
            self._settled += seconds
            # Slow sampling forgets everything, and leaves transients to the robust statistics.
            memory = math.exp(-seconds / _SMOOTHING_SECONDS)
        self._blind = 0.0
        leaving_swing = memory * (leaving - self._leaving)
        sink_swing = memory * (sink - self._sink)
        load_swing = memory * (load - self._load)
        self._leaving, self._sink = leaving - leaving_swing, sink - sink_swing
        self._load = load - load_swing
        return (
            not self.settling
            and abs(leaving_swing) < _LEAVING_SWING_K
            and abs(sink_swing) < self._sink_swing
            and abs(load_swing) < _LOAD_SWING * load
        )

    def _run(self, readings: Readings, seconds: float) -> None:
        point, mean, first = operating_point(readings), self._running, self._first
        self.row = np.array([*point, *measure(readings)])
        # Coarse logs move between any two rows; a mean of a few is as good as one.
        if mean.seconds and seconds < SHORTEST_SECONDS:
            steps = zip(point, first, NEIGHBOURHOOD, strict=True)
            if any(abs(now - then) > 2 * near for now, then, near in steps):
                self.interrupt()
        if not mean.seconds:
            self._first = point
        if seconds:
            mean.add(seconds, self.row)
        if mean.seconds >= SPELL_SECONDS - 1:
            self.interrupt()

    def _stand(self, seconds: float) -> None:
        self.interrupt()
        self._stood += seconds
        if seconds and STANDSTILL_SECONDS[0] <= self._stood <= STANDSTILL_SECONDS[1]:
            self._standing.add(seconds, np.array(measure_standstill(self.readings)))
        elif self._standing.seconds:
            self.spell = Spell(self._standing.close(), standing=True)

    def interrupt(self) -> None:
        if self._running.seconds:
            row = self._running.close()
            if row[0] >= SHORTEST_SECONDS:
                row[-len(self.scope.provided) :][~self.scope.provided] = np.nan
                self.spell = Spell(row)
                self.usual_load = self.usual_load or math.exp(row[3])


class Intake:
    """After `take`, the attributes and each of `gates` describe that sample."""

    def __init__(
        self, machine: Machine, scopes: Sequence[Scope], frozen: dict[str, float] | None = None
    ) -> None:
        self.gates = [Gate(scope) for scope in scopes]
        self.good: dict[str, float] = {}
        self.reasons: dict[str, str] = {}
        self.judged: dict[str, float] = {}  # the good values that are recent, corrected
        self.late: dict[str, str] = {}  # good, but too old to be judged with the rest
        self.offsets: dict[str, float] = {}  # an operator's corrections; see `rezero`
        self.elapsed = 0.0  # since the previous sample
        self.seconds = 0.0  # the time that this sample stands for: none after a gap
        self._quality = QualityCheck(machine, {} if frozen is None else frozen)
        self._previous: float | None = None
        self._usual_interval = HOUR
        self._loads: dict[str | None, float] = {}

    def take(self, sample: Sample) -> None:
        self._tick(sample.monotonic)
        delta = self.gates[0].delta if self.gates else 0.0
        self.good, self.reasons = self._quality.check(sample, self.seconds, self._loads, delta)
        values = self.good
        if sample.ages or self.late:
            self.late = {
                name: "too_old"
                for name, age in sample.ages.items()
                if age > OLDEST_SECONDS and name in values and _must_be_fresh(name)
            }
            values = {name: value for name, value in values.items() if name not in self.late}
        if self.offsets:
            values = corrected(values, self.offsets)
        self.judged = values
        stale, self._loads = self._quality.suspiciously_still, {}
        for gate in self.gates:
            gate.take(values, self.seconds, self.elapsed, stale)
            if gate.state != "off" and "load" in gate.readings:
                self._loads[gate.scope.circuit] = gate.readings["load"]
                self._loads.setdefault(None, gate.readings["load"])

    def _tick(self, monotonic: float) -> None:
        previous, self._previous = self._previous, monotonic
        if previous is None:
            return
        elapsed = self.elapsed = max(monotonic - previous, 0.0)
        usual = self._usual_interval
        self._usual_interval += 0.2 * (min(elapsed, HOUR) - usual)
        self.seconds = 0.0 if elapsed > 600 and elapsed > 2.5 * usual else min(elapsed, 2.5 * HOUR)


def _must_be_fresh(name: str) -> bool:
    signal = signal_named(name)
    return signal.name not in _SLOW_SIGNALS and signal.quantity != "extra"


def is_additive(name: str) -> bool:
    """Whether a sensor's error is an offset, in kelvin, or a gain, in percent."""
    return signal_named(name).quantity in ("temperature", "difference")


def corrected(values: Mapping[str, float], errors: Mapping[str, float]) -> dict[str, float]:
    """The values with these sensors' errors taken out."""
    result = dict(values)
    for name in errors.keys() & result.keys():
        error = errors[name]
        result[name] = (
            values[name] - error if is_additive(name) else values[name] * math.exp(-error / 100)
        )
    return result


def spells_of(
    machine: Machine, scopes: Sequence[Scope], samples: Iterable[Sample]
) -> Iterator[tuple[Scope, Spell]]:
    intake = Intake(machine, scopes)
    for sample in samples:
        intake.take(sample)
        yield from ((gate.scope, gate.spell) for gate in intake.gates if gate.spell)
    for gate in intake.gates:
        gate.spell = None
        gate.interrupt()
        if gate.spell:
            yield gate.scope, gate.spell
