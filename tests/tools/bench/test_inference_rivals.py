import numpy as np
import pytest

from chillwatch.model.network import Network
from chillwatch.shipped import default_bundle
from chillwatch_tools.bench import inference_rivals as rivals
from chillwatch_tools.network.invoke_loop import InvokeLoop


@pytest.mark.parametrize("rival", ["loop", "numpy"])
def test_each_rival_computes_what_the_gateway_does(rival):
    flatbuffer, spec = rivals.read_network(default_bundle())
    network = Network(flatbuffer, spec)
    samples = np.random.default_rng(0).normal(size=(200, spec.inputs))
    x = max(samples, key=lambda sample: network.infer(sample, 0)[1].max())
    ours = np.mean([network.infer(x, draw) for draw in range(50)], axis=0)
    assert ours[1].max() > 0.1
    batched = rivals.batched_numpy(flatbuffer, spec)
    infer = {
        "loop": InvokeLoop(rivals.single_pass_flatbuffer(flatbuffer), spec.passes),
        "numpy": lambda x: batched(np.vstack([samples[: spec.rows - 1], x]))[-1],
    }[rival]
    theirs = np.mean([infer(x) for _ in range(50)], axis=0)
    np.testing.assert_allclose(theirs, ours, atol=0.025)
