"""What a kelvin of condenser water or of chilled water is worth, and when there was room for it."""

import math
from collections.abc import Iterator

import numpy as np

from chillwatch.core.audit.operation import Finding, Operation
from chillwatch.core.audit.surface import Estimate
from chillwatch.core.baseline.fitting import POWER_PER_KELVIN
from chillwatch.core.energy.use import rough
from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER
from chillwatch.core.series import Floats

# How a kelvin less moves the surface's point: its lift, and its leaving water.
_COOLER_CONDENSER, _WARMER_CHILLED = np.array([0, -1, 0, 0]), np.array([0, -1, 1, 0])
_MOST_DOUBT = 0.44  # of a kelvin's worth
_MOST_WORTH = POWER_PER_KELVIN[0] + 2.5 * POWER_PER_KELVIN[1]  # more is a load that was misread
# In makers' curves a kelvin at the evaporator differs by so much from one at the condenser.
_EITHER_END = 0.45
_LEAST_LIFT_RANGE_K = 1.5
_TOWER_APPROACH_K, _COLDEST_INLET, _MOST_ROOM_K = 4.0, 18.0, 3.0
_PART_LOAD, _LOW_LOAD = 0.85, 0.7  # of its high load
_RESET_K = 1.0


def _worth(run: Operation, finding: Finding, move: Floats, room: Floats, what: str) -> Finding:
    """`room` has each hour's kelvins."""
    surface, why = run.surface, "that needs the power or the motor current"
    if np.isfinite(run.drawn).any():
        why = "its power does not follow its cooling closely enough; a flow meter would help"
    if surface:
        point, drawn = surface.point[surface.used], (run.drawn * run.hours)[surface.used]
        worth = surface.difference(point - move / 2, point + move / 2, drawn / drawn.sum())
        leak = surface.leak / 2
        worth = Estimate(worth.value - leak, math.hypot(worth.doubt, leak))
        why = "its lift has varied too little at any one load"
        wide = np.ptp(np.quantile(point[:, 1], [0.05, 0.95])) >= _LEAST_LIFT_RANGE_K
        if wide and worth.doubt < _MOST_DOUBT * worth.value and worth.value < _MOST_WORTH:
            if move is _WARMER_CHILLED and surface.fixed_setpoint:
                worth = Estimate(worth.value, math.hypot(worth.doubt, _EITHER_END * worth.value))
                finding.seen += " The setpoint has hardly moved, so the next figure is an estimate."
            finding.percent_per_kelvin, (low, high) = round(worth.value, 2), worth.ends
            finding.seen += f" Each 1 K {what} saves {worth.value:.1f}% of its power"
            finding.seen += f" ({low:.1f} to {high:.1f}%)."
            if total := worth.value / 100 * run.kwh.sum():
                finding.seen += f" That is {total / run.hours.sum():,.1f} kW on average, or"
                finding.seen += f" {rough(total)} kWh over these {run.days} days."
            finding.assumes += "; water flows that do not follow the load" * (not surface.metered)
            gain = float(np.nansum(run.kwh * room)) / 100
            return run.bill.price(finding, Estimate(gain * worth.value, gain * worth.doubt))
    finding.seen += f" What a degree is worth cannot be told: {why}."
    return finding


def condenser_water(run: Operation) -> Iterator[Finding]:
    inlet, wet_bulb = run.readings[CONDENSER_WATER[0]], run.readings["wet_bulb_temp"]
    if (hours := run.known(inlet, run.load)) is None:
        return
    seen = f"It was given condenser water at {inlet[hours].mean():.1f} degC on average."
    if (both := run.known(inlet, wet_bulb)) is not None:
        least = np.maximum(wet_bulb + _TOWER_APPROACH_K, _COLDEST_INLET)
        room = (inlet - least).clip(0, _MOST_ROOM_K)
        seen += (
            f" That is {(inlet - wet_bulb)[both].mean():.1f} K above the wet bulb, and there was "
            f"room for 1 K or more in {run.tell_hours(room >= 1)}."
        )
        assumes = (
            f"a tower that can come within {_TOWER_APPROACH_K:.0f} K of the wet bulb, and a gain "
            f"of at most {_MOST_ROOM_K:.0f} K"
        )
    else:
        spare = run.load < _PART_LOAD * run.high_load
        room = spare * (inlet - _COLDEST_INLET).clip(0, 1)
        seen += f" The tower may have had room in {run.tell_hours(room > 0)}, at part load."
        assumes = "1 K cooler in those hours, which only a wet bulb reading can confirm"
    finding = Finding(
        kind="condenser_water",
        title="Cooler condenser water",
        seen=seen,
        advice="a lower tower setpoint, or one that follows the wet bulb",
        limit="the maker's least lift and coldest inlet, and the tower fans' own power",
        assumes=f"{assumes}; no inlet below {_COLDEST_INLET:.0f} degC; no more fan power",
    )
    yield _worth(run, finding, _COOLER_CONDENSER, room, "cooler")


def chilled_water(run: Operation) -> Iterator[Finding]:
    leaving = run.readings[CHILLED[1]]
    if (hours := run.known(leaving, run.load)) is None:
        return
    high = run.high_load
    needed = float(np.median(leaving[hours & (run.load >= _PART_LOAD * high)]))
    room = (run.load < _LOW_LOAD * high) & (leaving < needed + _RESET_K)
    finding = Finding(
        kind="chilled_water",
        title="Warmer chilled water at low load",
        seen=(
            f"At high load it made chilled water at {needed:.1f} degC. For "
            f"{run.tell_hours(room)} the load was under {_LOW_LOAD:.0%} of that, and the water "
            "was still as cold."
        ),
        advice="raising the setpoint when the load is low",
        limit="humidity, any process that needs the cold water, and the pumps' own power",
        assumes="1 K warmer in those hours; no more pump power",
    )
    yield _worth(run, finding, _WARMER_CHILLED, room.astype(float), "warmer")
