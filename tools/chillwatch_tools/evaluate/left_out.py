"""What becomes of a fault that the network never saw, with dropout and with one plain pass."""

from collections.abc import Sequence
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

import numpy as np

from chillwatch.core.records import Fault
from chillwatch_tools.evaluate import simulated
from chillwatch_tools.evaluate.outcome import tally
from chillwatch_tools.evaluate.simulated import Case
from chillwatch_tools.markdown import table
from chillwatch_tools.training.train import Material, Settings, finish_bundle, train_on_histories
from chillwatch_tools.workers import Workers

# One network lacks each group. A fault's look-alikes stay in, so that it has a wrong name to get.
GROUPS: tuple[tuple[Fault, ...], ...] = (
    ("low_condenser_flow", "refrigerant_leak", "excess_oil", "non_condensables"),
    ("low_evaporator_flow", "condenser_fouling", "liquid_line_restriction"),
    ("refrigerant_overcharge", "evaporator_fouling", "excess_power"),
)
_WAYS = {"Dropout passes": "dropout", "One plain pass": "plain"}
_MACHINES = 32
_THINNED = 5  # three more networks are trained, on one example in so many


def _train(material: Material, settings: Settings, folder: Path) -> None:
    """Both have the same weights. Each gets the thresholds that `train` would give it."""
    with redirect_stderr(StringIO()):  # the workers' progress bars would overwrite each other
        weights = train_on_histories(material, settings)
        for way in _WAYS.values():
            finish_bundle(material, weights, settings, folder / way, plain=way == "plain")


def scores_table(material: Material, settings: Settings, folder: Path, workers: Workers) -> str:
    folders = [folder / f"without-{group[0]}" for group in GROUPS]
    kept = np.arange(0, len(material.simulated.inputs), _THINNED)
    material = Material(material.simulated.where(kept), material.held_out, [])
    settings = settings._replace(effort=settings.effort / _THINNED)
    jobs = [
        (material.without(faults=g), settings, own) for g, own in zip(GROUPS, folders, strict=True)
    ]
    workers.map("training without faults", _train, jobs)
    rows = []
    for label, way in _WAYS.items():
        unseen, known = list[Case](), list[Case]()
        for group, own in zip(GROUPS, folders, strict=True):
            for case in _cases(own / way, workers):
                (unseen if case.outcome.condition in group else known).append(case)
        rows.append(
            [
                label,
                tally(case.noticed for case in unseen),
                tally(case.wrong for case in unseen),
                tally(case.named for case in known),
                tally(case.wrong for case in known),
            ]
        )
    header = [
        "Left out: noticed",
        "Left out: wrongly named",
        "Trained on: named",
        "Trained on: wrongly",
    ]
    return table(["The same network with", *header], rows)


def _cases(bundle: Path, workers: Workers) -> Sequence[Case]:
    jobs = [(number, bundle) for number in range(_MACHINES)]
    machines = workers.map("left out", simulated.score_machine, jobs)
    return [case for machine in machines for case in machine.faults if case.nameable]
