"""A chiller's history from a trend log."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from chillwatch.core.diagnosis.model import Model
from chillwatch.core.errors import InputError
from chillwatch.core.intake.intake import reasons_of
from chillwatch.core.intake.quality import CODE
from chillwatch.core.records import STATUSES, AlarmEvent, Entry
from chillwatch.store.reader import unix_time
from chillwatch.views.audits import audit
from chillwatch.views.bins import Bins
from chillwatch.views.episodes import fold
from chillwatch.views.history import (
    REPORT_DETAIL,
    History,
    Judgement,
    Quality,
    Statuses,
    has_opinion,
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
    count = REPORT_DETAIL.bins * REPORT_DETAIL.verdicts_a_bin
    moments = np.linspace(bins.start, within.ends[1], count)
    monitor, tally, quality = monitor_for(log, model, baseline), Tally(), Quality()
    walls, codes, seen = [], [], 0
    events, entries, judgements = list[AlarmEvent](), list[Entry](), list[Judgement]()
    for block, judged in replay(monitor, rows.blocks(), actions, moments):
        tally.add(monitor, block, judged)
        events += judged.events
        entries += judged.entries
        first = int(np.searchsorted(block.wall, since))
        refused = judged.codes[first:] * (judged.codes[first:] < CODE["too_old"])
        for row in np.flatnonzero(refused.any(axis=1)).tolist():
            quality.add(seen + row, reasons_of(log.signals, refused[row], {}))
        walls.append(block.wall[first:].copy())
        codes.append(judged.statuses[first:])
        seen += len(refused)
        found = (each for each in judged.snapshots if has_opinion(each.assessment))
        judgements += [Judgement(float(block.wall[row]), told, own) for row, told, own in found]
    times, statuses = np.concatenate(walls), np.array(STATUSES, "S16")[np.concatenate(codes)]
    entries.sort(key=lambda each: unix_time(each.time))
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
        statuses=Statuses(times, statuses, bins.end),
        sample_times=times,
        quality=quality,
        judgements=judgements,
        latest=tally.assessment,
        episodes=fold(events, tally.assessment, since),
        days=[tally.days[date] for date in sorted(tally.days)],
        log=entries,
        entries=[each for each in entries if unix_time(each.time) >= since],
        audit=audit(monitor.machine, tally.hours(monitor), log.zone, log.tariff, since),
        notes=[note.replace(str(path), file_name, 1) for note in log.notes[:_MOST_NOTES]],
        why_unjudged=tally.why_unjudged(monitor),
    )
