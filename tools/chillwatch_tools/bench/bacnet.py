"""A hundred BACnet chillers at 10 s, each a device of its own, beside BAC0 reading the same points.

BAC0 announces itself by broadcast, so everything runs in a network namespace with only loopback.
"""

import shutil
import subprocess
import sys
import time
from importlib.util import find_spec
from itertools import count
from pathlib import Path

from msgspec import json

from chillwatch.store.reader import read_overview
from chillwatch_tools.bench.figures import Figure, Unavailable, at_most, never
from chillwatch_tools.bench.rig import Broker, open_rig, wait_until
from chillwatch_tools.bench.rival_env import calling, rival_python
from chillwatch_tools.bench.site import Site
from chillwatch_tools.simulate import Scenario, Server
from chillwatch_tools.simulate.scenario import MIDSUMMER

BAC0 = "BAC0==2026.7.25"
CHILLERS, INTERVAL = 100, 10.0
MOST_MEGABYTES = 100


def run(quick: bool) -> list[Figure]:
    if not find_spec("bacpypes3"):
        raise Unavailable("it needs the extra chillwatch[bacnet]")
    ip = shutil.which("ip") or shutil.which("ip", path="/usr/sbin:/sbin")
    if not (ip and shutil.which("unshare")):
        raise Unavailable("it needs unshare and ip, for a network namespace")
    # Inside, we are root, and mosquitto must not try to become anyone else.
    apart = ["unshare", "-rn", "sh", "-ec", f'{ip} link set lo up; LOGNAME=root exec "$@"', "-"]
    trial = subprocess.run([*apart, "true"], capture_output=True, text=True, check=False)
    if trial.returncode:
        raise Unavailable(f"no network namespace: {trial.stderr.strip()}")
    command = [sys.executable, "-m", __name__, str(rival_python(BAC0)), str(3 if quick else 12)]
    output = subprocess.run([*apart, *command], stdout=subprocess.PIPE, check=True).stdout
    return json.decode(output, type=list[Figure])


def _server() -> Server:
    """Healthy chillers at a nearly constant load, with fresh noise in every reply."""
    from chillwatch_tools.simulate.bacnet import BacnetServer

    scenario, replies = Scenario(interval=0.001), count()
    return BacnetServer(
        [scenario] * CHILLERS, lambda: MIDSUMMER + next(replies) * scenario.interval
    )


def _measure(python: Path, cycles: int) -> list[Figure]:
    with open_rig() as rig:
        site = Site(rig, Broker(rig).port)
        site.poll(_server(), INTERVAL)
        daemon = site.start()
        if not wait_until(site.is_assessed, pause=0.5):
            raise RuntimeError("the chillers are not all assessed")
        theirs = rig.stack.enter_context(_server())
        call = f"poll{[port for port, _ in theirs.addresses], len(Scenario().signals), INTERVAL}"
        script = calling(python, "chillwatch_tools.bench.bacnet_rival", call)
        rival = rig.start(*script, HOME=str(rig.root))
        wait_until(lambda: not rival.check() or rival.output.read_text(), pause=0.5)

        contenders = (daemon, site.server), (rival, theirs)
        before = [(process.cpu_seconds(), server.requests) for process, server in contenders]
        time.sleep(cycles * INTERVAL)
        ours, bac0 = (
            (process.cpu_seconds() - cpu) / (server.requests - requests) * 1e6
            for (process, server), (cpu, requests) in zip(contenders, before, strict=True)
            if process.check()
        )
        peak = daemon.megabytes("VmHWM")
        daemon.stop()
        counters = read_overview(site.state).snapshot.status.counters
    return [
        never(
            f"Polls missed or failed, {CHILLERS} BACnet chillers for {cycles * INTERVAL:.0f} s",
            counters.missed_polls + counters.failed_polls,
        ),
        at_most(
            "CPU a sample, against BAC0 only reading the values", ours, bac0, "{:,.0f} us", 0.5
        ),
        Figure(
            "Peak resident memory",
            f"{peak:.1f} MB",
            target=f"at most {MOST_MEGABYTES} MB",
            met=peak <= MOST_MEGABYTES,
        ),
    ]


if __name__ == "__main__":
    sys.stdout.buffer.write(json.encode(_measure(Path(sys.argv[1]), int(sys.argv[2]))))
