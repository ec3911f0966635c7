"""What is wrong with a chiller whatever its baseline says."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from chillwatch.core.intake.features import FEATURES, INDEX
from chillwatch.core.intake.intake import Taken
from chillwatch.core.intake.running import Running
from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER
from chillwatch.core.machine.scope import Scope
from chillwatch.core.series import DAY, HOUR, Acts, ticks

# After these, the baseline tells a change better than a fixed limit does.
_FIRST_DAYS, _FIRST_STOPS = 2, 6
_LEAST_STOPS, _STOP_SECONDS = 2, 4 * HOUR  # of standstill
_OFFSET_K = 1.5
_NEGATIVE_K = -0.3
_HIGHEST_K = {"evaporator_approach": 9.0, "condenser_approach": 6.0, "condenser_split": 28.0}
_SETPOINT_K = 1.5
_MOST_STARTS, _MOST_SCROLL_STARTS = 20, 60  # a day
# One that is back within the first must stay away for the second, or it would come and go weekly.
_RELAPSE_DAYS, _QUIET_DAYS = 30, 14
_SIGNALS = {name: FEATURES[INDEX[name]].signals for name in _HIGHEST_K}
_SIGNALS |= {"miss": (CHILLED[1], "chilled_water_setpoint"), "offset": CHILLED}
_MEANS = tuple(_SIGNALS)


class Complaint(NamedTuple):
    what: str
    advice: str
    signals: list[str]


class Checks(Struct):
    """Looks at a day of steady running at a time, and at the last few stops."""

    sums: dict[str, tuple[float, float]] = {}  # seconds, and the time integral
    means: dict[str, float] = {}  # of the last whole day that had them
    seconds: float = 0.0  # of steady running
    stood: float = 0.0
    days: int = 0
    offsets: list[float] = []
    stops: int = 0
    starts: int = 0
    daily_starts: int = 0
    told: set[str] = set()
    relapsed: set[str] = set()
    quiet_days: dict[str, int] = {}  # since each of those last showed

    def follow(self, scope: Scope, taken: Taken, running: Running) -> Acts:
        """Yields each row at which there is something new for `review`."""
        readings, steady, stood = running.readings, running.steady, running.standstill
        pairs = _SIGNALS.values()
        # The evaporator's approach has its signals the other way round.
        values = np.column_stack([readings[a] - readings[b] for a, b in pairs]) * [-1, 1, 1, 1, 1]
        values[:, 2] *= np.nan if CONDENSER_WATER[1] in scope.signal_for else 1
        counted = np.column_stack([*[steady] * 4, stood & scope.has_water]) & ~np.isnan(values)
        seconds = counted * taken.seconds[:, None]
        amounts = np.stack([seconds, np.where(counted, values, 0) * seconds], axis=2)
        run_clock = self.seconds + np.cumsum(taken.seconds * steady)
        stop_clock = self.stood + np.cumsum(seconds[:, -1])
        day, stop = (
            ticks(run_clock, self.seconds, DAY),
            ticks(stop_clock, self.stood, _STOP_SECONDS),
        )
        midnight = ticks(taken.clock, taken.clock[0] - taken.elapsed[0], DAY)
        self.seconds, self.stood, start = float(run_clock[-1]), float(stop_clock[-1]), 0
        for row in (*np.flatnonzero(day | stop | midnight).tolist(), None):
            rows = slice(start, None if row is None else row + 1)
            for name, (held, total) in zip(_MEANS, amounts[rows].sum(axis=0).tolist(), strict=True):
                before = self.sums.get(name, (0.0, 0.0))
                self.sums[name] = before[0] + held, before[1] + total
            self.starts += int(running.started[rows].sum())
            if row is not None:
                self._close(bool(day[row]), bool(stop[row]), bool(midnight[row]))
                yield row
                start = row + 1

    def _close(self, day: bool, stop: bool, midnight: bool) -> None:
        if day:
            sums = {name: self.sums.pop(name) for name in _MEANS[:-1]}
            self.means |= {n: total / held for n, (held, total) in sums.items() if held > DAY / 2}
            self.days += 1
        if stop:
            held, total = self.sums.pop("offset")
            self.offsets, self.stops = [*self.offsets[-2:], total / held], self.stops + 1
        if midnight:
            self.daily_starts, self.starts = self.starts, 0
            self.quiet_days = {cause: self.quiet_days.get(cause, 0) + 1 for cause in self.told}
            self.told = {cause for cause, days in self.quiet_days.items() if days <= _RELAPSE_DAYS}
            self.relapsed &= self.told

    def review(self, scope: Scope) -> Iterator[tuple[str, list[Complaint]]]:
        """Each check that is news or is over: its cause, and what it finds."""
        early = self.days <= _FIRST_DAYS
        for name, signals in _SIGNALS.items():  # what is not known for good is not held against it
            if not scope.signal_for.keys() >= set(signals) or scope.unplaced & set(signals):
                self.means.pop(name, None)
        for name, may_raise, complaints in (
            ("offset", early or 0 < self.stops <= _FIRST_STOPS, self._offsets(scope)),
            ("approach", early, self._high_approaches(scope)),
            ("cycling", True, self._cycling(scope)),
            ("setpoint", True, self._setpoint(scope)),
        ):
            cause = f"check:{name}"
            if found := list(complaints):
                self.quiet_days.pop(cause, None)
                if may_raise or cause in self.told:
                    yield cause, found
            elif cause not in self.relapsed or self.quiet_days.get(cause, 0) >= _QUIET_DAYS:
                yield cause, []

    def raised(self, cause: str) -> None:
        (self.relapsed if cause in self.told else self.told).add(cause)

    def _offsets(self, scope: Scope) -> Iterator[Complaint]:
        advice = "these sensors against a reference thermometer; changes are still watched"
        least = min(self.offsets, key=abs, default=0.0)
        if len(self.offsets) >= _LEAST_STOPS and abs(least) > _OFFSET_K:
            what = f"entering and leaving chilled water read {abs(least):.1f} K apart at standstill"
            yield Complaint(what, advice, scope.signals_of(CHILLED))
        for name in _HIGHEST_K:
            if (mean := self.means.get(name, 0.0)) < _NEGATIVE_K:
                feature = FEATURES[INDEX[name]]
                what = f"the {feature.label} reads {mean:.1f} K, and cannot be negative"
                yield Complaint(what, advice, scope.signals_of(feature.signals))

    def _high_approaches(self, scope: Scope) -> Iterator[Complaint]:
        for name, highest in _HIGHEST_K.items():
            if (mean := self.means.get(name, 0.0)) > highest:
                feature = FEATURES[INDEX[name]]
                yield Complaint(
                    f"the {feature.label} is {mean:.1f} K, far above any healthy chiller's",
                    "its sensors and the refrigerant, then the tubes and the charge; a baseline "
                    "learned now takes it as healthy",
                    scope.signals_of(feature.signals),
                )

    def _cycling(self, scope: Scope) -> Iterator[Complaint]:
        most = _MOST_SCROLL_STARTS if scope.machine.compressor == "scroll" else _MOST_STARTS
        if scope.has_water and self.daily_starts > most:
            advice = "the load, the water volume of the loop, and the dead band"
            yield Complaint(f"it is short cycling: {self.daily_starts} starts in a day", advice, [])

    def _setpoint(self, scope: Scope) -> Iterator[Complaint]:
        if scope.has_water and abs(miss := self.means.get("miss", 0.0)) > _SETPOINT_K:
            what = f"leaving chilled water has missed its setpoint by {miss:+.1f} K for a day"
            advice = "demand limits and the load, then the charge and the leaving sensor"
            yield Complaint(what, advice, [CHILLED[1]])
