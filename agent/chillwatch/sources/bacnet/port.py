"""The gateway's one UDP socket, shared by every BACnet link."""

import errno
import logging
import select
import socket
import struct
import threading
import time
from contextlib import suppress

from chillwatch.core.errors import InputError
from chillwatch.sources.bacnet import wire
from chillwatch.sources.bacnet.matching import Peer, hear_stranger
from chillwatch.sources.bacnet.settings import STANDARD_PORT, BacnetSettings, Station
from chillwatch.sources.bacnet.wire import (
    IAm,
    Question,
    Refusal,
    Registration,
    Reply,
    RouterRefusal,
)

MAX_DEVICES = 10_000  # that one Who-Is lists

_IP_PKTINFO, _IP_FREEBIND = 8, 15  # Linux's, which Python 3.11 does not name
_RECEIVE_BUFFER = 1 << 20  # every link is answered in the same instant
_REGISTRATION_RETRY_SECONDS = 2.0

log = logging.getLogger(__name__)


class Port:
    """Any thread may ask, but a station takes one question at a time. It answers nobody."""

    def __init__(self) -> None:
        self.settings: BacnetSettings | None = None  # while open
        self.trouble: str | None = None  # with the BBMD
        self.moved: str | None = None  # says so if it had to take another port
        self.peers: dict[Station, Peer] = {}
        self._socket: socket.socket | None = None
        self._thread: threading.Thread | None = None
        self._heard: dict[Station, int] | None = None
        self._registered = threading.Event()
        self._register_at = 0.0
        self._asked_to_register = False

    def open(
        self, settings: BacnetSettings, *, hear_broadcasts: bool = False, or_any_port: bool = False
    ) -> None:
        """Takes up new settings too. Raises InputError, and then goes on with the old ones."""
        old = self.settings
        if settings == old:
            return
        self.close()  # first, as the new address may overlap the old
        host, port = settings.socket_address
        host = "0.0.0.0" if hear_broadcasts else host
        try:
            self._socket = _bound(host, port)
        except OSError as error:
            if not (or_any_port and error.errno == errno.EADDRINUSE):
                if old:
                    self.open(old)
                raise InputError(_explained(error, host, port)) from None
            self._socket = _bound(host, 0)
            self.moved = f"port {port} is in use, so another is taken, which not all devices answer"
        self.settings = settings
        self._register_at, self._asked_to_register = 0.0, False
        self._thread = threading.Thread(
            target=self._receive, args=(self._socket, settings), name="bacnet", daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        closing, self._socket, self.settings = self._socket, None, None
        if closing and self._thread:
            with suppress(OSError):  # it wakes the thread, though nothing is connected
                closing.shutdown(socket.SHUT_RD)
            self._thread.join()
            closing.close()
        self.trouble = None

    def ask(self, station: Station, question: Question, timeout: float) -> bytes | Refusal | None:
        """None if no reply came in time. Raises OSError if it could not be sent."""
        peer = self.peers.get(station) or self.peers.setdefault(station, Peer())
        pending = peer.begin(question.service)
        try:
            self._send(wire.question_frame(station, question, pending.invoke_id), station.address)
            return peer.wait(pending, timeout)
        finally:
            peer.pending = None

    def who_is(self, station: Station | None, seconds: float) -> dict[Station, int]:
        """Device instances, by station. Without a `station` this is a broadcast."""
        assert self.settings
        heard = self._heard = dict[Station, int]()
        if station:
            self._send(wire.who_is_frame(station), station.address)
        elif bbmd := self.settings.bbmd_station:
            if not self._registered.wait(seconds):
                raise InputError(self.trouble or f"the BBMD at {bbmd.place} does not answer")
            self._send(wire.who_is_frame(None, through_bbmd=True), bbmd.address)
        else:
            self._broadcast(wire.who_is_frame(None), self.settings)
        time.sleep(seconds)
        self._heard = None
        return dict(heard)

    def _send(self, frame: bytes, address: tuple[str, int]) -> None:
        if not (sending := self._socket):
            raise OSError(errno.EBADF, "the port is closed")
        sending.sendto(frame, address)

    def _broadcast(self, frame: bytes, settings: BacnetSettings) -> None:
        """The socket may broadcast only here, so a link that names a whole subnet reaches none."""
        assert self._socket
        interface = settings.interface
        whole = interface.network
        target = str(whole.broadcast_address) if whole.num_addresses > 1 else "255.255.255.255"
        port = settings.socket_address[1] or STANDARD_PORT
        # The address that it is sent from chooses the interface.
        origin = (socket.IPPROTO_IP, _IP_PKTINFO, struct.pack("i4s4x", 0, interface.ip.packed))
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        try:
            self._socket.sendmsg([frame], [origin], 0, (target, port))
        finally:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 0)

    def _receive(self, receiving: socket.socket, settings: BacnetSettings) -> None:
        bbmd, readable = settings.bbmd_station, select.poll()
        readable.register(receiving, select.POLLIN)
        while self._socket is receiving:
            if bbmd and not readable.poll(1000 * self._keep_registered(bbmd, settings.bbmd_ttl)):
                continue
            try:
                datagram, sender = receiving.recvfrom(2048)
            except OSError:
                continue
            match wire.parse(datagram, sender):
                case Reply(station) as reply if peer := self.peers.get(station):
                    peer.hear(reply)
                case Reply() as reply:
                    hear_stranger(self.peers, reply)
                case RouterRefusal() as refused:
                    self._turn_back(refused)
                case IAm(station, instance):
                    if (heard := self._heard) is not None and len(heard) < MAX_DEVICES:
                        heard[station] = instance
                case Registration(address, accepted) if bbmd and address == bbmd.address:
                    self._asked_to_register = False
                    self._register_at = time.monotonic() + settings.bbmd_ttl / 2
                    self._note(None if accepted else f"the BBMD at {bbmd.place} refuses us")

    def _turn_back(self, refused: RouterRefusal) -> None:
        for station, peer in list(self.peers.items()):
            behind = station.network and station.network in (refused.networks or [station.network])
            if behind and station.address == refused.router and (pending := peer.pending):
                pending.answers.put(refused.refusal)

    def _keep_registered(self, bbmd: Station, lifetime: int) -> float:
        """Returns the seconds until it is next needed."""
        now = time.monotonic()
        if now >= self._register_at:
            if self._asked_to_register:
                self._note(f"the BBMD at {bbmd.place} does not answer")
            self._asked_to_register = True
            self._register_at = now + min(_REGISTRATION_RETRY_SECONDS, lifetime / 2)
            with suppress(OSError):  # which then shows as no answer
                self._send(wire.registration_frame(lifetime), bbmd.address)
        return self._register_at - now

    def _note(self, trouble: str | None) -> None:
        if trouble and trouble != self.trouble:
            log.warning("bacnet: %s", trouble)
        self.trouble = trouble
        (self._registered.clear if trouble else self._registered.set)()


def _bound(host: str, port: int) -> socket.socket:
    """Never shared: of two programs on one port, each would get some of the other's replies."""
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER)
    udp.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, 1)  # at boot the interface may not be up yet
    try:
        udp.bind((host, port))
    except OSError:
        udp.close()
        raise
    return udp


def _explained(error: OSError, host: str, port: int) -> str:
    if error.errno != errno.EADDRINUSE:
        return f"bacnet.address: {host}:{port}: {error.strerror}"
    return (
        f"bacnet.address: UDP port {port} on {host} is already in use. Stop the program that has"
        f' it, or set address = "{host}:0" under [bacnet] to take any free port'
    )
