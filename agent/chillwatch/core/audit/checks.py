"""What is wrong with a chiller whatever its baseline says: as alarms, and for findings."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from chillwatch.core.audit.hours import DIFFERENCES, Closed
from chillwatch.core.intake.features import FEATURES, INDEX
from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER, Machine
from chillwatch.core.machine.scope import Scope
from chillwatch.core.machine.signals import in_circuit
from chillwatch.core.series import DAY, HOUR, Acts, previous, ticks

# After these, the baseline tells a change better than a fixed limit does.
_FIRST_DAYS, _FIRST_STOPS = 2, 6
_LEAST_STOPS, STOP_SECONDS = 2, 4 * HOUR  # of standstill
_OFFSET_K = 1.5
_NEGATIVE_K = -0.3
_HIGHEST_K = {"evaporator_approach": 9.0, "condenser_approach": 6.0, "condenser_split": 28.0}
_SETPOINT_K = 1.5
_MOST_STARTS, _MOST_SCROLL_STARTS = 20, 60  # a day
# One that is back within the first must stay away for the second, or it would come and go weekly.
_RELAPSE_DAYS, _QUIET_DAYS = 30, 14
_MEANS = (*DIFFERENCES, "offset")
CYCLING_ADVICE = "the load, the water volume of the loop, and the dead band"


class Complaint(NamedTuple):
    what: str
    advice: str
    signals: list[str]
    of: str = ""  # the mean that shows it


def differences_of(scope: Scope) -> list[str]:
    """Those whose size means something. A gauge pressure's does not, without the altitude."""
    return [
        name
        for name, signals in DIFFERENCES.items()
        if scope.signal_for.keys() >= set(signals) and scope.unplaced.isdisjoint(signals)
        if name != "condenser_split" or CONDENSER_WATER[1] not in scope.signal_for
    ]


def most_starts(machine: Machine) -> int:
    return _MOST_SCROLL_STARTS if machine.compressor == "scroll" else _MOST_STARTS


def impossible(scope: Scope, means: Mapping[str, float]) -> Iterator[Complaint]:
    advice = "these sensors against a reference thermometer; changes are still watched"
    if (offset := abs(means.get("offset", 0.0))) > _OFFSET_K:
        what = f"entering and leaving chilled water read {offset:.1f} K apart at standstill"
        yield Complaint(what, advice, scope.signals_of(CHILLED), "offset")
    for name in _HIGHEST_K:
        if (mean := means.get(name, 0.0)) < _NEGATIVE_K:
            feature = FEATURES[INDEX[name]]
            what = f"the {feature.label} reads {mean:.1f} K, and cannot be negative"
            yield Complaint(what, advice, scope.signals_of(feature.signals), name)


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
    date: float = -1.0  # of the last hour, in days since 1970

    def follow(self, scope: Scope, closed: Closed) -> Acts:
        """Yields each row at which there is something new for `review`."""
        own = [in_circuit(scope.name, name) for name in (*_MEANS, "steady")]
        lines = closed.table.rows([*own, "stood", "starts", "hour"])
        values, (steady, stood, starts, hour) = lines[:, :-4], lines[:, -4:].T
        seconds = np.column_stack([*[steady] * len(DIFFERENCES), stood]) * ~np.isnan(values)
        amounts = np.stack([seconds, np.nan_to_num(values) * seconds], axis=2)
        run_clock = self.seconds + np.cumsum(steady)
        stop_clock, date = self.stood + np.cumsum(seconds[:, -1]), (hour + 1) // 24
        day, stop = ticks(run_clock, self.seconds, DAY), ticks(stop_clock, self.stood, STOP_SECONDS)
        midnight, self.date = date != previous(date, self.date), float(date[-1])
        self.seconds, self.stood, start = float(run_clock[-1]), float(stop_clock[-1]), 0
        for at in (*np.flatnonzero(day | stop | midnight).tolist(), None):
            hours = slice(start, None if at is None else at + 1)
            for name, (held, total) in zip(_MEANS, amounts[hours].sum(0).tolist(), strict=True):
                before = self.sums.get(name, (0.0, 0.0))
                self.sums[name] = before[0] + held, before[1] + total
            self.starts += int(starts[hours].sum())
            if at is not None:
                self._close(bool(day[at]), bool(stop[at]), bool(midnight[at]))
                yield int(closed.rows[at])
                start = at + 1

    def _close(self, day: bool, stop: bool, midnight: bool) -> None:
        if day:
            sums = {name: self.sums.pop(name) for name in DIFFERENCES}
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
        early, known = self.days <= _FIRST_DAYS, differences_of(scope)
        self.means = {name: mean for name, mean in self.means.items() if name in known}
        offset = min(self.offsets, key=abs) if len(self.offsets) >= _LEAST_STOPS else 0.0
        misread = impossible(scope, self.means | {"offset": offset})
        for name, may_raise, complaints in (
            ("offset", early or 0 < self.stops <= _FIRST_STOPS, misread),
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
        if scope.has_water and self.daily_starts > most_starts(scope.machine):
            what = f"it is short cycling: {self.daily_starts} starts in a day"
            yield Complaint(what, CYCLING_ADVICE, [])

    def _setpoint(self, scope: Scope) -> Iterator[Complaint]:
        if scope.has_water and abs(miss := self.means.get("miss", 0.0)) > _SETPOINT_K:
            what = f"leaving chilled water has missed its setpoint by {miss:+.1f} K for a day"
            advice = "demand limits and the load, then the charge and the leaving sensor"
            yield Complaint(what, advice, [CHILLED[1]])
