"""Fit the severity rules to what the network makes of faults whose size is known."""

from pathlib import Path

import numpy as np

from chillwatch.core.diagnosis.model import OUTPUT, SEVERITY_INPUTS, Infer, Thresholds
from chillwatch.core.errors import InputError
from chillwatch.core.lookup import Lookup
from chillwatch.core.records import FAULTS
from chillwatch.core.series import Floats
from chillwatch.strict_toml import read_text
from chillwatch_tools.fbl.posterior import fit
from chillwatch_tools.fbl.rule_file import MAX_RULE_FILE_BYTES, parse_rules
from chillwatch_tools.fbl.rules import RuleBase
from chillwatch_tools.fbl.tabulate import build_lookup
from chillwatch_tools.training.histories import Examples

RULES, FORECAST_RULES = (Path(__file__).with_name(f"{n}.rules") for n in ("severity", "forecast"))
NOW, IN_A_MONTH = len(SEVERITY_INPUTS), len(SEVERITY_INPUTS) + 1
POINTS = 400
_LEAST_POINTS, _MOST_TRIED = 100, 20_000
_LARGEST = 125.0


def severity_data(examples: Examples, infer: Infer, limits: Thresholds) -> Floats:
    """Rows of SEVERITY_INPUTS, then the true severity NOW and IN_A_MONTH, for named examples."""
    sizes, growths = (
        [OUTPUT[f"{each}:{fault}"] for fault in FAULTS] for each in ("size", "growth")
    )
    pairs = np.argwhere(np.isfinite(examples.targets[:, sizes]))
    rows, faults = np.random.default_rng(0).permutation(pairs)[:_MOST_TRIED].T
    if not len(rows):
        return np.empty((0, IN_A_MONTH + 1))
    columns = np.array([np.array(sizes)[faults], np.array(growths)[faults], faults])
    moments = infer(examples.inputs[rows].astype(np.float32), 0)
    (size, growth, evidence), (*_, spread) = moments[np.arange(len(rows)), :, columns].transpose(
        2, 0, 1
    )
    now, added = 100 * examples.targets[rows, columns[:2]].astype(float)
    truth = np.minimum([now, now + added], _LARGEST)
    data = np.column_stack([100 * size, 100 * growth, evidence, spread, *truth])
    beliefs = evidence - spread
    least = min(limits.name, np.sort(beliefs)[-_LEAST_POINTS:][0])  # briefly trained, it names few
    return np.asarray(data[beliefs >= least])


def read_rules(path: Path) -> RuleBase:
    rules = parse_rules(read_text(path, MAX_RULE_FILE_BYTES), str(path))
    if not {variable.name for variable in rules.inputs} <= set(SEVERITY_INPUTS):
        raise InputError(f"{path}: the inputs of severity rules are {', '.join(SEVERITY_INPUTS)}")
    return rules


def fit_severity(data: Floats, truth: int, rules: RuleBase, seed: int) -> Lookup:
    columns = [SEVERITY_INPUTS.index(variable.name) for variable in rules.inputs]
    return build_lookup(fit(rules, data[:, columns], data[:, truth], seed=seed))
