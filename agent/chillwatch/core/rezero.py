"""Accept a change of some sensors: find each one's offset, and leave the rest to the baseline."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from chillwatch.core.intake.features import INDEPENDENT, RUNNING, Floats, measure
from chillwatch.core.intake.intake import corrected
from chillwatch.core.intake.quality import DAY
from chillwatch.core.machine.scope import Scope, operating_point
from chillwatch.core.predictor import Surface

_NUDGE = 0.05  # in K or percent


class Rezero(Struct):
    """An offset is the mean of what a day's steady running shows, and then stays."""

    errors: dict[str, float] = {}  # see `intake.corrected`
    settling: dict[str, float] = {}  # the running time so far, of those still being found

    def accept(self, signals: Sequence[str]) -> None:
        for name in signals:
            self.errors.setdefault(name, 0.0)
            self.settling[name] = 0.0

    def undo(self, signals: Sequence[str]) -> None:
        for name in signals:
            del self.errors[name]
            self.settling.pop(name, None)

    def learn(self, amounts: Mapping[str, float], seconds: float) -> None:
        """`amounts` is what one spell showed of each error, on top of what is corrected already."""
        for name, amount in amounts.items():
            self.settling[name] += seconds
            self.errors[name] += amount * seconds / self.settling[name]
            if self.settling[name] >= DAY:
                del self.settling[name]


def effects(
    scope: Scope, surface: Surface, values: Mapping[str, float], signals: Sequence[str]
) -> Floats:
    """A row a signal: how the residuals move when it reads 1 K or 1% high."""

    def residuals(errors: Mapping[str, float]) -> Floats:
        readings = scope.read(corrected(values, errors))
        expected = surface.curves.dot(surface.terms(operating_point(readings)))
        found: Floats = np.array(measure(readings)) - expected
        return found

    moved = np.array([residuals({name: -_NUDGE}) for name in signals]) - residuals({})
    return np.where(scope.provided & np.isfinite(moved), moved / _NUDGE, 0.0)


def estimator(effect: Floats, sigma: Floats) -> Floats:
    """The matrix that takes residuals to the errors which account for most of them."""
    weights = np.where(INDEPENDENT[RUNNING] & np.isfinite(sigma), 1 / sigma, 0.0)
    matrix: Floats = weights[:, None] * np.linalg.pinv(effect * weights)
    return matrix
