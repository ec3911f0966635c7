"""One request and its checked reply, in Modbus TCP or RTU frames.

pymodbus builds the requests and computes the CRC. Its clients are not used: they accept a reply
with the wrong function or register count, and after one late RTU reply they give every read the
data of the one before.
"""

import time
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from pymodbus.framer import FramerRTU, FramerSocket
from pymodbus.pdu import DecodePDU, ModbusPDU
from pymodbus.pdu.bit_message import ReadCoilsRequest, ReadDiscreteInputsRequest
from pymodbus.pdu.register_message import ReadHoldingRegistersRequest, ReadInputRegistersRequest

from chillwatch.sources.modbus.channel import Channel
from chillwatch.sources.modbus.points import BIT_TABLES, Table
from chillwatch.sources.modbus.settings import Endpoint

# The only requests that chillwatch can make.
_READS: dict[Table, Callable[..., ModbusPDU]] = {
    "coil": ReadCoilsRequest,
    "discrete": ReadDiscreteInputsRequest,
    "holding": ReadHoldingRegistersRequest,
    "input": ReadInputRegistersRequest,
}
_EXCEPTIONS = {
    1: "illegal_function",
    2: "illegal_address",
    3: "illegal_value",
    4: "device_failure",
    5: "device_busy",
    6: "device_busy",
    10: "gateway_no_path",
    11: "gateway_no_reply",
}
_LONGEST_FRAME = 260
_SETTLING_ROUNDS = 2


class Request(NamedTuple):
    unit: int
    frame: bytes
    reply_head: bytes  # unit, function, byte count
    refusal_head: bytes  # unit, function with its top bit set
    size: int  # of the reply's data


class NoAnswer(Exception):
    """The argument is the reason: "timeout" or "bad_reply"."""


def _refusal(code: int) -> str:
    return _EXCEPTIONS.get(code, "device_exception")


@cache
def _framer(rtu: bool) -> FramerRTU | FramerSocket:
    return (FramerRTU if rtu else FramerSocket)(DecodePDU(False))


def build_request(rtu: bool, unit: int, table: Table, start: int, count: int) -> Request:
    message = _READS[table](address=start, count=count, dev_id=unit)
    size = (count + 7) // 8 if table in BIT_TABLES else 2 * count
    function = message.function_code
    frame = _framer(rtu).buildFrame(message)
    return Request(unit, frame, bytes((unit, function, size)), bytes((unit, function | 128)), size)


class TcpFraming:
    """A transaction id ties each reply to its request."""

    worst_timeouts = 1

    def __init__(self) -> None:
        self._transaction = 0
        self.discarded = 0

    def exchange(self, channel: Channel, request: Request, timeout: float) -> bytes | str:
        """The reply's data, or the reason that the device gave for refusing."""
        self._transaction = self._transaction % 65535 + 1
        transaction = self._transaction.to_bytes(2)
        channel.send(transaction + request.frame[2:])
        deadline = time.monotonic() + timeout
        buffer, reply = b"", None
        while timeout > 0 and (received := channel.receive(timeout)):
            buffer += received
            while len(buffer) >= 6:
                end = 6 + int.from_bytes(buffer[2:6])  # takes in the protocol id, which must be 0
                if end > _LONGEST_FRAME:
                    raise NoAnswer("bad_reply")
                if len(buffer) < end:
                    break
                if buffer.startswith(transaction):
                    reply = self._checked(buffer[6:end], request)
                else:
                    self.discarded += 1
                buffer = buffer[end:]
            if reply is not None and not buffer:
                return reply
            timeout = deadline - time.monotonic()
        raise NoAnswer("bad_reply" if buffer else "timeout")

    @staticmethod
    def _checked(body: bytes, request: Request) -> bytes | str:
        if len(body) == 3 + request.size and body.startswith(request.reply_head):
            return body[3:]
        if len(body) == 3 and body.startswith(request.refusal_head):
            return _refusal(body[2])
        raise NoAnswer("bad_reply")


class RtuFraming:
    """An RTU reply does not say what it answers, so a late one passes for the next of its length.

    A unit that has left a request unanswered is therefore not believed until it has answered
    throwaway requests, each followed by a whole timeout of silence. That holds over TCP too,
    where a converter may hand a late reply to a new connection.
    """

    worst_timeouts = 3 + 4 * _SETTLING_ROUNDS

    def __init__(self, endpoint: Endpoint, pause: float) -> None:
        self._byte_seconds = 11 / endpoint.baud if endpoint.baud else 0.0
        # Frames on a serial line are told apart by 3.5 characters of silence.
        self._gap = max(3.5 * self._byte_seconds, 0.00175) if endpoint.baud else 0.0
        self._pause = pause
        self._owing: set[int] = set()
        self.discarded = 0

    def exchange(self, channel: Channel, request: Request, timeout: float) -> bytes | str:
        """The reply's data, or the reason that the device gave for refusing."""
        self._clear(channel, self._gap, timeout)
        for _ in range(_SETTLING_ROUNDS if request.unit in self._owing else 0):
            self._ask(channel, request, timeout)
            self._clear(channel, max(timeout, self._pause), 2 * timeout)
        self._owing.add(request.unit)
        reply = self._ask(channel, request, timeout)
        self._owing.remove(request.unit)
        return reply

    def _clear(self, channel: Channel, seconds: float, limit: float) -> None:
        if channel.receive(seconds):
            self.discarded += 1
            if not channel.falls_quiet(seconds, limit):
                raise NoAnswer("bad_reply")

    def _ask(self, channel: Channel, request: Request, timeout: float) -> bytes | str:
        channel.send(request.frame)
        timeout += (len(request.frame) + request.size + 5) * self._byte_seconds
        deadline = time.monotonic() + timeout
        buffer = b""
        while timeout > 0 and (received := channel.receive(timeout)):
            # Noise, an adapter's echo or another unit's late reply may come first.
            buffer = buffer[-_LONGEST_FRAME:] + received
            replies = _intact(buffer, request.reply_head, request.size)
            refusals = [] if replies else _intact(buffer, request.refusal_head, 1)
            if len(replies) + len(refusals) > 1:
                break
            if replies or refusals:
                return replies[0] if replies else _refusal(refusals[0][0])
            timeout = deadline - time.monotonic()
        raise NoAnswer("bad_reply" if buffer.removeprefix(request.frame) else "timeout")


def _intact(buffer: bytes, head: bytes, size: int) -> list[bytes]:
    """The data of each frame in `buffer` that has this head, `size` more bytes and a right CRC."""
    found = []
    start = buffer.find(head)
    while start >= 0 and (end := start + len(head) + size) + 2 <= len(buffer):
        if FramerRTU.check_CRC(buffer[start:end], int.from_bytes(buffer[end : end + 2])):
            found.append(buffer[end - size : end])
        start = buffer.find(head, start + 1)
    return found
