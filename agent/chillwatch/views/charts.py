"""Series as SVG paths, x from 0 to WIDTH and y from 0 to HEIGHT. The page stretches both."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from markupsafe import Markup, escape
from numpy.typing import ArrayLike

from chillwatch.core.series import Floats
from chillwatch.views.bins import Bins
from chillwatch.views.times import Calendar
from chillwatch.views.wording import DAY, HOUR

WIDTH, HEIGHT = 2000, 200
Tick = tuple[float, str]  # percent along the axis, and the label
Pair = tuple[Floats, Floats]  # lower and upper

_MOST_HOURS, _MOST_DAYS = 50, 1500  # with a title each; beyond them it is a day, or a week
_MOST_TICKS = 7
_BRIDGED = 1 / 30  # of the period: a month's lines run on through its nightly stops
_HEIGHTS = [f" {height}" for height in range(HEIGHT + 1)]
_CLOCK_STEPS = (300, 900, 1800, *(n * HOUR for n in (1, 2, 3, 6, 12, 24, 48, 96, 168, 336)))


class Chart(NamedTuple):
    ticks: list[Tick]
    paths: dict[str, str]  # by style, the lowest layer first
    titles: Markup = Markup()  # a box over each day or hour, whose title has its values


def levels(low: float, high: float, most: int) -> list[float]:
    """Round numbers from low to high."""
    rough = (high - low) / most
    decade = 10.0 ** math.floor(math.log10(rough))
    step = next(decade * each for each in (1, 2, 5, 10) if decade * each >= rough)
    return [round(n * step, 6) for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


class Plotter:
    def __init__(self, bins: Bins, calendar: Calendar, link: Callable[[str, str], str]) -> None:
        """`link` gives the address of a period, from its first and last dates."""
        self._bins, self._calendar = bins, calendar
        hourly = bins.span <= _MOST_HOURS * HOUR
        face = calendar.moment(bins.start).replace(minute=0, second=0, microsecond=0)
        face, length = face if hourly else face.replace(hour=0), 1 / 24 if hourly else 1
        length *= 7 if bins.span > _MOST_DAYS * DAY else 1
        faces = [face + timedelta(n * length) for n in range(int(bins.span / DAY / length) + 3)]
        self.edges = np.array([calendar.wall(each) for each in faces])
        x, self._boxes = self._x(self.edges), []
        for face, edge, left, right in zip(faces, self.edges.tolist(), x, x[1:], strict=False):
            last = face + timedelta(max(length - 1, 0))
            href = escape(link(face.date().isoformat(), last.date().isoformat()))
            self._boxes.append(
                f'<a href="{href}"><rect x="{left}" width="{right - left}" height="{HEIGHT}">'
                f"<title>{calendar.when(edge, clock=hourly)}: "
            )

    def titles(self, times: ArrayLike, columns: ArrayLike, tell: Callable[..., str]) -> Markup:
        """`tell` words a day's or an hour's mean of each column, and returns safe text."""
        box = (np.searchsorted(self.edges, times, "right") - 1).clip(0, len(self._boxes) - 1)
        used, places, counts = np.unique(box, return_inverse=True, return_counts=True)
        means = np.array([np.bincount(places, each) / counts for each in np.asarray(columns)])
        pairs = zip(used.tolist(), means.T.tolist(), strict=True)
        return Markup(
            "".join(f"{self._boxes[n]}{tell(*row)}</title></rect></a>" for n, row in pairs)
        )

    def percent(self, time: float) -> float:
        return round((time - self._bins.start) / self._bins.span * 100, 2)

    def _x(self, times: Floats) -> list[int]:
        across = ((times - self._bins.start) / self._bins.span).clip(0, 1)
        return list((across * WIDTH).round().astype(int).tolist())

    def time_ticks(self) -> list[Tick]:
        ticks = ((self.percent(time), label) for time, label in self._marks())
        return [(place, label) for place, label in ticks if 0 <= place <= 97]

    def _marks(self) -> Iterator[tuple[float, str]]:
        start, span, calendar = self._bins.start, self._bins.span, self._calendar
        if calendar.elapsed:
            hours = levels(start / HOUR, (start + span) / HOUR, _MOST_TICKS)
            yield from ((hour * HOUR, f"{hour:g} h") for hour in hours)
            return
        midnight = calendar.moment(start).replace(hour=0, minute=0, second=0, microsecond=0)
        if step := next((each for each in _CLOCK_STEPS if span / each <= _MOST_TICKS), None):
            for count in range(math.ceil((span + DAY) / step) + 1):
                face = midnight + timedelta(seconds=count * step)
                on_the_clock = face.hour or face.minute
                yield calendar.wall(face), f"{face:%H:%M}" if on_the_clock else _day(face)
            return
        least = span / (30.4 * DAY) / _MOST_TICKS
        months = next((n for n in (1, 2, 3, 6) if n >= least), 12 * math.ceil(least / 12))
        first, last = midnight.year * 12, (calendar.moment(start + span).year + 1) * 12
        for count in range(first, last, months):
            face = midnight.replace(count // 12, count % 12 + 1, 1)
            yield calendar.wall(face), f"{face:%b %Y}" if span > 400 * DAY else _day(face)

    def chart(
        self,
        times: Floats,
        lines: Mapping[str, Floats],
        areas: Mapping[str, Pair],
        reach: tuple[float, float],
        titles: Markup,
        *,
        joined: bool = False,
    ) -> Chart:
        """A line breaks at NaN and, unless `joined`, where there was nothing to draw."""
        low, high = reach[0], max(reach[1], reach[0] + 1e-3)
        x, gaps = list(map(str, self._x(times))), np.diff(times)
        usual = min(float(np.median(gaps)), DAY) if len(gaps) else 0.0
        longest = (
            math.inf
            if joined
            else max(2.5 * self._bins.width, 2.5 * usual, self._bins.span * _BRIDGED)
        )
        runs = list(pairwise([0, *(np.flatnonzero(gaps > longest) + 1).tolist(), len(x)]))

        def points(values: Floats) -> list[str]:
            heights = np.nan_to_num(((high - values) / (high - low)).clip(0, 1) * HEIGHT, nan=-1)
            pairs = zip(x, heights.round().astype(int).tolist(), strict=True)
            return [across + _HEIGHTS[down] if down >= 0 else "" for across, down in pairs]

        paths = {}
        for style, (lower, upper) in areas.items():
            bottom, top = points(lower), points(upper)
            shapes = (" ".join(top[a:b] + bottom[a:b][::-1]) for a, b in runs)
            paths[style] = "".join(f"M{shape}Z" for shape in shapes)
        for style, values in lines.items():
            drawn = points(values)
            pieces = (each for a, b in runs for shown, each in groupby(drawn[a:b], bool) if shown)
            paths[style] = "".join(f"M{' '.join(piece)}h.1" for piece in pieces)
        marks = next(each for most in (3, 4, 5, 10) if len(each := levels(low, high, most)) > 1)
        ticks = [
            (round((high - level) / (high - low) * 100, 1), _level(level, low < 0 < high))
            for level in marks
        ]
        return Chart(ticks, {style: path for style, path in paths.items() if path}, titles)

    def stack(self, shares: Mapping[str, Floats], titles: Markup) -> Chart:
        """Each one's share of each bin, stacked from the bottom."""
        x = self._x(self._bins.edges)
        paths, below = {}, [HEIGHT] * (len(x) - 1)
        for name, filled in zip(shares, np.cumsum(list(shares.values()), axis=0), strict=True):
            above = list(map(round, (HEIGHT * (1 - filled.clip(0, 1))).tolist()))
            paths[f"state {name}"] = _boxes(zip(x[:-1], x[1:], below, above, strict=True))
            below = above
        return Chart([(0, "100"), (100, "0")], paths, titles)


def around(*values: Floats | list[float]) -> tuple[float, float]:
    """An axis that holds them all."""
    every = np.concatenate(values)
    margin = 0.06 * float(np.ptp(every))
    return float(every.min()) - margin, float(every.max()) + margin


def _day(face: datetime) -> str:
    return f"{face.day} {face:%b}"


def _level(level: float, signed: bool) -> str:
    size, suffix = next(
        each for each in ((1e6, "M"), (1e3, "k"), (1, "")) if abs(level) >= each[0] or not each[1]
    )
    text = f"{level / size:{'+' if signed else ''}g}{suffix}"
    return text if level else "0"


def _boxes(boxes: Iterable[tuple[int, int, int, int]]) -> str:
    """From left, right, bottom and top. Neighbours of one height become one box."""
    merged: list[list[int]] = []
    for left, right, *heights in boxes:
        if merged and left <= merged[-1][1] and heights == merged[-1][2:]:
            merged[-1][1] = max(right, merged[-1][1])
        elif heights[0] != heights[1]:
            merged.append([left, right, *heights])
    return "".join(f"M{a} {low}V{high}H{b}V{low}Z" for a, b, low, high in merged)
