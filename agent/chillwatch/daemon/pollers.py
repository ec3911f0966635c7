"""A thread for each link, so that a slow or silent one holds back no other.

A gateway's only link has no other to hold back. While it answers promptly it is polled on the
caller's thread, because waking a second one costs as much as the poll.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from chillwatch.core.signals import Reading
from chillwatch.daemon.clock import Clock
from chillwatch.sources.modbus.link import Link
from chillwatch.sources.modbus.settings import Device

PROMPT_SECONDS = 0.1
LONGEST_HOLD_UP = 1.0  # the timeouts that the caller may sit through, once, if it falls silent

log = logging.getLogger(__name__)


class Poll(NamedTuple):
    device: Device
    wall: float
    monotonic: float
    readings: Sequence[Reading]


class _Worker:
    def __init__(self, link: Link, pollers: "Pollers", after: Sequence["_Worker"]) -> None:
        self.link = link
        self.busy = self.stopping = self.prompt = self._has_failed = False
        self._impatient = sum(device.timeout for device in link.devices) <= LONGEST_HOLD_UP
        self.polling_since: float | None = None
        self._pollers = pollers
        self._after = list(after)
        self._gate = threading.Lock()  # a bare lock is the cheapest way to wake one thread
        self._gate.acquire()
        self.thread = threading.Thread(target=self._run, name=link.name, daemon=True)
        self.thread.start()

    def open_gate(self) -> None:
        if self._gate.locked():
            self._gate.release()

    def _run(self) -> None:
        while self._after:  # a port may allow only one user
            self._after.pop().thread.join()
        while self._gate.acquire() and not self.stopping:
            self.cycle()
            self._pollers.finished(self)
        self.link.close()

    def cycle(self) -> None:
        started = time.monotonic()
        for device in self.link.devices:
            if not self.stopping:
                self._poll(device)
        self.link.end_cycle()
        self.polling_since = None
        quick = self._impatient and time.monotonic() - started < PROMPT_SECONDS
        self.prompt = quick and not self.link.silent

    def _poll(self, device: Device) -> None:
        self.polling_since = time.monotonic()
        wall, monotonic = self._pollers.clock.read()
        try:
            readings = self.link.poll(device, monotonic)
        except Exception:  # Boundary: a bug met on one link must not blind the others.
            if not self._has_failed:
                log.exception("%s: unexpected error while polling %s", self.link.name, device.id)
            self._has_failed = True
            readings = ["internal_error"] * len(device.signals)
        self._pollers.results.append(Poll(device, wall, monotonic, readings))


class Pollers:
    def __init__(self, clock: Clock, wake: Callable[[], None]) -> None:
        self.clock = clock
        self.results: deque[Poll] = deque()
        self.awaited: set[_Worker] = set()  # those whose results should share this cycle's commit
        self._wake = wake
        self._workers: dict[str, _Worker] = {}

    def use(self, links: Sequence[Link]) -> None:
        """Links whose devices have not changed keep their thread and their connection."""
        wanted = {link.name: link for link in links}
        retired = [
            worker
            for name, worker in self._workers.items()
            if name not in wanted or wanted[name].devices != worker.link.devices
        ]
        for worker in retired:
            del self._workers[worker.link.name]
            self.awaited.discard(worker)
            worker.stopping = True
            worker.open_gate()
        for name, link in wanted.items():
            if name not in self._workers:
                place = name.partition("://")[2]
                before = [worker for worker in retired if worker.link.name.endswith(place)]
                self._workers[name] = _Worker(link, self, before)

    def begin_cycle(self) -> int:
        """Set every idle link going. Returns how many devices miss this cycle."""
        if len(self._workers) == 1:
            (only,) = self._workers.values()
            if only.prompt and not only.busy:
                only.cycle()
                return 0
        idle = [worker for worker in self._workers.values() if not worker.busy]
        missed = sum(len(worker.link.devices) for worker in self._workers.values() if worker.busy)
        self.awaited = set(idle)
        for worker in idle:
            worker.busy = True
            worker.open_gate()
        return missed

    @property
    def idle(self) -> bool:
        return not any(worker.busy for worker in self._workers.values()) and not self.results

    def finished(self, worker: _Worker) -> None:
        # In this order, or it could be struck from a cycle that it has only just been given.
        self.awaited.discard(worker)
        worker.busy = False
        if not self.awaited:
            self._wake()

    def collect(self) -> Iterator[Poll]:
        return (self.results.popleft() for _ in range(len(self.results)))

    def wedged(self) -> list[str]:
        """Links that have overrun the longest time that a poll can honestly take."""
        now = time.monotonic()
        return [
            name
            for name, worker in self._workers.items()
            if not (worker.stopping or worker.thread.is_alive())
            or now - (worker.polling_since or now) > 2 * worker.link.worst_seconds
        ]

    def health(self) -> dict[str, Any]:
        return {name: worker.link.health() for name, worker in self._workers.items()}

    def stop(self, seconds: float) -> None:
        workers, deadline = list(self._workers.values()), time.monotonic() + seconds
        for worker in workers:
            worker.stopping = True
            worker.open_gate()
        for worker in workers:
            worker.thread.join(max(deadline - time.monotonic(), 0))
