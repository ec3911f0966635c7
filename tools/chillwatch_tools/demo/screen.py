"""Show the subscriber's messages as a timeline."""

import math
import textwrap

import click
import msgspec

from chillwatch.core.records import AlarmEvent, Assessment, Candidate
from chillwatch.core.signals import SIGNALS
from chillwatch.store.reader import unix_time
from chillwatch.store.records import LoggedSample

WIDTH = 100
_INDENT = " " * 18
_COLOURS = {"healthy": "green", "suspect": "yellow", "uncertain": "yellow", "fault": "red"}
_VERDICTS = frozenset(_COLOURS)


def _listed(candidates: tuple[Candidate, ...]) -> str:
    return ", ".join(f"{c.fault} {c.probability:.0%} ± {c.std:.0%}" for c in candidates[:3])


def _line(time: str, topic: str, text: str) -> None:
    click.echo(f"{time[:10]} {time[11:16]}  {topic:<11} {text}")


def _paragraph(text: str) -> None:
    click.echo(textwrap.fill(text, WIDTH, initial_indent=_INDENT, subsequent_indent=_INDENT))


class Timeline:
    """Every alarm event; an assessment when its verdict changes or `pace` seconds have passed."""

    def __init__(self, pace: float) -> None:
        self._pace = pace
        self._verdict: str | None = None
        self._shown_at = -math.inf
        self._counts = {"sample": 0, "assessment": 0, "alarm": 0}
        self._raised: list[str] = []

    def show(self, kind: str, payload: bytes) -> None:
        self._counts[kind] += 1
        if kind == "alarm":
            self._alarm(msgspec.json.decode(payload, type=AlarmEvent))
        elif kind == "assessment":
            self._assessment(msgspec.json.decode(payload, type=Assessment))
        elif self._counts[kind] == 1:
            self._sample(msgspec.json.decode(payload, type=LoggedSample))

    def _sample(self, sample: LoggedSample) -> None:
        _line(sample.time, "sample", f"the first, with {len(sample.values)} signals:")
        _paragraph(
            ", ".join(
                f"{name}={'null' if value is None else f'{value:.1f}{SIGNALS[name].unit}'}"
                for name, value in sample.values.items()
            )
        )

    def _assessment(self, assessment: Assessment) -> None:
        status, now = assessment.status, unix_time(assessment.time)
        changed = status in _VERDICTS and status != self._verdict
        if changed or now - self._shown_at >= self._pace:
            self._shown_at = now
            self._verdict = status if changed else self._verdict
            shown = click.style(status, fg=_COLOURS.get(status))
            detail = "" if status == "healthy" else _listed(assessment.candidates)
            _line(assessment.time, "assessment", f"{shown}  {detail}".rstrip())

    def _alarm(self, event: AlarmEvent) -> None:
        name = event.fault or event.kind
        colour = "green" if event.state == "cleared" else "red"
        headline = click.style(f"{event.state.upper()} {name}", fg=colour, bold=True)
        if severity := event.severity:
            headline += f", severity {severity.mean} of 100 ({severity.low} to {severity.high})"
        _line(event.time, "alarm", headline)
        if event.state == "raised":
            self._raised.append(name)
            if event.candidates:
                _paragraph(f"Candidates: {_listed(event.candidates)}.")
            if event.uncertainty is not None:
                _paragraph(f"Uncertainty: {event.uncertainty:.2f} of 1.")
            _paragraph(event.message)

    def finish(self) -> None:
        counts = ", ".join(
            f"{count:,} {kind} message{'s' * (count != 1)}" for kind, count in self._counts.items()
        )
        click.echo(f"\nReceived {counts}.\nAlarms raised: {', '.join(self._raised) or 'none'}.")
