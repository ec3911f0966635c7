import math

import numpy as np
import pytest

from chillwatch.core.intake.intake import Intake
from chillwatch.core.machine.description import Machine
from chillwatch.core.machine.scope import scopes_of
from chillwatch.core.machine.signals import conversion
from chillwatch.core.sample import Sample
from tests.support.simulated import HOUR, SIGNALS, samples, series


def taken(times, columns):
    machine = Machine(SIGNALS)
    intake = Intake(machine, scopes_of(machine))
    for sample in samples(times, columns):
        intake.take(sample)
        yield intake


def reasons(times, columns):
    return [intake.reasons for intake in taken(times, columns)]


@pytest.mark.parametrize(
    ("reading", "reason"),
    [(math.nan, "not_a_number"), (math.inf, "not_a_number"), (4e13, "implausible"), ("x", "x")],
)
def test_a_bad_reading_has_a_reason_and_no_value(reading, reason):
    machine = Machine(("power", "subcooling"))
    intake = Intake(machine, ())
    intake.take(Sample.of(0, 0, machine.signals, [reading, -1.0]))
    assert (intake.good, intake.reasons) == ({"subcooling": -1.0}, {"power": reason})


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
    gates = [intake.gates[0].state for intake in taken(times[kept], rest)]
    assert gates[59] == gates[80] == "steady" and set(gates[60:75]) == {"unsteady"}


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
