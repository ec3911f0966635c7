"""A BACnet device on loopback that can misbehave, and a network namespace for the rest."""

import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import pytest

pytest.importorskip("bacpypes3")
pytest.importorskip("scipy", reason="the simulator's device comes with the tools")

from bacpypes3.basetypes import EngineeringUnits, StatusFlags
from bacpypes3.primitivedata import CharacterString, Real

from chillwatch.sources.bacnet.settings import ObjectId
from chillwatch_tools.simulate.bacnet_device import Device, encoded, keys_asked, reply_to

READ_ONE, READ_MANY = 12, 14
_IP = shutil.which("ip", path="/usr/sbin:/sbin:/usr/bin:/bin")
_IN_NAMESPACE = "CHILLWATCH_TEST_NAMESPACE"


def flags(in_alarm=0, fault=0, overridden=0, out_of_service=0):
    return encoded(StatusFlags([in_alarm, fault, overridden, out_of_service]))


def analog(value, units="degrees-celsius", name="point"):
    return {
        "object-name": encoded(CharacterString(name)),
        "present-value": encoded(Real(value)),
        "status-flags": flags(),
        "units": encoded(EngineeringUnits(units)),
    }


def instances_in(apdu):
    asked = keys_asked(apdu.apduService, bytes(apdu.pduData))
    return [keys[0].object.instance for keys in asked]


class FakeStation:
    """Analog input N holds N degrees.

    `respond(apdu, routed)` gives the APDU to answer with, or None. `on_wire(datagram, reply,
    sender)` gives the datagrams that are really sent.
    """

    def __init__(self, objects=None):
        inputs = {ObjectId("analog-input", n): analog(n) for n in range(40)}
        self.device = Device(77, "Fake", objects or inputs)
        self.respond = self.device.respond
        self.on_wire = lambda datagram, reply, sender: [reply] if reply else []
        self.received = []
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        self.place = "{}:{}".format(*self.socket.getsockname())
        self.link = f"bacnet://{self.place}"
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def input(self, instance):
        return self.device.objects[ObjectId("analog-input", instance)]

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RD)
        self._thread.join()
        self.socket.close()

    def _serve(self):
        while (received := self.socket.recvfrom(2048))[0]:
            datagram, self.sender = received
            self.received.append(datagram)
            for reply in self.on_wire(datagram, reply_to(datagram, self.respond), self.sender):
                self.socket.sendto(reply, self.sender)


def in_own_network(request):
    """True inside a namespace. Outside, it runs the calling test again in one and returns False.

    The namespace has loopback, and 192.0.2.5/24 on a cable that leads only to a `neighbour`.
    """
    if os.environ.get(_IN_NAMESPACE) and {name for _, name in socket.if_nameindex()} >= {"here"}:
        return True
    if not (shutil.which("unshare") and _IP):
        pytest.skip("needs unshare and ip")
    steps = "link set lo up", "link add here type veth peer name there"
    steps += "address add 192.0.2.5/24 broadcast + dev here", "link set here up"
    inside = ["unshare", "-rn", "sh", "-ec", "".join(f"{_IP} {s}; " for s in steps) + '"$@"', "-"]
    if (trial := subprocess.run([*inside, "true"], capture_output=True, text=True)).returncode:
        pytest.skip(f"no network namespace: {trial.stderr.strip()}")
    test = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", request.node.nodeid]
    result = subprocess.run(
        [*inside, *test],
        cwd=request.config.rootpath,
        env=os.environ | {_IN_NAMESPACE: "1"},
        capture_output=True,
        text=True,
    )
    assert "1 passed" in result.stdout, result.stdout + result.stderr
    return False


@contextmanager
def neighbour(script):
    """Runs Python at 192.0.2.20, on the cable's other end. It prints a line when it is ready."""
    setup = f"echo; read _; {_IP} address add 192.0.2.20/24 broadcast + dev there"
    setup += f'; {_IP} link set there up; exec "$@"'
    command = ["unshare", "-n", "sh", "-ec", setup, "-", sys.executable, "-uc", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as far:
        try:
            far.stdout.readline()
            subprocess.run([_IP, "link", "set", "there", "netns", str(far.pid)], check=True)
            far.stdin.write(b"\n")
            assert far.stdout.readline()
            yield
        finally:
            far.kill()
