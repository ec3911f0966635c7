"""When a chiller may have been faulty, and so must not be learned from.

A fault can push a chiller outside its baseline's range, where it gets no verdict. Faults do not
heal, so such hours are vouched for once it is healthy again with no alarm or service in between.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from chillwatch.core.records import AlarmEvent
from chillwatch.store.reader import read_alarms, read_log, read_statuses, unix_time

Period = tuple[float, float]

VOUCHING_ASSESSMENTS = 8  # healthy ones in a row, which is about two hours
_UNEXPLAINED = ("out_of_range", "suspect", "fault", "uncertain")
_SERVICES = ("note", "accept", "maintenance")


def alarmed(events: Iterable[AlarmEvent]) -> list[Period]:
    """When each fault or uncertainty alarm was active, unless it was marked as false."""
    periods: dict[str, Period] = {}
    for event in events:
        if event.mark == "false":
            periods.pop(event.alarm, None)
        elif event.kind != "data":
            wall = unix_time(event.time)
            raised, _ = periods.get(event.alarm, (wall, wall))
            periods[event.alarm] = raised, wall if event.state == "cleared" else math.inf
    return sorted(periods.values())


def doubtful(state_dir: Path, chiller: str) -> list[Period]:
    alarms = alarmed(read_alarms(state_dir, chiller))
    services = [unix_time(e.time) for e in read_log(state_dir, chiller) if e.kind in _SERVICES]
    spoilers = [*alarms, *zip(services, services, strict=True)]
    periods = [
        (start, end)
        for start, end, vouched in _spells_of_doubt(read_statuses(state_dir, chiller))
        if not vouched or any(first <= end and last >= start for first, last in spoilers)
    ]
    return sorted(periods + alarms)


def _spells_of_doubt(statuses: Iterable[tuple[float, str]]) -> Iterator[tuple[float, float, bool]]:
    """From the first odd status until health returns or, without vouching, learning restarts."""
    start, healthy = None, list[float]()
    for wall, status in statuses:
        if status in _UNEXPLAINED:
            start, healthy = wall if start is None else start, []
        elif start is not None and status in ("healthy", "learning"):
            healthy.append(wall)
            if status == "learning" or len(healthy) >= VOUCHING_ASSESSMENTS:
                yield start, healthy[0], status == "healthy"
                start = None
    if start is not None:
        yield start, math.inf, False


def without(period: Period, gaps: Sequence[Period]) -> list[Period]:
    """`gaps` are in order of their start."""
    (since, until), parts = period, []
    for start, end in gaps:
        if start < until and end > since:
            parts.append((since, start))
            since = end
    return [(start, end) for start, end in (*parts, (since, until)) if start < end]
