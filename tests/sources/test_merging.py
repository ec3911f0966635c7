from chillwatch.sources.merging import Arrival, Merger, merged
from chillwatch.sources.mqtt.settings import MqttFeed
from chillwatch.sources.source import Readings

PANEL = MqttFeed(id="ch1", signals={"running": None})
METER = MqttFeed(id="ch1#2", signals={"power": None})


def take(merger, feed, at, reading, quick=True):
    readings = Readings()
    readings.put(*feed.signals, reading)
    return merger.take(Arrival(feed, at, at, readings), quick=quick)


def test_a_sum_is_as_old_as_its_oldest_term_and_absent_with_any():
    old, new = Readings({"power": 1}, {}, {"power": 50}), Readings({"power": 2}, {}, {"power": 3})
    assert merged([old, new]) == Readings({"power": 3}, {}, {"power": 50})
    assert merged([old, Readings({}, {"power": "stale"})]) == Readings({}, {"power": "stale"})


def test_a_failed_feed_is_not_awaited_until_it_has_answered_quickly():
    merger = Merger([PANEL, METER])
    merger.begin_cycle(await_all=False)
    assert take(merger, PANEL, 0, 1.0) is None
    assert take(merger, METER, 0, "timeout").reasons == {"power": "timeout"}

    merger.begin_cycle(await_all=False)
    assert take(merger, PANEL, 10, 1.0).reasons == {"power": "timeout"}
    assert take(merger, METER, 10, 5.0, quick=False) is None  # one sample a cycle

    merger.begin_cycle(await_all=False)
    assert take(merger, PANEL, 20, 1.0).ages == {"power": 10}
    take(merger, METER, 20, 6.0)

    merger.begin_cycle(await_all=False)
    assert take(merger, PANEL, 30, 1.0) is None
    assert merger.stop_waiting().reasons == {"power": "late"}  # and not 6 again

    merger.begin_cycle(await_all=True)
    assert take(merger, PANEL, 40, 1.0) is None
