"""Draft tables of signals from points' names. What the names do not show is left for the user."""

import json
import textwrap
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from chillwatch.core.machine.description import Machine
from chillwatch.core.machine.signals import UNITS, in_circuit, signal_named
from chillwatch.point_names import match_points

# Beside the second, the first would only ask for a refrigerant or a unit.
_SPARE = {
    "evaporator_pressure": "evaporator_saturation_temp",
    "condenser_pressure": "condenser_saturation_temp",
    "motor_current": "power",
}
_OF_A_COMPRESSOR = {"power", "motor_current", "running", "compressor_load", "compressor_speed"}
_NO_UNIT = "fill in the unit, which is not shown, of"
_UNDECIDED = "uncomment one of the points that could be"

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
) -> Draft:
    """`points` gives the units that each name may be in, and `address` writes a choice's keys.

    It gives a list where each term of a sum has keys of its own.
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
    for table, entries in tables.items():
        draft.lines += ["", table, *entries]
    mapped = {point for choices in found.values() for choice in choices for point in choice}
    if others := ", ".join(quoted(point) for point in points if point not in mapped):
        draft.lines += ["", *(f"# {line}" for line in textwrap.wrap(f"Not mapped: {others}", 98))]
    draft.to_do = [f"{task}: {', '.join(dict.fromkeys(of))}" for task, of in tasks.items() if of]
    return draft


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
