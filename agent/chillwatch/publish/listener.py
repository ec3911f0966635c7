"""A subscriber, driven by its caller's loop. The daemon does not use it: it obeys no message."""

import secrets
import time
from collections.abc import Callable, Sequence
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from chillwatch.core.errors import InputError
from chillwatch.publish.settings import Access

ANSWER_SECONDS = 10.0
RETRY_SECONDS = 2.0
# MQTT does not mark the end of the retained messages, and not every broker sends them in line.
QUIET_SECONDS = 0.3


class Listener:
    """`take` gets each message's topic, payload and retained flag."""

    def __init__(
        self, access: Access, topics: Sequence[str], take: Callable[[str, bytes, bool], None]
    ) -> None:
        settings = self._settings = access.settings
        self.broker = "{}:{}".format(*settings.address)
        self.trouble: str | None = None  # from a failure until the subscription stands again
        self._topics, self._take = topics, take
        self._open = self._subscribed = False
        self._retry_at = self._retained_at = 0.0
        # Never the config's client id, which would throw the daemon off the broker.
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            f"chillwatch-{secrets.token_hex(6)}",
            protocol=MQTTv5 if settings.protocol == "5" else MQTTv311,
            reconnect_on_failure=False,
        )
        if settings.username:
            client.username_pw_set(settings.username, access.password)
        if access.tls:
            client.tls_set_context(access.tls)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_unsubscribe, client.on_message = self._on_caught_up, self._on_message

    def start(self) -> None:
        """Subscribe and take what is retained, or raise InputError."""
        deadline = time.monotonic() + ANSWER_SECONDS
        while not self._subscribed or time.monotonic() < self._retained_at + QUIET_SECONDS:
            self.listen(0.02)
            if time.monotonic() > max(deadline, self._retained_at + ANSWER_SECONDS):
                self._fail("no answer; check the port and tls")
            if self.trouble:
                raise InputError(f"broker {self.broker}: {self.trouble}")

    def listen(self, seconds: float) -> None:
        """Take messages for this long, connecting again whenever that is needed."""
        until = time.monotonic() + seconds
        while (now := time.monotonic()) < until:
            try:
                if self._open:
                    if self._client.loop(until - now) != MQTTErrorCode.MQTT_ERR_SUCCESS:
                        hint = "" if self._subscribed else "; check the port, tls and certificate"
                        self._fail(f"the connection was closed{hint}")
                elif now >= self._retry_at:
                    self._open, self._subscribed = True, False
                    self._client.connect(*self._settings.address, self._settings.keepalive)
                else:
                    time.sleep(min(until, self._retry_at) - now)
            except Exception as error:  # noqa: BLE001  Boundary: paho raises anything on a bad packet.
                self._fail(str(error))

    def close(self) -> None:
        self._client.disconnect()

    def _fail(self, why: str) -> None:
        if self._open:  # the first cause is the telling one
            self.trouble, self._open = why, False
            self._retry_at = time.monotonic() + RETRY_SECONDS

    def _on_connect(self, client: Client, _u: Any, _f: Any, reason: ReasonCode, _p: Any) -> None:
        if reason.is_failure:
            self._fail(f"the broker refused the connection: {reason}")
        else:
            # At QoS 1, retained messages would queue, and brokers drop what overflows a queue.
            client.subscribe([(topic, 0) for topic in self._topics])

    def _on_subscribe(self, client: Client, _u: Any, _m: int, reasons: Any, _p: Any) -> None:
        if refusal := next((reason for reason in reasons if reason.is_failure), None):
            self._fail(f"the broker refused the subscription: {refusal}")
        else:
            client.unsubscribe("chillwatch")  # does nothing, but is answered after what is retained

    def _on_caught_up(self, *_: Any) -> None:
        self.trouble, self._subscribed, self._retained_at = None, True, time.monotonic()

    def _on_message(self, _c: Client, _u: Any, message: MQTTMessage) -> None:
        if message.retain:
            self._retained_at = time.monotonic()
        self._take(message.topic, bytes(message.payload), message.retain)
