"""The one interface that every kind of source has."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self

from msgspec import Struct, field


class Feed(Protocol):
    """The signals that one chiller takes from one device, or from the broker."""

    @property
    def id(self) -> str:
        """The chiller's for its first feed, then ID#2, ID#3 and so on."""

    @property
    def link(self) -> str: ...

    @property
    def signals(self) -> Mapping[str, Any]: ...


class Readings(Struct, gc=False):
    """Each signal of a feed is in `values`, in stored units, or in `reasons`."""

    values: dict[str, float] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    ages: dict[str, float] = field(default_factory=dict)  # seconds, of values that are not new

    @classmethod
    def failed(cls, feed: Feed, reason: str) -> Self:
        return cls(reasons=dict.fromkeys(feed.signals, reason))

    def put(self, signal: str, reading: float | str) -> None:
        if isinstance(reading, str):
            self.reasons[signal] = reading
        else:
            self.values[signal] = reading


class Health(Struct):
    connected: bool = False  # at least one device answers
    last_error: str | None = None
    requests: int = 0
    timeouts: int = 0
    rejected: int = 0  # replies that failed a check
    discarded: int = 0  # late replies and noise
    exceptions: int = 0  # refusals by a device
    connections: int = 0
    silent: tuple[str, ...] = ()  # ids of the feeds that do not answer


class Source(Protocol):
    """One link and the feeds behind it. Used from one thread, apart from its reports."""

    @property
    def name(self) -> str: ...

    @property
    def feeds(self) -> Sequence[Feed]: ...

    @property
    def worst_seconds(self) -> float:
        """The longest that one `read` can honestly take."""

    def read(self, feed: Any, now: float) -> Readings:
        """`feed` is one of its own. Trouble on the link comes back as reasons, never raised."""

    def end_cycle(self) -> None: ...

    def health(self) -> Health: ...

    def problems(self) -> list[str]:
        """What someone has to mend, although the link answers."""

    def close(self) -> None: ...
