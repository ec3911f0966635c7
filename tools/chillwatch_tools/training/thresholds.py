"""Set the thresholds on histories that the network was not trained on."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from chillwatch.core.diagnosis.averages import SHIFT
from chillwatch.core.diagnosis.beliefs import SETTLING_HOURS, WARM_HOURS, credible
from chillwatch.core.diagnosis.coverage import possible
from chillwatch.core.diagnosis.model import OUTPUT, Moments, Thresholds
from chillwatch.core.records import FAULTS
from chillwatch.core.series import DAY, Flags, Floats, fading, ticks
from chillwatch.model.network import Network
from chillwatch_tools.physics.dice import Dice
from chillwatch_tools.training.histories import Examples, Stretch, history

FALSE_ALARMS_A_YEAR = 0.3
_WRONG_AT_ONCE, _WRONG_IN_TIME = 0.02, 0.03  # of histories with a cause
_FAULTY_EVERY, _HEALTHY_DAYS = 3, 180.0
_NOTICE_RANGE, _NAME_RANGE, _SETTLE_RANGE = (0.8, 0.995), (0.6, 0.95), (0.4, 0.9)
_APART_HOURS = Thresholds().notice_delay  # so two rows in a row stand for a delay that has held
_STREAM = 1  # which no example is of


class Watched(NamedTuple):
    """A row every few hours of one scope."""

    examples: Examples
    allowed: Flags


class Held(NamedTuple):
    """A history that is held out."""

    scopes: list[Watched]
    healthy_years: float  # 0 if it may have a cause
    causes: set[str]


def held_out(seed: int, numbers: range) -> list[Held]:
    found = []
    for number in numbers:
        dice = Dice(np.random.default_rng([seed, _STREAM, number]))
        healthy = bool(number % _FAULTY_EVERY)
        for stretch in history(dice, healthy_days=_HEALTHY_DAYS * healthy):
            if stretch.kind == ("trunk" if healthy else "branch") and (
                scopes := list(_watched(stretch))
            ):
                causes = {name for each in stretch.causes for name in (each.name, each.label[1])}
                days = np.ptp(stretch.times[stretch.found[0].rows]) / DAY if healthy else 0.0
                found.append(Held(scopes, days / 365, causes))
    return found


def _watched(stretch: Stretch) -> Iterator[Watched]:
    for evidence in stretch.found if len(stretch.found[0].rows) else ():
        examiner, found, clock = evidence.scope, evidence.found, evidence.clock - WARM_HOURS
        if len(rows := np.flatnonzero(ticks(clock, clock[:1].sum(), _APART_HOURS))) > 1:
            allowed = possible(
                examiner.scope, examiner.names, found.levels[SHIFT][rows], found.present[rows]
            )
            yield Watched(stretch.examples(evidence, rows), allowed)


def choose(network: Network, histories: Sequence[Held], false_alarms_a_year: float) -> Thresholds:
    """A history counts once, however many alarms it would raise."""
    answers = [
        [network.infer_many(each.examples.inputs, 0) for each in h.scopes] for h in histories
    ]
    peaks, years = [], sum(each.healthy_years for each in histories)
    for held, moments in zip(histories, answers, strict=True):
        if held.healthy_years:
            peaks.append(max(_peak(_changed(each)) for each in moments))
    notice = _exceeded(peaks, false_alarms_a_year * years, _NOTICE_RANGE)
    at_once, in_time = [], []
    for held, moments in zip(histories, answers, strict=True):
        wrong, quick, slow = [fault not in held.causes for fault in FAULTS], [], []
        for scope, each in zip(held.scopes, moments, strict=True):
            low = (each[:, 0, : len(FAULTS)] - each[:, 1, : len(FAULTS)]).astype(float)
            told = scope.allowed & wrong & (_changed(each) > notice)
            quick.append(_peak(low * told))
            slow.append(_peak(np.minimum(low, _settled(low)) * told))
        if held.causes:
            at_once.append(max(quick))
            in_time.append(max(slow))
    name = _exceeded(at_once, _WRONG_AT_ONCE * len(at_once), _NAME_RANGE)
    return Thresholds(
        notice, name, _exceeded(in_time, _WRONG_IN_TIME * len(in_time), _SETTLE_RANGE)
    )


def _settled(beliefs: Floats) -> Floats:
    return fading(beliefs, np.full(len(beliefs), _APART_HOURS / SETTLING_HOURS), 0 * beliefs[0])


def _changed(moments: Moments) -> Floats:
    changed = 1 - moments[:, :1, OUTPUT["healthy"]].astype(float)
    hours = _APART_HOURS * np.arange(1.0, len(changed) + 1)[:, None]
    return credible(changed, _settled(changed), hours)


def _peak(beliefs: Floats) -> float:
    return float(np.minimum(beliefs[1:], beliefs[:-1]).max())


def _exceeded(peaks: Sequence[float], times: float, within: tuple[float, float]) -> float:
    ranked = [*sorted(peaks, reverse=True), 0.0]
    return round(float(np.clip(ranked[min(int(times), len(peaks))], *within)), 3)
