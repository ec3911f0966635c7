"""Sentences that were stored for a log or a terminal, as a page tells them."""

import re

from chillwatch.views.statuses import cause_label, signal_label
from chillwatch.views.times import LOCAL, Calendar
from chillwatch.views.units import Units

_INTERNAL = re.compile(
    r"(?P<command>`[^`]*`)"
    r"|(?P<time>\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z)"
    r"|(?P<errno>\[Errno -?\d+\] )"
    r"|(?<![^\s('])(?P<path>/[^\s:;,]+/[^\s:;,]*(?<!\.))"
    r"|(?P<id>\b(?:[Aa]larm|[Bb]aseline)) [0-9a-f]{12}\b"
    r"|(?P<cause>\b(?:sensor|change|check|unwatched):[\w.]*\w)"
    r"|(?P<name>\b(?:\w{1,32}\.)?[a-z]+(?:_[a-z0-9]+)+)"
)


def retold(text: str, units: Units, calendar: Calendar = LOCAL) -> str:
    def plainly(found: re.Match[str]) -> str:
        word = found[found.lastgroup or 0]
        match found.lastgroup:
            case "time":
                return calendar.when(word)
            case "errno":
                return ""
            case "path":
                return "the database" if word.endswith(".db") else "a file"
            case "id":
                return f"{'T' if word.istitle() else 't'}he {word.lower()}"
            case "cause":
                return f'"{cause_label(word)}"'
        return signal_label(word) if found["name"] else word

    return units.say(_INTERNAL.sub(plainly, text))
