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
    "--passes", default=50, show_default=True, type=click.IntRange(2, 10_000), help="T a sample."
)
@click.option(
    "--effort",
    default=1.0,
    show_default=True,
    type=click.FloatRange(0.02, 10),
    help="Scales the number of simulated histories and of examples, and so the time.",
)
@click.option(
    "--false-alarms",
    default=0.3,
    show_default=True,
    type=click.FloatRange(0.01, 10),
    help="How many a healthy simulated chiller may raise in a year. The thresholds follow.",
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
    false_alarms: float,
    rules: Path | None,
    keras_file: Path | None,
) -> None:
    """Train a model bundle on histories of simulated chillers, and on any labelled runs.

    Each of RUNS is a table with the columns file, condition (healthy or a fault's name), level
    (1 to 4) and role (baseline, test or fault), and optionally chiller and columns. Every run in it
    is trained on.
    """
    if keras_file and keras_file.suffix != ".keras":
        raise click.BadParameter("the name must end in .keras", param_hint="--keras")
    from chillwatch_tools.training.runs import read_runs

    labelled = []
    for number, table in enumerate(runs, 1):
        beside = table.with_name("columns-full.toml")
        for run in read_runs(table, columns or (beside if beside.exists() else None)):
            # Two lists may both call their chiller ch1.
            labelled.append(replace(run, chiller=f"list {number} {run.chiller}".strip()))
    from chillwatch.model.manifest import read_manifest
    from chillwatch_tools.training import severity
    from chillwatch_tools.training import train as training
    from chillwatch_tools.workers import Workers

    settings = training.Settings(seed, effort, passes, false_alarms, rules or severity.RULES)
    severity.read_rules(settings.rules)  # a mistake in them is told before the long wait
    with Workers() as workers:
        material = training.gather(labelled, settings, workers)
    weights = training.train_on_histories(material, settings)
    network = training.finish_bundle(material, weights, settings, out)
    if keras_file:
        network.save(keras_file)
    limits, histories = (
        read_manifest(out).thresholds,
        round(sum(training.HISTORIES.values()) * effort),
    )
    click.echo(
        f"Trained on {len(labelled)} runs and {histories:,} simulated chillers. For "
        f"{false_alarms:g} false alarms a year, a change is told at {limits.notice:.1%} and named "
        f"at {limits.name:.1%}. Wrote {out}"
    )
