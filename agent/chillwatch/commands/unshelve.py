"""`chillwatch unshelve`: end a shelf before its time."""

from pathlib import Path

import click

from chillwatch.commands import _options
from chillwatch.core.alarms.actions import Unshelve


@click.command()
@click.argument("words", metavar="[SHELF]...", nargs=-1)
@_options.note
@_options.by
@_options.several
@_options.chiller
@_options.config
def unshelve(
    words: tuple[str, ...],
    note: str | None,
    by: str,
    several: bool,
    named: tuple[str, ...],
    config_path: Path,
) -> None:
    """End a shelf now, also one whose alarm has cleared.

    Name it as for `ack`, or by the cause that `status` shows, as in `unshelve ch1 discharge_temp`.
    """
    from chillwatch.naming import shelves_named
    from chillwatch.site import Site

    site = Site(config_path, writing=True)
    shelves = shelves_named(named + words, site.overview.chillers, several=several)
    for shelf in shelves:
        action = Unshelve(shelf.cause, shelf.circuit, by=by, note=note)
        click.echo(site.ask(shelf.chiller, action, f"{shelf} is off the shelf"))
    if not shelves:
        click.echo("No shelf matches.")
