from pathlib import Path

import click

from chillwatch_tools.commands import _options


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=_options.LOG)
@_options.columns
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--from", "start", metavar="DATE", help="The first day, in the log's time zone.")
@click.option("--until", metavar="DATE", help="The last day, included.")
def baseline(
    logs: tuple[Path, ...], columns: Path | None, out: Path, start: str | None, until: str | None
) -> None:
    """Fit a chiller's healthy baseline from trend logs."""
    from chillwatch.core.errors import InputError
    from chillwatch.core.learning import fit_baseline
    from chillwatch.views.times import period
    from chillwatch_tools.judge import open_log

    if out.exists() and any(out.samefile(path) for path in (*logs, columns) if path):
        raise InputError(f"{out}: --out would overwrite an input")
    opened = [open_log(path, columns) for path in logs]
    if len({log.signals for log in opened}) > 1:
        raise InputError(f"{', '.join(map(str, logs))}: the logs do not hold the same signals")
    periods = [log.between(*period(start, until, log.zone)) for log in opened]
    machine = opened[0].machine
    try:
        if not any(map(len, periods)):
            raise InputError("no rows lie between --from and --until")
        fitted = fit_baseline(machine, [rows.samples() for rows in periods])
    except InputError as error:
        raise InputError(f"{', '.join(map(str, logs))}: {error}") from None
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(fitted.encode())
    click.echo(f"{fitted.describe()}\nWrote {out}")
