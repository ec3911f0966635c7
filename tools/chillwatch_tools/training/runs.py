"""The labelled runs that models are trained and scored on."""

import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from chillwatch.core.baseline.from_logs import fit_baseline
from chillwatch.core.baseline.stored import Baseline
from chillwatch.core.errors import InputError, suggestion
from chillwatch.core.intake.features import scopes_of
from chillwatch.core.intake.intake import Intake, IntakeMemory
from chillwatch.core.machine.description import Machine
from chillwatch.core.records import FAULTS
from chillwatch.core.rows import BLOCK_ROWS, Rows
from chillwatch.core.series import Floats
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
    chiller: str = ""

    def blocks(self) -> Iterator[Rows]:
        rows = Rows.logged(self.times, self.values)
        return (rows.part(start, start + BLOCK_ROWS) for start in range(0, len(rows), BLOCK_ROWS))

    @cached_property
    def steady(self) -> NDArray[np.bool_]:
        intake = Intake(self.machine, scopes_of(self.machine), IntakeMemory())
        return intake.take(Rows.logged(self.times, self.values), {}).scopes[0].steady

    def without_rows(self) -> "Run":
        return replace(self, times=self.times[:0].copy(), values=self.values[:0].copy())

    def with_only(self, signals: Collection[str]) -> "Run":
        kept = [name for name in self.machine.signals if name in signals]
        units = tuple(pair for pair in self.machine.units if pair[0] in signals)
        machine = msgspec.structs.replace(self.machine, signals=tuple(kept), units=units)
        columns = [self.machine.signals.index(name) for name in kept]
        return replace(self, machine=machine, values=self.values[:, columns])


class Listed(NamedTuple):
    path: Path
    condition: str
    level: int
    role: str
    chiller: str = ""
    columns: Path | None = None


def list_runs(runs_csv: Path) -> list[Listed]:
    """From the columns file, condition, level and role, and optionally chiller and columns."""
    table = read_table(runs_csv, ["level"], ["file", "condition", "role"])
    for optional in ("chiller", "columns"):
        table[optional] = ""
        with suppress(InputError):
            table[optional] = read_table(runs_csv, ["level"], ["file", optional])[optional]
    listed = []
    for line, row in table.iterrows():
        condition, role = row["condition"].casefold(), row["role"].casefold()
        for word, known in ((condition, CONDITIONS), (role, ROLES)):
            if word not in known:
                raise InputError(f"{runs_csv}: line {line}: {word!r}{suggestion(word, known)}")
        if (role == "fault") != (condition != "healthy"):
            raise InputError(
                f"{runs_csv}: line {line}: a run of {condition} cannot have role {role}"
            )
        if role == "fault" and row["level"] not in LEVELS:
            raise InputError(f"{runs_csv}: line {line}: a fault's level is 1, 2, 3 or 4")
        path, columns = (runs_csv.parent / row[k].replace("\\", "/") for k in ("file", "columns"))
        for named in (path, columns):
            if not named.exists():
                raise InputError(f"{runs_csv}: line {line}: there is no file {named}")
        level = int(row["level"]) if role == "fault" else 0
        own_map = columns if row["columns"] else None
        listed.append(Listed(path, condition, level, role, row["chiller"], own_map))
    for chiller in dict.fromkeys(each.chiller for each in listed) or [""]:
        for needed in ("baseline", "fault"):
            if not any((each.role, each.chiller) == (needed, chiller) for each in listed):
                whose = f" of {chiller}" * bool(chiller)
                raise InputError(f"{runs_csv}: no run{whose} has the role {needed}")
    return listed


def read_runs(runs_csv: Path, columns: Path | None) -> list[Run]:
    """Every log that a list names. Logs from `chillwatch export` need no map."""
    runs = []
    for each in tqdm(list_runs(runs_csv), desc="reading runs", leave=False):
        own_map = each.columns or columns
        log = read_log(each.path, load_column_map(own_map) if own_map else None)
        for note in log.notes:
            tqdm.write(note, sys.stderr)
        label = each.path.stem, each.condition, each.level, each.role
        runs.append(Run(*label, log.machine, *log.arrays(), each.chiller))
    return runs


def baseline_of(runs: Sequence[Run]) -> Baseline:
    return fit_baseline(runs[0].machine, [run.blocks() for run in runs if run.role == "baseline"])
