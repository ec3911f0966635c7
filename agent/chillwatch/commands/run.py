"""`chillwatch run`: the daemon."""

import os
import signal
from pathlib import Path

import click

from chillwatch.commands import _options
from chillwatch.store.lock import NUDGE


@click.command()
@_options.config
def run(config_path: Path) -> None:
    """Poll, diagnose, log and publish until stopped. SIGHUP reloads the config and the model."""
    handled = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, NUDGE}
    # Held back until there is a gateway to act on them. Threads inherit the mask and keep it.
    signal.pthread_sigmask(signal.SIG_BLOCK, handled)
    # The matrices are tiny: a pool of BLAS threads would only take memory and spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    from chillwatch.commission.ownership import hand_back
    from chillwatch.config import find_state_dir
    from chillwatch.daemon.gateway import Gateway
    from chillwatch.daemon.memory import share_one_heap
    from chillwatch.daemon.systemd import start_logging

    share_one_heap()
    start_logging()
    state_dir = find_state_dir(config_path)
    try:
        gateway = Gateway(config_path)
    finally:
        hand_back(state_dir)
    signal.signal(signal.SIGTERM, lambda *_: gateway.stop())
    signal.signal(signal.SIGINT, lambda *_: gateway.stop())
    signal.signal(signal.SIGHUP, lambda *_: gateway.reload())
    signal.signal(NUDGE, lambda *_: gateway.attend())
    # Wakes the loop even if the signal lands on another thread, or just before it sleeps.
    signal.set_wakeup_fd(gateway.wake_descriptor, warn_on_full_buffer=False)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, handled)
    try:
        gateway.run()
    finally:
        signal.set_wakeup_fd(-1)
        hand_back(state_dir)
