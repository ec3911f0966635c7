"""Play rows over Modbus to the real daemon, and pass on what a subscriber receives."""

import json
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from msgspec.structs import asdict
from paho.mqtt.client import MQTTMessage

from chillwatch.core.errors import InputError
from chillwatch.daemon.clock import SimulatedClock
from chillwatch.daemon.gateway import Gateway
from chillwatch.store.reader import read_alarms
from chillwatch.store.requests import submit
from chillwatch_tools.demo.broker import embedded_broker
from chillwatch_tools.demo.story import Story
from chillwatch_tools.demo.subscriber import ANSWER_SECONDS, subscription
from chillwatch_tools.simulate.server import Server
from chillwatch_tools.simulate.tables import assignments

GATEWAY = "demo"

Show = Callable[[str, str, bytes], None]  # the chiller, the topic's last word and the payload


def _config(story: Story, server: Server, state_dir: Path, mqtt: dict[str, object]) -> str:
    times = story.chillers[0].times
    interval = float(np.median(np.diff(times))) if len(times) > 1 else 10.0
    gateway = {
        "id": GATEWAY,
        "poll_interval": min(max(interval, 0.001), 86_400),
        "state_dir": str(state_dir.absolute()),
        **(asdict(story.tariff) if story.tariff else {}),
    }
    chillers = server.chiller_tables([str(path.absolute()) for path in story.baselines])
    # A busy machine must not turn into a failed poll, which the log does not have.
    chillers = chillers.replace("[[chiller]]\n", "[[chiller]]\ntimeout = 30.0\n")
    return "\n".join(("[gateway]", *assignments(gateway), "[mqtt]", *assignments(mqtt), chillers))


def play(
    story: Story, config: Path, state_dir: Path, broker: tuple[str, int] | None, show: Show
) -> None:
    """The gateway's config is written to `config`."""
    times = story.chillers[0].times.tolist()

    def moments() -> Iterator[tuple[float, float]]:
        for time in times:
            yield time, time
            if story.repair and story.repair[0] == time:
                submit(state_dir, story.repair[1], wait_seconds=0)
                gateway.attend()

    clock = SimulatedClock(moments())
    with ExitStack() as stack:
        host, port = broker or stack.enter_context(embedded_broker())
        inbox = stack.enter_context(subscription(host, port, GATEWAY))
        server = stack.enter_context(Server(story.chillers, lambda: clock.read()[0]))
        mqtt = {"host": host, "port": port, "protocol": "5" if broker else "3.1.1"}
        config.write_text(_config(story, server, state_dir, mqtt), encoding="utf-8")
        gateway = Gateway(config, clock)
        daemon = stack.enter_context(ThreadPoolExecutor(1)).submit(
            gateway.run, ANSWER_SECONDS + len(times) * len(story.chillers) / 100
        )
        stack.callback(gateway.stop)
        ended = threading.Event()
        daemon.add_done_callback(lambda _: ended.set())
        received = _relay(inbox, ended, show)
        daemon.result()
    if lost := {event.id for event in read_alarms(state_dir)} - received:
        raise InputError(f"{len(lost)} alarm events did not come through the broker {host}:{port}")


def _relay(
    inbox: queue.SimpleQueue[MQTTMessage],
    ended: threading.Event,
    show: Show,
) -> set[str]:
    """Until the gateway says that it is offline. Returns the ids of the alarm events."""
    received: set[str] = set()
    while True:
        overdue = ended.is_set()
        try:
            message = inbox.get(timeout=ANSWER_SECONDS / 2)
        except queue.Empty:
            if overdue:
                return received
            continue
        *_, chiller, kind = message.topic.split("/")
        if kind == "status":
            status = json.loads(message.payload)
            if not status["online"] and "counters" in status:  # the will has none
                return received
        elif kind != "alarm":
            show(chiller, kind, bytes(message.payload))
        elif (event := json.loads(message.payload)["id"]) not in received:
            received.add(event)
            show(chiller, kind, bytes(message.payload))
