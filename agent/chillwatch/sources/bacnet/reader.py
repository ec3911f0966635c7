"""Read properties from one station in as few requests as it will take."""

import time
from collections import deque
from collections.abc import Container, Sequence
from itertools import groupby

from chillwatch.sources.bacnet import wire
from chillwatch.sources.bacnet.port import Port
from chillwatch.sources.bacnet.settings import ANY_DEVICE, Station
from chillwatch.sources.bacnet.wire import Key, Malformed, Question, Refusal, Results
from chillwatch.sources.source import Health

IGNORED = Refusal("timeout")
BAD_REPLY = Refusal("bad-reply")
IDENTITY = Key(ANY_DEVICE, "object-identifier")
# Value, flags and units of this many objects fit the 480 bytes of an MS/TP frame.
OBJECTS_A_READ = 14
BUSY_PAUSES = (0.1, 0.2, 0.4, 0.8)  # seconds, before each further try
_BUSY_CODES = ("out-of-resources", "preempted-by-higher-priority-task", "busy", "device-busy")
BUSY = tuple(map(Refusal, (*_BUSY_CODES, wire.ROUTER_BUSY)))

Keys = tuple[Key, ...]


class Unheard(Exception):
    """The station cannot be reached at all. Its arguments are the reason and a sentence."""


class Plan:
    """The requests for some keys. Reading breaks up those that the station will not take."""

    def __init__(self, keys: Sequence[Key]) -> None:
        objects = _by_object(keys)
        self.questions = [
            _together(objects[first : first + OBJECTS_A_READ])
            for first in range(0, len(objects), OBJECTS_A_READ)
        ]


def _by_object(keys: Sequence[Key]) -> list[Keys]:
    return [tuple(group) for _, group in groupby(keys, lambda key: (key.object, key.item))]


def _together(objects: Sequence[Keys]) -> Question:
    return wire.read_many(tuple(key for keys in objects for key in keys))


def _singly(questions: Sequence[Question]) -> list[Question]:
    return [wire.read_one(key) for question in questions for key in question.keys]


class Reader:
    def __init__(
        self, port: Port, station: Station, timeout: float, points: Sequence[Key] = ()
    ) -> None:
        """`points` are asked for a sign of life, as not every device answers to IDENTITY."""
        self.timeout = timeout
        self.health = Health()
        self._port, self._station = port, station
        self._silent = False
        self._calls = deque((IDENTITY, *points))  # for a sign of life: the next is first
        self._has_answered = False

    def read(self, plan: Plan, skip: Container[Key | None] = ()) -> Results:
        """Every key gets a result, apart from those to `skip` that would cost a request."""
        if self._silent:
            self._expect_life()
        questions, position, results = plan.questions, 0, Results()
        while position < len(questions):
            question = questions[position]
            key, single = question.keys[0], question.service == wire.READS[0]
            if single and key in skip:
                pass
            elif single and (value := results.get(Key(key.object, "present-value"))) in (
                IGNORED,
                *BUSY,
            ):
                results[key] = value  # or one dead object would use up the whole cycle
            elif not isinstance(answer := self._ask(question), Refusal):
                results |= answer
            elif single:
                results[key] = answer
            else:
                questions[position:] = self._smaller(questions[position:], answer)
                continue
            position += 1
        return results

    def read_one(self, key: Key) -> list[object] | Refusal:
        answer = self._ask(wire.read_one(key))
        return answer if isinstance(answer, Refusal) else answer[key]

    @staticmethod
    def _smaller(questions: list[Question], refusal: Refusal) -> list[Question]:
        """Halving finds the size that fits, or the object that spoils a read."""
        if refusal == IGNORED or refusal.code == "unrecognized-service":
            return _singly(questions)
        objects = _by_object(questions[0].keys)
        if half := len(objects) // 2:
            return [_together(objects[:half]), _together(objects[half:]), *questions[1:]]
        return _singly(questions[:1]) + questions[1:]

    def _ask(self, question: Question) -> Results | Refusal:
        answer = self._send(question)
        if answer is None or answer in BUSY:
            self._expect_life()
            # It lives, so a datagram may just have been lost. If not, this read is too much for it.
            answer = self._send(question)
        if answer is None:
            return IGNORED
        if isinstance(answer, Refusal):
            self.health.exceptions += 1
            return answer
        try:
            results = wire.results_of(question, answer)
        except Malformed:
            results = {}
        if results.keys() == set(question.keys):
            self._note_answer(question.keys[0])
            return results
        if question.keys == (IDENTITY,) and len(results) == 1:  # it may give its own name back
            return dict.fromkeys(question.keys, *results.values())
        self.health.rejected += 1
        return BAD_REPLY

    def _note_answer(self, key: Key) -> None:
        if not self._has_answered:
            self._has_answered = True
            self._calls = deque(dict.fromkeys((key, *self._calls)))
            if key != IDENTITY and len(self._calls) > 2:
                self._calls.remove(IDENTITY)

    def _expect_life(self) -> None:
        """Even a refusal shows that the station is there.

        It may ignore any one object, so each call is for another, and silence takes two to begin.
        """
        calls, self._silent = 1 if self._silent else min(2, len(self._calls)), True
        for _ in range(calls):
            answer = self._send(wire.read_one(self._calls[0]))
            if answer in BUSY:
                who = "the router" if answer == Refusal(wire.ROUTER_BUSY) else "the device"
                raise Unheard("busy", f"{who} keeps saying that it is busy")
            if answer is not None:
                self._silent = False
                return
            self._calls.rotate(-1)
        peer = self._port.peers[self._station]
        hint, peer.hint = peer.hint, None
        if hint:
            raise Unheard("timeout", f"no usable answer in {self.timeout:g} s: {hint}")
        raise Unheard("timeout", f"no answer in {self.timeout:g} s")

    def _send(self, question: Question) -> bytes | Refusal | None:
        for pause in BUSY_PAUSES:
            if (answer := self._send_once(question)) not in BUSY:
                return answer
            self.health.exceptions += 1
            time.sleep(pause)
        return self._send_once(question)

    def _send_once(self, question: Question) -> bytes | Refusal | None:
        self.health.requests += 1
        try:
            answer = self._port.ask(self._station, question, self.timeout)
        except OSError as error:
            origin = self._port.settings.socket_address[0] if self._port.settings else "here"
            raise Unheard("no_connection", f"cannot send from {origin}: {error.strerror}") from None
        if answer == Refusal(wire.NO_ROUTE):
            raise Unheard("no_route", f"the router cannot reach network {self._station.network}")
        self.health.timeouts += answer is None
        return answer
