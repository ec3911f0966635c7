"""The power model's prior, against makers' curves as copper-bem (PNNL) collects them."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from chillwatch.core.baseline.fitting import LEAVING_BY_ITSELF, POWER_PER_KELVIN
from chillwatch_tools.bench.rival_env import rival_python
from chillwatch_tools.markdown import table

_COPPER = "copper-bem==0.3.0"
_LOAD = 0.65
_WHERE = "import sysconfig; print(sysconfig.get_path('purelib'))"


def _value(curve: dict[str, Any], x: float, y: float = 0.0) -> float:
    terms = (
        (1, x, x * x, x**3)
        if curve["type"] in ("quad", "cubic")
        else (1, x, x * x, y, y * y, x * y)
    )
    return float(sum((curve[f"coeff{n}"] or 0) * term for n, term in enumerate(terms, 1)))


def _slopes(library: dict[str, Any]) -> Iterator[tuple[float, float]]:
    """In percent a kelvin, in the middle of each machine's stated range, at the same cooling."""
    for machine in library.values():
        curves = machine["set_of_curves"]
        ends = [curves["eir-f-t"][f"{axis}_{end}"] for axis in "xy" for end in ("min", "max")]
        if machine["model"] != "ect_lwt" or None in ends:
            continue
        leaving, sink = np.reshape(ends, (2, 2)).mean(axis=1)
        cooling, powers = _LOAD * _value(curves["cap-f-t"], leaving, sink), []
        for x, y in np.add([leaving, sink], [[0, 0.5], [0, -0.5], [0.5, 0.5], [-0.5, -0.5]]):
            capacity = _value(curves["cap-f-t"], x, y)
            powers.append(
                capacity
                * _value(curves["eir-f-t"], x, y)
                * _value(curves["eir-f-plr"], cooling / capacity)
            )
        if min(powers) > 0:
            yield 100 * np.log(powers[0] / powers[1]), 100 * np.log(powers[2] / powers[3])


def prior_table() -> str:
    """Only its data is installed, and none of its code is run."""
    python = rival_python(_COPPER, "--no-deps")
    packages = subprocess.run([python, "-c", _WHERE], capture_output=True, text=True, check=True)
    library = Path(packages.stdout.strip(), "copper", "data", "chiller_curves.json")
    rows = []
    for label, (mean, spread), slopes in zip(
        ("A kelvin of lift", "A kelvin of leaving water, at the same lift"),
        (POWER_PER_KELVIN, LEAVING_BY_ITSELF),
        np.transpose(list(_slopes(json.loads(library.read_bytes())))),
        strict=True,
    ):
        low, middle, high = np.quantile(slopes, [0.16, 0.5, 0.84])
        within = f"{(np.abs(slopes - mean) < 2 * spread).sum()} of {len(slopes)}"
        rows.append(
            [label, f"{mean:g} +/- {spread:g}", f"{middle:.1f} ({low:.1f} to {high:.1f})", within]
        )
    return table(
        [
            "Percent of power for",
            "The prior",
            "Curves: median (middle two thirds)",
            "Within two deviations",
        ],
        rows,
    )
