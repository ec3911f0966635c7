"""What the production monitor makes of one whole run, from a cold start."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache
from math import inf, nextafter
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

import numpy as np

from chillwatch.core.alarms.watch import STATUS
from chillwatch.core.baseline.stored import Baseline
from chillwatch.core.energy.days import total
from chillwatch.core.machine.description import Machine
from chillwatch.core.monitor import Monitor
from chillwatch.core.records import AlarmEvent, Day, rfc3339
from chillwatch.model.bundle import load_bundle
from chillwatch.store.reader import unix_time
from chillwatch_tools.judge import CHILLER, replay
from chillwatch_tools.training.runs import Run

T = TypeVar("T")
HOUR, DAY = 3600.0, 86400.0

model_in = cache(load_bundle)


class Moment(NamedTuple):
    wall: float
    running_hours: float
    event: AlarmEvent

    def line(self) -> str:
        event = self.event
        candidates = (f"{each.fault} {each.probability:.2f}" for each in event.candidates[:3])
        parts = (
            event.circuit,
            event.fault or event.cause,
            " ".join(event.signals[:2]),
            *candidates,
        )
        return f"  {event.time[:13]}  {event.kind} {event.state}: {', '.join(filter(None, parts))}"


@dataclass(frozen=True)
class Outcome:
    name: str
    condition: str
    level: int
    moments: list[Moment] = field(default_factory=list)
    days: list[Day] = field(default_factory=list)

    def raised(self, *kinds: str) -> list[AlarmEvent]:
        return [e for *_, e in self.moments if e.state == "raised" and e.kind in kinds]

    @property
    def faults(self) -> set[str]:
        return {event.fault for *_, event in self.moments if event.fault}

    @property
    def alarmed(self) -> bool:
        return bool(self.raised("fault", "uncertainty"))

    @property
    def wrong(self) -> bool:
        return bool(self.faults - {self.condition})

    @property
    def named(self) -> bool:
        return self.faults == {self.condition}

    @property
    def listed(self) -> bool:
        events = self.raised("fault", "uncertainty")
        return any(c.fault == self.condition for event in events for c in event.candidates[:3])

    @property
    def problems(self) -> int:
        """A change that is then named is one problem, though it has two alarms."""
        return len({event.episode for event in self.raised("fault", "uncertainty")})

    @property
    def assessed_share(self) -> float:
        whole = total(self.days)
        return whole.assessed_hours / (whole.running_hours or inf)

    def months(self) -> list[float]:
        """The excess power in percent, of each that was assessed for two days or more."""
        totals = map(total, grouped(self.days, lambda day: day.date[:7]))
        return [
            m.excess_percent
            for m in totals
            if m.excess_percent is not None and m.assessed_hours >= 48
        ]

    @property
    def hours(self) -> float:
        """Running time to the first fault alarm."""
        return next(moment.running_hours for moment in self.moments if moment.event.fault)


class Replay:
    """A monitor part of the way through a log."""

    def __init__(self, machine: Machine, bundle: Path, baseline: Baseline | None) -> None:
        self._model = model_in(bundle)
        self._monitor = Monitor(CHILLER, machine, self._model, baseline)
        self._moments: list[Moment] = []
        self._days: dict[str, Day] = {}
        self._running_hours, self._wall = 0.0, -inf

    def fork(self) -> Self:
        """Logs that differ only from some date on need their common start replayed only once."""
        return deepcopy(self, {id(self._model): self._model})

    def play(self, run: Run, until: float = inf) -> Outcome:
        """Go on with the rows that are still to come, and return all that there has been."""
        for rows, judged in replay(
            self._monitor, between(run, nextafter(self._wall, inf), until).blocks()
        ):
            steps = np.diff(rows.wall, prepend=rows.wall[0] if self._wall == -inf else self._wall)
            hours = (
                self._running_hours + np.cumsum(steps * (judged.statuses != STATUS["off"])) / HOUR
            )
            self._wall, self._running_hours = float(rows.wall[-1]), float(hours[-1])
            for event in judged.events:
                row = int(np.abs(rows.wall - unix_time(event.time)).argmin())
                self._moments.append(Moment(float(rows.wall[row]), float(hours[row]), event))
            self._days |= {day.date: day for day in judged.days}
        return Outcome(
            run.name, run.condition, run.level, list(self._moments), list(self._days.values())
        )


def outcome_of(run: Run, bundle: Path, baseline: Baseline | None) -> Outcome:
    return Replay(run.machine, bundle, baseline).play(run)


def between(run: Run, start: float, end: float) -> Run:
    rows = slice(*np.searchsorted(run.times, (start, end)))
    return replace(run, times=run.times[rows], values=run.values[rows])


def date(wall: float) -> str:
    return rfc3339(wall)[:10]


def tally(flags: Iterable[object]) -> str:
    results = [bool(flag) for flag in flags]
    return f"{sum(results)} of {len(results)}"


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
