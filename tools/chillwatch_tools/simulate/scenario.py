"""A simulated chiller through time: load, weather, stops, a fault, its repair and sensor noise."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import get_args

import numpy as np

from chillwatch.core.baseline.from_logs import fit_baseline
from chillwatch.core.baseline.stored import Baseline
from chillwatch.core.errors import suggestion
from chillwatch.core.machine.description import Compressor, Condenser, Expansion, Machine
from chillwatch.core.machine.signals import SensorSet
from chillwatch.core.records import Fault, rfc3339
from chillwatch.core.rows import Rows
from chillwatch_tools.physics.chiller import CIRCUITS, Chiller
from chillwatch_tools.physics.fluids import Array
from chillwatch_tools.physics.population import typical_chiller
from chillwatch_tools.physics.sensors import Instruments, Sensor
from chillwatch_tools.physics.site import DAY, MIDSUMMER, Conditions, wander
from chillwatch_tools.simulate.laboratory import LABORATORY
from chillwatch_tools.simulate.tables import machine_tables

__all__ = ["DAY", "MIDSUMMER", "Scenario", "column_map_beside"]

_CHUNK = 1024  # rows made at a time, each chunk from its own seed, so that any row can come first
_WANDER_DAYS = np.array([0.19, 0.43, 1.37, 2.9, 6.1])
_DRIVERS = 3  # load, setpoint and weather
_SENSORS: dict[SensorSet, dict[str, Sensor]] = {
    "basic": {
        "chilled_water_entering_temp": Sensor(noise=0.04, wander=0.005),
        "chilled_water_leaving_temp": Sensor(noise=0.04, wander=0.005),
        "condenser_water_entering_temp": Sensor(noise=0.05, wander=0.005),
        "condenser_water_leaving_temp": Sensor(noise=0.07, wander=0.005),
        "outdoor_air_temp": Sensor(noise=0.1, wander=0.05),
        "evaporator_saturation_temp": Sensor(noise=0.06, wander=0.05),
        "condenser_saturation_temp": Sensor(noise=0.1, wander=0.03),
        "power": Sensor(noise=0.005, wander=0.002, relative=True),
    },
    "panel": {
        "discharge_temp": Sensor(noise=0.2, wander=0.08),
        "oil_sump_temp": Sensor(noise=0.08, wander=0.12),
        "fan_speed": Sensor(noise=0.003, relative=True),
    },
    "full": {
        "chilled_water_flow": Sensor(noise=0.004, wander=0.001, relative=True),
        "condenser_water_flow": Sensor(noise=0.004, wander=0.001, relative=True),
        "subcooling": Sensor(noise=0.1, wander=0.03),
        "suction_temp": Sensor(noise=0.06, wander=0.05),
        "oil_feed_temp": Sensor(noise=0.08, wander=0.12),
    },
}


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """The same fields always give the same rows. Durations are in seconds.

    Raises ValueError for a fault, circuit or sensor that the chiller does not have.
    """

    fault: Fault | None = None
    severity: float = 100.0  # 25, 50, 75 and 100 stand for RP-1043's four levels
    circuit: str = CIRCUITS[0]  # that has the fault
    drifting: str | None = None  # a signal whose sensor goes wrong
    drift: float = 1.5  # K, or percent of a power, flow or speed
    onset: float = 0.0  # of the fault and the drift, after `start`
    ramp: float = 0.0  # from the onset to their whole size
    repair: float | None = None  # of both, after `start`
    condenser: Condenser | None = None  # without any of these four, it is the laboratory's chiller
    compressor: Compressor | None = None
    expansion: Expansion | None = None
    circuits: int = 1
    capacity_kw: float = 1000.0
    sensors: SensorSet = "full"
    nightly_stop: float = 0.0  # from each midnight, UTC
    interval: float = 10.0
    start: float = MIDSUMMER
    seed: int = 0

    def __post_init__(self) -> None:
        if self.circuits not in (1, 2) or self.circuit not in CIRCUITS[: self.circuits]:
            raise ValueError("a chiller has one circuit, A, or two, A and B")
        if self.fault and self.fault not in self.chiller.faults:
            can = ", ".join(self.chiller.faults)
            raise ValueError(f"this kind of chiller cannot have {self.fault}, only {can}")
        if self.drifting and self.drifting not in self.signals:
            hint = suggestion(self.drifting, self.signals)
            raise ValueError(f"this chiller has no sensor {self.drifting!r}{hint}")
        if self.repair is not None and self.repair <= self.onset:
            raise ValueError("the repair must come after the onset")

    @property
    def _of_a_kind(self) -> bool:
        return bool(self.condenser or self.compressor or self.expansion or self.circuits > 1)

    @cached_property
    def chiller(self) -> Chiller:
        kind = (self.condenser or "water", self.compressor, self.expansion, self.circuits)
        chiller = typical_chiller(*kind) if self._of_a_kind else LABORATORY
        return replace(chiller, design=replace(chiller.design, capacity=self.capacity_kw))

    @cached_property
    def _fitted(self) -> dict[str, tuple[SensorSet, Sensor]]:
        """Every sensor that this chiller can take, on each circuit where it has two."""
        state = self.chiller.state(
            self._conditions(np.array([self.start]), np.zeros((_DRIVERS, 1)))
        )
        if not self.chiller.design.fans:
            del state["outdoor_air_temp"]
        fitted: dict[str, tuple[SensorSet, Sensor]] = {}
        for sensor_set, sensors in _SENSORS.items():
            for name, sensor in sensors.items():
                own = [f"{circuit}.{name}" for circuit in CIRCUITS if f"{circuit}.{name}" in state]
                fitted |= {each: (sensor_set, sensor) for each in own or [name] if each in state}
        return fitted

    @cached_property
    def signals(self) -> tuple[str, ...]:
        sets = get_args(SensorSet)
        included = sets[: sets.index(self.sensors) + 1]
        return tuple(name for name, (its_set, _) in self._fitted.items() if its_set in included)

    @cached_property
    def machine(self) -> Machine:
        return self.chiller.described(self.signals) if self._of_a_kind else Machine(self.signals)

    def arrays(self, seconds: float) -> tuple[Array, Array]:
        """Unix times, and a row of `signals` in stored units for each."""
        times, values = zip(*self._chunks(seconds), strict=True)
        return np.concatenate(times), np.concatenate(values)

    def _chunks(self, seconds: float) -> Iterator[tuple[Array, Array]]:
        rows = max(math.ceil(seconds / self.interval), 1)
        for first in range(0, rows, _CHUNK):
            times, values = self._chunk(first // _CHUNK)
            yield times[: rows - first], values[: rows - first]

    def window(self, time: float) -> tuple[Array, Array, float]:
        """The rows around `time`, and the time at which they run out."""
        times, values = self._chunk(max(int((time - self.start) / self.interval // _CHUNK), 0))
        return times, values, times[-1] + self.interval

    def baseline(self) -> Baseline:
        """Fitted on the same chiller, healthy, over the two weeks before `start`."""
        interval = min(max(self.interval, 60), 900)
        healthy = replace(self, fault=None, drifting=None, nightly_stop=0, interval=interval)
        times, values = replace(healthy, start=self.start - 14 * DAY).arrays(14 * DAY)
        return fit_baseline(self.machine, [[Rows.logged(times, values)]])

    def write_log(self, path: Path, seconds: float) -> Path:
        """Write a CSV trend log and, beside it, its column map, whose path is returned."""
        columns = column_map_beside(path)
        row = "%s" + ",%.3f" * len(self.signals) + "\n"
        with path.open("w") as file:
            file.write(",".join(("time", *self.signals)) + "\n")
            for times, values in self._chunks(seconds):
                rows = zip(times.tolist(), values.tolist(), strict=True)
                file.writelines(row % (rfc3339(time), *numbers) for time, numbers in rows)
        tables = machine_tables(self.machine, lambda _, name: {"column": name})
        columns.write_text(f'# For a simulated log.\n{tables}\n[time]\ncolumn = "time"\n')
        return columns

    @cached_property
    def _phases(self) -> Array:
        """Of the slow waves: a column for each driver, and then for each sensor."""
        shape = (len(_WANDER_DAYS), _DRIVERS + len(self._fitted))
        return np.random.default_rng(self.seed).uniform(0, 2 * np.pi, shape)

    def _conditions(self, times: Array, wandering: Array) -> Conditions:
        busy, hunting, weather = wandering
        days = (times - MIDSUMMER) / DAY
        angle = 2 * np.pi * days
        season = np.cos(angle / 365.25)
        load = 0.62 + 0.05 * season - 0.17 * np.cos(angle - 0.6) + 0.06 * busy
        warmth = 2 * season - 2 * np.cos(angle - 1.2) + 1.2 * weather
        air, rated = 21 + 2 * warmth, np.ones_like(times)
        return Conditions(
            load=np.clip(load, 0.25, 1.05),
            setpoint=7.0 + 0.5 * hunting,
            condenser_entering=air if self.condenser == "air" else 23.5 + warmth,
            chilled_flow=rated,
            condenser_flow=rated,
            running=times % DAY >= self.nightly_stop,
            outdoor_air=air,
            control_error=np.zeros_like(times),
            lead=(days // 7 % 2).astype(int),
            stopped_for=times % DAY,
        )

    def _chunk(self, number: int) -> tuple[Array, Array]:
        elapsed = (number * _CHUNK + np.arange(_CHUNK, dtype=float)) * self.interval
        times = self.start + elapsed
        progress = np.clip((elapsed - self.onset) / max(self.ramp, 1e-9), 0, 1)
        if self.repair is not None:
            progress *= elapsed < self.repair
        state = self.chiller.state(
            self._conditions(times, wander(times, _WANDER_DAYS, self._phases[:, :_DRIVERS])),
            {self.fault: self.severity * progress} if self.fault else {},
            CIRCUITS.index(self.circuit),
        )
        sensors = {name: self._fitted[name][1] for name in self.signals}
        if name := self.drifting:
            unit = state[name] / 100 if sensors[name].relative else 1
            state[name] = state[name] + self.drift * progress * unit
        instruments = Instruments(
            sensors, _WANDER_DAYS, self._phases[:, _DRIVERS:][:, : len(sensors)]
        )
        noise = np.random.default_rng([self.seed, number, int(self.start) % 2**32])
        return times, instruments.read(times, state, noise)


def column_map_beside(log: Path) -> Path:
    return log.with_name(f"{log.stem}-columns.toml")
