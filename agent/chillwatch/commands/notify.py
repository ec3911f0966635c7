"""`chillwatch notify`: send alarms to people."""

import logging
import signal
import sqlite3
from importlib.util import find_spec
from pathlib import Path

import click

from chillwatch.commands import _options
from chillwatch.core.errors import InputError


@click.command()
@click.option("--test", "testing", is_flag=True, help="Send one message to each URL, and exit.")
@_options.config
def notify(testing: bool, config_path: Path) -> None:
    """Send alarms and a weekly digest by email, chat or webhook, until stopped.

    It subscribes to the config's broker. [notify] names a file with one Apprise URL a line.
    """
    if not find_spec("apprise"):
        raise InputError("notify needs an extra: pip install 'chillwatch[notify]'")
    from chillwatch.commission.ownership import hand_back
    from chillwatch.config import load_config
    from chillwatch.daemon.systemd import start_logging
    from chillwatch.notify.endpoints import load_endpoints
    from chillwatch.notify.notifier import Notifier
    from chillwatch.notify.spool import Notice

    start_logging()
    # What Apprise and its libraries say may quote a URL, so it never goes to the journal.
    for library in ("apprise", "urllib3"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    config = load_config(config_path)
    endpoints = load_endpoints(config.notify)
    if testing:
        logging.getLogger("apprise").setLevel(logging.WARNING)
        test = Notice("test", "test", f"Alarms of {config.gateway.id} will arrive here.", good=True)
        if failed := [each.name for each in endpoints if not each.send([test])]:
            raise InputError(f"could not send to {', '.join(failed)}")
        click.echo(f"Sent to {', '.join(each.name for each in endpoints)}.")
        return
    try:
        notifier = Notifier(config, endpoints)
        hand_back(config.gateway.state_dir)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: notifier.stop())
        notifier.run()
    except sqlite3.Error as error:
        raise InputError(f"{config.gateway.state_dir / 'notify.db'}: {error}") from None
