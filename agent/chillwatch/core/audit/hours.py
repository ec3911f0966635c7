"""Rows boiled down to a line for each hour of the clock, which is all that the audit reads.

Only the first row of every five minutes is looked at. So polling faster than that changes no
finding, and most of a daemon's blocks cost next to nothing.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from chillwatch.core.intake.intake import Taken
from chillwatch.core.intake.running import Running
from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER, Machine
from chillwatch.core.machine.scope import CONDENSING, EVAPORATING, Readings, Scope
from chillwatch.core.machine.signals import in_circuit, signal_named
from chillwatch.core.series import HOUR, Floats, Indexes, previous
from chillwatch.core.table import Table

# Each is averaged over a scope's steady running.
DIFFERENCES = {
    "evaporator_approach": (CHILLED[1], EVAPORATING),
    "condenser_approach": (CONDENSING, CONDENSER_WATER[1]),
    "condenser_split": (CONDENSING, "sink"),
    "miss": (CHILLED[1], "chilled_water_setpoint"),
}
# The least step between two looks that counts as a swing: in kelvin, and of the load in percent.
SWINGS = {"sink": 0.8, CHILLED[1]: 0.6, "load": 10.0}
_LEAST_SWINGS = np.c_[list(SWINGS.values())]
_LAST_HOUR = 1e7  # any later one was garbled
_LOOK_SECONDS, _FURTHEST_LOOKS = 300.0, 1200.0


class Closed(NamedTuple):
    """The hours that ended in a block."""

    rows: Indexes  # at which each did
    table: Table


class Recorder:
    """A line has the hour's number since 1970, totals such as seconds of running, and means."""

    def __init__(self, machine: Machine, scopes: Sequence[Scope], saved: Table) -> None:
        kinds = {name: signal_named(name).quantity for name in machine.signals}
        self._signals = [name for name, kind in kinds.items() if kind not in ("state", "extra")]
        # Each difference's name, its scope, and its two readings.
        self._differences = [
            (in_circuit(scope.name, name), index, pair)
            for index, scope in enumerate(scopes)
            for name, pair in DIFFERENCES.items()
            if scope.signal_for.keys() >= set(pair)
        ]
        # The times that means are taken over come first among the totals.
        times = ["ran", *["stood", "settled"] * bool(scopes)]
        times += (in_circuit(scope.name, "steady") for scope in scopes)
        swings = [f"{way}:{name}" for way in ("up", "down", "far") for name in SWINGS]
        means = [*self._signals, *["offset"] * bool(scopes), *(d[0] for d in self._differences)]
        self._over = [0] * len(self._signals) + [1] * bool(scopes)
        self._over += (3 + index for _, index, _ in self._differences)
        totals = ["hour", "seconds", "starts", "looks", *times, *["near", *swings] * bool(scopes)]
        self._names, self._means = (*totals, *means), len(means)
        self._open = np.nan_to_num(saved.rows(self._kept()))
        self._look, self._waiting, self._last = -1.0, np.zeros(2), np.full(len(SWINGS), np.nan)

    def save(self) -> Table:
        return Table.whole(self._kept(), self._open)

    def _kept(self) -> list[str]:
        """Of the unfinished hour: its totals, and each mean's integral and its time."""
        means = self._names[len(self._names) - self._means :]
        return [*self._names, *(f"time:{name}" for name in means)]

    def unfinished(self) -> Table:
        return self._lines(self._open)

    def add(self, taken: Taken) -> Closed | None:
        looks, scopes = taken.rows.wall // _LOOK_SECONDS, taken.scopes
        passed = np.array([taken.seconds, scopes[0].started if scopes else 0 * looks]).cumsum(1).T
        passed += self._waiting
        if not len(rows := np.flatnonzero(looks != previous(looks, self._look))):
            self._waiting = passed[-1].copy()
            return None
        self._look, self._waiting = float(looks[-1]), passed[-1] - passed[rows[-1]]
        since_last = passed[rows] - previous(passed[rows], 0)
        lines = np.concatenate([self._open, self._amounts(taken, rows, *since_last.T).T])
        firsts = np.flatnonzero(lines[:, 0] != previous(lines[:, 0], np.nan))
        sums = np.add.reduceat(lines, firsts)
        sums[:, 0] = lines[firsts, 0]
        ends, self._open = rows[firsts[1:] - len(self._open)], sums[-1:].copy()
        return Closed(ends, self._lines(sums[:-1])) if len(ends) else None

    def _amounts(self, taken: Taken, rows: Indexes, seconds: Floats, starts: Floats) -> Floats:
        """A column for each look, in the order of `_kept`."""
        means, scopes = [taken.values[name] for name in self._signals], taken.scopes
        times, swings = seconds[None], []
        if scopes:
            whole = scopes[0]
            flags = whole.running, whole.standstill, whole.running & ~whole.settling
            times = np.array([*flags, *(each.steady for each in scopes)])[:, rows] * seconds
            swings = self._swings(whole, rows, times[2])
            means.append(whole.delta)
            for _, index, (high, low) in self._differences:
                means.append(scopes[index].readings[high] - scopes[index].readings[low])
        values = np.array(means).reshape(-1, len(taken.seconds))[:, rows]
        weights = times[self._over] * (values == values)
        head = np.array([taken.rows.wall[rows] // HOUR, seconds, starts, np.ones(len(rows))])
        return np.concatenate(
            [head, times, *swings, np.where(weights, values, 0) * weights, weights]
        )

    def _swings(self, whole: Running, rows: Indexes, settled: Floats) -> list[Floats]:
        now = np.array([whole.readings[name][rows] for name in SWINGS])
        now[:, settled == 0] = np.nan
        now[-1] = 100 * np.log(now[-1])
        steps, self._last = now - previous(now.T, self._last).T, now[:, -1].copy()
        near = settled * (settled <= _FURTHEST_LOOKS)
        size = np.where((near > 0) & (np.abs(steps) > _LEAST_SWINGS), steps, 0)
        return [near[None], np.sign(size.clip(0)), np.sign((-size).clip(0)), np.abs(size)]

    def _lines(self, sums: Floats) -> Table:
        lines, times = sums[:, : len(self._names)].copy(), sums[:, len(self._names) :]
        lines[:, len(self._names) - self._means :] /= np.where(times, times, np.nan)
        return Table.whole(self._names, lines)


def columns_of(tables: Iterable[Table]) -> Readings:
    """In order of time. Of an hour that the clock went through twice, the fuller line stands."""
    cells: dict[tuple[str, ...], list[bytes]] = {}
    for table in tables:
        cells.setdefault(table.columns, []).append(table.cells)
    names = list(dict.fromkeys(["hour", "seconds", *(name for own in cells for name in own)]))
    lines = np.full((len(names), 0), np.nan, np.float32)
    for own, each in cells.items():
        stored = np.frombuffer(b"".join(each), "<f4").reshape(-1, len(own) or 1)
        part = np.full((len(names), len(stored)), np.nan, np.float32)
        part[[names.index(name) for name in own]] = stored.T[: len(own)]
        lines = np.hstack([lines, part]) if lines.size else part
    if not ((np.diff(lines[0]) > 0).all() and (np.abs(lines[0]) < _LAST_HOUR).all()):
        lines = lines[:, np.abs(lines[0]) < _LAST_HOUR]
        order = np.lexsort([-lines[1], lines[0]])
        lines = lines[:, order[lines[0, order] != previous(lines[0, order], np.nan)]]
    return Readings(dict(zip(names, lines.astype(float), strict=True)), lines.shape[1])
