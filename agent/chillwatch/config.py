"""The gateway's config file."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, Self

from msgspec import DecodeError, Meta, Struct, field, structs, toml

from chillwatch.core.errors import InputError
from chillwatch.core.machine.description import (
    Altitude,
    Capacity,
    Compressor,
    Condenser,
    Cop,
    DeltaT,
    Expansion,
    HoursAYear,
    Machine,
    Name,
)
from chillwatch.core.records import Tariff
from chillwatch.publish.settings import MqttSettings, NotifySettings
from chillwatch.shipped import default_bundle
from chillwatch.sources.bacnet.settings import BacnetSettings
from chillwatch.sources.feeds import AnyFeed, Wiring
from chillwatch.store.records import Limits
from chillwatch.strict_toml import MAX_TOML_BYTES, load_toml, read_text

MAX_CHILLERS = 2000
MAX_SIGNAL_NAMES = 1000  # each is a column of the database
HIGHEST_PRICE = 1_000_000

FileName = Annotated[str, Meta(pattern=r"^[^\x00]+$")]


def _refuse(mistakes: Iterator[str]) -> None:
    if lines := "\n".join(mistakes):
        raise ValueError(lines)


def _id_mistakes(name: str, key: str = "id") -> Iterator[str]:
    """An id goes into topics and file names as it is."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        yield f"{key} {name!r} must be 1 to 64 letters, digits, or - _ . after the first"


class Chiller(Struct, frozen=True, kw_only=True):
    id: str
    was: str | None = None  # its id before a rename
    baseline: str | None = None  # a file's absolute name
    machine: Machine
    feeds: tuple[AnyFeed, ...]


class _ChillerTable(Wiring, kw_only=True):
    id: str
    was: str | None = None
    baseline: FileName | None = None
    name: Name | None = None
    condenser: Literal[Condenser, None] = None
    compressor: Literal[Compressor, None] = None
    expansion: Literal[Expansion, None] = None
    refrigerant: str | None = None
    capacity: Capacity | None = None
    altitude: Altitude | None = None
    running_hours_a_year: HoursAYear | None = None
    rated_cop: Cop | None = None
    design_delta_t: DeltaT | None = None

    def __post_init__(self) -> None:
        _refuse(self.mistakes())

    def mistakes(self) -> Iterator[str]:
        yield from _id_mistakes(self.id)
        if self.was is not None:
            yield from _id_mistakes(self.was, "was")
        yield from super().mistakes()

    def resolved(self, folder: Path) -> Chiller:
        feeds = self.feeds(self.id, self.altitude, folder)
        units = {name: point.unit for feed in feeds for name, point in feed.signals.items()}
        return Chiller(
            id=self.id,
            was=self.was,
            baseline=self.baseline and str(folder / self.baseline),
            machine=Machine.of(self, units),
            feeds=feeds,
        )


class GatewaySettings(Struct, frozen=True, kw_only=True):
    id: str
    poll_interval: Annotated[float, Meta(ge=0.001, le=86_400)] = 10.0
    # As written. `state_dir` and `model` are the same, as paths.
    state_name: FileName = field(name="state_dir", default="state")
    model_name: FileName | None = field(name="model", default=None)
    price_per_kwh: float | None = None
    currency: str | None = None

    def __post_init__(self) -> None:
        _refuse(self._mistakes())

    def _mistakes(self) -> Iterator[str]:
        yield from _id_mistakes(self.id)
        price, currency = self.price_per_kwh, self.currency
        if (price is None) != (currency is None):
            yield 'give price_per_kwh and currency together, such as 0.15 and "EUR"'
        if price is not None and not 0 < price <= HIGHEST_PRICE:
            yield f"price_per_kwh must be above 0 and at most {HIGHEST_PRICE:,}, not {price}"
        if currency is not None and not (
            re.fullmatch(r"\S{1,8}", currency) and currency.isprintable()
        ):
            yield 'currency must be a code or sign of up to 8 characters, such as "EUR"'

    @property
    def state_dir(self) -> Path:
        return Path(self.state_name)

    @property
    def model(self) -> Path:
        return Path(self.model_name) if self.model_name else default_bundle()

    @property
    def tariff(self) -> Tariff | None:
        price, currency = self.price_per_kwh, self.currency
        return Tariff(price, currency) if price and currency else None

    def resolved(self, folder: Path) -> Self:
        model = self.model_name and str(folder / self.model_name)
        return structs.replace(self, state_name=str(folder / self.state_name), model_name=model)


class _Tables(Struct, frozen=True, kw_only=True):
    gateway: GatewaySettings
    mqtt: MqttSettings = MqttSettings()
    bacnet: BacnetSettings = BacnetSettings()
    notify: NotifySettings = NotifySettings()
    storage: Limits = Limits()


class Config(_Tables, frozen=True, kw_only=True):
    chillers: list[Chiller]

    @property
    def client_id(self) -> str:
        return self.mqtt.client_id or f"chillwatch-{self.gateway.id}"

    @property
    def feeds(self) -> list[AnyFeed]:
        return [feed for chiller in self.chillers for feed in chiller.feeds]


class _File(_Tables, frozen=True, kw_only=True):
    chillers: list[_ChillerTable] = field(name="chiller")

    def __post_init__(self) -> None:
        _refuse(self._mistakes())

    def _mistakes(self) -> Iterator[str]:
        if not 1 <= len(self.chillers) <= MAX_CHILLERS:
            yield f"needs 1 to {MAX_CHILLERS} [[chiller]] tables, not {len(self.chillers)}"
        ids = Counter(chiller.id for chiller in self.chillers)
        for name, count in ids.items():
            if count > 1:
                yield f"{count} chillers have the id {name!r}"
        for name, count in Counter(each.was for each in self.chillers if each.was).items():
            if count > 1 or name in ids:
                yield f"was = {name!r}: that id is still in use, or two chillers claim it"


class _GatewayAlone(Struct):
    gateway: GatewaySettings


def find_state_dir(path: Path) -> Path:
    """Overlooks other mistakes, so that a gateway which refused a reload can still be operated."""
    try:
        config = toml.decode(read_text(path, MAX_TOML_BYTES), type=_GatewayAlone)
    except (DecodeError, RecursionError):
        return load_config(path).gateway.state_dir  # which words the mistake
    return path.absolute().parent / config.gateway.state_dir


class _BacnetAlone(Struct):
    bacnet: BacnetSettings = BacnetSettings()


def load_bacnet(path: Path) -> BacnetSettings:
    """Overlooks the rest, as a config is not whole until its chillers have been discovered."""
    try:
        return toml.decode(read_text(path, MAX_TOML_BYTES), type=_BacnetAlone).bacnet
    except (DecodeError, RecursionError):
        return load_config(path).bacnet  # which words the mistake


def load_config(path: Path) -> Config:
    """Profiles are merged in, and file names are made absolute from the file's own folder."""
    file = load_toml(path, _File)
    folder = path.absolute().parent
    chillers, mistakes = [], []
    for number, table in enumerate(file.chillers, 1):
        try:
            chillers.append(table.resolved(folder))
        except (InputError, ValueError) as error:
            mistakes += [f"{path}: chiller[{number}]: {line}" for line in str(error).splitlines()]
    if len({name for each in chillers for name in each.machine.signals}) > MAX_SIGNAL_NAMES:
        mistakes.append(f"{path}: more than the limit of {MAX_SIGNAL_NAMES:,} different signals")
    if mistakes:
        raise InputError("\n".join(mistakes))
    return Config(
        gateway=file.gateway.resolved(folder),
        mqtt=file.mqtt.resolved(folder),
        bacnet=file.bacnet,
        notify=file.notify.resolved(folder),
        storage=file.storage,
        chillers=chillers,
    )
