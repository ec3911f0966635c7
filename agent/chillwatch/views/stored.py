"""A chiller's history from its gateway's database. Nothing is judged again."""

import time
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from chillwatch.core.baseline.stored import Baseline
from chillwatch.core.diagnosis.model import Model
from chillwatch.core.migrations.opening import open_baseline
from chillwatch.core.records import VERDICTS
from chillwatch.store.history import Past
from chillwatch.store.reader import read_baselines, read_days, read_log, unix_time
from chillwatch.store.records import ChillerState, Snapshot
from chillwatch.store.schema import visit
from chillwatch.views.audits import Audit, stored_audit
from chillwatch.views.bins import Bins, Floats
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
from chillwatch.views.times import Calendar

_ORIGINS = {
    "file": "Loaded from a file",
    "learned": "Learned by the gateway",
    "refit": "Refitted on the gateway",
    "extended": "Extended on the gateway",
    "grown": "Grown with the seasons",
}


def stored_history(
    place: Path,
    snapshot: Snapshot,
    state: ChillerState,
    model: Model,
    period: tuple[float, float],
    detail: Detail,
    *,
    stopped: bool = False,
    audit: Audit | None = None,
) -> History | None:
    """None if nothing is stored of the period."""
    (since, until), calendar = period, Calendar()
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
        judgements = _judgements(past, rows, times, bins.width / detail.verdicts_a_bin)
        latest = present or past.assessments(rows["sample"][-1:].tolist())[0].assessment
        samples = past.qualities(int(rows["sample"].min()), until, detail.samples)
        sample_times, quality = _quality(samples, since, until)
        events = past.events(until, detail.events)
    if present and judgements and has_opinion(present):
        judgements[-1] = Judgement(bins.end, present, judgements[-1].symptoms)
    first, last = calendar.date(bins.start), calendar.date(bins.end)
    log = read_log(place, state.id)
    entries = [each for each in log if since <= unix_time(each.time) < until]
    noted = any(each.kind == "note" for each in entries)
    days = read_days(place, state.id, *(() if noted else (first, last)))
    if latest.energy and not present:  # its last day as far as it had come by then
        today = latest.energy.today
        days = [today if day.date == today.date else day for day in days]
    baseline, origin = _baseline(place, state)
    return History(
        gateway=snapshot.gateway,
        chiller=state.id,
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
        sample_times=sample_times,
        quality=quality,
        judgements=judgements,
        latest=latest,
        episodes=fold(events, latest, since),
        days=days,
        log=log,
        entries=entries,
        audit=audit or stored_audit(place, state, snapshot.tariff, until),
        notes=[f"Only the latest {detail.events:,} alarm events were read."]
        * (len(events) == detail.events),
        silent_seconds=min(until, time.time()) - bins.end,
        stopped=stopped,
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


def _quality(
    samples: list[tuple[str, str | None]], since: float, until: float
) -> tuple[Floats, Quality]:
    timed = ((unix_time(text), reasons or "") for text, reasons in samples)
    within, quality = sorted(each for each in timed if since <= each[0] < until), Quality()
    for index, (_, reasons) in enumerate(within):
        if reasons:
            quality.add(index, msgspec.json.decode(reasons, type=dict[str, str]))
    return np.array([wall for wall, _ in within]), quality


def _baseline(place: Path, state: ChillerState) -> tuple[Baseline | None, str]:
    for stored in read_baselines(place, state.id, state.baseline) if state.baseline else ():
        origin = f"{_ORIGINS[stored.origin]} on {stored.created[:10]}, and the one in use now"
        return open_baseline(stored.content), origin
    return None, ""
