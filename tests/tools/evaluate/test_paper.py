import numpy as np
import pytest

pytest.importorskip("keras")

from chillwatch.core.machine.description import Machine
from chillwatch_tools.evaluate import added, paper
from chillwatch_tools.evaluate.paper_method import PaperVerdict, judge_runs, raw_inputs
from chillwatch_tools.evaluate.sensor_sets import read_run
from chillwatch_tools.logs import load_column_map
from chillwatch_tools.training.runs import Run, list_runs
from chillwatch_tools.workers import Workers

WATER = (added.CHILLED_IN, added.CHILLED_OUT, added.CONDENSER_IN, added.CONDENSER_OUT)
MACHINE = Machine((*WATER, added.EVAPORATING, added.CONDENSING, "power", "discharge_temp"))
HEALTHY = np.array([12, 7, 27, 32, 5, 34, 60, 50.0])


def simulated(condition="healthy", level=0, role="fault"):
    """Fouling raises the condensing temperature; a leak lowers the evaporating one."""
    values = HEALTHY + np.random.default_rng(level).normal(0, 0.02, (900, len(HEALTHY)))
    values[:, 5] += level * (condition == "condenser_fouling")
    values[:, 4] -= level * (condition == "refrigerant_leak")
    return Run(
        f"{condition}{level}", condition, level, role, MACHINE, np.arange(900) * 10.0, values
    )


RUNS = [simulated(role="baseline"), simulated(role="test")] + [
    simulated(fault, level)
    for fault in ("refrigerant_leak", "condenser_fouling")
    for level in (2, 4)
]


def verdict(mean, std, run=RUNS[0]):
    states = ("healthy", "refrigerant_leak", "condenser_fouling")
    return PaperVerdict(run, states, np.array(mean), np.array(std) ** 2)


def test_candidates_have_a_high_mean_or_a_large_share_of_the_spread():
    assert verdict([0.3, 0.1, 0.6], [0, 0, 0]).candidates == ("condenser_fouling", "healthy")
    doubtful = verdict([0.97, 0.01, 0.02], [0.05, 0.04, 0.009])
    assert doubtful.candidates == ("healthy", "refrigerant_leak")
    assert (doubtful.first, doubtful.faults) == ("healthy", ("refrigerant_leak",))


def test_inputs_are_the_signals_with_approaches_and_superheats_and_no_dirt():
    run = simulated(role="test")
    run.values[400:420, 7] = [np.nan, 4e13] * 10
    assert np.abs(raw_inputs(run) - [*HEALTHY, 2, 2, 16]).max() < 0.2
    assert raw_inputs(run, without=["discharge_temp"]).shape[1] == 9


def test_the_chosen_rate_is_the_last_before_confidence_falls():
    confidences = {0: 0.99, 0.1: 0.98, 0.2: 0.95, 0.5: 0.93}
    verdicts = {rate: [[verdict([p, 1 - p, 0], [0, 0, 0])]] for rate, p in confidences.items()}
    assert paper.PaperResult((0,), verdicts).chosen_rate == 0.2


def test_reproduce_writes_its_figures_and_tables(tmp_path, monkeypatch):
    monkeypatch.setattr(paper, "RATES", (0.0, 0.1))
    text = paper.reproduce(RUNS, tmp_path, [0], Workers(1)).text()
    assert {"refrigerant_leak2 (RL)", "0 of 1"} <= {cell.strip() for cell in text.split("|")}
    assert len(list(tmp_path.glob("paper-*.png"))) == 4


def test_dropout_lists_slight_real_faults_that_a_plain_network_misses(real_data):
    columns = load_column_map(real_data / "rp1043/columns-full.toml")
    runs = [
        read_run(listed, columns)
        for listed in list_runs(real_data / "rp1043/runs.csv")
        if listed.condition != "excess_oil"
        and (listed.level in (1, 4) or listed.role == "baseline")
    ]
    inputs = {run: raw_inputs(run) for run in runs}
    plain, dropout = (
        sum(
            each.run.condition in each.candidates
            for each in judge_runs(inputs, [4], 0, rate)
            if each.run.level == 1
        )
        for rate in (0, 0.1)
    )
    assert plain <= 2
    assert dropout >= 5
