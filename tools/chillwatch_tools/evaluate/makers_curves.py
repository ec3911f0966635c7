"""Makers' performance curves, as copper-bem (PNNL) collects them."""

import json
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chillwatch.core.audit.like_machines import LIFTS, LOADS, terms_at
from chillwatch.core.series import Floats
from chillwatch_tools.bench.rival_env import rival_python

_COPPER = "copper-bem==0.3.0"
_WHERE = "import sysconfig; print(sysconfig.get_path('purelib'))"
_RATED_LEAVING = 6.7


@dataclass(frozen=True)
class Curves:
    condenser: str
    compressor: str
    rated_cop: float | None
    leaving: tuple[float, float]  # the stated ranges
    sink: tuple[float, float]
    _curves: dict[str, Any]

    def _value(self, name: str, x: ArrayLike, y: ArrayLike = 0.0) -> Floats:
        curve, x, y = self._curves[name], np.asarray(x), np.asarray(y)
        rest = (x**3,) if curve["type"] in ("quad", "cubic") else (y, y * y, x * y)
        terms: list[Any] = [1, x, x * x, *rest]
        return np.asarray(sum((curve[f"coeff{n}"] or 0) * term for n, term in enumerate(terms, 1)))

    def capacity(self, leaving: ArrayLike, sink: ArrayLike) -> Floats:
        return self._value("cap-f-t", leaving, sink)

    def power(self, cooling: ArrayLike, leaving: ArrayLike, sink: ArrayLike) -> Floats:
        """Cooling and power are shares of the rated."""
        capacity = self.capacity(leaving, sink)
        part_load = self._value("eir-f-plr", np.asarray(cooling) / capacity)
        return capacity * self._value("eir-f-t", leaving, sink) * part_load


@cache
def makers_curves() -> list[Curves]:
    """Those that go by the condenser's inlet. Only its data is installed; no code of it is run."""
    python = rival_python(_COPPER, "--no-deps")
    packages = subprocess.run([python, "-c", _WHERE], capture_output=True, text=True, check=True)
    library = Path(packages.stdout.strip(), "copper", "data", "chiller_curves.json")
    found = []
    for machine in json.loads(library.read_bytes()).values():
        curves = machine["set_of_curves"]
        x, y = ((curves["eir-f-t"][f"{a}_min"], curves["eir-f-t"][f"{a}_max"]) for a in "xy")
        if machine["model"] == "ect_lwt" and None not in (*x, *y):
            cop = machine["full_eff"] if machine["full_eff_unit"] == "cop" else None
            kind = machine["condenser_type"], machine["compressor_type"]
            found.append(Curves(*kind, cop, x, y, curves))
    return found


def like_machines_row(condenser: str, compressor: str | None) -> tuple[float, ...]:
    """A row of the gateway's table: their number, two spreads, and the terms of ln(COP)."""
    grid = np.meshgrid(np.linspace(*LOADS, 7), np.linspace(*LIFTS[condenser], 9))
    load, lift = (each.ravel() for each in grid)
    sink, cops = _RATED_LEAVING + lift, []
    for each in makers_curves():
        kind = each.condenser == condenser and compressor in (None, each.compressor)
        if kind and each.rated_cop and each.leaving[0] <= _RATED_LEAVING <= each.leaving[1]:
            power = each.power(load, _RATED_LEAVING, sink)
            stated = (each.sink[0] <= sink) & (sink <= each.sink[1]) & (power > 0.02)
            if stated.any():
                cops.append(np.log(each.rated_cop * load / np.where(stated, power, np.nan)))
    table, terms = np.array(cops), terms_at(load, lift)
    known = np.isfinite(table)
    # Each machine has its own level, since their ranges differ.
    levels = np.zeros((len(table), 1))
    for _ in range(20):
        shape = np.linalg.lstsq(terms[known.nonzero()[1]], (table - levels)[known], rcond=None)[0]
        levels = np.nanmedian(table - terms @ shape, axis=1, keepdims=True)
        levels -= np.median(levels)
    spread = np.exp(np.quantile((table - terms @ shape)[known], [0.1, 0.9]))
    return len(table), *spread.round(2).tolist(), *shape.round(3).tolist()
