"""A sample's dropout passes, masks and moments included, against other ways to run them.

Every contender has the shipped network's own weights.
"""

from functools import partial
from itertools import count

import numpy as np

from chillwatch.model.network import Network
from chillwatch.shipped import default_bundle
from chillwatch_tools.bench.figures import Figure
from chillwatch_tools.bench.inference_rivals import (
    batched_numpy,
    read_network,
    single_pass_flatbuffer,
)
from chillwatch_tools.network.invoke_loop import InvokeLoop
from chillwatch_tools.stopwatch import seconds_per_call


def run(quick: bool) -> list[Figure]:
    flatbuffer, spec = read_network(default_bundle())
    network, draws = Network(flatbuffer, spec), count()
    samples = np.random.default_rng(0).normal(size=(spec.rows, spec.inputs))
    block, alone, loop, batched = seconds_per_call(
        lambda: network.infer_many(samples, next(draws)),
        lambda: network.infer(samples[0], next(draws)),
        partial(InvokeLoop(single_pass_flatbuffer(flatbuffer), spec.passes), samples[0]),
        partial(batched_numpy(flatbuffer, spec), samples),
        calls=50,
        rounds=7 if quick else 40,
    )

    def timing(what: str, ours: float, rival: float, target: int | None = None) -> Figure:
        return Figure(
            f"{spec.passes} dropout passes of {what}",
            f"{ours * 1e6:.1f} us",
            f"{rival * 1e6:.1f} us",
            f"{rival / ours:.1f}x",
            f"{target}x" if target else "",
            rival / ours >= target if target else None,
        )

    among, invokes = f"one sample among {spec.rows}", f"a loop of {spec.passes} invokes"
    return [
        timing(f"{among}, against {invokes}", block / spec.rows, loop, 20),
        timing(f"{among}, against batched NumPy", block / spec.rows, batched / spec.rows),
        timing(f"a sample by itself, against {invokes}", alone, loop),
    ]
