"""One replay of a building's log, with a chosen baseline and perhaps an added change."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path

from chillwatch.core.baseline.from_logs import fit_baseline
from chillwatch.core.diagnosis.coverage import METERS
from chillwatch.core.errors import InputError
from chillwatch.core.intake.features import FEATURES, INDEX
from chillwatch.core.records import AlarmEvent
from chillwatch.store.reader import unix_time
from chillwatch_tools.evaluate.added import Change
from chillwatch_tools.evaluate.buildings import Building
from chillwatch_tools.evaluate.outcome import DAY, Moment, Outcome, Replay, between, date, grouped
from chillwatch_tools.training.runs import Run
from chillwatch_tools.workers import Workers

Period = tuple[float, float]


@dataclass(frozen=True)
class Trial:
    building: Building
    period: Period | None  # of the baseline; with none, the monitor learns by itself
    until: float = inf
    change: Change | None = None
    onset: float = -inf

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

    def is_true_flow_loss(self, event: AlarmEvent) -> bool:
        """It names a flow or leads with one, and the unedited log's meter bears that out."""
        feature = METERS.get(event.fault) if event.fault else event.cause.removeprefix("change:")
        if feature is None or feature not in METERS.values():
            return False
        meter, wall = FEATURES[INDEX[feature]].signals[0], unix_time(event.time)
        return self.trial.building.lost_flow(meter, wall - DAY / 2, wall + DAY / 2)

    @property
    def faults(self) -> set[str]:
        return {moment.event.fault for moment in self.moments if moment.event.fault}

    @property
    def wrong(self) -> bool:
        told = (m.event for m in self.outcome.moments if m.event.state == "raised")
        true = {event.fault for event in told if self.is_true_flow_loss(event)}
        return bool(self.faults - true - {self.outcome.condition})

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


def _replay(trials: Sequence[Trial], bundle: Path) -> list[tuple[Outcome, Outcome]]:
    """For trials of one building and period: each one's outcome and its control's.

    Empty if the period holds too little running for a baseline.
    """
    run, period = trials[0].building.run, trials[0].period
    try:
        baseline = fit_baseline(run.machine, [between(run, *period).blocks()]) if period else None
    except InputError:
        return []
    unedited, outcomes = Replay(run.machine, bundle, baseline), {}
    for trial in sorted(trials, key=lambda trial: trial.onset if trial.change else trial.until):
        if trial.change:
            unedited.play(run, trial.onset)
            outcomes[trial] = unedited.fork().play(trial.edited())
        else:
            outcomes[trial] = unedited.play(run, trial.until)
    control = unedited.play(run, max(trial.until for trial in trials))
    return [(outcomes[trial], control) for trial in trials]


def results_of(trials: Sequence[Trial], bundle: Path, workers: Workers) -> list[Result]:
    groups = grouped(trials, lambda trial: (trial.building, trial.period))
    groups.sort(key=len, reverse=True)  # so that no core is left with a long job at the end
    replayed = workers.map("buildings", _replay, [(group, bundle) for group in groups])
    results = {
        trial: Result(trial, *pair)
        for group, pairs in zip(groups, replayed, strict=True)
        for trial, pair in zip(group, pairs, strict=False)
    }
    return [results[trial] for trial in trials if trial in results]
