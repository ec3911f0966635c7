"""SIGKILL the daemon at random moments while alarms come and go, and so does the broker.

After each kill a copy of its files is checked, so that the next daemon finds them as they were
left. In the end the database is held against those copies and against what a subscriber got.
"""

import json
import random
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import msgspec

from chillwatch.core.records import AlarmEvent
from chillwatch.store.reader import read_alarms, read_samples
from chillwatch_tools.bench.figures import Figure, never
from chillwatch_tools.bench.rig import Broker, Rig, open_rig, query, wait_until
from chillwatch_tools.bench.site import Site, troubled

CHILLERS = 4
_STEP, _INTERVAL, _LONGEST_LIFE = 300.0, 0.004, 0.5  # simulated seconds a cycle; real seconds
# Some lives last for so much simulated time, so that a fault is raised on a machine of any speed.
_LONG_LIFE_EVERY, _LONG_LIFE_SECONDS = 4, 12 * 3600.0
_TABLES = ("samples", "alarms")


def raised_twice(events: Iterable[AlarmEvent]) -> int:
    """Events, in order, that raise what is already raised or go on with what is not."""
    active: dict[tuple[str, str, str, str | None], str] = {}
    strays = 0
    for event in events:
        key = event.chiller, event.kind, event.cause, event.circuit
        strays += active.get(key) != (None if event.state == "raised" else event.alarm)
        active[key] = event.alarm
        if event.state == "cleared":
            del active[key]
    return strays


def _sorted(record: object) -> bytes:
    """To JSON, 1 and 1.0 are the same number."""
    plain = json.loads(msgspec.json.encode(record), parse_int=float)
    return msgspec.json.encode(plain, order="sorted")


def _inspect(rig: Rig, site: Site) -> tuple[bool, set[tuple[Any, ...]]]:
    """Whether the database is intact, and the last rows that it has committed."""
    copy = shutil.copytree(site.state, rig.root / "copy") / site.database.name
    rows = {
        row
        for table in _TABLES
        for row in query(copy, f"SELECT * FROM {table} ORDER BY number DESC LIMIT {CHILLERS}")
    }
    intact = query(copy, "PRAGMA integrity_check") == [("ok",)]
    shutil.rmtree(copy.parent)
    return intact, rows


def _live_for(site: Site, seconds: float) -> None:
    until = site.now() + seconds
    wait_until(lambda: not site.daemon.check() or site.now() >= until)


def run(quick: bool) -> list[Figure]:
    kills, chance = 12 if quick else 200, random.Random(0)
    life_seconds = _LONGEST_LIFE / _INTERVAL * _STEP + _LONG_LIFE_SECONDS / _LONG_LIFE_EVERY
    days = kills * life_seconds / 86_400 + 1
    received: dict[str, set[bytes]] = defaultdict(set)
    committed, damaged, outages = set(), 0, 0
    with open_rig() as rig:
        broker = Broker(rig)
        for ending in ("sample", "alarm"):
            topic = f"chillwatch/+/+/{ending}"
            broker.subscribe(
                topic, lambda topic, text: received[topic].add(_sorted(json.loads(text)))
            )
        site = Site(rig, broker.port)
        chillers = [troubled(seed, days, _STEP, spell_days=0.75) for seed in range(CHILLERS)]
        site.poll(site.follow(chillers, _STEP, days), _INTERVAL)
        for number in range(kills):
            site.start("paced")
            if number % _LONG_LIFE_EVERY == 0:
                _live_for(site, _LONG_LIFE_SECONDS)
            time.sleep(chance.uniform(0, _LONGEST_LIFE / 2))
            on = chance.random() < 0.7
            outages += broker.switch(on=on) and not on
            time.sleep(chance.uniform(0, _LONGEST_LIFE / 2))
            site.daemon.check()
            site.daemon.end()
            intact, rows = _inspect(rig, site)
            damaged += not intact
            committed |= rows

        broker.switch(on=True)
        site.deliver()
        stored = _payloads(site)
        wait_until(lambda: all(stored[topic] <= received[topic] for topic in stored), 60, 0.5)
        kept = {row for table in _TABLES for row in query(site.database, f"SELECT * FROM {table}")}
        spans = "SELECT count(*), count(DISTINCT seq), max(seq) FROM samples GROUP BY chiller"
        gaps = sum(
            rows + last - 2 * distinct for rows, distinct, last in query(site.database, spans)
        )
        events = read_alarms(site.state)
        damaged += len(list(site.state.glob("*.corrupt-*")))

    raised = Counter(event.kind for event in events if event.state == "raised")
    samples = sum(map(len, stored.values())) - len(events)
    return [
        Figure(
            "Kills",
            f"{kills}, over {outages} broker outages, {samples:,} samples and "
            f"{len(events):,} alarm events",
        ),
        Figure(
            "Alarms raised meanwhile",
            ", ".join(f"{count} {kind}" for kind, count in raised.most_common()),
            target="fault and data",
            met=bool(raised["fault"] and raised["data"]),
        ),
        never("Committed rows lost, and gaps or repeats in `seq`", len(committed - kept) + gaps),
        never(
            "Stored samples and events that the subscriber never got",
            sum(len(stored[topic] - received[topic]) for topic in stored),
        ),
        never(
            "Published samples and events that differ from those stored",
            sum(len(received[topic] - stored[topic]) for topic in received),
        ),
        never("Alarms raised twice, or forgotten", raised_twice(events)),
        never("Failed integrity checks", damaged),
    ]


def _payloads(site: Site) -> dict[str, set[bytes]]:
    payloads: dict[str, set[bytes]] = defaultdict(set)
    for number in range(1, CHILLERS + 1):
        chiller = f"ch{number}"
        for ending, read in (("sample", read_samples), ("alarm", read_alarms)):
            records = read(site.state, chiller)
            payloads[f"chillwatch/{site.name}/{chiller}/{ending}"] = set(map(_sorted, records))
    return payloads
