"""Come by a baseline: from logs, from a gateway's first weeks, and by growing with the seasons."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from chillwatch.core import fitting
from chillwatch.core.baseline.stored import FOUNDED_HOURS, Baseline, Part, describe_range
from chillwatch.core.errors import InputError
from chillwatch.core.intake.features import STANDSTILL_NAMES, Floats
from chillwatch.core.intake.intake import spells_of
from chillwatch.core.intake.quality import DAY, HOUR
from chillwatch.core.machine.description import Machine
from chillwatch.core.machine.scope import AXES, Basis, scopes_of
from chillwatch.core.predictor import Expectation, Predictor
from chillwatch.core.sample import Sample
from chillwatch.core.spells import COLUMNS, MEASURED, POINT, Spell
from chillwatch.core.table import Table

# Left to itself the gateway waits for both, so that it meets weekends and changes of weather.
LEARN_SECONDS = 14 * DAY
LEARN_STEADY_SECONDS = 100 * HOUR
_STOP_COLUMNS = ("seconds", *STANDSTILL_NAMES)
_MOST_SPELLS, _MOST_PENDING, _MOST_STOPS = 2000, 400, 30
_GROWTH_SECONDS = 6 * HOUR  # of new ground, before it is worth an extension
_EDGE_DOUBT = 0.3  # over its own, where a young zone does not reach
_NEW_SENSOR_SECONDS = 48 * HOUR  # its spread has to be learned too


class Collected(Struct):
    """Spells that are in no baseline yet."""

    spells: Table = Table()
    stops: Table = Table()
    elapsed: float = 0.0  # since learning began, or since the last growth
    vouched: int = 0  # how many of the spells healthy running has followed


class Learner:
    """Collects a scope's spells: first for its baseline, and then for the ground beyond that."""

    def __init__(self, saved: Collected) -> None:
        self._spells = saved.spells.rows(COLUMNS).astype(np.float32)
        self._stops = saved.stops.rows(_STOP_COLUMNS)
        self.elapsed, self._vouched = saved.elapsed, saved.vouched
        self.steady_seconds = float(self._spells[:, 0].sum())

    def save(self) -> Collected:
        tables = Table.of(COLUMNS, self._spells), Table.of(_STOP_COLUMNS, self._stops)
        return Collected(*tables, self.elapsed, self._vouched)

    @property
    def progress(self) -> float:
        return min(self.elapsed / LEARN_SECONDS, self.steady_seconds / LEARN_STEADY_SECONDS, 1.0)

    def covered(self, load: str) -> str | None:
        """The operating range seen so far, in words."""
        points = zip(AXES, self._spells[:, POINT].T, strict=True)
        spans = {a: (float(p.min()), float(p.max())) for a, p in points if np.isfinite(p).any()}
        return describe_range(spans, load) if spans else None

    def add(self, spell: Spell, most: int = _MOST_SPELLS) -> None:
        if spell.standing:
            self._stops = np.vstack([self._stops[-_MOST_STOPS:], spell.row])
            return
        self._spells = np.vstack([self._spells, spell.row], dtype=np.float32)
        self.steady_seconds += spell.seconds
        if len(self._spells) > most:
            self._spells, self._vouched = self._spells[::2].copy(), self._vouched // 2
            self._spells[:, 0] *= self.steady_seconds / self._spells[:, 0].sum()

    def first_part(self, basis: Basis) -> Part | None:
        if self.progress >= 1:
            with contextlib.suppress(InputError):  # too scattered so far: go on learning
                part = fitting.fit_part(self._spells.astype(float), self._stops, basis)
                self.forget(everything=True)
                return part
        return None

    def add_new_ground(self, spell: Spell, found: Expectation | None, level: Floats) -> None:
        """`level` is how far the chiller stands from its baseline on known ground.

        Taking it out keeps a fault that is still too small to see from passing into the new zone.
        """
        row = _new_ground(spell.row, found)
        if row is not None:
            row[MEASURED] -= level
            self.add(Spell(row), _MOST_PENDING)

    def vouch(self) -> None:
        """The chiller is as it was on known ground. Faults do not heal, so it was in between."""
        self._vouched = len(self._spells)

    def forget(self, *, everything: bool = False) -> None:
        """Drop the spells that nothing has vouched for."""
        self._vouched *= not everything
        self._spells, self._stops = self._spells[: self._vouched].copy(), self._stops[:0]
        self.steady_seconds = float(self._spells[:, 0].sum())
        self.elapsed *= not everything

    def grown_part(self, predictor: Predictor, new_sensor: bool) -> Part | None:
        part = predictor.part
        if not part.standstill and len(self._stops) >= 2 * fitting.LEAST_STOPS:
            offsets, self._stops = fitting.offsets(self._stops), self._stops[:0]
            return replace(part, standstill=offsets) if offsets else None
        spells = self._spells[: self._vouched].astype(float)
        seconds, last = spells[:, 0].sum(), part.zones[-1]
        if self.elapsed < DAY or seconds < (_NEW_SENSOR_SECONDS if new_sensor else _GROWTH_SECONDS):
            return None
        self.elapsed = 0.0
        if len(part.zones) > 1 and last.hours < FOUNDED_HOURS and seconds < last.hours * HOUR:
            found = [predictor.expect(point) for point in spells[:, POINT].tolist()]
            edge = [at is None or at.doubt > at.surface.doubt + _EDGE_DOUBT for at in found]
            if (
                spells[edge, 0].sum() < _GROWTH_SECONDS
                and last.hours + seconds / HOUR < FOUNDED_HOURS
            ):
                return None
        with contextlib.suppress(InputError):
            part = fitting.grown(part, spells)
            self._spells, self._vouched = self._spells[self._vouched :].copy(), 0
            self.steady_seconds = float(self._spells[:, 0].sum())
            return part
        return None


def _new_ground(row: Floats, found: Expectation | None) -> Floats | None:
    """A copy of the spell, unless all of its features are on founded ground."""
    if found and not (np.isfinite(row[MEASURED]) & ~found.settled).any():
        return None
    return row.copy()


def with_part(baseline: Baseline | None, machine: Machine, name: str, part: Part) -> Baseline:
    if baseline:
        conventions = machine.conventions | baseline.conventions
        return replace(baseline, parts=baseline.parts | {name: part}, conventions=conventions)
    first = Baseline(conventions=machine.conventions, parts={name: part})
    return replace(first, lineage=first.digest)


def fit_baseline(
    machine: Machine, runs: Iterable[Iterable[Sample]], extending: Baseline | None = None
) -> Baseline:
    """Fit on healthy runs, or add their new operating points and sensors to a baseline."""
    if machine.lacking:
        raise InputError(f"a baseline needs {', '.join(machine.lacking)}, which is not mapped")
    scopes = scopes_of(machine, extending.bases if extending else None)
    rows: dict[tuple[str, bool], list[Floats]] = defaultdict(list)
    for run in runs:
        for scope, spell in spells_of(machine, scopes, run):
            rows[scope.name, spell.standing].append(spell.row)
    baseline, refusals = extending, []
    for scope in scopes:
        spells = np.array(rows[scope.name, False]).reshape(-1, len(COLUMNS))
        stops = np.array(rows[scope.name, True]).reshape(-1, len(_STOP_COLUMNS))
        try:
            if extending and scope.name in extending.parts:
                part = _extended(Predictor(extending.parts[scope.name], scope.provided), spells)
            else:
                part = fitting.fit_part(spells, stops, scope.basis)
            baseline = with_part(baseline, machine, scope.name, part)
        except InputError as error:  # a circuit that hardly ran is learned later
            refusals.append(error)
    if baseline is None or baseline is extending:
        raise refusals[0]
    return baseline


def _extended(predictor: Predictor, spells: Floats) -> Part:
    rows = (_new_ground(row, predictor.expect(row[POINT].tolist())) for row in spells)
    new = np.array([row for row in rows if row is not None]).reshape(-1, len(COLUMNS))
    return fitting.grown(predictor.part, new)
