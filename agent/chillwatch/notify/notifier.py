"""The loop: from the broker to the spool, and from there to each recipient at its own pace."""

import logging
import math
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import timedelta
from queue import SimpleQueue

from chillwatch.config import Config
from chillwatch.notify.backlog import Owed
from chillwatch.notify.digest import digest, latest_digest_date, own_findings
from chillwatch.notify.endpoints import Endpoint
from chillwatch.notify.notices import Wording
from chillwatch.notify.presence import Presence
from chillwatch.notify.rounds import Outcome, deliver
from chillwatch.notify.sifting import Sifter
from chillwatch.notify.spool import LOCK_NAME, SPOOL_NAME, Spool
from chillwatch.publish.listener import Listener
from chillwatch.publish.settings import load_access
from chillwatch.store.lock import lock_state_dir
from chillwatch.store.schema import DATABASE_NAME
from chillwatch.views.units import Units

TURN_SECONDS = 1.0
# Alarms with one cause trickle in. They are sent after this much quiet, or after the longer time.
QUIET_SECONDS, GATHER_SECONDS = 2.0, 20.0
GAP_SECONDS = 60.0  # between two rounds to one recipient
RECONCILE_SECONDS = 30.0
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 10.0, 900.0
MOST_SENDERS = 20

log = logging.getLogger(__name__)


@dataclass
class _Route:
    endpoint: Endpoint
    sending: Future[None] | None = None
    outcomes: SimpleQueue[Outcome] = field(default_factory=SimpleQueue)
    failures: int = 0  # in the round that is being sent
    retrying: bool = False  # whether that round includes what failed before
    down: bool = False  # then news waits for the retry as well
    retry_at: float = 0.0
    retry_seconds: float = 0.0
    idle: tuple[int, float] = (-1, 0.0)  # nothing was due at this notice, nor will be until then


class Notifier:
    def __init__(self, config: Config, endpoints: list[Endpoint]) -> None:
        self._config, self._routes = config, [_Route(each) for each in endpoints]
        self._stopping = False
        self._latest, self._latest_at, self._gathering_since = -1, 0.0, math.inf
        own, prefix = config.gateway.id, config.mqtt.topic_prefix
        self._own_names = {f"{own}/{each.id}": each.machine.name for each in config.chillers}
        state_dir, every = config.gateway.state_dir, config.notify.every_gateway
        root = f"{prefix}/{'+' if every else own}"
        with ExitStack() as resources:
            resources.enter_context(lock_state_dir(state_dir, LOCK_NAME))
            self._spool = resources.enter_context(closing(Spool(state_dir / SPOOL_NAME, endpoints)))
            # A server that follows every gateway need not be one itself.
            expected = [own] * (not every or (state_dir / DATABASE_NAME).exists())
            self._presence = Presence(self._spool, expected + self._spool.gateways() * every)
            self._sifter = Sifter(self._spool, prefix, self._presence)
            self._listener = Listener(
                load_access(config.mqtt),
                [f"{root}/status", f"{root}/+/assessment"],
                self._take,
                session=f"{config.client_id}-notify",
                kept=[f"{root}/+/alarm"],
            )
            resources.callback(self._listener.close)
            self._senders = ThreadPoolExecutor(MOST_SENDERS)
            self._resources = resources.pop_all()

    def _take(self, topic: str, payload: bytes, retained: bool) -> None:
        self._sifter.take(topic, payload, time.time(), retained=retained)

    def stop(self) -> None:
        self._stopping = True

    def run(self) -> None:
        reviewed_at, trouble = time.monotonic(), None
        with self._resources:
            with self._senders:
                while not self._stopping:
                    self._listener.listen(TURN_SECONDS)
                    if trouble != self._listener.trouble:
                        trouble = self._listener.trouble
                        log.warning("broker %s: %s", self._listener.broker, trouble or "connected")
                    if (elapsed := time.monotonic() - reviewed_at) >= RECONCILE_SECONDS:
                        reviewed_at += elapsed
                        self._review(elapsed, time.time())
                    gathering = self._is_gathering(time.monotonic())
                    for route in self._routes:
                        self._conclude(route)
                        if not gathering:
                            self._begin(route, time.monotonic())
            for route in self._routes:  # or the next start would send those again
                self._conclude(route)

    def _names(self) -> dict[str, str]:
        """Of every known chiller, by gateway/chiller. It is empty for one that has no name."""
        heard = {chiller: each.name for chiller, each in self._sifter.assessments.items()}
        names = heard | {
            chiller: name or heard.get(chiller) for chiller, name in self._own_names.items()
        }
        return {chiller: name or "" for chiller, name in names.items()}

    def _review(self, elapsed: float, now: float) -> None:
        spool, sifter, listener = self._spool, self._sifter, self._listener
        self._presence.review_broker(listener.broker, listener.trouble, elapsed, now)
        sifter.reconcile(now)
        spool.tidy(now)
        if listener.trouble:
            return
        self._presence.review(self._names(), elapsed, now)
        if (weekday := self._config.notify.digest) == "never":
            return
        end = latest_digest_date(weekday, now)
        with spool.atomic():
            if spool.claim_digest(str(end)):
                period = str(end - timedelta(7)), str(end)
                weeks = {chiller: spool.days(chiller, *period) for chiller in sifter.assessments}
                findings = own_findings(self._config.gateway.state_dir)
                for notice in digest(sifter.assessments, weeks, findings, now):
                    spool.backlog.add(notice, now)

    def _is_gathering(self, now: float) -> bool:
        if (latest := self._spool.backlog.latest) != self._latest:
            self._latest, self._latest_at = latest, now
            self._gathering_since = min(self._gathering_since, now)
        if now < min(self._latest_at + QUIET_SECONDS, self._gathering_since + GATHER_SECONDS):
            return True
        self._gathering_since = math.inf
        return False

    def _begin(self, route: _Route, now: float) -> None:
        backlog, key, retrying = self._spool.backlog, route.endpoint.key, now >= route.retry_at
        idle = route.idle[0] == self._latest and now < route.idle[1]
        if route.sending or idle or (route.down and not retrying):
            return
        # A time ahead of the clock means that it has been put back, and holds nothing up.
        if 0 <= time.time() - backlog.sent_at(key) < GAP_SECONDS:
            return
        if owed := backlog.due_for(key, time.time(), retrying=retrying):
            route.failures, route.retrying, route.down = 0, retrying, False
            wording = self._wording(route.endpoint)
            route.sending = self._senders.submit(self._send, route, wording, owed)
        else:
            look_at = now + RECONCILE_SECONDS
            route.idle = self._latest, look_at if retrying else min(look_at, route.retry_at)

    def _wording(self, endpoint: Endpoint) -> Wording:
        settings = self._config.notify
        units = next((each.units for each in endpoint.audiences if each.units), settings.units)
        own = self._config.gateway.id
        return Wording(own, self._names(), Units(us=units == "us"), settings.page_url)

    def _send(self, route: _Route, wording: Wording, owed: Sequence[Owed]) -> None:
        """On a thread of its own, which leaves the spool alone."""
        if not self._stopping:
            for outcome in deliver(route.endpoint.service, wording, owed):
                route.outcomes.put(outcome)
                if self._stopping:
                    break

    def _conclude(self, route: _Route) -> None:
        if route.sending is None:
            return
        done = route.sending.done()  # first, so that no outcome can come after the last is taken
        while not route.outcomes.empty():
            self._record(route, route.outcomes.get())
        if not done:
            return
        if error := route.sending.exception():  # its text may quote the URL
            self._fail(route, f"internal error: {type(error).__name__}", ())
        if route.failures:
            pause = min(2 * route.retry_seconds or FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS)
            route.retry_seconds, route.retry_at = pause, time.monotonic() + pause
        elif route.retrying:
            route.retry_seconds = 0.0
        route.sending = None

    def _record(self, route: _Route, outcome: Outcome) -> None:
        backlog, endpoint, failure = self._spool.backlog, route.endpoint, outcome.failure
        if failure and not outcome.delivered:
            self._fail(route, failure.why, () if failure.kind == "down" else outcome.owed)
            return
        backlog.delivered(endpoint.key, outcome.owed, time.time())
        log.info("%s: sent", endpoint.name)
        if failure:
            why = f"some of its recipients missed the last message: {failure.why}"
            backlog.failed(endpoint.key, why)
            log.warning("%s: %s", endpoint.name, why)

    def _fail(self, route: _Route, why: str, refused: Sequence[Owed]) -> None:
        route.failures, route.down = route.failures + 1, not refused
        self._spool.backlog.failed(route.endpoint.key, why, refused)
        log.warning("%s: %s; kept for another try", route.endpoint.name, why)
