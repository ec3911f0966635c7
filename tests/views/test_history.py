"""Bins, axes, and events folded into episodes."""

import math
from datetime import UTC

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chillwatch.core.records import Symptom
from chillwatch.views.bins import Bins
from chillwatch.views.charts import Plotter
from chillwatch.views.episodes import fold
from chillwatch.views.history import Statuses
from chillwatch.views.times import Calendar
from chillwatch.views.units import Units
from tests.support.plant import DAY, END, Chiller, event


@given(st.lists(st.tuples(st.floats(0, 2e9), st.integers(-99, 99)), min_size=1))
def test_bins_are_few_and_hold_means(points):
    times, values = zip(*sorted(points), strict=True)
    _, means = Bins(times[0], times[-1], 20).means(times, values)
    assert len(means) <= 22
    assert min(values) <= means.min() <= np.mean(values) + 1e-9 <= means.max() + 2e-9


def test_a_status_does_not_stand_across_a_gap():
    times = np.array([0, 900, 1800, 2700, 10 * DAY, 10 * DAY + 900], float)
    statuses = Statuses(times, ["off", "off", "healthy", "healthy", "off", "off"], times[-1])
    assert statuses.seconds() == {"off": 2700, "healthy": 1800}
    seconds = statuses.between("healthy", Bins(0, times[-1], 11).edges)
    assert seconds.tolist() == pytest.approx([1800] + [0] * 10)


@pytest.mark.parametrize("days", [0, 0.1, 1, 9, 30, 90, 101, 365, 1100, 20_000])
def test_any_period_has_a_few_time_ticks(days):
    ticks = Plotter(Bins(END - days * DAY, END, 400), Calendar(UTC), max).time_ticks()
    assert 2 <= len(ticks) <= 8


def test_the_updates_and_alarms_of_one_problem_are_one_episode():
    events = [
        event("doubt", 30, fault=None, episode="doubt"),
        event("doubt", 25, "cleared", fault=None, episode="doubt"),
        event("named", 25, episode="doubt"),
        *(event("named", age, "updated", episode="doubt") for age in range(24, 4, -1)),
        event("other", 4, fault="excess_oil", episode="other"),
        event("other", 3, "cleared", fault="excess_oil", episode="other"),
    ]
    standing, ended = fold(events, None, since=0)
    assert (standing.start, standing.end, standing.updates) == (END - 30 * DAY, math.inf, 20)
    assert standing.told.fault == "condenser_fouling"
    assert (ended.told.fault, ended.end) == ("excess_oil", END - 3 * DAY)
    assert len(fold(events, None, since=END - DAY)) == 1


def test_the_assessment_knows_what_stands_when_events_are_lost():
    latest = Chiller([event("kept", 9, fault="excess_oil")]).assessment(END)
    standing, ended = fold([event("never cleared", 20)], latest, since=0)
    assert (standing.told.fault, standing.start) == ("excess_oil", END - 9 * DAY)
    assert not ended.standing


@pytest.mark.parametrize(
    ("name", "unit", "value", "shown"),
    [
        ("condenser_approach", "K", 2, "3.6 °F"),
        ("discharge_temp", "degC", 50, "122.0 °F"),
        ("chilled_flow", "L/s", 10, "159 gpm"),
        ("heat_rejected", "kW", 352, "100.09 tons"),
        ("power", "kW", 352, "352.0 kW"),
    ],
)
def test_us_units(name, unit, value, shown):
    assert Units(us=True).compare(Symptom(name, name, unit, value, 0, 0.3))[0] == shown
