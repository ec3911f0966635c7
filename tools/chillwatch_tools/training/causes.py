"""What goes wrong in a training history, how often, and how it comes.

The odds are judgements from the trade's experience, not measurements.
"""

from dataclasses import dataclass, field

import numpy as np

from chillwatch.core.baseline.fitting import POWER_PER_KELVIN
from chillwatch.core.diagnosis.coverage import nameable
from chillwatch.core.diagnosis.model import SENSOR, SENSORS
from chillwatch.core.intake.features import features_of, scopes_of
from chillwatch.core.machine.description import CHILLED, Machine
from chillwatch.core.machine.refrigerants import is_low_pressure
from chillwatch.core.machine.scope import EVAPORATING
from chillwatch.core.machine.signals import in_circuit, signal_named
from chillwatch.core.records import FAULTS, Fault
from chillwatch.core.series import DAY, Flags, Floats
from chillwatch_tools.physics import Conditions, Plant
from chillwatch_tools.physics.dice import Dice
from chillwatch_tools.training import symptoms
from chillwatch_tools.training.sites import circuits_of, drift
from chillwatch_tools.training.symptoms import WAYS, State

MORE_FLOW, UNEXPLAINED = "more_evaporator_flow", "unexplained"
_KINDS = {"fault": 66, "sensor": 28, UNEXPLAINED: 3.5, "more flow": 2.5}
# Each fault's weight, and the share of cases in which it comes at once.
_ODDS: dict[Fault, tuple[float, float]] = {
    "low_condenser_flow": (3.0, 0.45),
    "low_evaporator_flow": (2.0, 0.5),
    "refrigerant_leak": (3.0, 0.3),
    "refrigerant_overcharge": (1.5, 1.0),  # it takes a service visit
    "condenser_fouling": (3.0, 0.1),
    "non_condensables": (1.2, 1.0),  # air cannot leak in above atmospheric pressure
    "excess_oil": (1.0, 0.9),
    "evaporator_fouling": (1.4, 0.1),
    "liquid_line_restriction": (1.4, 0.3),
    "excess_power": (2.1, 0.5),
}
_FAILED_FAN_SUDDEN, _VACUUM_SUDDEN = 0.95, 0.4
# In small changes. What shows less than the first is healthy, and a fault that shows less than the
# second is a change with no name: real chillers wander that far for weeks.
_SHOWS, _PLAIN = 0.8, 1.9
_POWER_A_KELVIN = POWER_PER_KELVIN[0] / 100
_MONTH = 30 * DAY


@dataclass
class Cause:
    """Sizes are in hundreds of severity."""

    name: str
    circuit: int | None  # None if the circuits share it
    onset: float
    growth: float  # the seconds that it takes to reach its size
    size: float
    end: float = np.inf
    signal: str = ""  # of a sensor's error
    # Once it is inflicted: the scope and class that it counts as, the times at which it shows, and
    # those at which it is plain enough for that class.
    label: tuple[str, str] = ("", "")
    shown: Floats = field(default_factory=lambda: np.empty(0))
    plain: Floats = field(default_factory=lambda: np.empty(0))

    def sizes(self, times: Floats, ahead: float = 0.0) -> Floats:
        grown = np.clip((times + ahead - self.onset) / self.growth, 0, 1)
        return np.asarray(self.size * grown * (times < self.end) * (times >= self.onset))

    def growths(self, times: Floats) -> Floats:
        return self.sizes(times, _MONTH) - self.sizes(times)


def draw_cause(
    dice: Dice,
    plant: Plant,
    onset: float,
    *,
    at_once: bool = False,
    standing: bool = False,
    rare: bool = False,
) -> Cause:
    """A `standing` one is to have a second come on top of it."""
    kind = dice.pick(
        _KINDS | ({UNEXPLAINED: 50} if standing else {}) | ({"sensor": 120} if rare else {})
    )
    circuit: int | None = int(dice.random.integers(plant.design.circuits))
    name, signal, sudden = kind, "", 0.8
    if kind == "fault":
        name = fault = dice.pick({each: _ODDS[each][0] for each in plant.faults})
        sudden = _ODDS[fault][1]
        if fault == "non_condensables" and is_low_pressure(plant.design.refrigerant):
            sudden = _VACUUM_SUDDEN
        if fault == "low_condenser_flow" and plant.design.fans:
            sudden = _FAILED_FAN_SUDDEN
        if fault in plant.shared_faults or (fault == "excess_power" and dice.chance(0.4)):
            circuit = None
    elif kind == "sensor":
        signal, sudden = dice.pick(_sensors(plant, rare)), 0.7 if rare else 0.35
        name, owner = SENSOR + _reading_of(signal), signal_named(signal).circuit
        circuit = circuits_of(plant).index(owner) if owner else None
    elif kind == "more flow":
        name, circuit = dice.pick({MORE_FLOW: 1, "more_condenser_flow": 1}), None
    largest = 1.5 if name.endswith("_flow") and dice.chance(0.3) else 1.1
    if at_once or dice.chance(sudden):
        return Cause(name, circuit, onset, 1.0, dice.between(0.2, largest), signal=signal)
    growth = (dice.between(100, 200) if dice.chance(0.1) else dice.scale(10, 100)) * DAY
    return Cause(name, circuit, onset, growth, dice.between(0.5, largest + 0.1), signal=signal)


def _reading_of(signal: str) -> str:
    name = signal_named(signal).name.replace("pressure", "saturation_temp")
    return {"liquid_line_temp": "subcooling", "power": "load", "motor_current": "load"}.get(
        name, name
    )


def _sensors(plant: Plant, rare: bool) -> dict[str, float]:
    unused = () if plant.design.fans else ("outdoor_air_temp",)
    names = (name for name in plant.instruments.sensors if name not in unused)
    # The water's and the saturation sensors are the ones that are taken for faults.
    return {
        name: 1.0 + 0.5 * (name == CHILLED[0])
        if "water" in name or "saturation" in _reading_of(name)
        else 3.0
        if rare
        else 0.5
        for name in names
        if _reading_of(name) in SENSORS
    }


def inflict(
    dice: Dice, cause: Cause, plant: Plant, machine: Machine, times: Floats,
    conditions: Conditions, healthy: State, state: State,
) -> None:  # fmt: skip
    """Add a cause other than a sensor's to the state, and note where it shows."""
    sizes, circuits = cause.sizes(times), circuits_of(plant)
    if not len(rows := np.flatnonzero(sizes)):
        return
    rows_of = slice(rows[0], rows[-1] + 1)
    before = {name: values[rows_of] for name, values in healthy.items()}
    after = _changed(dice, cause, plant, conditions[rows_of], before, sizes[rows_of])
    for name, values in after.items():
        state[name] = state[name].copy()
        state[name][rows_of] += values - before[name]
    own = None if cause.circuit is None else circuits[cause.circuit]
    running = before[in_circuit(own, "running")] > 0
    plainness = _lasting(symptoms.plainness(plant, before, after), running)
    scopes = {scope.name: scope for scope in scopes_of(machine)}
    name, scope = cause.name, scopes.get(own or "", scopes[""])
    features = {*features_of(scope), *features_of(scopes[""])}
    if (
        (name == "excess_power" and not scope.name)
        or (name in FAULTS and name not in nameable(scope, features))
        or (own and not scope.name)
    ):
        # A fault that the sensors cannot name is excess power, once it costs some.
        more = after["power"] / np.maximum(before["power"], 1e-9) - 1
        plainness = _lasting(more, before["running"] > 0) / WAYS["power"] * ("power" in features)
        name, scope = "excess_power", scopes[""]
    cause.label, cause.shown = (scope.name, name), times[rows_of][plainness > _SHOWS]
    cause.plain = times[rows_of][plainness > (_PLAIN if name in FAULTS else _SHOWS)]


def _lasting(values: Floats, running: Flags) -> Floats:
    """Averaged over the running rows nearby, so that a label does not follow the day's load."""
    window = np.ones(min(49, len(values)))
    total, count = (np.convolve(each, window, "same") for each in (values * running, running))
    return np.asarray(total / np.maximum(count, 1))


def _changed(
    dice: Dice, cause: Cause, plant: Plant, conditions: Conditions, healthy: State, sizes: Floats
) -> State:
    random, circuits = dice.random, circuits_of(plant)
    struck = circuits if cause.circuit is None else circuits[cause.circuit : cause.circuit + 1]
    by_load = (conditions.load / 0.65) ** random.uniform(-0.4, 0.5, (len(WAYS), 1))
    if cause.name in (UNEXPLAINED, "excess_power"):
        state, ways = dict(healthy), np.zeros(len(WAYS))
        if cause.name == UNEXPLAINED:  # a service, or a fault that nobody has modelled
            moved = random.choice(len(WAYS), dice.pick({2: 3, 3: 3, 4: 2, 5: 1}), replace=False)
            ways[moved] = random.choice([-1, 1], len(moved)) * np.exp(
                random.uniform(0.9, 2.9, len(moved))
            )
            ways *= symptoms.steps_of(plant) * [0.7, 0.7, 1, 1, 1, 1, 0.3]
        else:
            ways[-1], by_load = plant.susceptibility.excess_power, by_load ** dice.chance(0.4)
            ways[2] = ways[-1] * dice.between(0, 20) * dice.chance(0.25)  # a worn compressor's heat
        for circuit in struck:
            symptoms.shift(state, circuit, ways[:, None] * by_load * sizes)
    elif cause.name.startswith("more_"):
        flow: Fault = "low_evaporator_flow" if cause.name == MORE_FLOW else "low_condenser_flow"
        state = plant.state(conditions, {flow: -70 * sizes * (flow in plant.shared_faults)})
    else:
        fault = FAULTS[FAULTS.index(cause.name)]
        state = plant.state(conditions, {fault: 100 * sizes}, cause.circuit or 0)
        # Machines differ in how strongly each symptom shows, by more than the model has it.
        gains = np.exp(random.normal(0, [0.2, 0.2, 0.4, 0.3, 0.35, 0.25, 0.25]))[:, None] * by_load
        if fault in plant.shared_faults:  # less flow may leave a tube bundle's approach as it was
            gains[int(fault == "low_condenser_flow")] = dice.between(-0.4, 1.3)
        stray = (random.normal(0, 0.45, len(WAYS)) * symptoms.steps_of(plant))[:, None] * sizes
        for circuit in struck:
            ways = symptoms.ways_between(healthy, state, circuit)
            symptoms.shift(state, circuit, ways * (gains - 1) + stray)
    symptoms.restate(plant, state)
    return state


def misread(
    dice: Dice, cause: Cause, plant: Plant, machine: Machine, times: Floats, state: State
) -> None:
    """Add a sensor's error, which is there at standstill too."""
    sizes, signal = cause.sizes(times), cause.signal.replace("pressure", "saturation_temp")
    sign, quantity = dice.pick({1: 1, -1: 1}), signal_named(signal).quantity
    if quantity in ("power", "current", "flow"):  # a little more power is excess power
        least = 0.45 if quantity != "flow" and sign > 0 else 0.0
        errors, step = sign * (least + dice.scale(0.15, 0.7) * sizes) * (sizes > 0), 0.04
        whole = [f"{each}.{signal}" for each in circuits_of(plant) if each and quantity != "flow"]
        for name in (signal, *whole) if "." not in signal else (signal,):
            state[name] = state[name] * np.exp(errors)
    else:
        step = 0.6 if any(word in signal for word in ("discharge", "oil", "air")) else 0.25
        errors = sign * dice.scale(4, 14) * step * sizes
        if dice.chance(0.5 if signal == CHILLED[0] else 0.08):  # it fails wildly
            wild = np.abs(dice.between(0, 1.5) + drift(dice, times, dice.scale(5, 300))[0])
            errors = (1 if signal == CHILLED[0] else sign) * dice.scale(3, 14) * wild * (sizes > 0)
        state[signal] = state[signal] + errors
        if signal == CHILLED[1] and dice.chance(0.5):  # the controller holds what it reads
            for name in [n for n in state if n.endswith((*CHILLED, EVAPORATING, "suction_temp"))]:
                state[name] = state[name] - errors
            for circuit in circuits_of(plant):
                symptoms.shift(
                    state, circuit, np.outer(np.eye(len(WAYS))[-1], _POWER_A_KELVIN * errors)
                )
    owner = signal_named(signal).circuit or ""
    scope = owner if owner in {each.name for each in scopes_of(machine)} else ""
    plain = _lasting(np.abs(errors), sizes > 0) > _SHOWS * step
    cause.label = scope, cause.name
    cause.shown = cause.plain = times[plain & (sizes > 0)]
