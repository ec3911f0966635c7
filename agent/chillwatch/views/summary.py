"""What `status` knows. Encoded, this is `status --json`."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, structs

from chillwatch.core.alarms.messages import sentence
from chillwatch.core.records import ActiveAlarm, AlarmEvent, Assessment, Day, Severity, Tariff
from chillwatch.site import Site
from chillwatch.store.history import Past
from chillwatch.store.reader import read_days, read_log
from chillwatch.store.records import ChillerState, GatewayStatus
from chillwatch.store.schema import visit
from chillwatch.views.energy import Noted, noted, recent_from, summed
from chillwatch.views.statuses import NOT_POLLED
from chillwatch.views.times import LOCAL, shown
from chillwatch.views.wording import counted


class AlarmSummary(ActiveAlarm, frozen=True):
    message: str | None = None
    severity: Severity | None = None


class ChillerSummary(Assessment, frozen=True, kw_only=True):
    """Before a first poll, it has no time and a status of its own."""

    time: str | None = None  # type: ignore[assignment]
    status: str = NOT_POLLED  # type: ignore[assignment]
    alarms: tuple[AlarmSummary, ...]
    id: str
    capacity: float | None
    lacking: tuple[str, ...]
    baseline: str | None
    learned_range: str | None
    running_hours: float
    outside_hours: float
    recent: Day | None = None  # the total of RECENT_DAYS
    wasteful: bool = False
    last_note: Noted | None = None

    @property
    def outside_share(self) -> float:
        return self.outside_hours / self.running_hours if self.running_hours else 0.0

    @property
    def outside(self) -> str:
        if not self.running_hours:
            return "no steady running against it yet"
        return (
            f"{self.outside_hours:,.1f} of {self.running_hours:,.1f} steady hours "
            f"({self.outside_share:.0%}) were outside its range"
        )

    @property
    def progress(self) -> str:
        covered = f"covered {self.learned_range}" if self.learned_range else "no steady running yet"
        return f"{self.learning or 0:.0%}; {covered}"


class Waiting(Struct, frozen=True):
    """What `notify` owes one recipient."""

    url: str  # its line and scheme, never its secrets
    notices: int = 0
    since: str | None = None
    why: str | None = None
    last_sent: str | None = None
    dropped: int = 0

    @property
    def told(self) -> str:
        waiting = f"{counted(self.notices, 'notice')} waiting" if self.notices else ""
        since = f" since {shown(self.since)}" if self.since else ""
        dropped = f"{self.dropped:,} dropped for want of room" if self.dropped else ""
        parts = "; ".join(filter(None, (waiting + since, self.why, dropped)))
        return f"{self.url}: {parts or 'nothing waiting'}"


class Summary(GatewayStatus, frozen=True, kw_only=True):
    gateway: str
    broker: str
    connected: bool
    alarm_backlog: int
    waiting_requests: int
    links: dict[str, Any]
    tariff: Tariff | None
    chillers: tuple[ChillerSummary, ...]
    notify: tuple[Waiting, ...]


def summarise(site: Site, states: Sequence[ChillerState], notify: tuple[Waiting, ...]) -> Summary:
    snapshot = site.overview.snapshot
    return Summary(
        **structs.asdict(snapshot.status),
        gateway=snapshot.gateway,
        broker=snapshot.broker,
        connected=snapshot.connected,
        alarm_backlog=snapshot.alarm_backlog,
        waiting_requests=site.overview.open_requests,
        links=snapshot.links,
        tariff=snapshot.tariff,
        chillers=tuple(_with_its_past(site, state) for state in states),
        notify=notify,
    )


def summarise_chiller(state: ChillerState) -> ChillerSummary:
    unknown = dict.fromkeys(("uncertainty", "severity", "learning")) | {"candidates": ()}
    assessed: dict[str, Any] = structs.asdict(state.assessment) if state.assessment else unknown
    own: dict[str, Any] = {
        "id": state.id,
        "name": state.machine.name,
        "capacity": state.machine.capacity,
        "alarms": tuple(AlarmSummary(**structs.asdict(alarm)) for alarm in state.alarms),
        "lacking": state.machine.lacking,
        "baseline": state.baseline,
        "learned_range": state.learned_range,
        "running_hours": round(state.running_seconds / 3600, 2),
        "outside_hours": round(state.outside_seconds / 3600, 2),
    }
    return ChillerSummary(**assessed | own)


def _told(event: AlarmEvent, alarm: ActiveAlarm) -> str:
    """With the cost that it has now. An event of the first release has only its message."""
    return sentence(event, alarm.waste) if event.summary and event.waste else event.message


def _with_its_past(site: Site, state: ChillerState) -> ChillerSummary:
    place, summary = site.state_dir, summarise_chiller(state)
    with visit(place) as database:
        past = Past(database, state.id)
        alarms = tuple(
            structs.replace(alarm, message=_told(event, alarm), severity=event.severity)
            if (event := past.last_event(alarm.alarm))
            else alarm
            for alarm in summary.alarms
        )
        note = past.last_note()
    days = read_days(place, state.id, recent_from(summary.time)) if summary.time else []
    last_note = None
    if note:
        log, every = read_log(place, state.id), read_days(place, state.id)
        tariff = site.overview.snapshot.tariff
        last_note = noted(log, every, state.machine, tariff, LOCAL)[note]
    return structs.replace(
        summary,
        alarms=alarms,
        recent=summed(days),
        wasteful=bool(summary.energy and summary.energy.wasteful),
        last_note=last_note,
    )
