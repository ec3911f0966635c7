"""One poll of one chiller, from whichever sources."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from chillwatch.core.machine.signals import Reading


class Sample(Struct, gc=False):
    """Each signal of the machine is in `values`, in stored units, or in `reasons`."""

    wall: float
    monotonic: float  # delays run on this alone
    values: dict[str, float]
    reasons: dict[str, str] = {}  # short and snake_case, such as "timeout"
    ages: dict[str, float] = {}  # seconds, for values that were not read just now

    @classmethod
    def of(
        cls, wall: float, monotonic: float, signals: Iterable[str], readings: Iterable[Reading]
    ) -> Self:
        sample = cls(wall, monotonic, {})
        for name, reading in zip(signals, readings, strict=True):
            if isinstance(reading, str):
                sample.reasons[name] = reading
            else:
                sample.values[name] = reading
        return sample


def samples_of(
    signals: Sequence[str], times: NDArray[np.float64], values: NDArray[np.float64]
) -> Iterator[Sample]:
    """From a column a signal, with NaN for what is missing."""
    gaps = np.isnan(values).sum(axis=1).tolist()
    for time, row, has_gap in zip(times.tolist(), values.tolist(), gaps, strict=True):
        if has_gap:
            yield Sample.of(time, time, signals, ("missing" if v != v else v for v in row))
        else:
            yield Sample(time, time, dict(zip(signals, row, strict=True)))
