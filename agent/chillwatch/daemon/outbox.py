"""What goes to the broker next: status, then alarms, assessments, the service log and samples.

The tables are the queue. While the broker keeps up, new rows are handed over from memory;
after an outage the same rows are read back, so memory does not grow with the backlog.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import msgspec

from chillwatch.publish.flights import Message, Outcome
from chillwatch.publish.publisher import HANGS_UP
from chillwatch.store.records import GatewayStatus, Row, Table
from chillwatch.store.writer import Store

READ_ROWS = 200
REFUSED_RETRY_SECONDS = 4.0
SET_ASIDE_REPORT_SECONDS = 3600.0
_BRIEF_STATUS = ("schema", "online", "version", "model", "backlog")

log = logging.getLogger(__name__)
_encode = msgspec.json.Encoder().encode


@dataclass(slots=True)
class _Lane:
    """One chiller's rows on their way out. Outcomes for a lane that was replaced are void."""

    feed: "_Feed"
    chiller: str
    topic: str
    sent: int = 0


class _Feed:
    """One table's undelivered rows, in order. A refused topic waits without blocking the rest."""

    def __init__(self, store: Store, table: Table, prefix: str) -> None:
        self.queue = store.progress.queue(table)
        self.held: set[str] = set()
        self.lanes: dict[str, _Lane] = {}
        self._store, self._table, self._prefix = store, table, prefix
        self._ready: deque[Row] = deque()
        self._scanned = 0
        self.rescan()

    @property
    def waiting(self) -> bool:
        return bool(self._ready) or self._scanned < self.queue.last

    def rescan(self) -> None:
        self._ready.clear()
        marks = [
            mark
            for chiller, ledger in self.queue.ledgers.items()
            if chiller not in self.held
            and (mark := max(ledger.delivered, self._lane(chiller).sent)) < ledger.newest
        ]
        self._scanned = min(marks, default=self.queue.last)

    def offer(self, rows: Sequence[Row]) -> None:
        if rows and rows[0].number == self._scanned + 1 and len(self._ready) < READ_ROWS:
            self._ready.extend(rows)
            self._scanned = rows[-1].number

    def take(self, most: int, messages: list[Message]) -> None:
        if not self._ready and self._scanned < self.queue.last:
            rows = self._store.rows_after(self._table, self._scanned, READ_ROWS)
            self._ready.extend(rows)
            self._scanned = rows[-1].number if rows else self.queue.last
        while self._ready and len(messages) < most:
            row = self._ready.popleft()
            lane, ledger = self._lane(row.chiller), self.queue.ledgers[row.chiller]
            if row.number > max(lane.sent, ledger.delivered) and row.chiller not in self.held:
                lane.sent = row.number
                messages.append(Message(lane.topic, _encode(row.record), False, (lane, row.number)))

    def _lane(self, chiller: str) -> _Lane:
        if chiller not in self.lanes:
            topic = f"{self._prefix}/{chiller}/{self._table.removesuffix('s')}"
            self.lanes[chiller] = _Lane(self, chiller, topic)
        return self.lanes[chiller]


class Outbox:
    def __init__(self, store: Store, root: str) -> None:
        """`root` is the gateway's own topic, such as chillwatch/plant-1."""
        self.root, self._progress = root, store.progress
        self._withdrawals: deque[Message] = deque()
        self.status_topic = f"{self.root}/status"
        self.alarms = _Feed(store, "alarms", self.root)
        self.samples = _Feed(store, "samples", self.root)
        self.log = _Feed(store, "log", self.root)
        self._feeds = (self.alarms, self.log, self.samples)
        self._counters = store.progress.counters
        # Of retained state only the latest matters, so there is never a backlog of it.
        self._retained: dict[str, Message] = {}
        self._unsent: dict[str, Message] = {}
        self._refused: dict[str, str] = {}
        self._retry_at = 0.0
        self._set_aside = ("", 0.0)  # the report, and until when it stands
        self._status: GatewayStatus | None = None
        self._brief_until = 0.0
        self._announced: Callable[[Message], None] = lambda message: None

    @property
    def waiting(self) -> bool:
        return bool(self._unsent or self._withdrawals) or any(feed.waiting for feed in self._feeds)

    @property
    def problems(self) -> list[str]:
        report, until = self._set_aside
        problems = [report] if time.monotonic() < until else []
        if self._refused:
            topic, reason = next(iter(self._refused.items()))
            others = f" and {len(self._refused) - 1} more" if len(self._refused) > 1 else ""
            problems.append(f"the broker refuses {topic}{others} ({reason}); nothing is dropped")
        return problems

    def retain(self, name: str, record: object) -> None:
        """`name` is the topic below the gateway's."""
        topic = f"{self.root}/{name}"
        self._retained[topic] = self._unsent[topic] = Message(topic, _encode(record), True)

    def announce(self, messages: list[Message], delivered: Callable[[Message], None]) -> None:
        """Retained messages outside the gateway's own topics. An empty one is delivered once."""
        self._announced = delivered
        for message in messages:
            self._retained[message.topic] = self._unsent[message.topic] = message

    def retain_status(self, status: GatewayStatus) -> None:
        self._status = status
        if time.monotonic() >= self._brief_until:
            self.retain("status", status)
        else:  # or the will of an earlier connection would go on saying that we are offline
            brief = {key: getattr(status, key) for key in _BRIEF_STATUS}
            counters = {"set_aside": status.counters.set_aside}
            self.retain("status", brief | {"counters": counters, "problems": ["message too large"]})

    def keep_only(self, chillers: Iterable[str]) -> None:
        """Withdraw what the broker retains of other chillers, or under an earlier root."""
        wanted = [self.status_topic, *(f"{self.root}/{name}/assessment" for name in chillers)]
        gone = sorted(set(self._progress.retained).difference(wanted))
        self._progress.retained = wanted + gone
        # Each is tried once, as a broker may hang up on a topic that is no longer ours.
        self._withdrawals = deque(Message(topic, b"", True) for topic in gone)
        for topic in gone:
            for known in (self._retained, self._unsent, self._refused):
                known.pop(topic, None)
        for feed in self._feeds:
            for name in feed.lanes.keys() - feed.queue.ledgers.keys():  # it has been renamed
                del feed.lanes[name]
            feed.rescan()

    def repeat_retained(self) -> None:
        own = self.root
        self._unsent |= {key: each for key, each in self._retained.items() if key.startswith(own)}

    def repeat_announcements(self) -> None:
        """With the state, for a subscriber that has just started where nothing is retained."""
        own = f"{self.root}/"
        self._unsent |= {k: each for k, each in self._retained.items() if not k.startswith(own)}
        self.repeat_retained()

    def retry_refused(self) -> None:
        if self._refused and time.monotonic() >= self._retry_at:
            self._retry_at = time.monotonic() + REFUSED_RETRY_SECONDS
            for topic in self._refused.keys() & self._retained.keys():
                self._unsent[topic] = self._retained[topic]
            for feed in self._feeds:
                if feed.held:
                    feed.held.clear()
                    feed.rescan()

    def rewind(self) -> None:
        self._counters.connections += 1
        self._unsent = {
            topic: message
            for topic, message in self._retained.items()
            if topic not in self._refused
        }
        for feed in self._feeds:
            feed.lanes.clear()
            feed.rescan()

    def take(self, most: int) -> list[Message]:
        messages: list[Message] = []
        if self.status_topic in self._unsent:
            messages.append(self._unsent.pop(self.status_topic))
        if self.alarms.waiting:
            self.alarms.take(most, messages)
            if self.alarms.waiting:
                return messages
        while self._unsent and len(messages) < most:
            messages.append(self._unsent.pop(next(iter(self._unsent))))
        while self._withdrawals and len(messages) < most:
            messages.append(self._withdrawals.popleft())
        self.log.take(most, messages)
        self.samples.take(most, messages)
        return messages

    def settle(self, message: Message, outcome: Outcome, reason: str) -> None:
        if message.receipt:
            lane, number = message.receipt
            feed = lane.feed
            if feed.lanes.get(lane.chiller) is not lane:
                return
            if outcome == "refused":
                del feed.lanes[lane.chiller]
                feed.held.add(lane.chiller)
                feed.rescan()
            else:
                self._counters.never_delivered += feed.queue.settle(number, lane.chiller)
        elif not message.payload and message.topic in self._progress.retained:
            if outcome != "delivered":
                log.warning("cannot withdraw %s from the broker: %s", message.topic, reason)
            if message.topic not in self._retained:
                self._progress.retained.remove(message.topic)
            return
        elif (outcome == "oversize" or reason == HANGS_UP) and self._shorten_status(message):
            outcome = "oversize"
        if outcome == "refused":
            self._counters.refused += 1
            self._refused[message.topic] = reason
            self._retry_at = time.monotonic() + REFUSED_RETRY_SECONDS
            return
        self._refused.pop(message.topic, None)
        if outcome == "oversize":
            self._note_set_aside(message)
        elif message.retain and self._retained.get(message.topic) is message:
            self._announced(message)
            if not message.payload:
                del self._retained[message.topic]

    def _shorten_status(self, message: Message) -> bool:
        now = time.monotonic()
        if message.topic != self.status_topic or not self._status or now < self._brief_until:
            return False
        self._brief_until = now + SET_ASIDE_REPORT_SECONDS
        self.retain_status(self._status)
        return True

    def _note_set_aside(self, message: Message) -> None:
        self._counters.set_aside += 1
        report, until = self._set_aside
        if time.monotonic() >= until:
            report = f"set aside a message too large for the broker: {message.topic}"
        self._set_aside = (report, time.monotonic() + SET_ASIDE_REPORT_SECONDS)
        if message.receipt and message.receipt[0].feed is self.alarms:
            log.error("set aside, too large for the broker: %s", message.payload.decode())
