"""How the time of a sweep grows as the downtime example is padded with rules or parameters."""

from collections.abc import Callable
from functools import partial

import numpy as np

from chillwatch_tools.fbl.inference import Misfit
from chillwatch_tools.fbl.rule_file import parse_rules
from chillwatch_tools.fbl.sampler import CHAINS, Sampler
from chillwatch_tools.fbl.synthetic import DOWNTIME_TRUTH, example_text, generate
from chillwatch_tools.stopwatch import seconds_per_call

SIZES = (12, 25, 50, 100)
LINEAR = 1.1  # the largest exponent that counts as linear, allowing for timing noise


def _rules(size: int, start: str = "if") -> str:
    """Each added rule brings an input of its own, as in the paper."""
    return "".join(
        f"input extra{n} from 0 to 1\n  on: 0, 1, 1\n{start} extra{n} is on and loc_risk is medium "
        f"then downtime is {('low', 'medium', 'high')[n % 3]}\n"
        for n in range(size - 3)
    )


def _parameters(size: int) -> str:
    """The added parameters belong to terms that no rule uses, as in the paper."""
    terms = "".join(f"  term{n}: 0, ?, 1\n" for n in range(size - len(DOWNTIME_TRUTH)))
    return f"input extra from 0 to 1\n{terms}"


PADDINGS: dict[str, Callable[[int], str]] = {
    "rules": _rules,
    "optional rules": partial(_rules, start="maybe if"),
    "parameters": _parameters,
}


def sweep_seconds(padding: str, rounds: int = 5) -> list[float]:
    """The CPU time of one sweep over 100 points, at each of SIZES."""
    sweeps = []
    for size in SIZES:
        rules = parse_rules(example_text("downtime") + PADDINGS[padding](size), padding)
        truth = [(each.low + each.high) / 2 for each in rules.parameters]
        sample = generate(rules, truth, 100, np.random.default_rng(0))
        sampler = Sampler(rules, Misfit(rules, *sample), 100, CHAINS, seed=0)
        sampler.burn_in(4)
        sweeps.append(partial(sampler.draw, 1))
    return seconds_per_call(*sweeps, calls=4, rounds=rounds)


def exponent(seconds: list[float]) -> float:
    """The power of size that time follows over the upper sizes, where overhead hides least."""
    return float(np.polyfit(np.log(SIZES[1:]), np.log(seconds[1:]), 1)[0])
