"""A part of a chiller that is judged by itself, and how the rows read from where it stands.

A chiller with one circuit is one scope. With several, each circuit is a scope with its refrigerant
signals, and the whole chiller is another with the water's.
"""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER, LOADS, SATURATION, Machine
from chillwatch.core.machine.refrigerants import curve
from chillwatch.core.machine.signals import EXTRA, in_circuit, signal_named
from chillwatch.core.series import Flags, Floats

# A fault tilts an even split a little, which must not pass for a new operating point.
_EVENLY_SHARED = 0.42
WATER_KJ_PER_LITRE_K = 4.19
EVAPORATING, CONDENSING = "evaporator_saturation_temp", "condenser_saturation_temp"
STOPPED_LIFT_K = 3.0  # refrigerant pressures equalise once the compressor stops
# An idle condenser is no warmer than what cools it, but for its sensors' errors. By air or not.
_WORKING_SPLIT_K = {True: 4.5, False: 2.0}
_SHARED = (*CHILLED, *CONDENSER_WATER, "outdoor_air_temp", "fan_speed", "running")


class Readings(dict[str, Floats]):
    """Columns by name. One that the chiller does not have reads as NaN."""

    def __init__(self, columns: Mapping[str, Floats], length: int) -> None:
        super().__init__(columns)
        self.absent = np.full(length, np.nan)

    def __missing__(self, name: str) -> Floats:
        return self.absent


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
        # A tower's water follows the outdoor air, if loosely.
        sinks = (wanted and wanted.sink, CONDENSER_WATER[0], "outdoor_air_temp")
        self._sink = next((name for name in sinks if name and name in self.sources), "")
        self.basis = Basis(self.load, self._sink or None)
        stand_ins = {name: source for name, source, _ in self._saturation}
        if self._sink in self.sources:
            stand_ins["sink"] = self.sources[self._sink]
        if "liquid_line_temp" in self.sources and CONDENSING in stand_ins | self.sources:
            stand_ins["subcooling"] = self.sources["liquid_line_temp"]
        self.signal_for = stand_ins | self.sources | {"load": self.load_signals[0]}
        unplaced = machine.needing_altitude
        # Readings of which only changes mean anything, until the altitude is set.
        self.unplaced = {name for name, source, _ in self._saturation if source in unplaced}
        if CONDENSING in self.unplaced and "subcooling" not in self.sources:
            self.unplaced.add("subcooling")
        self.extras = [n for n in self.sources if n.startswith(EXTRA)]

    @property
    def name(self) -> str:
        """Its key in a baseline and in saved state."""
        return self.circuit if self.circuit and self._circuits else ""

    @property
    def has_water(self) -> bool:
        return not self.name

    @property
    def electric(self) -> bool:
        return self.load in ("power", "motor_current")

    @property
    def own_meter(self) -> bool:
        return self.electric and not self._divided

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

    def read(self, values: Readings) -> Readings:
        """By their plain names, with `sink`, `load`, and `sharing`: the other circuits' share."""
        readings = Readings({n: values[key] for n, key in self.sources.items()}, len(values.absent))
        for name, source, bubble in self._saturation:
            if self._curve:
                saturation = self._curve.bubble if bubble else self._curve.temperature
                readings[name] = saturation(values[source])
        if "liquid_line_temp" in readings and "subcooling" not in readings:
            readings["subcooling"] = readings[CONDENSING] - readings["liquid_line_temp"]
        readings["sink"] = readings[self._sink]
        load = np.sum([values[name] for name in self.load_signals], axis=0)
        if self.load == "chilled_water_flow":
            load *= (readings[CHILLED[0]] - readings[CHILLED[1]]) * WATER_KJ_PER_LITRE_K
        if self._circuits:
            shares = self._circuit_shares(values, readings["sink"])
            own = shares[self._circuits.index(self.name)] if self.name else shares.max(axis=0)
            readings["sharing"] = 1 - own if self.name else np.minimum(1 - own, _EVENLY_SHARED)
            load *= own if self._divided else 1
        readings["load"] = load
        return readings

    def _circuit_shares(self, values: Readings, sink: Floats) -> Floats:
        if self._shares:
            loads = np.fmax([values[name] for name in self._shares], 0.0)
        else:
            loads = np.array([self._seems_on(each, values, sink) for each in self._circuits], float)
        shares: Floats = loads / np.maximum(loads.sum(axis=0), 1e-12)
        return shares

    def _seems_on(self, circuit: str, values: Readings, sink: Floats) -> Flags:
        """For a circuit with no measure of its own load."""
        hot, cold = (values[in_circuit(circuit, name)] for name in (CONDENSING, EVAPORATING))
        if self._curve and in_circuit(circuit, CONDENSING) not in values:
            low, high = (values[in_circuit(circuit, name)] for name in SATURATION)
            hot, cold = self._curve.bubble(high), self._curve.temperature(low)
        idle = (hot - cold < STOPPED_LIFT_K) | (hot - sink < self._working_split)
        on: Flags = ~idle & (values[in_circuit(circuit, "running")] != 0)
        return on

    def signals_of(self, readings: tuple[str, ...]) -> list[str]:
        return [self.signal_for[name] for name in readings if name in self.signal_for]
