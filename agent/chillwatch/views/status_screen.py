"""`status` as text. A few chillers are told in full; of many, only the worst get a line each."""

import shutil
import textwrap
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from click import style

from chillwatch.store.reader import unix_time
from chillwatch.views.summary import NOT_POLLED, AlarmSummary, ChillerSummary, Summary
from chillwatch.views.table import aligned
from chillwatch.views.times import shown

_MOST_IN_FULL = 4
_MOST_ALARM_LINES = 8
_MOST_TROUBLES = 3
_OVERDUE_SECONDS = 300
_WORTH_EXTENDING = 0.1  # of the running time

# Worst first.
_STATUSES = {
    "fault": ("red", "a fault has been named"),
    "uncertain": ("red", "it has left its baseline, and no one fault explains that"),
    "bad_data": ("yellow", "not assessed: a basic signal cannot be read or trusted"),
    "suspect": ("yellow", "something has moved, not yet for long enough to alarm"),
    "too_few_sensors": ("yellow", "logged, and not assessed"),
    "out_of_range": ("yellow", "not assessed: running outside its baseline's range"),
    NOT_POLLED: (None, "waiting for the first poll"),
    "learning": (None, "not assessed until it has a baseline"),
    "warming_up": (None, "gathering evidence for a first verdict"),
    "unsteady": (None, "not assessed for half an hour after a start, or while the load swings"),
    "maintenance": (None, "not assessed while it is being worked on"),
    "off": (None, "not assessed while it stands still"),
    "healthy": ("green", "within its baseline"),
}
_LOSSES = ("missed_polls", "dropped_samples", "dropped_alarms", "never_delivered", "set_aside")


def screen(summary: Summary, *, in_full: bool) -> Iterator[str]:
    yield from _gateway(summary, in_full)
    chillers = sorted(summary.chillers, key=_urgency)
    if in_full or len(chillers) <= _MOST_IN_FULL:
        for chiller in chillers:
            yield ""
            yield from _in_full(chiller)
    else:
        yield ""
        yield from _in_brief(chillers)


def _urgency(chiller: ChillerSummary) -> tuple[int, int, int]:
    kinds = ["fault", "uncertainty", "data"]
    worst = min((kinds.index(alarm.kind) for alarm in chiller.alarms), default=len(kinds))
    severity = chiller.severity.mean if chiller.severity else 0
    return worst, -severity, list(_STATUSES).index(chiller.status)


def _wrapped(head: str, text: str, colour: str | None = None) -> Iterator[str]:
    width = min(max(shutil.get_terminal_size((100, 24)).columns, 60), 120)
    lines = textwrap.wrap(text, max(width - len(head), 40), break_on_hyphens=False)
    for line in lines:
        yield style(head, fg=colour) + line.replace("\xa0", " ")
        head = " " * len(head)


def _gateway(summary: Summary, in_full: bool) -> Iterator[str]:
    state, reported = style("running", fg="green"), shown(summary.time)
    if not summary.online:
        state = style(f"NOT RUNNING; all below is as of {reported}", fg="red")
    elif time.time() - unix_time(summary.time) > _OVERDUE_SECONDS:
        state = style(f"running, but silent since {reported}", fg="red")
    yield f"Gateway  {summary.gateway}: {state}"
    counters, disk = summary.counters, summary.disk
    connected = "connected" if summary.connected else style("not connected", fg="yellow")
    alarms = f", {summary.alarm_backlog:,} of them alarms" * bool(summary.alarm_backlog)
    yield f"Broker   {summary.broker}: {connected}; backlog {summary.backlog:,}{alarms}"
    yield (
        f"Disk     {disk.used_bytes / 1e6:,.1f} of {disk.cap_bytes / 1e6:,.0f} MB used, "
        f"{disk.free_bytes / 1e6:,.0f} MB free; {counters.samples:,} samples taken"
    )
    if losses := [f"{name} {n:,}" for name in _LOSSES if (n := getattr(counters, name))]:
        yield from _wrapped("Losses   ", ", ".join(losses).replace("_", " "), "yellow")
    links = summary.links
    yield f"Links    {sum(link['connected'] for link in links.values())} of {len(links)} answering"
    troubles = [
        f"{name}: no answer from {_few(link['silent'], in_full)}; "
        f"the link's last error: {link['last_error']}"
        for name, link in links.items()
        if link["silent"]
    ]
    for head, texts in ((" " * 9, troubles), ("Problem  ", summary.problems)):
        told = texts if in_full else texts[:_MOST_TROUBLES]
        for text in told:
            yield from _wrapped(head, text, "red")
        if len(texts) > len(told):
            yield f"         and {len(texts) - len(told)} more; --all lists them"
    if summary.waiting_requests:
        yield f"Waiting  {summary.waiting_requests} request(s) for the daemon to act on"


def _few(names: Sequence[str], in_full: bool) -> str:
    return ", ".join(names) if in_full or len(names) < 4 else f"{len(names)} chillers"


def _handling(alarm: AlarmSummary) -> str:
    if alarm.shelved_until:
        return f"shelved until {shown(alarm.shelved_until)}"
    return "acknowledged" if alarm.acknowledged else "unacknowledged"


def _in_full(chiller: ChillerSummary) -> Iterator[str]:
    colour, meaning = _STATUSES[chiller.status]
    yield from _wrapped(f"{chiller.id}: {chiller.status} ", f"({meaning})", colour)
    for alarm in chiller.alarms:
        head = f"{alarm.alarm} {alarm.fault or alarm.kind}"
        text = f"{head}, since {shown(alarm.since)}, {_handling(alarm)}"
        yield from _wrapped("  Alarm     ", text, "red")
        yield from _wrapped(" " * 12, alarm.message or "")
    if chiller.candidates and chiller.status != "healthy":
        told = (f"{c.fault} {c.probability:.2f} +/- {c.std:.2f}" for c in chiller.candidates)
        yield from _wrapped("  Likeliest ", ", ".join(told))
    if chiller.lacking:
        yield from _wrapped("  Needs     ", ", ".join(chiller.lacking))
    elif chiller.learning is not None or not chiller.baseline:
        yield from _wrapped("  Learning  ", chiller.progress)
    else:
        yield from _wrapped("  Baseline  ", f"{chiller.baseline}; {chiller.outside}")
        if chiller.outside_share >= _WORTH_EXTENDING:
            yield f"            If it was healthy then: chillwatch baseline extend {chiller.id}"


def _in_brief(chillers: Sequence[ChillerSummary]) -> Iterator[str]:
    alarms = [(chiller, alarm) for chiller in chillers for alarm in chiller.alarms]
    # Those that nobody has seen come first; the order is otherwise kept.
    alarms.sort(key=lambda pair: pair[1].acknowledged or bool(pair[1].shelved_until))
    unseen = sum(_handling(alarm) == "unacknowledged" for _, alarm in alarms)
    told = alarms[:_MOST_ALARM_LINES]
    if alarms:
        first = f"; the first {len(told)}:" if len(told) < len(alarms) else ""
        yield style("Alarms   ", fg="red") + f"{len(alarms)} active, {unseen} unacknowledged{first}"
    else:
        yield "Alarms   none"
    rows = []
    for chiller, alarm in told:
        severity = chiller.severity if alarm.fault else None
        what = (alarm.fault or alarm.kind) + (f", severity {severity.mean}" if severity else "")
        rows.append((chiller.id, alarm.alarm, what, _handling(alarm)))
    yield from aligned(rows)
    yield ""
    groups = defaultdict(list)
    for chiller in chillers:
        progress = "" if chiller.learning is None else f"\xa0{chiller.learning:.0%}"
        groups[chiller.status].append(chiller.id + progress)
    heads = {status: f"{len(groups[status]):>3} {status}" for status in _STATUSES if groups[status]}
    width = max(map(len, heads.values())) + 2
    for status, head in heads.items():
        yield from _wrapped(head.ljust(width), ", ".join(groups[status]), _STATUSES[status][0])
    yield ""
    if far := [each for each in chillers if each.outside_share >= _WORTH_EXTENDING]:
        shares = ", ".join(f"{each.id}\xa0{each.outside_share:.0%}" for each in far)
        yield from _wrapped("Outside  ", f"the baseline's range (see `baseline extend`): {shares}")
    yield "`chillwatch status CHILLER` tells more."
