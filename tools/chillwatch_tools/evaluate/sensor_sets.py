"""The laboratory's runs as each sensor set sees them."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from chillwatch.core.errors import InputError
from chillwatch_tools.evaluate import added
from chillwatch_tools.logs import ColumnMap, load_column_map, read_log
from chillwatch_tools.training.runs import Listed, Run, list_runs
from chillwatch_tools.workers import Workers

WATER = "water"
_WATER_SIGNALS = {
    added.CHILLED_IN, added.CHILLED_OUT, added.CONDENSER_IN, added.CONDENSER_OUT, "power"
}  # fmt: skip


def read_run(listed: Listed, columns: ColumnMap) -> Run:
    log = read_log(listed.path, columns)
    label = (listed.path.stem, listed.condition, listed.level, listed.role)
    return Run(*label, log.machine, *log.arrays())


def read_sets(runs: Path, paths: Sequence[Path], workers: Workers) -> dict[str, list[Run]]:
    """Each log is read once, with the signals of every map. `water` is cut from the first map."""
    maps = {path: load_column_map(path) for path in paths}
    union = dict(maps[paths[0]].signals)
    for path, columns in maps.items():
        for name, source in columns.signals.items():
            if union.setdefault(name, source) != source:
                raise InputError(f"{path}: signals.{name} differs from that of an earlier map")
    merged = msgspec.structs.replace(maps[paths[0]], signals=union)
    whole = workers.map("reading runs", read_run, [(listed, merged) for listed in list_runs(runs)])
    sets = {path.stem.removeprefix("columns-"): set(each.signals) for path, each in maps.items()}
    if set(maps[paths[0]].signals) > _WATER_SIGNALS:
        sets.setdefault(WATER, _WATER_SIGNALS)
    return {name: [run.with_only(signals) for run in whole] for name, signals in sets.items()}
