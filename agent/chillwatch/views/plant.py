"""The ranked list: a line for each chiller, and what they come to."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from chillwatch.core.audit.operation import Finding
from chillwatch.core.energy.accounts import WASTEFUL_PERCENT
from chillwatch.core.energy.use import period_of, rough, tell_worth
from chillwatch.core.records import Day
from chillwatch.views import energy
from chillwatch.views.audits import Audit, worth_acting_on
from chillwatch.views.problems import Figure
from chillwatch.views.standing import Standing
from chillwatch.views.statuses import Group
from chillwatch.views.wording import listed

_SPARK_PERCENT = 15.0  # the least that fills a spark line, so that a healthy one looks flat
_SPARK_BARS = 45
_MOST_FINDINGS = 8
TILES: dict[Group, tuple[str, str]] = {
    "attention": ("Need attention", "an alarm, waste or a change"),
    "unwatched": ("Not watched", "faults go unseen"),
    "learning": ("Learning", "no fault is watched for yet"),
    "resting": ("No verdict now", "stopped, settling or in service"),
    "healthy": ("Healthy", "assessed, and no alarm"),
}


class Line(NamedTuple):
    standing: Standing
    link: str = ""  # to its own page
    headline: str = ""
    capacity: float | None = None
    days: Sequence[Day] = ()
    audit: Audit = Audit()

    @property
    def spark(self) -> list[tuple[float, bool]]:
        """Its excess power over time, from -1 to 1, and whether each bar is high."""
        step = len(self.days) // _SPARK_BARS + 1
        parts = (self.days[n : n + step] for n in range(0, len(self.days), step))
        bars = (part[0] if step == 1 else energy.summed(part) for part in parts)
        shares = [(bar and bar.excess_percent) or 0.0 for bar in bars]
        top = max([_SPARK_PERCENT, *map(abs, shares)])
        return [(share / top, share >= WASTEFUL_PERCENT) for share in shares]


def largest_findings(
    lines: Sequence[Line], together: Sequence[Finding]
) -> list[tuple[Line | None, Finding]]:
    """The plant's own are all there, and the largest of the chillers'."""
    own = [(line, each) for line in lines for each in worth_acting_on(line.audit.findings)]
    own.sort(key=lambda pair: -(pair[1].kwh_a_year or 0))
    chosen = [*((None, each) for each in together), *own[:_MOST_FINDINGS]]
    return sorted(chosen, key=lambda pair: -(pair[1].kwh_a_year or 0))


def tiles(lines: Sequence[Line]) -> Iterator[tuple[Group, Figure]]:
    """Each chiller is in one of them."""
    counts = Counter(line.standing.group for line in lines)
    blind = sum(bool(line.standing.unwatched) for line in lines) - counts["unwatched"]
    for group, (label, detail) in TILES.items():
        if counts[group] or group == "attention":
            more = f"; {blind} not watched now" * (group == "attention" and blind > 0)
            yield group, Figure(label, str(counts[group]), detail + more)


def waste(lines: Sequence[Line]) -> str:
    rows = [line.standing for line in lines if line.standing.kwh_a_year]
    share, period = min((period_of(row.year_basis) for row in rows), default=(1, ""))
    energy = tell_worth(share * sum(row.kwh_a_year or 0 for row in rows), None, None)
    costs = Counter[str | None]()
    for row in rows:
        costs[row.currency] += round(share * (row.cost_a_year or 0))
    priced = listed([f"{rough(cost)} {currency}" for currency, cost in costs.items() if cost])
    return (f"{priced} ({energy}) {period}" if priced else f"{energy} {period}") * bool(rows)
