"""One fold of the protocol on the real runs. `chillwatch-tools evaluate` runs all of them."""

from dataclasses import replace

import numpy as np
import pytest

from chillwatch.core.machine import Machine
from chillwatch.core.signals import SIGNALS
from chillwatch.model.bundle import load_bundle
from chillwatch.shipped import default_bundle
from chillwatch_tools.evaluate import field
from chillwatch_tools.evaluate.outcome import outcome_of
from chillwatch_tools.evaluate.stress import LEVEL, Stress
from chillwatch_tools.judge import open_log
from chillwatch_tools.network.runs import Run, baseline_of, read_runs
from chillwatch_tools.network.train import material_of, signatures_of, train_bundle


@pytest.fixture(scope="module")
def runs(real_data):
    return read_runs(real_data / "rp1043/runs.csv", real_data / "rp1043/columns-full.toml")


@pytest.fixture(scope="module")
def held_out(runs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("held-out")
    train_bundle(material_of([r for r in runs if r.role != "test" and r.level != LEVEL]), folder, 0)
    return load_bundle(folder)


@pytest.fixture(scope="module")
def signatures(runs):
    return signatures_of(material_of(runs))


@pytest.fixture(scope="module")
def building(real_data):
    log = open_log(real_data / "field/19xr-clean.csv", real_data / "field/columns-19xr.toml")
    return Run("19xr", "healthy", 0, "test", log.machine, *log.arrays())


def only(run, *sets):
    kept = [SIGNALS[name].sensor_set in sets for name in run.machine.signals]
    names = tuple(np.compress(kept, run.machine.signals).tolist())
    return replace(run, machine=Machine(names), values=run.values[:, kept])


def test_a_held_out_level_is_named_and_graded(runs, held_out):
    baseline = baseline_of(runs)
    outcomes = [outcome_of(run, held_out, baseline) for run in runs if run.level == LEVEL]
    assert [outcome.named for outcome in outcomes] == [True] * 7
    assert np.median([outcome.hours for outcome in outcomes]) <= 3
    assert np.mean([abs(o.raised("fault")[0].severity.mean - 75) for o in outcomes]) < 15


@pytest.mark.parametrize("sets", [("basic",), ("basic", "panel"), ("basic", "panel", "full")])
def test_unseen_healthy_runs_are_quiet(runs, held_out, sets):
    healthy = [only(run, *sets) for run in runs if run.condition == "healthy"]
    baseline = baseline_of(healthy)
    assert [outcome_of(r, held_out, baseline).moments for r in healthy if r.role == "test"] == [
        []
    ] * 5


def test_semi_synthetic_disturbances(runs, held_out, signatures):
    stress = Stress(runs, held_out, signatures)
    assert not any(outcome.alarmed for outcome in stress.flow_dips())
    assert not any(outcome.wrong for outcome in stress.variable_flow())
    assert all(outcome.raised("data") and not outcome.alarmed for outcome in stress.lost_sensors())
    assert np.mean(list(stress.pairs())) > 0.8


def test_the_building_is_quiet_until_its_step_in_july(building):
    outcome = outcome_of(building, load_bundle(default_bundle()), field.early_baseline(building))
    first, *later = outcome.raised("fault", "uncertainty", "data")
    assert first.kind == "uncertainty" and "2025-07-18" < first.time < "2025-07-22"
    assert {"oil_sump_temp", "evaporator_saturation_temp"} <= set(first.signals)
    assert len(later) <= 7


def test_semi_synthetic_faults_in_the_building_are_listed(building, runs, held_out, signatures):
    added = field.added_faults(building, held_out, signatures, baseline_of(runs))
    assert sum(sum(outcome.listed for outcome in outcomes) >= 2 for outcomes in added) >= 5
