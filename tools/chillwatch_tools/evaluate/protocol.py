"""Score chillwatch and its rivals on the same whole runs."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from statistics import median
from typing import Protocol

import numpy as np
from tqdm import tqdm

from chillwatch.core.features import provided
from chillwatch.core.records import FAULTS
from chillwatch.core.signatures import visible
from chillwatch_tools.evaluate.folds import SEVERE_ONLY, Contenders, Fold, holding_out, train_fold
from chillwatch_tools.evaluate.outcome import Outcome, outcome_of
from chillwatch_tools.evaluate.paper_method import PaperVerdict, paper_verdicts
from chillwatch_tools.evaluate.rivals import nearest_signature
from chillwatch_tools.markdown import table
from chillwatch_tools.network.examples import Material
from chillwatch_tools.network.runs import LEVELS, Run, baseline_of

OURS, PLAIN, NEAREST, PAPER = "chillwatch", "Without dropout", "Nearest signature", "The paper"
METHODS = (OURS, PLAIN, NEAREST, PAPER)
HELD_OUT, SEVERE, UNKNOWN = "level held out", "severe only", "fault left out"


class Case(Protocol):
    @property
    def run(self) -> Run: ...
    @property
    def alarmed(self) -> bool: ...
    @property
    def named(self) -> bool: ...
    @property
    def listed(self) -> bool: ...
    @property
    def wrong(self) -> bool: ...


@dataclass(frozen=True)
class _PaperCase:
    """The paper has no alarms. Its first candidate names, and any listed fault alarms."""

    verdict: PaperVerdict

    @property
    def run(self) -> Run:
        return self.verdict.run

    @property
    def alarmed(self) -> bool:
        return bool(self.verdict.faults)

    @property
    def named(self) -> bool:
        return self.verdict.first == self.run.condition

    @property
    def listed(self) -> bool:
        return self.run.condition in self.verdict.faults[:3]

    @property
    def wrong(self) -> bool:
        return self.verdict.first not in ("healthy", self.run.condition)


@dataclass
class Scores:
    sets: Sequence[str]
    seeds: Sequence[int]
    models: dict[tuple[int, Fold], Contenders] = field(default_factory=dict)
    # By method, setting, sensor set and seed.
    cases: dict[tuple[str, str, str, int], list[Case]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def outcomes(self, sensors: str, seed: int) -> list[Outcome]:
        """chillwatch's own, with the level held out."""
        return [c for c in self.cases[OURS, HELD_OUT, sensors, seed] if isinstance(c, Outcome)]


def score(
    sets: Mapping[str, Sequence[Run]], material: Material, seeds: Sequence[int], folder: Path
) -> Scores:
    """The first sensor set is the one that `material` came from, and must be the fullest."""
    scores, fullest = Scores(list(sets), seeds), next(iter(sets))
    baselines = {name: baseline_of(runs) for name, runs in sets.items()}
    faulty = [run for run in sets[fullest] if run.role == "fault"]
    plan: list[tuple[str, Fold, Sequence[str], Callable[[Run], bool]]] = []
    for level in sorted({run.level for run in faulty}):
        plan.append((HELD_OUT, holding_out(level), list(sets), _healthy_or((level,))))
    plan.append((SEVERE, SEVERE_ONLY, [fullest], _healthy_or((1, 2, 3))))
    for fault in dict.fromkeys(run.condition for run in faulty):
        plan.append((UNKNOWN, Fold(without=fault), [fullest], _worst_of(fault)))

    for seed, (setting, fold, names, chosen) in tqdm(list(product(seeds, plan)), "folds"):
        trained = scores.models[seed, fold] = train_fold(material, fold, seed, folder)
        models = {
            OURS: trained.ours,
            PLAIN: trained.without_dropout,
            NEAREST: nearest_signature(trained.ours),
        }
        for name in names:
            runs = [run for run in sets[name] if chosen(run) and _can_be_seen(run)]
            for method, model in models.items():
                cases = [outcome_of(run, model, baselines[name]) for run in runs]
                scores.cases[method, setting, name, seed] += cases
            if setting != UNKNOWN:
                verdicts = paper_verdicts(sets[name], fold.levels, seed)
                scores.cases[PAPER, setting, name, seed] += [
                    _PaperCase(verdict) for verdict in verdicts if verdict.run in runs
                ]
    return scores


def _healthy_or(levels: Sequence[int]) -> Callable[[Run], bool]:
    return lambda run: run.role == "test" or run.level in levels


def _worst_of(fault: str) -> Callable[[Run], bool]:
    return lambda run: run.condition == fault and run.level == LEVELS[-1]


def _can_be_seen(run: Run) -> bool:
    present = np.array(provided(run.machine.signals))
    return all(visible(fault, present) for fault in FAULTS if fault == run.condition)


def rivals_table(scores: Scores) -> str:
    """Each cell is the worst of the seeds."""

    def row(
        label: str,
        setting: str,
        sensors: str,
        levels: Sequence[int],
        test: Callable[[Case], bool],
        worst: Callable[[list[int]], int],
    ) -> list[str]:
        cells = []
        for method in METHODS:
            seeds = [
                [c for c in scores.cases[method, setting, sensors, seed] if c.run.level in levels]
                for seed in scores.seeds
            ]
            counts = [sum(map(test, cases)) for cases in seeds]
            cells.append(f"{worst(counts)} of {len(seeds[0])}" if seeds[0] else "-")
        return [f"{label}, {sensors} sensors", *cells]

    def hours(method: str, sensors: str) -> str:
        medians = []
        for seed in scores.seeds:
            cases = scores.cases[method, HELD_OUT, sensors, seed]
            if named := [c.hours for c in cases if isinstance(c, Outcome) and c.named]:
                medians.append(median(named))
        return f"{max(medians):.1f}" if medians else "-"

    rows = []
    for name in scores.sets:
        rows += [
            row("False alarms", HELD_OUT, name, (0,), lambda c: c.alarmed, max),
            row("Named", HELD_OUT, name, LEVELS, lambda c: c.named, min),
            row("Listed", HELD_OUT, name, LEVELS, lambda c: c.listed, min),
            row("Wrong fault named", HELD_OUT, name, LEVELS, lambda c: c.wrong, max),
            [f"Median hours to the alarm, {name} sensors", *(hours(m, name) for m in METHODS)],
        ]
    name = scores.sets[0]
    rows += [
        row("Severe only: levels 1 and 2 named", SEVERE, name, (1, 2), lambda c: c.named, min),
        row("Severe only: level 3 named", SEVERE, name, (3,), lambda c: c.named, min),
        row("Severe only: wrong fault named", SEVERE, name, LEVELS, lambda c: c.wrong, max),
        row("Severe only: false alarms", SEVERE, name, (0,), lambda c: c.alarmed, max),
        row("Unknown fault is uncertain", UNKNOWN, name, LEVELS, _only_uncertain, min),
    ]
    return table([f"Worst of {len(scores.seeds)} seeds", *METHODS], rows)


def _only_uncertain(case: Case) -> bool:
    return case.alarmed and not case.wrong


def misses(scores: Scores) -> str:
    """The runs behind chillwatch's imperfect cells."""
    lines = []
    for (method, setting, sensors, seed), cases in scores.cases.items():
        if method != OURS:
            continue
        told = []
        for case in cases:
            if case.run.level == 0:
                told += [f"{case.run.name} (false alarm)"] * case.alarmed
            elif not (_only_uncertain(case) if setting == UNKNOWN else case.named):
                how = "wrong" if case.wrong else "listed" if case.listed else "missed"
                told.append(f"{case.run.name} ({how})")
        lines.append([setting, sensors, str(seed), ", ".join(told) or "none"])
    return table(["Setting", "Machine", "Seed", "Not named"], sorted(lines))
