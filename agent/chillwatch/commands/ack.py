"""`chillwatch ack`: acknowledge alarms."""

from pathlib import Path

import click

from chillwatch.commands import _options
from chillwatch.core.alarms.actions import Acknowledge


@click.command()
@click.argument("words", metavar="[ALARM]...", nargs=-1)
@_options.note
@_options.by
@_options.several
@_options.chiller
@_options.config
def ack(
    words: tuple[str, ...],
    note: str | None,
    by: str,
    several: bool,
    named: tuple[str, ...],
    config_path: Path,
) -> None:
    """Say that an alarm has been seen. It stays active until its cause is gone.

    Name it by its id or the beginning of that, or by chiller and kind or fault, as in
    `ack ch1 data`. The only active alarm needs no name.
    """
    from chillwatch.naming import alarms_named
    from chillwatch.site import Site

    site = Site(config_path, writing=True)
    alarms = alarms_named(named + words, site.overview.chillers, several=several)
    for alarm in alarms:
        if alarm.active.acknowledged and not note:
            click.echo(f"{alarm} was acknowledged already.")
        else:
            action = Acknowledge(alarm.active.alarm, by=by, note=note)
            click.echo(site.ask(alarm.chiller, action, f"{alarm} is acknowledged"))
    if not alarms:
        click.echo("No active alarm matches.")
