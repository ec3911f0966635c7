"""Migrations of the baseline and the monitor state that version 1 stored by position."""

import hashlib
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Struct

from chillwatch.core import window
from chillwatch.core.alarms.life_cycle import Alarm, Shelving
from chillwatch.core.alarms.messages import Detail
from chillwatch.core.baseline.stored import TERMS, Baseline, Part, Span, Zone
from chillwatch.core.episode import Episode
from chillwatch.core.errors import InputError
from chillwatch.core.machine.description import CONDENSER_WATER, SATURATION, altitude_convention
from chillwatch.core.machine.scope import Basis
from chillwatch.core.records import AlarmKind, Candidate, Fault, Severity
from chillwatch.core.state import FORMAT, Saved
from chillwatch.core.table import Table
from chillwatch.core.tally import Tally
from chillwatch.core.watch import WatchMemory

FEATURES = (
    "evaporator_delta", "condenser_delta", "delta_ratio", "evaporator_approach",
    "condenser_approach", "discharge_temp", "oil_sump_temp", "oil_feed_temp", "suction_superheat",
    "subcooling", "liquid_approach", "chilled_flow", "condenser_flow", "capacity",
)  # fmt: skip
_AXES = ("leaving", "sink", "load")
_SPELL_COLUMNS = ("seconds", *_AXES, *FEATURES)
_BLOCK_COLUMNS = ("seconds", *FEATURES, *(f"{name}_expected" for name in FEATURES), "unused")

_Place = Annotated[float, msgspec.Meta(ge=-500, le=500)]
_Three = tuple[_Place, _Place, _Place]


class Versioned(Struct):
    format: int


class _Curve(Struct):
    coefficients: tuple[float, ...]
    spread: float


class _Baseline(Struct):
    format: int
    drive: Literal["power", "motor_current"]
    steady_hours: float
    middle: _Three
    low: _Three
    high: _Three
    leverage: tuple[tuple[float, ...], ...]
    curves: dict[str, _Curve]
    spells: bytes


def canonical(content: bytes) -> bytes:
    """A valid baseline file's content, as its id is taken from it: without a user's formatting."""
    content = content.removeprefix(b"\xef\xbb\xbf")
    old = msgspec.json.decode(content, type=Versioned).format == 1
    return msgspec.json.encode(msgspec.json.decode(content, type=_Baseline if old else Baseline))


def baseline(content: bytes) -> Baseline:
    old = msgspec.json.decode(content, type=_Baseline)
    spans = zip(_AXES, old.low, old.middle, old.high, strict=True)
    zone = Zone(
        hours=old.steady_hours,
        axes={axis: Span(*ends) for axis, *ends in spans},
        terms=TERMS[:10],
        leverage=old.leverage,
        curves={name: curve.coefficients for name, curve in old.curves.items()},
        spells=_spells(old.spells),
    )
    spread = {name: curve.spread for name, curve in old.curves.items()}
    part = Part(basis=Basis(old.drive, CONDENSER_WATER[0]), zones=(zone,), spread=spread)
    lineage = hashlib.sha256(msgspec.json.encode(old)).hexdigest()[:12]
    at_sea_level = dict.fromkeys(SATURATION, altitude_convention(0))
    # Once more through the decoder, which checks the ranges of numbers.
    return msgspec.json.decode(
        Baseline(lineage=lineage, conventions=at_sea_level, parts={"": part}).encode(),
        type=Baseline,
    )


def _spells(cells: bytes) -> Table:
    columns = (*_SPELL_COLUMNS, "sharing")
    rows = Table(_SPELL_COLUMNS, cells).rows(columns)
    rows[:, -1] = 0
    return Table.of(columns, rows)


class _Detail(Struct):
    message: str
    signals: tuple[str, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    uncertainty: float | None = None
    severity: Severity | None = None


class _Alarm(Struct):
    id: str
    fault: Fault | None
    since: float
    detail: _Detail
    features: frozenset[str]
    events: int
    acknowledged: bool


class _Alarms(Struct):
    active: dict[AlarmKind, _Alarm]
    shelves: dict[str, float]
    raised: int
    suspect: Fault | None
    suspect_seconds: float
    suspect_findings: int
    abnormal_seconds: float
    lingering_seconds: float


class _State(Struct):
    alarms: _Alarms
    data: dict[str, Any]
    baseline: str
    blocks: bytes
    draw: int
    running_seconds: float
    outside_seconds: float
    learning_drive: str
    learning_spells: bytes
    learning_elapsed: float


def decode_state(content: bytes) -> Saved:
    """Of any version so far."""
    try:
        version = msgspec.msgpack.decode(content, type=Versioned).format
        if version > FORMAT:
            raise InputError(f"monitor state format {version} needs a newer chillwatch")
        if version == 1:
            return _state(msgspec.msgpack.decode(content, type=_State))
        return msgspec.msgpack.decode(content, type=Saved)
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(f"the saved monitor state is damaged: {error}") from None


def _state(old: _State) -> Saved:
    watch = WatchMemory(running_seconds=old.running_seconds, outside_seconds=old.outside_seconds)
    saved = Saved(lineage=old.baseline, watches={"": watch})
    if old.learning_drive:
        saved.bases = {"": Basis(old.learning_drive, CONDENSER_WATER[0])}
    against = watch.against
    against.collected.spells = _spells(old.learning_spells)
    against.collected.elapsed, against.recalled.draw = old.learning_elapsed, old.draw
    blocks = np.frombuffer(old.blocks, "<f8").reshape(-1, len(_BLOCK_COLUMNS))
    rows = Table.of(_BLOCK_COLUMNS, blocks).rows(window.COLUMNS)
    rows[:, window.DOUBT], rows[:, window.SETTLED] = 0, 1
    against.history.spells = Table.of(window.COLUMNS, rows)
    watch.episodes.tally = Tally(*msgspec.structs.astuple(old.alarms)[3:])
    saved.alarms.raised = old.alarms.raised
    shelves = dict(old.alarms.shelves)
    for kind, alarm in old.alarms.active.items():
        cause: str = alarm.fault or "change"
        if kind == "data":
            distrusted = old.data["distrusted"]
            whole = len(distrusted) >= 7 and len(set(distrusted.values())) == 1
            cause = "link" if whole else "sensor:" + ",".join(distrusted)
            saved.data.causes[cause] = distrusted
        else:
            standing = 1.0 if kind == "uncertainty" and "fault" in old.alarms.active else None
            watch.episodes.episodes.append(
                Episode(
                    (cause, None), alarm.id, alarm.fault, rests_on=alarm.features, standing=standing
                )
            )
        detail = _detail(kind, cause, alarm)
        if until := shelves.pop(alarm.fault or kind, None):
            saved.alarms.shelves.append(Shelving(cause, None, until, detail.size, detail.signals))
        saved.alarms.alarms.append(
            Alarm(
                *(alarm.id, alarm.since, detail, "shelved" if until else "active", alarm.id),
                *(alarm.events, alarm.acknowledged),
            )
        )
    # A leftover shelf for a whole kind of alarm names no cause, and ends here.
    for fault in shelves.keys() - {"data", "uncertainty"}:
        saved.alarms.shelves.append(Shelving(fault, None, shelves[fault], 100.0))
    return saved


def _detail(kind: AlarmKind, cause: str, alarm: _Alarm) -> Detail:
    old = alarm.detail
    return Detail(
        kind=kind,
        cause=cause,
        summary=old.message,
        signals=old.signals,
        fault=alarm.fault,
        candidates=tuple(each for each in old.candidates if each.probability >= 0.01),
        uncertainty=old.uncertainty,
        severity=old.severity,
        size=old.severity.mean if old.severity else 100.0,
    )
