"""What a building and its weather ask of a chiller through time."""

from dataclasses import dataclass, fields
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from chillwatch_tools.physics.fluids import Array

DAY = 86400.0
MIDSUMMER = 1_782_864_000.0  # 2026-07-01T00:00:00Z, a Wednesday

_WEATHER_DAYS = np.array([0.11, 0.31, 1.7, 3.3, 6.1, 13.0, 29.0])
_PUMPING_DAYS = np.array([0.7, 2.3, 5.9, 17.0, 37.0, 83.0, 190.0])


def wander(times: Array, days: Array, phases: Array) -> Array:
    """A smooth series of unit variance for each column of phases, which has a row a period."""
    angles = 2 * np.pi * (times - MIDSUMMER) / DAY / days[:, None]
    weights = np.vstack([np.cos(phases), np.sin(phases)]) * np.sqrt(2 / len(days))
    return np.asarray(weights.T @ np.vstack([np.sin(angles), np.cos(angles)]))


def _wander(times: Array, days: Array, series: int, random: np.random.Generator) -> Array:
    periods = days * random.uniform(0.8, 1.25, len(days))
    return wander(times, periods, random.uniform(0, 2 * np.pi, (len(days), series)))


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """Arrays of one length. Load and flows are fractions of the rated, and hold while stopped."""

    load: Array
    setpoint: Array
    condenser_entering: Array  # water or, on an air-cooled chiller, outdoor air
    chilled_flow: Array
    condenser_flow: Array  # unused on an air-cooled chiller
    running: NDArray[np.bool_]
    outdoor_air: Array
    control_error: Array  # of the leaving chilled water, K above the setpoint
    lead: NDArray[np.int_]  # the circuit that starts first
    stopped_for: Array  # seconds

    def __len__(self) -> int:
        return len(self.load)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        return type(self)(**{f.name: getattr(self, f.name)[rows] for f in fields(self)})


def time_stopped(times: Array, running: NDArray[np.bool_]) -> Array:
    """A chiller that is first seen stopped has been so for a day."""
    return times - np.maximum.accumulate(np.where(running, times, times[:1] - DAY))


@dataclass(frozen=True, kw_only=True)
class Pumping:
    kind: Literal["fixed", "staged", "variable"] = "fixed"
    turndown: float = 0.0  # the share of the flow that goes with a neighbour's pump, or at no load
    wander: float = 0.0

    def flow(self, load: Array, slow: Array, neighbour: Array) -> Array:
        flow = 1 + self.wander * slow
        if self.kind == "staged":
            return flow * (1 - self.turndown * (neighbour + 2 * (load - 0.6) > 0.3))
        if self.kind == "variable":
            return flow * np.clip(load + 0.1 + 0.05 * neighbour, 1 - self.turndown, 1)
        return flow


@dataclass(frozen=True, kw_only=True)
class Climate:
    mean: float  # degC of outdoor air
    seasons: float  # K either way; negative south of the equator
    days: float  # K either way
    weather: float  # K, a standard deviation


@dataclass(frozen=True, kw_only=True)
class Tower:
    above_air: float  # K at half load, with the air at 25 degC
    follows_air: float  # K for each K: the wet bulb moves less than the dry
    coldest: float  # degC, that its fans and bypass hold


@dataclass(frozen=True, kw_only=True)
class Site:
    climate: Climate
    tower: Tower | None  # None for an air-cooled chiller
    mean_load: float
    load_per_kelvin: float  # of outdoor air
    occupancy: float  # the load's daily swing either way
    load_wander: float
    least_load: float
    load_steps: int | None = None  # of compressors that are either on or off
    setpoint: float
    reset: float = 0.0  # K by which the setpoint rises in cool weather
    control_error: float  # K, a standard deviation
    chilled_pumping: Pumping
    condenser_pumping: Pumping
    hours: tuple[float, float] = (0, 24)  # of running, UTC
    weekends: bool = True
    standby: float = 0.0  # the share of days on which another chiller has the duty
    lead_days: float = 7.0  # between changes of the lead circuit

    def conditions(self, times: Array, random: np.random.Generator) -> Conditions:
        weather, busy, humid, hunting, *neighbours = _wander(times, _WEATHER_DAYS, 6, random)
        chilled_pump, condenser_pump = _wander(times, _PUMPING_DAYS, 2, random)
        days = (times - MIDSUMMER) / DAY
        afternoon = np.cos(2 * np.pi * (days - 15 / 24))
        climate = self.climate
        warmth = climate.seasons * np.cos(2 * np.pi * (days - 20) / 365.25)
        warmth += climate.days * afternoon + climate.weather * weather
        air = climate.mean + warmth

        demand = self.mean_load + self.load_per_kelvin * warmth + self.occupancy * afternoon
        demand += self.load_wander * busy
        load = np.clip(demand, self.least_load, 1.02)
        error = self.control_error * hunting
        if self.load_steps:
            stepped = np.maximum(np.round(load * self.load_steps), 1) / self.load_steps
            load, error = stepped, error + 4 * (load - stepped)

        entering = air
        if tower := self.tower:
            entering = 25 + tower.above_air + tower.follows_air * (air - 25) + 0.6 * humid
            entering = np.logaddexp(entering + 3 * (load - 0.5), tower.coldest + 0.3 * hunting)

        running = self._scheduled(days, random) & (demand > 0.5 * self.least_load)
        return Conditions(
            load=load,
            setpoint=self.setpoint + self.reset * np.clip(0.5 - warmth / 12, 0, 1),
            condenser_entering=entering,
            chilled_flow=self.chilled_pumping.flow(load, chilled_pump, neighbours[0]),
            condenser_flow=self.condenser_pumping.flow(load, condenser_pump, neighbours[1]),
            running=running,
            outdoor_air=air,
            control_error=error,
            lead=(days // self.lead_days % 2).astype(int),
            stopped_for=time_stopped(times, running),
        )

    def _scheduled(self, days: Array, random: np.random.Generator) -> NDArray[np.bool_]:
        day, hour = np.floor(days).astype(int), days % 1 * 24
        on_duty = (random.random(128) >= self.standby)[day // 3 % 128]
        open_today = self.weekends | ((day + 2) % 7 < 5)
        return np.asarray(on_duty & open_today & (self.hours[0] <= hour) & (hour < self.hours[1]))
