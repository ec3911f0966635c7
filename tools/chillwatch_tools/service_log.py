"""Read a notes file: a table of date, action and text that stands in for a gateway's operator."""

import re
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo
from pathlib import Path

import click
import numpy as np
import pandas as pd

from chillwatch.cli import printable
from chillwatch.core.alarms import actions
from chillwatch.core.errors import InputError, suggestion
from chillwatch.core.records import FAULTS
from chillwatch.point_names import fold
from chillwatch.typed_times import duration, moment
from chillwatch_tools.judge import Dated
from chillwatch_tools.logs import Log
from chillwatch_tools.logs.column_map import TimeColumn
from chillwatch_tools.logs.dates import DateReader
from chillwatch_tools.logs.stamps import StampSplitter
from chillwatch_tools.logs.table import read_table

MAX_NOTES = 10_000
MAX_NOTE_CHARACTERS = 1000
_ACTIONS = ("note", "accept", "undo", "false", "confirmed", "maintenance", "relearn")
_YEAR_FIRST = "write it like 2027-03-31 or 2027-03-31 18:00"


def read_actions(path: Path | None, log: Log) -> list[Dated]:
    """Dates are on the log's clock. Rows past the log's end are left out, with a word."""
    if path is None:
        return []
    table = read_table(path, (), ("date", "action", "text"))
    if len(table) > MAX_NOTES:
        raise InputError(f"{path}: longer than the limit of {MAX_NOTES:,} rows")
    found, mistakes = [], []
    for (line, verb, text), start in zip(
        table[["action", "text"]].itertuples(), _moments(path, table["date"], log.zone), strict=True
    ):
        place, wall = f"{path}: line {line}", start.timestamp()
        try:
            action = _action(verb.casefold() or "note", text, wall, log)
        except InputError as error:
            mistakes.append(f"{place}: {error}")
            continue
        if isinstance(action, actions.MarkAlarm) and start.time() == time():
            # The alarm may have come at any hour of that day.
            day = log.between(wall, (start + timedelta(days=1)).timestamp())
            wall = day.ends[1] if len(day) else wall
        if wall <= log.ends[1]:
            found.append(Dated(wall, action, place))
        else:
            click.echo(printable(f"{place}: left out, as the log ends before it"), err=True)
    if mistakes:
        raise InputError("\n".join(mistakes[:20]))
    return found


def _moments(path: Path, cells: "pd.Series[str]", zone: tzinfo) -> list[datetime]:
    splitter, lines = StampSplitter(None), np.array(cells.index)
    indexes, seconds = splitter.split(cells.to_numpy(dtype=object), lines)
    written = list(splitter.dates)
    reader = DateReader(f"{path}: line", written, splitter.examples, TimeColumn(""), False, [])
    try:
        days = reader.read()
    except InputError as error:  # its advice is about column maps
        raise InputError(f"{str(error).rpartition('; ')[0]}; {_YEAR_FIRST}") from None
    moments = []
    for line, cell, index, second in zip(lines, cells, indexes, seconds, strict=True):
        day, east = (days[index], written[index].zone) if index >= 0 else (None, None)
        if day is None or (isinstance(east, int) and abs(east) >= 86_400):
            raise InputError(f"{path}: line {line}: {cell[:60]!r} is not a date; {_YEAR_FIRST}")
        own = timezone(timedelta(seconds=east)) if isinstance(east, int) else zone
        own = UTC if str(east).upper() in ("Z", "UTC") else own
        moments.append(datetime.combine(day, time(), own) + timedelta(seconds=second))
    return moments


def _action(verb: str, text: str, wall: float, log: Log) -> actions.Action:
    """The text starts with what the action is about, and a remark may follow a colon."""
    if len(text) > MAX_NOTE_CHARACTERS:
        raise InputError(f"the text is longer than the limit of {MAX_NOTE_CHARACTERS:,} characters")
    subject, *remarks = re.split(r"\s*:(?:\s+|$)", text, maxsplit=1)
    remark = "".join(remarks) or None
    match verb:
        case "note" if text:
            return actions.Note(note=text)
        case "note":
            raise InputError("a note needs a text")
        case "accept":
            signals, forced = re.subn(r"(?i)^(--)?force\s+|\s+(--)?force$", "", subject)
            return actions.Accept(_signals(signals, log), bool(forced), note=remark)
        case "undo":
            return actions.UndoAccept(_signals(subject, log), note=remark)
        case "false" | "confirmed":
            if subject in (*FAULTS, "uncertainty") or re.fullmatch(r"\S*[\d_:]\S*", subject):
                return actions.MarkAlarm(subject, verb, note=remark)
            return actions.MarkAlarm("", verb, note=text or None)
        case "maintenance":
            return actions.Maintain(_end(subject, wall, log.zone), note=remark)
        case "relearn":
            return actions.Relearn(subject == "force", note=remark if subject == "force" else text)
    raise InputError(f"unknown action {verb[:60]!r}{suggestion(verb, _ACTIONS)}")


def _signals(subject: str, log: Log) -> tuple[str, ...]:
    known = {fold(name): name for name in log.signals}
    names = subject.replace(",", " ").split() or [""]
    for name in names:
        if fold(name) not in known:
            raise InputError(
                "the text must start with signals of the log, as in 'oil_sump_temp: new sensor', "
                f"and {name!r} is none{suggestion(name, log.signals)}"
            )
    return tuple(known[fold(name)] for name in names)


def _end(subject: str, start: float, zone: tzinfo) -> float | None:
    if subject.casefold() == "end":
        return None
    if seconds := duration(subject):
        return start + seconds
    option = "maintenance takes a length such as 8h or 3d, 'end', or its last day"
    end = moment(subject.removeprefix("until "), option, whole_day=True, zone=zone)
    if end <= start:
        raise InputError(f"the maintenance ends, on {subject}, before it begins")
    return end
