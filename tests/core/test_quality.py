import math

import numpy as np
import pytest

from chillwatch.core.intake.features import scopes_of
from chillwatch.core.intake.intake import Intake, IntakeMemory, reasons_of
from chillwatch.core.intake.quality import CODE
from chillwatch.core.machine.description import Machine
from chillwatch.core.machine.signals import conversion
from chillwatch.core.monitor import Monitor
from chillwatch.core.rows import Rows, Sample
from tests.support.simulated import HOUR, SIGNALS, feed, model, monitor, part, rows, series


def taken(times, columns):
    machine = Machine(SIGNALS)
    return Intake(machine, scopes_of(machine), IntakeMemory()).take(
        rows(machine, times, columns), {}
    )


def reasons(times, columns):
    return [reasons_of(SIGNALS, codes, {}) for codes in taken(times, columns).codes]


@pytest.mark.parametrize(
    ("reading", "reason"),
    [(math.nan, "not_a_number"), (math.inf, "not_a_number"), (4e13, "implausible"), ("x", "x")],
)
def test_a_bad_reading_has_a_reason_and_no_value(reading, reason):
    machine = Machine(("power", "subcooling"))
    poll = Sample.of(0, 0, machine.signals, [reading, -1.0])
    published = Monitor("ch1", machine, model(), None).screen(poll)
    assert published == ({"power": None, "subcooling": -1.0}, {"power": reason})


@pytest.mark.parametrize("name", ["power", "condenser_saturation_temp", "oil_sump_temp"])
def test_a_sensor_that_sticks_is_frozen_until_it_moves(name):
    times, columns = series(48)
    stuck = (times > times[0] + 10 * HOUR) & (times < times[-1] - HOUR)
    columns[name][stuck] = columns[name][stuck][0]
    found = reasons(times, columns)
    assert found[np.flatnonzero(stuck)[-1]] == {name: "frozen"}
    assert not any(found[index] for index in np.flatnonzero(~stuck))


def test_a_converter_serving_stale_values_is_frozen_whole():
    times, columns = series(6)
    for column in columns.values():
        column[50:] = column[50]
    assert reasons(times, columns)[-1] == dict.fromkeys(SIGNALS, "frozen")


def test_coarse_sensors_and_a_stopped_chiller_are_not_frozen():
    times, columns = series(5 * 24, nightly_stop=8 * HOUR)
    for name, column in columns.items():
        column[:] = (column * 2).round() / 2 if name.endswith("_temp") else column.round(1)
    assert not any(reasons(times, columns))


def test_a_gap_in_the_log_counts_as_a_start():
    times, columns = series(8)
    kept = (times < times[0] + 2 * HOUR) | (times >= times[0] + 5 * HOUR)
    rest = {name: column[kept] for name, column in columns.items()}
    (whole,) = taken(times[kept], rest).scopes
    assert whole.steady[[59, 80]].all() and whole.running.all() and not whole.steady[60:75].any()


@pytest.mark.parametrize(
    ("signal", "unit", "value", "stored"),
    [
        ("discharge_temp", "degF", 122, 50),
        ("discharge_temp", "K", 323.15, 50),
        ("subcooling", "degF", 9, 5),
        ("power", "W", 1500, 1.5),
        ("chilled_water_flow", "gpm", 100, 6.30902),
        ("chilled_water_flow", "m3/h", 36, 10),
        ("condenser_pressure", "psig", 100, 790.801),
        ("condenser_pressure", "barg", 1, 201.325),
    ],
)
def test_units(signal, unit, value, stored):
    gain, offset = conversion(signal, unit)
    assert value * gain + offset == pytest.approx(stored, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("oil_sump_temp", 130.0, "implausible"),
        ("condenser_water_leaving_temp", -160 / 9, "reads_zero"),
        ("outdoor_air_temp", -160 / 9, None),
        ("condenser_pressure", 3000.0, "implausible"),
        ("condenser_pressure", 2000.0, None),
    ],
)
def test_what_no_such_sensor_can_read_is_refused(name, value, reason):
    watcher = Monitor("ch1", Machine((name,), "R-134a"), model(), None)
    assert watcher.screen(Sample(0, 0, {name: value}))[1].get(name) == reason


def frozen_hours(times, columns, name):
    """The hours of the log in which this signal counts as frozen."""
    machine = Machine(tuple(columns))
    intake = Intake(machine, scopes_of(machine), IntakeMemory())
    codes = intake.take(rows(machine, times, columns), {}).codes[:, machine.signals.index(name)]
    return (times[codes == CODE["frozen"]] - times[0]) / HOUR


def hold(columns, name, first_hour, last_hour, interval=600):
    held = slice(round(first_hour * HOUR / interval), round(last_hour * HOUR / interval))
    columns[name][held] = columns[name][held][0]


@pytest.mark.parametrize("name", ["chilled_water_setpoint", "fan_speed", "running", "extra_mode"])
def test_settings_and_commands_may_rest(name):
    times, columns = series(5 * 24, 600)
    columns[name] = np.full(len(times), 7.0)
    assert not len(frozen_hours(times, columns, name))


@pytest.mark.parametrize(
    ("name", "lively_hours", "soonest", "latest"),
    [("oil_sump_temp", 0, 48, 49), ("oil_sump_temp", 24, 4, 12), ("discharge_temp", 0, 1, 12)],
)
def test_how_long_a_hold_may_last_rests_on_what_is_known_of_the_signal(
    name, lively_hours, soonest, latest
):
    times, columns = series(4 * 24, 600)
    hold(columns, name, lively_hours, 96)
    assert soonest <= frozen_hours(times, columns, name)[0] - lively_hours <= latest


def test_a_reading_may_hold_while_the_load_does():
    times, columns = series(72, 600)
    columns["power"][:] = np.random.default_rng(0).normal(150, 1, len(times))
    hold(columns, "discharge_temp", 24, 72)
    assert not len(frozen_hours(times, columns, "discharge_temp"))


@pytest.mark.parametrize(("earlier_hours", "frozen"), [(3, False), (24, True)])
def test_a_habit_excuses_a_hold_but_an_earlier_freeze_does_not(earlier_hours, frozen):
    times, columns = series(5 * 24, 600)
    hold(columns, "oil_sump_temp", 24, 24 + earlier_hours)
    hold(columns, "oil_sump_temp", 72, 96)
    assert (frozen_hours(times, columns, "oil_sump_temp") > 72).any() == frozen


def test_a_few_equal_rows_of_a_sparse_log_are_no_freeze():
    times, columns = series(72, 7200)
    for name in columns:
        hold(columns, name, 50, 56, interval=7200)
    assert not len(frozen_hours(times, columns, "discharge_temp"))


def test_a_controller_that_updates_only_hourly_is_not_frozen_by_a_missed_update():
    times, columns = series(24, 600)
    for name in columns:
        for hour in range(12):
            hold(columns, name, hour, hour + 1)
        hold(columns, name, 12, 15)
    assert not len(frozen_hours(times, columns, "chilled_water_leaving_temp"))


def test_a_stopped_chillers_readings_may_stand_still_for_a_day():
    times, columns = series(30, 600, nightly_stop=24 * HOUR)
    for name in columns:
        hold(columns, name, 0, 30)
    assert frozen_hours(times, columns, "power")[0] == 24


def test_a_frozen_value_is_no_longer_published():
    times, columns = series(30, 600)
    hold(columns, "discharge_temp", 0, 30)
    watcher = monitor()
    feed(watcher, times, columns)
    values = {name: column[-1] for name, column in columns.items()}
    assert watcher.screen(Sample(0, 0, values))[1] == {"discharge_temp": "frozen"}
    assert watcher.screen(Sample(0, 0, values | {"discharge_temp": 50.0}))[1] == {}


def test_the_weather_and_extra_points_may_be_older_than_the_rest():
    names = ("outdoor_air_temp", "extra_hours", "power")
    poll = Sample(0, 0, dict.fromkeys(names, 20.0), ages=dict.fromkeys(names, HOUR))
    judged = Monitor("ch1", Machine(names), model(), None).judge(Rows.polled(names, [poll]))
    assert reasons_of(names, judged.codes[0], {}) == {"power": "too_old"}


def test_five_equal_rows_are_too_few_to_call_one_sensor_frozen():
    times, columns = series(72, 7200)
    hold(columns, "discharge_temp", 26, 38, interval=7200)
    assert not len(frozen_hours(times, columns, "discharge_temp"))
    hold(columns, "discharge_temp", 26, 42, interval=7200)
    assert len(frozen_hours(times, columns, "discharge_temp"))


@pytest.mark.parametrize("others_are_lost", [True, False])
def test_it_takes_several_vital_readings_of_a_judged_chiller_to_call_all_frozen(others_are_lost):
    times, columns = series(30, 600, nightly_stop=24 * HOUR)
    held = ["chilled_water_leaving_temp", "power"]
    if not others_are_lost:  # it is only logged
        held += ["condenser_saturation_temp"]
        columns = {name: columns[name] for name in held}
    for name, column in columns.items():
        column[:] = column[0] if name in held else np.nan
    assert not len(frozen_hours(times, columns, "power"))


def test_a_whole_freeze_is_caught_as_soon_the_second_time():
    times, columns = series(72, 600)
    for name in columns:
        hold(columns, name, 12, 24)
        hold(columns, name, 48, 60)
    hours = frozen_hours(times, columns, "chilled_water_leaving_temp")
    assert (hours[0], hours[hours > 48][0]) == (14, 50)


def test_nor_is_a_freeze_a_habit_if_it_ends_with_a_block():
    times, columns = series(5 * 24, 600)
    hold(columns, "oil_sump_temp", 24, 48)
    hold(columns, "oil_sump_temp", 72, 96)
    watcher = monitor()
    feed(watcher, *part(times, columns, 0, 48))
    assert (feed(watcher, *part(times, columns, 48, 96)).codes[-1] == CODE["frozen"]).any()
