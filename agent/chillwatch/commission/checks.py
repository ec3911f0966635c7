"""What `check` tests. A mistake in a file raises InputError, just as it would stop the daemon."""

import os
import select
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from chillwatch.commission.line import CheckLine
from chillwatch.commission.links import link_findings
from chillwatch.commission.ownership import as_daemon_user, state_files
from chillwatch.commission.watched import sensor_findings
from chillwatch.config import Config
from chillwatch.core.errors import InputError
from chillwatch.daemon.setup import load_file_baselines
from chillwatch.model.bundle import load_bundle
from chillwatch.publish.client import CONNECT_SECONDS
from chillwatch.publish.connection import Connection
from chillwatch.publish.flights import Message
from chillwatch.publish.settings import load_access
from chillwatch.store.schema import DATABASE_NAME, visit

_LEAST_FREE_BYTES = 5_000_000


def findings(config_path: Path, config: Config) -> Iterator[CheckLine]:
    links, baselines = link_findings(config), load_file_baselines(config)
    counts = (
        f"{len(config.chillers)} chiller(s), {len({feed.link for feed in config.feeds})} link(s)"
    )
    yield "ok", "config", f"{config_path}: {counts}, {len(baselines)} baseline file(s)"
    yield from links
    model = load_bundle(config.gateway.model)
    yield "ok", "model", f"{model.name} ({model.digest}): a test inference gave the known answer"
    yield from sensor_findings(config, model, baselines)
    yield from _access(config_path, config)
    yield _disk(config)
    yield _broker(config)


def _nearest(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if os.path.lexists(path))


def _access(config_path: Path, config: Config) -> Iterator[CheckLine]:
    mqtt, state_dir = config.mqtt, config.gateway.state_dir
    names = [
        mqtt.password_file,
        mqtt.ca_file,
        mqtt.cert_file,
        mqtt.key_file,
        config.notify.urls_file,
    ]
    names += [config.gateway.model_name, *(chiller.baseline for chiller in config.chillers)]
    files = (config_path.absolute(), *map(Path, filter(None, names)))
    needs = dict.fromkeys(filter(os.path.exists, files), "read")  # a missing one fails to load
    needs |= dict.fromkeys((_nearest(state_dir), *state_files(state_dir)), "write")
    with as_daemon_user(state_dir) as user:
        denied = [
            f"user {user} cannot {verb} {path}"
            for path, verb in needs.items()
            if not os.access(path, os.R_OK if verb == "read" else os.W_OK, effective_ids=True)
        ]
    yield from (("FAIL", "access", text) for text in denied)


def _disk(config: Config) -> CheckLine:
    state_dir, cap = config.gateway.state_dir, config.storage.max_megabytes * 1e6
    if not (nearest := _nearest(state_dir)).is_dir():
        return "FAIL", "disk", f"{nearest} is not a folder"
    if not os.access(nearest, os.R_OK | os.X_OK):
        return "FAIL", "disk", f"{nearest}: permission denied; run this with sudo"
    free, used = shutil.disk_usage(nearest).free, 0
    if os.path.lexists(database := state_dir / DATABASE_NAME):
        used = database.stat().st_size
        try:
            with visit(state_dir):
                pass
        except InputError as error:
            return "FAIL", "disk", str(error)
    text = f"{state_dir}: {used / 1e6:,.1f} MB used, {free / 1e6:,.0f} MB free"
    if free < _LEAST_FREE_BYTES:
        return "FAIL", "disk", f"{text}: the disk is full"
    if used + free < cap:
        return "note", "disk", f"{text}, which is short of max_megabytes: old samples will go early"
    return "ok", "disk", text


def _broker(config: Config) -> CheckLine:
    mqtt = config.mqtt
    address = "{}:{}".format(*mqtt.address)
    if mqtt.password_credential and "CREDENTIALS_DIRECTORY" not in os.environ:
        return "note", "broker", f"{address}: not tried: only the service is given its credential"
    # The daemon's own client id would throw it off the broker, and its will would call it dead.
    will = Message(f"{mqtt.topic_prefix}/{config.gateway.id}/check", b"")
    connection = Connection(load_access(mqtt), f"{config.client_id}-check", will, lambda: None)
    deadline = time.monotonic() + CONNECT_SECONDS + 1
    while not (connection.accepted or connection.failure) and time.monotonic() < deadline:
        poller = select.poll()
        if interest := connection.interest(reading=True):
            poller.register(*interest)
        for _, events in poller.poll(20):
            connection.exchange(events)
    accepted, failure = connection.accepted, connection.failure
    connection.close(politely=accepted)
    if not accepted:
        return "FAIL", "broker", f"{address}: {failure or 'no answer; is it an MQTT broker?'}"
    return "ok", "broker", f"{address}: logged in, MQTT {mqtt.protocol}" + " over TLS" * mqtt.tls
