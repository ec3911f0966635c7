"""The gates that a sample passes before it counts: quality, running, steady.

Live running, replay, baseline fitting and training all take their samples through here.
"""

import math
from typing import Literal

from chillwatch.core.features import Gauges, Point
from chillwatch.core.machine import Machine
from chillwatch.core.quality import HOUR, QualityCheck
from chillwatch.core.sample import Sample

Gate = Literal["steady", "unsteady", "off", "bad_data", "too_few_sensors"]

SETTLE_SECONDS = 1800.0  # after a start, until oil and water have warmed through
_SMOOTHING_SECONDS = 150.0
_LEAVING_SWING_K = 0.3
_CONDENSER_SWING_K = 0.5
_DRIVE_SWING = 0.06
_LEAST_DELTA_K = 0.5  # below this a delta-T is mostly sensor offset
_STOPPED_LIFT_K = 3.0  # refrigerant pressures equalise once the compressor stops
_STOPPED_DRIVE = 1.0


class Intake:
    """After `take`, the attributes describe that sample."""

    def __init__(self, machine: Machine, drive: str | None = None) -> None:
        self.gauges = Gauges(machine, drive) if machine.diagnosable else None
        self.good: dict[str, float] = {}
        self.reasons: dict[str, str] = {}
        self.point: Point | None = None
        self.elapsed = 0.0  # since the previous sample
        self.seconds = 0.0  # the time that this sample stands for: none after a gap
        self._quality = QualityCheck(machine)
        self._previous: float | None = None
        self._signals = machine.signals
        self._usual_interval = HOUR
        self._settled = -1.0  # running time since the start; negative while stopped
        self._blind = 0.0
        self._leaving = self._condenser = self._drive = self._delta = 0.0

    def take(self, sample: Sample) -> Gate:
        self._tick(sample.monotonic)
        readings = [sample.values.get(n, sample.reasons.get(n, "missing")) for n in self._signals]
        running_seconds = self.seconds if self._settled >= 0 else 0.0
        self.good, self.reasons = self._quality.check(
            readings, running_seconds, self._drive, self._delta
        )
        if self.gauges is None:
            return "too_few_sensors" if self.good else "bad_data"
        point = self.point = self.gauges.point(self.good)
        if self._stopped(point, self.good.get(self.gauges.basic[-1], math.inf)):
            self._settled = -1.0
            return "off"
        if point is None:
            self._blind += self.elapsed
            return "bad_data"
        return "steady" if self._steady(point) else "unsteady"

    def _tick(self, monotonic: float) -> None:
        previous, self._previous = self._previous, monotonic
        if previous is None:
            return
        elapsed = self.elapsed = max(monotonic - previous, 0.0)
        usual = self._usual_interval
        self._usual_interval += 0.2 * (min(elapsed, HOUR) - usual)
        if elapsed > 600 and elapsed > 2.5 * usual:
            self.seconds, self._settled = 0.0, -1.0  # it may have stopped and started unseen
        else:
            self.seconds = min(elapsed, HOUR)

    def _stopped(self, point: Point | None, drive: float) -> bool:
        if drive <= _STOPPED_DRIVE or self.good.get("running") == 0:
            return True
        return (
            point is not None
            and point.condensing - point.evaporating < _STOPPED_LIFT_K
            and point.chilled_entering - point.chilled_leaving < 2 * _LEAST_DELTA_K
        )

    def _steady(self, point: Point) -> bool:
        chilled_in, leaving, condenser, condenser_out, _, _, drive = point
        self._delta = chilled_in - leaving
        if self._settled < 0 or self._blind > SETTLE_SECONDS:
            self._settled, memory = 0.0, 0.0
        else:
            self._settled += self.seconds
            # Slow sampling forgets everything, and leaves transients to the robust statistics.
            memory = math.exp(-self.seconds / _SMOOTHING_SECONDS)
        self._blind = 0.0
        leaving_swing = memory * (leaving - self._leaving)
        condenser_swing = memory * (condenser - self._condenser)
        drive_swing = memory * (drive - self._drive)
        self._leaving = leaving - leaving_swing
        self._condenser = condenser - condenser_swing
        self._drive = drive - drive_swing
        return (
            self._settled >= SETTLE_SECONDS
            and abs(leaving_swing) < _LEAVING_SWING_K
            and abs(condenser_swing) < _CONDENSER_SWING_K
            and abs(drive_swing) < _DRIVE_SWING * drive
            and self._delta > _LEAST_DELTA_K
            and condenser_out - condenser > _LEAST_DELTA_K
        )
