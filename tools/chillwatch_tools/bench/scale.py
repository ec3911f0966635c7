"""Many chillers at 1 s, ten to a link, with the daemon held to one core."""

import os

from chillwatch.daemon.chiller import TURN_SECONDS
from chillwatch.store.reader import read_overview
from chillwatch_tools.bench.daemon import Contender, measure
from chillwatch_tools.bench.figures import Figure, at_most, never
from chillwatch_tools.bench.rig import Broker, open_rig
from chillwatch_tools.bench.site import Site, steady_server

FEW, MANY = 50, 500


def run(quick: bool) -> list[Figure]:
    seconds = TURN_SECONDS * (1 if quick else 2)
    with open_rig() as rig:
        broker, contenders = Broker(rig), {}
        for chillers in (FEW, MANY):
            site = Site(rig, broker.port)
            site.poll(steady_server(chillers, per_link=10), 1.0)
            contenders[str(chillers)] = Contender.started(site)
            site.daemon.confine(max(os.sched_getaffinity(0)))
        few, many = measure(broker, contenders, seconds).values()
        site.daemon.stop()
        counters = read_overview(site.state).snapshot.status.counters
    return [
        never(
            f"Polls missed or failed, {MANY} chillers for {seconds:.0f} s",
            counters.missed_polls + counters.failed_polls,
        ),
        at_most(
            f"CPU a sample, {MANY} chillers against {FEW}",
            many.microseconds,
            few.microseconds,
            "{:,.0f} us",
            1.1,
        ),
        Figure(
            f"Load of {MANY} chillers",
            f"{MANY * many.microseconds / 1e6:.0%} of the core, {many.megabytes:.0f} MB",
        ),
    ]
