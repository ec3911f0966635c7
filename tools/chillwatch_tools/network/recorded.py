"""Subjects from labelled logs: the evidence windows that the gateway would see in each run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from chillwatch.core import window
from chillwatch.core.errors import InputError
from chillwatch.core.intake.features import INDEX, STANDSTILL_NAMES, Floats
from chillwatch.core.intake.intake import spells_of
from chillwatch.core.machine.scope import Scope, scopes_of
from chillwatch.core.predictor import Predictor
from chillwatch.core.spells import POINT
from chillwatch_tools.network.drift import PLANT_ROOM, row
from chillwatch_tools.network.runs import Run, baseline_of
from chillwatch_tools.network.subject import Subject, Windows, sensor_errors

# In whole windows. A cold start passes through the short ones, but most verdicts rest on a whole.
_LENGTHS = (0.15, 0.3, 0.5, 0.75, 1, 1, 1, 1.5, 2, 6)
_MOST_OF_A_LENGTH = 40
_COMPRESSOR_HEAT = row(oil_sump_temp=1.0, oil_feed_temp=0.7)
_OIL = [INDEX["oil_sump_temp"], INDEX["oil_feed_temp"]]


def recorded_subjects(runs: Sequence[Run]) -> Iterator[Subject]:
    """Residuals are taken against each chiller's own `baseline` runs."""
    for chiller in dict.fromkeys(run.chiller for run in runs):
        own = [run for run in runs if run.chiller == chiller]
        baseline, machine = baseline_of(own), own[0].machine
        scopes = scopes_of(machine, baseline.bases)
        if len(scopes) > 1:
            raise InputError(f"{own[0].name}: label one circuit at a time, with a map of its own")
        scope, predictor = scopes[0], Predictor(baseline.parts[""], scopes[0].provided)
        windows = [_windows_of(run, scope, predictor) for run in own]
        first = next(run for run in own if run.role == "baseline")
        steady = list(compress(first.samples(), first.steady))
        samples = [each.values for each in steady[:: max(len(steady) // 60, 1)] if not each.reasons]
        surface = predictor.surfaces[0]
        yield Subject(
            family=chiller or "recorded",
            real=True,
            scope=scope,
            expected=surface.curves[:, 0].copy(),
            spread=np.nan_to_num(predictor.spread),
            errors=sensor_errors(scope, surface, samples),
            faulty=[_undated(each) for each in windows if each.condition != "healthy"],
            healthy=[each for each in windows if each.condition == "healthy"],
        )


def _windows_of(run: Run, scope: Scope, predictor: Predictor) -> Windows:
    found = []
    for _, spell in spells_of(run.machine, [scope], run.samples()):
        if not spell.standing and (at := predictor.expect(spell.row[POINT].tolist())):
            found.append(window.row_of(spell, at))
    if len(found) < 2 * window.LEAST_SPELLS:
        raise InputError(f"{run.name}: under an hour of steady running in the baseline's range")
    rows, no_stops = np.array(found), np.empty((0, len(STANDSTILL_NAMES)))
    ends = np.cumsum(rows[:, 0]) / window.WINDOW_SECONDS
    seen = []
    for length in _LENGTHS:
        lasts = np.flatnonzero(ends >= length)
        for last in lasts[:: len(lasts) // _MOST_OF_A_LENGTH + 1]:
            first = min(np.searchsorted(ends, ends[last] - length), last + 1 - window.LEAST_SPELLS)
            seen.append(window.summarise(rows[max(first, 0) : last + 1], no_stops, length > 1))
    centres = np.nan_to_num([each.centre for each in seen])
    lengths: Floats = np.array([each.filled.max() for each in seen])
    return Windows(
        run.condition, run.level, centres, lengths, np.array([w.load_range for w in seen])
    )


def _undated(run: Windows) -> Windows:
    """Take the plant room's temperature on the day of a faulty run out of its oil temperatures.

    One fault's runs share a season, and the network would name the fault from that. The room
    reaches the oil feed more than the sump, and a fault the sump more, so the two can be parted.
    """
    if not run.centres[:, _OIL].any(axis=0).all():
        return run
    causes = np.array([PLANT_ROOM, _COMPRESSOR_HEAT])[:, _OIL]
    room = np.linalg.solve(causes.T, run.longest.mean(axis=0)[_OIL])[0]
    return replace(run, centres=run.centres - room * PLANT_ROOM)
