"""Judge one set of readings by what any water-cooled chiller does, healthy or not."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from chillwatch.core.refrigerants import curve
from chillwatch.core.signals import SIGNALS, Reading

CHILLED_IN, CHILLED_OUT = "chilled_water_entering_temp", "chilled_water_leaving_temp"
COOLING_IN, COOLING_OUT = "condenser_water_entering_temp", "condenser_water_leaving_temp"
EVAPORATING, CONDENSING = "evaporator_saturation_temp", "condenser_saturation_temp"
_LOOPS = (
    (CHILLED_IN, CHILLED_OUT, "chilled_water_flow"),
    (COOLING_OUT, COOLING_IN, "condenser_water_flow"),
)
_FROM_PRESSURE = {"evaporator_pressure": EVAPORATING, "condenser_pressure": CONDENSING}


class Band(NamedTuple):
    """Outside `low` to `high` is odd. Inside, nearness to `typical` only breaks ties."""

    low: float
    high: float
    typical: float = 0.0
    spread: float = float("inf")


# Running or stopped. These are tighter than the daemon's plausibility limits.
_BANDS = {
    CHILLED_IN: Band(-12, 38, 13, 5),
    CHILLED_OUT: Band(-15, 36, 9, 5),
    COOLING_IN: Band(4, 50, 25, 7),
    COOLING_OUT: Band(4, 58, 28, 7),
    EVAPORATING: Band(-20, 38, 7, 6),
    CONDENSING: Band(3.9, 62, 29, 8),
    "discharge_temp": Band(8, 115, 45, 15),
    "oil_sump_temp": Band(10, 90, 48, 10),
    "oil_feed_temp": Band(8, 80, 42, 10),
    "suction_temp": Band(-20, 45, 9, 8),
    "liquid_line_temp": Band(3, 60, 26, 8),
    "subcooling": Band(-12, 22, 3, 4),
    "power": Band(-2, 6000),
    "motor_current": Band(-2, 4000),
    "chilled_water_flow": Band(-2, 1500),
    "condenser_water_flow": Band(-2, 2000),
}
# The first signal minus the second.
_RUNNING_GAPS = {
    (CHILLED_IN, CHILLED_OUT): Band(-0.7, 15, 4.5, 2.5),
    (COOLING_OUT, COOLING_IN): Band(-0.7, 15, 4, 2.5),
    (CHILLED_OUT, EVAPORATING): Band(-3, 12, 2, 2),
    (CONDENSING, COOLING_OUT): Band(-3, 16, 2, 2.5),
    (CONDENSING, EVAPORATING): Band(0, 70),
    ("discharge_temp", CONDENSING): Band(-8, 55, 15, 12),
    ("suction_temp", EVAPORATING): Band(-5, 22, 3, 4),
    (CONDENSING, "liquid_line_temp"): Band(-4, 22, 3, 4),
}
# Gauge for absolute moves an approach by only 4 to 9 K, so those from pressures are held closer.
_PRESSURE_GAPS = {
    (CHILLED_OUT, EVAPORATING): Band(-2.5, 7.5, 2, 2),
    (CONDENSING, COOLING_OUT): Band(-1.5, 16, 2, 2.5),
}
_STOPPED_GAPS = {
    (CHILLED_IN, CHILLED_OUT): Band(-13, 15, 0, 4),
    (COOLING_OUT, COOLING_IN): Band(-15, 15, 0, 4),
}
_EFFICIENCY = Band(1.1, 19, 5.5, 3)  # cooling over power
_HEAT_BALANCE = Band(0.3, 3.5, 1.2, 0.4)  # heat rejected over cooling


class Oddity(NamedTuple):
    signals: tuple[str, ...]
    text: str


@dataclass
class Verdict:
    running: bool = False
    oddities: list[Oddity] = field(default_factory=list)
    strangeness: float = 0.0  # of what is not odd

    @property
    def suspects(self) -> set[str]:
        return {signal for oddity in self.oddities for signal in oddity.signals}

    @property
    def odd_alone(self) -> set[str]:
        return {oddity.signals[0] for oddity in self.oddities if len(oddity.signals) == 1}

    @property
    def weight(self) -> int:
        """A signal that is odd alone counts most, as it hides the comparisons that use it."""
        return len(self.oddities) + 2 * len(self.odd_alone)

    def check(self, value: float, band: Band, signals: tuple[str, ...], text: str) -> bool:
        if usual := band.low <= value <= band.high:
            self.strangeness += min(((value - band.typical) / band.spread) ** 2, 9)
        else:
            self.oddities.append(Oddity(signals, f"{text}; usual is {band.low:g} to {band.high:g}"))
        return usual


def judge(readings: Mapping[str, Reading], refrigerant: str | None) -> Verdict:
    verdict = Verdict()
    values: dict[str, float] = {}
    source = {name: name for name in SIGNALS}  # the signal that a value came from
    for name, reading in readings.items():
        if isinstance(reading, str):
            verdict.oddities.append(Oddity((name,), f"{name} has no value: {reading}"))
            continue
        band = _BANDS.get(name, Band(SIGNALS[name].low, SIGNALS[name].high))
        saturation = curve(refrigerant) if refrigerant and name in _FROM_PRESSURE else None
        if saturation:
            band = Band(saturation.lowest_kpa, saturation.highest_kpa)
        stands_for, text = name, f"{name} is {reading:.5g} {SIGNALS[name].unit}"
        if not verdict.check(reading, band, (name,), text):
            continue
        if saturation and _FROM_PRESSURE[name] not in readings:
            stands_for, reading = _FROM_PRESSURE[name], saturation.temperature(reading)
            text = f"{name} means {reading:.1f} degC for {refrigerant}"
            if not verdict.check(reading, _BANDS[stands_for], (name,), text):
                continue
        values[stands_for], source[stands_for] = reading, name

    verdict.running = all(signs := list(_signs_of_running(values))) and bool(signs)
    for pair, band in (_RUNNING_GAPS if verdict.running else _STOPPED_GAPS).items():
        if pair[0] in values and pair[1] in values:
            signals = (source[pair[0]], source[pair[1]])
            gap = values[pair[0]] - values[pair[1]]
            band = band if signals == pair else _PRESSURE_GAPS.get(pair, band)
            verdict.check(gap, band, signals, f"{pair[0]} minus {pair[1]} is {gap:.1f} K")
    if verdict.running:
        _check_energy(verdict, values)
    return verdict


def _signs_of_running(values: Mapping[str, float]) -> Iterator[bool]:
    if "running" in values:
        yield values["running"] != 0
    # An oil heater and the controls draw a few kW from a stopped machine, which moves no heat.
    if drives := [values[name] for name in ("power", "motor_current") if name in values]:
        yield max(drives) > (0.5 if all(_heat(values, *loop) for loop in _LOOPS) else 8)
        if EVAPORATING in values and CONDENSING in values:
            yield abs(values[CONDENSING] - values[EVAPORATING]) > 6


def _heat(values: Mapping[str, float], warm: str, cool: str, flow: str) -> float | None:
    """kW, where the temperature difference is large enough to trust."""
    known = {warm, cool, flow} <= values.keys()
    if known and values[flow] > 0.1 and values[warm] - values[cool] > 1.2:
        return 4.19 * values[flow] * (values[warm] - values[cool])
    return None


def _check_energy(verdict: Verdict, values: Mapping[str, float]) -> None:
    cooling, rejected = (_heat(values, *loop) for loop in _LOOPS)
    if cooling is not None and values.get("power", 0) > 0:
        ratio = cooling / values["power"]
        text = f"the cooling is {ratio:.3g} times the power"
        verdict.check(ratio, _EFFICIENCY, ("power", "chilled_water_flow"), text)
    if cooling and rejected is not None:
        text = f"the heat rejected is {rejected / cooling:.3g} times the cooling"
        flows = ("condenser_water_flow", "chilled_water_flow")
        verdict.check(rejected / cooling, _HEAT_BALANCE, flows, text)
