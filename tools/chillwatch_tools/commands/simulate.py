"""`chillwatch-tools simulate`: something to poll, or a log to replay, without a chiller."""

import math
import signal
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from chillwatch.core.errors import InputError
from chillwatch.core.machine.description import Compressor, Condenser, Expansion
from chillwatch.core.machine.signals import SensorSet
from chillwatch.core.records import FAULTS

if TYPE_CHECKING:
    from chillwatch_tools.simulate import Scenario, Server

_HOUR = 3600.0
_MODBUS_PORT, _BACNET_PORT = 5020, 47809  # the usual ones are left to real devices
_MAX_LOG_ROWS = 50_000_000
_CONFIG_MARK = (
    "# Written by `chillwatch-tools simulate`, which may replace it while this line stays.\n"
)
_EXISTING = click.Path(exists=True, path_type=Path)
_NEW = click.Path(dir_okay=False, path_type=Path)


class _Number(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return self.fail("nan is not a number", param, ctx) if math.isnan(number) else number


@click.command(context_settings={"show_default": True})
@click.option("--fault", type=click.Choice(FAULTS), help="The first chiller's fault.")
@click.option("--severity", type=_Number(0, 100), default=100, help="25 is slight.")
@click.option("--circuit", type=click.Choice(["A", "B"]), default="A", help="That has the fault.")
@click.option("--drifting", metavar="SIGNAL", help="A sensor of the first chiller that drifts.")
@click.option("--drift", type=_Number(-50, 50), default=1.5, help="K, or % of a power or flow.")
@click.option("--onset", type=_Number(0, 1e6), default=0, help="Hours until either begins.")
@click.option("--ramp", type=_Number(0, 1e6), default=0, help="Hours for it to grow.")
@click.option("--repair", type=_Number(0, 1e6), help="Hours from the start until it is mended.")
@click.option("--condenser", type=click.Choice(get_args(Condenser)))
@click.option("--compressor", type=click.Choice(get_args(Compressor)))
@click.option("--expansion", type=click.Choice(get_args(Expansion)))
@click.option("--circuits", type=click.IntRange(1, 2), default=1)
@click.option("--capacity", type=_Number(10, 30_000), default=1000, help="Cooling, in kW.")
@click.option("--sensors", type=click.Choice(get_args(SensorSet)), default="full")
@click.option("--nightly-stop", type=_Number(0, 24), default=0, help="Hours off after midnight.")
@click.option("--interval", type=_Number(0.1, 3600), default=10, help="Seconds between rows.")
@click.option("--seed", type=click.IntRange(0), default=0)
@click.option("--log", type=_EXISTING, help="Play this trend log instead of the model.")
@click.option("--columns", type=_EXISTING, help="The log's column map.")
@click.option("--speed", type=_Number(0.001, 1e6), default=1, help="Times faster than real time.")
@click.option("--bacnet", is_flag=True, help="Serve BACnet/IP, with a port for each chiller.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help=f"0 takes free ones.  [default: {_MODBUS_PORT}, or {_BACNET_PORT} with --bacnet]",
)
@click.option("--units", type=click.IntRange(1, 2000), default=1, help="Number of chillers.")
@click.option("--units-per-port", type=click.IntRange(1, 247), default=247)
@click.option("--write-config", type=_NEW, help="Write a gateway config for this server first.")
@click.option("--write-log", type=_NEW, help="Write a CSV log and its column map; serve nothing.")
@click.option("--days", type=_Number(0.01, 3660), default=14, help="Length of the written log.")
def simulate(
    log: Path | None,
    columns: Path | None,
    speed: float,
    bacnet: bool,
    port: int | None,
    units: int,
    units_per_port: int,
    write_config: Path | None,
    write_log: Path | None,
    days: float,
    **model: Any,
) -> None:
    """Serve a simulated chiller, or a recorded log, over Modbus TCP or BACnet/IP on loopback."""
    from chillwatch_tools.simulate import Recording, Scenario, Server

    if bool(log) != bool(columns):
        raise click.UsageError("--log and --columns go together")
    if log and (model["fault"] or model["drifting"] or write_log):
        raise click.UsageError("--fault, --drifting and --write-log are for the model, not --log")
    if write_log and write_config:
        raise click.UsageError("--write-log serves nothing, so there is no config to write")
    if port is None:
        port = _BACNET_PORT if bacnet else _MODBUS_PORT
    if port + (units - 1) // (1 if bacnet else units_per_port) > 65535:
        raise click.UsageError("so many units would need ports above 65535")
    for key in ("onset", "ramp", "repair", "nightly_stop"):
        model[key] = model[key] and model[key] * _HOUR
    try:
        scenario = Scenario(capacity_kw=model.pop("capacity"), **model)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    if write_log:
        _write_log(scenario, write_log, days * 24 * _HOUR)
        return

    sources: list[Scenario | Recording] = [scenario]
    healthy = replace(scenario, fault=None, drifting=None)
    sources += [replace(healthy, seed=scenario.seed + n) for n in range(1, units)]
    start, seconds = scenario.start, None
    if log and columns:
        from chillwatch_tools.judge import open_log

        recording = Recording.of(open_log(log, columns))
        sources = [recording] * units
        start = float(recording.times[0])
        seconds = (recording.times[-1] - start) / speed + 1

    def clock() -> float:
        return start + (time.monotonic() - began) * speed

    server = Server(sources, clock, port, units_per_port)
    if bacnet:
        from chillwatch_tools.simulate.bacnet import BacnetServer

        server = BacnetServer(sources, clock, port)
    stop = threading.Event()
    began = time.monotonic()
    with server:
        if write_config:
            _write_config(server, write_config, None if log else scenario)
        began = time.monotonic()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        ports = sorted({port for port, _ in server.addresses})
        more = f" and {len(ports) - 1} more ports" if ports[1:] else ""
        what = log or f"{units} simulated chiller{'s' * (units > 1)}"
        link = f"{server.scheme}://127.0.0.1:{ports[0]}"
        click.echo(f"Serving {what} on {link}{more}. Ctrl-C stops.", err=True)
        if not stop.wait(seconds):
            click.echo("The log has ended.", err=True)


def _write_log(scenario: "Scenario", path: Path, seconds: float) -> None:
    from chillwatch_tools.simulate.scenario import column_map_beside

    if seconds / scenario.interval > _MAX_LOG_ROWS:
        raise InputError(f"{path}: would pass the limit of {_MAX_LOG_ROWS:,} rows")
    for target in (path, column_map_beside(path)):
        if target.exists():
            raise InputError(f"{target}: exists already; remove it or choose another name")
    columns = scenario.write_log(path, seconds)
    click.echo(f"Wrote the simulated log {path} and its column map {columns}.", err=True)


def _write_config(server: "Server", path: Path, scenario: "Scenario | None") -> None:
    """A config from an earlier run is replaced, unless its first line has been taken out."""
    if path.exists() and not path.read_bytes().startswith(_CONFIG_MARK.encode()):
        raise InputError(f"{path}: exists, and is not the simulator's; choose another name")
    baselines = []
    if scenario:  # or the gateway would spend its first weeks learning
        baseline = path.with_name(f"{path.stem}-simulated-baseline.json")
        baseline.write_bytes(scenario.baseline().encode())
        baselines = [baseline.name] * len(server.addresses)
    path.write_text(_CONFIG_MARK + server.gateway_config(baselines))
    click.echo(f"Wrote {path}. Try: chillwatch probe --config {path}", err=True)
