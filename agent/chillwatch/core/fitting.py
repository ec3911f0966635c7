"""Fit zones to healthy spells."""

import math

import numpy as np
from msgspec.structs import replace

from chillwatch.core.baseline.stored import (
    FOUNDED_HOURS,
    MOST_ZONES,
    SCALES,
    TERMS,
    Offset,
    Part,
    Span,
    Zone,
    hours_of,
)
from chillwatch.core.errors import InputError
from chillwatch.core.intake.features import NAMES, STANDSTILL_NAMES, Flags, Floats
from chillwatch.core.intake.quality import HOUR
from chillwatch.core.machine.scope import AXES, Basis
from chillwatch.core.predictor import MARGINS, Predictor, terms
from chillwatch.core.spells import COLUMNS, MEASURED, NEIGHBOURHOOD, POINT
from chillwatch.core.table import Table
from chillwatch.core.window import WINDOW_SECONDS, WINDOW_SPELLS, robust_centre

LEAST_SECONDS, LEAST_SPELLS = 5 * HOUR, 20
LEAST_NEW_SECONDS, LEAST_NEW_SPELLS = 3 * HOUR, 6
LEAST_STOPS = 4
_VISITED_SECONDS, _VISITED_NEW_SECONDS = 3 * HOUR, 1.5 * HOUR
_FITTED_SPELLS = 1500
_KEPT_SPELLS = {True: 400, False: 200}  # by whether the zone is the first, or may yet be refitted
_OLD_GROUND_WEIGHT = 0.3  # against the new spells' 1: it lends a new zone its shape
# Flattens what the data does not pin down. Leaving water hardly moves under its controller, and
# what movement there is comes from transients.
_RIDGE = np.diag([0.0, 2e-3, 2e-4, 1e-4] + [4e-3] * 6 + [2e-4, 4e-3, 4e-3])
_RANGE_RIDGE = np.diag([0.0, 4e-3, 1e-3, 1e-3] + [3e-3] * 6 + [1e-2] * 3)
_RANGE_ALLOWANCE = 1.7  # over the leverage that 99% of the spells stay under


def fit_part(spells: Floats, stops: Floats, basis: Basis) -> Part:
    """`spells` are running spells' rows in order of time, and `stops` standing ones'."""
    fitted = thinned(spells, _FITTED_SPELLS)
    fitted = fitted[_well_visited(fitted, min(0.01 * fitted[:, 0].sum(), _VISITED_SECONDS))]
    seconds = float(spells[:, 0].sum())
    if len(fitted) < LEAST_SPELLS or seconds < LEAST_SECONDS:
        raise InputError(
            f"too little steady running for a baseline: {seconds / HOUR:.1f} hours in "
            f"{len(fitted)} spells, where {LEAST_SECONDS / HOUR:.0f} hours and "
            f"{LEAST_SPELLS} spells are the least; check the period, the units, and that "
            "entering and leaving water are not swapped"
        )
    zone = fit_zone(fitted, spells[:0], seconds, _KEPT_SPELLS[True])
    return Part(
        basis=basis, zones=(zone,), spread=_spreads(zone, spells), standstill=offsets(stops)
    )


def grown(part: Part, spells: Floats) -> Part:
    """With a zone for spells on new ground, or with a new sensor.

    The last zone is fitted again with them while it is young. No founded zone ever changes.
    """
    zones, seconds = list(part.zones), float(spells[:, 0].sum())
    if len(zones) > 1 and zones[-1].hours < FOUNDED_HOURS:
        young = zones.pop()
        earlier = young.spells.rows(COLUMNS)
        earlier[:, 0] *= young.hours * HOUR / earlier[:, 0].sum()
        spells, seconds = np.vstack([earlier, spells]), seconds + young.hours * HOUR
    fitted = thinned(spells, _FITTED_SPELLS)
    fitted = fitted[_well_visited(fitted, _VISITED_NEW_SECONDS)]
    if len(fitted) < LEAST_NEW_SPELLS or fitted[:, 0].sum() < LEAST_NEW_SECONDS:
        raise InputError("under 3 steady hours lie outside the baseline's range: nothing to add")
    if len(zones) >= MOST_ZONES:
        raise InputError(f"the baseline has grown {MOST_ZONES} times; fit a new one")
    old = np.vstack([zone.spells.rows(COLUMNS) for zone in zones])
    zone = fit_zone(fitted, old, seconds, _KEPT_SPELLS[seconds < FOUNDED_HOURS * HOUR])
    seen = _spreads(zone, spells)
    # Another season may be rougher than the first, but a few hours cannot show it to be calmer.
    share = seconds / (seconds + part.hours * HOUR) * (seconds >= FOUNDED_HOURS * HOUR)
    spread = seen | {
        name: max(known, math.sqrt(share * seen.get(name, 0) ** 2 + (1 - share) * known**2))
        for name, known in part.spread.items()
    }
    return replace(part, zones=(*zones, zone), spread=spread)


def fit_zone(spells: Floats, old: Floats, seconds: float, kept: int) -> Zone:
    points, weights = spells[:, POINT], spells[:, 0] / spells[:, 0].sum()
    used = np.isfinite(points.sum(axis=0))
    used[-1] &= bool(points[:, -1].any())
    middle = np.where(used, weights @ np.nan_to_num(points), np.nan)
    design = _design(spells, middle)
    leverage = np.linalg.inv(np.linalg.cholesky(design.T * weights @ design + _RANGE_RIDGE))
    leverage /= _RANGE_ALLOWANCE * np.quantile(np.linalg.norm(design @ leverage.T, axis=1), 0.99)
    both = np.vstack([spells, old])
    design = _design(both, middle)
    all_weights = np.append(weights, np.full(len(old), _OLD_GROUND_WEIGHT / max(len(old), 1)))
    varying = np.flatnonzero(design.any(axis=0))
    curves = {}
    for name, values in zip(NAMES, both[:, MEASURED].T, strict=True):
        known = ~np.isnan(values)
        if weights[known[: len(spells)]].sum() > 0.5:
            curve = _robust_fit(design[known], values[known], all_weights[known])
            curves[name] = tuple(curve[varying].round(5).tolist())
    if not curves:
        raise InputError("no feature could be measured for half of the steady running")
    spans = zip(AXES, used, points.min(axis=0), middle, points.max(axis=0), MARGINS, strict=True)
    return Zone(
        hours=hours_of(seconds),
        axes={
            axis: Span(float(low - margin), float(centre), float(high + margin))
            for axis, use, low, centre, high, margin in spans
            if use
        },
        terms=tuple(TERMS[index] for index in varying),
        leverage=tuple(map(tuple, leverage[np.ix_(varying, varying)].round(5).tolist())),
        curves=curves,
        spells=Table.of(COLUMNS, thinned(spells, kept)),
    )


def offsets(stops: Floats) -> dict[str, Offset]:
    found = {}
    for name, values in zip(STANDSTILL_NAMES, stops[:, 1:].T, strict=True):
        if len(known := values[~np.isnan(values)]) >= LEAST_STOPS:
            usual = float(np.median(known))
            spread = float(np.quantile(np.abs(known - usual), 0.8)) / 1.28
            found[name] = Offset(round(usual, 3), round(spread * math.sqrt(1 + 4 / len(known)), 3))
    return found


def thinned(spells: Floats, most: int) -> Floats:
    if len(spells) <= most:
        return spells
    return spells.take(np.linspace(0, len(spells) - 1, most).astype(int), axis=0)


def _design(spells: Floats, middle: Floats) -> Floats:
    centred = np.nan_to_num((spells[:, POINT] - middle) / SCALES)
    return np.column_stack(terms(*centred.T))


def _well_visited(spells: Floats, least: float) -> Flags:
    """A pull-down or a trip passes through points that must not count as known ground."""
    seconds, places = spells[:, 0], np.nan_to_num(spells[:, POINT] / NEIGHBOURHOOD).T
    nearby = [seconds @ (np.abs(places - at[:, None]).max(axis=0) <= 1) for at in places.T]
    return np.array(nearby) > least


def _robust_fit(design: Floats, values: Floats, weights: Floats) -> Floats:
    trust = weights
    for _ in range(6):
        weighted = design.T * (trust / trust.sum())
        curve: Floats = np.linalg.solve(weighted @ design + _RIDGE, weighted @ values)
        errors = np.abs(values - design @ curve)
        trust = weights / (1 + (errors / (4 * np.median(errors) + 1e-9)) ** 2)
    return curve


def _spreads(zone: Zone, spells: Floats) -> dict[str, float]:
    """How far from each curve the centre of a healthy window lies."""
    part = Part(basis=Basis("", None), zones=(zone,), spread=dict.fromkeys(zone.curves, 0.0))
    predictor = Predictor(part, np.ones(len(NAMES), bool))
    found = ((row, predictor.expect(row[POINT].tolist())) for row in spells)
    inside = [(row[0], row[MEASURED] - at.features) for row, at in found if at and at.doubt < 1]
    seconds, residuals = (np.array(column) for column in zip(*inside, strict=True))
    spreads = {}
    for name, column in zip(NAMES, residuals.T, strict=True):
        if name in zone.curves and (count := len(known := column[~np.isnan(column)])):
            size = min(max(round(WINDOW_SECONDS / seconds.mean()), WINDOW_SPELLS), count)
            windows = np.lib.stride_tricks.sliding_window_view(known, size)[:: max(size // 4, 1)]
            wander = float(np.sqrt(np.mean(robust_centre(windows.T)[0] ** 2)))
            # A curve fitted to few windows has absorbed part of their wander.
            absorbed = math.sqrt(1 + 4 * size / count) * count / max(count - 10, count / 2)
            spreads[name] = round(wander * absorbed, 4)
    return spreads
