"""`chillwatch notify`: send alarms to people."""

import logging
import signal
import sqlite3
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from chillwatch.commands import _options
from chillwatch.core.errors import InputError

if TYPE_CHECKING:
    from chillwatch.config import Config


@click.command()
@click.option("--test", "testing", is_flag=True, help="Try each URL, and show what waits for it.")
@_options.config
def notify(testing: bool, config_path: Path) -> None:
    """Send alarms and a weekly digest by email, chat or webhook, until stopped.

    It subscribes to the config's broker. [notify] names a file with one Apprise URL a line.
    """
    from chillwatch.notify.checks import NEEDS_EXTRA

    if not find_spec("apprise"):
        raise InputError(NEEDS_EXTRA)
    from chillwatch.commission.ownership import hand_back
    from chillwatch.config import load_config
    from chillwatch.daemon.systemd import start_logging
    from chillwatch.notify.endpoints import load_endpoints, unknown_chillers
    from chillwatch.notify.notifier import Notifier
    from chillwatch.notify.spool import SPOOL_NAME

    start_logging()
    config = load_config(config_path)
    if testing:
        _test(config)
        return
    endpoints = load_endpoints(config.notify)
    for mistake in unknown_chillers(config, endpoints):
        logging.getLogger(__name__).warning("%s", mistake)
    try:
        notifier = Notifier(config, endpoints)
        hand_back(config.gateway.state_dir)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: notifier.stop())
        notifier.run()
    except sqlite3.Error as error:
        raise InputError(f"{config.gateway.state_dir / SPOOL_NAME}: {error}") from None


def _test(config: "Config") -> None:
    from chillwatch.notify.checks import checked_endpoints
    from chillwatch.notify.services import Message
    from chillwatch.notify.waiting import read_waiting
    from chillwatch.views.wording import plain

    test = Message("chillwatch: test", f"Alarms of {config.gateway.id} will arrive here.", True, [])
    sent, failed = [], []
    for endpoint in checked_endpoints(config):
        if failure := endpoint.service.send(test):
            failed.append(f"could not send to {endpoint.name}: {failure.why}")
            failed += [f"  {plain(line)}" for line in failure.said]
        else:
            sent.append(endpoint.name)
    if sent:
        click.echo(f"Sent a test to {', '.join(sent)}.")
    for waiting in read_waiting(config.gateway.state_dir):
        click.echo(waiting.told)
    if failed:
        raise InputError("\n".join(failed))
