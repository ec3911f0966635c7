"""Times as people read them: on the gateway's own clock, or a log's."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo


def shown(when: float | str) -> str:
    """Unix time or RFC 3339, as local time to the minute."""
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(_wall(when)))


@dataclass(frozen=True)
class Calendar:
    """Times on a page."""

    zone: tzinfo | None = None  # None for this computer's
    elapsed: bool = False  # a log that counts time from its own start, and has no dates

    def moment(self, when: float | str) -> datetime:
        return datetime.fromtimestamp(_wall(when), UTC).astimezone(self.zone)

    def wall(self, face: datetime) -> float:
        """When the clock shows this."""
        return face.replace(tzinfo=self.zone).timestamp()

    def date(self, when: float | str) -> str:
        return self.moment(when).date().isoformat()

    def when(self, when: float | str, *, clock: bool = True) -> str:
        if self.elapsed:
            return f"hour {_wall(when) / 3600:.1f}"
        moment = self.moment(when)
        return f"{moment.day} {moment:%b %Y}" + f", {moment:%H:%M}" * clock

    def lately(self, when: float | str) -> str:
        """Today's times need no date."""
        today = self.date(when) == self.date(time.time())
        return f"{self.moment(when):%H:%M}" if today else self.when(when)


LOCAL = Calendar()


def _wall(when: float | str) -> float:
    return datetime.fromisoformat(when).timestamp() if isinstance(when, str) else when
