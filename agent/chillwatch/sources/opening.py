"""Give each link of a config its source."""

from collections.abc import Sequence

from chillwatch.core.errors import InputError
from chillwatch.publish.settings import Access
from chillwatch.sources.bacnet.settings import BacnetSettings
from chillwatch.sources.feeds import AnyFeed
from chillwatch.sources.modbus.link import open_links
from chillwatch.sources.modbus.settings import Device
from chillwatch.sources.modbus.source import ModbusSource
from chillwatch.sources.source import Source


class Sources:
    """Holds what outlives a reload. A protocol's library is imported only if a feed needs it."""

    def __init__(self) -> None:
        self._open: dict[str, Source] = {}

    def open(
        self, feeds: Sequence[AnyFeed], bacnet: BacnetSettings, access: Access, client_id: str
    ) -> list[Source]:
        """Raises InputError, having changed nothing.

        A source that has not changed since the last call is given again, with its connection.
        The caller closes each source that it is finished with.
        """
        devices = [feed for feed in feeds if isinstance(feed, Device)]
        if len(devices) < len(feeds):
            raise InputError("only Modbus links can be read")
        sources: list[Source] = [ModbusSource(link) for link in open_links(devices)]
        self._open = {source.name: self._kept(source) for source in sources}
        return list(self._open.values())

    def _kept(self, source: Source) -> Source:
        old = self._open.get(source.name)
        return old if old and old.feeds == source.feeds else source

    def close(self) -> None:
        self._open = {}
