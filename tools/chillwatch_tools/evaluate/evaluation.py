"""The parts of the evaluation, and the files that they write."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import click

from chillwatch_tools.bench.figures import Unavailable
from chillwatch_tools.evaluate import (
    excess,
    field,
    field_tables,
    findings,
    grading,
    hard_cases,
    left_out,
    power_prior,
    protocol,
    protocol_tables,
    simulated,
)
from chillwatch_tools.evaluate.buildings import Building
from chillwatch_tools.evaluate.camber import camber_verdicts
from chillwatch_tools.evaluate.protocol import HELD_OUT, POPULATION, SEVERE
from chillwatch_tools.evaluate.trials import results_of
from chillwatch_tools.training.runs import Run
from chillwatch_tools.training.train import Settings, gather
from chillwatch_tools.workers import Workers

_PARTS = {HELD_OUT: "protocol", SEVERE: "severe", POPULATION: "population"}


class Sheets:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._scores, self._cases = folder / "scores.md", folder / "cases.txt"
        folder.mkdir(parents=True, exist_ok=True)
        self._scores.write_text("")
        self._cases.write_text("")

    def tell(self, title: str, text: str) -> None:
        section = f"## {title}\n\n{text}\n"
        click.echo(section)
        with self._scores.open("a", encoding="utf-8") as file:
            click.echo(section, file)

    def list(self, cases: Iterable[str]) -> None:
        with self._cases.open("a", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in cases)


def score_buildings(
    buildings: Sequence[Building], bundle: Path, quick: bool, workers: Workers, sheets: Sheets
) -> None:
    trials = [trial for building in buildings for trial in field.trials(building, quick)]
    results = results_of(trials, bundle, workers)
    for title, text in field_tables.sections(results, camber_verdicts(trials)):
        sheets.tell(title, text)
    sheets.list(field_tables.cases(results))


def score_simulated(bundle: Path, quick: bool, workers: Workers, sheets: Sheets) -> None:
    for label, stream in list(simulated.STREAMS.items())[: 1 if quick else None]:
        machines = simulated.score(bundle, stream, quick, workers)
        sheets.tell(
            f"Simulated machines that training never draws, {label}",
            simulated.scores_table(machines),
        )
        sheets.list(simulated.cases(machines))
    plays = hard_cases.score(bundle, quick, workers)
    sheets.tell("Hard cases on the default simulated chiller", hard_cases.scores_table(plays))
    sheets.list(hard_cases.cases(plays))
    sheets.tell("Severity on simulated histories", grading.simulated_table(bundle, quick, workers))


def score_prior(sheets: Sheets) -> None:
    try:
        sheets.tell("The power model's prior, against makers' curves", power_prior.prior_table())
    except Unavailable as reason:
        click.echo(f"The power model's prior is skipped: {reason}", err=True)


def score_findings(buildings: Sequence[Building], quick: bool, sheets: Sheets) -> None:
    seeds = range(findings.FIRST_SEED, findings.FIRST_SEED + (24 if quick else 300))
    sheets.tell("Findings on simulated plants", findings.habits_table(seeds))
    for building in buildings:
        sheets.tell(f"Findings on {building.run.name}", findings.of_building(building))
    try:
        sheets.tell("A kelvin's worth, from 14 simulated days", findings.kelvin_table(seeds))
        sheets.tell("The table of like machines", findings.like_machines_table())
    except Unavailable as reason:
        click.echo(f"A kelvin's worth is skipped: {reason}", err=True)


def score_trained(
    sets: Mapping[str, Sequence[Run]],
    parts: Collection[str],
    seeds: Sequence[int],
    effort: float,
    workers: Workers,
    sheets: Sheets,
) -> None:
    """The parts that train networks of their own."""
    folds = protocol.folds_of([setting for setting, part in _PARTS.items() if part in parts], seeds)
    if not (folds or "left-out" in parts):
        return
    settings, models = Settings(0, effort), sheets.folder / "models"
    material = gather(protocol.trained_on(sets) if folds else [], settings, workers)
    if folds:
        _tell_protocol(protocol.score(sets, folds, models, workers, material, settings), sheets)
    if "left-out" in parts:
        text = left_out.scores_table(material, settings, models, workers)
        sheets.tell("Simulated faults that the network was not trained on", text)


def _tell_protocol(scores: protocol.Scores, sheets: Sheets) -> None:
    sheets.tell("Whole runs that the model never saw", protocol_tables.scores_table(scores))
    sheets.tell("The runs that are not named", protocol_tables.misses_table(scores))
    sheets.list(protocol_tables.cases(scores))
    if any(setting == HELD_OUT for setting, *_ in scores.outcomes):
        grading.write_plots(scores, sheets.folder)
        sheets.tell("Severity, level held out, worst seed", grading.severity_table(scores))
        if errors := excess.excess_table(scores):
            sheets.tell("Excess power on the fault runs, in points of percent", errors)
