"""Split time stamps into a date as written and a time of day, without judging the date.

Stamps that differ only in their digits share a shape. Each shape is matched once, and its digits
are then read for all rows together, which is several times quicker than `strptime`.
"""

import re
import time
import unicodedata
from calendar import month_name
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from chillwatch_tools.logs.sheet import Cells, Floats, Integers

DAY = 86_400
_MONTHS = {month_name[at].lower()[:n]: at for at in range(1, 13) for n in (3, 4, 9)}
_PART = r"0{1,2}(?:st|nd|rd|th)?|0{4}|[a-z]{3,9}"
_CLOCK = (
    r"(?P<hour>00?)(?:[:.](?P<minute>00)(?:[:.](?P<second>00)(?:[.,:](?P<fraction>0{1,9}))?)?"
    r"|(?= ?[ap]\.?m))(?: ?(?P<half>[ap])\.? ?m\b\.?)?"
)
_SHAPE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    rf"(?P<first>{_PART})[-/., ]+(?P<middle>{_PART})[-/., ]+(?P<last>{_PART})\.?"
    rf"(?:(?:t|_|,? +(?:at |- )?){_CLOCK}"
    r" *(?:(?:utc|gmt)?(?P<sign>[-+])(?P<zone_hour>00?):?(?P<zone_minute>00)?)?"
    r"(?: *[(\[]?(?P<zone>[a-z]{1,5}|[a-z]+/[a-z_/]+)[)\]]?)?)?",
    re.IGNORECASE | re.ASCII,
)
_CLOCK_ALONE = re.compile(r"0?0:00(?::00(?:[.,]0+)?)?(?: ?[ap]\.?m\.?)?(?: ?[a-z]{1,5})?", re.I)
_ZEROED = str.maketrans("123456789", "0" * 9)
_LONGEST_STAMP = 64
_SERIAL_1970, _SERIAL_2000, _SERIAL_2100 = 25_569, 36_526, 73_051  # spreadsheet day numbers


class WrittenDate(NamedTuple):
    parts: tuple[int, int, int]
    orders: tuple[str, ...]  # the readings, such as "dmy", that its spelling allows
    zone: int | str | None  # seconds east of UTC, or an abbreviation

    @property
    def is_year_first(self) -> bool:
        return self.parts[0] > 99

    @property
    def is_in_digits(self) -> bool:
        return {"dmy", "mdy"} <= set(self.orders)


def _shape(cell: str) -> str:
    return cell.strip().translate(_ZEROED)


def is_clock(cell: str) -> bool:
    return bool(_CLOCK_ALONE.fullmatch(_shape(cell)))


def is_bare_date(cell: str) -> bool:
    match = _match(_shape(cell))
    return bool(match and not match["hour"])


def looks_like_time(cell: str) -> bool:
    return is_clock(cell) or bool(_match(_shape(cell)))


def are_moments(cells: list[str]) -> bool:
    """Tell whether these are Unix times or a spreadsheet's day numbers."""
    return not np.isnan(_moments_from_numbers(cells)[0]).all()


def _match(shape: str) -> re.Match[str] | None:
    match = _SHAPE.fullmatch(shape) if len(shape) <= _LONGEST_STAMP else None
    return match if match and _orders(match) else None


def _orders(match: re.Match[str]) -> tuple[str, ...]:
    def fits(part: str, role: str) -> bool:
        if part[0] != "0":
            return role == "m" and part.lower() in _MONTHS
        return part in ("00", "0000") if role == "y" else part != "0000"

    parts = match.group("first", "middle", "last")
    return tuple(order for order in ("dmy", "mdy", "ymd") if all(map(fits, parts, order)))


class StampSplitter:
    """Collects a file's distinct dates; a row refers to its date by an index into `dates`."""

    def __init__(self, pattern: str | None) -> None:
        self.pattern = pattern
        self.dates: dict[WrittenDate, int] = {}
        self.examples: list[tuple[int, str]] = []  # each date's first line and stamp

    def split(self, cells: Cells, lines: Integers) -> tuple[Integers, Floats]:
        """Return each row's date index (-1 if unreadable) and seconds since midnight."""
        indexes, seconds = np.full(len(cells), -1), np.zeros(len(cells))
        joined = "\0".join(cells)
        if not joined.isascii():  # such as the narrow space that newer systems put before PM
            joined = unicodedata.normalize("NFKC", joined)
            cells = np.array(joined.split("\0"), dtype=object)
        codes, shapes = pd.factorize(np.array(joined.translate(_ZEROED).split("\0"), dtype=object))
        by_shape = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        others = np.zeros(len(cells), dtype=bool)
        for shape, rows in zip(shapes, by_shape, strict=True):
            if "0" not in shape or len(shape) > _LONGEST_STAMP:
                continue
            stamps = cells[rows]
            if shape != shape.strip():
                stamps = np.array([stamp.strip() for stamp in stamps], dtype=object)
            if match := _match(shape.strip()):
                indexes[rows], seconds[rows] = self._split_shape(match, stamps, lines[rows])
            elif self.pattern or re.fullmatch(r"0+([.,]0+)?(e\+?0+)?", shape.strip().lower()):
                others[rows] = True
        if others.any():
            stamps = np.array([stamp.strip() for stamp in cells[others]], dtype=object)
            indexes[others], seconds[others] = self._split_other(stamps, lines[others])
        return indexes, seconds

    def _split_shape(
        self, match: re.Match[str], stamps: Cells, lines: Integers
    ) -> tuple[Integers, Floats]:
        characters = stamps.astype(f"S{match.end()}").view(np.uint8).reshape(len(stamps), -1)

        def number(group: str) -> Integers:
            text = match[group] or ""
            value = np.full(len(stamps), _MONTHS.get(text.lower(), 0))
            for at in range(match.start(group), match.start(group) + text.count("0")):
                value = value * 10 + (characters[:, at] - ord("0"))
            return value

        hour, minute, second = number("hour"), number("minute"), number("second")
        valid = (minute < 60) & (second <= 60) & (hour * 3600 + minute * 60 + second <= DAY)
        if match["half"]:
            hour = np.where(hour > 12, hour, hour % 12 + 12 * (match["half"] in "pP"))
        fraction = number("fraction") / 10 ** len(match["fraction"] or "")
        parts = [number(group) for group in ("first", "middle", "last")]
        east = number("zone_hour") * 3600 + number("zone_minute") * 60
        keys = ((parts[0] * 100 + parts[1]) * 10_000 + parts[2]) * 1_000_000 + east
        _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
        orders, indexes = _orders(match), []
        for row in firsts:
            zone = int(match["sign"] + str(east[row])) if match["sign"] else match["zone"]
            first, middle, last = (int(part[row]) for part in parts)
            date = WrittenDate((first, middle, last), orders, zone)
            indexes.append(self._index(date, lines[row], stamps[row]))
        seconds = hour * 3600 + minute * 60 + second + fraction
        return np.where(valid, np.array(indexes)[inverse], -1), seconds

    def _split_other(self, stamps: Cells, lines: Integers) -> tuple[Integers, Floats]:
        """Read stamps by the map's format, or as Unix times or a spreadsheet's day numbers."""
        moments, zone = np.full(len(stamps), np.nan), None
        if self.pattern and self.pattern != "%s":
            parsed = pd.to_datetime(stamps, format=self.pattern, errors="coerce", utc=True)
            moments = (parsed - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy()
            zone = 0 if "%z" in self.pattern.lower() else None
        if np.isnan(moments).all():
            moments, zone = _moments_from_numbers(stamps)
        days, seconds = np.divmod(moments, DAY)
        distinct, firsts, inverse = np.unique(days, return_index=True, return_inverse=True)
        indexes = []
        for day, row in zip(distinct, firsts, strict=True):
            if not -1e5 < day < 1e5:
                indexes.append(-1)
                continue
            parts = np.datetime64(int(day), "D").item().timetuple()[:3]
            indexes.append(self._index(WrittenDate(parts, ("ymd",), zone), lines[row], stamps[row]))
        return np.array(indexes)[inverse], seconds

    def _index(self, date: WrittenDate, line: int, stamp: str) -> int:
        index = self.dates.setdefault(date, len(self.dates))
        if index == len(self.examples):
            self.examples.append((int(line), stamp))
        return index


def _moments_from_numbers(stamps: Iterable[str]) -> tuple[Floats, int | None]:
    numbers = pd.to_numeric([s.replace(",", ".") for s in stamps], errors="coerce").astype(float)
    # Ten digits in the 2030s could as well be a date and an hour, such as 2025030923.
    latest = time.time() + 3 * 365 * DAY
    for per_second in (1, 1000):
        is_unix = (numbers >= 9e8 * per_second) & (numbers <= latest * per_second)
        if is_unix.any():
            return np.where(is_unix, numbers / per_second, np.nan), 0
    is_serial = (numbers >= _SERIAL_2000) & (numbers < _SERIAL_2100)
    # Elapsed seconds pass through the same range, but in steps that would mean many days.
    if len(numbers) > 1 and np.median(np.abs(np.diff(numbers))) > 7:
        is_serial[:] = False
    return np.where(is_serial, np.round((numbers - _SERIAL_1970) * DAY), np.nan), None
