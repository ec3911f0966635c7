"""Discovery through mosquitto, with the templates rendered on what the daemon really sent."""

import json
import re
import signal
from datetime import datetime

import msgspec
import pytest

from chillwatch.core.errors import InputError
from chillwatch.core.machine.description import Machine
from chillwatch.core.records import ActiveAlarm, Day, Energy, Waste
from chillwatch.daemon.announcer import NOTE_NAME, Announcer
from chillwatch.publish.home_assistant import devices
from tests.support.gateway import moments, stop
from tests.support.home_assistant import HomeAssistant, render
from tests.support.modbus import wait_for

ON = "home_assistant = true"
GATEWAY = "homeassistant/device/chillwatch__plant/config"
CH1, CH2 = (f"homeassistant/device/chillwatch__plant__ch{n}/config" for n in (1, 2))


@pytest.fixture
def home(site):
    return site.stack.enter_context(HomeAssistant(site.broker.start().open_port))


@pytest.mark.parametrize(
    ("ours", "brokers"), [("retain = false", ""), ("", "retain_available false")]
)
def test_where_nothing_is_retained_a_restart_of_home_assistant_is_answered(site, ours, brokers):
    port = site.broker.start(general=brokers).open_port
    site.configure(mqtt=f"{ON}\n{ours}")
    with HomeAssistant(port) as home:
        daemon = site.start()
        home.wait("plant/ch1/power", "150.0")
    log = site.folder / "mosquitto.log"
    wait_for(lambda: "chillwatch-plant-ha" in log.read_text())
    with HomeAssistant(port) as home:
        wait_for(lambda: home.messages)
        assert not home.devices

        def is_answered():  # the gateway's subscription may still be on its way
            home.client.publish("homeassistant/status", "online", 1).wait_for_publish()
            return home.devices.keys() == {GATEWAY, CH1}

        wait_for(is_answered)
        home.wait("plant/ch1/power", "150.0")
    stop(daemon)


def test_entities_follow_the_daemon_until_it_dies(site, home):
    site.configure(mqtt=ON)
    daemon = site.start()
    home.wait("plant/ch1/power", "150.0")
    home.wait("plant/ch1/status", "too_few_sensors")
    home.wait("plant/online", "ON")
    assert home.state("plant/ch1/fault_alarm") == home.state("plant/ch1/fault") == "None"
    assert home.state("plant/ch1/data_alarm") == "OFF"

    site.break_sensor()
    home.wait("plant/ch1/data_alarm", "ON")
    home.wait("plant/ch1/oil_sump_temp", "None")
    assert home.state("plant/ch1/last_alarm").startswith("raised: ")
    event = next(payload for topic, payload in home.messages if topic.endswith("/alarm"))
    attributes = render(home.entities["plant/ch1/last_alarm"]["json_attributes_template"], event)
    assert json.loads(attributes) == event | {"alarm_state": "raised"}

    daemon.kill()
    home.wait("plant/online", "OFF")
    assert home.state("plant/ch1/power") == home.state("plant/backlog") == "unavailable"
    assert "command" not in json.dumps(home.devices)


def test_the_daemon_announces_to_a_broker_that_forgot_and_never_subscribes(site):
    site.configure(mqtt=ON)
    site.start()
    for _ in range(2):
        site.broker.start(general="log_type all")
        with HomeAssistant(site.broker.open_port) as home:
            wait_for(lambda: home.devices.keys() == {GATEWAY, CH1}, 40)
        site.broker.stop()
    log = (site.folder / "mosquitto.log").read_text()
    assert "PUBLISH from chillwatch-plant" in log
    assert "SUBSCRIBE from chillwatch-plant" not in log


def test_a_reload_adds_and_removes(site, home):
    site.configure(mqtt=ON, chillers=2)
    daemon = site.start()
    home.wait("plant/ch2/oil_sump_temp", "48.0")
    site.configure(mqtt=ON, tables=site.chiller("ch1").replace("oil_sump", "discharge"))
    daemon.send_signal(signal.SIGHUP)
    home.wait("plant/ch1/discharge_temp", "48.0")
    wait_for(lambda: CH2 not in home.devices)
    assert home.devices[CH1]["components"]["oil_sump_temp"] == {"platform": "sensor"}

    site.configure()
    daemon.send_signal(signal.SIGHUP)
    wait_for(lambda: not home.devices)
    stop(daemon)


def test_what_went_while_stopped_is_removed_once_the_broker_is_reached(site, home):
    site.simulate(moments(2), 20)
    site.configure(mqtt=ON, chillers=2)
    site.simulate(moments(2, start=2), 20)
    wait_for(lambda: len(home.devices) == 3)
    assert len(home.announcements) == 3  # none while it was switched off

    site.configure(mqtt=ON)
    reachable = site.config.read_text().replace('"plant"', '"north.1"')
    site.config.write_text(reachable.replace("[mqtt]", "[mqtt]\ntls = true"))  # cannot connect
    site.simulate(moments(2, start=4))
    site.config.write_text(reachable)
    site.simulate(moments(2, start=6), 20)
    names = ["north.1", "north.1 ch1"]
    wait_for(lambda: sorted(each["device"]["name"] for each in home.devices.values()) == names)
    assert len(json.loads((site.state / NOTE_NAME).read_text())["announced"]) == 2


def test_a_denied_announcement_is_reported_and_holds_nothing_up(site):
    (site.folder / "acl").write_text("topic readwrite chillwatch/#\n")
    site.broker.start(f"allow_anonymous true\nacl_file {site.folder / 'acl'}")
    subscriber = site.broker.subscribe()
    site.configure(mqtt=ON)
    site.start()
    site.wait_for_problem("the broker refuses homeassistant/device/")
    subscriber.wait("/sample", lambda sample: sample["seq"] > 20)


def test_a_newer_note_is_refused_and_a_garbled_one_is_not(tmp_path):
    (tmp_path / NOTE_NAME).write_text('{"version": 2, "announced": []}')
    with pytest.raises(InputError, match="newer chillwatch"):
        Announcer(tmp_path)
    (tmp_path / NOTE_NAME).write_bytes(b"\xff{")
    Announcer(tmp_path)


def test_alike_ids_get_distinct_valid_topics():
    ids = ["a", "a.b", "a_b", "a_db", "a__b", "b", "a-b"]
    topics = [t for one in ids for t in devices(one, {other: Machine(()) for other in ids}, 10)]
    assert len(set(topics)) == len(ids) * (len(ids) + 1)
    assert all(re.fullmatch(r"homeassistant/device/[A-Za-z0-9_-]+/config", t) for t in topics)


@pytest.mark.parametrize(
    ("name", "unit", "shown"),
    [
        ("discharge_temp", "degF", ("10.0", "°C", "temperature")),
        ("subcooling", "degF", ("10.0", "K", None)),
        ("chilled_water_flow", "gpm", ("36.0", "m³/h", "volume_flow_rate")),
        ("condenser_pressure", "psig", ("10.0", "kPa", "pressure")),
        ("motor_current", "A", ("10.0", "A", "current")),
        ("motor_current", "percent", ("10.0", "%", None)),
        ("fan_speed", "percent", ("10.0", "%", None)),
        ("extra_valve", "turns", ("10.0", "turns", None)),
        ("running", None, ("ON", None, "running")),
    ],
)
def test_units_and_classes_and_no_old_sample_as_the_present(name, unit, shown):
    entity = list(devices("g", {"c": Machine.of(None, {name: unit})}, 10).values())[1][
        "components"
    ][name]
    sample = {"time": "2027-01-01T10:00:00Z", "values": {name: 10.0}}
    soon, late = (datetime.fromisoformat(f"2027-01-01T{at}Z") for at in ("10:00:05", "11:00:00"))
    state = render(entity["value_template"], sample, soon)
    assert (state, entity.get("unit_of_measurement"), entity.get("device_class")) == shown
    assert render(entity["value_template"], sample, late) == "None"


def test_circuits_and_energy_are_shown_under_a_prefix():
    machine = Machine(("power", "A.discharge_temp"), name="North")
    device = list(devices("g", {"c": machine}, 10, "site/cw", "EUR").values())[1]
    assert (device["device"]["name"], device["state_topic"]) == ("North", "site/cw/g/c/assessment")
    today = Day(date="2027-01-01", running_hours=1, assessed_hours=1, kwh=80.0, excess_kwh=-2.0)
    alarm = ActiveAlarm("a", "fault", None, "", False, None, waste=Waste(1, 9, 2, 700.2, "EUR"))
    facts = {"status": "fault", "circuits": {"A": "off"}, "alarms": [alarm]}
    energy = Energy(expected_kw=90.0, today=today, total_kwh=5080.0)
    payload = msgspec.to_builtins(facts | {"energy": energy})
    shown = {"A__status": "off", "expected_power": "90.0", "energy_today": "80.0"}
    shown |= {"excess_today": "-2.0", "cop_today": "None", "cost_a_year": "700.0"}
    shown["energy_total"] = "5080.0"
    templates = {key: device["components"][key]["value_template"] for key in shown}
    assert {key: render(template, payload) for key, template in templates.items()} == shown
    assert render(templates["energy_today"], {"energy": None}) == "None"
    assert device["components"]["A__discharge_temp"]["name"] == "Circuit A discharge temperature"
