"""One chiller's healthy behaviour: each feature as a quadratic in the operating point.

The operating point is leaving chilled water, entering condenser water and load. Power (or motor
current) stands for load, because it stays true when water flows vary and nobody meters them.
"""

import hashlib
import math
from typing import Annotated, Literal, TypeVar

import msgspec
import numpy as np

from chillwatch.core.errors import InputError
from chillwatch.core.features import FEATURES, INDEX, Point, provided
from chillwatch.core.machine import Machine
from chillwatch.core.window import Floats

FORMAT = 1

# Steps of the operating point (K, K, ln load) that matter about equally.
SCALES = (3.0, 5.0, 0.3)
TERMS = 10
SPELL_WIDTH = 4 + len(FEATURES)  # seconds, the operating point, the features

# The layout of the row that `Predictor.compare` returns.
RESIDUAL = slice(0, len(FEATURES))
EXPECTED = slice(RESIDUAL.stop, 2 * len(FEATURES))
KW_PER_PERCENT = EXPECTED.stop  # extra power that makes up 1% of lost cooling
ROW_WIDTH = KW_PER_PERCENT + 1

# Motor current moves with line voltage, which shifts every measure of cooling at a given current.
VOLTAGE_SPREAD = np.array(
    [0.9 * (f.name in ("evaporator_delta", "condenser_delta", "capacity")) for f in FEATURES]
)

_Place = Annotated[float, msgspec.Meta(ge=-500, le=500)]
_Three = tuple[_Place, _Place, _Place]
_Term = Annotated[float, msgspec.Meta(ge=-1e4, le=1e4)]
_Terms = Annotated[tuple[_Term, ...], msgspec.Meta(min_length=TERMS, max_length=TERMS)]
_Number = TypeVar("_Number", float, Floats)


def terms(a: _Number, b: _Number, c: _Number) -> list[_Number]:
    """The quadratic's terms, for a centred and scaled operating point."""
    return [a * 0 + 1, a, b, c, a * a, b * b, c * c, a * b, a * c, b * c]


class Curve(msgspec.Struct, frozen=True):
    coefficients: _Terms
    spread: Annotated[float, msgspec.Meta(ge=0)]  # of a healthy window's centre about the curve


class _Versioned(msgspec.Struct):
    format: int


class Baseline(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    drive: Literal["power", "motor_current"]
    steady_hours: float
    middle: _Three
    low: _Three
    high: _Three
    # A point is in range inside low..high, where also |leverage @ terms| is at most 1. The second
    # test excludes corners never visited, such as full load on cold condenser water.
    leverage: Annotated[tuple[_Terms, ...], msgspec.Meta(min_length=TERMS, max_length=TERMS)]
    curves: dict[str, Curve]
    spells: bytes  # a sample of the healthy data, as float32 rows, for extending the range later

    def encode(self) -> bytes:
        return msgspec.json.encode(self)

    @classmethod
    def decode(cls, content: bytes) -> "Baseline":
        content = content.removeprefix(b"\xef\xbb\xbf")
        try:
            version = msgspec.json.decode(content, type=_Versioned).format
            if version > FORMAT:
                raise InputError(f"baseline format {version} needs a newer chillwatch")
            baseline = msgspec.json.decode(content, type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"not a chillwatch baseline: {error}") from None
        required = {feature.name for feature in FEATURES if not feature.optional}
        if not required <= set(baseline.curves) <= set(INDEX):
            raise InputError("not a chillwatch baseline: its curves are not those of the features")
        if len(baseline.spells) % (4 * SPELL_WIDTH):
            raise InputError("not a chillwatch baseline: its spells are cut short")
        return baseline

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.encode()).hexdigest()[:12]

    def describe(self) -> str:
        labels = ", ".join(FEATURES[INDEX[name]].label for name in self.curves)
        return (
            f"Fitted on {self.steady_hours:.0f} steady hours.\n"
            f"Range: {describe_range(self.low, self.high, self.drive)}.\n"
            f"Watches: {labels}."
        )


def describe_range(low: _Three, high: _Three, drive: str) -> str:
    load = f"{math.exp(low[2]):.0f} to {math.exp(high[2]):.0f}"
    return (
        f"leaving chilled water {low[0]:.1f} to {high[0]:.1f} degC, "
        f"entering condenser water {low[1]:.1f} to {high[1]:.1f} degC, "
        + (f"power {load} kW" if drive == "power" else f"motor current {load}")
    )


class Predictor:
    """A baseline made ready for one chiller's machine: one matrix product a sample."""

    def __init__(self, baseline: Baseline, machine: Machine) -> None:
        lacking = (*machine.lacking, *{baseline.drive} - set(machine.signals))
        if lacking:
            raise InputError(f"the baseline needs {', '.join(lacking)}, which is not mapped")
        self.baseline = baseline
        pairs = zip(FEATURES, provided(machine.signals), strict=True)
        self.watched = np.array([has and f.name in baseline.curves for f, has in pairs])
        self.spread = np.zeros(len(FEATURES))
        coefficients = np.zeros((len(FEATURES), TERMS))
        for name, curve in baseline.curves.items():
            coefficients[INDEX[name]], self.spread[INDEX[name]] = curve.coefficients, curve.spread
        if baseline.drive == "motor_current":
            self.spread = np.hypot(self.spread, VOLTAGE_SPREAD)
        self._matrix = np.zeros((ROW_WIDTH + TERMS, TERMS))
        self._matrix[RESIDUAL] = -coefficients
        self._matrix[EXPECTED] = coefficients
        self._matrix[ROW_WIDTH:] = baseline.leverage
        cooling = coefficients[INDEX["capacity" if self.watched[-1] else "evaporator_delta"]]
        # Percent of cooling gained for each percent of power, in the middle of the range.
        gain = max(float(cooling[3]) / (100 * SCALES[2]), 1.0)
        self._kw_per_percent = 0.01 / gain if baseline.drive == "power" else math.nan

    def compare(self, point: Point, features: list[float]) -> Floats | None:
        """Residuals (NaN where a sensor is absent) and expected values; None if out of range."""
        leaving, condenser = point.chilled_leaving, point.condenser_entering
        load = math.log(point.drive)
        low, high, middle = self.baseline.low, self.baseline.high, self.baseline.middle
        if not (
            low[0] <= leaving <= high[0]
            and low[1] <= condenser <= high[1]
            and low[2] <= load <= high[2]
        ):
            return None
        row: Floats = self._matrix.dot(
            terms(
                (leaving - middle[0]) / SCALES[0],
                (condenser - middle[1]) / SCALES[1],
                (load - middle[2]) / SCALES[2],
            )
        )
        leverage = row[ROW_WIDTH:]
        if leverage.dot(leverage) > 1:
            return None
        row[RESIDUAL] += features
        row[KW_PER_PERCENT] = point.drive * self._kw_per_percent
        return row[:ROW_WIDTH]
