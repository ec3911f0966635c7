"""The Modbus keys of a `[[chiller]]` table, and the register profiles that they can name."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import parse_qsl, urlsplit

import msgspec

from chillwatch.core.errors import InputError, suggestion
from chillwatch.sources.modbus.points import Notation, Point, in_notation, map_mistakes
from chillwatch.strict_toml import load_toml

PROFILES = Path(__file__).parents[2] / "profiles"
MAX_REGISTERS = 125  # in one read, by the Modbus specification

TransactionId = Literal["echoed", "swapped", "zero"]

_LINK_FORMS = "tcp://HOST:PORT, rtu+tcp://HOST:PORT or serial:///dev/ttyUSB0?baud=19200&parity=E"
_SERIAL_DEFAULTS = {"baud": "19200", "parity": "E", "stopbits": "1"}
_RANGES = {
    "timeout": (0.001, 60),
    "max_gap": (0, MAX_REGISTERS),
    "max_registers": (1, MAX_REGISTERS),
    "connect_pause": (0, 60),
    "request_pause": (0, 10),
}


@dataclass(frozen=True)
class Endpoint:
    scheme: str
    target: str  # a host, or a serial device
    port: int = 0
    baud: int = 0
    parity: str = ""
    stopbits: int = 0

    @property
    def place(self) -> str:
        """What only one connection may be made to."""
        host = f"[{self.target}]" if ":" in self.target else self.target
        return f"{host}:{self.port}" if self.port else self.target


def parse_link(link: str) -> Endpoint:
    if link.startswith("serial://"):
        return _parse_serial(link.removeprefix("serial://"))
    try:
        url = urlsplit(link)
        port = 502 if url.port is None else url.port
        (url.hostname or "").encode("idna")
    except ValueError as error:
        raise ValueError(f"{error}; write {_LINK_FORMS}") from None
    extras = url.path.strip("/") or url.query or url.fragment or "@" in url.netloc
    if url.scheme not in ("tcp", "rtu+tcp") or not url.hostname or not port or extras:
        raise ValueError(f"write {_LINK_FORMS}")
    return Endpoint(url.scheme, url.hostname, port)


def _parse_serial(text: str) -> Endpoint:
    device, _, query = text.partition("?")
    options = _SERIAL_DEFAULTS | dict(parse_qsl(query, keep_blank_values=True))
    for key in options.keys() - _SERIAL_DEFAULTS.keys():
        raise ValueError(f"unknown option {key!r}{suggestion(key, _SERIAL_DEFAULTS)}")
    baud, parity, stopbits = options["baud"], options["parity"].upper(), options["stopbits"]
    if not device.startswith("/") or "\0" in device:
        raise ValueError("give the device's whole path, as in serial:///dev/ttyUSB0")
    if not re.fullmatch(r"[0-9]{3,7}", baud) or int(baud) < 300:
        raise ValueError(f"baud must be a rate such as 9600 or 19200, not {baud!r}")
    if parity not in ("N", "E", "O") or stopbits not in ("1", "2"):
        raise ValueError("parity must be N, E or O, and stopbits 1 or 2")
    return Endpoint("serial", device, 0, int(baud), parity, int(stopbits))


class Profile(msgspec.Struct, kw_only=True):
    """A controller's register map."""

    source: str = ""
    tested_on_hardware: bool = False
    notation: Notation = "wire"
    max_registers: Annotated[int, msgspec.Meta(ge=1, le=MAX_REGISTERS)] = MAX_REGISTERS
    signals: dict[str, Point]

    def __post_init__(self) -> None:
        if mistakes := "\n".join(map_mistakes(self.signals, self.notation)):
            raise ValueError(mistakes)


def load_profile(name: str, folder: Path) -> Profile:
    """A shipped profile by name, or the user's own: a .toml path, relative to `folder`."""
    shipped = {path.stem: path for path in sorted(PROFILES.glob("*.toml"))}
    for path in (shipped.get(name), folder / name, folder / f"{name}.toml"):
        if path and path.is_file():
            return load_toml(path, Profile)
    raise InputError(
        f"profile {name!r} is neither shipped nor a file in {folder}{suggestion(name, shipped)}"
    )


def link_mistakes(link: str, unit: int, unit_key: str = "unit") -> Iterator[str]:
    try:
        parse_link(link)
    except ValueError as error:
        yield f"link {link!r}: {error}"
    lowest = 0 if link.startswith("tcp") else 1  # on RTU, 0 is a broadcast, which nothing answers
    if not lowest <= unit <= 255:
        yield f"{unit_key} must be from {lowest} to 255, not {unit}"


class ModbusSettings(msgspec.Struct, kw_only=True):
    """A chiller's keys for the Modbus devices that it reads."""

    unit: int = 1
    timeout: float = 1.0
    profile: str | None = None
    omit: tuple[str, ...] = ()
    notation: Notation = "wire"
    max_gap: int = 0
    max_registers: int = MAX_REGISTERS
    connect_pause: float = 0.0
    request_pause: float = 0.0
    close_between_polls: bool = False
    transaction_id: TransactionId = "echoed"
    reply_unit: Annotated[int, msgspec.Meta(ge=0, le=255)] | None = None

    def mistakes(self) -> Iterator[str]:
        """Everything that is wrong, a line each."""
        for key, (low, high) in _RANGES.items():
            if not low <= getattr(self, key) <= high:
                yield f"{key} must be from {low} to {high}, not {getattr(self, key)}"
        if self.omit and not self.profile:
            yield "omit leaves out signals of a profile, and there is no profile"


class Device(ModbusSettings, kw_only=True):
    """What one chiller reads from one unit."""

    id: str
    link: str
    altitude: float | None = None
    signals: dict[str, Point] = {}

    @property
    def points(self) -> dict[str, Point]:
        """The signals, each with its notation stated."""
        return in_notation(self.signals, self.notation)

    @property
    def answers_as(self) -> int:
        return self.unit if self.reply_unit is None else self.reply_unit

    def resolved(self, folder: Path, elsewhere: Collection[str] = ()) -> Self:
        """Merge the profile into `signals`, apart from those that the chiller reads `elsewhere`.

        The chiller's own lines replace the profile's.
        """
        if not self.profile:
            return self
        profile = load_profile(self.profile, folder)
        signals = in_notation(profile.signals, profile.notation)
        for name in set(self.omit):
            if signals.pop(name, None) is None:
                hint = suggestion(name, profile.signals)
                raise InputError(f"omit: profile {self.profile!r} has no {name!r}{hint}")
        signals = {name: point for name, point in signals.items() if name not in elsewhere}
        if not signals and not self.signals:
            raise InputError(f"profile {self.profile!r} leaves no signal to read")
        own = self.signals
        if profile.notation == "modicon":
            own = {name: point.modicon_if_so_written() for name, point in own.items()}
        return msgspec.structs.replace(
            self,
            signals=signals | own,
            max_registers=min(self.max_registers, profile.max_registers),
        )
