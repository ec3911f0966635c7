"""A chiller's history from its gateway's database. Nothing is judged again."""

import time
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from chillwatch.core.baseline.stored import Baseline
from chillwatch.core.diagnosis.model import Model
from chillwatch.core.migrations.opening import open_baseline
from chillwatch.core.records import VERDICTS
from chillwatch.core.series import Floats
from chillwatch.store.history import Past
from chillwatch.store.reader import Overview, read_baselines, read_days, read_log, unix_time
from chillwatch.store.records import ChillerState
from chillwatch.store.schema import visit
from chillwatch.views.audits import Audit, stored_audit
from chillwatch.views.bins import Bins
from chillwatch.views.energy import less, noted
from chillwatch.views.episodes import fold
from chillwatch.views.history import (
    NEVER_A_GAP,
    Detail,
    History,
    Judgement,
    Quality,
    Statuses,
    has_opinion,
)
from chillwatch.views.standing import Seen, Standing, stale_after, standing, standing_now
from chillwatch.views.times import LOCAL
from chillwatch.views.wording import DAY

_ORIGINS = {
    "file": "Loaded from a file",
    "learned": "Learned by the gateway",
    "refit": "Refitted on the gateway",
    "extended": "Extended on the gateway",
    "grown": "Grown with the seasons",
}


def own_standing(overview: Overview, state: ChillerState) -> Standing:
    gateway, interval = overview.snapshot.gateway, overview.snapshot.status.poll_interval
    row = standing_now(gateway, state.id, state.assessment, overview.running, stale_after(interval))
    row.name = state.machine.name
    return row


def stored_history(
    place: Path,
    overview: Overview,
    state: ChillerState,
    model: Model,
    period: tuple[float, float],
    detail: Detail,
    audit: Audit | None = None,
) -> History | None:
    """None if nothing is stored of the period."""
    (since, until), calendar, snapshot = period, LOCAL, overview.snapshot
    present = state.assessment
    if present and not since <= unix_time(present.time) < until:
        present = None
    with visit(place) as database:
        past = Past(database, state.id)
        rows = past.statuses(since - NEVER_A_GAP, until)
        times = rows["time"].clip(since)
        if not len(times):
            return None
        # The last status stands until the next is due, if there is one after the period.
        end = unix_time(present.time) if present else times[-1]
        if state.assessment and unix_time(state.assessment.time) >= until:
            end = min(until - 1, end + NEVER_A_GAP)
        bins = Bins(float(times[0]), float(max(end, times[-1])), detail.bins)
        judgements = _judgements(past, rows, times, min(bins.width / detail.verdicts_a_bin, DAY))
        opening, closing = past.assessments(rows["sample"][[0, -1]].tolist())
        samples = past.qualities(int(rows["sample"].min()), until, detail.samples)
        events = past.events(until, detail.events)
    latest = present or closing.assessment
    if present and judgements and has_opinion(present):
        judgements[-1] = Judgement(bins.end, present, judgements[-1].symptoms)
    row = standing(snapshot.gateway, state.id, Seen.of(latest))
    row.name = state.machine.name
    first, last = calendar.date(bins.start), calendar.date(bins.end)
    days = read_days(place, state.id, first, last)
    if latest.energy and not present:  # its last day as far as it had come by then
        days = [
            latest.energy.today if day.date == latest.energy.today.date else day for day in days
        ]
    if days and (begun := opening.assessment.energy) and begun.today.date == days[0].date:
        mid_day = since > 0 and calendar.date(since - 1) == days[0].date
        days[0] = less(days[0], begun.today) if mid_day else days[0]
    log = read_log(place, state.id)
    noted_in = any(e.kind == "note" and since <= unix_time(e.time) < until for e in log)
    every = read_days(place, state.id) if noted_in else []
    lines = noted(log, every, state.machine, snapshot.tariff, calendar).values()
    baseline, origin = _baseline(place, state)
    return History(
        standing=own_standing(overview, state)
        if present and until > max(time.time(), end + 1)
        else row,
        source=f"the database of gateway {snapshot.gateway}",
        machine=state.machine,
        model=model,
        model_name=f"{snapshot.status.model} ({snapshot.status.model_digest})",
        baseline=baseline,
        baseline_origin=origin,
        tariff=snapshot.tariff,
        calendar=calendar,
        bins=bins,
        statuses=Statuses(times, rows["status"], bins.end),
        quality=_quality([why for at, why in samples if since <= unix_time(at) < until]),
        judgements=judgements,
        latest=latest,
        episodes=fold(events, latest, since),
        period_days=days,
        log=[each for each in lines if since <= unix_time(each.entry.time) < until],
        audit=audit or stored_audit(place, state, snapshot.tariff, until),
        notes=[f"Only the latest {detail.events:,} alarm events were read."]
        * (len(events) == detail.events),
    )


def _judgements(past: Past, rows: NDArray[np.void], times: Floats, apart: float) -> list[Judgement]:
    """The first verdict in each stretch of `apart` seconds, and the very last."""
    judged = np.flatnonzero(np.isin(rows["status"], np.array(VERDICTS, "S")))
    _, firsts = np.unique(times[judged] // apart, return_index=True)
    chosen = np.union1d(judged[firsts], judged[-1:])
    found = past.assessments(rows["sample"][chosen].tolist())
    return [
        Judgement(max(unix_time(each.assessment.time), times[0]), each.assessment, each.symptoms)
        for each in found
        if has_opinion(each.assessment)
    ]


def _quality(samples: list[str | None]) -> Quality:
    reasons = (msgspec.json.decode(each, type=dict[str, str]) for each in samples if each)
    return Quality(len(samples), Counter(pair for each in reasons for pair in each.items()))


def _baseline(place: Path, state: ChillerState) -> tuple[Baseline | None, str]:
    for stored in read_baselines(place, state.id, state.baseline) if state.baseline else ():
        origin = f"{_ORIGINS[stored.origin]} on {LOCAL.when(stored.created, clock=False)}"
        return open_baseline(stored.content), f"{origin}, and the one in use now"
    return None, ""
