"""Readings that cannot be true."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from chillwatch.core.audit.checks import STOP_SECONDS, differences_of, impossible
from chillwatch.core.audit.operation import Finding, Operation
from chillwatch.core.machine.signals import in_circuit, signal_named

_IMBALANCE = 0.15  # of the heat that goes in. Three sound meters stay within it.
_LEAST_LOOKS = 12


def misread(title: str, seen: str, advice: str) -> Finding:
    return Finding(
        kind="readings",
        title=title,
        seen=seen,
        advice=advice,
        limit="the units and scales in the map; other figures rest on these readings",
    )


def twins(run: Operation) -> Iterator[Finding]:
    """An hour of rows is enough to show it."""
    names = [n for n in run.machine.signals if signal_named(n).quantity not in ("share", "state")]
    sums = {name: np.nansum(run.lines[name]) for name in names}
    for one, other in combinations(names, 2):
        column = run.lines[one]
        if sums[one] == sums[other] and np.array_equal(column, run.lines[other], equal_nan=True):
            known = np.isfinite(column)
            if run.lines["looks"][known].sum() >= _LEAST_LOOKS and np.ptp(column[known]):
                labels = " and ".join(signal_named(name).label for name in (one, other))
                yield misread(
                    "Two readings are one",
                    f"The {labels} were the same throughout, although they moved.",
                    "tracing both points; one is probably a copy of the other",
                )


def readings(run: Operation) -> Iterator[Finding]:
    for scope in run.scopes:
        columns, steady = {}, run.every[in_circuit(scope.name, "steady")]
        for name in (*differences_of(scope), "offset"):
            values = run.every[in_circuit(scope.name, name)]
            seconds = np.isfinite(values) * (run.every["stood"] if name == "offset" else steady)
            if np.nansum(seconds) >= 2 * STOP_SECONDS:
                columns[name] = values[seconds > 0]
        means = {name: float(np.median(values)) for name, values in columns.items()}
        for complaint in impossible(scope, means):
            seen = f"In circuit {scope.name}, " if scope.name else "As a rule, "
            seen += f"{complaint.what}."
            if complaint.of != "offset":
                share = (columns[complaint.of] < 0).mean()
                seen += f" It was below zero in {share:.0%} of the steady hours."
            labels = " and ".join(signal_named(name).label for name in complaint.signals)
            yield misread("A sensor is off", seen, f"a reference thermometer on the {labels}")
    if run.metered and (hours := run.known(run.cooling, run.kw, run.rejected)) is not None:
        taken, given = float((run.cooling + run.kw)[hours].mean()), run.rejected[hours].mean()
        if abs(given - taken) > _IMBALANCE * taken:
            yield misread(
                "The heat balance does not close",
                f"Cooling and power came to {taken:,.0f} kW on average, and the condenser water "
                f"carried off {given:,.0f} kW. They should be equal.",
                "a check of both flow meters, then of the four water sensors",
            )
