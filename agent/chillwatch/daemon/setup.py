"""Everything that the daemon reads from files, loaded and checked before any of it is used."""

from dataclasses import dataclass
from pathlib import Path

from chillwatch.config import Config, load_config
from chillwatch.core.diagnosis.model import Model
from chillwatch.core.errors import InputError
from chillwatch.model.baseline_file import read_baseline
from chillwatch.model.bundle import load_bundle
from chillwatch.publish.settings import Access, load_access


@dataclass(frozen=True)
class Setup:
    config: Config
    model: Model
    access: Access
    # By chiller, in canonical form. Each chiller takes its own out, as they are large to keep.
    file_baselines: dict[str, bytes]

    @property
    def root(self) -> str:
        """The topic that all of the gateway's lie under."""
        return f"{self.config.mqtt.topic_prefix}/{self.config.gateway.id}"


def load_setup(config_path: Path) -> Setup:
    config = load_config(config_path)
    model = load_bundle(config.gateway.model)
    baselines = load_file_baselines(config)
    return Setup(config, model, load_access(config.mqtt), baselines)


def load_file_baselines(config: Config) -> dict[str, bytes]:
    baselines, mistakes = {}, []
    for chiller in config.chillers:
        if path := chiller.baseline:
            try:
                baselines[chiller.id] = read_baseline(Path(path), chiller.machine)
            except (InputError, OSError) as error:
                cause = getattr(error, "strerror", None) or str(error).removeprefix(f"{path}: ")
                mistakes.append(f"{path}: the baseline of {chiller.id}: {cause}")
    if mistakes:
        raise InputError("\n".join(mistakes))
    return baselines
