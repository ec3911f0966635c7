"""`chillwatch note`: a dated line in a chiller's service log."""

import time
from pathlib import Path

import click

from chillwatch import typed_times
from chillwatch.commands import _options
from chillwatch.core.alarms.actions import Note
from chillwatch.core.errors import InputError
from chillwatch.views import times


@click.command()
@click.argument("words", metavar="[CHILLER] [TEXT]...", nargs=-1)
@click.option(
    "--date", "--at", metavar="TIME", help="Of the work, such as 2027-03-01.  [default: now]"
)
@_options.by
@_options.chiller
@_options.config
def note(
    words: tuple[str, ...], date: str | None, by: str, named: tuple[str, ...], config_path: Path
) -> None:
    """Note a service, as in `note ch1 "tubes cleaned"`; without a text, show the service log.

    A note is drawn on every chart, and the saving across it is worked out.
    """
    from chillwatch.site import Site
    from chillwatch.store.reader import read_log
    from chillwatch.views.table import aligned
    from chillwatch.views.wording import plain

    state, rest = (site := Site(config_path)).chiller_and_rest(words, named)
    if not rest and date is None:
        rows = [
            (times.shown(each.time), each.kind, plain(each.by or ""), plain(each.text, 2000))
            for each in read_log(site.state_dir, state.id)
        ]
        click.echo("\n".join((f"{state.id}:" + " nothing noted yet" * (not rows), *aligned(rows))))
        return
    text, now = _options.one_line(" ".join(rest), "a note"), time.time()
    when = now if date is None else typed_times.moment(date, "--date")
    if not 0 <= when <= time.time():
        raise InputError(f"--date: {date!r} is in the future, or before 1970")
    done = f"{state.id}: noted for {times.shown(when)}"
    click.echo(Site(config_path, writing=True).ask(state.id, Note(when, by=by, note=text), done))
