"""How chillers are run, from their hours alone. It is what could be gained, and never an alarm."""

from collections.abc import Iterable, Mapping

import numpy as np

from chillwatch.core.audit.hunting import hunting
from chillwatch.core.audit.loading import efficiency, low_delta_t, low_load
from chillwatch.core.audit.operation import LEAST_DAYS, Finding, Operation
from chillwatch.core.audit.plant import MOST_CHILLERS, Duty, shared_step, staging
from chillwatch.core.audit.readings import readings, twins
from chillwatch.core.audit.temperatures import chilled_water, condenser_water
from chillwatch.core.energy.use import period_of, rough, tell_rate

_OF_A_WEEK = (condenser_water, chilled_water, efficiency, low_delta_t, low_load, hunting, readings)


@np.errstate(all="ignore")
def findings_of(run: Operation) -> list[Finding]:
    kinds = _OF_A_WEEK if run.days >= LEAST_DAYS and run.scopes else ()
    return _ranked(finding for kind in (*kinds, twins) for finding in kind(run))


@np.errstate(all="ignore")
def plant_findings(duties: Mapping[str, Duty | None]) -> list[Finding]:
    """Of chillers by their names, which are taken to serve one load."""
    plant = {name: duty for name, duty in duties.items() if duty}
    several = 1 < len(plant) <= MOST_CHILLERS
    return _ranked([*staging(plant), *shared_step(plant)] if several else [])


def tell_gain(finding: Finding) -> str:
    if not finding.kwh_a_year:
        return ""
    share, _ = period_of(finding.year_basis)
    low, high = (rough(share * (each or 0)) for each in (finding.kwh_low, finding.kwh_high))
    return f"{tell_rate(finding, in_full=True)}, with a 90% interval of {low} to {high} kWh"


def _ranked(findings: Iterable[Finding]) -> list[Finding]:
    ranked = sorted(findings, key=lambda each: -(each.kwh_a_year or 0))
    for each in ranked:
        each.assumes *= bool(each.kwh_a_year)
        parts = {
            "It could gain about": tell_gain(each),
            "That assumes": each.assumes,
            "Try": each.advice,
            "Check first": each.limit,
        }
        each.message = " ".join([each.seen, *(f"{h} {t}." for h, t in parts.items() if t)])
    return ranked
