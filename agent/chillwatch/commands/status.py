"""`chillwatch status`: the gateway and its chillers, on one screen."""

from pathlib import Path

import click

from chillwatch.commands import _options


@click.command()
@click.argument("names", metavar="[CHILLER]...", nargs=-1)
@click.option("--all", "in_full", is_flag=True, help="Every chiller in full, however many.")
@click.option("--json", "as_json", is_flag=True, help="Everything, as one JSON object.")
@_options.chiller
@_options.config
def status(
    names: tuple[str, ...], in_full: bool, as_json: bool, named: tuple[str, ...], config_path: Path
) -> None:
    """Show links, each chiller's state, alarms, energy, backlog and disk, the worst first."""
    import msgspec

    from chillwatch.notify.waiting import read_waiting
    from chillwatch.site import Site
    from chillwatch.views.status_screen import screen
    from chillwatch.views.summary import summarise

    site = Site(config_path)
    summary = summarise(site, site.chillers(names + named), read_waiting(site.state_dir))
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(summary)).decode())
    else:
        click.echo("\n".join(screen(summary, in_full=in_full or bool(names + named))))
