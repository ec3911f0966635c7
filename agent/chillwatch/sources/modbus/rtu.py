"""Modbus RTU, where a reply does not say what it answers. Two kinds could pass for ours.

A late reply to an earlier request. A unit that has left a request unanswered is not believed
until it has answered throwaway requests, each followed by a whole timeout of silence. That holds
over TCP too, where a converter may hand a late reply to a new connection.

A reply to a second master. Ours then follows unasked, so each reply is confirmed by listening on.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from pymodbus.framer import FramerRTU
from pymodbus.pdu import DecodePDU

from chillwatch.sources.modbus.channel import Channel
from chillwatch.sources.modbus.requests import (
    LONGEST_FRAME,
    REFUSAL,
    REPLIES,
    Answer,
    NoAnswer,
    Request,
)

_REPLY_FRAMER = FramerRTU(REPLIES)
_REQUEST_FRAMER = FramerRTU(DecodePDU(is_server=True))
_READ_FUNCTIONS = range(1, 5)
_ENVELOPE = 3  # the unit and the CRC
_KEPT_BYTES = 2 * LONGEST_FRAME
_SETTLING_ROUNDS = 2
_FADING = 0.99  # of the longest turnaround, with each reply
_WARY_SECONDS = 600.0  # after the last sign of a second master


class _Frame(NamedTuple):
    unit: int
    pdu: bytes
    is_request: bool
    end: int


def _frames(heard: bytes) -> Iterator[_Frame]:
    """Each sound frame of a read, amid noise. pymodbus gives up on all that follows a bad CRC."""
    start = 0
    while start + 1 < len(heard):
        length = 1
        if heard[start + 1] & ~REFUSAL in _READ_FUNCTIONS:
            for framer in (_REPLY_FRAMER, _REQUEST_FRAMER):
                _, unit, _, pdu = framer.decode(heard[start : start + LONGEST_FRAME])
                if pdu:
                    length = len(pdu) + _ENVELOPE
                    yield _Frame(unit, pdu, framer is _REQUEST_FRAMER, start + length)
                    break
        start += length


def _answers(frames: list[_Frame], request: Request) -> list[Answer]:
    found = (request.answer(f.pdu) for f in frames if f.unit == request.unit and not f.is_request)
    return [answer for answer in found if answer is not None]


class RtuFraming:
    worst_timeouts = 5 + 4 * _SETTLING_ROUNDS
    tells_late_replies = True

    def __init__(self, baud: int, pause: float) -> None:
        self._byte_seconds = 11 / baud if baud else 0.0
        # Frames on a serial line are told apart by 3.5 characters of silence.
        self._gap = max(3.5 * self._byte_seconds, 0.00175) if baud else 0.0
        self._pause = pause
        self._owing: set[int] = set()
        self._after_reply = b""  # what came with the last reply, and is not yet a whole frame
        self._turnaround = 0.0  # the longest of late, from request to reply
        self._wary_until = float("-inf")
        self.discarded = 0

    @property
    def is_wary(self) -> bool:
        return time.monotonic() < self._wary_until

    def exchange(self, channel: Channel, request: Request, timeout: float) -> Answer:
        self._wait_for_the_line(channel, timeout)
        for _ in range(_SETTLING_ROUNDS if request.unit in self._owing else 0):
            self._ask(channel, request, timeout)
            self._until_quiet(channel, max(timeout, self._pause), 2 * timeout)
        self._owing.add(request.unit)
        sent = time.monotonic()
        frames = self._ask(channel, request, timeout)
        self._turnaround = max(time.monotonic() - sent, _FADING * self._turnaround)
        # If another master has asked too, the one reply may be theirs, with ours still to come.
        asked_too = any(frame.is_request and frame.unit == request.unit for frame in frames)
        if not asked_too:
            self._owing.remove(request.unit)
        if sum(map(self._is_unexcused, frames)) > 1 or asked_too:
            self._wary_until = time.monotonic() + _WARY_SECONDS
        answer, *others = _answers(frames, request)
        if others or asked_too:
            raise NoAnswer("second_master")
        return answer

    def hears_another(
        self, channel: Channel, request: Request, timeout: float, spare: float, doubted: bool
    ) -> bool:
        """Listen for a second answer to `request`: for `spare` seconds, or longer if in doubt."""
        if doubted:
            spare = timeout if self.is_wary else max(spare, 2 * self._turnaround)
        deadline = time.monotonic() + min(spare, timeout)
        heard = self._after_reply
        with suppress(OSError):  # the next request meets it too, and reconnects
            while (left := deadline - time.monotonic()) > 0 and (received := channel.receive(left)):
                heard = heard[-_KEPT_BYTES:] + received
                if _answers(self._overheard(heard), request):
                    return True
        return False

    def _wait_for_the_line(self, channel: Channel, timeout: float) -> None:
        frames = self._overheard(self._until_quiet(channel, self._gap, timeout))
        if frames and frames[-1].is_request:  # its reply is still to come
            self._until_quiet(channel, timeout, timeout)

    def _until_quiet(self, channel: Channel, seconds: float, limit: float) -> bytes:
        """The last of what was heard before `seconds` of silence."""
        heard, deadline = b"", time.monotonic() + limit
        while received := channel.receive(seconds):
            if not heard:
                self.discarded += 1
            elif time.monotonic() > deadline:
                self._overheard(heard)
                raise NoAnswer("bad_reply")
            heard = heard[-_KEPT_BYTES:] + received
        return heard

    def _overheard(self, heard: bytes) -> list[_Frame]:
        """The frames that came with no request of ours open."""
        frames = list(_frames(heard))
        if any(map(self._is_unexcused, frames)):
            self._wary_until = time.monotonic() + _WARY_SECONDS
        return frames

    def _is_unexcused(self, frame: _Frame) -> bool:
        """Not a late reply to a request of ours."""
        return frame.is_request or frame.unit not in self._owing

    def _ask(self, channel: Channel, request: Request, timeout: float) -> list[_Frame]:
        """All the frames that are heard until one answers `request`."""
        ours = _REPLY_FRAMER.encode(request.pdu, request.unit, 0)
        channel.send(ours)
        deadline = time.monotonic() + timeout + (len(ours) + request.size + 5) * self._byte_seconds
        heard = b""
        while (left := deadline - time.monotonic()) > 0 and (received := channel.receive(left)):
            heard = (heard[-_KEPT_BYTES:] + received).replace(ours, b"")  # an adapter may echo
            frames = list(_frames(heard))
            if _answers(frames, request):
                self._after_reply = heard[frames[-1].end :]
                return frames
        raise NoAnswer("bad_reply" if heard else "timeout")
