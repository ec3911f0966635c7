import numpy as np
import pytest

from chillwatch.core.machine.description import Machine
from chillwatch_tools.evaluate import added
from chillwatch_tools.evaluate.outcome import DAY
from chillwatch_tools.training.runs import Run

HEALTHY = {
    added.CHILLED_IN: 12,
    added.CHILLED_OUT: 7,
    added.CONDENSER_IN: 29,
    added.CONDENSER_OUT: 34,
    added.EVAPORATING: 6,
    added.CONDENSING: 35.5,
    "discharge_temp": 45,
    "power": 300,
}
FOULING, LOW_CHARGE, CONDENSER_STRAINER, CHILLED_STRAINER = added.SLOW_FAULTS
GROWN, HALF_LOAD, STOPPED = 60, 61, 62


def shifts(change):
    """By signal, a row a day, for an onset on day 10."""
    values = np.tile(np.array(list(HEALTHY.values()), float), (63, 1))
    values[HALF_LOAD, 0], values[STOPPED, -1] = 9.5, 0
    run = Run("log", "healthy", 0, "test", Machine(tuple(HEALTHY)), np.arange(63) * DAY, values)
    return dict(zip(HEALTHY, (change.added_to(run, 10 * DAY).values - values).T, strict=True))


@pytest.mark.parametrize("change", [*added.SLOW_FAULTS, added.MORE_POWER], ids=lambda c: c.name)
def test_a_fault_shows_only_after_its_onset_and_while_running(change):
    moved = np.array(list(shifts(change).values()))
    assert not moved[:, :11].any() and not moved[:, STOPPED].any()
    assert moved[:, 11].any()


def test_fouling_raises_the_approach_with_load_and_power_with_the_lift():
    moved = shifts(FOULING)
    approach = moved[added.CONDENSING] - moved[added.CONDENSER_OUT]
    assert approach[[25, GROWN, HALF_LOAD]] == pytest.approx([2 / 3, 2, 1])
    assert moved["power"][GROWN] / 300 == pytest.approx(2 / 29.5)
    assert moved["discharge_temp"][GROWN] > moved[added.CONDENSING][GROWN]


def test_low_charge_starves_the_evaporator_and_spares_the_condenser():
    moved = {name: shift[GROWN] for name, shift in shifts(LOW_CHARGE).items()}
    assert moved[added.EVAPORATING] == -2
    assert moved[added.CONDENSING] == pytest.approx(moved[added.CONDENSER_OUT])
    assert moved["discharge_temp"] > 4 and moved["power"] > 0


def test_a_strainer_keeps_the_heat_balance():
    assert 5 + shifts(CHILLED_STRAINER)[added.CHILLED_IN][GROWN] == pytest.approx(5 / 0.7)
    rise = 5 + shifts(CONDENSER_STRAINER)[added.CONDENSER_OUT][GROWN]
    assert 5 / 0.7 < rise < 1.02 * 5 / 0.7


def test_a_drift_moves_one_sensor_even_when_stopped():
    moved = shifts(added.drift(added.CONDENSING, -1.5))
    assert moved.pop(added.CONDENSING)[[GROWN, HALF_LOAD, STOPPED]].tolist() == [-1.5] * 3
    assert not np.any(list(moved.values()))
