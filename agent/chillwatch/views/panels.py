"""The charts of a history, each with its title and caption."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from chillwatch.core.alarms.messages import fault_label
from chillwatch.core.records import Day, Symptom
from chillwatch.views import energy
from chillwatch.views.bins import Floats
from chillwatch.views.charts import Chart, Plotter, around
from chillwatch.views.history import BAND_SPREADS, History, distance
from chillwatch.views.units import Units
from chillwatch.views.wording import DAY, capital, in_circuit, percent

_WORTH_A_CHART = 0.2  # a fault's highest probability
_DAILY_FROM_SECONDS = 10 * DAY  # a shorter period is drawn hour by hour
_LEAST_DAYS = 3  # energy is counted by the day, so fewer make no curve
_PERCENT = (0.0, 100.0)


@dataclass(frozen=True)
class Panel:
    title: str
    unit: str
    caption: str
    chart: Chart
    tag: str = ""


class Panels:
    def __init__(self, history: History, plotter: Plotter, units: Units) -> None:
        self._history, self._bins = history, history.bins
        self._chart, self._units = plotter.chart, units

    def _at(self, days: Sequence[Day], clock: str) -> Floats:
        wall = self._history.calendar.wall
        return np.array([wall(datetime.fromisoformat(f"{day.date}T{clock}")) for day in days])

    def power(self) -> Panel | None:
        """Actual against expected; with motor current alone, the excess in percent."""
        history, series = self._history, self._bins.series
        days = [day for day in history.period_days if day.assessed_hours]
        spells = [(each.time, each.assessment.energy) for each in history.judgements]
        if history.duration >= _DAILY_FROM_SECONDS:
            caption = "Each day's average while running"
            rows = [
                (time, kw, kw / (1 + day.excess_percent / 100))
                for time, day in zip(self._at(days, "12:00"), days, strict=True)
                if day.excess_percent is not None and (kw := _running_kw(day))
            ]
        else:
            caption = "While it was assessed"
            rows = [(t, e.kw, e.expected_kw) for t, e in spells if e and e.kw and e.expected_kw]
        if rows:
            times, *columns = zip(*rows, strict=True)
            actual, expected = (series(times, column) for column in columns)
            chart = self._chart(
                actual.times,
                {"expected": expected.mean, "actual": actual.mean},
                {"waste": (expected.mean, np.maximum(actual.mean, expected.mean))},
                around(actual.mean, expected.mean),
            )
            return Panel("Actual against expected power", "kW", caption, chart)
        if days := [day for day in days if day.excess_percent is not None]:
            excess = series(self._at(days, "12:00"), [day.excess_percent or 0 for day in days])
            reach = around(excess.mean, [-3, 3])
            chart = self._chart(excess.times, {"actual": excess.mean}, {}, reach, signed=True)
            return Panel("Excess power", "%", "From the motor current, day by day", chart)
        return None

    def cumulative(self) -> Panel | None:
        history = self._history
        days = [day for day in history.period_days if day.excess_kwh is not None]
        if len(days) < _LEAST_DAYS:
            return None
        times = np.concatenate([self._at(days[:1], "00:00"), self._at(days, "23:59")])
        amounts = [(day.excess_low, day.excess_kwh, day.excess_high) for day in days]
        sums = np.nancumsum(np.array([(0, 0, 0), *amounts], float), axis=0)
        kept = np.r_[np.flatnonzero(np.diff(times // self._bins.width)), len(times) - 1]
        low, excess, high = sums[kept].T
        chart = self._chart(
            times[kept],
            {"actual": excess},
            {"band": (low, high)},
            around(low, excess, high, [0]),
            signed=True,
            joined=True,
        )
        caption = "With its 90% interval. Below zero it used less than when healthy"
        if price := energy.tell_cost(round(float(excess[-1]), 2), history.tariff, signed=True):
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
        unit, gain, _ = self._units.of(last)
        times = np.array([time for time, _ in course])
        departures = np.array([each.measured - each.expected for _, each in course]) / gain
        bands = np.array([each.spread for _, each in course]) * BAND_SPREADS / gain
        line, band = self._bins.series(times, departures), self._bins.series(times, bands).mean
        # The band is very wide for the first hour of evidence, and may run off the chart.
        usual = 1.6 * float(np.median(band))
        areas = {"healthy-band": (-band, band)}
        if len(times) > len(band) + 1:
            areas["extremes"] = (line.least, line.most)
        outside = np.where(abs(line.mean) > band, line.mean, np.nan)
        chart = self._chart(
            line.times,
            {"departure": line.mean, "outside": outside},
            areas,
            around(line.least, line.most, [-usual, usual]),
            signed=True,
        )
        share, now = float(np.mean(abs(departures) > bands)), time == end and distance(last) > 1
        tag = f"{percent(share)} outside" if share else ""
        if now:
            tag = "high" if last.measured > last.expected else "low"
        caption = "Last {}, against {} expected".format(*self._units.compare(last))
        title = capital(in_circuit(last.label, last.circuit))
        panel = Panel(title, unit, caption if time == end else "No longer measured", chart, tag)
        return (now, distance(last) if now else share, distance(last)), panel

    def diagnosis(self) -> Iterator[Panel]:
        """Each fault that was ever likely, the uncertainty, and the severity."""
        judgements, series = self._history.judgements, self._bins.series
        if not judgements:
            return
        times = [each.time for each in judgements]
        courses: dict[str, Floats] = defaultdict(lambda: np.zeros((2, len(times))))
        for index, judgement in enumerate(judgements):
            for each in judgement.assessment.candidates:
                courses[each.fault][:, index] = each.probability, each.std
        for fault, (chance, doubt) in sorted(courses.items(), key=lambda pair: -pair[1][0].sum()):
            if chance.max() > _WORTH_A_CHART:
                mean, std = series(times, 100 * chance), series(times, 100 * doubt).mean
                band = {"band": (mean.mean - std, mean.mean + std)}
                chart = self._chart(mean.times, {"actual": mean.mean}, band, _PERCENT)
                caption = "Under an alarm, as that last told it"
                yield Panel(capital(fault_label(fault)), "% probable", caption, chart)
        graded = [(each.time, s) for each in judgements if (s := each.assessment.severity)]
        if graded:
            at, *columns = zip(*((t, s.low, s.mean, s.high) for t, s in graded), strict=True)
            low, mean, high = (series(at, column) for column in columns)
            band = {"band": (low.mean, high.mean)}
            chart = self._chart(mean.times, {"actual": mean.mean}, band, _PERCENT)
            yield Panel("Severity", "of 100", f"Strongest rule: {graded[-1][1].rule}", chart)
        mean = series(times, [100 * (each.assessment.uncertainty or 0) for each in judgements])
        chart = self._chart(mean.times, {"actual": mean.mean}, {}, _PERCENT)
        yield Panel("Uncertainty", "%", "High when neither health nor one fault fits well", chart)

    def usable(self) -> Chart | None:
        quality, signals = self._history.quality, max(len(self._history.machine.signals), 1)
        if not quality.reasons:
            return None
        refused = np.zeros(len(self._history.sample_times))
        refused[list(quality.refused)] = list(quality.refused.values())
        usable = self._bins.series(self._history.sample_times, 100 * (1 - refused / signals))
        area = {"band": (0 * usable.mean, usable.mean)}
        return self._chart(usable.times, {"actual": usable.mean}, area, _PERCENT)


def _running_kw(day: Day) -> float | None:
    """`kwh` includes standby, and `assessed_kwh` the starts: each errs only upwards."""
    if not (day.kwh and day.assessed_kwh and day.running_hours):
        return None
    return min(day.kwh / day.running_hours, day.assessed_kwh / day.assessed_hours)
