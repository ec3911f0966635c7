"""Open a config's links for one command, and see what would stop the daemon from reading them."""

import logging
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from chillwatch.commission.line import CheckLine
from chillwatch.config import Config
from chillwatch.publish.settings import MqttSettings, load_access
from chillwatch.sources.bacnet.settings import BacnetDevice
from chillwatch.sources.feeds import AnyFeed
from chillwatch.sources.modbus.settings import Device, parse_link
from chillwatch.sources.mqtt.settings import PENDING, MqttFeed
from chillwatch.sources.opening import Sources
from chillwatch.sources.source import Source
from chillwatch.store.lock import daemon_pid

# Reasons by which a device itself says that the config is wrong.
CONTRADICTIONS = frozenset({"wrong_unit", "unknown_object"})

_STATIONS_AT_ONCE = 32
_LOOK_AGAIN_SECONDS = 0.05


@contextmanager
def opened(config: Config, feeds: Sequence[AnyFeed]) -> Iterator[dict[str, Source]]:
    """The source of each feed, by the feed's id. They log nothing: the command says it all."""
    # The broker's password may be one that only the service is given.
    uses_broker = any(isinstance(feed, MqttFeed) for feed in feeds)
    access = load_access(config.mqtt if uses_broker else MqttSettings())
    with ExitStack() as stack:
        log = logging.getLogger("chillwatch.sources")
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)
        stack.callback((sources := Sources(beside_daemon=_is_running(config))).close)
        # The daemon's own client id would throw it off the broker.
        links = sources.open(feeds, config.bacnet, access, f"{config.client_id}-probe")
        for source in links:
            stack.callback(source.close)
        yield {feed.id: source for source in links for feed in source.feeds}


def _is_running(config: Config) -> bool:
    try:
        return daemon_pid(config.gateway.state_dir) is not None
    except OSError:  # its state is closed to this user
        return True


def await_messages(feeds: Sequence[AnyFeed], sources: dict[str, Source], seconds: float) -> None:
    """Until each MQTT topic has been heard, or the time is up."""
    deadline = time.monotonic() + seconds
    for feed in (feed for feed in feeds if isinstance(feed, MqttFeed)):
        while PENDING in sources[feed.id].read(feed, time.monotonic()).reasons.values():
            if time.monotonic() > deadline:
                break
            time.sleep(_LOOK_AGAIN_SECONDS)


def link_findings(config: Config) -> list[CheckLine]:
    """Only BACnet devices are read: a Modbus link may allow the daemon no company."""
    feeds = [feed for feed in config.feeds if not isinstance(feed, MqttFeed)]
    with opened(config, feeds) as sources, ThreadPoolExecutor(_STATIONS_AT_ONCE) as pool:
        stations = dict.fromkeys(sources[f.id] for f in feeds if isinstance(f, BacnetDevice))
        found = list(pool.map(_station, stations))
    for endpoint in dict.fromkeys(parse_link(f.link) for f in feeds if isinstance(f, Device)):
        if endpoint.scheme == "serial" and not Path(endpoint.target).exists():
            text = f"{endpoint.target} is not there; is the adapter plugged in?"
            found.append(("note", "link", text))
    return found


def _station(source: Source) -> CheckLine:
    refused = [
        f"{feed.id} {signal}: {reason}"
        for feed in source.feeds
        for signal, reason in source.read(feed, time.monotonic()).reasons.items()
        if reason in CONTRADICTIONS
    ]
    trouble = source.health().last_error
    text = "\n".join(filter(None, (*refused, trouble))) or "answers"
    return "FAIL" if refused else "note" if trouble else "ok", "link", f"{source.name}: {text}"
