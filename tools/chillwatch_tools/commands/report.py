from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import click

from chillwatch.core.errors import InputError
from chillwatch_tools.commands import _options

T = TypeVar("T")


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=_options.LOG)
@click.option(
    "--chiller",
    "names",
    metavar="ID",
    multiple=True,
    help="Which of a gateway's chillers; for a log, its name.  [default: all]",
)
@click.option(
    "--from", "start", metavar="DATE", help="The first day; for a gateway, also 14d (ago)."
)
@click.option("--until", metavar="DATE", help="The last day, included.")
@click.option(
    "--columns", type=_options.FILE, multiple=True, help="A column map for all logs, or one each."
)
@click.option(
    "--baseline",
    "baselines",
    type=_options.FILE,
    multiple=True,
    help="One for each log.  [default: learned from its first weeks]",
)
@click.option(
    "--notes", type=_options.FILE, multiple=True, help="Notes and acceptances, one file a log."
)
@_options.price
@_options.currency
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
    sources: tuple[Path, ...],
    names: tuple[str, ...],
    start: str | None,
    until: str | None,
    columns: tuple[Path, ...],
    baselines: tuple[Path, ...],
    notes: tuple[Path, ...],
    price: float | None,
    currency: str | None,
    model: Path,
    units: str,
    out: Path,
) -> None:
    """Write one HTML page on chillers' health and what it costs, the worst first.

    Each SOURCE is a chiller's trend log, or a gateway's database, state directory or config file.
    """
    from chillwatch.views.units import Units
    from chillwatch.views.wording import plain
    from chillwatch_tools.report.subjects import Logged, Stored, is_gateway, stored, write_report

    # So that a slip can never replace a log, a baseline or the database.
    if out.exists() and out.resolve().suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: --out replaces only an .html file")
    gateways = [source for source in sources if is_gateway(source)]
    logs = [source for source in sources if source not in gateways]
    if not logs and (columns or baselines or notes or currency or price is not None):
        raise InputError(
            f"{sources[0]}: --columns, --baseline, --notes and --price are for a trend log; "
            "a gateway's report shows what the gateway itself found"
        )
    subjects: list[Logged | Stored] = [*stored(gateways, names, model)] if gateways else []
    for log, name, column_map, baseline, note in zip(
        logs,
        _one_each(() if gateways else names, logs, "--chiller"),
        _one_each(columns * len(logs) if len(columns) == 1 else columns, logs, "--columns"),
        _one_each(baselines, logs, "--baseline"),
        _one_each(notes, logs, "--notes"),
        strict=True,
    ):
        if sum(other.stem == log.stem for other in logs) > 1:
            name = name or f"{log.resolve().parent.name}/{log.stem}"
        subjects.append(Logged(log, name, column_map, baseline, note, price, currency, model))
    for sheet in write_report(subjects, out, Units(us=units == "us"), (start, until)):
        name = f"{sheet.line.standing.chiller}: " * (len(subjects) > 1)
        click.echo(f"{name}{plain(sheet.line.headline)}.")
    click.echo(f"Wrote {click.format_filename(out)}")


def _one_each(given: Sequence[T], logs: Sequence[Path], option: str) -> Sequence[T | None]:
    if given and len(given) != len(logs):
        raise InputError(
            f"{option} belongs to one chiller: give it once for each of the {len(logs)} logs, "
            "in their order"
        )
    return given or [None] * len(logs)
