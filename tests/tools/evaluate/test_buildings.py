"""The shipped bundle on a real log. `chillwatch-tools evaluate` runs many more dates."""

import pytest
from click.testing import CliRunner

from chillwatch.shipped import default_bundle
from chillwatch_tools.cli import main
from chillwatch_tools.evaluate import added, field_tables
from chillwatch_tools.evaluate.buildings import KNOWN
from chillwatch_tools.evaluate.field import WEEK, first_weeks
from chillwatch_tools.evaluate.outcome import outcome_of
from chillwatch_tools.evaluate.trials import Trial, results_of
from chillwatch_tools.workers import Workers

DRIFT = added.drift(added.CONDENSING, 1.5)


@pytest.fixture(scope="module")
def results(real_data):
    building = KNOWN["19xr-clean.csv"](real_data / "field/19xr-clean.csv").described()
    onset = first_weeks(building)[1] + 4 * WEEK
    trials = [Trial(building, None, building.healthy_until)] + [
        Trial(building, None, onset + (7 if change.days else 4) * WEEK, change, onset)
        for change in (*added.SLOW_FAULTS, DRIFT, added.MORE_POWER)
    ]
    return {r.trial.change: r for r in results_of(trials, default_bundle(), Workers(1))}


def test_the_unedited_log_names_no_fault_and_wastes_nothing(results):
    assert not results[None].faults and len(results[None].alarms) <= 1
    months = field_tables.monthly_totals(results[None]).values()
    assert len(months) >= 4 and all(abs(month.excess_percent) <= 3 for month in months)


@pytest.mark.parametrize("change", added.SLOW_FAULTS, ids=lambda change: change.name)
def test_a_slow_fault_gets_no_wrong_name(results, change):
    result = results[change]
    assert not result.wrong and len(result.alarms) <= 2


@pytest.mark.parametrize("fault", ["condenser_fouling", "refrigerant_leak", "low_evaporator_flow"])
def test_fouling_low_charge_and_a_chilled_water_strainer_are_named(results, fault):
    [change] = [each for each in added.SLOW_FAULTS if each.fault == fault]
    assert results[change].faults == {fault}


def test_a_drifting_sensor_is_no_fault(results):
    assert not results[DRIFT].faults and field_tables.blames_the_sensor(results[DRIFT], -1)


def test_more_power_is_told_and_counted(results):
    assert results[added.MORE_POWER].days_to_notice <= 10
    assert field_tables.share_counted(results[added.MORE_POWER]) == pytest.approx(1, abs=0.2)


def test_branching_off_the_unedited_log_is_the_same_as_replaying_from_the_start(results):
    result = results[added.SLOW_FAULTS[0]]
    assert (
        result.outcome.moments == outcome_of(result.trial.edited(), default_bundle(), None).moments
    )


def test_a_metered_loss_of_flow_is_told_at_once_and_stays_while_it_lasts(real_data):
    building = KNOWN["two-compressor.csv"](real_data / "field/two-compressor.csv")
    began, stood = building.flow_loss
    (result,) = results_of([Trial(building, None, stood)], default_bundle(), Workers(1))
    told = [moment for moment in result.outcome.moments if moment.event.kind != "data"]
    assert began < told[0].wall < began + 2 * 86_400
    assert result.faults == {"low_condenser_flow"}
    assert not any(m.event.fault and m.event.state == "cleared" for m in told)


def test_every_table_is_made(results):
    assert len(dict(field_tables.sections(list(results.values()), {}))) == 7


@pytest.mark.parametrize(
    ("words", "complaint"),
    [(["--only", "paper"], "needs RUNS"), (["--only", "field"], "no building's log")],
)
def test_a_part_without_its_data_is_refused(words, complaint):
    result = CliRunner().invoke(main, ["evaluate", *words])
    assert result.exit_code == 2 and complaint in result.stderr
