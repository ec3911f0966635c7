"""Play rows over Modbus to the real daemon, and pass on what a subscriber receives."""

import json
import queue
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from paho.mqtt.client import MQTTMessage

from chillwatch.core.errors import InputError
from chillwatch.core.learning import fit_baseline
from chillwatch.core.machine import Machine
from chillwatch.core.records import Fault
from chillwatch.core.sample import samples_of
from chillwatch.daemon.clock import SimulatedClock
from chillwatch.daemon.gateway import Gateway
from chillwatch.store.reader import read_alarms
from chillwatch_tools.demo.broker import embedded_broker
from chillwatch_tools.demo.subscriber import ANSWER_SECONDS, subscription
from chillwatch_tools.simulate.scenario import Scenario
from chillwatch_tools.simulate.server import Recording, Server

GATEWAY = "demo"
HOUR = 3600
HEALTHY_HOURS, GROWING_HOURS, ALL_HOURS = 10, 10, 28
BASELINE_DAYS = 14


def simulated_story(fault: Fault, baseline_path: Path) -> Recording:
    """A day in which the fault sets in. The baseline is fitted on the fortnight before it."""
    story = Scenario(
        fault=fault, severity=75, onset=HEALTHY_HOURS * HOUR, ramp=GROWING_HOURS * HOUR, interval=30
    )
    seconds = BASELINE_DAYS * 24 * HOUR
    times, values = Scenario(start=story.start - seconds, interval=60).arrays(seconds)
    run = samples_of(story.signals, times, values)
    baseline_path.write_bytes(fit_baseline(Machine(story.signals), [run]).encode())
    return Recording(story.signals, *story.arrays(ALL_HOURS * HOUR))


def play(
    recording: Recording,
    baseline: Path | None,
    folder: Path,
    state_dir: Path,
    broker: tuple[str, int] | None,
    show: Callable[[str, bytes], None],
) -> None:
    """`show` is given the last word of each topic and the payload. `folder` takes the config."""
    times = recording.times
    clock = SimulatedClock((time, time) for time in times.tolist())
    interval = float(np.median(np.diff(times))) if len(times) > 1 else 10.0
    with ExitStack() as stack:
        host, port = broker or stack.enter_context(embedded_broker())
        inbox = stack.enter_context(subscription(host, port, GATEWAY))
        server = stack.enter_context(Server([recording], lambda: clock.read()[0]))
        config = folder / "demo.toml"
        config.write_text(
            f'[gateway]\nid = "{GATEWAY}"\npoll_interval = {min(max(interval, 0.001), 86_400)}\n'
            f"state_dir = {json.dumps(str(state_dir.absolute()), ensure_ascii=False)}\n"
            f"[mqtt]\nhost = {json.dumps(host, ensure_ascii=False)}\nport = {port}\n"
            f'protocol = "{"5" if broker else "3.1.1"}"\n'
            # A busy machine must not turn into a failed poll, which the log does not have.
            + server.chiller_tables([str(baseline.absolute()) if baseline else None]).replace(
                "[[chiller]]", "[[chiller]]\ntimeout = 30.0"
            ),
            encoding="utf-8",
        )
        gateway = Gateway(config, clock)
        daemon = stack.enter_context(ThreadPoolExecutor(1)).submit(
            gateway.run, ANSWER_SECONDS + len(times) / 100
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
    show: Callable[[str, bytes], None],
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
        kind = message.topic.rpartition("/")[2]
        if kind == "status":
            status = json.loads(message.payload)
            if not status["online"] and "counters" in status:  # the will has none
                return received
        elif kind != "alarm":
            show(kind, bytes(message.payload))
        elif (event := json.loads(message.payload)["id"]) not in received:
            received.add(event)
            show(kind, bytes(message.payload))
