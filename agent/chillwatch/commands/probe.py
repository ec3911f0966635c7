"""`chillwatch probe`: read each chiller once, and say what looks wrong in its map of signals."""

from pathlib import Path

import click

from chillwatch.commands import _options


@click.command()
@click.argument("names", metavar="[CHILLER]...", nargs=-1)
@_options.chiller
@click.option(
    "--wait",
    type=click.FloatRange(0, 3600),
    default=10,
    show_default=True,
    help="Seconds to wait for a message on each MQTT topic.",
)
@_options.config
def probe(names: tuple[str, ...], named: tuple[str, ...], wait: float, config_path: Path) -> None:
    """Read once, show raw readings beside values, and spot mistakes in the map of signals.

    Exits 1 if a device does not answer, or contradicts the config. Nothing is ever written.
    """
    from chillwatch.commission.links import await_messages, opened
    from chillwatch.commission.probe_report import report
    from chillwatch.commission.survey import Survey
    from chillwatch.config import load_config
    from chillwatch.core.diagnosis.coverage import coverage
    from chillwatch.model.bundle import load_bundle
    from chillwatch.naming import chiller_named

    config = load_config(config_path)
    ids = [chiller.id for chiller in config.chillers]
    chosen = {chiller_named(name, ids) for name in names + named} or set(ids)
    chillers = [chiller for chiller in config.chillers if chiller.id in chosen]
    model = load_bundle(config.gateway.model)
    feeds, failed = [feed for chiller in chillers for feed in chiller.feeds], False
    with opened(config, feeds) as sources:
        await_messages(feeds, sources, wait)
        for chiller in chillers:
            survey = Survey(chiller, sources)
            failed |= survey.failed
            click.echo("\n".join(report(chiller, sources, survey)))
            click.echo(f"\n{coverage(model, chiller.machine).describe()}\n")
    if failed:
        raise click.exceptions.Exit(1)
