"""Whose reply a datagram is, and what to say of one that was meant for us and cannot be used."""

import math
import queue
import secrets
import time
from collections import deque
from dataclasses import dataclass, field

from chillwatch.sources.bacnet.settings import Station
from chillwatch.sources.bacnet.wire import Refusal, Reply

_EXPIRED_KEPT = 8  # questions, to know a late reply by


@dataclass
class Pending:
    invoke_id: int
    service: int
    asked_at: float = field(default_factory=time.monotonic)
    answers: "queue.SimpleQueue[bytes | Refusal]" = field(default_factory=queue.SimpleQueue)
    # From another port or network. It is taken only if the station itself stays silent.
    stand_in: bytes | Refusal | None = None

    def is_answered_by(self, reply: Reply) -> bool:
        return self.invoke_id == reply.invoke_id and reply.service in (None, self.service)


@dataclass
class Peer:
    """A station that has been asked. One thread asks it, and the port's thread hears it."""

    # From a random start, so that a late reply to the run before this one is not taken.
    invoke_id: int = field(default_factory=lambda: secrets.randbelow(256))
    pending: Pending | None = None
    expired: deque[Pending] = field(default_factory=lambda: deque(maxlen=_EXPIRED_KEPT))
    answers_itself: bool = False  # it has replied from the place that it is asked at
    answers_elsewhere: bool = False
    discarded: int = 0
    hint: str | None = None  # why its last reply was of no use, and what mends that

    def begin(self, service: int) -> Pending:
        self.invoke_id = (self.invoke_id + 1) % 256
        self.pending = Pending(self.invoke_id, service)
        return self.pending

    def wait(self, pending: Pending, timeout: float) -> bytes | Refusal | None:
        try:
            answer = pending.answers.get(timeout=timeout)
        except queue.Empty:
            if pending.stand_in is None:
                self.expired.append(pending)
                return None
            answer, self.answers_elsewhere = pending.stand_in, True
        self.hint = None
        return answer

    def hear(self, reply: Reply) -> None:
        pending = self.pending
        if pending and pending.is_answered_by(reply):
            self.answers_itself, self.answers_elsewhere = True, False
            self.discarded += pending.stand_in is not None
            pending.answers.put(reply.content)
        else:
            self.discarded += 1
            self.note_lateness(reply)

    def note_lateness(self, reply: Reply) -> bool:
        late = next((each for each in tuple(self.expired) if each.is_answered_by(reply)), None)
        if late:
            seconds = time.monotonic() - late.asked_at
            self.hint = f"its reply took {seconds:.1f} s; set timeout = {math.ceil(1.5 * seconds)}"
        return late is not None


def hear_stranger(peers: dict[Station, Peer], reply: Reply) -> None:
    """A reply from a port or a network that nobody was asked at.

    Some devices answer from another port, and some gateways add a network of their own. That is
    safely a station's reply only if no other station that we ask there could have sent it.
    """
    sender = reply.station
    near = {station: peer for station, peer in list(peers.items()) if station.host == sender.host}
    fitting = (
        [each for each in near if each.route == sender.route]
        or [each for each in near if each.address == sender.address and not each.network]
        or [each for each in near if not each.network]
    )
    for station, peer in near.items():
        pending, is_sure = peer.pending, fitting == [station] and not peer.answers_itself
        if not (pending and pending.is_answered_by(reply)):
            peer.discarded += is_sure and peer.note_lateness(reply)
        elif is_sure and peer.answers_elsewhere:
            pending.answers.put(reply.content)
        elif is_sure:
            pending.stand_in = reply.content
        elif not peer.answers_itself or fitting == [station]:
            peer.discarded += 1
            peer.hint = (
                "a reply came from another port or network, and may be another device's;"
                f' if it is this one, set link = "{sender.link}"'
            )
