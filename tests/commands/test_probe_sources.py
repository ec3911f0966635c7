"""`probe` and `check` on chillers that are read by BACnet, MQTT, or several ways at once."""

import re
import socket
import threading

import pytest

from tests.support.operated import command

WATER = {
    "chilled_water_entering_temp": 12,
    "chilled_water_leaving_temp": 7,
    "condenser_water_entering_temp": 27,
    "condenser_water_leaving_temp": 32,
}
METER = 'power = { link = "mqtt", topic = "bms/meter", path = "total", unit = "kW", scale = %g }'


@pytest.fixture
def station():
    """Analog input N holds N degC."""
    with pytest.importorskip("tests.support.bacnet").FakeStation() as station:
        yield station


def configure(site, link, instances=WATER, unit="degC", more="", timeout=5, own="127.0.0.1:0"):
    lines = (f'{name} = {{ object = "ai,{n}", unit = "{unit}" }}' for name, n in instances.items())
    site.configure(
        tables=f'[bacnet]\naddress = "{own}"\n[[chiller]]\nid = "ch1"\nlink = "{link}"\n'
        f"timeout = {timeout}\n[chiller.signals]\n" + "\n".join([*lines, more])
    )


@pytest.fixture
def meter(site):
    client, stop = site.broker.start().subscribe().client, threading.Event()

    def publish():
        while not stop.wait(0.02):
            client.publish("bms/meter", '{"total": 161.3}')

    thread = threading.Thread(target=publish)
    thread.start()
    yield
    stop.set()
    thread.join()


def test_a_bacnet_chiller_and_an_mqtt_meter_are_judged_together(site, station, meter):
    configure(site, station.link, more=METER % 1)
    output = command(site, "probe")
    assert re.search(r"power +bms/meter total +161.3 +161.3 kW +\(\d+ s old\)", output)
    assert re.search(r"chilled_water_leaving_temp +ai,7 +7 +7 degC", output)
    assert "The readings make sense together" in output
    assert f"ok    link      {station.link}: answers" in command(site, "check")
    configure(site, station.link, more=METER % 0.001)
    assert "power: set scale = 1.0, which gives 161.3 kW" in command(site, "probe")


def test_swapped_objects_are_found(site, station, meter):
    swapped = {"chilled_water_entering_temp": 7, "chilled_water_leaving_temp": 12}
    configure(site, station.link, WATER | swapped, more=METER % 1)
    assert 'chilled_water_entering_temp: set object = "ai,12"' in command(site, "probe")


def test_a_topic_that_stays_silent_does_not_pass(site, station):
    site.broker.start()
    configure(site, station.link, more=METER % 1)
    output = command(site, "probe", "--wait", 0.1, code=1)
    assert ("longer --wait" in output, "make sense" in output) == (True, False)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [({"unit": "degF"}, "Correct unit"), ({"instances": {"suction_temp": 99}}, "unknown_object")],
)
def test_a_device_that_contradicts_the_config_fails_both(site, station, keys, complaint):
    site.broker.start()
    configure(site, station.link, **keys)
    assert complaint in command(site, "probe", code=1)
    assert re.search(f"FAIL  link .*{complaint}", command(site, "check", code=1), re.S)


def test_a_silent_device_fails_probe_and_is_a_note_in_check(site, station):
    site.broker.start()
    station.on_wire = lambda *_: []
    configure(site, station.link, timeout=0.05)
    assert "chillwatch discover" in command(site, "probe", code=1)
    assert f"note  link      {station.link}" in command(site, "check")


def test_a_bacnet_port_that_another_program_holds_is_named(site, station):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as holder:
        holder.bind(("127.0.0.1", 0))
        own = "{}:{}".format(*holder.getsockname())
        configure(site, station.link, own=own)
        assert "is already in use" in command(site, "check", code=2)
