"""From a population and labelled runs to a bundle: signatures, network and severity lookup."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from chillwatch.core.decision import Thresholds
from chillwatch.core.diagnosis.inputs import INPUTS
from chillwatch.core.errors import InputError
from chillwatch.core.intake.features import CLUES, FEATURES, NAMES, RUNNING, Floats
from chillwatch.core.noise import wander
from chillwatch.core.records import FAULTS, Fault
from chillwatch.core.signatures import Signature, Signatures
from chillwatch.model.manifest import ClueEntry, Manifest
from chillwatch_tools.network.drift import NOISE, WAYS
from chillwatch_tools.network.examples import draw_examples
from chillwatch_tools.network.faults import CLASSES
from chillwatch_tools.network.recorded import recorded_subjects
from chillwatch_tools.network.runs import SEVERITY_PER_LEVEL, Run
from chillwatch_tools.network.simulated import population
from chillwatch_tools.network.subject import Subject, Windows

PLANTS = 400
EXAMPLES = 500_000
DROPOUT_RATE = 0.1
_TELLING = 4.0  # Mahalanobis distance from healthy
_LEAST_WINDOWS = 20


@dataclass(frozen=True)
class Material:
    """What examples are made from."""

    subjects: Sequence[Subject]

    def without(self, levels: Collection[int] = (), fault: str | None = None) -> "Material":
        """Less the labelled runs of these levels, and less one fault altogether."""

        def kept(subject: Subject) -> list[Windows]:
            unseen = levels if subject.real else ()
            return [w for w in subject.faulty if w.level not in unseen and w.condition != fault]

        return Material([replace(each, faulty=kept(each)) for each in self.subjects if kept(each)])


def gather(runs: Sequence[Run], seed: int, plants: int = PLANTS) -> Material:
    """Every run given is trained on."""
    return Material([*recorded_subjects(runs), *population(seed, plants)])


def signatures_of(material: Material) -> dict[Fault, list[Signature]]:
    by_fault: dict[Fault, list[Signature]] = {}
    for family in dict.fromkeys(each.family for each in material.subjects):
        # The whole chiller's scope of one with several circuits has no refrigerant side.
        members = [
            s for s in material.subjects if s.family == family and not s.scope.machine.circuits
        ]
        for fault in FAULTS:
            runs = [(s, w) for s in members for w in s.faulty if w.condition == fault]
            for level in sorted({run.level for _, run in runs}):
                rows = [w.longest[:, RUNNING] + 0 * s.expected for s, w in runs if w.level == level]
                signature = _signature(np.vstack(rows), SEVERITY_PER_LEVEL * level, runs[0][0])
                by_fault.setdefault(fault, []).append(signature)
    return by_fault


def _signature(centres: Floats, severity: float, subject: Subject) -> Signature:
    columns = {n: c[np.isfinite(c)] for n, c in zip(NAMES, centres.T, strict=True)}
    columns = {name: column for name, column in columns.items() if len(column) > len(centres) / 3}
    residuals = {name: round(float(np.mean(column)), 3) for name, column in columns.items()}
    scatter = {name: round(float(np.std(column)), 3) for name, column in columns.items()}
    return Signature(severity, residuals, scatter, subject.family, not subject.real)


def _telling(subject: Subject) -> Subject:
    """Drop the windows of a real faulty run that a healthy day could have given.

    A slight leak shows nothing at most operating points. Such a window would teach the network
    that day's drift as if it were the fault.
    """
    if not subject.real:
        return subject
    kept = []
    for run in subject.faulty:
        variances = wander(subject.spread, run.lengths[:, None]) ** 2 + 1e-3
        covariances = WAYS.T @ WAYS + variances[:, None] * np.eye(len(NAMES))
        centres = run.centres[:, RUNNING]
        distances = (np.linalg.solve(covariances, centres[..., None])[..., 0] * centres).sum(axis=1)
        if (rows := distances > _TELLING**2).sum() >= _LEAST_WINDOWS:
            kept.append(
                Windows(
                    run.condition,
                    run.level,
                    *(a[rows] for a in (run.centres, run.lengths, run.load_ranges)),
                )
            )
    if not kept:
        raise InputError(
            f"{subject.family}: no faulty run differs from its baseline; check the labels"
        )
    return replace(subject, faulty=kept)


class Trained(NamedTuple):
    network: Any  # a Keras model
    severity_data: Floats


def train_bundle(
    material: Material,
    out: Path,
    seed: int,
    passes: int = 100,
    rules: Path | None = None,
    rate: float = DROPOUT_RATE,
    effort: float = 1.0,
) -> Trained:
    """`effort` scales the number of examples, and so the time."""
    from chillwatch_tools.network import bundle, severity
    from chillwatch_tools.network.classifier import train_classifier
    from chillwatch_tools.network.convert import convert

    rule_base, by_fault = severity.read_rules(rules), signatures_of(material)
    subjects = [_telling(each) for each in material.subjects]
    examples = draw_examples(subjects, round(EXAMPLES * effort), np.random.default_rng(seed))
    model = train_classifier(examples, seed, rate)
    network = convert(model, passes, allow_no_dropout=rate == 0)
    data = severity.severity_data(examples, Signatures(by_fault), network)
    lookup = severity.fit_severity(data, rule_base, seed).encode()
    relative = {feature.name for feature in FEATURES if feature.relative} | {"fan_speed"}
    manifest = Manifest(
        name=out.resolve().name,
        clues={
            name: ClueEntry("%" if name.removesuffix("_tilt") in relative else "K", drift, slow)
            for name, drift, slow in zip(
                CLUES, NOISE.drift.tolist(), NOISE.slow_drift.tolist(), strict=True
            )
        },
        inputs=INPUTS,
        classes=CLASSES,
        network=network.spec,
        lookup_sha256=hashlib.sha256(lookup).hexdigest(),
        thresholds=Thresholds(),
        signatures=by_fault,
        self_test=bundle.self_test(network),
    )
    bundle.write_bundle(out, manifest, network, lookup)
    return Trained(model, data)
