"""Training from end to end, with little effort."""

import numpy as np
import pytest
from click.testing import CliRunner

from chillwatch.core.monitor import Monitor
from chillwatch.core.records import FAULTS
from chillwatch.model.bundle import load_bundle
from chillwatch.model.manifest import read_manifest
from chillwatch_tools.cli import main
from chillwatch_tools.network import train
from chillwatch_tools.network.examples import draw_examples
from chillwatch_tools.network.runs import read_runs
from chillwatch_tools.simulate.scenario import DAY, MIDSUMMER, Scenario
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


def trained(folder, *runs):
    pytest.importorskip("keras")
    result = run("train", *runs, "--out", folder, "--passes", 40, "--effort", 0.06)
    assert result.exit_code == 0, result.stderr
    return load_bundle(folder)


def named_by(model, fault):
    watcher = Monitor("ch1", Scenario().machine, model, sim.baseline())
    steps = sim.feed(watcher, *sim.series(12, 900, fault=fault))
    return {event.candidates[0].fault for event in sim.events(steps)}


def test_it_trains_from_no_data_at_all(tmp_path):
    model = trained(tmp_path / "bundle")
    assert model.coverage(Scenario().machine).diagnosable == FAULTS
    assert read_manifest(tmp_path / "bundle").network.passes == 40
    assert named_by(model, "low_condenser_flow") == {"low_condenser_flow"}
    assert named_by(model, None) == set()


def test_labelled_logs_of_two_chillers_are_trained_on_as_well(listed, tmp_path):
    model = trained(tmp_path / "bundle", listed)
    signatures = read_manifest(tmp_path / "bundle").signatures
    for chiller, fault in TAUGHT.items():
        assert [s.severity for s in signatures[fault] if chiller in s.family] == [50, 100]
        assert named_by(model, fault) == {fault}


def test_a_seed_repeats_and_another_differs():
    def drawn(seed):
        subjects = train.gather([], seed, plants=1).subjects
        return draw_examples(subjects, 200, np.random.default_rng(seed)).inputs

    first = drawn(1)
    assert np.array_equal(first, drawn(1)) and not np.array_equal(first, drawn(2))


def test_a_fold_holds_no_trace_of_what_it_leaves_out(listed):
    material = train.gather(read_runs(listed, None), 0, plants=0)
    left = train.signatures_of(material.without(levels=(2,), fault=TAUGHT["north"]))
    assert {fault: [s.severity for s in each] for fault, each in left.items()} == {
        TAUGHT["south"]: [100]
    }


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
