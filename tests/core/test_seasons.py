"""The baseline grows into an autumn that comes four times as fast as a real one."""

from functools import cache

import numpy as np
import pytest

from chillwatch.core.migrations.opening import open_baseline, open_state
from chillwatch.core.monitor import Monitor
from chillwatch.core.records import VERDICTS
from tests.support import simulated as sim
from tests.support.simulated import DAY
from tests.support.site import Site

FOULING, WEEKS = "condenser_fouling", 8


def autumn(fault=None, severity=0):
    site = Site(3600)
    site.summer, site.sizes = site.monitor.baseline, []
    for week in range(1, WEEKS + 1):
        site.run(6 * 24, fault=fault, severity=severity * week / WEEKS)
        site.sizes.append(len(site.monitor.save()))
        site.now += 17 * DAY
        site.restart()
    return site


healthy = cache(autumn)


def test_growth_is_quiet_and_announced_and_leaves_the_old_ground_alone():
    site = healthy()
    grown = site.monitor.baseline
    assert site.events == []
    assert site.entries and all("Extended the baseline" in entry.text for entry in site.entries)
    assert grown.parts[""].hours > site.summer.parts[""].hours
    assert grown.lineage == site.summer.lineage
    assert np.isin(site.row_statuses, VERDICTS).mean() > 0.9
    summer = sim.series(72, 1800)
    then, now = (Monitor("ch1", site.machine, sim.model(), each) for each in (site.summer, grown))
    assert sim.feed(then, *summer).events == sim.feed(now, *summer).events == []
    for was, is_now in zip(then.symptoms(), now.symptoms(), strict=True):
        assert is_now.expected == pytest.approx(was.expected, abs=was.spread)


def test_the_earlier_baseline_can_be_restored():
    site = healthy()
    watcher = Monitor(
        "ch1", site.machine, sim.model(), site.monitor.baseline, open_state(site.monitor.save())
    )
    watcher.use_baseline(open_baseline(site.summer.encode()), site.now)
    judged = sim.feed(watcher, *sim.series(20, 1800, start=site.now))
    assert watcher.baseline == site.summer and judged.events == []


def test_what_is_stored_stays_small():
    site = healthy()
    assert max(site.sizes) < 100_000 and len(site.monitor.baseline.encode()) < 400_000


def test_a_fault_that_grows_with_the_season_is_not_absorbed():
    site = autumn(FOULING, 75)
    assert FOULING in site.causes
    site.run(6 * 24)
    assert site.causes == []  # nor does the repaired chiller look odd against what was learned


def test_a_thin_baseline_says_so():
    site = healthy()
    thin = sim.fit(*sim.series(48, 900))
    assert "thin" in thin.describe() and "thin" not in site.summer.describe()
