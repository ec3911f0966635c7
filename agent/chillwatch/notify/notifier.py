"""The loop: from the broker to the spool, and from there to each endpoint at its own pace."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import timedelta

from chillwatch.config import Config
from chillwatch.notify.digest import digest, latest_digest_date
from chillwatch.notify.endpoints import Endpoint
from chillwatch.notify.sifting import Sifter
from chillwatch.notify.spool import Spool
from chillwatch.publish.listener import Listener
from chillwatch.publish.settings import load_access
from chillwatch.store.lock import lock_state_dir

TURN_SECONDS = 1.0  # what arrives within one goes out together
GAP_SECONDS = 60.0  # between two messages to one endpoint
RECONCILE_SECONDS = 30.0
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 10.0, 900.0

log = logging.getLogger(__name__)


@dataclass
class _Route:
    endpoint: Endpoint
    sending: Future[bool] | None = None
    up_to: int = 0  # the last notice in the message that is being sent
    retry_at: float = 0.0
    retry_seconds: float = 0.0


class Notifier:
    def __init__(self, config: Config, endpoints: list[Endpoint]) -> None:
        self._weekday, self._routes = config.notify.digest, [_Route(each) for each in endpoints]
        self._stopping = False
        state_dir, prefix = config.gateway.state_dir, config.mqtt.topic_prefix
        root = f"{prefix}/{'+' if config.notify.every_gateway else config.gateway.id}"
        with ExitStack() as resources:
            resources.enter_context(lock_state_dir(state_dir, "notify.lock"))
            self._spool = resources.enter_context(closing(Spool(state_dir / "notify.db")))
            self._spool.use_endpoints([each.key for each in endpoints])
            self._sifter = Sifter(self._spool, prefix)
            self._listener = Listener(
                load_access(config.mqtt),
                [f"{root}/status", f"{root}/+/assessment"],
                lambda topic, payload, _: self._sifter.take(topic, payload, time.time()),
                session=f"{config.client_id}-notify",
                kept=[f"{root}/+/alarm"],
            )
            resources.callback(self._listener.close)
            self._senders = ThreadPoolExecutor(len(endpoints))
            self._resources = resources.pop_all()

    def stop(self) -> None:
        self._stopping = True

    def run(self) -> None:
        reconcile_at, trouble = time.monotonic() + RECONCILE_SECONDS, None
        with self._resources:
            with self._senders:
                while not self._stopping:
                    self._listener.listen(TURN_SECONDS)
                    if trouble != self._listener.trouble:
                        trouble = self._listener.trouble
                        log.warning("broker %s: %s", self._listener.broker, trouble or "connected")
                    if time.monotonic() >= reconcile_at:
                        reconcile_at = time.monotonic() + RECONCILE_SECONDS
                        self._review(time.time())
                    for route in self._routes:
                        self._conclude(route)
                        self._begin(route)
            for route in self._routes:  # or the next start would send those again
                self._conclude(route)

    def _review(self, now: float) -> None:
        spool, sifter, listener = self._spool, self._sifter, self._listener
        sifter.link(f"broker {listener.broker}", not listener.trouble, now)
        sifter.reconcile(now)
        if self._weekday == "never" or listener.trouble:
            return
        end = latest_digest_date(self._weekday, now)
        with spool.atomic():
            if spool.claim_digest(str(end)):
                period = str(end - timedelta(7)), str(end)
                weeks = {chiller: spool.days(chiller, *period) for chiller in sifter.assessments}
                spool.add(digest(sifter.assessments, weeks, now), now)

    def _begin(self, route: _Route) -> None:
        if route.sending is None and time.monotonic() >= route.retry_at:
            route.up_to, notices = self._spool.due_for(route.endpoint.key, time.time(), GAP_SECONDS)
            if notices:
                route.sending = self._senders.submit(route.endpoint.send, notices)

    def _conclude(self, route: _Route) -> None:
        if route.sending is None or not route.sending.done():
            return
        if not route.sending.exception() and route.sending.result():
            self._spool.delivered(route.endpoint.key, route.up_to, time.time())
            route.retry_seconds = 0.0
            log.info("%s: sent", route.endpoint.name)
        else:
            pause = min(2 * route.retry_seconds or FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS)
            route.retry_seconds, route.retry_at = pause, time.monotonic() + pause
            log.warning(
                "%s: failed; kept for another try. `notify --test` says why", route.endpoint.name
            )
        route.sending = None
