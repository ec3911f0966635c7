import pytest

from chillwatch.config import load_config
from chillwatch.core.errors import InputError
from chillwatch.sources.modbus.points import Point
from chillwatch.sources.modbus.settings import PROFILES, Endpoint, load_profile, parse_link
from tests.support.modbus import fake_device, linked

HEAD = 'id = "ch1"\nlink = "tcp://plc"\n'


@pytest.fixture
def load(tmp_path):
    def load(text):
        table = text.replace("[signals]", "[chiller.signals]")
        (tmp_path / "gateway.toml").write_text(f'[gateway]\nid = "g"\n[[chiller]]\n{table}')
        return load_config(tmp_path / "gateway.toml").feeds[0]

    return load


@pytest.mark.parametrize(
    ("address", "table", "notation", "location"),
    [
        (40003, "holding", None, ("holding", 40003)),
        (5, "input", "one-based", ("input", 4)),
        ("0x3B", "input", "wire", ("input", 59)),
        ("003Bh", "input", "one-based", ("input", 58)),
        (30005, None, "modicon", ("input", 4)),
        (40003, "holding", "modicon", ("holding", 2)),
        (465536, None, "modicon", ("holding", 65535)),
        (10002, None, "modicon", ("discrete", 1)),
        (1, None, "modicon", ("coil", 0)),
        ("010002", None, "modicon", ("coil", 10001)),
    ],
)
def test_addresses_as_manuals_print_them(address, table, notation, location):
    assert Point(address=address, table=table, notation=notation).location() == location


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("address = 40003", 'notation = "modicon"'),
        ('address = 40000, notation = "modicon"', "out of range"),
        ('address = 20001, notation = "modicon"', "not a modicon address"),
        ('address = 30005, notation = "modicon", table = "holding"', "is in input"),
        ('address = 0, notation = "one-based", table = "input"', "out of range"),
        ('address = 65535, table = "input", type = "float32"', "out of range"),
        ('address = "3B", table = "input"', "write hex as"),
        ('address = 1, table = "input", scale = 0', "scale not zero"),
        ('address = 1, table = "input", offset = nan', "ordinary numbers"),
        ('address = 1, table = "input", bit = 16', "from 0 to 15"),
        ('address = 1, table = "coil", type = "int32"', "one bit already"),
        ('address = 1, table = "input", invalid = [70000]', "not a raw int16"),
        ('address = 1, table = "input", invalid = [nan]', "not a raw int16"),
        ('address = 1, table = "input", type = "float"', "did you mean 'float32'"),
        ('address = 1, table = "inputs"', "did you mean 'input'"),
    ],
)
def test_a_bad_point_is_named_with_its_cause(load, keys, cause):
    with pytest.raises(InputError, match=f"signals.power.*{cause}"):
        load(f'{HEAD}[signals]\npower = {{ unit = "kW", {keys} }}')


def test_all_mistakes_come_together(load):
    with pytest.raises(InputError) as error:
        load(
            'id = "a/b"\nlink = "rtu+tcp://plc:x"\nunit = 0\ntimeout = nan\n[signals]\n'
            'powr = { table = "input", address = 1 }\nsubcooling = { address = 1, unit = "kW" }'
        )
    causes = ["id 'a/b'", "link", "unit must", "timeout", "'power'", "a table", "not a unit"]
    for cause, line in zip(causes, str(error.value).splitlines(), strict=True):
        assert cause in line


def test_links():
    assert parse_link("tcp://[::1]").place == "[::1]:502"
    assert parse_link("serial:///dev/ttyUSB0?baud=9600&parity=n&stopbits=2") == Endpoint(
        "serial", "/dev/ttyUSB0", baud=9600, parity="N", stopbits=2
    )


@pytest.mark.parametrize(
    ("link", "cause"),
    [
        ("10.0.0.1:502", "write tcp://"),
        ("tcp://plc:70000", "range"),
        ("tcp://plc..site", "label"),
        ("tcp://plc?unit=2", "write tcp://"),
        ("serial://dev/ttyUSB0", "whole path"),
        ("serial:///dev/ttyUSB0?baudrate=9600", "did you mean 'baud'"),
        ("serial:///dev/ttyUSB0?baud=fast", "baud must"),
        ("serial:///dev/ttyUSB0?parity=X", "parity must"),
    ],
)
def test_bad_links(link, cause):
    with pytest.raises(ValueError, match=cause):
        parse_link(link)


def test_a_users_profile_keeps_its_notation_and_yields_to_the_chillers_lines(load, tmp_path):
    (tmp_path / "mine.toml").write_text(
        'notation = "modicon"\nmax_registers = 2\n[signals]\nrunning = { address = 10002 }\n'
        'power = { address = 30005, unit = "kW" }\nsubcooling = { address = 30006, unit = "K" }'
    )
    device = load(
        f'{HEAD}profile = "mine.toml"\nomit = ["subcooling"]\n'
        '[signals]\npower = { table = "holding", address = 9, unit = "W" }'
    )
    locations = {name: point.location() for name, point in device.points.items()}
    assert locations == {"running": ("discrete", 1), "power": ("holding", 9)}
    assert device.max_registers == 2


@pytest.mark.parametrize(
    ("profile", "keys", "location"),
    [
        ("daikin-microtech3-si", "address = 40020", ("holding", 19)),
        ("daikin-microtech3-si", 'table = "holding", address = 40020', ("holding", 19)),
        ("daikin-microtech3-si", 'table = "holding", address = 20', ("holding", 20)),
        ("daikin-microtech3-si", 'table = "input", address = 40020', ("input", 40020)),
        ("trane-rthd-pic", 'table = "holding", address = 40020', ("holding", 40020)),
    ],
)
def test_a_line_beside_a_modicon_profile_needs_no_notation(load, profile, keys, location):
    head = f'{HEAD}profile = "{profile}"\n[signals]\n'
    device = load(f'{head}suction_temp = {{ {keys}, unit = "degF" }}')
    assert device.points["suction_temp"].location() == location
    with pytest.raises(InputError, match="needs a table"):
        load(f'{head}suction_temp = {{ address = 20, unit = "degF" }}')


def test_a_gauge_pressure_is_read_against_the_air_at_the_chillers_altitude(load):
    with fake_device("tcp") as fake:
        device = load(
            f'id = "ch1"\nlink = "{fake.link}"\ntimeout = 5\naltitude = 1600\n'
            'refrigerant = "R-123"\n[signals]\n'
            'condenser_pressure = { table = "input", address = 40, unit = "kPag" }'
        )
        with linked(device) as link:
            assert link.poll(device, 0) == [pytest.approx(40 + 83.5, abs=0.05)]


def test_profile_mistakes(load, tmp_path):
    with pytest.raises(InputError, match="did you mean 'trane-rthd-pic'"):
        load(HEAD + 'profile = "trane-rthd"')
    with pytest.raises(InputError, match="has no 'runing'; did you mean 'running'"):
        load(HEAD + 'profile = "trane-rthd-pic"\nomit = ["runing"]')
    (tmp_path / "mine.toml").write_text('[signals]\npower = { table = "input", address = 1 }')
    with pytest.raises(InputError, match=r"mine\.toml: signals\.power: power needs a unit"):
        load(HEAD + 'profile = "mine.toml"')


@pytest.mark.parametrize("name", sorted(path.stem for path in PROFILES.glob("*.toml")))
def test_shipped_profiles_name_their_source_and_claim_no_hardware_test(name, tmp_path):
    profile = load_profile(name, tmp_path)
    assert profile.source
    assert not profile.tested_on_hardware


def test_the_trane_profile_reads_the_manuals_layout(load):
    with fake_device("tcp") as fake:
        fake.registers = {1: 1, 2: 80, 4: 517, 5: 570, 6: 740, 7: 790, 11: 500, 13: 805}
        device = load(f'id = "ch1"\nlink = "{fake.link}"\ntimeout = 5\nprofile = "trane-rthd-pic"')
        with linked(device) as link:
            assert link.poll(device, 0) == [6.7, 12, 29, 34, 5, 35.5, 80, 1]
