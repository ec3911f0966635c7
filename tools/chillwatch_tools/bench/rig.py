"""Real processes to measure: mosquitto, gateways and commands, in a scratch folder on disk."""

import getpass
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from chillwatch_tools.bench.figures import Unavailable

HOST = "127.0.0.1"
GATEWAY = (sys.executable, "-m", "chillwatch")
TOOLS = (sys.executable, "-m", "chillwatch_tools")


def wait_until(condition: Callable[[], object], seconds: float = 120, pause: float = 0.02) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
    return True


def query(database: Path, sql: str) -> list[Any]:
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
        return connection.execute(sql).fetchall()


class Process(subprocess.Popen[bytes]):
    """A child, with what the kernel has counted of it. Its output goes to files in `folder`."""

    def __init__(self, command: Sequence[object], folder: Path, **environment: str) -> None:
        self.output, self._errors = folder / "stdout", folder / "stderr"
        threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        with self.output.open("wb") as output, self._errors.open("wb") as errors:
            super().__init__(
                list(map(str, command)),
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                env=os.environ | threads | environment,
            )
        self._proc = Path(f"/proc/{self.pid}")

    def check(self) -> bool:
        """Whether it still runs. Raises if it has failed."""
        if self.poll():
            raise RuntimeError(f"{self.args!r} failed:\n{self._errors.read_text()[-2000:]}")
        return self.returncode is None

    def listens_on(self, port: int) -> bool:
        self.check()
        with suppress(OSError), socket.create_connection((HOST, port)):
            return True
        return False

    def end(self) -> None:
        self.kill()
        self.wait()

    def stop(self) -> None:
        self.terminate()
        self.wait()
        self.check()

    def confine(self, core: int) -> None:
        for task in (self._proc / "task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(task.name), {core})

    def cpu_seconds(self) -> float:
        return time.clock_gettime(~self.pid << 3 | 2)  # the id that clock_getcpuclockid(3) gives

    def megabytes(self, measure: str = "VmRSS") -> float:
        return _counted(self._proc / "status", measure) * 1024 / 1e6

    def written_bytes(self) -> int:
        return _counted(self._proc / "io", "write_bytes")

    def sleeps(self) -> int:
        tasks = self._proc.glob("task/*/status")
        return sum(_counted(task, "voluntary_ctxt_switches") for task in tasks)

    def descriptors(self) -> int:
        return len(list((self._proc / "fd").iterdir()))


def _counted(file: Path, name: str) -> int:
    """Zero for what a process that has ended no longer has."""
    lines = (line.split() for line in file.read_text().splitlines())
    return next((int(words[1]) for words in lines if words[0] == f"{name}:"), 0)


class Finished(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float
    output: str


class Rig:
    """Whatever is started here ends when the rig does."""

    def __init__(self, root: Path, stack: ExitStack) -> None:
        self.root, self.stack = root, stack
        self._numbers = count(1)

    def folder(self) -> Path:
        folder = self.root / str(next(self._numbers))
        folder.mkdir()
        return folder

    def reserve_port(self) -> int:
        """No connection is given it as its own end, so a server can leave it and come back."""
        placeholder = self.stack.enter_context(socket.socket())
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        placeholder.bind((HOST, 0))
        return int(placeholder.getsockname()[1])

    def start(self, *command: object, folder: Path | None = None, **environment: str) -> Process:
        process = Process(command, folder or self.folder(), **environment)
        self.stack.callback(process.end)
        return process

    def run(self, *command: object, meanwhile: Callable[[], object] = lambda: None) -> Finished:
        started, peak = time.monotonic(), 0.0
        process = self.start(*command)
        # Left unreaped, so that its clock can still be read.
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            peak = max(peak, process.megabytes("VmHWM"))
            meanwhile()
            time.sleep(min((time.monotonic() - started) / 100, 0.1))
        cpu, wall = process.cpu_seconds(), time.monotonic() - started
        process.check()
        return Finished(cpu, wall, peak, process.output.read_text())


@contextmanager
def open_rig() -> Iterator[Rig]:
    if sys.platform != "linux":
        raise Unavailable("it reads Linux's counters in /proc")
    # /tmp is often held in memory, where nothing is written or synced.
    with (
        tempfile.TemporaryDirectory(
            prefix="chillwatch-bench-", dir=os.environ.get("TMPDIR", "/var/tmp")
        ) as root,
        ExitStack() as stack,
    ):
        yield Rig(Path(root).absolute(), stack)


class Broker:
    """A mosquitto that keeps its sessions when it is stopped and started."""

    def __init__(self, rig: Rig) -> None:
        self._program = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
        if not self._program:
            raise Unavailable("mosquitto is not installed (apt install mosquitto)")
        self._rig, self._folder = rig, rig.folder()
        self.port = rig.reserve_port()
        (self._folder / "mosquitto.conf").write_text(
            f"listener {self.port} {HOST}\nallow_anonymous true\nuser {getpass.getuser()}\n"
            "persistence true\nmax_queued_messages 0\nmax_inflight_messages 1000\n"
        )
        self._process: Process | None = None
        self.switch(on=True)

    def switch(self, *, on: bool) -> bool:
        """Returns whether that was a change."""
        if on == bool(self._process):
            return False
        if self._process:
            self._process.stop()
            self._process = None
        else:
            command = (self._program, "-c", "mosquitto.conf")
            self._process = self._rig.start(*command, folder=self._folder)
            wait_until(partial(self._process.listens_on, self.port))
        return True

    def subscribe(self, topic: str, receive: Callable[[str, bytes], None]) -> None:
        """At QoS 1 in a lasting session, so that the broker's own outages lose nothing."""
        granted: list[object] = []
        client = Client(CallbackAPIVersion.VERSION2, f"bench {topic}", clean_session=False)
        client.on_subscribe = lambda *answer: granted.append(answer)
        client.on_message = lambda _c, _u, message: receive(message.topic, bytes(message.payload))
        client.reconnect_delay_set(1, 1)
        client.connect(HOST, self.port)
        client.subscribe(topic, 1)
        client.loop_start()
        self._rig.stack.callback(client.loop_stop)
        self._rig.stack.callback(client.disconnect)
        wait_until(lambda: granted)
