"""One connection to the broker, driven by the caller's loop.

Each connection has a paho client of its own and is never resumed, so paho's unbounded queue never
holds more than our window. paho's network thread is not used: an exception kills it silently.
"""

import select
import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from chillwatch.publish.client import CONNECT_SECONDS, new_client
from chillwatch.publish.flights import Flights, Message
from chillwatch.publish.settings import Access

LOGIN_SECONDS = CONNECT_SECONDS + 4
_PEER_CLOSED: int = getattr(select, "POLLRDHUP", select.POLLIN)
# A reason for refusing a connection, and the setting that meets it, as a key, value and text.
_CONCESSIONS = {
    "Unsupported protocol version": ("protocol", "3.1.1", 'protocol = "3.1.1"'),
    "Retain not supported": ("retain", False, "retain = false"),
    "QoS not supported": ("qos", 0, "qos = 0"),
}
_NO_LOGIN = (
    "check the port, tls and the client certificate; a limited broker may need "
    + " or ".join(text for _, _, text in _CONCESSIONS.values())
)


class Connection:
    def __init__(
        self, access: Access, client_id: str, will: Message, wake: Callable[[], None]
    ) -> None:
        settings = access.settings
        self.accepted = False
        self.failure: str | None = None
        self.concession: dict[str, Any] = {}  # the settings that the broker would rather have
        self.hung_up = False  # the broker ended it, as opposed to falling silent
        self.keepalive = settings.keepalive
        self.login_by = time.monotonic() + LOGIN_SECONDS
        self._socket: Any = None
        self._abandoned = False
        self._handover = threading.Lock()
        self._client = client = new_client(access, client_id)
        self.flights = Flights(client, settings)
        client.will_set(will.topic, will.payload, settings.qos, settings.retain)
        client.on_connect = self._on_connect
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

    def send(self, messages: list[Message], now: float) -> None:
        """In as few packets as they fit, which costs both ends far less than one each."""
        self._cork(True)
        self.flights.send(messages, now)
        self._cork(False)

    def _cork(self, corked: bool) -> None:
        with suppress(OSError):  # it has just been closed
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, corked)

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

    def check_login(self, now: float) -> None:
        if not self.accepted and now >= self.login_by:
            self.failure = self.failure or f"no answer to our login; {_NO_LOGIN}"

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
            if needed := _CONCESSIONS.get(str(reason)):
                key, value, text = needed
                self.concession = {key: value}
                self.failure += f"; set {text}"
            return
        self.accepted = True
        self.keepalive = getattr(offer, "ServerKeepAlive", 0) or self.keepalive
        self.flights.honour(offer)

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
            self.failure = f"closed before logging in; {_NO_LOGIN}"
