from pathlib import Path

import click

from chillwatch_tools.commands import _options


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=_options.LOG)
@_options.columns
@click.option("--out", required=True, type=_options.OUT_FILE)
@click.option("--from", "start", metavar="DATE", help="The first day, in the log's time zone.")
@click.option("--until", metavar="DATE", help="The last day, included.")
def baseline(
    logs: tuple[Path, ...], columns: Path | None, out: Path, start: str | None, until: str | None
) -> None:
    """Fit a chiller's healthy baseline from trend logs."""
    from chillwatch.core.baseline.from_logs import fit_baseline
    from chillwatch.core.errors import InputError
    from chillwatch.core.monitor import Monitor
    from chillwatch.model.bundle import load_bundle
    from chillwatch.shipped import default_bundle
    from chillwatch.typed_times import period
    from chillwatch_tools.judge import CHILLER, monitor_for, open_log, replay
    from chillwatch_tools.tally import Tally

    _options.prepare_output("--out", out, [*logs, columns])
    opened = [open_log(path, columns) for path in logs]
    if len({log.signals for log in opened}) > 1:
        raise InputError(f"{', '.join(map(str, logs))}: the logs do not hold the same signals")
    periods = [log.between(*period(start, until, log.zone)) for log in opened]
    machine, names = opened[0].machine, ", ".join(map(str, logs))
    if not any(map(len, periods)):
        raise InputError(f"{names}: no rows lie between --from and --until")
    model = load_bundle(default_bundle())

    def survey() -> tuple[Tally, Monitor]:
        tally = Tally()
        for rows in periods:
            monitor = monitor_for(rows, model, None)
            for block, judged in replay(monitor, rows.blocks()):
                tally.add(monitor, block, judged)
        return tally, monitor

    try:
        fitted = fit_baseline(machine, [rows.blocks() for rows in periods])
    except InputError as error:
        tally, monitor = survey()
        cause = tally.why_unjudged(monitor)
        if cause is None or tally.statuses["learning"]:
            distrusted = tally.distrusted()
            cause = f"{distrusted} The other signals need a longer period." if distrusted else None
        raise InputError(f"{names}: no baseline was fitted: {cause or error}") from None
    out.write_bytes(fitted.encode())
    click.echo(fitted.describe())
    if left_out := Monitor(CHILLER, machine, model, fitted).assessment(0).unlearned:
        click.echo(f"Left out: {survey()[0].distrusted() or ', '.join(left_out)}")
    click.echo(f"Wrote {out}")
