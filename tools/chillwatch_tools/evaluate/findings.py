"""Score the findings: a kelvin's worth against the truth, and bad habits against good ones."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from chillwatch.core.audit.findings import findings_of, plant_findings
from chillwatch.core.audit.like_machines import TABLE
from chillwatch.core.audit.operation import Operation
from chillwatch.core.audit.plant import duty_of
from chillwatch_tools.evaluate import audited
from chillwatch_tools.evaluate.buildings import Building
from chillwatch_tools.evaluate.makers_curves import like_machines_row, makers_curves
from chillwatch_tools.markdown import table

FIRST_SEED = 10_000  # the limits were chosen on lower ones
_NEAR = 0.25
_HABITUAL = ("hunting", "staging", "low_delta_t", "readings")

Case = tuple[Operation, audited.Truths]


def _kelvin_rows(label: str, cases: Iterable[Case]) -> Iterator[list[str]]:
    counts = Counter[tuple[str, str]]()
    for run, truths in cases:
        told = {each.kind: each.percent_per_kelvin for each in findings_of(run)}
        for kind, truth in truths.items():
            worth = told.get(kind)  # type: ignore[call-overload]
            counts[kind, "all"] += 1
            counts[kind, "given"] += worth is not None
            counts[kind, "wrong"] += worth is not None and abs(worth / truth - 1) > _NEAR
    for kind in ("condenser_water", "chilled_water"):
        count, given, wrong = (counts[kind, each] for each in ("all", "given", "wrong"))
        shares = (f"{each} ({each / max(count, 1):.0%})" for each in (given, count - wrong))
        yield [label, f"`{kind}`", str(count), *shares]


def kelvin_table(seeds: range) -> str:
    every = makers_curves()
    usable = [each for each in every if each.condenser in ("water", "air")][
        :: max(300 // len(seeds), 1)
    ]
    cases = (audited.from_curves(each, seeds[0] + n) for n, each in enumerate(usable))
    rows = [
        *_kelvin_rows("The physical model", map(audited.physical, seeds)),
        *_kelvin_rows("copper-bem's curves", filter(None, cases)),
    ]
    return table(["Machines", "Finding", "Cases", "Given", "Within 25%, or withheld"], rows)


def kinds_found(runs: Sequence[Operation]) -> set[str]:
    together = plant_findings({f"ch{number}": duty_of(run) for number, run in enumerate(runs, 1)})
    return {each.kind for each in (*together, *findings_of(runs[0]))}


def habits_table(seeds: range) -> str:
    false = Counter(kind for seed in seeds for kind in kinds_found(audited.well_run(seed)))
    rows = [["Well run", f"`{kind}`", f"{false[kind]} of {len(seeds)}"] for kind in _HABITUAL]
    for habit, (kind, _) in audited.HABITS.items():
        found = [kind in kinds_found(audited.badly_run(habit, seed)) for seed in seeds[::8]]
        rows.append([habit, f"`{kind}`", f"{sum(found)} of {len(found)}"])
    return table(["Plant", "Finding", "Found"], rows)


def like_machines_table() -> str:
    rows = [
        [f"{condenser} {compressor or ''}", str(row), "yes" if row == shipped else "NO"]
        for (condenser, compressor), shipped in TABLE.items()
        for row in [like_machines_row(condenser, compressor)]
    ]
    return table(["Machines", "From the curves", "As shipped"], rows)


def of_building(building: Building) -> str:
    run = audited.operation(building.run.machine, building.run.times, building.run.values)
    return "\n".join(f"- `{each.kind}`: {each.message}" for each in findings_of(run))
