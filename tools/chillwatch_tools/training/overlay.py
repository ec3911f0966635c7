"""Lay one example's change over another's evidence.

Residuals add up, so this shows far more pairs of causes than there is time to simulate. Only
changes that leave the rest of the machine alone are laid over.
"""

import numpy as np
from numpy.typing import NDArray

from chillwatch.core.diagnosis.averages import HOURS, SHIFT
from chillwatch.core.diagnosis.inputs import INPUTS, score_of
from chillwatch.core.diagnosis.model import CAUSES, OUTPUT, SENSOR
from chillwatch.core.intake.features import NAMES
from chillwatch_tools.training.histories import Examples

_APART = ("discharge_temp", "oil_sump_temp", "oil_feed_temp", "suction_temp", "subcooling")
_OVERLAID = [OUTPUT[name] for name in ("unexplained", *(SENSOR + each for each in _APART))]
_MOVED, _PLAIN = 0.5, 0.9  # tamed levels: less is noise, and one feature must show more
_LARGEST_GAIN = 2.0
_HEALTHY_HOSTS = 0.15  # how often one is taken, beside a faulty one
_PLACE = {name: index for index, name in enumerate(INPUTS)}


def overlaid(examples: Examples, seed: int, count: int) -> Examples:
    """Somewhat fewer than `count`: a host must have the sensors that show the change."""
    random, targets = np.random.default_rng(seed), examples.targets
    single = targets[:, OUTPUT["several"]] == 0
    apart, healthy = targets[:, _OVERLAID].any(axis=1), targets[:, OUTPUT["healthy"]] == 1
    odds = single * ~apart * np.where(healthy, _HEALTHY_HOSTS, targets[:, : len(CAUSES)].any(1))
    if not len(changes := np.flatnonzero(single & apart)):
        return examples.where(changes)
    host = examples.where(random.choice(len(odds), count, p=odds / odds.sum()))
    change = examples.where(random.choice(changes, count))
    gains, shown = random.uniform(1, _LARGEST_GAIN, count), np.zeros(count, bool)

    def column(of: Examples, kind: str, name: str) -> NDArray[np.float32]:
        return of.inputs[:, _PLACE[f"{kind}:{name}"]].astype(np.float32)

    host, change = (e._replace(inputs=np.asfortranarray(e.inputs)) for e in (host, change))
    for name in NAMES:
        size = np.abs(column(change, f"level_{HOURS[SHIFT]}", name)) * column(host, "present", name)
        shown |= size > _PLAIN
        moved, sums = size > _MOVED, {}
        wander = np.exp(2 * column(host, "wander", name)) / 10
        for hours in HOURS:
            own, more = (np.sinh(column(each, f"level_{hours}", name)) for each in (host, change))
            sums[f"level_{hours}"] = level = np.arcsinh(own + gains * more)
            sums[f"score_{hours}"] = score_of(level, wander)
        leads = size > np.abs(column(host, f"level_{HOURS[SHIFT]}", name))
        for kind, gain in (("age", np.ones(count)), ("jump", np.sqrt(gains))):
            sums[kind] = np.where(
                leads, gain * column(change, kind, name), column(host, kind, name)
            )
        sums["restless"] = np.maximum(*(column(e, "restless", name) for e in (host, change)))
        for kind, values in sums.items():
            if (place := _PLACE.get(f"{kind}:{name}")) is not None:
                host.inputs[moved, place] = values[moved]
    host.targets[:, _OVERLAID] = change.targets[:, _OVERLAID]
    host.targets[:, OUTPUT["several"]] = 1 - host.targets[:, OUTPUT["healthy"]]
    host.targets[:, OUTPUT["healthy"]] = 0
    return host.where(shown)
