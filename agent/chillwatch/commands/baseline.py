"""`chillwatch baseline`: see and change what counts as healthy."""

from pathlib import Path

import click

from chillwatch.commands import _options
from chillwatch.core.errors import InputError, suggestion
from chillwatch.naming import find_chiller

_ACTIONS = ("show", "list", "refit", "extend", "relearn", "restore")
_SYNONYMS = {"history": "list", "fit": "refit", "restart": "relearn", "reset": "relearn"}
_TAKEN_BY = {
    "--from": ("refit", "extend"),
    "--until": ("refit", "extend"),
    "--force": ("refit", "extend", "relearn"),
    "--out": ("show",),
    "--all": ("show", "list", "refit", "extend", "relearn"),
}


@click.command()
@click.argument("words", metavar="[ACTION] [CHILLER]... [BASELINE]", nargs=-1)
@_options.since
@_options.until
@click.option("--force", is_flag=True, help="Learn even where a fault may have been.")
@click.option("--all", "everyone", is_flag=True, help="Act on every chiller.")
@click.option(
    "--out", "--output", "-o", type=_options.FILE, help="Save the baseline that is shown."
)
@_options.by
@_options.chiller
@_options.config
def baseline(
    words: tuple[str, ...],
    since: str | None,
    until: str | None,
    force: bool,
    everyone: bool,
    out: Path | None,
    by: str,
    named: tuple[str, ...],
    config_path: Path,
) -> None:
    """Show, refit, extend or restore a chiller's healthy baseline, or learn it anew.

    \b
    show     the one in use, or how far learning has come (the default)
    list     every baseline that the chiller has had
    refit    fit a new one on a healthy period of the log: --from, --until
    extend   add the operating points that have been met outside its range
    relearn  set it aside and learn again; `accept` takes up a single change
    restore  go back to the one named, or the one before, as to undo a seasonal extension

    The only chiller needs no name. Only old seasonal extensions are ever deleted.
    """
    from chillwatch.service.baselines import Baselines
    from chillwatch.site import Site
    from chillwatch.typed_times import period

    action, rest = _action(words)
    given = {"--from": since, "--until": until, "--force": force, "--out": out, "--all": everyone}
    for option, actions in _TAKEN_BY.items():
        if given[option] and action not in actions:
            raise InputError(f"{option} goes with {' or '.join(actions)}, not with {action}")
    if action == "refit" and since is None:
        raise InputError("refit needs a period in which the chiller was healthy: give --from")
    start, end = period(since, until)
    looking = action in ("show", "list")
    site = Site(config_path, writing=not looking)

    known = [state.id for state in site.overview.chillers]
    wanted = None
    if rest and action in ("show", "restore") and not find_chiller(rest[-1], known):
        if rest[-1].casefold().strip("0123456789abcdef"):
            hint = suggestion(rest[-1], (*_ACTIONS, *known))
            raise InputError(f"no action, chiller or baseline is called {rest[-1]!r}{hint}")
        wanted = rest.pop()
    names = (*named, *rest)
    several = action != "restore" and (names or everyone or looking) and not (out or wanted)
    chillers = site.chillers(names) if several else [site.one_chiller(names)]

    refusals = []
    for state in chillers:
        baselines = Baselines(site, state, by)
        try:
            if action == "show" and len(chillers) > 1 and not (names or everyone):
                told = baselines.brief()
            elif action == "show":
                told = baselines.show(wanted, out)
            elif action == "list":
                told = baselines.history()
            elif action == "refit":
                told = baselines.refit(start, end, force=force)
            elif action == "extend":
                told = baselines.extend(start, end, force=force)
            elif action == "relearn":
                told = baselines.relearn(force=force)
            else:
                told = baselines.restore(wanted)
            click.echo(told)
        except InputError as error:
            refusals.append(f"{state.id}: {error}")
    if refusals:
        raise InputError("\n".join(refusals))


def _action(words: tuple[str, ...]) -> tuple[str, list[str]]:
    """The action may stand before or after the chiller."""
    for position, word in enumerate(words):
        if (action := _SYNONYMS.get(word.casefold(), word.casefold())) in _ACTIONS:
            return action, [*words[:position], *words[position + 1 :]]
    return "show", list(words)
