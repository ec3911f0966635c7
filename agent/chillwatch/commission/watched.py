"""What each chiller is watched for, which is less than is mapped until its baseline catches up."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress

from msgspec import structs

from chillwatch.commission.altitude import altitude_question
from chillwatch.commission.line import CheckLine
from chillwatch.config import Config
from chillwatch.core.baseline.stored import Baseline
from chillwatch.core.diagnosis.coverage import coverage
from chillwatch.core.diagnosis.model import Model
from chillwatch.core.errors import InputError
from chillwatch.core.intake.features import scopes_of
from chillwatch.core.machine.description import Machine
from chillwatch.core.machine.signals import signal_named
from chillwatch.core.migrations.opening import open_baseline
from chillwatch.core.monitor import Monitor
from chillwatch.store.reader import read_baselines, read_chillers
from chillwatch.store.records import digest_of

_NAMES_SHOWN = 3


def sensor_findings(
    config: Config, model: Model, from_files: Mapping[str, bytes]
) -> Iterator[CheckLine]:
    """Chillers of which the same is to be said share a line."""
    baselines = dict(from_files)
    with suppress(InputError, OSError):  # no database yet, or one that is reported as the disk's
        baselines.update(_stored(config, from_files))
    alike = defaultdict(list)
    for chiller in config.chillers:
        alike[structs.replace(chiller.machine, name=None), baselines.get(chiller.id)].append(
            chiller.id
        )
    sharing: dict[CheckLine, list[str]] = defaultdict(list)
    for (machine, baseline), names in alike.items():
        for finding in _findings(machine, model, baseline):
            sharing[finding] += names
    for (verdict, subject, text), names in sharing.items():
        others = f" and {len(names) - _NAMES_SHOWN} more" * (len(names) > _NAMES_SHOWN)
        yield verdict, subject, f"{', '.join(names[:_NAMES_SHOWN])}{others}: {text}"


def _stored(config: Config, from_files: Mapping[str, bytes]) -> Iterator[tuple[str, bytes]]:
    """The baselines that the daemon goes on with: a file counts only when it is new to it."""
    state_dir = config.gateway.state_dir
    states = read_chillers(state_dir)
    for chiller in config.chillers:
        state = states.get(chiller.id) or states.get(chiller.was or "")
        file = from_files.get(chiller.id)
        if state and state.baseline and (file is None or digest_of(file) == state.file_baseline):
            stored = read_baselines(state_dir, state.id, state.baseline)
            yield from ((chiller.id, each.content) for each in stored if each.is_intact)


def _findings(machine: Machine, model: Model, baseline: bytes | None) -> Iterator[CheckLine]:
    if machine.lacking:
        yield "note", "sensors", f"logged only; needs {', '.join(machine.lacking)}"
    else:
        yield from _coverage(machine, model, baseline)
    if question := altitude_question(machine):
        yield "note", "altitude", question


def _coverage(machine: Machine, model: Model, baseline: bytes | None) -> Iterator[CheckLine]:
    unlearned: tuple[str, ...] = ()
    caveat = "none yet, so no fault is watched for until it has learned one"
    if baseline:
        try:
            unlearned = _unlearned(machine, model, open_baseline(baseline))
            caveat = f"still learning {', '.join(unlearned)}: not watched yet" * bool(unlearned)
        except InputError as error:
            caveat = f"it cannot be used, so no fault is watched for meanwhile: {error}"
    learned = tuple(name for name in machine.signals if name not in unlearned)
    watched = coverage(model, structs.replace(machine, signals=learned))
    best_sensor = coverage(model, machine).best_sensor  # not one that is being learned
    yield "ok", "sensors", watched._replace(best_sensor=best_sensor).describe()
    if caveat:
        yield "note", "baseline", caveat


def _unlearned(machine: Machine, model: Model, baseline: Baseline) -> tuple[str, ...]:
    """The sensors, and whole circuits, that were mapped after the baseline was made."""
    sensors = Monitor("", machine, model, baseline).assessment(0).unlearned
    circuits = {scope.name for scope in scopes_of(machine)} - baseline.parts.keys()
    return (*sensors, *(n for n in machine.signals if signal_named(n).circuit in circuits))
