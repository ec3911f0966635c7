"""`chillwatch shelve`: silence alarms for a limited time."""

import time
from pathlib import Path

import click

from chillwatch.commands import _options
from chillwatch.core.actions import Shelve
from chillwatch.core.errors import InputError
from chillwatch.views import times

MOST_DAYS = 90
ONE_SHIFT = "8h"


@click.command()
@click.argument("words", metavar="[ALARM]...", nargs=-1)
@click.option(
    "--for", "length", metavar="DURATION", help=f"Such as 30m, 8h or 7d.  [default: {ONE_SHIFT}]"
)
@_options.until
@click.option("--all", "several", is_flag=True, help="Every alarm that matches.")
@_options.chiller
@_options.config
def shelve(
    words: tuple[str, ...],
    length: str | None,
    until: str | None,
    several: bool,
    named: tuple[str, ...],
    config_path: Path,
) -> None:
    """Silence an alarm until a set time, when it comes back if its cause is still there.

    Name it as for `ack`, as in `shelve ch1 data --for 3d`. Shelving it again moves the expiry.
    """
    from chillwatch.naming import alarms_named
    from chillwatch.site import Site

    expiry = _expiry(length, until)
    site = Site(config_path, writing=True)
    chillers = site.overview.chillers
    try:
        alarms = alarms_named(named + words, chillers, several=several)
    except InputError:
        # `shelve ch1 8h`. Tried second, because "12d" may also begin an id.
        if length or until or not words or times.duration(words[-1]) is None:
            raise
        expiry = _expiry(words[-1], None)
        alarms = alarms_named(named + words[:-1], chillers, several=several)
    for alarm in alarms:
        action = Shelve(alarm.active.alarm, expiry)
        click.echo(
            site.ask(alarm.chiller, action, f"{alarm} is shelved until {times.shown(expiry)}")
        )
    if not alarms:
        click.echo("No active alarm matches.")


def _expiry(length: str | None, until: str | None) -> float:
    now = time.time()
    if until is not None and length is not None:
        raise InputError("give --for or --until, not both")
    if until is not None:
        seconds = times.moment(until, "--until", whole_day=True) - now
    elif (given := times.duration(ONE_SHIFT if length is None else length)) is not None:
        seconds = given
    else:
        raise InputError(f"--for: {length!r} is not a duration; write it like 30m, 8h or 7d")
    if not 0 < seconds <= MOST_DAYS * 86_400:
        raise InputError(f"a shelving must end in the future, and within {MOST_DAYS} days")
    return now + seconds
