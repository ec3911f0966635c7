"""Where messages go. A URL holds secrets, so only its line and its scheme are ever shown."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from chillwatch.core.errors import InputError
from chillwatch.notify.spool import Notice
from chillwatch.publish.settings import NotifySettings, read_secret

MOST_URLS = 20
MOST_IN_FULL = 20  # notices in one message; the rest get a line each


@dataclass(frozen=True)
class Endpoint:
    name: str
    key: str
    service: Apprise = field(repr=False)

    def send(self, notices: Sequence[Notice]) -> bool:
        title, body = _message(notices)
        kind = NotifyType.SUCCESS if all(each.good for each in notices) else NotifyType.WARNING
        return bool(self.service.notify(body, title, kind, body_format=NotifyFormat.TEXT))


def load_endpoints(settings: NotifySettings) -> list[Endpoint]:
    text = read_secret(settings.urls_file, settings.urls_credential, "notify.urls")
    if text is None:
        raise InputError('the config needs [notify] with urls_file = "FILE": an Apprise URL a line')
    source, endpoints = settings.urls_file or f"credential {settings.urls_credential}", {}
    # Without these a chat message would have its reader fetch Apprise's pictures.
    asset = AppriseAsset(
        app_id="chillwatch", app_desc="chillwatch", image_url_mask="", image_url_logo=""
    )
    for number, line in enumerate(text.splitlines(), 1):
        if (url := line.strip()) and not url.startswith("#"):
            service = Apprise(asset=asset)
            if not service.add(url) or len(service) > 1:
                raise InputError(f"{source}: line {number} is not one URL that Apprise knows")
            key = hashlib.sha256(url.encode()).hexdigest()[:8]
            endpoints[key] = Endpoint(f"line {number} ({url.partition(':')[0]})", key, service)
    if not 1 <= len(endpoints) <= MOST_URLS:
        raise InputError(f"{source}: needs 1 to {MOST_URLS} URLs, not {len(endpoints)}")
    return list(endpoints.values())


def _message(notices: Sequence[Notice]) -> tuple[str, str]:
    """Of each subject, the latest notice, and the latest bad one if that was missed."""
    counts = Counter(each.subject for each in notices)
    latest = {each.subject: each for each in notices}
    bad = {each.subject: each for each in notices if not each.good}
    told = sorted(latest.values(), key=lambda each: each.good)
    parts = []
    for place, notice in enumerate(told):
        count, before = counts[notice.subject], bad.get(notice.subject, notice)
        heading = notice.title + f" ({count} changes)" * (count > 2)
        texts = dict.fromkeys((before.text, notice.text))
        in_full = place < MOST_IN_FULL or notice.subject == "digest"
        parts.append("\n".join((heading, *texts)) if in_full else heading)
    more = f", and {len(told) - 1} more" * (len(told) > 1)
    return f"chillwatch: {told[0].title}{more}", "\n\n".join(parts)
