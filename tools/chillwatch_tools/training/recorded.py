"""Examples from labelled logs. Each is a history too: its chiller's baseline, and then that run.

One run for each fault and level is too few to learn from as it stands. So each is taken many
times: with other sensors, at sizes between the levels, with another day's drift, and as a change
that comes after weeks of health and lasts for days.
"""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from chillwatch.core.baseline.following import Residuals
from chillwatch.core.baseline.rezero import Rezero
from chillwatch.core.diagnosis.coverage import nameable
from chillwatch.core.diagnosis.evidence import Evidence, Stages
from chillwatch.core.diagnosis.inputs import DESCRIBED, PLACE
from chillwatch.core.diagnosis.model import OUTPUT, OUTPUTS
from chillwatch.core.errors import InputError
from chillwatch.core.intake.intake import IntakeMemory
from chillwatch.core.intake.running import Running
from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER
from chillwatch.core.records import FAULTS
from chillwatch.core.rows import Rows
from chillwatch.core.series import Floats
from chillwatch_tools.physics.dice import Dice
from chillwatch_tools.training.histories import Examples
from chillwatch_tools.training.runs import SEVERITY_PER_LEVEL, Run, baseline_of

_ROWS, _EXAMPLES = 80, 12  # that a run is thinned to, and that are taken of each version of it
_VERSIONS = 60  # of a faulty run, for each mix of sensors
_HEALTHY_SHARE = 0.3
_LATER_SHARE, _HEALTHY_HOURS, _LONGEST = 0.3, (15.0, 600.0), 12.0  # the last in its own lengths
_SIZES = (0.25, 1.6)  # of the run's own level
_HEALTHY_DRIFTS, _FAULTY_DRIFTS = 2.2, 3.1  # in standard deviations; between them it has no label
_PLAIN_DRIFTS = 8.0  # over weeks, a building's chiller wanders nearly so far
_COSTLY_PERCENT = 5.0
_LIQUID = ("subcooling", "liquid_line_temp")
_FULL = ("chilled_water_flow", "condenser_water_flow", *_LIQUID, "suction_temp", "oil_feed_temp")
_PANEL = ("discharge_temp", "oil_sump_temp")
_WATER = (*CHILLED, *CONDENSER_WATER, "power", "motor_current")
_RANDOM_MIXES = 3

_PLANT_ROOM = {"oil_sump_temp": 0.27, "oil_feed_temp": 0.42}  # its air, and the oil cooler's water
_COMPRESSOR_HEAT = {"oil_sump_temp": 1.0, "oil_feed_temp": 0.75}
# One standard deviation of each way in which RP-1043's healthy days differ from each other.
# fmt: off
_DRIFTS: tuple[dict[str, float], ...] = (
    # where the charge happens to sit
    {"evaporator_delta": -0.6, "condenser_delta": -0.4, "delta_ratio": 0.2, "capacity": -0.6,
     "heat_rejected": -0.4, "power": 0.45, "condenser_approach": 0.09, "condenser_split": 0.09,
     "subcooling": 0.09, "discharge_temp": 0.12, "discharge_superheat": 0.04},
    {"evaporator_approach": 0.17, "suction_superheat": 0.11},  # the expansion valve
    _PLANT_ROOM,
    {"chilled_flow": -0.6, "evaporator_delta": 0.6, "delta_ratio": -0.6},
    {"condenser_flow": -0.6, "condenser_delta": 0.6, "delta_ratio": 0.6},
    {"condenser_delta": 0.5, "delta_ratio": 0.5, "heat_rejected": 0.5},
    {"evaporator_delta": 0.5, "condenser_delta": 0.5, "capacity": 0.5, "heat_rejected": 0.5,
     "power": -0.4},  # the meter
    {"chilled_flow": 0.5, "capacity": 0.5, "power": -0.3},
    {"condenser_flow": 0.5, "heat_rejected": 0.5},
    {"evaporator_approach": 0.05},
    {"condenser_approach": 0.04, "discharge_superheat": -0.04},
    {"discharge_temp": 0.17, "discharge_superheat": 0.17},
    {"oil_sump_temp": 0.1}, {"oil_feed_temp": 0.15}, {"suction_superheat": 0.08},
    {"subcooling": 0.11, "liquid_approach": -0.08, "condenser_approach": 0.03},  # the subcooler
    {"subcooling": 0.03, "liquid_approach": -0.03},
)
# fmt: on


def mixes_of(runs: Sequence[Run], seed: int) -> list[tuple[list[Run], int]]:
    """Each chiller's runs, as each of several mixes of sensors sees them, with a seed."""
    mixes, dice = [], Dice(np.random.default_rng(seed))
    for chiller in dict.fromkeys(run.chiller for run in runs):
        own = [run for run in runs if run.chiller == chiller]
        machine = own[0].machine
        if len(machine.circuits) > 1:
            raise InputError(f"{own[0].name}: label one circuit at a time, with a map of its own")
        signals, optional = machine.signals, (*_FULL, *_PANEL)
        drawn = ([name for name in optional if dice.chance(0.5)] for _ in range(_RANDOM_MIXES))
        dry = [name for name in signals if name not in _WATER]
        for left_out in ((), _FULL, optional, dry, *drawn):
            kept = tuple(name for name in signals if name not in left_out)
            if msgspec.structs.replace(machine, signals=kept).diagnosable:
                mixes.append(
                    ([run.with_only(kept) for run in own], int(dice.random.integers(2**31)))
                )
    return mixes


def recorded_examples(runs: Sequence[Run], seed: int) -> list[tuple[Run, Examples]]:
    """For one chiller's runs, against its `baseline` runs."""
    dice, baseline, found = Dice(np.random.default_rng(seed)), baseline_of(runs), []
    healthy, examined = sum(not run.level for run in runs), []
    for run in runs:
        stages = Stages(run.machine, baseline, IntakeMemory(), {})
        taken = stages.intake.take(Rows.logged(run.times, run.values), {})
        evidence = stages.examine(taken, Rezero())[0]
        if evidence.hours.sum() < 1:
            raise InputError(f"{run.name}: under an hour of steady running in the baseline's range")
        examined.append((run, evidence, taken.scopes[0]))
    before = [evidence.residuals.values for run, evidence, _ in examined if run.role == "baseline"]
    for run, evidence, running in examined:
        count = _VERSIONS if run.level else _VERSIONS * _HEALTHY_SHARE * len(runs) / healthy
        versions = list(_versions(dice, run, evidence, running, before, round(count)))
        found += [(run, Examples.joined(versions))] if versions else []
    return [(run.without_rows(), examples) for run, examples in found]


def _versions(
    dice: Dice,
    run: Run,
    evidence: Evidence,
    running: Running,
    healthy: Sequence[Floats],
    count: int,
) -> Iterator[Examples]:
    """`healthy` has the residuals of the baseline's runs."""
    examiner, whole, random = evidence.scope, evidence.residuals, dice.random
    names = examiner.follower.names
    drifts = np.array([[way.get(name, 0.0) for name in names] for way in _DRIFTS])
    values = _undated(whole.values, names) if run.level else whole.values
    level = np.nan_to_num(
        np.nanmedian(values[whole.outside == 0][:, : len(examiner.names)], axis=0)
    )
    ways = drifts[:, : len(level)]
    plainness = np.sqrt(level @ np.linalg.solve(ways.T @ ways + 0.01 * np.eye(len(level)), level))
    name, power = run.condition, dict(zip(names, level, strict=False)).get("power", 0.0)
    for _ in range(count):
        size = dice.scale(*_SIZES) if dice.chance(0.75) else 1.0
        if run.level and name not in nameable(examiner.scope, examiner.names):
            label = "excess_power" if size * power > _COSTLY_PERCENT else None
        elif run.level and size * plainness < _FAULTY_DRIFTS:
            # A healthy day could have given it, and its drift must not be taught as the fault.
            label = "healthy" if size * plainness < _HEALTHY_DRIFTS else None
        else:
            label = name
        if label is None:
            continue
        rows = np.unique(
            np.linspace(0, len(values) - 1, _ROWS).astype(int)
            + random.integers(len(values) // _ROWS + 1)
        ) % len(values)
        if dice.chance(0.5):  # the operating points come in another order
            rows = np.roll(rows[:: dice.pick({1: 1, -1: 1})], random.integers(len(rows)))
        # Neither its noise nor its drift may give a run away, so both are alike for all.
        other = healthy[int(random.integers(len(healthy)))]
        noise = other[rows * len(other) // len(values)] * dice.between(0.8, 1.5)
        own = size if run.level else dice.between(0, 1.2)
        changed = values[rows] * own * np.exp(random.normal(0, 0.08, len(names)))
        drifted = random.normal(0, dice.between(0.3, 1.6), len(drifts)) @ drifts
        thinned = Residuals(*(column[rows] for column in whole))._replace(
            values=changed + np.nan_to_num(noise) * np.sqrt(max(1 - own**2, 0)) + drifted,
            hours=np.full(len(rows), whole.hours.sum() * dice.scale(0.8, 2) / len(rows)),
        )
        examiner.forget()
        if dice.chance(_LATER_SHARE) and (not run.level or size * plainness > _PLAIN_DRIFTS):
            earlier = thinned._replace(
                values=noise + drifted * dice.between(0, 1),
                hours=np.full(len(rows), dice.scale(*_HEALTHY_HOURS) / len(rows)),
            )
            examiner.average(earlier, running, None)
            thinned = thinned._replace(hours=thinned.hours * dice.scale(1, _LONGEST))
        again = examiner.average(thinned, running, None)
        inputs = again.inputs(random.integers(len(again.rows), size=_EXAMPLES))
        inputs[:, [PLACE[f"trait:{each}"] for each in DESCRIBED]] *= dice.chance(0.5)
        inputs[:, PLACE["trait:motor_current"]] = dice.chance(0.4)  # it reads much as power does
        targets = np.zeros(len(OUTPUTS))
        targets[OUTPUT[f"size:{FAULTS[0]}"] :], targets[OUTPUT[label]] = np.nan, 1
        if run.level and label == name:
            targets[OUTPUT[f"size:{name}"]] = size * run.level * SEVERITY_PER_LEVEL / 100
            targets[OUTPUT[f"growth:{name}"]] = 0
        yield Examples(
            inputs.astype(np.float16), np.tile(targets, (_EXAMPLES, 1)).astype(np.float16)
        )


def _undated(values: Floats, names: Sequence[str]) -> Floats:
    """Take the plant room's temperature on the day of a faulty run out of its oil temperatures.

    One fault's runs share a season, and the network would name the fault from that. The room
    reaches the oil feed more than the sump, and a fault the sump more, so the two can be parted.
    """
    if not _PLANT_ROOM.keys() <= set(names):
        return values
    columns = [names.index(name) for name in _PLANT_ROOM]
    causes = np.array([list(_PLANT_ROOM.values()), list(_COMPRESSOR_HEAT.values())])
    room = np.linalg.solve(causes.T, np.nanmedian(values[:, columns], axis=0))[0]
    undated = values.copy()
    undated[:, columns] -= room * causes[0]
    return undated
