"""`chillwatch export`: the local log as CSV."""

import csv
from itertools import chain
from pathlib import Path

import click

from chillwatch.commands import _options


@click.command()
@click.argument("names", metavar="[CHILLER]", nargs=-1)
@_options.since
@_options.until
@click.option("--alarms", is_flag=True, help="Alarm events instead; of all chillers by default.")
@click.option("--out", "--output", "-o", type=_options.FILE, help="[default: standard output]")
@_options.chiller
@_options.config
def export(
    names: tuple[str, ...],
    since: str | None,
    until: str | None,
    alarms: bool,
    out: Path | None,
    named: tuple[str, ...],
    config_path: Path,
) -> None:
    """Write a chiller's samples as CSV, for a spreadsheet or `chillwatch-tools replay`."""
    from chillwatch.site import Site
    from chillwatch.views.rows import alarm_rows, sample_rows
    from chillwatch.views.times import period

    start, end = period(since, until)
    site, names = Site(config_path), names + named
    if alarms:
        chosen = {state.id for state in site.chillers(names)} if names else None
        rows = alarm_rows(site.state_dir, chosen, start, end)
    else:
        rows = sample_rows(site.state_dir, site.one_chiller(names), start, end)
    header = next(rows)  # any refusal comes before a file is touched
    with click.open_file(site.output(out) if out else "-", "w", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(chain([header], rows))
    if out:
        click.echo(f"Wrote {out}.", err=True)
