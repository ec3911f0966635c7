"""The options after a URL: whose alarms it gets, and in which units."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import get_args

from chillwatch.core.errors import suggestion
from chillwatch.notify.notices import WORST_SEVERITY, Kind, Notice

_KINDS: tuple[str, ...] = get_args(Kind)
_KEYS = ("chillers", "kinds", "min_severity", "units")
_HOW = "write options after the URL, as in: chillers=ch1,ch2 kinds=fault"
# A URL may hold a space, as in a sender's name, so its options begin only at a key.
_FIRST_OPTION = re.compile(r"\s+(?=[\w-]+\s*=)")


@dataclass(frozen=True)
class Audience:
    chillers: tuple[str, ...] = ()  # patterns; none for all
    kinds: tuple[str, ...] = _KINDS
    min_severity: int = 0
    units: str | None = None

    def wants(self, notice: Notice) -> bool:
        return (
            notice.kind in (None, *self.kinds)
            and notice.reached < self.min_severity <= notice.reach
            and (
                not (self.chillers and notice.chillers)
                or any(_matches(each, notice.chillers) for each in self.chillers)
            )
        )

    def strangers(self, chillers: Collection[str]) -> Iterator[str]:
        """What is wrong with each pattern that matches none of these gateway/chiller names."""
        ids = [name.partition("/")[2] for name in chillers]
        for pattern in self.chillers:
            if not _matches(pattern, chillers):
                yield f"no chiller matches {pattern!r}{suggestion(pattern, ids)}"


def _matches(pattern: str, chillers: Collection[str]) -> bool:
    whole = pattern if "/" in pattern else f"*/{pattern}"
    return any(fnmatchcase(name, whole) for name in chillers)


def split_line(line: str) -> tuple[str, Audience]:
    """A URL and its options. Raises ValueError, which never quotes the URL."""
    url, *rest = _FIRST_OPTION.split(line, maxsplit=1)
    if re.match(rf"({'|'.join(_KEYS)})\s*=", url):  # Apprise would pass over them
        raise ValueError(_HOW)
    options: dict[str, str] = {}
    for word in re.sub(r"\s*([=,])\s*", r"\1", "".join(rest).partition(" #")[0]).split():
        key, _, value = word.partition("=")
        if not (re.fullmatch(r"[\w-]+", key) and value.strip(",")):
            raise ValueError(_HOW)
        if key not in _KEYS:
            raise ValueError(f"unknown option {key!r}{suggestion(key, _KEYS)}")
        if key in options:
            raise ValueError(f"{key} is given twice; list its values with commas")
        options[key] = value
    chillers, kinds = (tuple(filter(None, options.get(key, "").split(","))) for key in _KEYS[:2])
    for kind in kinds:
        if kind not in _KINDS:
            raise ValueError(f"unknown kind {kind!r}{suggestion(kind, _KINDS)}")
    least = options.get("min_severity", "0")
    if not re.fullmatch(r"[0-9]{1,3}", least) or int(least) > WORST_SEVERITY:
        raise ValueError(f"min_severity must be a whole number from 0 to {WORST_SEVERITY}")
    if options.get("units", "si") not in ("si", "us"):
        raise ValueError("units must be si or us")
    return url, Audience(chillers, kinds or _KINDS, int(least), options.get("units"))
