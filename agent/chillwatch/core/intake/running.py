"""Whether a chiller, or one of its circuits, is stopped, running, or running steadily."""

from typing import NamedTuple

import numpy as np

from chillwatch.core.intake.features import LEAST_DELTA_K
from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER
from chillwatch.core.machine.scope import (
    CONDENSING,
    EVAPORATING,
    STOPPED_LIFT_K,
    Readings,
    Scope,
)
from chillwatch.core.series import HOUR, Flags, Floats, fading, filled, previous, since

SETTLE_SECONDS = 1800.0  # after a start, until oil and water have warmed through
# Heat takes hours to soak away after a stop, and a weekend should read like a night.
STANDSTILL_SECONDS = (2 * HOUR, 8 * HOUR)
_CIRCUIT_SETTLE_SECONDS = 600.0  # the water is cold already
_SMOOTHING_SECONDS = 150.0
_SPARSE_SECONDS = 600.0  # such rows cannot show a swing, and leave it to the robust averages
_LEAVING_SWING_K = 0.3
_SINK_SWING_K = {"water": 0.5, "air": 1.5}
_LOAD_SWING = 0.06
_STANDBY_LOAD = 10.0  # heaters and controls, in kW, A or percent
_LEAST_LOAD = 0.01  # the smallest chiller draws more, so less is a meter at zero
_STANDBY_SHARE, _IDLE_SHARE = 0.03, 0.12  # of the usual load: in any case, and with no cooling
_REVERSED_K = (-15.0, -1.0)  # a larger fall is one broken sensor, not a swapped pair
_WORKING_DELTA_K = 2.0

# What the other readings can contradict.
DOUBTS = (("reversed", CHILLED), ("reversed", CONDENSER_WATER), ("no_rise", CONDENSER_WATER[1:]))


class Running(NamedTuple):
    """Of each row of a block. One that is neither off nor running lacks a reading."""

    readings: Readings
    delta: Floats  # of the chilled water
    usual_load: Floats
    off: Flags
    running: Flags
    started: Flags
    settling: Flags
    steady: Flags
    standstill: Flags  # stopped for long enough to show its sensors' errors
    doubts: Flags  # a column for each of DOUBTS


class Gate:
    """`usual` is the sum of the loads at which it has cooled, and their number."""

    def __init__(self, scope: Scope, usual: list[float], needs_sink: bool) -> None:
        self.scope, self._usual, self._needs_sink = scope, usual, needs_sink
        self._settle = _CIRCUIT_SETTLE_SECONDS if scope.name else SETTLE_SECONDS
        self._sink_swing = _SINK_SWING_K["air" if scope.machine.air_cooled else "water"]
        self._was_off, self._settled, self._blind, self._stood = True, 0.0, 0.0, 0.0
        self._latest = self._smooth = np.zeros(3)

    def stopped(self, readings: Readings) -> tuple[Flags, Floats]:
        """The one definition of running, and the usual load that it rests on."""
        load, delta = readings["load"], readings[CHILLED[0]] - readings[CHILLED[1]]
        cooling = _is_cooling(load, delta)
        usual = np.cumsum(np.where(cooling, load, 0)) + self._usual[0]
        usual /= np.maximum(np.cumsum(cooling) + self._usual[1], 1)
        idle = np.abs(delta) < 2 * LEAST_DELTA_K
        equalised = readings[CONDENSING] - readings[EVAPORATING] < STOPPED_LIFT_K
        off = (load <= np.maximum(_STANDBY_SHARE * usual, _LEAST_LOAD)) | (readings["running"] == 0)
        off |= equalised & (idle | (load < _STANDBY_LOAD) | bool(self.scope.name))
        return off | idle & (load < np.where(usual, _IDLE_SHARE * usual, _STANDBY_LOAD)), usual

    def take(self, readings: Readings, seconds: Floats, elapsed: Floats, stale: Flags) -> Running:
        off, usual = self.stopped(readings)
        load, delta = readings["load"], readings[CHILLED[0]] - readings[CHILLED[1]]
        cooling = _is_cooling(load, delta)
        self._usual[:] = (
            self._usual[0] + float(load[cooling].sum()),
            self._usual[1] + float(cooling.sum()),
        )
        running = ~off & ~np.isnan(delta + load + (readings["sink"] if self._needs_sink else 0))
        rise = readings[CONDENSER_WATER[1]] - readings[CONDENSER_WATER[0]]
        swapped = (_REVERSED_K[0] < rise) & (rise < _REVERSED_K[1])
        swapped &= np.abs(delta) > 2 * LEAST_DELTA_K
        flat = running & (rise <= LEAST_DELTA_K)
        doubts = [delta < _REVERSED_K[1], swapped, flat & ~swapped & (delta > _WORKING_DELTA_K)]
        if flat.any():
            readings[CONDENSER_WATER[1]] = np.where(flat, np.nan, readings[CONDENSER_WATER[1]])

        started = running & previous(off, self._was_off)
        blind = since(running | off, elapsed, self._blind)
        # Across a gap it may have stopped and started unseen.
        unseen = (elapsed > 0) & (seconds == 0) | (previous(blind, self._blind) > SETTLE_SECONDS)
        settled = since(off | started | unseen, seconds * running, self._settled)
        stood = since(running, seconds * off, self._stood)
        self._was_off, self._settled = bool(off[-1]), float(settled[-1])
        self._blind, self._stood = float(blind[-1]), float(stood[-1])
        settling = settled < self._settle
        sound = running & ~swapped & (delta > LEAST_DELTA_K) & ~stale & (seconds > 0)
        return Running(
            readings,
            delta,
            usual,
            off,
            running,
            started,
            settling,
            sound & ~settling & self._calm(readings, seconds),
            off & (STANDSTILL_SECONDS[0] < stood) & (stood <= STANDSTILL_SECONDS[1]),
            np.column_stack(doubts) & running[:, None],
        )

    def _calm(self, readings: Readings, seconds: Floats) -> Flags:
        columns = [readings[name] for name in (CHILLED[1], "sink", "load")]
        smooth = latest = filled(np.column_stack(columns), self._latest)
        if (seconds < _SPARSE_SECONDS).any():
            steps = np.where(seconds < _SPARSE_SECONDS, seconds / _SMOOTHING_SECONDS, np.inf)
            smooth = fading(latest, np.where(seconds, steps, np.inf), self._smooth)
        self._latest, self._smooth = latest[-1].copy(), smooth[-1].copy()
        leaving, sink, load = np.abs(latest - smooth).T
        calm: Flags = (leaving < _LEAVING_SWING_K) & (sink < self._sink_swing)
        calm &= load < _LOAD_SWING * latest[:, 2]
        return calm


def _is_cooling(load: Floats, delta: Floats) -> Flags:
    return (load > _LEAST_LOAD) & (delta > 2 * LEAST_DELTA_K)
