"""`chillwatch accept`: take one change as the new normal."""

from pathlib import Path

import click

from chillwatch.commands import _options
from chillwatch.core.alarms.actions import Accept, UndoAccept
from chillwatch.core.errors import InputError, suggestion


@click.command()
@click.argument("words", metavar="[CHILLER] SIGNAL...", nargs=-1)
@click.option(
    "--undo", is_flag=True, help="Judge them as before; by default all that were accepted."
)
@click.option("--force", is_flag=True, help="Even under a fault alarm that rests on one of them.")
@_options.note
@_options.by
@_options.chiller
@_options.config
def accept(
    words: tuple[str, ...],
    undo: bool,
    force: bool,
    note: str | None,
    by: str,
    named: tuple[str, ...],
    config_path: Path,
) -> None:
    """Re-zero signals after a known change, as in `accept ch1 oil_sump_temp` for a new sensor.

    Everything else goes on being watched against the same baseline.
    """
    from chillwatch.site import Site

    site = Site(config_path, writing=True)
    state, signals = site.chiller_and_rest(words, named)
    if undo and not signals:
        signals = list(state.assessment.accepted if state.assessment else ())
        if not signals:
            raise InputError(f"{state.id} has no accepted signal")
    if not signals:
        raise InputError(f"name the signals that changed: {', '.join(state.machine.signals)}")
    for name in signals:
        if name not in state.machine.signals:
            hint = suggestion(name, state.machine.signals)
            raise InputError(f"{state.id} has no signal {name!r}{hint}")
    names = tuple(dict.fromkeys(signals))
    action = UndoAccept(names, by=by, note=note) if undo else Accept(names, force, by=by, note=note)
    done = f"{state.id}: {', '.join(action.signals)} {'judged as before' if undo else 're-zeroed'}"
    click.echo(site.ask(state.id, action, done))
    if not undo:
        click.echo(f"  To undo: chillwatch accept --undo {state.id} {' '.join(action.signals)}")
