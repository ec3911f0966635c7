"""Machines other than a water-cooled one with one circuit and every sensor."""

import numpy as np
import pytest

from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER
from chillwatch.core.records import VERDICTS
from tests.support.simulated import DAY, HOUR
from tests.support.site import Site, dead, scaled, shifted

LEAK = "refrigerant_leak"
WATER = (*CHILLED, *CONDENSER_WATER, "power")


def places(site):
    return [(alarm.cause, alarm.circuit) for alarm in site.monitor.active()]


@pytest.mark.parametrize("fault", ["low_condenser_flow", "low_evaporator_flow"])
def test_four_water_temperatures_and_power_name_both_flow_faults(fault):
    site = Site(signals=WATER)
    assert site.run(48) == []
    site.run(72, fault=fault, severity=100)
    assert site.causes == [fault]


@pytest.mark.parametrize("fault", [LEAK, "non_condensables", "condenser_fouling"])
def test_they_take_no_other_fault_for_one_of_flow(fault):
    site = Site(signals=WATER)
    site.run(72, fault=fault)
    assert not any(event.cause.endswith("_flow") for event in site.events)


def test_heaters_at_standstill_are_not_taken_for_running():
    def heated(columns):
        columns["power"][:] = 7

    site = Site(signals=WATER)
    assert site.run(48, heated, nightly_stop=DAY) == [] and site.statuses == {"off"}


def test_three_water_temperatures_and_power_notice_excess_power():
    site = Site(signals=(*CHILLED, "condenser_water_entering_temp", "power"))
    assert site.run(48) == [] and "healthy" in site.statuses
    site.run(96, scaled(power=1.25))
    assert len(site.causes) == 1 and site.events[-1].candidates[0].fault == "excess_power"


def test_without_the_condensers_temperature_more_power_may_be_the_weather_but_is_not_health():
    site = Site(signals=(*CHILLED, "power"))
    assert site.run(48) == [] and "healthy" in site.statuses
    site.run(96, scaled(power=1.25))
    assert site.assessment.status != "healthy" and site.assessment.energy.excess_percent > 20


@pytest.mark.parametrize(
    ("fault", "advice"), [("condenser_fouling", "coil"), ("low_condenser_flow", "fan")]
)
def test_an_air_cooled_chiller_is_told_of_its_coil_and_fans(fault, advice):
    site = Site(condenser="air")
    assert site.run(48) == []
    site.run(30 * 24, fault=fault, ramp=25 * DAY * (advice == "coil"))  # a fan fails at once
    assert len(site.causes) == 1
    assert fault in [candidate.fault for candidate in site.events[-1].candidates]
    assert advice in site.events[-1].advice or site.events[-1].kind == "uncertainty"


@pytest.mark.parametrize("condenser", ["water", "air"])
def test_two_circuits_are_quiet_through_a_change_of_lead(condenser):
    site = Site(3600, condenser=condenser, circuits=2)
    assert site.run(10 * 24, nightly_stop=4 * HOUR) == []
    assert set(site.assessment.circuits) == {"A", "B"}
    assert np.isin(site.row_statuses, VERDICTS).mean() > 0.7


def test_a_leak_is_one_alarm_on_its_own_circuit_through_a_change_of_lead():
    site, circuit = Site(3600, circuits=2), "B"
    site.run(24)
    site.run(9 * 24, fault=LEAK, circuit=circuit)
    assert places(site) == [(LEAK, circuit)]
    assert len({event.episode for event in site.events}) == 1
    assert site.assessment.status == "fault"


def test_a_loss_of_water_flow_is_the_whole_chillers():
    site = Site(circuits=2)
    site.run(12)
    site.run(36, fault="low_condenser_flow")
    assert places(site) == [("low_condenser_flow", None)]


def test_one_reason_for_being_unwatched_is_one_alarm():
    site = Site(3600, circuits=2)
    warm = [name for name in site.machine.signals if "condenser" in name and "temp" in name]
    site.run(48, shifted(**dict.fromkeys(warm, 20)))
    assert places(site) == [("unwatched:sink", None)]


def test_a_circuits_dead_sensor_is_named_with_its_circuit():
    site = Site(circuits=2)
    site.run(6, dead("B.discharge_temp"))
    assert [(e.circuit, e.signals) for e in site.events] == [("B", ("discharge_temp",))]


def test_a_circuits_drifted_thermometer_does_not_hide_excess_power():
    site = Site(3600, circuits=2)
    drifted = shifted(**{"A.discharge_temp": -8})
    site.run(7 * 24, drifted)
    assert len(site.causes) == 1
    meters = [name for name in site.machine.signals if name.endswith("power")]
    site.run(5 * 24, drifted, scaled(**dict.fromkeys(meters, 1.2)))
    assert len(site.causes) > 1


def test_a_circuit_that_is_no_longer_mapped_leaves_no_data_alarm_behind():
    site = Site(circuits=2)
    site.run(6, dead("B.discharge_temp"))
    site.restart([name for name in site.machine.signals if not name.startswith("B.")])
    site.run(6, nightly_stop=DAY)
    assert site.causes == []


def test_a_machine_that_draws_under_a_kilowatt_is_judged():
    site = Site(capacity_kw=3)
    assert site.monitor.baseline.parts[""].spans["load"][1] < 0  # a logarithm
    assert site.run(72, nightly_stop=6 * HOUR) == []
    assert {"healthy", "off"} <= site.statuses
    assert (
        site.days["2026-07-02"].running_hours == 18 and site.days["2026-07-02"].assessed_hours > 16
    )
    site.run(48, fault=LEAK)
    assert site.causes == [LEAK]
