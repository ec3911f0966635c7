"""What the network makes of each steady row, and for how long each threshold has been passed."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from chillwatch.core.diagnosis.averages import SHIFT
from chillwatch.core.diagnosis.coverage import possible
from chillwatch.core.diagnosis.evidence import Evidence
from chillwatch.core.diagnosis.model import CAUSES, OUTPUT, OUTPUTS, SENSOR, Model, Moments
from chillwatch.core.machine.description import CHILLED
from chillwatch.core.records import FAULTS
from chillwatch.core.series import Flags, Floats, fading, previous, since, stretches

WARM_HOURS = 0.7  # of evidence, before a verdict
_MOST_HOURS_A_ROW = 0.5  # one row of an hourly log must not span a whole delay
_JITTER = 0.99  # a poll that comes a little early must not cost a whole row
_SEVERAL = 0.85  # an alarm stands already, so a further cause needs less proof than the first
SETTLING_HOURS = 24.0
# Pumps and the day's peak make a healthy chiller look odd for hours. So a change must have been
# likelier than not for most of a day, unless it is all but certain.
_LASTING, _CERTAIN = 0.5, 0.99
_SETTLED = (*CAUSES, "changed")

CONDITIONS = (
    "changed", "several", "healthy", "single",
    *(f"{word}:{cause}" for word in ("named", "gone") for cause in CAUSES),
)  # fmt: skip
CONDITION = {name: index for index, name in enumerate(CONDITIONS)}
_ALARMING = [at for name, at in CONDITION.items() if name.startswith(("changed", "named"))]
_THERMOMETERS = [OUTPUT[SENSOR + name] for name in (*CHILLED, "load")]
# The errors of the sensors that the excess power is worked out from.
METER_ERRORS = [*_THERMOMETERS, OUTPUT[f"{SENSOR}chilled_water_flow"]]
# By whether the chilled water's flow is metered: under these, its cooling is not what it seems.
_MISLEADING = {
    True: METER_ERRORS,
    False: [*_THERMOMETERS, OUTPUT["low_evaporator_flow"], OUTPUT["more_evaporator_flow"]],
}


class Carried(Struct):
    """From one block to the next."""

    hours: dict[str, float] = {}  # for which each of CONDITIONS has held
    settled: dict[str, float] = {}
    healthy_hours: float = 0.0


class Beliefs(NamedTuple):
    """A row for each of the evidence's."""

    moments: Moments
    settled: Floats  # for each of CAUSES, the average of its probability less its spread
    warm: Flags
    suspect: Flags
    misled: Flags  # the chilled water does not stand for the cooling
    held: Flags  # a column for each of CONDITIONS: it has held for its delay
    fresh: Flags  # one of them has only just done so
    alarming: Flags  # a change or a cause has held
    healthy_hours: Floats  # since then, in all: a passing doubt does not set them back


def credible(changed: Floats, settled: Floats, hours: Floats) -> Floats:
    """The chance of a change, or 0 while it may be passing.

    `settled` is its average, which began at 0 so many `hours` ago.
    """
    lasting = settled > _LASTING * -np.expm1(-hours / SETTLING_HOURS)
    return np.asarray(changed * (lasting | (changed > _CERTAIN)))


def believe(model: Model, evidence: Evidence, carried: Carried) -> Beliefs:
    """For one row or more. `carried` is brought up to date."""
    limits, examiner, found = model.thresholds, evidence.scope, evidence.found
    inputs, moments = evidence.inputs(), np.empty((len(evidence.rows), 2, len(OUTPUTS)), np.float32)
    for rows in stretches(evidence.day):
        moments[rows] = model.infer(inputs[rows], int(evidence.day[rows.start]))
    allowed = possible(examiner.scope, examiner.names, found.levels[SHIFT], found.present)
    mean, causes = moments[:, 0], moments[:, :, : len(CAUSES)]
    changed, several = 1 - mean[:, OUTPUT["healthy"]].astype(float), mean[:, OUTPUT["several"]]
    warm, low = evidence.clock >= WARM_HOURS, (causes[:, 0] - causes[:, 1]).astype(float)
    last = np.array([carried.settled.get(name, 0.0) for name in _SETTLED])
    both = fading(np.column_stack([low, changed]), evidence.hours / SETTLING_HOURS, last)
    carried.settled = dict(zip(_SETTLED, both[-1].tolist(), strict=True))
    settled, noticed = (
        both[:, :-1],
        credible(changed, both[:, -1], evidence.clock)[:, None] > limits.notice,
    )
    sure = (np.minimum(low, settled) > limits.settle) & noticed | (low > limits.name)
    sure[:, : len(FAULTS)] &= allowed & noticed
    flags = np.column_stack(
        [
            *(noticed, several > _SEVERAL),
            *(each < limits.clear for each in (changed, several)),
            sure & (changed > limits.suspect)[:, None],
            causes[:, 0] < limits.withdraw,
        ]
    )
    delays = _JITTER * np.repeat(
        [limits.notice_delay, limits.clear_delay, limits.name_delay, limits.clear_delay],
        [2, 2, len(CAUSES), len(CAUSES)],
    )
    before = np.array([carried.hours.get(name, 0.0) for name in CONDITIONS])
    steps = np.minimum(evidence.hours, _MOST_HOURS_A_ROW)[:, None]
    counted = since(~(flags & warm[:, None]), steps, before)
    carried.hours = {n: h for n, h in zip(CONDITIONS, counted[-1].tolist(), strict=True) if h}
    held = counted >= delays
    alarming, healthy = held[:, _ALARMING].any(axis=1), flags[:, CONDITION["healthy"]]
    healthy_hours = since(alarming, evidence.hours * healthy, carried.healthy_hours)
    carried.healthy_hours = float(healthy_hours[-1])
    metered = any(live.cooling == "capacity" for live in examiner.filters)
    return Beliefs(
        moments,
        settled,
        warm,
        changed > limits.suspect,
        mean[:, _MISLEADING[metered]].sum(axis=1) > 0.5,
        held,
        (held & ~previous(held, before >= delays)).any(axis=1),
        alarming,
        healthy_hours,
    )
