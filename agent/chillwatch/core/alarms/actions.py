"""What an operator can tell a monitor. Times are Unix times."""

from msgspec import Struct

from chillwatch.core.records import Mark


class _Action(Struct, frozen=True, kw_only=True):
    by: str | None = None
    note: str | None = None


class Acknowledge(_Action, frozen=True, tag="acknowledge"):
    alarm: str


class Shelve(_Action, frozen=True, tag="shelve"):
    alarm: str
    until: float


class Unshelve(_Action, frozen=True, tag="unshelve"):
    cause: str
    circuit: str | None = None


class MarkAlarm(_Action, frozen=True, tag="mark"):
    alarm: str
    mark: Mark


class Note(_Action, frozen=True, tag="note"):
    time: float | None = None  # of the work, if not now


class Accept(_Action, frozen=True, tag="accept"):
    """Re-zero these signals, and go on watching the rest against the baseline."""

    signals: tuple[str, ...]
    force: bool = False  # even under a fault alarm that rests on one of them


class UndoAccept(_Action, frozen=True, tag="undo_accept"):
    signals: tuple[str, ...]


class Maintain(_Action, frozen=True, tag="maintain"):
    until: float | None  # None ends it


class Relearn(_Action, frozen=True, tag="relearn"):
    force: bool = False  # even while a fault or uncertainty alarm is active


Action = (
    Acknowledge | Shelve | Unshelve | MarkAlarm | Note | Accept | UndoAccept | Maintain | Relearn
)
