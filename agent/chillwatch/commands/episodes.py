"""`chillwatch episodes`: confirmed faults as labelled logs."""

from pathlib import Path

import click

from chillwatch.commands import _options


@click.command()
@click.argument("names", metavar="[CHILLER]...", nargs=-1)
@click.option(
    "--out",
    "--output",
    "-o",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write.",
)
@_options.chiller
@_options.config
def episodes(names: tuple[str, ...], out: Path, named: tuple[str, ...], config_path: Path) -> None:
    """Export confirmed faults as labelled logs, with a runs.csv for `chillwatch-tools train`."""
    from chillwatch.service.episodes import export_episodes
    from chillwatch.site import Site

    site = Site(config_path)
    click.echo("\n".join(export_episodes(site.state_dir, site.chillers(names + named), out)))
