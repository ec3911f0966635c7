"""`chillwatch check`: would the daemon start, store and publish?"""

from pathlib import Path

import click

from chillwatch.commands import _options

_COLOURS = {"ok": "green", "note": "yellow", "FAIL": "red"}
_TEXT_COLUMN = 16


@click.command()
@_options.config
def check(config_path: Path) -> None:
    """Test the config, the model (with a real inference), the disk and the broker.

    Exits 2 for a mistake in a file, and 1 if the disk or the broker fails or a BACnet device
    contradicts the config. It changes and publishes nothing, and is safe beside a running
    daemon. To test the chillers' readings, use `probe`.
    """
    from chillwatch.commission.checks import findings

    failed = False
    for verdict, subject, text in findings(config_path):
        failed |= verdict == "FAIL"
        text = text.replace("\n", "\n" + " " * _TEXT_COLUMN)
        click.echo(f"{click.style(verdict.ljust(4), fg=_COLOURS[verdict])}  {subject:<8}  {text}")
    if failed:
        raise click.exceptions.Exit(1)
