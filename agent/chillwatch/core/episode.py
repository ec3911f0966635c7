"""An episode: one problem's pattern of symptoms, and how a view compares with it."""

import math

import numpy as np
from msgspec import Struct

from chillwatch.core.alarms.life_cycle import Key
from chillwatch.core.intake.features import INDEX, NAMES, Floats
from chillwatch.core.records import Fault
from chillwatch.core.staging import FLOW_FAULTS
from chillwatch.core.view import Pattern, View, as_pattern, as_vector, distance, scores_of
from chillwatch.core.window import Onset

_SHAPE_SLACK = 0.35
_LOAD_EXPONENT = 1.5  # refrigerant-side symptoms fade at least as fast as the load
_ALIGNED = 0.75  # the cosine above which a new change is more of a standing one


class Episode(Struct):
    key: Key  # of its present alarm
    first_alarm: str = ""
    fault: Fault | None = None
    onset: Onset = "unknown"
    pattern: Pattern = {}
    load: float | None = None  # at which the pattern was taken
    rests_on: frozenset[str] = frozenset()
    standing: float | None = None  # the share of its pattern at which it came to stand
    told: frozenset[str] = frozenset()  # every headline so far
    told_size: float = 1.0  # as a share of its pattern
    grown_size: float = 1.0  # likewise, when it was last seen to grow
    seconds: float = 0.0
    still_seconds: float = 0.0
    quiet_seconds: float = 0.0  # towards clearing
    gone_seconds: float = 0.0
    milder_seconds: float = 0.0  # towards a lower severity
    unchanged_seconds: float = 0.0  # since the last update
    rebased: bool = False  # another baseline has been put to use since it began
    at_height: bool = True
    wasted_kwh: float = 0.0
    excess: tuple[float, float] | None = None  # the chiller's while it lasted, and how unsure


def showing(episode: Episode, view: View) -> float:
    """How much of its pattern would show at this load."""
    if episode.load is None or episode.fault in FLOW_FAULTS:
        return 1.0
    return math.exp(_LOAD_EXPONENT * min(view.load - episode.load, 0))


def can_be_seen(episode: Episode, centre: Floats) -> bool:
    return all(name in INDEX and math.isfinite(centre[INDEX[name]]) for name in episode.rests_on)


def anchor(episode: Episode, view: View, growth: float) -> None:
    episode.pattern, episode.load = as_pattern(view.focus), view.load
    episode.rests_on = mainstays(view.focus, view.sigma)
    episode.told_size /= growth
    episode.grown_size /= growth


def mainstays(clues: Floats, sigma: Floats) -> frozenset[str]:
    """The features that each carry a good part of a change."""
    weights = scores_of(clues, sigma) ** 2
    return frozenset(NAMES[index] for index in np.flatnonzero(weights >= weights.max() / 2))


def distance_apart(episode: Episode, view: View, share: float) -> float:
    own = share * as_vector(episode.pattern)
    return distance(view.focus - own, np.hypot(1.4 * view.sigma, _SHAPE_SLACK * own))


def is_aligned(episode: Episode, view: View) -> bool:
    own = scores_of(as_vector(episode.pattern), view.sigma)
    return bool(
        own.dot(scores_of(view.focus, view.sigma)) > _ALIGNED * view.novelty * np.linalg.norm(own)
    )


def shares_of(patterns: list[Floats], centre: Floats, sigma: Floats) -> tuple[list[float], float]:
    """How much of each pattern the centre holds, with none below zero, and what that leaves."""
    left = scores_of(centre, sigma)
    shapes = [scores_of(pattern + 0 * centre, sigma) for pattern in patterns]
    shares = [0.0] * len(shapes)
    for _ in range(1 if len(shapes) < 2 else 8):
        for index, shape in enumerate(shapes):
            share = max(shares[index] + float(left.dot(shape) / (shape.dot(shape) + 1e-9)), 0.0)
            left -= (share - shares[index]) * shape
            shares[index] = share
    held = sum((share * shape for share, shape in zip(shares, shapes, strict=True)), 0 * left)
    return shares, float(np.linalg.norm(left / np.hypot(1, _SHAPE_SLACK * held)))
