"""Faults added to a real log, from textbook heat transfer and the Carnot cycle.

Nothing here comes from the chiller model that trains the network, so that a score on these faults
tests that model too. Each takes the log's columns and how far the fault has grown at each row,
from 0 to 1, and returns what it adds to each signal.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from chillwatch.core.records import Fault
from chillwatch.core.series import Floats
from chillwatch_tools.evaluate.outcome import DAY
from chillwatch_tools.training.runs import Run

Columns = Mapping[str, Floats]
Shifts = dict[str, Floats]

CHILLED_IN, CHILLED_OUT = "chilled_water_entering_temp", "chilled_water_leaving_temp"
CONDENSER_IN, CONDENSER_OUT = "condenser_water_entering_temp", "condenser_water_leaving_temp"
EVAPORATING, CONDENSING = "evaporator_saturation_temp", "condenser_saturation_temp"
NEEDED = {CHILLED_IN, CHILLED_OUT, CONDENSER_IN, CONDENSER_OUT, EVAPORATING, CONDENSING, "power"}

SLOW_DAYS = 45
_APPROACH = 2.0  # K that a grown fault adds at the log's highest loads
_STARVED_SUPERHEAT = 4.0  # K at the discharge
_FLOW_LOST = 0.3
_EXTRA_POWER = 0.1
_SUPERHEAT_PER_LIFT = 0.3  # K at the discharge for each K of lift, as for R-134a
_SHARE_OF_CARNOT = 0.6
_LEAST_LIFT = 10.0  # K; a chiller that is just starting has not yet built any
_NTU = 1.5  # of a flooded tube bundle at design flow, with half its resistance on the water side


@dataclass(frozen=True)
class Change:
    name: str
    shifts: Callable[[Columns, Floats], Shifts]
    days: float  # to grow; 0 is a step
    fault: Fault | None = None
    sensor: str | None = None  # the one that has drifted, which it does while stopped too

    def added_to(self, run: Run, onset: float) -> Run:
        grown = np.clip((run.times - onset) / (self.days * DAY or 1), 0, 1)
        if not self.sensor:
            grown *= running(run)
        values = run.values.copy()
        columns = dict(zip(run.machine.signals, values.T, strict=True))
        for signal, shift in self.shifts(columns, grown).items():
            if signal in columns:
                columns[signal] += np.nan_to_num(shift)
        return replace(run, values=values, condition=self.fault or "healthy")


def column(run: Run, signal: str) -> Floats:
    return run.values[:, run.machine.signals.index(signal)]


def running(run: Run) -> Floats:
    """1 in the rows that draw over a tenth of the log's highest power, else 0."""
    power = column(run, "power")
    return np.where(power > 0.1 * np.nanpercentile(power, 95), 1.0, 0.0)


def _load(columns: Columns) -> Floats:
    cooling = columns[CHILLED_IN] - columns[CHILLED_OUT]
    load: Floats = np.clip(cooling / np.nanpercentile(cooling, 95), 0, 1)
    return load


def _lifted(columns: Columns, condensing: Floats, evaporating: Floats) -> Shifts:
    """All that follows when the saturation temperatures move, at the same cooling."""
    lift = np.maximum(columns[CONDENSING] - columns[EVAPORATING], _LEAST_LIFT)
    more_lift = condensing - evaporating
    cop = _SHARE_OF_CARNOT * (columns[EVAPORATING] + 273.15) / lift
    more_power = more_lift / lift
    warmer = (columns[CONDENSER_OUT] - columns[CONDENSER_IN]) * more_power / (1 + cop)
    return {
        CONDENSER_OUT: warmer,
        CONDENSING: condensing + warmer,
        EVAPORATING: evaporating,
        "suction_temp": evaporating,
        "liquid_line_temp": condensing + warmer,
        "discharge_temp": condensing + warmer + _SUPERHEAT_PER_LIFT * more_lift,
        "power": columns["power"] * more_power,
    }


def _throttled(delta: Floats, flow: Floats) -> tuple[Floats, Floats]:
    """What a share of the flow adds to a tube bundle's delta-T and to its approach."""
    ntu = _NTU / (0.5 + 0.5 * flow**-0.8) / flow
    return delta / flow - delta, delta / flow / np.expm1(ntu) - delta / np.expm1(_NTU)


def _fouling(columns: Columns, grown: Floats) -> Shifts:
    return _lifted(columns, _APPROACH * grown * _load(columns), 0 * grown)


def _low_charge(columns: Columns, grown: Floats) -> Shifts:
    """Behind a float the condenser keeps its liquid, and the evaporator's top tubes run dry."""
    shifts = _lifted(columns, 0 * grown, -_APPROACH * grown * _load(columns))
    shifts["discharge_temp"] += _STARVED_SUPERHEAT * grown
    shifts["suction_temp"] = 0 * grown
    return shifts


def _low_condenser_flow(columns: Columns, grown: Floats) -> Shifts:
    lost = _FLOW_LOST * grown
    wider, approach = _throttled(columns[CONDENSER_OUT] - columns[CONDENSER_IN], 1 - lost)
    shifts = _lifted(columns, wider + approach, 0 * grown)
    shifts[CONDENSER_OUT] += wider
    return shifts | {"condenser_water_flow": -lost * columns.get("condenser_water_flow", 0)}


def _low_chilled_flow(columns: Columns, grown: Floats) -> Shifts:
    """The chiller holds its leaving temperature, so the water comes back warmer."""
    lost = _FLOW_LOST * grown
    wider, approach = _throttled(columns[CHILLED_IN] - columns[CHILLED_OUT], 1 - lost)
    return _lifted(columns, 0 * grown, -approach) | {
        CHILLED_IN: wider,
        "chilled_water_flow": -lost * columns.get("chilled_water_flow", 0),
    }


def _more_power(columns: Columns, grown: Floats) -> Shifts:
    return {"power": _EXTRA_POWER * grown * columns["power"]}


def _faint(_: Columns, grown: Floats) -> Shifts:
    return {CONDENSING: 0.5 * grown, "subcooling": 0.5 * grown}


def _offset(sensor: str, kelvin: float, _: Columns, grown: Floats) -> Shifts:
    return {sensor: kelvin * grown}


def drift(sensor: str, kelvin: float) -> Change:
    return Change(
        f"{sensor} {kelvin:+g} K", partial(_offset, sensor, kelvin), SLOW_DAYS, None, sensor
    )


SLOW_FAULTS = (
    Change("Condenser fouling", _fouling, SLOW_DAYS, "condenser_fouling"),
    Change("Low charge", _low_charge, SLOW_DAYS, "refrigerant_leak"),
    Change("Condenser strainer", _low_condenser_flow, SLOW_DAYS, "low_condenser_flow"),
    Change("Chilled water strainer", _low_chilled_flow, SLOW_DAYS, "low_evaporator_flow"),
)
FLOW_LOSSES = (
    Change("Chilled flow loss after the step", _low_chilled_flow, 0, "low_evaporator_flow"),
    Change("Condenser flow loss after the step", _low_condenser_flow, 0, "low_condenser_flow"),
)
MORE_POWER = Change("10% more power", _more_power, 0, "excess_power")
FAINT = Change("Condenser approach and subcooling 0.5 K up on the healthy runs", _faint, 0)
