"""The shipped bundle on the hard cases. `chillwatch-tools evaluate` runs more dates and sensors."""

import pytest

from chillwatch.core.machine.description import CHILLED
from chillwatch.shipped import default_bundle
from chillwatch_tools.evaluate import hard_cases

JULY, JANUARY = 0, 2


def played(words, quarter=JULY):
    (name,) = (each for each in hard_cases.STORIES if words in each)
    return hard_cases.play(name, quarter, "full", default_bundle())


@pytest.mark.parametrize("quarter", [JULY, JANUARY])
def test_a_healthy_year_is_quiet_and_wastes_nothing_whenever_it_was_learned(quarter):
    year = played("a year's seasons", quarter).outcome
    assert not year.alarmed
    assert len(year.months()) >= 11 and max(map(abs, year.months())) <= 2


def test_leaving_water_that_follows_the_season_is_assessed_and_is_no_fault():
    year = played("4 to 19").outcome
    assert year.assessed_share >= 0.6 and not year.faults


@pytest.mark.parametrize("words", ["power, with a 3 K", "five months", "180 days"])
def test_more_power_is_told_and_counted_whatever_comes_with_it(words):
    case = played(words, JANUARY)
    assert case.outcome.faults == {"excess_power"} and 0.65 <= case.counted <= 1.25


@pytest.mark.parametrize("words", ["Fouling, with", "A leak, with", "under 1 kW"])
def test_a_fault_is_named_on_a_new_setpoint_and_on_a_tiny_machine(words):
    assert played(words).outcome.named


def test_a_steady_small_loss_is_raised_at_most_once():
    case = played("4% more")
    assert case.outcome.problems <= 1 and 0.65 <= case.counted <= 1.25


def test_a_wild_thermometer_is_one_alarm_that_names_it():
    outcome = played("return thermometer").outcome
    assert outcome.problems == 1 and not outcome.faults
    assert outcome.moments[-1].event.signals[0] == CHILLED[0]


def test_the_table_has_a_row_for_each_case():
    text = hard_cases.scores_table([played("under 1 kW"), played("Healthy, with a 3 K")])
    assert [line.split("|")[2].strip() for line in text.splitlines()[2:]] == ["1 of 1", "0 of 1"]
