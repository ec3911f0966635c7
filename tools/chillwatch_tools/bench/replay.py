"""`replay` and `report` of a year at 5 minutes, as whole commands, and CAMBER on the same file."""

import json
from collections import defaultdict
from dataclasses import replace

from chillwatch.store.reader import read_alarms
from chillwatch_tools.bench.figures import Figure, Unavailable, at_most
from chillwatch_tools.bench.revision import Revision
from chillwatch_tools.bench.rig import TOOLS, Broker, Rig, open_rig
from chillwatch_tools.bench.rival_env import CAMBER, calling, rival_python
from chillwatch_tools.bench.site import Site, healthy_baseline
from chillwatch_tools.simulate import Scenario
from chillwatch_tools.simulate.scenario import DAY

_LEAK = Scenario(fault="refrigerant_leak", onset=DAY / 2, ramp=DAY, nightly_stop=DAY / 8)
_YEAR = Scenario(fault="condenser_fouling", onset=300 * DAY, ramp=45 * DAY, interval=300)


def _log(rig: Rig, scenario: Scenario, days: float) -> tuple[object, ...]:
    """The arguments that give a log, its map and, last, a baseline."""
    log, baseline = rig.folder() / "log.csv", rig.root / "baseline.json"
    baseline.write_bytes(healthy_baseline())
    return log, "--columns", scenario.write_log(log, days * DAY), "--baseline", baseline


def _same_as_live(rig: Rig, days: float) -> Figure:
    site = Site(rig, Broker(rig).port)
    site.poll(site.follow([_LEAK], _LEAK.interval, days), _LEAK.interval)
    site.start("flat-out").wait()
    live = [(e.time, e.kind, e.state, e.fault) for e in read_alarms(site.state)]
    lines = rig.run(*TOOLS, "replay", *_log(rig, _LEAK, days), "--json").output.splitlines()
    replayed = [(e["time"], e["kind"], e["state"], e["fault"]) for e in map(json.loads, lines)]
    return Figure(
        f"Alarm events of a leak over {days} days, against the daemon's",
        str(len(replayed)),
        str(len(live)),
        target="the same, to the second",
        met=bool(live) and replayed == live,
    )


def _speeds(rig: Rig, rounds: int, beside: Revision | None) -> list[Figure]:
    log, figures = _log(rig, _YEAR, 365), []
    commands = {
        "replay": (*TOOLS, "replay", *log),
        "unaided": (*TOOLS, "replay", *log[:-2]),
        "report": (*TOOLS, "report", *log, "--out", "report.html"),
    }
    if beside:
        (baseline := rig.folder() / "baseline.json").write_bytes(beside.baseline)
        commands["beside"] = (*beside.launcher, *TOOLS, "replay", *log[:-1], baseline)
        rig.run(*commands["beside"])  # its first run also compiles it
    try:
        call = f"judge_log({str(log[0])!r}, 28)"
        commands["CAMBER"] = (
            *calling(rival_python(CAMBER), "chillwatch_tools.bench.camber", call),
        )
    except Unavailable as reason:
        figures.append(Figure("CAMBER", f"skipped: {str(reason).splitlines()[0]}"))
    seconds = defaultdict(list)
    for name, command in list(commands.items()) * rounds:
        seconds[name].append(rig.run(*command).cpu_seconds)
    return figures + [
        at_most(f"CPU of {what}", min(seconds[ours]), min(seconds[other]), "{:.2f} s", limit)
        for what, ours, other, limit in (
            ("`replay`, a year at 5 minutes, against CAMBER", "replay", "CAMBER", 1),
            ("the same, learning its own baseline", "unaided", "CAMBER", 1),
            (f"`replay` of that year, against {beside and beside.name}", "replay", "beside", 1),
            ("`report` on that year, against `replay`", "report", "replay", 1.3),
        )
        if other in commands
    ]


def _memory(rig: Rig, days: float) -> Figure:
    long, short = (
        rig.run(*TOOLS, "replay", *_log(rig, replace(_YEAR, interval=10), length)).peak_megabytes
        for length in (days, days / 10)
    )
    what = f"Peak memory of `replay`, {days} days at 10 s, against a tenth of that"
    return at_most(what, long, short, "{:.0f} MB", 1.1)


def run(quick: bool, beside: Revision | None = None) -> list[Figure]:
    with open_rig() as rig:
        speeds = _speeds(rig, 1 if quick else 5, beside)
        return [*speeds, _memory(rig, 30 if quick else 120), _same_as_live(rig, 2 if quick else 4)]
