"""What the production monitor makes of one whole run, from a cold start."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from chillwatch.core.baseline import Baseline
from chillwatch.core.monitor import Monitor
from chillwatch.core.records import AlarmEvent, Day, rfc3339
from chillwatch.model.bundle import load_bundle
from chillwatch_tools.judge import CHILLER, replay
from chillwatch_tools.network.runs import Run

Floats = NDArray[np.float64]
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
    beliefs: list[dict[str, float]] = field(default_factory=list)  # each finding's, by class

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
    def hours(self) -> float:
        """Running time to the first fault alarm."""
        return next(moment.running_hours for moment in self.moments if moment.event.fault)


def outcome_of(run: Run, bundle: Path, baseline: Baseline | None, beliefs: bool = False) -> Outcome:
    model = model_in(bundle)
    monitor = Monitor(CHILLER, run.machine, model, baseline)
    outcome = Outcome(run.name, run.condition, run.level)
    running, previous, status, days = 0.0, 0.0, "off", {}
    for sample, step in replay(monitor, run.samples()):
        running += (sample.wall - previous) * (status != "off") / HOUR
        previous, status = sample.wall, step.status
        if step.events:
            outcome.moments.extend(Moment(sample.wall, running, event) for event in step.events)
        if step.day:
            days[step.day.date] = step.day
        for finding in step.findings if beliefs else ():
            outcome.beliefs.append(dict(zip(model.classes, finding.probabilities, strict=True)))  # type: ignore[attr-defined, unused-ignore]
    if energy := monitor.assessment(previous).energy:  # type: ignore[attr-defined, unused-ignore]
        days[energy.today.date] = energy.today
    outcome.days.extend(days.values())
    return outcome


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
