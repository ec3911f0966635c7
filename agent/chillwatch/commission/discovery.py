"""What `discover` prints. A device's names are its own, so each is shown as text alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from chillwatch.core.errors import InputError
from chillwatch.point_names import guess_signal, state_means
from chillwatch.signal_draft import draft_signals, quoted
from chillwatch.sources.bacnet.browsing import Browser, Listing, Nameplate
from chillwatch.sources.bacnet.port import Port
from chillwatch.sources.bacnet.reader import Unheard
from chillwatch.sources.bacnet.settings import Station
from chillwatch.sources.bacnet.units import SCALED, fits, ours
from chillwatch.unit_names import split_unit
from chillwatch.views.table import aligned

_AT_ONCE = 8  # devices that are asked their names
_LONGEST_TEXT = 80


class NothingFound(Exception):
    """Its message says what to try."""


def _shown(text: str) -> str:
    return quoted(text[:_LONGEST_TEXT])[1:-1]


def devices(port: Port, timeout: float) -> Iterator[str]:
    try:
        found = port.who_is(None, timeout)
    except OSError as error:
        raise InputError(f"cannot broadcast: {error.strerror}; give --address IP/PREFIX") from None
    if not found:
        raise NothingFound(
            "No device answered. A broadcast stays on this subnet and this UDP port:"
            " try --address IP/PREFIX:PORT, --bbmd, or a device's own address."
        )
    stations = sorted(found, key=found.__getitem__)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        plates = pool.map(partial(_nameplate, port, timeout), stations, map(found.get, stations))
    rows = [
        (str(plate.instance), station.link, *map(_shown, plate[1:]))
        for station, plate in zip(stations, plates, strict=True)
    ]
    yield from aligned([("device", "link", "name", "vendor", "model"), *rows])
    yield f"\nFor a device's points: chillwatch discover '{stations[0].link}'"


def _nameplate(port: Port, timeout: float, station: Station, instance: int) -> Nameplate:
    try:
        return Browser(port, station, timeout).nameplate(instance)
    except Unheard:
        return Nameplate(instance, "(no answer)", "", "")


def points(port: Port, station: Station, timeout: float, instance: int | None) -> Iterator[str]:
    """All of it is TOML, with the listing in comments, so that it can be added to a config."""
    browser = Browser(port, station, timeout)
    try:
        plate = browser.nameplate(browser.instance() if instance is None else instance)
        listings = list(browser.listings(browser.objects(plate.instance)))
    except Unheard as unheard:
        raise NothingFound(
            f"{station.link}: {unheard.args[1]}. Check the address and port, and the network and"
            " mac behind a router. Some devices answer only to port 47808 of this machine, and"
            " some only if --instance gives their device instance."
        ) from None
    about = ", ".join(_shown(text) for text in plate[1:] if text)
    yield f"# Device {plate.instance}: {about}\n#"
    rows = [("object", "name", "value", "units", "", ""), *map(_row, listings)]
    yield from (f"#{line}" for line in aligned(rows))
    yield from _draft(station, plate, listings)


def _row(listing: Listing) -> tuple[str, ...]:
    value = "-" if listing.value is None else f"{listing.value:.6g}"
    states = ", ".join(f"{number} {text}" for number, text in enumerate(listing.states, 1))
    texts = listing.name, value, listing.units or states, ", ".join(listing.flags)
    return str(listing.object), *map(_shown, (*texts, listing.description))


def _draft(station: Station, plate: Nameplate, listings: Sequence[Listing]) -> Iterator[str]:
    labels = [_label(listing) for listing in listings]
    counts = Counter(labels)
    named = {
        label if counts[label] == 1 else f"{label} ({each.object.instance})": each
        for label, each in zip(labels, listings, strict=True)
        if label
    }

    def address(choice: tuple[str, ...]) -> list[str]:
        return [_keys(named[name]) for name in choice]

    units = {name: ours(each.units)[0] or split_unit(name)[1] for name, each in named.items()}
    draft = draft_signals(units, address, "chiller.")
    yield "\n# A draft, from names alone: check each line against the chiller's own display."
    yield from (f"# To do: {task}" for task in draft.to_do)
    for each, label in zip(listings, labels, strict=True):
        if not label and each.units and (signal := guess_signal(each.name)):
            yield f"# To do: {each.object} is left out: named like {signal}, but in {each.units}"
    yield f'[[chiller]]\nid = "device-{plate.instance}"\nname = {quoted(plate.name[:200])}'
    yield f'link = "{station.link}"'
    if draft.needs_refrigerant:
        yield '# refrigerant = "R-134a"  # from the nameplate: pressures need it'
    yield from draft.lines


def _label(listing: Listing) -> str | None:
    """Its name or else its description, if that suggests a signal which the object could be."""
    for text in (listing.name, listing.description):
        signal = guess_signal(text)
        if signal and fits(listing.object, listing.units, signal):
            return text
    return None


def _keys(listing: Listing) -> str:
    keys = f'object = "{listing.object}"'
    if listing.object.type.startswith("multi-state"):
        meanings = list(enumerate(map(state_means, listing.states), 1))
        keys += f", on = {[n for n, meaning in meanings if meaning == 'running']}"
        if unknown := [n for n, meaning in meanings if meaning == "unknown"]:
            keys += f", invalid = {unknown}"
    if listing.units in SCALED:
        keys += f", scale = {ours(listing.units)[1]:.6g}"
    return keys
