"""The charts of a history, each with its title and caption."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
from markupsafe import escape

from chillwatch.core.alarms.messages import fault_label
from chillwatch.core.records import VERDICTS, Day, Symptom
from chillwatch.core.series import Floats
from chillwatch.views import energy
from chillwatch.views.charts import Chart, Plotter, around
from chillwatch.views.history import BAND_SPREADS, History, distance
from chillwatch.views.statuses import LOOKS
from chillwatch.views.units import Units
from chillwatch.views.wording import DAY, HOUR, capital, in_circuit, percent

_WORTH_A_CHART = 0.2  # a fault's highest probability
_DAILY_FROM_SECONDS = 10 * DAY  # a shorter period is drawn hour by hour
_LEAST_DAYS = 3  # energy is counted by the day, so fewer make no curve


class Panel(NamedTuple):
    title: str
    unit: str
    caption: str
    chart: Chart
    tag: str = ""


class Panels:
    def __init__(self, history: History, plotter: Plotter, units: Units) -> None:
        self._history, self._means, self._plotter = history, history.bins.means, plotter
        self._chart, self._titles, self._units = plotter.chart, plotter.titles, units
        # Verdicts lie lowest in the stack.
        seen = (name for name in LOOKS if history.seconds[name])
        self.statuses = sorted(seen, key=lambda name: name not in VERDICTS)

    def _at(self, days: Sequence[Day], clock: str) -> Floats:
        wall = self._history.calendar.wall
        return np.array([wall(datetime.fromisoformat(f"{day.date}T{clock}")) for day in days])

    def states(self) -> Iterator[Panel]:
        if not (names := self.statuses):
            return
        between, boxes = self._history.statuses.between, self._plotter.edges
        edges, labels = self._history.bins.edges, [LOOKS[name].label.lower() for name in names]
        hours = np.array([between(name, boxes) / HOUR for name in names])

        def tell(*own: float) -> str:
            return ", ".join(f"{a} {b:.1f} h" for a, b in zip(labels, own, strict=True) if b > 0.05)

        used = hours.sum(axis=0) > 0.05
        shares = {name: between(name, edges) / np.maximum(np.diff(edges), 1) for name in names}
        chart = self._plotter.stack(shares, self._titles(boxes[:-1][used], hours[:, used], tell))
        yield Panel("State", "% of the time", "", chart)

    def energy(self) -> Iterator[Panel]:
        """Actual against expected, and the excess so far; with motor current alone, in percent."""
        history = self._history
        days = [d for d in history.period_days if d.assessed_hours and d.excess_percent is not None]
        noons, caption = self._at(days, "12:00"), "While it was assessed"
        spells = ((each.time, each.assessment.energy) for each in history.judgements)
        rows = [(t, e.kw, e.expected_kw) for t, e in spells if e and e.kw and e.expected_kw]
        if history.duration >= _DAILY_FROM_SECONDS:
            caption = "Each day's average while running"
            rows = [
                (time, kw, kw / (1 + (day.excess_percent or 0) / 100))
                for time, day in zip(noons, days, strict=True)
                if (kw := _running_kw(day))
            ]
        if rows:
            raw = np.transpose(rows)
            times, actual, expected = self._means(*raw)
            chart = self._chart(
                times,
                {"expected": expected, "actual": actual},
                {"waste": (expected, np.maximum(actual, expected))},
                around(actual, expected),
                self._titles(raw[0], raw[1:], "{:,.0f} kW, against {:,.0f} kW expected".format),
            )
            yield Panel("Actual against expected power", "kW", caption, chart)
        elif percents := [day.excess_percent or 0 for day in days]:
            times, excess = self._means(noons, percents)
            titles = self._titles(noons, [percents], "{:+.1f}%".format)
            chart = self._chart(times, {"actual": excess}, {}, around(excess, [-3, 3]), titles)
            yield Panel("Excess power", "%", "From the motor current, day by day", chart)
        if len(days := [day for day in days if day.excess_kwh is not None]) >= _LEAST_DAYS:
            yield self._cumulative(days)

    def _cumulative(self, days: Sequence[Day]) -> Panel:
        times = np.concatenate([self._at(days[:1], "00:00"), self._at(days, "23:59")])
        amounts = [(day.excess_low, day.excess_kwh, day.excess_high) for day in days]
        low, excess, high = np.nancumsum(np.array([(0, 0, 0), *amounts], float), axis=0).T
        titles = self._titles(times[1:], [excess[1:]], "{:+,.0f} kWh so far".format)
        reach, band = around(low, excess, high, [0]), {"band": (low, high)}
        chart = self._chart(times, {"actual": excess}, band, reach, titles, joined=True)
        caption = "With its 90% interval. Below zero it used less than when healthy"
        if price := energy.tell_cost(float(excess[-1]), self._history.tariff, signed=True):
            caption = f"{price} in all. {caption}"
        return Panel("Cumulative excess energy", "kWh", caption, chart)

    def symptoms(self) -> list[Panel]:
        """Those outside their band now come first, then those that were, each by how far."""
        judgements = [each for each in self._history.judgements if each.symptoms]
        courses = defaultdict(list)
        for time, _, symptoms in judgements:
            for each in symptoms:
                courses[each.name, each.circuit].append((time, each))
        ranked = [self._symptom(course, judgements[-1].time) for course in courses.values()]
        return [panel for _, panel in sorted(ranked, key=lambda pair: pair[0], reverse=True)]

    def _symptom(
        self, course: Sequence[tuple[float, Symptom]], end: float
    ) -> tuple[tuple[bool, float, float], Panel]:
        time, last = course[-1]
        unit, gain, offset = self._units.of(last)
        raw = np.array([(at, each.measured, each.expected, each.spread) for at, each in course]).T
        departures, bands = (raw[1] - raw[2]) / gain, raw[3] * BAND_SPREADS / gain
        # Earlier releases widened it under an old alarm, until the fault seemed to lie inside.
        bands = np.minimum(bands, 1.5 * np.quantile(bands, 0.25))
        times, line, band = self._means(raw[0], departures, bands)
        amount = f"{{:.{self._units.digits(last)}f}} {escape(unit)}".rstrip()
        tell = f"{amount}, if healthy {amount}".format
        chart = self._chart(
            times,
            {"departure": line, "outside": np.where(abs(line) > band, line, np.nan)},
            {"healthy-band": (-band, band)},
            around(line, 1.3 * band, -1.3 * band),
            self._titles(raw[0], (raw[1:3] - offset) / gain, tell),
        )
        share, now = float(np.mean(abs(departures) > bands)), time == end and distance(last) > 1
        tag = f"outside {percent(share)} of the time" if share else ""
        if now:
            tag = "high" if last.measured > last.expected else "low"
        caption = "Last {}, against {} expected".format(*self._units.compare(last))
        title = capital(in_circuit(last.label, last.circuit))
        panel = Panel(title, unit, caption if time == end else "No longer measured", chart, tag)
        return (now, distance(last) if now else share, distance(last)), panel

    def diagnosis(self) -> Iterator[Panel]:
        """Each fault that was ever likely, the severity, and the uncertainty."""
        judged = [(each.time, each.assessment) for each in self._history.judgements]
        for fault in dict.fromkeys(c.fault for _, each in judged for c in each.candidates):
            rows = []
            for time, each in judged:
                own = ((c.probability, c.std) for c in each.candidates if c.fault == fault)
                chance, doubt = next(own, (0, 0))
                rows.append((time, 100 * chance, 100 * (chance - doubt), 100 * (chance + doubt)))
            if max(row[1] for row in rows) > 100 * _WORTH_A_CHART:
                caption = "Under an alarm, as that last told it"
                yield Panel(capital(fault_label(fault)), "% probable", caption, self._banded(rows))
        if graded := [(time, each.severity) for time, each in judged if each.severity]:
            chart = self._banded([(time, each.mean, each.low, each.high) for time, each in graded])
            yield Panel("Severity", "of 100", f"Strongest rule: {graded[-1][1].rule}", chart)
        if doubts := [(time, *[100 * (each.uncertainty or 0)] * 3) for time, each in judged]:
            caption = "High when neither health nor one fault fits well"
            yield Panel("Uncertainty", "%", caption, self._banded(doubts))

    def _banded(self, rows: Sequence[Sequence[float]]) -> Chart:
        """Each has a time, a value out of 100, and its band."""
        raw = np.transpose(rows)
        times, mean, low, high = self._means(*raw)
        titles = self._titles(raw[0], raw[1:2], "{:.0f} of 100".format)
        return self._chart(times, {"actual": mean}, {"band": (low, high)}, (0, 100), titles)


def _running_kw(day: Day) -> float | None:
    """`kwh` includes standby, and `assessed_kwh` the starts: each errs only upwards."""
    if not (day.kwh and day.assessed_kwh and day.running_hours):
        return None
    return min(day.kwh / day.running_hours, day.assessed_kwh / day.assessed_hours)
