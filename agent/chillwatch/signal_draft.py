"""Draft tables of signals from points' names. What the names do not show is left for the user."""

import json
import re
import textwrap
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count

from chillwatch.core.machine.description import Machine
from chillwatch.core.machine.signals import EXTRA, UNITS, in_circuit, signal_named
from chillwatch.point_names import match_points
from chillwatch.unit_names import split_unit

# Beside the second, the first would only ask for a refrigerant or a unit.
_SPARE = {
    "evaporator_pressure": "evaporator_saturation_temp",
    "condenser_pressure": "condenser_saturation_temp",
    "motor_current": "power",
}
_OF_A_COMPRESSOR = {"power", "motor_current", "running", "compressor_load", "compressor_speed"}
_NO_UNIT = "fill in the unit, which is not shown, of"
_UNDECIDED = "uncomment one of the points that could be"
_EXTRAS = "delete any that is worked out from other readings, or is another machine's, among"
MOST_EXTRAS = 24
_LONGEST_EXTRA = 48  # letters of its name
# A point that is worked out from a sensor's reading would vouch for that sensor's error.
_WORKED_OUT = re.compile(
    r"approach|superheat|subcool|lift|effic|capacity|tonnage|delta_?t|(temp\w*|^t)_diff|kw_?(per)?_?ton"
    r"|(^|_)(cop|eer|dt|tons?|tr|load)(_|$)"
)

Choice = tuple[str, ...]  # a point, or several to add up


@dataclass
class Draft:
    lines: list[str] = field(default_factory=list)
    to_do: list[str] = field(default_factory=list)
    needs_refrigerant: bool = False


def quoted(text: str) -> str:
    """As a TOML string, with nothing that a terminal would obey."""
    text = json.dumps(text.strip().removeprefix("\ufeff"), ensure_ascii=False)
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08X}" for letter in text)


def draft_signals(
    points: Mapping[str, Sequence[str]],
    address: Callable[[Choice], str | list[str]],
    prefix: str = "",
    numeric: Sequence[str] = (),
) -> Draft:
    """`points` gives the units that each name may be in, and `address` writes a choice's keys.

    It gives a list where each term of a sum has keys of its own. The first of the `numeric` points
    that match no signal become `extra_` points.
    """
    found, draft = _choices(points), Draft()
    tasks, tables = defaultdict[str, list[str]](list), {f"[{prefix}signals]": list[str]()}
    for name, choices in found.items():
        signal = signal_named(name)
        is_spare = in_circuit(signal.circuit, _SPARE.get(signal.name, "")) in found
        draft.needs_refrigerant |= signal.quantity == "pressure"
        table = f"[{prefix}circuits.{signal.circuit}]" if signal.circuit else f"[{prefix}signals]"
        for choice in choices:
            accepted = list(UNITS[signal.quantity])
            units = [unit for unit in points[choice[0]] if unit in accepted] or accepted
            unit, remark = f', unit = "{units[0]}"' if units[0] else "", ""
            if len(units) > 1:
                unit, remark = ', unit = ""', f"  # {', '.join(units[:-1])} or {units[-1]}?"
                tasks[_NO_UNIT] += [] if is_spare else [name]
            start = "# " if is_spare or len(choices) > 1 else ""
            keys = address(choice)
            terms = [f"{{ {each}{unit} }}" for each in ([keys] if isinstance(keys, str) else keys)]
            value = f"[{', '.join(terms)}]" if terms[1:] else terms[0]
            entry = f"{start}{signal.name} = {value}{remark}"
            tables.setdefault(table, []).append(entry)
        if len(choices) > 1 and not is_spare:
            tasks[_UNDECIDED].append(name)
    tasks["the diagnosis also needs"] += Machine(tuple(found), "R-134a").lacking
    mapped = {point for choices in found.values() for choice in choices for point in choice}
    for name, point in _extras([point for point in numeric if point not in mapped]).items():
        unit = f', unit = "{points[point][0]}"' if len(points[point]) == 1 else ""
        tables[f"[{prefix}signals]"].append(f"{name} = {{ {address((point,))}{unit} }}")
        tasks[_EXTRAS].append(name)
        mapped.add(point)
    for table, entries in tables.items():
        draft.lines += ["", table, *entries]
    if others := ", ".join(quoted(point) for point in points if point not in mapped):
        draft.lines += ["", *(f"# {line}" for line in textwrap.wrap(f"Not mapped: {others}", 98))]
    draft.to_do = [f"{task}: {', '.join(dict.fromkeys(of))}" for task, of in tasks.items() if of]
    return draft


def _extras(points: Sequence[str]) -> dict[str, str]:
    """Each that could bear witness, by a name of its own."""
    named: dict[str, str] = {}
    for point in points:
        letters = unicodedata.normalize("NFKD", split_unit(point)[0].replace("\u0394", "delta "))
        words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", letters).casefold()
        stem = "_".join(re.findall(r"[a-z0-9]+", re.sub(r"[\u0300-\u036f]", "", words)))
        if len(named) < MOST_EXTRAS and not _WORKED_OUT.search(stem):
            first = EXTRA + (stem[:_LONGEST_EXTRA].rstrip("_") or "point")
            names = chain([first], (f"{first}_{number}" for number in count(2)))
            named[next(name for name in names if name not in named)] = point
    return named


def _choices(points: Mapping[str, Sequence[str]]) -> dict[str, list[Choice]]:
    """Compressors with no refrigerant points of their own are one machine, whose power adds up."""
    found: dict[str, list[Choice]] = {
        signal: [(point,) for point in names] for signal, names in match_points(points).items()
    }
    own = {name: signal_named(name).name for name in found if signal_named(name).circuit}
    if not set(own.values()) <= _OF_A_COMPRESSOR:
        return found
    for drive in ("power", "motor_current"):
        if parts := tuple(found[name][0][0] for name in own if own[name] == drive):
            found.setdefault(drive, [parts])
    return {name: choices for name, choices in found.items() if name not in own}
