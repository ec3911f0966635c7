"""`chillwatch probe`: read each chiller once, and say what looks wrong in its map of signals."""

import logging
from contextlib import ExitStack
from pathlib import Path

import click

from chillwatch.commands import _options


@click.command()
@click.argument("names", metavar="[CHILLER]...", nargs=-1)
@_options.chiller
@_options.config
def probe(names: tuple[str, ...], named: tuple[str, ...], config_path: Path) -> None:
    """Read once, show raw readings beside values, and spot mistakes in the map of signals.

    Exits 1 if a device does not answer. Nothing is ever written to a chiller.
    """
    from chillwatch.commission.probe_report import report
    from chillwatch.commission.survey import Survey, opened
    from chillwatch.config import load_config
    from chillwatch.model.bundle import load_bundle
    from chillwatch.naming import chiller_named

    config = load_config(config_path)
    ids = [chiller.id for chiller in config.chillers]
    chosen = {chiller_named(name, ids) for name in names + named} or set(ids)
    chillers = [chiller for chiller in config.chillers if chiller.id in chosen]
    model = load_bundle(config.gateway.model)
    silent = False
    with ExitStack() as stack:
        link_log = logging.getLogger("chillwatch.sources")
        stack.callback(link_log.setLevel, link_log.level)
        link_log.setLevel(logging.ERROR)  # the report says it all
        sources = stack.enter_context(opened(config, chillers))
        for chiller in chillers:
            survey = Survey(chiller, sources)
            silent |= any(taken.unheard for taken in survey.taken.values())
            click.echo("\n".join(report(chiller, sources, survey)))
            click.echo(f"\n{model.coverage(chiller.machine).describe()}\n")
    if silent:
        raise click.exceptions.Exit(1)
