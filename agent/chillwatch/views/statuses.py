"""The one table of what a chiller can be: its statuses, its alarms and how it is heard from."""

from typing import NamedTuple

NOT_POLLED = "not_polled"


class Look(NamedTuple):
    label: str
    meaning: str  # reads on after "Not assessed:", where it is no verdict
    colour: str | None = None  # on a terminal
    blind: bool = False  # a fault would go unseen until someone acts


# Worst first. A chiller that nobody can see is worse than one that is known to be unassessed.
LOOKS = {
    "fault": Look("Fault", "a fault has been named", "red"),
    "uncertain": Look("Changed, cause unclear", "no one fault explains its change", "red"),
    "offline": Look("Gateway offline", "its gateway is not running", "magenta", True),
    "unreadable": Look("Unreadable", "its gateway's messages cannot be read", "magenta", True),
    "stale": Look("No news", "nothing has been heard of it lately", "magenta", True),
    "unwatched": Look("Unwatched", "it runs, and gets no verdict", "magenta", True),
    "data": Look("Data alarm", "some readings cannot be trusted", "yellow"),
    "bad_data": Look("Bad data", "its readings could not be used", "yellow", True),
    "wasteful": Look("Excess power", "it takes more power than when it was healthy", "yellow"),
    "check": Look("Worth a check", "a reading is odd for any chiller", "yellow"),
    "suspect": Look("Suspect", "something has moved, not yet for long enough to alarm", "yellow"),
    "too_few_sensors": Look("Too few sensors", "it has too few sensors", "yellow", True),
    "out_of_range": Look("Outside the baseline", "it ran outside its baseline's range", "yellow"),
    NOT_POLLED: Look("Not polled", "it has not been polled yet", None, True),
    "maintenance": Look("In maintenance", "it was in maintenance", "cyan"),
    "learning": Look("Learning", "its healthy baseline was still being learned"),
    "unassessed": Look("Not assessed", "it has had no verdict lately"),
    "warming_up": Look("Gathering evidence", "it had not yet run steadily for long enough"),
    "unsteady": Look("Unsteady", "it was starting up or changing load"),
    "off": Look("Stopped", "it was stopped"),
    "healthy": Look("Healthy", "within its baseline", "green"),
}
_CAUSES = {"unwatched": "unwatched", "baseline": "unwatched", "check": "check"}
_RANKS = {name: rank for rank, name in enumerate(LOOKS)}


def concern(kind: str, cause: str = "") -> str:
    """The row of the table that an alarm stands for."""
    if kind == "data":
        return _CAUSES.get(cause.partition(":")[0], kind)
    return "uncertain" if kind == "uncertainty" else kind


def rank(name: str) -> int:
    return _RANKS.get(name, len(_RANKS))
