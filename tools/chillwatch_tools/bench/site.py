"""A gateway in a folder of the rig, and the simulated chillers that it polls."""

import re
import socket
import sys
from array import array
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from itertools import count

import numpy as np

from chillwatch.core.records import FAULTS, VERDICTS, rfc3339
from chillwatch.store.reader import read_overview
from chillwatch.store.records import Limits
from chillwatch.store.schema import DATABASE_NAME
from chillwatch.store.writer import Store
from chillwatch_tools.bench import hurried
from chillwatch_tools.bench.revision import Revision
from chillwatch_tools.bench.rig import Process, Rig, wait_until
from chillwatch_tools.simulate import Recording, Scenario, Server
from chillwatch_tools.simulate.scenario import DAY, MIDSUMMER
from chillwatch_tools.simulate.server import MAX_UNITS

# Long enough to settle and reach a verdict, in steps too short to be taken for gaps.
_WARM_UP_STEP, _WARM_UP_SECONDS = 450.0, 3 * 3600.0


@cache
def healthy_baseline() -> bytes:
    return Scenario().baseline().encode()


def steady_server(chillers: int, per_link: int = MAX_UNITS) -> Server:
    """Healthy chillers at a nearly constant load, with fresh noise in every reply."""
    scenario, replies = Scenario(interval=0.001), count()
    return Server(
        [scenario] * chillers, lambda: MIDSUMMER + next(replies) * scenario.interval, 0, per_link
    )


def troubled(seed: int, days: float, interval: float, spell_days: float) -> Recording:
    """Health and a fault by turns, a spell each, with sensors that drop out now and then."""
    random, spells = np.random.default_rng(seed), []
    for number in range(int(days / spell_days) + 1):
        fault = FAULTS[(seed + number) % len(FAULTS)] if number % 2 else None
        start = MIDSUMMER + number * spell_days * DAY
        scenario = Scenario(fault=fault, interval=interval, start=start)
        times, values = scenario.arrays(spell_days * DAY)
        lost = random.integers(len(times))
        values[lost : lost + 6, random.integers(values.shape[1])] = np.nan
        spells.append((times, values))
    times, values = map(np.concatenate, zip(*spells, strict=True))
    return Recording(scenario.signals, times, values)


class Site:
    def __init__(self, rig: Rig, mqtt_port: int, revision: Revision | None = None) -> None:
        self._launcher = revision.launcher if revision else ()
        self._rig, self._mqtt_port, self.folder = rig, mqtt_port, rig.folder()
        self.name = f"site{self.folder.name}"
        self.config, self.state = self.folder / "gateway.toml", self.folder / "state"
        self.database = self.state / DATABASE_NAME
        (self.folder / "dial").write_bytes(array("d", (MIDSUMMER, 0, 0, 0)))
        (self.folder / "baseline.json").write_bytes(
            revision.baseline if revision else healthy_baseline()
        )
        self.dial = hurried.open_dial(self.folder / "dial")
        self._serving = rig.stack.enter_context(ExitStack())
        self.warm_up()

    def now(self) -> float:
        return self.dial[hurried.NOW]

    def warm_up(self) -> None:
        """Have the next daemon hurry through its first hours."""
        self.dial[hurried.STEP] = _WARM_UP_STEP
        self.dial[hurried.UNTIL] = self.now() + _WARM_UP_SECONDS

    def poll(self, server: Server, interval: float, rest: str = "", learners: int = 0) -> None:
        """Write the config. The last `learners` chillers are given no baseline."""
        self.server = server
        self.plug()
        known = len(server.addresses) - learners
        config = server.gateway_config(
            ["baseline.json"] * known + [None] * learners, self._mqtt_port, interval
        )
        self.config.write_text(config.replace('"simulated"', f'"{self.name}"') + rest)

    def follow(self, sources: Sequence[Recording | Scenario], step: float, days: float) -> Server:
        """Set the dial, and return a server that shows the sources at the dial's time."""
        self.dial[hurried.NOW], self.dial[hurried.STEP] = MIDSUMMER - step, step
        self.dial[hurried.UNTIL] = MIDSUMMER + days * DAY - step
        return Server(sources, self.now, self._rig.reserve_port())

    def plug(self) -> None:
        self.server.addresses.clear()
        self._serving.enter_context(self.server)

    def unplug(self) -> None:
        self._serving.close()

    def start(self, pace: str = "warm-up") -> Process:
        """Returns once the daemon has told its service manager, played here, that it is ready."""
        address = self.folder / "notify"
        address.unlink(missing_ok=True)
        command = (sys.executable, "-m", hurried.__name__, "dial", pace, "run", "--config")
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.bind(str(address))
            manager.settimeout(1)
            self.daemon = self._rig.start(
                *self._launcher,
                *command,
                self.config,
                folder=self.folder,
                NOTIFY_SOCKET=str(address),
            )
            while self.daemon.check():
                try:
                    if b"READY=1" in manager.recv(4096):
                        break
                except TimeoutError:
                    continue
        return self.daemon

    def is_warm(self) -> bool:
        return self.daemon.check() and self.now() >= self.dial[hurried.UNTIL]

    def is_assessed(self) -> bool:
        """Whether every chiller is steady, and so has each sample put through the network."""
        assessments = [chiller.assessment for chiller in read_overview(self.state).chillers]
        statuses = {assessment.status if assessment else None for assessment in assessments}
        return self.is_warm() and statuses <= set(VERDICTS)

    def deliver(self) -> None:
        """Run the stopped daemon in real time, hardly polling, until it has sent its backlog."""
        self.dial[hurried.UNTIL] = 0
        self.config.write_text(
            re.sub(r"(?m)^(poll_interval =).*", r"\1 3600", self.config.read_text())
        )
        self.start()
        wait_until(self._is_delivered)
        self.daemon.stop()

    def _is_delivered(self) -> bool:
        self.daemon.check()
        snapshot = read_overview(self.state).snapshot
        return snapshot.connected and not snapshot.status.backlog

    def fill(self, days: float, *, delivered: bool) -> int:
        """Log a sample of ch1 for every 10 s of the days before now, none of them thinned."""
        scenario = Scenario(start=MIDSUMMER - days * DAY)
        store = Store(self.state, Limits(), scenario.interval)
        rows = round(days * DAY / scenario.interval)
        for first in range(0, rows, 1000):
            part = replace(scenario, start=scenario.start + first * scenario.interval)
            times, values = part.arrays(min(1000, rows - first) * scenario.interval)
            for time, numbers in zip(times.tolist(), values.tolist(), strict=True):
                named = dict(zip(scenario.signals, numbers, strict=True))
                row = store.add_sample("ch1", rfc3339(time), named, {})
            if delivered:
                store.progress.samples.settle(row.number, "ch1")
            store.commit()
        store.close()
        return rows
