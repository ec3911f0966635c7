"""The audit's hourly lines."""

import numpy as np
import pytest

from chillwatch.core.audit.hours import columns_of
from chillwatch.core.machine.description import Machine
from chillwatch.core.monitor import Monitor
from tests.support.scripted import Script
from tests.support.simulated import HOUR, feed, series


def lines(times, columns, size, wall=None):
    machine, model = Machine(tuple(columns)), Script().model
    watcher, tables = Monitor("ch1", machine, model, None), []
    for start in range(0, len(times), size):
        rows = slice(start, start + size)
        part = {name: column[rows] for name, column in columns.items()}
        tables += feed(watcher, times[rows], part, None if wall is None else wall[rows]).hours
    return columns_of([*tables, watcher.unfinished_hour()])


@pytest.mark.parametrize("size", [1, 7, 61])
def test_they_are_the_same_however_the_rows_are_split(size):
    log = series(9, 60, nightly_stop=3 * HOUR)
    whole, split = lines(*log, 10_000), lines(*log, size)
    assert len(whole["hour"]) == 9 and whole.keys() == split.keys()
    for name in whole:
        assert split[name] == pytest.approx(whole[name], rel=1e-6, nan_ok=True), name


def test_a_line_has_the_means_of_its_running_whatever_the_poll_interval():
    times, columns = series(6, 30)
    sparse = {name: column[::10] for name, column in columns.items()}
    fine, coarse = lines(times, columns, 500), lines(times[::10], sparse, 500)
    assert fine["power"][1:] == pytest.approx(coarse["power"][1:], rel=1e-6)
    assert fine["power"][2] == pytest.approx(sparse["power"][24:36].mean())
    assert fine["ran"][2] == HOUR


def test_an_hour_that_the_clock_repeats_keeps_its_fuller_line():
    times, columns = series(6, 300)
    wall = times.copy()
    wall[60:62] -= 3 * HOUR
    found = lines(times, columns, 5, wall=wall)
    assert (np.diff(found["hour"]) == 1).all() and found["looks"][2] == 12
