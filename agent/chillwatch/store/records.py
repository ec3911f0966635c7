"""What the database holds, apart from the core's own records."""

import hashlib
from typing import Annotated, Any, Literal, Self, TypeVar

from msgspec import DecodeError, Meta, Struct, field, json

from chillwatch.core.machine.description import Machine
from chillwatch.core.records import ActiveAlarm, Assessment, Symptom, Tariff

Table = Literal["samples", "alarms", "log"]
Origin = Literal["file", "learned", "refit", "extended", "grown"]
MOST_GROWN = 12  # of one chiller's seasonal extensions; other baselines are all kept


T = TypeVar("T")


def decoded(text: Any, shape: type[T]) -> T | None:
    """None for text that a failing card has garbled."""
    try:
        return json.decode(text, type=shape)
    except (DecodeError, TypeError):
        return None


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


class Limits(Struct, frozen=True, kw_only=True):
    """The `[storage]` table."""

    max_megabytes: Annotated[float, Meta(ge=1, le=1e7)] = 2000.0
    thin_after_days: Annotated[float, Meta(gt=0, le=1e5)] = 60.0
    keep_days: Annotated[float, Meta(gt=0, le=1e5)] = 1100.0


class LoggedSample(Struct, kw_only=True, gc=False):
    """Encoded, this is the `sample` payload."""

    schema: int = 1
    seq: int
    time: str
    values: dict[str, float | None]
    quality: dict[str, str]


class Row(Struct, gc=False):
    """A sample, an alarm event or a line of the service log, numbered in the order of its table."""

    number: int
    chiller: str
    record: Any


class PastAssessment(Struct, frozen=True):
    assessment: Assessment
    symptoms: tuple[Symptom, ...]


class StoredBaseline(Struct, frozen=True):
    chiller: str
    id: str  # a digest of the content
    created: str
    origin: Origin
    note: str
    content: bytes

    @classmethod
    def of(cls, chiller: str, content: bytes, created: str, origin: Origin, note: str = "") -> Self:
        return cls(chiller, digest_of(content), created, origin, note, content)

    @property
    def is_intact(self) -> bool:
        return isinstance(self.content, bytes) and digest_of(self.content) == self.id


class ChillerState(Struct, kw_only=True):
    id: str
    machine: Machine = Machine(())
    points: tuple[str, ...] = ()  # a digest of each, to know it by under a new id
    retired: bool = False  # it has left the config, and its alarms have been closed
    revision: int = 0  # counts changes of baseline, alarm events and operators' actions
    baseline: str | None = None  # the id of the one in use
    earlier: tuple[str, ...] = ()  # the ids of those that led to it
    file_baseline: str | None = None  # the id of the config's file, when it was last read
    assessment: Assessment | None = None
    alarms: tuple[ActiveAlarm, ...] = ()
    learned_range: str | None = None  # the operating range covered so far, while learning
    running_seconds: float = 0.0
    outside_seconds: float = 0.0

    def use(self, baseline: str | None) -> None:
        """Going back to an earlier one also strikes out those that came after it."""
        line = [*self.earlier, *filter(None, [self.baseline])]
        line = line[: line.index(baseline)] if baseline and baseline in line else line
        self.baseline, self.earlier = baseline, tuple(line[-MOST_GROWN:])


class Counters(Struct):
    """Totals since the database was created."""

    samples: int = 0
    failed_polls: int = 0
    missed_polls: int = 0
    connections: int = 0
    refused: int = 0
    set_aside: int = 0
    thinned_samples: int = 0
    dropped_samples: int = 0
    dropped_assessments: int = 0
    dropped_alarms: int = 0
    never_delivered: int = 0
    corrupt_databases: int = 0


class Ledger(Struct, array_like=True, gc=False):
    """How far one chiller's rows of one table have been delivered."""

    newest: int = 0
    delivered: int = 0
    backlog: int = 0


class Queue(Struct):
    """A table seen as an outbox. A mark for each chiller spares a write for each delivery."""

    last: int = 0
    ledgers: dict[str, Ledger] = {}

    @property
    def backlog(self) -> int:
        return sum(ledger.backlog for ledger in self.ledgers.values())

    def enter(self, number: int, chiller: str) -> None:
        ledger = self.ledgers.get(chiller) or self.ledgers.setdefault(chiller, Ledger())
        if ledger.delivered >= ledger.newest:
            ledger.delivered, ledger.backlog = number - 1, 0
        ledger.newest = self.last = number
        ledger.backlog += 1

    def settle(self, number: int, chiller: str) -> int:
        """Returns how many rows turn out to have been passed over, being lost or garbled."""
        ledger = self.ledgers[chiller]
        ledger.delivered, left = number, max(ledger.backlog - 1, 0)
        ledger.backlog = left if number < ledger.newest else 0
        return left - ledger.backlog

    def strike(self, number: int, chiller: str) -> bool:
        """Forget a row that was deleted. True if it had not been delivered."""
        ledger = self.ledgers.get(chiller)
        if ledger is None or number <= ledger.delivered:
            return False
        ledger.backlog = max(ledger.backlog - 1, 0)
        return True


class Renaming(Struct):
    old: str
    new: str
    last: int  # of the samples that still bear the old id


class Progress(Struct):
    """The writer's bookkeeping. It is stored now and then; newer samples are recounted at start."""

    samples: Queue = field(default_factory=Queue)
    alarms: Queue = field(default_factory=Queue)
    log: Queue = field(default_factory=Queue)
    seq: dict[str, int] = {}
    counters: Counters = field(default_factory=Counters)
    uptime: float = 0.0  # seconds of running in all: ages rows, whatever the wall clock does
    spanned: int = 0  # the last sample that belongs to a span
    spanned_at: float = 0.0
    forgetful: bool = False  # after damage with no copy, until the chillers have been taken up
    renamings: list[Renaming] = []  # still under way
    retained: list[str] = []  # our topics on which the broker may hold a message

    def queue(self, table: Table) -> Queue:
        return (
            self.samples if table == "samples" else self.alarms if table == "alarms" else self.log
        )

    def owner(self, table: Table, number: int, chiller: str) -> str:
        """The present id of the chiller that a stored row names."""
        for renaming in self.renamings if table == "samples" else ():
            if chiller == renaming.old and number <= renaming.last:
                chiller = renaming.new
        return chiller

    def lose(self, table: Table, number: int, chiller: str, *, thinned: bool = False) -> None:
        counters, chiller = self.counters, self.owner(table, number, chiller)
        counters.never_delivered += self.queue(table).strike(number, chiller)
        counters.thinned_samples += thinned
        counters.dropped_samples += table == "samples" and not thinned
        counters.dropped_alarms += table == "alarms"


class Disk(Struct, frozen=True):
    used_bytes: int
    cap_bytes: int
    free_bytes: int


class GatewayStatus(Struct, frozen=True, kw_only=True):
    """Encoded, this is the `status` payload while the gateway is online."""

    schema: int = 1
    online: bool
    time: str
    version: str
    model: str
    model_digest: str
    backlog: int  # samples and alarm events that the broker has not acknowledged
    counters: Counters
    disk: Disk
    problems: tuple[str, ...]
    poll_interval: float | None = None  # seconds


class Snapshot(Struct, frozen=True, kw_only=True):
    """What the daemon last said of itself."""

    gateway: str
    status: GatewayStatus
    broker: str
    connected: bool
    alarm_backlog: int
    last_sample: int
    chillers: tuple[str, ...]
    links: dict[str, Any]  # each link's health, by name
    tariff: Tariff | None = None
