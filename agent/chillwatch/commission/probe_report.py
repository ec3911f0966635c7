"""What `probe` prints about one chiller."""

import json
from collections.abc import Iterator, Mapping

import click

from chillwatch.commission.altitude import altitude_question
from chillwatch.commission.map_mistakes import Fix
from chillwatch.commission.map_search import MapSearch
from chillwatch.commission.survey import Line, Map, Survey
from chillwatch.config import Chiller
from chillwatch.core.machine.signals import Reading, conversion, signal_named
from chillwatch.sources.bacnet.settings import BacnetPoint
from chillwatch.sources.feeds import AnyFeed
from chillwatch.sources.modbus.points import Point
from chillwatch.sources.modbus.settings import Device
from chillwatch.sources.mqtt.settings import MqttPoint
from chillwatch.sources.scaling import ScaledPoint
from chillwatch.sources.source import Source
from chillwatch.views.table import aligned

_MODBUS_ADVICE = {
    "no_connection": "Check the link's address or device, and that nothing else holds it"
    " (a running chillwatch, for one).",
    "timeout": "Check the unit number, tcp:// against rtu+tcp://, the baud rate, parity and wiring."
    " A slow device may need timeout, connect_pause or request_pause.",
    "bad_reply": "Check tcp:// against rtu+tcp://, the baud rate and parity.",
    "second_master": "Stop the other master (a running chillwatch, for one), or read the chiller"
    " through a Modbus TCP gateway or the building system.",
}
_CONVERTER_ADVICE = "The converter answers and the chiller does not: check the unit and the wiring."
_BACNET_ADVICE = (
    "Check the address and port, the network and mac behind a router, and [bacnet] address."
    " `chillwatch discover` lists what answers."
)
_MQTT_ADVICE = (
    "Check the topic, and that the [mqtt] user may read it. For one that is seldom published,"
    " give a longer --wait."
)
_HEIGHTS = range(500, 3501, 500)  # metres


def report(chiller: Chiller, sources: Mapping[str, Source], survey: Survey) -> Iterator[str]:
    for feed in chiller.feeds:
        source, unheard = sources[feed.id], survey.taken[feed.id].unheard
        unit = f", unit {feed.unit}" if isinstance(feed, Device) else ""
        yield click.style(f"{chiller.id}: {source.name if unit else feed.link}{unit}", bold=True)
        trouble = survey.taken[feed.id].trouble
        if unheard:
            yield f"  No answer: {_printable(trouble or unheard)}"
            yield f"  {_advice(feed, unheard)}"
        else:
            yield from _table(feed, survey)
            if trouble:
                yield _warning(f"On this link: {_printable(trouble)}")
    if not all(taken.unheard for taken in survey.taken.values()):
        yield ""
        yield from _findings(survey)
    if question := altitude_question(survey.machine):
        yield _warning(f"Please {question}")


def _warning(text: str) -> str:
    return click.style(f"  {text}" + "." * (not text.endswith("?")), fg="yellow")


def _advice(feed: AnyFeed, reason: str) -> str:
    if isinstance(feed, Device):
        return _MODBUS_ADVICE.get(reason, _CONVERTER_ADVICE)
    return _MQTT_ADVICE if feed.link == "mqtt" else _BACNET_ADVICE


def _shown(signal: str, reading: Reading, unit: str | None) -> str:
    if isinstance(reading, str):
        return reading
    known = signal_named(signal)
    as_it_comes = known.quantity in ("current", "extra")
    return f"{reading:.5g} {(unit or '') if as_it_comes else known.unit}".strip()


def _place(point: Point | ScaledPoint) -> str:
    if isinstance(point, MqttPoint):
        return f"{point.topic} {point.path or ''}".strip()
    if isinstance(point, BacnetPoint):
        return point.object
    assert isinstance(point, Point)
    return "{} {}".format(*point.location())


def _raw(data: bytes | float | str) -> str:
    if isinstance(data, str):
        return "-"
    return data.hex(" ", 2).upper() if isinstance(data, bytes) else f"{data:.5g}"


def _table(feed: AnyFeed, survey: Survey) -> Iterator[str]:
    taken = survey.taken[feed.id]
    columns = ("wire address", "raw words") if isinstance(feed, Device) else ("point", "raw")
    rows = [("signal", *columns, "value", "")]
    for signal, point in taken.points.items():
        reading, remarks = survey.reading(Line(feed.id, signal), point), []
        gain, offset = conversion(signal, point.unit, survey.altitude)
        if isinstance(reading, float) and (gain, offset) != (1, 0):
            remarks.append(f"{round((reading - offset) / gain, 4):.5g} {point.unit}")
        if signal in taken.ages:
            remarks.append(f"{taken.ages[signal]:.0f} s old")
        shown, remark = _shown(signal, reading, point.unit), f"({', '.join(remarks)})"
        rows.append((signal, _place(point), _raw(taken.data(point)), shown, remark * bool(remarks)))
    return aligned([[_printable(cell) for cell in row] for row in rows])


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def _findings(survey: Survey) -> Iterator[str]:
    if altitude_question(survey.machine) and (height := _likely_height(survey)):
        survey = survey.at(height)
        yield _warning(
            "Likely mistake: no altitude, as the pressures fit only well above sea level"
        )
    points, mistake = survey.map, None
    fixes, found = MapSearch(survey).fixes()
    for fix in fixes:
        if fix.mistake != mistake:
            yield _warning(f"Likely mistake: {fix.mistake}")
        yield from _changes(fix, points, survey)
        if fix.rival:
            yield _warning(f"Or, just as likely: {fix.rival.mistake}")
            yield from _changes(fix.rival, points, survey)
        mistake, points = None if fix.rival else fix.mistake, fix.applied(points)
    for oddity in found.oddities:
        yield _warning(f"Look into: {oddity.text}")
    if fixes or survey.altitude != survey.machine.altitude:
        yield "  Compare with the chiller's own display, make the changes, and probe again."
    elif not found.oddities:
        yield "  The readings make sense together."
    if not found.running:
        yield "  The chiller does not seem to be running. More can be checked when it is."
    elif not found.power_checked and any(line.signal.endswith("power") for line in points):
        yield "  Nothing here checks the scale of power: give the capacity, or see the display."


def _likely_height(survey: Survey) -> float | None:
    """Without this, thin air would be blamed on the map."""
    return min((None, *_HEIGHTS), key=lambda h: MapSearch(survey.at(h)).examine(survey.map).weight)


def _changes(fix: Fix, points: Map, survey: Survey) -> Iterator[str]:
    fixed = fix.applied(points)
    for line, keys in fix.changes.items():
        settings = ", ".join(
            f"no {key}" if value is None else f"{key} = {json.dumps(value)}"
            for key, value in keys.items()
        )
        gives = _shown(line.signal, survey.reading(line, fixed[line]), fixed[line].unit)
        is_term = sum(other.signal == line.signal for other in points) > 1
        where = f" at {_place(points[line])}" * is_term
        yield f"    {line.signal}{_printable(where)}: set {settings}, which gives {gives}"
