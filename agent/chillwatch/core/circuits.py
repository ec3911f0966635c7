"""What the scopes of a chiller with several circuits mean to each other. The whole comes first."""

from collections.abc import Sequence

from chillwatch.core.finding import Finding
from chillwatch.core.records import (
    VERDICTS,
    Status,
)
from chillwatch.core.staging import FLOW_FAULTS
from chillwatch.core.watch import Watch

# Where a circuit has one of these, it is the chiller's status too. The first counts most.
_OVERRIDING: tuple[Status, ...] = (
    "fault", "uncertain", "bad_data", "out_of_range", "learning", "suspect",
)  # fmt: skip
# What too little condenser water looks like from inside a circuit.
_HOT_CONDENSER = ("condenser_fouling", "refrigerant_overcharge", "non_condensables")


def is_explained_elsewhere(watches: Sequence[Watch], watch: Watch, finding: Finding) -> bool:
    """A circuit's fault costs the whole chiller power, and the water's moves each circuit."""
    whole, *circuits = watches
    if not circuits or finding.verdict == "healthy":
        return False
    if watch is not whole:
        opened = (other.episodes.open for other in watch.siblings)
        if not finding.named and any(each and not each.fault for each in opened):
            return True  # one unexplained change of all circuits is one problem
        flows = {whole.finding and whole.finding.named, *whole.episodes.faults}
        if finding.named:
            return finding.named in _HOT_CONDENSER and "low_condenser_flow" in flows
        return not flows.isdisjoint(FLOW_FAULTS)
    odd = any(
        c.episodes.open or any(c.episodes.faults) or (c.finding and c.finding.verdict != "healthy")
        for c in circuits
    )
    return odd and finding.named not in FLOW_FAULTS


def overall_status(watches: Sequence[Watch]) -> Status:
    status = watches[0].status
    if len(watches) == 1 or status not in VERDICTS:
        return status
    present = {watch.status for watch in watches}
    for watch in watches:  # a faulty circuit is no better for resting
        present.update("fault" if each.fault else "uncertain" for each in watch.episodes.all)
    return next((each for each in _OVERRIDING if each in present), status)
