"""One connection to the broker, driven by the caller's loop.

Each connection has a paho client of its own and is never resumed, so paho's unbounded queue never
holds more than our window. paho's network thread is not used: an exception kills it silently.
"""

import select
import socket
import ssl
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct
from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from chillwatch.publish.settings import Access

CONNECT_SECONDS = 10.0
_PEER_CLOSED: int = getattr(select, "POLLRDHUP", select.POLLIN)
_PACKET_TOO_LARGE = 0x95
_HEADER_BYTES = 10  # the most that a PUBLISH adds to its topic and payload

Outcome = Literal["delivered", "refused", "oversize"]


class Message(Struct, frozen=True, gc=False):
    topic: str
    payload: bytes
    retain: bool = False
    receipt: Any = None  # the sender's own note, handed back with the outcome

    @property
    def size(self) -> int:
        return len(self.topic.encode()) + len(self.payload) + _HEADER_BYTES


@dataclass(slots=True)
class Flight:
    message: Message
    outcome: Outcome | None = None
    reason: str = ""


class Connection:
    def __init__(
        self, access: Access, client_id: str, will: Message, wake: Callable[[], None]
    ) -> None:
        settings = access.settings
        self.accepted = False
        self.failure: str | None = None
        self.hung_up = False  # the broker ended it, as opposed to falling silent
        self.window = settings.max_in_flight
        self.keepalive = settings.keepalive
        self.size_limit = 2**28
        self.flights: deque[Flight] = deque()
        self._by_packet: dict[int, Flight] = {}
        self._socket: Any = None
        self._abandoned = False
        self._handover = threading.Lock()
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            protocol=MQTTv5 if settings.protocol == "5" else MQTTv311,
            reconnect_on_failure=False,
        )
        client.connect_timeout = CONNECT_SECONDS
        client.max_inflight_messages = 0
        client.will_set(will.topic, will.payload, qos=1, retain=True)
        if settings.username:
            client.username_pw_set(settings.username, access.password)
        if access.tls:
            client.tls_set_context(access.tls)
        client.on_connect = self._on_connect
        client.on_publish = self._on_publish
        client.on_disconnect = self._on_disconnect
        # Name lookup and handshakes block, and polling must never wait on them.
        threading.Thread(target=self._dial, args=(access, wake), name="mqtt", daemon=True).start()

    def _dial(self, access: Access, wake: Callable[[], None]) -> None:
        try:
            self._client.connect(*access.settings.address, keepalive=access.settings.keepalive)
        except (OSError, ValueError) as error:
            self.failure = str(error)
        with self._handover:
            self._socket = self._client.socket()
            if self._abandoned:
                self._close_socket()
            else:
                wake()

    def interest(self, *, reading: bool) -> tuple[int, int] | None:
        """The descriptor and the poll events to wait for, once there is a socket."""
        if self._socket is None or self.failure:
            return None
        writing = select.POLLOUT if self._client.want_write() else 0
        return self._socket.fileno(), (select.POLLIN if reading else _PEER_CLOSED) | writing

    def exchange(self, events: int) -> None:
        if events & select.POLLOUT:
            self._client.loop_write()
        if events & ~select.POLLOUT:
            self._client.loop_read()
            # poll() cannot see bytes that TLS has already decrypted.
            while not self.failure and self._decrypted():
                self._client.loop_read()

    def _decrypted(self) -> bool:
        return isinstance(self._socket, ssl.SSLSocket) and self._socket.pending() > 0

    def keep_alive(self) -> None:
        if self._socket is not None and self._client.loop_misc() != MQTTErrorCode.MQTT_ERR_SUCCESS:
            self.failure = self.failure or "the broker stopped answering"

    def send(self, messages: list[Message]) -> None:
        # Corked, a burst leaves as a few full segments instead of one for each message.
        corked = len(messages) > 1 and hasattr(socket, "TCP_CORK")
        if corked:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
        for message in messages:
            flight = Flight(message)
            self.flights.append(flight)
            if message.size > self.size_limit:
                flight.outcome = "oversize"
            else:
                sent = self._client.publish(message.topic, message.payload, 1, message.retain)
                self._by_packet[sent.mid] = flight
        if corked and not self.failure:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 0)

    def close(self, *, politely: bool) -> None:
        """Without a polite DISCONNECT the broker publishes the will."""
        with self._handover:
            self._abandoned = True
            if self._socket is not None:
                if politely:
                    self._client.disconnect()
                self._close_socket()

    def _close_socket(self) -> None:
        # The callbacks close a reference cycle, which would keep the client until a collection.
        self._client.on_connect = self._client.on_publish = self._client.on_disconnect = None
        if self._socket is not None:
            self._socket.close()

    def _on_connect(self, _c: Client, _u: Any, _f: Any, reason: ReasonCode, offer: Any) -> None:
        if reason.is_failure:
            self.failure = f"the broker refused the connection: {reason}"
            if reason == "Unsupported protocol version":
                self.failure += '; for an older broker set protocol = "3.1.1"'
            return
        self.accepted = True
        self.keepalive = getattr(offer, "ServerKeepAlive", 0) or self.keepalive
        # paho honours neither of these.
        self.window = min(self.window, getattr(offer, "ReceiveMaximum", self.window))
        self.size_limit = getattr(offer, "MaximumPacketSize", self.size_limit)

    def _on_publish(self, _c: Client, _u: Any, packet: int, reason: ReasonCode, _p: Any) -> None:
        flight = self._by_packet.pop(packet)
        if not reason.is_failure:
            flight.outcome = "delivered"
        else:
            flight.outcome = "oversize" if reason.value == _PACKET_TOO_LARGE else "refused"
            flight.reason = str(reason)

    def _on_disconnect(self, _c: Client, _u: Any, flags: Any, reason: ReasonCode, _p: Any) -> None:
        if self.failure:
            return
        if flags.is_disconnect_packet_from_server:
            self.failure, self.hung_up = f"the broker disconnected us: {reason}", True
        elif reason == "Keep alive timeout":
            self.failure = "the broker stopped answering"
        elif self.accepted:
            self.failure, self.hung_up = "the connection was closed", True
        else:
            self.failure = (
                "closed before logging in; check the port, tls and the client certificate"
            )
