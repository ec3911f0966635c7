"""`status` as text. A few chillers are told in full; of many, only the worst get a line each."""

import shutil
import textwrap
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from click import style

from chillwatch.core.records import VERDICTS, Day, Energy, Tariff
from chillwatch.store.reader import unix_time
from chillwatch.views import energy
from chillwatch.views.standing import LEAST_PROBABILITY, Seen, Standing, standing
from chillwatch.views.statuses import LOOKS, concern
from chillwatch.views.summary import AlarmSummary, ChillerSummary, Summary
from chillwatch.views.table import aligned
from chillwatch.views.times import shown
from chillwatch.views.wording import in_circuit, plain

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
    chillers = sorted(((_standing(each), each) for each in summary.chillers), key=_place)
    if in_full or len(chillers) <= _MOST_IN_FULL:
        for row, chiller in chillers:
            yield ""
            yield from _in_full(row, chiller, summary.tariff)
    else:
        yield ""
        yield from _in_brief(chillers, summary.tariff)


def _standing(chiller: ChillerSummary) -> Standing:
    return standing("", chiller.id, Seen.of(chiller) if chiller.time else None)


def _place(pair: tuple[Standing, ChillerSummary]) -> tuple[object, ...]:
    return pair[0].place[:-2]  # otherwise in the order of the config


def _wrapped(head: str, text: str, colour: str | None = None) -> Iterator[str]:
    width = min(max(shutil.get_terminal_size((100, 24)).columns, 60), 120)
    text = "\xa0".join(plain(part, _MOST_TEXT) for part in text.split("\xa0"))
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


def _few(names: Sequence[str], in_full: bool) -> str:
    return ", ".join(names) if in_full or len(names) < 4 else f"{len(names)} chillers"


def _handling(alarm: AlarmSummary) -> str:
    if alarm.shelved_until:
        return f"shelved until {shown(alarm.shelved_until)}"
    return "acknowledged" if alarm.acknowledged else "unacknowledged"


def _what(alarm: AlarmSummary) -> str:
    cause = f" ({alarm.cause})" if alarm.kind == "data" and alarm.cause else ""
    return in_circuit((alarm.fault or alarm.kind) + cause, alarm.circuit)


def _in_full(row: Standing, chiller: ChillerSummary, tariff: Tariff | None) -> Iterator[str]:
    look = LOOKS[chiller.status]
    meaning = look.meaning if chiller.status in VERDICTS else f"not assessed: {look.meaning}"
    state = f"{chiller.status}, UNWATCHED" if row.unwatched else chiller.status
    yield from _wrapped(f"{chiller.id}: {state} ", f"({meaning})", LOOKS[row.worst].colour)
    capacity = f"{chiller.capacity:,.0f} kW of cooling" if chiller.capacity else None
    yield from _wrapped("  Machine   ", "; ".join(filter(None, (chiller.name, capacity))))
    yield from _wrapped("  Circuits  ", ", ".join(map(" ".join, chiller.circuits.items())))
    for alarm in chiller.alarms:
        text = f"{alarm.alarm} {_what(alarm)}, since {shown(alarm.since)}, {_handling(alarm)}"
        mark = f", marked {alarm.mark}" if alarm.mark else ""
        colour = LOOKS[concern(alarm.kind, alarm.cause)].colour
        yield from _wrapped("  Alarm     ", text + mark, colour)
        yield from _wrapped(" " * 12, alarm.message or "")
        if alarm.waste and alarm.waste.kwh > 0:
            yield from _wrapped("  Waste     ", energy.tell_waste(alarm.waste))
    if chiller.status != "healthy" and row.note:
        likely = (each for each in chiller.candidates if each.probability > LEAST_PROBABILITY)
        told = (f"{c.fault} {c.probability:.2f} +/- {c.std:.2f}" for c in likely)
        yield from _wrapped("  Likeliest ", ", ".join(told))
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
    if now and now.wasteful and not any(alarm.waste for alarm in chiller.alarms):
        yield from _wrapped("  Waste     ", _wasting(now), "yellow")
    days = {"  Today     ": now and now.today, f"  {energy.RECENT_DAYS} days   ": recent}
    for head, day in days.items():
        if day and day.running_hours:
            yield from _period(head, day, tariff)
    if note := chiller.last_note:
        yield from _wrapped("  Last note ", f"{shown(note.entry.time)}: {note.entry.text}")
        yield from _wrapped(" " * 12, energy.tell_saving(note.saving) if note.saving else "")


def _wasting(now: Energy) -> str:
    cost = f", {energy.tell_rate(now.waste)}" if now.waste else ""
    return f"{now.present_percent:+.1f}%{cost}"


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
    for chiller in chillers:
        progress = "" if chiller.learning is None else f"\xa0{chiller.learning:.0%}"
        groups[chiller.status].append(chiller.id + progress)
    heads = {status: f"{len(groups[status]):>3} {status}" for status in LOOKS if groups[status]}
    width = max(map(len, heads.values())) + 2
    for status, head in heads.items():
        yield from _wrapped(head.ljust(width), ", ".join(groups[status]), LOOKS[status].colour)
    yield ""
    unwatched = [row.chiller for row, _ in pairs if row.unwatched]
    if unwatched:
        yield from _wrapped("UNWATCHED ", _few(unwatched, len(unwatched) <= _MOST_NAMES), "magenta")
    remarks = [f"{row.chiller}: {remark}" for row, _ in pairs for remark in row.remarks]
    yield from _capped("Notice   ", remarks, _MOST_ALARM_LINES, "cyan")
    recent = energy.summed([each.recent for each in chillers if each.recent])
    if recent and recent.kwh is not None:
        yield from _period(f"{energy.RECENT_DAYS} days  ", recent, tariff)
    wasteful = (f"{c.id}\xa0{_wasting(c.energy)}" for c in chillers if c.wasteful and c.energy)
    yield from _wrapped("Wasteful ", "; ".join(wasteful), "yellow")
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
        if (waste := alarm.waste) and waste.kwh_a_year > 0:
            what += f", {energy.tell_rate(waste)}"
        name = plain(f"{chiller.id} {chiller.name or ''}", _MOST_NAME)
        rows.append((name, alarm.alarm, what, _handling(alarm)))
    yield from aligned(rows)
