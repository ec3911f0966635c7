"""`chillwatch discover`: what is on the BACnet network, and a config to start from."""

import math
from pathlib import Path

import click

from chillwatch.commands import _options
from chillwatch.sources.bacnet.settings import (
    LAST_INSTANCE,
    USUAL_TIMEOUT,
    BacnetSettings,
    parse_station,
)


@click.command()
@click.argument("device", required=False)
@click.option(
    "--instance", type=click.IntRange(0, LAST_INSTANCE), help="DEVICE's, if it will not say."
)
@click.option("--broadcast", is_flag=True, help="Ask the whole network which devices it has.")
@click.option("--address", metavar="IP[/PREFIX][:PORT]", help="This machine's own.")
@click.option("--bbmd", metavar="IP[:PORT]", help="Broadcast through this BBMD.")
@click.option(
    "--timeout", type=click.FloatRange(0.01, 60), default=USUAL_TIMEOUT, show_default=True
)
@click.option("--config", "config_path", type=_options.FILE, help="Take [bacnet] from this file.")
def discover(
    device: str | None,
    instance: int | None,
    broadcast: bool,
    address: str | None,
    bbmd: str | None,
    timeout: float,
    config_path: Path | None,
) -> None:
    """List BACnet devices, or one device's points with a draft of its config.

    DEVICE is an address such as 192.0.2.20, or a link such as
    'bacnet://192.0.2.1?network=5&mac=12'. Nothing is broadcast without --broadcast, and nothing is
    ever written. Exits 1 if nothing answers.
    """
    from contextlib import closing

    from msgspec.structs import asdict

    from chillwatch.config import load_bacnet
    from chillwatch.core.errors import InputError
    from chillwatch.sources.bacnet.extra import needing_bacpypes

    if bool(device) == broadcast:
        raise click.UsageError("give a DEVICE to list its points, or --broadcast to find devices")
    if broadcast and instance is not None:
        raise click.UsageError("--instance goes with a DEVICE")
    if math.isnan(timeout):
        raise click.UsageError("--timeout must be a number")
    with needing_bacpypes():
        from chillwatch.commission import discovery
        from chillwatch.sources.bacnet.port import Port
    keys = asdict(load_bacnet(config_path) if config_path else BacnetSettings())
    keys |= {key: value for key, value in (("address", address), ("bbmd", bbmd)) if value}
    try:
        settings, station = BacnetSettings(**keys), parse_station(device) if device else None
    except ValueError as error:
        raise InputError(str(error)) from None
    with closing(Port()) as port:
        # A running gateway may well have the usual port.
        port.open(settings, hear_broadcasts=broadcast, or_any_port=not address)
        if port.moved:
            click.echo(f"Note: {port.moved}.", err=True)
        try:
            if station:
                lines = discovery.points(port, station, timeout, instance)
            else:
                lines = discovery.devices(port, timeout)
            click.echo("\n".join(lines))
        except discovery.NothingFound as nothing:
            click.echo(str(nothing), err=True)
            raise click.exceptions.Exit(1) from None
