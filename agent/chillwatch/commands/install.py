"""`chillwatch install`: set the daemon up as a systemd service."""

import os
import shlex
import sys
from pathlib import Path

import click

from chillwatch.commands import _options
from chillwatch.core.errors import InputError


@click.command()
@click.option(
    "--config",
    "config_path",
    type=_options.FILE,
    default=_options.INSTALLED_CONFIG,
    show_default=True,
    help="The config that the service reads. An example is put there if there is none.",
)
@click.option(
    "--root",
    type=click.Path(file_okay=False, path_type=Path),
    default="/",
    help="Install under this folder, such as a mounted image, and touch nothing else.",
)
@click.option("--dry-run", is_flag=True, help="Say what would be done, and do nothing.")
def install(config_path: Path, root: Path, dry_run: bool) -> None:
    """Set up the service, its user, config and state directory, for this Python.

    It enables nothing. The units of `web` and `notify` are there for those who want them.
    It is safe to repeat, as after an upgrade, and never overwrites a config.
    """
    from chillwatch.commission.installation import Installation

    installation = Installation(root.resolve(), Path(os.path.normpath(config_path.absolute())))
    if installation.live and os.geteuid() != 0 and not dry_run:
        raise InputError(
            f"this needs root: sudo {shlex.quote(sys.executable)} -m chillwatch install"
        )
    for step in installation.steps():
        if step.act and not dry_run:
            step.act()
        click.echo(f"would {step.text}" if step.act and dry_run else step.text)
    if not dry_run:
        option = f" --config {shlex.quote(str(installation.config))}"
        option *= config_path != _options.INSTALLED_CONFIG
        click.echo(
            f"\nNext{'' if installation.live else ', on the gateway'}:\n"
            f"  sudoedit {shlex.quote(str(installation.config))}\n"
            f"  sudo chillwatch probe{option}\n"
            f"  sudo chillwatch check{option}\n"
            "  sudo systemctl enable --now chillwatch    (after an upgrade: restart)\n"
            f"  sudo chillwatch status{option}"
        )
