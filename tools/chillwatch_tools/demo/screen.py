"""Show the subscriber's messages as a timeline."""

import textwrap
from collections import defaultdict

import click
import msgspec

from chillwatch.core.energy.use import tell_rate
from chillwatch.core.records import VERDICTS, AlarmEvent, Assessment, Candidate, Status
from chillwatch.store.records import LoggedSample
from chillwatch.views.wording import counted, in_circuit

WIDTH = 100
_INDENT = " " * 23
_COLOURS = {"healthy": "green", "suspect": "yellow", "uncertain": "yellow", "fault": "red"}


def _listed(candidates: tuple[Candidate, ...]) -> str:
    return ", ".join(f"{c.fault} {c.probability:.0%} ± {c.std:.0%}" for c in candidates[:3])


def _line(time: str, chiller: str, topic: str, text: str) -> None:
    click.echo(f"{time[:10]} {time[11:16]}  {chiller}  {topic:<11} {text}")


def _paragraph(text: str) -> None:
    click.echo(textwrap.fill(text, WIDTH, initial_indent=_INDENT, subsequent_indent=_INDENT))


def _status(status: Status) -> str:
    return click.style(status, fg=_COLOURS.get(status))


class Timeline:
    """Every alarm event, and each of a chiller's verdicts once, until an alarm of its clears."""

    def __init__(self) -> None:
        self._counts = {"sample": 0, "assessment": 0, "alarm": 0}
        self._latest: dict[str, Assessment] = {}
        self._shown: defaultdict[str, set[Status]] = defaultdict(set)
        self._raised: dict[str, str] = {}  # each problem's latest name

    def show(self, chiller: str, kind: str, payload: bytes) -> None:
        self._counts[kind] += 1
        if kind == "alarm":
            self._alarm(msgspec.json.decode(payload, type=AlarmEvent))
        elif kind == "assessment":
            self._assessment(chiller, msgspec.json.decode(payload, type=Assessment))
        elif self._counts[kind] == 1:
            sample = msgspec.json.decode(payload, type=LoggedSample)
            _line(sample.time, chiller, "sample", f"the first, with {len(sample.values)} signals")

    def _assessment(self, chiller: str, assessment: Assessment) -> None:
        status = assessment.status
        self._latest[chiller] = assessment
        if status in (*VERDICTS, "learning") and status not in self._shown[chiller]:
            self._shown[chiller].add(status)
            detail = _listed(assessment.candidates[:1]) if status == "suspect" else ""
            _line(assessment.time, chiller, "assessment", f"{_status(status)}  {detail}".rstrip())

    def _alarm(self, event: AlarmEvent) -> None:
        name = in_circuit(event.fault or event.kind, event.circuit)
        colour = "green" if event.state == "cleared" else "red"
        headline = click.style(f"{event.state.upper()} {name}", fg=colour, bold=True)
        if (severity := event.severity) and event.state != "cleared":
            headline += f", severity {severity.mean} of 100 ({severity.low} to {severity.high})"
        _line(event.time, event.chiller, "alarm", headline)
        if event.state == "raised":
            self._raised[event.episode or event.alarm] = f"{event.chiller} {name}"
            if event.candidates:
                _paragraph(f"Candidates: {_listed(event.candidates)}.")
        if event.state == "cleared":
            self._shown[event.chiller].clear()
        if event.state in ("raised", "cleared"):
            _paragraph(event.message)

    def finish(self) -> None:
        counts = ", ".join(counted(n, f"{kind} message") for kind, n in self._counts.items())
        raised = ", ".join(self._raised.values()) or "none"
        click.echo(f"\nReceived {counts}.\nProblems found: {raised}.")
        for chiller, assessment in sorted(self._latest.items()):
            for alarm in assessment.alarms:
                standing = f"{chiller} still has {alarm.fault or f'its {alarm.kind} alarm'}"
                if waste := alarm.waste:
                    standing += f", which wastes {tell_rate(waste, in_full=True)}"
                click.echo(f"{standing}.")
