"""Another maker's BACnet stack. It binds every interface, so it gets a network of its own."""

import pytest
from click.testing import CliRunner

from chillwatch.cli import main
from tests.support.bacnet import in_own_network, neighbour

pytest.importorskip("rusty_bacnet")

SERVER = """
import asyncio
from rusty_bacnet import *

async def serve():
    bbmd = Bbmd(accept_foreign_devices=True)
    server = BACnetServer(1234, "Chiller 1", "192.0.2.20", 47808, "192.0.2.255", bbmd=bbmd)
    fahrenheit, kilowatts = 64, 48
    server.add_analog_input(1, "CHW Supply Temp", fahrenheit, 44.06)
    server.add_analog_input(2, "CHW Return Temp", fahrenheit, 53.6)
    server.add_analog_input(3, "Cond Leaving Water Temp", fahrenheit, 95)
    server.add_analog_input(4, "Chiller kW", kilowatts, 180.5)
    server.add_binary_input(1, "Chiller Running")
    for number in range(400):  # so that the list of objects does not fit one reply
        server.add_analog_value(number, f"Spare {number}")
    await server.start()
    await server.write_property_local(
        ObjectIdentifier(ObjectType.ANALOG_INPUT, 3),
        PropertyIdentifier.OUT_OF_SERVICE,
        PropertyValue.boolean(True),
        source_object=None,
    )
    print("ready")
    await asyncio.sleep(120)

asyncio.run(serve())
"""


def run(words):
    return CliRunner().invoke(main, words, catch_exceptions=False).stdout


def test_a_chiller_is_found_drafted_and_probed(request, tmp_path):
    if not in_own_network(request):
        return
    with neighbour(SERVER):
        for way in ("192.0.2.5/24", "192.0.2.5", "192.0.2.5:0 --bbmd 192.0.2.20"):
            found = run(f"discover --broadcast --timeout 0.5 --address {way}")
            assert "1234    bacnet://192.0.2.20:47808  Chiller 1" in found, way
        assert run("discover 192.0.2.255 --timeout 0.1") == ""  # only --broadcast does
        draft = run("discover 192.0.2.20")
        assert "analog-value,399" in draft
        config = tmp_path / "gateway.toml"
        config.write_text(f'[gateway]\nid = "g"\n{draft}')
        probed = run(f"probe --config {config}")
        for shown in ("6.7 degC", "12 degC", "out_of_service", "180.5 kW", "binary-input,1"):
            assert shown in probed
        config.write_text(config.read_text().replace('"degF"', '"degC"', 1))
        assert "in degrees-fahrenheit" in run(f"probe --config {config}")
