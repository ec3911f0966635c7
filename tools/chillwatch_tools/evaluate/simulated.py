"""Simulated machines that training never draws, each learning its baseline by itself."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from chillwatch.core.machine import Condenser
from chillwatch.core.records import Fault
from chillwatch_tools.evaluate.outcome import DAY, HOUR, Outcome, date, model_in, outcome_of, tally
from chillwatch_tools.evaluate.workers import Workers
from chillwatch_tools.markdown import table
from chillwatch_tools.network.runs import Run
from chillwatch_tools.physics import Plant, draw_plant
from chillwatch_tools.physics.chiller import CIRCUITS
from chillwatch_tools.physics.site import MIDSUMMER, time_stopped

_STREAM = 1043  # training draws its machines from stream 0
_KINDS: dict[str, tuple[Condenser, int]] = {
    "Water-cooled": ("water", 1),
    "Water-cooled, two circuits": ("water", 2),
    "Air-cooled": ("air", 1),
    "Air-cooled, two circuits": ("air", 2),
}
_SEVERITY = 75
_FAULTS_EACH = 3
_AT_A_SERVICE = {"refrigerant_overcharge", "excess_oil", "non_condensables"}


class _Story(NamedTuple):
    """Times are in days."""

    start: float  # after midsummer
    length: float
    fault: Fault | None = None
    onset: float = 0.0
    growth: float = 0.0  # none for what comes in a step, across a stop
    circuit: int = 0


class Case(NamedTuple):
    outcome: Outcome
    onset: float
    circuit: str | None  # where the fault is, unless the circuits share it
    nameable: bool  # by the model's own account of these sensors

    @property
    def noticed(self) -> bool:
        told = (m.event for m in self.outcome.moments if m.wall >= self.onset)
        return any(event.kind != "data" and event.state == "raised" for event in told)

    @property
    def named(self) -> bool:
        told = [m.event for m in self.outcome.moments if m.wall >= self.onset and m.event.fault]
        blamed = {(e.fault, self.circuit and e.circuit) for e in told if e.state != "cleared"}
        return blamed == {(self.outcome.condition, self.circuit)}

    @property
    def still_alarmed(self) -> bool:
        last = {m.event.alarm: m.event for m in self.outcome.moments}
        return any(event.kind != "data" and event.state != "cleared" for event in last.values())


class Scored(NamedTuple):
    kind: str
    year: Outcome
    faults: list[Case]
    seasonal: Case


def _case(
    plant: Plant, story: _Story, name: str, random: np.random.Generator, bundle: Path
) -> Case:
    start = MIDSUMMER + story.start * DAY
    times, onset = np.arange(start, start + story.length * DAY, HOUR), start + story.onset * DAY
    conditions = plant.conditions(times, random)
    if story.fault and not story.growth:
        running = conditions.running & ((times <= onset - 6 * HOUR) | (times > onset))
        conditions = replace(conditions, running=running, stopped_for=time_stopped(times, running))
    severity = _SEVERITY * np.clip((times - onset) / (story.growth * DAY or 1), 0, 1)
    state = plant.state(conditions, {story.fault: severity} if story.fault else {}, story.circuit)
    values = plant.instruments.read(times, state, random)
    run = Run(name, story.fault or "healthy", 0, "test", plant.machine, times, values)
    own = plant.machine.circuits and story.fault not in plant.shared_faults
    return Case(
        outcome_of(run, bundle, None),
        onset,
        CIRCUITS[story.circuit] if own else None,
        story.fault in model_in(bundle).coverage(plant.machine).diagnosable,
    )


def score_machine(number: int, bundle: Path) -> Scored:
    """A healthy year, some of its faults, and fouling that creeps in as the season turns."""
    random = np.random.default_rng([0, _STREAM, number])
    kind = list(_KINDS)[number % len(_KINDS)]
    condenser, circuits = _KINDS[kind]
    plant = draw_plant(random, condenser=condenser, circuits=circuits)
    stories = [_Story(random.uniform(0, 365) // 1, 365)]
    for index in random.permutation(len(plant.faults))[:_FAULTS_EACH]:
        fault, circuit = plant.faults[index], int(random.integers(circuits))
        growth = 0 if fault in _AT_A_SERVICE else 30
        stories.append(_Story(random.uniform(0, 365) // 1, 105, fault, 60, growth, circuit))
    stories.append(_Story(random.choice([0, 182]), 200, "condenser_fouling", 42, 150))
    machine = plant.machine
    name = f"Machine {number} ({kind}; {machine.compressor}, {machine.expansion})"
    year, *faults, seasonal = (_case(plant, story, name, random, bundle) for story in stories)
    return Scored(kind, year.outcome, faults, seasonal)


def score(bundle: Path, quick: bool, workers: Workers) -> list[Scored]:
    jobs = [(number, bundle) for number in range(8 if quick else 48)]
    return workers.map("simulated machines", score_machine, jobs)


def _row(label: str, machines: Sequence[Scored]) -> dict[str, str]:
    faults = [case for machine in machines for case in machine.faults]
    years = [machine.year for machine in machines]
    days = [day for year in years for day in year.days]
    assessed = sum(day.assessed_hours for day in days) / sum(day.running_hours for day in days)
    false = sum(len(year.raised("fault", "uncertainty")) for year in years)
    return {
        "Machines": f"{label}: {len(machines)}",
        "False alarms a year": f"{false / len(years):.2f}",
        "`data` alarms a year": f"{sum(len(y.raised('data')) for y in years) / len(years):.2f}",
        "Hours assessed": f"{assessed:.0%}",
        "Faults noticed": tally(case.noticed for case in faults),
        "Nameable faults named": tally(case.named for case in faults if case.nameable),
        "Wrong name": tally(case.outcome.wrong for case in faults),
        "Slow fouling not absorbed": tally(m.seasonal.still_alarmed for m in machines),
    }


def scores_table(machines: Sequence[Scored]) -> str:
    groups = {kind: [m for m in machines if m.kind == kind] for kind in _KINDS} | {"All": machines}
    rows = [_row(label, group) for label, group in groups.items()]
    return table(list(rows[0]), [list(row.values()) for row in rows])


def cases(machines: Sequence[Scored]) -> Iterator[str]:
    for machine in machines:
        yield f"{machine.year.name}; a healthy year"
        yield from (moment.line() for moment in machine.year.moments)
        for case in (*machine.faults, machine.seasonal):
            outcome, where = case.outcome, f" on {case.circuit}" if case.circuit else ""
            verdict = "named" if case.named else "NOT NAMED" if case.nameable else "not nameable"
            yield f"{outcome.name}; {outcome.condition}{where} from {date(case.onset)}; {verdict}"
            yield from (moment.line() for moment in outcome.moments)
