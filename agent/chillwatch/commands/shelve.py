"""`chillwatch shelve`: silence alarms for a limited time."""

from pathlib import Path

import click

from chillwatch import typed_times
from chillwatch.commands import _options
from chillwatch.core.alarms.actions import Shelve
from chillwatch.core.errors import InputError
from chillwatch.service.expiry import ONE_SHIFT, expiry_of
from chillwatch.views import times


@click.command()
@click.argument("words", metavar="[ALARM]...", nargs=-1)
@click.option(
    "--for", "length", metavar="DURATION", help=f"Such as 30m, 8h or 7d.  [default: {ONE_SHIFT}]"
)
@_options.until
@_options.note
@_options.by
@_options.several
@_options.chiller
@_options.config
def shelve(
    words: tuple[str, ...],
    length: str | None,
    until: str | None,
    note: str | None,
    by: str,
    several: bool,
    named: tuple[str, ...],
    config_path: Path,
) -> None:
    """Silence an alarm until a set time, when it comes back if its cause is still there.

    Name it as for `ack`, as in `shelve ch1 data --for 3d`. Shelving it again moves the expiry,
    and `unshelve` ends it.
    """
    from chillwatch.naming import alarms_named
    from chillwatch.site import Site

    expiry = expiry_of(length, until)
    site = Site(config_path, writing=True)
    chillers = site.overview.chillers
    try:
        alarms = alarms_named(named + words, chillers, several=several)
    except InputError:
        # `shelve ch1 8h`. Tried second, because "12d" may also begin an id.
        if length or until or not words or typed_times.duration(words[-1]) is None:
            raise
        expiry = expiry_of(words[-1], None)
        alarms = alarms_named(named + words[:-1], chillers, several=several)
    for alarm in alarms:
        action = Shelve(alarm.active.alarm, expiry, by=by, note=note)
        click.echo(
            site.ask(alarm.chiller, action, f"{alarm} is shelved until {times.shown(expiry)}")
        )
    if not alarms:
        click.echo("No active alarm matches.")
