"""A signal with `link = "mqtt"`."""

from collections.abc import Iterator
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Meta, Struct

from chillwatch.sources.mqtt.paths import path_mistake
from chillwatch.sources.mqtt.payloads import LOCAL_ZONE
from chillwatch.sources.scaling import ScaledPoint

MQTT_LINK = "mqtt"
PENDING = "pending"  # nothing has come yet, and it is too soon to call that a fault

Text = Annotated[str, Meta(min_length=1, max_length=1000)]
Keys = Text | tuple[Text, ...]  # joined by dots, or one by one where they hold dots


class MqttPoint(ScaledPoint, frozen=True, kw_only=True):
    topic: Text
    path: Keys | None = None
    time_path: Keys | None = None
    time_zone: Text | None = None  # of a time that names none
    quality_path: Keys | None = None
    good: tuple[bool | float | str, ...] = ()  # the qualities that mean so
    max_age: Annotated[float, Meta(gt=0, le=7 * 86_400)] = 300.0

    def mistakes(self, signal: str) -> Iterator[str]:
        yield from super().mistakes(signal)
        if "+" in self.topic or "#" in self.topic or not self.topic.isprintable():
            yield f"topic {self.topic!r} must be one whole topic, without + or #"
        yield from filter(None, map(path_mistake, (self.path, self.time_path, self.quality_path)))
        for key in ("time_path", "quality_path"):
            if getattr(self, key) and not self.path:
                yield f"{key} needs a path to the value as well"
        if self.good and not self.quality_path:
            yield "good needs a quality_path"
        if self.time_zone and not self.time_path:
            yield "time_zone needs a time_path"
        elif self.time_zone and self.time_zone != LOCAL_ZONE:
            try:
                ZoneInfo(self.time_zone)
            except (ZoneInfoNotFoundError, ValueError, OSError):
                yield f'unknown time_zone {self.time_zone!r}; write "UTC", "local" or "Asia/Dubai"'


class MqttFeed(Struct, frozen=True, kw_only=True):
    id: str
    link: str = MQTT_LINK
    altitude: float | None = None
    signals: dict[str, MqttPoint]
