"""From simulated histories and labelled runs to a bundle: network, thresholds and severity."""

import hashlib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from chillwatch.core.diagnosis.inputs import INPUTS, PLACE
from chillwatch.core.diagnosis.model import OUTPUT, OUTPUTS
from chillwatch.core.series import Floats
from chillwatch.model.bundle import FORECAST, LOOKUP, NETWORK
from chillwatch.model.manifest import Manifest
from chillwatch.model.network import Network
from chillwatch_tools.training import severity, thresholds
from chillwatch_tools.training.histories import Examples, Sort, examples_of
from chillwatch_tools.training.overlay import overlaid
from chillwatch_tools.training.recorded import mixes_of, recorded_examples
from chillwatch_tools.training.runs import Run
from chillwatch_tools.training.thresholds import FALSE_ALARMS_A_YEAR, Held
from chillwatch_tools.workers import Workers

HISTORIES: dict[Sort, int] = {"usual": 7700, "rare": 1100, "trying": 1200}
HELD_OUT = 450
_OVERLAID_SHARE = 0.2
_AT_ONCE = 50  # histories a job
# The examples shown and the learning rate: of histories alone, and then with labelled runs.
_SHOWN, _RATE = 17_100_000, 4e-3
_SHOWN_POWER = 0.7  # of the effort: fewer histories are gone through more often
_SHOWN_AGAIN, _LEAST_AGAIN, _RECORDED_SHOWN, _RATE_AGAIN = 2_000_000, 350_000, 500_000, 2e-3
# Shown this many times more in the second round: each is apt to be taken for a commoner cause.
_STRESSED = {"more_evaporator_flow": 6.0, "refrigerant_overcharge": 1.0, "refrigerant_leak": 0.6}
# With none of these, nothing tells one cause from another, and their odds must stay as they are.
_TELLING = [PLACE[f"present:{name}"] for name in ("condenser_delta", "evaporator_approach")]
_MOST_REPEATS = 8  # of a labelled run's example
_RECORDED_POINTS = 0.3  # of those that severity is fitted to


class Material(NamedTuple):
    simulated: Examples
    held_out: list[Held]
    recorded: list[tuple[Run, Examples]]

    def without(self, levels: Collection[int] = (), faults: Collection[str] = ()) -> "Material":
        """Less the labelled runs of these levels, and less some faults altogether."""
        simulated = self.simulated
        if faults:
            simulated = simulated.where(
                simulated.targets[:, [OUTPUT[f] for f in faults]].sum(axis=1) == 0
            )
        return Material(
            simulated,
            [each for each in self.held_out if each.causes.isdisjoint(faults)],
            [
                (r, e)
                for r, e in self.recorded
                if r.level not in levels and r.condition not in faults
            ],
        )


class Settings(NamedTuple):
    seed: int
    effort: float  # scales the number of histories and of examples, and so the time
    passes: int = 50
    false_alarms_a_year: float = FALSE_ALARMS_A_YEAR
    rules: Path = severity.RULES


def gather(runs: Sequence[Run], settings: Settings, workers: Workers) -> Material:
    """Every run given is trained on."""

    def jobs(count: float) -> list[tuple[int, range]]:
        starts = range(0, round(count), _AT_ONCE)
        return [(settings.seed, range(n, min(n + _AT_ONCE, round(count)))) for n in starts]

    recorded = workers.map("labelled runs", recorded_examples, mixes_of(runs, settings.seed))
    histories = [
        (*job, sort) for sort, count in HISTORIES.items() for job in jobs(count * settings.effort)
    ]
    held = jobs(HELD_OUT * min(settings.effort**0.5, 1))
    simulated = Examples.joined(workers.map("histories", examples_of, histories))
    pairs = overlaid(simulated, settings.seed, round(_OVERLAID_SHARE * len(simulated.inputs)))
    return Material(
        Examples.joined([simulated, pairs]),
        [
            each
            for part in workers.map("held-out histories", thresholds.held_out, held)
            for each in part
        ],
        [each for mix in recorded for each in mix],
    )


def train_on_histories(material: Material, settings: Settings) -> list[Any]:
    """Returns the network's weights."""
    from chillwatch_tools.training import classifier

    model = classifier.new_network(settings.seed)
    shown = round(_SHOWN * settings.effort**_SHOWN_POWER)
    classifier.fit(model, material.simulated, settings.seed, shown, _RATE)
    return list(model.get_weights())


def _stressed(examples: Examples) -> Floats:
    targets = examples.targets[:, [OUTPUT[name] for name in _STRESSED]].astype(float)
    more = targets @ list(_STRESSED.values()) * examples.inputs[:, _TELLING].any(axis=1)
    return np.asarray(1 + more)


def finish_bundle(
    material: Material, weights: list[Any], settings: Settings, out: Path, *, plain: bool = False
) -> Any:
    """Add the labelled runs, set the thresholds and write the bundle. Returns the Keras model.

    A `plain` one drops no unit, to be compared with.
    """
    from chillwatch_tools.network import bundle
    from chillwatch_tools.network.convert import BUNDLE_ROWS, convert
    from chillwatch_tools.training import classifier

    seed = settings.seed
    model = classifier.new_network(seed, 0.0 if plain else classifier.DROPOUT_RATE)
    model.set_weights(weights)
    faulty = (scope for each in material.held_out if each.causes for scope in each.scopes)
    graded = [Examples.joined([scope.examples for scope in faulty])]
    again = max(round(_SHOWN_AGAIN * settings.effort), _LEAST_AGAIN)
    shown, odds = material.simulated, _stressed(material.simulated)
    times = again * odds / odds.sum()
    if material.recorded:
        graded.append(recorded := Examples.joined([examples for _, examples in material.recorded]))
        repeats = min(_RECORDED_SHOWN / len(recorded.inputs), _MOST_REPEATS)
        shown = Examples.joined([shown, recorded])
        times = np.append(times, np.full(len(recorded.inputs), repeats))
    classifier.fit(model, shown, seed, round(times.sum()), _RATE_AGAIN, times / times.sum())
    converted = convert(model, 2 if plain else settings.passes, BUNDLE_ROWS, allow_no_dropout=plain)
    network = Network(converted.flatbuffer, converted.spec)
    limits = thresholds.choose(network, material.held_out, settings.false_alarms_a_year)
    simulated, *real = (severity.severity_data(each, network.infer_many, limits) for each in graded)
    points = [each[: round(_RECORDED_POINTS * severity.POINTS)] for each in real]
    data = np.vstack([*points, simulated])[: severity.POINTS]
    files = {NETWORK: converted.flatbuffer}
    for name, truth, rules in (
        (LOOKUP, severity.NOW, settings.rules),
        (FORECAST, severity.IN_A_MONTH, severity.FORECAST_RULES),
    ):
        files[name] = severity.fit_severity(data, truth, severity.read_rules(rules), seed).encode()
    manifest = Manifest(
        name=out.resolve().name,
        thresholds=limits,
        false_alarms_a_year=settings.false_alarms_a_year,
        inputs=INPUTS,
        classes=OUTPUTS,
        network=converted.spec,
        lookup_sha256=hashlib.sha256(files[LOOKUP]).hexdigest(),
        forecast_sha256=hashlib.sha256(files[FORECAST]).hexdigest(),
        self_test=bundle.self_test(converted),
    )
    bundle.write_bundle(out, msgspec.to_builtins(manifest), files)
    return model
