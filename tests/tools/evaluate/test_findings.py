"""Findings on simulated plants whose truth is known, and on the buildings' logs."""

import json
import os
import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from msgspec import structs

from chillwatch.core.audit.findings import findings_of, plant_findings
from chillwatch.core.audit.plant import duty_of
from chillwatch.core.machine.description import CONDENSER_WATER
from chillwatch_tools import evaluate
from chillwatch_tools.evaluate import audited
from chillwatch_tools.evaluate.findings import kinds_found
from tests.support.report import tools

FIELD = Path(os.environ.get("CHILLWATCH_DATA", "absent"), "field")
real = pytest.mark.skipif(not FIELD.exists(), reason="CHILLWATCH_DATA is not set")


def told(run):
    return {each.kind: each for each in findings_of(run)}


@pytest.fixture
def log():
    made = audited.Fortnight(2, condenser="water", compressor="centrifugal", circuits=1)
    made.equip(*audited.METERS)
    made.conditions = replace(made.conditions, running=np.ones(len(made.times), bool))
    return made


def test_a_kelvins_worth_is_mostly_given_and_seldom_far_from_the_truth():
    cases = [(told(run), truths) for run, truths in map(audited.physical, range(40))]
    pairs = [
        (found["condenser_water"].percent_per_kelvin, truths["condenser_water"])
        for found, truths in cases
        if "condenser_water" in found
    ]
    given = [worth / truth for worth, truth in pairs if worth]
    assert len(given) > 0.6 * len(pairs) > 12
    assert sum(abs(ratio - 1) > 0.25 for ratio in given) <= len(pairs) / 10


def test_with_too_little_range_it_says_so_and_gives_no_figure(log):
    steady = np.full(len(log.times), 27.0)
    run = log.run(condenser_entering=steady, setpoint=steady - 20)
    finding = told(run)["condenser_water"]
    assert finding.percent_per_kelvin is finding.kwh_a_year is None
    assert "varied too little" in finding.message


def test_six_days_are_too_few(log):
    values, week = log.read(log.plant.state(log.conditions)), 7 * 288
    assert not findings_of(audited.operation(log.machine, log.times[:1700], values[:1700]))
    assert findings_of(audited.operation(log.machine, log.times[:week], values[:week]))


@pytest.mark.parametrize(("above", "kelvins"), [(3, 0), (6, 2), (12, 3)])
def test_the_wet_bulb_says_how_much_room_there_was(log, above, kelvins):
    log.conditions = replace(log.conditions, condenser_entering=log.conditions.outdoor_air / 2 + 20)
    values = log.read(log.plant.state(log.conditions))
    inlet, power = (values[:, log.machine.signals.index(n)] for n in (CONDENSER_WATER[0], "power"))
    machine = structs.replace(log.machine, signals=(*log.machine.signals, "wet_bulb_temp"))
    run = audited.operation(machine, log.times, np.column_stack([values, inlet - above]))
    finding = told(run)["condenser_water"]
    gain = kelvins * finding.percent_per_kelvin / 100 * power.mean() * 8760
    assert (finding.kwh_a_year or 0) == pytest.approx(gain, rel=0.05)


@pytest.mark.parametrize(("rated", "below"), [(3.0, False), (12.0, True)])
def test_efficiency_is_held_against_the_rating(log, rated, below):
    log.machine = structs.replace(log.machine, rated_cop=rated)
    finding, state = told(log.run())["efficiency"], log.plant.state(log.conditions)
    cop = log.conditions.load.sum() * log.machine.capacity / state["power"].sum()
    assert float(finding.seen.split()[3]) == pytest.approx(cop, rel=0.12)
    assert bool(finding.kwh_a_year) == below and len(finding.cells) > 1
    assert not below or finding.kwh_low < finding.kwh_a_year < finding.kwh_high


def test_low_load_says_when_it_falls(log):
    night = log.times % 86_400 < 8 * 3600
    load = np.where(night, 0.15, 0.8) + 0.1 * log.conditions.load
    assert "100% were between 00:00 and 08:00" in told(log.run(load=load))["low_load"].seen
    assert "low_load" not in told(log.run(load=0.7 + 0.1 * log.conditions.load))


def test_well_run_plants_get_no_finding_of_a_bad_habit():
    found = set().union(*(kinds_found(audited.well_run(seed)) for seed in range(25)))
    assert found and found.isdisjoint({"hunting", "staging", "low_delta_t", "readings"})


@pytest.mark.parametrize("habit", audited.HABITS)
def test_each_bad_habit_is_found(habit):
    assert all(audited.HABITS[habit][0] in kinds_found(audited.badly_run(habit, n)) for n in (2, 3))


def test_staging_gains_what_one_chiller_would_have_saved_and_names_the_lead(log):
    load = np.where(log.times % 86_400 < 12 * 3600, 0.25, 0.55) + 0.1 * log.conditions.load
    state = log.plant.state(replace(log.conditions, load=load))
    alone = log.plant.state(replace(log.conditions, load=2 * load))["power"]
    states = {"poor": state | {"power": 1.2 * state["power"]}, "good": state}
    runs = {n: audited.operation(log.machine, log.times, log.read(s)) for n, s in states.items()}
    (finding,) = plant_findings({name: duty_of(run) for name, run in runs.items()})
    gain = ((2.2 * state["power"] - alone) * (load < 0.4)).mean() * 8760
    assert finding.kwh_low < gain < finding.kwh_high and "good should lead" in finding.seen


def summary(tmp_path, log, columns):
    tools("replay", FIELD / log, "--columns", columns, "--summary", tmp_path / "summary.json")
    findings = json.loads((tmp_path / "summary.json").read_text())["findings"]
    amounts = [each["kwh_a_year"] or 0 for each in findings]
    assert amounts == sorted(amounts, reverse=True)
    return findings


@real
def test_a_kelvin_on_the_two_compressor_log_is_what_a_plain_regression_finds(tmp_path):
    columns = Path(evaluate.__file__).with_name("columns-two-compressor.toml")
    found = {each["kind"]: each for each in summary(tmp_path, "two-compressor.csv", columns)}
    log = pd.read_csv(FIELD / "two-compressor.csv", lineterminator="\r")
    log = log.assign(kw=log.A_kW + log.B_kW, cooling=log.Fevap * (log.Tei - log.Teo))
    log = log[(log.kw > 100) & (log.cooling > 5000)]
    terms = np.column_stack([log.Tci / 1.8, log.cooling, log.cooling**2, 1 + 0 * log.kw])
    percent = 100 * np.linalg.lstsq(terms, log.kw, rcond=None)[0][0] / log.kw.mean()
    assert found["condenser_water"]["percent_per_kelvin"] == pytest.approx(percent, rel=0.15)
    assert "at 3.8 degC" in found["chilled_water"]["message"]


@real
def test_the_19xr_runs_at_low_load_and_its_approach_cannot_be_true(tmp_path):
    findings = summary(tmp_path, "19xr-clean.csv", FIELD / "columns-19xr.toml")
    text = " ".join(each["message"] for each in findings)
    assert findings[0]["kind"] == "low_load" and "at 29.0 degC" in text
    assert "below zero in 98%" in text


@real
def test_an_hour_of_the_two_circuit_export_shows_its_copied_column(tmp_path):
    (columns := tmp_path / "map.toml").write_text(
        'refrigerant = "R-134a"\n[time]\ncolumn = "Time Snap"\n[signals]\n'
        'chilled_water_entering_temp = { column = "Entering Fluid temp", unit = "degC" }\n'
        'chilled_water_leaving_temp = { column = "Leaving Fluid temp", unit = "degC" }\n'
        + "".join(
            f'[circuits.{n}.evaporator_pressure]\ncolumn = "EVAP PRESS COMP{n}"\nunit = "kPag"\n'
            for n in "12"
        )
    )
    (finding,) = summary(tmp_path, "two-circuit-export.csv", columns)
    assert "1 evaporator pressure and circuit 2 evaporator pressure" in finding["message"]


def spoilt(seed):
    """A drawn machine, some of whose signals are dead, stuck, noisy or absent for days."""
    log = audited.Fortnight(seed)
    random, values = log.random, log.read(log.plant.state(log.conditions))
    for column in values.T[random.random(values.shape[1]) < 0.25]:
        rows = slice(*sorted(random.integers(len(column), size=2))) if seed % 2 else slice(None)
        noise = column[rows] * random.uniform(-1, 3, len(column[rows]))
        column[rows] = (np.nan, 0, column[2000], noise)[random.integers(4)]
    every = random.choice([1, 3, 12])
    machine = structs.replace(log.machine, rated_cop=5.0, design_delta_t=5.0)
    machine = structs.replace(machine, capacity=None) if seed % 3 else machine
    return audited.operation(machine, log.times[::every], values[::every])


@pytest.mark.parametrize("seed", range(0, 60, 20))
def test_no_readings_give_an_error_or_a_figure_that_is_no_number(seed):
    runs = [spoilt(each) for each in range(seed, seed + 20)]
    found = [finding for run in runs for finding in findings_of(run)]
    for pair in pairwise(runs):
        found += plant_findings(dict(zip("ab", map(duty_of, pair), strict=True)))
    assert found
    for finding in found:
        assert not re.search(r"\b(nan|inf)\b", finding.message), finding.message
        assert (
            finding.kwh_a_year is None or finding.kwh_low <= finding.kwh_a_year <= finding.kwh_high
        )
