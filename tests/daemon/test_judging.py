"""Polls are judged in turns, and a failure on one chiller is that chiller's alone."""

import shutil
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from chillwatch.core.monitor import Monitor
from chillwatch.daemon.chiller import WatchedChiller
from chillwatch.store.reader import read_alarms, read_baselines, read_log, read_overview
from chillwatch_tools.simulate import Scenario, Server
from tests.support.gateway import START, moments

INTERVAL = 1800


@pytest.mark.parametrize("stage", ["judge", "symptoms"])
@pytest.mark.parametrize("baseline", ["baseline.json", None], ids=["judged", "learning"])
def test_a_failure_is_one_data_alarm_that_stops_no_other_and_clears(
    site, monkeypatch, caplog, baseline, stage
):
    scenario, now, broken = Scenario(interval=INTERVAL), 0.0, False
    (site.folder / "baseline.json").write_bytes(scenario.baseline().encode())
    server = site.stack.enter_context(Server([scenario] * 2, lambda: now))
    tables = server.chiller_tables([baseline, "baseline.json"])
    tables = tables.replace("[[chiller]]\n", "[[chiller]]\ntimeout = 30\n")
    site.configure(interval=INTERVAL, tables=tables.replace('"ch1"', '"ch1"\nname = "odd"'))
    sound, seen = getattr(Monitor, stage), {}

    def unsound(monitor, *arguments):
        if broken and monitor.machine.name == "odd":
            monkeypatch.setattr(Monitor, stage, unsound if stage == "judge" else sound)
            raise ZeroDivisionError
        return sound(monitor, *arguments)

    def times():
        nonlocal now, broken
        for number in range(60):
            now, broken = scenario.start + number * INTERVAL, 48 <= number < 52
            if number in (48, 49):
                seen[number] = read_overview(site.state).chillers
            yield now, number * INTERVAL

    monkeypatch.setattr(Monitor, stage, unsound)
    site.simulate(times())
    assert [(e.chiller, e.kind, e.cause, e.state) for e in read_alarms(site.state)] == [
        ("ch1", "data", "judging", "raised"),
        ("ch1", "data", "judging", "cleared"),
    ]
    assert [each.assessment.status for each in seen[49]] == ["bad_data", "healthy"]
    odd, other = read_overview(site.state).chillers
    assert odd.assessment.status == ("healthy" if baseline else "learning")
    assert other.assessment.status == "healthy" and site.count() == 120
    assert baseline or odd.assessment.learning > seen[48][0].assessment.learning > 0.05
    assert caplog.text.count("Traceback") == 1


@pytest.mark.parametrize("interval", [1, 7, 10, 45])
def test_each_chiller_is_assessed_within_every_minute_but_not_all_in_one_cycle(
    site, monkeypatch, interval
):
    step, assessed = WatchedChiller.step, {}

    def noted(chiller, poll, busy):
        news = step(chiller, poll, busy)
        if news.assessment:
            assessed.setdefault(news.chiller, []).append(poll.wall - START)
        return news

    monkeypatch.setattr(WatchedChiller, "step", noted)
    site.configure(chillers=8, interval=interval)
    site.simulate(moments(count := 130 // interval + 5, interval))
    assert len(assessed) == 8
    for times in assessed.values():
        assert max(b - a for a, b in pairwise([*times, (count - 1) * interval])) < 60
    later = [time for times in assessed.values() for time in times if time > 3 * interval]
    if interval < 30:
        assert len(later) <= 8 * np.ceil(count * interval / 50)
        assert max(Counter(later).values()) <= 4


def test_a_gateway_with_no_time_to_spare_polls_first_but_judges_in_the_end(site, monkeypatch):
    catch_up, judged = WatchedChiller.catch_up, []

    def noted(chiller):
        judged.append(site.count())
        return catch_up(chiller)

    monkeypatch.setattr("chillwatch.daemon.gateway._JUDGING_SHARE", -1)
    monkeypatch.setattr(WatchedChiller, "catch_up", noted)
    site.configure(interval=1)
    site.simulate(moments(125, 1))
    assert judged[0] == 119 and site.count() == 125


def test_a_configured_baseline_of_version_2_is_not_taken_as_new(site):
    stored = Path(__file__).parents[1] / "formats" / "2"
    shutil.copytree(stored, site.folder, dirs_exist_ok=True)
    (before,) = read_baselines(site.state, "ch1")
    logged, scenario = read_log(site.state), Scenario()
    server = site.stack.enter_context(Server([scenario] * 2, lambda: scenario.start))
    site.configure(tables=server.chiller_tables(["baseline.json", None]))
    site.simulate(moments(1))
    assert [each.id for each in read_baselines(site.state, "ch1")] == [before.id]
    assert read_overview(site.state).chillers[0].baseline == before.id
    assert read_log(site.state) == logged != []
