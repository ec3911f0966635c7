"""Simulated logs for scoring the findings: machines whose truth is known, and bad habits put in."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from chillwatch.core.audit.hours import Recorder, columns_of
from chillwatch.core.audit.operation import Operation
from chillwatch.core.intake.features import scopes_of
from chillwatch.core.intake.intake import Intake, IntakeMemory
from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER, Machine
from chillwatch.core.machine.scope import EVAPORATING, WATER_KJ_PER_LITRE_K
from chillwatch.core.rows import Rows
from chillwatch.core.series import DAY, Floats
from chillwatch.core.table import Table
from chillwatch_tools.evaluate.makers_curves import Curves
from chillwatch_tools.physics import Plant
from chillwatch_tools.physics.dice import Dice
from chillwatch_tools.physics.panels import draw_instruments
from chillwatch_tools.physics.population import draw_plant
from chillwatch_tools.physics.site import MIDSUMMER, Conditions, time_stopped

DAYS, INTERVAL = 14, 300.0
State = dict[str, Floats]
Truths = dict[str, float]  # percent for a kelvin, by kind of finding


def operation(machine: Machine, times: Floats, values: Floats) -> Operation:
    """Through the gateway's own intake and recorder."""
    scopes = scopes_of(machine)
    recorder = Recorder(machine, scopes, Table())
    with np.errstate(invalid="ignore"):
        closed = recorder.add(
            Intake(machine, scopes, IntakeMemory()).take(Rows.logged(times, values), {})
        )
    return Operation(machine, columns_of([closed.table] if closed else []), UTC, None)


class Fortnight:
    """A drawn machine on its site, from a drawn date."""

    def __init__(self, seed: int, **kind: str) -> None:
        self.random = np.random.default_rng([21, seed])
        self.plant: Plant = draw_plant(self.random, **kind)  # type: ignore[arg-type]
        start = MIDSUMMER + DAY * self.random.integers(365)
        self.times = start + np.arange(0, DAYS * DAY, INTERVAL)
        self.conditions = self.plant.conditions(self.times, self.random)
        self.machine = self.plant.machine

    def equip(self, *more: str) -> None:
        """With these sensors too, all set against a reference, and its design delta-T."""
        design, signals = self.plant.design, list(dict.fromkeys([*self.machine.signals, *more]))
        drawn = draw_instruments(Dice(self.random), design, signals)
        sensors = {n: s if s.relative else replace(s, bias=0) for n, s in drawn.sensors.items()}
        self.plant = replace(self.plant, instruments=replace(drawn, sensors=sensors))
        self.machine = structs.replace(self.plant.machine, design_delta_t=design.evaporator.rise)

    def read(self, state: State) -> Floats:
        return self.plant.instruments.read(self.times, state, self.random)

    def run(self, conditions: Conditions | None = None, **changes: Any) -> Operation:
        conditions = replace(conditions or self.conditions, **changes)
        stopped_for = time_stopped(self.times, conditions.running)
        state = self.plant.state(replace(conditions, stopped_for=stopped_for))
        return operation(self.machine, self.times, self.read(state))


def _truths(power: Callable[[float, float], Floats], water: bool) -> Truths:
    """`power` takes the kelvins added to the condenser's inlet and to the leaving water."""
    truths = {"chilled_water": 100 * np.log(power(0, -0.5).sum() / power(0, 0.5).sum())}
    if water:
        truths["condenser_water"] = 100 * np.log(power(0.5, 0).sum() / power(-0.5, 0).sum())
    return truths


def physical(seed: int) -> tuple[Operation, Truths]:
    log = Fortnight(seed)
    now = log.conditions

    def power(sink: float, leaving: float) -> Floats:
        moved = replace(
            now, condenser_entering=now.condenser_entering + sink, setpoint=now.setpoint + leaving
        )
        return log.plant.state(moved)["power"]

    return log.run(), _truths(power, not log.machine.air_cooled)


def from_curves(curves: Curves, seed: int) -> tuple[Operation, Truths] | None:
    """On a drawn site, moved into the curves' stated range. None where they are unphysical."""
    log = Fortnight(seed, condenser=curves.condenser, circuits=1)  # type: ignore[arg-type]
    now, design = log.conditions, log.plant.design
    water, on = curves.condenser == "water", now.running
    sink = now.condenser_entering - now.condenser_entering.mean() + np.mean(curves.sink)
    sink = sink.clip(*curves.sink)
    leaving = now.setpoint.clip(*curves.leaving) + now.control_error
    load = np.minimum(now.load, curves.capacity(leaving, sink))

    def power(warmer_sink: float, warmer_leaving: float) -> Floats:
        share = curves.power(load, leaving + warmer_leaving, sink + warmer_sink)
        return on * share * design.capacity / (curves.rated_cop or 5)

    if not on.any() or power(0, 0)[on].min() <= 0 or min(_truths(power, water).values()) <= 0:
        return None
    state = log.plant.state(now)
    cooling = on * load * design.capacity

    def rise(heat: NDArray[Any], flow: str) -> Floats:
        return np.asarray(heat / np.maximum(state[flow] * WATER_KJ_PER_LITRE_K, 1e-9))

    state |= {"power": power(0, 0), CHILLED[1]: leaving, "outdoor_air_temp": sink}
    state[CHILLED[0]] = leaving + rise(cooling, "chilled_water_flow")
    if water:
        state[CONDENSER_WATER[0]] = sink
        state[CONDENSER_WATER[1]] = sink + rise(cooling + state["power"], "condenser_water_flow")
    known = (*CHILLED, *CONDENSER_WATER, "outdoor_air_temp", "chilled_water_flow")
    signals = [*(name for name in log.machine.signals if name in known), "power"]
    instruments = draw_instruments(Dice(log.random), design, signals)
    values = instruments.read(log.times, state, log.random)
    return operation(Machine(tuple(signals)), log.times, values), _truths(power, water)


def _wave(log: Fortnight) -> Floats:
    period = log.random.uniform(900, 2400)
    return np.sin(2 * np.pi * log.times / period)


def _misread(log: Fortnight, change: Callable[[State], State]) -> Operation:
    values = log.read(log.plant.state(log.conditions))
    columns = dict(zip(log.machine.signals, values.T, strict=True))
    return operation(
        log.machine, log.times, np.column_stack([*(columns | change(columns)).values()])
    )


def _pair(log: Fortnight, staged: bool, rescaled: float = 1.0) -> list[Operation]:
    """Two like chillers, whose pumps follow the load. Staged well, the first is filled first."""
    now = log.conditions
    demand = (1.25 if staged else 0.9) * now.load
    both = (demand > 0.9) | (not staged)
    runs = []
    for running in (now.running, now.running & both):
        load = demand / (1 + both)
        own = replace(now, load=load, running=running, chilled_flow=(load + 0.1).clip(0.4, 1))
        state = log.plant.state(replace(own, stopped_for=time_stopped(log.times, running)))
        state["power"] = state["power"] * np.where(log.times > log.times[0] + 7 * DAY, rescaled, 1)
        runs.append(operation(log.machine, log.times, log.read(state)))
    return runs


METERS = ("power", "chilled_water_flow", "condenser_water_flow", CONDENSER_WATER[1], EVAPORATING)
# Each gives the kind of finding that it should bring, and the chillers' runs.
HABITS: Mapping[str, tuple[str, Callable[[Fortnight], list[Operation]]]] = {
    "The tower swings by 1.5 K either way": (
        "hunting",
        lambda f: [f.run(condenser_entering=f.conditions.condenser_entering + 1.5 * _wave(f))],
    ),
    "The leaving water swings by 1 K": ("hunting", lambda f: [f.run(control_error=_wave(f))]),
    "The load swings by a fifth": (
        "hunting",
        lambda f: [f.run(load=f.conditions.load * (1 + 0.2 * _wave(f)))],
    ),
    "It stops every 25 minutes": (
        "hunting",
        lambda f: [f.run(running=f.conditions.running & (f.times % 1500 > 0))],
    ),
    "Twice the design flow": (
        "low_delta_t",
        lambda f: [f.run(chilled_flow=np.full(len(f.times), 2.0))],
    ),
    "The evaporator's sensor reads 6 K high": (
        "readings",
        lambda f: [_misread(f, lambda c: {EVAPORATING: c[EVAPORATING] + 6})],
    ),
    "A flow meter reads 30% low": (
        "readings",
        lambda f: [_misread(f, lambda c: {METERS[2]: 0.7 * c[METERS[2]]})],
    ),
    "One point is mapped twice": (
        "readings",
        lambda f: [_misread(f, lambda c: {METERS[2]: c[METERS[1]]})],
    ),
    "Both chillers' meters are rescaled by 15%": ("readings", lambda f: _pair(f, False, 1.15)),
    "Two chillers always run together": ("staging", lambda f: _pair(f, False)),
}


def well_run(seed: int) -> list[Operation]:
    """Any kind of machine, and its neighbour."""
    log = Fortnight(seed)
    log.equip()
    return _pair(log, staged=True)


def badly_run(habit: str, seed: int) -> list[Operation]:
    kind = ("centrifugal", "screw")[seed % 2]
    log = Fortnight(seed, condenser="water", compressor=kind, circuits=1)  # type: ignore[arg-type]
    log.equip(*METERS)
    return HABITS[habit][1](log)
