"""A socket or serial port, with every wait bounded on the monotonic clock."""

import os
import select
import socket
import termios
import time
from typing import Any

from chillwatch.sources.modbus.settings import Endpoint


class Channel:
    """Raises OSError for all trouble, and TimeoutError only when connecting."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._port = _open_serial(endpoint) if endpoint.baud else _connect(endpoint, timeout)
        self._descriptor: int = self._port.fileno()
        os.set_blocking(self._descriptor, False)
        self._readable = select.poll()
        self._readable.register(self._descriptor, select.POLLIN)

    def send(self, frame: bytes) -> None:
        if os.write(self._descriptor, frame) < len(frame):
            raise OSError("the other end takes no more data")

    def receive(self, seconds: float) -> bytes:
        """Whatever arrives first within `seconds`; empty if nothing does."""
        if not self._readable.poll(max(seconds, 0) * 1000):
            return b""
        if data := os.read(self._descriptor, 4096):
            return data
        raise ConnectionResetError("closed by the other end")

    def falls_quiet(self, seconds: float, limit: float) -> bool:
        """Discard input until there has been none for `seconds`; False if it outlasts `limit`."""
        deadline = time.monotonic() + limit
        while self.receive(seconds):
            if time.monotonic() > deadline:
                return False
        return True

    def close(self) -> None:
        self._port.close()


def _connect(endpoint: Endpoint, timeout: float) -> socket.socket:
    connection = socket.create_connection((endpoint.target, endpoint.port), timeout)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def _open_serial(endpoint: Endpoint) -> Any:
    import serial  # most gateways have no serial link

    # A virtual port, as socat makes, has no parity and refuses to be given one.
    virtual = os.path.realpath(endpoint.target).startswith("/dev/pts/")
    try:
        return serial.Serial(
            endpoint.target,
            endpoint.baud,
            parity="N" if virtual else endpoint.parity,
            stopbits=endpoint.stopbits,
            exclusive=True,
        )
    except (termios.error, ValueError) as error:
        raise OSError(f"the port refuses these settings: {error}") from None
