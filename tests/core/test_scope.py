import numpy as np
import pytest

from chillwatch.core.intake.features import scopes_of
from chillwatch.core.machine.description import CHILLED, Machine
from chillwatch.core.machine.refrigerants import curve
from chillwatch.core.machine.scope import Readings

WATER = dict(zip(CHILLED, (12.0, 7.0), strict=True))


def read(values, **description):
    row = Readings({name: np.array([value]) for name, value in values.items()}, 1)
    scopes = scopes_of(Machine(tuple(values), **description))
    return [{name: own.item() for name, own in each.read(row).items()} for each in scopes]


def test_pressures_stand_in_with_dew_point_for_the_evaporator_and_bubble_for_the_condenser():
    pressures = {"evaporator_pressure": 550.0, "condenser_pressure": 1750.0}
    (readings,) = read(
        WATER | pressures | {"power": 90.0, "liquid_line_temp": 35.0}, refrigerant="R-407C"
    )
    glide = curve("R-407C")
    assert glide.temperature(1750) - glide.bubble(1750) > 4
    assert readings["evaporator_saturation_temp"] == glide.temperature(550)
    assert readings["condenser_saturation_temp"] == glide.bubble(1750)
    assert readings["subcooling"] == pytest.approx(5, abs=0.3)


def test_a_measured_saturation_temperature_beats_its_pressure():
    both = {"condenser_pressure": 900.0, "condenser_saturation_temp": 30.0, "power": 90.0}
    assert read(WATER | both, refrigerant="R-134a")[0]["condenser_saturation_temp"] == 30


def test_a_pressure_needs_a_refrigerant():
    with pytest.raises(ValueError, match="condenser_pressure needs a refrigerant"):
        Machine((*CHILLED, "power", "condenser_pressure"))


def test_circuits_have_their_own_load_and_the_chiller_their_sum():
    own = {"A.power": 60.0, "B.power": 20.0, "A.discharge_temp": 50.0, "B.discharge_temp": 45.0}
    assert [(r["load"], r["sharing"], r.get("discharge_temp")) for r in read(WATER | own)] == [
        (80, 0.25, None),
        (60, 0.25, 50),
        (20, 0.75, 45),
    ]


def test_a_shared_meter_is_given_to_the_circuits_that_run():
    own = {"A.running": 1.0, "B.running": 0.0, "A.discharge_temp": 50.0, "B.discharge_temp": 20.0}
    assert [r["load"] for r in read(WATER | own | {"power": 80.0})] == [80, 80, 0]
