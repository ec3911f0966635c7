import numpy as np
import pytest

from chillwatch.core.machine.refrigerants import REFRIGERANTS, curve, is_low_pressure

MIXTURES = {  # by mole
    "R-513A": "R513A.mix",
    "R-454B": "R454B.mix",
    "R-514A": "R1336mzz(Z)[0.6357]&R1130(E)[0.3643]",
    "R-515B": "R1234ze(E)[0.9385]&R227ea[0.0615]",
}


@pytest.mark.parametrize("name", REFRIGERANTS)
def test_dew_and_bubble_points_are_near_those_of_coolprop(name):
    coolprop = pytest.importorskip("CoolProp.CoolProp", reason="CoolProp is a development oracle")
    fluid, fitted = MIXTURES.get(name, name.replace("-", "")), REFRIGERANTS[name]
    for celsius in np.linspace(-28, 64, 5):
        for vapour, line in ((0, fitted.bubble), (1, fitted.temperature)):
            kpa = coolprop.PropsSI("P", "T", celsius + 273.15, "Q", vapour, fluid) / 1000
            assert fitted.lowest_kpa < kpa < fitted.highest_kpa
            assert line(kpa) == pytest.approx(celsius, abs=0.15 if celsius < -20 else 0.1)


def test_usual_spellings_are_accepted():
    assert curve("r134A") is REFRIGERANTS["R-134a"]
    assert curve("R1234ze") is REFRIGERANTS["R-1234ze(E)"]


@pytest.mark.parametrize("name", ["R-143a", "R-513B", "R-1234ze(Z)", "R-12", "R-407A"])
def test_an_unknown_refrigerant_is_never_matched_by_its_spelling(name):
    with pytest.raises(ValueError, match="another fluid") as refusal:
        curve(name)
    assert "did you mean" not in str(refusal.value)


def test_low_pressure_machines_are_those_that_evaporate_in_a_vacuum():
    assert set(filter(is_low_pressure, REFRIGERANTS)) == {"R-11", "R-123", "R-514A", "R-1233zd(E)"}
