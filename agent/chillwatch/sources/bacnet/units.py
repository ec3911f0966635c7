"""BACnet's engineering units, as chillwatch's."""

from chillwatch.core.machine.signals import UNITS, conversion, signal_named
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
_SAME = {"bar": "bara"}


def fits(name: ObjectId, stated: str, signal: str) -> bool:
    """Whether an object of this type, with these units or none, could be that signal."""
    quantity = signal_named(signal).quantity
    if quantity == "state" or not name.has_units:
        return quantity == "state" and not stated
    return not stated or any(unit in UNITS[quantity] for unit in OURS.get(stated, ()))


def contradicts(stated: str, signal: str, unit: str | None) -> bool:
    """Whether the units that a device states rule out the config's."""
    quantity = signal_named(signal).quantity
    if stated == UNSTATED or quantity in ("state", "extra") or unit is None:
        return False
    meant = OURS.get(stated, ())
    if quantity == "difference" and meant and meant[0] in ("K", "degC", "degF"):
        return conversion(signal, meant[0]) != conversion(signal, unit)
    return _SAME.get(unit, unit) not in meant
