"""Saturation temperature from pressure, without a property library on the gateway.

The curves are fitted to CoolProp 8. It has no R-514A or R-515B by name, so those come from its
mixture model: R-1336mzz(Z) with 25.3% of R-1130(E), and R-1234ze(E) with 8.9% of R-227ea, by mass.
"""

import re
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from chillwatch.core.machine.signals import ATMOSPHERE_KPA

if TYPE_CHECKING:
    from chillwatch.core.series import Floats

_COMFORT_EVAPORATING_DEGC = 5.0

_Number = TypeVar("_Number", float, "Floats")


class Curve(NamedTuple):
    """degC as a quintic in ln(kPa). A fluid that glides by about 0.1 K or less has only one."""

    lowest_kpa: float
    highest_kpa: float
    dew_line: tuple[float, ...]
    bubble_line: tuple[float, ...] = ()

    def temperature(self, kpa: _Number) -> _Number:
        """The dew point, which superheat is measured from."""
        return _quintic(self.dew_line, kpa)

    def bubble(self, kpa: _Number) -> _Number:
        """The bubble point, which subcooling is measured from."""
        return _quintic(self.bubble_line or self.dew_line, kpa)


def _quintic(coefficients: tuple[float, ...], kpa: _Number) -> _Number:
    import numpy as np  # not at the top, because `--help` imports this module

    return np.polyval(coefficients, np.log(kpa))  # type: ignore[return-value]


# fmt: off
REFRIGERANTS = {
    "R-134a": Curve(84, 2633, (
        -0.008551657082, 0.2758004194, -3.152692208, 19.17959781, -42.80014687, -34.43961484)),
    "R-513A": Curve(98, 2675, (
        -0.0128304532, 0.4055525896, -4.703461548, 28.45593234, -70.33404098, -5.727573632)),
    "R-1234ze(E)": Curve(61, 2008, (
        -0.004352817566, 0.1465628767, -1.557846396, 9.563877674, -13.52656158, -64.56655233)),
    "R-1233zd(E)": Curve(10, 659, (
        0.001321488629, -0.005094985593, 0.1047354749, 0.7286165764, 12.12188825, -64.16879105)),
    "R-123": Curve(6, 489, (
        0.001616330485, -0.008904507465, 0.1341470261, 0.6608670976, 12.71045982, -57.53286768)),
    "R-410A": Curve(269, 4662, (
        -0.04237873959, 1.436435852, -19.04268429, 127.176277, -409.3249633, 438.9644739)),
    "R-32": Curve(273, 5417, (
        -0.04148401206, 1.428244266, -19.22836981, 130.3178221, -425.8558686, 468.4397769)),
    "R-22": Curve(163, 3664, (
        -0.01692156205, 0.5680325893, -7.141788065, 45.91638536, -131.6218933, 68.47498619)),
    "R-11": Curve(7, 463, (
        0.001833053249, -0.01228372385, 0.1614904479, 0.5986590402, 13.03271048, -63.42072211)),
    "R-514A": Curve(5, 421, (
        0.00137516474, -0.006142679716, 0.1166031545, 0.7149953333, 12.38107962, -54.57316453)),
    "R-515B": Curve(60, 1801, (
        -0.002704920061, 0.09796935392, -0.9907060977, 6.289298082, -4.185695512, -75.04931909)),
    "R-1234yf": Curve(98, 2272, (
        -0.009644632245, 0.3013517917, -3.350077299, 19.87227031, -43.25546639, -40.37996496)),
    "R-454B": Curve(245, 4412, (
        -0.03668124339, 1.21332997, -15.63505917, 101.7033655, -315.3598107, 303.4162843), (
        -0.01960505816, 0.6724172745, -8.781357203, 58.30825939, -178.2728864, 129.5791501)),
    "R-407C": Curve(138, 3559, (
        -0.02597310694, 0.8112382555, -9.745250294, 59.49198376, -166.3447562, 108.2012182), (
        -0.00575709604, 0.2094692851, -2.57695086, 16.94499496, -40.39929519, -47.79593714)),
}
# fmt: on


def _bare(name: str) -> str:
    return re.sub(r"[-\s]|\(e\)$", "", name.casefold())


@cache
def curve(refrigerant: str) -> Curve:
    """Accepts the usual spellings (r134a, R1234ze); raises ValueError for an unknown one."""
    for name, found in REFRIGERANTS.items():
        if _bare(name) == _bare(refrigerant):
            return found
    # No "did you mean": R-513A and R-514A are a digit apart, and ten times apart in pressure.
    raise ValueError(
        f"unknown refrigerant {refrigerant!r}. A similar number is another fluid: unless yours is"
        f" one of {', '.join(sorted(REFRIGERANTS))}, leave it out and map the saturation"
        " temperatures"
    )


def is_low_pressure(refrigerant: str) -> bool:
    """Whether the evaporator runs below the atmosphere, so that a leak lets air in."""
    return bool(curve(refrigerant).temperature(ATMOSPHERE_KPA) > _COMFORT_EVAPORATING_DEGC)
