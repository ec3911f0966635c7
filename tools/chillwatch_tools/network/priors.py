"""What training assumes about buildings, before any evidence: how common each cause is, and how
it comes. These are judgements from the trade's experience, not measurements."""

from typing import NamedTuple

from chillwatch.core.records import Fault

KINDS = {"healthy": 0.27, "fault": 0.45, "pair": 0.03, "sensor": 0.18, "flow": 0.04, "odd": 0.03}
COLD_START_SHARE = 0.38  # nothing was seen of how the change began
# Labelled logs are single days from a cold start, and lead there. Elsewhere physics does.
REAL_SHARE = {True: 0.75, False: 0.12}
COLD_SENSOR_SHARE = 0.4  # of the usual: a chiller is first judged soon after commissioning
SENSOR_RAMP_SHARE, FLOW_RAMP_SHARE = 0.65, 0.3
DESCRIBED_SHARE = 0.5
MOTOR_CURRENT_SHARE = 0.3
STANDSTILL_SHARE = {True: 0.65, False: 0.12}  # by whether the window is a day or longer


class Prior(NamedTuple):
    weight: float
    ramp_share: float


FAULTS: dict[Fault, Prior] = {
    "low_condenser_flow": Prior(1.5, 0.5),
    "low_evaporator_flow": Prior(1.5, 0.5),
    "refrigerant_leak": Prior(3.0, 0.75),
    "refrigerant_overcharge": Prior(1.0, 0.02),  # it takes a service visit
    "condenser_fouling": Prior(2.5, 0.8),
    "non_condensables": Prior(1.0, 0.02),  # air cannot leak in above atmospheric pressure
    "excess_oil": Prior(1.0, 0.15),
    "evaporator_fouling": Prior(0.8, 0.85),
    "liquid_line_restriction": Prior(0.6, 0.4),
    "excess_power": Prior(1.2, 0.5),
}
FAILED_FAN = Prior(1.5, 0.1)  # low_condenser_flow on an air-cooled chiller
LOW_PRESSURE_AIR = Prior(2.0, 0.8)
