from pathlib import Path

import click

from chillwatch_tools.commands import _options


@click.command()
@click.argument("source", type=_options.LOG)
@click.option("--chiller", metavar="ID", help="Which of a gateway's chillers; for a log, its name.")
@click.option(
    "--from", "start", metavar="DATE", help="The first day; for a gateway, also 14d (ago)."
)
@click.option("--until", metavar="DATE", help="The last day, included.")
@_options.columns
@click.option(
    "--baseline", type=_options.FILE, help="For a log.  [default: learned from its first weeks]"
)
@_options.model
@click.option(
    "--units",
    type=click.Choice(["si", "us"], case_sensitive=False),
    default="si",
    show_default=True,
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="report.html",
    show_default=True,
)
def report(
    source: Path,
    chiller: str | None,
    start: str | None,
    until: str | None,
    columns: Path | None,
    baseline: Path | None,
    model: Path,
    units: str,
    out: Path,
) -> None:
    """Write one HTML page on a chiller's health.

    SOURCE is a trend log, or a gateway's database, state directory or config file.
    """
    from chillwatch.core.errors import InputError
    from chillwatch.model.bundle import load_bundle
    from chillwatch.views.times import period
    from chillwatch_tools.judge import open_log
    from chillwatch_tools.report.page import render
    from chillwatch_tools.report.sources import from_gateway, from_log, is_gateway
    from chillwatch_tools.report.wording import Units

    # So that a slip can never replace a log, a baseline or the database.
    if out.exists() and out.resolve().suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: --out replaces only an .html file")
    if is_gateway(source):
        if columns or baseline:
            raise InputError(
                f"{source}: --columns and --baseline are for a trend log; "
                "a gateway's report shows what the gateway itself found"
            )
        subject = from_gateway(source, chiller, model, period(start, until))
    else:
        log = open_log(source, columns)
        dates = period(start, until, log.zone)
        subject = from_log(log, source, chiller, load_bundle(model), baseline, dates)
    page, verdict = render(subject, Units(us=units == "us"))
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(page, encoding="utf-8", errors="replace")
    click.echo(f"{verdict.headline}.\nWrote {click.format_filename(out)}")
