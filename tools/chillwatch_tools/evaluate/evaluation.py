"""The parts of the evaluation, and the files that they write."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import click

from chillwatch_tools.evaluate import field, field_tables, protocol, protocol_tables, simulated
from chillwatch_tools.evaluate.buildings import Building
from chillwatch_tools.evaluate.camber import camber_verdicts
from chillwatch_tools.evaluate.protocol import HELD_OUT, POPULATION, SEVERE
from chillwatch_tools.evaluate.trials import results_of
from chillwatch_tools.evaluate.workers import Workers
from chillwatch_tools.network.runs import Run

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
    machines = simulated.score(bundle, quick, workers)
    sheets.tell("Simulated machines that training never draws", simulated.scores_table(machines))
    sheets.list(simulated.cases(machines))


def score_laboratory(
    sets: Mapping[str, Sequence[Run]],
    parts: Collection[str],
    seeds: Sequence[int],
    effort: float,
    workers: Workers,
    sheets: Sheets,
) -> None:
    settings = [setting for setting, part in _PARTS.items() if part in parts]
    if not settings:
        return
    folds = protocol.folds_of(settings, seeds)
    scores = protocol.score(sets, folds, sheets.folder / "models", workers, effort)
    sheets.tell("Whole runs that the model never saw", protocol_tables.scores_table(scores))
    sheets.tell("The runs that are not named", protocol_tables.misses_table(scores))
    sheets.list(protocol_tables.cases(scores))
    if HELD_OUT in settings:
        from chillwatch_tools.evaluate import excess, grading

        grading.write_plots(scores, sheets.folder)
        sheets.tell("Severity, level held out, worst seed", grading.severity_table(scores))
        sheets.tell("Calibration, level held out, all seeds", grading.calibration_table(scores))
        if errors := excess.excess_table(scores):
            sheets.tell("Excess power on the fault runs, in points of percent", errors)
