"""What a visitor has chosen. Every link carries it on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from urllib.parse import quote, urlencode

from chillwatch.core.errors import InputError
from chillwatch.typed_times import moment, period, span
from chillwatch.views.plant import TILES
from chillwatch.views.times import LOCAL
from chillwatch.views.wording import DAY, listed, plain

PERIODS = ("24h", "7d", "30d", "90d", "365d", "all")
_ALLOWED = {"units": ("si", "us"), "sort": ("name",), "show": tuple(TILES)}


@dataclass(frozen=True)
class Choice:
    path: str = "/"
    units: str = "si"
    period: str = "30d"
    since: str = ""
    until: str = ""
    sort: str = ""
    show: str = ""

    @classmethod
    def of(cls, path: str, asked: Mapping[str, str]) -> tuple["Choice", str | None]:
        """With all that was right of it, and what was wrong."""
        choice, mistake = cls(path), None
        for key in (*_ALLOWED, "period", "from", "until"):
            if not (text := asked.get(key, "").strip()):
                continue
            field, value = key.replace("from", "since"), text.lower() if key in _ALLOWED else text
            try:
                if value not in _ALLOWED.get(key, [value]):
                    right = listed(_ALLOWED[key], "or")
                    raise InputError(f"{key}: {plain(text, 40)!r} is not known; it can be {right}")
                (changed := replace(choice, **{field: value})).span(0)
                choice = changed
            except InputError as error:
                mistake = mistake or plain(str(error).replace("--", ""))
        return choice, mistake

    @property
    def dated(self) -> bool:
        return bool(self.since or self.until)

    @property
    def query(self) -> dict[str, str]:
        own = {"units": self.units, "period": self.period, "from": self.since, "until": self.until}
        return {k: v for k, v in (own | {"sort": self.sort, "show": self.show}).items() if v}

    def link(self, path: str | None = None, **changes: str) -> str:
        """Choosing a period ends a choice of dates."""
        undated = {"since": "", "until": ""} if "period" in changes else {}
        query = replace(self, **undated | changes).query
        return f"{quote(path or self.path)}?{urlencode(query)}"

    def span(self, last_news: float) -> tuple[float, float]:
        """Raises InputError. A period ends at the last news, so that it is never empty."""
        if self.dated:
            return period(self.since or None, self.until or None, months=True)
        seconds = math.inf if self.period == "all" else span(self.period)
        if not seconds:
            raise InputError(
                f"period: {plain(self.period, 40)!r} is not a length of time; write it like "
                f"{listed(['3m for three months', *PERIODS], 'or')}"
            )
        since = max(last_news - seconds, 0)
        if since and seconds > DAY:  # whole days, as energy is counted in them
            since = moment(LOCAL.date(since), "period", whole_day=True)
        return since, math.inf
