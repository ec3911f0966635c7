"""From rows to the network's inputs. Live running, replay and training all come through here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np
from msgspec import Struct

from chillwatch.core.baseline.filter import Filter
from chillwatch.core.baseline.following import Follower, Grown, Progress, Residuals
from chillwatch.core.baseline.rezero import Rezero
from chillwatch.core.baseline.stored import Baseline
from chillwatch.core.diagnosis.averages import (
    DAYS,
    HOURS,
    SHIFT,
    Average,
    Averages,
    Levels,
    Stored,
    tamed,
    unshrunk,
    weigh,
)
from chillwatch.core.diagnosis.inputs import (
    CONTEXT,
    ELSEWHERE,
    STANDSTILL_HOURS,
    Inputs,
    Layout,
    Site,
    squashed,
)
from chillwatch.core.intake.features import INDEX, NAMES, STANDSTILL, STEPS, scopes_of
from chillwatch.core.intake.intake import Intake, IntakeMemory, Taken
from chillwatch.core.intake.running import Running
from chillwatch.core.machine.description import CHILLED, Machine
from chillwatch.core.rows import Rows
from chillwatch.core.series import HOUR, Floats, Indexes

_HALF_TRUSTED = 0.75  # the surface's variance at which a row counts for half
_STANDSTILL_STEP, _LEAST_STANDSTILL_SPREAD = 0.25, 0.05  # K
_USUAL_LOAD_ROWS = 1000  # what a baseline's word on the usual load is worth


class Gathered(Struct):
    """A scope's evidence, which means nothing against another baseline."""

    progress: Progress = msgspec.field(default_factory=Progress)
    averages: Stored = {}
    others: Stored = {}
    hours: float = 0.0  # of evidence


@dataclass
class Evidence:
    """What one block added. Its arrays have a row for each steady row that was within range."""

    scope: "Examiner"
    residuals: Residuals  # of all steady rows, in range or not
    grown: list[Grown]
    rows: Indexes  # their places in the block
    hours: Floats
    clock: Floats  # the hours of evidence so far
    day: Floats
    values: Floats  # the residuals of the scope's `names`
    doubt: Floats
    found: Levels
    expected: list[Floats]  # averaged as the three shortest levels are
    witnesses: list[Floats]  # for each of HOURS, the levels of the `extra_` points
    extras_expected: Floats
    others: dict[str, Floats] = field(default_factory=dict)

    def inputs(self, rows: Indexes | slice = slice(None)) -> Inputs:
        others = {kind: values[rows] for kind, values in self.others.items()}
        return self.scope.layout.inputs(self.found, self.scope.site, others, rows)


class Examiner:
    """One scope's stages. A circuit also sees the whole chiller's water and power."""

    def __init__(self, follower: Follower, whole: "Examiner | None", memory: Gathered) -> None:
        self.follower, self.scope, self._whole, self._memory = (
            follower,
            follower.scope,
            whole,
            memory,
        )
        given = {*follower.names, *(whole.names if whole else ())}
        self.names: Sequence[str] = tuple(name for name in NAMES if name in given)
        self.extras = follower.scope.extras
        self.steps = STEPS[[INDEX[name] for name in self.names]]
        self.layout = Layout(self.scope, self.names)
        self.forget(memory)
        self.read_habits()

    def forget(self, keeping: Gathered | None = None) -> None:
        """Start the averages afresh."""
        kept = keeping or Gathered()
        self._averages = Averages(self.names, CONTEXT, kept.averages)
        plan = {f"expected {h}": (h, self.names) for h in HOURS[:3]}
        plan |= {f"standstill {h}": (h, tuple(STANDSTILL)) for h in STANDSTILL_HOURS}
        plan |= {f"witness {h}": (h, self.extras) for h in HOURS if self.extras}
        self._others = {key: Average(*how, kept.others.get(key)) for key, how in plan.items()}
        # The latest of what arrives on other rows than the scope's steady ones.
        self._standstill = self._stood(np.zeros(1), np.full((1, len(STANDSTILL)), np.nan))
        self.summary = np.zeros((1, 2 * len(ELSEWHERE)))

    def save(self) -> Gathered:
        others = {key: each.save() for key, each in self._others.items()}
        return Gathered(self.follower.save(), self._averages.save(), others, self._memory.hours)

    @property
    def filters(self) -> list[Filter]:
        return [*(self._whole.filters if self._whole else ()), *self.follower.filters]

    def read_habits(self) -> None:
        habits = {
            name: (usual, rough, wander)
            for live in self.filters
            for name, usual, rough, wander in zip(
                live.names, live.usual, live.rough, live.wander, strict=True
            )
        }
        usual, self.rough, self.wander = np.array(
            [habits.get(name, (0, 1, 1)) for name in self.names], float
        ).T
        self.site = Site(usual, tamed(self.rough, self.steps), tamed(self.wander, self.steps))
        extras = np.array([habits.get(name, (0, 1, 1)) for name in self.extras], float)
        self.extras_usual, self.extras_rough, self.extras_wander = extras.reshape(-1, 3).T

    def examine(
        self, taken: Taken, running: Running, whole: Evidence | None, accepted: Rezero
    ) -> Evidence:
        stood_rows, stood = self.follower.standstill(taken, running)
        residuals, grown = self.follower.follow(taken, running)
        if accepted.settling:
            accepted.absorb(self.follower, taken.values, residuals)
        if grown or (whole and whole.grown):
            self.read_habits()
        evidence = self.average(residuals, running, whole)
        evidence.grown = grown
        states = self._standstill
        if len(stood_rows):
            states = np.vstack([states, self._stood(taken.seconds[stood_rows] / HOUR, stood)])
        self._standstill = states[-1:].copy()
        evidence.others = self._at_standstill(states[np.searchsorted(stood_rows, evidence.rows)])
        return evidence

    def average(self, residuals: Residuals, running: Running, whole: Evidence | None) -> Evidence:
        inside = residuals.outside == 0
        rows, hours, doubt = (
            residuals.rows[inside],
            residuals.hours[inside],
            residuals.doubt[inside],
        )
        values, expected = np.full((2, len(self.names), len(rows)), np.nan).swapaxes(1, 2)
        if whole and len(whole.rows):
            at = np.searchsorted(whole.rows, rows).clip(max=len(whole.rows) - 1)
            shared = np.ix_(
                whole.rows[at] == rows, [self.names.index(n) for n in whole.scope.names]
            )
            at = at[whole.rows[at] == rows]
            values[shared], expected[shared] = whole.values[at], whole.expected[0][at]
            doubt[shared[0].ravel(), 1] = whole.doubt[at, 1]
        own = len(self.follower.names) - len(self.extras)
        places = [self.names.index(name) for name in self.follower.names[:own]]
        values[:, places] = residuals.values[inside, :own]
        expected[:, places] = residuals.expected[inside, :own]

        trust = 1 / (1 + (doubt / _HALF_TRUSTED) ** 2)
        trust = trust[:, [int(name == "power") for name in self.names]]
        load, *rest = residuals.place[inside].T
        too_warm = running.readings[CHILLED[0]][rows] > running.readings["sink"][rows]
        context = np.array([load, load**2, *rest, *np.log1p(8 * doubt.T), too_warm]).T
        context[:, 2:4] /= 2
        found = self._averages.add(
            hours, tamed(values, self.steps), trust, context, self.site.wander
        )
        weighed, witnesses = weigh(expected), []
        means = [self._others[f"expected {h}"].add(hours, weighed) for h in HOURS[:3]]
        if self.extras:
            moved = weigh(tamed(residuals.values[inside, own:], self.extras_rough), trust[:, :1])
            witnesses = [self._others[f"witness {h}"].add(hours, moved)[0] for h in HOURS]
        clock = self._memory.hours + np.cumsum(hours)
        self._memory.hours = float(clock[-1]) if len(clock) else self._memory.hours
        exact = [unshrunk(*each) for each in means]
        day = residuals.day[inside]
        return Evidence(
            *(self, residuals, [], rows, hours, clock, day, values, doubt, found, exact),
            *(witnesses, residuals.expected[inside, own:]),
        )

    def _stood(self, hours: Floats, residuals: Floats) -> Floats:
        """Each length's levels and weights, side by side."""
        weighed = weigh(tamed(residuals, np.array(_STANDSTILL_STEP)))
        averages = (self._others[f"standstill {each}"] for each in STANDSTILL_HOURS)
        return np.hstack([part for each in averages for part in each.add(hours, weighed)])

    def _at_standstill(self, states: Floats) -> dict[str, Floats]:
        short, short_weight, long, long_weight = np.split(states, 4, axis=1)
        offsets = (self.follower.progress.standstill.get(name) for name in STANDSTILL)
        spread = (
            np.array([each.spread if each else 0 for each in offsets]) + _LEAST_STANDSTILL_SPREAD
        )
        rough = tamed(spread, np.array(_STANDSTILL_STEP))
        first, second = (f"standstill_{hours}" for hours in STANDSTILL_HOURS)
        return {
            first: np.column_stack([short, short_weight.max(axis=1, initial=0)]),
            second: np.column_stack([long, long_weight.max(axis=1, initial=0)]),
            "standstill_score": squashed(long / rough),
            "standstill_rough": np.log(20 * rough) / 2 * (long_weight > 0),
        }

    def summaries(self, evidence: Evidence) -> Floats:
        """What the other scopes are told: as it stood before the block, and after each row."""
        found, told = evidence.found, np.zeros((len(evidence.rows), 2, len(ELSEWHERE)))
        for place, name in enumerate(ELSEWHERE):
            if name in self.names:
                column = self.names.index(name)
                for side, length in enumerate((SHIFT, DAYS)):
                    told[:, side, place] = (
                        found.levels[length][:, column] * found.present[:, column]
                    )
        summaries = np.vstack([self.summary, told.reshape(len(told), 2 * len(ELSEWHERE))])
        self.summary = summaries[-1:].copy()
        return summaries


class Stages:
    """Intake, baseline and averages for a whole chiller. `gathered` is by the scope's name."""

    def __init__(
        self,
        machine: Machine,
        baseline: Baseline | None,
        memory: IntakeMemory,
        gathered: Mapping[str, Gathered],
    ) -> None:
        parts = baseline.parts if baseline else {}
        scopes = scopes_of(machine, baseline.bases if baseline else None)
        self.examiners: list[Examiner] = []
        for scope in scopes:
            own, part = gathered.get(scope.name) or Gathered(), parts.get(scope.name)
            whole = self.examiners[0] if scope.name else None
            self.examiners.append(Examiner(Follower(scope, part, own.progress), whole, own))
            if part:
                usual = [np.exp(np.mean(part.spans["load"])) * _USUAL_LOAD_ROWS, _USUAL_LOAD_ROWS]
                memory.usual_loads.setdefault(f"{scope.name} {scope.load}", list(map(float, usual)))
        sinkless = [name for name, part in parts.items() if not part.basis.sink]
        self.intake = Intake(machine, scopes, memory, sinkless)

    def examine(self, taken: Taken, accepted: Rezero) -> list[Evidence]:
        found: list[Evidence] = []
        for examiner, running in zip(self.examiners, taken.scopes, strict=True):
            found.append(examiner.examine(taken, running, found[0] if found else None, accepted))
        if len(found) > 1:
            _introduce(found)
        return found

    def take(self, rows: Rows) -> list[Evidence]:
        return self.examine(self.intake.take(rows, {}), Rezero())


def _introduce(found: Sequence[Evidence]) -> None:
    """Tell each scope how the other circuits stand: a shared cause moves them all."""
    circuits = [(each, each.scope.summaries(each)) for each in found[1:]]
    for own in found:
        heard = [
            summaries[np.searchsorted(other.rows, own.rows, "right")]
            for other, summaries in circuits
            if other is not own
        ]
        if heard:
            ranked = np.take_along_axis(np.array(heard), np.abs(heard).argsort(axis=0), axis=0)
            now, most = np.split(ranked[-1], 2, axis=1)
            least = ranked[0][:, len(ELSEWHERE) :]
            own.others |= {"elsewhere_now": now, "elsewhere_most": most, "elsewhere_least": least}
