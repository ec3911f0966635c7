"""`chillwatch export`: the local log as CSV."""

import os
from pathlib import Path

import click

from chillwatch.commands import _options
from chillwatch.core.errors import InputError


@click.command()
@click.argument("names", metavar="[CHILLER]...", nargs=-1)
@_options.since
@_options.until
@click.option("--alarms", is_flag=True, help="Alarm events instead of samples.")
@click.option("--days", is_flag=True, help="Each day's energy, efficiency, excess and cost.")
@click.option("--service-log", is_flag=True, help="Notes with their savings, and what was done.")
@click.option(
    "--out",
    "--output",
    "-o",
    type=click.Path(),
    help="A file, or a folder/ for a file a chiller.  [default: standard output]",
)
@_options.chiller
@_options.config
def export(
    names: tuple[str, ...],
    since: str | None,
    until: str | None,
    alarms: bool,
    days: bool,
    service_log: bool,
    out: str | None,
    named: tuple[str, ...],
    config_path: Path,
) -> None:
    """Write chillers' samples as CSV, for a spreadsheet or `chillwatch-tools replay`."""
    from chillwatch.service import export as rows
    from chillwatch.site import Site
    from chillwatch.store.reader import read_chillers
    from chillwatch.typed_times import period

    if alarms + days + service_log > 1:
        raise InputError("give one of --alarms, --days and --service-log")
    tables = {rows.alarm_rows: alarms, rows.day_rows: days, rows.entry_rows: service_log}
    table = next((each for each, wanted in tables.items() if wanted), rows.sample_rows)
    start, end = period(since, until)
    site = Site(config_path)
    chillers = site.chillers(names + named)
    if table is not rows.sample_rows and not names + named:  # also those that have been removed
        chillers = list(read_chillers(site.state_dir).values())
    for each in chillers if table is rows.sample_rows else ():
        if each.machine.needing_altitude:
            told = "set altitude, in metres, to get saturation temperatures from gauge pressures"
            click.echo(f"{each.id}: {told}.", err=True)
    extract = rows.Extract(site.state_dir, chillers, start, end, site.overview.snapshot.tariff)
    if out and (out.endswith(os.sep) or Path(out).is_dir()):
        click.echo("\n".join(rows.write_each(table, extract, Path(out))), err=True)
    else:
        rows.write_csv(table(extract), site.output(Path(out)) if out else None)
        if out:
            click.echo(f"Wrote {out}.", err=True)
