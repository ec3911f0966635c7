"""What the production monitor makes of one whole run, from a cold start."""

from dataclasses import dataclass
from typing import NamedTuple

from chillwatch.core.baseline import Baseline
from chillwatch.core.evidence import Finding
from chillwatch.core.model import Model
from chillwatch.core.monitor import Monitor
from chillwatch.core.quality import HOUR
from chillwatch.core.records import AlarmEvent
from chillwatch_tools.judge import CHILLER
from chillwatch_tools.network.runs import Run


class Moment(NamedTuple):
    running_hours: float
    event: AlarmEvent
    finding: Finding | None


@dataclass(frozen=True)
class Outcome:
    run: Run
    moments: list[Moment]
    findings: list[Finding]

    def raised(self, *kinds: str) -> list[AlarmEvent]:
        return [e for _, e, _ in self.moments if e.state == "raised" and e.kind in kinds]

    @property
    def alarmed(self) -> bool:
        return bool(self.raised("fault", "uncertainty"))

    @property
    def wrong(self) -> bool:
        return any(event.fault != self.run.condition for event in self.raised("fault"))

    @property
    def named(self) -> bool:
        return bool(self.raised("fault")) and not self.wrong

    @property
    def listed(self) -> bool:
        events = self.raised("fault", "uncertainty")
        return any(c.fault == self.run.condition for event in events for c in event.candidates[:3])

    @property
    def hours(self) -> float:
        """Running time to the first fault alarm."""
        return next(hours for hours, event, _ in self.moments if event.kind == "fault")


def outcome_of(run: Run, model: Model, baseline: Baseline) -> Outcome:
    monitor, outcome = Monitor(CHILLER, run.machine, model, baseline), Outcome(run, [], [])
    running, previous, status = 0.0, 0.0, "off"
    for sample in run.samples():
        time = sample.wall
        running += (time - previous) * (status != "off")
        before = monitor.finding
        step, previous = monitor.step(sample), time
        if step.assessment:
            status, finding = step.assessment.status, monitor.finding
            outcome.moments.extend(Moment(running / HOUR, event, finding) for event in step.events)
            if finding and finding is not before:
                outcome.findings.append(finding)
    return outcome
