"""A thread for each link, so that a slow or silent one holds back no other."""

import logging
import math
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from chillwatch.config import Chiller, Config
from chillwatch.core.rows import Sample
from chillwatch.daemon.clock import Clock
from chillwatch.publish.settings import Access
from chillwatch.sources.merging import Arrival, Merger
from chillwatch.sources.opening import Sources
from chillwatch.sources.source import Feed, Health, Readings, Source

# How long a cycle waits for its links, so that they share one sample and one commit.
LONGEST_GATHERING = 1.0
SHARE_OF_A_LONG_INTERVAL = 0.1

log = logging.getLogger(__name__)


class Poll(NamedTuple):
    chiller: Chiller
    sample: Sample


class _Worker:
    def __init__(self, source: Source, pollers: "Pollers", after: Sequence["_Worker"]) -> None:
        self.source = source
        self.busy = self.stopping = self._has_failed = False
        self.prompt = True  # its last cycle ended within the gathering
        self.polling_since: float | None = None
        self._pollers = pollers
        self._after = list(after)
        self._turns: queue.SimpleQueue[float] = queue.SimpleQueue()  # each cycle's patience
        self.thread = threading.Thread(target=self._run, name=source.name, daemon=True)
        self.thread.start()

    def go(self, patience: float) -> None:
        self.busy = True
        self._turns.put(patience)

    def stop(self) -> None:
        self.stopping = True
        self._turns.put(0.0)

    def _run(self) -> None:
        while self._after:  # a port may allow only one user
            self._after.pop().thread.join()
        while (patience := self._turns.get()) and not self.stopping:
            started = time.monotonic()
            for feed in self.source.feeds:
                if not self.stopping:
                    arrival = self._read(feed)
                    quick = time.monotonic() - started < patience / 2
                    self._pollers.arrivals.append((arrival, quick))
            self.source.end_cycle()
            self.polling_since, self.prompt = None, time.monotonic() - started < patience
            self._pollers.finished(self)
        self.source.close()

    def _read(self, feed: Feed) -> Arrival:
        self.polling_since = time.monotonic()
        wall, monotonic = self._pollers.clock.read()
        try:
            readings = self.source.read(feed, monotonic)
        except Exception:  # Boundary: a bug met on one link must not blind the others.
            if not self._has_failed:
                log.exception("%s: unexpected error while polling %s", self.source.name, feed.id)
            self._has_failed = True
            readings = Readings.failed(feed, "internal_error")
        return Arrival(feed, wall, monotonic, readings)


class Pollers:
    """`arrivals` and `finished` are for the workers' threads, and the rest for the daemon's."""

    def __init__(self, clock: Clock, wake: Callable[[], None]) -> None:
        self.clock = clock
        self.due_at = math.inf  # when the gathering ends, and `collect` is to be called
        self._wake = wake
        self._sources = Sources()
        self._workers: dict[str, _Worker] = {}
        self._awaited: set[_Worker] = set()
        self.arrivals: deque[tuple[Arrival, bool]] = deque()
        self._mergers: dict[str, tuple[Chiller, Merger]] = {}  # by chiller
        self._feeds: dict[str, tuple[Feed, Chiller, Merger]] = {}
        self._polls: list[Poll] = []

    def use(self, config: Config, access: Access) -> None:
        """Raises InputError, having changed nothing. Unchanged links keep their connection."""
        sources = self._sources.open(config.feeds, config.bacnet, access, config.client_id)
        wanted = {source.name: source for source in sources}
        retired = [w for name, w in self._workers.items() if wanted.get(name) is not w.source]
        for worker in retired:
            del self._workers[worker.source.name]
            self._awaited.discard(worker)
            worker.stop()
        for name, source in wanted.items():
            if name not in self._workers:
                place = name.rpartition("://")[2]
                before = [worker for worker in retired if worker.source.name.endswith(place)]
                self._workers[name] = _Worker(source, self, before)
        self._mergers = {each.id: (each, self._merger(each)) for each in config.chillers}
        self._feeds = {
            feed.id: (feed, chiller, merger)
            for chiller, merger in self._mergers.values()
            for feed in chiller.feeds
        }

    def _merger(self, chiller: Chiller) -> Merger:
        old = self._mergers.get(chiller.id)
        return old[1] if old and old[0].feeds == chiller.feeds else Merger(chiller.feeds)

    def begin_cycle(self, interval: float) -> int:
        """Set every idle link going. Returns how many chillers have a feed that sits this out."""
        idle = [worker for worker in self._workers.values() if not worker.busy]
        busy = set(self._workers.values()).difference(idle)
        self._merge(impatient=True)
        lockstep = self.clock.lockstep
        usual = max(LONGEST_GATHERING, SHARE_OF_A_LONG_INTERVAL * interval)
        patience = math.inf if lockstep else min(interval / 2, usual)
        self.due_at = time.monotonic() + patience
        for _, merger in self._mergers.values():
            merger.begin_cycle(await_all=lockstep)
        self._awaited = {worker for worker in idle if worker.prompt or lockstep}
        for worker in idle:
            worker.go(patience)
        return len({self._feeds[feed.id][1].id for worker in busy for feed in worker.source.feeds})

    def finished(self, worker: _Worker) -> None:
        # In this order, or it could be struck from a cycle that it has only just been given.
        self._awaited.discard(worker)
        worker.busy = False
        if not self._awaited:
            self._wake()

    def collect(self, *, now: bool = False) -> list[Poll]:
        """Nothing while the cycle is still gathering, unless asked for `now`."""
        over = self.due_at < math.inf and (time.monotonic() >= self.due_at or not self._busy)
        if over:
            self._awaited.clear()
            self.due_at = math.inf
        if self._awaited and not now:
            return []
        self._merge(impatient=over)
        polls, self._polls = self._polls, []
        return polls

    def _merge(self, *, impatient: bool) -> None:
        for _ in range(len(self.arrivals)):
            arrival, quick = self.arrivals.popleft()
            known = self._feeds.get(arrival.feed.id)
            # A read that began before a reload may be of other signals.
            if known and (known[0] is arrival.feed or known[0] == arrival.feed):
                _, chiller, merger = known
                if sample := merger.take(arrival, quick=quick):
                    self._polls.append(Poll(chiller, sample))
        for chiller, merger in self._mergers.values() if impatient else ():
            if sample := merger.stop_waiting():
                self._polls.append(Poll(chiller, sample))

    @property
    def _busy(self) -> bool:
        return any(worker.busy for worker in self._workers.values())

    @property
    def idle(self) -> bool:
        return not (self._busy or self.arrivals or self._polls)

    def wedged(self) -> list[str]:
        """Links that have overrun the longest time that a poll can honestly take."""
        now = time.monotonic()
        return [
            name
            for name, worker in self._workers.items()
            if not (worker.stopping or worker.thread.is_alive())
            or now - (worker.polling_since or now) > 2 * worker.source.worst_seconds
        ]

    def problems(self) -> list[str]:
        return [f"{name}: polling is stuck" for name in self.wedged()] + self._sources.problems()

    def health(self) -> dict[str, Health]:
        return {name: worker.source.health() for name, worker in self._workers.items()}

    def stop(self, seconds: float) -> None:
        workers, deadline = list(self._workers.values()), time.monotonic() + seconds
        for worker in workers:
            worker.stop()
        for worker in workers:
            worker.thread.join(max(deadline - time.monotonic(), 0))
        self._sources.close()
