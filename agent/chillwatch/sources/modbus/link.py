"""The devices behind one connection: each one's poll, and the rest given to a silent one."""

import logging
import math
import time
from collections.abc import Sequence

import msgspec

from chillwatch.core.errors import InputError
from chillwatch.core.machine.signals import Reading
from chillwatch.sources.modbus.blocks import plan, slots_of
from chillwatch.sources.modbus.connection import Connection
from chillwatch.sources.modbus.points import Table
from chillwatch.sources.modbus.requests import Answer, Request
from chillwatch.sources.modbus.schedule import Read, Schedule
from chillwatch.sources.modbus.settings import Device, Endpoint, parse_link
from chillwatch.sources.source import Health

log = logging.getLogger(__name__)

# Reasons that say nothing about an address, only that the device was not heard.
UNHEARD = frozenset(
    {"no_connection", "timeout", "bad_reply", "second_master"}
    | {"gateway_no_path", "gateway_no_reply"}
)

_FAILURES_BEFORE_BACK_OFF = 3  # so that the polls behind a data alarm were all really tried
_LONGEST_BACK_OFF = 20  # timeouts
_LONGEST_BACK_OFF_ALONE = 4  # with no other device on the link to hold up
_IMPATIENT_SECONDS = 30.0  # after a device has stayed busy for a whole timeout
_DOUBT_SECONDS = 1.0  # of listening, in an RTU cycle whose every reply is a surprise


class Link:
    """Used from one thread; only `health` may be called from others."""

    def __init__(self, endpoint: Endpoint, devices: Sequence[Device]) -> None:
        self._connection = Connection(endpoint, devices)
        self.name = self._connection.name
        self.devices = tuple(devices)
        self.silent: set[str] = set()  # ids of the devices that do not answer
        self._rtu = endpoint.scheme != "tcp"
        self._close_between_polls = any(device.close_between_polls for device in devices)
        self._schedules = {
            d.id: Schedule(d.unit, plan(slots_of(d.points, d.altitude), d.max_gap, d.max_registers))
            for d in devices
        }
        self._reads = sum(len(schedule.reads) for schedule in self._schedules.values())
        self._idle_since: float | None = None
        self._spare = 0.0  # seconds of each cycle that can go to listening
        self.worst_seconds = max(  # of one call to `poll`, with every read refused and split
            self._connection.worst_seconds(d.timeout, 2 * len(d.signals)) for d in devices
        )

    def poll(self, device: Device, now: float) -> list[Reading]:
        """Read every signal of `device`: a value in stored units, or why there is none."""
        if self._idle_since is not None:  # this settles at half of what the reads leave free
            self._spare = (self._spare + time.monotonic() - self._idle_since) / 2
            self._idle_since = None
        schedule = self._schedules[device.id]
        if now >= schedule.retry_at:  # else all are reasons, or it would not be backed off
            trouble = self._read_all(schedule, device.timeout, now)
            if trouble or device.id in self.silent:
                self._note(device, schedule, trouble, now)
        return schedule.readings.copy()

    def raw(self, device: Device) -> dict[str, Answer]:
        """What a read of each signal alone would have given in the last poll."""
        reads = self._schedules[device.id].reads
        return {s.signal: r.block.part(s, r.answer) for r in reads for s in r.block.slots}

    def read(self, device: Device, table: Table, start: int, count: int) -> Answer:
        """One read, for commissioning."""
        request = Request.of(device.unit, table, start, count)
        answer = self._connection.ask_patiently(request, device.timeout, time.monotonic())
        if answer in UNHEARD or self._connection.confirms(request, device.timeout, 0.0, True):
            return answer
        return "second_master"

    @property
    def has_second_master(self) -> bool:
        return self._connection.second_master

    def end_cycle(self) -> None:
        self._idle_since = time.monotonic()
        if self._close_between_polls:
            self.close()

    def close(self) -> None:
        self._connection.close()

    def health(self) -> Health:
        health = self._connection.health
        silent = tuple(name for name in self._schedules if name in self.silent)
        return msgspec.structs.replace(
            health,
            connected=health.connections > 0 and len(silent) < len(self.devices),
            discarded=self._connection.framing.discarded,
            silent=silent,
        )

    def _read_all(self, schedule: Schedule, timeout: float, now: float) -> str | None:
        """Returns the reason if nothing could be read."""
        schedule.remerge(now)
        reads, position = schedule.reads, 0
        while position < len(reads):
            read = reads[position]
            answer = self._ask(read, schedule, timeout, now)
            if answer not in UNHEARD and not self._keep(read, answer, schedule, timeout):
                answer = "second_master"
            if answer in UNHEARD:
                # With a second master about, what was read before is in doubt too.
                first_lost = 0 if answer == "second_master" else position
                for lost in reads[first_lost:]:
                    schedule.record(lost, answer)
                # Last next time, so that an address which is met with silence hides no other.
                reads.append(reads.pop(position))
                return None if first_lost else str(answer)
            position += not schedule.split(position, now)
        return None

    def _ask(self, read: Read, schedule: Schedule, timeout: float, now: float) -> Answer:
        # Some devices say busy for as long as their data is stale: that must not slow every poll.
        if read.answer == "device_busy" and now < schedule.patient_at:
            answer = self._connection.ask(read.request, timeout, now)
            if isinstance(answer, bytes):
                schedule.patient_at = now
        elif (
            answer := self._connection.ask_patiently(read.request, timeout, now)
        ) == "device_busy":
            schedule.patient_at = now + _IMPATIENT_SECONDS
        return answer

    def _keep(self, read: Read, answer: Answer, schedule: Schedule, timeout: float) -> bool:
        """Record an answer; False if it turns out to have been for a second master."""
        before = schedule.readings.copy()
        schedule.record(read, answer)
        if not self._rtu:
            return True
        surprising = any(map(_is_surprise, before, schedule.readings))
        spare = max(self._spare, _DOUBT_SECONDS * surprising) / self._reads
        doubted = surprising or (self._connection.second_master and before != schedule.readings)
        return self._connection.confirms(read.request, timeout, spare, doubted)

    def _note(self, device: Device, schedule: Schedule, trouble: str | None, now: float) -> None:
        if not trouble:
            log.info("%s: %s answers again", self.name, device.id)
        elif device.id not in self.silent and not self._connection.unreachable:
            log.warning("%s: %s: %s", self.name, device.id, self._connection.health.last_error)
        (self.silent.add if trouble else self.silent.discard)(device.id)
        # A refused connection costs the other devices nothing, and is held off for the whole link.
        schedule.failures = 0 if trouble in (None, "no_connection") else schedule.failures + 1
        if schedule.failures >= _FAILURES_BEFORE_BACK_OFF:
            longest = _LONGEST_BACK_OFF if len(self.devices) > 1 else _LONGEST_BACK_OFF_ALONE
            schedule.retry_at = now + device.timeout * min(2 ** min(schedule.failures, 9), longest)


def _is_surprise(before: Reading, after: Reading) -> bool:
    if isinstance(before, str) or isinstance(after, str):
        return before != after
    return not math.isclose(before, after, rel_tol=0.1, abs_tol=0.5)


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
