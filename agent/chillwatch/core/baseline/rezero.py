"""Accept a change of some sensors: find each one's error, and leave the rest to the baseline."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from chillwatch.core.baseline.following import Follower, Residuals, measured
from chillwatch.core.baseline.slots import SLOT_SECONDS, rows_of
from chillwatch.core.intake.features import FEATURES, INDEX
from chillwatch.core.intake.intake import corrected
from chillwatch.core.machine.scope import Readings
from chillwatch.core.series import DAY, HOUR, Floats

_NUDGE = 0.05  # in K or percent


class Rezero(Struct):
    """An error is the mean of what a day's steady running shows, and then stays."""

    errors: dict[str, float] = {}  # see `intake.corrected`
    settling: dict[str, float] = {}  # the running time so far, of those still being found
    # For the present quarter of an hour: what each showed, times hours, and those hours.
    shown: dict[str, tuple[float, float]] = {}
    quarter: float = 0.0

    def accept(self, signals: Sequence[str]) -> None:
        for name in signals:
            self.errors.setdefault(name, 0.0)
            self.settling[name] = 0.0

    def undo(self, signals: Sequence[str]) -> None:
        for name in signals:
            del self.errors[name]
            self.settling.pop(name, None)

    def begin(self, monotonic: float) -> None:
        """Call it before rows that lie within one quarter of an hour."""
        if (quarter := monotonic // SLOT_SECONDS) == self.quarter:
            return
        for name in self.shown.keys() & self.settling.keys():
            total, hours = self.shown[name]
            self.settling[name] += hours * HOUR
            self.errors[name] += total * HOUR / self.settling[name]
            if self.settling[name] >= DAY:
                del self.settling[name]
        self.shown, self.quarter = {}, quarter

    def absorb(self, follower: Follower, values: Readings, found: Residuals) -> None:
        """Note what these rows show of the errors, and take that out of their residuals."""
        if not len(found.rows):
            return
        values, names = rows_of(values, found.rows), list(self.settling)
        residuals, weights = _residuals(follower, values, {})
        nudged = [_residuals(follower, values, {name: -_NUDGE})[0] for name in names]
        effects = np.nan_to_num((np.stack(nudged, axis=2) - residuals[..., None]) / _NUDGE)
        solver = np.linalg.pinv(effects * weights[:, None])
        amounts = np.einsum("rsf,rf->rs", solver, np.nan_to_num(residuals) * weights)
        found.values[:] -= np.einsum("rfs,rs->rf", effects, amounts)
        felt = effects.any(axis=1) * found.hours[:, None]
        for name, amount, hours in zip(names, amounts.T, felt.T, strict=True):
            if hours.any():
                total, before = self.shown.get(name, (0.0, 0.0))
                self.shown[name] = total + float(amount @ hours), before + float(hours.sum())


def _residuals(
    follower: Follower, values: Readings, errors: Mapping[str, float]
) -> tuple[Floats, Floats]:
    """With the weight of each feature: none for one that only repeats others."""
    columns = measured(follower.scope, follower.scope.read(corrected(values, errors)))
    residuals = np.full((len(values.absent), len(follower.names)), np.nan)
    weights = np.zeros(len(follower.names))
    for live, own, places in follower.columns:
        terms, seen = live.read(columns)
        residuals[:, places] = (seen - live.expect(terms)[0])[:, own]
        weights[places] = 1 / live.unit[own]
    counted = [name in INDEX and not FEATURES[INDEX[name]].derived for name in follower.names]
    return residuals, weights * counted
