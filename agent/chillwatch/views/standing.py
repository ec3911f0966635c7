"""A chiller's one state and one cost: for `status`, `watch`, the pages, report and digest."""

import math
import re
import time
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from chillwatch.core.alarms.messages import fault_label
from chillwatch.core.baseline.following import LEARN_SECONDS
from chillwatch.core.records import AlarmKind
from chillwatch.views.statuses import (
    LOOKS,
    NOT_POLLED,
    Group,
    cause_label,
    concern,
    rank,
    signal_label,
    sureness,
)
from chillwatch.views.times import LOCAL, Calendar
from chillwatch.views.wording import DAY, capital, counted, listed, plain

Link = Literal["online", "stale", "offline", "unreadable"]
Time = Annotated[datetime, Meta(tz=True)]
STALE_SECONDS = 180.0  # three missed heartbeats
WORTH_NAMING = 0.1  # a probability
NEEDS_ALTITUDE = (
    "set altitude, in metres: until then gauge pressures show only changes of the approaches"
)

_Share = Annotated[float, Meta(ge=0, le=1)]
_Points = Annotated[float, Meta(ge=0, le=100)]
_Amount = Annotated[float, Meta(ge=-1e15, le=1e15)]


# Only the keys that are shown, and names as plain text: a later gateway may know more of both.
class Payload(Struct, kw_only=True):
    schema: Literal[1]
    time: Time | None = None


class _Candidate(Struct):
    fault: str
    probability: _Share


class _Severity(Struct):
    mean: _Points
    low: _Points
    high: _Points


class _Waste(Struct):
    kwh_a_year: _Amount
    cost_a_year: _Amount | None = None
    currency: str | None = None
    year_basis: str | None = None


class _Energy(Struct):
    wasteful: bool = False
    waste: _Waste | None = None


class _Alarm(Struct):
    alarm: str
    kind: AlarmKind
    fault: str | None = None
    since: Time | None = None
    acknowledged: bool = False
    shelved_until: str | None = None
    circuit: str | None = None
    cause: str = ""
    waste: _Waste | None = None
    by: str | None = None


class _Shelf(Struct):
    cause: str
    until: Time
    circuit: str | None = None
    by: str | None = None


class Seen(Payload, kw_only=True):
    """An assessment, from whichever gateway."""

    time: Time
    status: str
    candidates: tuple[_Candidate, ...] = ()
    severity: _Severity | None = None
    alarms: tuple[_Alarm, ...] = ()
    learning: _Share | None = None
    name: str | None = None
    circuits: dict[str, str] = {}
    shelves: tuple[_Shelf, ...] = ()
    maintenance_until: Time | None = None
    unlearned: tuple[str, ...] = ()
    accepted: tuple[str, ...] = ()
    energy: _Energy | None = None
    marks: tuple[_Shelf, ...] = ()
    maintenance_by: str | None = None
    muted_until: Time | None = None
    needs_altitude: bool = False

    @classmethod
    def of(cls, assessment: object) -> "Seen | None":
        """From anything with an assessment's fields."""
        return msgspec.convert(assessment, cls, from_attributes=True) if assessment else None

    @property
    def fault_alarms(self) -> set[str]:
        return {each.alarm for each in self.alarms if each.kind == "fault"}

    def tell_alarms(self, calendar: Calendar) -> Iterator[str]:
        chances = {each.fault: each.probability for each in self.candidates}
        for alarm in sorted(self.alarms, key=lambda each: rank(concern(each.kind, each.cause))):
            since = calendar.lately(alarm.since.timestamp()) if alarm.since else ""
            unknown = "an unexplained change" * (alarm.kind == "uncertainty")
            told = cause_label(alarm.fault or alarm.cause or unknown, alarm.circuit, since)
            told += f": {sureness(chances[alarm.fault])}" if alarm.fault in chances else ""
            done = "shelved" if alarm.shelved_until else "acknowledged" * alarm.acknowledged
            yield told + f" ({done}{by(alarm.by)})" * bool(done)

    def note(self) -> str:
        """How far its learning has come, or else what an unnamed change may be."""
        if self.learning is not None and self.status != "too_few_sensors":
            days = max(math.ceil((1 - self.learning) * LEARN_SECONDS / DAY), 1)
            return (
                f"Its baseline is {self.learning:.0%} learned, and it must run to learn. Verdicts "
                f"begin in about {counted(days, 'day')} if it does"
            )
        named = {each.fault for each in self.alarms}
        worthy = (each.fault for each in self.candidates[:3] if each.probability > WORTH_NAMING)
        guesses = listed([fault_label(plain(each)) for each in worthy if each not in named], "or")
        return f"It may {'also ' * any(named)}be {guesses}" * bool(guesses)

    def remarks(self, calendar: Calendar) -> Iterator[str]:
        """Whatever keeps an alarm from being raised or heard."""

        def until(end: datetime) -> str:
            return f"until {calendar.when(end.timestamp())}"

        if self.maintenance_until:
            yield f"Put in maintenance{by(self.maintenance_by)} {until(self.maintenance_until)}"
        for done, shelves in (("shelved", self.shelves), ("marked as false", self.marks)):
            for shelf in shelves:
                cause = cause_label(shelf.cause, shelf.circuit)
                yield f"{cause}: {done}{by(shelf.by)}, so not raised {until(shelf.until)}"
        if self.muted_until:
            yield (
                "An alarm cleared lately, so a second change with no clear cause is not raised "
                + until(self.muted_until)
            )
        if self.needs_altitude:
            yield capital(NEEDS_ALTITUDE)
        if names := listed([signal_label(each) for each in self.unlearned]):
            yield f"Not yet learned, so not watched: {names}"
        if names := listed([signal_label(each) for each in self.accepted]):
            yield f"Re-zeroed: {names}, until undone or a new baseline"


class Standing(Struct):
    """Encoded, this is a chiller in `watch --json`."""

    gateway: str
    chiller: str
    link: Link  # unless "online", the rest is only what was last heard
    age: float | None  # seconds
    status: str
    worst: str  # its state: the alarm, link or status that counts most, as a key of LOOKS
    severity: tuple[int, ...] | None = None  # mean, low, high
    alarms: tuple[str, ...] = ()
    unattended: bool = False  # an alarm is neither acknowledged nor shelved
    note: str = ""
    name: str | None = None
    unwatched: str | None = None  # why a fault would go unseen: a key of LOOKS
    circuits: dict[str, str] = {}
    remarks: tuple[str, ...] = ()
    kwh_a_year: float | None = None  # of waste
    cost_a_year: float | None = None
    currency: str | None = None
    year_basis: str | None = None

    @property
    def title(self) -> str:
        return self.name or self.chiller

    @property
    def state(self) -> str:
        return LOOKS[self.worst].label

    @property
    def group(self) -> Group:
        troubled = self.worst in ("fault", "uncertain", "wasteful")
        return "unwatched" if self.unwatched and not troubled else LOOKS[self.worst].group

    @property
    def by_name(self) -> list[tuple[str, int]]:
        """ch2 comes before ch10."""
        parts = re.findall(r"(\D*)(\d{0,9})", f"{self.title} {self.gateway}".casefold())
        return [(words, int(number or -1)) for words, number in parts]

    @property
    def place(self) -> tuple[object, ...]:
        """By what it wastes, and then by what needs attention."""
        severity = self.severity[0] if self.severity else 100  # unknown may be the worst of all
        waste = -(self.kwh_a_year or 0.0), -(self.cost_a_year or 0.0)
        return waste, rank(self.worst), -severity, not self.unattended, self.by_name

    @property
    def news(self) -> list[str]:
        """Why it is in that state."""
        told = [*self.alarms, *filter(None, [self.note])]
        if self.link != "online" and self.status in LOOKS:
            since = f" since {LOCAL.lately(time.time() - self.age)}" if self.age else ""
            last = f"; last state: {LOOKS[self.status].label.lower()}" * (
                not (self.alarms or self.kwh_a_year)
            )
            return [f"No news{since}{last}", *told]
        plain_enough = self.worst in ("healthy", "off", "maintenance")
        return told or [capital(LOOKS[self.worst].meaning)] * (not plain_enough)

    def worsen(self, worst: str) -> None:
        self.worst = min(self.worst, worst, key=rank)
        if LOOKS[worst].group == "unwatched":
            self.unwatched = min(self.unwatched or worst, worst, key=rank)


def by(who: str | None) -> str:
    return f" by {plain(who, 60)}" if who else ""


def stale_after(poll_interval: float | None) -> float:
    return max(STALE_SECONDS, 3 * (poll_interval or 0))


def standing(
    gateway: str,
    chiller: str,
    seen: Seen | None,
    link: Link = "online",
    age: float | None = None,
    calendar: Calendar = LOCAL,
) -> Standing:
    names = plain(gateway, 64), plain(chiller, 100)
    if seen is None:
        status, worst = (NOT_POLLED, NOT_POLLED) if link == "online" else ("unknown", link)
        return Standing(*names, link, age, status, worst, unwatched=worst)
    status, severity = plain(seen.status, 20), seen.severity
    row = Standing(
        *names,
        link,
        age,
        status,
        "healthy",
        tuple(map(round, (severity.mean, severity.low, severity.high))) if severity else None,
        tuple(seen.tell_alarms(calendar)),
        any(not (alarm.acknowledged or alarm.shelved_until) for alarm in seen.alarms),
        seen.note(),
        name=seen.name and plain(seen.name),
        circuits={plain(name): plain(each, 20) for name, each in seen.circuits.items()},
        remarks=tuple(seen.remarks(calendar)),
    )
    energy = seen.energy or _Energy()
    learning = seen.learning is not None and status in ("off", "unsteady")
    states = ["learning" if learning else status if status in LOOKS else "unreadable"]
    states += [concern(alarm.kind, alarm.cause) for alarm in seen.alarms]
    for state in states + [link] * (link != "online") + ["wasteful"] * energy.wasteful:
        row.worsen(state)
    # A gateway of an earlier release has only its alarms', which may count the same waste twice.
    wastes = (alarm.waste for alarm in seen.alarms if alarm.waste)
    if waste := energy.waste or max(wastes, key=lambda each: each.kwh_a_year, default=None):
        row.kwh_a_year, row.cost_a_year = waste.kwh_a_year, waste.cost_a_year
        row.year_basis = waste.year_basis
        row.currency = waste.currency and plain(waste.currency, 16)
    return row


def standing_now(
    gateway: str,
    chiller: str,
    assessment: object,
    running: bool,
    stale_seconds: float,
    now: float | None = None,
) -> Standing:
    """By this computer's clock."""
    seen = Seen.of(assessment)
    age = (now or time.time()) - seen.time.timestamp() if seen else None
    link: Link = "stale" if (age or 0) > stale_seconds else "online"
    return standing(gateway, chiller, seen, link if running else "offline", age)
