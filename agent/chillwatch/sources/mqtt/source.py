"""The broker as a source: the last value of each configured topic, for as long as it is fresh."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from chillwatch.core.machine.signals import Reading, signal_named
from chillwatch.publish.listener import Listener
from chillwatch.publish.settings import Access
from chillwatch.sources.mqtt import payloads
from chillwatch.sources.mqtt.paths import ABSENT, Path, Unusable
from chillwatch.sources.mqtt.payloads import MAX_PAYLOAD_BYTES
from chillwatch.sources.mqtt.settings import MQTT_LINK, PENDING, MqttFeed, MqttPoint
from chillwatch.sources.source import Health, Readings

_RETAINED = "retained"
_CLOCK_ERROR_SECONDS = 60.0  # by which a publisher's clock may run ahead of ours
_HEADER_BYTES = 4000


class _Heard(NamedTuple):
    reading: Reading
    at: float  # monotonic, when it was measured
    why: str = ""  # of a refusal


def _found(path: Path | None, document: object) -> list[object]:
    """Its trail, which is empty if the message lacks it."""
    try:
        return path.trail(document) if path else []
    except Unusable as unusable:
        if unusable.args[0] != ABSENT:
            raise
        return []


class _Input:
    """One signal. `hear` runs on paho's thread, and only ever replaces `_last` whole."""

    def __init__(self, signal: str, point: MqttPoint, altitude: float | None) -> None:
        self.signal, self.point = signal, point
        self._convert = point.converter(signal, altitude)
        self._is_state = signal_named(signal).quantity in ("state", "extra")
        self._value = Path(point.path)
        self._time = Path(point.time_path) if point.time_path else None
        self._quality = Path(point.quality_path) if point.quality_path else None
        self._last: _Heard | None = None
        self._doubt = "stale"  # why nothing fresh has come

    def hear(self, document: object, *, retained: bool) -> None:
        point, now = self.point, time.monotonic()
        # The broker does not say how long it has kept a message: it may be from last year.
        if retained and not point.time_path:
            self._doubt = self._doubt if self._last else _RETAINED
            return
        try:
            number, age = self._number(document), self._age(document)
        except Unusable as unusable:
            self.refuse(*unusable.args)
        else:
            self._last, self._doubt = _Heard(self._convert(number), now - max(age, 0)), "stale"

    def _number(self, document: object) -> float:
        """The quality comes first, as a bad tag may be sent without a value."""
        quality = _found(self._quality, document)
        if quality:
            payloads.expect_good(quality[-1], self.point.good)
        *holders, value = self._value.trail(document)
        if self._quality and not quality:
            raise Unusable("bad_quality", f"the message has nothing at {self.point.quality_path!r}")
        if not self._quality and holders:
            payloads.expect_unflagged(holders[-1])
        return payloads.number_of(value, is_state=self._is_state)

    def _age(self, document: object) -> float:
        if self._time is None:
            return 0.0
        if not (found := _found(self._time, document)):
            raise Unusable("bad_time", f"the message has nothing at {self.point.time_path!r}")
        age = time.time() - payloads.time_of(found[-1], self.point.time_zone)
        if age < -_CLOCK_ERROR_SECONDS:
            raise Unusable("bad_time", "its time is ahead of ours; check both clocks and its zone")
        return age

    def refuse(self, reason: str, why: str = "") -> None:
        if reason == ABSENT:  # some publishers send only the keys that have changed
            self._doubt = reason
        else:
            self._last = _Heard(reason, time.monotonic(), why)

    def reading(self, listened: float) -> tuple[Reading, float]:
        """With its age. `listened` is the seconds since this source was opened."""
        if (last := self._last) is None:
            return PENDING if listened <= self.point.max_age else self._doubt, math.inf
        age = time.monotonic() - last.at
        return last.reading if age <= self.point.max_age else self._doubt, age

    def complaint(self, reading: Reading) -> str | None:
        if reading == PENDING and self._doubt == "stale":
            return None
        words = {
            "stale": f"no value newer than max_age, {self.point.max_age:g} s",
            _RETAINED: "only a retained message, whose age is unknown without a time_path",
            ABSENT: f"the message has nothing at {self.point.path!r}",
        }
        cause = self._doubt if reading == PENDING else reading
        if not isinstance(cause, str):
            return None
        why = last.why if (last := self._last) and last.reading == cause else ""
        return f"{self.point.topic}: {why or words.get(cause, cause.replace('_', ' '))}"


class MqttSource:
    name = MQTT_LINK
    worst_seconds = 10.0  # reading waits for nothing

    def __init__(self, feeds: Sequence[MqttFeed], access: Access, client_id: str) -> None:
        self.feeds = tuple(feeds)
        self._inputs = {
            feed.id: [
                _Input(signal, point, feed.altitude) for signal, point in feed.signals.items()
            ]
            for feed in feeds
        }
        self._by_topic = defaultdict[str, list[_Input]](list)
        for inputs in self._inputs.values():
            for each in inputs:
                self._by_topic[each.point.topic].append(each)
        self._listener = Listener(
            access,
            list(self._by_topic),
            self._take,
            client_id=f"{client_id}-input",
            max_bytes=MAX_PAYLOAD_BYTES + _HEADER_BYTES,
        )
        self._opened_at: float | None = None
        self._messages = self._rejected = 0

    def _take(self, topic: str, payload: bytes, retained: bool) -> None:
        self._messages += 1
        inputs = self._by_topic.get(topic, ())
        try:
            document = payloads.document_of(payload)
        except Unusable as unusable:
            self._rejected += 1
            for each in inputs:
                each.refuse(*unusable.args)
            return
        for each in inputs:
            each.hear(document, retained=retained)

    def _reading(self, each: _Input) -> tuple[Reading, float]:
        listened = time.monotonic() - (self._opened_at or math.inf)
        reading, age = each.reading(listened)
        deaf = self._listener.trouble and age > each.point.max_age
        return "no_connection" if deaf else reading, age

    def read(self, feed: MqttFeed, now: float) -> Readings:
        if self._opened_at is None:  # not sooner: the source that this replaces has our client id
            self._opened_at = time.monotonic()
            self._listener.follow()
        readings = Readings()
        for each in self._inputs[feed.id]:
            reading, age = self._reading(each)
            readings.put(each.signal, reading)
            if not isinstance(reading, str):
                readings.ages[each.signal] = age
        return readings

    def end_cycle(self) -> None:
        """Messages come when they will."""

    def health(self) -> Health:
        silent, complaints = [], list[str | None]()
        for name, inputs in self._inputs.items():
            readings = [self._reading(each)[0] for each in inputs]
            complaints += map(_Input.complaint, inputs, readings)
            if all(isinstance(reading, str) and reading != PENDING for reading in readings):
                silent.append(name)
        trouble = self._listener.trouble
        return Health(
            connected=self._listener.subscribed and not trouble,
            last_error=f"broker {self._listener.broker}: {trouble}"
            if trouble
            else next(filter(None, complaints), None),
            requests=self._messages,
            rejected=self._rejected,
            silent=tuple(silent),
        )

    def problems(self) -> list[str]:
        """Of single signals: a feed that gives nothing at all is in `health`."""
        silent = self.health().silent
        inputs = (each for name, own in self._inputs.items() if name not in silent for each in own)
        readings = ((each, self._reading(each)[0]) for each in inputs)
        return list(filter(None, (each.complaint(r) for each, r in readings if r != PENDING)))

    def close(self) -> None:
        self._listener.close()
