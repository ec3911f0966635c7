"""Semi-synthetic runs: real logs with a known disturbance added."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from chillwatch.core.features import FEATURES
from chillwatch.core.signals import SIGNALS
from chillwatch.core.window import Floats
from chillwatch_tools.network.runs import Run

_DIRECT = ("discharge_temp", "oil_sump_temp", "oil_feed_temp", "subcooling")


def with_symptoms(run: Run, residuals: ArrayLike, weight: Floats | float = 1.0) -> Run:
    """Move the signals so that each feature moves by its residual, times `weight` at each row.

    The operating point stays as it was. The run must give saturation temperatures.
    """
    move = {f.name: r * weight for f, r in zip(FEATURES, np.asarray(residuals), strict=True)}
    values = run.values.copy()
    column = dict(zip(run.machine.signals, values.T, strict=True))

    def growth(feature: str) -> Floats:
        grown: Floats = np.expm1(move[feature] / 100)
        return grown

    chilled = column["chilled_water_entering_temp"] - column["chilled_water_leaving_temp"]
    condenser = column["condenser_water_leaving_temp"] - column["condenser_water_entering_temp"]
    warmer = condenser * growth("condenser_delta")
    changes = {
        "chilled_water_entering_temp": chilled * growth("evaporator_delta"),
        "condenser_water_leaving_temp": warmer,
        "condenser_saturation_temp": warmer + move["condenser_approach"],
        "evaporator_saturation_temp": -move["evaporator_approach"],
        "suction_temp": move["suction_superheat"] - move["evaporator_approach"],
        "chilled_water_flow": column.get("chilled_water_flow", 0) * growth("chilled_flow"),
        "condenser_water_flow": column.get("condenser_water_flow", 0) * growth("condenser_flow"),
    } | {name: move[name] for name in _DIRECT}
    for name in changes.keys() & column.keys():
        column[name] += changes[name]
    return replace(run, values=values)


def with_drift(run: Run, signal: str, sign: int) -> Run:
    """One sensor creeps to 2 K or 15% off over the first half of the run, and stays there."""
    creep = sign * np.clip(np.linspace(0, 2, len(run.times)), 0, 1)
    values = run.values.copy()
    column = values[:, run.machine.signals.index(signal)]
    absolute = SIGNALS[signal].quantity in ("temperature", "difference")
    column += 2 * creep if absolute else 0.15 * creep * column
    return replace(run, values=values)


def with_loss(run: Run, signal: str) -> Run:
    """One sensor stops answering a third of the way through."""
    values = run.values.copy()
    values[len(values) // 3 :, run.machine.signals.index(signal)] = np.nan
    return replace(run, values=values)


def rows(run: Run, chosen: ArrayLike | slice) -> Run:
    index = chosen if isinstance(chosen, slice) else np.asarray(chosen)
    return replace(run, times=run.times[index], values=run.values[index])


def joined(runs: Sequence[Run]) -> Run:
    """One run a day, as if they were one chiller's log."""
    times = [run.times - run.times[0] + 86400 * day for day, run in enumerate(runs)]
    return replace(runs[0], times=np.concatenate(times), values=np.vstack([r.values for r in runs]))


def every(run: Run, seconds: float) -> Run:
    """The run as a slower logger would have recorded it."""
    return rows(run, np.unique(run.times // seconds, return_index=True)[1])
