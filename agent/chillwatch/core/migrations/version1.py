"""The baseline and the monitor state that version 1 stored by position, as version 2 had them."""

import hashlib
from typing import Any, Literal

import msgspec
from msgspec import Struct

from chillwatch.core.machine.description import CONDENSER_WATER, SATURATION, altitude_convention
from chillwatch.core.machine.scope import Basis
from chillwatch.core.migrations import version2
from chillwatch.core.table import Table

_AXES = ("leaving", "sink", "load")
_SPELL = (
    "seconds", *_AXES, "evaporator_delta", "condenser_delta", "delta_ratio", "evaporator_approach",
    "condenser_approach", "discharge_temp", "oil_sump_temp", "oil_feed_temp", "suction_superheat",
    "subcooling", "liquid_approach", "chilled_flow", "condenser_flow", "capacity",
)  # fmt: skip

_Three = tuple[float, float, float]


class _Curve(Struct):
    coefficients: tuple[float, ...]
    spread: float


class Baseline(Struct):
    format: int
    drive: Literal["power", "motor_current"]
    steady_hours: float
    middle: _Three
    low: _Three
    high: _Three
    leverage: tuple[tuple[float, ...], ...]
    curves: dict[str, _Curve]
    spells: bytes


def baseline(old: Baseline) -> version2.Baseline:
    axes = dict(zip(_AXES, zip(old.low, old.middle, old.high, strict=True), strict=True))
    spells = Table(_SPELL, old.spells)
    zone = version2.Zone(
        hours=old.steady_hours, axes=axes, terms=(), leverage=(), curves={}, spells=spells
    )
    spread = {name: curve.spread for name, curve in old.curves.items()}
    part = version2.Part(basis=Basis(old.drive, CONDENSER_WATER[0]), zones=(zone,), spread=spread)
    return version2.Baseline(
        lineage=hashlib.sha256(msgspec.json.encode(old)).hexdigest()[:12],
        conventions=dict.fromkeys(SATURATION, altitude_convention(0)),
        parts={"": part},
    )


def state(old: dict[str, Any]) -> dict[str, Any]:
    shelves, distrusted = dict(old["alarms"]["shelves"]), old["data"].get("distrusted", {})
    alarms, shelved, episodes, causes = [], [], [], {}
    for kind, alarm in old["alarms"]["active"].items():
        name, fault = alarm["id"], alarm["fault"]
        cause = fault or "change"
        if kind == "data":
            whole = len(distrusted) >= 7 and len(set(distrusted.values())) == 1
            cause = "link" if whole else "sensor:" + ",".join(distrusted)
            causes[cause] = distrusted
        else:
            key, rests_on = (cause, None), alarm["features"]
            episodes.append({"key": key, "fault": fault, "first_alarm": name, "rests_on": rests_on})
        detail = _detail(alarm["detail"]) | {"kind": kind, "cause": cause, "fault": fault}
        if until := shelves.pop(fault or kind, None):
            shelved.append(detail | {"circuit": None, "until": until})
        phase = "shelved" if until else "active"
        alarms.append(alarm | {"detail": detail, "phase": phase, "episode": name})
    # A leftover shelf for a whole kind of alarm names no cause, and ends here.
    for fault in shelves.keys() - {"data", "uncertainty"}:
        shelved.append({"cause": fault, "circuit": None, "until": shelves[fault], "size": 100.0})
    spells = {"columns": _SPELL, "cells": old["learning_spells"]}
    watch = old | {
        "episodes": {"episodes": episodes},
        "against": {"collected": {"spells": spells, "elapsed": old["learning_elapsed"]}},
    }
    drive = old["learning_drive"]
    return {
        "lineage": old["baseline"],
        "bases": {"": {"load": drive, "sink": CONDENSER_WATER[0]}} if drive else {},
        "alarms": {"alarms": alarms, "shelves": shelved, "raised": old["alarms"]["raised"]},
        "data": {"causes": causes},
        "watches": {"": watch},
    }


def _detail(old: dict[str, Any]) -> dict[str, Any]:
    return old | {
        "summary": old["message"],
        "candidates": [each for each in old.get("candidates", ()) if each["probability"] >= 0.01],
        "size": (old.get("severity") or {"mean": 100.0})["mean"],
    }
