"""One connection, shared by the devices behind it: reconnecting, pauses and back-off."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from chillwatch.core.errors import InputError
from chillwatch.core.signals import Reading
from chillwatch.sources.modbus.blocks import Block, plan, slots_of
from chillwatch.sources.modbus.channel import Channel
from chillwatch.sources.modbus.framing import (
    NoAnswer,
    Request,
    RtuFraming,
    TcpFraming,
    build_request,
)
from chillwatch.sources.modbus.points import Table
from chillwatch.sources.modbus.settings import Device, Endpoint, parse_link

log = logging.getLogger(__name__)

# Reasons that say nothing about an address, only that the device was not heard.
UNHEARD = frozenset(
    {"no_connection", "timeout", "bad_reply", "gateway_no_path", "gateway_no_reply"}
)

_FAILURES_BEFORE_BACK_OFF = 3  # so that the polls behind a data alarm were all really tried
_LONGEST_BACK_OFF = 20  # timeouts
_LONGEST_BACK_OFF_ALONE = 4  # with no other device on the link to hold up
_REMERGE_SECONDS = 600.0
_RELEASE_SECONDS = 0.05  # for a one-client converter to notice that we have left
_NAME_LOOKUP_SECONDS = 30.0  # the resolver keeps its own time


class Health(msgspec.Struct):
    connected: bool = False  # at least one device answers
    last_error: str | None = None
    requests: int = 0
    timeouts: int = 0
    rejected: int = 0  # replies that failed a check
    discarded: int = 0  # late replies and noise
    exceptions: int = 0  # refusals by a device
    connections: int = 0
    silent: tuple[str, ...] = ()  # ids of the devices that do not answer


@dataclass
class _Schedule:
    """What is to be read from one device, and how that has been going."""

    merged: list[tuple[Block, Request]]
    reads: list[tuple[Block, Request]]
    readings: list[Reading]
    failures: int = 0
    retry_at: float = float("-inf")
    remerge_at: float = float("inf")


class Link:
    """Used from one thread; only `health` may be called from others."""

    def __init__(self, endpoint: Endpoint, devices: Sequence[Device]) -> None:
        self.name = f"{endpoint.scheme}://{endpoint.place}"
        self.devices = tuple(devices)
        self._endpoint = endpoint
        self._connect_pause = max(device.connect_pause for device in devices)
        self._request_pause = max(device.request_pause for device in devices)
        self._close_between_polls = any(device.close_between_polls for device in devices)
        self._rtu = endpoint.scheme != "tcp"
        self._framing = RtuFraming(endpoint, self._request_pause) if self._rtu else TcpFraming()
        self._channel: Channel | None = None
        self._ready_at = 0.0  # real time; back-off runs on the caller's clock
        self._reconnect_at = float("-inf")
        self._unreachable = False
        self._timeouts_in_a_row = 0
        self._health = Health()
        self.silent: set[str] = set()  # ids of the devices that do not answer
        self._schedules = {device.id: self._schedule(device) for device in devices}
        self.worst_seconds = max(map(self._worst_seconds, devices))  # of one call to `poll`

    def poll(self, device: Device, now: float) -> list[Reading]:
        """Read every signal of `device`: a value in stored units, or why there is none."""
        schedule = self._schedules[device.id]
        if now < schedule.retry_at:
            return schedule.readings.copy()  # all reasons, or it would not be backed off
        if now >= schedule.remerge_at:
            schedule.reads, schedule.remerge_at = schedule.merged.copy(), float("inf")
        reads, readings = schedule.reads, schedule.readings
        position, trouble = 0, None
        while position < len(reads):
            block, request = reads[position]
            reply = self._transact(request, device.timeout, now)
            if isinstance(reply, bytes):
                block.decode(reply, readings)
            elif reply in UNHEARD:
                for unread, _ in reads[position:]:
                    unread.fail(reply, readings)
                # Last next time, so that an address which is met with silence hides no other.
                reads.append(reads.pop(position))
                trouble = None if position else reply
                break
            elif len(singles := plan(block.slots, 0, 1)) > 1:
                reads[position : position + 1] = self._with_requests(device, singles)
                schedule.remerge_at = now + _REMERGE_SECONDS
                continue
            else:
                block.fail(reply, readings)
            position += 1
        if trouble or device.id in self.silent:
            self._note(device, schedule, trouble, now)
        return readings.copy()

    def raw(self, device: Device) -> dict[str, bytes | None]:
        """The bytes behind each reading of the last poll."""
        reads = self._schedules[device.id].reads
        return {slot.signal: block.raw(slot) for block, _ in reads for slot in block.slots}

    def read(self, device: Device, table: Table, start: int, count: int) -> bytes | str:
        """One read, for commissioning: the data as it came, or why there is none."""
        request = build_request(self._rtu, device.unit, table, start, count)
        return self._transact(request, device.timeout, time.monotonic())

    def end_cycle(self) -> None:
        if self._close_between_polls:
            self.close()

    def close(self) -> None:
        if self._channel:
            self._channel.close()
            self._channel = None
            self._timeouts_in_a_row = 0
            if len(self.devices) > 1:
                self._ready_at = max(self._ready_at, time.monotonic() + _RELEASE_SECONDS)

    def health(self) -> Health:
        silent = tuple(name for name in self._schedules if name in self.silent)
        return msgspec.structs.replace(
            self._health,
            connected=self._health.connections > 0 and len(silent) < len(self.devices),
            discarded=self._framing.discarded,
            silent=silent,
        )

    def _schedule(self, device: Device) -> _Schedule:
        blocks = plan(slots_of(device.points), device.max_gap, device.max_registers)
        reads = self._with_requests(device, blocks)
        return _Schedule(reads, reads.copy(), ["no_connection"] * len(device.signals))

    def _with_requests(self, device: Device, blocks: list[Block]) -> list[tuple[Block, Request]]:
        return [
            (block, build_request(self._rtu, device.unit, block.table, block.start, block.count))
            for block in blocks
        ]

    def _worst_seconds(self, device: Device) -> float:
        """Every read refused and then split, each one slow and on a new connection."""
        on_the_line = 3000 / self._endpoint.baud if self._endpoint.baud else 0.0
        wait = device.timeout + on_the_line + self._request_pause
        reads = len(self._schedules[device.id].merged) + len(device.signals)
        each = 3 * wait + self._connect_pause + _RELEASE_SECONDS
        return reads * each + self._framing.worst_timeouts * wait + _NAME_LOOKUP_SECONDS

    def _note(self, device: Device, schedule: _Schedule, trouble: str | None, now: float) -> None:
        if not trouble:
            log.info("%s: %s answers again", self.name, device.id)
        elif device.id not in self.silent and not self._unreachable:
            log.warning("%s: %s (unit %d): %s", self.name, device.id, device.unit, trouble)
        (self.silent.add if trouble else self.silent.discard)(device.id)
        # A refused connection costs the other devices nothing, and is held off for the whole link.
        schedule.failures = 0 if trouble in (None, "no_connection") else schedule.failures + 1
        if schedule.failures >= _FAILURES_BEFORE_BACK_OFF:
            longest = _LONGEST_BACK_OFF if len(self.devices) > 1 else _LONGEST_BACK_OFF_ALONE
            schedule.retry_at = now + device.timeout * min(2 ** min(schedule.failures, 9), longest)

    def _transact(self, request: Request, timeout: float, now: float) -> bytes | str:
        health = self._health
        reused = self._channel is not None
        channel = self._channel or self._connect(timeout, now)
        if channel is None:
            return "no_connection"
        self._wait_until_ready()
        health.requests += 1
        try:
            reply = self._framing.exchange(channel, request, timeout)
        except NoAnswer as failure:
            return self._unanswered(request, failure.args[0])
        except OSError as error:
            self.close()
            if reused:  # many devices close a connection that has been idle
                return self._transact(request, timeout, now)
            health.last_error = f"connection lost: {error.strerror or error}"
            return "no_connection"
        finally:
            if self._request_pause:
                self._ready_at = time.monotonic() + self._request_pause
        self._timeouts_in_a_row = 0
        if isinstance(reply, str):
            health.exceptions += 1
            health.last_error = f"unit {request.unit}: {reply}"
        return reply

    def _unanswered(self, request: Request, reason: str) -> str:
        self._health.last_error = f"unit {request.unit}: {reason}"
        self._health.timeouts += reason == "timeout"
        self._health.rejected += reason != "timeout"
        self._timeouts_in_a_row += 1
        # One silent unit among several says nothing against the connection.
        connection_in_doubt = self._timeouts_in_a_row >= min(2, len(self.devices))
        if not self._endpoint.baud and (connection_in_doubt or reason != "timeout"):
            self.close()
        return reason

    def _connect(self, timeout: float, now: float) -> Channel | None:
        if now < self._reconnect_at:
            return None
        self._wait_until_ready()
        started = time.monotonic()
        try:
            self._channel = Channel(self._endpoint, timeout)
        except OSError as error:
            self._health.last_error = f"cannot connect: {error.strerror or error}"
            if not self._unreachable:
                log.warning("%s: %s", self.name, self._health.last_error)
            self._unreachable = True
            # The other devices of this cycle need not wait for the same failure.
            self._reconnect_at = now + 0.05 + 3 * (time.monotonic() - started)
            return None
        if self._unreachable or not self._health.connections:
            log.info("%s: connected", self.name)
        self._unreachable = False
        self._health.connections += 1
        self._ready_at = time.monotonic() + self._connect_pause
        return self._channel

    def _wait_until_ready(self) -> None:
        if (seconds := self._ready_at - time.monotonic()) > 0:
            time.sleep(seconds)


def open_links(devices: Sequence[Device]) -> list[Link]:
    """One link for each host and port, or serial port. Nothing is opened until it is polled."""
    places: dict[str, tuple[Endpoint, list[Device]]] = {}
    for device in devices:
        endpoint = parse_link(device.link)
        shared, sharing = places.setdefault(endpoint.place, (endpoint, []))
        if shared != endpoint:
            raise InputError(
                f"chillers {sharing[0].id!r} and {device.id!r} share {endpoint.place} but set it"
                f" up differently: {sharing[0].link} and {device.link}"
            )
        sharing.append(device)
    return [Link(endpoint, sharing) for endpoint, sharing in places.values()]
