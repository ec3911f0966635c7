from collections import Counter
from pathlib import Path

import click

from chillwatch_tools.commands import _options


@click.command()
@click.argument("log", type=_options.LOG)
@_options.columns
@click.option("--baseline", type=_options.FILE, help="[default: learn one, as the gateway would]")
@_options.model
@click.option("--json", "as_json", is_flag=True, help="Print only alarm events, one a line.")
def replay(
    log: Path, columns: Path | None, baseline: Path | None, model: Path, as_json: bool
) -> None:
    """Judge a trend log exactly as the gateway would have."""
    import msgspec

    from chillwatch.model.bundle import load_bundle
    from chillwatch_tools import judge
    from chillwatch_tools.judge import monitor_for, open_log, tell_event, tell_statuses

    bundle, opened = load_bundle(model), open_log(log, columns)
    monitor = monitor_for(opened, bundle, baseline)
    statuses: Counter[str] = Counter()
    raised = 0
    for _, step in judge.replay(monitor, opened.samples()):
        statuses[step.status] += 1
        for event in step.events:
            raised += event.state == "raised"
            click.echo(msgspec.json.encode(event) if as_json else tell_event(event))
    click.echo(tell_statuses(statuses, raised), err=as_json)
    click.echo(bundle.coverage(monitor.machine).describe(), err=as_json)
