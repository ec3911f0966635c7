"""One chiller on BACnet, Modbus and MQTT at once, through the daemon."""

import signal

from paho.mqtt.publish import single

from chillwatch.store.reader import read_overview
from tests.support.bacnet import FakeStation, analog
from tests.support.gateway import BRISK, stop
from tests.support.modbus import wait_for

TEMP = "chilled_water_leaving_temp"


def test_values_troubles_and_a_reload(site):
    station = site.stack.enter_context(FakeStation())
    subscriber = site.broker.start().subscribe()
    site.configure(
        interval=0.1,
        tables=f"""
        [bacnet]
        address = "127.0.0.1:0"
        [[chiller]]
        id = "ch1"
        link = "{station.link}"
        timeout = 0.2
        [chiller.signals]
        {TEMP} = {{ object = "analog-input,7", unit = "degC" }}
        power = [
            {{ link = "mqtt", topic = "bms/meter", path = "total", unit = "W" }},
            {{ link = "{site.device.link}", table = "holding", address = 0, unit = "kW" }},
        ]
        """,
    )
    daemon = site.start(**BRISK)

    def sampled(temperature):
        single("bms/meter", '{"total": 2500}', 1, False, "127.0.0.1", site.broker.open_port)
        values = [sample["values"] for sample in subscriber.payloads("/sample")[-1:]]
        return values == [{TEMP: temperature, "power": 152.5}]

    wait_for(lambda: sampled(7), 40)
    station.input(7).update(analog(41, "degrees-fahrenheit"))
    site.wait_for_problem("analog-input,7 in degrees-fahrenheit")
    subscriber.wait("/alarm", lambda alarm: alarm["kind"] == "data" and TEMP in alarm["signals"])
    site.config.write_text(site.config.read_text().replace("degC", "degF"))
    daemon.send_signal(signal.SIGHUP)
    wait_for(lambda: sampled(5))
    station.respond = lambda *_: None
    wait_for(lambda: sampled(None))
    wait_for(lambda: read_overview(site.state).snapshot.links[station.link]["silent"])
    stop(daemon)
    assert "Traceback" not in site.log
