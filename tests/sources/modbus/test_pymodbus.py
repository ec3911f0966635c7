"""Against pymodbus's server, and the faults of pymodbus that each of our own checks is there for.

When one of those tests fails, pymodbus has been mended, and our check can go.
"""

import asyncio
import threading
import time
from contextlib import contextmanager

import pytest
from pymodbus import FramerType
from pymodbus.client import ModbusSerialClient, ModbusTcpClient
from pymodbus.exceptions import ModbusIOException
from pymodbus.framer import FramerRTU, FramerSocket
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from chillwatch.sources.modbus.points import Point
from chillwatch.sources.modbus.requests import REPLIES
from tests.support.modbus import device_at, linked, only, sealed

REPLY = bytes([1, 3, 2, 0, 10])


@contextmanager
def served(scheme, device):
    async def start():
        framer = FramerType.SOCKET if scheme == "tcp" else FramerType.RTU
        server = ModbusTcpServer(device, framer=framer, address=("127.0.0.1", 0))
        await server.serve_forever(background=True)
        return server

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(start())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield f"{scheme}://127.0.0.1:{server.transport.sockets[0].getsockname()[1]}"
    finally:
        asyncio.run_coroutine_threadsafe(server.shutdown(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@pytest.mark.parametrize("scheme", ["tcp", "rtu+tcp"])
def test_its_server_is_read_in_every_table_and_type(scheme):
    coils = [SimData(0, values=[False, False, True] + [False] * 13, datatype=DataType.BITS)]
    discrete = [SimData(0, values=[True] * 9 + [False] * 7, datatype=DataType.BITS)]
    holding = [
        SimData(4, values=-123, datatype=DataType.INT16),
        SimData(5, values=161_300, datatype=DataType.UINT32),
    ]
    inputs = [SimData(20, values=47.5, datatype=DataType.FLOAT32)]
    signals = {
        "running": Point(table="coil", address=2),
        "extra_alarm": Point(table="discrete", address=9),
        "suction_temp": Point(table="holding", address=4, scale=0.1, unit="degC"),
        "power": Point(table="holding", address=5, type="uint32", unit="W"),
        "oil_sump_temp": Point(table="holding", address=7, unit="degC"),
        "discharge_temp": Point(table="input", address=20, type="float32", unit="degC"),
    }
    with served(scheme, SimDevice(1, (coils, discrete, holding, inputs))) as address:
        device = device_at(address, [], signals=signals)
        with linked(device) as link:
            assert link.poll(device, 0) == [1, 0, -12.3, 161.3, "illegal_address", 47.5]


@only("tcp")
@pytest.mark.parametrize(
    ("reply", "registers"),
    [(bytes([1, 3, 4, 0, 7, 0, 8]), [7, 8]), (bytes([1, 4, 2, 0, 7]), [7])],
    ids=["count", "function"],
)
def test_its_client_takes_a_reply_to_another_question(fake, reply, registers):
    fake.behave = lambda asked, body: reply
    with ModbusTcpClient("127.0.0.1", port=fake.port, retries=0) as client:
        assert client.read_holding_registers(10, count=1).registers == registers


@only("serial")
def test_its_client_gives_a_late_rtu_reply_to_the_next_read(fake):
    gave_up = threading.Event()

    def behave(asked, body):
        gave_up.wait(20)
        time.sleep(0.1)
        return body

    fake.behave = behave
    with ModbusSerialClient(str(fake.path), timeout=0.3, retries=0) as client:
        with pytest.raises(ModbusIOException):
            client.read_holding_registers(10)
        gave_up.set()
        assert client.read_holding_registers(20).registers == [10]


@pytest.mark.parametrize(
    ("framer", "stream"),
    [
        (FramerSocket, b"beat" + bytes([0, 1, 0, 0, 0, 5]) + REPLY),
        (FramerRTU, sealed(bytes([1, 3, 0, 10, 0, 1])) + sealed(REPLY)),
    ],
    ids=["heartbeat", "echo"],
)
def test_its_framers_lose_a_reply_that_follows_noise(framer, stream):
    assert framer(REPLIES).handleFrame(stream, 1, 0) == (len(stream), None)


def test_its_decoder_takes_padding_for_more_bits():
    assert len(REPLIES.decode(bytes([1, 1, 0b10, 0])).bits) == 16
