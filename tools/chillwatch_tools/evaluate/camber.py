"""CAMBER's approach CUSUM, on the same trials. It notices a rising approach and names nothing."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from math import inf
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from chillwatch.core.series import Floats
from chillwatch_tools.bench.figures import Unavailable
from chillwatch_tools.bench.rival_env import CAMBER, calling, rival_python
from chillwatch_tools.evaluate import added
from chillwatch_tools.evaluate.field import first_weeks
from chillwatch_tools.evaluate.outcome import DAY, between
from chillwatch_tools.evaluate.trials import Trial
from chillwatch_tools.training.runs import Run

_TONS_PER_KELVIN = 80  # without a flow meter. CAMBER's fit is linear, so the scale does not matter
_SPIKE = 2.0  # degF


class CamberVerdict(NamedTuple):
    days: float  # from the onset, or from the baseline's end, to its first alarm
    anyway: bool  # it alarms in the same weeks of the unedited log


def _rows(run: Run) -> Floats:
    """Time, tons and both approaches in degF, while running.

    Starts, stops and glitches are left out, as they would swell the scatter that it allows for.
    """
    tons, condenser, evaporator = (
        added.column(run, warm) - added.column(run, cold)
        for warm, cold in (
            (added.CHILLED_IN, added.CHILLED_OUT),
            (added.CONDENSING, added.CONDENSER_OUT),
            (added.CHILLED_OUT, added.EVAPORATING),
        )
    )
    rows = np.column_stack([run.times, _TONS_PER_KELVIN * tons, 1.8 * condenser, 1.8 * evaporator])
    rows = rows[added.running(run) > 0]
    spikes = np.abs(rows[:, 2:] - median_filter(rows[:, 2:], (9, 1))) > _SPIKE
    return np.delete(rows, spikes.any(axis=1), axis=0)


def camber_verdicts(trials: Sequence[Trial]) -> dict[Trial, CamberVerdict]:
    """It cannot learn by itself, so it is then given the first weeks. Empty if not installable."""
    chosen = [
        trial
        for trial in trials
        if set(trial.building.run.machine.signals) >= added.NEEDED
        and (trial.change in added.SLOW_FAULTS or (trial.period and not trial.change))
    ]
    if not chosen:
        return {}
    try:
        python = rival_python(CAMBER)
    except Unavailable as reason:
        print(str(reason).splitlines()[0], file=sys.stderr)
        return {}
    tables, starts = [], []
    for trial in chosen:
        period, run = trial.period or first_weeks(trial.building), trial.building.run
        starts.append(start := max(trial.onset, period[1]))
        for judged in (trial.edited(), run):
            tables += [_rows(between(run, *period)), _rows(between(judged, start, trial.until))]
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "tables.npz"), *tables)
        command = calling(python, "chillwatch_tools.bench.camber", f"first_alarms({str(path)!r})")
        walls = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return {
        trial: CamberVerdict((edited - start) / DAY, unedited < inf)
        for trial, start, edited, unedited in zip(
            chosen, starts, walls[::2], walls[1::2], strict=True
        )
    }
