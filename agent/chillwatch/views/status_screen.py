"""`status` as text. A few chillers are told in full; of many, only the worst get a line each."""

import shutil
import textwrap
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from click import style

from chillwatch.core.energy.use import tell_rate
from chillwatch.core.records import Day, Tariff
from chillwatch.store.reader import unix_time
from chillwatch.views import energy
from chillwatch.views.standing import Standing, by, stale_after, standing_now
from chillwatch.views.statuses import LOOKS, concern, rank
from chillwatch.views.summary import AlarmSummary, ChillerSummary, Summary
from chillwatch.views.table import aligned
from chillwatch.views.times import shown
from chillwatch.views.wording import few, in_circuit, plain

_MOST_IN_FULL = 4
_MOST_ALARM_LINES = 8
_MOST_TROUBLES = 3
_OVERDUE_SECONDS = 300
_MOST_NAMES = 12
_MOST_NAME = 32
_MOST_TEXT = 4000
_LOSSES = ("missed_polls", "dropped_samples", "dropped_alarms", "never_delivered", "set_aside")


def screen(summary: Summary, *, in_full: bool) -> Iterator[str]:
    yield from _gateway(summary, in_full)
    pairs = ((_standing(summary, each), each) for each in summary.chillers)
    chillers = sorted(pairs, key=lambda pair: pair[0].place)
    if in_full or len(chillers) <= _MOST_IN_FULL:
        for row, chiller in chillers:
            yield ""
            yield from _in_full(row, chiller, summary.tariff)
    else:
        yield ""
        yield from _in_brief(chillers, summary.tariff)


def _standing(summary: Summary, chiller: ChillerSummary) -> Standing:
    seen = chiller if chiller.time else None
    return standing_now("", chiller.id, seen, summary.online, stale_after(summary.poll_interval))


def _wrapped(head: str, text: str, colour: str | None = None) -> Iterator[str]:
    width = min(max(shutil.get_terminal_size((100, 24)).columns, 60), 120)
    text = "\xa0".join(plain(part, _MOST_TEXT) for part in text.split("\xa0"))
    lines = textwrap.wrap(text, max(width - len(head), 20), break_on_hyphens=False)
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
        f"{name}: no answer from {few(link['silent'], len(link['silent']) if in_full else 3)}; "
        f"the link's last error: {link['last_error']}"
        for name, link in links.items()
        if link["silent"]
    ]
    for head, texts in ((" " * 9, troubles), ("Problem  ", summary.problems)):
        yield from _capped(head, texts, len(texts) if in_full else _MOST_TROUBLES, "red")
    if summary.waiting_requests:
        yield f"Waiting  {summary.waiting_requests} request(s) for the daemon to act on"
    held = [each.told for each in summary.notify if each.why or each.dropped]
    yield from _capped("Notify   ", held, len(held) if in_full else _MOST_TROUBLES, "yellow")
    if summary.notify and not held:
        yield "Notify   nothing waiting"


def _capped(head: str, texts: Sequence[str], most: int, colour: str) -> Iterator[str]:
    for text in texts[:most]:
        yield from _wrapped(head, text, colour)
    if len(texts) > most:
        yield f"         and {len(texts) - most} more; --all lists them"


def _handling(alarm: AlarmSummary) -> str:
    if alarm.shelved_until:
        return f"shelved{by(alarm.by)} until {shown(alarm.shelved_until)}"
    return f"acknowledged{by(alarm.by)}" if alarm.acknowledged else "unacknowledged"


def _what(alarm: AlarmSummary) -> str:
    cause = f" ({alarm.cause})" if alarm.kind == "data" and alarm.cause else ""
    return in_circuit((alarm.fault or alarm.kind) + cause, alarm.circuit)


def _in_full(row: Standing, chiller: ChillerSummary, tariff: Tariff | None) -> Iterator[str]:
    why = ". ".join(each for each in row.news if each not in row.alarms)
    head = f"{chiller.id}: {row.state}{', UNWATCHED' * bool(row.unwatched)} "
    yield from _wrapped(head, f"({why or LOOKS[row.worst].meaning})", LOOKS[row.worst].colour)
    capacity = f"{chiller.capacity:,.0f} kW of cooling" if chiller.capacity else None
    yield from _wrapped("  Machine   ", "; ".join(filter(None, (chiller.name, capacity))))
    yield from _wrapped("  Circuits  ", ", ".join(map(" ".join, chiller.circuits.items())))
    for alarm in chiller.alarms:
        text = f"{alarm.alarm} {_what(alarm)}, since {shown(alarm.since)}, {_handling(alarm)}"
        mark = f", marked {alarm.mark}" if alarm.mark else ""
        colour = LOOKS[concern(alarm.kind, alarm.cause)].colour
        yield from _wrapped("  Alarm     ", text + mark, colour)
        yield from _wrapped(" " * 12, alarm.message or "")
    if row.kwh_a_year:
        yield from _wrapped("  Waste     ", tell_rate(row, in_full=True), "yellow")
    for remark in row.remarks:
        yield from _wrapped("  Notice    ", remark, "cyan")
    yield from _energy(chiller, tariff)
    if chiller.lacking:
        yield from _wrapped("  Needs     ", ", ".join(chiller.lacking))
    elif chiller.learning is not None or not chiller.baseline:
        yield from _wrapped("  Learning  ", chiller.progress)
    else:
        yield from _wrapped("  Baseline  ", f"{chiller.baseline}; {chiller.outside}")


def _energy(chiller: ChillerSummary, tariff: Tariff | None) -> Iterator[str]:
    now, recent = chiller.energy, chiller.recent
    if now and now.kw and now.expected_kw:
        told = f"{now.kw:,.0f} kW against {now.expected_kw:,.0f} kW expected"
        yield from _wrapped("  Power     ", f"{told}; {now.assumed}" if now.assumed else told)
    days = {"  Today     ": now and now.today, f"  {energy.RECENT_DAYS} days   ": recent}
    for head, day in days.items():
        if day and day.running_hours:
            yield from _period(head, day, tariff)
    if note := chiller.last_note:
        yield from _wrapped("  Last note ", f"{shown(note.entry.time)}: {note.entry.text}")
        yield from _wrapped(" " * 12, energy.tell_saving(note.saving) if note.saving else "")


def _period(head: str, day: Day, tariff: Tariff | None) -> Iterator[str]:
    yield from _wrapped(head, energy.tell_use(day, tariff))
    if excess := energy.tell_excess(day, tariff):
        yield from _wrapped(" " * len(head), f"excess {excess}")


def _in_brief(
    pairs: Sequence[tuple[Standing, ChillerSummary]], tariff: Tariff | None
) -> Iterator[str]:
    chillers = [chiller for _, chiller in pairs]
    yield from _alarm_lines(chillers)
    yield ""
    groups = defaultdict(list)
    for row, chiller in pairs:
        progress = "" if chiller.learning is None else f"\xa0{chiller.learning:.0%}"
        was = f" (was {LOOKS[chiller.status].label.lower()})" * (row.worst == row.link)
        groups[row.state + was, row.worst].append(chiller.id + progress)
    width = max(len(label) for label, _ in groups)
    for (label, worst), names in sorted(groups.items(), key=lambda group: rank(group[0][1])):
        head = f"{len(names):>3} {label:{width}}  "
        yield from _wrapped(head, ", ".join(names), LOOKS[worst].colour)
    yield ""
    unwatched = [row.chiller for row, _ in pairs if row.unwatched]
    if unwatched:
        yield from _wrapped("UNWATCHED ", few(unwatched, _MOST_NAMES), "magenta")
    remarks = [f"{row.chiller}: {remark}" for row, _ in pairs for remark in row.remarks]
    yield from _capped("Notice   ", remarks, _MOST_ALARM_LINES, "cyan")
    recent = energy.summed([each.recent for each in chillers if each.recent])
    if recent and recent.kwh is not None:
        yield from _period(f"{energy.RECENT_DAYS} days  ", recent, tariff)
    wastes = [f"{row.chiller}: {tell_rate(row)}" for row, _ in pairs if row.kwh_a_year]
    yield from _capped("Waste    ", wastes, _MOST_ALARM_LINES, "yellow")
    yield "`chillwatch status CHILLER` tells more."


def _alarm_lines(chillers: Sequence[ChillerSummary]) -> Iterator[str]:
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
        what = _what(alarm) + (f", severity {alarm.severity.mean}" if alarm.severity else "")
        if later := alarm.severity and alarm.severity.in_a_month:
            what += f" ({later.mean} in a month)"
        name = plain(f"{chiller.id} {chiller.name or ''}", _MOST_NAME)
        rows.append((name, alarm.alarm, what, _handling(alarm)))
    yield from aligned(rows)
