"""A Modbus device that can misbehave, on a socket or a pseudo-terminal. It uses no pymodbus."""

import itertools
import os
import select
import shutil
import socket
import struct
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

import pytest

from chillwatch.sources.modbus.link import open_links
from chillwatch.sources.modbus.points import Point
from chillwatch.sources.modbus.settings import Device
from chillwatch_tools.bench.fuzz import crc

SHORT = 0.15  # a timeout that is meant to pass
clock = itertools.count(0, 1000)  # each poll is past any back-off


class Asked(NamedTuple):
    unit: int
    function: int
    start: int
    count: int


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


class FakeDevice:
    """Register N holds N, unless `registers` is set: then only its addresses exist.

    `behave(asked, body)` may delay, and returns the reply (unit onwards) to send, or None.
    """

    def __init__(self, scheme="tcp"):
        self.scheme = scheme
        self.registers = None
        self.functions = {1, 2, 3, 4}
        self.behave = lambda asked, body: body
        self.on_wire = lambda frame: [frame]  # the pieces in which a frame is sent
        self.deaf_after_connecting = self.deaf_after_replying = 0.0
        self.one_client = False
        self.asked = []
        self.clients = []
        self.connections = self.turned_away = 0
        self._stack = ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._stack.close()

    def listen(self, port=0):
        listener = self._stack.enter_context(socket.create_server(("127.0.0.1", port)))
        self.port = listener.getsockname()[1]
        self.link = f"{self.scheme}://127.0.0.1:{self.port}"
        self._stack.callback(self.drop_clients)
        self._in_thread(self._accept, listener)
        self._stack.callback(listener.shutdown, socket.SHUT_RDWR)
        return self

    def plug_in(self, folder):
        if not shutil.which("socat"):
            pytest.skip("socat is not installed")
        ours, theirs = folder / "device", folder / "ttyUSB0"
        socat = subprocess.Popen(["socat", *(f"pty,raw,echo=0,link={p}" for p in (ours, theirs))])
        self._stack.callback(socat.wait)
        self._stack.callback(socat.terminate)
        wait_for(lambda: ours.exists() and theirs.exists())
        descriptor = os.open(ours, os.O_RDWR | os.O_NOCTTY)
        self._stack.callback(os.close, descriptor)
        self._in_thread(self._serve, descriptor)
        self._stack.callback(socat.terminate)
        self.path = theirs
        self.link = f"serial://{theirs}?baud=115200&parity=E"
        return self

    def drop_clients(self, reset=False):
        for client in list(self.clients):
            with suppress(OSError):
                if reset:
                    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                client.shutdown(socket.SHUT_RD if reset else socket.SHUT_RDWR)

    def _in_thread(self, target, argument):
        thread = threading.Thread(target=target, args=(argument,), daemon=True)
        thread.start()
        self._stack.callback(thread.join)

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                client, _ = listener.accept()
                if self.one_client and any(map(_is_open, list(self.clients))):
                    self.turned_away += 1
                    client.close()
                    continue
                self.connections += 1
                self.clients.append(client)
                threading.Thread(target=self._converse, args=(client,), daemon=True).start()

    def _converse(self, client):
        with client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._serve(client.fileno())
        self.clients.remove(client)

    def _serve(self, descriptor):
        tcp = self.scheme == "tcp"
        deaf_until = time.monotonic() + self.deaf_after_connecting
        with suppress(OSError):
            while frame := os.read(descriptor, 12 if tcp else 8):
                asked = Asked(*struct.unpack(">BBHH", frame[6:] if tcp else frame[:6]))
                assert tcp or frame[6:] == crc(frame[:6])
                self.asked.append(asked)
                if time.monotonic() < deaf_until:
                    continue
                if (body := self.behave(asked, self._body(asked))) is None:
                    continue
                deaf_until = time.monotonic() + self.deaf_after_replying
                reply = frame[:4] + len(body).to_bytes(2) + body if tcp else sealed(body)
                for piece in self.on_wire(reply):
                    os.write(descriptor, piece)

    def _body(self, asked):
        addresses = range(asked.start, asked.start + asked.count)
        values = [n if self.registers is None else self.registers.get(n) for n in addresses]
        if None in values or asked.function not in self.functions:
            return refusal(asked, 2)
        if asked.function > 2:
            data = struct.pack(f">{asked.count}H", *values)
        else:
            bits = sum((value & 1) << n for n, value in enumerate(values))
            data = bits.to_bytes((asked.count + 7) // 8, "little")
        return bytes((asked.unit, asked.function, len(data))) + data


def _is_open(client):
    with suppress(OSError, ValueError):
        return not select.select([client], [], [], 0)[0] or client.recv(1, socket.MSG_PEEK) != b""
    return False


def sealed(body):
    return body + crc(body)


def refusal(asked, code):
    return bytes((asked.unit, asked.function | 0x80, code))


@contextmanager
def fake_device(scheme, folder=None):
    with FakeDevice(scheme) as fake:
        yield fake.plug_in(folder) if scheme == "serial" else fake.listen()


def device_at(link, addresses, **settings):
    """A device whose signals read these holding registers unscaled."""
    names = ("discharge_temp", "oil_sump_temp", "suction_temp", "oil_feed_temp")
    signals = {
        name: Point(table="holding", address=address, unit="degC")
        for name, address in zip(names, addresses, strict=False)
    }
    return Device(**{"id": "ch1", "link": link, "timeout": 5, "signals": signals} | settings)


@contextmanager
def linked(*devices):
    (link,) = open_links(devices)
    try:
        yield link
    finally:
        link.close()


def only(*schemes):
    return pytest.mark.parametrize("fake", schemes, indirect=True)


def recovers(link, device, expected):
    """Poll until all is right, which a loaded machine may delay. No value may ever be wrong."""

    def right():
        readings = link.poll(device, next(clock))
        for reading, value in zip(readings, expected, strict=True):
            assert reading == value or isinstance(reading, str)
        return readings == expected

    wait_for(right)
