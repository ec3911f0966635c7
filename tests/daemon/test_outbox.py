"""The outbox against a broker that refuses and disconnects at random, across restarts."""

import json
import random
from collections import deque

import pytest

from chillwatch.core.records import rfc3339
from chillwatch.daemon import outbox as outbox_module
from chillwatch.daemon.outbox import Outbox
from chillwatch.store.records import Limits
from chillwatch.store.writer import Store

CHILLERS = ("a", "b", "c")


@pytest.mark.parametrize("seed", range(12))
def test_every_sample_is_delivered_in_the_end(tmp_path, monkeypatch, seed):
    for name, value in {"READ_ROWS": 7, "REFUSED_RETRY_SECONDS": 0}.items():
        monkeypatch.setattr(outbox_module, name, value)
    chance = random.Random(seed)
    store = Store(tmp_path, Limits(), 10)
    outbox, flights, delivered = Outbox(store, "chillwatch/plant"), deque(), set()

    def answer(outcome):
        message = flights.popleft()
        if outcome == "delivered":
            delivered.add((message.topic.split("/")[2], json.loads(message.payload)["seq"]))
        outbox.settle(message, outcome, "")

    for _ in range(1500):
        (act,) = chance.choices(
            ["poll", "send", "deliver", "refuse", "retry", "reconnect", "restart"],
            [10, 20, 50, 3, 4, 1, 0.2],
        )
        if act == "poll":
            polled = chance.sample(CHILLERS, chance.randint(1, 3))
            rows = [store.add_sample(name, rfc3339(0), {"power": 1.0}, {}) for name in polled]
            store.commit()
            outbox.samples.offer(rows)
        elif act == "send":
            flights += outbox.take(max(6 - len(flights), 1))
        elif act == "retry":
            outbox.retry_refused()
        elif act == "reconnect":
            flights.clear()
            outbox.rewind()
        elif act == "restart":
            flights.clear()
            store.close()
            store = Store(tmp_path, Limits(), 10)
            outbox = Outbox(store, "chillwatch/plant")
        elif flights:
            answer("delivered" if act == "deliver" else "refused")

    while flights:
        answer("delivered")
    outbox.retry_refused()
    while outbox.waiting:
        flights += outbox.take(6)
        while flights:
            answer("delivered")
    made = {(name, seq) for name, last in store.progress.seq.items() for seq in range(1, last + 1)}
    assert delivered == made
    assert (store.progress.samples.backlog, outbox.problems) == (0, [])
    store.close()
