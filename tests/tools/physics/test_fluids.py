import numpy as np
import pytest

from chillwatch.core.machine.refrigerants import curve
from chillwatch_tools.physics.fluids import COOLPROP_NAMES, KELVIN, at, fit_fluid, fluids


@pytest.fixture(scope="module")
def props():
    return pytest.importorskip("CoolProp.CoolProp", reason="a development oracle").PropsSI


@pytest.mark.parametrize("refrigerant", COOLPROP_NAMES)
def test_work_and_cooling_effect_agree_with_coolprop(props, refrigerant):
    fluid, name = fluids()[refrigerant], COOLPROP_NAMES[refrigerant]
    for cold, hot in ((6.0, 22.0), (4.0, 37.0), (-2.0, 52.0)):
        vapour, entropy = (props(q, "T", cold + KELVIN, "Q", 1, name) for q in "HS")
        pressure, liquid = (props(q, "T", hot + KELVIN, "Q", 0, name) for q in "PH")
        work = (props("H", "P", pressure, "S", entropy, name) - vapour) / 1000
        assert fluid.isentropic_work(np.array(cold), np.array(hot)) == pytest.approx(work, rel=0.01)
        effect = at(fluid.vapour_enthalpy, cold) - at(fluid.liquid_enthalpy, hot)
        assert effect == pytest.approx((vapour - liquid) / 1000, rel=0.005)


def test_the_stored_curves_are_those_that_the_fit_gives(props):
    stored, fitted = fluids()["R-134a"], fit_fluid("R-134a")
    for name in stored.__struct_fields__:
        assert getattr(stored, name) == pytest.approx(getattr(fitted, name), rel=1e-3)


@pytest.mark.parametrize("refrigerant", COOLPROP_NAMES)
def test_the_gateway_reads_a_simulated_pressure_as_its_temperature(refrigerant):
    for celsius in (-5.0, 5.0, 35.0, 55.0):
        pressure = float(fluids()[refrigerant].pressure(celsius))
        assert curve(refrigerant).temperature(pressure) == pytest.approx(celsius, abs=0.05)
