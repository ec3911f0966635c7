"""Simulated cases that a baseline is apt to get wrong, each from four starting dates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import NamedTuple

import numpy as np

from chillwatch.core.machine.description import CHILLED
from chillwatch.core.machine.signals import SensorSet
from chillwatch.core.series import DAY, HOUR, Floats
from chillwatch_tools.evaluate import added
from chillwatch_tools.evaluate.outcome import Outcome, date, grouped, outcome_of, tally
from chillwatch_tools.markdown import table
from chillwatch_tools.physics import Conditions
from chillwatch_tools.physics.site import MIDSUMMER, wander
from chillwatch_tools.simulate.scenario import Scenario
from chillwatch_tools.training.runs import Run
from chillwatch_tools.workers import Workers

_ONSET_DAYS = 30
_SENSORS: tuple[SensorSet, ...] = ("full", "panel")


@dataclass(frozen=True, kw_only=True)
class Seasonal(Scenario):
    """The default chiller, with seasons of 6 K either way at the tower and 25 points of load."""

    setpoint_rise: float = 0.0  # K, from the onset
    setpoint_swing: float = 0.0  # K, by which it is warmer in midwinter

    def _conditions(self, times: Floats, wandering: Floats) -> Conditions:
        usual = super()._conditions(times, wandering)
        season = np.cos(2 * np.pi * (times - MIDSUMMER) / DAY / 365.25)
        setpoint = usual.setpoint + self.setpoint_rise * (times >= self.start + self.onset)
        if self.setpoint_swing:
            setpoint += self.setpoint_swing * (1 - season) / 2 - 3
        return replace(
            usual,
            load=np.clip(usual.load - 0.07 + 0.2 * season, 0.2, 1.05),
            condenser_entering=np.maximum(usual.condenser_entering + 4 * season, setpoint + 4),
            setpoint=setpoint,
        )


def _more_power(share: float, days: float = 0.0) -> Callable[[Run, Floats], None]:
    def edit(run: Run, since: Floats) -> None:
        added.column(run, "power")[:] *= 1 + share * np.clip(since / (days or 1e-9), 0, 1)

    return edit


def _wandering_return(run: Run, since: Floats) -> None:
    waves = wander(run.times, np.array([1.1, 4.3, 17.0]), np.array([[0.5], [2.0], [4.0]]))[0]
    added.column(run, CHILLED[0])[:] += (since > 0) * np.clip(10 + 5 * waves, 1, 22)


class Story(NamedTuple):
    scenario: Seasonal
    days: float
    edit: Callable[[Run, Floats], None] | None = None  # given the days since the onset
    counted: bool = False  # the power that it adds is to be counted


_SOON = Seasonal(onset=_ONSET_DAYS * DAY, interval=HOUR, severity=75)
_RAISED = replace(_SOON, setpoint_rise=3)
STORIES = {
    "Healthy, through a year's seasons": Story(_SOON, 365),
    "Healthy, with leaving water from 4 to 19 degC": Story(replace(_SOON, setpoint_swing=15), 365),
    "Healthy, with a 3 K setpoint rise": Story(_RAISED, 75),
    "10% more power, with a 3 K setpoint rise": Story(_RAISED, 60, _more_power(0.1), True),
    "10% more power, five months after learning": Story(
        replace(_SOON, onset=166 * DAY), 196, _more_power(0.1), True
    ),
    "10% more power, grown over 180 days": Story(_SOON, 240, _more_power(0.1, 180), True),
    "A steady 4% more power, for three months": Story(_SOON, 120, _more_power(0.04), True),
    "Fouling, with a 3 K setpoint rise": Story(replace(_RAISED, fault="condenser_fouling"), 60),
    "A leak, with a 3 K setpoint rise": Story(replace(_RAISED, fault="refrigerant_leak"), 60),
    "A return thermometer that wanders above the condenser water": Story(
        _SOON, 120, _wandering_return
    ),
    "A leak on a machine that draws under 1 kW": Story(
        replace(_SOON, capacity_kw=3, fault="refrigerant_leak"), 45
    ),
}


class Played(NamedTuple):
    story: str
    outcome: Outcome
    onset: float
    counted: float | None  # the excess that is reported, over the energy that was added

    @property
    def days_to_tell(self) -> float:
        told = (
            m.wall for m in self.outcome.moments if m.event.kind != "data" and m.wall >= self.onset
        )
        return (next(told, inf) - self.onset) / DAY


def play(name: str, quarter: int, sensors: SensorSet, bundle: Path) -> Played:
    story = STORIES[name]
    scenario = replace(
        story.scenario, start=MIDSUMMER + 91 * quarter * DAY, seed=quarter, sensors=sensors
    )
    times, values = scenario.arrays(story.days * DAY)
    title, onset = (
        f"{name}; from {date(scenario.start)}; {sensors}",
        scenario.start + scenario.onset,
    )
    run = Run(title, scenario.fault or "healthy", 0, "test", scenario.machine, times, values)
    kwh = added.column(run, "power").sum()
    if story.edit:
        story.edit(run, (times - onset) / DAY)
    outcome = outcome_of(run, bundle, None)
    reported = sum(day.excess_kwh or 0 for day in outcome.days if day.date >= date(onset))
    counted = reported / (added.column(run, "power").sum() - kwh) if story.counted else None
    return Played(name, outcome, onset, counted)


def score(bundle: Path, quick: bool, workers: Workers) -> list[Played]:
    settings = [(quarter, sensors) for quarter in range(4) for sensors in _SENSORS][
        :: 5 if quick else 1
    ]
    return workers.map(
        "hard cases", play, [(name, *each, bundle) for name in STORIES for each in settings]
    )


def _row(plays: Sequence[Played]) -> dict[str, str]:
    outcomes, told = [each.outcome for each in plays], [each.days_to_tell for each in plays]
    shares = [each.counted for each in plays if each.counted is not None]
    story, months = STORIES[plays[0].story], [m for each in outcomes for m in each.months()]
    healthy = not (story.edit or story.scenario.fault)
    return {
        "Case": plays[0].story,
        "Alarmed": tally(each.alarmed for each in outcomes),
        "Most problems raised": str(max(each.problems for each in outcomes)),
        "Faults named": ", ".join(
            f"{fault} {sum(fault in each.faults for each in outcomes)}"
            for fault in sorted({fault for each in outcomes for fault in each.faults})
        )
        or "none",
        "Days until told, at worst": "-" if healthy or max(told) == inf else f"{max(told):.1f}",
        "Share counted": f"{min(shares):.0%} to {max(shares):.0%}" if shares else "-",
        "Least assessed": f"{min(each.assessed_share for each in outcomes):.0%}",
        "Months within 2%": tally(abs(each) <= 2 for each in months) if healthy else "-",
    }


def scores_table(plays: Sequence[Played]) -> str:
    rows = [_row(group) for group in grouped(plays, lambda each: each.story)]
    return table(list(rows[0]), [list(row.values()) for row in rows])


def cases(plays: Sequence[Played]) -> Iterator[str]:
    for each in plays:
        yield each.outcome.name
        yield from (moment.line() for moment in each.outcome.moments)
