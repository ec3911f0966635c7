"""Silence is never health: a chiller that runs for a day without a verdict says why."""

import math
from typing import Literal

from msgspec import Struct

from chillwatch.core.alarms.messages import Detail
from chillwatch.core.intake.features import LEAST_DELTA_K
from chillwatch.core.intake.intake import Gate
from chillwatch.core.intake.quality import DAY, HOUR
from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER
from chillwatch.core.machine.scope import Scope, lift
from chillwatch.core.machine.signals import signal_named

UNWATCHED_SECONDS = DAY
_WATCHED_SECONDS = 2 * HOUR  # of verdicts, before the alarm is over
_LONGEST_GAP_SECONDS = 6 * HOUR  # no more of a gap counts as running
_WORKING_LIFT_K = 10.0
_LEAST_FLOW_LITRE_K = 0.2  # a second, for each unit of the usual load: standing water carries none
# Sensor offsets of over 2 K are common at standstill, so a delta-T alone proves little.
_WORKING_DELTA_K, _SURELY_WORKING_DELTA_K = 1.5, 3.5

Reason = Literal[
    "leaving", "sink", "load", "cycling", "swinging", "sparse", "no_cooling", "seems_on", "unfit",
    "bad_data",
]  # fmt: skip

_EXTEND = "; if it is healthy, `chillwatch baseline extend --force` adds those hours"
# What is wrong, what to check, and the readings to suspect.
_WHY: dict[Reason, tuple[str, str, tuple[str, ...]]] = {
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
    "unfit": (
        "its running is too scattered to learn a baseline from",
        "the units, and fit one from a trend log with `chillwatch-tools baseline`",
        (),
    ),
    "bad_data": (
        "a signal that it needs keeps dropping out",
        "the quality column of its samples, and the link",
        (),
    ),
}


class Unwatched(Struct):
    reasons: dict[Reason, float] = {}  # the running time since the last verdict, by what spoilt it
    watched_seconds: float = 0.0
    raised: str | None = None  # the alarm's cause

    @property
    def is_coming(self) -> bool:
        return sum(self.reasons.values()) > UNWATCHED_SECONDS / 4

    def count(self, gate: Gate, seconds: float, elapsed: float, spoilt: Reason | None) -> bool:
        """`spoilt` is what is wrong with steady running. Returns whether an alarm is now due."""
        reason: Reason | None = spoilt
        if gate.state == "off":
            reason = "seems_on" if gate.scope.has_water and _works(gate) else None
        elif gate.state == "bad_data":
            reason = "bad_data"
        elif not seconds:
            reason = "sparse" if not gate.started else None
        elif gate.state == "unsteady":
            reason = "cycling" if gate.settling else "swinging"
            if gate.delta <= LEAST_DELTA_K:
                reason = "no_cooling"
        if reason is None:
            if gate.state == "off" and "seems_on" in self.reasons:
                self.reasons["seems_on"] = max(self.reasons["seems_on"] - seconds / 4, 0.0)
            return False
        self.reasons[reason] = self.reasons.get(reason, 0.0) + min(elapsed, _LONGEST_GAP_SECONDS)
        return sum(self.reasons.values()) >= UNWATCHED_SECONDS

    def watched(self, seconds: float) -> bool:
        """There was a verdict, or progress in learning. Returns whether that ends the alarm."""
        if self.reasons:
            self.reasons = {}
        self.watched_seconds = self.watched_seconds + seconds if self.raised else 0.0
        return self.watched_seconds >= _WATCHED_SECONDS

    def detail(self, scope: Scope) -> Detail:
        reason = max(self.reasons, key=self.reasons.__getitem__)
        what, advice, readings = _WHY[reason]
        suspects = (scope.signal_for[name] for name in readings if name in scope.signal_for)
        return Detail(
            kind="data",
            cause=f"unwatched:{reason}",
            circuit=scope.name or None,
            summary=f"Not assessed for a day of running, because {what}",
            advice=advice,
            blinding=scope.has_water,  # its circuits need not say the same
            signals=tuple(signal_named(name).name for name in suspects),
        )


def _works(gate: Gate) -> bool:
    get = gate.readings.get
    rise = get(CONDENSER_WATER[1], math.nan) - get(CONDENSER_WATER[0], math.nan)
    if get("chilled_water_flow", math.inf) * gate.delta < _LEAST_FLOW_LITRE_K * max(
        gate.usual_load, 1
    ):
        return False
    pumped = lift(gate.readings)
    if math.isnan(pumped):
        return gate.delta > _SURELY_WORKING_DELTA_K and not rise < _SURELY_WORKING_DELTA_K - 1
    return pumped > _WORKING_LIFT_K and gate.delta > _WORKING_DELTA_K and not rise < 1
