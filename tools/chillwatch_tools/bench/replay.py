"""`replay` of a year at 10 s: its whole process, against only the rival's inference loop."""

import json
from functools import partial

import numpy as np

from chillwatch.shipped import default_bundle
from chillwatch.store.reader import read_alarms
from chillwatch_tools.bench.figures import Figure, at_most
from chillwatch_tools.bench.inference import read_network, single_pass_flatbuffer
from chillwatch_tools.bench.rig import TOOLS, Broker, Rig, open_rig
from chillwatch_tools.bench.site import Site, healthy_baseline
from chillwatch_tools.network.invoke_loop import InvokeLoop
from chillwatch_tools.simulate import Scenario
from chillwatch_tools.simulate.scenario import DAY
from chillwatch_tools.stopwatch import seconds_per_call

_STORY = Scenario(fault="refrigerant_leak", onset=DAY / 2, ramp=DAY, nightly_stop=DAY / 8)


def _command(rig: Rig, scenario: Scenario, days: float) -> tuple[object, ...]:
    log, baseline = rig.folder() / "log.csv", rig.root / "baseline.json"
    baseline.write_bytes(healthy_baseline())
    columns = scenario.write_log(log, days * DAY)
    return (*TOOLS, "replay", log, "--columns", columns, "--baseline", baseline, "--json")


def _same_as_live(rig: Rig, days: float) -> Figure:
    site = Site(rig, Broker(rig).port)
    site.poll(site.follow([_STORY], _STORY.interval, days), _STORY.interval)
    site.start("flat-out").wait()
    live = [(e.time, e.kind, e.state, e.fault) for e in read_alarms(site.state)]
    events = map(json.loads, rig.run(*_command(rig, _STORY, days)).output.splitlines())
    replayed = [(e["time"], e["kind"], e["state"], e["fault"]) for e in events]
    return Figure(
        f"Alarm events of a leak over {days} days, against the daemon's",
        str(len(replayed)),
        str(len(live)),
        target="the same, to the second",
        met=bool(live) and replayed == live,
    )


def run(quick: bool) -> list[Figure]:
    days, scenario = 30 if quick else 365, Scenario()
    flatbuffer, spec = read_network(default_bundle())
    loop = partial(InvokeLoop(single_pass_flatbuffer(flatbuffer, spec)), np.ones(spec.inputs))
    timings: list[float] = []
    with open_rig() as rig:
        same = _same_as_live(rig, 2 if quick else 4)
        short = rig.run(*_command(rig, scenario, days / 10))
        # The loop is timed all the while, so that both meet the same machine, and its best counts.
        long = rig.run(
            *_command(rig, scenario, days),
            meanwhile=lambda: timings.extend(seconds_per_call(loop, calls=30, rounds=1)),
        )
    ours, rival = long.cpu_seconds / (days * DAY / scenario.interval), min(timings)
    return [
        Figure(
            f"CPU a row, {days} days at 10 s, against 100 invokes alone",
            f"{ours * 1e6:.0f} us ({long.cpu_seconds:.0f} s in all)",
            f"{rival * 1e6:.0f} us",
            f"{rival / ours:.1f}x",
            "at least 4x",
            rival / ours >= 4,
        ),
        at_most(
            "Peak memory, against a tenth of the log",
            long.peak_megabytes,
            short.peak_megabytes,
            "{:.0f} MB",
            1.1,
        ),
        same,
    ]
