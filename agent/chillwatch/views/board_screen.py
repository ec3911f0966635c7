"""The board as lines of text, and those lines kept up to date on a terminal."""

import curses
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from chillwatch.core.energy.use import tell_rate
from chillwatch.core.errors import InputError
from chillwatch.publish.listener import Listener
from chillwatch.views.board import Board, GatewayRow
from chillwatch.views.standing import Standing
from chillwatch.views.statuses import LOOKS
from chillwatch.views.wording import lasting, plain

REDRAW_SECONDS = 1.0
_KEY_SECONDS = 0.1


class Line(NamedTuple):
    text: str
    colour: str | None = None
    bold: bool = False


def _age(seconds: float | None) -> str:
    if seconds is None or seconds < -5:
        return "?" if seconds is None else "future"
    return lasting(seconds) if seconds >= 120 else f"{max(seconds, 0):.0f} s"


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Without its empty columns."""
    columns = [each for each in zip(heading, *rows, strict=True) if any(each[1:]) or not rows]
    # One long name must not push every other row off the screen.
    widths = [min(max(map(len, column)), 36) for column in columns]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*columns, strict=True)]


def _chiller_cells(row: Standing) -> Sequence[str]:
    told = [*row.news, *row.remarks]
    told += (f"circuit {name} {status}" for name, status in row.circuits.items())
    severity = "{} ({}-{})".format(*row.severity) if row.severity else ""
    waste = tell_rate(row) if row.kwh_a_year else ""
    place = f"{row.gateway}/{row.chiller}"
    return place, row.name or "", row.state, _age(row.age), severity, waste, "; ".join(told)


def _chiller_lines(rows: Sequence[Standing]) -> list[Line]:
    names = ("CHILLER", "NAME", "STATE", "AGE", "SEVERITY", "WASTE", "WHY")
    heading, *texts = _table(names, list(map(_chiller_cells, rows)))
    return [Line(heading, bold=True)] + [
        Line(text, LOOKS[row.worst].colour, row.unattended)
        for text, row in zip(texts, rows, strict=True)
    ]


def _gateway_lines(rows: Sequence[GatewayRow]) -> list[Line]:
    cells = [
        (
            row.gateway,
            row.link if row.link == "online" else row.link.upper(),
            _age(row.age),
            "" if row.backlog is None else f"{row.backlog:,}",
            row.version,
            "; ".join(row.problems),
        )
        for row in rows
    ]
    heading, *texts = _table(("GATEWAY", "STATE", "AGE", "BACKLOG", "VERSION", "PROBLEMS"), cells)
    return [Line(heading, bold=True)] + [
        Line(text, "magenta" if row.link != "online" else "yellow" if row.problems else None)
        for text, row in zip(texts, rows, strict=True)
    ]


def sections(board: Board, broker: str, trouble: str | None = None) -> list[list[Line]]:
    """A summary, then chillers, gateways and any recent alarm events, each under its heading."""
    chillers, gateways = board.chillers(deaf=bool(trouble)), board.gateways(deaf=bool(trouble))
    online = sum(row.link == "online" for row in gateways)
    counts = Counter(row.state.lower() for row in chillers)
    summary = [
        Line(f"{broker}: {online} of {len(gateways)} gateways online", bold=True),
        Line("Chillers: " + ("; ".join(f"{n} {name}" for name, n in counts.items()) or "none")),
    ]
    if trouble:
        summary = [Line(f"NO CONNECTION to {broker}: {plain(trouble, 200)}", "red", True)]
    if board.ignored:
        summary.append(Line(f"Unreadable or excess messages ignored: {board.ignored:,}", "yellow"))
    if not gateways:
        nothing = f"No gateway has published here, or we may not read {board.prefix}/#."
        return [[*summary, Line(nothing)]]
    parts = [summary, _chiller_lines(chillers), _gateway_lines(gateways)]
    if board.events:
        parts.append([Line("RECENT ALARM EVENTS (UTC)", bold=True), *map(Line, board.events)])
    return parts


def joined(parts: Sequence[Sequence[Line]]) -> list[Line]:
    return [line for part in parts for line in (Line(""), *part)][1:]


def fitted(parts: list[list[Line]], height: int) -> list[Line]:
    """Shorten the longest sections from their ends, where the least worrying rows are."""
    most = height
    while most > 3 and sum(min(len(part), most) + 1 for part in parts) - 1 > height:
        most -= 1
    return joined(
        [
            part
            if len(part) <= most
            else [*part[: most - 1], Line(f"+{len(part) - most + 1} more")]
            for part in parts
        ]
    )


def show_live(board: Board, listener: Listener) -> None:
    """Until `q` or Ctrl-C."""
    try:
        with suppress(KeyboardInterrupt):
            curses.wrapper(_run, board, listener)
    except curses.error as error:
        raise InputError(f"cannot draw on this terminal ({error}); use --once") from None


def _run(window: curses.window, board: Board, listener: Listener) -> None:
    window.nodelay(True)
    styles: dict[str | None, int] = {}
    with suppress(curses.error):  # a serial console may have no colour
        curses.use_default_colors()
        for number, name in enumerate({look.colour for look in LOOKS.values() if look.colour}, 1):
            curses.init_pair(number, getattr(curses, f"COLOR_{name.upper()}"), -1)
            styles[name] = curses.color_pair(number)
        curses.curs_set(0)
    everything, top, redraw_at = False, 0, 0.0
    while (key := window.getch()) != ord("q"):
        if key == -1 and time.monotonic() < redraw_at:
            listener.listen(_KEY_SECONDS)
            continue
        height, width = window.getmaxyx()
        room, parts = height - 1, sections(board, listener.broker, listener.trouble)
        moves = {curses.KEY_UP: -1, curses.KEY_DOWN: 1, curses.KEY_PPAGE: -room}
        move = (moves | {curses.KEY_NPAGE: room}).get(key, 0)
        everything = bool(move) or everything != (key == ord("a"))
        lines = joined(parts) if everything else fitted(parts, room)
        top = max(min(top + move, len(lines) - room), 0) if everything else 0
        keys = f"q quit   a {'overview' if everything else 'all rows'}   arrows scroll"
        window.erase()
        shown = [
            *enumerate(lines[top : top + room]),
            (room, Line(f"{time.strftime('%X')}   {keys}")),
        ]
        for row, line in shown:
            style = styles.get(line.colour, 0) | (curses.A_BOLD if line.bold else 0)
            with suppress(curses.error):  # the last cell, or a window that has just shrunk
                window.addnstr(row, 0, line.text, width, style)
        redraw_at = time.monotonic() + REDRAW_SECONDS
