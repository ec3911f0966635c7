from dataclasses import replace

import numpy as np
import pytest

from chillwatch.core.machine.signals import signal_named
from chillwatch.core.records import FAULTS
from chillwatch_tools.physics import draw_plant
from chillwatch_tools.physics.site import DAY, MIDSUMMER

YEAR = MIDSUMMER + np.arange(0, 365 * DAY, 3.13 * DAY)


def plants(count=25, **kind):
    return [draw_plant(np.random.default_rng(seed), **kind) for seed in range(count)]


def steady(plant, load=0.9, running=True):
    """One warm hour at rated flows."""
    values = {
        "load": load,
        "setpoint": 7.0,
        "condenser_entering": 33.0 if plant.design.fans else 28.0,
        "chilled_flow": 1.0,
        "condenser_flow": 1.0,
        "running": running,
        "lead": 0,
        "stopped_for": DAY,
    }
    drawn = plant.conditions(YEAR[:1], np.random.default_rng(0))
    return replace(drawn, **{name: np.array([value]) for name, value in values.items()})


def symptoms(state):
    s = {name: float(value[0]) for name, value in state.items()}
    coolant = s.get("condenser_water_leaving_temp", s["outdoor_air_temp"])
    return s | {
        "chilled_drop": s["chilled_water_entering_temp"] - s["chilled_water_leaving_temp"],
        "condenser_rise": coolant - s.get("condenser_water_entering_temp", coolant),
        "evaporator_approach": s["chilled_water_leaving_temp"] - s["evaporator_saturation_temp"],
        "condenser_approach": s["condenser_saturation_temp"] - coolant,
        "suction_superheat": s["suction_temp"] - s["evaporator_saturation_temp"],
        "discharge_superheat": s["discharge_temp"] - s["condenser_saturation_temp"],
    }


def change(plant, fault, severity=100, **conditions):
    at = steady(plant, **conditions)
    healthy, faulty = symptoms(plant.state(at)), symptoms(plant.state(at, {fault: severity}))
    return {name: faulty[name] - healthy[name] for name in healthy}


@pytest.mark.parametrize(
    ("fault", "severity", "kind", "expected"),
    [
        ("low_evaporator_flow", 50, {}, "+chilled_drop -chilled_water_flow"),
        ("low_condenser_flow", 50, {}, "+condenser_rise -condenser_water_flow +power"),
        ("low_condenser_flow", 75, {"condenser": "air"}, "+condenser_approach =chilled_drop"),
        ("condenser_fouling", 50, {}, "+condenser_approach +discharge_temp +power"),
        ("condenser_fouling", 75, {"condenser": "air"}, "+condenser_approach +power"),
        ("evaporator_fouling", 50, {}, "+evaporator_approach +discharge_temp =chilled_drop"),
        ("refrigerant_leak", 50, {"expansion": "valve"}, "-subcooling"),
        ("refrigerant_leak", 100, {"condenser": "air"}, "-subcooling +suction_superheat"),
        ("refrigerant_leak", 50, {"expansion": "float"}, "+evaporator_approach"),
        ("refrigerant_leak", 50, {"expansion": "float"}, "+discharge_superheat"),
        ("refrigerant_leak", 50, {"expansion": "orifice"}, "+evaporator_approach"),
        ("refrigerant_overcharge", 50, {}, "+subcooling +condenser_approach"),
        ("non_condensables", 25, {}, "+condenser_approach +subcooling +power"),
        ("excess_oil", 50, {"compressor": "screw"}, "+oil_sump_temp +oil_feed_temp +power"),
        ("liquid_line_restriction", 50, {}, "+evaporator_approach +suction_superheat +subcooling"),
        ("excess_power", 50, {}, "+power =discharge_temp =condenser_approach =condenser_rise"),
    ],
)
def test_faults_go_the_way_that_service_manuals_say(fault, severity, kind, expected):
    for plant in plants(**{"condenser": "water", "circuits": 1} | kind):
        moved = change(plant, fault, severity)
        for word in expected.split():
            sign = np.sign(round(moved[word[1:]], 1))
            assert sign == "-=+".index(word[0]) - 1, (word, plant.design)


def test_fouling_and_a_restriction_grow_with_load_and_gas_hardly_does():
    for plant in plants(condenser="water", circuits=1):
        ratio = {
            fault: change(plant, fault, load=0.9)[name] / change(plant, fault, load=0.45)[name]
            for fault, name in (
                ("condenser_fouling", "condenser_approach"),
                ("evaporator_fouling", "evaporator_approach"),
                ("liquid_line_restriction", "evaporator_approach"),
                ("non_condensables", "condenser_approach"),
            )
        }
        assert 1.4 < ratio["condenser_fouling"] < 2.3
        assert 1.4 < ratio["evaporator_fouling"] < 2.3
        assert ratio["liquid_line_restriction"] > 3
        assert 0.8 < ratio["non_condensables"] < 1.25


def test_only_non_condensables_show_at_standstill():
    for plant in plants(8, circuits=1):
        for fault in FAULTS:
            moved = change(plant, fault, running=False)["condenser_saturation_temp"]
            assert moved > 0.5 if fault == "non_condensables" else moved == 0


def test_the_heat_balances():
    for plant in plants(condenser="water"):
        s = plant.state(steady(plant, load=0.7))
        heat = {
            side: 4.19
            * s[f"{side}_water_flow"]
            * (s[f"{side}_water_leaving_temp"] - s[f"{side}_water_entering_temp"])
            for side in ("chilled", "condenser")
        }
        assert -heat["chilled"] == pytest.approx(0.7 * plant.design.capacity)
        assert heat["condenser"] == pytest.approx(s["power"] - heat["chilled"])
        assert 3 < -heat["chilled"] / s["power"] < 9


def test_a_fault_stays_on_its_circuit_and_the_lag_rests_at_low_load():
    for plant in plants(8, circuits=2):
        healthy, faulty = (plant.state(steady(plant), f, 1) for f in ({}, {"refrigerant_leak": 90}))
        assert faulty["A.discharge_temp"] == healthy["A.discharge_temp"]
        assert faulty["B.subcooling"] < healthy["B.subcooling"]
        light = plant.state(steady(plant, load=0.25))
        assert light["B.power"] == 0 < light["A.power"] == light["power"]


def test_every_signal_is_continuous_in_severity():
    severity = np.linspace(0, 130, 261)
    for plant in plants(6, condenser="water", circuits=1):
        at = steady(plant)[np.zeros(len(severity), int)]
        healthy = plant.state(at)
        for fault in plant.faults:
            for name, values in plant.state(at, {fault: severity}).items():
                assert values[0] == pytest.approx(healthy[name][0])
                assert np.abs(np.diff(values)).max() <= 0.02 * np.ptp(values), (fault, name)


def test_the_population_is_varied_and_its_logs_are_plausible():
    population = plants(60)
    for number, plant in enumerate(population):
        fault = plant.faults[number % len(plant.faults)]
        values = plant.log(YEAR, np.random.default_rng(number), {fault: 130})
        for name, column in zip(plant.machine.signals, values.T, strict=True):
            assert signal_named(name).low <= column.min() <= column.max() <= signal_named(name).high
    for key, kinds in {"condenser": 2, "compressor": 3, "expansion": 3, "circuits": 2}.items():
        assert len({getattr(plant.machine, key) for plant in population}) == kinds
