"""Refuse readings that cannot be true. A refused reading is never clamped or filled in."""

import math

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER, LOADS, SATURATION, Machine
from chillwatch.core.machine.refrigerants import curve
from chillwatch.core.machine.signals import conversion, signal_named
from chillwatch.core.series import DAY, HOUR, Flags, Floats, filled, previous, since
from chillwatch.core.table import Table

Codes = NDArray[np.uint8]
# A reading's code is its place here. From "too_old" on it is published, but not judged.
REASONS = (
    "", "missing", "not_a_number", "implausible", "reads_zero", "frozen", "too_old", "reversed",
    "no_rise",
)  # fmt: skip
CODE = {reason: code for code, reason in enumerate(REASONS)}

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
_RESTING = ("state", "share", "extra")  # commands and settings can rest for months
_LOAD_SWING = 1.3  # highest load over lowest, during a hold
# A coarse sensor on a well-controlled value holds for hours, so each signal is judged against
# its own habit, and one that has shown no habit yet gets two days.
_HABITS, _LEAST_SAMPLES, _LIVELY_CHANGES = 10, 6, 100
_LOADED_SECONDS, _LIVELY_SECONDS, _CALM_SECONDS = HOUR, 4 * HOUR, 2 * DAY
_STILL_SECONDS = {True: 2 * HOUR, False: DAY}  # for the vital signals; by whether it runs
_STILL_HABITS, _STILL_SAMPLES, _STILL_SIGNALS = 4, 3, 3
_SUSPICIOUSLY_STILL_SECONDS = HOUR / 2
# An absent input reads 0 degF, which no chiller's water or oil is.
_ZERO_FAHRENHEIT = conversion("discharge_temp", "degF")[1]
_CAN_BE_THAT_COLD = (
    "outdoor_air_temp",
    "wet_bulb_temp",
    "evaporator_saturation_temp",
    "suction_temp",
)


class Holds(Struct):
    """How long each signal has kept exactly one value, and all the vital ones together."""

    values: dict[str, float] = {}
    counts: Table = Table()
    frozen: set[str] = set()
    still_seconds: float = 0.0
    still_samples: float = 0.0
    longest_still: float = 0.0


class Quality:
    def __init__(self, machine: Machine, holds: Holds) -> None:
        names, signals = machine.signals, [signal_named(name) for name in machine.signals]
        self._names, self._holds = names, holds
        limits = np.array([_limits(name, machine) for name in names]).reshape(-1, 3)
        self._low, self._high, self._dead = limits.T.copy()
        self._vital = np.array([s.name in _VITAL and machine.diagnosable for s in signals], bool)
        self._follows = np.array([s.name in _FOLLOWS_LOAD for s in signals], bool)
        self._can_freeze = np.array(
            [s.quantity not in _RESTING and s.name != "chilled_water_setpoint" for s in signals],
            bool,
        )
        self._value = np.array([holds.values.get(name, math.nan) for name in names])
        self._frozen = np.array([name in holds.frozen for name in names], bool)
        counts = np.nan_to_num(holds.counts.rows(names))
        # The loads are the highest during the hold, and the highest reciprocal.
        self._seconds, self._samples, self._changes, self._longest, self._stuck, *self._loads = (
            counts if len(counts) else np.zeros((7, len(names)))
        )

    def save(self) -> None:
        holds, names = self._holds, self._names
        counts = self._seconds, self._samples, self._changes, self._longest, self._stuck
        holds.values = dict(zip(names, self._value.tolist(), strict=True))
        holds.counts = Table.of(names, np.array([*counts, *self._loads]))
        holds.frozen = {name for name, is_so in zip(names, self._frozen, strict=True) if is_so}

    def refuse(self, values: Floats) -> Codes:
        """What each row shows by itself."""
        codes = np.zeros(values.shape, np.uint8)
        plausible = (self._low <= values) & (values <= self._high)
        dead = np.abs(values - self._dead) < 1e-3
        if np.count_nonzero(dead | ~plausible):
            codes[dead], codes[~plausible] = CODE["reads_zero"], CODE["implausible"]
            codes[np.isinf(values)], codes[np.isnan(values)] = CODE["not_a_number"], CODE["missing"]
        return codes

    def screen(self, values: Floats) -> Codes:
        """As `refuse`, and with the readings that are known to be frozen still."""
        codes = self.refuse(values)
        if np.count_nonzero(self._frozen):
            codes[self._frozen & (values == self._value)] = CODE["frozen"]
        return codes

    def frozen(
        self, values: Floats, seconds: Floats, running: Flags, loads: Floats
    ) -> tuple[Flags, Flags]:
        """The frozen readings, and the rows that are too still to be evidence of anything.

        `loads` has what bears witness for each reading, with NaN while its compressor is stopped.
        """
        known, latest = ~np.isnan(values), filled(values, self._value)
        changed = known & (latest != previous(latest, self._value))
        frozen = self._held(changed, known & ~changed & (loads > 0), seconds, loads) & known
        moved = changed[:, self._vital].any(axis=1)
        counted = ~moved & (known[:, self._vital].sum(axis=1) >= _STILL_SIGNALS)
        all_frozen, suspicious = self._stillness(moved, counted, seconds, running)
        frozen |= all_frozen[:, None] & known & ~changed
        self._value, self._frozen = latest[-1].copy(), frozen[-1].copy()
        return frozen, suspicious

    def _held(self, changed: Flags, counted: Flags, seconds: Floats, loads: Floats) -> Flags:
        counted &= self._can_freeze
        held = since(changed, counted * seconds[:, None], self._seconds)
        samples = since(changed, counted, self._samples)
        changes = np.cumsum(changed, axis=0) + self._changes
        ended = previous(held, self._seconds) * changed
        least = np.where(changes >= _LIVELY_CHANGES, _LIVELY_SECONDS, _CALM_SECONDS)
        least[:, self._follows] = _LOADED_SECONDS
        long = (held >= least) & (samples >= _LEAST_SAMPLES)
        loads = np.where(counted, loads, np.nan)
        frozen, stuck = np.zeros_like(changed), self._stuck > 0
        ended[changed.argmax(axis=0)[stuck], stuck] = 0  # a freeze is no habit
        for column in np.flatnonzero(long.any(axis=0)).tolist():
            first = 0
            while first < len(held):
                habit = np.maximum(np.maximum.accumulate(ended[:, column]), self._longest[column])
                due = long[:, column] & (held[:, column] >= _HABITS * habit)
                if not due[first:].any():
                    break
                first += int(due[first:].argmax())
                hold = changes[:, column] == changes[first, column]
                carried = changes[first, column] == self._changes[column]
                high, reciprocal = (
                    np.fmax(np.fmax.accumulate(each), most[column] * carried)
                    for each, most in zip(
                        (loads[hold, column], 1 / loads[hold, column]), self._loads, strict=True
                    )
                )
                frozen[hold, column] = due[hold] & (high * reciprocal > _LOAD_SWING)
                first = int(np.flatnonzero(hold)[-1]) + 1
                ended[first : first + 1, column] *= not frozen[first - 1, column]
        kept = ~changed.any(axis=0)
        loads[changes != changes[-1]] = np.nan
        self._loads = [
            np.fmax(np.fmax.reduce(each, axis=0), most * kept)
            for each, most in zip((loads, 1 / loads), self._loads, strict=True)
        ]
        self._longest = np.maximum(self._longest, ended.max(axis=0))
        last = np.array([held[-1], samples[-1], changes[-1], frozen[-1]])
        self._seconds, self._samples, self._changes, self._stuck = last
        return frozen

    def _stillness(
        self, moved: Flags, counted: Flags, seconds: Floats, running: Flags
    ) -> tuple[Flags, Flags]:
        """A converter that has lost its controller goes on serving the last values that it saw."""
        holds = self._holds
        still = since(moved, counted * seconds, holds.still_seconds)
        samples = since(moved, counted, holds.still_samples)
        ended = previous(still, holds.still_seconds) * (moved & running)
        habit = np.maximum.accumulate(ended * (ended < _STILL_SECONDS[True]))
        habit = np.maximum(habit, holds.longest_still)
        least = np.where(running, _STILL_SECONDS[True], _STILL_SECONDS[False])
        holds.still_seconds, holds.still_samples = float(still[-1]), float(samples[-1])
        holds.longest_still = float(habit[-1])
        return (
            (samples >= _STILL_SAMPLES) & (still >= np.maximum(least, _STILL_HABITS * habit)),
            (samples > 1) & (still > np.maximum(_SUSPICIOUSLY_STILL_SECONDS, habit)),
        )


def _limits(name: str, machine: Machine) -> tuple[float, float, float]:
    """The lowest and highest plausible value, and the one that a dead sensor gives."""
    signal = signal_named(name)
    if machine.refrigerant and signal.quantity == "pressure":
        saturation = curve(machine.refrigerant)
        return saturation.lowest_kpa, saturation.highest_kpa, math.nan
    can_die = signal.quantity == "temperature" and signal.name not in _CAN_BE_THAT_COLD
    return signal.low, signal.high, _ZERO_FAHRENHEIT if can_die else math.nan
