"""What is wrong with a chiller whatever its baseline says. Each finding is told once."""

import math
from collections.abc import Iterator

from msgspec import Struct

from chillwatch.core.alarms.messages import Detail
from chillwatch.core.intake.features import FEATURES, INDEX, STANDSTILL
from chillwatch.core.intake.intake import Gate
from chillwatch.core.intake.quality import DAY
from chillwatch.core.machine.description import CHILLED
from chillwatch.core.machine.scope import Scope
from chillwatch.core.machine.signals import signal_named
from chillwatch.core.spells import MEASURED, Spell

# After these, the baseline tells a change better than a fixed limit does.
_FIRST_DAYS, _FIRST_STOPS = 2, 6
_LEAST_STOPS = 2
_OFFSET_K = 1.5
_NEGATIVE_K = -0.3
_HIGHEST_K = {"evaporator_approach": 9.0, "condenser_approach": 6.0, "condenser_split": 28.0}
_SETPOINT_K = 1.5
_MOST_STARTS, _MOST_SCROLL_STARTS = 20, 60  # a day

# What is wrong, what to check, and the signals concerned.
_Complaint = tuple[str, str, list[str]]


class Checks(Struct):
    """Looks at a day of steady running at a time, and at the last few stops."""

    sums: dict[str, tuple[float, float]] = {}  # seconds, and the time integral
    means: dict[str, float] = {}  # of the last whole day that had them
    seconds: float = 0.0
    days: int = 0
    offsets: list[float] = []
    stops: int = 0
    starts: int = 0
    clock: float = 0.0
    daily_starts: int = 0
    told: set[str] = set()

    def count_starts(self, started: bool, elapsed: float) -> bool:
        """Returns whether there is something new to look at, as `add` does."""
        self.starts += started
        self.clock += elapsed
        if self.clock < DAY:
            return False
        self.daily_starts, self.starts, self.clock = round(self.starts * DAY / self.clock), 0, 0.0
        return True

    def add(self, spell: Spell, gate: Gate) -> bool:
        if spell.standing:
            if gate.scope.has_water and math.isfinite(offset := float(spell.row[1])):
                self.offsets, self.stops = [*self.offsets[-2:], offset], self.stops + 1
            return True
        seconds, measured, get = spell.seconds, spell.row[MEASURED], gate.readings.get
        values = {name: float(measured[INDEX[name]]) for name in _HIGHEST_K}
        values["miss"] = get(CHILLED[1], math.nan) - get("chilled_water_setpoint", math.nan)
        for name, value in values.items():
            if value == value:
                held, total = self.sums.get(name, (0.0, 0.0))
                self.sums[name] = held + seconds, total + value * seconds
        self.seconds += seconds
        if self.seconds < DAY:
            return False
        self.means |= {n: total / held for n, (held, total) in self.sums.items() if held > DAY / 2}
        self.sums, self.seconds, self.days = {}, 0.0, self.days + 1
        return True

    def review(self, scope: Scope) -> Iterator[tuple[str, bool, Detail | None]]:
        """For each check: its cause, whether it may be raised now, and what it finds."""
        early = self.days <= _FIRST_DAYS
        for name, may_raise, complaints in (
            ("offset", early or 0 < self.stops <= _FIRST_STOPS, self._offsets(scope)),
            ("approach", early, self._high_approaches(scope)),
            ("cycling", True, self._cycling(scope)),
            ("setpoint", True, self._setpoint(scope)),
        ):
            cause, detail = f"check:{name}", None
            if found := list(complaints):
                names = (signal_named(each).name for *_, signals in found for each in signals)
                summary = ", and ".join(what for what, *_ in found)
                detail = Detail(
                    kind="data",
                    cause=cause,
                    circuit=scope.name or None,
                    summary=summary[0].upper() + summary[1:],
                    advice=found[0][1],
                    signals=tuple(dict.fromkeys(names)),
                )
            yield cause, may_raise and cause not in self.told, detail

    def _offsets(self, scope: Scope) -> Iterator[_Complaint]:
        advice = "these sensors against a reference thermometer; changes are still watched"
        least = min(self.offsets, key=abs, default=0.0)
        if len(self.offsets) >= _LEAST_STOPS and abs(least) > _OFFSET_K:
            what = f"entering and leaving chilled water read {abs(least):.1f} K apart at standstill"
            yield what, advice, scope.signals_of(STANDSTILL[0])
        for name in _HIGHEST_K:
            if (mean := self.means.get(name, 0.0)) < _NEGATIVE_K:
                feature = FEATURES[INDEX[name]]
                what = f"the {feature.label} reads {mean:.1f} K, and cannot be negative"
                yield what, advice, scope.signals_of(feature)

    def _high_approaches(self, scope: Scope) -> Iterator[_Complaint]:
        for name, highest in _HIGHEST_K.items():
            if (mean := self.means.get(name, 0.0)) > highest:
                feature = FEATURES[INDEX[name]]
                what = f"the {feature.label} is {mean:.1f} K, far above any healthy chiller's"
                advice = "its sensors and the refrigerant, then the tubes and the charge"
                yield (
                    what,
                    f"{advice}; a baseline learned now takes it as healthy",
                    scope.signals_of(feature),
                )

    def _cycling(self, scope: Scope) -> Iterator[_Complaint]:
        most = _MOST_SCROLL_STARTS if scope.machine.compressor == "scroll" else _MOST_STARTS
        if scope.has_water and self.daily_starts > most:
            advice = "the load, the water volume of the loop, and the dead band"
            yield f"it is short cycling: {self.daily_starts} starts in a day", advice, []

    def _setpoint(self, scope: Scope) -> Iterator[_Complaint]:
        if scope.has_water and abs(miss := self.means.get("miss", 0.0)) > _SETPOINT_K:
            what = f"leaving chilled water has missed its setpoint by {miss:+.1f} K for a day"
            advice = "demand limits and the load, then the charge and the leaving sensor"
            yield what, advice, [CHILLED[1]]
