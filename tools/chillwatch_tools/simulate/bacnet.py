# mypy: disable-error-code="import-untyped"
"""The simulator over BACnet/IP: a device on a port of its own for each chiller.

Signal number N is analog-input N, in stored units. A missing value has its fault flag set.
"""

import math
import socket
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from chillwatch.core.machine.signals import signal_named
from chillwatch.sources.bacnet.extra import needing_bacpypes
from chillwatch.sources.bacnet.settings import ObjectId
from chillwatch.sources.bacnet.units import OURS, UNSTATED
from chillwatch_tools.simulate.scenario import Scenario
from chillwatch_tools.simulate.server import HOST, Panel, Recording, Server

with needing_bacpypes():
    from bacpypes3.basetypes import EngineeringUnits, StatusFlags
    from bacpypes3.primitivedata import CharacterString

    from chillwatch_tools.simulate.bacnet_device import Device, Properties, encoded, reply_to

_REAL = b"\x44"  # the tag before a float32
_SOUND, _FAULTY = (encoded(StatusFlags([0, fault, 0, 0])) for fault in (0, 1))


class BacnetServer(Server):
    scheme = "bacnet"

    def __init__(
        self, sources: Sequence[Scenario | Recording], clock: Callable[[], float], port: int = 0
    ) -> None:
        super().__init__(sources, clock, port, units_per_port=1)
        self._row = b""  # of the device that is being asked

    def gateway_config(
        self,
        baselines: Sequence[str | None] = (),
        mqtt_port: int = 1883,
        poll_interval: float = 10.0,
    ) -> str:
        config = super().gateway_config(baselines, mqtt_port, poll_interval)
        return f'{config}\n[bacnet]\naddress = "{HOST}:0"\n'

    def _link(self, port: int, unit: int) -> dict[str, object]:
        return {"link": f"{self.scheme}://{HOST}:{port}"}

    def _place(self, number: int, name: str) -> dict[str, object]:
        return {"object": f"analog-input,{number}"}

    def _listen(self, port: int, units: dict[int, Panel]) -> int:
        number = len(self.addresses) + 1
        objects = {
            ObjectId("analog-input", n): self._input(n, name)
            for n, name in enumerate(self._sources[number - 1].signals)
        }
        device = Device(number, f"Simulated chiller {number}", objects)
        udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._watch(udp, partial(self._reply, udp, device, units[1]))
        udp.bind((HOST, port))
        return int(udp.getsockname()[1])

    def _input(self, number: int, name: str) -> Properties:
        def value() -> bytes:
            return _REAL + self._row[4 * number : 4 * number + 4]

        unit = signal_named(name).unit
        stated = next((theirs for theirs, ours in OURS.items() if unit in ours), UNSTATED)
        return {
            "object-name": encoded(CharacterString(name)),
            "present-value": value,
            "status-flags": lambda: (
                _FAULTY if math.isnan(*struct.unpack(">xf", value())) else _SOUND
            ),
            "units": encoded(EngineeringUnits(stated)),
        }

    def _reply(self, udp: socket.socket, device: Device, panel: Panel) -> None:
        with suppress(OSError):
            datagram, sender = udp.recvfrom(2048)
            self.requests += 1
            self._row = panel.registers(self._clock())
            if reply := reply_to(datagram, device.respond):
                udp.sendto(reply, sender)
