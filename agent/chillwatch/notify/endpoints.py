"""Where messages go. A URL holds secrets, so only its line and its scheme are ever shown."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from chillwatch.config import Config
from chillwatch.core.errors import InputError
from chillwatch.notify.audience import Audience, split_line
from chillwatch.notify.notices import Notice
from chillwatch.notify.services import Service, open_services
from chillwatch.publish.settings import NotifySettings, read_secret

MOST_URLS = 20
MOST_RECIPIENTS = 100


@dataclass(frozen=True)
class Endpoint:
    """One recipient of one URL."""

    name: str
    key: str  # a hash of the URL and, after a dash, one of the recipient
    service: Service = field(repr=False)
    audiences: list[Audience]  # one for each line that has this URL

    def wants(self, notice: Notice) -> bool:
        return any(audience.wants(notice) for audience in self.audiences)


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _source(settings: NotifySettings) -> str:
    return settings.urls_file or f"credential {settings.urls_credential}"


def load_endpoints(settings: NotifySettings) -> list[Endpoint]:
    text = read_secret(settings.urls_file, settings.urls_credential, "notify.urls")
    if text is None:
        raise InputError('the config needs [notify] with urls_file = "FILE": an Apprise URL a line')
    source, urls, endpoints = _source(settings), set(), dict[str, Endpoint]()
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        try:
            url, audience = split_line(line)
        except ValueError as error:
            raise InputError(f"{source}: line {number}: {error}") from None
        if not (services := open_services(url)):
            raise InputError(f"{source}: line {number} is not one URL that Apprise knows")
        urls.add(url)
        for place, service in enumerate(services, 1):
            key = "-".join(map(_hashed, filter(None, (url, service.recipient))))
            which = f", recipient {place}" if services[1:] else ""
            name = f"line {number} ({url.partition(':')[0]}{which})"
            endpoints.setdefault(key, Endpoint(name, key, service, [])).audiences.append(audience)
    if not 1 <= len(urls) <= MOST_URLS:
        raise InputError(f"{source}: needs 1 to {MOST_URLS} URLs, not {len(urls)}")
    if len(endpoints) > MOST_RECIPIENTS:
        raise InputError(f"{source}: more than the limit of {MOST_RECIPIENTS} recipients")
    return list(endpoints.values())


def unknown_chillers(config: Config, endpoints: Sequence[Endpoint]) -> Iterator[str]:
    """A misspelt id would silence its URL. Other gateways' chillers are not known here."""
    if not config.notify.every_gateway:
        chillers = [f"{config.gateway.id}/{chiller.id}" for chiller in config.chillers]
        for endpoint in endpoints:
            for audience in endpoint.audiences:
                for mistake in audience.strangers(chillers):
                    yield f"{_source(config.notify)}: {endpoint.name}: {mistake}"
