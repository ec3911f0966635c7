"""Fit the severity rules to what the network and the signatures make of the training runs."""

from pathlib import Path

import numpy as np

from chillwatch.core.decision import Thresholds
from chillwatch.core.diagnosis.model import SEVERITY_INPUTS
from chillwatch.core.errors import InputError
from chillwatch.core.intake.features import Floats
from chillwatch.core.lookup import Lookup
from chillwatch.core.records import FAULTS
from chillwatch.core.signatures import Signatures
from chillwatch.model.network import Network
from chillwatch.strict_toml import read_text
from chillwatch_tools.fbl.posterior import fit
from chillwatch_tools.fbl.rule_file import MAX_RULE_FILE_BYTES, parse_rules
from chillwatch_tools.fbl.rules import RuleBase
from chillwatch_tools.fbl.tabulate import build_lookup
from chillwatch_tools.network.convert import Converted
from chillwatch_tools.network.examples import Examples
from chillwatch_tools.network.faults import CLASSES

RULES = Path(__file__).with_name("severity.rules")
_POINTS = 400
_REAL_SHARE = 0.8


def severity_data(examples: Examples, signatures: Signatures, converted: Converted) -> Floats:
    """Rows of SEVERITY_INPUTS and the true severity, for examples that would be named."""
    network, rows = Network(converted.flatbuffer, converted.spec), []
    graded = (examples.severities >= 12) & (examples.severities <= 110)
    # The levels are defined by labelled runs, so those lead where there are any.
    real, simulated = (np.flatnonzero(graded & (examples.real == each)) for each in (True, False))
    real = real[: round(2 * _POINTS * _REAL_SHARE)]
    chosen = np.append(real, simulated[: 2 * _POINTS - len(real)])
    for index in np.random.default_rng(0).permutation(chosen).tolist():
        true = int(examples.targets[index].argmax())
        evidence, uncertainty = network.infer(examples.inputs[index], index)[:, true].tolist()
        if CLASSES[true] in signatures.faults and evidence - uncertainty >= Thresholds().fault:
            centre, sigma = examples.centres[index], examples.sigmas[index]
            match = signatures.match(FAULTS[true - 1], centre, sigma)
            rows.append((match.size, evidence, uncertainty, examples.severities[index]))
    if len(rows) < 20:
        raise InputError("the network names almost none of its training faults; check the labels")
    return np.array(rows[:_POINTS])


def read_rules(path: Path | None) -> RuleBase:
    path = path or RULES
    rules = parse_rules(read_text(path, MAX_RULE_FILE_BYTES), str(path))
    if not {variable.name for variable in rules.inputs} <= set(SEVERITY_INPUTS):
        raise InputError(f"{path}: the inputs of severity rules are {', '.join(SEVERITY_INPUTS)}")
    return rules


def fit_severity(data: Floats, rules: RuleBase, seed: int) -> Lookup:
    columns = [SEVERITY_INPUTS.index(variable.name) for variable in rules.inputs]
    return build_lookup(fit(rules, data[:, columns], data[:, -1], seed=seed, progress=True))
