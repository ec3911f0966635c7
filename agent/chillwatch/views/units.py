"""Figures in SI or US units. Electric power and energy stay in kW and kWh."""

import math
import re
from dataclasses import dataclass

from chillwatch.core.energy.days import KW_PER_TON
from chillwatch.core.machine.signals import UNITS
from chillwatch.core.records import Symptom
from chillwatch.views.wording import number

# The name shown, and the gain and offset that lead from it to the stored unit.
Scale = tuple[str, float, float]
_US: dict[str, Scale] = {
    "degC": ("°F", *UNITS["temperature"]["degF"]),
    "K": ("°F", *UNITS["difference"]["degF"]),
    "L/s": ("gpm", *UNITS["flow"]["gpm"]),
    "kPa": ("psi", *UNITS["pressure"]["psia"]),
}
_FROM_US = {"degF": "degC", "gpm": "L/s"}
_AMOUNT = re.compile(
    r"(?<![\w.])(?:(?P<low>-?\d+(?:\.\d+)?) to )?(?P<high>-?\d+(?:\.\d+)?) "
    r"(?P<unit>degC|K|L/s|kPa)\b"
)
_HEAT = ("capacity", "heat_rejected")


@dataclass(frozen=True)
class Units:
    us: bool = False

    def scale(self, stored: str) -> Scale:
        plain = (stored.replace("degC", "°C"), 1.0, 0.0)
        return _US.get(stored, plain) if self.us else plain

    def of(self, symptom: Symptom) -> Scale:
        if self.us and symptom.name in _HEAT:
            return "tons", KW_PER_TON, 0.0
        if stored := _FROM_US.get(symptom.unit):  # an `extra_` point keeps the unit that it came in
            name, gain, offset = _US[stored]
            return (name, 1, 0) if self.us else (self.scale(stored)[0], 1 / gain, -offset / gain)
        return self.scale(symptom.unit)

    def digits(self, symptom: Symptom) -> int:
        """Those that the healthy spread warrants."""
        return max(math.ceil(-math.log10(max(symptom.spread / self.of(symptom)[1] / 2, 0.01))), 0)

    def compare(self, symptom: Symptom) -> tuple[str, str]:
        """Measured and expected."""
        name, gain, offset = self.of(symptom)
        measured, expected = (
            f"{number((value - offset) / gain, self.digits(symptom))} {name}".rstrip()
            for value in (symptom.measured, symptom.expected)
        )
        return measured, expected

    def say(self, sentence: str) -> str:
        """One that was written in SI units, such as a stored alarm's."""

        def convert(found: re.Match[str]) -> str:
            name, gain, offset = self.scale(found["unit"])
            ends = filter(None, (found["low"], found["high"]))
            told = (f"{(float(each) - offset) / gain:.1f}" if self.us else each for each in ends)
            return f"{' to '.join(told)} {name}"

        return _AMOUNT.sub(convert, sentence)

    def capacity(self, kw: float) -> str:
        return f"{kw / KW_PER_TON:,.0f} tons" if self.us else f"{kw:,.0f} kW"
