"""Controls that swing to and fro, and compressors that start too often."""

from collections.abc import Iterator

import numpy as np

from chillwatch.core.audit.checks import CYCLING_ADVICE, most_starts
from chillwatch.core.audit.hours import SWINGS
from chillwatch.core.audit.operation import Finding, Operation
from chillwatch.core.audit.surface import LEAST_HOURS
from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER

_LEAST_SHARE = 0.2  # of the running hours, or for starts of the days
_LEAST_STEPS = 0.1  # the share of steps between looks; a load that moves with the day has fewer
_WHAT = {
    "sink": ("Condenser water", " K", "a wider dead band or slower control of the tower's fans"),
    CHILLED[1]: ("Leaving chilled water", " K", "slower capacity control, or a steadier flow"),
    "load": ("Power", "%", "slower capacity control, once the water temperatures are steady"),
}


def hunting(run: Operation) -> Iterator[Finding]:
    lines, seen, advice = run.lines, [], []
    hours = run.settled & (lines["near"] > lines["seconds"] / 2)
    # Air swings by itself, and a scroll's water and power as its compressors are staged.
    watched = [CHILLED[1], "load"] * (run.machine.compressor != "scroll")
    watched += ["sink"] * (run.scopes[0].basis.sink == CONDENSER_WATER[0])
    for name in (name for name in SWINGS if name in watched and hours.sum() >= LEAST_HOURS):
        up, down, far = (lines[f"{each}:{name}"][hours] for each in ("up", "down", "far"))
        share, steps = ((up > 0) & (down > 0)).mean(), (up + down).sum()
        if share >= _LEAST_SHARE and steps >= _LEAST_STEPS * lines["looks"][hours].sum():
            label, unit, remedy = _WHAT[name]
            label = label if name != "load" or run.scopes[0].electric else "The load"
            minutes = lines["seconds"][hours].sum() / lines["looks"][hours].sum() / 60
            seen.append(
                f"{label} swung both up and down in {share:.0%} of its running hours, by about "
                f"{far.sum() / steps:.1f}{unit} in {minutes:.0f} minutes."
            )
            advice.append(remedy)
    day = np.unique(run.every["hour"] // 24, return_inverse=True)[1]
    starts = np.bincount(day, np.nan_to_num(run.every["starts"]))
    if (often := starts > most_starts(run.machine)).sum() > _LEAST_SHARE * (starts > 0).sum():
        seen.append(
            f"It was short cycling on {often.sum()} days, with about {starts[often].mean():.0f} "
            "starts a day."
        )
        advice.append(f"a look at {CYCLING_ADVICE}")
    if seen:
        yield Finding(
            kind="hunting",
            title="Hunting",
            seen=" ".join(seen) + " The cost is mostly wear, so no figure is given.",
            advice="; then ".join(advice),
            limit="that the sensors are steady, and how often the fans and compressor may start",
        )
