"""Times as operators type them: on the gateway's own clock, unless they name a zone."""

import math
import re
import time
from datetime import datetime, timedelta, tzinfo

from chillwatch.core.errors import InputError

_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_SECONDS |= {"secs": 1, "mins": 60, "hrs": 3600}
_AMOUNT = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+) ?")
_DAYS_AHEAD = {"yesterday": -1, "today": 0, "tomorrow": 1}


def duration(text: str) -> float | None:
    """Seconds in 90m, 8h, 1h30m or '2 days'. None for anything else."""
    text = text.strip().casefold()
    if not text or _AMOUNT.sub("", text):
        return None
    total = 0.0
    for number, unit in _AMOUNT.findall(text):
        sizes = [size for name, size in _SECONDS.items() if name.startswith(unit)]
        if not sizes:
            return None
        total += float(number) * sizes[0]
    return total


def span(text: str) -> float | None:
    """Of a page or a report, for which 3m is three months. Nobody charts three minutes."""
    found = re.fullmatch(r"(\d{1,4}) ?(?:(m|mo|months?)|y|years?)", text.strip().casefold())
    return int(found[1]) * 31_557_600 / (12 if found[2] else 1) if found else duration(text)


def moment(text: str, option: str, *, whole_day: bool = False, zone: tzinfo | None = None) -> float:
    """Unix time. With `whole_day`, a bare date stands for its end. `zone` defaults to local."""
    word = text.strip().casefold()
    if word == "now":
        return time.time()
    today = datetime.now().astimezone().date()
    if re.fullmatch(r"\d\d:\d\d", word):
        word = f"today {word}"
    for name, days in _DAYS_AHEAD.items():
        word = word.replace(name, str(today + timedelta(days)))
    try:
        # Only with the year first is a date beyond doubt.
        parsed = datetime.fromisoformat(word.upper().replace("/", "-"))
        parsed = parsed.replace(tzinfo=parsed.tzinfo or zone)
        return (parsed + timedelta(whole_day and len(word) <= len("2027-03-31"))).timestamp()
    except (ValueError, OverflowError):
        raise InputError(
            f"{option}: {text!r} is not a time; write it like 2027-03-31 or '2027-03-31 18:00'"
        ) from None


def period(
    since: str | None, until: str | None, zone: tzinfo | None = None, *, months: bool = False
) -> tuple[float, float]:
    """A past period. Either end may also be an age, such as 14d."""

    def read(text: str, option: str) -> float:
        age = (span if months else duration)(text.removesuffix("ago"))
        if age is None:
            return moment(text, option, whole_day=option == "--until", zone=zone)
        return max(time.time() - age, 0.0)

    start = -math.inf if since is None else read(since, "--from")
    end = math.inf if until is None else read(until, "--until")
    if start >= end:
        raise InputError(f"--from {since} is not before --until {until}")
    return start, end
