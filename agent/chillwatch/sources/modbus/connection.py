"""The one connection of a link: opening and replacing it, its pauses, and its counters."""

import logging
import time
from collections.abc import Sequence

from chillwatch.sources.modbus.channel import Channel
from chillwatch.sources.modbus.requests import Answer, NoAnswer, Request
from chillwatch.sources.modbus.rtu import RtuFraming
from chillwatch.sources.modbus.settings import Device, Endpoint
from chillwatch.sources.modbus.tcp import Habits, TcpFraming
from chillwatch.sources.source import Health

log = logging.getLogger(__name__)

_FIRST_BUSY_WAIT = 0.02  # seconds, and doubled each time
_RELEASE_SECONDS = 0.05  # for a one-client converter to notice that we have left
_NAME_LOOKUP_SECONDS = 30.0  # the resolver keeps its own time
_SECOND_MASTER = "a second master is using this line or converter, and Modbus RTU allows only one"


class Connection:
    def __init__(self, endpoint: Endpoint, devices: Sequence[Device]) -> None:
        self.name = f"{endpoint.scheme}://{endpoint.place}"
        self.health = Health()
        self.unreachable = False
        self.second_master = False  # one has been heard lately
        self._endpoint = endpoint
        self._shared = len(devices) > 1
        self._connect_pause = max(device.connect_pause for device in devices)
        self._request_pause = max(device.request_pause for device in devices)
        habits = {d.unit: Habits(d.transaction_id, d.answers_as) for d in devices}
        self.framing = (
            TcpFraming(habits)
            if endpoint.scheme == "tcp"
            else RtuFraming(endpoint.baud, self._request_pause)
        )
        self._channel: Channel | None = None
        self._ready_at = 0.0  # real time; `now` is the caller's clock
        self._reconnect_at = float("-inf")
        self._timeouts_in_a_row = 0

    def ask(self, request: Request, timeout: float, now: float) -> Answer:
        reused = self._channel is not None
        channel = self._channel or self._connect(timeout, now)
        if channel is None:
            return "no_connection"
        self._wait_until_ready()
        self.health.requests += 1
        try:
            answer = self.framing.exchange(channel, request, timeout)
        except NoAnswer as failure:
            return self._unanswered(request, failure)
        except OSError as error:
            self.close()
            if reused:  # many devices close a connection that has been idle
                return self.ask(request, timeout, now)
            self.health.last_error = f"connection lost: {error.strerror or error}"
            return "no_connection"
        finally:
            if self._request_pause:
                self._ready_at = time.monotonic() + self._request_pause
        self._timeouts_in_a_row = 0
        if isinstance(answer, str):
            self.health.exceptions += 1
            self.health.last_error = f"unit {request.unit}: {answer}"
        return answer

    def ask_patiently(self, request: Request, timeout: float, now: float) -> Answer:
        """Ask again while the device says that it is busy, for one timeout."""
        wait, deadline = _FIRST_BUSY_WAIT, time.monotonic() + timeout
        while (answer := self.ask(request, timeout, now)) == "device_busy":
            if (left := deadline - time.monotonic()) <= 0:
                break
            time.sleep(min(wait, left))
            wait *= 2
        return answer

    def confirms(self, request: Request, timeout: float, spare: float, doubted: bool) -> bool:
        """Whether the answer just given was to our own request, which only RTU leaves open."""
        if isinstance(self.framing, RtuFraming) and self._channel:
            if self.framing.hears_another(self._channel, request, timeout, spare, doubted):
                self._unanswered(request, NoAnswer("second_master"))
                return False
            self._report_second_master()
        return True

    def worst_seconds(self, timeout: float, reads: int) -> float:
        """Every read slow, busy, listened after and on a new connection."""
        on_the_line = 3000 / self._endpoint.baud if self._endpoint.baud else 0.0
        wait = timeout + on_the_line + self._request_pause
        each = 6 * wait + self._connect_pause + _RELEASE_SECONDS
        return reads * each + self.framing.worst_timeouts * wait + _NAME_LOOKUP_SECONDS

    def close(self) -> None:
        if self._channel:
            self._channel.close()
            self._channel = None
            self._timeouts_in_a_row = 0
            if self._shared:
                self._ready_at = max(self._ready_at, time.monotonic() + _RELEASE_SECONDS)

    def _unanswered(self, request: Request, failure: NoAnswer) -> str:
        timed_out = failure.reason == "timeout"
        self.health.last_error = f"unit {request.unit}: {failure}"
        self.health.timeouts += timed_out
        self.health.rejected += not timed_out
        self._report_second_master()
        if self._endpoint.baud or failure.reason == "second_master":
            return failure.reason
        self._timeouts_in_a_row += 1
        # One silent unit among several says nothing against the connection.
        excused = timed_out and self._shared and self._timeouts_in_a_row == 1
        if not (excused and self.framing.tells_late_replies):
            self.close()
        return failure.reason

    def _report_second_master(self) -> None:
        heard = isinstance(self.framing, RtuFraming) and self.framing.is_wary
        if heard:
            self.health.last_error = _SECOND_MASTER
            if not self.second_master:
                log.warning("%s: %s", self.name, _SECOND_MASTER)
        self.second_master = heard

    def _connect(self, timeout: float, now: float) -> Channel | None:
        if now < self._reconnect_at:
            return None
        self._wait_until_ready()
        started = time.monotonic()
        try:
            self._channel = Channel(self._endpoint, timeout)
        except OSError as error:
            self.health.last_error = f"cannot connect: {error.strerror or error}"
            if not self.unreachable:
                log.warning("%s: %s", self.name, self.health.last_error)
            self.unreachable = True
            # The other devices of this cycle need not wait for the same failure.
            self._reconnect_at = now + 0.05 + 3 * (time.monotonic() - started)
            return None
        if self.unreachable or not self.health.connections:
            log.info("%s: connected", self.name)
        self.unreachable = False
        self.health.connections += 1
        self._ready_at = time.monotonic() + self._connect_pause
        return self._channel

    def _wait_until_ready(self) -> None:
        if (seconds := self._ready_at - time.monotonic()) > 0:
            time.sleep(seconds)
