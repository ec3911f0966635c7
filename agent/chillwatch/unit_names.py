"""Units as exports spell them, in a column's name, a row of units or beside a number."""

import re
import unicodedata

_SPELLINGS = {
    "degC": "c degc °c oc celsius degreesc degreescelsius",
    "degF": "f degf °f of fahrenheit degreesf degreesfahrenheit",
    "K": "k kelvin",
    "kW": "kw kilowatt kilowatts",
    "W": "w watt watts",
    "percent": "% percent pct %rla rla% %fla fla%",
    "A": "a amp amps ampere amperes",
    "gpm": "gpm usgpm gal/min",
    "L/s": "l/s lps l/sec",
    "m3/h": "m3/h m3/hr m^3/h cmh",
    "kPa": "kpaa kpa(a) kpaabs",
    "kPag": "kpag kpa(g)",
    "bara": "bara bar(a) barabs",
    "barg": "barg bar(g)",
    "psia": "psia",
    "psig": "psig",
}
_UNITS: dict[str, tuple[str, ...]] = {
    spelling: (unit,) for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()
} | {
    # A bare pressure unit does not say whether it is gauge or absolute.
    "kpa": ("kPa", "kPag"),
    "bar": ("bara", "barg"),
    "psi": ("psia", "psig"),
}
_BRACKETED = re.compile(r"[(\[]([^()\[\]]+(?:\([ag]\))?)[)\]]$")


def units_spelled(text: str) -> tuple[str, ...]:
    """Return the units that `text` can mean: none, one, or a gauge and an absolute one."""
    text = re.sub(r"[\s._-]", "", unicodedata.normalize("NFKC", text).casefold())
    bracketed = _BRACKETED.fullmatch(text)
    return _UNITS.get(bracketed[1] if bracketed else text, ())


def split_unit(name: str) -> tuple[str, tuple[str, ...]]:
    """Part a column's name from a unit at its end, as in "CHWST (°F)" or "Power_kW"."""
    name = name.strip()
    bracketed = _BRACKETED.search(name[-40:])
    if bracketed and (units := units_spelled(bracketed[1])):
        return name.removesuffix(bracketed[0]).strip(), units
    last = re.split(r"[\s_.]", name)[-1]
    # A lone letter, as in "Circuit A", is more often a label than a unit.
    if (len(last) > 1 or last == "%") and last.casefold() != "of" and units_spelled(last):
        return name.removesuffix(last).rstrip(" _,."), units_spelled(last)
    return name, ()
