"""How far each clue strays on a healthy chiller. Training and the gateway both ask here."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from chillwatch.core.intake.features import FEATURES, RUNNING, STANDING, TILTED_COLUMNS, Floats
from chillwatch.core.window import TILT_STEP

# A baseline's few weeks show only part of how a healthy chiller wanders through a year.
_SEASONAL_ALLOWANCE = 1.8
_AVERAGING = 0.38  # the wander of a window's centre falls as this power of its length
_DAYS = (3.0, 6.0)  # in whole windows: from one day's drift to that of weeks
_EDGE_DRIFTS = 3.5  # a curve's error, in slow drifts, for each unit of doubt about the ground
AIR_DOUBT = 2.5  # times as much: fan control bends an air-cooled chiller's curves
# An air coil's 15 K is known less well than a flooded condenser's 1 K.
_RELATIVE_DRIFT = 0.025 * np.array(
    [feature.unit == "K" and not feature.relative for feature in FEATURES]
)
# Motor current moves with line voltage, which shifts every measure of cooling at a given current.
VOLTAGE_SPREAD = 0.9 * np.array([f.relative and f.unit in ("K", "kW") for f in FEATURES])


@dataclass(frozen=True)
class Noise:
    """What any chiller shows, for each of CLUES."""

    drift: Floats  # from day to day
    slow_drift: Floats  # from month to month

    def floor(self, windows: ArrayLike, expected: Floats) -> Floats:
        """Of the features. `windows` is the evidence's length, in whole windows."""
        weeks = np.interp(np.asarray(windows), _DAYS, (0, 1))
        drift = self.drift[RUNNING] + weeks * (self.slow_drift - self.drift)[RUNNING]
        floor: Floats = np.fmax(drift, _RELATIVE_DRIFT * np.abs(expected))
        return floor

    def of_features(
        self, spread: Floats, windows: ArrayLike, expected: Floats, doubt: ArrayLike = 0.0
    ) -> Floats:
        usual = np.hypot(self.floor(windows, expected), wander(spread, windows))
        sigma: Floats = np.hypot(
            usual, _EDGE_DRIFTS * np.asarray(doubt) * self.floor(np.inf, expected)
        )
        return sigma

    def of_clues(
        self, features: Floats, load_range: ArrayLike, offset_spread: Floats, stops: ArrayLike
    ) -> Floats:
        """All of CLUES, given the features'."""
        narrow = np.maximum(TILT_STEP / np.maximum(load_range, 0.01), 1)
        # Stops that follow each other share their weather, so a mean of them gains only so much.
        shared = np.sqrt(0.3 + 0.7 / np.maximum(stops, 1))
        standing = np.hypot(self.drift[STANDING], offset_spread * shared)
        return np.concatenate([features, features[..., TILTED_COLUMNS] * narrow, standing], axis=-1)


def wander(spread: Floats, windows: ArrayLike) -> Floats:
    """What a baseline's spread comes to over this many whole windows."""
    length = np.maximum(windows, 0.01)
    result: Floats = _SEASONAL_ALLOWANCE * spread / length ** np.where(length < 1, 0.5, _AVERAGING)
    return result
