"""A simulated chiller through time: load, weather, nightly stops, a fault, and sensor noise."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import get_args

import numpy as np

from chillwatch.core.baseline import Baseline
from chillwatch.core.learning import fit_baseline
from chillwatch.core.machine import Machine
from chillwatch.core.records import Fault, rfc3339
from chillwatch.core.sample import samples_of
from chillwatch.core.signals import SIGNALS, SensorSet
from chillwatch_tools.simulate.chiller import Array, steady_state

DAY = 86400.0
MIDSUMMER = 1_782_864_000.0  # 2026-07-01T00:00:00Z

_CHUNK = 1024  # rows made at a time, each chunk from its own seed, so that any row can come first
_WANDER_DAYS = np.array([0.19, 0.43, 1.37, 2.9, 6.1])
# For each signal: its reading when stopped, its noise, and its drift from day to day. Those of
# power and flows are relative.
_SENSORS = {
    "chilled_water_entering_temp": (15.0, 0.04, 0.005),
    "chilled_water_leaving_temp": (15.0, 0.04, 0.005),
    "condenser_water_entering_temp": (20.0, 0.05, 0.005),
    "condenser_water_leaving_temp": (20.0, 0.07, 0.005),
    "evaporator_saturation_temp": (16.0, 0.06, 0.05),
    "condenser_saturation_temp": (18.0, 0.1, 0.03),
    "power": (0.0, 0.005, 0.002),
    "discharge_temp": (24.0, 0.2, 0.08),
    "oil_sump_temp": (48.0, 0.08, 0.12),
    "chilled_water_flow": (0.0, 0.004, 0.001),
    "condenser_water_flow": (0.0, 0.004, 0.001),
    "subcooling": (0.0, 0.1, 0.03),
    "suction_temp": (20.0, 0.06, 0.05),
    "oil_feed_temp": (30.0, 0.08, 0.12),
}


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """The same fields always give the same rows. Durations are in seconds."""

    fault: Fault | None = None
    severity: float = 100.0  # 25, 50, 75 and 100 stand for RP-1043's four levels
    onset: float = 0.0  # after `start`
    ramp: float = 0.0  # from the onset to the whole severity
    capacity_kw: float = 1000.0
    sensors: SensorSet = "full"
    nightly_stop: float = 0.0  # from each midnight, UTC
    interval: float = 10.0
    start: float = MIDSUMMER
    seed: int = 0

    @cached_property
    def signals(self) -> tuple[str, ...]:
        sets = get_args(SensorSet)
        included = sets[: sets.index(self.sensors) + 1]
        return tuple(name for name in _SENSORS if SIGNALS[name].sensor_set in included)

    @property
    def refrigerant(self) -> None:
        """None is needed, as the simulated panel shows saturation temperatures."""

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
        before = replace(self, fault=None, nightly_stop=0, interval=60, start=self.start - 14 * DAY)
        times, values = before.arrays(14 * DAY)
        rows = samples_of(self.signals, times, values)
        return fit_baseline(Machine(self.signals), [rows])

    def write_log(self, path: Path, seconds: float) -> Path:
        """Write a CSV trend log and, beside it, its column map, whose path is returned."""
        columns = column_map_beside(path)
        row = "%s" + ",%.3f" * len(self.signals) + "\n"
        with path.open("w") as file:
            file.write(",".join(("time", *self.signals)) + "\n")
            for times, values in self._chunks(seconds):
                rows = zip(times.tolist(), values.tolist(), strict=True)
                file.writelines(row % (rfc3339(time), *numbers) for time, numbers in rows)
        columns.write_text(
            '# For a simulated log.\n[time]\ncolumn = "time"\n\n[signals]\n'
            + "".join(
                f'{name} = {{ column = "{name}", unit = "{SIGNALS[name].unit}" }}\n'
                for name in self.signals
            )
        )
        return columns

    @cached_property
    def _wander_weights(self) -> Array:
        """Mix the slow waves into one series of unit variance for each driver and sensor."""
        shape = (len(_WANDER_DAYS), 3 + len(_SENSORS))
        phases = np.random.default_rng(self.seed).uniform(0, 2 * np.pi, shape)
        weights: Array = np.vstack([np.cos(phases), np.sin(phases)])
        return weights * math.sqrt(2 / len(_WANDER_DAYS))

    def _chunk(self, number: int) -> tuple[Array, Array]:
        elapsed = (number * _CHUNK + np.arange(_CHUNK, dtype=float)) * self.interval
        times = self.start + elapsed
        angle = 2 * np.pi * (times - MIDSUMMER) / DAY
        waves = angle[:, None] / _WANDER_DAYS
        wander = (np.hstack([np.sin(waves), np.cos(waves)]) @ self._wander_weights).T
        season = np.cos(angle / 365.25)
        load = 0.62 + 0.05 * season - 0.17 * np.cos(angle - 0.6) + 0.06 * wander[0]
        progress = np.clip((elapsed - self.onset) / max(self.ramp, 1e-9), 0, 1)
        state = steady_state(
            self.capacity_kw,
            load=np.clip(load, 0.25, 1.05),
            chilled_leaving=7.0 + 0.5 * wander[1],
            condenser_entering=23.5 + 2 * season - 2 * np.cos(angle - 1.2) + 1.2 * wander[2],
            fault=self.fault,
            severity=self.severity * progress,
        )
        stopped = times % DAY < self.nightly_stop
        noise = np.random.default_rng([self.seed, number, int(self.start) % 2**32])
        columns = []
        for name, drift in zip(self.signals, wander[3:], strict=False):
            at_rest, noise_size, drift_size = _SENSORS[name]
            value = np.where(stopped, at_rest, state[name])
            error = noise_size * noise.standard_normal(_CHUNK) + drift_size * drift
            relative = SIGNALS[name].quantity in ("power", "flow")
            columns.append(value + error * (value if relative else 1))
        return times, np.column_stack(columns).round(3)


def column_map_beside(log: Path) -> Path:
    return log.with_name(f"{log.stem}-columns.toml")
