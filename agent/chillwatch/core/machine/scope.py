"""A part of a chiller that is judged by itself, and how a sample reads from where it stands.

A chiller with one circuit is one scope. With several, each circuit is a scope with its refrigerant
signals, and the whole chiller is another with the water's.
"""

import math
from collections.abc import Mapping

from msgspec import Struct

from chillwatch.core.intake import features
from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER, LOADS, SATURATION, Machine
from chillwatch.core.machine.refrigerants import curve
from chillwatch.core.machine.signals import in_circuit, signal_named

# The operating point. `load` is a logarithm; `sharing` is the other circuits' share of the load.
AXES = ("leaving", "sink", "load", "sharing")
STOPPED_LIFT_K = 3.0  # refrigerant pressures equalise once the compressor stops
# An idle condenser is no warmer than what cools it, but for its sensors' errors. By air or not.
_WORKING_SPLIT_K = {True: 4.5, False: 2.0}
_LIFT = ("condenser_saturation_temp", "evaporator_saturation_temp")
_SHARED = (*CHILLED, *CONDENSER_WATER, "outdoor_air_temp", "fan_speed", "running")
_WATER_FEATURES = [
    features.INDEX[n] for n in ("evaporator_delta", "condenser_delta", "delta_ratio")
]

Readings = dict[str, float]


class Basis(Struct, frozen=True):
    """The signals that place the operating point, by their plain names."""

    load: str
    sink: str | None


class Scope:
    """It takes the best basis that the machine has, unless a baseline wants another."""

    def __init__(
        self, machine: Machine, circuit: str | None = None, wanted: Basis | None = None
    ) -> None:
        self.machine, self.circuit = machine, circuit
        self._circuits = machine.circuits if len(machine.circuits) > 1 else ()
        self.sources = self._own_signals()  # by plain name, what the machine calls each
        offered = {name: terms for name in LOADS if (terms := self.terms_of(name))}
        own = [name for name in offered if circuit and name in self.sources]
        self.load = wanted.load if wanted and wanted.load in offered else next(iter(own or offered))
        self.load_signals = offered[self.load]
        self._divided = bool(circuit and self._circuits) and self.load not in self.sources
        self._working_split = _WORKING_SPLIT_K[machine.air_cooled]
        self._shares = self._signals_of_shares()
        self._saturation = [
            (SATURATION[name], source, name == "condenser_pressure")
            for name, source in self.sources.items()
            if source in machine.pressures
        ]
        self._curve = curve(machine.refrigerant) if machine.refrigerant else None
        self._renamed = any(name != source for name, source in self.sources.items())
        # A tower's water follows the outdoor air, if loosely.
        sinks = (wanted and wanted.sink, CONDENSER_WATER[0], "outdoor_air_temp")
        self._sink = next((name for name in sinks if name and name in self.sources), "")
        self.basis = Basis(self.load, self._sink or None)
        stand_ins = {name: source for name, source, _ in self._saturation}
        if self._sink in self.sources:
            stand_ins["sink"] = self.sources[self._sink]
        if "liquid_line_temp" in self.sources and _LIFT[0] in stand_ins | self.sources:
            stand_ins["subcooling"] = self.sources["liquid_line_temp"]
        self.signal_for = stand_ins | self.sources | {"load": self.load_signals[0]}
        self.provided = features.provided(self.signal_for)
        if circuit and self._circuits:
            self.provided[_WATER_FEATURES] = False

    @property
    def name(self) -> str:
        """Its key in a baseline and in saved state."""
        return self.circuit if self.circuit and self._circuits else ""

    @property
    def has_water(self) -> bool:
        return not self.name

    def _own_signals(self) -> dict[str, str]:
        signals = [(signal_named(name), name) for name in self.machine.signals]
        common = {s.name: n for s, n in signals if not s.circuit}
        if self.name:
            common = {name: source for name, source in common.items() if name in _SHARED}
        return common | {s.name: n for s, n in signals if s.circuit and s.circuit == self.circuit}

    def terms_of(self, load: str) -> tuple[str, ...]:
        """The signals that add up to this measure of load."""
        if load in self.sources:
            return (self.sources[load],)
        if load in self.machine.signals:
            return (load,)
        named = (in_circuit(circuit, load) for circuit in self._circuits)
        return tuple(name for name in named if name in self.machine.signals)

    def _signals_of_shares(self) -> list[str]:
        for load in LOADS:
            names = [in_circuit(circuit, load) for circuit in self._circuits]
            if names and set(names) <= set(self.machine.signals):
                return names
        return []

    def read(self, values: Mapping[str, float]) -> Readings:
        """Good values by their plain names, with `sink`, `load` and `sharing` where known."""
        if self._renamed or self.name:
            readings = {name: values[key] for name, key in self.sources.items() if key in values}
        else:
            readings = dict(values)
        for name, source, bubble in self._saturation:
            if self._curve and source in values:
                saturation = self._curve.bubble if bubble else self._curve.temperature
                readings[name] = saturation(values[source])
        if "liquid_line_temp" in readings and _LIFT[0] in readings:
            readings.setdefault("subcooling", readings[_LIFT[0]] - readings["liquid_line_temp"])
        if self._sink in readings:
            readings["sink"] = readings[self._sink]
        load = 0.0
        for name in self.load_signals:
            load += values.get(name, math.nan)
        if self.load == "chilled_water_flow":
            delta = readings.get(CHILLED[0], math.nan) - readings.get(CHILLED[1], math.nan)
            load *= delta * features.WATER_KJ_PER_LITRE_K
        if self._circuits:
            shares = self._circuit_shares(values, readings.get("sink", math.nan))
            own = shares[self._circuits.index(self.name)] if self.name else max(shares)
            readings["sharing"] = 1 - own
            load *= own if self._divided else 1
        if load == load:
            readings["load"] = load
        return readings

    def _circuit_shares(self, values: Mapping[str, float], sink: float) -> list[float]:
        if self._shares:
            loads = [max(values.get(name, 0.0), 0.0) for name in self._shares]
        else:
            loads = [float(self._seems_on(circuit, values, sink)) for circuit in self._circuits]
        total = sum(loads) or 1.0
        return [load / total for load in loads]

    def _seems_on(self, circuit: str, values: Mapping[str, float], sink: float) -> bool:
        """For a circuit with no measure of its own load."""
        condensing, evaporating = (values.get(in_circuit(circuit, n), math.nan) for n in _LIFT)
        if self._curve and math.isnan(condensing + evaporating):
            low, high = (values.get(in_circuit(circuit, name), math.nan) for name in SATURATION)
            condensing, evaporating = self._curve.bubble(high), self._curve.temperature(low)
        idle = condensing - evaporating < STOPPED_LIFT_K or condensing - sink < self._working_split
        return not idle and values.get(in_circuit(circuit, "running")) != 0

    def signals_of(self, feature: features.Feature) -> list[str]:
        return [self.signal_for[name] for name in feature.signals if name in self.signal_for]


def scopes_of(machine: Machine, bases: Mapping[str, Basis] | None = None) -> list[Scope]:
    """The whole chiller comes first. `bases` has a baseline's choice for each scope's name."""
    if not machine.diagnosable:
        return []
    bases, circuits = bases or {}, machine.circuits
    if len(circuits) < 2:
        return [Scope(machine, circuits[0] if circuits else None, bases.get(""))]
    own = [Scope(machine, circuit, bases.get(circuit)) for circuit in circuits]
    return [Scope(machine, None, bases.get("")), *(scope for scope in own if scope.provided.any())]


def operating_point(readings: Readings) -> tuple[float, float, float, float]:
    get = readings.get
    return (
        get(CHILLED[1], math.nan),
        get("sink", math.nan),
        math.log(readings["load"]),
        get("sharing", 0.0),
    )


def lift(readings: Readings) -> float:
    return readings.get(_LIFT[0], math.nan) - readings.get(_LIFT[1], math.nan)
