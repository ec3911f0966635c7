from dataclasses import replace
from pathlib import Path

import click

from chillwatch_tools.commands import _options


@click.command()
@click.argument("runs", nargs=-1, type=_options.FILE)
@click.option(
    "--columns",
    type=_options.FILE,
    help="The runs' column map.  [default: columns-full.toml beside RUNS, if it is there]",
)
@click.option("--out", required=True, type=_options.OUT_FOLDER, help="The bundle to write.")
@click.option("--seed", default=0, show_default=True, type=click.IntRange(0, 2**32 - 1))
@click.option(
    "--passes", default=100, show_default=True, type=click.IntRange(2, 10_000), help="T a sample."
)
@click.option(
    "--effort",
    default=1.0,
    show_default=True,
    type=click.FloatRange(0.02, 10),
    help="Scales the number of simulated machines and of examples, and so the time.",
)
@click.option("--rules", type=_options.FILE, help="Severity rules.  [default: the shipped ones]")
@click.option(
    "--keras",
    "keras_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also save the network as a .keras file, for `convert`.",
)
def train(
    runs: tuple[Path, ...],
    columns: Path | None,
    out: Path,
    seed: int,
    passes: int,
    effort: float,
    rules: Path | None,
    keras_file: Path | None,
) -> None:
    """Train a model bundle on a simulated population of chillers, and on any labelled runs.

    Each of RUNS is a table with the columns file, condition (healthy or a fault's name), level
    (1 to 4) and role (baseline, test or fault), and optionally chiller and columns. Every run in it
    is trained on.
    """
    if keras_file and keras_file.suffix != ".keras":
        raise click.BadParameter("the name must end in .keras", param_hint="--keras")
    from chillwatch_tools.network.runs import read_runs

    labelled = []
    for number, table in enumerate(runs, 1):
        beside = table.with_name("columns-full.toml")
        for run in read_runs(table, columns or (beside if beside.exists() else None)):
            # Two lists may both call their chiller ch1.
            labelled.append(replace(run, chiller=f"list {number} {run.chiller}".strip()))
    from chillwatch_tools.network.train import PLANTS, gather, train_bundle

    plants = round(PLANTS * effort)
    trained = train_bundle(gather(labelled, seed, plants), out, seed, passes, rules, effort=effort)
    if keras_file:
        trained.network.save(keras_file)
    click.echo(f"Trained on {len(labelled)} runs and {plants} simulated chillers. Wrote {out}")
