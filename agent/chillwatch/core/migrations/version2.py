"""The baseline and the monitor state of version 2, which held zones, spells and episodes."""

from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from chillwatch.core.alarms.life_cycle import MARK_SECONDS, Alarm, Marked
from chillwatch.core.alarms.messages import Detail
from chillwatch.core.alarms.problems import Problem
from chillwatch.core.alarms.state import FORMAT, Saved
from chillwatch.core.baseline import stored
from chillwatch.core.baseline.fitting import fit_surfaces
from chillwatch.core.baseline.following import Progress
from chillwatch.core.baseline.reach import REACH
from chillwatch.core.diagnosis.coverage import SHOWN_BY
from chillwatch.core.diagnosis.evidence import Gathered
from chillwatch.core.intake.features import AXES, INDEX, NAMES, STEPS
from chillwatch.core.intake.quality import Holds
from chillwatch.core.intake.running import DOUBTS
from chillwatch.core.machine.scope import Basis, Readings
from chillwatch.core.series import DAY, HOUR, Floats
from chillwatch.core.table import Table

_SPELL = ("seconds", *AXES, *NAMES)
_PROMINENT = 0.4  # of the largest symptom
_UNKNOWN_DISTANCE = 10.0  # a plain change, until it is measured again


class Zone(Struct, frozen=True, kw_only=True):
    hours: Annotated[float, msgspec.Meta(ge=0, le=1e7)]
    axes: dict[str, tuple[float, float, float]]
    terms: tuple[str, ...]
    leverage: tuple[tuple[float, ...], ...]
    curves: dict[str, tuple[float, ...]]
    spells: Table  # a sample of what it was fitted on


class Part(Struct, frozen=True, kw_only=True):
    basis: Basis
    zones: Annotated[tuple[Zone, ...], msgspec.Meta(min_length=1, max_length=40)]
    spread: dict[str, float]
    standstill: dict[str, stored.Offset] = {}


class Baseline(Struct, frozen=True, kw_only=True):
    format: int = 2
    lineage: str = ""
    conventions: dict[str, str] = {}
    parts: Annotated[dict[str, Part], msgspec.Meta(min_length=1)]


def baseline(old: Baseline) -> stored.Baseline:
    """The filters are started on the spells that each zone kept."""
    parts = {name: _part(name, part) for name, part in old.parts.items()}
    return stored.Baseline(lineage=old.lineage, conventions=old.conventions, parts=parts)


def _part(scope: str, old: Part) -> stored.Part:
    samples = [zone.spells.rows(_SPELL) for zone in old.zones]
    if not all(map(len, samples)):
        raise ValueError("a zone lacks its spells")
    for zone, rows in zip(old.zones, samples, strict=True):
        rows[:, 0] = zone.hours * HOUR / len(rows)
    slots, names = _slots(np.vstack(samples)), [name for name in NAMES if name in old.spread]
    names += ["power"] * (not scope and old.basis.load in ("power", "motor_current"))
    ends = {axis: [z.axes[axis] for z in old.zones if axis in z.axes] for axis in REACH}
    return stored.Part(
        basis=old.basis,
        hours=sum(zone.hours for zone in old.zones),
        spans={
            axis: (min(map(min, each)), max(map(max, each))) for axis, each in ends.items() if each
        },
        surfaces=tuple(fit_surfaces(slots, names, old.basis)),
        standstill=old.standstill,
    )


def _slots(spells: Floats) -> Readings:
    slots = Readings(dict(zip(_SPELL, spells.T, strict=True)), len(spells))
    slots["hours"] = slots.pop("seconds") / HOUR
    slots["day"], slots["power"] = (
        (np.cumsum(slots["hours"]) - slots["hours"]) // 24,
        100 * slots["load"],
    )
    return slots


def state(old: dict[str, Any]) -> Saved:
    """Its windows of evidence are left behind. The averages fill within an hour of running."""
    saved = msgspec.convert(old | {"format": FORMAT}, Saved)
    for name, watch in old["watches"].items():
        saved.watches[name].unwatched.reasons.pop("unfit", None)
        saved.watches[name].problems.problems = _problems(watch["episodes"])
        saved.gathered[name] = Gathered(_progress(watch))
        if any(each.dismissed for each in saved.watches[name].problems.problems):
            _mark(saved, name or None)
    frozen, doubted = (old["data"].get(key, {}) for key in ("frozen", "doubted"))
    # As long and as often as it takes to count as frozen, under a load that has doubled.
    counts = np.outer([2 * DAY, 6, 0, 0, 1, 2, 1], np.ones(len(frozen)))
    still = float("frozen" in saved.data.causes)
    saved.intake.holds = Holds(
        frozen, Table.of(list(frozen), counts), set(frozen), still * DAY, still * 3
    )
    shares = (doubted.get(signals[0], ("", 0.0)) for _, signals in DOUBTS)
    first, second, third = (
        min(seconds / (3 * HOUR), 1.0) * (why == reason)
        for (reason, _), (why, seconds) in zip(DOUBTS, shares, strict=True)
    )
    saved.intake.doubts = first, second, third
    return saved


def _mark(saved: Saved, circuit: str | None) -> None:
    """A mark of false had no end. It gets one, counted from the last day that was stored."""
    summary, now = "The chiller has left its baseline", saved.ledger.span[0]
    detail = Detail(kind="uncertainty", cause="change", circuit=circuit, summary=summary)
    saved.alarms.marks.append(Marked(Alarm("marked", now, detail), now + MARK_SECONDS))
    saved.watches[circuit or ""].problems.problems[-1].key = "change", circuit


def _problems(memory: dict[str, Any]) -> list[Problem]:
    problems = [
        Problem(
            key=(each["key"][0], each["key"][1]),
            cause=each["fault"],
            episode=each["first_alarm"],
            rests_on=frozenset(each["rests_on"]).intersection(NAMES),
            told=frozenset(each.get("told", ())),
            furthest=_UNKNOWN_DISTANCE,
            rebased=each.get("rebased", False),
            wasted_kwh=each.get("wasted_kwh", 0.0),
        )
        for each in memory["episodes"]
    ]
    if excused := memory.get("excused"):
        told = frozenset(fault for pattern in excused for fault in _resembled(pattern))
        problems.append(Problem(("change", None), episode="marked", told=told, dismissed=True))
    return problems


def _resembled(pattern: dict[str, float]) -> list[str]:
    """A mark of false kept the symptoms, and not the name that they had been given."""
    sizes = {name: size / STEPS[INDEX[name]] for name, size in pattern.items() if name in INDEX}
    least = _PROMINENT * max(map(abs, sizes.values()), default=0)
    return [
        fault
        for fault, signs in SHOWN_BY.items()
        if any(sign * sizes.get(name, 0) > least for name, sign in signs.items())
    ]


def _progress(watch: dict[str, Any]) -> Progress:
    progress = Progress(
        judged_seconds=watch["running_seconds"], outside_seconds=watch["outside_seconds"]
    )
    collected = watch["against"]["collected"]
    spells = msgspec.convert(collected["spells"], Table).rows(_SPELL)
    if progress.judged_seconds or not len(spells):
        return progress
    slots, elapsed = _slots(spells), float(collected["elapsed"])
    table = Table.of(list(slots), np.column_stack(list(slots.values())))
    return replace(progress, slots=table, seconds=float(spells[:, 0].sum()), began=-elapsed)
