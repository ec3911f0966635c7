"""Fill a history from a trend log or from a gateway's database."""

import time
from collections import Counter
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

import msgspec
from tqdm import tqdm

from chillwatch.config import load_config
from chillwatch.core.baseline import Baseline
from chillwatch.core.errors import InputError, suggestion
from chillwatch.core.machine import Machine
from chillwatch.core.model import Model
from chillwatch.core.monitor import Monitor
from chillwatch.core.records import Assessment
from chillwatch.model.bundle import load_bundle
from chillwatch.store import reader
from chillwatch.store.schema import DATABASE_NAME
from chillwatch_tools.judge import CHILLER, monitor_for
from chillwatch_tools.logs import Log
from chillwatch_tools.report.history import NEVER_A_GAP, History, Judgement

_MOST_NOTES = 10
_ORIGINS = {
    "file": "Loaded from a file",
    "learned": "Learned by the gateway",
    "refit": "Refitted on the gateway",
    "extended": "Extended on the gateway",
}


@dataclass(frozen=True, kw_only=True)
class Subject:
    """Names only, never folders: the page is made to be passed on."""

    name: str
    source: str
    history: History
    zone: tzinfo | None  # None for this computer's
    machine: Machine
    signal_samples: dict[str, int]  # how often each signal was polled
    model: Model
    model_name: str
    baseline: Baseline | None
    baseline_origin: str
    notes: list[str]
    silent_seconds: float = 0.0  # from the last sample to the end of the period asked for


def is_gateway(source: Path) -> bool:
    if source.is_dir():
        return (source / DATABASE_NAME).exists()
    with source.open("rb") as file:
        return source.suffix.lower() in (".toml", ".db") or file.read(15) == b"SQLite format 3"


def from_log(
    log: Log,
    path: Path,
    name: str | None,
    model: Model,
    baseline: Path | None,
    period: tuple[float, float],
) -> Subject:
    """The monitor always starts at the log's start, so that its alarms are those of `replay`."""
    since, until = period
    if not len(log.between(since, until)):
        raise InputError(f"{path}: no rows lie between --from and --until")
    if baseline:
        monitor = monitor_for(log, model, baseline)
    else:
        monitor = Monitor(CHILLER, log.machine, model, None)
    history, finding, rows = History(since), None, log.between(None, until)
    for sample in tqdm(rows.samples(), total=len(rows), delay=2, leave=False, disable=None):
        step, wall = monitor.step(sample), sample.wall
        for event in step.events:
            history.add_event(event)
        if wall < since:
            continue
        history.add_sample(wall, len(step.values), step.quality)
        if assessment := step.assessment:
            history.add_status(wall, assessment)
            if _has_finding(assessment) and monitor.finding is not finding:
                finding = monitor.finding
                history.add_judgement(
                    Judgement(wall, _with_present_severity(assessment, monitor), monitor.symptoms())
                )
    history.hold_until(history.bins.end)
    return Subject(
        name=name or path.resolve().stem,
        source=f"trend log {path.resolve().name}",
        history=history,
        zone=log.zone,
        machine=monitor.machine,
        signal_samples=dict.fromkeys(log.signals, history.samples),
        model=model,
        model_name=f"{model.name} ({model.digest[:12]})",
        baseline=monitor.baseline,
        baseline_origin=(
            f"From {baseline.name}"
            if baseline
            else "Learned from the start of this log, which is taken to be healthy"
        ),
        notes=[note.replace(str(path), path.resolve().name, 1) for note in log.notes[:_MOST_NOTES]],
    )


def _has_finding(assessment: Assessment) -> bool:
    """Just after a restart, a standing alarm gives a verdict with no finding behind it."""
    return assessment.uncertainty is not None


def _with_present_severity(assessment: Assessment, monitor: Monitor) -> Assessment:
    """An alarm's severity moves only in large steps. The finding behind it shows the trend."""
    finding, alarmed = monitor.finding, [alarm.fault for alarm in assessment.alarms]
    if finding and finding.severity and finding.candidates[0].fault in alarmed:
        return msgspec.structs.replace(assessment, severity=finding.severity)
    return assessment


def from_gateway(
    source: Path, chiller: str | None, bundle: Path, period: tuple[float, float]
) -> Subject:
    """Nothing is judged again: this is what the gateway's own monitor found at the time."""
    if source.suffix.lower() == ".toml":
        settings = load_config(source).gateway
        source, bundle = settings.state_dir, settings.model
    try:
        return _from_database(source, chiller, load_bundle(bundle), *period)
    except msgspec.DecodeError as error:
        raise InputError(f"{source}: a stored record is damaged: {error}") from None


def _from_database(
    place: Path, chiller: str | None, model: Model, since: float, until: float
) -> Subject:
    overview, states = reader.read_overview(place), reader.read_chillers(place)
    snapshot = overview.snapshot
    if chiller is None and len(snapshot.chillers) > 1:
        raise InputError(f"{place}: choose one with --chiller: {', '.join(snapshot.chillers)}")
    name = chiller or snapshot.chillers[0]
    if name not in states:
        raise InputError(f"{place}: no chiller {name!r}{suggestion(name, states)}")
    state, history, polled = states[name], History(since), Counter[tuple[str, ...]]()
    for sample in reader.read_samples(place, name, since, until):
        history.add_sample(reader.unix_time(sample.time), len(sample.values), sample.quality)
        polled[tuple(sample.values)] += 1
    if not polled:
        raise InputError(f"{place}: holds no samples of {name} in that period")
    start, end = history.bins.start, history.bins.end  # a running gateway adds more as we read
    for past in reader.read_assessments(place, name, start - NEVER_A_GAP, end + 0.001):
        wall = max(reader.unix_time(past.assessment.time), start)
        history.add_status(wall, past.assessment)
        if _has_finding(past.assessment):
            history.add_judgement(Judgement(wall, past.assessment, past.symptoms))
    history.hold_until(end)
    for event in reader.each_alarm_event(place):
        if event.chiller == name and reader.unix_time(event.time) < until:
            history.add_event(event)
    stored = next((b for b in reader.read_baselines(place, name) if b.id == state.baseline), None)
    return Subject(
        name=f"{snapshot.gateway} / {name}",
        source="the gateway's database",
        history=history,
        zone=None,
        machine=state.machine,
        signal_samples={
            signal: sum(count for names, count in polled.items() if signal in names)
            for signal in dict.fromkeys(signal for names in polled for signal in names)
        },
        model=model,
        model_name=f"{snapshot.status.model} ({snapshot.status.model_digest})",
        baseline=Baseline.decode(stored.content) if stored else None,
        baseline_origin=(
            f"{_ORIGINS[stored.origin]} on {stored.created[:10]}, and the one in use now"
            if stored
            else ""
        ),
        notes=["Old samples have been thinned, so recent ones weigh more in these shares."]
        * bool(snapshot.status.counters.thinned_samples),
        silent_seconds=min(until, time.time()) - end,
    )
