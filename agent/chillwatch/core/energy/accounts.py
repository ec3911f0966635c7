"""One chiller's energy, day by day, and what each of its problems costs."""

import math
from datetime import tzinfo

from chillwatch.core.energy import days as energy
from chillwatch.core.energy.days import Excess, Ledger
from chillwatch.core.episode import Episode
from chillwatch.core.finding import Finding
from chillwatch.core.intake.features import WATER_KJ_PER_LITRE_K, Floats
from chillwatch.core.intake.intake import Gate
from chillwatch.core.intake.quality import DAY, HOUR
from chillwatch.core.machine.scope import Scope
from chillwatch.core.power import ASSUMED_FLOW, PowerModel
from chillwatch.core.predictor import Expectation
from chillwatch.core.records import Day, Energy, Saving, Tariff, Waste
from chillwatch.core.spells import POINT, SPELL_SECONDS, Spell

_LEAST_SAVING_SECONDS = 3.9 * HOUR  # on each side of a repair
_CLOCK_STEP_SECONDS = 2 * DAY
_LATELY_SECONDS = 3 * HOUR
_SHARED_ERROR = 0.7  # before and after are read by the same sensors, so part of the error cancels


class Accounts:
    """`scope` is the whole chiller's, if it can be judged."""

    def __init__(
        self, ledger: Ledger, scope: Scope | None, zone: tzinfo | None, tariff: Tariff | None
    ) -> None:
        self.ledger, self._zone, self._tariff = ledger, zone, tariff
        self._meters = scope.terms_of("power") if scope else ()
        self._load = scope.load if scope else ""
        self.model: PowerModel | None = None
        self.misled = False  # the chilled water's delta-T does not stand for the cooling just now
        self._slopes: Floats | None = None
        self._spell: tuple[float, Excess] | None = None  # the latest one's kW and excess
        self._finding: Finding | None = None
        self._lately: Excess | None = None  # over the last few hours
        self._kw = 0.0
        self._untold = math.inf
        self._day: Day | None = None
        self._energy: Energy | None = None

    def count(
        self, wall: float, seconds: float, gate: Gate, values: dict[str, float], assessed: bool
    ) -> Day | None:
        """Returns a day's totals each quarter of an hour, and at its end."""
        ledger, ended = self.ledger, None
        # A clock that steps back over midnight must not begin yesterday again.
        if not ledger.span[0] - _CLOCK_STEP_SECONDS <= wall < ledger.span[1]:
            ended = self._close() if 0 < self._untold < math.inf else None
            ledger.turn(wall, self._zone)
            self._day = self._energy = None
        kw: float | None = None
        if self._meters:
            total = 0.0
            for name in self._meters:
                total += values.get(name, math.nan)
            kw = max(total, 0.0) if total == total else None
        running = gate.state in ("steady", "unsteady")
        cooling = gate.readings.get("chilled_water_flow", math.nan) * gate.delta
        ledger.count(seconds, running, assessed and running, kw, cooling * WATER_KJ_PER_LITRE_K)
        if running and kw:
            self._kw = kw
        elif self._spell and not running:
            self._spell = self._energy = None
        self._untold += seconds
        return ended or (self._close() if self._untold >= SPELL_SECONDS - 1 else None)

    def _close(self) -> Day:
        self._untold, self._energy = 0.0, None
        self._day = self.ledger.day(bool(self._meters))
        return self._day

    def add_spell(self, spell: Spell, found: Expectation, residuals: Floats) -> None:
        if self.model:
            point = spell.row[POINT].tolist()
            self._slopes = found.surface.load_slopes(point)
            excess = self.model.excess(residuals, self._slopes, found.doubt, self.misled)
            self._spell = excess and (self._kw, excess)
            if excess:
                weight = min(spell.seconds / _LATELY_SECONDS, 1) if self._lately else 1.0
                was = (self._lately or excess).share
                self._lately = Excess(was + weight * (excess.share - was), excess.sigma)
                self.ledger.count_excess(math.exp(point[2]) * spell.seconds / HOUR, excess)
                if self._load == "power":
                    self._spell = math.exp(point[2]), excess

    def add_finding(self, finding: Finding) -> None:
        """One of the whole chiller's."""
        self._finding = finding
        if self.model:
            self.misled = self.model.is_misled(finding.probabilities)

    def energy(self) -> Energy:
        if self._energy is None:
            kw, excess = self._spell or (0.0, None)
            fit, metered = self.model and self.model.fit, bool(self._meters and excess)
            self._energy = Energy(
                kw=round(kw, 1) if metered else None,
                expected_kw=round(kw * (1 - excess.share), 1) if metered and excess else None,
                excess_percent=round(energy.percent_over(excess.share), 1) if excess else None,
                cv_rmse=fit[0] if fit else None,
                nmbe=fit[1] if fit else None,
                assumed=ASSUMED_FLOW if self.model and not self.model.metered else None,
                today=self._day or self.ledger.day(bool(self._meters)),
            )
        return self._energy

    def _excess(self) -> Excess | None:
        """Over the whole chiller's window."""
        if not (self.model and self._finding) or self._slopes is None:
            return None
        return self.model.excess(self._finding.view.centre, self._slopes, misled=self.misled)

    def excess_kw(self) -> float | None:
        excess = self._excess()
        return (
            round(excess.share * self._kw, 1) if excess and excess.stands_out and self._kw else None
        )

    def waste(self, episode: Episode, finding: Finding, share: float) -> Waste | None:
        """Charge an episode with its `share` of this finding's excess."""
        if (excess := self._excess()) is None:
            return None
        if episode.at_height:
            episode.excess = excess
        # A new episode has been under way for as long as its window.
        seconds = finding.seconds if episode.seconds else min(finding.view.window.seconds, DAY)
        episode.wasted_kwh += share * excess.share * self._kw * seconds / HOUR
        if not (self._meters and excess.stands_out and share):
            return None
        kwh_a_year = share * excess.share * self.ledger.kwh_a_year
        return energy.waste_of(max(episode.wasted_kwh, 0.0), kwh_a_year, self._tariff)

    def saving(self, episode: Episode, finding: Finding) -> Saving | None:
        now = self._lately
        if not (self.model and now and episode.excess):
            return None
        was, before = Excess(*episode.excess), episode.seconds - episode.gone_seconds
        saved = None
        if min(before, episode.gone_seconds) >= _LEAST_SAVING_SECONDS:
            sigma = _SHARED_ERROR * math.hypot(was.sigma, now.sigma)
            saved = Excess(1 - (1 - was.share) / (1 - now.share), sigma)
        hours = before / HOUR, episode.gone_seconds / HOUR
        return energy.saving_of(saved, hours, self.ledger.kwh_a_year, self._tariff, self.model.fit)
