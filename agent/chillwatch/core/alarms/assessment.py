"""How a chiller stands at one row: its status, what is likeliest, its alarms and its energy."""

from chillwatch.core.alarms.life_cycle import Alarms
from chillwatch.core.alarms.state import Saved
from chillwatch.core.alarms.watch import Watch, overall
from chillwatch.core.energy.accounts import Accounts
from chillwatch.core.machine.description import Machine
from chillwatch.core.records import STATUSES, VERDICTS, Assessment, Candidate, Rate, Status, rfc3339


def assess(
    machine: Machine,
    state: Saved,
    alarms: Alarms,
    watches: list[Watch],
    accounts: Accounts | None,
    unjudged: Status,
    wall: float,
    row: int,
) -> Assessment:
    """`unjudged` is the status of a chiller that has too few sensors for any watch."""
    until = state.maintenance_until
    status: Status = "maintenance" if until is not None else unjudged
    own = [status] * len(watches)
    if watches and until is None:
        status = STATUSES[overall(watches, slice(row, row + 1))[0]]
        own = [STATUSES[watch.statuses[row]] for watch in watches]
    if alarms.detail(("judging", None)):
        status = "bad_data"
    candidates: tuple[Candidate, ...] = ()
    uncertainty, severity = None, None
    details = [each for each in alarms.details() if each.kind != "data"]
    if status in ("fault", "uncertain") and details:
        told = max(reversed(details), key=lambda each: each.size if each.fault else -1)
        candidates, uncertainty, severity = told.candidates, told.uncertainty, told.severity
    elif (
        status in VERDICTS
        and status in own
        and (opinion := watches[own.index(status)].opinion(row))
    ):
        candidates = opinion.candidates() if status == "suspect" else ()
        uncertainty = opinion.uncertainty(candidates[0].fault if candidates else "healthy")
    learners = [w.examiner.follower.learning for w in watches if not w.examiner.follower.part]
    muted = [end for watch in watches if (end := watch.problems.muted_until(wall))]
    counted = accounts if state.ledger.today.date else None
    return Assessment(
        time=rfc3339(wall),
        status=status,
        candidates=candidates,
        uncertainty=uncertainty,
        severity=severity,
        alarms=alarms.active(),
        learning=round(min(learners), 3) if learners else None,
        name=machine.name,
        circuits={watch.scope.name: each for watch, each in zip(watches[1:], own[1:], strict=True)},
        shelves=alarms.shelves(),
        maintenance_until=None if until is None else rfc3339(until),
        unlearned=tuple([name for watch in watches for name in watch.signals_of(learned=False)]),
        accepted=tuple(state.offsets.errors),
        energy=counted.energy(row, own[0] in VERDICTS, _wasted(alarms)) if counted else None,
        marks=alarms.marked(),
        maintenance_by=state.maintenance_by,
        muted_until=rfc3339(max(muted)) if muted else None,
        needs_altitude=any(watch.scope.unplaced for watch in watches),
    )


def _wasted(alarms: Alarms) -> Rate | None:
    """Each alarm has its share of the chiller's waste."""
    if not (wastes := [each.waste for each in alarms.active() if each.waste]):
        return None
    costs = [each.cost_a_year for each in wastes if each.cost_a_year is not None]
    cost, kwh = round(sum(costs), 2) if costs else None, sum(each.kwh_a_year for each in wastes)
    return Rate(kwh, cost, wastes[0].currency, wastes[0].year_basis)
