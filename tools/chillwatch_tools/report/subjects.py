"""The chillers of a report, each of which is worked out by itself, on a core of its own."""

import math
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

from msgspec import structs

from chillwatch.config import load_config
from chillwatch.core.errors import InputError
from chillwatch.model.bundle import load_bundle
from chillwatch.naming import chiller_named
from chillwatch.shipped import default_bundle
from chillwatch.store.reader import read_chillers, read_overview, unix_time
from chillwatch.store.schema import DATABASE_NAME
from chillwatch.typed_times import period
from chillwatch.views.history import REPORT_DETAIL, History
from chillwatch.views.page import Sheet, report, sheet, unpolled
from chillwatch.views.stored import stored_history
from chillwatch.views.units import Units

Dates = tuple[str | None, str | None]  # --from and --until, as they were typed


@dataclass(frozen=True)
class Logged:
    path: Path
    name: str | None
    columns: Path | None
    baseline: Path | None
    notes: Path | None
    price: float | None
    currency: str | None
    model: Path

    def history(self, dates: Dates) -> History:
        # Only a log needs pandas.
        from chillwatch_tools.judge import open_log
        from chillwatch_tools.report.replayed import replayed_history
        from chillwatch_tools.service_log import read_actions

        log = open_log(self.path, self.columns, self.price, self.currency)
        model, actions = load_bundle(self.model), read_actions(self.notes, log)
        return replayed_history(
            log, self.path, self.name, model, self.baseline, actions, period(*dates, log.zone)
        )


@dataclass(frozen=True)
class Stored:
    path: Path
    name: str
    model: Path
    live: bool = True  # whether to say how old its last news is by this computer's clock

    def history(self, dates: Dates) -> History | None:
        overview, state = read_overview(self.path), read_chillers(self.path)[self.name]
        since, until = period(*dates, months=True)
        if not self.live and state.assessment:
            until = min(until, math.floor(unix_time(state.assessment.time)) + 1)
        if self.path.is_file():  # a copy says nothing of whether its gateway runs
            overview = structs.replace(overview, running=True)
        model = load_bundle(self.model)
        return stored_history(self.path, overview, state, model, (since, until), REPORT_DETAIL)


def is_gateway(source: Path) -> bool:
    if source.is_dir():
        return (source / DATABASE_NAME).exists()
    with source.open("rb") as file:
        return source.suffix.lower() in (".toml", ".db") or file.read(15) == b"SQLite format 3"


def stored(
    sources: Sequence[Path], names: Sequence[str], model: Path, *, live: bool = True
) -> list[Stored]:
    """Those named, at whichever of the gateways; with no name, all that are in their configs."""
    known, configured = [], []
    for source in sources:
        place, bundle = source, model
        if source.suffix.lower() == ".toml":
            settings = load_config(source).gateway
            place, bundle = settings.state_dir, settings.model
        known += [Stored(place, name, bundle, live) for name in read_chillers(place)]
        configured += [Stored(place, c.id, bundle, live) for c in read_overview(place).chillers]
    wanted = {chiller_named(name, {each.name for each in known}) for name in names}
    return [each for each in known if each.name in wanted] if names else configured


def write_report(
    subjects: Sequence[Logged | Stored], out: Path, units: Units, dates: Dates = (None, None)
) -> list[Sheet]:
    """Returns the sheets, worst first."""
    cores = min(len(subjects), os.cpu_count() or 1)
    anchors = [f"c{number}-" * (len(subjects) > 1) for number in range(1, len(subjects) + 1)]
    work = _sheet, subjects, anchors, repeat(units), repeat(dates)
    if cores > 1:
        with ProcessPoolExecutor(cores) as pool:
            sheets = list(pool.map(*work))
    else:
        sheets = list(map(*work))
    if not any(each.html for each in sheets):
        names = ", ".join(each.line.standing.chiller for each in sheets)
        raise InputError(f"{subjects[0].path}: holds no samples of {names} in that period")
    sheets.sort(key=lambda each: each.line.standing.place)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(report(sheets, units), encoding="utf-8", errors="replace")
    return sheets


def write_plant_page(gateway: Path, out: Path) -> None:
    """Of a gateway that ran on a clock of its own, as things stood when it ended."""
    write_report(stored([gateway], (), default_bundle(), live=False), out, Units())


def _sheet(subject: Logged | Stored, anchor: str, units: Units, dates: Dates) -> Sheet:
    history = subject.history(dates)
    return sheet(history, units, anchor) if history else unpolled(subject.name or "")
