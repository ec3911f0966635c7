"""The range of operating points that a baseline has seen, and how far beyond it rows are judged.

A range is an array of lows above highs, with a column an axis and NaN for one that is not used.
"""

import numpy as np

from chillwatch.core.series import Floats, Indexes

# In ln(load) and kelvin. The network's training goes no further.
REACH = {"load": 0.9, "sink": 9.0, "leaving": 4.5}
REACHES = np.array(list(REACH.values()))
_CREEP = 0.1  # of the reach a day, towards running that is out of range and stays there
_VISITED = 0.15  # of a day: a pull-down passes through points that must not count as seen


def as_array(spans: dict[str, tuple[float, float]]) -> Floats:
    return np.array([spans.get(axis, (np.nan, np.nan)) for axis in REACH]).T


def as_spans(seen: Floats) -> dict[str, tuple[float, float]]:
    pairs = zip(REACH, seen.T.round(3).tolist(), strict=True)
    return {axis: (low, high) for axis, (low, high) in pairs if low == low}


def outside_of(seen: Floats, points: Floats) -> Indexes:
    """0 for a point within reach, and else 1 more than the axis on which it lies furthest out."""
    beyond = np.fmax(np.maximum(seen[0] - points, points - seen[1]) / REACHES, 0)
    outside: Indexes = (beyond.argmax(axis=1) + 1) * (beyond.max(axis=1) > 1)
    return outside


def widened(seen: Floats, points: Floats) -> Floats:
    """After a day at these points."""
    if not len(points):
        return seen
    skipped = int(_VISITED * len(points))
    low, high = np.sort(points, axis=0)[[skipped, -1 - skipped]]
    beyond = np.fmax([seen[0] - low, high - seen[1]], 0)
    result: Floats = seen + np.where(beyond > REACHES, _CREEP * REACHES, beyond) * [[-1], [1]]
    return result
