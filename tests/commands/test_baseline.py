import json

import pytest

from chillwatch.core.migrations.opening import open_baseline
from chillwatch.store.reader import read_baselines, read_log
from tests.support.gateway import moments
from tests.support.operated import FAULT_HOUR, HOURS, at, command, play


def chiller(site):
    return json.loads(command(site, "status", "--json"))["chillers"][0]


def test_refit_relearn_and_restore(logged):
    site = logged
    assert "learning 21%" in command(site, "baseline")
    assert "steady hours" in command(site, "baseline", "refit", "--from", at(0), "--until", at(48))
    command(site, "baseline", "ch1", "refit", "--from", at(0))
    play(site, FAULT_HOUR, FAULT_HOUR + 0.1)
    first, second = read_baselines(site.state, "ch1")
    hours = [open_baseline(each.content).parts[""].hours for each in (first, second)]
    assert hours == pytest.approx([48, 72], abs=3)
    assert f"{second.id}  in use" in command(site, "baseline", "list")
    for words, expected in [
        (["restore"], first.id),
        (["relearn"], None),
        (["restore", first.id[:4]], first.id),
        (["restore", "ch1", second.id], second.id),
    ]:
        command(site, "baseline", *words)
        play(site, FAULT_HOUR, FAULT_HOUR + 0.1)
        assert chiller(site)["baseline"] == expected
    assert f"baseline {first.id}" in command(site, "baseline", first.id[:5])


def test_a_fault_is_not_learned_as_healthy_unless_forced(logged):
    command(logged, "baseline", "refit", "--from", at(0))
    play(logged, FAULT_HOUR, HOURS)
    screen = command(logged, "status")
    assert "ch1: Fault" in screen
    assert "Low condenser flow, severity" in screen
    assert "an alarm was active" in command(logged, "baseline", "refit", "--from", at(0), code=2)
    assert len(read_baselines(logged.state, "ch1")) == 1
    command(logged, "baseline", "refit", "--from", at(0), "--until", at(60))
    command(logged, "baseline", "refit", "--from", at(0), "--force")
    assert len(read_baselines(logged.state, "ch1")) == 3


def test_hours_outside_the_range_are_learned_only_if_someone_vouches_for_them(site):
    play(site, 0, 30)
    command(site, "baseline", "refit", "--from", at(0))
    play(site, 30, 42, warmer=18)
    assert (chiller(site)["status"], chiller(site)["alarms"]) == ("out_of_range", [])
    for action in (["extend", "--from", at(30)], ["refit", "--from", at(31)], ["relearn"]):
        assert "pushed it out of its range" in command(site, "baseline", *action, code=2)
    command(site, "baseline", "extend", "--from", at(30), "--force")
    play(site, 36, 48, warmer=18)
    assert chiller(site)["status"] == "healthy"


def test_a_seasonal_extension_is_announced_and_restore_undoes_it(site):
    play(site, 0, 30)
    command(site, "baseline", "refit", "--from", at(0))
    play(site, 30, 230, warmer=6, fault=None, every=12)
    *_, before, grown = read_baselines(site.state, "ch1")
    assert (grown.origin, chiller(site)["baseline"]) == ("grown", grown.id)
    assert grown.note == read_log(site.state)[-1].text
    command(site, "baseline", "restore")
    play(site, 230, 234, fault=None)
    assert chiller(site)["baseline"] == before.id


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["refit"], "give --from"),
        (["refit", "--from", at(0), "--until", at(2)], "too little steady running"),
        (["refit", "--from", at(9), "--until", at(2)], "is not before"),
        (["refti"], "did you mean 'refit'"),
        (["extend"], "none to extend"),
        (["restore"], "no earlier baseline"),
        (["restore", "abc"], "no baseline begins"),
        (["relearn", "ch9"], "no chiller 'ch9'"),
        (["--from", "3d"], "goes with refit or extend"),
    ],
)
def test_a_refusal_names_its_cause_and_asks_nothing_of_the_daemon(logged, words, message):
    assert message in command(logged, "baseline", *words, code=2)
    assert logged.count("requests") == logged.count("baselines") == 0


def test_of_several_chillers_none_is_changed_unnamed(site):
    site.configure(chillers=2)
    site.simulate(moments(1))
    assert "name one chiller: ch1, ch2" in command(site, "baseline", "relearn", code=2)
    assert command(site, "baseline").count("no baseline; it needs") == 2
    assert command(site, "baseline", "relearn", "--all").count("learning anew") == 2


def test_running_under_an_alarm_does_not_extend_the_range(logged):
    command(logged, "baseline", "refit", "--from", at(0))
    play(logged, FAULT_HOUR, HOURS)
    play(logged, HOURS, HOURS + 12, warmer=18)
    extend = ("baseline", "extend", "--from", at(HOURS))
    assert "an alarm was active" in command(logged, *extend, code=2)
    assert "uses baseline" in command(logged, *extend, "--force")
