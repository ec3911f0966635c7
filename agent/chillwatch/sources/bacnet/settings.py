"""The `[bacnet]` table, `bacnet://` links, and a signal that is a BACnet object."""

import re
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Interface
from typing import Annotated, NamedTuple
from urllib.parse import parse_qsl, urlencode

from msgspec import Meta, Struct

from chillwatch.core.errors import suggestion
from chillwatch.sources.scaling import ScaledPoint

SCHEME = "bacnet://"
STANDARD_PORT = 47808
USUAL_TIMEOUT = 3.0  # seconds: the standard's default, as a routed request waits for a token
LAST_INSTANCE = 4_194_302

# The kinds of object whose present value is a number, with the short names on points lists.
OBJECT_TYPES = {
    "analog-input": "ai",
    "analog-output": "ao",
    "analog-value": "av",
    "binary-input": "bi",
    "binary-output": "bo",
    "binary-value": "bv",
    "multi-state-input": "msi",
    "multi-state-output": "mso",
    "multi-state-value": "msv",
    "large-analog-value": "lav",
    "integer-value": "iv",
    "positive-integer-value": "piv",
    "accumulator": "acc",
    "pulse-converter": "pc",
}
_SPELLINGS = {
    spelling: name
    for name, short in OBJECT_TYPES.items()
    for spelling in (name.replace("-", ""), short)
}


def _with_port(text: str) -> tuple[str, int]:
    host, colon, port = text.partition(":")
    if colon and not (re.fullmatch(r"[0-9]{1,5}", port) and int(port) <= 65535):
        raise ValueError(f"the port must be a number up to 65535, not {port!r}")
    return host, int(port) if colon else STANDARD_PORT


class ObjectId(NamedTuple):
    type: str
    instance: int

    def __str__(self) -> str:
        return f"{self.type},{self.instance}"

    @property
    def has_units(self) -> bool:
        return not self.type.startswith(("binary", "multi-state"))


ANY_DEVICE = ObjectId("device", LAST_INSTANCE + 1)  # most devices answer to this


class Station(NamedTuple):
    """A device on BACnet/IP, or the router there and the device's place behind it."""

    host: str
    port: int = STANDARD_PORT
    network: int | None = None
    mac: bytes = b""

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port

    @property
    def route(self) -> tuple[int | None, bytes]:
        return self.network, self.mac

    @property
    def place(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def link(self) -> str:
        mac = self.mac[0] if len(self.mac) == 1 else f"0x{self.mac.hex()}"
        route = "?" + urlencode({"network": self.network, "mac": mac}) if self.network else ""
        return f"{SCHEME}{self.place}{route}"


def parse_station(link: str) -> Station:
    place, _, query = link.removeprefix(SCHEME).partition("?")
    host, port = _with_port(place.removesuffix("/"))
    try:
        address = IPv4Address(host)
    except ValueError:
        raise ValueError(f"write an IPv4 address, as in {SCHEME}192.0.2.20:47808") from None
    if address.is_multicast or address.is_unspecified or address.is_reserved or not port:
        raise ValueError("give the address and port of one device")
    options = dict(parse_qsl(query, keep_blank_values=True))
    for key in options.keys() - {"network", "mac"}:
        raise ValueError(f"unknown option {key!r}{suggestion(key, ('network', 'mac'))}")
    if not options:
        return Station(host, port)
    network, mac = options.get("network", ""), options.get("mac", "")
    if not re.fullmatch(r"[0-9]{1,5}", network) or not 1 <= int(network) <= 65534:
        raise ValueError("a device behind a router needs a network from 1 to 65534, and a mac")
    if re.fullmatch(r"0x([0-9a-fA-F]{2}){1,7}", mac) and mac.lower() != "0xff":
        return Station(host, port, int(network), bytes.fromhex(mac[2:]))
    if not re.fullmatch(r"[0-9]{1,3}", mac) or int(mac) > 254:
        raise ValueError("mac must be from 0 to 254, or hexadecimal bytes such as 0x0a1b2c")
    return Station(host, port, int(network), bytes([int(mac)]))


def parse_object(text: str) -> ObjectId:
    """From "analog-input,3", or as points lists print it: "analogInput:3", "AI 3", "AI-3"."""
    parts = re.fullmatch(r"([A-Za-z][A-Za-z _-]{0,40}?)[\s,:_-]*([0-9]{1,7})", text.strip())
    if not parts or int(parts[2]) > LAST_INSTANCE:
        raise ValueError(f'object {text!r}: write its type and instance, as in "analog-input,3"')
    kind = _SPELLINGS.get(re.sub(r"[ _-]", "", parts[1]).lower())
    if kind is None:
        raise ValueError(f"unknown object type {parts[1]!r}{suggestion(parts[1], OBJECT_TYPES)}")
    return ObjectId(kind, int(parts[2]))


class BacnetSettings(Struct, frozen=True, kw_only=True):
    address: str = "0.0.0.0"  # the gateway's own, as ADDRESS[/PREFIX][:PORT]
    bbmd: str | None = None
    bbmd_ttl: Annotated[int, Meta(ge=1, le=65535)] = 60

    def __post_init__(self) -> None:
        try:
            _ = self.interface
        except ValueError as error:
            raise ValueError(f'address: {error}; write "192.0.2.5:47808"') from None
        try:
            _ = self.bbmd_station
        except ValueError:
            raise ValueError('bbmd: write its address and port, as in "192.0.2.1:47808"') from None

    @property
    def interface(self) -> IPv4Interface:
        return IPv4Interface(_with_port(self.address)[0])

    @property
    def socket_address(self) -> tuple[str, int]:
        return str(self.interface.ip), _with_port(self.address)[1]

    @property
    def bbmd_station(self) -> Station | None:
        return parse_station(self.bbmd) if self.bbmd else None


class BacnetPoint(ScaledPoint, frozen=True, kw_only=True):
    object: str
    on: tuple[int, ...] = ()  # the states of a multi-state object that read as 1
    check_unit: bool = True  # against the object's own units

    def mistakes(self, signal: str) -> Iterator[str]:
        yield from super().mistakes(signal)
        try:
            kind, _ = parse_object(self.object)
        except ValueError as error:
            yield str(error)
            return
        # States count from 1, so each of them would read as running.
        stated = self.on or self.offset
        if signal.endswith("running") and kind.startswith("multi-state") and not stated:
            yield "say which states mean running, as in on = [2, 3]"


class BacnetDevice(Struct, frozen=True, kw_only=True):
    id: str
    link: str
    timeout: float
    altitude: float | None = None
    signals: dict[str, BacnetPoint]
