"""A machine as TOML, in the shape that a column map and a config's chiller share."""

import json
from collections.abc import Callable, Mapping

from chillwatch.core.machine.description import DESCRIPTION_KEYS, Machine
from chillwatch.core.machine.signals import signal_named


def assignments(keys: Mapping[str, object]) -> list[str]:
    """Of text and numbers, which JSON and TOML write alike. Keys without a value are left out."""
    return [f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in keys.items() if v is not None]


def machine_tables(
    machine: Machine, place: Callable[[int, str], Mapping[str, object]], parent: str = ""
) -> str:
    """Its description and its signals. `place` says where signal number N of that name is."""
    lines = assignments({key: getattr(machine, key) for key in DESCRIPTION_KEYS})
    for circuit in (None, *machine.circuits):
        lines += ["", f"[{parent}circuits.{circuit}]" if circuit else f"[{parent}signals]"]
        for number, name in enumerate(machine.signals):
            if (signal := signal_named(name)).circuit == circuit:
                keys = assignments({**place(number, name), "unit": signal.unit or None})
                lines.append(f"{signal.name} = {{ {', '.join(keys)} }}")
    return "\n".join(lines) + "\n"
