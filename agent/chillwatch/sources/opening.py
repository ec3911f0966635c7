"""Give each link of a config its source."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from chillwatch.publish.settings import Access
from chillwatch.sources.bacnet.extra import needing_bacpypes
from chillwatch.sources.bacnet.settings import BacnetDevice, BacnetSettings
from chillwatch.sources.feeds import AnyFeed
from chillwatch.sources.modbus.link import open_links
from chillwatch.sources.modbus.settings import Device
from chillwatch.sources.modbus.source import ModbusSource
from chillwatch.sources.mqtt.settings import MQTT_LINK, MqttFeed
from chillwatch.sources.source import Source

if TYPE_CHECKING:
    from chillwatch.sources.bacnet.port import Port


class Sources:
    """Holds what outlives a reload. A protocol's code is imported only if a feed needs it."""

    def __init__(self, *, beside_daemon: bool = False) -> None:
        """A command that runs `beside_daemon` leaves the BACnet port to it, and takes another."""
        self._beside_daemon = beside_daemon
        self._open: dict[str, Source] = {}
        self._port: Port | None = None
        self._login: tuple[Access, str] | None = None

    def open(
        self, feeds: Sequence[AnyFeed], bacnet: BacnetSettings, access: Access, client_id: str
    ) -> list[Source]:
        """Raises InputError, having changed nothing.

        A source that has not changed since the last call is given again, with its connection.
        The caller closes each source that it is finished with.
        """
        devices = [feed for feed in feeds if isinstance(feed, Device)]
        sources: list[Source] = [ModbusSource(link) for link in open_links(devices)]
        sources += self._bacnet([f for f in feeds if isinstance(f, BacnetDevice)], bacnet)
        if topics := [feed for feed in feeds if isinstance(feed, MqttFeed)]:
            from chillwatch.sources.mqtt.source import MqttSource

            sources.append(MqttSource(topics, access, client_id))
        if self._login != (access, client_id):
            self._open.pop(MQTT_LINK, None)
        self._login = access, client_id
        self._open = {source.name: self._kept(source) for source in sources}
        return list(self._open.values())

    def _bacnet(self, feeds: Sequence[BacnetDevice], settings: BacnetSettings) -> list[Source]:
        if not feeds:
            self._close_port()
            return []
        with needing_bacpypes():
            from chillwatch.sources.bacnet.port import Port
            from chillwatch.sources.bacnet.source import BacnetSource
        port = self._port = self._port or Port()
        port.open(settings, or_any_port=self._beside_daemon)
        by_link = defaultdict(list)
        for feed in feeds:
            by_link[feed.link].append(feed)
        return [BacnetSource(port, sharing) for sharing in by_link.values()]

    def _kept(self, source: Source) -> Source:
        old = self._open.get(source.name)
        return old if old and old.feeds == source.feeds else source

    def problems(self) -> list[str]:
        shared = [f"bacnet: {port.trouble}"] if (port := self._port) and port.trouble else []
        own = (f"{name}: {text}" for name, each in self._open.items() for text in each.problems())
        return [*shared, *own]

    def _close_port(self) -> None:
        if self._port:
            self._port.close()

    def close(self) -> None:
        self._close_port()
        self._open = {}
