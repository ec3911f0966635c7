"""The power model: from a shortfall of cooling to the excess of power that it stands for."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from chillwatch.core.diagnosis.model import SENSOR, Model
from chillwatch.core.energy.days import Excess
from chillwatch.core.episodes import Episodes
from chillwatch.core.intake.features import INDEX, Floats
from chillwatch.core.noise import wander
from chillwatch.core.predictor import Predictor
from chillwatch.core.spells import COLUMNS, MEASURED, POINT

ASSUMED_FLOW = "no flow meter: chilled water flow is taken to be as it was in the baseline"
_SLOPES = (45.0, 170.0)  # percent of cooling for a unit of ln(power): no chiller lies outside
_DISAGREEMENT = 3.0
_LARGEST = 0.7  # in ln(power)
_UNMETERED_PERCENT = 1.5  # a flow that nobody measures wanders by this much more
_BASELINE_WINDOWS = 6.0  # a baseline is good to about the wander of one day
# Under these the chilled water's delta-T does not stand for the cooling.
_MISLEADING = {
    "evaporator_delta": ("low_evaporator_flow", "more_evaporator_flow"),
    "capacity": (f"{SENSOR}chilled_water_flow",),
}
_THERMOMETERS = (f"{SENSOR}chilled_water_entering_temp", f"{SENSOR}chilled_water_leaving_temp")


class PowerModel:
    def __init__(self, predictor: Predictor, model: Model, episodes: Episodes) -> None:
        self._predictor, self._episodes = predictor, episodes
        self.metered = (
            bool(predictor.watched[INDEX["capacity"]])
            and "capacity" in predictor.part.zones[0].curves
        )
        self._witnesses = [
            [INDEX[name] for name in side if predictor.watched[INDEX[name]]]
            for side in (("capacity", "evaporator_delta"), ("heat_rejected", "condenser_delta"))
        ]
        unmetered = _UNMETERED_PERCENT * (not self.metered)
        drift = np.hypot(model.noise.slow_drift[: len(predictor.spread)], unmetered)
        self._sigma = np.hypot(drift, wander(predictor.spread, _BASELINE_WINDOWS)).tolist()
        names = (*_MISLEADING["capacity" if self.metered else "evaporator_delta"], *_THERMOMETERS)
        self._misleading = [index for index, name in enumerate(model.classes) if name in names]

    def is_misled(self, probabilities: Sequence[float]) -> bool:
        if not self.metered and "low_evaporator_flow" in self._episodes.faults:
            return True
        return sum([probabilities[index] for index in self._misleading]) > 0.5

    def excess(
        self, residuals: Floats, slopes: Floats, doubt: float = 0.0, misled: bool = False
    ) -> Excess | None:
        """Where the chilled water misleads, the condenser's bears witness, or else nothing does."""
        if self.metered and (staging := self._episodes.staging):
            residuals = residuals - staging.metered_effect(residuals, self._episodes.faults)
        chilled, condenser = (
            self._bear_witness(each, residuals, slopes, doubt) for each in self._witnesses
        )
        if chilled and condenser:
            # Real waste shows on both sides. A change of chilled flow, or its meter's, does not.
            apart = abs(chilled.share - condenser.share) > _DISAGREEMENT * math.hypot(
                chilled.sigma, condenser.sigma
            )
            misled |= apart and abs(condenser.share) < abs(chilled.share) / _DISAGREEMENT
        return condenser if misled else chilled or condenser

    def _bear_witness(
        self, witnesses: Sequence[int], residuals: Floats, slopes: Floats, doubt: float
    ) -> Excess | None:
        for index in witnesses:
            residual, slope = float(residuals[index]), float(slopes[index])
            if residual == residual and slope == slope:
                slope = min(max(slope, _SLOPES[0]), _SLOPES[1])
                over = min(max(-residual / slope, -_LARGEST), _LARGEST)
                return Excess(1 - math.exp(-over), self._sigma[index] / slope * (1 + doubt))
        return None

    @cached_property
    def fit(self) -> tuple[float, float] | None:
        """CV(RMSE) and NMBE in percent, over the spells that the baseline keeps."""
        errors, loads = [], []
        for row in self._predictor.part.zones[0].spells.rows(COLUMNS):
            point = row[POINT].tolist()
            if found := self._predictor.expect(point):
                slopes = found.surface.load_slopes(point)
                if excess := self.excess(row[MEASURED] - found.features, slopes):
                    loads.append(math.exp(point[2]))
                    errors.append(excess.share * loads[-1])
        if not errors:
            return None
        scale = 100 / float(np.mean(loads))
        rms = math.sqrt(np.mean(np.square(errors)))
        return round(rms * scale, 1), round(float(np.mean(errors)) * scale, 1)
