"""The protocol's scores. Each figure is that of the worst seed."""

from collections.abc import Callable, Iterator, Sequence
from statistics import median

from chillwatch_tools.evaluate import added
from chillwatch_tools.evaluate.outcome import Outcome, tally
from chillwatch_tools.evaluate.protocol import FAINT, HELD_OUT, Scores
from chillwatch_tools.markdown import table

_FLOW_FAULTS = {change.fault for change in added.FLOW_LOSSES}
_Test = Callable[[Outcome], object]


def _row(seeds: Sequence[Sequence[Outcome]]) -> dict[str, str]:
    def worst(pick: Callable[..., list[bool]], among: _Test, test: _Test) -> str:
        flags = ([bool(test(o)) for o in outcomes if among(o)] for outcomes in seeds)
        return tally(pick(flags, key=sum))

    def faulty(outcome: Outcome) -> bool:
        return outcome.level > 0

    def flow(outcome: Outcome) -> bool:
        return outcome.condition in _FLOW_FAULTS

    named = [[o.hours for o in outcomes if o.named] for outcomes in seeds]
    return {
        "False alarms": worst(max, lambda o: not faulty(o), lambda o: o.alarmed),
        "`data` alarms when healthy": worst(
            max, lambda o: not faulty(o), lambda o: o.raised("data")
        ),
        "Noticed": worst(min, faulty, lambda o: o.alarmed),
        "Listed": worst(min, faulty, lambda o: o.listed),
        "Named": worst(min, faulty, lambda o: o.named),
        "Wrong fault named": worst(max, faulty, lambda o: o.wrong),
        "Flow runs named": worst(min, flow, lambda o: o.named),
        "Others named as a flow fault": worst(
            max, lambda o: faulty(o) and not flow(o), lambda o: o.faults & _FLOW_FAULTS
        ),
        "Median hours to the name": f"{max(map(median, named)):.1f}" if all(named) else "-",
    }


def scores_table(scores: Scores) -> str:
    columns = {
        sensors if setting == HELD_OUT else f"{sensors}, {setting}": _row(
            scores.by_seed(setting, sensors)
        )
        for setting, sensors, _ in scores.outcomes
        if setting != FAINT
    }
    labels = next(iter(columns.values()))
    rows = ([label, *(column[label] for column in columns.values())] for label in labels)
    text = table([f"Worst of {len(scores.seeds)} seeds", *columns], rows)
    faint = [[o.alarmed for o in seed] for seed in scores.by_seed(FAINT, next(iter(scores.sets)))]
    if all(faint):
        text += f"\n\n{added.FAINT.name} (semi-synthetic): {tally(min(faint, key=sum))} noticed."
    return text


def misses_table(scores: Scores) -> str:
    """The runs behind the imperfect cells."""
    rows = []
    for (setting, sensors, seed), outcomes in scores.outcomes.items():
        told = [f"{outcome.name} ({how})" for outcome in outcomes if (how := _miss(outcome))]
        if setting != FAINT:
            rows.append([setting, sensors, str(seed), ", ".join(told) or "none"])
    return table(["Setting", "Sensors", "Seed", "Not named"], sorted(rows))


def _miss(outcome: Outcome) -> str:
    if not outcome.level:
        return "false alarm" * outcome.alarmed
    if outcome.named:
        return ""
    if outcome.wrong:
        return " and ".join(sorted(outcome.faults - {outcome.condition}))
    return "listed" if outcome.listed else "noticed" if outcome.alarmed else "missed"


def cases(scores: Scores) -> Iterator[str]:
    for (setting, sensors, seed), outcomes in scores.outcomes.items():
        for outcome in outcomes:
            yield f"{outcome.name}; {setting}; {sensors} sensors; seed {seed}"
            yield from (moment.line() for moment in outcome.moments)
