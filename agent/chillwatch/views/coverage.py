"""What a verdict rests on: what the sensors can name or only notice, and the baseline."""

from collections.abc import Iterable

from msgspec import structs

from chillwatch.core.alarms.messages import fault_label
from chillwatch.core.diagnosis.coverage import coverage as coverage_of
from chillwatch.core.machine.signals import in_circuit, signal_named
from chillwatch.views.history import History
from chillwatch.views.statuses import concern
from chillwatch.views.wording import capital, few, listed


def reach(history: History) -> dict[str, str]:
    """By heading. A sensor that has failed, or is not yet learned, counts as absent."""
    machine = history.machine
    if machine.lacking:
        return {"Needs": f"No fault can be diagnosed without {listed(machine.lacking)}."}
    absent = set(history.latest.unlearned if history.latest else ())
    for event in (episode.told for episode in history.episodes if episode.standing):
        if concern(event.kind, event.cause) == "data" and event.cause != "link":
            absent.update(in_circuit(event.circuit, name) for name in event.signals)
    working = tuple(name for name in machine.signals if name not in absent)
    coverage = coverage_of(history.model, structs.replace(machine, signals=working))
    best = coverage.best_sensor
    told = {
        "Can name": _faults(coverage.diagnosable) or "no fault",
        "Can only notice": _faults(coverage.noticed),
        "Cannot see": _faults(coverage.invisible),
        "May not tell apart": "; ".join(_faults(group) for group in coverage.alike),
        "Not watched now": few([signal_named(name).label for name in sorted(absent)]),
        "The sensor that would add most": signal_named(best).label if best else "",
    }
    return {heading: f"{capital(text)}." for heading, text in told.items() if text}


def foundation(history: History) -> list[str]:
    """Sentences on the baseline. Each circuit's part covers much the same as the first."""
    parts = list(history.baseline.parts.values()) if history.baseline else []
    return [f"{history.baseline_origin}.", *parts[0].describe()[:-1]] if parts else []


def _faults(faults: Iterable[str]) -> str:
    return listed([fault_label(fault) for fault in faults])
