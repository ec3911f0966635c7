"""One sample a cycle from a chiller's links, whatever one of them does."""

import threading

import pytest

from chillwatch.config import load_config
from chillwatch.daemon.clock import SystemClock
from chillwatch.daemon.pollers import Pollers
from chillwatch.publish.settings import load_access
from tests.support.modbus import fake_device, wait_for

TEMP = "chilled_water_leaving_temp"


@pytest.fixture
def plant(tmp_path):
    """A chiller whose power is the sum of a register of its own and one of a meter."""
    with fake_device("tcp") as panel, fake_device("tcp") as meter:
        path = tmp_path / "gateway.toml"
        path.write_text(f"""
            [gateway]
            id = "g"
            [[chiller]]
            id = "ch1"
            link = "{panel.link}"
            timeout = 30
            [chiller.signals]
            {TEMP} = {{ table = "input", address = 7, unit = "degC" }}
            power = [
                {{ table = "input", address = 100, unit = "kW" }},
                {{ link = "{meter.link}", device = 3, table = "input", address = 500, unit = "W" }},
            ]
        """)
        pollers = Pollers(SystemClock(), lambda: None)

        def use():
            config = load_config(path)
            pollers.use(config, load_access(config.mqtt))

        use()
        yield pollers, meter, use, path
        pollers.stop(0)


def sample_of(pollers):
    polls = []
    wait_for(lambda: polls.extend(pollers.collect()) or polls)
    (poll,) = polls
    return poll.sample


def cycle(pollers, interval=600):
    wait_for(lambda: pollers.collect() == [] and pollers.idle)
    assert pollers.begin_cycle(interval) == 0
    return sample_of(pollers)


def test_links_are_merged_and_terms_added(plant):
    sample = cycle(plant[0])
    assert (sample.values, sample.reasons) == ({TEMP: 7, "power": 100.5}, {})


def test_a_slow_link_is_waited_for_once_and_then_runs_a_cycle_behind(plant):
    pollers, meter, *_ = plant
    cycle(pollers)
    answer, turns = meter.behave, threading.Semaphore(0)
    meter.behave = lambda asked, body: answer(asked, body) if turns.acquire(timeout=20) else None
    first = cycle(pollers, interval=0.4)
    assert (first.values, first.reasons) == ({TEMP: 7}, {"power": "late"})
    turns.release()
    second = cycle(pollers)  # which would wait for a minute
    assert second.values["power"] == 100.5
    assert second.ages["power"] == pytest.approx(second.monotonic - first.monotonic, abs=0.1)
    assert pollers.begin_cycle(600) == 1
    assert sample_of(pollers).reasons == {"power": "late"}
    turns.release()


def test_a_dead_link_gives_its_reason_and_comes_back(plant):
    pollers, meter, *_ = plant
    meter.stop()
    for _ in range(2):
        sample = cycle(pollers)
        assert (sample.values, sample.reasons) == ({TEMP: 7}, {"power": "no_connection"})
    meter.listen(meter.port)
    wait_for(lambda: cycle(pollers).values.get("power") == 100.5)


def test_a_reload_keeps_the_connections_that_did_not_change(plant):
    pollers, meter, use, path = plant
    cycle(pollers)
    path.write_text(path.read_text().replace("address = 7", "address = 8"))
    use()
    assert cycle(pollers).values[TEMP] == 8
    assert pollers.health()[meter.link].requests == 2
