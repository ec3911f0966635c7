"""Where a signal lives in a controller, and how its bits are to be read."""

import re
import struct
from collections.abc import Iterator, Mapping
from typing import Literal, Self

import msgspec

from chillwatch.sources.scaling import ScaledPoint

Table = Literal["holding", "input", "coil", "discrete"]
Notation = Literal["wire", "one-based", "modicon"]
Order = Literal["ABCD", "CDAB", "BADC", "DCBA"]
ValueType = Literal["int16", "uint16", "int32", "uint32", "float32", "bool"]

BIT_TABLES = ("coil", "discrete")
STRUCT_CODES = {"int16": "h", "uint16": "H", "int32": "i", "uint32": "I", "float32": "f"}
MODICON_TABLES: dict[str, Table] = {"0": "coil", "1": "discrete", "3": "input", "4": "holding"}
_MODICON = r"[0134][0-9]{4,5}"


class Point(msgspec.Struct, kw_only=True, frozen=True):
    """One line of `[chiller.signals]`: value = raw * scale + offset, in `unit`."""

    address: int | str
    table: Literal[Table, None] = None
    notation: Literal[Notation, None] = None
    type: Literal[ValueType, None] = None
    order: Order = "ABCD"
    bit: int | None = None
    scale: float = 1.0
    offset: float = 0.0
    unit: str | None = None
    invalid: tuple[int | float, ...] = ()
    default_invalid: bool = True

    @property
    def code(self) -> str:
        """The struct code of a register's value."""
        return STRUCT_CODES.get(self.type or "int16", "H")

    @property
    def width(self) -> int:
        """Registers taken, or 1 for a coil or discrete input."""
        return struct.calcsize(">" + self.code) // 2

    def location(self) -> tuple[Table, int]:
        """The table and zero-based wire address, or ValueError."""
        if self.notation == "modicon":
            table, address = self._modicon()
        elif self.table is None:
            raise ValueError(
                'needs a table, or notation = "modicon" for addresses such as 30005 and 40003'
            )
        else:
            table, address = self.table, self.number() - (self.notation == "one-based")
        if not 0 <= address <= 65536 - self.width:
            raise ValueError(
                f"address {self.address} is out of range in {self.notation or 'wire'} notation"
            )
        return table, address

    def number(self) -> int:
        """The address as a number, still in its notation."""
        text = str(self.address).strip().lower()
        if re.fullmatch(r"-?[0-9]{1,9}", text):
            return int(text)
        if re.fullmatch(r"0x[0-9a-f]{1,8}|[0-9a-f]{1,8}h", text):
            return int(text.removesuffix("h"), 16)
        raise ValueError(f"address {self.address!r} is not a number; write hex as 0x3B or '3Bh'")

    def _modicon(self) -> tuple[Table, int]:
        digits = str(self.address).strip().zfill(5)
        if not re.fullmatch(_MODICON, digits):
            raise ValueError(
                f"{self.address} is not a modicon address such as 00001, 10001, 30001 or 400001"
            )
        table = MODICON_TABLES[digits[0]]
        if self.table not in (None, table):
            raise ValueError(f"modicon address {self.address} is in {table}, not {self.table}")
        return table, int(digits[1:]) - 1

    def modicon_if_so_written(self) -> Self:
        """For a line beside a profile: 40003 is modicon, unless the line says otherwise."""
        digits = str(self.address).strip()
        looks_so = re.fullmatch(_MODICON, digits) and self.table in (
            None,
            MODICON_TABLES[digits[0]],
        )
        return (
            msgspec.structs.replace(self, notation=self.notation or "modicon") if looks_so else self
        )

    def pattern(self, value: float) -> int:
        """The bits of an `invalid` entry, which may be written signed or unsigned."""
        span = 1 << 16 * self.width
        # No float32 holds an odd integer this large, so it is a bit pattern such as 0x7F7FFFFF.
        if self.code == "f" and not (isinstance(value, int) and 1 << 24 < value < span):
            return int.from_bytes(struct.pack(">f", value))
        if value != int(value) or not -span // 2 <= value < span:
            raise OverflowError
        return int(value) % span

    def mistakes(self, signal: str) -> Iterator[str]:
        table = self.table
        try:
            table, _ = self.location()
        except ValueError as error:
            yield str(error)
        yield from ScaledPoint(unit=self.unit, scale=self.scale, offset=self.offset).mistakes(
            signal
        )
        if table in BIT_TABLES and (self.type not in (None, "bool") or self.bit is not None):
            yield f"a {table} address is one bit already: it takes no type or bit"
        elif self.bit is not None and (self.code == "f" or not 0 <= self.bit < 16 * self.width):
            yield f"bit needs an integer type, and must be from 0 to {16 * self.width - 1}"
        for value in self.invalid:
            try:
                self.pattern(value)
            except (OverflowError, ValueError, struct.error):
                yield f"invalid value {value} is not a raw {self.type or 'int16'}"


def in_notation(signals: Mapping[str, Point], notation: Notation) -> dict[str, Point]:
    """Give `notation` to the points that state none of their own."""
    return {
        name: msgspec.structs.replace(point, notation=point.notation or notation)
        for name, point in signals.items()
    }


def map_mistakes(signals: Mapping[str, Point], notation: Notation) -> Iterator[str]:
    for name, point in in_notation(signals, notation).items():
        for mistake in point.mistakes(name):
            yield f"signals.{name}: {mistake}"
