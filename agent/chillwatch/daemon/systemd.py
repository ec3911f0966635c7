"""systemd's notification protocol. Without systemd it does nothing."""

import logging
import os
import socket
from contextlib import suppress


def start_logging() -> None:
    stamp = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "  # the journal has its own
    logging.basicConfig(level=logging.INFO, format=f"{stamp}%(levelname)s %(message)s")


def notify(*lines: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        if address.startswith("@"):
            address = "\0" + address[1:]
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto("\n".join(lines).encode(), socket.MSG_DONTWAIT, address)


def still_working() -> None:
    """For work that may outlast the watchdog, or the time allowed for starting."""
    notify("WATCHDOG=1", "EXTEND_TIMEOUT_USEC=60000000")


def watchdog_seconds() -> float | None:
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    return int(microseconds) / 1e6 if microseconds.isdigit() and int(microseconds) else None
