import csv
import re
import struct
import tomllib

import pytest
from click.testing import CliRunner

from chillwatch.cli import main
from chillwatch.commission.map_search import MapSearch
from chillwatch.commission.survey import Survey
from chillwatch.config import Chiller, load_config
from chillwatch.core.diagnosis.coverage import coverage
from chillwatch.core.machine.description import Machine
from chillwatch.core.machine.signals import signal_named
from chillwatch.model.bundle import load_bundle
from chillwatch.shipped import default_bundle
from chillwatch.sources.modbus.points import Point
from chillwatch.sources.modbus.source import ModbusSource
from tests.support.modbus import device_at, fake_device, linked

# Each signal's value on a running and on a stopped R-134a chiller.
PANEL = {
    "chilled_water_entering_temp": (12.1, 15.2),
    "chilled_water_leaving_temp": (6.7, 16.4),
    "condenser_water_entering_temp": (27.3, 22.9),
    "condenser_water_leaving_temp": (32.2, 21.1),
    "evaporator_pressure": (345.2, 530.1),
    "condenser_pressure": (868.3, 541.7),
    "power": (161.3, 1.2),
    "discharge_temp": (47.9, 24.3),
    "oil_sump_temp": (52.4, 57.1),
    "chilled_water_flow": (40.1, 0),
    "condenser_water_flow": (51.7, 0),
}
RUNNING = {name: row[0] for name, row in PANEL.items()}
STOPPED = {name: row[1] for name, row in PANEL.items()}
TEMPERATURES = [name for name in PANEL if name.endswith("_temp")]
PRESSURES = ["evaporator_pressure", "condenser_pressure"]
NO_FLOWS = {name: value for name, value in RUNNING.items() if not name.endswith("_flow")}
WATER_ONLY = {name: value for name, value in NO_FLOWS.items() if re.search("water|power", name)}
# R-134a, with circuit B at rest behind its check valves.
AIR_COOLED = {
    "chilled_water_entering_temp": 11.2,
    "chilled_water_leaving_temp": 7.1,
    "chilled_water_setpoint": 7,
    "outdoor_air_temp": 33.4,
    "extra_run_hours": 2345,
    "A.evaporator_pressure": 301.3,
    "A.condenser_pressure": 1290.4,
    "A.discharge_temp": 71.2,
    "A.fan_speed": 80,
    "A.power": 94.3,
    "B.evaporator_pressure": 398.8,
    "B.condenser_pressure": 861.1,
    "B.discharge_temp": 33.9,
    "B.fan_speed": 0,
    "B.power": 0.2,
}


class Site:
    """A panel with its values from register 10, and a config that starts out right."""

    def __init__(self, fake, folder):
        self.fake, self.config = fake, folder / "gateway.toml"
        self.keys = {"refrigerant": "R-134a"}

    def show(self, values, floats=False, order="ABCD"):
        self.fake.registers = dict.fromkeys(range(80), 0)
        self.fake.functions = {4}
        self.points = {}
        for index, (name, value) in enumerate(values.items()):
            address = 10 + index * (2 if floats else 1)
            words = struct.unpack(">2H", struct.pack(">f", value))[:: 1 if order == "ABCD" else -1]
            self.fake.registers |= enumerate(
                words if floats else [round(value * 10) % 65536], address
            )
            self.points[name] = {
                "table": "input",
                "address": address,
                "unit": signal_named(name).unit,
            }
            if not self.points[name]["unit"]:
                del self.points[name]["unit"]
            self.points[name] |= {"type": "float32"} if floats else {"scale": 0.1}

    def probe(self, *options, timeout=5):
        lines = [f"{key} = {value!r}" for key, value in self.keys.items()]
        for name, keys in self.points.items():
            point = ", ".join(f"{key} = {value!r}" for key, value in keys.items())
            lines.append(f"{'circuits' if '.' in name else 'signals'}.{name} = {{ {point} }}")
        self.config.write_text(
            f'[gateway]\nid = "g"\n[[chiller]]\nid = "ch1"\nlink = "{self.fake.link}"\n'
            f"timeout = {timeout}\n" + "\n".join(lines)
        )
        return CliRunner().invoke(main, ["probe", "--config", str(self.config), *options])

    def follow_advice(self):
        """Return the mistakes named, after checking that their fixes give a clean probe."""
        output = self.probe().output
        self.changed = []
        for name, settings in re.findall(r"^    (\S+): set (.*), which", output, re.M):
            self.changed.append(name)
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


@pytest.mark.parametrize("values", [RUNNING, STOPPED, WATER_ONLY, AIR_COOLED])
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
    assert output.strip().endswith(coverage(load_bundle(default_bundle()), sensors).describe())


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


@pytest.mark.parametrize("order", ["ABCD", "CDAB"])
@pytest.mark.parametrize("name", ["chilled_water_leaving_temp", "condenser_pressure", "power"])
def test_one_wrong_word_order_changes_one_line(site, order, name):
    site.show(RUNNING | {"power": 160.0}, floats=True, order=order)
    for signal, keys in site.points.items():
        keys["order"] = order if signal != name else order[2:] + order[:2]
    assert (site.follow_advice(), site.changed) == (["wrong word order"], [name])


@pytest.mark.parametrize(
    ("values", "name", "keys"),
    [
        (RUNNING, "chilled_water_flow", {"scale": 0.01}),
        (RUNNING, "condenser_pressure", {"scale": 1}),
        (RUNNING, "oil_sump_temp", {"scale": 1}),
        (RUNNING, "condenser_water_entering_temp", {"unit": "degF"}),
        (WATER_ONLY, "chilled_water_entering_temp", {"scale": 1}),
        (AIR_COOLED, "A.condenser_pressure", {"unit": "psia"}),
        (AIR_COOLED, "outdoor_air_temp", {"scale": 1}),
    ],
)
def test_one_wrong_line_among_right_ones_is_the_only_one_changed(site, values, name, keys):
    site.show(values)
    site.points[name] |= keys
    site.follow_advice()
    assert site.changed == [name]


@pytest.mark.parametrize(
    ("values", "name"),
    [(RUNNING, "power"), (NO_FLOWS, "power"), (WATER_ONLY, "power"), (AIR_COOLED, "A.power")],
)
def test_a_working_chiller_cannot_draw_next_to_nothing(site, values, name):
    site.show(values)
    site.points[name]["unit"] = "W"
    assert (site.follow_advice(), site.changed) == (["kW read as W"], [name])


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        (NO_FLOWS | {"power": 0}, "power is 0 kW, yet the lift is 30 K"),
        (NO_FLOWS | {"motor_current": 0}, "motor_current is 0, yet"),
        (NO_FLOWS | {"running": 0}, "running is 0, yet"),
        (NO_FLOWS | {"power": 0, "running": 0}, "really stopped?"),
        (NO_FLOWS | {"power": 0.1, "chilled_water_entering_temp": 6.8}, "really stopped?"),
        (STOPPED | {"power": 160}, "power is 160 kW with no lift"),
    ],
)
def test_signs_of_running_that_contradict_each_other_never_make_sense(site, values, complaint):
    site.show(values)
    output = site.probe().output
    assert complaint in output
    assert "make sense" not in output


def test_the_capacity_checks_the_power_where_no_flow_does(site):
    site.show(NO_FLOWS | {"power": 1613})
    assert "Nothing here checks the scale of power" in site.probe().output
    site.keys["capacity"] = 1000
    assert site.follow_advice() == ["scale wrong by a factor of ten"]


def test_a_small_chiller_may_draw_little_if_its_capacity_says_so(site):
    site.show(NO_FLOWS | {"power": 2.4})
    assert "make sense" not in site.probe().output
    site.keys["capacity"] = 20
    assert site.follow_advice() == []


def test_a_sum_is_checked_as_a_whole(site):
    site.show(RUNNING | {"power": 1.3, "extra_second": 160})
    second = site.points.pop("extra_second") | {"unit": "kW"}
    terms = (
        ", ".join(f"{k} = {v!r}" for k, v in p.items()) for p in (site.points.pop("power"), second)
    )
    site.probe()
    with site.config.open("a") as config:
        config.write("\nsignals.power = [{{ {} }}, {{ {} }}]".format(*terms))
    output = CliRunner().invoke(main, ["probe", "--config", str(site.config)]).output
    assert "1.3 kW" in output
    assert "160 kW" in output
    assert "The readings make sense together" in output


def test_altitude_is_asked_for_where_it_matters_and_not_taken_for_a_wrong_map(site):
    at_1600_metres = {"evaporator_pressure": 40.8 - 83.5, "condenser_pressure": 127.3 - 83.5}
    site.show(RUNNING | at_1600_metres)
    site.keys["refrigerant"] = "R-123"
    for name in PRESSURES:
        site.points[name]["unit"] = "kPag"
    output = site.probe().output
    assert "Please set altitude" in output
    assert re.findall(r"mistake: (\w+ \w+)", output) == ["no altitude"]
    site.keys["altitude"] = 1600
    output = site.probe().output
    assert ("make sense" in output, "altitude" in output) == (True, False)
    site.keys = {"refrigerant": "R-410A"}
    assert "altitude" not in site.probe().output


@pytest.mark.parametrize(
    ("spoil", "setting"),
    [
        (lambda frame: b"\0\0" + frame[2:], 'transaction_id = "zero"'),
        (lambda frame: frame[1::-1] + frame[2:], 'transaction_id = "swapped"'),
        (lambda frame: frame[:6] + b"\xff" + frame[7:], "reply_unit = 255"),
    ],
)
def test_a_wrongly_headed_reply_is_named_with_the_setting_that_accepts_it(site, spoil, setting):
    site.show(RUNNING)
    site.fake.on_wire = lambda frame: [spoil(frame)]
    result = site.probe(timeout=0.1)
    assert (result.exit_code, f"set {setting}" in result.output) == (1, True)
    site.keys |= tomllib.loads(setting)
    assert "The readings make sense together" in site.probe().output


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


@pytest.mark.parametrize("mapped", [".", "water|power"])
def test_a_real_chillers_season_gets_no_false_suggestion(real_data, site, mapped):
    columns = tomllib.loads((real_data / "field/columns-19xr.toml").read_text())["signals"]
    columns = {name: column for name, column in columns.items() if re.search(mapped, name)}
    points = {
        name: Point(table="input", address=index, scale=0.1, unit=column["unit"])
        for index, (name, column) in enumerate(columns.items())
    }
    with (real_data / "field/19xr-clean.csv").open() as file:
        rows = [[row[c["column"]] for c in columns.values()] for row in csv.DictReader(file)]
    # Where all are zero, the building system had lost the chiller.
    rows = [row for row in rows if all(row) and any(map(float, row[:4]))][::5]
    assert len(rows) > 500
    device = device_at(site.fake.link, [], signals=points)
    machine = Machine.of(None, {name: point.unit for name, point in points.items()})
    chiller = Chiller(id=device.id, machine=machine, feeds=(device,))
    with linked(device) as link:
        for row in rows:
            words = [round(float(text) * 10) % 65536 for text in row]
            site.fake.registers = dict(enumerate([*words, 0]))
            fixes, _ = MapSearch(Survey(chiller, {device.id: ModbusSource(link)})).fixes()
            assert fixes == [], row
