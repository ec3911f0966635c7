"""Refrigerant properties along saturation, as small curves fitted to CoolProp.

CoolProp takes seconds to import, so only `write_curves` needs it.
"""

from functools import cache
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Polynomial = tuple[float, ...]  # highest power first

KELVIN = 273.15
COLDEST, HOTTEST = -25.0, 68.0  # degC, over which the curves were fitted
COOLPROP_NAMES = {
    "R-134a": "R134a",
    "R-513A": "R513A.mix",
    "R-1234ze(E)": "R1234ze(E)",
    "R-1233zd(E)": "R1233zd(E)",
    "R-123": "R123",
    "R-410A": "R410A",
    "R-32": "R32",
    "R-22": "R22",
}
_CURVES = Path(__file__).with_name("fluids.json")
_TYPICAL_SUPERHEAT = 15.0  # K, over which the vapour's heat capacity is averaged


def at(curve: Polynomial, celsius: Array | float) -> Array:
    """A curve's value, held level beyond the temperatures that it was fitted on."""
    return np.asarray(np.polyval(curve, np.clip(celsius, COLDEST, HOTTEST)))


class Fluid(msgspec.Struct, frozen=True):
    """Curves of degC, in kPa, kJ/kg and kJ/kg K."""

    log_pressure: Polynomial
    liquid_enthalpy: Polynomial
    vapour_enthalpy: Polynomial
    vapour_entropy: Polynomial
    vapour_heat_capacity: Polynomial
    boiling_point: Polynomial  # of log_pressure

    def pressure(self, celsius: Array | float) -> Array:
        return np.exp(at(self.log_pressure, celsius))

    def with_gas(self, celsius: Array, kpa: Array | float) -> Array:
        """The saturation temperature that a panel works out when another gas adds its pressure."""
        if not np.any(kpa):
            return celsius
        own = self.pressure(celsius)
        pure, mixed = (np.polyval(self.boiling_point, np.log(p)) for p in (own, own + kpa))
        return np.asarray(celsius + mixed - pure)

    def isentropic_work(self, evaporating: Array, condensing: Array) -> Array:
        """Of compressing saturated vapour."""
        heat_capacity = at(self.vapour_heat_capacity, condensing)
        entropy = at(self.vapour_entropy, evaporating) - at(self.vapour_entropy, condensing)
        superheat = (condensing + KELVIN) * np.expm1(entropy / heat_capacity)
        rise = at(self.vapour_enthalpy, condensing) - at(self.vapour_enthalpy, evaporating)
        return rise + heat_capacity * superheat


@cache
def fluids() -> dict[str, Fluid]:
    return msgspec.json.decode(_CURVES.read_bytes(), type=dict[str, Fluid])


def fit_fluid(refrigerant: str) -> Fluid:
    from CoolProp.CoolProp import PropsSI

    name = COOLPROP_NAMES[refrigerant]
    celsius = np.linspace(COLDEST, HOTTEST - 3, 31)

    def saturated(quantity: str, vapour: int) -> Array:
        return np.array([PropsSI(quantity, "T", t + KELVIN, "Q", vapour, name) for t in celsius])

    def fit(x: Array, y: Array, degree: int = 4) -> Polynomial:
        return tuple(float(f"{c:.10g}") for c in np.polyfit(x, y, degree))

    dew, vapour = saturated("P", 1), saturated("H", 1)
    superheated = [
        PropsSI("H", "T|gas", t + KELVIN + _TYPICAL_SUPERHEAT, "P", p, name)
        for t, p in zip(celsius, dew, strict=True)
    ]
    log_pressure = np.log((dew + saturated("P", 0)) / 2000)
    return Fluid(
        log_pressure=fit(celsius, log_pressure),
        liquid_enthalpy=fit(celsius, saturated("H", 0) / 1000),
        vapour_enthalpy=fit(celsius, vapour / 1000),
        vapour_entropy=fit(celsius, saturated("S", 1) / 1000),
        vapour_heat_capacity=fit(celsius, (superheated - vapour) / _TYPICAL_SUPERHEAT / 1000),
        boiling_point=fit(log_pressure, celsius, 3),
    )


def write_curves() -> None:
    """Refit every refrigerant, and replace fluids.json."""
    lines = (
        f'"{name}": {msgspec.json.encode(fit_fluid(name)).decode()}' for name in COOLPROP_NAMES
    )
    _CURVES.write_text("{\n" + ",\n".join(lines) + "\n}\n")
