"""Everything that a network is told, by name. A bundle lists those that its network takes."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from chillwatch.core.diagnosis.averages import DAYS, HALF_DAY, HOURS, SHIFT, SLOPES, WEEK, Levels
from chillwatch.core.intake.features import NAMES, STANDSTILL
from chillwatch.core.machine.description import Compressor, Expansion
from chillwatch.core.machine.refrigerants import is_low_pressure
from chillwatch.core.machine.scope import Scope
from chillwatch.core.series import Floats, Indexes

Inputs = NDArray[np.float32]

CONTEXT = ("load", "load_squared", "sink", "leaving", "sharing", "doubt", "power_doubt", "too_warm")
STANDSTILL_HOURS = (8, 40)
# What a circuit hears of the others, and the whole chiller of its circuits.
ELSEWHERE = (
    "evaporator_approach", "condenser_approach", "condenser_split", "discharge_superheat",
    "suction_superheat", "subcooling", "oil_sump_temp", "fan_speed", "power",
)  # fmt: skip
_SCORED = (SHIFT, DAYS, WEEK)
_AROUND = (SHIFT, HALF_DAY, DAYS, WEEK)
# A sensor's error is the same at every load, and most faults are not.
_SLOPED = (
    "evaporator_delta", "condenser_delta", "evaporator_approach", "condenser_approach",
    "condenser_split", "subcooling", "suction_superheat", "discharge_superheat", "power",
)  # fmt: skip
# How large these usually are decides what a kelvin of error or a percent of fouling looks like.
USUAL_SCALES = {
    "evaporator_delta": 100.0, "condenser_delta": 100.0, "evaporator_approach": 3.0,
    "condenser_approach": 3.0, "condenser_split": 15.0, "subcooling": 5.0, "suction_superheat": 5.0,
}  # fmt: skip
DESCRIBED = ("low_pressure", "high_pressure", *get_args(Compressor), *get_args(Expansion))
_TRAITS = (*DESCRIBED, "air_cooled", "electric_load", "motor_current", "circuit", "circuits")
_LARGEST, _AGE_HOURS = 8.0, 6.0

# Each kind of input, with what it is given for. An input is called KIND:NAME.
_KINDS: dict[str, Sequence[str]] = {
    **{f"level_{hours}": NAMES for hours in HOURS},
    **{f"score_{HOURS[each]}": NAMES for each in _SCORED},
    **{f"slope_{HOURS[each]}": _SLOPED for each in SLOPES},
    **dict.fromkeys(("scatter", "restless", "age", "jump"), NAMES),
    **dict.fromkeys(("present", "rough", "wander"), NAMES),
    "usual": tuple(USUAL_SCALES),
    **{f"context_{HOURS[each]}": (*CONTEXT, "weight") for each in _AROUND},
    **{f"standstill_{hours}": (*STANDSTILL, "weight") for hours in STANDSTILL_HOURS},
    **dict.fromkeys(("standstill_score", "standstill_rough"), tuple(STANDSTILL)),
    **dict.fromkeys(("elsewhere_now", "elsewhere_most", "elsewhere_least"), ELSEWHERE),
    "trait": _TRAITS,
}
INPUTS = tuple(f"{kind}:{name}" for kind, names in _KINDS.items() for name in names)
PLACE = {name: index for index, name in enumerate(INPUTS)}


class Site(NamedTuple):
    """What learning showed of each feature. `rough` and `wander` are tamed."""

    usual: Floats
    rough: Floats
    wander: Floats


def traits_of(scope: Scope) -> list[bool]:
    """What the machine's description leaves open is all false."""
    machine, refrigerant = scope.machine, scope.machine.refrigerant
    true = {
        machine.compressor,
        machine.expansion,
        machine.air_cooled and "air_cooled",
        refrigerant and ("low_pressure" if is_low_pressure(refrigerant) else "high_pressure"),
        scope.electric and "electric_load",
        scope.load,
        "circuit" if scope.name else len(machine.circuits) > 1 and "circuits",
    }
    return [trait in true for trait in _TRAITS]


def squashed(values: Floats) -> Floats:
    return np.asarray(values / np.sqrt(1 + np.abs(values)))


def score_of(levels: Floats, wander: Floats) -> Floats:
    return squashed(levels / wander / 4)


@cache  # a plant's chillers mostly have the same sensors
def _places_of(names: tuple[str, ...]) -> dict[str, tuple[Indexes, Indexes]]:
    """For each kind: the columns that it takes, and where they go."""
    found = {}
    for kind, given in _KINDS.items():
        own = names if given[0] in NAMES and not kind.startswith("elsewhere") else given
        columns = [index for index, name in enumerate(own) if name in given]
        places = [PLACE[f"{kind}:{own[index]}"] for index in columns]
        found[kind] = np.array(columns, np.intp), np.array(places, np.intp)
    return found


class Layout:
    """Where one scope's features go among the inputs. An absent feature's inputs are all zero."""

    def __init__(self, scope: Scope, names: Sequence[str]) -> None:
        self._traits = traits_of(scope)
        self._scales = np.array([USUAL_SCALES.get(name, 1.0) for name in names])
        self._places = _places_of(tuple(names))

    def inputs(
        self, found: Levels, site: Site, others: dict[str, Floats], rows: Indexes | slice
    ) -> Inputs:
        """`others` has the standstill and elsewhere kinds, for these rows."""
        present = found.present[rows]
        levels = [each[rows] for each in found.levels]
        own = {
            **{f"level_{hours}": level for hours, level in zip(HOURS, levels, strict=True)},
            **{f"score_{HOURS[n]}": score_of(levels[n], site.wander) for n in _SCORED},
            **{f"slope_{HOURS[n]}": 2 * s[rows] for n, s in zip(SLOPES, found.slopes, strict=True)},
            "scatter": 2 * found.scatter[rows],
            "restless": 3 * found.restless[rows],
            "age": np.arcsinh(found.age[rows] / _AGE_HOURS) / 3,
            "jump": found.jump[rows],
            "present": np.ones(1),
            "rough": np.log(4 * site.rough) / 2,
            "wander": np.log(10 * site.wander) / 2,
            "usual": np.arcsinh(site.usual / self._scales),
        }
        parts = {kind: values * present for kind, values in own.items()} | others
        parts |= {f"context_{HOURS[each]}": found.context[each][rows] for each in _AROUND}
        parts["trait"] = np.array([self._traits])
        # Filled a column at a time, which is several times faster this way round.
        inputs = np.zeros((len(INPUTS), len(present)), np.float32)
        for kind, values in parts.items():
            columns, places = self._places[kind]
            inputs[places] = values.T[columns]
        return np.clip(inputs, -_LARGEST, _LARGEST, out=inputs).T
