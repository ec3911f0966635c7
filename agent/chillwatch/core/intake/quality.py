"""Refuse readings that cannot be true. A refused reading is never clamped or filled in."""

import math

from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER, LOADS, SATURATION, Machine
from chillwatch.core.machine.refrigerants import curve
from chillwatch.core.machine.signals import conversion, signal_named
from chillwatch.core.sample import Sample

HOUR = 3600.0
DAY = 24 * HOUR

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
# If none of these moves, the controller's values are not getting through.
_VITAL = {*CHILLED, *CONDENSER_WATER, *SATURATION, *SATURATION.values(), *LOADS[:3]}
# Commands and settings can rest for months.
_RESTING = ("state", "share", "extra")
_LOAD_SWING = 1.3  # highest load over lowest, during a hold
_STILL_SECONDS = {True: 2 * HOUR, False: DAY}  # for the vital signals; by whether it runs
_SUSPICIOUSLY_STILL_SECONDS = HOUR / 2
# An absent input reads 0 degF, which no chiller's water or oil is.
_ZERO_FAHRENHEIT = conversion("discharge_temp", "degF")[1]
_CAN_BE_THAT_COLD = ("outdoor_air_temp", "evaporator_saturation_temp", "suction_temp")


class _Hold:
    """How long one signal has kept exactly one value while its compressor ran."""

    __slots__ = (
        "changes", "circuit", "follows_load", "high", "is_load", "longest", "low", "rests",
        "samples", "seconds", "value", "vital",
    )  # fmt: skip

    def __init__(self, name: str) -> None:
        signal = signal_named(name)
        self.circuit, self.is_load = signal.circuit, signal.name in LOADS[:2]
        self.follows_load, self.vital = signal.name in _FOLLOWS_LOAD, signal.name in _VITAL
        self.rests = signal.quantity in _RESTING or signal.name == "chilled_water_setpoint"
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
        least = HOUR if self.follows_load else 4 * HOUR if self.changes >= 100 else 2 * DAY
        return (
            self.samples >= 6
            and self.seconds >= max(least, 10 * self.longest)
            and self.high > _LOAD_SWING * self.low
        )


class QualityCheck:
    """`frozen` holds the value at which each signal froze. It is kept across a restart."""

    def __init__(self, machine: Machine, frozen: dict[str, float]) -> None:
        self.frozen = frozen
        self._signals = [(name, *_limits(name, machine), _Hold(name)) for name in machine.signals]
        self._judged = machine.diagnosable
        self._still_seconds = self._longest_still = 0.0
        self._still_samples = 0
        for name, *_, hold in self._signals:
            hold.value = frozen.get(name, math.nan)

    @property
    def suspiciously_still(self) -> bool:
        """Not yet long enough for an alarm, but too long to be evidence of anything."""
        least = max(_SUSPICIOUSLY_STILL_SECONDS, self._longest_still)
        return self._still_samples > 1 and self._still_seconds > least

    def check(
        self, sample: Sample, seconds: float, loads: dict[str | None, float], delta: float
    ) -> tuple[dict[str, float], dict[str, str]]:
        """Split a sample into good values and reasons.

        `loads` has each running circuit's load at the previous sample, and under None the
        chiller's. It and the chilled water `delta` bear witness for each other's sensors.
        """
        good: dict[str, float] = {}
        reasons: dict[str, str] = {}
        still, moved, values, frozen = [], False, sample.values, self.frozen
        for name, low, high, dead, hold in self._signals:
            value = values.get(name)
            if value is None:
                reasons[name] = sample.reasons.get(name, "missing")
            elif not low <= value <= high:
                reasons[name] = "implausible" if math.isfinite(value) else "not_a_number"
            elif -1e-3 < value - dead < 1e-3:
                reasons[name] = "reads_zero"
            elif value != hold.value:
                good[name] = hold.value = value
                hold.changes += 1
                moved |= hold.vital
                if hold.samples:
                    hold.end()
                if frozen:
                    frozen.pop(name, None)
            else:
                still.append((name, hold))
                if not hold.rests and hold.circuit in loads:
                    hold.extend(seconds, delta if hold.is_load else loads[hold.circuit])
                    if hold.seconds >= HOUR and hold.frozen():
                        frozen[name] = value
                if name in frozen:
                    reasons[name] = "frozen"
                else:
                    good[name] = value
        if moved:
            if self._still_samples:
                self._end_stillness(bool(loads))
        elif self._stillness_is_too_long(seconds, bool(loads), still):
            for name, hold in still:
                frozen[name], reasons[name] = hold.value, "frozen"
                good.pop(name, None)
        return good, reasons

    def _end_stillness(self, running: bool) -> None:
        if self._still_seconds >= _STILL_SECONDS[running]:
            self.frozen.clear()  # also those that rest, or read 0 while it stands
        elif running:
            self._longest_still = max(self._longest_still, self._still_seconds)
        self._still_seconds, self._still_samples = 0.0, 0

    def _stillness_is_too_long(
        self, seconds: float, running: bool, still: list[tuple[str, _Hold]]
    ) -> bool:
        """A converter that has lost its controller goes on serving the last values that it saw."""
        if not self._judged or sum(hold.vital for _, hold in still) < 3:
            return False
        if all(name in self.frozen for name, hold in still if hold.vital):
            self._still_seconds = max(self._still_seconds, DAY)  # as before a restart
        self._still_seconds += seconds
        self._still_samples += 1
        least = max(_STILL_SECONDS[running], 4 * self._longest_still)
        return self._still_samples >= 3 and self._still_seconds >= least


def _limits(name: str, machine: Machine) -> tuple[float, float, float]:
    """The lowest and highest plausible value, and the one that a dead sensor gives."""
    signal = signal_named(name)
    if machine.refrigerant and signal.quantity == "pressure":
        saturation = curve(machine.refrigerant)
        return saturation.lowest_kpa, saturation.highest_kpa, math.nan
    can_die = signal.quantity == "temperature" and signal.name not in _CAN_BE_THAT_COLD
    return signal.low, signal.high, _ZERO_FAHRENHEIT if can_die else math.nan
