"""Water flow moves as pumps and neighbours are staged. Where it does, that much is no symptom.

A side counts as staged if its flow varied in the baseline, or once a loss has come and gone by
itself. Its usual movements are then taken out of the evidence, with all that follows from them.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from chillwatch.core.intake.features import CLUES, INDEX, RUNNING, Floats
from chillwatch.core.intake.quality import HOUR
from chillwatch.core.predictor import Predictor
from chillwatch.core.records import Fault
from chillwatch.core.signatures import Signatures
from chillwatch.core.window import LONG_HOURS

# A flow's meter, and the delta-T that stands in for it.
_WITNESSES: dict[Fault, tuple[str, str]] = {
    "low_condenser_flow": ("condenser_flow", "condenser_delta"),
    "low_evaporator_flow": ("chilled_flow", "evaporator_delta"),
}
FLOW_FAULTS = tuple(_WITNESSES)
# All in percent of flow.
_VARIED = {True: 1.8, False: 3.5}  # the baseline's spread, by whether it is metered
_LEAST_SPREAD = 8.5
_STAGE = 22.0  # a loss that may stand for a week
_BRIEF = 0.3  # shorter losses may be deeper, by this power of their length
_MARGIN = 1.3  # over the deepest loss that came and went
_UNMETERED_SIGMAS = 1.5  # a delta-T moves for other reasons too, so this much of it is left in


class _Side(NamedTuple):
    fault: Fault
    witness: int
    metered: bool
    varied: bool
    effect: Floats  # on CLUES, of 1% less flow


class Staging:
    """`learned` has the loss that has come and gone on each side. It is kept across a restart."""

    def __init__(self, predictor: Predictor, signatures: Signatures, learned: dict[Fault, float]):
        self._learned, self._sides = learned, []
        for fault, names in _WITNESSES.items():
            meter, delta = (INDEX[name] for name in names)
            witness = meter if predictor.watched[meter] else delta
            if predictor.watched[witness] and fault in signatures.faults:
                effect = np.zeros(len(CLUES))
                effect[RUNNING] = signatures.typical(fault, predictor.watched)
                varied = predictor.spread[witness] > _VARIED[witness == meter]
                effect /= abs(effect[witness]) or np.inf
                self._sides.append(_Side(fault, witness, witness == meter, bool(varied), effect))

    @property
    def least_spread(self) -> Floats:
        """Of the features. A flow that varies at all varies more than a few calm weeks show."""
        unmetered = [
            side.effect[RUNNING] for side in self._sides if side.varied and not side.metered
        ]
        spread: Floats = _LEAST_SPREAD * np.sqrt(
            sum((e**2 for e in unmetered), np.zeros(RUNNING.stop))
        )
        return spread

    def usual(
        self, centre: Floats, sigma: Floats, seconds: float, active: Collection[object]
    ) -> Floats:
        """The part of a window's centre that staging accounts for. `active` faults are left in."""
        level = np.zeros(len(CLUES))
        for side in self._sides:
            allowed = self._learned.get(side.fault, 0.0)
            if side.varied:
                allowed = max(allowed, _STAGE) * (LONG_HOURS[-1] * HOUR / seconds) ** _BRIEF
            loss = float(centre[side.witness] * side.effect[side.witness])
            if allowed and loss < allowed and side.fault not in active:
                unexplained = _UNMETERED_SIGMAS * float(sigma[side.witness])
                level += side.effect * (loss if side.metered else max(loss - unexplained, 0))
        return level

    def metered_effect(self, residuals: Floats, active: Collection[object]) -> Floats:
        """What the metered flows have done to the features, so that it is not counted as waste."""
        moved = np.zeros(len(residuals))
        for side in self._sides:
            if (
                side.metered
                and side.varied
                and side.fault not in active
                and residuals[side.witness] == residuals[side.witness]
            ):
                moved -= side.effect[: len(moved)] * residuals[side.witness]
        return moved

    def came_and_went(self, pattern: Floats, lead: int, sudden: bool) -> bool:
        """Learn from a change that has ended by itself, if it was staging.

        A blocked strainer comes slowly, and can take any share of a constant flow.
        """
        for side in self._sides:
            loss = float(pattern[side.witness] * side.effect[side.witness])
            staged = (sudden and loss <= _STAGE) or (side.varied and (sudden or side.metered))
            if CLUES[lead] in _WITNESSES[side.fault] and loss > abs(pattern[lead]) / 2 and staged:
                self._learned[side.fault] = max(self._learned.get(side.fault, 0.0), _MARGIN * loss)
                return True
        return False
