"""The four read requests, which are all that chillwatch can send, and what counts as an answer.

pymodbus builds the frames and decodes the replies. Its clients are not used: they accept a reply
with the wrong function or register count, and after one late RTU reply they give every read the
data of the one before. tests/sources/modbus/test_pymodbus.py pins each of these.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass

from pymodbus.exceptions import ModbusIOException
from pymodbus.pdu import DecodePDU, ExceptionResponse, ModbusPDU
from pymodbus.pdu.bit_message import ReadCoilsRequest, ReadDiscreteInputsRequest
from pymodbus.pdu.register_message import ReadHoldingRegistersRequest, ReadInputRegistersRequest
from pymodbus.pdu.utils import pack_bitstring

from chillwatch.sources.modbus.points import BIT_TABLES, Table

# The data of a reply, or a short reason why there is none.
Answer = bytes | str

REPLIES = DecodePDU(is_server=False)
LONGEST_FRAME = 260
REFUSAL = 0x80  # set in the function code of an exception reply

_READS: dict[Table, Callable[..., ModbusPDU]] = {
    "coil": ReadCoilsRequest,
    "discrete": ReadDiscreteInputsRequest,
    "holding": ReadHoldingRegistersRequest,
    "input": ReadInputRegistersRequest,
}
_EXCEPTIONS = {
    1: "illegal_function",
    2: "illegal_address",
    3: "illegal_value",
    4: "device_failure",
    5: "device_busy",
    6: "device_busy",
    10: "gateway_no_path",
    11: "gateway_no_reply",
}


class NoAnswer(Exception):
    """`reason` is "timeout", "bad_reply" or "second_master"; `hint` is a cure, if one is known."""

    def __init__(self, reason: str, hint: str = "") -> None:
        super().__init__(f"{reason}: {hint}" if hint else reason)
        self.reason = reason


@dataclass(frozen=True)
class Request:
    unit: int
    function: int
    size: int  # bytes of data in its reply
    pdu: bytes

    @classmethod
    def of(cls, unit: int, table: Table, start: int, count: int) -> "Request":
        message = _READS[table](address=start, count=count)
        size = (count + 7) // 8 if table in BIT_TABLES else 2 * count
        function = message.function_code
        return cls(unit, function, size, bytes([function]) + REPLIES.encode(message))

    def answer(self, pdu: bytes) -> Answer | None:
        """What a reply says; None if it cannot be a reply to this request."""
        if pdu[0] & ~REFUSAL != self.function:
            return None
        try:
            reply = REPLIES.decode(pdu)
        except ModbusIOException:
            return None
        if isinstance(reply, ExceptionResponse):
            return _EXCEPTIONS.get(reply.exception_code, "device_exception")
        words = struct.pack(f">{len(reply.registers)}H", *reply.registers)
        # pymodbus takes any padding after the bits for more bits.
        data = words or pack_bitstring(reply.bits)[: pdu[1]]
        return data if len(data) == self.size else None
