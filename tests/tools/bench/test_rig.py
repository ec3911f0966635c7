import sys
from types import SimpleNamespace

import pytest

from chillwatch_tools.bench.daemon import Contender, measure
from chillwatch_tools.bench.figures import Unavailable
from chillwatch_tools.bench.kills import raised_twice
from chillwatch_tools.bench.rig import Broker, open_rig
from chillwatch_tools.bench.site import Site, steady_server


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with open_rig() as rig:
        yield rig


def test_a_child_is_charged_its_own_cpu_and_its_failure_is_raised(rig):
    done = rig.run(sys.executable, "-c", "import time; time.sleep(0.3); print(time.process_time())")
    assert float(done.output) <= done.cpu_seconds < done.wall_seconds - 0.2
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        rig.run(sys.executable, "-c", "1 / 0")


def test_a_gateway_is_measured_in_real_time_while_it_assesses(rig):
    try:
        broker = Broker(rig)
    except Unavailable as reason:
        pytest.skip(str(reason))
    site = Site(rig, broker.port)
    site.poll(steady_server(1), 0.1)
    (cost,) = measure(broker, {"ours": Contender.started(site)}, 1).values()
    assert cost.microseconds > 0
    assert site.is_assessed()


@pytest.mark.parametrize(
    ("story", "strays"),
    [
        ("raised:a updated:a cleared:a raised:b", 0),
        ("raised:a raised:b", 1),
        ("raised:a cleared:b", 1),
        ("updated:a", 1),
    ],
)
def test_an_alarm_that_is_raised_twice_would_be_caught(story, strays):
    events = [
        SimpleNamespace(
            chiller="ch1", kind="data", cause="", circuit=None, state=state, alarm=alarm
        )
        for state, alarm in (word.split(":") for word in story.split())
    ]
    assert raised_twice(events) == strays
