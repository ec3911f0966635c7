"""The gateway's account of itself: for the `status` topic, the database, the log and systemd."""

import logging
import math
import time
from typing import Any

import msgspec

from chillwatch import __version__
from chillwatch.core.records import rfc3339
from chillwatch.daemon.outbox import Outbox
from chillwatch.daemon.setup import Setup
from chillwatch.daemon.systemd import notify
from chillwatch.publish.flights import Message
from chillwatch.store.records import GatewayStatus, Snapshot
from chillwatch.store.writer import Store

HEARTBEAT_SECONDS = 50.0  # reviews come often enough for this to make it once a minute
MOST_PROBLEMS = 10

log = logging.getLogger(__name__)


def last_will(outbox: Outbox) -> Message:
    """The broker holds this from the moment of connecting, so it has no figure that could age."""
    payload = {"schema": 1, "online": False, "version": __version__}
    return Message(outbox.status_topic, msgspec.json.encode(payload), retain=True)


class Reporter:
    """Reports when something that matters has changed, and otherwise once a minute."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._gist: object = None
        self._problems: list[str] = []
        self._backlog = 0
        self._reported_at = -math.inf

    def is_news(self, connected: bool, problems: list[str], links: dict[str, Any]) -> bool:
        progress = self._store.progress
        counters, backlog = progress.counters, progress.samples.backlog
        gist = (
            connected,
            problems,
            [(link.connected, link.silent) for link in links.values()],
            (progress.alarms.last, progress.alarms.backlog),
            # One sample from each chiller may simply be on its way.
            (backlog // (len(progress.seq) + 1)).bit_length(),
            (counters.thinned_samples, counters.dropped_samples, counters.dropped_alarms),
            counters.set_aside.bit_length(),
        )
        news = gist != self._gist or (self._backlog > 0 and backlog == 0)
        self._gist = gist
        return news

    @property
    def heartbeat_is_due(self) -> bool:
        return time.monotonic() >= self._reported_at + HEARTBEAT_SECONDS

    def report(
        self,
        setup: Setup,
        wall: float,
        *,
        online: bool,
        connected: bool,
        problems: list[str],
        links: dict[str, Any],
    ) -> GatewayStatus:
        """Stage a snapshot for the next commit, and return the part of it that is published."""
        config, progress = setup.config, self._store.progress
        self._reported_at, self._backlog = time.monotonic(), progress.samples.backlog
        for problem in problems:
            if problem not in self._problems:
                log.warning("%s", problem)
        self._problems = problems
        status = GatewayStatus(
            online=online,
            time=rfc3339(wall),
            version=__version__,
            model=setup.model.name,
            model_digest=setup.model.digest[:12],
            backlog=self._backlog + progress.alarms.backlog + progress.log.backlog,
            counters=progress.counters,
            disk=self._store.disk(),
            problems=tuple(problem[:500] for problem in problems[:MOST_PROBLEMS]),
            poll_interval=config.gateway.poll_interval,
        )
        self._store.put_snapshot(
            Snapshot(
                gateway=config.gateway.id,
                status=status,
                broker="{}:{}".format(*config.mqtt.address),
                connected=connected,
                alarm_backlog=progress.alarms.backlog,
                last_sample=progress.samples.last,
                chillers=tuple(chiller.id for chiller in config.chillers),
                links=links,
                tariff=config.gateway.tariff,
            )
        )
        summary = problems[0].splitlines()[0] if problems else "running"
        notify(f"STATUS={summary}; backlog {status.backlog}")
        return status
