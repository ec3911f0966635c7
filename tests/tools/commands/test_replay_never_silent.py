"""A chiller that is not being watched says so. Simulated logs, at 15 minutes, through `replay`."""

import json

import numpy as np
import pandas as pd
import pytest

from chillwatch_tools.simulate.scenario import DAY, Scenario
from tests.support.replayed import run

ROWS_A_DAY = 96
ONSET = 16 * ROWS_A_DAY  # the baseline is fitted on the rows before, and these days are replayed
WATER = [
    f"{side}_water_{end}_temp"
    for side in ("chilled", "condenser")
    for end in ("entering", "leaving")
]


@pytest.fixture(scope="module")
def healthy():
    scenario = Scenario(interval=900)
    times, values = scenario.arrays(24 * DAY)
    return pd.DataFrame(values, pd.to_datetime(times, unit="s").rename("time"), scenario.signals)


@pytest.fixture(scope="module")
def baseline(healthy, tmp_path_factory):
    return fitted(healthy, tmp_path_factory.mktemp("baseline"))


def fitted(table, folder):
    table[:ONSET].to_csv(folder / "healthy.csv")
    assert run("baseline", folder / "healthy.csv", "--out", folder / "b.json").exit_code == 0
    return folder / "b.json"


@pytest.fixture
def days(healthy):
    """Four days, of which a test spoils all but the first."""
    return healthy[ONSET : ONSET + 4 * ROWS_A_DAY].copy()


def later(table):
    return table.index[ROWS_A_DAY:]


def replayed(table, folder, baseline=None):
    """The alarms that were raised, and the closing text. None of them may have cleared."""
    table.to_csv(folder / "log.csv")
    result = run("replay", folder / "log.csv", "--json", *["--baseline", baseline] * bool(baseline))
    assert result.exit_code == 0, result.output
    events = [json.loads(line) for line in result.stdout.splitlines()]
    assert [event["cause"] for event in events if event["state"] == "cleared"] == []
    return [event for event in events if event["state"] == "raised"], result.stderr


def stop(table, rows):
    """With sensor noise, as everything has settled at the room's temperature."""
    noise = np.random.default_rng(0).normal(0, 0.05, table.loc[rows].shape)
    table.loc[rows] = noise + [20 * name.endswith("_temp") for name in table]
    table.loc[rows, "power"] = 0.0


def setpoint_missed(table):
    table.loc[later(table), [*WATER[:2], "evaporator_saturation_temp", "suction_temp"]] += 9


def warm_tower(table):
    table.loc[later(table), [*WATER[2:], "condenser_saturation_temp", "discharge_temp"]] += 20


def cycling(table):
    stop(table, later(table)[::2])


def sparse(table):
    return table[:ROWS_A_DAY].combine_first(table[ROWS_A_DAY::12])


def no_rise(table):
    table.loc[later(table), WATER[3]] = table[WATER[2]]


def dead_at_zero(table):
    table.loc[later(table), WATER[3]] = -160 / 9


def no_power(table):
    table.loc[later(table), "power"] = 0.0


def stuck_status(table):
    table["running"] = (~table.index.isin(later(table))).astype(float)


@pytest.mark.parametrize("learning", [False, True], ids=["with a baseline", "while learning"])
@pytest.mark.parametrize(
    ("spoil", "told"),
    [
        (cycling, "stops again"),
        (sparse, "too far apart"),
        (no_rise, WATER[3]),
        (dead_at_zero, WATER[3]),
        (no_power, "reads as stopped"),
        (stuck_status, "reads as stopped"),
    ],
)
def test_an_unwatched_chiller_says_why(days, baseline, tmp_path, spoil, told, learning):
    thinned = spoil(days)
    raised, _ = replayed(
        days if thinned is None else thinned, tmp_path, None if learning else baseline
    )
    assert {event["kind"] for event in raised} == {"data"}
    assert any(told in event["message"] and event["advice"] for event in raised)


@pytest.mark.parametrize(("spoil", "signal"), [(setpoint_missed, WATER[1]), (warm_tower, WATER[2])])
def test_a_day_out_of_range_is_an_alarm(days, baseline, tmp_path, spoil, signal):
    spoil(days)
    (alarm,), _ = replayed(days, tmp_path, baseline)
    assert (alarm["kind"], alarm["signals"]) == ("data", [signal])
    assert alarm["time"] < f"{days.index[2 * ROWS_A_DAY + 8]:%FT%T}"


def test_a_stopped_chiller_stays_quiet(days, baseline, tmp_path):
    stop(days, later(days))
    assert replayed(days, tmp_path, baseline)[0] == []


def test_one_that_is_mapped_only_for_logging_stays_quiet(days, tmp_path):
    raised, text = replayed(days[["power", WATER[1]]], tmp_path)
    assert raised == [] and f"without {WATER[0]}" in text


@pytest.mark.parametrize(
    ("live", "invalid", "stopped"),
    [
        ([], [], False),
        ([], [], True),
        ([], ["suction_temp"], False),
        (["chilled_water_flow", "condenser_water_flow"], [], False),
        (["oil_sump_temp"], [], False),
    ],
    ids=["running", "stopped", "one sensor invalid", "flow meters live", "oil sensor live"],
)
def test_frozen_data_is_caught(days, baseline, tmp_path, live, invalid, stopped):
    if stopped:
        stop(days, days.index[ROWS_A_DAY // 2 :])
    frozen = days.columns.difference(live)
    days.loc[later(days), frozen] = days.loc[later(days)[0], frozen].to_numpy()
    days[invalid] = 999.0
    raised, _ = replayed(days, tmp_path, baseline)
    assert {event["kind"] for event in raised} == {"data"}
    assert "frozen" in [event["cause"] for event in raised]


def test_a_sensor_mapped_after_learning_is_claimed_only_once_it_is_learned(healthy, tmp_path):
    oil = ["oil_sump_temp", "oil_feed_temp"]
    baseline = fitted(healthy.drop(columns=oil), tmp_path)

    def claims(text):
        return next(line for line in text.splitlines() if line.startswith("Can diagnose"))

    raised, text = replayed(healthy[ONSET : ONSET + ROWS_A_DAY], tmp_path, baseline)
    assert raised == [] and "samples: healthy" in text
    assert "not watched: oil_sump_temp, oil_feed_temp" in text and "excess_oil" not in claims(text)
    raised, text = replayed(healthy[ONSET:], tmp_path, baseline)
    assert raised == [] and "Added oil sump temperature" in text
    assert "not watched" not in text and "excess_oil" in claims(text)
