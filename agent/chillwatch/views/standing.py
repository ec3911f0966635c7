"""One chiller in a line, and the order of such lines: for `status`, `watch`, report and page."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from chillwatch.core.records import AlarmKind
from chillwatch.views.statuses import LOOKS, NOT_POLLED, concern, rank
from chillwatch.views.times import shown
from chillwatch.views.wording import DAY, in_circuit, percent, plain

Link = Literal["online", "stale", "offline", "unreadable"]
Time = Annotated[datetime, Meta(tz=True)]
FRESH_SECONDS = 7 * DAY  # an alarm's probability is not quoted for longer
LEAST_PROBABILITY = 0.005  # anything less would be shown as 0%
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

    def describe(self) -> str:
        what = self.fault or f"{self.kind} alarm"
        if self.kind == "data" and self.cause:
            what += f" ({self.cause})"
        mark = " (shelved)" if self.shelved_until else " (acked)" if self.acknowledged else ""
        return in_circuit(plain(what), self.circuit) + mark


class _Shelf(Struct):
    cause: str
    until: Time
    circuit: str | None = None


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
    muted_until: Time | None = None
    needs_altitude: bool = False

    @classmethod
    def of(cls, assessment: object) -> "Seen | None":
        """From anything with an assessment's fields."""
        return msgspec.convert(assessment, cls, from_attributes=True) if assessment else None

    @property
    def fault_alarms(self) -> set[str]:
        return {each.alarm for each in self.alarms if each.kind == "fault"}

    @property
    def likeliest(self) -> list[_Candidate]:
        """Under an alarm the candidates are the alarm's own, and as old."""
        faults = [each.fault for each in self.candidates[:1]]
        owners = [each for each in self.alarms if each.fault in faults] or self.alarms
        since = [each.since for each in owners if each.kind != "data" and each.since]
        if since and (self.time - max(since)).total_seconds() > FRESH_SECONDS:
            return []
        return [each for each in self.candidates[:3] if each.probability > LEAST_PROBABILITY]

    def remarks(self) -> Iterator[str]:
        """Whatever keeps an alarm from being raised or heard."""
        if self.maintenance_until:
            yield f"in maintenance until {shown(self.maintenance_until.timestamp())}"
        for shelf in self.shelves:
            cause = in_circuit(plain(shelf.cause), shelf.circuit)
            yield f"{cause} shelved until {shown(shelf.until.timestamp())}"
        for mark in self.marks:
            cause = in_circuit(plain(mark.cause), mark.circuit)
            yield f"{cause} marked as false, so not raised until {shown(mark.until.timestamp())}"
        if self.muted_until:
            yield (
                "an alarm cleared lately, so a second change with no clear cause is not raised "
                f"until {shown(self.muted_until.timestamp())}"
            )
        if self.needs_altitude:
            yield NEEDS_ALTITUDE
        if self.unlearned:
            yield f"not yet learned, so not watched: {plain(', '.join(self.unlearned))}"
        if self.accepted:
            yield f"re-zeroed: {plain(', '.join(self.accepted))}, until undone or a new baseline"


class Standing(Struct):
    """Encoded, this is a chiller in `watch --json`."""

    gateway: str
    chiller: str
    link: Link  # unless "online", the rest is only what was last heard
    age: float | None  # seconds
    status: str
    worst: str  # the alarm, link or status that sets its place: a key of LOOKS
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
    def place(self) -> tuple[int, float, int, bool, str, str]:
        """By what needs attention, then by what it costs."""
        severity = self.severity[0] if self.severity else 100  # unknown may be the worst of all
        waste = self.kwh_a_year or 0.0
        return rank(self.worst), -waste, -severity, not self.unattended, self.gateway, self.chiller

    @property
    def news(self) -> list[str]:
        """Its alarms and its likeliest faults, each told once."""
        note = self.note if self.link == "online" else f"was {self.status}"
        return [*(each for each in self.alarms if not note.startswith(each)), *filter(None, [note])]

    def worsen(self, worst: str) -> None:
        self.worst = min(self.worst, worst, key=rank)
        if LOOKS[worst].blind:
            self.unwatched = min(self.unwatched or worst, worst, key=rank)


def standing(
    gateway: str, chiller: str, seen: Seen | None, link: Link = "online", age: float | None = None
) -> Standing:
    names = plain(gateway, 64), plain(chiller, 64)
    if seen is None:
        status, worst = (NOT_POLLED, NOT_POLLED) if link == "online" else ("unknown", link)
        return Standing(*names, link, age, status, worst, unwatched=worst)
    status, severity = plain(seen.status, 20), seen.severity
    note = ", ".join(f"{plain(each.fault)} {percent(each.probability)}" for each in seen.likeliest)
    row = Standing(
        *names,
        link,
        age,
        status,
        "healthy",
        tuple(map(round, (severity.mean, severity.low, severity.high))) if severity else None,
        tuple(alarm.describe() for alarm in seen.alarms),
        any(not (alarm.acknowledged or alarm.shelved_until) for alarm in seen.alarms),
        note if seen.learning is None else f"baseline {seen.learning:.0%} learned",
        name=seen.name and plain(seen.name),
        circuits={plain(name): plain(each, 20) for name, each in seen.circuits.items()},
        remarks=tuple(seen.remarks()),
    )
    row.worsen(status if status in LOOKS else "unreadable")
    for alarm in seen.alarms:
        row.worsen(concern(alarm.kind, alarm.cause))
    if link != "online":
        row.worsen(link)
    energy = seen.energy or _Energy()
    if energy.wasteful:
        row.worsen("wasteful")
    # A gateway of an earlier release has only its alarms', which may count the same waste twice.
    wastes = (alarm.waste for alarm in seen.alarms if alarm.waste)
    if waste := energy.waste or max(wastes, key=lambda each: each.kwh_a_year, default=None):
        row.kwh_a_year, row.cost_a_year = waste.kwh_a_year, waste.cost_a_year
        row.year_basis = waste.year_basis
        row.currency = waste.currency and plain(waste.currency, 16)
    return row
