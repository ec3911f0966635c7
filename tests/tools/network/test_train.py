"""Training and evaluation from end to end, on simulated runs and with few examples."""

import pytest
from click.testing import CliRunner

from chillwatch.core.machine import Machine
from chillwatch.model.bundle import load_bundle
from chillwatch.shipped import default_bundle
from chillwatch_tools.cli import main
from chillwatch_tools.evaluate import grading, protocol, stress
from chillwatch_tools.evaluate.folds import Fold, holding_out, train_fold
from chillwatch_tools.evaluate.outcome import outcome_of
from chillwatch_tools.network import train
from chillwatch_tools.network.runs import baseline_of, read_runs
from chillwatch_tools.simulate.scenario import DAY, MIDSUMMER, Scenario

FAULTS = ("low_condenser_flow", "non_condensables")


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(autouse=True)
def few_examples(monkeypatch):
    monkeypatch.setattr(train, "EXAMPLES", 30_000)


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    """A list of runs on panel sensors, saved as a spreadsheet would, and its column map."""
    folder = tmp_path_factory.mktemp("runs")
    entries = [(None, 0, "Baseline", 14), (None, 0, "test", 1)]
    entries += [(fault, level, "fault", 1) for fault in FAULTS for level in (1, 2, 3, 4)]
    lines = ["Laboratory runs", "File;Condition;Level;Role"]
    for number, (fault, level, role, days) in enumerate(entries):
        scenario = Scenario(
            fault=fault,
            severity=25 * level,
            sensors="panel",
            interval=300,
            start=MIDSUMMER + number * DAY,
        )
        columns = scenario.write_log(folder / f"{number}.csv", days * DAY)
        lines.append(f"{number}.csv;{fault or 'healthy'};{level};{role}")
    (folder / "runs.csv").write_text("\n".join(lines))
    return folder / "runs.csv", columns


def test_a_seed_repeats_and_the_bundle_claims_only_what_it_was_taught(listed, tmp_path):
    folders = [tmp_path / name / "bundle" for name in "ab"]
    for folder in folders:
        result = run("train", listed[0], "--columns", listed[1], "--out", folder, "--passes", 40)
        assert result.exit_code == 0, result.stderr
    first, second = map(load_bundle, folders)
    assert first.digest == second.digest
    assert first.coverage(Machine(Scenario().signals)).diagnosable == FAULTS
    runs = read_runs(*listed)
    assert outcome_of(runs[-1], first, baseline_of(runs)).named


def test_a_fold_holds_no_trace_of_what_it_leaves_out(listed, tmp_path):
    material = train.material_of(read_runs(*listed))
    model = train_fold(material, Fold((2, 4), without=FAULTS[0]), 0, tmp_path).ours
    assert {f: [s.severity for s in each] for f, each in model.signatures.by_fault.items()} == {
        FAULTS[1]: [50, 100]
    }


def test_the_protocol_scores_every_rival_on_the_same_runs(listed, tmp_path):
    runs = [run for run in read_runs(*listed) if run.level in (0, 3, 4)]
    material = train.material_of([run for run in runs if run.role != "test"])
    scores = protocol.score({"panel": runs}, material, [0], tmp_path)
    scored = {
        tuple(case.run.name for case in scores.cases[method, protocol.HELD_OUT, "panel", 0])
        for method in protocol.METHODS
    }
    assert scored == {("1", "4", "8", "1", "5", "9")}
    assert (0, holding_out(3)) in scores.models
    rows = [line.split("|")[1:3] for line in protocol.rivals_table(scores).splitlines()]
    cells = {label.strip(): ours.strip() for label, ours in rows}
    assert cells["Named, panel sensors"] == "4 of 4"
    assert cells["False alarms, panel sensors"] == "0 of 2"
    assert "linear GLM" in grading.severity_table(scores)
    grading.write_plots(scores, tmp_path)
    assert (tmp_path / "held-out.png").read_bytes().startswith(b"\x89PNG")


def test_disturbances_use_only_the_faults_that_the_runs_can_supply(listed):
    runs = [r for r in read_runs(*listed) if (r.condition, r.level) != (FAULTS[0], stress.LEVEL)]
    model = load_bundle(default_bundle())
    signatures = train.signatures_of(train.material_of(runs))
    results = stress.Stress(runs, model, signatures).results()
    assert results["Half-hour flow dip: any alarm"] == "0 of 0"
    assert results["A fault grows over three days: named"].endswith(" of 1")


def test_evaluate_asks_for_a_second_fault(listed):
    path = listed[0].with_name("one-fault.csv")
    lines = listed[0].read_text().splitlines()
    path.write_text("\n".join(line for line in lines if FAULTS[0] not in line))
    options = ("--columns", listed[1], "--only", "protocol", "--out", path.with_suffix(""))
    result = run("evaluate", path, *options)
    assert result.exit_code == 2 and "at least two" in result.stderr


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0.csv,refrigerent_leak,1,fault", "did you mean 'refrigerant_leak'"),
        ("0.csv,excess_oil,7,fault", "level is 1, 2, 3 or 4"),
        ("0.csv,excess_oil,1,baseline", "cannot have role"),
        ("gone.csv,healthy,0,baseline", "there is no file"),
    ],
)
def test_a_mistake_in_the_list_is_told_by_line(listed, tmp_path, row, cause):
    path = tmp_path / "runs.csv"
    path.write_text(f"file,condition,level,role\n{row}\n")
    result = run("train", path, "--columns", listed[1], "--out", tmp_path / "out")
    assert result.exit_code == 2 and "line 2" in result.stderr and cause in result.stderr
