"""Fit a baseline on logs that are known to be healthy, or extend one with them."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from chillwatch.core.baseline.filter import Filter
from chillwatch.core.baseline.fitting import fit_part, fit_standstill, fit_surfaces, spans_of
from chillwatch.core.baseline.following import Follower, Progress
from chillwatch.core.baseline.reach import as_array, as_spans
from chillwatch.core.baseline.slots import rows_of
from chillwatch.core.baseline.stored import Baseline, Part, with_part
from chillwatch.core.errors import InputError
from chillwatch.core.intake.features import measure_standstill, scopes_of
from chillwatch.core.intake.intake import Intake, IntakeMemory
from chillwatch.core.machine.description import Machine
from chillwatch.core.machine.scope import Readings
from chillwatch.core.rows import Rows
from chillwatch.core.series import HOUR, stretches

_LEAST_NEW_HOURS = 3.0
_LEAST_SENSOR_HOURS = 24.0
_NEW_GROUND = 0.5  # the surface's variance, in hours' noise


def fit_baseline(
    machine: Machine, runs: Iterable[Iterable[Rows]], extending: Baseline | None = None
) -> Baseline:
    """Each run comes in blocks. `extending` gets only their new operating points and sensors."""
    if machine.lacking:
        raise InputError(f"a baseline needs {', '.join(machine.lacking)}, which is not mapped")
    scopes, memory = scopes_of(machine, extending.bases if extending else None), IntakeMemory()
    followers = [Follower(scope, None, Progress()) for scope in scopes]
    for run in runs:
        intake = Intake(machine, scopes, memory)
        memory.clock += HOUR  # so that no slot spans two runs
        for taken in (intake.take(rows, {}) for rows in run if len(rows)):
            for follower, running in zip(followers, taken.scopes, strict=True):
                follower.keep(follower.gather(taken, running)[1])
                stood = np.flatnonzero(running.standstill)
                follower.keep_stops(taken, stood, measure_standstill(running.readings)[stood])
    baseline, refusals = extending, []
    for follower in followers:
        follower.slots.finish()
        follower.stops.finish()
        scope, slots = follower.scope, follower.slots.columns()
        try:
            if extending and scope.name in extending.parts:
                part = _extended(extending.parts[scope.name], slots, follower.names)
            else:
                part = fit_part(slots, follower.names, scope.basis)
            standstill = part.standstill or fit_standstill(follower.stops.columns())
            baseline = with_part(
                baseline, machine, scope.name, replace(part, standstill=standstill)
            )
        except InputError as error:  # a circuit that hardly ran is learned later
            refusals.append(error)
    if baseline is None or baseline is extending:
        raise refusals[0]
    return baseline


def _extended(part: Part, slots: Readings, names: tuple[str, ...]) -> Part:
    filters, hours = [Filter(surface) for surface in part.surfaces], slots["hours"]
    unknown = [name for name in names if name not in part.names]
    added = fit_surfaces(slots, unknown, part.basis) if hours.sum() >= _LEAST_SENSOR_HOURS else []
    doubts = [live.expect(live.read(slots)[0])[1] for live in filters[:1]]
    new = rows_of(slots, doubts[0] > _NEW_GROUND if doubts else hours < 0)
    if new["hours"].sum() < _LEAST_NEW_HOURS and not added:
        raise InputError("under 3 steady hours lie outside the baseline's range: nothing to add")
    for live in filters:
        terms, values = live.read(new)
        live.forget_change()
        for rows in stretches(new["day"]):
            live.update(terms[rows], values[rows], np.minimum(new["hours"][rows], 1), healthy=True)
    seen, more = as_array(part.spans), as_array(spans_of(new))
    spans = np.array([np.fmin(seen[0], more[0]), np.fmax(seen[1], more[1])]) + 0 * seen
    return replace(
        part,
        hours=round(part.hours + float(new["hours"].sum()), 1),
        spans=as_spans(spans),
        surfaces=(*(live.surface(with_change=False) for live in filters), *added),
    )
