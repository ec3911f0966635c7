import csv
import re
import struct
import tomllib

import pytest
from click.testing import CliRunner

from chillwatch.cli import main
from chillwatch.commission.fixes import Search
from chillwatch.config import load_config
from chillwatch.model.bundle import load_bundle
from chillwatch.shipped import default_bundle
from chillwatch.sources.modbus.points import Point
from tests.support.modbus import fake_device

# Each signal's unit, and its value on a running and on a stopped R-134a chiller.
PANEL = {
    "chilled_water_entering_temp": ("degC", 12.1, 15.2),
    "chilled_water_leaving_temp": ("degC", 6.7, 16.4),
    "condenser_water_entering_temp": ("degC", 27.3, 22.9),
    "condenser_water_leaving_temp": ("degC", 32.2, 21.1),
    "evaporator_pressure": ("kPa", 345.2, 530.1),
    "condenser_pressure": ("kPa", 868.3, 541.7),
    "power": ("kW", 161.3, 1.2),
    "discharge_temp": ("degC", 47.9, 24.3),
    "oil_sump_temp": ("degC", 52.4, 57.1),
    "chilled_water_flow": ("L/s", 40.1, 0),
    "condenser_water_flow": ("L/s", 51.7, 0),
}
RUNNING = {name: row[1] for name, row in PANEL.items()}
STOPPED = {name: row[2] for name, row in PANEL.items()}
TEMPERATURES = [name for name in PANEL if name.endswith("_temp")]
PRESSURES = ["evaporator_pressure", "condenser_pressure"]


class Site:
    """A panel with its values from register 10, and a config that starts out right."""

    def __init__(self, fake, folder):
        self.fake, self.config = fake, folder / "gateway.toml"

    def show(self, values, floats=False, order="ABCD"):
        self.fake.registers = dict.fromkeys(range(60), 0)
        self.fake.functions = {4}
        self.points = {}
        for index, (name, value) in enumerate(values.items()):
            address = 10 + index * (2 if floats else 1)
            words = struct.unpack(">2H", struct.pack(">f", value))[:: 1 if order == "ABCD" else -1]
            self.fake.registers |= enumerate(words if floats else [round(value * 10)], address)
            self.points[name] = {"table": "input", "address": address, "unit": PANEL[name][0]}
            self.points[name] |= {"type": "float32"} if floats else {"scale": 0.1}

    def probe(self, *options, timeout=5):
        lines = (
            f"{name} = {{ {', '.join(f'{key} = {value!r}' for key, value in keys.items())} }}"
            for name, keys in self.points.items()
        )
        self.config.write_text(
            f'[gateway]\nid = "g"\n[[chiller]]\nid = "ch1"\nlink = "{self.fake.link}"\n'
            f'timeout = {timeout}\nrefrigerant = "R-134a"\n[chiller.signals]\n' + "\n".join(lines)
        )
        return CliRunner().invoke(main, ["probe", "--config", str(self.config), *options])

    def follow_advice(self):
        """Return the mistakes named, after checking that their fixes give a clean probe."""
        output = self.probe().output
        for name, settings in re.findall(r"^    (\w+): set (.*), which", output, re.M):
            self.points[name] |= tomllib.loads(f"keys = {{ {settings} }}")["keys"]
        assert "The readings make sense together" in self.probe().output, output
        return re.findall(r"(?:Likely mistake|just as likely): (.*)\.", output)


@pytest.fixture
def site(tmp_path):
    with fake_device("tcp") as fake:
        yield Site(fake, tmp_path)


def in_fahrenheit(values, names=TEMPERATURES):
    return values | {name: round(values[name] * 1.8 + 32, 1) for name in names}


def in_gauge(values, per_kpa=1.0):
    return values | {name: (values[name] - 101.325) * per_kpa for name in PRESSURES}


@pytest.mark.parametrize("values", [RUNNING, STOPPED], ids=["running", "stopped"])
@pytest.mark.parametrize("floats", [False, True])
def test_a_right_map_is_read_once_and_gets_no_suggestion(site, values, floats):
    site.show(values, floats)
    result = site.probe()
    assert result.exit_code == 0
    assert "The readings make sense together" in result.output
    assert ("not seem to be running" in result.output) == (values is STOPPED)
    assert len(site.fake.asked) == 1


def test_raw_words_stand_beside_values_and_the_coverage_comes_last(site):
    site.show(in_fahrenheit(RUNNING))
    for name in TEMPERATURES:
        site.points[name]["unit"] = "degF"
    output = site.probe().output
    assert re.search(r"leaving_temp +input 11 +01B9 +6.7222 degC +\(44.1 degF\)", output)
    sensors = load_config(site.config).chillers[0].machine
    assert output.strip().endswith(load_bundle(default_bundle()).coverage(sensors).describe())


@pytest.mark.parametrize("values", [RUNNING, STOPPED], ids=["running", "stopped"])
@pytest.mark.parametrize("floats", [False, True])
@pytest.mark.parametrize("step", [-1, 1])
def test_address_off_by_one(site, values, floats, step):
    site.show(values, floats)
    for keys in site.points.values():
        keys["address"] += step
    assert site.follow_advice() == ["address off by one"]
    assert site.points["chilled_water_entering_temp"]["address"] == 10


@pytest.mark.parametrize("values", [RUNNING, STOPPED], ids=["running", "stopped"])
def test_word_order(site, values):
    site.show(values, floats=True, order="CDAB")
    assert site.follow_advice() == ["wrong word order"]


def test_word_order_of_one_round_number(site):
    site.show(RUNNING | {"power": 160.0}, floats=True)
    site.points["power"]["order"] = "CDAB"
    assert site.follow_advice() == ["wrong word order"]


def test_two_mistakes_that_cannot_be_told_apart_are_both_given(site):
    site.show({name: value * 1.00012345 for name, value in RUNNING.items()}, True, "CDAB")
    named = re.findall(r"(?:Likely mistake|just as likely): (.*)\.", site.probe().output)
    assert sorted(named) == ["address off by one", "wrong word order"]


@pytest.mark.parametrize(
    ("values", "mistakes"),
    [
        (in_fahrenheit(RUNNING), ["degF read as degC"]),
        (in_fahrenheit(STOPPED), ["degF read as degC"]),
        (in_fahrenheit(RUNNING, ["chilled_water_leaving_temp"]), ["degF read as degC"]),
        (in_gauge(RUNNING), ["gauge pressure read as absolute"]),
        (in_gauge(in_fahrenheit(RUNNING), 0.14504), ["degF read as degC", "psig read as kPa"]),
        (RUNNING | {"power": 1613}, ["scale wrong by a factor of ten"]),
        (RUNNING | {"power": 16.1}, ["scale wrong by a factor of ten"]),
        (RUNNING | {"chilled_water_leaving_temp": 67}, ["scale wrong by a factor of ten"]),
        (RUNNING | {n: RUNNING[n] * 10 for n in TEMPERATURES}, ["scale wrong by a factor of ten"]),
    ],
)
def test_units_and_scales(site, values, mistakes):
    site.show(values)
    assert sorted(site.follow_advice()) == mistakes


@pytest.mark.parametrize("water", ["chilled", "condenser"])
def test_entering_and_leaving_swapped(site, water):
    site.show(RUNNING)
    entering, leaving = (
        site.points[f"{water}_water_{end}_temp"] for end in ("entering", "leaving")
    )
    entering["address"], leaving["address"] = leaving["address"], entering["address"]
    assert site.follow_advice() == ["entering and leaving swapped"]


def test_a_manuals_numbers_and_the_wrong_table(site):
    site.show(RUNNING)
    for keys in site.points.values():
        keys["table"] = "holding"
    assert site.follow_advice() == ["wrong table"]
    for keys in site.points.values():
        keys["address"] += 30001
    assert site.follow_advice() == ["a manual's number used as a wire address"]


def test_an_absent_sensor_is_reported_and_not_explained_away(site):
    site.show(RUNNING | {"oil_sump_temp": 3276.7})
    output = site.probe().output
    assert "oil_sump_temp has no value: sentinel" in output
    assert "mistake" not in output


def test_a_silent_chiller_and_an_unknown_one(site):
    site.show(RUNNING)
    site.fake.behave = lambda asked, body: None
    result = site.probe(timeout=0.05)
    assert (result.exit_code, "Check the unit number" in result.output) == (1, True)
    result = site.probe("--chiller", "ch2")
    assert (result.exit_code, "did you mean 'ch1'" in result.output) == (2, True)


def test_a_real_chillers_season_of_readings_gets_no_false_suggestion(real_data):
    columns = tomllib.loads((real_data / "field/columns-19xr.toml").read_text())["signals"]
    points = {
        name: Point(table="input", address=index, scale=0.1, unit=column["unit"])
        for index, (name, column) in enumerate(columns.items())
    }
    with (real_data / "field/19xr-clean.csv").open() as file:
        rows = [[row[c["column"]] for c in columns.values()] for row in csv.DictReader(file)]
    searched = 0
    for row in filter(all, rows):
        words = [round(float(text) * 10) for text in row]
        if not any(words[:4]):  # the building system had lost the chiller, and logged zeros
            continue
        memory = struct.pack(f">{len(words) + 1}h", *words, 0)

        def read(table, start, count, memory=memory):
            return memory[2 * start : 2 * (start + count)]

        assert Search(read, None).fixes(points)[0] == []
        searched += 1
    assert searched > 5000
