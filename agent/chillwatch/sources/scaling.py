"""From the number that a device or a topic gives to a reading in stored units."""

import math
from collections.abc import Callable, Iterator

from msgspec import Struct

from chillwatch.core.machine.signals import Reading, conversion


class ScaledPoint(Struct, frozen=True, kw_only=True):
    """A line of `[chiller.signals]` that gives a number: value = it * scale + offset, in `unit`."""

    link: str | None = None
    unit: str | None = None
    scale: float = 1.0
    offset: float = 0.0
    invalid: tuple[float, ...] = ()

    def mistakes(self, signal: str) -> Iterator[str]:
        try:
            conversion(signal, self.unit)
        except ValueError as error:
            yield str(error)
        if not (1e-12 <= abs(self.scale) <= 1e12 and math.isfinite(self.offset)):
            yield "scale and offset must be ordinary numbers, and scale not zero"

    def converter(self, signal: str, altitude: float | None) -> Callable[[float], Reading]:
        gain, offset = conversion(signal, self.unit, altitude)
        gain, offset = self.scale * gain, self.offset * gain + offset

        def convert(number: float) -> Reading:
            # A device's float32 is only near the sentinel that its manual prints.
            if self.invalid and any(math.isclose(number, x, rel_tol=1e-6) for x in self.invalid):
                return "sentinel"
            value = number * gain + offset
            return round(value, 6) if math.isfinite(value) else "not_finite"

        return convert
