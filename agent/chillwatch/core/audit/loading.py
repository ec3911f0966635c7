"""Findings on how a chiller is loaded: its efficiency, its delta-T, and its hours at low load."""

from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np

from chillwatch.core.audit.like_machines import like_machines
from chillwatch.core.audit.operation import HIGH_LOAD, Cell, Finding, Operation
from chillwatch.core.audit.surface import LEAST_HOURS, Estimate
from chillwatch.core.energy.days import KW_PER_TON
from chillwatch.core.series import DAY, HOUR, Flags, Floats

_FULL_LOAD = 0.99  # the quantile of its hours that stands in for a capacity
_LOAD_BAND, _LIFT_BAND_K, _LEAST_CELL_HOURS = 0.25, 5.0, 8.0
_METER_ERROR = 0.05  # of a measured COP
_USUALLY_LOW, _LOW_WHEN_BUSY = 0.45, 0.62  # shares of the design delta-T
_POOR_PERCENT, _LEAST_POOR_SHARE = 10.0, 0.1
_PART_OF_DAY = 8  # hours


def full_load(run: Operation) -> float:
    return run.machine.capacity or float(np.nanquantile(run.cooling, _FULL_LOAD))


def efficiency(run: Operation) -> Iterator[Finding]:
    if not run.metered or (hours := run.known(run.cooling, run.kw)) is None:
        return
    hours &= (run.cooling > 0) & (run.kw > 0)
    kwh, cooled = run.kwh[hours], (run.cooling * run.hours)[hours]
    load, lift, cop = run.cooling[hours] / full_load(run), run.lift[hours], cooled.sum() / kwh.sum()
    like, rated_cop = like_machines(run.machine), run.machine.rated_cop
    usual = like.cop(load, lift)
    finding = Finding(
        kind="efficiency",
        title="Efficiency",
        seen=f"Its COP was {cop:.2f} ({KW_PER_TON / cop:.2f} kW/ton) over {run.days} days.",
        cells=tuple(_cells(run.hours[hours], load, lift, cooled, kwh, usual, like.spread)),
    )
    if (within := np.isfinite(usual)).sum() < LEAST_HOURS:
        finding.seen += " Too few of its hours have a load and lift that makers' curves cover."
        yield finding
        return
    cooling, drawn = cooled[within].sum(), kwh[within].sum()
    middle = cooling / (cooled / usual)[within].sum()
    worst, best = (middle * each for each in like.spread)
    finding.seen += (
        f" In the {within.mean():.0%} of its hours that makers' curves cover it was "
        f"{cooling / drawn:.2f}, and eight in ten {like.name} would have {worst:.1f} to {best:.1f}."
    )
    aim, low, high, finding.assumes = (
        middle,
        worst,
        best,
        "the COP of a typical one of those chillers",
    )
    if rated_cop:
        aim = rated_cop * middle / like.rated_cop
        low, high = aim * (1 - _METER_ERROR), aim * (1 + _METER_ERROR)
        finding.seen += f" Its rated COP of {rated_cop:g} comes to about {aim:.1f} there."
        finding.assumes = "its rated COP, adjusted for load and lift by the makers' curves"
    if cooling / drawn >= low:
        finding.assumes = ""
        yield finding
        return
    finding.title = f"Efficiency below {'its rating' if rated_cop else 'like machines'}"
    finding.advice = "a service of the tubes and the charge, or giving a better chiller the lead"
    finding.limit = "the flow meter and both chilled water sensors, on which the COP rests"
    finding.assumes += "; its highest load so far as its capacity" * (not run.machine.capacity)
    doubt = np.hypot((cooling / low - cooling / high) / 2, _METER_ERROR * drawn)
    yield run.bill.price(finding, Estimate(float(drawn - cooling / aim), float(doubt)))


def _cells(
    hours: Floats,
    load: Floats,
    lift: Floats,
    cooled: Floats,
    kwh: Floats,
    usual: Floats,
    spread: tuple[float, float],
) -> Iterator[Cell]:
    bands = np.minimum(load, 0.999) // _LOAD_BAND * 100 + np.nan_to_num(lift // _LIFT_BAND_K)
    cell = np.unique(bands, return_inverse=True)[1]
    amounts = [hours, load * hours, lift * hours, cooled, kwh]
    amounts += np.nan_to_num(cooled / usual), cooled * np.isfinite(usual)
    sums = np.column_stack([np.bincount(cell, each) for each in amounts])
    for time, loads, lifts, cooling, drawn, like, covered in sums.tolist():
        if time >= _LEAST_CELL_HOURS and lifts == lifts:
            low, high = (round(covered / (like or 1) * each, 1) for each in spread)
            ends = (low, high) if covered > cooling / 2 else None
            place = round(100 * loads / time), round(lifts / time, 1), round(time)
            cop = cooling / drawn
            yield Cell(*place, round(cop, 2), round(KW_PER_TON / cop, 3), ends)


def low_delta_t(run: Operation) -> Iterator[Finding]:
    if (hours := run.known(run.delta, run.load)) is None:
        return
    busy = hours & (run.load >= np.quantile(run.load[hours], HIGH_LOAD - 0.05))
    usual, own = float(np.median(run.delta[hours])), float(np.median(run.delta[busy]))
    design = run.machine.design_delta_t
    if usual >= _USUALLY_LOW * (design or own) and own >= _LOW_WHEN_BUSY * (design or 0):
        return
    against = f", against a design of {design:.1f} K" if design else ""
    yield Finding(
        kind="low_delta_t",
        title="Low chilled water delta-T",
        seen=(
            f"Its delta-T was usually {usual:.1f} K, and {own:.1f} K in its busiest hours{against}."
            f" So the pumps move about {(design or own) / max(usual, 0.1):.1f} times the water "
            "that the load needs. No figure is given, as the pumps' power is not known."
        ),
        advice="slowing the pumps, and closing three-way valves and bypasses",
        limit="the evaporator's least flow, and the two sensors against each other",
    )


def low_load(run: Operation) -> Iterator[Finding]:
    if not ((surface := run.surface) and run.kwh.any()):  # current falls less than power does
        return
    point, kwh = surface.point[surface.used], run.kwh[surface.used]
    trials = np.tile(point.mean(axis=0), (10, 1))
    trials[:, 0] = np.quantile(point[:, 0], np.linspace(0.1, HIGH_LOAD, len(trials)))
    best = point.copy()
    best[:, 0] = trials[np.argmin(surface.percent_at(trials) - 100 * trials[:, 0]), 0]
    more_cooling = 100 * (best - point)[:, 0]
    penalty = surface.percent_at(point) - surface.percent_at(best) + more_cooling
    poor = (penalty > _POOR_PERCENT) & (more_cooling > 0)
    if poor.mean() < _LEAST_POOR_SHARE:
        return
    chosen = surface.used.copy()
    chosen[surface.used] = poor
    gain = float(kwh[poor] @ -np.expm1(-penalty[poor] / 100))
    slope = surface.difference(best[poor], point[poor], kwh[poor] / 100)
    share = np.exp(point[poor, 0] - np.quantile(point[:, 0], HIGH_LOAD))
    finding = Finding(
        kind="low_load",
        title="Hours at a low, inefficient load",
        seen=(
            f"In {run.tell_hours(chosen)} it ran at about {share.mean():.0%} of its high load, and "
            f"took {gain / (kwh[poor].sum() - gain):.0%} more power for its cooling than at its "
            f"best load. {_when(run, chosen)}"
        ),
        advice="a smaller chiller or fewer chillers for those hours, or stopping it in them",
        limit="what needs the cooling then, and how often the compressor may start",
        assumes="the same cooling, made at its best load"
        + "; water flows that do not follow the load" * (not surface.metered),
    )
    yield run.bill.price(finding, Estimate(gain, slope.doubt))


def _when(run: Operation, chosen: Flags) -> str:
    hours = run.lines["hour"][chosen]
    weeks, week = np.unique(hours // 168, return_inverse=True)
    noons = (datetime.fromtimestamp((7 * each + 3.5) * DAY, UTC) for each in weeks.tolist())
    offsets = [each.astimezone(run.zone).utcoffset() for each in noons]
    local = (
        hours + np.array([each.total_seconds() if each else 0 for each in offsets])[week] // HOUR
    )
    counts = np.bincount((local % 24).astype(int), minlength=24)
    spans = np.convolve(np.tile(counts, 2), np.ones(_PART_OF_DAY), "valid")[:24]
    start, weekend = int(spans.argmax()), np.isin((local // 24 + 3) % 7, (5, 6)).mean()
    return (
        f"Of those hours, {spans.max() / len(hours):.0%} were between {start:02}:00 and "
        f"{(start + _PART_OF_DAY) % 24:02}:00, and {weekend:.0%} at weekends."
    )
