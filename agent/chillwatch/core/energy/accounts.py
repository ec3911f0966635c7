"""What a chiller uses, how much of that is excess, and what that comes to for a problem."""

import math
from datetime import tzinfo
from typing import NamedTuple

import numpy as np

from chillwatch.core.diagnosis.averages import HOURS, NOW, Average, Stored, unshrunk, weigh
from chillwatch.core.diagnosis.beliefs import Beliefs
from chillwatch.core.diagnosis.evidence import Evidence, Examiner
from chillwatch.core.diagnosis.model import OUTPUT, SENSOR
from chillwatch.core.energy.days import YEAR_DAYS, Excess, Ledger, percent_over
from chillwatch.core.intake.intake import Taken
from chillwatch.core.machine.scope import WATER_KJ_PER_LITRE_K
from chillwatch.core.records import Day, Energy
from chillwatch.core.series import DAY, HOUR, Floats

ASSUMED_FLOW = "no flow meter: chilled water flow is taken to be as it was in the baseline"
_TELLING_SECONDS = 900.0  # between reports of the unfinished day
_CLOCK_STEP_SECONDS = 2 * DAY
_LARGEST_PERCENT = 70.0
# In percent: how a healthy chiller's monthly power wanders, and a flow that nobody measures.
_WANDER, _UNMETERED_WANDER = 1.8, 1.5
_LATELY = ("load", "excess", "sigma")


class Standing(NamedTuple):
    """Over the last hours."""

    kw: float | None  # None with only motor current
    excess: Excess
    excess_kwh: float  # in all its life
    kwh_a_year: float


class Accounts:
    """`whole` is the whole chiller's examiner."""

    def __init__(self, ledger: Ledger, saved: Stored, whole: Examiner, zone: tzinfo | None) -> None:
        self.ledger, self._whole, self._zone = ledger, whole, zone
        self._meters = whole.scope.terms_of("power")
        self._averages = [Average(hours, _LATELY, saved.get(str(hours))) for hours in HOURS[:3]]
        self._untold = math.inf
        # For the latest block: the rows with a verdict, and what stood before and after each.
        self._rows = np.empty(0, np.intp)
        self._table = self._lately(np.zeros(1), np.full((1, len(_LATELY)), np.nan))
        self._totals = np.array([[ledger.excess_kwh, ledger.year_kwh, ledger.year_days]])

    def save(self) -> Stored:
        return {str(h): each.save() for h, each in zip(HOURS, self._averages, strict=False)}

    def _lately(self, hours: Floats, amounts: Floats) -> Floats:
        weighed = weigh(amounts)
        return np.stack([unshrunk(*each.add(hours, weighed)) for each in self._averages], axis=1)

    def count(self, taken: Taken, judged: tuple[Evidence, Beliefs] | None) -> list[Day]:
        """Returns each day that ended and, every quarter of an hour, the unfinished one."""
        whole, hours, ledger = taken.scopes[0], taken.seconds / HOUR, self.ledger
        kw = np.maximum(np.sum([taken.values[name] for name in self._meters or [""]], axis=0), 0)
        cooling = whole.readings["chilled_water_flow"] * whole.delta * WATER_KJ_PER_LITRE_K
        assessed, excess = np.zeros(len(hours), bool), np.full((len(hours), 3), np.nan)
        self._rows, self._table = self._rows[:0], self._table[-1:]
        if judged and len(rows := judged[0].rows):
            assessed[rows] = judged[1].warm
            load, (share, sigma) = whole.readings["load"][rows], self._excess(*judged)
            excess[rows] = load[:, None] * np.column_stack([1 + 0 * share, share, sigma])
            self._rows = rows
            self._table = np.vstack([self._table, self._lately(hours[rows], excess[rows])])
        amounts = np.column_stack(
            [
                *(kw, np.full(len(kw), HOUR / DAY), whole.running * HOUR, assessed * HOUR),
                *(kw, kw * whole.running, cooling * whole.running),
                *(kw * whole.running + 0 * cooling, excess * assessed[:, None]),
            ]
        )
        amounts = np.where(np.isnan(amounts), 0, amounts) * hours[:, None]
        self._totals = np.empty((len(kw), 3))
        self._totals[:, 0] = ledger.excess_kwh + np.cumsum(amounts[:, -2])
        ledger.excess_kwh = float(self._totals[-1, 0])
        days = self._enter(taken.rows.wall, amounts)
        self._untold += float(taken.seconds.sum())
        if days or self._untold >= _TELLING_SECONDS - 1:
            self._untold = 0.0
            days.append(self.today())
        return days

    def _enter(self, wall: Floats, amounts: Floats) -> list[Day]:
        ledger, days, start = self.ledger, [], 0
        while start < len(wall):
            # A clock that steps back over midnight must not begin yesterday again.
            rest = wall[start:]
            outside = (rest < ledger.span[0] - _CLOCK_STEP_SECONDS) | (rest >= ledger.span[1])
            if outside[0]:
                days += [self.today()] * bool(ledger.today.date)
                ledger.turn(float(rest[0]), self._zone)
                continue
            rows = slice(start, start + int(outside.argmax()) if outside.any() else len(wall))
            sums = np.cumsum(amounts[rows], axis=0)
            self._totals[rows, 1:] = sums[:, :2] + (ledger.year_kwh, ledger.year_days)
            ledger.count(sums[-1].tolist())
            start = rows.stop
        return days

    def _excess(self, evidence: Evidence, beliefs: Beliefs) -> tuple[Floats, Floats]:
        """As a share of the power drawn, and its standard deviation."""
        power = next((live for live in self._whole.filters if live.cooling), None)
        if power is None:
            return evidence.hours * np.nan, evidence.hours * np.nan
        columns = dict(zip(self._whole.names, evidence.values.T, strict=True))
        # Where the chilled water misleads, the condenser's bears witness, or else nothing does.
        witness = columns.get("heat_rejected", columns.get("condenser_delta", np.nan))
        percent = np.where(beliefs.misled, -witness, columns["power"])
        percent[beliefs.moments[:, 0, OUTPUT[f"{SENSOR}load"]] > 0.5] = np.nan
        wander = math.hypot(_WANDER, _UNMETERED_WANDER * (power.cooling != "capacity"))
        sigma = np.sqrt(wander**2 + power.wander**2 / 2 + evidence.doubt[:, 1] * power.unit**2)
        return -np.expm1(-percent.clip(-_LARGEST_PERCENT, _LARGEST_PERCENT) / 100), sigma / 100

    def today(self) -> Day:
        return self.ledger.day(bool(self._meters))

    def standing(self, row: int, length: int) -> Standing | None:
        """At a row of the latest block, by one of the three short averages."""
        after = np.searchsorted(self._rows, row, "right")
        load, excess, sigma = self._table[after, length].tolist()
        if not load > 0:
            return None
        excess_kwh, year_kwh, year_days = self._totals[row].tolist()
        return Standing(
            load if self._whole.scope.load == "power" else None,
            Excess(excess / load, sigma / load),
            excess_kwh,
            year_kwh / max(year_days, 1.0) * YEAR_DAYS,
        )

    def finish(self) -> None:
        """Let go of the block."""
        self._rows, self._table = self._rows[:0].copy(), self._table[-1:].copy()
        self._totals = self._totals[-1:].copy()

    def energy(self, row: int, judged: bool) -> Energy:
        power = next((live for live in self._whole.filters if live.cooling), None)
        now = self.standing(row, NOW) if judged else None
        kw = now and now.kw
        return Energy(
            kw=kw and round(kw, 1),
            expected_kw=round(kw * (1 - now.excess.share), 1) if now and kw else None,
            excess_percent=round(percent_over(now.excess.share), 1) if now else None,
            cv_rmse=power.fit[0] if power and power.fit else None,
            nmbe=power.fit[1] if power and power.fit else None,
            assumed=ASSUMED_FLOW if power and power.cooling != "capacity" else None,
            today=self.today(),
            total_kwh=round(self.ledger.kwh, 1) if self._meters else None,
        )
