"""Training examples: one cause on one machine, seen on some day at some site.

Each example takes a subject and draws a cause and its size, how it began, the length of the
window, the site's wander, the mix of sensors, and how much the owner has said about the machine.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chillwatch.core import window
from chillwatch.core.diagnosis.inputs import TRAITS, network_input, traits_of
from chillwatch.core.diagnosis.model import MORE_FLOW, SENSOR
from chillwatch.core.intake.features import (
    CLUES,
    INDEPENDENT,
    INDEX,
    RUNNING,
    STANDING,
    STANDSTILL,
    TILTED_COLUMNS,
    TILTS,
    Flags,
    Floats,
    provided,
)
from chillwatch.core.machine.description import CHILLED, CONDENSER_WATER
from chillwatch.core.machine.signals import SIGNALS
from chillwatch.core.noise import AIR_DOUBT, VOLTAGE_SPREAD, wander
from chillwatch.core.records import FAULTS
from chillwatch.core.signatures import visible
from chillwatch.core.view import weeks_of
from chillwatch_tools.network import priors
from chillwatch_tools.network.drift import NOISE, WAYS
from chillwatch_tools.network.faults import CLASSES, FAINTEST, Faults, Indexes
from chillwatch_tools.network.subject import FLOWS, SENSORS, Subject, Windows

_VISIBLE_STEP = 5.5  # a fainter step passes for a ramp
_MIXES = 24
_LOAD = SENSORS.index("load")
_POWER, _UNEXPLAINED = CLASSES.index("excess_power"), len(CLASSES) - 1
_OPTIONAL = [name for name, signal in SIGNALS.items() if signal.sensor_set in ("panel", "full")]
_REFRIGERANT = ("evaporator_saturation_temp", "condenser_saturation_temp")
_WATER_CLUES = [
    INDEX[n] for n in ("evaporator_delta", "condenser_delta", "chilled_flow", "condenser_flow")
]


@dataclass(frozen=True)
class Examples:
    inputs: Floats
    targets: Floats  # a probability for each of CLASSES
    centres: Floats  # NaN where a clue is absent
    sigmas: Floats
    severities: Floats  # NaN unless the example is one fault, as its own machine shows it
    real: Flags

    @classmethod
    def joined(cls, parts: Sequence["Examples"], random: np.random.Generator) -> "Examples":
        order = random.permutation(sum(len(part.inputs) for part in parts))
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(column)[order] for column in columns))


def draw_examples(subjects: Sequence[Subject], count: int, random: np.random.Generator) -> Examples:
    real = [each for each in subjects if each.real]
    parts = []
    for group in filter(None, (real, [each for each in subjects if not each.real])):
        shares = [priors.REAL_SHARE[cold] if real else 0.0 for cold in (True, False)]
        cold, warm = shares if group is real else [1 - share for share in shares]
        cold, warm = cold * priors.COLD_START_SHARE, warm * (1 - priors.COLD_START_SHARE)
        each = max(round(count * (cold + warm) / len(group)), 1)
        parts += [
            _Draw(subject, each, cold / (cold + warm), random).examples() for subject in group
        ]
    return Examples.joined(parts, random)


class _Draw:
    """Many examples of one subject, as arrays with a row for each."""

    def __init__(self, subject: Subject, count: int, cold: float, random: np.random.Generator):
        self._subject, self._count, self._random = subject, count, random
        self._cold = random.random(count) < cold
        kinds = random.choice(len(priors.KINDS), count, p=list(priors.KINDS.values()))
        spared = (
            self._cold
            & (kinds == list(priors.KINDS).index("sensor"))
            & ~self._chance(priors.COLD_SENSOR_SHARE)
        )
        kinds[spared] = list(priors.KINDS).index("fault")
        self._is = {kind: kinds == index for index, kind in enumerate(priors.KINDS)}
        # A real machine also stands in for others like it, on noisier sites.
        self._itself = (random.random(count) < np.where(self._cold, 0.75, 0.2)) & subject.real
        self._traits = traits_of(subject.scope)

    def _chance(self, share: float | Floats) -> Flags:
        return self._random.random(self._count) < share

    def _between(self, low: float, high: float) -> Floats:
        """Log-uniform, as a column."""
        return np.exp(self._random.uniform(np.log(low), np.log(high), (self._count, 1)))

    def examples(self) -> Examples:
        subject, random, count, kind = self._subject, self._random, self._count, self._is
        first, second = (Faults(subject, self._itself, random) for _ in range(2))
        is_fault = kind["fault"] | kind["pair"]
        lengths, ranges = self._windows(first)
        present, has_sensor = self._sensor_mixes(lengths, ranges)
        sigmas, noise = self._noise(lengths, ranges, first.scale * is_fault)

        change = first.change * is_fault[:, None] + second.change * kind["pair"][:, None]
        labels, ramp_share = np.where(is_fault, first.classes, 0), first.ramp_share.copy()
        for name, (moved, label, share) in {
            "sensor": self._sensor_errors(has_sensor),
            "flow": self._more_flow(),
            "odd": self._oddities(),
        }.items():
            rows = kind[name]
            change[rows], labels[rows], ramp_share[rows] = moved[rows], label[rows], share
        # A change in how the plant stands at night must not sway the verdict.
        change[self._chance(0.04), STANDING] *= -0.3
        noise[self._chance(0.12), STANDING] *= 2.5

        def strength(clues: Floats) -> Floats:
            norm: Floats = np.linalg.norm(clues / sigmas * (present & INDEPENDENT), axis=1)
            return norm

        shown = strength(change)
        # No real chiller is quite free of everything else.
        beside = self._chance(0.35) & ~self._itself & (kind["fault"] | kind["sensor"])
        size = np.minimum(random.uniform(0, 3, count), shown / 2) / (strength(second.change) + 1)
        centres = np.where(
            present, change + noise + second.change * (beside * size)[:, None], np.nan
        )
        keep = kind["healthy"] | (shown > FAINTEST)
        weaker = np.minimum(strength(first.change), strength(second.change))
        keep &= ~kind["pair"] | (weaker > 3 * FAINTEST)
        targets = np.zeros((count, len(CLASSES)), np.float32)
        halves = (labels, np.where(kind["pair"], second.classes, labels))
        for half in halves:
            targets[np.arange(count), self._as_nameable(half, present, change, sigmas)] += 0.5
        keep &= (targets[:, 0] == 0) | (shown < 2 * FAINTEST + 1)
        keep &= (targets[:, _UNEXPLAINED] == 0) | (shown > 2 * FAINTEST)

        step = ~self._cold & ~self._chance(ramp_share) & (strength(change + noise) > _VISIBLE_STEP)
        step &= ~kind["healthy"] | self._chance(0.3)
        weeks = [weeks_of(length * window.WINDOW_SECONDS) for length in lengths.tolist()]
        timing = np.column_stack([step, ~self._cold & ~step, weeks])
        expected = np.broadcast_to(subject.expected, (count, len(subject.expected)))
        inputs = network_input(centres, sigmas, NOISE.drift, expected, self._described(), timing)
        own = kind["fault"] & (self._itself | (not subject.real))
        columns = (
            *(inputs.astype(np.float32), targets, centres.astype(np.float32)),
            *(sigmas.astype(np.float32), np.where(own, first.severities, np.nan)),
            np.full(count, subject.real),
        )
        return Examples(*(column[keep] for column in columns))

    def _windows(self, faults: Faults) -> tuple[Floats, Floats]:
        """Each window's length, and the range of loads in it."""
        longest = window.LONG_HOURS[-1] * 3600 / window.WINDOW_SECONDS
        early = self._random.choice([0.15, 0.3, 0.6, 1, 1, 1, 1.7, 2.5, 4, 6], self._count)
        later = self._random.choice([1, 1, 1, 7.5, 7.5, 7.5, 12, longest, longest], self._count)
        lengths = np.where(self._cold, faults.lengths if self._subject.real else early, later)
        # Real loads are often narrower than a window's own, and a short window's always are.
        narrowed = faults.load_ranges * self._random.uniform(0.4, 1.1, self._count)
        return lengths, np.where(self._itself, faults.load_ranges, narrowed)

    def _sensor_mixes(self, lengths: Floats, ranges: Floats) -> tuple[Flags, Flags]:
        """Which clues each example has, and which of SENSORS."""
        scope, random = self._subject.scope, self._random
        mixes = [
            _mix(set(scope.signal_for), random)
            for _ in range(_MIXES * (1 + 9 * self._subject.real))
        ]
        flags = np.zeros((len(mixes), len(CLUES)), bool)
        flags[:, RUNNING] = [provided(mix) for mix in mixes]
        known = np.isfinite(self._subject.expected)
        if scope.name:
            known &= scope.provided
        flags[:, RUNNING] &= known
        flags[:, TILTS] = flags[:, TILTED_COLUMNS]
        flags[:, STANDING] = [[set(f.signals) <= mix for f in STANDSTILL] for mix in mixes]
        if scope.name:
            flags[:, STANDING.start : STANDING.stop - 1] = False
        chosen = random.integers(len(mixes), size=self._count)
        present = flags[chosen]
        present[:, TILTS] &= ((ranges > window.LEAST_LOAD_RANGE) & (lengths >= 0.99))[:, None]
        shares = np.where(
            lengths >= 6, priors.STANDSTILL_SHARE[True], priors.STANDSTILL_SHARE[False]
        )
        present[:, STANDING] &= (self._chance(shares) & ~(self._itself & self._cold))[:, None]
        return present, np.array([[name in mix for name in SENSORS] for mix in mixes])[chosen]

    def _noise(self, lengths: Floats, ranges: Floats, own: Floats) -> tuple[Floats, Floats]:
        """Each clue's standard deviation as the gateway would reckon it, and a healthy draw."""
        subject, random, count = self._subject, self._random, self._count
        length, building = lengths[:, None], ~self._itself[:, None]
        # A site wanders as its sensors, its water flows and its compressor's efficiency do.
        flows = [subject.flow_effect(fault) for fault in FLOWS]
        ways = np.vstack([subject.errors, *flows, np.eye(len(CLUES))[RUNNING] * NOISE.drift])[
            :, RUNNING
        ]
        roughness = self._between(0.25, 2.5)
        sizes = roughness * np.exp(random.normal(0, 0.5, (count, len(ways))))
        sizes[:, : len(SENSORS)] *= 0.07
        sizes[:, SENSORS.index("discharge_temp")] *= 3
        sizes[:, _LOAD] *= 2
        sizes[:, SENSORS.index("outdoor_air_temp")] *= 6
        for column in (len(SENSORS), len(SENSORS) + 1):
            sizes[:, [column]] = (
                self._between(0.2, 1.5) + self._between(1, 14) * self._chance(0.5)[:, None]
            )
        sizes[:, len(SENSORS) + 2 :] *= 0.35
        sizes *= building
        voltage = VOLTAGE_SPREAD * self._chance(priors.MOTOR_CURRENT_SHARE)[:, None]
        fitted = subject.spread * np.exp(random.normal(0, 0.2, voltage.shape))
        spread = np.sqrt(sizes**2 @ ways**2 + voltage**2 + fitted**2)
        site = (sizes * random.standard_t(6, sizes.shape)) @ ways + voltage * random.normal(
            size=(count, 1)
        )
        site *= wander(np.ones(1), length) * random.uniform(0.5, 1, (count, 1))

        floor = NOISE.floor(length, subject.expected)
        days = random.standard_t(8, (count, len(WAYS))) @ WAYS * 0.85
        apart = random.standard_t(8, floor.shape) * NOISE.drift[RUNNING] * 0.85
        mixing = random.uniform(0, 0.7, (count, 1)) * building
        drift = (np.sqrt(1 - mixing**2) * days + mixing * apart) * floor / NOISE.drift[RUNNING]

        doubt = self._between(0.1, 2) * self._chance(0.3)[:, None] * building
        doubt *= AIR_DOUBT if subject.scope.machine.air_cooled else 1
        reckoned = spread * np.exp(random.normal(0, 0.1, spread.shape))
        plain = NOISE.of_features(reckoned, length, subject.expected)
        features = NOISE.of_features(reckoned, length, subject.expected, doubt)
        offset_spread = self._between(0.04, 0.7) * np.exp(
            random.normal(0, 0.6, (count, len(STANDSTILL)))
        )
        sigmas = NOISE.of_clues(features, ranges[:, None], offset_spread, np.maximum(length / 3, 1))
        noise = sigmas * random.standard_t(4, sigmas.shape) * 0.8
        noise[:, TILTS] *= np.where(building, 0.7, 0.4)
        noise[:, RUNNING] = site + drift + self._off_ground(features, plain)
        if subject.healthy:
            # A real faulty window brings its own share of the baseline's error; this tops it up.
            rest = np.sqrt(1 - np.minimum(own, 1) ** 2)[:, None]
            noise += _healthy_windows(subject.healthy, lengths, random) * rest
        return sigmas, noise

    def _off_ground(self, sigmas: Floats, plain: Floats) -> Floats:
        """A curve's errors beyond its ground, which move together as a day's drifts do."""
        together = self._random.normal(size=(self._count, len(WAYS))) @ WAYS / NOISE.drift[RUNNING]
        errors: Floats = 0.8 * together * np.sqrt(np.maximum(sigmas**2 - plain**2, 0))
        return errors

    def _sensor_errors(self, has_sensor: Flags) -> tuple[Floats, Indexes, float]:
        errors, random = self._subject.errors, self._random
        # Water thermometers are many, and in everything.
        weights = has_sensor * errors[:, RUNNING].any(axis=1) * random.random(has_sensor.shape)
        which = weights.argmax(axis=1)
        amounts = self._between(0.4, 6) * random.choice([-1, 1], (self._count, 1))
        amounts[which >= SENSORS.index("discharge_temp")] *= 1.6
        labels = CLASSES.index(SENSOR + SENSORS[0]) + which
        # Nothing tells a meter that reads high from a drive that wastes power.
        if self._traits[TRAITS.index("electric_load")]:
            labels[(which == _LOAD) & (amounts[:, 0] > 0)] = _POWER
        moved = errors[which] * amounts * np.exp(random.normal(0, 0.1, (self._count, len(CLUES))))
        return moved, labels, priors.SENSOR_RAMP_SHARE

    def _more_flow(self) -> tuple[Floats, Indexes, float]:
        effects = np.array([self._subject.flow_effect(fault) for fault in FLOWS])
        side = self._random.integers(len(FLOWS), size=self._count)
        moved = -effects[side] * self._between(4, 35)
        both = self._chance(0.15)  # a neighbour stops, and leaves both its flows to this one
        moved[both] -= (effects[1 - side] * self._between(4, 15))[both]
        return moved, CLASSES.index(MORE_FLOW[0]) + side, priors.FLOW_RAMP_SHARE

    def _oddities(self) -> tuple[Floats, Indexes, float]:
        """Changes that are no known cause: a few clues moving at random, or two sensors at once."""
        random, errors, shape = self._random, self._subject.errors, (self._count, len(CLUES))
        anything = NOISE.drift * random.normal(0, 1.5, shape) * (random.random(shape) < 0.3)
        weights = random.normal(0, 2, (self._count, len(errors)))
        sensors = (weights * (random.random(weights.shape) < 0.2)) @ errors
        moved = np.where(self._chance(0.5)[:, None], anything * self._between(1.6, 24), sensors)
        return moved, np.full(self._count, _UNEXPLAINED), 0.3

    def _as_nameable(
        self, labels: Indexes, present: Flags, change: Floats, sigmas: Floats
    ) -> Indexes:
        """A fault that these sensors cannot name is a loss of efficiency, or else unexplained."""
        labels, scope = labels.copy(), self._subject.scope
        others = present & INDEPENDENT
        others[:, _WATER_CLUES] = False
        moves = np.abs(change * others / NOISE.drift).max(axis=1) > 4
        wasteful = ~moves & ((change / sigmas)[:, INDEX["evaporator_delta"]] < -2)
        wasteful &= bool(self._traits[TRAITS.index("electric_load")])
        for index, fault in enumerate(FAULTS, start=1):
            shared = fault in ("excess_power", *FLOWS[scope.machine.air_cooled :])
            unseen = (labels == index) & ~visible(fault, present)
            if scope.name and shared:
                labels[labels == index] = 0  # the whole chiller's scope sees to it
            else:
                labels[unseen] = np.where(wasteful & (fault not in FLOWS), _POWER, _UNEXPLAINED)[
                    unseen
                ]
        if not self._traits[TRAITS.index("electric_load")]:
            labels[labels == _POWER] = CLASSES.index(SENSOR + "load")
        return labels

    def _described(self) -> Floats:
        """Owners say little, and now and then something wrong."""
        traits = np.tile(self._traits, (self._count, 1))
        told = self._chance(priors.DESCRIBED_SHARE)
        for group in (slice(1, 3), slice(4, 7), slice(7, 10)):
            traits[told == self._chance(0.15), group] = 0
            traits[:, group] = np.where(
                self._chance(0.02)[:, None], np.roll(traits[:, group], 1, axis=1), traits[:, group]
            )
        return traits


def _mix(offered: set[str], random: np.random.Generator) -> set[str]:
    """The readings of one site: a standard set, or any at all."""
    kind = random.choice(["water", "basic", "panel", "full", "any"], p=[0.1, 0.18, 0.27, 0.2, 0.25])
    if kind == "any":
        absent = {name for name in _OPTIONAL if random.random() < 0.5}
        absent |= {
            n for n in (*_REFRIGERANT, CONDENSER_WATER[1], "fan_speed") if random.random() < 0.2
        }
    else:
        kept = {"panel": ("panel",), "full": ("panel", "full")}.get(str(kind), ())
        absent = {name for name in _OPTIONAL if SIGNALS[name].sensor_set not in kept}
        absent |= set(_REFRIGERANT * (kind == "water")) | {"fan_speed"}.difference(
            ["fan_speed"] * (random.random() < 0.6)
        )
    return offered - absent | set(CHILLED)


def _healthy_windows(
    runs: Sequence[Windows], lengths: Floats, random: np.random.Generator
) -> Floats:
    """A real healthy window of about the same length as each example's."""
    known = np.concatenate([run.lengths for run in runs])
    order, wanted = np.argsort(known), np.minimum(lengths, known.max())
    low, high = (np.searchsorted(known[order], wanted * factor) for factor in (0.85, 1.15))
    rows = np.minimum(random.integers(low, np.maximum(high, low + 1)), len(order) - 1)
    centres: Floats = np.concatenate([run.centres for run in runs])[order[rows]]
    return centres * random.uniform(0.8, 1.6, (len(rows), 1))
