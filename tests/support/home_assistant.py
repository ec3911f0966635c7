"""As much of Home Assistant as it takes to follow discovery and render its templates."""

import json
from datetime import UTC, datetime
from functools import cache

from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.support.modbus import wait_for

_compile = cache(ImmutableSandboxedEnvironment(undefined=StrictUndefined).from_string)


def render(template, payload, now=None):
    return _compile(template).render(
        value_json=payload,
        now=lambda: now or datetime.now(UTC),
        as_timestamp=lambda text: datetime.fromisoformat(text).timestamp(),
    )


class HomeAssistant:
    def __init__(self, port):
        self.announcements, self.messages, self._latest = [], [], {}
        self.client = client = Client(CallbackAPIVersion.VERSION2)
        subscribed = []
        client.on_connect = lambda *_: client.subscribe("#", 1)
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.on_message = lambda _c, _u, message: self._take(message.topic, message.payload)
        client.connect("127.0.0.1", port)
        client.loop_start()
        wait_for(lambda: subscribed)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def _take(self, topic, payload):
        if topic.startswith("homeassistant/device/"):
            self.announcements.append((topic, payload and json.loads(payload)))
        elif topic != "homeassistant/status":
            self._latest[topic] = json.loads(payload or "null")
            self.messages.append((topic, self._latest[topic]))

    @property
    def devices(self):
        return {topic: device for topic, device in dict(self.announcements[:]).items() if device}

    @property
    def entities(self):
        """By unique id, with the device's shared options filled in."""
        return {
            entity["unique_id"].removeprefix("chillwatch/"): device | entity
            for device in self.devices.values()
            for entity in device["components"].values()
            if "unique_id" in entity
        }

    def state(self, name):
        entity = self.entities.get(name)
        if entity is None:
            return None
        if self._render(entity["availability"][0], "topic") != "online":
            return "unavailable"
        return self._render(entity, "state_topic")

    def _render(self, source, topic_key):
        payload = self._latest.get(source[topic_key])
        return payload and render(source["value_template"], payload)

    def wait(self, name, state):
        wait_for(lambda: self.state(name) == state, 40)
