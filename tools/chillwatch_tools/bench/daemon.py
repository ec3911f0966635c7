"""What the daemon costs: CPU, disk writes and memory, beside its rivals in the same minutes.

Each contender is a process that polls its own Modbus server, 14 signals in one read, and publishes
to one mosquitto. A sample is counted when the server is asked for it.
"""

import json
import time
from collections import Counter
from collections.abc import Callable
from importlib.metadata import version
from operator import sub
from typing import NamedTuple

from chillwatch.daemon.chiller import TURN_SECONDS
from chillwatch.shipped import default_bundle
from chillwatch_tools.bench.figures import Figure, Unavailable, at_most, within
from chillwatch_tools.bench.inference_rivals import read_network, single_pass_flatbuffer
from chillwatch_tools.bench.revision import Revision
from chillwatch_tools.bench.rig import HOST, Broker, Process, Rig, open_rig, wait_until
from chillwatch_tools.bench.rival_env import calling, rival_python
from chillwatch_tools.bench.site import Site, steady_server
from chillwatch_tools.simulate import Scenario, Server

_LIBRARIES = ("pymodbus", "paho-mqtt", "sqlite-utils", "ai-edge-litert", "numpy", "msgspec")
_SIGNALS = list(Scenario().signals)


class Contender(NamedTuple):
    processes: list[Process]
    server: Server
    topic: str
    is_ready: Callable[[], bool]

    @classmethod
    def started(cls, site: Site) -> "Contender":
        return cls([site.start()], site.server, f"chillwatch/{site.name}", site.is_assessed)

    def counts(self) -> list[float]:
        running = [process for process in self.processes if process.check()]
        meters = (Process.cpu_seconds, Process.written_bytes, Process.sleeps)
        return [self.server.requests, *(sum(map(meter, running)) for meter in meters)]


class Cost(NamedTuple):
    """Of one sample, except the memory."""

    microseconds: float
    written_bytes: float
    sleeps: float
    megabytes: float


def _ours(
    rig: Rig,
    broker: Broker,
    chillers: int,
    interval: float,
    per_link: int,
    revision: Revision | None = None,
) -> Contender:
    site = Site(rig, broker.port, revision)
    site.poll(steady_server(chillers, per_link), interval)
    return Contender.started(site)


def _straightforward(rig: Rig, broker: Broker, chillers: int, interval: float) -> Contender:
    python = rival_python(*(f"{name}=={version(name)}" for name in _LIBRARIES))
    server, network = rig.stack.enter_context(steady_server(chillers)), rig.root / "single.tflite"
    if not network.exists():
        network.write_bytes(single_pass_flatbuffer(read_network(default_bundle())[0]))
    port = server.addresses[0][0]
    call = f"serve{str(network), _SIGNALS, port, chillers, broker.port, interval}"
    process = rig.start(*calling(python, "chillwatch_tools.bench.straightforward", call))
    return Contender([process], server, f"rival/{port}", lambda: process.check())


def _modbus4mqtt(rig: Rig, broker: Broker, chillers: int) -> Contender:
    """Set up at its cheapest: one read of just our registers, and one message a poll."""
    program = rival_python("modbus4mqtt==0.7.1").with_name("modbus4mqtt")
    server, processes = rig.stack.enter_context(steady_server(chillers)), []
    topic = f"rival/{server.addresses[0][0]}"
    for port, unit in server.addresses:
        point = {"pub_topic": str(unit), "table": "input", "type": "uint32"}
        registers = [point | {"json_key": s, "address": 2 * n} for n, s in enumerate(_SIGNALS)]
        config = rig.root / f"{unit}.yaml"
        # It sleeps for 0.05 s after each read.
        settings = {"ip": HOST, "port": port, "device_address": unit, "update_rate": 0.95}
        config.write_text(
            json.dumps(settings | {"scan_batching": 2 * len(_SIGNALS), "registers": registers})
        )
        options = ("--hostname", HOST, "--port", broker.port, "--mqtt_topic_prefix", topic)
        processes.append(rig.start(program, *options, "--config", config))
    return Contender(processes, server, topic, lambda: all(map(Process.check, processes)))


def measure(broker: Broker, contenders: dict[str, Contender], seconds: float) -> dict[str, Cost]:
    """Raises unless each contender is at work, and publishing, before and after.

    `seconds` should be a multiple of TURN_SECONDS, in which each chiller's polls are judged once.
    """
    heard: Counter[str] = Counter()
    broker.subscribe("#", lambda topic, _: heard.update(["/".join(topic.split("/")[:2])]))

    def idlers() -> list[str]:
        return [name for name, c in contenders.items() if not (c.is_ready() and heard[c.topic])]

    def require_work() -> None:
        if not wait_until(lambda: not idlers(), pause=0.5):
            raise RuntimeError(f"not assessing or not publishing: {idlers()}")

    require_work()
    time.sleep(3)
    before = {name: each.counts() for name, each in contenders.items()}
    heard.clear()
    time.sleep(seconds)
    costs = {}
    for name, each in contenders.items():
        samples, cpu, written, sleeps = map(sub, each.counts(), before[name])
        memory = sum(process.megabytes("VmHWM") for process in each.processes)
        costs[name] = Cost(cpu / samples * 1e6, written / samples, sleeps / samples, memory)
    require_work()
    return costs


def run(quick: bool, beside: Revision | None = None) -> list[Figure]:
    figures = []
    with open_rig() as rig:
        broker, contenders = Broker(rig), {}
        try:
            contenders["agent slow"] = _straightforward(rig, broker, 1, 10.0)
            contenders["agent 32"] = _straightforward(rig, broker, 32, 1.0)
            contenders["modbus4mqtt"] = _modbus4mqtt(rig, broker, 32)
        except Unavailable as reason:
            figures.append(Figure("Rivals", f"skipped: {str(reason).splitlines()[0]}"))
        contenders["slow"] = _ours(rig, broker, 1, 10.0, 1)
        contenders["32"] = _ours(rig, broker, 32, 1.0, 32)
        contenders["32 links"] = _ours(rig, broker, 32, 1.0, 1)
        contenders["64 links"] = _ours(rig, broker, 64, 1.0, 1)
        if beside:
            contenders["beside 32"] = _ours(rig, broker, 32, 1.0, 32, beside)
            contenders["beside 64 links"] = _ours(rig, broker, 64, 1.0, 1, beside)
        costs = measure(broker, contenders, TURN_SECONDS * (1 if quick else 2))

    for what, mine, rival, limit in (
        ("1 chiller at 10 s, against the straightforward agent", "slow", "agent slow", None),
        ("32 chillers on one link, against modbus4mqtt", "32", "modbus4mqtt", 0.33),
        ("32 chillers on 32 links, against modbus4mqtt", "32 links", "modbus4mqtt", 0.5),
    ):
        figures.append(_compared(f"CPU a sample, {what}", costs, mine, rival, limit))
    for what, mine, rival, limit in (
        ("1 chiller at 10 s", "slow", "agent slow", None),
        ("32 chillers", "32", "agent 32", 1 / 20),
    ):
        what = f"Written a sample, {what}, against the straightforward agent"
        figures.append(_compared(what, costs, mine, rival, limit, "written_bytes", "{:,.0f} B"))
    for what, mine, limit in (
        ("1 chiller", "slow", 70),
        ("64 chillers on 64 links", "64 links", 80),
    ):
        figures.append(within(f"Peak resident memory, {what}", costs[mine].megabytes, limit, "MB"))
    if beside:
        what = f"CPU a sample, 32 chillers on one link, against {beside.name}"
        figures.append(_compared(what, costs, "32", "beside 32", 1))
        what = f"Peak resident memory, 64 chillers on 64 links, against {beside.name}"
        figures.append(
            _compared(what, costs, "64 links", "beside 64 links", None, "megabytes", "{:.1f} MB")
        )
    share, sleeps = costs["slow"].microseconds / 10e6, costs["slow"].sleeps
    idle = f"{share:.3%} of a core, {sleeps:.0f} wake-ups a poll"
    met = share < 0.001 and sleeps < 20
    return [*figures, Figure("Between polls at 10 s", idle, target="no busy waiting", met=met)]


def _compared(
    what: str,
    costs: dict[str, Cost],
    mine: str,
    rival: str,
    limit: float | None,
    measure: str = "microseconds",
    form: str = "{:,.0f} us",
) -> Figure:
    cost = getattr(costs[mine], measure)
    if not (rival in costs and getattr(costs[rival], measure)):
        return Figure(what, form.format(cost))
    return at_most(what, cost, getattr(costs[rival], measure), form, limit)
