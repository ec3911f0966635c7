"""A chiller's history from a trend log."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from chillwatch.core.diagnosis.model import Model
from chillwatch.core.errors import InputError
from chillwatch.core.intake.quality import CODE, REASONS
from chillwatch.core.records import STATUSES, AlarmEvent, Entry
from chillwatch.store.reader import unix_time
from chillwatch.views.audits import audit
from chillwatch.views.bins import Bins
from chillwatch.views.energy import noted
from chillwatch.views.episodes import fold
from chillwatch.views.history import (
    REPORT_DETAIL,
    History,
    Judgement,
    Quality,
    Statuses,
    has_opinion,
)
from chillwatch.views.standing import Seen, standing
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
    monitor, tally = monitor_for(log, model, baseline), Tally()
    walls, codes, refusals = [], [], Counter[tuple[str, str]]()
    events, entries, judgements = list[AlarmEvent](), list[Entry](), list[Judgement]()
    for block, judged in replay(monitor, rows.blocks(), actions, moments):
        tally.add(monitor, block, judged)
        events += judged.events
        entries += judged.entries
        first = int(np.searchsorted(block.wall, since))
        refused = judged.codes[first:] * (judged.codes[first:] < CODE["too_old"])
        for signal, column in zip(log.signals, refused.T, strict=True):
            counts = np.bincount(column).tolist()[1:]
            refusals += Counter({(signal, REASONS[code]): n for code, n in enumerate(counts, 1)})
        walls.append(block.wall[first:].copy())
        codes.append(judged.statuses[first:])
        found = (each for each in judged.snapshots if has_opinion(each.assessment))
        judgements += [Judgement(float(block.wall[row]), told, own) for row, told, own in found]
    times, statuses = np.concatenate(walls), np.array(STATUSES, "S16")[np.concatenate(codes)]
    entries.sort(key=lambda each: unix_time(each.time))
    file_name = path.resolve().name
    calendar = Calendar(log.zone, elapsed=abs(bins.end) < _ELAPSED_SECONDS)
    days = [tally.days[date] for date in sorted(tally.days)]
    lines = noted(entries, days, monitor.machine, log.tariff, calendar).values()
    seen = Seen.of(tally.assessment)
    return History(
        standing=standing("", name or path.resolve().stem, seen, calendar=calendar),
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
        calendar=calendar,
        bins=bins,
        statuses=Statuses(times, statuses, bins.end),
        quality=Quality(len(times), refusals),
        judgements=judgements,
        latest=tally.assessment,
        episodes=fold(events, tally.assessment, since),
        period_days=[day for day in days if day.date >= calendar.date(bins.start)],
        log=[each for each in lines if unix_time(each.entry.time) >= since],
        audit=audit(monitor.machine, tally.hours(monitor), log.zone, log.tariff, since),
        notes=[note.replace(str(path), file_name, 1) for note in log.notes[:_MOST_NOTES]],
        why_unjudged=tally.why_unjudged(monitor),
    )
