"""Rows boiled down to a line for each hour of the clock, which is all that the audit reads.

Only the first row of every five minutes is looked at. So the poll interval changes no finding, and
most of a daemon's blocks cost next to nothing.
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
_LOOK_SECONDS, _FURTHEST_LOOKS = 300.0, 1200.0


class Closed(NamedTuple):
    """The hours that ended in a block."""

    rows: Indexes  # at which each did
    table: Table


class Recorder:
    """A line has the hour's number since 1970, totals such as seconds of running, and means."""

    def __init__(self, machine: Machine, scopes: Sequence[Scope], saved: Table) -> None:
        self._scopes, self._saved = scopes, saved
        kinds = {name: signal_named(name).quantity for name in machine.signals}
        self._signals = [name for name, kind in kinds.items() if kind not in ("state", "extra")]
        self._names: tuple[str, ...] = ()
        self._means = 0
        self._open = np.empty((0, 0))  # the hour, the totals, and each mean's integral and time
        self._look, self._waiting, self._last = -1.0, np.zeros(2), np.full(len(SWINGS), np.nan)

    def save(self) -> Table:
        return Table.whole(self._kept(), self._open) if self._names else self._saved

    def _kept(self) -> list[str]:
        return [*self._names, *(f"time:{name}" for name in self._names[-self._means :])]

    def unfinished(self) -> Table:
        return self._lines(self._open) if self._names else Table()

    def add(self, taken: Taken) -> Closed | None:
        looks, whole = taken.rows.wall // _LOOK_SECONDS, next(iter(taken.scopes), None)
        starts = whole.started if whole else 0 * looks
        if looks[0] == looks[-1] == self._look and looks.min() == looks.max():
            self._waiting += taken.seconds.sum(), starts.sum()
            return None
        rows = np.flatnonzero(looks != previous(looks, self._look))
        passed = self._waiting + np.column_stack([taken.seconds, starts]).cumsum(axis=0)
        self._look, self._waiting = float(looks[-1]), passed[-1] - passed[rows[-1]]
        amounts = self._amounts(taken, rows, *np.diff(passed[rows], axis=0, prepend=0).T)
        lines = np.vstack([self._open, amounts])
        firsts = np.flatnonzero(lines[:, 0] != previous(lines[:, 0], np.nan))
        sums = np.add.reduceat(lines, firsts)
        sums[:, 0] = lines[firsts, 0]
        ends, self._open = rows[firsts[1:] - len(self._open)], sums[-1:].copy()
        return Closed(ends, self._lines(sums[:-1])) if len(ends) else None

    def _amounts(self, taken: Taken, rows: Indexes, seconds: Floats, starts: Floats) -> Floats:
        totals = {"hour": taken.rows.wall[rows] // HOUR, "seconds": seconds, "starts": starts}
        totals["looks"], totals["ran"] = np.ones(len(rows)), seconds
        means = {}
        if taken.scopes:
            whole = taken.scopes[0]
            totals |= {"ran": seconds * whole.running[rows]} | self._swings(whole, rows, seconds)
            totals["stood"] = seconds * whole.standstill[rows]
            means["offset"] = whole.delta[rows], totals["stood"]
        for scope, running in zip(self._scopes, taken.scopes, strict=True):
            steady = totals[in_circuit(scope.name, "steady")] = seconds * running.steady[rows]
            for name, pair in DIFFERENCES.items():
                if scope.signal_for.keys() >= set(pair):
                    high, low = (running.readings[each][rows] for each in pair)
                    means[in_circuit(scope.name, name)] = high - low, steady
        means |= {name: (taken.values[name][rows], totals["ran"]) for name in self._signals}
        if not self._names:
            self._names, self._means = (*totals, *means), len(means)
            self._open = np.nan_to_num(self._saved.rows(self._kept()))
        values, times = np.reshape(list(means.values()), (-1, 2, len(rows))).transpose(1, 0, 2)
        known = ~np.isnan(values)
        return np.vstack([*totals.values(), np.where(known, values, 0) * times, known * times]).T

    def _swings(self, whole: Running, rows: Indexes, seconds: Floats) -> dict[str, Floats]:
        settled = (whole.running & ~whole.settling)[rows]
        now = np.column_stack([whole.readings[name][rows] for name in SWINGS])
        now[~settled] = np.nan
        now[:, -1] = 100 * np.log(now[:, -1])
        steps, self._last = now - previous(now, self._last), now[-1].copy()
        near = settled & (seconds > 0) & (seconds <= _FURTHEST_LOOKS)
        totals = {"settled": seconds * settled, "near": seconds * near}
        for (name, least), step in zip(SWINGS.items(), steps.T, strict=True):
            size = np.where(near & (np.abs(step) > least), step, 0)
            totals |= {f"up:{name}": np.sign(size).clip(0), f"down:{name}": np.sign(-size).clip(0)}
            totals[f"far:{name}"] = np.abs(size)
        return totals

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
    parts = [Table(own, b"".join(each)).rows(names) for own, each in cells.items()]
    lines = np.vstack(parts) if parts else np.empty((0, len(names)))
    order = np.lexsort([-lines[:, 1], lines[:, 0]])
    order = order[lines[order, 0] != previous(lines[order, 0], np.nan)]
    return Readings(dict(zip(names, lines.T.take(order, axis=1), strict=True)), len(order))
