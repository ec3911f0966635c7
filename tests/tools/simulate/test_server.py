import re
import shutil
import socket
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner

from chillwatch.cli import main as gateway
from chillwatch.config import load_config
from chillwatch.sources.modbus.link import open_links
from chillwatch_tools.cli import main as tools
from chillwatch_tools.simulate import Recording, Scenario, Server


def chillers_of(server, folder):
    (folder / "gateway.toml").write_text(server.gateway_config())
    return load_config(folder / "gateway.toml").feeds


def test_each_unit_shows_its_row_at_the_callers_time(tmp_path):
    scenarios = [Scenario(seed=seed) for seed in range(3)]
    rows = [scenario.arrays(30_000)[1] for scenario in scenarios]
    with Server(scenarios, lambda: now, units_per_port=2) as server:
        chillers = chillers_of(server, tmp_path)
        links = open_links(chillers)
        assert [[device.unit for device in link.devices] for link in links] == [[1, 2], [1]]
        for row in (0, 1, 1023, 1024, 2999, 5):
            now = scenarios[0].start + 10 * row
            polled = [link.poll(device, now) for link in links for device in link.devices]
            np.testing.assert_allclose(polled, [values[row] for values in rows], rtol=1e-6)
        for link in links:
            link.close()


def test_a_recording_holds_each_row_and_keeps_its_gaps(tmp_path):
    values = np.array([[-0.0, 1], [np.nan, 0], [4e13, 1], [1e300, 1]])
    recording = Recording(("suction_temp", "running"), np.array([5.0, 9, 20, 21]), values)
    with Server([recording], lambda: now) as server:
        (chiller,) = chillers_of(server, tmp_path)
        with closing(open_links([chiller])[0]) as link:
            polled = []
            for now in (0, 8.9, 9, 20, 99):
                polled.append(link.poll(chiller, now))
    dirt = pytest.approx(4e13)
    assert polled == [[0, 1], [0, 1], ["not_finite", 0], [dirt, 1], ["not_finite", 1]]


@pytest.mark.parametrize(
    ("request_body", "reply_body"),
    [
        ("01 06 0000 0001", "01 86 01"),
        ("01 04 001B 0002", "01 84 02"),
        ("01 03 0000 0000", "01 83 03"),
        ("02 03 0000 0001", "02 83 0B"),
    ],
    ids=["write", "past the end", "no registers", "no such unit"],
)
def test_refusals(request_body, reply_body):
    with Server([Scenario()], lambda: 0) as server:
        address = ("127.0.0.1", server.addresses[0][0])
        with socket.create_connection(address, 20) as stranger:
            stranger.sendall(b"GET / HTTP/1.0\r\n\r\n")
            assert stranger.recv(99) == b""
        with socket.create_connection(address, 20) as client:
            client.sendall(bytes.fromhex("1234 0000 0006" + request_body))
            assert client.recv(99) == bytes.fromhex("1234 0000 0003" + reply_body)


@pytest.mark.skipif(not shutil.which("mbpoll"), reason="mbpoll is not installed")
def test_mbpoll_can_read_the_simulator():
    scenario = Scenario()
    with Server([scenario], lambda: scenario.start) as server:
        command = f"mbpoll -1 -q -o 10 -t 3:float -B -c 14 -p {server.addresses[0][0]} 127.0.0.1"
        output = subprocess.run(command.split(), capture_output=True, text=True, check=True).stdout
    values = [float(value) for value in re.findall(r"\]:\s+(\S+)", output)]
    assert values == pytest.approx(scenario.arrays(1)[1][0], rel=1e-5)


@pytest.mark.parametrize(
    "kind", ["", "--bacnet --condenser air --circuits 2"], ids=["modbus", "bacnet"]
)
def test_a_newcomer_can_probe_the_simulator_with_the_config_that_it_writes(tmp_path, kind):
    config = tmp_path / "sim.toml"
    options = ["--port", "0", "--units", "2", "--fault", "non_condensables", *kind.split()]
    command = [sys.executable, "-m", "chillwatch_tools", "simulate", "--write-config", config]
    with subprocess.Popen([*command, *options], stderr=subprocess.PIPE, text=True) as simulator:
        try:
            assert any(line.startswith("Serving") for line in simulator.stderr)
            result = CliRunner().invoke(gateway, ["probe", "--config", str(config)])
        finally:
            simulator.terminate()
    assert result.output.count("The readings make sense together") == 2
    assert simulator.returncode == 0
    assert load_config(config).chillers[1].baseline == str(tmp_path / "sim-simulated-baseline.json")


def test_a_written_log_can_be_played_and_ends_by_itself(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(tools, "simulate --write-log a.csv --days 0.01").exit_code == 0
    play = "-m chillwatch_tools simulate --log a.csv --columns a-columns.toml --speed 1e5 --port 0"
    result = subprocess.run([sys.executable, *play.split()], capture_output=True, text=True)
    assert (result.returncode, result.stderr.splitlines()[-1]) == (0, "The log has ended.")


@pytest.mark.parametrize("option", ["--write-config", "--write-log"])
def test_a_users_file_is_never_replaced(tmp_path, option):
    (tmp_path / "mine").write_text("precious")
    result = CliRunner().invoke(tools, ["simulate", "--port", "0", option, str(tmp_path / "mine")])
    assert (result.exit_code, (tmp_path / "mine").read_text()) == (2, "precious")


def test_a_port_that_is_taken_is_named():
    with Server([Scenario()], lambda: 0) as server:
        port = server.addresses[0][0]
        result = CliRunner().invoke(tools, ["simulate", "--port", str(port)])
    assert result.exit_code == 2
    assert f"cannot serve on port {port}" in result.output
