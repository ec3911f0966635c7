"""What a whole replay came to, and why, if that was nothing."""

from collections import Counter

from chillwatch.core.monitor import Monitor, Step
from chillwatch.core.records import VERDICTS, Assessment, Day, Status
from chillwatch.core.sample import Sample
from chillwatch.core.signals import signal_named

_NOTABLE_SHARE = 0.05  # of samples, for a signal's trouble to be worth a line


class Tally:
    def __init__(self) -> None:
        self.statuses: Counter[Status] = Counter()
        self.raised = 0
        self.days: dict[str, Day] = {}
        self.assessment: Assessment | None = None  # the latest
        self._refused: Counter[tuple[str, str]] = Counter()  # by signal and reason
        self._examples: dict[tuple[str, str], float] = {}

    def add(self, step: Step, sample: Sample | None = None) -> None:
        """With the sample, a refused reading can be quoted."""
        self.statuses[step.status] += 1
        if step.day:
            self.days[step.day.date] = step.day
        if step.assessment:
            self.assessment = step.assessment
        for event in step.events:
            self.raised += event.state == "raised"
        for refusal in step.quality.items():
            self._refused[refusal] += 1
            if sample and refusal[0] in sample.values:
                self._examples.setdefault(refusal, sample.values[refusal[0]])

    def distrusted(self) -> str | None:
        """Each signal that was often unusable, with the cause."""
        total, parts, is_mapped_wrongly = self.statuses.total(), [], False
        for (name, reason), count in self._refused.most_common():
            if count >= _NOTABLE_SHARE * total:
                parts.append(
                    f"{name} was {reason.replace('_', ' ')} in {count / total:.0%} of rows"
                )
                if (value := self._examples.get((name, reason))) is not None:
                    parts[-1] += f" (it read {value:.4g} {signal_named(name).unit}".rstrip() + ")"
                is_mapped_wrongly |= reason == "implausible"
        advice = " Check the column, unit and scale in the column map." * is_mapped_wrongly
        return f"{'; '.join(parts)}.{advice}" if parts else None

    def why_unjudged(self, monitor: Monitor) -> str | None:
        """None if any sample got a verdict."""
        if any(self.statuses[verdict] for verdict in VERDICTS):
            return None
        if lacking := monitor.machine.lacking:
            return f"The log lacks {', '.join(lacking)}."
        return self.distrusted() or f"It was mostly {self.statuses.most_common(1)[0][0]}."
