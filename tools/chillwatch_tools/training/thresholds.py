"""Set the thresholds on histories that the network was not trained on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chillwatch.core.diagnosis.averages import SHIFT
from chillwatch.core.diagnosis.beliefs import WARM_HOURS
from chillwatch.core.diagnosis.coverage import possible
from chillwatch.core.diagnosis.model import OUTPUT, Thresholds
from chillwatch.core.records import FAULTS
from chillwatch.core.series import DAY, Flags, Floats, ticks
from chillwatch.model.network import Network
from chillwatch_tools.physics.dice import Dice
from chillwatch_tools.training.histories import Examples, history

FALSE_ALARMS_A_YEAR = 0.3
_WRONGLY_NAMED = 0.035  # of histories with a cause
_HEALTHY_EVERY, _HEALTHY_DAYS = 3, 180.0
_NOTICE_RANGE, _NAME_RANGE = (0.8, 0.995), (0.6, 0.95)
_APART_HOURS = Thresholds().notice_delay  # so two rows in a row stand for a delay that has held
_STREAM = 1  # the examples are of stream 0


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
        dice, healthy = (
            Dice(np.random.default_rng([seed, _STREAM, number])),
            not number % _HEALTHY_EVERY,
        )
        scopes, causes, years = [], set[str](), 0.0
        for told in history(dice, healthy_days=_HEALTHY_DAYS * healthy):
            evidence, examiner = told.evidence, told.evidence.scope
            rows = np.flatnonzero(ticks(evidence.clock - WARM_HOURS, -WARM_HOURS, _APART_HOURS))
            if len(rows) > 1 and not told.brief:
                levels, present = evidence.found.levels[SHIFT][rows], evidence.found.present[rows]
                scopes.append(
                    Watched(
                        told.examples(rows),
                        possible(examiner.scope, examiner.names, levels, present),
                    )
                )
                causes |= {
                    name
                    for each in told.causes
                    for name in (each.name, *(n for _, n in each.shown))
                }
                years = max(years, float(told.times[-1] - told.times[0]) / DAY / 365)
        found += [Held(scopes, years * healthy, causes)] * bool(scopes)
    return found


def choose(network: Network, histories: Sequence[Held], false_alarms_a_year: float) -> Thresholds:
    """A history counts once, however many alarms it would raise."""
    answers = [
        [network.infer_many(each.examples.inputs, 0) for each in h.scopes] for h in histories
    ]
    peaks, years = [], sum(each.healthy_years for each in histories)
    for held, moments in zip(histories, answers, strict=True):
        if held.healthy_years:
            peaks.append(max(_peak(1 - each[:, 0, OUTPUT["healthy"]]) for each in moments))
    notice = _exceeded(peaks, false_alarms_a_year * years, _NOTICE_RANGE)
    peaks = []
    for held, moments in zip(histories, answers, strict=True):
        wrong = [fault not in held.causes for fault in FAULTS]
        sure = [
            (m[:, 0, : len(FAULTS)] - m[:, 1, : len(FAULTS)])
            * (scope.allowed & wrong & (1 - m[:, :1, OUTPUT["healthy"]] > notice))
            for scope, m in zip(held.scopes, moments, strict=True)
        ]
        peaks += [max(map(_peak, sure))] * bool(held.causes)
    return Thresholds(notice, _exceeded(peaks, _WRONGLY_NAMED * len(peaks), _NAME_RANGE))


def _peak(beliefs: Floats | NDArray[np.float32]) -> float:
    return float(np.minimum(beliefs[1:], beliefs[:-1]).max())


def _exceeded(peaks: Sequence[float], times: float, within: tuple[float, float]) -> float:
    ranked = [*sorted(peaks, reverse=True), 0.0]
    return round(float(np.clip(ranked[min(int(times), len(peaks))], *within)), 3)
