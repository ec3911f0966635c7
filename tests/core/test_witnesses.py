"""An `extra_` point that moves with a change says that the change is real."""

import numpy as np
import pytest

from chillwatch.core.monitor import Monitor
from tests.support import simulated as sim
from tests.support.scripted import Script, sure
from tests.support.simulated import DAY, HOUR

SUMP, BEARING = "oil_sump_temp", "extra_thrust_bearing"
LEARNED, CHANGE = 14 * 24, 34 * 24


def first_alarm(bearing_moves_at, **others):
    """The oil cools by 4 K, and the network blames its sensor."""
    times, columns = sim.series(CHANGE + 24, 1800)
    hours = (times - times[0]) / HOUR
    noise = np.random.default_rng(0).normal(0, 0.1, (2, len(times)))
    columns[BEARING] = 60 + columns["power"] / 40 + noise[0] - 4 * (hours >= bearing_moves_at)
    columns["extra_line_voltage"] = 400 + 10 * noise[1]
    columns |= {name: course(hours) for name, course in others.items()}
    columns[SUMP] -= 4 * (hours >= CHANGE)
    script, machine = Script(), sim.Machine(tuple(columns), units=((BEARING, "degC"),))
    baseline = sim.fit(*sim.part(times, columns, 0, LEARNED), machine=machine)
    watcher = Monitor("ch1", machine, script.model, baseline)
    assert sim.feed(watcher, *sim.part(times, columns, LEARNED, CHANGE + 3)).events == []
    script.says = sure(f"sensor:{SUMP}")
    return sim.feed(watcher, *sim.part(times, columns, CHANGE + 3, CHANGE + 24)).events[0]


def test_a_point_that_moved_too_is_told_and_the_sensor_is_not_blamed():
    alarm = first_alarm(CHANGE)
    (witness,) = alarm.witnesses
    assert (witness.name, witness.label, witness.unit) == (BEARING, "thrust bearing", "degC")
    assert witness.measured - witness.expected == pytest.approx(-4, abs=0.7)
    assert "These moved at the same time: thrust bearing " in alarm.message
    assert alarm.symptoms[0].name == SUMP != alarm.signals[0]
    assert "sensor" not in alarm.summary + alarm.advice


@pytest.mark.parametrize("moves_at", [np.inf, CHANGE - 14 * DAY / HOUR], ids=["never", "earlier"])
def test_a_point_that_did_not_move_then_is_no_witness(moves_at):
    alarm = first_alarm(moves_at)
    assert (alarm.witnesses, alarm.signals[0]) == ((), SUMP)
    assert "an error of the oil sump temperature sensor" in alarm.summary


def test_a_counter_is_no_witness():
    counters = {
        "extra_running_hours": lambda hours: 9000 + hours,
        "extra_starts": lambda hours: hours // 100 + 40 * (hours >= CHANGE),
    }
    assert first_alarm(np.inf, **counters).witnesses == ()
