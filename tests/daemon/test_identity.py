"""A faulty chiller stays faulty, whatever becomes of its id, its map or its database."""

import re
import shutil
import sqlite3
from contextlib import ExitStack, closing

import pytest

from chillwatch.store import reader
from tests.support.gateway import Site, moments
from tests.support.modbus import wait_for
from tests.support.operated import FAULT_HOUR, HOURS, _logged_state, at, command, play  # noqa: F401

FAULT = "low_condenser_flow"


@pytest.fixture(scope="module")
def _faulty_state(tmp_path_factory, _logged_state):  # noqa: F811
    with ExitStack() as stack:
        site = Site(tmp_path_factory.mktemp("faulty"), stack)
        shutil.copytree(_logged_state, site.state)
        command(site, "baseline", "refit", "--from", at(0))
        play(site, FAULT_HOUR, HOURS)
        return site.state


@pytest.fixture
def faulty(site, _faulty_state):
    shutil.copytree(_faulty_state, site.state)
    return site


def state_of(site):
    (state,) = reader.read_overview(site.state).chillers
    return state


def go_on(site, hours=2, edit=str):
    play(site, HOURS, HOURS + hours, edit=edit)
    return state_of(site)


def causes(state):
    return {alarm.cause for alarm in state.alarms}


def run(site, statement):
    with closing(sqlite3.connect(site.state / "chillwatch.db")) as database:
        database.executescript(statement)


def without_copies(site):
    for copy in site.state.glob("recovery*"):
        copy.unlink()


@pytest.mark.parametrize("content", [None, b"", b"garbage" * 999], ids=["gone", "empty", "garbage"])
def test_a_lost_database_is_reported_and_the_alarm_stands(faulty, content):
    before, file = state_of(faulty), faulty.state / "chillwatch.db"
    file.unlink() if content is None else file.write_bytes(content)
    after = go_on(faulty)
    assert "the database was" in " ".join(faulty.status.problems)
    assert (after.baseline, after.assessment.status) == (before.baseline, "fault")
    assert [alarm.alarm for alarm in after.alarms] == [alarm.alarm for alarm in before.alarms]


def test_with_no_copy_either_nothing_is_learned_until_an_operator_says_so(faulty):
    without_copies(faulty)
    (faulty.state / "chillwatch.db").write_bytes(b"")
    for _ in range(2):
        state = go_on(faulty)
        assert (causes(state), state.assessment.learning) == ({"baseline"}, 0)
    command(faulty, "baseline", "relearn")
    state = go_on(faulty)
    assert not state.alarms
    assert state.assessment.learning > 0


def test_an_unusable_monitor_state_gives_way_to_its_copy_or_else_to_an_alarm(faulty):
    run(faulty, "UPDATE monitors SET saved = x'c1'")
    assert causes(go_on(faulty, 0.1)) == {FAULT}
    run(faulty, "UPDATE monitors SET saved = x'c1'")
    without_copies(faulty)
    assert causes(go_on(faulty, 0.1)) == {"state"}
    assert FAULT in reader.read_alarms(faulty.state)[-1].message
    assert causes(go_on(faulty, 10)) == {FAULT}


def test_a_map_that_the_baseline_cannot_judge_is_an_alarm_until_it_is_put_back(faulty):
    def current_for_power(config):
        return re.sub(r'power = (.*)"kW"', r'motor_current = \1"A"', config)

    state = go_on(faulty, edit=current_for_power)
    assert (causes(state), state.assessment.learning) == ({FAULT, "baseline"}, 0)
    assert causes(go_on(faulty)) == {FAULT}


def test_unmapping_the_sensors_that_show_a_fault_does_not_clear_it(faulty):
    state = go_on(
        faulty, 12, lambda config: re.sub(r"condenser_water_(flow|leaving).*", "", config)
    )
    assert FAULT in causes(state)


def test_relearning_under_an_alarm_takes_force(faulty):
    assert "--force" in command(faulty, "baseline", "relearn", code=2)
    command(faulty, "baseline", "relearn", "--force")
    assert go_on(faulty, 0.1).baseline is None


def test_a_new_id_with_was_keeps_baseline_alarm_and_history(faulty):
    before, samples = state_of(faulty), faulty.count()
    after = go_on(
        faulty, 1, lambda config: config.replace('id = "ch1"', 'id = "north"\nwas = "ch1"')
    )
    assert (after.id, after.baseline, after.assessment.status) == (
        "north",
        before.baseline,
        "fault",
    )
    assert after.alarms[0].alarm == before.alarms[0].alarm
    seqs = [sample.seq for sample in reader.read_samples(faulty.state, "north")]
    assert seqs == list(range(1, samples + 13))
    assert reader.read_days(faulty.state, "north")


def test_a_confirmed_fault_is_exported_as_train_reads_it(faulty, tmp_path):
    out = tmp_path / "runs"
    assert "no fault alarm has been confirmed" in command(faulty, "episodes", "--out", out, code=2)
    command(faulty, "mark", "ch1", "fault", "confirmed", "--note", "strainer blocked")
    assert go_on(faulty, 1).alarms[0].mark == "confirmed"
    command(faulty, "episodes", "--out", out)
    pytest.importorskip("pandas")
    from chillwatch_tools.training.runs import read_runs

    healthy, *faults = read_runs(out / "runs.csv", None)
    onset = reader.unix_time(at(FAULT_HOUR))
    assert (healthy.role, healthy.chiller, healthy.machine.refrigerant) == (
        "baseline",
        "ch1",
        "R-134a",
    )
    assert healthy.times[0] + 86_400 < healthy.times[-1] < onset < faults[0].times[0]
    assert {(run.condition, run.role) for run in faults} == {(FAULT, "fault")}


def test_a_false_alarm_clears_and_stays_away(faulty):
    command(faulty, "mark", "false")
    assert not go_on(faulty, 10).alarms
    assert reader.read_alarms(faulty.state)[-1].mark == "false"


def retained(site):
    subscriber = site.broker.subscribe()
    subscriber.client.publish("chillwatch/end", "{}", 1)
    wait_for(lambda: any(each.topic == "chillwatch/end" for each in subscriber.received))
    return {each.topic.removeprefix("chillwatch/") for each in subscriber.received if each.retained}


@pytest.mark.parametrize("how", ["restart", "reload"])
def test_renamed_and_removed_chillers_leave_nothing_behind(site, how):
    subscriber = site.broker.start().subscribe()
    site.configure(chillers=2)
    site.break_sensor()
    site.simulate(moments(4), 20)

    def story():
        yield from moments(2, start=4)
        if how == "reload":
            site.configure(tables=site.chiller("north"))
            gateway.reload()
        yield from moments(3, start=6)

    if how == "restart":
        site.configure(tables=site.chiller("north"))
    (gateway := site.gateway(story())).run(20)
    events = [(each.chiller, each.state) for each in reader.read_alarms(site.state)]
    assert events == [("north", "raised"), ("ch2", "raised"), ("ch2", "cleared")]
    assert "removed" in subscriber.wait("/ch2/alarm", lambda e: e["state"] == "cleared")["message"]
    assert subscriber.wait("/north/assessment")["alarms"]
    assert subscriber.wait("/north/sample", lambda sample: sample["seq"] == 9)
    assert retained(site) == {"plant/status", "plant/north/assessment"}


def test_a_new_gateway_id_or_prefix_withdraws_the_old_topics_once_the_broker_is_back(site):
    site.broker.start()
    site.simulate(moments(2), 20)
    site.configure(mqtt='topic_prefix = "chillwatch/site 2"')
    reachable = site.config.read_text().replace('"plant"', '"north"')
    site.config.write_text(reachable.replace("[mqtt]", "[mqtt]\ntls = true"))  # cannot connect
    site.simulate(moments(2, start=2))
    site.config.write_text(reachable)
    site.simulate(moments(2, start=4), 20)
    assert retained(site) == {"site 2/north/status", "site 2/north/ch1/assessment"}
