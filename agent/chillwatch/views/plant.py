"""The ranked list: a line for each chiller, and what they come to."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from chillwatch.core.audit.operation import Finding
from chillwatch.core.energy.accounts import WASTEFUL_PERCENT
from chillwatch.core.energy.use import period_of, rough, tell_worth
from chillwatch.core.records import Day
from chillwatch.store.reader import Overview, read_days, unix_time
from chillwatch.store.records import ChillerState
from chillwatch.views import energy
from chillwatch.views.audits import Audit, worth_acting_on
from chillwatch.views.problems import Figure
from chillwatch.views.standing import Link, Seen, Standing, standing
from chillwatch.views.statuses import rank
from chillwatch.views.wording import counted, listed

_SPARK_PERCENT = 15.0  # the least that fills a spark line, so that a healthy one looks flat
_SPARK_BARS = 45
_MOST_FINDINGS = 8


class Line(NamedTuple):
    standing: Standing
    link: str = ""  # to its own page
    headline: str = ""
    capacity: float | None = None
    days: Sequence[Day] = ()
    audit: Audit = Audit()

    @property
    def total(self) -> Day | None:
        return energy.summed(self.days)

    @property
    def spark(self) -> list[tuple[float, bool]]:
        """Its excess power over time, from -1 to 1, and whether each bar is high."""
        step = len(self.days) // _SPARK_BARS + 1
        bars = [energy.summed(self.days[n : n + step]) for n in range(0, len(self.days), step)]
        shares = [(bar and bar.excess_percent) or 0.0 for bar in bars]
        top = max([_SPARK_PERCENT, *map(abs, shares)])
        return [(share / top, share >= WASTEFUL_PERCENT) for share in shares]


def unpolled(gateway: str, chiller: str) -> Line:
    return Line(standing(gateway, chiller, None), headline="Nothing is stored")


def ranked(lines: Sequence[Line]) -> list[Line]:
    return sorted(lines, key=lambda line: line.standing.place)


def stored_line(
    place: Path,
    overview: Overview,
    state: ChillerState,
    stale_seconds: float,
    link: str,
    audit: Audit,
) -> Line:
    seen = state.assessment
    age = time.time() - unix_time(seen.time) if seen else None
    heard: Link = "stale" if age is not None and age > stale_seconds else "online"
    row = standing(
        overview.snapshot.gateway,
        state.id,
        Seen.of(seen),
        heard if overview.running else "offline",
        age,
    )
    row.name = state.machine.name
    days = read_days(place, state.id, energy.recent_from(seen.time)) if seen else []
    return Line(row, link, "", state.machine.capacity, days, audit)


def largest_findings(
    lines: Sequence[Line], together: Sequence[Finding]
) -> list[tuple[Line | None, Finding]]:
    """The plant's own are all there, and the largest of the chillers'."""
    own = [(line, each) for line in lines for each in worth_acting_on(line.audit.findings)]
    own.sort(key=lambda pair: -(pair[1].kwh_a_year or 0))
    chosen = [*((None, each) for each in together), *own[:_MOST_FINDINGS]]
    return sorted(chosen, key=lambda pair: -(pair[1].kwh_a_year or 0))


def totals(lines: Sequence[Line]) -> list[tuple[str, Figure]]:
    """Each with its tone."""
    rows = [line.standing for line in lines]
    troubled = sum(bool(row.alarms) or row.worst == "wasteful" for row in rows)
    unwatched = sum(bool(row.unwatched) for row in rows)
    healthy = sum(row.worst == "healthy" for row in rows)
    worst = min((row.worst for row in rows), key=rank, default="")
    figures = [
        (
            worst * bool(troubled),
            Figure("Need attention", str(troubled), f"of {counted(len(rows), 'chiller')}"),
        ),
        ("unwatched" * bool(unwatched), Figure("Unwatched", str(unwatched), "faults go unseen")),
        ("healthy" * bool(healthy), Figure("Healthy", str(healthy), "assessed, and no alarm")),
    ]
    share, period = min((period_of(row.year_basis) for row in rows), default=(1, ""))
    if wasted := share * sum(row.kwh_a_year or 0 for row in rows):
        costs = Counter[str | None]()
        for row in rows:
            costs[row.currency] += round(share * (row.cost_a_year or 0))
        priced = listed([f"{rough(cost)} {currency}" for currency, cost in costs.items() if cost])
        detail = (
            f"{tell_worth(wasted, None, None)}, if not repaired" if priced else "if not repaired"
        )
        figures.append(
            ("", Figure(f"Waste in {period}", priced or tell_worth(wasted, None, None), detail))
        )
    return figures
