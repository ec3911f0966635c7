from dataclasses import replace

import numpy as np
import pytest

from chillwatch.core.machine import Machine
from chillwatch.core.monitor import Monitor
from chillwatch.core.records import FAULTS
from chillwatch.core.sample import Sample
from chillwatch.model.bundle import load_bundle
from chillwatch.shipped import default_bundle
from chillwatch_tools.logs import load_column_map, read_log
from chillwatch_tools.simulate import Scenario
from chillwatch_tools.simulate.scenario import DAY


def columns(scenario, seconds=DAY):
    return dict(zip(scenario.signals, scenario.arrays(seconds)[1].T, strict=True))


def test_rows_depend_on_the_seed_alone():
    day = Scenario().arrays(DAY)[1]
    assert np.array_equal(Scenario().arrays(3600)[1], day[:360])
    assert np.array_equal(Scenario(sensors="basic").arrays(DAY)[1], day[:, :7])
    assert not np.array_equal(Scenario(seed=1).arrays(DAY)[1], day)


@pytest.mark.parametrize("capacity", [100, 5000])
def test_energy_balances_at_any_size(capacity):
    signal = columns(Scenario(capacity_kw=capacity))
    cooling, rejected = (
        4.19
        * signal[f"{water}_water_flow"]
        * abs(signal[f"{water}_water_entering_temp"] - signal[f"{water}_water_leaving_temp"])
        for water in ("chilled", "condenser")
    )
    assert rejected.mean() == pytest.approx((cooling + signal["power"]).mean(), rel=0.01)
    assert 3 < cooling.mean() / signal["power"].mean() < 7


def test_a_fault_begins_at_its_onset_and_grows():
    scenario = Scenario(fault="excess_oil", severity=50, onset=DAY / 4, ramp=DAY / 2)
    warmer = columns(scenario)["oil_sump_temp"] - columns(Scenario())["oil_sump_temp"]
    assert warmer[[0, 2160, 4320, 6480, -1]] == pytest.approx([0, 0, 1.3, 4, 4], abs=0.02)


def test_a_nightly_stop():
    power = columns(Scenario(nightly_stop=DAY / 4))["power"]
    assert not power[:2160].any()
    assert power[2160:].min() > 50


def test_a_written_log_reads_back_the_same(tmp_path):
    scenario = Scenario(sensors="panel", interval=0.5)
    column_map = scenario.write_log(tmp_path / "log.csv", 600)
    log = read_log(tmp_path / "log.csv", load_column_map(column_map))
    assert log.signals == scenario.signals
    for read, made in zip(log.arrays(), scenario.arrays(600), strict=True):
        np.testing.assert_allclose(read, made, rtol=0, atol=1e-6)


@pytest.fixture(scope="module")
def baseline():
    return Scenario().baseline()


@pytest.mark.parametrize("fault", [None, *FAULTS])
def test_the_network_trained_on_real_runs_names_each_severe_simulated_fault(fault, baseline):
    scenario = replace(Scenario(interval=60), fault=fault)
    monitor = Monitor("ch1", Machine(scenario.signals), load_bundle(default_bundle()), baseline)
    times, values = scenario.arrays(DAY / 2 if fault else 3 * DAY)
    events = [
        event
        for time, row in zip(times.tolist(), values.tolist(), strict=True)
        for event in monitor.step(Sample.of(time, time, scenario.signals, row)).events
    ]
    assert {event.fault for event in events if event.fault or not fault} == {fault} - {None}
