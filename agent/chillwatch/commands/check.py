"""`chillwatch check`: would the daemon start, store and publish?"""

from itertools import chain
from pathlib import Path

import click

from chillwatch.commands import _options

_COLOURS = {"ok": "green", "note": "yellow", "FAIL": "red"}
_TEXT_COLUMN = 16


@click.command()
@_options.config
def check(config_path: Path) -> None:
    """Test the config, the model (by an inference), the disk, the broker and notify's URLs.

    Exits 2 for a mistake in a file, and 1 if the disk or the broker fails or a BACnet device
    contradicts the config. It changes and publishes nothing, and is safe beside a running
    daemon. To test the chillers' readings, use `probe`.
    """
    from chillwatch.commission.checks import findings
    from chillwatch.config import load_config
    from chillwatch.notify.checks import notify_findings

    config = load_config(config_path)
    failed = False
    for verdict, subject, text in chain(findings(config_path, config), notify_findings(config)):
        failed |= verdict == "FAIL"
        text = text.replace("\n", "\n" + " " * _TEXT_COLUMN)
        click.echo(f"{click.style(verdict.ljust(4), fg=_COLOURS[verdict])}  {subject:<8}  {text}")
    if failed:
        raise click.exceptions.Exit(1)
