from pathlib import Path

import click

from chillwatch_tools.commands import _options


@click.command()
@click.argument("runs", type=_options.FILE)
@click.option(
    "--columns",
    multiple=True,
    type=_options.FILE,
    help="A column map for each sensor set, the fullest first.  "
    "[default: columns-full.toml, columns-panel.toml and columns-basic.toml beside RUNS]",
)
@click.option("--out", default="out/evaluation", show_default=True, type=_options.OUT_FOLDER)
@click.option("--seeds", default=3, show_default=True, type=click.IntRange(1, 20))
@click.option("--only", type=click.Choice(["paper", "protocol"]), help="Run one half.")
@click.option(
    "--field",
    nargs=2,
    type=_options.LOG,
    metavar="LOG MAP",
    help="Also judge a building's log, whose first 16 weeks are taken to be healthy.",
)
def evaluate(
    runs: Path,
    columns: tuple[Path, ...],
    out: Path,
    seeds: int,
    only: str | None,
    field: tuple[Path, Path] | None,
) -> None:
    """Reproduce the paper, then score chillwatch and its rivals on runs that they never saw.

    RUNS is a table of labelled runs, as for `train`. Tables go to standard output and to
    scores.md in the output folder, beside the plots. It takes about a quarter of an hour a seed.
    """
    from chillwatch_tools.judge import open_log
    from chillwatch_tools.network.runs import Run, read_runs

    building = None
    if field:
        log = open_log(*field)
        building = Run(field[0].stem, "healthy", 0, "test", log.machine, *log.arrays())
    maps = columns or [runs.with_name(f"columns-{n}.toml") for n in ("full", "panel", "basic")]
    maps = maps[:1] if only == "paper" else maps
    sets = {path.stem.removeprefix("columns-"): read_runs(runs, path) for path in maps}
    from chillwatch_tools.evaluate import evaluation, paper

    out.mkdir(parents=True, exist_ok=True)
    with (out / "scores.md").open("w") as file:

        def tell(section: str) -> None:
            click.echo(f"{section}\n")
            click.echo(f"{section}\n", file)

        if only != "protocol":
            tell(paper.reproduce(runs, out, range(seeds), next(iter(sets.values()))).text())
        if only != "paper":
            for section in evaluation.sections(sets, range(seeds), out, building):
                tell(section)
