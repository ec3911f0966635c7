"""The one table of what a chiller can be, and the words for each cause of an alarm."""

from typing import Literal, NamedTuple

from chillwatch.core.alarms.messages import fault_label
from chillwatch.core.alarms.unwatched import WHY
from chillwatch.core.intake.features import FEATURES, INDEX
from chillwatch.core.machine.signals import signal_named
from chillwatch.views.wording import capital, in_circuit, plain

NOT_POLLED = "not_polled"
# The tiles of the list. An unwatched chiller's fault would go unseen until someone acts.
Group = Literal["attention", "unwatched", "learning", "resting", "healthy"]


class Look(NamedTuple):
    label: str
    meaning: str  # reads on after "Not assessed:", where it is no verdict
    group: Group
    colour: str | None = None  # on a terminal


# Worst first. A chiller that nobody can see is worse than one that is known to be unassessed.
# fmt: off
LOOKS = {
    "fault": Look("Fault", "a fault has been named", "attention", "red"),
    "uncertain": Look("Changed, cause unclear", "no one fault explains it", "attention", "red"),
    "offline": Look("Gateway offline", "its gateway is not running", "unwatched", "magenta"),
    "unreadable": Look("Unreadable", "its gateway's records are damaged", "unwatched", "magenta"),
    "stale": Look("No news", "nothing has been heard of it lately", "unwatched", "magenta"),
    "unwatched": Look("Not checked", "it runs, and gets no verdict", "unwatched", "magenta"),
    "wasteful": Look("Excess power", "it takes more power than it did", "attention", "yellow"),
    "data": Look("Data alarm", "some readings cannot be trusted", "attention", "yellow"),
    "bad_data": Look("Bad data", "its readings could not be used", "unwatched", "yellow"),
    "check": Look("Worth a check", "a reading is odd for any chiller", "attention", "yellow"),
    "suspect": Look("Suspect", "something has moved, too briefly to alarm", "attention", "yellow"),
    "too_few_sensors": Look("Too few sensors", "it has too few sensors", "unwatched", "yellow"),
    "out_of_range": Look("Outside the baseline", "it ran outside its baseline's range", "resting"),
    NOT_POLLED: Look("Not polled", "it has not been polled yet", "unwatched"),
    "maintenance": Look("In maintenance", "it was in maintenance", "resting", "cyan"),
    "learning": Look("Learning", "its healthy baseline was still being learned", "learning"),
    "warming_up": Look("Gathering evidence", "it had not run steadily for long enough", "resting"),
    "unsteady": Look("Unsteady", "it was starting up or changing load", "resting"),
    "off": Look("Stopped", "it was stopped", "resting"),
    "healthy": Look("Healthy", "within its baseline", "healthy", "green"),
}
# fmt: on
_CONCERNS = {"unwatched": "unwatched", "baseline": "unwatched", "check": "check"}
_RANKS = {name: rank for rank, name in enumerate(LOOKS)}
_CAUSES = {
    "": "data alarm",
    "link": "not answering",
    "frozen": "frozen readings",
    "baseline": "no usable baseline",
    "state": "stored evidence lost",
    "judging": "chillwatch failing on its readings",
    "unwatched": "not checked",
    "check:offset": "a temperature sensor reading wrong",
    "check:approach": "an approach far too high",
    "check:cycling": "short cycling",
    "check:setpoint": "missing its setpoint",
}
_SURENESS = ((0.95, "almost certain"), (0.8, "very likely"), (0.5, "likely"), (0.0, "possible"))


def concern(kind: str, cause: str = "") -> str:
    """The row of the table that an alarm stands for."""
    if kind == "data":
        return _CONCERNS.get(cause.partition(":")[0], kind)
    return "uncertain" if kind == "uncertainty" else kind


def rank(name: str) -> int:
    return _RANKS[name]


def signal_label(name: str) -> str:
    try:
        return signal_named(name).label
    except ValueError:  # a later gateway may know more signals
        return plain(name.replace("_", " "))


def cause_label(cause: str, circuit: str | None = None, since: str = "") -> str:
    """In a technician's words, such as "Not answering since 14:05"."""
    kind, _, name = cause.partition(":")
    what = _CAUSES.get(cause) or _CAUSES.get(kind) or fault_label(plain(name or cause))
    if kind == "sensor":
        what = f"no usable {signal_label(name.rpartition('.')[2])} reading"
    elif kind == "change":
        what = f"a change of {FEATURES[INDEX[name]].label if name in INDEX else what}"
    why = f": {WHY[name][0]}" if kind == "unwatched" and name in WHY else ""
    return capital(in_circuit(what, circuit)) + f" since {since}" * bool(since) + why


def sureness(probability: float) -> str:
    return next(words for least, words in _SURENESS if probability >= least)
