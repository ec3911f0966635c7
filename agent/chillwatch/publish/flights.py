"""The messages that one connection has yet to hear the outcome of.

A throttling broker refuses a message for its quota, or passes over it in silence. It is then sent
again, and so are the later ones on its topic, so that the last to arrive is still the latest.
"""

import math
import time
from collections import deque
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from paho.mqtt.client import Client
from paho.mqtt.reasoncodes import ReasonCode

from chillwatch.publish.pace import Pace
from chillwatch.publish.settings import MqttSettings

OVERTAKEN_SECONDS = 0.25  # some brokers acknowledge a little out of order
PROBE_SECONDS = 1.0
QUOTA_PAUSE_SECONDS = 0.1  # for each time that one message has been refused
QUOTA_TRIES = 8  # a quota that no pace meets is a refusal
_HEADER_BYTES = 10  # the most that a PUBLISH adds to its topic and payload
_PACKET_TOO_LARGE, _QUOTA_EXCEEDED = 0x95, 0x97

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
    again: bool = False  # waits to be sent again
    quota_refusals: int = 0


class _Packet(NamedTuple):
    flight: Flight
    sent_at: float
    order: int


class Flights:
    def __init__(self, client: Client, settings: MqttSettings) -> None:
        self.queue: deque[Flight] = deque()  # in the order of taking
        self.window, self.size_limit = settings.max_in_flight, 2**28
        self.qos: int = settings.qos
        self.retain = settings.retain
        self.heard_at = 0.0  # or since when something has been waiting
        self._client, self._pace = client, Pace()
        self._packets: dict[int, _Packet] = {}  # unanswered, oldest first
        self._sent = self._answered = self._waiting_again = 0
        self._probed = False
        client.max_inflight_messages = 0
        client.on_publish = self._on_publish

    def honour(self, offer: Any) -> None:
        """The limits in a CONNACK, of which paho heeds none."""
        self.window = min(self.window, getattr(offer, "ReceiveMaximum", self.window))
        self.size_limit = getattr(offer, "MaximumPacketSize", self.size_limit)
        self.qos = min(self.qos, getattr(offer, "MaximumQoS", 1))
        self.retain &= bool(getattr(offer, "RetainAvailable", True))

    def room(self, now: float, *, alone: bool) -> int:
        """For new messages. The window's last place is kept for a probe."""
        free = (1 if alone else max(self.window - 1, 1)) - len(self.queue)
        return 0 if self._waiting_again or free <= 0 else self._pace.allowance(now, free)

    def due_at(self, now: float, *, urgent: bool) -> float:
        """When `tend` has work even if nothing is heard. `urgent` if more is waiting to be sent."""
        times = [math.inf]
        if self._waiting_again or (urgent and now < self._pace.opens_at):
            times.append(self._pace.opens_at if self._may_send else math.inf)
        if (oldest := self._oldest) and oldest.order < self._answered:
            times.append(oldest.sent_at + OVERTAKEN_SECONDS)
        elif urgent and self._may_probe:
            times.append(self.heard_at + PROBE_SECONDS)
        return min(times)

    def send(self, messages: list[Message], now: float) -> None:
        if not self.queue:
            self.heard_at = now
        for message in messages:
            self.queue.append(flight := Flight(message))
            if message.size > self.size_limit:
                flight.outcome = "oversize"
            else:
                self._publish(flight, now)

    def tend(self, now: float) -> None:
        """Call only when all that the broker has sent has been read."""
        while (oldest := self._oldest) and oldest.order < self._answered:
            if now < oldest.sent_at + OVERTAKEN_SECONDS:
                break
            self._forget(next(iter(self._packets)))
            self._lose(oldest, now)
        for flight in self.queue if self._waiting_again else ():
            if flight.again and self._may_send and self._pace.allowance(now, 1):
                flight.again, self._waiting_again = False, self._waiting_again - 1
                self._publish(flight, now)
        if self._may_probe and now >= self.heard_at + PROBE_SECONDS:
            # If this repeat is answered, the broker is not slow: it has dropped the others.
            self._probed = True
            self._publish(self.queue[-1], now)

    @property
    def _oldest(self) -> _Packet | None:
        return next(iter(self._packets.values()), None)

    @property
    def _may_send(self) -> bool:
        return len(self._packets) < max(self.window - 1, 1)

    @property
    def _may_probe(self) -> bool:
        unanswered = bool(self.qos and self.queue) and 0 < len(self._packets) < self.window
        return unanswered and not self._probed and self.queue[-1].outcome in (None, "delivered")

    def _publish(self, flight: Flight, now: float) -> None:
        message, self._sent = flight.message, self._sent + 1
        self._pace.spend(now, 1)
        retain = message.retain and self.retain
        sent = self._client.publish(message.topic, message.payload, self.qos, retain)
        if self.qos or self._client.want_write():
            self._packets[sent.mid] = _Packet(flight, now, self._sent)
        elif not sent.rc:  # at QoS 0, written is all the outcome that there is
            flight.outcome, self.heard_at = "delivered", now

    def _forget(self, packet_id: int) -> None:
        del self._packets[packet_id]
        self._client._out_messages.pop(packet_id, None)  # paho has no way to give one up

    def _lose(self, packet: _Packet, now: float) -> None:
        self._pace.lost(packet.sent_at, now)
        lost, later = packet.flight, False
        for flight in () if lost.outcome or lost.again else self.queue:
            later = later or flight is lost
            same = later and flight.message.topic == lost.message.topic
            if same and not flight.again and flight.outcome in (None, "delivered"):
                flight.outcome, flight.again = None, True
                self._waiting_again += 1

    def _on_publish(self, _c: Client, _u: Any, packet_id: int, reason: ReasonCode, _p: Any) -> None:
        if not (packet := self._packets.pop(packet_id, None)):
            return
        flight, now = packet.flight, time.monotonic()
        self._answered, self.heard_at, self._probed = max(self._answered, packet.order), now, False
        if not reason.is_failure:
            self._pace.accepted(packet.sent_at)
        if reason.value == _QUOTA_EXCEEDED and flight.quota_refusals < QUOTA_TRIES:
            flight.quota_refusals += 1
            self._pace.pause(now + QUOTA_PAUSE_SECONDS * flight.quota_refusals)
            self._lose(packet, now)
        elif flight.again:
            return
        elif reason.is_failure:
            flight.outcome = "oversize" if reason.value == _PACKET_TOO_LARGE else "refused"
            flight.reason = str(reason)
        else:
            flight.outcome = "delivered"
