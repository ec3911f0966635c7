"""Running totals and averages down a block of rows.

Each takes what the previous block left, so that it gives the same however the rows are split.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indexes = NDArray[np.intp]
# A stage that acts on alarms yields each row's number just before it acts at that row. Merging
# the stages by those numbers puts all their acts in order of time.
Acts = Iterator[int]

HOUR = 3600.0
DAY = 24 * HOUR

_PARTS_OF_AN_HOUR = 2.0**32
_FORGOTTEN = 30.0  # time constants
_LARGEST_EXPONENT = 500.0


def summable_hours(seconds: Floats) -> Floats:
    """Rounded up to a binary fraction, so that a total is exact in whatever order it is added.

    Otherwise twelve rows of five minutes could reach an hour in one split, and miss it in another.
    """
    return np.ceil(seconds / HOUR * _PARTS_OF_AN_HOUR) / _PARTS_OF_AN_HOUR


def since(restart: Flags, amounts: ArrayLike, carried: ArrayLike) -> Floats:
    """The running total of amounts that are not negative. It is 0 at each restart."""
    total = np.empty(restart.shape)
    total[:] = amounts
    total.cumsum(axis=0, out=total)
    total += np.asarray(carried)
    result: Floats = total - np.maximum.accumulate(total * restart, axis=0)
    return result


def highest_since(restart: Flags, values: Floats, carried: Floats, limit: float) -> Floats:
    """The running maximum of values, held between 0 and `limit`. It is 0 at each restart."""
    floor = limit * np.cumsum(restart, axis=0)
    highest = np.maximum.accumulate(values.clip(0, limit) * ~restart + floor, axis=0)
    result: Floats = np.maximum(highest, carried) - floor
    return result


def previous(values: NDArray[Any], carried: ArrayLike) -> NDArray[Any]:
    shifted = np.empty_like(values)
    shifted[:1], shifted[1:] = carried, values[:-1]
    return shifted


def filled(values: Floats, carried: ArrayLike) -> Floats:
    """A table with each NaN replaced by the last number above it."""
    if not (missing := np.isnan(values)).any():
        return values
    last = np.maximum.accumulate(np.arange(1, len(values) + 1)[:, None] * ~missing, axis=0)
    above = np.vstack([np.broadcast_to(carried, values.shape[1:]), values])
    return np.take_along_axis(above, last, axis=0)


def fading(values: Floats, steps: Floats, carried: Floats) -> Floats:
    """Exponential averages of a table's columns. `steps` is each row's length in time constants."""
    steps = np.minimum(steps, _FORGOTTEN)
    clock, gains, result = steps.cumsum(), -np.expm1(-steps), np.empty_like(values)
    brief = len(clock) and clock[-1] < _LARGEST_EXPONENT
    for rows in [slice(0, None)] if brief else stretches(clock // _LARGEST_EXPONENT):
        growth = np.exp(clock[rows] - (clock[rows.start] - steps[rows.start]))
        part = result[rows]
        np.multiply(values[rows], (gains[rows] * growth)[:, None], out=part)
        part[0] += carried
        part.cumsum(axis=0, out=part)
        part *= (1 / growth)[:, None]
        carried = part[-1]
    return result


def stretches(keys: NDArray[Any]) -> Iterator[slice]:
    """The runs of rows with equal keys, which may be a table."""
    differs = keys[1:] != keys[:-1]
    starts = np.flatnonzero(differs.any(axis=1) if keys.ndim > 1 else differs) + 1
    edges = [0, *starts.tolist(), len(keys)] if len(keys) else []
    return (slice(start, stop) for start, stop in pairwise(edges))


def ticks(clock: Floats, before: float, period: float) -> Flags:
    """The rows at which a clock passes a multiple of the period."""
    count = clock // period
    passed: Flags = count > previous(count, before // period)
    return passed
