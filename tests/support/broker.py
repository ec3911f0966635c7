"""A real mosquitto, a subscriber to it, and certificates for both."""

import getpass
import json
import os
import shutil
import socket
import subprocess
from contextlib import suppress
from typing import NamedTuple

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.support.modbus import wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        return placeholder.getsockname()[1]


class Received(NamedTuple):
    topic: str
    payload: dict
    retained: bool


class Subscriber:
    """Collects everything under chillwatch/. A withdrawal has the payload None."""

    def __init__(self, port):
        self.received = []
        self.subscribed = False
        self.client = client = Client(CallbackAPIVersion.VERSION2)
        client.on_connect = lambda *_: client.subscribe("chillwatch/#", 1)
        client.on_subscribe = lambda *_: setattr(self, "subscribed", True)
        client.on_message = lambda _c, _u, message: self.received.append(
            Received(message.topic, json.loads(message.payload or "null"), message.retain)
        )
        client.connect("127.0.0.1", port)
        client.loop_start()
        wait_for(lambda: self.subscribed)

    def payloads(self, ending):
        return [
            each.payload
            for each in list(self.received)
            if each.topic.endswith(ending) and each.payload
        ]

    def wait(self, ending, condition=lambda payload: True):
        """The first payload on a topic with this ending that meets the condition."""
        wait_for(lambda: any(map(condition, self.payloads(ending))), 40)
        return next(filter(condition, self.payloads(ending)))

    def seqs(self, chiller="ch1"):
        return [sample["seq"] for sample in self.payloads(f"/{chiller}/sample")]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()


class Broker:
    """Subscribers use `open_port`, which is always plain and anonymous. Gateways use `port`."""

    def __init__(self, folder):
        self.program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        if not self.program:
            pytest.skip("mosquitto is not installed")
        self.folder = folder
        self.port, self.open_port = free_port(), free_port()
        self.process = None
        self._subscribers = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self, listener="allow_anonymous true", general=""):
        config = self.folder / "mosquitto.conf"
        config.write_text(
            f"per_listener_settings true\nuser {getpass.getuser()}\nmax_queued_messages 1000000\n"
            f"{general}\nlistener {self.open_port} 127.0.0.1\nallow_anonymous true\n"
            f"listener {self.port} 127.0.0.1\n{listener}\n"
        )
        with (self.folder / "mosquitto.log").open("a") as log:
            self.process = subprocess.Popen([self.program, "-c", config], stderr=log)
        wait_for(self._listening)
        return self

    def _listening(self):
        assert self.process.poll() is None, (self.folder / "mosquitto.log").read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False

    def subscribe(self):
        self._subscribers.append(Subscriber(self.open_port))
        return self._subscribers[-1]

    def stop(self):
        while self._subscribers:
            self._subscribers.pop().close()
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None


def make_certificate(folder, name, signer=None, host=None, key_usage=True):
    """Write NAME.crt and NAME.key. Without a signer it is an authority."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    command = (
        f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
    )
    command += f" -days 2 -keyout {name}.key -out {name}.crt"
    if signer:
        command += f" -CA {signer}.crt -CAkey {signer}.key -addext basicConstraints=CA:FALSE"
    elif key_usage:
        command += " -addext keyUsage=keyCertSign"
    if host:
        command += f" -addext subjectAltName={host}"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
