"""Modbus TCP, where a transaction id ties each reply to its request."""

import time
from collections.abc import Mapping
from typing import NamedTuple

from pymodbus.framer import FramerSocket

from chillwatch.sources.modbus.channel import Channel
from chillwatch.sources.modbus.requests import LONGEST_FRAME, REPLIES, Answer, NoAnswer, Request
from chillwatch.sources.modbus.settings import TransactionId

_FRAMER = FramerSocket(REPLIES)
_HEADER = 6  # transaction id, a protocol id of zero, and the length of the rest
_SHORTEST_REST = 3  # unit, function, exception code


class Habits(NamedTuple):
    """How one unit heads its replies."""

    transaction_id: TransactionId
    reply_unit: int


def _returned(transaction: int, habit: TransactionId) -> int:
    if habit == "swapped":
        return int.from_bytes(transaction.to_bytes(2), "little")
    return transaction if habit == "echoed" else 0


class TcpFraming:
    worst_timeouts = 1

    def __init__(self, habits: Mapping[int, Habits]) -> None:
        self._habits = habits
        self._transaction = 0
        self.tells_late_replies = all(unit.transaction_id != "zero" for unit in habits.values())
        self.discarded = 0

    def exchange(self, channel: Channel, request: Request, timeout: float) -> Answer:
        if channel.receive(0):  # a late reply, or a converter's heartbeat
            self.discarded += 1
            channel.falls_quiet(0, timeout)
        self._transaction = _FRAMER.next_transaction_id(self._transaction)
        channel.send(_FRAMER.encode(request.pdu, request.unit, self._transaction))
        habits = self._habits[request.unit]
        expected = _returned(self._transaction, habits.transaction_id)
        deadline = time.monotonic() + timeout
        buffer, hint = b"", ""
        while timeout > 0 and (received := channel.receive(timeout)):
            buffer += received
            while len(buffer := _from_header(buffer)) > _HEADER:
                used, unit, transaction, pdu = _FRAMER.decode(buffer)
                if not used:
                    break
                buffer = buffer[used:]
                if transaction == expected:
                    return _checked(request.answer(pdu), unit, habits)
                self.discarded += 1
                if request.answer(pdu) is not None:
                    hint = self._transaction_hint(transaction)
            timeout = deadline - time.monotonic()
        raise NoAnswer("bad_reply" if buffer or hint else "timeout", hint)

    def _transaction_hint(self, transaction: int) -> str:
        habits: dict[TransactionId, str] = {
            "echoed": "returns the transaction id as it should",
            "swapped": "swaps the bytes of the transaction id",
            "zero": "returns transaction id 0",
        }
        for habit, text in habits.items():
            if transaction == _returned(self._transaction, habit):
                return f'it {text}; set transaction_id = "{habit}"'
        return ""


def _checked(answer: Answer | None, unit: int, habits: Habits) -> Answer:
    if answer is None:
        raise NoAnswer("bad_reply")
    if unit != habits.reply_unit:
        hint = f"it answers as unit {unit}; if that is this chiller, set reply_unit = {unit}"
        raise NoAnswer("bad_reply", hint)
    return answer


def _from_header(buffer: bytes) -> bytes:
    """Skip what cannot begin a frame. pymodbus would throw away the reply behind it too."""
    for start in range(len(buffer) - _HEADER + 1):
        length = int.from_bytes(buffer[start + 2 : start + _HEADER])  # with the protocol id
        if _SHORTEST_REST <= length <= LONGEST_FRAME - _HEADER:
            return buffer[start:]
    return buffer[1 - _HEADER :]
