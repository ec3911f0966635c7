"""The config file, and the unit and example that ship with it."""

import re
import shutil
import subprocess
import sys

import pytest

from chillwatch.config import load_config
from chillwatch.core.errors import InputError
from chillwatch.core.records import Tariff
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
    path.write_text(re.sub(r"^#(?=[\w[])", "", EXAMPLE.read_text(), flags=re.MULTILINE))
    everything = load_config(path)
    assert everything.storage == config.storage
    assert everything.gateway.model == tmp_path / "my-bundle"
    assert everything.mqtt.ca_file == str(tmp_path / "ca.crt")
    assert everything.chillers[0].baseline == str(tmp_path / "ch1.json")
    assert [feed.id for feed in everything.feeds] == ["ch1", "ch2", "ch2#2"]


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


POWER = 'power = { table = "input", address = 1, unit = "kW" }'
METER = '{ link = "mqtt", topic = "bms/meter", unit = "W" }'


def extras(numbers):
    return "".join(f"extra_{number} = {METER}\n" for number in numbers)


def more_chillers(first):
    table = f'[[chiller]]\nid = "x{first}"\n[chiller.signals]\npower = {METER}\n'
    return extras(range(first, first + 400)) + table


@pytest.fixture
def load(tmp_path):
    def load(chiller="", signals=POWER, gateway="", link='link = "tcp://plc"'):
        (tmp_path / "gateway.toml").write_text(
            f'[gateway]\nid = "g"\n{gateway}\n[[chiller]]\nid = "ch1"\n{link}\n{chiller}\n'
            f"[chiller.signals]\n{signals}"
        )
        return load_config(tmp_path / "gateway.toml")

    return load


def test_a_chiller_is_a_machine_with_a_feed_for_each_place(load):
    config = load(
        'name = "North"\ncondenser = "air"\naltitude = 1600\ncapacity = 900\nunit = 4\nwas = "old"',
        f"""
        power = [{{ table = "input", address = 1, unit = "kW", device = 7 }}, {METER}]
        extra_hours = {{ table = "input", address = 2, unit = "h" }}
        running = {{ link = "bacnet://192.0.2.9?network=5&mac=12", object = "MSV 3", on = [2] }}
        [chiller.circuits.A]
        discharge_temp = {{ table = "input", address = 3, unit = "degF" }}
        """,
        'price_per_kwh = 0.2\ncurrency = "EUR"',
    )
    (chiller,) = config.chillers
    machine = chiller.machine
    assert (machine.name, machine.condenser, machine.circuits) == ("North", "air", ("A",))
    assert [(feed.id, feed.link, list(feed.signals)) for feed in chiller.feeds] == [
        ("ch1", "tcp://plc", ["extra_hours", "A.discharge_temp"]),
        ("ch1#2", "tcp://plc", ["power"]),
        ("ch1#3", "mqtt", ["power"]),
        ("ch1#4", "bacnet://192.0.2.9:47808?network=5&mac=12", ["running"]),
    ]
    assert [feed.unit for feed in chiller.feeds[:2]] == [4, 7]
    assert {feed.altitude for feed in chiller.feeds} == {1600}
    assert (config.gateway.tariff, chiller.was) == (Tariff(0.2, "EUR"), "old")


def test_a_signal_from_elsewhere_replaces_the_profiles(load):
    current = METER.replace('"W"', '"A"')
    panel, meter = load('profile = "trane-rthd-pic"', f"motor_current = {current}").feeds
    assert "running" in panel.signals
    assert ["motor_current" in feed.signals for feed in (panel, meter)] == [False, True]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"gateway": "price_per_kwh = 0.1"}, "gateway: give price_per_kwh and currency together"),
        ({"gateway": 'currency = "EUR"'}, "together"),
        ({"gateway": 'price_per_kwh = nan\ncurrency = "EUR"'}, "above 0"),
        ({"gateway": 'price_per_kwh = -1\ncurrency = "EUR"'}, "above 0"),
        ({"gateway": 'price_per_kwh = 1\ncurrency = "\\u001b[2J"'}, "currency must"),
        ({"gateway": '[bacnet]\naddress = "eth0"'}, "bacnet: address"),
        ({"gateway": '[bacnet]\nbbmd = "192.0.2.1:x"'}, "bacnet: bbmd"),
        ({"chiller": 'condenser = "aire"'}, "did you mean 'air'"),
        ({"chiller": "capacity = 0"}, "capacity"),
        ({"chiller": 'was = "ch1"'}, "still in use"),
        ({"link": ""}, "missing key 'link'"),
        ({"link": 'link = "mqtt"'}, "signals.power: address needs a Modbus link"),
        ({"link": 'link = "mqtt"\nprofile = "trane-rthd-pic"', "signals": ""}, "a Modbus link"),
        ({"link": 'link = "bacnet://plc"'}, "IPv4 address"),
        ({"link": 'link = "bacnet://255.255.255.255"'}, "one device"),
        ({"link": 'link = "bacnet://192.0.2.9?mac=3"'}, "needs a network"),
        ({"link": 'link = "bacnet://192.0.2.9?network=1&mac=255"'}, "mac must"),
        ({"signals": 'power = { topic = "a", unit = "W" }'}, 'needs link = "mqtt"'),
        ({"signals": f"power = {METER.replace('meter', '#')}"}, "one whole topic"),
        ({"signals": 'power = { objekt = "ai,1", on = [] }'}, "did you mean 'object'"),
        ({"signals": 'power = { object = "analog-imput,1" }'}, "mean 'analog-input'"),
        ({"signals": 'running = { object = "multi-state-value,1" }'}, "which states"),
        ({"signals": "power = 3"}, "signals.power: expected a table"),
        ({"signals": f"power = [{METER}, {METER}]"}, "same point twice"),
        ({"signals": extras(range(501))}, "limit of 500 signals"),
        ({"signals": "".join(map(more_chillers, (0, 400, 800)))}, "1,000 different signals"),
        ({"signals": "power = []"}, "a sum takes"),
        ({"signals": f"subcooling = [{METER}, {METER}]"}, "can be added up"),
        ({"signals": POWER.replace("}", ", device = 300 }")}, "device must be from"),
        ({"signals": f'[chiller.circuits."a b"]\n{POWER}'}, "circuit 'a b'"),
        ({"signals": POWER.replace("power", '"A.power"')}, "goes under"),
    ],
)
def test_a_bad_key_is_named(load, keys, words):
    with pytest.raises(InputError, match=words):
        load(**keys)
