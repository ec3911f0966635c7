import numpy as np
import pytest
from click.testing import CliRunner

from chillwatch_tools.cli import main as tools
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
    assert warmer[[0, 2160, 4320, 6480, -1]] == pytest.approx([0, 0, 2.25, 4.5, 4.5], abs=0.05)


def test_a_nightly_stop():
    power = columns(Scenario(nightly_stop=DAY / 4))["power"]
    assert not power[:2160].any()
    assert power[2160:].min() > 50


@pytest.mark.parametrize(
    "kind", [{}, {"condenser": "air", "circuits": 2}, {"compressor": "scroll"}], ids=str
)
def test_a_written_log_reads_back_the_same(tmp_path, kind):
    scenario = Scenario(sensors="panel", interval=0.5, **kind)
    column_map = scenario.write_log(tmp_path / "log.csv", 600)
    log = read_log(tmp_path / "log.csv", load_column_map(column_map))
    assert sorted(log.signals) == sorted(scenario.signals)
    assert log.machine.condenser == scenario.machine.condenser
    times, values = log.arrays()
    assert times == pytest.approx(scenario.arrays(600)[0], abs=1e-6)
    for name, made in columns(scenario, 600).items():
        assert values[:, log.signals.index(name)] == pytest.approx(made, abs=1e-6)


def changed(seconds=DAY, **fields):
    """What the fault or the drift does to each signal that it touches."""
    healthy = columns(Scenario(**fields | {"fault": None, "drifting": None}), seconds)
    faulty = columns(Scenario(**fields), seconds)
    return {name: faulty[name] - v for name, v in healthy.items() if (faulty[name] != v).any()}


def test_a_repair_ends_the_fault():
    power = changed(fault="condenser_fouling", repair=DAY / 2)["power"]
    assert power[1:4320].min() > 1
    assert not power[4320:].any()


def test_a_drifting_sensor_moves_alone_and_at_standstill_too():
    moved = changed(drifting="discharge_temp", drift=-2, ramp=DAY, nightly_stop=DAY / 2)
    assert list(moved) == ["discharge_temp"]
    assert moved["discharge_temp"][[0, 2160, -1]] == pytest.approx([0, -0.5, -2], abs=0.01)
    power = changed(drifting="power", drift=10)["power"] / columns(Scenario())["power"]
    assert power[1:] == pytest.approx(0.1, abs=1e-4)


def test_a_fault_is_on_the_circuit_that_is_named():
    moved = changed(condenser="air", circuits=2, circuit="B", fault="refrigerant_leak")
    assert "B.subcooling" in moved
    assert all(name.startswith("B.") for name in moved)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--compressor scroll --fault excess_oil", "cannot have excess_oil"),
        ("--drifting dischage_temp", "did you mean 'discharge_temp'"),
        ("--circuit B", "one circuit, A, or two"),
        ("--onset 5 --repair 4", "after the onset"),
    ],
)
def test_what_the_chiller_cannot_do_is_refused(tmp_path, options, message):
    log = tmp_path / "log.csv"
    result = CliRunner().invoke(tools, ["simulate", "--write-log", str(log), *options.split()])
    assert (result.exit_code, log.exists()) == (2, False)
    assert message in result.output
