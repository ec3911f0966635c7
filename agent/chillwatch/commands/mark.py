"""`chillwatch mark`: say whether an alarm was right."""

from pathlib import Path
from typing import get_args

import click

from chillwatch.commands import _options
from chillwatch.core.alarms.actions import MarkAlarm
from chillwatch.core.errors import InputError
from chillwatch.core.records import Mark

_EFFECTS = {
    "false": "is marked as false",
    "confirmed": "is confirmed; `chillwatch episodes` exports confirmed faults",
}


@click.command()
@click.argument("words", metavar="[ALARM]... false|confirmed", nargs=-1)
@_options.note
@_options.by
@_options.chiller
@_options.config
def mark(
    words: tuple[str, ...], note: str | None, by: str, named: tuple[str, ...], config_path: Path
) -> None:
    """Mark an alarm as false or as confirmed.

    A false one clears. It is raised again if it grows, under a new baseline, after 90 days, or if
    you confirm it after all. Name the alarm as for `ack`; any that has cleared, by its id.
    """
    from chillwatch.naming import alarms_named, marked_alarms_named, past_alarm_named
    from chillwatch.site import Site
    from chillwatch.store.reader import each_alarm_event

    marks: list[Mark] = [each for each in get_args(Mark) if each in map(str.casefold, words)]
    if len(marks) != 1:
        raise InputError("say either false or confirmed, as in `mark ch1 fault confirmed`")
    rest = [*named, *(word for word in words if word.casefold() != marks[0])]
    site = Site(config_path, writing=True)
    try:
        alarms = alarms_named(rest, site.overview.chillers, several=False)
    except InputError:
        events = list(each_alarm_event(site.state_dir))
        alarms = past_alarm_named(rest, events)
        if marks[0] == "confirmed" and not alarms:
            alarms = marked_alarms_named(rest, site.overview.chillers, events)
        if not alarms:
            raise
    for alarm in alarms:
        action = MarkAlarm(alarm.active.alarm, marks[0], by=by, note=note)
        click.echo(site.ask(alarm.chiller, action, f"{alarm} {_EFFECTS[marks[0]]}"))
