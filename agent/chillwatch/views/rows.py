"""The local log as rows for a CSV file, each time a header first."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from chillwatch.core.errors import InputError
from chillwatch.core.refrigerants import curve
from chillwatch.store.reader import each_alarm_event, read_samples, read_signals, unix_time
from chillwatch.store.records import ChillerState, LoggedSample

Rows = Iterator[Sequence[object]]

_SATURATION = {
    "evaporator_pressure": "evaporator_saturation_temp",
    "condenser_pressure": "condenser_saturation_temp",
}
_ALARM_COLUMNS = ("time", "chiller", "alarm", "kind", "state", "fault", "uncertainty")


def sample_rows(state_dir: Path, chiller: ChillerState, since: float, until: float) -> Rows:
    polled = read_signals(state_dir, chiller.id, since, until)
    if not polled:
        raise InputError(f"{chiller.id} has no samples in that period")
    # A CSV file cannot name the refrigerant, so it carries what the pressures stand for.
    saturation = curve(chiller.machine.refrigerant) if chiller.machine.refrigerant else None
    derived = {p: t for p, t in _SATURATION.items() if saturation and p in polled}
    names = list(dict.fromkeys((*polled, *derived.values())))
    yield ("time", *names, "quality")
    for sample in read_samples(state_dir, chiller.id, since, until):
        values = sample.values
        for pressure, temperature in derived.items():
            if saturation and temperature not in values and (kpa := values.get(pressure)):
                values[temperature] = round(saturation.temperature(kpa), 6)
        yield (sample.time, *map(values.get, names), _reasons(sample))


def _reasons(sample: LoggedSample) -> str:
    quality = sample.quality
    if len(quality) == len(sample.values) and len(causes := set(quality.values())) == 1:
        return f"all:{causes.pop()}"
    return " ".join(map(":".join, quality.items()))


def alarm_rows(
    state_dir: Path, chillers: Collection[str] | None, since: float, until: float
) -> Rows:
    severities = ("severity", "severity_low", "severity_high")
    yield (*_ALARM_COLUMNS, *severities, "candidates", "shelved_until", "message")
    for event in each_alarm_event(state_dir):
        wanted = chillers is None or event.chiller in chillers
        if wanted and since <= unix_time(event.time) < until:
            cells = (
                *(getattr(event, name) for name in _ALARM_COLUMNS),
                *(getattr(event.severity, name, None) for name in ("mean", "low", "high")),
                " ".join(f"{each.fault}:{each.probability}" for each in event.candidates),
                event.shelved_until,
                event.message,
            )
            yield [_inert(cell) for cell in cells]


def _inert(cell: object) -> object:
    """A spreadsheet would run text that begins like a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
