"""Examine one set of readings: could they all have come from one chiller at one moment?"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from chillwatch.commission import usual
from chillwatch.commission.usual import (
    CHILLED_IN,
    CHILLED_OUT,
    CONDENSING,
    COOLING_IN,
    COOLING_OUT,
    EVAPORATING,
    OUTDOORS,
    Band,
)
from chillwatch.core.machine.description import SATURATION, Machine
from chillwatch.core.machine.refrigerants import curve
from chillwatch.core.machine.scope import WATER_KJ_PER_LITRE_K
from chillwatch.core.machine.signals import Reading, in_circuit, signal_named

# Each in its own unit: kW, A or percent.
_DRIVES = ("power", "motor_current", "compressor_load", "compressor_speed")
_LEAST_DRIVE = 3.0  # only a compressor whose small capacity is stated runs on less
_STANDBY_DRIVE = 8.0  # an oil heater and the controls draw up to this
_SURE_DRIVE = 25.0
# In K.
_NO_LIFT, _SOME_LIFT, _WORKING_LIFT = 2.0, 6.0, 10.0
_HIGH_LIFT = 20.0  # more than the weather usually leaves in a stopped machine
_HOT_CONDENSER = {OUTDOORS: 5.0, COOLING_OUT: 1.0}  # above what cools it
_WORKING_DELTA = 1.2  # of the water
_SURE_DELTA = 3.5  # a real chiller's pair of sensors has been seen over 2 K apart at standstill

_MOST_STRANGENESS = 9.0  # that one value adds
_TYPICAL_DRIVE = 80.0


class Oddity(NamedTuple):
    signals: tuple[str, ...]  # whose lines in the map could be to blame
    text: str


@dataclass
class Examination:
    running: bool = False
    oddities: list[Oddity] = field(default_factory=list)
    strangeness: float = 0.0  # of what is not odd
    power_checked: bool = False  # against a flow or the capacity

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
        if is_usual := band.low <= value <= band.high:
            self.strangeness += min(((value - band.typical) / band.spread) ** 2, _MOST_STRANGENESS)
        else:
            self.oddities.append(Oddity(signals, f"{text}; usual is {band.low:g} to {band.high:g}"))
        return is_usual


@dataclass
class _Part:
    """The whole chiller's own values, or one circuit's, by their plain names."""

    values: dict[str, float] = field(default_factory=dict)
    signals: dict[str, str] = field(default_factory=dict)  # that each value came from

    def __or__(self, other: "_Part") -> "_Part":
        return _Part(self.values | other.values, self.signals | other.signals)

    def gap(self, first: str, second: str) -> float:
        """NaN without both, so that every comparison with it is false."""
        return self.values.get(first, math.nan) - self.values.get(second, math.nan)

    @property
    def lift(self) -> float:
        return abs(self.gap(CONDENSING, EVAPORATING))

    @property
    def drives(self) -> dict[str, float]:
        return {self.signals[name]: self.values[name] for name in _DRIVES if name in self.values}


def examine(readings: Mapping[str, Reading], machine: Machine) -> Examination:
    found = Examination()
    parts = {circuit: _Part() for circuit in (None, *machine.circuits)}
    for name, reading in readings.items():
        if isinstance(reading, str):
            found.oddities.append(Oddity((name,), f"{name} has no value: {reading}"))
        elif known := _check_alone(found, name, reading, machine):
            part = parts[signal_named(name).circuit]
            part.values[known[0]], part.signals[known[0]] = known[1], name
    whole = parts.pop(None)
    circuits = list(parts.values())
    least = min(_LEAST_DRIVE, usual.POWER_SHARE.low * (machine.capacity or math.inf))
    some_drive = any(v >= least for part in circuits for v in part.drives.values())
    for circuit in circuits:
        seen = whole | circuit
        # Check valves hold a resting circuit's lift, while its neighbour cools the water.
        may_rest = len(circuits) > 1 and (some_drive or not circuit.drives) and not _is_hot(seen)
        is_running = _check_running(found, circuit, seen, circuit.lift, least, may_rest)
        _check_gaps(found, circuit, seen, is_running, machine)
        found.running |= is_running
    lifts = [part.lift for part in (whole, *circuits) if not math.isnan(part.lift)]
    found.running |= _check_running(found, whole, whole, max(lifts, default=math.nan), least)
    _check_gaps(found, whole, whole, found.running, machine)
    if found.running:
        _check_energy(found, whole, circuits, machine.capacity)
    return found


def _is_hot(seen: _Part) -> bool:
    return any(seen.gap(CONDENSING, sink) > least for sink, least in _HOT_CONDENSER.items())


def _check_alone(
    found: Examination, name: str, value: float, machine: Machine
) -> tuple[str, float] | None:
    """What a usual value stands for: itself or, for a pressure, a saturation temperature."""
    signal = signal_named(name)
    bands = usual.ALONE_OUTDOORS if machine.air_cooled else usual.ALONE
    band = bands.get(signal.name, Band(signal.low, signal.high))
    stands_for = SATURATION.get(signal.name)
    saturation = curve(machine.refrigerant) if machine.refrigerant and stands_for else None
    if saturation:
        band = Band(saturation.lowest_kpa, saturation.highest_kpa)
    if not found.check(value, band, (name,), _stated(name, value)):
        return None
    if not (saturation and stands_for) or name not in machine.pressures:
        return signal.name, value
    celsius = (saturation.bubble if stands_for == CONDENSING else saturation.temperature)(value)
    text = f"{name} means {celsius:.1f} degC for {machine.refrigerant}"
    return (stands_for, celsius) if found.check(celsius, bands[stands_for], (name,), text) else None


def _stated(name: str, value: float) -> str:
    signal = signal_named(name)
    unit = "" if signal.quantity == "current" else signal.unit
    return f"{name} is {value:.5g} {unit}".strip()


def _work_seen(seen: _Part, lift: float) -> list[str]:
    """The signs, in the temperatures alone, that heat is being pumped; none if one denies it."""
    cooled, warmed = seen.gap(CHILLED_IN, CHILLED_OUT), seen.gap(COOLING_OUT, COOLING_IN)
    signs = [
        (lift, _WORKING_LIFT, f"the lift is {lift:.0f} K"),
        (cooled, _WORKING_DELTA, f"the chilled water is cooled by {cooled:.1f} K"),
        (warmed, _WORKING_DELTA, f"the condenser water is warmed by {warmed:.1f} K"),
    ]
    if any(value <= least for value, least, _ in signs):
        return [signs[0][2]] if lift > _HIGH_LIFT else []
    return [text for value, least, text in signs if value > least]


def _check_running(
    found: Examination, own: _Part, seen: _Part, lift: float, least: float, may_rest: bool = False
) -> bool:
    """Whether a part is running. Its temperatures, drives and `running` must tell one story.

    One sign of work proves nothing: valves hold a lift, and still water any difference.
    """
    drives, flag = own.drives, own.values.get("running")
    signs = [] if may_rest else _work_seen(seen, lift)
    works = len(signs) > 1 and (
        lift > _WORKING_LIFT or seen.gap(CHILLED_IN, CHILLED_OUT) > _SURE_DELTA
    )
    driven = any(value > (least if signs else _STANDBY_DRIVE) for value in drives.values())
    is_running = (driven or bool(works and (flag or not drives))) and not lift <= _SOME_LIFT
    if flag == 0 and is_running:
        name = own.signals["running"]
        found.oddities.append(Oddity((name,), f"{name} is 0, yet the chiller is at work"))
    for name, value in drives.items():
        contradiction = f"{_stated(name, value)}, yet {' and '.join(signs[:2])}"
        if lift < _NO_LIFT and value > _SURE_DRIVE:
            text = f"{_stated(name, value)} with no lift: has the chiller only just started?"
            found.oddities.append(Oddity((), text))
        elif value > least:
            found.strangeness += math.log10(value / _TYPICAL_DRIVE) ** 2 * is_running
        elif signs and (is_running or (works and flag is None)):
            found.oddities.append(Oddity((name,), contradiction))
        elif works or (signs and flag != 0):
            found.oddities.append(Oddity((), f"{contradiction}: is the chiller really stopped?"))
    return is_running


def _check_gaps(
    found: Examination, own: _Part, seen: _Part, running: bool, machine: Machine
) -> None:
    outdoors = machine.air_cooled
    gaps = usual.RUNNING_GAPS_OUTDOORS if outdoors else usual.RUNNING_GAPS
    for pair, band in (gaps if running else usual.STOPPED_GAPS).items():
        if own.values.keys().isdisjoint(pair) or math.isnan(gap := seen.gap(*pair)):
            continue
        signals = tuple(seen.signals[name] for name in pair)
        from_pressure = any(name.endswith("_pressure") for name in signals)
        if from_pressure and not outdoors and machine.compressor != "scroll":
            band = usual.PRESSURE_GAPS.get(pair, band)
        first, second = map(in_circuit, (signal_named(name).circuit for name in signals), pair)
        found.check(gap, band, signals, f"{first} minus {second} is {gap:.1f} K")


def _heat(part: _Part, warm: str, cool: str, flow: str) -> float | None:
    """kW, where the temperature difference is large enough to trust."""
    if part.values.get(flow, 0) > 0.1 and part.gap(warm, cool) > _WORKING_DELTA:
        return WATER_KJ_PER_LITRE_K * part.values[flow] * part.gap(warm, cool)
    return None


def _check_energy(
    found: Examination, whole: _Part, circuits: list[_Part], capacity: float | None
) -> None:
    chilled_flow, cooling_flow = "chilled_water_flow", "condenser_water_flow"
    cooling = _heat(whole, CHILLED_IN, CHILLED_OUT, chilled_flow)
    rejected = _heat(whole, COOLING_OUT, COOLING_IN, cooling_flow)
    metered = [whole] if "power" in whole.values else circuits
    if all("power" in part.values for part in metered):
        meters = tuple(part.signals["power"] for part in metered)
        power = sum(part.values["power"] for part in metered)
        if power > 0 and cooling:
            text = f"the cooling is {cooling / power:.3g} times the power"
            found.check(cooling / power, usual.EFFICIENCY, (*meters, chilled_flow), text)
        if power > 0 and capacity:
            text = f"the power is {power / capacity:.3g} times the capacity"
            found.check(power / capacity, usual.POWER_SHARE, meters, text)
        found.power_checked = bool(cooling or capacity)
    if cooling and capacity:
        text = f"the cooling is {cooling / capacity:.3g} times the capacity"
        found.check(cooling / capacity, usual.COOLING_SHARE, (chilled_flow,), text)
    if cooling and rejected:
        text = f"the heat rejected is {rejected / cooling:.3g} times the cooling"
        found.check(rejected / cooling, usual.HEAT_BALANCE, (cooling_flow, chilled_flow), text)
