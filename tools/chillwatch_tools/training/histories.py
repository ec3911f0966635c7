"""Simulated chillers from their first day, and the examples that the gateway's stages make of them.

A machine's life is a trunk, from which several causes branch off. So the network meets one site
with many causes, and cannot tell the cause by the site.
"""

import pickle
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from chillwatch.core.baseline.from_logs import fit_baseline
from chillwatch.core.baseline.stored import Baseline
from chillwatch.core.diagnosis.averages import SHIFT
from chillwatch.core.diagnosis.evidence import Evidence, Stages
from chillwatch.core.diagnosis.model import CAUSES, OUTPUT, OUTPUTS
from chillwatch.core.errors import InputError
from chillwatch.core.intake.intake import IntakeMemory
from chillwatch.core.records import FAULTS
from chillwatch.core.series import DAY, HOUR, Floats, Indexes
from chillwatch_tools.physics.dice import Dice
from chillwatch_tools.physics.site import MIDSUMMER
from chillwatch_tools.training.causes import Cause, draw_cause
from chillwatch_tools.training.life import Life
from chillwatch_tools.training.sites import draw_training_plant

_BRIEF_SHARE = 0.25  # a baseline from a log, and then a few separate days, polled often
_LOGGED_SHARE = 0.3  # of the others: the rest learn by themselves
# Of the histories with two causes, by whether they are the rare ones.
_STANDING_SHARE, _SECOND_SHARE = {False: 0.14, True: 0.6}, {False: 0.12, True: 0.6}
_REPAIRED_SHARE = 0.2
_NAMED_FROM = 0.38  # a fault that still grows will tell more later, so its name can wait
_FORKS, _BRANCHES, _BRIEF_RUNS = 4, 3, 10
_LONG_INTERVALS = {3600: 90, 1800: 6, 900: 4}
_BRIEF_INTERVALS = {10: 0.5, 60: 2, 120: 2, 300: 5, 600: 5, 900: 6, 1800: 7, 3600: 5}
_MOST_ROWS, _MOST_BRIEF_ROWS = 9000, 500
_EXAMPLES = {"brief": 8, "branch": 18, "trunk": 28}  # of a stretch
_TRYING_DAYS, _TRYING_UNREST, _TRYING_EXAMPLES = 300.0, 2.0, 60
_LEAST_WANDER = 0.1  # tamed

# A rare history has what chance alone brings too seldom: every sensor, errors of the odd ones, and
# one cause on top of another. A trying one is a healthy year on a restless site.
Sort = Literal["usual", "rare", "trying"]
_STREAMS: dict[Sort, int] = {"usual": 0, "rare": 2, "trying": 3}


class Examples(NamedTuple):
    inputs: NDArray[np.float16]
    targets: NDArray[np.float16]  # OUTPUTS, with NaN for the size of a fault that is not there

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))

    def where(self, rows: NDArray[np.bool_] | Indexes) -> Self:
        return type(self)(self.inputs[rows], self.targets[rows])


class Stretch(NamedTuple):
    """A part of a history, with each scope's evidence."""

    kind: str  # "brief", "branch" or "trunk"
    times: Floats
    found: list[Evidence]
    causes: list[Cause]

    def examples(self, evidence: Evidence, rows: Indexes) -> Examples:
        targets, times = np.zeros((len(rows), len(OUTPUTS))), self.times[evidence.rows[rows]]
        targets[:, OUTPUT[f"size:{FAULTS[0]}"] :] = np.nan
        count = np.zeros(len(rows))
        for cause in self.causes:
            scope, name = cause.label
            if scope == evidence.scope.scope.name and name in OUTPUT:
                where = np.isin(times, cause.plain)
                count += np.isin(times, cause.shown) * (name in CAUSES)
                targets[where, OUTPUT[name]] = 1
                if name == cause.name and name in FAULTS:
                    targets[where, OUTPUT[f"size:{name}"]] = cause.sizes(times)[where]
                    targets[where, OUTPUT[f"growth:{name}"]] = cause.growths(times)[where]
                    early = (cause.sizes(times) < _NAMED_FROM) & (cause.growths(times) > 0)
                    targets[where & early, OUTPUT[name]] = 0
        targets[:, OUTPUT["healthy"]], targets[:, OUTPUT["several"]] = count == 0, count > 1
        return Examples(evidence.inputs(rows).astype(np.float16), targets.astype(np.float16))


def examples_of(seed: int, numbers: range, sort: Sort = "usual") -> Examples:
    parts, trying = [], sort == "trying"
    for number in numbers:
        dice = Dice(np.random.default_rng([seed, _STREAMS[sort], number]))
        for stretch in history(dice, sort, healthy_days=_TRYING_DAYS * trying):
            for evidence in (each for each in stretch.found if len(each.rows)):
                rows = _oddest(dice, evidence) if trying else _chosen(dice, stretch, evidence)
                parts.append(stretch.examples(evidence, rows))
    return Examples.joined(parts)


def _oddest(dice: Dice, evidence: Evidence) -> Indexes:
    """False alarms come from a healthy year's few oddest hours, which chance would seldom pick."""
    levels = np.abs(evidence.found.levels[SHIFT]) / (evidence.scope.site.wander + _LEAST_WANDER)
    odds = levels.max(axis=1) ** 4 + 1e-9
    return dice.random.choice(len(odds), _TRYING_EXAMPLES, p=odds / odds.sum())


def _chosen(dice: Dice, stretch: Stretch, evidence: Evidence) -> Indexes:
    """Most is to be learned soon after the start, a step or a repair."""
    times, random, count = stretch.times[evidence.rows], dice.random, _EXAMPLES[stretch.kind]
    if all(cause.label[0] != evidence.scope.scope.name for cause in stretch.causes):
        count //= len(stretch.found) ** (stretch.kind != "trunk")  # another scope has the cause
    rows = random.integers(len(times), size=count)
    events = [when for c in stretch.causes for when in (c.onset, c.end)[c.growth > DAY :]]
    events += [times[0]] * bool(evidence.clock[0] < 2)
    if events := [when for when in events if stretch.times[0] - 1 <= when < times[-1]]:
        after = np.searchsorted(times, random.choice(events, count // 3))
        hours = evidence.clock[after] + np.exp(random.uniform(0, 4, len(after))) - 1
        rows[: len(after)] = np.searchsorted(evidence.clock, hours).clip(max=len(times) - 1)
    return rows


def history(dice: Dice, sort: Sort = "usual", *, healthy_days: float = 0.0) -> Iterator[Stretch]:
    """One machine's, by chance. With `healthy_days` it is healthy, and watched for so long."""
    rare, unrest = sort == "rare", _TRYING_UNREST if sort == "trying" else 1.0
    plant, machine = draw_training_plant(dice, unrest, every_sensor=rare)
    start = MIDSUMMER + dice.between(0, 365) * DAY
    brief = not healthy_days and dice.chance(_BRIEF_SHARE)
    interval, log = dice.pick(_LONG_INTERVALS), np.empty(0)
    if brief or dice.chance(_LOGGED_SHARE):
        days = dice.scale(4, 30) if brief else dice.scale(12, 45)
        log = np.arange(
            start, start + days * DAY, dice.pick({900: 1, 3600: 1}) if brief else interval
        )
        start += (days + dice.scale(1, 200) * dice.chance(0.35)) * DAY
    if brief:
        spans, forks = list(_brief_spans(dice, start)), np.empty(0)
    else:
        days = dice.between(200, 330) if dice.chance(0.12) else dice.scale(25, 110)
        learned = start + 17 * DAY * (not len(log))
        forks = learned + np.sort(dice.random.uniform(0, days, 0 if healthy_days else _FORKS)) * DAY
        end = learned + (healthy_days or days + 75) * DAY
        spans = [np.arange(start, min(end, start + _MOST_ROWS * interval), interval)]
        forks = forks[forks < spans[0][-1] - 10 * DAY]
    life = Life(dice, plant, machine, np.concatenate([log, *spans]), forks.tolist(), unrest)
    try:
        baseline = fit_baseline(machine, [[life.rows(slice(len(log)))]]) if len(log) else None
    except InputError:  # it hardly ran
        return
    if brief:
        yield from _brief_runs(dice, life, baseline, spans, rare)
    else:
        yield from _branches(dice, life, baseline, len(log), forks, rare)


def _brief_spans(dice: Dice, start: float) -> Iterator[Floats]:
    for _ in range(_BRIEF_RUNS):
        interval = dice.pick(_BRIEF_INTERVALS)
        end = start + min(interval * _MOST_BRIEF_ROWS, dice.scale(12, 120) * HOUR) + 4 * HOUR
        yield np.arange(start, end, interval)
        start = end + dice.scale(0.1, 3) * DAY


def _brief_runs(
    dice: Dice, life: Life, baseline: Baseline | None, spans: list[Floats], rare: bool
) -> Iterator[Stretch]:
    for times in spans:
        causes, half = list[Cause](), (times[-1] - times[0]) / 2
        for chance in (0.75, _SECOND_SHARE[rare]):
            if not dice.chance(chance):
                break
            onset = (
                times[0] - 1
                if dice.chance(0.5) and not causes
                else times[0] + dice.between(0, half)
            )
            causes.append(
                cause := draw_cause(dice, life.plant, onset, at_once=True, rare=rare and not causes)
            )
            if dice.chance(_REPAIRED_SHARE):
                cause.end = onset + dice.between(0.3, 1) * half
        causes = list({cause.name: cause for cause in causes}.values())
        rows = life.rows(life.between(times[0], times[-1] + 1), causes)
        yield Stretch(
            "brief", times, Stages(life.machine, baseline, IntakeMemory(), {}).take(rows), causes
        )


def _branches(
    dice: Dice, life: Life, baseline: Baseline | None, first: int, forks: Floats, rare: bool
) -> Iterator[Stretch]:
    stages, start, standing = (
        Stages(life.machine, baseline, IntakeMemory(), {}),
        life.times[first],
        [],
    )
    if len(forks) and dice.chance(_STANDING_SHARE[rare]):  # every branch's cause comes on top of it
        cause = draw_cause(dice, life.plant, forks[0], standing=True, rare=rare)
        cause.end = (
            dice.between(forks[0], life.times[-1]) if dice.chance(_REPAIRED_SHARE) else np.inf
        )
        standing, forks = [cause], forks[1:]
        life.suffer(cause)
    for fork in forks.tolist() or [np.inf]:
        if len(rows := life.rows(life.between(start, fork))):
            yield Stretch("trunk", rows.wall, stages.take(rows), standing)
        start, saved = fork, pickle.dumps(stages)  # several times as quick as a deep copy
        for _ in range(_BRANCHES * (fork < np.inf)):
            cause = draw_cause(
                dice, life.plant, fork + dice.between(0, DAY), rare=rare and dice.chance(0.3)
            )
            lasts = (
                min(cause.growth, 70 * DAY)
                + (dice.between(30, 75) if dice.chance(0.12) else dice.scale(2, 20)) * DAY
            )
            if dice.chance(_REPAIRED_SHARE):
                cause.end = cause.onset + lasts * dice.between(0.4, 1)
                lasts = cause.end - fork + dice.scale(2, 20) * DAY
            if all(cause.name != each.name for each in standing):
                rows = life.rows(life.between(fork, fork + DAY + lasts), [cause])
                yield Stretch(
                    "branch", rows.wall, pickle.loads(saved).take(rows), [*standing, cause]
                )
