"""One replay of a building's log, with a chosen baseline and perhaps an added change."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path

from chillwatch.core.errors import InputError
from chillwatch.core.learning import fit_baseline
from chillwatch.core.records import AlarmEvent
from chillwatch_tools.evaluate.added import Change
from chillwatch_tools.evaluate.buildings import Building
from chillwatch_tools.evaluate.outcome import DAY, Moment, Outcome, between, date, outcome_of
from chillwatch_tools.evaluate.workers import Workers
from chillwatch_tools.network.runs import Run

Period = tuple[float, float]


@dataclass(frozen=True)
class Trial:
    building: Building
    period: Period | None  # of the baseline; with none, the monitor learns by itself
    until: float = inf
    change: Change | None = None
    onset: float = -inf

    @property
    def control(self) -> "Trial":
        return Trial(self.building, self.period) if self.change else self

    def edited(self) -> Run:
        run = self.building.run
        return between(
            self.change.added_to(run, self.onset) if self.change else run, -inf, self.until
        )

    def __str__(self) -> str:
        baseline = "baseline {} to {}".format(*map(date, self.period)) if self.period else "unaided"
        change = f"{self.change.name} from {date(self.onset)}" if self.change else "unedited"
        return f"{self.building.run.name}; {change}; {baseline}"


@dataclass(frozen=True)
class Result:
    trial: Trial
    outcome: Outcome
    control: Outcome  # the same replay without the change

    @property
    def moments(self) -> list[Moment]:
        """What was raised or updated from the onset on."""
        told = (m for m in self.outcome.moments if m.event.state in ("raised", "updated"))
        return [moment for moment in told if moment.wall >= self.trial.onset]

    @property
    def news(self) -> list[Moment]:
        """Of those, what the unedited log does not bring by itself."""
        known = {_gist(moment.event) for moment in self.control.moments}
        return [moment for moment in self.moments if _gist(moment.event) not in known]

    @property
    def alarms(self) -> list[AlarmEvent]:
        """Raised from the onset on, but for the true ones on the log's own bad sensors."""
        bad = {
            _gist(event)
            for event in self.control.raised("data")
            if event.signals and set(event.signals) <= set(self.trial.building.bad_sensors)
        }
        raised = (moment.event for moment in self.moments if moment.event.state == "raised")
        return [event for event in raised if _gist(event) not in bad]

    @property
    def faults(self) -> set[str]:
        return {moment.event.fault for moment in self.moments if moment.event.fault}

    @property
    def wrong(self) -> bool:
        return bool(self.faults - {self.outcome.condition})

    @property
    def days_to_notice(self) -> float:
        return self._days_to(self.news)

    @property
    def days_to_name(self) -> float:
        return self._days_to([m for m in self.news if m.event.fault == self.outcome.condition])

    def _days_to(self, moments: Sequence[Moment]) -> float:
        return (moments[0].wall - self.trial.onset) / DAY if moments else inf


def _gist(event: AlarmEvent) -> tuple[object, ...]:
    """An update is the same news whenever it comes, unless it blames something else."""
    return event.state == "raised" and event.time, event.kind, event.fault, event.signals[:1]


def replay(trial: Trial, bundle: Path) -> Outcome | None:
    """None if the period holds too little running for a baseline."""
    run, baseline = trial.building.run, None
    if trial.period:
        try:
            baseline = fit_baseline(run.machine, [between(run, *trial.period).samples()])
        except InputError:
            return None
    return outcome_of(trial.edited(), bundle, baseline)


def results_of(trials: Sequence[Trial], bundle: Path, workers: Workers) -> list[Result]:
    needed = list(dict.fromkeys([*(trial.control for trial in trials), *trials]))
    replayed = workers.map("buildings", replay, [(trial, bundle) for trial in needed])
    outcomes = dict(zip(needed, replayed, strict=True))
    return [
        Result(trial, outcome, control)
        for trial in trials
        if (outcome := outcomes[trial]) and (control := outcomes[trial.control])
    ]
