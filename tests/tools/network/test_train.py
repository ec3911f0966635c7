"""Training from end to end, with little effort."""

import numpy as np
import pytest
from click.testing import CliRunner

from chillwatch.core.diagnosis.model import OUTPUT, OUTPUTS
from chillwatch.core.records import FAULTS
from chillwatch.model.bundle import load_bundle
from chillwatch.model.manifest import read_manifest
from chillwatch_tools.cli import main
from chillwatch_tools.evaluate.outcome import outcome_of
from chillwatch_tools.simulate.scenario import DAY, MIDSUMMER, Scenario
from chillwatch_tools.training.histories import Examples, examples_of
from chillwatch_tools.training.recorded import recorded_examples
from chillwatch_tools.training.runs import Run, read_runs
from chillwatch_tools.training.thresholds import Held, Watched, choose
from chillwatch_tools.training.train import Material
from tests.support import simulated as sim

TAUGHT = {"north": "low_condenser_flow", "south": "non_condensables"}


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    """Runs of two chillers with different sensors, listed as a spreadsheet would save them."""
    folder = tmp_path_factory.mktemp("runs")
    lines = ["Our runs", "File;Condition;Level;Role;Chiller;Columns"]
    for (chiller, fault), sensors in zip(TAUGHT.items(), ("panel", "full"), strict=True):
        entries = [(None, 0, "Baseline", 7), (None, 0, "test", 1)]
        entries += [(fault, level, "fault", 1) for level in (2, 4)]
        for number, (condition, level, role, days) in enumerate(entries):
            scenario = Scenario(
                fault=condition,
                severity=25 * level,
                sensors=sensors,
                interval=900,
                start=MIDSUMMER + number * DAY,
            )
            name = f"{chiller}{number}.csv"
            columns = scenario.write_log(folder / name, days * DAY).name
            lines.append(f"{name};{condition or 'healthy'};{level};{role};{chiller};{columns}")
    (folder / "runs.csv").write_text("\n".join(lines))
    return folder / "runs.csv"


def test_a_bundle_is_trained_on_simulated_chillers_and_two_chillers_logs(listed, tmp_path):
    pytest.importorskip("keras")
    options = "--passes", 40, "--effort", 0.02, "--false-alarms", 2
    result = run("train", listed, "--out", tmp_path, *options)
    assert result.exit_code == 0, result.stderr
    model, manifest = load_bundle(tmp_path), read_manifest(tmp_path)
    assert (manifest.network.passes, manifest.false_alarms_a_year) == (40, 2)
    assert f"told at {model.thresholds.notice:.1%}" in result.stdout and model.forecast

    def first_candidates(fault):
        scenario = Scenario(fault=fault, interval=900)
        log = Run("", "", 0, "", scenario.machine, *scenario.arrays(DAY))
        events = outcome_of(log, tmp_path, sim.baseline()).raised("fault", "uncertainty")
        return {event.candidates[0].fault for event in events}

    assert first_candidates(None) == set()
    for fault in TAUGHT.values():
        assert first_candidates(fault) == {fault}


def test_a_seed_repeats_and_another_differs():
    first = examples_of(1, range(1)).inputs
    assert np.array_equal(first, examples_of(1, range(1)).inputs)
    assert not np.array_equal(first, examples_of(2, range(1)).inputs)


def test_a_fold_holds_no_trace_of_what_it_leaves_out(listed):
    runs = [each for each in read_runs(listed, None) if each.chiller == "south"]
    whole = Material(examples_of(0, range(8)), [], recorded_examples(runs, 0))
    fault = FAULTS[int(whole.simulated.targets[:, : len(FAULTS)].sum(axis=0).argmax())]
    left = whole.without(levels=(2,), faults=(fault,))
    assert len(left.simulated.inputs) and not left.simulated.targets[:, OUTPUT[fault]].any()
    assert {each.level for each, _ in whole.recorded} == {0, 2, 4}
    assert {each.level for each, _ in whole.without(levels=(2,)).recorded} == {0, 4}


class Scripted:
    """A network whose chance of a change is its first input."""

    def infer_many(self, inputs, draw):
        moments = np.zeros((len(inputs), 2, len(OUTPUTS)), np.float32)
        moments[:, 0, OUTPUT["healthy"]] = 1 - inputs[:, 0]
        return moments


@pytest.mark.parametrize(("rate", "notice"), [(0.1, 0.96), (0.3, 0.92)])
def test_the_threshold_lets_the_stated_rate_of_false_alarms_through(rate, notice):
    def year(peak):  # a single odd row does not outlast the delay
        beliefs = np.c_[[0.1, 0.999, 0.1, peak, peak, 0.1]]
        return Held(
            [Watched(Examples(beliefs, beliefs), np.ones((6, len(FAULTS)), bool))], 1, set()
        )

    years = [year(0.98 - 0.02 * number) for number in range(10)]
    assert choose(Scripted(), years, rate + 0.001).notice == notice


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("runs.csv,refrigerent_leak,1,fault", "line 2: 'refrigerent_leak'; did you mean"),
        ("runs.csv,excess_oil,7,fault", "line 2: a fault's level is 1, 2, 3 or 4"),
        ("runs.csv,excess_oil,1,baseline", "cannot have role baseline"),
        ("gone.csv,healthy,0,baseline", "line 2: there is no file"),
        ("runs.csv,excess_oil,1,fault", "no run has the role baseline"),
    ],
)
def test_a_mistake_in_the_list_is_told_with_its_place(tmp_path, row, cause):
    path = tmp_path / "runs.csv"
    path.write_text(f"file,condition,level,role\n{row}\n")
    result = run("train", path, "--out", tmp_path / "out")
    assert result.exit_code == 2 and cause in result.stderr
