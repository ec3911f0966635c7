from pathlib import Path

import click

from chillwatch_tools.commands import _options

SUMMARY_SCHEMA = 1


@click.command()
@click.argument("log", type=_options.LOG)
@_options.columns
@click.option("--baseline", type=_options.FILE, help="[default: learn one, as a gateway would]")
@_options.notes
@_options.price
@_options.currency
@_options.model
@click.option(
    "--summary", type=_options.OUT_FILE, help="Write each day's energy, and the findings."
)
@click.option("--json", "as_json", is_flag=True, help="Print only alarm events, one a line.")
def replay(
    log: Path,
    columns: Path | None,
    baseline: Path | None,
    notes: Path | None,
    price: float | None,
    currency: str | None,
    model: Path,
    summary: Path | None,
    as_json: bool,
) -> None:
    """Judge a trend log exactly as the gateway would have."""
    import msgspec

    from chillwatch.cli import printable
    from chillwatch.core.records import AlarmEvent, Entry
    from chillwatch.model.bundle import load_bundle
    from chillwatch.views.audits import audit
    from chillwatch_tools import judge
    from chillwatch_tools import replay_text as text
    from chillwatch_tools.service_log import read_actions
    from chillwatch_tools.tally import Tally

    def tell(*lines: str) -> None:
        click.echo(printable("\n".join(lines)), err=as_json)

    if summary:
        _options.prepare_output("--summary", summary, [log, columns, baseline, notes])
    bundle, opened = load_bundle(model), judge.open_log(log, columns, price, currency)
    monitor, tally, entries = judge.monitor_for(opened, bundle, baseline), Tally(), list[Entry]()
    for rows, judged in judge.replay(monitor, opened.blocks(), read_actions(notes, opened)):
        tally.add(monitor, rows, judged)
        entries += judged.entries
        news: list[Entry | AlarmEvent] = [*judged.entries, *judged.events]
        for each in sorted(news, key=lambda each: each.time.rstrip("Z")):
            if isinstance(each, Entry):
                tell(text.tell_entry(each))
            else:
                click.echo(
                    msgspec.json.encode(each) if as_json else printable(text.tell_event(each))
                )
    found = audit(monitor.machine, tally.hours(monitor), opened.zone, opened.tariff)
    if summary:
        days = [tally.days[date] for date in sorted(tally.days)]
        written = {"schema": SUMMARY_SCHEMA, "days": days, "findings": found.findings}
        summary.write_bytes(msgspec.json.encode(written) + b"\n")
    tell(
        *text.tell_statuses(tally, monitor),
        *text.tell_energy(tally, opened, entries),
        *text.tell_coverage(tally, monitor, bundle),
        *text.tell_findings(found),
    )
