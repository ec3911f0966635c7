"""Silence is never health: a chiller that runs for a day without a verdict says why."""

import numpy as np
from msgspec import Struct

from chillwatch.core.alarms.life_cycle import Alarms
from chillwatch.core.alarms.messages import Detail
from chillwatch.core.baseline.following import Residuals
from chillwatch.core.baseline.reach import REACH
from chillwatch.core.intake.features import LEAST_DELTA_K
from chillwatch.core.intake.intake import Taken
from chillwatch.core.intake.running import Running
from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER
from chillwatch.core.machine.scope import CONDENSING, EVAPORATING, Scope
from chillwatch.core.machine.signals import signal_named
from chillwatch.core.series import DAY, HOUR, Acts, Flags, Indexes, stretches

UNWATCHED_SECONDS = DAY
_WATCHED_SECONDS = 2 * HOUR  # of verdicts, before the alarm is over
_LONGEST_GAP_SECONDS = 6 * HOUR  # no more of a gap counts as running
_WORKING_LIFT_K = 10.0
_LEAST_FLOW_LITRE_K = 0.2  # a second, for each unit of the usual load: standing water carries none
# Sensor offsets of over 2 K are common at standstill, so a delta-T alone proves little.
_WORKING_DELTA_K, _SURELY_WORKING_DELTA_K = 1.5, 3.5
_RESTING_SHARE = 0.25  # a stop that looks like one takes this much off the time it seemed on

_EXTEND = "; if it is healthy, `chillwatch baseline extend --force` adds those hours"
# What is wrong, what to check, and the readings to suspect.
WHY: dict[str, tuple[str, str, tuple[str, ...]]] = {
    "leaving": (
        "its leaving chilled water is outside the baseline's range",
        f"whether it holds its setpoint, as it may have lost capacity, and that sensor{_EXTEND}",
        CHILLED[1:],
    ),
    "sink": (
        "what cools its condenser is outside the baseline's range of temperature",
        f"the tower or the air that reaches the coil, and that sensor{_EXTEND}",
        ("sink",),
    ),
    "load": (
        "its load is outside the baseline's range",
        f"the meter, and whether the chiller is working harder than it should{_EXTEND}",
        ("load",),
    ),
    "cycling": (
        "it stops again before it has settled",
        "why it cycles: too little load, too little water in the loop, or a narrow dead band",
        (),
    ),
    "swinging": (
        "its load or temperatures never hold still",
        "the controls for hunting, and the sensors for noise",
        (),
    ),
    "sparse": (
        "its samples are too far apart",
        "the poll or trend interval, which must be 2 hours at most",
        (),
    ),
    "no_cooling": (
        "it draws power, but its chilled water delta-T is under 0.5 K",
        "both chilled water sensors, and whether the load reading is this chiller's",
        CHILLED,
    ),
    "seems_on": (
        "it reads as stopped, while its temperatures show it working",
        "the power or current reading, and the running signal",
        ("load", "running"),
    ),
    "bad_data": (
        "a signal that it needs keeps dropping out",
        "the quality column of its samples, and the link",
        (),
    ),
}
_REASONS = tuple(WHY)
_WATCHED, _STOPPED = -1, -2


class Unwatched(Struct):
    reasons: dict[str, float] = {}  # the running time since the last verdict, by what spoilt it
    watched_seconds: float = 0.0
    raised: str | None = None  # the alarm's cause

    def follow(
        self, scope: Scope, taken: Taken, running: Running, residuals: Residuals, alarms: Alarms
    ) -> Acts:
        codes = _reasons(scope, taken, running, residuals)
        clock = np.append(0, np.cumsum(np.minimum(taken.elapsed, _LONGEST_GAP_SECONDS)))
        for rows in stretches(codes):
            code, start = int(codes[rows.start]), rows.start
            if code == _WATCHED:
                self.reasons = {}
                if self.raised:
                    due = clock[start] + _WATCHED_SECONDS - self.watched_seconds
                    self.watched_seconds += float(clock[rows.stop] - clock[start])
                    if due <= clock[rows.stop]:
                        yield (row := max(int(np.searchsorted(clock, due)) - 1, start))
                        self._end(
                            float(taken.rows.wall[row]),
                            scope,
                            alarms,
                            "It is being assessed again.",
                        )
            elif code == _STOPPED:
                if "seems_on" in self.reasons:
                    rest = float(clock[rows.stop] - clock[start]) * _RESTING_SHARE
                    self.reasons["seems_on"] = max(self.reasons["seems_on"] - rest, 0.0)
            else:
                while start < rows.stop:
                    due = clock[start] + UNWATCHED_SECONDS - sum(self.reasons.values())
                    is_due = due <= clock[rows.stop]
                    stop = max(int(np.searchsorted(clock, due)), start + 1) if is_due else rows.stop
                    reason, spoilt = _REASONS[code], float(clock[stop] - clock[start])
                    self.reasons[reason], start = self.reasons.get(reason, 0.0) + spoilt, stop
                    if is_due:
                        yield stop - 1
                        self._say(float(taken.rows.wall[stop - 1]), scope, alarms)

    def _end(self, wall: float, scope: Scope, alarms: Alarms, why: str) -> None:
        alarms.end(wall, (self.raised or "", scope.name or None), why)
        self.raised, self.watched_seconds = None, 0.0

    def _say(self, wall: float, scope: Scope, alarms: Alarms) -> None:
        reason = max(self.reasons, key=self.reasons.__getitem__)
        cause, self.reasons = f"unwatched:{reason}", {}
        told = any(
            each.blinding and (scope.name or each.cause != self.raised) for each in alarms.details()
        )
        if told or cause == self.raised:
            return
        self._end(wall, scope, alarms, "It now goes unassessed for another reason.")
        what, advice, readings = WHY[reason]
        self.raised = cause
        detail = Detail(
            kind="data",
            cause=cause,
            circuit=scope.name or None,
            summary=f"Not assessed for a day of running, because {what}",
            advice=advice,
            blinding=scope.has_water,  # its circuits need not say the same
            signals=tuple(signal_named(name).name for name in scope.signals_of(readings)),
        )
        alarms.report(wall, detail)


def _reasons(scope: Scope, taken: Taken, running: Running, residuals: Residuals) -> Indexes:
    """Each row's place in _REASONS, or else _WATCHED or _STOPPED."""
    rules = {
        "seems_on": running.off & scope.has_water & _works(running),
        "stopped": running.off | running.started & (taken.seconds == 0),
        "bad_data": ~running.running,
        "sparse": taken.seconds == 0,
        "no_cooling": running.delta <= LEAST_DELTA_K,
        "cycling": running.settling,
        "swinging": ~running.steady,
    }
    choices = [_STOPPED if name == "stopped" else _REASONS.index(name) for name in rules]
    codes = np.select(list(rules.values()), choices, _WATCHED)
    codes[residuals.rows] = np.array([_WATCHED, *map(_REASONS.index, REACH)])[residuals.outside]
    return codes


def _works(running: Running) -> Flags:
    readings, delta = running.readings, running.delta
    rise = readings[CONDENSER_WATER[1]] - readings[CONDENSER_WATER[0]]
    lift = readings[CONDENSING] - readings[EVAPORATING]
    carried = readings["chilled_water_flow"] * delta
    by_water = (delta > _SURELY_WORKING_DELTA_K) & ~(rise < _SURELY_WORKING_DELTA_K - 1)
    by_lift = (lift > _WORKING_LIFT_K) & (delta > _WORKING_DELTA_K) & ~(rise < 1)
    standing = carried < _LEAST_FLOW_LITRE_K * np.where(running.usual_load, running.usual_load, 1)
    return np.where(np.isnan(lift), by_water, by_lift) & ~standing
