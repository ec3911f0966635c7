"""What a chiller uses, how much of that is excess, and what that comes to for a problem."""

import math
from collections.abc import Mapping
from datetime import tzinfo
from typing import NamedTuple

import numpy as np

from chillwatch.core.diagnosis.averages import HALF_DAY, NOW, Stored
from chillwatch.core.diagnosis.beliefs import METER_ERRORS, Beliefs
from chillwatch.core.diagnosis.evidence import Evidence, Examiner
from chillwatch.core.diagnosis.model import OUTPUT, SENSOR
from chillwatch.core.energy.days import AMOUNTS, INTERVAL, Ledger, percent_over
from chillwatch.core.energy.lately import Lately
from chillwatch.core.energy.use import Recent, Use, use_of
from chillwatch.core.intake.intake import Taken
from chillwatch.core.machine.description import CHILLED
from chillwatch.core.machine.scope import WATER_KJ_PER_LITRE_K
from chillwatch.core.records import Day, Energy, Rate, Tariff
from chillwatch.core.series import DAY, HOUR, Floats

ASSUMED_FLOW = "no flow meter: chilled water flow is taken to be as it was in the baseline"
WASTEFUL_PERCENT = 3.0  # a healthy month stays within this
_STILL_THERE = 0.25  # of the week's excess, in the last half day
_TELLING_SECONDS = 900.0  # between reports of the unfinished day
_LARGEST_PERCENT = 70.0
_RESCALED_PERCENT = 40.0  # no fault draws so much more: it is the meter
# In percent: how a healthy chiller's monthly power wanders, and a flow that nobody measures.
_WANDER, _UNMETERED_WANDER = 1.8, 1.5
_DOUBTED = 0.3  # the chance that a meter is wrong
_RECENT = [AMOUNTS.index(name) for name in ("kwh", "seconds", "running_seconds")]


class Totals(NamedTuple):
    excess_kwh: float  # in all its life
    use: Use


class Accounts:
    """`whole` is the whole chiller's examiner."""

    def __init__(
        self,
        ledger: Ledger,
        saved: Stored,
        whole: Examiner,
        zone: tzinfo | None,
        tariff: Tariff | None,
    ) -> None:
        self.ledger, self._whole, self._zone, self.tariff = ledger, whole, zone, tariff
        self._meters, self.lately = whole.scope.terms_of("power"), Lately(saved)
        self.in_kw = whole.scope.load == "power"
        self._untold = math.inf
        year = math.nan if ledger.last_year_kwh is None else ledger.last_year_kwh
        self._totals = np.array([[ledger.excess_kwh, year, *ledger.recent]])  # at each row

    def count(
        self, taken: Taken, judged: tuple[Evidence, Beliefs] | None, accepted: Mapping[str, float]
    ) -> list[Day]:
        """Returns each day that ended and, every quarter of an hour, the unfinished one."""
        whole, hours, ledger = taken.scopes[0], taken.seconds / HOUR, self.ledger
        kw = np.maximum(_drawn(taken, self._meters or ("",), accepted), 0)
        cooling = whole.readings["chilled_water_flow"] * whole.delta * WATER_KJ_PER_LITRE_K
        assessed, doubted = np.zeros((2, len(hours)), bool)
        excess = np.full((len(hours), 3), np.nan)
        if judged and len(rows := judged[0].rows):
            assessed[rows], load = judged[1].warm, whole.readings["load"][rows]
            doubted[rows] = judged[1].moments[:, 0, METER_ERRORS].sum(axis=1) > _DOUBTED
            share, sigma = self._excess(*judged)
            if accepted and self._whole.scope.electric:
                drawn = _drawn(taken, self._whole.scope.load_signals, accepted)[rows]
                load, share = drawn, 1 - (1 - share) * load / drawn
            excess[rows] = load[:, None] * np.column_stack([1 + 0 * share, share, sigma])
            self.lately.add(rows, hours[rows], excess[rows])
        lift = (whole.readings["sink"] - whole.readings[CHILLED[1]]) * whole.running
        amounts = np.column_stack(
            [
                *(np.full(len(kw), HOUR), whole.running * HOUR, assessed * HOUR, doubted * HOUR),
                *(kw, kw * whole.running, cooling * whole.running),
                *(kw * whole.running + 0 * cooling, lift, whole.running + 0 * lift),
                np.column_stack([kw + 0 * excess[:, 0], excess]) * assessed[:, None],
            ]
        )
        amounts = np.where(np.isnan(amounts), 0, amounts) * hours[:, None]
        self._totals = np.empty((len(kw), 5))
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
            rest = wall[start:]
            outside = (rest < ledger.span[0]) | (rest >= ledger.span[1])
            if outside[0]:
                days += [self.today()] * bool(ledger.today.date)
                ledger.turn(float(rest[0]), self._zone)
                continue
            rows = slice(start, start + int(outside.argmax()) if outside.any() else len(wall))
            sums = np.cumsum(amounts[rows], axis=0)
            self._totals[rows, 1] = np.nan if ledger.last_year_kwh is None else ledger.last_year_kwh
            self._totals[rows, 2:] = sums[:, _RECENT] / (1, DAY, HOUR) + ledger.recent
            ledger.recent = Recent(*self._totals[rows.stop - 1, 2:].tolist())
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

    def totals(self, row: int) -> Totals:
        """At a row of the latest block."""
        excess_kwh, year, *recent = self._totals[row].tolist()
        hours = self._whole.scope.machine.running_hours_a_year
        return Totals(
            excess_kwh, use_of(Recent(*recent), None if math.isnan(year) else year, hours)
        )

    def finish(self) -> None:
        """Let go of the block."""
        self.lately.finish()
        self._totals = self._totals[-1:].copy()

    def energy(self, row: int, judged: bool, alarmed: Rate | None) -> Energy:
        """`alarmed` is what its alarms waste together."""
        power = next((live for live in self._whole.filters if live.cooling), None)
        now = self.lately.over(row, NOW) if judged else None
        present = self.lately.present(row, alarmed=bool(alarmed))
        kw, last = now.load if now and self.in_kw else None, self.lately.over(row, HALF_DAY)
        wasteful = bool(
            present
            and percent_over(present.share) >= WASTEFUL_PERCENT
            and present.share > INTERVAL * present.sigma
            and (not last or last.share > _STILL_THERE * present.share)
        )
        if present and wasteful and self.in_kw and not alarmed:
            alarmed = self.totals(row).use.rate(present.share, self.tariff)
        return Energy(
            kw=kw and round(kw, 1),
            expected_kw=round(kw * (1 - now.share), 1) if now and kw else None,
            excess_percent=round(percent_over(now.share), 1) if now else None,
            cv_rmse=power.fit[0] if power and power.fit else None,
            nmbe=power.fit[1] if power and power.fit else None,
            assumed=ASSUMED_FLOW if power and power.cooling != "capacity" else None,
            today=self.today(),
            total_kwh=round(self.ledger.kwh, 1) if self._meters else None,
            present_percent=round(percent_over(present.share), 1) if present else None,
            wasteful=wasteful,
            waste=alarmed,
        )


def _drawn(taken: Taken, meters: tuple[str, ...], accepted: Mapping[str, float]) -> Floats:
    """Their sum. More power that an operator has accepted is still drawn, and still paid for."""
    gains = (e if 0 < (e := accepted.get(name, 0.0)) < _RESCALED_PERCENT else 0 for name in meters)
    terms = [taken.values[n] * math.exp(gain / 100) for n, gain in zip(meters, gains, strict=True)]
    return np.asarray(np.sum(terms, axis=0))
