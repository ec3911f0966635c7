"""A signal with `link = "mqtt"`."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Struct

from chillwatch.sources.scaling import ScaledPoint

MQTT_LINK = "mqtt"
PENDING = "pending"  # nothing has come yet, and it is too soon to call that a fault

Text = Annotated[str, Meta(min_length=1, max_length=1000)]
Keys = Text | tuple[Text, ...]  # joined by dots, or one by one where they hold dots


class MqttPoint(ScaledPoint, frozen=True, kw_only=True):
    topic: Text
    path: Keys | None = None
    time_path: Keys | None = None
    max_age: Annotated[float, Meta(gt=0, le=7 * 86_400)] = 300.0

    def mistakes(self, signal: str) -> Iterator[str]:
        yield from super().mistakes(signal)
        if "+" in self.topic or "#" in self.topic or not self.topic.isprintable():
            yield f"topic {self.topic!r} must be one whole topic, without + or #"
        if self.time_path and not self.path:
            yield "time_path needs a path to the value as well"


class MqttFeed(Struct, frozen=True, kw_only=True):
    id: str
    link: str = MQTT_LINK
    altitude: float | None = None
    signals: dict[str, MqttPoint]
