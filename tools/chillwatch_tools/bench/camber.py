"""CAMBER's drift monitors on both approaches, at their defaults. This runs in its environment."""

import json
from math import inf
from typing import Any

import numpy as np
import pandas as pd
from camber.chillerbaseline import fit_approach_baseline
from camber.chillerdrift import ApproachDriftMonitor

_APPROACHES = ("condenser", "evaporator")
# Its default starts at 0 degF, and would drop every row of a chiller with a sensor offset.
_PLAUSIBLE = (-10.0, 50.0)


def _first_alarm(healthy: Any, judged: Any) -> float:
    """Unix time, or infinity."""
    walls = [inf]
    for approach in _APPROACHES:
        where = {"approach_col": approach, "approach_range": _PLAUSIBLE}
        baseline = fit_approach_baseline(healthy, **where)
        run = baseline and ApproachDriftMonitor(baseline).run(judged, **where)
        if run and run.alarmed:
            walls.append(pd.Timestamp(run.first_alarm_at).timestamp())
    return min(walls)


def first_alarms(path: str) -> str:
    """The file holds a healthy table and a judged one by turns: time, tons and the approaches."""
    frames = [
        pd.DataFrame(rows[:, 1:], pd.to_datetime(rows[:, 0], unit="s"), ["tons", *_APPROACHES])
        for rows in np.load(path).values()
    ]
    return json.dumps(list(map(_first_alarm, frames[::2], frames[1::2])))


def judge_log(path: str, healthy_days: int) -> float:
    """Read a simulated log with pandas, fit on its first days, and watch all of it."""
    log = pd.read_csv(path, index_col="time", parse_dates=True)
    leaving = log["chilled_water_leaving_temp"]
    kilowatts = 4.19 * log["chilled_water_flow"] * (log["chilled_water_entering_temp"] - leaving)
    condenser = log["condenser_saturation_temp"] - log["condenser_water_leaving_temp"]
    evaporator = leaving - log["evaporator_saturation_temp"]
    frame = pd.DataFrame(
        {"tons": kilowatts / 3.517, "condenser": 1.8 * condenser, "evaporator": 1.8 * evaporator}
    )
    return _first_alarm(
        frame[frame.index < frame.index[0] + pd.Timedelta(days=healthy_days)], frame
    )
