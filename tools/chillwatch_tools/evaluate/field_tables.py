"""What the trials on buildings' logs come to."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from math import inf
from statistics import median

import numpy as np

from chillwatch.core.diagnosis.coverage import METERS
from chillwatch.core.energy.days import total
from chillwatch.core.energy.savings import services
from chillwatch.core.records import Day, Entry
from chillwatch_tools.evaluate import added
from chillwatch_tools.evaluate.camber import CamberVerdict
from chillwatch_tools.evaluate.outcome import DAY, HOUR, date, grouped, tally
from chillwatch_tools.evaluate.trials import Result, Trial
from chillwatch_tools.markdown import table

_CHARGE_AND_OIL = {"refrigerant_leak", "refrigerant_overcharge", "non_condensables", "excess_oil"}

Rival = Mapping[Trial, CamberVerdict]


def sections(results: Sequence[Result], camber: Rival) -> Iterator[tuple[str, str]]:
    unedited = [r for r in results if not r.trial.change]
    unaided = [r for r in unedited if not r.trial.period]
    fitted = [r for r in unedited if r.trial.period]
    drifts = [r for r in results if r.trial.change and r.trial.change.sensor]
    power = [r for r in results if r.trial.change == added.MORE_POWER]
    faults = [r for r in results if r.trial.change in (*added.SLOW_FAULTS, *added.FLOW_LOSSES)]
    slow = [r for r in results if r.trial.change in added.SLOW_FAULTS] + drifts
    for title, rows in {
        "Unedited logs, learned unaided": [_unaided(result) for result in unaided],
        "A true loss of metered flow": [
            _true_loss(r) for r in unaided if r.trial.building.flow_loss
        ],
        "Unedited logs, with baselines of 2 to 8 weeks": [
            _baselines(group, camber) for group in _by_log(fitted)
        ],
        "Added faults (semi-synthetic)": [
            _faults(group, camber)
            for same in grouped(faults, lambda result: result.trial.change)
            for group in _by_log(same)
        ],
        "The slow faults and the drifting sensors in all": [
            _in_all(group) for group in grouped(slow, lambda r: r.trial.building.unseen_dates)
        ],
        "One drifting sensor (semi-synthetic)": [_drifts(group) for group in _by_log(drifts)],
        "10% more power (semi-synthetic)": [_power(group) for group in _by_log(power)],
        "Excess energy in unedited months": [
            row for r in unaided for lost in (False, True) if (row := _months(r, lost))
        ],
        "Savings across a note on each healthy date": [_idle_notes(r) for r in unaided],
    }.items():
        if rows:
            yield title, table(list(rows[0]), [list(row.values()) for row in rows])


def _by_log(results: Iterable[Result]) -> list[list[Result]]:
    return grouped(results, lambda result: result.trial.building)


def _log(results: Sequence[Result]) -> dict[str, str]:
    return {"Log": results[0].trial.building.run.name}


def _days(days: Sequence[float]) -> str:
    """The median, and the worst."""
    cells = ("never" if each == inf else f"{each:.1f}" for each in (median(days), max(days)))
    return "{} ({})".format(*cells)


def _rate(results: Sequence[Result]) -> str:
    hours = sum(day.running_hours for result in results for day in result.outcome.days)
    return f"{1000 * sum(len(r.alarms) for r in results) / hours:.2f}" if hours else "-"


def later_days(result: Result) -> list[Day]:
    """After the day of the first verdict."""
    days = result.outcome.days
    return days[next((n for n, day in enumerate(days) if day.assessed_hours), len(days)) + 1 :]


def _unaided(result: Result) -> dict[str, str]:
    later = later_days(result)
    hours = sum(day.running_hours for day in later)
    return _log([result]) | {
        "Days to learn": str(len(result.outcome.days) - len(later)),
        "Later running hours": f"{hours:,.0f}",
        "Assessed": f"{sum(day.assessed_hours for day in later) / hours:.0%}" if hours else "-",
        "Alarms": str(len(result.alarms)),
        "Of those, on a metered loss of flow": str(
            sum(map(result.is_true_flow_loss, result.alarms))
        ),
        "In 1,000 running hours": _rate([result]),
        "Faults named": ", ".join(sorted(result.faults)) or "none",
    }


def _true_loss(result: Result) -> dict[str, str]:
    began, stood = result.trial.building.flow_loss or (0, 0)
    moments = [
        m for m in result.outcome.moments if m.event.kind != "data" and began <= m.wall < stood
    ]
    named = [each for each in moments if each.event.fault in METERS]
    days = ((each[0].wall - began) / DAY if each else inf for each in (moments, named))
    return _log([result]) | {
        "Began": date(began),
        "Days to notice, and to name": ", ".join(
            "never" if each == inf else f"{each:.1f}" for each in days
        ),
        f"Cleared before {date(stood)}, while still low": str(
            sum(m.event.state == "cleared" for m in named)
        ),
    }


def _in_all(results: Sequence[Result]) -> dict[str, str]:
    faults = [r for r in results if r.trial.change in added.SLOW_FAULTS]
    worn = [
        [r.days_to_notice for r in faults if r.trial.change == each]
        for each in added.SLOW_FAULTS[:2]
    ]
    return {
        "Start dates": "kept unseen" if results[0].trial.building.unseen_dates else "in view",
        "Slow faults named": tally(r.days_to_name < inf for r in faults),
        "Wrongly": tally(r.wrong for r in faults),
        "Days to notice fouling; low charge (worst)": "; ".join(map(_days, filter(None, worn))),
        "Drifting sensors named as a fault": tally(
            r.faults for r in results if r.trial.change not in added.SLOW_FAULTS
        ),
    }


def _baselines(results: Sequence[Result], camber: Rival) -> dict[str, str]:
    rival = [camber[r.trial].days < inf for r in results if r.trial in camber]
    return _log(results) | {
        "Any alarm": tally(r.alarms for r in results),
        "Most alarms": str(max(len(r.alarms) for r in results)),
        "Refrigerant or oil fault named": tally(r.faults & _CHARGE_AND_OIL for r in results),
        "Any fault named": tally(r.faults for r in results),
        "Alarms in 1,000 running hours": _rate(results),
        "CAMBER: any alarm": tally(rival) if rival else "-",
    }


def _faults(results: Sequence[Result], camber: Rival) -> dict[str, str]:
    change = results[0].trial.change
    assert change
    rival = [camber[r.trial] for r in results if r.trial in camber]
    return (
        {"Fault": change.name}
        | _log(results)
        | {
            "Named": tally(r.days_to_name < inf for r in results),
            "Wrong name": tally(r.wrong for r in results),
            "Most alarms": str(max(len(r.alarms) for r in results)),
            "Days to notice (worst)": _days([r.days_to_notice for r in results]),
            "Days to name (worst)": _days([r.days_to_name for r in results]),
            "CAMBER: days to notice": _days([each.days for each in rival]) if rival else "-",
            "CAMBER: alarms without it too": tally(r.anyway for r in rival) if rival else "-",
        }
    )


def blames_the_sensor(result: Result, which: int) -> bool:
    """Whether the first or the last news puts the drifting sensor first."""
    news, change = result.news, result.trial.change
    return bool(change and news and news[which].event.signals[:1] == (change.sensor,))


def _drifts(results: Sequence[Result]) -> dict[str, str]:
    return _log(results) | {
        "A fault is named": tally(r.faults for r in results),
        "Noticed": tally(r.news for r in results),
        "Right sensor first, when raised": tally(blames_the_sensor(r, 0) for r in results),
        "Right sensor first, in the end": tally(blames_the_sensor(r, -1) for r in results),
    }


def share_counted(result: Result) -> float:
    """The excess that is reported from the onset on, over the energy that was added."""
    trial = result.trial
    edited = trial.edited()
    more = (
        added.column(edited, "power")
        - added.column(trial.building.run, "power")[: len(edited.times)]
    )
    kwh = np.nansum(more) * np.median(np.diff(edited.times)) / HOUR
    days = (day for day in result.outcome.days if day.date >= date(trial.onset))
    return float(sum(day.excess_kwh or 0 for day in days) / kwh)


def _power(results: Sequence[Result]) -> dict[str, str]:
    shares = [share_counted(result) for result in results]
    return _log(results) | {
        "Named": tally(r.days_to_name < inf for r in results),
        "Wrong name": tally(r.wrong for r in results),
        "Days until told (worst)": _days([r.days_to_notice for r in results]),
        "Share counted": f"{min(shares):.0%} to {max(shares):.0%}",
    }


def monthly_totals(result: Result) -> dict[str, Day]:
    end = date(result.trial.building.healthy_until)
    days = [day for day in result.outcome.days if day.date <= end]
    months = {month: total(list(own)) for month, own in groupby(days, lambda day: day.date[:7])}
    return {month: day for month, day in months.items() if day.excess_percent is not None}


def _holds_zero(month: Day) -> bool:
    return (month.excess_low or 0) <= 0 <= (month.excess_high or 0)


def _months(result: Result, lost: bool) -> dict[str, str]:
    """Less condenser water truly costs power, so the months that have `lost` it stand apart."""
    months = []
    for month, day in monthly_totals(result).items():
        start, end = (np.datetime64(month) + np.arange(2)).astype("M8[s]").astype(float)
        if result.trial.building.lost_flow("condenser_water_flow", start, end) == lost:
            months.append(day)
    if not months:
        return {}
    percents = [month.excess_percent or 0 for month in months]
    near = [abs(percent) <= 3 for percent in percents]
    return _log([result]) | {
        "Condenser flow": "metered low" if lost else "usual",
        "Excess": f"{min(percents):+.1f} to {max(percents):+.1f}%",
        "Within 3%": tally(near),
        "Interval holds zero": tally(map(_holds_zero, months)),
        "Either": tally(map(any, zip(near, map(_holds_zero, months), strict=True))),
    }


def _idle_notes(result: Result) -> dict[str, str]:
    """Nothing was done, so an interval that leaves out zero is wrong."""
    end = date(result.trial.building.healthy_until)
    days, savings = [day for day in result.outcome.days if day.date <= end], []
    for day in days:
        note = Entry(chiller="", time=day.date, kind="note", text="")
        savings += [each.saving for each in services([note], days, str, None)]
    ends = [(s.low, s.high) for s in savings if s.low is not None and s.high is not None]
    return _log([result]) | {
        "A figure is stated": f"{len(ends)} of {len(savings)}",
        "It shows a change": tally(low > 0 or high < 0 for low, high in ends),
    }


def cases(results: Iterable[Result]) -> Iterator[str]:
    for result in results:
        yield str(result.trial)
        if result.trial.change == added.MORE_POWER:
            yield f"  {share_counted(result):.0%} counted"
        yield from (
            moment.line() for moment in result.outcome.moments if moment.wall >= result.trial.onset
        )
        if not (result.trial.change or result.trial.period):
            for month, day in monthly_totals(result).items():
                hours = f"{day.assessed_hours:.0f} of {day.running_hours:.0f} hours assessed"
                yield f"  {month}  excess {day.excess_percent:+.1f}%, {hours}"
