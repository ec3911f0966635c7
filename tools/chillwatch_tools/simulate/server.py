"""A read-only Modbus TCP server whose units show a scenario or a log, at the caller's time.

Signal number N is a big-endian float32 in stored units at address 2 N, as input and as holding
registers. A missing value is NaN.
"""

import selectors
import socket
import struct
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from chillwatch.core.errors import InputError
from chillwatch.core.machine.description import Machine
from chillwatch_tools.physics.fluids import Array
from chillwatch_tools.simulate.scenario import Scenario
from chillwatch_tools.simulate.tables import assignments, machine_tables

if TYPE_CHECKING:
    from chillwatch_tools.logs import Log

MAX_UNITS = 247  # on one port, by the Modbus specification

HOST = "127.0.0.1"
_ILLEGAL_FUNCTION, _ILLEGAL_ADDRESS, _ILLEGAL_VALUE, _NO_SUCH_UNIT = 1, 2, 3, 11


@dataclass(frozen=True)
class Recording:
    """Rows to be played back. Each is shown until the time of the next; the last one stays."""

    signals: tuple[str, ...]
    times: Array
    values: Array
    described: Machine | None = None

    @classmethod
    def of(cls, log: "Log") -> Self:
        return cls(log.signals, *log.arrays(), log.machine)

    @property
    def machine(self) -> Machine:
        return self.described or Machine(self.signals)

    def window(self, time: float) -> tuple[Array, Array, float]:
        return self.times, self.values, np.inf


class Panel:
    """The registers of one source."""

    def __init__(self, source: Scenario | Recording) -> None:
        self._source = source
        self._since = self._until = -np.inf
        self.registers(0)  # or hundreds of units would all make their first rows during one poll

    def registers(self, time: float) -> bytes:
        time += 1e-6  # a clock that adds up intervals may fall just short of a row's time
        if not self._since <= time < self._until:
            self._times, values, self._until = self._source.window(time)
            self._since = min(self._times[0], time)
            # Minus zero would be taken for a sentinel; what is too large becomes infinite.
            with np.errstate(over="ignore"):
                self._rows = (values.astype(np.float32) + np.float32(0)).astype(">f4")
        row = max(int(self._times.searchsorted(time, "right")) - 1, 0)
        return bytes(self._rows[row].tobytes())


class Server:
    """Serves `sources` as units 1, 2, ... on loopback, from a thread, while it is entered.

    `clock` gives the Unix time to show, and is asked at every request. Past `units_per_port` the
    units go on from 1 on the next port. Port 0 takes free ports.
    """

    scheme = "tcp"

    def __init__(
        self,
        sources: Sequence[Scenario | Recording],
        clock: Callable[[], float],
        port: int = 0,
        units_per_port: int = MAX_UNITS,
    ) -> None:
        self._sources = sources
        self._clock = clock
        self._port = port
        self._units_per_port = units_per_port
        self.addresses: list[tuple[int, int]] = []  # the port and unit of each source
        self.requests = 0

    def __enter__(self) -> Self:
        panels = {id(source): Panel(source) for source in self._sources}
        with ExitStack() as stack:
            self._selector = stack.enter_context(selectors.DefaultSelector())
            stack.callback(self._close_sockets)
            for index, first in enumerate(range(0, len(self._sources), self._units_per_port)):
                sources = self._sources[first : first + self._units_per_port]
                units = {unit: panels[id(source)] for unit, source in enumerate(sources, 1)}
                port = self._port and self._port + index
                try:
                    port = self._listen(port, units)
                except OSError as error:
                    raise InputError(f"cannot serve on port {port}: {error.strerror}") from None
                self.addresses += [(port, unit) for unit in units]
            alarm, bell = socket.socketpair()
            self._watch(bell, None)
            thread = threading.Thread(target=self._serve, name="simulator", daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(alarm.close)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def chiller_tables(self, baselines: Sequence[str | None] = ()) -> str:
        """The `[[chiller]]` tables, ch1 onwards, of a gateway config that reads this server."""
        tables = ""
        for index, (port, unit) in enumerate(self.addresses):
            keys = {
                "id": f"ch{index + 1}",
                **self._link(port, unit),
                "baseline": baselines[index] if baselines else None,
            }
            tables += "\n".join(("", "[[chiller]]", *assignments(keys), ""))
            tables += machine_tables(self._sources[index].machine, self._place, "chiller.")
        return tables

    def gateway_config(
        self,
        baselines: Sequence[str | None] = (),
        mqtt_port: int = 1883,
        poll_interval: float = 10.0,
    ) -> str:
        """A whole gateway config for this server and a broker on the same machine."""
        return (
            f'[gateway]\nid = "simulated"\nstate_dir = "state"\npoll_interval = {poll_interval}\n\n'
            f'[mqtt]\nhost = "{HOST}"\nport = {mqtt_port}\n{self.chiller_tables(baselines)}'
        )

    def _link(self, port: int, unit: int) -> dict[str, object]:
        return {"link": f"{self.scheme}://{HOST}:{port}", "unit": unit}

    def _place(self, number: int, name: str) -> dict[str, object]:
        return {"table": "input", "address": 2 * number, "type": "float32"}

    def _listen(self, port: int, units: dict[int, Panel]) -> int:
        listener = socket.create_server((HOST, port))
        self._watch(listener, partial(self._accept, listener, units))
        return int(listener.getsockname()[1])

    def _watch(self, end: socket.socket, on_readable: Callable[[], None] | None) -> None:
        end.setblocking(False)
        self._selector.register(end, selectors.EVENT_READ, on_readable)

    def _close_sockets(self) -> None:
        for key in self._selector.get_map().values():
            if isinstance(key.fileobj, socket.socket):
                key.fileobj.close()

    def _serve(self) -> None:
        while True:
            for key, _ in self._selector.select():
                if key.data is None:
                    return
                key.data()

    def _accept(self, listener: socket.socket, units: dict[int, Panel]) -> None:
        with suppress(ConnectionError, BlockingIOError):  # the client has already gone
            client, _ = listener.accept()
            self._watch(client, partial(self._receive, client, units, bytearray()))

    def _receive(self, client: socket.socket, units: dict[int, Panel], pending: bytearray) -> None:
        try:
            if not (received := client.recv(4096)):
                raise ConnectionResetError
            pending += received
            while len(pending) >= 6:
                end = 6 + int.from_bytes(pending[2:6])
                if not 8 <= end <= 260:
                    raise ConnectionAbortedError  # not Modbus TCP
                if len(pending) < end:
                    return
                body = pending[6:7] + self._answer(units.get(pending[6]), pending[7:end])
                client.sendall(pending[:4] + len(body).to_bytes(2) + body)
                del pending[:end]
        except OSError:
            self._selector.unregister(client)
            client.close()

    def _answer(self, panel: Panel | None, request: bytearray) -> bytes:
        self.requests += 1
        function = request[0]
        start, count = struct.unpack(">HH", request[1:]) if len(request) == 5 else (0, 0)
        if panel is None:
            refusal = _NO_SUCH_UNIT
        elif function not in (3, 4):
            refusal = _ILLEGAL_FUNCTION
        elif not 1 <= count <= 125:
            refusal = _ILLEGAL_VALUE
        else:
            data = panel.registers(self._clock())[2 * start : 2 * (start + count)]
            if len(data) == 2 * count:
                return bytes((function, len(data))) + data
            refusal = _ILLEGAL_ADDRESS
        return bytes((function | 128, refusal))
