"""`chillwatch probe`: read each chiller once, and say what looks wrong in its register map."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from chillwatch.commands import _options
from chillwatch.views.table import aligned

if TYPE_CHECKING:
    from chillwatch.commission.fixes import Fix, Points, Read
    from chillwatch.sources.modbus.link import Link
    from chillwatch.sources.modbus.settings import Device

_ADVICE = {
    "no_connection": "Check the link's address or device, and that nothing else holds it"
    " (a running chillwatch, for one).",
    "timeout": "Check the unit number, tcp:// against rtu+tcp://, the baud rate, parity and wiring."
    " A slow device may need timeout, connect_pause or request_pause.",
    "bad_reply": "Check tcp:// against rtu+tcp://, the baud rate and parity, and for a second"
    " master on the line.",
}
_CONVERTER_ADVICE = "The converter answers and the chiller does not: check the unit and the wiring."


@click.command()
@click.argument("names", metavar="[CHILLER]...", nargs=-1)
@_options.chiller
@_options.config
def probe(names: tuple[str, ...], named: tuple[str, ...], config_path: Path) -> None:
    """Read once, show raw words beside values, and spot mistakes in the register map.

    Exits 1 if a chiller does not answer. Nothing is ever written to a chiller.
    """
    from chillwatch.config import load_config
    from chillwatch.model.bundle import load_bundle
    from chillwatch.naming import chiller_named
    from chillwatch.sources.modbus.link import UNHEARD, open_links
    from chillwatch.sources.modbus.settings import Device

    config = load_config(config_path)
    chillers = {chiller.id: chiller for chiller in config.chillers}
    chosen = {chiller_named(name, chillers) for name in names + named} or set(chillers)
    model = load_bundle(config.gateway.model)
    link_log = logging.getLogger("chillwatch.sources.modbus")
    click.get_current_context().call_on_close(partial(link_log.setLevel, link_log.level))
    link_log.setLevel(logging.ERROR)  # the report says it all
    silent = False
    machines = {feed.id: chillers[name].machine for name in chosen for feed in chillers[name].feeds}
    for link in open_links([feed for feed in config.feeds if isinstance(feed, Device)]):
        with closing(link):
            for chiller in (device for device in link.devices if device.id in machines):
                machine = machines[chiller.id]
                click.secho(f"{chiller.id}: {link.name}, unit {chiller.unit}", bold=True)
                readings = link.poll(chiller, time.monotonic())
                # A poll ends at an unanswered read, and the next one leaves that read until last.
                for _ in range(min(len(readings) - 1, 2)):
                    if UNHEARD.intersection(readings):
                        readings = link.poll(chiller, time.monotonic())
                if UNHEARD.issuperset(readings):
                    silent = True
                    click.echo(f"  No answer: {link.health().last_error}")
                    click.echo(f"  {_ADVICE.get(str(readings[0]), _CONVERTER_ADVICE)}")
                else:
                    read = _remembering(link, chiller, readings)
                    findings = _findings(chiller, machine.refrigerant, read)
                    click.echo("\n".join((*_table(chiller, read), "", *findings)))
                click.echo(f"\n{model.coverage(machine).describe()}\n")
    if silent:
        raise click.exceptions.Exit(1)


def _remembering(link: "Link", chiller: "Device", readings: list[float | str]) -> "Read":
    """Answer from the poll just made, and ask the chiller for anything else only once."""
    from chillwatch.sources.modbus.points import Table

    raw = link.raw(chiller)
    known: dict[tuple[Table, int, int], bytes | str] = {
        (*point.location(), point.width): raw[name] for name, point in chiller.points.items()
    }

    def read(table: Table, start: int, count: int) -> bytes | str:
        if (table, start, count) not in known:
            known[table, start, count] = link.read(chiller, table, start, count)
        return known[table, start, count]

    return read


def _shown(name: str, reading: float | str) -> str:
    from chillwatch.core.signals import SIGNALS

    return reading if isinstance(reading, str) else f"{reading:.5g} {SIGNALS[name].unit}".strip()


def _table(chiller: "Device", read: "Read") -> Iterator[str]:
    from chillwatch.commission.fixes import reading_of
    from chillwatch.core.signals import SIGNALS, conversion

    rows = [("signal", "wire address", "raw words", "value", "")]
    for name, point in chiller.points.items():
        table, address = point.location()
        data, reading = read(table, address, point.width), reading_of(name, point, read)
        words = data.hex(" ", 2).upper() if isinstance(data, bytes) else "-"
        shown, on_panel = _shown(name, reading), ""
        if isinstance(reading, float) and (point.unit or "") != SIGNALS[name].unit:
            gain, offset = conversion(name, point.unit)
            on_panel = f"{round((reading - offset) / gain, 4):.5g} {point.unit}"
        if point.unit == "A":  # stored as it comes
            shown, on_panel = on_panel or shown, ""
        rows.append((name, f"{table} {address}", words, shown, on_panel and f"({on_panel})"))
    return aligned(rows)


def _findings(chiller: "Device", refrigerant: str | None, read: "Read") -> Iterator[str]:
    from chillwatch.commission.fixes import Search

    points = chiller.points
    fixes, verdict = Search(read, refrigerant).fixes(points)
    mistake = None
    for fix in fixes:
        if fix.mistake != mistake:
            yield click.style(f"  Likely mistake: {fix.mistake}.", fg="yellow")
        yield from _changes(fix, points, read)
        if fix.rival:
            yield click.style(f"  Or, just as likely: {fix.rival.mistake}.", fg="yellow")
            yield from _changes(fix.rival, points, read)
        mistake, points = None if fix.rival else fix.mistake, fix.applied(points)
    for oddity in verdict.oddities:
        yield click.style(f"  Look into: {oddity.text}.", fg="yellow")
    if fixes:
        yield "  Compare with the chiller's own display, make the changes, and probe again."
    elif not verdict.oddities:
        yield "  The readings make sense together."
    if not verdict.running:
        yield "  The chiller does not seem to be running. More can be checked when it is."


def _changes(fix: "Fix", points: "Points", read: "Read") -> Iterator[str]:
    from chillwatch.commission.fixes import reading_of

    fixed = fix.applied(points)
    for name, keys in fix.changes.items():
        settings = ", ".join(f"{key} = {json.dumps(value)}" for key, value in keys.items())
        gives = _shown(name, reading_of(name, fixed[name], read))
        yield f"    {name}: set {settings}, which gives {gives}"
