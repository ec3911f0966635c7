"""Fuzzy Bayesian Learning: fitting against two fuzzy libraries, growth, and the lookup.

Each race runs in the rival's own environment, ours included. Both sides continue the same tuned
sampler. A rival's system is built once, takes all points as an array, is spared proposals that
the prior bars, and uses its coarsest resolution that is within 0.1% of the output range.
"""

import json
import subprocess
from collections.abc import Callable
from copy import deepcopy
from functools import cache, partial

import numpy as np

from chillwatch_tools.bench.figures import Figure
from chillwatch_tools.bench.rival_env import calling, rival_python
from chillwatch_tools.fbl import scaling
from chillwatch_tools.fbl.inference import Mamdani, Misfit
from chillwatch_tools.fbl.rules import Flags, Floats, RuleBase
from chillwatch_tools.fbl.sampler import CHAINS, Sampler
from chillwatch_tools.fbl.synthetic import downtime_sample, example_rules, uptime_sample
from chillwatch_tools.stopwatch import seconds_per_call

_RIVALS = {
    "pyfuzzylite": (8, ["pyfuzzylite==8.0.6"]),
    "scikit-fuzzy": (200, ["scikit-fuzzy==0.5.0", "numpy", "scipy", "networkx", "packaging"]),
}
_RESOLUTIONS = (10, 15, 20, 25, 30, 40, 50, 70, 100, 150, 200, 500)
_LOOKUP_TARGET = 50

# From the nine triangles of the downtime example, as rows of corners, to the output at each point.
_System = Callable[[Floats], Floats]


def run(quick: bool) -> list[Figure]:
    return [*(_fit_figure(name, quick) for name in _RIVALS), *_growth(quick), _lookup(quick)]


def _fit_figure(name: str, quick: bool) -> Figure:
    target, requirements = _RIVALS[name]
    race = f"race({name!r}, rounds={1 if quick else 3})"
    command = calling(rival_python(*requirements), __name__, race)
    ours, rival, resolution = json.loads(subprocess.check_output(command))
    return Figure(
        "FBL: a sweep of the paper's 100-point fit",
        f"{ours * 1e3:.2f} ms",
        f"{name} at resolution {resolution}: {rival * 1e3:,.0f} ms",
        f"{rival / ours:,.0f}x",
        f"at least {target}x",
        rival / ours >= target,
    )


def _growth(quick: bool) -> list[Figure]:
    figures = []
    for padding in ("rules", "optional rules"):
        seconds = scaling.sweep_seconds(padding, rounds=3 if quick else 9)
        power = scaling.exponent(seconds)
        figures.append(
            Figure(
                f"FBL: a sweep with {', '.join(map(str, scaling.SIZES))} {padding}",
                ", ".join(f"{each * 1e3:.1f}" for each in seconds) + " ms",
                ratio=f"power {power:.2f}",
                target=f"linear: a power of at most {scaling.LINEAR}",
                met=power <= scaling.LINEAR,
            )
        )
    return figures


def _lookup(quick: bool) -> Figure:
    # These need libraries that a rival's environment lacks.
    from chillwatch_tools.fbl.posterior import PREDICTIVE_DRAWS, fit
    from chillwatch_tools.fbl.tabulate import build_lookup

    random = np.random.default_rng(0)
    posterior = fit(example_rules("insurance"), *uptime_sample(24, random))
    lookup, points = build_lookup(posterior), random.uniform(0, 10, (200, 3)).tolist()
    ours, direct = seconds_per_call(
        lambda: [lookup(point) for point in points],
        lambda: [posterior.evaluate([point]) for point in points],
        calls=1,
        rounds=5 if quick else 25,
    )
    return Figure(
        "FBL: mean, interval and rule at one point of three inputs",
        f"{ours / len(points) * 1e6:.1f} us",
        f"{PREDICTIVE_DRAWS} posterior draws, vectorised: {direct / len(points) * 1e6:.0f} us",
        f"{direct / ours:.0f}x",
        f"at least {_LOOKUP_TARGET}x",
        direct / ours >= _LOOKUP_TARGET,
    )


def race(name: str, rounds: int) -> list[float]:
    """Our seconds a sweep, the rival's, and the resolution that the rival needed."""
    rules = example_rules("downtime")
    points, target = downtime_sample(100, np.random.default_rng(0))
    engine = Misfit(rules, points, target)
    sampler = Sampler(rules, engine, len(points), CHAINS, seed=0)
    sampler.burn_in(300)
    typical = sampler.draw(1).parameters[:, 0]
    exact, _ = Mamdani(rules, typical, np.ones((CHAINS, 0), bool))(points)
    for resolution in _RESOLUTIONS:
        system = (_pyfuzzylite if name == "pyfuzzylite" else _scikit_fuzzy)(points, resolution)
        outputs = [system(_triangles(rules, row)) for row in typical]
        if np.abs(outputs - exact).max() <= rules.output.span / 1000:
            break
    else:
        raise RuntimeError(f"{name} does not agree with our inference at any resolution")
    twin = deepcopy(sampler, {id(engine): _RivalEngine(rules, system, target)})
    ours, rival = seconds_per_call(
        partial(sampler.draw, 50), partial(twin.draw, 1), calls=1, rounds=rounds
    )
    return [ours / 50, rival, resolution]


def _triangles(rules: RuleBase, parameters: Floats) -> Floats:
    positions = [term.corners for term in rules.input_terms + rules.output_terms]
    triangles: Floats = rules.corner_values(parameters[None])[0, np.array(positions)]
    return triangles


class _RivalEngine:
    def __init__(self, rules: RuleBase, system: _System, target: Floats) -> None:
        # A barred proposal repeats the current state, so the cache answers it.
        self._squares = cache(
            lambda *row: ((system(_triangles(rules, np.array(row))) - target) ** 2).sum()
        )

    def propose(self, parameters: Floats, switches: Flags, changed: int | None) -> Floats:
        return np.array([self._squares(*row) for row in parameters.tolist()])

    def keep(self, accepted: Flags) -> None:
        """The rivals carry nothing over from one evaluation to the next."""


def _pyfuzzylite(points: Floats, resolution: int) -> _System:
    import fuzzylite as fl

    terms = [fl.Triangle(name, 0, 0, 1) for name in ("low", "medium", "high") * 3]
    risk = fl.InputVariable("risk", minimum=0, maximum=10, terms=terms[:3])
    upkeep = fl.InputVariable("upkeep", minimum=0, maximum=10, terms=terms[3:6])
    downtime = fl.OutputVariable(
        "downtime",
        minimum=0,
        maximum=100,
        default_value=50,
        aggregation=fl.Maximum(),
        defuzzifier=fl.Centroid(resolution),
        terms=terms[6:],
    )
    block = fl.RuleBlock(
        conjunction=fl.Minimum(),
        disjunction=fl.Maximum(),
        implication=fl.Minimum(),
        activation=fl.General(),
        rules=[
            fl.Rule.create("if risk is high or upkeep is low then downtime is high"),
            fl.Rule.create("if risk is medium or upkeep is medium then downtime is medium"),
            fl.Rule.create("if risk is low and upkeep is high then downtime is low"),
        ],
    )
    engine = fl.Engine(
        input_variables=[risk, upkeep], output_variables=[downtime], rule_blocks=[block]
    )
    risk.value, upkeep.value = points.T

    def system(triangles: Floats) -> Floats:
        for term, corners in zip(terms, triangles.tolist(), strict=True):
            term.left, term.top, term.right = corners
        engine.process()
        return np.asarray(downtime.value)

    return system


def _scikit_fuzzy(points: Floats, resolution: int) -> _System:
    """Through its functions, which are faster than its control systems."""
    import skfuzzy

    universe = np.linspace(0, 100, resolution + 1)
    columns = np.repeat(points.T, 3, axis=0)

    def system(triangles: Floats) -> Floats:
        low, medium, high, poor, average, good = map(skfuzzy.trimf, columns, triangles[:6])
        heights = np.array([np.fmin(low, good), np.fmax(medium, average), np.fmax(high, poor)])
        shapes = np.array([skfuzzy.trimf(universe, corners) for corners in triangles[6:]])
        outlines = np.fmin(heights[:, :, None], shapes[:, None]).max(0)
        return np.array([skfuzzy.defuzz(universe, outline, "centroid") for outline in outlines])

    return system
