import numpy as np
import pytest

from chillwatch.core.intake import Intake
from chillwatch.core.machine import BASIC_GROUPS, Machine
from chillwatch.core.refrigerants import REFRIGERANTS, curve

WITH_PRESSURES = tuple(group[-1] for group in BASIC_GROUPS)


@pytest.mark.parametrize("name", REFRIGERANTS)
def test_saturation_is_within_a_tenth_of_a_kelvin_of_coolprop(name):
    coolprop = pytest.importorskip("CoolProp.CoolProp", reason="CoolProp is a development oracle")
    fluid = name.replace("-", "") + ".mix" * (name == "R-513A")
    fitted = REFRIGERANTS[name]
    for celsius in np.linspace(-28, 64, 12):
        for vapour in (0, 1):
            kpa = coolprop.PropsSI("P", "T", celsius + 273.15, "Q", vapour, fluid) / 1000
            assert fitted.lowest_kpa < kpa < fitted.highest_kpa
            assert fitted.temperature(kpa) == pytest.approx(celsius, abs=0.1)


def test_usual_spellings_are_accepted_and_others_get_a_suggestion():
    assert curve("r134A") is REFRIGERANTS["R-134a"]
    assert curve("R1234ze") is REFRIGERANTS["R-1234ze(E)"]
    with pytest.raises(ValueError, match=r"did you mean .*'R-134a'"):
        curve("R-143a")


def test_pressures_stand_in_for_saturation_temperatures():
    with pytest.raises(ValueError, match="needs a refrigerant"):
        Machine(WITH_PRESSURES)
    intake = Intake(Machine(WITH_PRESSURES, "R-134a"))
    intake.take(0, [12.0, 7.0, 27.0, 32.0, 349.7, 887.0, 60.0])
    assert intake.point[4:6] == pytest.approx((5, 35), abs=0.05)
    assert intake.take(10, [12.0, 7.0, 27.0, 32.0, 20.0, 887.0, 60.0]) == "bad_data"
