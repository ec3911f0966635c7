"""Whether a chiller's gauge pressures can be read without knowing how high it stands."""

from chillwatch.core.machine.description import Machine
from chillwatch.core.machine.refrigerants import curve
from chillwatch.core.machine.signals import ATMOSPHERE_KPA, GAUGE_UNITS, atmosphere_kpa

_EXAMPLE_METRES = 1000
_MATTERS_KELVIN = 0.5  # at that height
_EVAPORATING_DEGC = 5.0


def altitude_question(machine: Machine) -> str | None:
    """What to tell someone who has left `altitude` out, where it matters."""
    gauged = any(unit in GAUGE_UNITS for _, unit in machine.units)
    if machine.altitude is not None or not gauged or not machine.refrigerant:
        return None
    saturation = curve(machine.refrigerant)
    kpa = saturation.lowest_kpa
    while saturation.temperature(kpa) < _EVAPORATING_DEGC:
        kpa *= 1.01
    misread = kpa + ATMOSPHERE_KPA - atmosphere_kpa(_EXAMPLE_METRES)
    error = saturation.temperature(misread) - saturation.temperature(kpa)
    if error < _MATTERS_KELVIN:
        return None
    return (
        "set altitude, in metres (0 at sea level): without it, gauge pressures put the"
        f" {machine.refrigerant} evaporator {error:.1f} K too warm at {_EXAMPLE_METRES:,} m"
    )
