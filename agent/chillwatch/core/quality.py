"""Refuse readings that cannot be true. A refused reading is never clamped or filled in."""

import math
from collections.abc import Sequence

from chillwatch.core.machine import Machine
from chillwatch.core.refrigerants import curve
from chillwatch.core.signals import Reading, signal_named

HOUR = 3600.0

# These follow the load, so they cannot stand still while it moves.
_FOLLOWS_LOAD = {
    "chilled_water_entering_temp",
    "condenser_water_leaving_temp",
    "condenser_saturation_temp",
    "condenser_pressure",
    "discharge_temp",
    "motor_current",
    "power",
    "subcooling",
}
_LOAD_SWING = 1.3  # highest load over lowest, during a hold
_ALL_STILL_SECONDS = 2 * HOUR


class _Hold:
    """How long one signal has kept exactly one value while the chiller ran."""

    __slots__ = ("changes", "follows_load", "high", "longest", "low", "samples", "seconds", "value")

    def __init__(self, name: str) -> None:
        self.follows_load = name in _FOLLOWS_LOAD
        self.value = math.nan
        self.changes = self.samples = 0
        self.seconds = self.longest = self.high = 0.0
        self.low = math.inf

    def end(self) -> None:
        if not self.frozen():
            self.longest = max(self.longest, self.seconds)
        self.samples, self.seconds, self.low, self.high = 0, 0.0, math.inf, 0.0

    def extend(self, seconds: float, load: float) -> None:
        self.samples += 1
        self.seconds += seconds
        self.low, self.high = min(self.low, load), max(self.high, load)

    def frozen(self) -> bool:
        # A coarse sensor on a well-controlled value holds for hours, so each signal is judged
        # against its own habit, and one that has shown no habit yet gets two days.
        least = HOUR if self.follows_load else 4 * HOUR if self.changes >= 100 else 48 * HOUR
        return (
            self.samples >= 6
            and self.seconds >= max(least, 10 * self.longest)
            and self.high > _LOAD_SWING * self.low
        )


class QualityCheck:
    def __init__(self, machine: Machine) -> None:
        self._signals = [
            (name, *_plausible(name, machine.refrigerant), _Hold(name)) for name in machine.signals
        ]
        self._analogue = [hold for name, _, _, hold in self._signals if name != "running"]

    def check(
        self, readings: Sequence[Reading], seconds: float, drive: float, delta: float
    ) -> tuple[dict[str, float], dict[str, str]]:
        """Split readings into good values and reasons.

        `seconds` is the running time since the previous sample. `drive` and the chilled water
        `delta` are that sample's: each bears witness to the load for the other's machine.
        """
        good: dict[str, float] = {}
        reasons: dict[str, str] = {}
        held = 0
        for (name, low, high, hold), reading in zip(self._signals, readings, strict=True):
            if isinstance(reading, str):
                reasons[name] = reading
            elif not low <= reading <= high:
                reasons[name] = "implausible" if math.isfinite(reading) else "not_a_number"
            elif reading != hold.value:
                good[name] = hold.value = reading
                hold.changes += 1
                if hold.samples:
                    hold.end()
            elif name == "running":
                good[name] = reading
            else:
                held += 1
                if seconds:
                    hold.extend(seconds, delta if name in ("power", "motor_current") else drive)
                if hold.seconds >= HOUR and hold.frozen():
                    reasons[name] = "frozen"
                else:
                    good[name] = reading
        # A converter that has lost its controller goes on serving the last values that it saw.
        if held == len(self._analogue) and held and self._all_still():
            return {}, dict.fromkeys(good, "frozen") | reasons
        return good, reasons

    def _all_still(self) -> bool:
        return all(h.seconds >= _ALL_STILL_SECONDS and h.samples >= 3 for h in self._analogue)


def _plausible(name: str, refrigerant: str | None) -> tuple[float, float]:
    if refrigerant and signal_named(name).quantity == "pressure":
        return curve(refrigerant)[:2]
    return signal_named(name).low, signal_named(name).high
