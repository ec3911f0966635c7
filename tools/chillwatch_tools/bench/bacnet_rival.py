"""BAC0 at its cheapest: one read of the present values a poll, and nothing done with them."""

import asyncio
import importlib
import time
from typing import Any


def poll(ports: list[int], points: int, interval: float) -> None:
    asyncio.run(_poll(importlib.import_module("BAC0"), ports, points, interval))


async def _poll(bac0: Any, ports: list[int], points: int, interval: float) -> None:
    bac0.log_level("silence")
    wanted = {f"analogInput:{number}": ["presentValue"] for number in range(points)}
    async with bac0.start(ip="127.0.0.1/8", ping=False) as network:
        while True:
            started = time.monotonic()
            for port in ports:
                request = {"address": f"127.0.0.1:{port}", "objects": wanted}
                read = await network.readMultiple("", request_dict=request)
                values = [value for ((_, value),) in read.values()]
                if len(values) != points or not all(isinstance(v, float) for v in values):
                    raise RuntimeError(f"BAC0 read {values}")
            print("polled", flush=True)
            await asyncio.sleep(started + interval - time.monotonic())
