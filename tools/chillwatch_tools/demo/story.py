"""What the demo plays: a small simulated plant, or a user's log."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from chillwatch.core.alarms.actions import Note
from chillwatch.core.energy.savings import services
from chillwatch.core.energy.use import tell_rate
from chillwatch.core.records import Fault, Tariff
from chillwatch.store.reader import read_days, read_log
from chillwatch.store.requests import Request
from chillwatch.views.times import Calendar
from chillwatch_tools.simulate.scenario import DAY, Scenario
from chillwatch_tools.simulate.server import Recording

_DAYS, _CLEANING_DAY = 35, 24
_INTERVAL = 3600.0


@dataclass(frozen=True)
class Story:
    """The chillers are ch1 onwards, and have the same times."""

    told: str
    chillers: list[Recording]
    baselines: list[Path]  # none, to have them learned
    tariff: Tariff | None
    repair: tuple[float, Request] | None = None  # when a repair is noted, and the note

    def saving(self, state_dir: Path) -> str | None:
        """Across the operator's note, from the days that the gateway stored."""
        if self.repair is None:
            return None
        chiller = self.repair[1].chiller
        stored = read_log(state_dir, chiller), read_days(state_dir, chiller)
        saved = next(
            (each.saving for each in services(*stored, Calendar().date, self.tariff)), None
        )
        if saved is None or saved.kwh_a_year is None:
            return None
        return (
            f"{chiller}'s repair saved {saved.percent}% of its power "
            f"({saved.low} to {saved.high}%), or {tell_rate(saved, in_full=True)}."
        )


def users_log(path: Path, columns: Path, baseline: Path | None) -> Story:
    from chillwatch_tools.judge import open_log  # pandas is slow to import

    log = open_log(path, columns)
    told = f"Playing the {len(log):,} rows of {path.name}."
    return Story(told, [Recording.of(log)], [baseline] if baseline else [], log.tariff)


def small_plant(fault: Fault, folder: Path) -> Story:
    """Each baseline is fitted on the fortnight before the story, and kept in `folder`."""
    slow = Scenario(
        expansion="orifice",
        capacity_kw=2000,
        fault=fault,
        severity=90,
        onset=2 * DAY,
        ramp=18 * DAY,
        interval=_INTERVAL,
    )
    repaired = Scenario(
        condenser="air",
        circuits=2,
        capacity_kw=700,
        fault="condenser_fouling",
        circuit="B",
        onset=8 * DAY,
        ramp=9 * DAY,
        repair=_CLEANING_DAY * DAY,
        interval=_INTERVAL,
        seed=1,
    )
    healthy = Scenario(
        compressor="screw", sensors="panel", nightly_stop=DAY / 4, interval=_INTERVAL, seed=2
    )
    named = {"Main centrifugal": slow, "Rooftop screw": repaired, "Daytime screw": healthy}
    chillers, baselines = [], []
    for name, scenario in named.items():
        machine = replace(scenario.machine, name=name)
        chillers.append(Recording(scenario.signals, *scenario.arrays(_DAYS * DAY), machine))
        baselines.append(path := folder / f"{name}.json")
        path.write_bytes(scenario.baseline().encode())
    told = (
        f"A simulated plant runs for {_DAYS} days:\n"
        f"  ch1  a water-cooled centrifugal, on which {fault} slowly grows\n"
        f"  ch2  an air-cooled screw, with a coil that is cleaned after {_CLEANING_DAY} days\n"
        "  ch3  a water-cooled screw, which stops every night and stays healthy"
    )
    cleaning = repaired.start + _CLEANING_DAY * DAY
    note = Request("ch2", Note(note="Cleaned the coil of circuit B", time=cleaning))
    return Story(told, chillers, baselines, Tariff(0.18, "EUR"), (cleaning, note))
