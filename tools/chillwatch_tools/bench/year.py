"""A simulated year of eight chillers in one daemon, with outages and steps of the wall clock.

Six have a baseline and a fault every other fortnight; two start by learning theirs. The cap is set
so low that it is reached in the first months.
"""

import random
import time
from collections import Counter
from contextlib import suppress

import msgspec

from chillwatch.core.records import AlarmEvent
from chillwatch.store.reader import read_alarms, read_overview
from chillwatch_tools.bench.figures import Figure, never
from chillwatch_tools.bench.hurried import WALL_ERROR
from chillwatch_tools.bench.kills import raised_twice
from chillwatch_tools.bench.rig import Broker, open_rig, query, wait_until
from chillwatch_tools.bench.site import Site, troubled
from chillwatch_tools.simulate.scenario import DAY, MIDSUMMER

CHILLERS, LEARNERS = 8, 2
INTERVAL = 1800.0
FLAT_MEGABYTES = 5


def run(quick: bool) -> list[Figure]:
    days, cap = (40, 3) if quick else (365, 15)
    chance, troubles, events = random.Random(0), Counter[str](), set[AlarmEvent]()
    memory, descriptors, disk = [], [], 0
    with open_rig() as rig:
        broker = Broker(rig)
        broker.subscribe(
            "chillwatch/+/+/alarm",
            lambda _, text: events.add(msgspec.json.decode(text, type=AlarmEvent)),
        )
        site = Site(rig, broker.port)
        chillers = [troubled(seed, days, INTERVAL, spell_days=14) for seed in range(CHILLERS)]
        storage = f"[storage]\nmax_megabytes = {cap}\n"
        site.poll(site.follow(chillers, INTERVAL, days), INTERVAL, storage, LEARNERS)
        daemon = site.start("flat-out")

        def watch_until(day: float) -> None:
            nonlocal disk
            while site.now() < MIDSUMMER + day * DAY and daemon.check():
                with suppress(FileNotFoundError):
                    disk = max(disk, sum(file.stat().st_size for file in site.state.rglob("*")))
                time.sleep(0.02)

        for week in range(0, days - 7, 7):
            watch_until(week + 1)
            trouble = ("broker outages", "Modbus outages", "clock steps")[week % 3]
            troubles[trouble] += 1
            if trouble == "broker outages":
                broker.switch(on=False)
            elif trouble == "Modbus outages":
                site.unplug()
            else:
                site.dial[WALL_ERROR] = chance.choice((-1, 1)) * 10 ** chance.uniform(2, 9)
            watch_until(week + 1 + chance.uniform(0.2, 3))
            broker.switch(on=True)
            site.dial[WALL_ERROR] = 0
            if trouble == "Modbus outages":
                site.plug()
            watch_until(week + 7)
            memory.append(daemon.megabytes())
            descriptors.append(daemon.descriptors())
        watch_until(days + 1)
        counters = read_overview(site.state).snapshot.status.counters
        [(kept,)] = query(site.database, "SELECT count(*) FROM samples")
        # A pause between reconnections lasts simulated weeks, so the year can end in one.
        site.deliver()
        alarms = read_alarms(site.state)
        stored = set(alarms)
        wait_until(lambda: stored <= events, 10)

    growth, expected = max(memory) - memory[0], round(days * DAY / INTERVAL) * CHILLERS
    removed = counters.thinned_samples + counters.dropped_samples
    return [
        Figure(
            f"{days} days of {CHILLERS} chillers at {INTERVAL / 60:.0f} min",
            f"{counters.samples:,} samples, {len(alarms):,} alarm events, "
            + ", ".join(f"{count} {name}" for name, count in troubles.items()),
        ),
        Figure(
            "Resident memory, from the first week to its highest",
            f"{memory[0]:.1f} to {max(memory):.1f} MB",
            target=f"within {FLAT_MEGABYTES} MB",
            met=growth <= FLAT_MEGABYTES,
        ),
        Figure(
            "The state directory at its largest",
            f"{disk / 1e6:.1f} MB, with {removed:,} samples thinned or dropped",
            target=f"at most {cap} MB",
            met=disk <= cap * 1e6 and removed > 0,
        ),
        Figure(
            "Descriptors, week by week",
            f"{min(descriptors)} to {max(descriptors)}",
            target="flat, but for the broker's socket",
            met=max(descriptors) - min(descriptors) <= 1,
        ),
        never("Polls neither stored nor counted as removed", abs(expected - kept - removed)),
        never("Alarm events that the database or the subscriber lacks", len(stored ^ events)),
        never("Alarms raised twice, or forgotten", raised_twice(alarms)),
    ]
