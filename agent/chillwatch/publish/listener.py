"""A subscriber. paho's loop runs on a thread, and `listen` hands over on the caller's."""

import queue
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from chillwatch.core.errors import InputError
from chillwatch.publish.client import CONNECT_SECONDS, new_client
from chillwatch.publish.settings import Access

RETRY_SECONDS = 2.0
# MQTT does not mark the end of the retained messages, and not every broker sends them in line.
QUIET_SECONDS = 0.3
SESSION_SECONDS = 30 * 86_400
FILTERS_AT_ONCE = 8  # the most that some cloud brokers take in one SUBSCRIBE
MOST_WAITING = 1000  # messages; beyond that the broker has to hold them


class Listener:
    """`take` gets each message's topic, payload and retained flag.

    With a `session`, the broker keeps messages on the `kept` topics until `take` has had them.
    An MQTT 5 broker does not send a packet of more than `max_bytes`.
    """

    def __init__(
        self,
        access: Access,
        topics: Sequence[str],
        take: Callable[[str, bytes, bool], None],
        session: str | None = None,
        kept: Sequence[str] = (),
        *,
        client_id: str | None = None,
        max_bytes: int | None = None,
    ) -> None:
        self._settings, self._take, self._lasting = access.settings, take, bool(session)
        self.broker = "{}:{}".format(*access.settings.address)
        self.trouble: str | None = None  # from a failure until the subscription stands again
        # At QoS 1, retained messages would queue, and brokers drop what overflows a queue.
        self._topics = [(topic, 0) for topic in topics] + [(topic, 1) for topic in kept]
        self._asked = 0  # of the topics, on this connection
        self._inbox: queue.Queue[tuple[str, MQTTMessage]] = queue.Queue(MOST_WAITING)
        self._refusal: str | None = None
        self.subscribed = self._following = False
        self._max_bytes = max_bytes
        self._retained_at = 0.0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)
        # Never the config's client id, which would throw the daemon off the broker.
        client_id = session or client_id or f"chillwatch-{secrets.token_hex(6)}"
        self._client = client = new_client(access, client_id, lasting=self._lasting)
        client.manual_ack_set(True)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_unsubscribe, client.on_message = self._on_caught_up, self._on_message

    def start(self) -> None:
        """Subscribe and take what is retained, or raise InputError."""
        deadline = time.monotonic() + CONNECT_SECONDS
        while not self.subscribed or time.monotonic() < self._retained_at + QUIET_SECONDS:
            self.listen(0.02)
            if self.trouble or time.monotonic() > max(
                deadline, self._retained_at + CONNECT_SECONDS
            ):
                why = self.trouble or "no answer; check the port and tls"
                raise InputError(f"broker {self.broker}: {why}")

    def listen(self, seconds: float) -> None:
        """Take messages for this long. The connection is made again whenever that is needed."""
        if self._thread.ident is None:
            self._thread.start()
        until = time.monotonic() + seconds
        with suppress(queue.Empty):
            while (left := until - time.monotonic()) > 0:
                topic, message = self._inbox.get(timeout=left)
                self._take(topic, bytes(message.payload), message.retain)
                self._client.ack(message.mid, message.qos)
                if message.retain:
                    self._retained_at = time.monotonic()

    def follow(self) -> None:
        """In place of `start` and `listen`: returns at once, and `take` runs on paho's thread."""
        self._following = True
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._client.disconnect()

    def _run(self) -> None:
        options: dict[str, Any] = {}
        if self._settings.protocol == "5":
            wishes = options["properties"] = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            if self._lasting:
                options["clean_start"], wishes.SessionExpiryInterval = False, SESSION_SECONDS
            if self._max_bytes:
                wishes.MaximumPacketSize = self._max_bytes
        while not self._closing.is_set():
            self._refusal, self.subscribed = None, False
            try:
                self._client.connect(*self._settings.address, self._settings.keepalive, **options)
                self._client.loop_forever()
                hint = "" if self.subscribed else "; check the port, tls and certificate"
                self.trouble = self._refusal or f"the connection was closed{hint}"
            except Exception as error:  # noqa: BLE001  Boundary: paho raises anything on a bad packet.
                self.trouble = str(error)
            self._closing.wait(RETRY_SECONDS)

    def _on_connect(self, client: Client, _u: Any, _f: Any, reason: ReasonCode, _p: Any) -> None:
        if reason.is_failure:
            self._refusal = f"the broker refused the connection: {reason}"
        elif self._closing.is_set():
            client.disconnect()
        else:
            self._asked = 0
            self._subscribe(client)

    def _subscribe(self, client: Client) -> None:
        client.subscribe(self._topics[self._asked : self._asked + FILTERS_AT_ONCE])
        self._asked += FILTERS_AT_ONCE

    def _on_subscribe(self, client: Client, _u: Any, _m: int, reasons: Any, _p: Any) -> None:
        if refusal := next((reason for reason in reasons if reason.is_failure), None):
            self._refusal = f"the broker refused the subscription: {refusal}"
            client.disconnect()
        elif self._asked < len(self._topics):
            self._subscribe(client)
        else:
            client.unsubscribe("chillwatch")  # does nothing, but is answered after what is retained

    def _on_caught_up(self, *_: Any) -> None:
        self._retained_at, self.trouble, self.subscribed = time.monotonic(), None, True

    def _on_message(self, _c: Client, _u: Any, message: MQTTMessage) -> None:
        if self._following:
            self._take(message.topic, bytes(message.payload), message.retain)
        else:
            self._inbox.put((message.topic, message))
