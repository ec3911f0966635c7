"""Keep a connection up, and move messages through it in order at QoS 1.

Nothing here blocks, and nothing is queued: messages are drawn from the source as the window opens,
and after a reconnection the source starts again from what was last acknowledged.
"""

import logging
import select
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from msgspec import structs

from chillwatch.publish.connection import Connection
from chillwatch.publish.flights import Message, Outcome
from chillwatch.publish.settings import Access

FIRST_RETRY_SECONDS = 0.25
LAST_RETRY_SECONDS = 5.0
STABLE_SECONDS = 30.0
STALL_SECONDS = 20.0
STRIKES = 3
# A size limit that was only inferred is tested again after this long.
INFERRED_LIMIT_SECONDS = 600.0
HANGS_UP = "it hangs up on this message"

log = logging.getLogger(__name__)


class Source(Protocol):
    @property
    def waiting(self) -> bool: ...

    def rewind(self) -> None:
        """A connection begins: all that is not settled must be offered again."""

    def take(self, most: int) -> list[Message]: ...

    def settle(self, message: Message, outcome: Outcome, reason: str) -> None:
        """Called in the order in which the messages were taken."""


class Publisher:
    def __init__(
        self,
        access: Access,
        client_id: str,
        will: Message,
        source: Source,
        wake: Callable[[], None],
    ) -> None:
        self.access = access
        self.client_id = client_id
        self.connected = False
        self.retains = True  # as the last connection had it
        self._will, self._source, self._wake = will, source, wake
        self._connection: Connection | None = None
        self._concessions: dict[str, Any] = {}  # to a broker that refused our own terms
        self._trouble: str | None = None
        self._retry_at = self._kept_alive_at = self._connected_at = 0.0
        self._retry_seconds = FIRST_RETRY_SECONDS
        self._hang_ups = 0  # short connections in a row, each ended by the broker
        self._largest_delivered = 0
        self._one_by_one = 0  # messages still to be sent alone, to find one that ends connections
        self._suspect: str | None = None  # the topic of the message that was last in flight alone
        self._strikes = 0
        self._just_refused = False  # some brokers hang up after a refusal
        self._inferred_limit = (0, 0.0)  # bytes, and until when

    @property
    def problem(self) -> str | None:
        if self._hang_ups >= STRIKES:
            return (
                f"the broker keeps ending our connection: is another gateway using the client id "
                f"{self.client_id!r}? Give each gateway its own [gateway] id"
            )
        return self._trouble

    @property
    def has_room(self) -> bool:
        return self.connected and self._room(time.monotonic()) > 0

    @property
    def idle(self) -> bool:
        return (
            self.connected and self._connection is not None and not self._connection.flights.queue
        )

    def interest(self, *, urgent: bool) -> tuple[int, int] | None:
        """Acknowledgements are worth waking for only if something waits on them.

        Otherwise they are read together, once half the window is used or `catch_up` is called.
        """
        connection = self._connection
        if connection is None:
            return None
        return connection.interest(reading=urgent or not connection.flights.queue)

    def due_at(self, *, urgent: bool) -> float:
        """When `serve` must next be called even if the socket stays quiet."""
        connection = self._connection
        if connection is None:
            return self._retry_at
        if not connection.accepted:
            return connection.login_by
        # A broker allows half the keepalive as grace.
        keep_alive_at = self._kept_alive_at + 0.4 * connection.keepalive
        return min(keep_alive_at, connection.flights.due_at(time.monotonic(), urgent=urgent))

    def serve(self, events: int) -> None:
        """Act on the socket's poll events and on the time, and send what the window allows."""
        now = time.monotonic()
        if self._connection:
            self._guarded(partial(self._advance, events), now)
        elif now >= self._retry_at:
            settings = structs.replace(self.access.settings, **self._concessions)
            access = replace(self.access, settings=settings)
            self._connection = Connection(access, self.client_id, self._will, self._wake)
            self._kept_alive_at = now

    def catch_up(self) -> None:
        if self.connected:
            self.serve(select.POLLIN)

    def send(self) -> None:
        if self.connected:
            self._guarded(self._send, time.monotonic())

    def _guarded(self, act: Callable[[Connection, float], None], now: float) -> None:
        connection = self._connection
        assert connection
        try:
            act(connection, now)
        except Exception as error:  # Boundary: no packet and no callback may stop the polling.
            log.exception("unexpected error while talking to the broker")
            connection.failure = f"internal error: {error!r}"
        if connection.failure:
            self._lose(connection, now)

    def close(self, *, politely: bool) -> None:
        if self._connection:
            self._connection.close(politely=politely and self.idle)
        self._connection, self.connected = None, False

    def _advance(self, events: int, connection: Connection, now: float) -> None:
        keepalive, flights = connection.keepalive, connection.flights
        tending = connection.accepted and now - self._kept_alive_at >= keepalive / 4
        if events or flights.queue:
            connection.exchange(events | select.POLLIN)
        if tending and not connection.failure:
            self._kept_alive_at = now
            connection.keep_alive()
        connection.check_login(now)
        if connection.accepted and not self.connected:
            self._begin(connection, now)
        self._settle(connection)
        if not self.connected or connection.failure:
            return
        if now - self._connected_at > STABLE_SECONDS:
            self._hang_ups, self._retry_seconds = 0, FIRST_RETRY_SECONDS
            self._concessions = {}  # the next broker at this address may be a better one
        if flights.queue and tending and now - flights.heard_at > min(keepalive, STALL_SECONDS):
            connection.failure = "the broker stopped acknowledging messages"
            return
        flights.tend(now)
        if self._source.waiting:
            self._send(connection, now)

    def _send(self, connection: Connection, now: float) -> None:
        if (room := self._room(now)) > 0 and (messages := self._source.take(room)):
            connection.send(messages, now)
            self._settle(connection)

    def _room(self, now: float) -> int:
        if self._connection is None:
            return 0
        return self._connection.flights.room(now, alone=bool(self._one_by_one))

    def _begin(self, connection: Connection, now: float) -> None:
        log.info("connected to the broker at %s:%d", *self.access.settings.address)
        self.connected, self._trouble = True, None
        self._connected_at, flights = now, connection.flights
        self.retains = flights.retain
        if flights.qos < self.access.settings.qos:
            log.warning(
                "the broker has no QoS 1: what is on its way when a connection breaks is lost"
            )
        if flights.retain < self.access.settings.retain:
            log.warning("the broker retains nothing: subscribers wait up to a minute for the state")
        limit, until = self._inferred_limit
        if now < until:
            flights.size_limit = min(flights.size_limit, limit)
        self._source.rewind()

    def _settle(self, connection: Connection) -> None:
        flights = connection.flights.queue
        while flights and (outcome := flights[0].outcome):
            flight = flights.popleft()
            self._just_refused = bool(flight.reason)
            if outcome == "delivered":
                self._largest_delivered = max(self._largest_delivered, flight.message.size)
            if self._one_by_one:
                self._one_by_one -= 1
                if flight.message.topic == self._suspect:
                    self._strikes = 0
            self._source.settle(flight.message, outcome, flight.reason)

    def _lose(self, connection: Connection, now: float) -> None:
        host, port = self.access.settings.address
        self._trouble = f"broker {host}:{port}: {connection.failure}"
        self._concessions |= connection.concession
        ended = self.connected and connection.hung_up
        if not ended:
            self._hang_ups = self._strikes = 0
        elif self._just_refused or self._blame_a_message(connection, now):
            self._retry_seconds = FIRST_RETRY_SECONDS
        else:
            self._hang_ups += 1
        if ended:
            self._one_by_one = 2 * connection.flights.window
        self._just_refused = False
        connection.close(politely=False)
        self._connection, self.connected = None, False
        self._retry_at = now + self._retry_seconds
        self._retry_seconds = min(2 * self._retry_seconds, LAST_RETRY_SECONDS)

    def _blame_a_message(self, connection: Connection, now: float) -> bool:
        """Some brokers answer an oversize message only by hanging up, every time it is sent."""
        flights = connection.flights.queue
        if all(flight.message.size <= self._largest_delivered for flight in flights):
            return False
        message, alone = flights[0].message, len(flights) == 1
        self._strikes = self._strikes + 1 if alone and message.topic == self._suspect else 1
        self._suspect = message.topic
        if self._strikes >= STRIKES:
            self._strikes = 0
            if self._largest_delivered:
                self._inferred_limit = (message.size - 1, now + INFERRED_LIMIT_SECONDS)
                self._source.settle(message, "oversize", "")
            else:  # This broker has taken nothing yet, so size may not be the cause: keep it.
                self._source.settle(message, "refused", HANGS_UP)
        return True
