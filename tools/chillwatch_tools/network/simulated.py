"""Subjects from the physical model: a population of machines, each with every fault in turn."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from chillwatch.core.fitting import fit_zone
from chillwatch.core.intake.features import NAMES, STANDING, Floats, measure, measure_standstill
from chillwatch.core.intake.quality import DAY, HOUR
from chillwatch.core.machine.description import SATURATION
from chillwatch.core.machine.scope import Basis, Scope, operating_point
from chillwatch.core.predictor import Surface
from chillwatch_tools.network.runs import LEVELS, SEVERITY_PER_LEVEL
from chillwatch_tools.network.subject import (
    Subject,
    Values,
    Windows,
    clues_of,
    compare,
    sensor_errors,
)
from chillwatch_tools.physics import CIRCUITS, Conditions, Plant, draw_plant

_BASELINE_DAYS, _BASELINE_ROWS = 28, 90
_WINDOW_ROWS = 9  # in order of load: a window holds the lower, the upper, or all of them
_PARTS = (slice(0, 4), slice(5, None), slice(None), slice(None))
_OWN_LOAD_SHARE = {True: 0.6, False: 0.06}  # judged by compressor_load; for a circuit, or not
_SENSOR_NOISE = 0.004  # in a baseline's features, so that it is fitted no better than a real one
_UNUSED = (*SATURATION, "liquid_line_temp", "motor_current", "compressor_speed")


def population(seed: int, count: int) -> list[Subject]:
    return [each for n in range(count) for each in _subjects(np.random.default_rng([seed, 0, n]))]


def _subjects(random: np.random.Generator) -> Iterator[Subject]:
    """A plant with two circuits gives two: the whole chiller, and one circuit."""
    plant = draw_plant(random)
    times = random.uniform(0, 365 * DAY) + np.arange(0, _BASELINE_DAYS * DAY, HOUR)
    conditions = plant.conditions(times, random)
    state = plant.state(conditions)
    machine = plant.described(tuple(n for n in state if not n.endswith(_UNUSED)))
    for circuit in (None, CIRCUITS[0]) if machine.circuits else (None,):
        electric = random.random() > _OWN_LOAD_SHARE[bool(circuit)]
        scope = Scope(machine, circuit, Basis("power" if electric else "compressor_load", None))
        running = np.flatnonzero(state[f"{circuit}.running" if circuit else "running"])
        if len(running) >= _BASELINE_ROWS:
            rows = np.sort(random.choice(running, _BASELINE_ROWS, replace=False))
            yield _subject(plant, scope, conditions[rows], random)


def _samples(state: dict[str, Floats], signals: Sequence[str]) -> list[Values]:
    rows = np.column_stack([state[name] for name in signals]).tolist()
    return [dict(zip(signals, row, strict=True)) for row in rows]


def _subject(plant: Plant, scope: Scope, usual: Conditions, random: np.random.Generator) -> Subject:
    signals = scope.machine.signals
    healthy = _samples(plant.state(usual), signals)
    readings = [scope.read(values) for values in healthy]
    spells = np.array([(HOUR, *operating_point(each), *measure(each)) for each in readings])
    spells[:, -len(NAMES) :] += random.normal(0, _SENSOR_NOISE, (len(spells), len(NAMES)))
    surface = Surface(fit_zone(spells, spells[:0], len(spells) * HOUR, 1))
    chosen = np.argsort(spells[:, 3])[np.linspace(4, len(spells) - 5, _WINDOW_ROWS).astype(int)]
    window = [healthy[index] for index in chosen]
    loads, level = compare(scope, surface, window)

    cases = [(fault, each) for fault in plant.faults for each in LEVELS]
    faults = {
        fault: np.repeat([SEVERITY_PER_LEVEL * n * (f == fault) for f, n in cases], _WINDOW_ROWS)
        for fault in plant.faults
    }
    repeated = usual[np.tile(chosen, len(cases))]
    faulty = compare(scope, surface, _samples(plant.state(repeated, faults), signals))[1]
    stopped = replace(
        repeated, running=repeated.running & False, stopped_for=repeated.load * 0 + 5 * HOUR
    )
    at_rest = [
        np.array(
            [measure_standstill(scope.read(v)) for v in _samples(state, signals)[::_WINDOW_ROWS]]
        )
        for state in (plant.state(stopped, faults), plant.state(stopped))
    ]
    windows = []
    for (fault, n), moved, offsets in zip(
        cases,
        faulty.reshape(len(cases), _WINDOW_ROWS, -1) - level,
        at_rest[0] - at_rest[1],
        strict=True,
    ):
        centres = np.array([clues_of(loads[part], moved[part]) for part in _PARTS])
        centres[:, len(NAMES) :] = centres[-1, len(NAMES) :]
        centres[:, STANDING] = np.nan_to_num(offsets)
        ranges = np.array([loads[part].std() for part in _PARTS])
        windows.append(Windows(fault, n, centres, np.array([0.5, 0.5, 1, 1]), ranges))
    design = plant.design
    family = "air" if design.fans else "valve" if design.expansion == "valve" else "flooded"
    expected = surface.curves[:, 0].copy()
    errors = sensor_errors(scope, surface, window)
    return Subject(family, False, scope, expected, np.zeros(len(NAMES)), errors, windows)
