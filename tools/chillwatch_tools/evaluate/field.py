"""The trials that a building's log is put through. Each is run over dates and baselines."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from chillwatch.core.machine.signals import signal_named
from chillwatch_tools.evaluate import added
from chillwatch_tools.evaluate.buildings import Building
from chillwatch_tools.evaluate.outcome import DAY, between
from chillwatch_tools.evaluate.trials import Period, Trial

WEEK = 7 * DAY
_FIRST_ONSET = 5 * WEEK  # a week after the longest baseline that comes before a change
_SLOW_SPAN = added.SLOW_DAYS * DAY + WEEK
_POWER_SPAN = 30 * DAY


def trials(building: Building, quick: bool) -> Iterator[Trial]:
    yield Trial(building, None, building.healthy_until)
    signals = set(building.run.machine.signals)
    if "power" in signals:
        yield from _more_power(building, quick)
    if signals >= added.NEEDED:
        yield from _every_baseline(building, quick)
        yield from _slow_faults(building, quick)
        yield from _drifts(building, quick)
        if not quick:
            yield from _slow_faults(unseen := building.at_unseen_dates(), quick)
            yield from _drifts(unseen, quick)
        if building.steps:
            yield from _flow_losses(building, quick)
    if building.description:
        yield from (_slow_faults if quick else trials)(building.described(), quick)


def first_weeks(building: Building) -> Period:
    start = float(building.run.times[0])
    return start, start + 4 * WEEK


def _periods(building: Building, onset: float) -> list[Period | None]:
    return [first_weeks(building), None, (onset - 3 * WEEK, onset - WEEK)]


def _onsets(building: Building, span: float, count: int) -> list[float]:
    """Evenly spread over the running rows that have `span` of healthy time after them."""
    run = building.run
    run = between(run, run.times[0] + _FIRST_ONSET, building.healthy_until - span)
    times = run.times[added.running(run) > 0] if len(run.times) else run.times
    return [float(times[int(n)]) for n in np.linspace(0, len(times) - 1, count) if len(times)]


def _every_baseline(building: Building, quick: bool) -> Iterator[Trial]:
    first, last = float(building.run.times[0]), building.healthy_until
    for weeks in (2, 4, 8) if quick else range(2, 9):
        starts = np.arange(
            first + weeks % 2 * WEEK, last - weeks * WEEK, (5 if quick else 2) * WEEK
        )
        for start in starts.tolist():
            yield Trial(building, (start, start + weeks * WEEK), last)


def _settings(building: Building, quick: bool) -> list[tuple[float, Period | None]]:
    """Three onsets by three baselines. A quick run takes each of them once."""
    onsets = _onsets(building, _SLOW_SPAN, 5)[building.unseen_dates :: 2]
    return [
        (onset, period)
        for row, onset in enumerate(onsets)
        for column, period in enumerate(_periods(building, onset))
        if row == column or not quick
    ]


def _slow_faults(building: Building, quick: bool) -> Iterator[Trial]:
    for change, (onset, period) in product(added.SLOW_FAULTS, _settings(building, quick)):
        yield Trial(building, period, onset + _SLOW_SPAN, change, onset)


def _drifts(building: Building, quick: bool) -> Iterator[Trial]:
    sensors = [s for s in building.run.machine.signals if signal_named(s).quantity == "temperature"]
    settings = _settings(building, quick=True)
    for number, (sensor, sign) in enumerate(product(sensors, (1, -1))):
        for turn, (onset, period) in enumerate(settings, start=number):
            if not quick or turn % len(settings) == 0:
                change = added.drift(sensor, sign * (1.0, 1.5)[(turn + number // 2) % 2])
                yield Trial(building, period, onset + _SLOW_SPAN, change, onset)


def _flow_losses(building: Building, quick: bool) -> Iterator[Trial]:
    periods = [first_weeks(building), None]
    for change, weeks, period in product(added.FLOW_LOSSES, (6,) if quick else (3, 6, 11), periods):
        onset = building.healthy_until + weeks * WEEK
        yield Trial(building, period, onset + 2 * WEEK, change, onset)


def _more_power(building: Building, quick: bool) -> Iterator[Trial]:
    periods = [None] if quick else [None, first_weeks(building)]
    for onset, period in product(_onsets(building, _POWER_SPAN, 3 if quick else 5), periods):
        yield Trial(building, period, onset + _POWER_SPAN, added.MORE_POWER, onset)
