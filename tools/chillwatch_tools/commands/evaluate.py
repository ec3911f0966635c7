from pathlib import Path

import click

from chillwatch_tools.commands import _options

_SIMULATED = ("simulated", "findings", "prior", "left-out")
_LABORATORY = ("protocol", "severe", "population", "paper")


@click.command()
@click.argument("runs", type=_options.FILE, required=False)
@click.option(
    "--columns",
    multiple=True,
    type=_options.FILE,
    help="A column map for each sensor set, the fullest first.  "
    "[default: columns-full.toml, columns-panel.toml and columns-basic.toml beside RUNS]",
)
@click.option(
    "--buildings",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder with 19xr-clean.csv, columns-19xr.toml and two-compressor.csv.  "
    "[default: field, beside the folder of RUNS]",
)
@click.option(
    "--field",
    nargs=2,
    type=_options.LOG,
    metavar="LOG MAP",
    help="Also judge a building's log, whose first 16 weeks are taken to be healthy.",
)
@_options.model
@click.option(
    "--only",
    multiple=True,
    type=click.Choice(["field", *_SIMULATED, *_LABORATORY]),
    help="Run only this part. It can be given several times.",
)
@click.option("--seeds", type=click.IntRange(1, 20), help="To train with.  [default: 3]")
@click.option("--effort", type=click.FloatRange(0.02, 10), help="As for `train`.  [default: 1]")
@click.option("--quick", is_flag=True, help="Fewer cases, one seed and short training.")
@click.option("--out", default="out/evaluation", show_default=True, type=_options.OUT_FOLDER)
def evaluate(
    runs: Path | None,
    columns: tuple[Path, ...],
    buildings: Path | None,
    field: tuple[Path, Path] | None,
    model: Path,
    only: tuple[str, ...],
    seeds: int | None,
    effort: float | None,
    quick: bool,
    out: Path,
) -> None:
    """Score chillwatch on chillers and runs that it never saw.

    RUNS is a table of labelled runs, as for `train`. Tables go to standard output and to scores.md
    in the output folder, beside the plots and cases.txt, which lists every case's alarms.

    \b
    field       the model on buildings' logs, unedited and with faults added
    simulated   the model on simulated machines that training never draws
    findings    the findings, on simulated plants and on buildings' logs
    prior       the power model's prior, against makers' curves from copper-bem
    left-out    simulated faults, each by a model that was trained without it
    protocol    RUNS, each by a model that was trained without its level
    severe      RUNS, by a model that was trained on level 4; the protocol includes it
    population  RUNS, by a model that was trained on simulated machines alone
    paper       the MC-dropout paper, reproduced on RUNS
    """
    from chillwatch_tools.evaluate import evaluation
    from chillwatch_tools.evaluate.buildings import read_buildings
    from chillwatch_tools.evaluate.outcome import model_in
    from chillwatch_tools.workers import Workers

    parts = set(only or ("field", *_SIMULATED, *(_LABORATORY if runs else ())))
    if quick and not only:
        parts -= {*_SIMULATED[1:], *_LABORATORY[1:]}
    elif "protocol" in parts and not quick:
        parts.add("severe")
    if not runs and parts & set(_LABORATORY):
        raise click.UsageError(f"--only {min(parts & set(_LABORATORY))} needs RUNS")
    folder = buildings or (runs.resolve().parent.with_name("field") if runs else None)
    logs = read_buildings(folder if parts & {"field", "findings"} else None, field)
    if not logs and (buildings or "field" in only):
        raise click.UsageError("no building's log was found: check --buildings, or give --field")
    model_in(model)
    sheets, trained = evaluation.Sheets(out), range(seeds or (1 if quick else 3))
    with Workers() as workers:
        sets = {}
        if runs and parts & set(_LABORATORY):
            from chillwatch_tools.evaluate.sensor_sets import read_sets

            usual = [runs.with_name(f"columns-{name}.toml") for name in ("full", "panel", "basic")]
            sets = read_sets(
                runs, columns or usual[: 3 if "protocol" in parts and not quick else 1], workers
            )
        if "findings" in parts:
            evaluation.score_findings(logs, quick, sheets)
        if logs and (field or "field" in parts):
            evaluation.score_buildings(logs, model, quick, workers, sheets)
        if "simulated" in parts:
            evaluation.score_simulated(model, quick, workers, sheets)
        if "prior" in parts:
            evaluation.score_prior(sheets)
        evaluation.score_trained(
            sets, parts, trained, effort or (0.05 if quick else 1.0), workers, sheets
        )
        if "paper" in parts:
            from chillwatch_tools.evaluate.paper import reproduce

            result = reproduce(next(iter(sets.values())), out, trained, workers)
            sheets.tell("The paper, reproduced", result.text())
