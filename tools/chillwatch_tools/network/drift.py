"""How a healthy chiller differs from itself: from day to day, and from month to month."""

import numpy as np

from chillwatch.core.intake.features import CLUES, INDEX, NAMES, RUNNING, STANDING, Floats
from chillwatch.core.noise import Noise


def row(**residuals: float) -> Floats:
    clues = np.zeros(len(CLUES))
    clues[[INDEX[name] for name in residuals]] = list(residuals.values())
    return clues


PLANT_ROOM = row(oil_sump_temp=0.27, oil_feed_temp=0.42)  # its air, and the oil cooler's water

# One standard deviation of each independent way, as RP-1043's healthy days show them.
# fmt: off
WAYS: Floats = np.array([
    # where the charge happens to sit
    row(evaporator_delta=-0.6, condenser_delta=-0.4, delta_ratio=0.2, capacity=-0.6,
        heat_rejected=-0.4, condenser_approach=0.09, condenser_split=0.09, coil_split=0.09,
        subcooling=0.09, discharge_temp=0.12, discharge_superheat=0.04, liquid_approach=-0.01),
    row(evaporator_approach=0.17, suction_superheat=0.11),  # the expansion valve
    PLANT_ROOM,
    row(chilled_flow=-0.6, evaporator_delta=0.6, delta_ratio=-0.6),
    row(condenser_flow=-0.6, condenser_delta=0.6, delta_ratio=0.6),
    row(condenser_delta=0.5, delta_ratio=0.5, heat_rejected=0.5),
    row(evaporator_delta=0.5, condenser_delta=0.5, capacity=0.5, heat_rejected=0.5),  # the meter
    row(chilled_flow=0.5, capacity=0.5),
    row(condenser_flow=0.5, heat_rejected=0.5),
    row(evaporator_approach=0.05),
    row(condenser_approach=0.04, discharge_superheat=-0.04),
    row(discharge_temp=0.15, discharge_superheat=0.15),
    row(discharge_superheat=0.08),
    row(oil_sump_temp=0.1),
    row(oil_feed_temp=0.15),
    row(suction_superheat=0.08),
    row(subcooling=0.11, liquid_approach=-0.08, condenser_approach=0.03),  # the subcooler
    row(subcooling=0.03, liquid_approach=-0.03),
    # wind and sun on an air coil
    row(condenser_split=0.2, coil_split=0.2),
    row(fan_speed=2.0, condenser_split=-0.1),
])[:, RUNNING]
# Over weeks the charge's wanderings average out, and pumps, seasons and plant rooms take over.
_SLOW = {
    "evaporator_delta": 2.0, "condenser_delta": 2.5, "delta_ratio": 2.5, "capacity": 1.5,
    "heat_rejected": 1.5, "chilled_flow": 1.8, "condenser_flow": 2.0, "evaporator_approach": 0.09,
    "condenser_approach": 0.07, "discharge_temp": 0.35, "discharge_superheat": 0.25,
    "oil_sump_temp": 0.36, "oil_feed_temp": 0.6, "suction_superheat": 0.2, "subcooling": 0.16,
    "liquid_approach": 0.15, "condenser_split": 0.5, "coil_split": 0.45, "fan_speed": 3.0,
}
# fmt: on
# Whether a pump runs at night decides what the condenser and the shells read.
_STANDSTILL_K = (0.12, 0.25, 0.22)


def _noise() -> Noise:
    drift = np.zeros(len(CLUES))
    drift[STANDING] = _STANDSTILL_K
    drift[RUNNING] = np.sqrt((WAYS**2).sum(axis=0)).round(3)
    for index, name in enumerate(CLUES):
        if name.endswith("_tilt"):
            drift[index] = drift[NAMES.index(name.removesuffix("_tilt"))]
    return Noise(drift, np.array([_SLOW.get(n, d) for n, d in zip(CLUES, drift, strict=True)]))


NOISE = _noise()
