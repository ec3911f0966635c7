"""Findings that take several chillers: their staging, and a step that they all share."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from chillwatch.core.audit.loading import full_load
from chillwatch.core.audit.operation import LEAST_DAYS, Bill, Finding, Operation
from chillwatch.core.audit.readings import misread
from chillwatch.core.audit.surface import LEAST_HOURS, Estimate, PowerSurface
from chillwatch.core.series import DAY, Flags, Floats

MOST_CHILLERS = 40  # more are not one plant
_FULLEST = 0.8  # that the chillers which stay on are loaded to
_LEAST_SHARE = 0.05  # of the plant's running hours
_LEAD_PERCENT = 5.0  # a smaller lead in efficiency may be the meters'
_STEP_PERCENT, _STEP_DAYS = 8.0, 3


class Duty(NamedTuple):
    """The little of a chiller's operation that the plant's findings need."""

    hours: Floats  # in which it ran
    share: Floats  # of its full load; NaN unless it had settled
    kwh: Floats
    size: float | None  # kW of cooling
    metered: bool
    rated: bool  # full load is its capacity, and not the most that it has done
    surface: PowerSurface | None
    bill: Bill


@np.errstate(all="ignore")
def duty_of(run: Operation) -> Duty | None:
    if run.days < LEAST_DAYS or run.known(run.load) is None:
        return None
    # Power falls more slowly than cooling, so without a flow meter this errs towards full.
    full = full_load(run) if run.metered else float(np.nanmax(run.load))
    share, capacity = np.where(run.settled, run.load / full, np.nan), run.machine.capacity
    size, rated = full if run.metered else capacity, bool(capacity and run.metered)
    hours = run.lines["hour"].copy()
    return Duty(hours, share, run.kwh, size, run.metered, rated, run.surface, run.bill)


def staging(plant: Mapping[str, Duty]) -> Iterator[Finding]:
    duties = list(plant.values())
    clock = np.unique(np.concatenate([each.hours for each in duties]))
    places = [np.searchsorted(clock, each.hours) for each in duties]
    sized = all(each.size for each in duties)
    sizes = np.array([each.size if sized else 1 for each in duties], float)
    loads = np.zeros((len(duties), len(clock)))
    for index, duty in enumerate(duties):
        loads[index, places[index]] = duty.share * sizes[index]
    on = loads > 0
    stopped = np.where(on, sizes[:, None], np.inf).argmin(axis=0)
    fuller = loads.sum(axis=0) / (sizes @ on - sizes[stopped])
    spare = (on.sum(axis=0) > 1) & (fuller <= _FULLEST)
    if spare.sum() < max(LEAST_HOURS / 2, _LEAST_SHARE * len(clock)):
        return
    finding = Finding(
        kind="staging",
        title="More chillers run than the load needs",
        seen=(
            f"In {spare.sum():,} hours ({spare.mean():.0%} of those with any running), one chiller "
            f"fewer could have carried the load, at {fuller[spare].mean():.0%} of full load on "
            f"average. {_lead(plant)}"
        ),
        advice=f"starting the next chiller only above {_FULLEST:.0%} load",
        limit="that they serve one loop, each evaporator's flow limit, and any standby rule",
        assumes="the same lift, and no change in the pumps' power",
    )
    if not all(each.rated for each in duties):
        finding.seen += " Each one's highest load so far is taken as its capacity."
    gain = doubt = 0.0
    for index, (duty, at) in enumerate(zip(duties, places, strict=True)):
        gone = spare[at] & (stopped[at] == index)
        more = _more_kwh(duty, spare[at] & ~gone, fuller[at])
        gain, doubt = gain + duty.kwh[gone].sum() - more.value, doubt + more.doubt
    if gain <= 0:
        finding.seen += " The compressors alone would gain nothing; the stopped pumps may."
    elif np.isnan(gain):
        finding.seen += " No figure is given without measured cooling and power at that load."
    bills = [each.bill for each in duties]
    use = bills[0].use._replace(kwh_a_year=sum(each.use.kwh_a_year for each in bills))
    if any(each.use.basis == "recent_rate" for each in bills):
        use = use._replace(basis="recent_rate")
    bill = Bill(sum(each.kwh for each in bills), use, bills[0].tariff)
    yield bill.price(finding, Estimate(float(gain), doubt))


def _more_kwh(duty: Duty, hours: Flags, shares: Floats) -> Estimate:
    """At those shares of its full load. It is NaN where it has never run like that."""
    if not ((surface := duty.surface) and duty.metered and duty.kwh.any()):
        return Estimate(np.nan, np.nan)
    hours = hours & surface.used
    old, new = surface.point[hours], surface.point[hours]
    new[:, 0] += np.log(shares / duty.share)[hours]
    if hours.any() and np.median(new[:, 0]) > surface.point[surface.used, 0].max():
        return Estimate(np.nan, np.nan)
    growth, kwh = (surface.percent_at(new) - surface.percent_at(old)) / 100, duty.kwh[hours]
    return Estimate(float(kwh @ np.expm1(growth)), surface.difference(new, old, kwh / 100).doubt)


def _lead(plant: Mapping[str, Duty]) -> str:
    """By each one's power for its cooling, at its own usual load and the same lift."""
    surfaces = {n: d.surface for n, d in plant.items() if d.surface and d.metered and d.kwh.any()}
    if len(surfaces) < len(plant):
        return "Which should lead cannot be told without each one's measured cooling and power."
    points = np.array([each.point[each.used].mean(axis=0) for each in surfaces.values()])
    points[:, 1] = points[:, 1].mean()
    costs = {
        name: float(surface.percent_at(point[None])[0] - 100 * point[0])
        for (name, surface), point in zip(surfaces.items(), points, strict=True)
    }
    best, second = sorted(costs, key=costs.__getitem__)[:2]
    if (lead := costs[second] - costs[best]) < _LEAD_PERCENT:
        return "None is clearly the most efficient."
    return f"{best} should lead: it takes about {-np.expm1(-lead / 100):.0%} less than {second}."


def shared_step(plant: Mapping[str, Duty]) -> Iterator[Finding]:
    """Chillers do not all change on one day. Their meters, or a sensor that they share, do."""
    steps: dict[float, list[float]] = {}
    for surface in filter(None, (duty.surface for duty in plant.values())):
        if len(surface.levels) >= 2 * _STEP_DAYS:
            days = sliding_window_view(surface.levels, 2 * _STEP_DAYS)
            sizes = days[:, _STEP_DAYS:].mean(axis=1) - days[:, :_STEP_DAYS].mean(axis=1)
            for date, size in zip(
                surface.dates[_STEP_DAYS:].tolist(), sizes.tolist(), strict=False
            ):
                steps.setdefault(date, []).append(size)
    shared = [(max(min(own), -max(own)), date) for date, own in steps.items() if len(own) > 1]
    least, date = max(shared, default=(0, 0))
    if least > _STEP_PERCENT:
        day, size = datetime.fromtimestamp(date * DAY, UTC), np.expm1(np.mean(steps[date]) / 100)
        yield misread(
            "All chillers stepped on one day",
            f"On about {day.day} {day:%b %Y}, the power for the same cooling moved by {size:+.0%} "
            f"on all {len(steps[date])} chillers that ran.",
            "asking what was done to the meters, the shared sensors or the pumps that day",
        )
