"""The one path from rows to steady running: time, quality, then each scope's gate."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from chillwatch.core.intake.quality import CODE, REASONS, Codes, Holds, Quality
from chillwatch.core.intake.running import DOUBTS, Gate, Running
from chillwatch.core.machine.description import CHILLED, LOADS, Machine
from chillwatch.core.machine.scope import Readings, Scope
from chillwatch.core.machine.signals import signal_named
from chillwatch.core.rows import Rows, Sample
from chillwatch.core.series import HOUR, Flags, Floats, fading, previous

OLDEST_SECONDS = 300.0  # an older reading may be of another operating point
_SLOW_SIGNALS = ("outdoor_air_temp", "wet_bulb_temp", "chilled_water_setpoint", "running")
_SHORTEST_GAP_SECONDS, _GAP_INTERVALS, _USUAL_OF = 600.0, 2.5, 4
_DOUBT_SECONDS, _DOUBTED_SHARE = 2 * HOUR, 0.6  # of recent running


class IntakeMemory(Struct):
    holds: Holds = field(default_factory=Holds)
    usual_loads: dict[str, list[float]] = {}  # by scope and measure of load; see `Gate`
    doubts: tuple[float, float, float] = (0, 0, 0)
    clock: float = 0.0  # all the time that has been seen, across restarts


class Taken(NamedTuple):
    """A block, as the later stages see it."""

    rows: Rows
    codes: Codes
    values: Readings  # the good ones that are recent, corrected
    elapsed: Floats  # since the previous row
    seconds: Floats  # the time that a row stands for: none after a gap
    clock: Floats
    scopes: list[Running]


class Intake:
    def __init__(
        self,
        machine: Machine,
        scopes: Sequence[Scope],
        memory: IntakeMemory,
        sinkless: Sequence[str] = (),
    ) -> None:
        """The scopes named in `sinkless` have a baseline that was made without a sink."""
        self._names, self._memory = machine.signals, memory
        self.quality = Quality(machine, memory.holds)
        self._gates = [
            Gate(
                scope,
                memory.usual_loads.setdefault(f"{scope.name} {scope.load}", [0.0, 0.0]),
                "sink" in scope.signal_for and scope.name not in sinkless,
            )
            for scope in scopes
        ]
        self._monotonic = np.inf
        self._intervals = np.full(_USUAL_OF, HOUR)
        # Each reading's witness is its circuit's load. A load's is the chilled water's delta-T.
        owners = [scope.name for scope in scopes]
        signals = [signal_named(name) for name in machine.signals]
        self._owners = [owners.index(s.circuit) if s.circuit in owners else 0 for s in signals]
        self._are_loads = np.array([signal.name in LOADS[:2] for signal in signals], bool)

    def screen(self, sample: Sample) -> tuple[dict[str, float | None], dict[str, str]]:
        """One poll's values without those that it shows to be untrue, and a reason for each."""
        names = self._names
        row = np.array([[sample.values.get(name, np.nan) for name in names]])
        codes = self.quality.screen(row)
        if not np.count_nonzero(codes):
            return dict(sample.values), {}
        given = {name: "not_a_number" for name, value in sample.values.items() if value != value}
        reasons = reasons_of(names, codes[0], given | sample.reasons)
        return {name: None if name in reasons else sample.values[name] for name in names}, reasons

    def take(self, rows: Rows, errors: Mapping[str, float]) -> Taken:
        """`errors` are those of sensors that an operator has accepted; see `corrected`."""
        elapsed, seconds = self._time(rows.monotonic)
        codes = self.quality.refuse(rows.values)
        good = np.where(codes, np.nan, rows.values)
        for row, ages in rows.ages.items():
            for name, age in ages.items():
                column = self._names.index(name)
                if age > OLDEST_SECONDS and _must_be_fresh(name) and not codes[row, column]:
                    codes[row, column] = CODE["too_old"]
        values, readings = self._read(rows, codes, errors)
        frozen, stale = self.quality.frozen(good, seconds, *self._witnesses(readings, good.shape))
        if frozen.any():
            codes[frozen] = CODE["frozen"]
            values, readings = self._read(rows, codes, errors)
        pairs = zip(self._gates, readings, strict=True)
        scopes = [gate.take(own, seconds, elapsed, stale) for gate, own in pairs]
        if scopes:
            self._doubt(scopes[0], seconds, codes)
        clock = self._memory.clock + np.cumsum(elapsed)
        self._memory.clock = float(clock[-1])
        return Taken(rows, codes, values, elapsed, seconds, clock, scopes)

    def _time(self, monotonic: Floats) -> tuple[Floats, Floats]:
        elapsed = np.maximum(monotonic - previous(monotonic, self._monotonic), 0.0)
        intervals = np.append(self._intervals, np.where(elapsed, np.minimum(elapsed, HOUR), HOUR))
        usual = np.convolve(intervals[:-1], np.ones(_USUAL_OF), "valid") / _USUAL_OF
        self._monotonic, self._intervals = float(monotonic[-1]), intervals[-_USUAL_OF:].copy()
        gap = elapsed > np.maximum(_SHORTEST_GAP_SECONDS, _GAP_INTERVALS * usual)
        return elapsed, np.where(gap, 0.0, elapsed)

    def _read(
        self, rows: Rows, codes: Codes, errors: Mapping[str, float]
    ) -> tuple[Readings, list[Readings]]:
        columns = np.where(codes, np.nan, rows.values).T.copy()
        values = corrected(
            Readings(dict(zip(self._names, columns, strict=True)), len(rows)), errors
        )
        return values, [gate.scope.read(values) for gate in self._gates]

    def _witnesses(self, readings: list[Readings], shape: tuple[int, ...]) -> tuple[Flags, Floats]:
        if not readings:
            return np.zeros(shape[0], bool), np.full(shape, np.nan)
        pairs = zip(self._gates, readings, strict=True)
        loads = np.column_stack([np.where(g.stopped(r)[0], np.nan, r["load"]) for g, r in pairs])
        own = loads[:, self._owners]
        delta = readings[0][CHILLED[0]] - readings[0][CHILLED[1]]
        return loads[:, 0] > 0, np.where(self._are_loads, delta[:, None] + 0 * own, own)

    def _doubt(self, whole: Running, seconds: Floats, codes: Codes) -> None:
        """Mark the readings that the others have contradicted for hours of running."""
        steps, before = seconds * whole.running / _DOUBT_SECONDS, np.array(self._memory.doubts)
        shares = fading(whole.doubts.astype(float), steps, before)
        self._memory.doubts = tuple(shares[-1].tolist())
        for (reason, readings), rows in zip(DOUBTS, (shares > _DOUBTED_SHARE).T, strict=True):
            for name in self._gates[0].scope.signals_of(readings) if rows.any() else ():
                column = codes[:, self._names.index(name)]
                column[rows & (column == 0)] = CODE[reason]


def reasons_of(signals: Sequence[str], codes: Codes, given: Mapping[str, str]) -> dict[str, str]:
    """For one row. `given` has its source's reasons for the readings that it lacks."""
    pairs = zip(signals, codes.tolist(), strict=True)
    return {name: given.get(name) or REASONS[code] for name, code in pairs if code}


def _must_be_fresh(name: str) -> bool:
    signal = signal_named(name)
    return signal.name not in _SLOW_SIGNALS and signal.quantity != "extra"


def corrected(values: Readings, errors: Mapping[str, float]) -> Readings:
    """With these sensors' errors taken out: kelvin for a temperature, and else percent."""
    result = Readings(values, len(values.absent))
    for name in errors.keys() & values.keys():
        additive = signal_named(name).quantity in ("temperature", "difference")
        error = errors[name]
        result[name] = values[name] - error if additive else values[name] * np.exp(-error / 100)
    return result
