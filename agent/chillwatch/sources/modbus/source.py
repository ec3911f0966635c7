"""A Modbus link as a source."""

from chillwatch.sources.modbus.link import Link
from chillwatch.sources.modbus.settings import Device
from chillwatch.sources.source import Health, Readings


class ModbusSource:
    def __init__(self, link: Link) -> None:
        self.link, self.name, self.feeds = link, link.name, link.devices

    @property
    def worst_seconds(self) -> float:
        return self.link.worst_seconds

    def read(self, feed: Device, now: float) -> Readings:
        readings = Readings()
        for signal, reading in zip(feed.signals, self.link.poll(feed, now), strict=True):
            readings.put(signal, reading)
        return readings

    def end_cycle(self) -> None:
        self.link.end_cycle()

    def health(self) -> Health:
        return self.link.health()

    def problems(self) -> list[str]:
        return ["a second master is using this link"] if self.link.has_second_master else []

    def close(self) -> None:
        self.link.close()
