"""The schemas, the example and the tables in docs/, held to what a real daemon publishes."""

import json
import subprocess
import sys
from typing import get_args

import pytest
from jsonschema import Draft202012Validator

from chillwatch.core.alarms.actions import Acknowledge, Note, Relearn, Shelve
from chillwatch.core.machine.signals import SIGNALS, UNITS
from chillwatch.core.records import AlarmKind, AlarmState
from chillwatch.daemon.clock import SimulatedClock
from chillwatch.daemon.gateway import Gateway
from chillwatch.store.reader import read_overview
from chillwatch.store.requests import Request, submit
from chillwatch_tools.simulate.scenario import Scenario
from chillwatch_tools.simulate.server import Server
from tests.support import schemas
from tests.support.gateway import moments
from tests.support.home_assistant import HomeAssistant, render
from tests.support.modbus import wait_for

HOUR = 3600
DOCS = schemas.FOLDER.parent


@pytest.mark.parametrize("name", schemas.STRUCTS)
def test_a_schema_file_is_in_step_with_its_struct(name):
    published = schemas.validator(name).schema
    Draft202012Validator.check_schema(published)
    assert published == schemas.build(name), "run python -m tests.support.schemas"


class OddOil(Scenario):
    """A change that is none of the faults."""

    def _chunk(self, *arguments):
        times, values = super()._chunk(*arguments)
        values = values.copy()
        values[:, self.signals.index("oil_sump_temp")] -= 8
        return times, values


def test_every_alarm_kind_and_state_fits_the_schemas_and_home_assistant(site):
    faulty, odd = Scenario(interval=900, fault="low_condenser_flow"), OddOil(interval=900)
    (site.folder / "healthy.json").write_bytes(Scenario().baseline().encode())
    now = faulty.start
    server = site.stack.enter_context(Server([faulty, odd], lambda: now))
    tables = server.chiller_tables(["healthy.json"] * 2).replace(
        "\nunit = ", "\ntimeout = 30\nunit = "
    )
    site.configure(interval=900, mqtt="home_assistant = true", tables=tables + site.chiller("ch3"))
    home = site.stack.enter_context(HomeAssistant(site.broker.start().open_port))
    site.break_sensor()

    def watch(hours):
        def times():
            nonlocal now
            for number in range(4 * hours):
                now += 900
                yield now, number * 900

        Gateway(site.config, SimulatedClock(times())).run(20)

    watch(10)
    home.wait("plant/online", "OFF")
    for chiller in read_overview(site.state).chillers:
        for alarm in chiller.alarms:
            submit(site.state, Request(chiller.id, Acknowledge(alarm.alarm)))
            submit(site.state, Request(chiller.id, Shelve(alarm.alarm, now + HOUR)))
    watch(2)  # each comes back from the shelf, as an update
    site.break_sensor(False)
    submit(site.state, Request("ch1", Relearn(force=True)))
    submit(site.state, Request("ch2", Relearn(force=True)))
    watch(2)
    wait_for(lambda: sum(each.get("state") == "cleared" for _, each in home.messages[:]) == 3)

    states = set()
    for topic, payload in home.messages[:]:
        schemas.check(topic, payload)
        if topic.endswith("/sample"):
            nulls = {name for name, value in payload["values"].items() if value is None}
            assert nulls == payload["quality"].keys()
        for name, entity in home.entities.items():
            if entity["state_topic"] == topic and not topic.endswith("/sample"):
                state = render(entity["value_template"], payload)
                states.add((name, state))
                assert len(state) <= 255
                assert state in ("None", *entity.get("options", [state]))
    seen = {(each["kind"], each["state"]) for _, each in home.messages if "state" in each}
    assert seen == {(kind, state) for kind in get_args(AlarmKind) for state in get_args(AlarmState)}
    assert states >= {
        ("plant/ch1/fault", "low_condenser_flow"),
        ("plant/ch1/fault_alarm", "ON"),
        ("plant/ch2/uncertainty_alarm", "ON"),
        ("plant/ch2/status", "learning"),
    }
    assert any(name == "plant/ch1/severity" and state.isdigit() for name, state in states)


def test_the_short_forms_of_status_fit_the_schema(site):
    subscriber = site.broker.start(general="max_packet_size 300").subscribe()
    daemon = site.start()
    brief = subscriber.wait("/status", lambda status: status["online"])
    daemon.kill()
    will = subscriber.wait("/status", lambda status: not status["online"])
    assert "time" not in brief
    assert "backlog" not in will
    for payload in (brief, will):
        schemas.check("status", payload)
    assert not schemas.validator("status").is_valid(will | {"online": True})


def test_the_schemas_refuse_a_spoiled_payload(site):
    subscriber = site.broker.start().subscribe()
    site.break_sensor()
    site.simulate(moments(1))
    submit(site.state, Request("ch1", Note(note="tubes cleaned")))
    site.simulate(moments(3, start=1), 20)
    for name in schemas.STRUCTS:
        payload, fits = subscriber.wait(f"/{name}"), schemas.validator(name).is_valid
        assert fits(payload)
        assert not fits(payload | {"schema": 2})
        assert not fits(payload | {"time": "2027-01-01 10:00:00"})
        for key in payload.keys() - ({"time"} if name == "status" else set()):
            assert not fits({other: payload[other] for other in payload if other != key}), key
    assert not schemas.validator("alarm").is_valid(subscriber.wait("/alarm") | {"kind": "fault"})


def test_the_example_subscriber_prints_an_alarm(site):
    example = DOCS / "subscriber.py"
    assert len([line for line in example.read_text().splitlines() if line]) <= 10
    site.broker.start(general="log_type subscribe")
    command = [sys.executable, example, "127.0.0.1", str(site.broker.open_port)]
    listener = site.stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
    site.stack.callback(listener.kill)
    wait_for(lambda: "/alarm" in (site.folder / "mosquitto.log").read_text(), 40)
    site.break_sensor()
    site.simulate(moments(3), 20)
    assert site.count("alarms") == 1
    assert b"chillwatch/plant/ch1/alarm data raised Cannot trust" in listener.stdout.readline()


def test_the_examples_in_the_docs_fit_the_schemas():
    blocks = (DOCS / "mqtt.md").read_text().split("```json\n")[1:]
    assert blocks
    for block in blocks:
        payload = json.loads(block.partition("```")[0])
        schemas.check("sample" if "seq" in payload else "alarm", payload)


def test_the_signal_table_in_the_docs_is_the_one_in_the_code():
    text = (DOCS / "signals.md").read_text()
    for each in SIGNALS.values():
        plausible = "any" if each.quantity == "state" else f"{each.low:g} to {each.high:g}"
        unit = "as sent" if each.quantity == "current" else each.unit
        brick = f"`{each.brick}`" if each.brick else ""
        assert (
            f"| `{each.name}` | {each.sensor_set or ''} | {unit} | {plausible} | {brick} |" in text
        )
    assert all(f"`{unit}`" in text for units in UNITS.values() for unit in units if unit)
