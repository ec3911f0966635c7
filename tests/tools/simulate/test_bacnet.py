import socket

import numpy as np
import pytest

from chillwatch.config import load_config
from chillwatch.publish.settings import load_access
from chillwatch.sources.opening import Sources
from chillwatch_tools.simulate import Recording, Scenario
from chillwatch_tools.simulate.bacnet import BacnetServer


def test_each_chiller_is_a_device_that_its_own_config_reads(tmp_path):
    scenario = Scenario()
    gappy = Recording(("suction_temp", "running"), np.array([0.0]), np.array([[np.nan, 1]]))
    with BacnetServer([scenario, gappy], lambda: scenario.start) as server:
        (tmp_path / "gateway.toml").write_text(server.gateway_config())
        config, sources = load_config(tmp_path / "gateway.toml"), Sources()
        links = sources.open(config.feeds, config.bacnet, load_access(config.mqtt), "")
        whole, part = (link.read(link.feeds[0], 0) for link in links)
        sources.close()
    expected = dict(zip(scenario.signals, scenario.arrays(1)[1][0], strict=True))
    assert whole.values == pytest.approx(expected, rel=1e-5)
    assert (part.values, part.reasons) == ({"running": 1}, {"suction_temp": "fault_flag"})


def test_rubbish_is_ignored_and_a_write_rejected():
    write = "810a0018 0104 0005070f 0c00000001 1955 3e4400000000 3f"
    with (
        BacnetServer([Scenario()], lambda: 0) as server,
        socket.socket(type=socket.SOCK_DGRAM) as client,
    ):
        client.settimeout(20)
        client.connect(("127.0.0.1", server.addresses[0][0]))
        for datagram in ("", "ff", "810a000b 0104 0005010e 0c", write):
            client.send(bytes.fromhex(datagram))
        assert client.recv(99) == bytes.fromhex("810a0009 0100 600709")
