"""A site in a folder: a Modbus device, a broker, a config, and daemons to run on them."""

import os
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from chillwatch.core.errors import InputError
from chillwatch.daemon.clock import SimulatedClock
from chillwatch.daemon.gateway import Gateway
from chillwatch.store.reader import read_overview
from tests.support.broker import Broker
from tests.support.modbus import FakeDevice, wait_for

START = 1_800_000_000.0
SENTINEL = 32767
BRISK = {"WATCHDOG_USEC": "1000000"}  # a short watchdog makes the daemon review its state often


def moments(count, interval=10.0, start=0):
    return ((START + n * interval, n * interval) for n in range(start, start + count))


class Site:
    """Each chiller reads `power` from register 0 and `oil_sump_temp` from register 1."""

    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        self.config, self.state = folder / "gateway.toml", folder / "state"
        self.broker = stack.enter_context(Broker(folder))
        self.device = stack.enter_context(FakeDevice()).listen()
        self.device.registers = {0: 150, 1: 48}
        self.configure()

    def configure(self, *, chillers=1, interval=0.02, gateway="", mqtt="", rest="", tables=None):
        if tables is None:
            tables = "".join(self.chiller(f"ch{unit}", unit) for unit in range(1, chillers + 1))
        self.config.write_text(
            f'[gateway]\nid = "plant"\npoll_interval = {interval}\n{gateway}\n'
            f"[mqtt]\nport = {self.broker.port}\n{mqtt}\n{tables}\n{rest}\n"
        )

    def chiller(self, name, unit=1, link=None, timeout=5.0):
        point = f'table = "holding", type = "int16", invalid = [{SENTINEL}]'
        return (
            f'[[chiller]]\nid = "{name}"\nlink = "{link or self.device.link}"\nunit = {unit}\n'
            f"timeout = {timeout}\n[chiller.signals]\n"
            f'power = {{ {point}, address = 0, unit = "kW" }}\n'
            f'oil_sump_temp = {{ {point}, address = 1, unit = "degC" }}\n'
        )

    def break_sensor(self, broken=True):
        """A data alarm follows after three polls."""
        self.device.registers[1] = SENTINEL if broken else 48

    def start(self, config=None, limit=None, **environment):
        """`chillwatch run`, as a process."""
        command = [sys.executable, "-m", "chillwatch", "run", "--config", config or self.config]
        command = ["prlimit", limit, *command] if limit else command
        # Without cached bytecode, compiling would be most of the time that these tests take.
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1" if limit else ""} | environment
        with (self.folder / "daemon.log").open("a") as log:
            daemon = subprocess.Popen(command, stderr=log, env=environment)
        self.stack.callback(daemon.wait)
        self.stack.callback(daemon.kill)
        return daemon

    def gateway(self, times):
        return Gateway(self.config, SimulatedClock(times))

    def simulate(self, times, parting_seconds=0.0):
        """Run the daemon here, on a fast clock, until the moments end."""
        self.gateway(times).run(parting_seconds)

    @property
    def log(self):
        return (self.folder / "daemon.log").read_text()

    def rows(self, query):
        uri = f"{(self.state / 'chillwatch.db').as_uri()}?mode=ro"
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            return connection.execute(query).fetchall()

    def count(self, table="samples"):
        try:
            return self.rows(f"SELECT count(*) FROM {table}")[0][0]
        except sqlite3.OperationalError:  # not created yet
            return 0

    def wait_for_samples(self, more=5):
        enough = self.count() + more
        wait_for(lambda: self.count() >= enough, 40)

    @property
    def status(self):
        return read_overview(self.state).snapshot.status

    def wait_for_problem(self, words):
        def reported():
            try:
                return any(words in problem for problem in self.status.problems)
            except InputError:  # not reported yet
                return False

        wait_for(reported, 40)


@pytest.fixture
def site(tmp_path):
    with ExitStack() as stack:
        yield Site(tmp_path, stack)


def stop(daemon):
    daemon.terminate()
    assert daemon.wait(20) == 0
