"""What a whole replay came to, and why, if that was nothing."""

from collections import Counter

import numpy as np
from msgspec.structs import replace

from chillwatch.core.baseline.following import LEARN_SECONDS, LEARN_STEADY_SECONDS
from chillwatch.core.intake.features import scopes_of
from chillwatch.core.intake.quality import CODE, REASONS
from chillwatch.core.machine.description import Machine
from chillwatch.core.machine.signals import signal_named
from chillwatch.core.monitor import Judged, Monitor
from chillwatch.core.records import STATUSES, VERDICTS, AlarmEvent, Assessment, Day, Status
from chillwatch.core.rows import Rows
from chillwatch.core.series import DAY, HOUR
from chillwatch.core.table import Table

_NOTABLE_SHARE = 0.05  # of samples, for a signal's trouble to be worth a line
_REASONS = {"reads_zero": "dead at zero", "not_a_number": "not a number"}


class Tally:
    def __init__(self) -> None:
        self.statuses: Counter[Status] = Counter()
        self.raised = 0
        self.days: dict[str, Day] = {}
        self._hours: list[Table] = []
        self.assessment: Assessment | None = None  # the latest
        self._refused: Counter[tuple[str, str]] = Counter()  # by signal and reason
        self._examples: dict[tuple[str, str], float] = {}
        self._latest: dict[Status, dict[str, float]] = {}
        self._unwatched: AlarmEvent | None = None

    def add(self, monitor: Monitor, rows: Rows, judged: Judged) -> None:
        signals, codes = monitor.machine.signals, judged.codes * (judged.codes < CODE["too_old"])
        for code in np.unique(judged.statuses).tolist():
            own = np.flatnonzero(judged.statuses == code)
            self.statuses[STATUSES[code]] += len(own)
            last = zip(signals, rows.values[own[-1]].tolist(), codes[own[-1]], strict=True)
            self._latest[STATUSES[code]] = {name: value for name, value, bad in last if not bad}
        self.days |= {day.date: day for day in judged.days}
        self._hours += judged.hours
        self.assessment = monitor.assessment(float(rows.wall[-1]))
        for event in judged.events:
            self.raised += event.state == "raised"
            if event.state == "raised" and event.cause.startswith("unwatched"):
                self._unwatched = event
        for column in np.flatnonzero(codes.any(axis=0)).tolist():
            found = np.unique(codes[:, column], return_index=True, return_counts=True)
            for code, first, count in zip(*(each.tolist() for each in found), strict=True):
                if code:
                    refusal = signals[column], REASONS[code]
                    self._refused[refusal] += count
                    self._examples.setdefault(refusal, float(rows.values[first, column]))

    def hours(self, monitor: Monitor) -> list[Table]:
        return [*self._hours, monitor.unfinished_hour()]

    def watched(self, machine: Machine) -> Machine:
        """The machine without the signals that, at the end, are unlearned or mostly unusable."""
        total = self.statuses.total()
        unused = {name for (name, _), count in self._refused.items() if count > total / 2}
        unused.update(self.assessment.unlearned if self.assessment else ())
        if machine.refrigerant is None:
            unused.update(name for name in machine.signals if name.endswith("_pressure"))
        return replace(machine, signals=tuple(n for n in machine.signals if n not in unused))

    def distrusted(self) -> str | None:
        """Each signal that was often unusable, with the cause."""
        total, parts, is_mapped_wrongly = self.statuses.total(), [], False
        for (name, reason), count in self._refused.most_common():
            if count >= _NOTABLE_SHARE * total:
                cause = _REASONS.get(reason, reason.replace("_", " "))
                parts.append(f"{name} was {cause} in {count / total:.0%} of rows")
                if reason == "implausible":
                    parts[-1] += f" (such as {_amount(name, self._examples[name, reason])})"
                is_mapped_wrongly |= reason == "implausible"
        advice = " Check the column, unit and scale in the column map." * is_mapped_wrongly
        return f"{'; '.join(parts)}.{advice}" if parts else None

    def why_unjudged(self, monitor: Monitor) -> str | None:
        """The signal and the cause, or None if any sample got a verdict."""
        if any(self.statuses[verdict] for verdict in VERDICTS):
            return None
        if lacking := monitor.machine.lacking:
            return f"Nothing can be judged without {', and '.join(lacking)}."
        return " ".join(filter(None, (self.distrusted(), self._hindrance(monitor))))

    def _hindrance(self, monitor: Monitor) -> str | None:
        if alarm := self._unwatched:
            suspects = f" ({', '.join(alarm.signals)})" * bool(alarm.signals)
            return f"{alarm.summary.rstrip('.')}{suspects}."
        status = max(self.statuses, key=lambda each: self.statuses[each] * (each != "off"))
        scope, values = scopes_of(monitor.machine)[0], self._latest[status]

        def last(*roles: str) -> str:
            names = [*scope.load_signals, *(scope.signal_for.get(role, role) for role in roles)]
            read = ((name, values.get(name)) for name in dict.fromkeys(names))
            return ", ".join(f"{name} {_amount(name, v)}" for name, v in read if v is not None)

        chilled = ("chilled_water_entering_temp", "chilled_water_leaving_temp")
        match status:
            case "off":
                return f"It read as stopped throughout, at last with {last('running')}."
            case "unsteady":
                return f"It never ran steadily; at last it read {last(*chilled)}."
            case "out_of_range":
                return f"It ran outside its baseline's range, as with {last(chilled[1], 'sink')}."
            case "learning":
                return (
                    f"The log ended while the baseline was being learned, which takes "
                    f"{LEARN_SECONDS / DAY:.0f} days and {LEARN_STEADY_SECONDS / HOUR:.0f} hours "
                    "of steady running; give a longer log, or --baseline."
                )
            case "maintenance":
                return "It was in maintenance."
            case "warming_up":
                return "The log ended before it had run steadily for long enough."
        return None if self.distrusted() else "Its readings were missing or not trusted."


def _amount(signal: str, value: float) -> str:
    return f"{value:.4g} {signal_named(signal).unit}".rstrip()
