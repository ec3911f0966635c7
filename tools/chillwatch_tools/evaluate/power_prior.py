"""The power model's prior, against makers' curves as copper-bem (PNNL) collects them."""

from collections.abc import Iterator

import numpy as np

from chillwatch.core.baseline.fitting import LEAVING_BY_ITSELF, POWER_PER_KELVIN
from chillwatch_tools.evaluate.makers_curves import makers_curves
from chillwatch_tools.markdown import table

_LOAD = 0.65


def _slopes() -> Iterator[tuple[float, float]]:
    """In percent a kelvin, in the middle of each machine's stated range, at the same cooling."""
    for curves in makers_curves():
        middle = np.mean([curves.leaving, curves.sink], axis=1)
        around = middle + np.array([[0, 0.5], [0, -0.5], [0.5, 0.5], [-0.5, -0.5]])
        powers = curves.power(_LOAD * curves.capacity(*middle), *around.T)
        if min(powers) > 0:
            yield 100 * np.log(powers[0] / powers[1]), 100 * np.log(powers[2] / powers[3])


def prior_table() -> str:
    rows = []
    for label, (mean, spread), slopes in zip(
        ("A kelvin of lift", "A kelvin of leaving water, at the same lift"),
        (POWER_PER_KELVIN, LEAVING_BY_ITSELF),
        np.transpose(list(_slopes())),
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
