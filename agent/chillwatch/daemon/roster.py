"""Match the config's chillers with the stored ones: which is new, renamed or removed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import msgspec
from msgspec import structs

from chillwatch.config import Chiller
from chillwatch.core.errors import InputError
from chillwatch.core.migrations.opening import open_state
from chillwatch.core.monitor import Monitor
from chillwatch.core.records import AlarmEvent
from chillwatch.daemon.chiller import News, WatchedChiller
from chillwatch.daemon.setup import Setup
from chillwatch.store.records import ChillerState, digest_of
from chillwatch.store.writer import Store


def points_of(chiller: Chiller) -> tuple[str, ...]:
    """A short digest of where each signal is read, whatever the timeouts or the order."""
    places = (
        (feed.link, getattr(feed, "unit", None), *point)
        for feed in chiller.feeds
        for point in feed.signals.items()
    )
    return tuple(sorted(digest_of(msgspec.json.encode(place))[:6] for place in places))


def former_ids(chillers: Sequence[Chiller], stored: Sequence[ChillerState]) -> dict[str, str]:
    """By present id, for those just renamed: by `was`, or if most points are unchanged."""
    configured, known = {each.id for each in chillers}, {state.id for state in stored}
    gone = {state.id: set(state.points) for state in stored if state.id not in configured}
    former = {each.id: each.was for each in chillers if each.was and each.was in gone}
    newcomers = [each for each in chillers if each.id not in known and each.id not in former]
    matches = []
    for each in newcomers if gone else ():
        points = set(points_of(each))
        for name, before in gone.items():
            if (likeness := len(points & before) / max(len(points), len(before))) > 0.5:
                matches.append((likeness, each.id, name))
    for _, new, old in sorted(matches, reverse=True):
        if new not in former and old not in former.values():
            former[new] = old
    return former


def plan(
    setup: Setup, store: Store, wall: float, running: Mapping[str, WatchedChiller]
) -> dict[str, WatchedChiller]:
    """The chillers of a config, each where its stored state left off. None has taken over yet."""
    for chiller in running.values():
        chiller.pause()
    former, chillers = former_ids(setup.config.chillers, store.chillers.states()), {}
    for each in setup.config.chillers:
        name = former.get(each.id, each.id)
        state = structs.replace(
            store.chillers.get(name)[0] or ChillerState(id=name), points=points_of(each)
        )
        chillers[each.id] = WatchedChiller(each, state, setup, store, wall, running.get(name))
    return chillers


def retire(setup: Setup, store: Store, wall: float) -> Iterator[News]:
    """Close the alarms of chillers that have left the config. Their baselines and history stay."""
    configured = {each.id for each in setup.config.chillers}
    for state in store.chillers.states():
        if state.id not in configured and not state.retired:
            saved, events = store.chillers.get(state.id)[1], list[AlarmEvent]()
            with suppress(InputError):  # then there is no record of any alarm to close
                monitor = Monitor(
                    state.id, state.machine, setup.model, None, open_state(saved) if saved else None
                )
                events += monitor.close(wall, "The chiller was removed from the gateway's config.")
                saved = monitor.save()
            closed = structs.replace(
                state, retired=True, alarms=(), assessment=None, revision=state.revision + 1
            )
            store.chillers.put(closed, saved)
            yield News(state.id, events)
