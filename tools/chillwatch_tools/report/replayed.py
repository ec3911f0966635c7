"""A chiller's history from a trend log."""

import math
from array import array
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from tqdm import tqdm

from chillwatch.core.diagnosis.model import Model
from chillwatch.core.errors import InputError
from chillwatch.core.records import AlarmEvent, Entry
from chillwatch.store.reader import unix_time
from chillwatch.views.bins import Bins
from chillwatch.views.episodes import fold
from chillwatch.views.history import (
    REPORT_DETAIL,
    History,
    Judgement,
    Quality,
    Statuses,
    has_finding,
)
from chillwatch.views.times import Calendar
from chillwatch.views.wording import DAY
from chillwatch_tools.judge import Dated, monitor_for, replay
from chillwatch_tools.logs import Log
from chillwatch_tools.tally import Tally

_MOST_NOTES = 10
_ELAPSED_SECONDS = 3000 * DAY  # a log that ends before 1978 counts time from its own start


def replayed_history(
    log: Log,
    path: Path,
    name: str | None,
    model: Model,
    baseline: Path | None,
    actions: Iterable[Dated],
    period: tuple[float, float],
) -> History:
    """The monitor always starts at the log's start, so that its alarms are those of `replay`."""
    since, until = period
    within, rows = log.between(since, until), log.between(None, until)
    if not len(within):
        raise InputError(f"{path}: no rows lie between --from and --until")
    bins = Bins(*within.ends, REPORT_DETAIL.bins)
    apart, due = bins.width / REPORT_DETAIL.verdicts_a_bin, -math.inf
    monitor, tally, quality = monitor_for(log, model, baseline), Tally(), Quality()
    times, statuses = array("d"), list[str]()
    events, entries, judgements = list[AlarmEvent](), list[Entry](), list[Judgement]()
    last = None
    samples = tqdm(rows.samples(), total=len(rows), delay=2, leave=False, disable=None)
    for sample, step in replay(monitor, samples, actions):
        tally.add(step, sample)
        events += step.events
        entries += step.entries
        if (wall := sample.wall) < since:
            continue
        if step.quality:
            quality.add(len(times), step.quality)
        times.append(wall)
        statuses.append(step.status)
        if step.assessment and has_finding(step.assessment):
            last = wall, step.assessment
            if wall >= due:
                judgements.append(Judgement(*last, monitor.symptoms()))
                due = (wall // apart + 1) * apart
    if last and last[0] > judgements[-1].time:
        judgements.append(Judgement(*last, monitor.symptoms() or judgements[-1].symptoms))
    file_name = path.resolve().name
    return History(
        gateway="",
        chiller=name or path.resolve().stem,
        source=f"trend log {file_name}",
        machine=monitor.machine,
        model=model,
        model_name=f"{model.name} ({model.digest[:12]})",
        baseline=monitor.baseline,
        baseline_origin=(
            f"From {baseline.name}"
            if baseline
            else "Learned from the start of this log, which is taken to be healthy"
        ),
        tariff=log.tariff,
        calendar=Calendar(log.zone, elapsed=abs(bins.end) < _ELAPSED_SECONDS),
        bins=bins,
        statuses=Statuses(np.asarray(times), statuses, bins.end),
        sample_times=np.asarray(times),
        quality=quality,
        judgements=judgements,
        latest=tally.assessment,
        episodes=fold(events, tally.assessment, since),
        days=[tally.days[date] for date in sorted(tally.days)],
        entries=sorted((e for e in entries if unix_time(e.time) >= since), key=lambda e: e.time),
        notes=[note.replace(str(path), file_name, 1) for note in log.notes[:_MOST_NOTES]],
        why_unjudged=tally.why_unjudged(monitor),
    )
