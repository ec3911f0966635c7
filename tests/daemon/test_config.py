"""The config file, and the unit and example that ship with it."""

import re
import shutil
import subprocess
import sys

import pytest

from chillwatch.config import load_config
from chillwatch.core.errors import InputError
from chillwatch.daemon.setup import load_setup
from chillwatch.shipped import default_bundle, shipped

UNIT = shipped("systemd") / "chillwatch.service"
EXAMPLE = shipped("systemd") / "chillwatch.toml"
needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")


def test_the_example_can_be_diagnosed_and_its_commented_keys_are_real(tmp_path):
    config = load_config(EXAMPLE)
    assert config.chillers[0].machine.diagnosable
    assert config.gateway.model == default_bundle()
    path = tmp_path / "all.toml"
    path.write_text(re.sub(r"^#(?=\w)", "", EXAMPLE.read_text(), flags=re.MULTILINE))
    everything = load_config(path)
    assert everything.storage == config.storage
    assert everything.gateway.model == tmp_path / "my-bundle"
    assert everything.mqtt.ca_file == str(tmp_path / "ca.crt")
    assert everything.chillers[0].baseline == str(tmp_path / "ch1.json")


def test_mistakes_are_reported_together(site):
    site.configure(interval=0, mqtt="hots = 1", tables=site.chiller("a/b"), rest="[storge]")
    with pytest.raises(InputError) as refusal:
        load_config(site.config)
    lines = str(refusal.value).splitlines()
    assert all(line.startswith(str(site.config)) for line in lines)
    expected = ("gateway.poll_interval", "mean 'host'", "id 'a/b'", "mean 'storage'")
    assert all(words in line for words, line in zip(expected, lines, strict=True))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"plant"', '"plant/#"', "id 'plant/#' must be"),
        ('"ch2"', '"ch1"', "2 chillers have the id 'ch1'"),
        ("0.02", "nan", "poll_interval"),
        ("unit = 2", 'refrigerant = "R-999"', r"chiller\[2\]: .*R-999"),
        ("unit = 2", 'profile = "nope"', r"chiller\[2\]: profile 'nope'"),
        ("unit = 2", 'baseline = "gone.json"', "gone.json: the baseline of ch2: No such file"),
        ("unit = 2", 'baseline = "gateway.toml"', "gateway.toml: the baseline of ch2: "),
    ],
)
def test_a_mistake_is_named(site, old, new, words):
    site.configure(chillers=2)
    site.config.write_text(site.config.read_text().replace(old, new))
    with pytest.raises(InputError, match=words):
        load_setup(site.config)


def test_the_daemon_does_not_load_pandas_even_where_it_is_installed():
    code = "import sys, chillwatch.daemon.gateway; sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@needs_systemd
def test_the_unit_verifies():
    result = subprocess.run(["systemd-analyze", "verify", UNIT], capture_output=True, text=True)
    assert result.returncode == 0
    assert UNIT.name not in result.stderr


@needs_systemd
def test_the_unit_is_rated_2_or_better_with_serial_ports_usable():
    command = ["systemd-analyze", "security", "--offline=true", "--threshold=20", UNIT]
    subprocess.run(command, check=True, capture_output=True)
    settings = UNIT.read_text().splitlines()
    assert {"SupplementaryGroups=dialout", "DeviceAllow=char-ttyUSB rw"} <= set(settings)
    assert not [line for line in settings if line.startswith(("PrivateDevices", "PrivateUsers"))]
