"""Announce the gateway and its chillers to Home Assistant, and withdraw what has gone.

The gateway does not subscribe to them, so it cannot ask what it once announced. A note in the
state directory remembers that, from before an entity is sent until its removal is acknowledged.
"""

import logging
from pathlib import Path

import msgspec

from chillwatch.config import Config
from chillwatch.core.errors import InputError
from chillwatch.publish.flights import Message
from chillwatch.publish.home_assistant import devices

NOTE_NAME = "home-assistant.json"
NOTE_VERSION = 1

Platforms = dict[str, dict[str, str]]  # by discovery topic and entity

log = logging.getLogger(__name__)


class _Note(msgspec.Struct):
    version: int
    announced: msgspec.Raw = msgspec.Raw(b"{}")


class Announcer:
    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / NOTE_NAME
        self._announced = self._recall()
        self._wanted: Platforms = {}
        self._unsettled: dict[str, Message] = {}

    def announce(self, config: Config) -> list[Message]:
        """Retained messages that bring the broker in line with the config."""
        gateway, wanted = config.gateway, {}
        if config.mqtt.home_assistant:
            machines = {chiller.id: chiller.machine for chiller in config.chillers}
            prefix = config.mqtt.topic_prefix
            wanted = devices(gateway.id, machines, gateway.poll_interval, prefix, gateway.currency)
        self._wanted, known = {}, dict(self._announced)
        payloads = dict.fromkeys(known, b"")  # an empty payload removes a device
        for topic, device in wanted.items():
            entities = device["components"]
            self._wanted[topic] = {key: entity["platform"] for key, entity in entities.items()}
            known[topic] = known.get(topic, {}) | self._wanted[topic]
            for key, platform in known[topic].items():
                entities.setdefault(key, {"platform": platform})  # a bare one removes an entity
            payloads[topic] = msgspec.json.encode(device)
        self._remember(known)
        self._unsettled = {topic: Message(topic, body, True) for topic, body in payloads.items()}
        return list(self._unsettled.values())

    def delivered(self, message: Message) -> None:
        if self._unsettled.get(message.topic) is message:
            del self._unsettled[message.topic]
            if not self._unsettled:
                self._remember(self._wanted)

    def _recall(self) -> Platforms:
        try:
            note = msgspec.json.decode(self._path.read_bytes(), type=_Note)
            if note.version > NOTE_VERSION:
                raise InputError(f"{self._path}: written by a newer chillwatch; upgrade chillwatch")
            return msgspec.json.decode(note.announced, type=Platforms)
        except FileNotFoundError:
            return {}
        except (OSError, msgspec.DecodeError, UnicodeDecodeError) as error:
            log.warning("%s: %s; Home Assistant may keep what has gone", self._path, error)
            return {}

    def _remember(self, announced: Platforms) -> None:
        if announced == self._announced:
            return
        self._announced, draft = announced, self._path.with_suffix(".new")
        try:
            draft.write_bytes(
                msgspec.json.encode({"version": NOTE_VERSION, "announced": announced})
            )
            draft.replace(self._path)
        except OSError as error:  # a full disk must not stop the polling
            log.warning("%s: %s", self._path, error)
