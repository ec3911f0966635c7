"""The labelled runs that models are trained and scored on."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from chillwatch.core.baseline import Baseline
from chillwatch.core.errors import InputError, suggestion
from chillwatch.core.intake import Intake
from chillwatch.core.learning import fit_baseline
from chillwatch.core.machine import Machine
from chillwatch.core.records import FAULTS
from chillwatch.core.sample import Sample, samples_of
from chillwatch.core.window import Floats
from chillwatch_tools.logs import load_column_map, read_log
from chillwatch_tools.logs.table import read_table

CONDITIONS = ("healthy", *FAULTS)
ROLES = ("baseline", "test", "fault")
LEVELS = (1, 2, 3, 4)
SEVERITY_PER_LEVEL = 25


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    condition: str
    level: int
    role: str
    machine: Machine
    times: Floats
    values: Floats  # a column a sensor, NaN where missing

    def samples(self) -> Iterator[Sample]:
        return samples_of(self.machine.signals, self.times, self.values)

    @cached_property
    def steady(self) -> NDArray[np.bool_]:
        intake = Intake(self.machine)
        return np.array([intake.take(sample) == "steady" for sample in self.samples()])


def read_runs(runs_csv: Path, columns: Path) -> list[Run]:
    """Read a list with the columns file, condition, level and role, and every log that it names."""
    table = read_table(runs_csv, ["level"], ["file", "condition", "role"])
    entries = []
    for line, row in table.iterrows():
        condition, role = row["condition"].casefold(), row["role"].casefold()
        for word, known in ((condition, CONDITIONS), (role, ROLES)):
            if word not in known:
                raise InputError(f"{runs_csv}: line {line}: {word!r}{suggestion(word, known)}")
        if (role == "fault") != (condition != "healthy"):
            raise InputError(f"{runs_csv}: line {line}: a {condition} run cannot have role {role}")
        if role == "fault" and row["level"] not in LEVELS:
            raise InputError(f"{runs_csv}: line {line}: a fault's level is 1, 2, 3 or 4")
        path = runs_csv.parent / row["file"].replace("\\", "/")
        if not path.exists():
            raise InputError(f"{runs_csv}: line {line}: there is no file {path}")
        entries.append((path, condition, int(row["level"]) if role == "fault" else 0, role))
    for needed in ("baseline", "fault"):
        if not any(role == needed for *_, role in entries):
            raise InputError(f"{runs_csv}: no run has the role {needed}")
    column_map = load_column_map(columns)
    runs = []
    for path, condition, level, role in tqdm(entries, desc="reading runs", leave=False):
        log = read_log(path, column_map)
        for note in log.notes:
            tqdm.write(note, sys.stderr)
        runs.append(Run(path.stem, condition, level, role, log.machine, *log.arrays()))
    return runs


def baseline_of(runs: Sequence[Run]) -> Baseline:
    return fit_baseline(runs[0].machine, [run.samples() for run in runs if run.role == "baseline"])
