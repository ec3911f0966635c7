"""From labelled runs to a bundle: signatures, network and severity lookup."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np

from chillwatch.core.baseline import Predictor
from chillwatch.core.model import Thresholds
from chillwatch.core.records import FAULTS
from chillwatch.core.signatures import Signature, Signatures
from chillwatch.core.window import Floats
from chillwatch_tools.network.bundle import write_bundle
from chillwatch_tools.network.classifier import DROPOUT_RATE, train_classifier
from chillwatch_tools.network.convert import Converted, convert
from chillwatch_tools.network.examples import DRIFT, Material, draw_examples, undated
from chillwatch_tools.network.runs import SEVERITY_PER_LEVEL, Run, baseline_of
from chillwatch_tools.network.severity import fit_severity, read_rules, severity_data
from chillwatch_tools.network.windows import sensor_errors, windows_of

EXAMPLES = 400_000


def material_of(runs: Sequence[Run]) -> Material:
    """Every run given is trained on. Residuals are taken against the `baseline` ones."""
    baseline = baseline_of(runs)
    predictor = Predictor(baseline, runs[0].machine)
    windows = [windows_of(run, baseline) for run in runs]
    return Material(
        healthy=[each for each in windows if each.condition == "healthy"],
        faulty=[undated(each) for each in windows if each.condition != "healthy"],
        sensor_errors=sensor_errors(next(r for r in runs if r.role == "baseline"), baseline),
        spread=predictor.spread,
        trained=predictor.watched,
    )


def signatures_of(material: Material) -> Signatures:
    by_fault = {}
    for fault in FAULTS:
        runs = [run for run in material.faulty if run.condition == fault]
        signatures = []
        for level in sorted({run.level for run in runs}):
            centres = np.vstack([run.longest for run in runs if run.level == level])
            mean, scatter = (
                tuple(row.round(3).tolist()) for row in (centres.mean(0), centres.std(0))
            )
            signatures.append(Signature(SEVERITY_PER_LEVEL * level, mean, scatter))
        if signatures:
            by_fault[fault] = signatures
    return Signatures(by_fault, DRIFT.round(3), material.trained)


class Trained(NamedTuple):
    network: keras.Model
    severity_data: Floats


def train_network(
    material: Material, seed: int, passes: int = 100, rate: float = DROPOUT_RATE
) -> tuple[keras.Model, Converted]:
    examples = draw_examples(material, EXAMPLES, np.random.default_rng(seed))
    model = train_classifier(examples, seed, rate)
    return model, convert(model, passes, allow_no_dropout=rate == 0)


def train_bundle(
    material: Material, out: Path, seed: int, passes: int = 100, rules: Path | None = None
) -> Trained:
    rule_base, signatures = read_rules(rules), signatures_of(material)
    model, network = train_network(material, seed, passes)
    data = severity_data(material, signatures, network, np.random.default_rng([seed, 1]))
    lookup = fit_severity(data, rule_base, seed)
    write_bundle(out, out.resolve().name, network, lookup.encode(), signatures, Thresholds())
    return Trained(model, data)
