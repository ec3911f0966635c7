"""What happened to one chiller over a period, whether a log or a database tells it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from chillwatch.core.baseline.stored import Baseline
from chillwatch.core.diagnosis.model import Model
from chillwatch.core.machine.description import Machine
from chillwatch.core.records import VERDICTS, Assessment, Day, Symptom, Tariff
from chillwatch.core.series import Floats
from chillwatch.views.audits import Audit
from chillwatch.views.bins import Bins
from chillwatch.views.energy import Noted
from chillwatch.views.episodes import Episode
from chillwatch.views.standing import Standing
from chillwatch.views.times import Calendar
from chillwatch.views.wording import HOUR, percent

BAND_SPREADS = 3
NEVER_A_GAP = 1000.0  # a gateway stores an assessment every quarter of an hour


class Detail(NamedTuple):
    """How much is read, so that the work does not grow with the period."""

    bins: int
    verdicts_a_bin: int
    samples: int
    events: int


REPORT_DETAIL = Detail(bins=400, verdicts_a_bin=4, samples=50_000, events=100_000)
PAGE_DETAIL = Detail(bins=200, verdicts_a_bin=1, samples=200, events=2000)


class Judgement(NamedTuple):
    time: float
    assessment: Assessment
    symptoms: Sequence[Symptom]


class Statuses:
    """Each status stands until the next, but not across a gap in the data."""

    def __init__(self, times: Floats, names: ArrayLike, end: float) -> None:
        self._times, names = times, np.asarray(names, "S16")
        changes = np.flatnonzero(np.r_[True, names[1:] != names[:-1]])  # few, and quick to sort
        known, codes = np.unique(names[changes], return_inverse=True)
        self._codes = {name.decode(): code for code, name in enumerate(known)}
        self._coded = np.repeat(codes, np.diff(changes, append=len(names)))
        seconds = np.diff(times, append=end).clip(0)
        usual = min(float(np.median(seconds[:-1])), HOUR) if len(times) > 1 else NEVER_A_GAP
        self._seconds = np.where(seconds > max(NEVER_A_GAP, 2.5 * usual), usual, seconds)

    def seconds(self, since: float = -np.inf) -> Counter[str]:
        first = np.searchsorted(self._times, since)
        totals = np.bincount(self._coded[first:], self._seconds[first:], len(self._codes))
        return Counter({name: round(totals[code]) for name, code in self._codes.items()})

    def between(self, name: str, edges: Floats) -> Floats:
        """The seconds of that status from each edge to the next."""
        chosen = self._coded == self._codes[name]
        starts, seconds = self._times[chosen], self._seconds[chosen]
        corners, passed = np.column_stack([starts, starts + seconds]).ravel(), np.cumsum(seconds)
        filled: Floats = np.interp(edges, corners, np.c_[passed - seconds, passed].ravel())
        return np.diff(filled)


class Quality(NamedTuple):
    """The readings that were left out."""

    samples: int  # that were looked at
    reasons: Counter[tuple[str, str]]  # by signal and reason

    def by_reason(self) -> dict[tuple[str, str], list[str]]:
        """The signals that share a reason and a share of the samples, the largest first."""
        groups = defaultdict(list)
        for (signal, reason), count in self.reasons.most_common():
            groups[reason.replace("_", " "), percent(count / self.samples)].append(signal)
        return groups


@dataclass(frozen=True, kw_only=True)
class History:
    """It holds names only, never folders: a page is made to be passed on."""

    standing: Standing  # at the period's end
    source: str
    machine: Machine
    model: Model
    model_name: str
    baseline: Baseline | None
    baseline_origin: str
    tariff: Tariff | None
    calendar: Calendar
    bins: Bins
    statuses: Statuses
    quality: Quality
    judgements: Sequence[Judgement]  # spread over the period, and ending with its last
    latest: Assessment | None
    episodes: Sequence[Episode]
    period_days: Sequence[Day]
    log: Sequence[Noted]  # in the period
    audit: Audit
    notes: Sequence[str] = ()  # on the data
    why_unjudged: str | None = None

    @property
    def judged(self) -> Judgement | None:
        return self.judgements[-1] if self.judgements else None

    @property
    def duration(self) -> float:
        return self.bins.end - self.bins.start

    @cached_property
    def seconds(self) -> Counter[str]:
        return self.statuses.seconds()

    @property
    def assessed_share(self) -> float:
        """Of the time when the chiller was not known to be stopped."""
        assessed = sum(self.seconds[verdict] for verdict in VERDICTS)
        return min(assessed / max(self.duration - self.seconds["off"], 1), 1)


def has_opinion(assessment: Assessment) -> bool:
    """Just after a restart, a standing alarm gives a verdict with no opinion behind it."""
    return assessment.uncertainty is not None


def distance(symptom: Symptom) -> float:
    """From healthy, in half-widths of the healthy band."""
    return abs(symptom.measured - symptom.expected) / max(BAND_SPREADS * symptom.spread, 1e-9)
