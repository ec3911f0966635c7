"""The evidence: running averages of the residuals, over an hour to a month of steady running.

Nothing here chooses a window, or decides between a step and a ramp. The network sees them all.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chillwatch.core.series import Flags, Floats, fading, highest_since, since
from chillwatch.core.table import Table

HOURS = (0.75, 3, 12, 48, 200, 800)
NOW, SHIFT, HALF_DAY, DAYS, WEEK, MONTH = range(len(HOURS))
SLOPES = (DAYS, WEEK)  # those that also give a slope with load
_KNEE = 2.0  # in a feature's steps: larger residuals count by their logarithm, so spikes do little
_UNSEEN_HOURS = 2.0  # after that, a feature counts as absent
_NO_WEIGHT = 0.002
_LOAD_RANGE = 0.1  # a variance: over a narrower range of load, a slope shrinks towards none
_AWAY = 2.0  # in the site's wander: beyond it, a feature has left its baseline
_LARGEST_JUMP, _LONG_AGO = 8.0, 1e4  # tamed, and in hours

Stored = dict[str, Table]


def tamed(residuals: Floats, steps: Floats) -> Floats:
    return np.arcsinh(residuals / (_KNEE * steps))


def untamed(levels: Floats, steps: Floats) -> Floats:
    return np.sinh(levels) * _KNEE * steps


class Average:
    """Of named columns, in which NaN is a value that is not known."""

    def __init__(self, hours: float, names: Sequence[str], saved: Table | None) -> None:
        self._hours, self._names = hours, names
        sums = saved.rows(names) if saved and saved.cells else np.zeros((2, len(names)))
        self._sums = np.nan_to_num(sums).ravel()

    def save(self) -> Table:
        return Table.of(self._names, self._sums.reshape(2, -1))

    def add(self, hours: Floats, weighed: Floats) -> tuple[Floats, Floats]:
        """Takes what `weigh` gives. Returns the averages, and their weights from 0 to 1."""
        sums, width = fading(weighed, hours / self._hours, self._sums), len(self._names)
        self._sums = sums[-1].copy() if len(sums) else self._sums
        return sums[:, :width] / (sums[:, width:] + _NO_WEIGHT), sums[:, width:]


def unshrunk(means: Floats, weights: Floats) -> Floats:
    """An average with little weight is drawn towards zero. This undoes that."""
    return means * (weights + _NO_WEIGHT) / np.maximum(weights, 1e-300)


def weigh(values: Floats, trust: Floats | float = 1.0) -> Floats:
    """Laid out by columns, which running totals go down several times as fast."""
    both, unknown = np.empty((2 * values.shape[1], len(values))).T, np.isnan(values)
    weighed, weights = both[:, : values.shape[1]], both[:, values.shape[1] :]
    np.multiply(~unknown, trust, out=weights)
    np.multiply(values, trust, out=weighed)
    weighed[unknown] = 0
    return both


class Levels(NamedTuple):
    """A row for each of a block's steady rows, and a column for each feature."""

    present: Flags
    levels: list[Floats]  # for each of HOURS, tamed
    context: list[Floats]  # likewise, with the first feature's weight last
    slopes: list[Floats]
    scatter: Floats  # of single rows
    restless: Floats  # how much the level has come and gone lately
    # Since it left its baseline: the hours, and its quickest movement, which tells a step from a
    # ramp long after the averages have forgotten. Both have the sign of the change.
    age: Floats
    jump: Floats


class Averages:
    """`context` names further columns to average. The first two are the load and its square."""

    def __init__(self, names: Sequence[str], context: Sequence[str], saved: Stored) -> None:
        self._names = names
        everything: Sequence[str] = (*names, *(f"context:{name}" for name in context))
        plan = {str(hours): (hours, everything) for hours in HOURS}
        plan |= {f"slope {HOURS[each]}": (HOURS[each], names) for each in SLOPES}
        plan |= {"scatter": (HOURS[HALF_DAY], names), "restless": (HOURS[WEEK], names)}
        self._all = {key: Average(*how, saved.get(key)) for key, how in plan.items()}
        kept, fresh = saved.get("carried", Table()).rows(names), np.c_[[_LONG_AGO, 0, 0]]
        kept = kept if len(kept) else np.full((len(fresh), len(names)), np.nan)
        self._carried = np.where(np.isnan(kept), fresh, kept)  # hours unseen, age and jump

    def save(self) -> Stored:
        carried = Table.of(self._names, self._carried)
        return {key: each.save() for key, each in self._all.items()} | {"carried": carried}

    def add(
        self, hours: Floats, values: Floats, trust: Floats, context: Floats, wander: Floats
    ) -> Levels:
        """`values` and `wander` are tamed, and `trust` has a weight for each value."""
        width, averages = len(self._names), self._all
        unseen = since(~np.isnan(values), hours[:, None], self._carried[0])
        trusts = np.hstack([trust, np.repeat(trust[:, :1], context.shape[1], axis=1)])
        weighed = weigh(np.hstack([values, context]), trusts)
        both = [averages[str(each)].add(hours, weighed) for each in HOURS]
        levels = [mean[:, :width] for mean, _ in both]
        around = [np.hstack([mean[:, width:], weight[:, width:][:, :1]]) for mean, weight in both]
        slopes, loaded = [], weigh(values * context[:, :1], trust)
        for each in SLOPES:
            product, _ = averages[f"slope {HOURS[each]}"].add(hours, loaded)
            load, square = around[each][:, :1], around[each][:, 1:2]
            slopes.append(
                (product - levels[each] * load) / (np.abs(square - load**2) + _LOAD_RANGE)
            )
        scatter, _ = averages["scatter"].add(hours, weigh(np.abs(values - levels[SHIFT]), trust))
        lead = levels[SHIFT] - levels[DAYS]
        restless, _ = averages["restless"].add(hours, weigh(np.abs(lead) + 0 * values, trust))
        near, sign = np.abs(levels[HALF_DAY]) < _AWAY * wander, np.sign(levels[HALF_DAY])
        age = since(near, hours[:, None], self._carried[1])
        jump = highest_since(near, sign * lead, self._carried[2], _LARGEST_JUMP)
        if len(hours):
            self._carried = np.array([unseen[-1], age[-1], jump[-1]])
        present = unseen < _UNSEEN_HOURS
        return Levels(present, levels, around, slopes, scatter, restless, sign * age, sign * jump)
