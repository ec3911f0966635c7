"""Simulated chillers from their first day, and the examples that the gateway's stages make of them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from chillwatch.core.baseline.from_logs import fit_baseline
from chillwatch.core.baseline.stored import Baseline
from chillwatch.core.diagnosis.evidence import Evidence, Stages
from chillwatch.core.diagnosis.model import CAUSES, OUTPUT, OUTPUTS
from chillwatch.core.errors import InputError
from chillwatch.core.intake.intake import IntakeMemory
from chillwatch.core.machine.description import Machine
from chillwatch.core.records import FAULTS
from chillwatch.core.rows import Rows
from chillwatch.core.series import DAY, HOUR, Floats, Indexes
from chillwatch_tools.physics import Plant
from chillwatch_tools.physics.dice import Dice
from chillwatch_tools.physics.site import MIDSUMMER
from chillwatch_tools.training import symptoms
from chillwatch_tools.training.causes import Cause, draw_cause, inflict, misread
from chillwatch_tools.training.sites import conditions_of, draw_training_plant

_HEALTHY_SHARE, _SECOND_SHARE, _REPAIRED_SHARE = 0.17, 0.22, 0.25
_BRIEF_SHARE = 0.2  # a baseline from a log, and then a few separate days, polled often
_BRIEF_RUNS = 4
_LONG_INTERVALS = {3600: 85, 1800: 9, 900: 6}
_BRIEF_INTERVALS = {10: 1, 60: 3, 120: 3, 300: 6, 600: 5, 900: 5, 1800: 6, 3600: 4}
_EXAMPLES = {True: 14, False: 80}  # of a run, by whether it is brief
_AFTER_AN_EVENT = 0.55  # the share of them that follow the start, an onset or a repair


class Examples(NamedTuple):
    inputs: NDArray[np.float16]
    targets: NDArray[np.float16]  # OUTPUTS, with NaN for the size of a fault that is not there

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))

    def where(self, rows: NDArray[np.bool_] | Indexes) -> Self:
        return type(self)(self.inputs[rows], self.targets[rows])


class Told(NamedTuple):
    """One scope's evidence over one run."""

    evidence: Evidence
    times: Floats  # of the evidence's rows
    causes: list[Cause]
    first: int  # the run's first row, in the causes' flags
    brief: bool

    def examples(self, rows: Indexes) -> Examples:
        targets, times = np.zeros((len(rows), len(OUTPUTS))), self.times[rows]
        targets[:, OUTPUT[f"size:{FAULTS[0]}"] :] = np.nan
        for cause in self.causes:
            for (scope, name), shown in cause.shown.items():
                if scope == self.evidence.scope.scope.name and name in OUTPUT:
                    where = shown[self.first + self.evidence.rows[rows]]
                    targets[where, OUTPUT[name]] = 1
                    if name == cause.name and name in FAULTS:
                        targets[where, OUTPUT[f"size:{name}"]] = cause.sizes(times)[where]
                        targets[where, OUTPUT[f"growth:{name}"]] = cause.growths(times)[where]
        count = targets[:, : len(CAUSES)].sum(axis=1)
        targets[:, OUTPUT["healthy"]], targets[:, OUTPUT["several"]] = count == 0, count > 1
        return Examples(self.evidence.inputs(rows).astype(np.float16), targets.astype(np.float16))


def examples_of(seed: int, numbers: range) -> Examples:
    parts = []
    for number in numbers:
        dice = Dice(np.random.default_rng([seed, 0, number]))
        for told in history(dice):
            parts.append(told.examples(_chosen(dice, told)))
    return Examples.joined(parts)


def _chosen(dice: Dice, told: Told) -> Indexes:
    """Most is to be learned soon after something has happened."""
    count, times, random = _EXAMPLES[told.brief], told.times, dice.random
    count = count * 2 // 3 if len(told.evidence.scope.scope.machine.circuits) else count
    rows = random.integers(len(times), size=count)
    events = [(times[0], 200 * HOUR)]
    for cause in told.causes:
        events += [(cause.onset, max(cause.growth, 200 * HOUR))] * 3 + [(cause.end, 400 * HOUR)]
    starts, spans = np.array([each for each in events if times[0] <= each[0] <= times[-1]]).T
    near = round(count * _AFTER_AN_EVENT * min(len(starts) / 3, 1))
    which = random.integers(len(starts), size=near)
    shares = random.random(near) ** np.where(spans[which] > 400 * HOUR, 1.3, 3)
    after = np.searchsorted(times, starts[which] + spans[which] * shares)
    rows[:near] = np.where(after < len(times), after, rows[:near])
    return rows


def history(dice: Dice, *, healthy_days: float = 0.0) -> Iterator[Told]:
    """One machine's, by chance. With `healthy_days` it is healthy, and watched for so long."""
    plant, machine = draw_training_plant(dice)
    start = MIDSUMMER + dice.between(0, 365) * DAY
    brief = not healthy_days and dice.chance(_BRIEF_SHARE)
    interval = dice.pick(_LONG_INTERVALS)
    spans: list[Floats] = []
    if logged := brief or dice.chance(0.3):
        days = dice.scale(3, 30) if brief else dice.scale(12, 56)
        spans.append(
            np.arange(
                start, start + days * DAY, dice.pick({900: 1, 3600: 1}) if brief else interval
            )
        )
        start += (days + dice.scale(1, 200) * dice.chance(0.35)) * DAY
    causes: list[Cause] = []
    for _ in range(_BRIEF_RUNS * brief):
        interval = dice.pick(_BRIEF_INTERVALS)
        end = start + min(interval * 1000, dice.scale(16, 120) * HOUR) + 5 * HOUR
        spans.append(np.arange(start, end, interval))
        if dice.chance(0.7):
            onset = start - 1 if dice.chance(0.5) else dice.between(start, (start + end) / 2)
            causes += _story(dice, plant, onset, (end - onset) / 2, brief=True)
            for cause in causes:
                cause.end = min(cause.end, end)
        start = end + dice.scale(0.1, 4) * DAY
    if not brief:
        learned = start + 16 * DAY * (not logged)
        onset = learned + (dice.between(0, 300) if dice.chance(0.15) else dice.scale(1, 70)) * DAY
        if not (healthy_days or dice.chance(_HEALTHY_SHARE)):
            causes = _story(dice, plant, onset, dice.scale(4, 60) * DAY, brief=False)
        last = max(
            [onset + 40 * DAY * (not causes), *(c.onset + min(c.growth, 90 * DAY) for c in causes)]
        )
        last = max([last, *(each.end for each in causes if each.end < np.inf)])
        end = learned + healthy_days * DAY if healthy_days else last + dice.scale(10, 70) * DAY
        spans.append(np.arange(start, min(end, start + 9000 * interval), interval))
    times = np.concatenate(spans)
    values, first = log_of(dice, plant, machine, times, causes), 0
    baseline: Baseline | None = None
    for span in spans:
        rows = Rows.logged(span, values[first : first + len(span)])
        if logged and not first:
            try:
                baseline = fit_baseline(machine, [[rows]])
            except InputError:  # it hardly ran
                return
        else:
            for evidence in Stages(machine, baseline, IntakeMemory(), {}).take(rows):
                if len(evidence.rows):
                    yield Told(evidence, span[evidence.rows], causes, first, brief)
        first += len(span)


def _story(dice: Dice, plant: Plant, onset: float, later: float, *, brief: bool) -> list[Cause]:
    """A cause and perhaps a second on top of it, either of which may be repaired."""
    second = dice.chance(_SECOND_SHARE)
    causes = [draw_cause(dice, plant, onset, brief, second)]
    if second:
        another = draw_cause(dice, plant, onset + later * dice.between(0.2, 1), brief, False)
        causes += [another] * (another.name != causes[0].name)
    for cause in causes:
        if dice.chance(_REPAIRED_SHARE):
            cause.end = (
                causes[-1].onset + min(cause.growth, 60 * DAY) + later * dice.between(0.1, 0.9)
            )
    return causes


def log_of(
    dice: Dice, plant: Plant, machine: Machine, times: Floats, causes: Sequence[Cause]
) -> Floats:
    conditions = conditions_of(dice, plant, times, [each.onset for each in causes])
    healthy = plant.state(conditions)
    state = dict(healthy)
    for cause in (each for each in causes if not each.signal):
        inflict(dice, cause, plant, machine, times, conditions, healthy, state)
    if dice.chance(0.75):
        symptoms.roughen(dice, plant, state, times, conditions)
    symptoms.restate(plant, state)
    for cause in (each for each in causes if each.signal):
        misread(dice, cause, plant, machine, times, state)
    return plant.instruments.read(times, state, dice.random)
