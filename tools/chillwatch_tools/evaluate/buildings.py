"""Real buildings' logs, and what is known of each."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import numpy as np

from chillwatch.core.errors import InputError
from chillwatch_tools.evaluate import added
from chillwatch_tools.evaluate.outcome import DAY, between
from chillwatch_tools.judge import open_log
from chillwatch_tools.training.runs import Run

_HEALTHY_DAYS = 16 * 7  # of a log that we know nothing about
_USUAL_DAYS, _FLOW_LOST = 14, 0.1


@dataclass(frozen=True, eq=False)
class Building:
    run: Run
    healthy_until: float  # Unix time
    steps: bool = False  # for good, soon after that
    bad_sensors: tuple[str, ...] = ()  # from the first day, so that an alarm on them is true
    description: dict[str, str] = field(default_factory=dict)
    flow_loss: tuple[float, float] | None = (
        None  # a true one: when it began, and a time it still stood
    )
    unseen_dates: bool = False  # its faults are added at dates that development did not look at

    def lost_flow(self, meter: str, start: float, end: float) -> bool:
        """Whether the meter read well under its first fortnight's, for most of that running."""
        if meter not in self.run.machine.signals:
            return False
        first, running = float(self.run.times[0]), added.running(self.run) > 0
        run = replace(self.run, times=self.run.times[running], values=self.run.values[running])
        usual, then = (
            added.column(between(run, *span), meter)
            for span in ((first, first + _USUAL_DAYS * DAY), (start, end))
        )
        return bool(len(then) and np.nanmedian(then) < (1 - _FLOW_LOST) * np.nanmedian(usual))

    def at_unseen_dates(self) -> "Building":
        run = replace(self.run, name=f"{self.run.name}, at dates kept unseen")
        return replace(self, run=run, unseen_dates=True)

    def described(self) -> "Building":
        """With what is known of the machine beyond its map."""
        machine = msgspec.structs.replace(self.run.machine, **self.description)
        run = replace(self.run, name=f"{self.run.name}, described", machine=machine)
        return replace(self, run=run, description={})


def _read(name: str, log: Path, columns: Path) -> Run:
    opened = open_log(log, columns)
    return Run(name, "healthy", 0, "test", opened.machine, *opened.arrays())


def _monash(log: Path) -> Building:
    return Building(
        _read("19XR", log, log.with_name("columns-19xr.toml")),
        datetime(2025, 7, 17, tzinfo=UTC).timestamp(),
        steps=True,
        # Stopped, both delta-Ts read about 2 K. Running, the evaporator approach is negative.
        bad_sensors=(
            "chilled_water_entering_temp",
            "chilled_water_leaving_temp",
            "condenser_water_entering_temp",
            "condenser_water_leaving_temp",
            "evaporator_saturation_temp",
        ),
        description={"compressor": "centrifugal", "expansion": "float", "refrigerant": "R-134a"},
    )


def _two_compressor(log: Path) -> Building:
    run = _read("Two-compressor", log, Path(__file__).with_name("columns-two-compressor.toml"))
    began, stood = (datetime(2012, *day, tzinfo=UTC).timestamp() for day in ((7, 13), (8, 28)))
    return Building(
        run,
        run.times[-1] + 1,
        bad_sensors=("condenser_water_leaving_temp",),
        flow_loss=(began, stood),
    )


KNOWN = {"19xr-clean.csv": _monash, "two-compressor.csv": _two_compressor}


def read_buildings(folder: Path | None, own: tuple[Path, Path] | None) -> list[Building]:
    """The known logs that `folder` holds, and a log of the user's with its map."""
    logs = [folder / name for name in KNOWN if (folder / name).exists()] if folder else []
    buildings = [KNOWN[log.name](log) for log in logs]
    if own and not any(own[0].samefile(log) for log in logs):
        run = _read(own[0].stem, *own)
        if run.machine.lacking:
            raise InputError(f"{own[1]}: judging needs {', '.join(run.machine.lacking)}")
        buildings.append(Building(run, min(run.times[0] + _HEALTHY_DAYS * DAY, run.times[-1] + 1)))
    return buildings
