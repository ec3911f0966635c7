"""`chillwatch maintenance`: raise nothing while a chiller is being worked on."""

from pathlib import Path

import click

from chillwatch.commands import _options
from chillwatch.core.alarms.actions import Maintain
from chillwatch.core.errors import InputError
from chillwatch.service.expiry import ONE_SHIFT, expiry_of
from chillwatch.views import times


@click.command()
@click.argument("names", metavar="[CHILLER]...", nargs=-1)
@click.option(
    "--for", "length", metavar="DURATION", help=f"Such as 30m, 8h or 7d.  [default: {ONE_SHIFT}]"
)
@_options.until
@click.option("--end", is_flag=True, help="End it now.")
@click.option("--all", "everyone", is_flag=True, help="Every chiller.")
@_options.note
@_options.by
@_options.chiller
@_options.config
def maintenance(
    names: tuple[str, ...],
    length: str | None,
    until: str | None,
    end: bool,
    everyone: bool,
    note: str | None,
    by: str,
    named: tuple[str, ...],
    config_path: Path,
) -> None:
    """Put a chiller in maintenance: it is logged, but not judged. That ends by itself."""
    from chillwatch.site import Site

    if end and (length or until):
        raise InputError("--end goes with neither --for nor --until")
    expiry = None if end else expiry_of(length, until)
    site, names = Site(config_path, writing=True), names + named
    told = f"is in maintenance until {times.shown(expiry)}" if expiry else "is watched again"
    for state in site.chillers(names) if names or everyone else [site.one_chiller(())]:
        in_maintenance = state.assessment and state.assessment.maintenance_until
        if end and not in_maintenance and not site.overview.open_requests:
            click.echo(f"{state.id} is not in maintenance.")
        else:
            click.echo(site.ask(state.id, Maintain(expiry, by=by, note=note), f"{state.id} {told}"))
