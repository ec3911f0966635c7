"""The gateway's config file."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from msgspec import DecodeError, Meta, Struct, field, toml

from chillwatch.core.errors import InputError
from chillwatch.core.machine import Machine
from chillwatch.publish.settings import MqttSettings
from chillwatch.shipped import default_bundle
from chillwatch.sources.modbus.settings import Device, id_mistakes
from chillwatch.store.records import Limits
from chillwatch.strict_toml import MAX_TOML_BYTES, load_toml, read_text

MAX_CHILLERS = 2000

FileName = Annotated[str, Meta(pattern=r"^[^\x00]+$")]


class Chiller(Device, kw_only=True):
    baseline: FileName | None = None  # absolute, once loaded
    refrigerant: str | None = None

    @property
    def machine(self) -> Machine:
        return Machine.of(self, {name: point.unit for name, point in self.signals.items()})


class GatewaySettings(Struct, frozen=True, kw_only=True):
    id: str
    poll_interval: Annotated[float, Meta(ge=0.001, le=86_400)] = 10.0
    # As written. `state_dir` and `model` are the same, as paths.
    state_name: FileName = field(name="state_dir", default="state")
    model_name: FileName | None = field(name="model", default=None)

    def __post_init__(self) -> None:
        for mistake in id_mistakes(self.id):
            raise ValueError(mistake)

    @property
    def state_dir(self) -> Path:
        return Path(self.state_name)

    @property
    def model(self) -> Path:
        return Path(self.model_name) if self.model_name else default_bundle()


class Config(Struct, frozen=True, kw_only=True):
    gateway: GatewaySettings
    mqtt: MqttSettings = MqttSettings()
    storage: Limits = Limits()
    chillers: list[Chiller] = field(name="chiller")

    def __post_init__(self) -> None:
        if mistakes := "\n".join(self._mistakes()):
            raise ValueError(mistakes)

    def _mistakes(self) -> Iterator[str]:
        if not 1 <= len(self.chillers) <= MAX_CHILLERS:
            yield f"needs 1 to {MAX_CHILLERS} [[chiller]] tables, not {len(self.chillers)}"
        for name, count in Counter(chiller.id for chiller in self.chillers).items():
            if count > 1:
                yield f"{count} chillers have the id {name!r}"

    @property
    def client_id(self) -> str:
        return self.mqtt.client_id or f"chillwatch-{self.gateway.id}"


class _GatewayAlone(Struct):
    gateway: GatewaySettings


def find_state_dir(path: Path) -> Path:
    """Overlooks other mistakes, so that a gateway which refused a reload can still be operated."""
    try:
        config = toml.decode(read_text(path, MAX_TOML_BYTES), type=_GatewayAlone)
    except (DecodeError, RecursionError):
        return load_config(path).gateway.state_dir  # which words the mistake
    return path.absolute().parent / config.gateway.state_dir


def load_config(path: Path) -> Config:
    """Profiles are merged in, and file names are made absolute from the file's own folder."""
    config = load_toml(path, Config)
    folder = path.absolute().parent
    chillers, mistakes = [], []
    for number, written in enumerate(config.chillers, 1):
        try:
            chiller = written.resolved(folder)
            _ = chiller.machine
        except (InputError, ValueError) as error:
            mistakes += [f"{path}: chiller[{number}]: {line}" for line in str(error).splitlines()]
            continue
        chiller.baseline = chiller.baseline and str(folder / chiller.baseline)
        chillers.append(chiller)
    if mistakes:
        raise InputError("\n".join(mistakes))
    gateway = config.gateway
    return Config(
        gateway=GatewaySettings(
            id=gateway.id,
            poll_interval=gateway.poll_interval,
            state_name=str(folder / gateway.state_name),
            model_name=gateway.model_name and str(folder / gateway.model_name),
        ),
        mqtt=config.mqtt.resolved(folder),
        storage=config.storage,
        chillers=chillers,
    )
