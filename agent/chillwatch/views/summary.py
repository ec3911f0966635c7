"""What `status` knows. Encoded, this is `status --json`."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, structs

from chillwatch.core.records import ActiveAlarm, Candidate, Severity
from chillwatch.site import Site
from chillwatch.store.reader import read_messages
from chillwatch.store.records import ChillerState, GatewayStatus

NOT_POLLED = "not_polled"


class AlarmSummary(ActiveAlarm, frozen=True):
    message: str | None = None


class ChillerSummary(Struct, frozen=True, kw_only=True):
    id: str
    status: str = NOT_POLLED
    time: str | None = None
    candidates: tuple[Candidate, ...] = ()
    uncertainty: float | None = None
    severity: Severity | None = None
    alarms: tuple[AlarmSummary, ...]
    lacking: tuple[str, ...]
    baseline: str | None
    learning: float | None = None
    learned_range: str | None
    running_hours: float
    outside_hours: float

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


class Summary(GatewayStatus, frozen=True, kw_only=True):
    gateway: str
    broker: str
    connected: bool
    alarm_backlog: int
    waiting_requests: int
    links: dict[str, Any]
    chillers: tuple[ChillerSummary, ...]


def summarise(site: Site, names: Sequence[str]) -> Summary:
    states, snapshot = site.chillers(names), site.overview.snapshot
    active = {alarm.alarm for state in states for alarm in state.alarms}
    messages = read_messages(site.state_dir, active)
    return Summary(
        **structs.asdict(snapshot.status),
        gateway=snapshot.gateway,
        broker=snapshot.broker,
        connected=snapshot.connected,
        alarm_backlog=snapshot.alarm_backlog,
        waiting_requests=site.overview.open_requests,
        links=snapshot.links,
        chillers=tuple(summarise_chiller(state, messages) for state in states),
    )


def summarise_chiller(state: ChillerState, messages: dict[str, str]) -> ChillerSummary:
    keys = ("status", "time", "candidates", "uncertainty", "severity", "learning")
    return ChillerSummary(
        **({key: getattr(state.assessment, key) for key in keys} if state.assessment else {}),
        id=state.id,
        alarms=tuple(
            AlarmSummary(**structs.asdict(alarm), message=messages.get(alarm.alarm))
            for alarm in state.alarms
        ),
        lacking=state.machine.lacking,
        baseline=state.baseline,
        learned_range=state.learned_range,
        running_hours=round(state.running_seconds / 3600, 2),
        outside_hours=round(state.outside_seconds / 3600, 2),
    )
