"""Train without the runs that will be scored, then replay them whole."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from chillwatch.core.errors import InputError
from chillwatch_tools.evaluate import added
from chillwatch_tools.evaluate.outcome import Outcome, grouped, outcome_of
from chillwatch_tools.training.runs import LEVELS, Run, baseline_of
from chillwatch_tools.training.train import Material, Settings, finish_bundle, train_on_histories
from chillwatch_tools.workers import Workers

HELD_OUT, SEVERE, POPULATION = "level held out", "severe only", "population alone"
FAINT = "fainter than level 1"


@dataclass(frozen=True)
class Fold:
    setting: str
    unseen: tuple[int, ...]  # the levels that it is scored on
    seed: int

    def bundle(self, folder: Path) -> Path:
        levels = "".join(map(str, self.unseen))
        return folder / f"seed-{self.seed}" / f"{self.setting.replace(' ', '-')}-{levels}"


@dataclass(frozen=True)
class Scores:
    sets: Mapping[str, Sequence[Run]]  # the fullest first
    seeds: Sequence[int]
    outcomes: Mapping[tuple[str, str, int], list[Outcome]]  # by setting, sensor set and seed

    def by_seed(self, setting: str, sensors: str) -> list[list[Outcome]]:
        return [self.outcomes.get((setting, sensors, seed), []) for seed in self.seeds]


def folds_of(settings: Sequence[str], seeds: Sequence[int]) -> list[Fold]:
    unseen: dict[str, list[tuple[int, ...]]] = {
        HELD_OUT: [(level,) for level in LEVELS],
        SEVERE: [LEVELS[:-1]],
        POPULATION: [LEVELS],
    }
    return [Fold(s, levels, seed) for seed, s in product(seeds, settings) for levels in unseen[s]]


def _train(material: Material, folds: Sequence[Fold], settings: Settings, folder: Path) -> None:
    """Folds of one seed share their training on simulated histories, which no run is part of."""
    weights = train_on_histories(material, settings)
    for fold in folds:
        own = material._replace(recorded=[]) if fold.setting == POPULATION else material
        finish_bundle(own.without(fold.unseen), weights, settings, fold.bundle(folder))


def trained_on(sets: Mapping[str, Sequence[Run]]) -> list[Run]:
    """The first sensor set's runs, but for the healthy ones that are the test."""
    fullest = next(iter(sets.values()))
    if {run.level for run in fullest} != {0, *LEVELS} or all(r.role != "test" for r in fullest):
        raise InputError("the protocol needs healthy runs with the role test, and all four levels")
    return [run for run in fullest if run.role != "test"]


def _cases(fold: Fold, sets: Mapping[str, Sequence[Run]]) -> Iterator[tuple[str, str, Run]]:
    """Each run to replay, after its setting and sensor set."""
    fullest = next(iter(sets))
    for sensors in sets if fold.setting == HELD_OUT else [fullest]:
        for run in sets[sensors]:
            if run.role == "test" or run.level in fold.unseen:
                yield fold.setting, sensors, run
    if fold.unseen == LEVELS[:1] and set(sets[fullest][0].machine.signals) >= added.NEEDED:
        for run in sets[fullest]:
            if run.role == "test":
                faint = added.FAINT.added_to(run, run.times[0] - 1)
                yield FAINT, fullest, replace(faint, level=1)


def score(
    sets: Mapping[str, Sequence[Run]],
    folds: Sequence[Fold],
    folder: Path,
    workers: Workers,
    material: Material,
    settings: Settings,
) -> Scores:
    """Every model is written as a bundle and loaded back."""
    for own in grouped(folds, lambda fold: fold.seed):  # in turn: the material takes gigabytes
        _train(material, own, settings._replace(seed=own[0].seed), folder)
    fitted = workers.map("baselines", baseline_of, [(runs,) for runs in sets.values()])
    baselines = dict(zip(sets, fitted, strict=True))
    cases = [(fold, *case) for fold in folds for case in _cases(fold, sets)]
    replays = [(run, f.bundle(folder), baselines[sensors]) for f, _, sensors, run in cases]
    outcomes = defaultdict(list)
    for case, outcome in zip(cases, workers.map("replaying", outcome_of, replays), strict=True):
        fold, setting, sensors, _ = case
        outcomes[setting, sensors, fold.seed].append(outcome)
    return Scores(sets, sorted({fold.seed for fold in folds}), dict(outcomes))
