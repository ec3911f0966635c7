"""BACnet's engineering units, as chillwatch's."""

import math

from chillwatch.core.machine.signals import UNITS, Quantity, conversion, signal_named
from chillwatch.sources.bacnet.settings import ObjectId

UNSTATED = "no-units"
# BACnet does not say whether a pressure is gauge or absolute.
OURS = {
    "degrees-celsius": ("degC",),
    "degrees-fahrenheit": ("degF",),
    "degrees-kelvin": ("K",),
    "delta-degrees-fahrenheit": ("degF",),
    "delta-degrees-kelvin": ("K",),
    "kilowatts": ("kW",),
    "watts": ("W",),
    "percent": ("percent",),
    "amperes": ("A",),
    "us-gallons-per-minute": ("gpm",),
    "liters-per-second": ("L/s",),
    "cubic-meters-per-hour": ("m3/h",),
    "kilopascals": ("kPa", "kPag"),
    "bars": ("bara", "barg"),
    "pounds-force-per-square-inch": ("psia", "psig"),
}
# Those that become one of the above by a signal's `scale`.
SCALED = {
    "liters-per-minute": ("liters-per-second", 1 / 60),
    "liters-per-hour": ("cubic-meters-per-hour", 0.001),
    "cubic-meters-per-second": ("liters-per-second", 1000.0),
    "cubic-meters-per-minute": ("cubic-meters-per-hour", 60.0),
    "imperial-gallons-per-minute": ("liters-per-second", 4.54609 / 60),
    "us-gallons-per-hour": ("us-gallons-per-minute", 1 / 60),
    "pascals": ("kilopascals", 0.001),
    "hectopascals": ("kilopascals", 0.1),
    "millibars": ("kilopascals", 0.1),
    "megawatts": ("kilowatts", 1000.0),
}
_SAME = {"bar": "bara"}
_SCALE_TOLERANCE = 0.005  # so that 0.0167 passes for a sixtieth


def ours(stated: str) -> tuple[tuple[str, ...], float]:
    """The units that it may be in, after multiplying by the number."""
    stated, scale = SCALED.get(stated, (stated, 1.0))
    return OURS.get(stated, ()), scale


def _suits(stated: str, quantity: Quantity) -> bool:
    if stated.startswith("delta-") and quantity != "difference":
        return False  # 5 K of difference is not -268 degC, nor is it 5 degC
    return any(unit in UNITS[quantity] for unit in ours(stated)[0])


def fits(name: ObjectId, stated: str, signal: str) -> bool:
    """Whether an object of this type, with these units or none, could be that signal."""
    quantity = signal_named(signal).quantity
    if quantity == "state" or not name.has_units:
        return quantity == "state" and not stated
    return not stated or _suits(stated, quantity)


def contradicts(stated: str, signal: str, unit: str | None, scale: float) -> bool:
    """Whether the units that a device states rule out the config's."""
    quantity = signal_named(signal).quantity
    if stated == UNSTATED or quantity in ("state", "extra") or unit is None:
        return False
    meant, needed = ours(stated)
    if not _suits(stated, quantity):
        return True
    if stated in SCALED and not math.isclose(scale, needed, rel_tol=_SCALE_TOLERANCE):
        return True
    if quantity == "difference":
        return conversion(signal, meant[0]) != conversion(signal, unit)
    return _SAME.get(unit, unit) not in meant


def mending(stated: str, signal: str) -> str:
    """What to do about a contradiction."""
    if not _suits(stated, signal_named(signal).quantity):
        return "Check that it is the right object"
    meant, scale = ours(stated)
    units = " or ".join(f'"{unit}"' for unit in meant)
    return f"Correct unit to {units}" + f" with scale = {scale:.6g}" * (stated in SCALED)
