"""Everyday commands and a chiller's page on a year's database, against one of three hours.

The daemon itself writes the year, with a fault every other month. Times are the best of five.
"""

import json
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from urllib.request import ProxyHandler, build_opener

import numpy as np

from chillwatch.store.schema import visit
from chillwatch_tools.bench.figures import Figure, at_most, within
from chillwatch_tools.bench.rig import GATEWAY, HOST, Broker, Rig, open_rig, wait_until
from chillwatch_tools.bench.site import Site, troubled
from chillwatch_tools.simulate import Recording, Scenario, Server

_ROUNDS = 5  # and as many further chillers, each with a data alarm to acknowledge
_INTERVAL = 300.0  # what old samples are thinned to
_PAGE_MEGABYTES, _PLANT = 100, 30
_MEMORY = "Peak memory of `web`"


def _commands(rig: Rig, site: Site, chiller: str) -> Iterator[tuple[str, float]]:
    started = time.monotonic()
    site.start()
    yield "Start to ready", time.monotonic() - started
    wait_until(site.is_warm)
    for name, *words in (["status"], ["ack", chiller, "--all"]):
        yield f"`{name}`", rig.run(*GATEWAY, name, *words, "--config", site.config).wall_seconds
    site.daemon.stop()


def _seconds_to_get(port: int, path: str) -> float:
    opener, asked = build_opener(ProxyHandler({})), time.monotonic()
    with opener.open(f"http://{HOST}:{port}{path}") as page:
        page.read()
    return time.monotonic() - asked


def _plant_page(rig: Rig, site: Site) -> float:
    """The first after a start, with the year's chiller copied until there are so many."""
    names = [f"copy{number}" for number in range(_PLANT)]
    with visit(site.state, writing=True) as database, database.atomic():
        for table, key in (("hours", "chiller"), ("days", "chiller"), ("chillers", "id")):
            rows = list(database.table(table).rows_where(f"{key} = 'ch1'"))
            database.table(table).insert_all(row | {key: name} for name in names for row in rows)
        database.execute("UPDATE chillers SET state = json_set(state, '$.id', id)")
        change = "json_set(value, '$.chillers', json(?)) WHERE key = 'snapshot'"
        database.execute(f"UPDATE gateway SET value = {change}", (json.dumps(names),))
    port = rig.reserve_port()
    web = rig.start(*GATEWAY, "web", "--config", site.config, "--port", port, "--no-broker")
    wait_until(partial(web.listens_on, port))
    return _seconds_to_get(port, "/")


def _page(rig: Rig, site: Site) -> Iterator[tuple[str, float]]:
    port = rig.reserve_port()

    def seconds_to_get(period: str) -> float:
        return _seconds_to_get(port, f"/chiller/ch1?period={period}")

    started = time.monotonic()
    web = rig.start(*GATEWAY, "web", "--config", site.config, "--port", port, "--no-broker")
    wait_until(partial(web.listens_on, port))
    seconds_to_get("30d")
    yield "`web`, from its start to a chiller's page", time.monotonic() - started
    yield "A page of 30 days, drawn afresh", seconds_to_get("721h")
    yield "A page of the year, drawn afresh", seconds_to_get("365d")
    yield "That page again", seconds_to_get("365d")
    yield _MEMORY, web.megabytes("VmHWM")
    web.end()


def run(quick: bool) -> list[Figure]:
    days, scenario = 30 if quick else 365, Scenario()
    times, values = scenario.arrays(60)
    values[:, -1] = np.nan
    chillers: list[Scenario | Recording] = [scenario]
    chillers += [Recording(scenario.signals, times, values)] * _ROUNDS
    taken: dict[str, dict[Site, list[float]]] = defaultdict(lambda: defaultdict(list))
    with open_rig() as rig:
        broker = Broker(rig)
        full, empty = sites = Site(rig, broker.port), Site(rig, broker.port)
        full.poll(full.follow([troubled(0, days, _INTERVAL, 30)], _INTERVAL, days), _INTERVAL)
        full.start("flat-out").wait()
        full.unplug()
        for site in sites:
            site.warm_up()
            site.poll(Server(chillers, site.now), 10.0)
        for number in range(_ROUNDS):
            for site in sites:
                for what, cost in (*_commands(rig, site, f"ch{number + 2}"), *_page(rig, site)):
                    taken[what][site].append(cost)
        size = full.database.stat().st_size / 1e6
        plant = 1000 * _plant_page(rig, full)
    peak = max(taken.pop(_MEMORY)[full])
    return [
        Figure(f"A database of {days} days", f"{size:.0f} MB"),
        *(
            at_most(what, 1000 * min(costs[full]), 1000 * min(costs[empty]), "{:.0f} ms", 2)
            for what, costs in taken.items()
        ),
        within(_MEMORY, peak, _PAGE_MEGABYTES, "MB"),
        within(f"The page of {_PLANT} such chillers, with their findings", plant, 1000, "ms"),
    ]
