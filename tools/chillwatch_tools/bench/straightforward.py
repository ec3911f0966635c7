"""The rival that anyone would write: read, 100 invokes, one insert and one publish for a sample."""

import json
import time
from pathlib import Path

import numpy as np
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from pymodbus.client import ModbusTcpClient
from sqlite_utils import Database

from chillwatch_tools.network.invoke_loop import InvokeLoop


def serve(
    network: str, names: list[str], port: int, units: int, mqtt_port: int, interval: float
) -> None:
    infer, database = InvokeLoop(Path(network).read_bytes()), Database("straightforward.db")
    modbus, mqtt = ModbusTcpClient("127.0.0.1", port=port), Client(CallbackAPIVersion.VERSION2)
    mqtt.connect("127.0.0.1", mqtt_port)
    mqtt.loop_start()
    started = time.monotonic()
    while True:
        for unit in range(1, units + 1):
            reply = modbus.read_input_registers(0, count=2 * len(names), device_id=unit)
            values = modbus.convert_from_registers(reply.registers, modbus.DATATYPE.FLOAT32)
            assert isinstance(values, list)
            mean, spread = infer(np.resize(values, infer.inputs))
            row = {"time": time.time(), "unit": unit, **dict(zip(names, values, strict=True))}
            row |= {"fault": int(mean.argmax()), "uncertainty": float(spread.max())}
            database.table("samples").insert(row)
            mqtt.publish(f"rival/{port}/{unit}", json.dumps(row), qos=1)
        time.sleep(interval - (time.monotonic() - started) % interval)
