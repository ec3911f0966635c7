"""Chillers' findings, from a log's hours or a gateway's."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import NamedTuple

from chillwatch.core.audit.findings import findings_of, plant_findings
from chillwatch.core.audit.hours import columns_of
from chillwatch.core.audit.operation import LEAST_DAYS, Finding, Operation
from chillwatch.core.audit.plant import MOST_CHILLERS, Duty, duty_of
from chillwatch.core.baseline.slots import rows_of
from chillwatch.core.energy.use import YEAR_DAYS
from chillwatch.core.machine.description import Machine
from chillwatch.core.records import Tariff
from chillwatch.core.table import Table
from chillwatch.store.reader import Overview, read_hours, unix_time
from chillwatch.store.records import ChillerState
from chillwatch.views.wording import DAY, HOUR, counted


class Audit(NamedTuple):
    findings: Sequence[Finding] = ()
    days: int = 0
    duty: Duty | None = None

    @property
    def basis(self) -> str:
        if self.days < LEAST_DAYS:
            return f"Findings need {LEAST_DAYS} days of readings; there are {self.days} so far."
        return (
            f"From {counted(self.days, 'day')} of readings, with no baseline. Findings are not "
            "alarms. Their gains overlap, so do not add them up, nor to waste or savings."
        )


def worth_acting_on(findings: Iterable[Finding]) -> list[Finding]:
    """Without those that only say how it is, such as a good efficiency."""
    faults = ("readings", "hunting", "low_delta_t", "staging", "low_load")
    return [each for each in findings if each.kwh_a_year or each.kind in faults]


def audit(
    machine: Machine,
    hours: Iterable[Table],
    zone: tzinfo | None,
    tariff: Tariff | None,
    since: float = -math.inf,
) -> Audit:
    every = columns_of(hours)
    if len(every.absent) and every["hour"][0] < since // HOUR:
        every = rows_of(every, every["hour"] >= since // HOUR)
    run = Operation(machine, every, zone, tariff)
    return Audit(findings_of(run), run.days, duty_of(run))


def stored_audit(
    place: Path, state: ChillerState, tariff: Tariff | None, until: float = math.inf
) -> Audit:
    """Of the year that ends at that time, or at its last news."""
    end = min(unix_time(state.assessment.time) if state.assessment else 0, until)
    hours = read_hours(place, state.id, end - YEAR_DAYS * DAY, end)
    return audit(state.machine, hours, None, tariff)


def gateway_audits(place: Path, overview: Overview) -> tuple[dict[str, Audit], list[Finding]]:
    """Each chiller's, and the findings of them all together."""
    audits, duties = {}, {}
    of = partial(stored_audit, place, tariff=overview.snapshot.tariff)
    with ThreadPoolExecutor(2) as pool:  # one reads while the other works
        for state, found in zip(overview.chillers, pool.map(of, overview.chillers), strict=True):
            audits[state.id] = found._replace(duty=None)
            if len(overview.chillers) <= MOST_CHILLERS:
                duties[state.machine.name or state.id] = found.duty
    return audits, plant_findings(duties)
