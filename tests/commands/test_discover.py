import tomllib

import pytest
from click.testing import CliRunner

from chillwatch.cli import main
from chillwatch.config import load_config
from chillwatch.sources.bacnet.settings import ObjectId
from tests.support.bacnet import READ_MANY, READ_ONE, FakeStation, analog, instances_in

# isort: split
from bacpypes3.primitivedata import CharacterString, Unsigned

from chillwatch_tools.simulate.bacnet_device import encoded

HOSTILE = 'x\x1b[2J"\n[evil]'


def discover(*words):
    return CliRunner().invoke(main, ["discover", "--address", "127.0.0.1:0", *words])


def text(words):
    return encoded(CharacterString(words))


@pytest.fixture
def fake():
    points = [
        analog(44, "degrees-fahrenheit", "CHWST"),
        analog(54, "degrees-fahrenheit", "AI_0001") | {"description": text("Evap entering temp")},
        analog(90, "kilowatts", "Compressor 1 Power"),
        analog(80, "kilowatts", "Compressor 2 Power"),
        analog(9e6, "kilowatt-hours", "Total Power"),
        analog(1, "no-units", HOSTILE),
    ]
    objects = {ObjectId("analog-input", n): point for n, point in enumerate(points)}
    objects[ObjectId("multi-state-value", 1)] = {
        "object-name": text("Chiller Running Status"),
        "present-value": encoded(Unsigned(3)),
        "state-text": [text("Off"), text("Starting"), text("Running")],
    }
    with FakeStation(objects) as fake:
        yield fake


@pytest.mark.parametrize("longest_reply", [1476, 50])
def test_points_are_listed_and_the_draft_loads(fake, tmp_path, longest_reply):
    fake.device.longest_reply = longest_reply
    draft = discover(fake.place).stdout
    assert "\x1b" not in draft
    assert "1 Off, 2 Starting, 3 Running" in draft
    assert tomllib.loads(draft)["chiller"][0]["signals"] == {
        "chilled_water_leaving_temp": {"object": "analog-input,0", "unit": "degF"},
        "chilled_water_entering_temp": {"object": "analog-input,1", "unit": "degF"},
        "power": [{"object": f"analog-input,{n}", "unit": "kW"} for n in (2, 3)],
        "running": {"object": "multi-state-value,1", "on": [3]},
    }
    (tmp_path / "gateway.toml").write_text(f'[gateway]\nid = "g"\n{draft}')
    assert load_config(tmp_path / "gateway.toml").feeds[0].link == fake.link
    assert {(frame[1], frame[9]) for frame in fake.received} == {(10, READ_ONE), (10, READ_MANY)}


def test_an_old_device_is_asked_who_it_is(fake):
    def respond(apdu, _):
        if apdu.apduService == READ_ONE and instances_in(apdu) == [4_194_303]:
            apdu.pduData[1:5] = bytes(4)  # some other object, which has no such property
        return fake.device.respond(apdu)

    fake.respond = respond
    assert discover(fake.link, "--timeout", "0.3").stdout.startswith("# Device 77: Fake")


@pytest.mark.parametrize("says_who_it_is", [True, False])
def test_a_device_that_ignores_the_wildcard_instance_is_listed(fake, says_who_it_is):
    def respond(apdu, _):
        is_read = apdu.apduService in (READ_ONE, READ_MANY)
        ignored = instances_in(apdu) == [4_194_303] if is_read else not says_who_it_is
        return None if ignored else fake.device.respond(apdu)

    fake.respond = respond
    result = discover(fake.link, "--timeout", "0.3")
    if not says_who_it_is:
        assert (result.exit_code, "--instance" in result.stderr) == (1, True)
        result = discover(fake.link, "--instance", "77")
    assert "chilled_water_leaving_temp" in tomllib.loads(result.stdout)["chiller"][0]["signals"]


def test_a_routed_device_is_told_to_keep_its_replies_within_480_bytes(fake):
    def respond(apdu, _):
        fake.device.longest_reply = (50, 128, 206, 480, 1024, 1476)[apdu.apduMaxResp]
        return fake.device.respond(apdu)

    def router(_datagram, reply, _sender):
        (dropped if len(reply) > 490 else passed).append(reply)
        return [reply] * (len(reply) <= 490)

    fake.respond, fake.on_wire, dropped, passed = respond, router, [], []
    fake.input(0)["description"] = text("long " * 60)
    assert "long long" in discover(f"{fake.link}?network=5&mac=12").stdout
    assert (len(dropped), bool(passed)) == (0, True)


def test_odd_units_states_and_character_sets_are_drafted_right_or_left_to_do():
    def in_set_1(page, words):
        data = b"\x01" + page.to_bytes(2) + words.encode(f"cp{page}")
        return b"\x75" + bytes([len(data)]) + data

    points = [
        analog(10, "delta-degrees-fahrenheit", "Evap Leaving Water Temp"),
        analog(9, "delta-degrees-fahrenheit", "Subcooling"),
        analog(3000, "liters-per-minute", "Chilled Water Flow"),
        analog(350_000, "pascals", "Evaporator Pressure"),
        analog(80, "inches-of-water", "Condenser Pressure"),
        analog(12) | {"object-name": in_set_1(850, "Evap entering temp Süd")},
        analog(7) | {"object-name": in_set_1(932, "冷水出口")},
    ]
    objects = {ObjectId("analog-input", n): point for n, point in enumerate(points)}
    objects[ObjectId("binary-value", 1)] = {"object-name": text("Run Inhibit")}
    states = "Off", "Run Inhibit", "Starting", "Not Running", "Running", "Run - Limit", "Comm Loss"
    objects[ObjectId("multi-state-value", 1)] = {
        "object-name": text("Running Status"),
        "state-text": list(map(text, states)),
    }
    with FakeStation(objects) as fake:
        draft = discover(fake.place).stdout
    assert tomllib.loads(draft)["chiller"][0]["signals"] == {
        "chilled_water_entering_temp": {"object": "analog-input,5", "unit": "degC"},
        "evaporator_pressure": {"object": "analog-input,3", "scale": 0.001, "unit": ""},
        "chilled_water_flow": {"object": "analog-input,2", "scale": 0.0166667, "unit": "L/s"},
        "subcooling": {"object": "analog-input,1", "unit": "degF"},
        "running": {"object": "multi-state-value,1", "on": [5, 6], "invalid": [7]},
    }
    for words in (
        "To do: analog-input,0 is left out: named like chilled_water_leaving_temp, but in delta-",
        "To do: analog-input,4 is left out: named like condenser_pressure, but in inches-of-water",
        "To do: fill in the unit, which is not shown, of: evaporator_pressure",
        "  Evap entering temp Süd ",
        "  冷水出口 ",
    ):
        assert words in draft


def test_silence_exits_1(fake):
    fake.respond = lambda *_: None
    result = discover(fake.place, "--timeout", "0.02")
    assert (result.exit_code, "no answer" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("words", "cause"),
    [((), "--broadcast"), (("plc.local",), "IPv4"), (("127.0.0.1:1", "--bbmd", "x"), "bbmd")],
)
def test_bad_input(words, cause):
    result = discover(*words)
    assert (result.exit_code, cause in result.stderr) == (2, True)
