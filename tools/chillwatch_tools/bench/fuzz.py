"""Mutated Modbus replies, from a fake device of our own, into the gateway's real links.

What each mutant may be taken for is decided here, by a reader that shares no code with the link.
"""

import logging
import os
import random
import socket
import struct
import threading
import time
import tty
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

from msgspec.structs import replace

from chillwatch.sources.modbus.link import open_links
from chillwatch.sources.modbus.points import Point
from chillwatch.sources.modbus.settings import Device
from chillwatch_tools.bench.figures import Figure, never

SCHEMES = ("tcp", "rtu+tcp", "serial")

_SIGNALS = ("discharge_temp", "oil_sump_temp", "suction_temp", "oil_feed_temp")
_HEAD = bytes((1, 3, 8))  # unit, function, byte count
_PADDED_HEAD = bytes((1, 3, 9))
_SOUND = struct.pack(">4H", 1, 2, 3, 4)
_TIMEOUT = 0.02
_RECOVERY_SECONDS = 20


def crc(frame: bytes) -> bytes:
    """Written out, so that a fake device does not share a mistake with pymodbus."""
    value = 0xFFFF
    for byte in frame:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ 0xA001 * (value & 1)
    return value.to_bytes(2, "little")


def _mutated(original: bytes, chance: random.Random) -> bytes:
    mutant = original
    while mutant == original or chance.random() < 0.3:
        at = chance.randrange(len(mutant) + 1)
        before, after = mutant[:at], mutant[at:]
        noise = chance.randbytes(chance.choice((1, 1, 2, 8, 300)))
        flipped = bytes(byte ^ 1 << chance.randrange(8) for byte in after[:1])
        mutant = chance.choice(
            (
                before + flipped + after[1:],
                before + chance.choice((b"\0", b"\xff", b"\x83")) + after[1:],
                before + noise + after,
                before + after[chance.randint(1, 4) :],
                before,
                mutant + before,
                noise,
            )
        )
    return mutant


class _Device:
    """Answers soundly, except once after each time that `mutate` is set."""

    def __init__(self, tcp: bool, seed: int) -> None:
        self.tcp = tcp
        self.chance = random.Random(seed)
        self.mutate = False
        self.mutants = 0
        # The data of the last few frames that pass their checks; a busy machine may delay one.
        self.passable: deque[bytes] = deque(maxlen=4)

    def serve(self, descriptor: int) -> None:
        with suppress(OSError):
            while request := os.read(descriptor, 12 if self.tcp else 8):
                os.write(descriptor, self._reply(request))

    def _frame(self, request: bytes, body: bytes) -> bytes:
        return request[:4] + len(body).to_bytes(2) + body if self.tcp else body + crc(body)

    def _reply(self, request: bytes) -> bytes:
        start, count = struct.unpack(">HH", request[8:] if self.tcp else request[2:6])
        if not self.mutate or count < len(_SIGNALS):  # a refusal makes the link read singly
            data = _SOUND[2 * start : 2 * (start + count)]
            return self._frame(request, _HEAD[:2] + bytes([len(data)]) + data)
        self.mutate = False
        self.mutants += 1
        body = _HEAD + self.chance.randbytes(8)
        if self.chance.random() < 0.3:  # a confused device: wrong inside a right length and CRC
            mutant = self._frame(request, _mutated(body, self.chance))
        else:
            mutant = _mutated(self._frame(request, body), self.chance)
        self.passable.extend(_tcp_data(request, mutant) if self.tcp else _rtu_data(mutant))
        return mutant


def _tcp_data(request: bytes, stream: bytes) -> Iterator[bytes]:
    """Noise may surround a frame, and padding may follow its data if its length says so."""
    for at in range(len(stream)):
        if stream.startswith(request[:4], at):
            length = int.from_bytes(stream[at + 4 : at + 6])
            body = stream[at + 6 :][:length]
            if len(body) == length >= 11 and body[:3] in (_HEAD, _PADDED_HEAD):
                yield body[3:11]


def _rtu_data(stream: bytes) -> Iterator[bytes]:
    for at in range(len(stream)):
        for head in (_HEAD, _PADDED_HEAD):
            body = stream[at:][: 3 + head[2]]
            if body.startswith(head) and stream.startswith(body + crc(body), at):
                yield body[3:11]


@contextmanager
def _on_socket(device: _Device, scheme: str) -> Iterator[str]:
    def accept() -> None:
        with suppress(OSError):
            while True:
                with listener.accept()[0] as client:
                    device.serve(client.fileno())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield f"{scheme}://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            listener.shutdown(socket.SHUT_RDWR)


@contextmanager
def _on_terminal(device: _Device) -> Iterator[str]:
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    thread = threading.Thread(target=device.serve, args=(ours,), daemon=True)
    thread.start()
    try:
        yield f"serial://{os.ttyname(theirs)}?baud=115200"
    finally:
        os.close(theirs)
        thread.join()
        os.close(ours)


def _try_link(scheme: str, mutants: int, seed: int) -> Counter[str]:
    fake = _Device(scheme == "tcp", seed)
    point = Point(table="holding", address=0, type="uint16", unit="degC", default_invalid=False)
    signals = {name: replace(point, address=n) for n, name in enumerate(_SIGNALS)}
    tally: Counter[str] = Counter()
    with _on_terminal(fake) if scheme == "serial" else _on_socket(fake, scheme) as address:
        device = Device(id="fuzz", link=address, timeout=_TIMEOUT, signals=signals)
        with closing(open_links([device])[0]) as link:

            def poll() -> bytes | None:
                tally["polls"] += 1
                started = time.monotonic()
                readings = link.poll(device, 1000.0 * tally["polls"])  # past back-off and splits
                tally["overran"] += time.monotonic() - started > link.worst_seconds
                words = {
                    2 * n: int(reading).to_bytes(2)
                    for n, reading in enumerate(readings)
                    if isinstance(reading, float)
                }
                tally["wrong"] += not any(
                    all(data.startswith(word, at) for at, word in words.items())
                    for data in (_SOUND, *fake.passable.copy())
                )
                return b"".join(words.values()) or None

            while fake.mutants < mutants and not tally["stuck"]:
                fake.mutate = True
                tally["accepted"] += poll() not in (None, _SOUND)
                deadline = time.monotonic() + _RECOVERY_SECONDS
                while poll() != _SOUND and not tally["stuck"]:
                    tally["stuck"] += time.monotonic() > deadline
    tally["mutants"] = fake.mutants
    return tally


def fuzz(mutants: int, links: int, seed: int = 0) -> Counter[str]:
    """Share the mutants among `links` of each scheme, which spend most of their time waiting.

    A crash in a link is raised here. After each mutant the link must read a sound reply again.
    """
    schemes = SCHEMES * links
    shares = [len(range(n, mutants, len(schemes))) for n in range(len(schemes))]
    logger = logging.getLogger("chillwatch.sources.modbus")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with ThreadPoolExecutor(len(schemes)) as pool:
            seeds = range(seed, seed + len(schemes))
            return sum(pool.map(_try_link, schemes, shares, seeds), Counter())
    finally:
        logger.setLevel(level)


def run(quick: bool) -> list[Figure]:
    wanted = 3000 if quick else 100_000
    tally = fuzz(wanted, links=25)
    sent, hangs, wrong = tally["mutants"], tally["overran"] + tally["stuck"], tally["wrong"]
    return [
        Figure(
            "Mutated Modbus replies met without a crash (TCP, RTU over TCP, serial)",
            f"{sent:,}, of which {tally['accepted']:,} still held a sound frame and were read",
            target=f"{wanted:,}",
            met=sent >= wanted,
        ),
        never("Polls that hung, or links that stuck", hangs),
        never("Readings from a frame that fails its checks", wrong),
    ]
