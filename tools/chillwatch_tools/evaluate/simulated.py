"""Simulated machines that training never draws, each learning its baseline by itself."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from chillwatch.core.diagnosis.coverage import coverage
from chillwatch.core.machine.description import Condenser
from chillwatch.core.records import Fault
from chillwatch.core.series import Floats
from chillwatch_tools.evaluate.outcome import (
    DAY,
    HOUR,
    Moment,
    Outcome,
    Replay,
    date,
    model_in,
    tally,
)
from chillwatch_tools.markdown import table
from chillwatch_tools.physics import Conditions, Plant, draw_plant
from chillwatch_tools.physics.chiller import CIRCUITS
from chillwatch_tools.physics.site import MIDSUMMER, time_stopped
from chillwatch_tools.training.runs import Run
from chillwatch_tools.workers import Workers

# Training draws from streams 0 and 1. The design was tuned with the first of these in view, and
# the second was not looked at until it was finished.
STREAMS = {"in view during development": 1043, "kept unseen": 2027}
_STREAM, _MACHINES_OF_A_KIND = 1043, 24
_CONSTANT_FLOW = 0.01  # of wander
_KINDS: dict[str, tuple[Condenser, int]] = {
    "Water-cooled": ("water", 1),
    "Water-cooled, two circuits": ("water", 2),
    "Air-cooled": ("air", 1),
    "Air-cooled, two circuits": ("air", 2),
}
_SEVERITY = 75
_FAULTS_EACH = 4
_SERVICE_DAYS = 0.25
_AT_A_SERVICE = {"refrigerant_overcharge", "excess_oil", "non_condensables"}


class _Story(NamedTuple):
    """Times are in days."""

    onset: float
    growth: float  # none for what comes in a step, across a stop
    watched: float
    fault: Fault
    circuit: int = 0


class Case(NamedTuple):
    outcome: Outcome
    onset: float
    circuit: str | None  # where the fault is, unless the circuits share it
    nameable: bool  # by the model's own account of these sensors

    @property
    def moments(self) -> list[Moment]:
        return [moment for moment in self.outcome.moments if moment.wall >= self.onset]

    @property
    def noticed(self) -> bool:
        return any(m.event.kind != "data" and m.event.state == "raised" for m in self.moments)

    @property
    def _blamed(self) -> set[tuple[str, str | None]]:
        told = (m.event for m in self.moments if m.event.state != "cleared")
        return {(event.fault, self.circuit and event.circuit) for event in told if event.fault}

    @property
    def named(self) -> bool:
        return self._blamed == {(self.outcome.condition, self.circuit)}

    @property
    def wrong(self) -> bool:
        """Excess power is told of the whole chiller, which is true of it but names no circuit."""
        return bool(
            self._blamed - {(self.outcome.condition, each) for each in (self.circuit, None)}
        )

    @property
    def still_alarmed(self) -> bool:
        last = {m.event.alarm: m.event for m in self.outcome.moments}
        return any(event.kind != "data" and event.state != "cleared" for event in last.values())


class Scored(NamedTuple):
    kind: str
    year: Outcome
    faults: list[Case]
    seasonal: Case
    known_flow: bool  # its chilled water's is metered or constant


def _log(plant: Plant, times: Floats, conditions: Conditions, story: _Story | None) -> Floats:
    faults = {}
    if story:
        since = (times - times[0]) / DAY - story.onset
        faults[story.fault] = _SEVERITY * np.clip(since / (story.growth or 1e-9), 0, 1)
        if not story.growth:
            running = conditions.running & (np.abs(since) > _SERVICE_DAYS / 2)
            stopped_for = time_stopped(times, running)
            conditions = replace(conditions, running=running, stopped_for=stopped_for)
    state = plant.state(conditions, faults, story.circuit if story else 0)
    return plant.instruments.read(times, state, np.random.default_rng(_STREAM))


def _stories(plant: Plant, random: np.random.Generator) -> list[_Story]:
    """By onset: first the fouling that creeps in as the season turns, then quicker faults."""
    onsets = np.sort(random.integers(45, 320, _FAULTS_EACH)).tolist()
    faults = [plant.faults[index] for index in random.permutation(len(plant.faults))]
    circuits = random.integers(plant.design.circuits, size=_FAULTS_EACH).tolist()
    sudden = _AT_A_SERVICE | ({"low_condenser_flow"} if plant.design.fans else set())  # a fan fails
    return [_Story(42, 150, 157, "condenser_fouling")] + [
        _Story(onset, 0 if fault in sudden else 30, 45, fault, circuit)
        for onset, fault, circuit in zip(onsets, faults, circuits, strict=False)
    ]


def score_machine(number: int, bundle: Path, stream: int = _STREAM) -> Scored:
    """A healthy year from a random date, and faults that each branch off it."""
    random = np.random.default_rng([0, stream, number])
    kind = list(_KINDS)[number % len(_KINDS)]
    condenser, circuits = _KINDS[kind]
    plant = draw_plant(random, condenser=condenser, circuits=circuits)
    machine, start = plant.machine, MIDSUMMER + int(random.integers(365)) * DAY
    times = np.arange(start, start + 365 * DAY, HOUR)
    conditions = plant.conditions(times, random)
    name = f"Machine {number} ({kind}; {machine.compressor}, {machine.expansion})"
    year = Run(name, "healthy", 0, "test", machine, times, _log(plant, times, conditions, None))
    healthy, cases = Replay(machine, bundle, None), []
    nameable = coverage(model_in(bundle), machine).diagnosable
    for story in _stories(plant, random):
        onset = start + story.onset * DAY
        healthy.play(year, onset - _SERVICE_DAYS * DAY)
        run = replace(year, condition=story.fault, values=_log(plant, times, conditions, story))
        outcome = healthy.fork().play(run, onset + story.watched * DAY)
        own = machine.circuits and story.fault not in plant.shared_faults
        circuit = CIRCUITS[story.circuit] if own else None
        cases.append(Case(outcome, onset, circuit, story.fault in nameable))
    pumping = plant.site.chilled_pumping
    constant = pumping.kind == "fixed" and pumping.wander < _CONSTANT_FLOW
    known_flow = constant or "chilled_water_flow" in machine.signals
    return Scored(kind, healthy.play(year), cases[1:], cases[0], known_flow)


def score(bundle: Path, stream: int, quick: bool, workers: Workers) -> list[Scored]:
    jobs = [(n, bundle, stream) for n in range(len(_KINDS) * (2 if quick else _MACHINES_OF_A_KIND))]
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
        "Months within 2%, flow known": tally(
            abs(month) <= 2 for each in machines if each.known_flow for month in each.year.months()
        ),
        "Faults noticed": tally(case.noticed for case in faults),
        "Nameable faults named": tally(case.named for case in faults if case.nameable),
        "Wrong name or circuit": tally(case.wrong for case in faults),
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
            yield from (moment.line() for moment in case.moments)
