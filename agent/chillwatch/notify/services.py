"""One recipient of an Apprise URL: sending to it, and why that failed.

What Apprise says may quote the URL, so only status codes and known phrases are taken from it.
"""

import copy
import json
import logging
import re
from http import HTTPStatus
from typing import Any, Literal, NamedTuple

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType, OverflowMode
from apprise.plugins.custom_form import NotifyForm
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.email import NotifyEmail

# Where Apprise's services keep their recipients.
_RECIPIENT_LISTS = ("targets", "topics", "channels", "rooms", "users", "groups", "devices")
_HTTP_STATUS = re.compile(r"\b(?:error|code|status)=([45]\d\d)\b")
_SMTP_STATUS = re.compile(r"\(([45]\d\d), b?['\"]")
_HTTP_TOO_LONG = (400, 413, 414, 422)
_HTTP_DOWN = (401, 402, 403, 404, 405, 407, 408, 410, 429, 502, 503, 504)
_SMTP_TOO_LONG, _SMTP_CONTENT = 552, 554
_SOCKET_ERRORS = {
    "Connection refused": "connection refused",
    "timed out": "no answer in time",
    "certificate verify failed": "its certificate cannot be verified",
    "Name or service not known": "its host name is unknown",
    "name resolution": "its host name cannot be looked up",
    "unreachable": "the network is unreachable",
}
# A chat service would page the whole room for a chiller or a note with such a word in it.
_MENTION = re.compile(r"(?<!\w)@(?=(?:all|channel|everyone|here|room)\b)|<(?=[!@])")
_SPLIT_ROOM = 32_000  # where the URL has Apprise split or attach what is too long


class Message(NamedTuple):
    title: str
    body: str
    good: bool = False
    events: list[dict[str, Any]] | None = None  # for a webhook


class Failure(NamedTuple):
    # "down": no message would get through now. The others may be about this message alone.
    kind: Literal["down", "too_long", "refused"]
    why: str
    said: tuple[str, ...] = ()  # Apprise's own words: for a terminal, never for a log


class Service:
    def __init__(self, plugin: NotifyBase, recipient: str = "") -> None:
        self.recipient = recipient
        self._plugin: Any = plugin
        self.takes_events = isinstance(plugin, NotifyJSON | NotifyForm)
        self.room: int = plugin.body_maxlen  # in bytes, with the title
        if plugin.overflow_mode in (OverflowMode.SPLIT, OverflowMode.ATTACH):
            self.room = _SPLIT_ROOM
        self._accepted = False
        if len(plugin) > 1 + plugin.retry:  # recipients that could not be parted
            self._note_acceptance()

    def _note_acceptance(self) -> None:
        """A message that reached some of them must not be sent to those again."""
        mark = self._plugin.mark_delivered

        def marked(key: object, per_message: bool = False) -> None:
            self._accepted = True
            mark(key, per_message)

        self._plugin.mark_delivered = marked

    @property
    def reached_some(self) -> bool:
        """Whether the last message got to anyone, although it failed."""
        return self._accepted

    def send(self, message: Message) -> Failure | None:
        plugin, self._accepted = self._plugin, False
        title, body = (_MENTION.sub("\\g<0>\u200b", text) for text in message[:2])
        if plugin.body_max_line_count:  # it would drop the other lines
            body = body.replace("\n", " ")
        if self.takes_events:
            plugin.payload_extras.pop("events", None)
            if (events := message.events) is not None:
                as_text = isinstance(plugin, NotifyForm)
                plugin.payload_extras["events"] = json.dumps(events) if as_text else events
        kind = NotifyType.SUCCESS if message.good else NotifyType.WARNING
        with Apprise(plugin).notify(
            body, title, kind, body_format=NotifyFormat.TEXT, log_level=logging.DEBUG
        ) as result:
            if result:
                return None
            entries = list(result.logs())
        said = tuple(each.message for each in entries if each.level in ("WARNING", "ERROR"))
        socket = "".join(each.message for each in entries if each.message.startswith("Socket Exc"))
        return _diagnosed(" ".join(said), socket)._replace(said=said)


def _diagnosed(warnings: str, socket: str) -> Failure:
    if found := _HTTP_STATUS.search(warnings):
        code = int(found[1])
        phrase = next((each.phrase for each in HTTPStatus if each == code), "")
        why = f"it answers HTTP {code} {phrase}".rstrip()
        if code in _HTTP_DOWN:
            return Failure("down", why)
        return Failure("too_long" if code in _HTTP_TOO_LONG else "refused", why)
    if found := _SMTP_STATUS.search(socket):
        code = int(found[1])
        why = f"the mail server answers {code}"
        if code == _SMTP_TOO_LONG:
            return Failure("too_long", why)
        return Failure("refused" if code == _SMTP_CONTENT else "down", why)
    if socket:
        known = (why for words, why in _SOCKET_ERRORS.items() if words in socket)
        return Failure("down", next(known, "the connection failed"))
    return Failure("refused", "it did not take the message")


def open_services(url: str) -> list[Service]:
    """One for each recipient, so that a dead one holds up no other. None for a bad URL."""
    for library in ("apprise", "urllib3"):  # what they say never goes to the journal
        logger = logging.getLogger(library)
        logger.propagate = False
    logging.getLogger("apprise").setLevel(logging.DEBUG)  # where it gives a socket's error
    # Without these a chat message would have its reader fetch Apprise's pictures.
    asset = AppriseAsset(
        app_id="chillwatch", app_desc="chillwatch", image_url_mask="", image_url_logo=""
    )
    found = Apprise(asset=asset)
    if not found.add(url) or len(found) > 1:
        return []
    plugin: Any = found[0]
    if isinstance(plugin, NotifyEmail):
        # A refused copy would fail the whole mail, so each gets a mail of their own.
        plugin.targets += [(False, address) for address in sorted(plugin.cc | plugin.bcc)]
        plugin.targets = list({target[1]: target for target in plugin.targets}.values())
        plugin.cc, plugin.bcc = set(), set()
        if not plugin.targets:
            return []
    return _parted(plugin) or [Service(plugin)]


def _parted(plugin: Any) -> list[Service]:
    lists = {
        name: members
        for name, members in vars(plugin).items()
        if name in _RECIPIENT_LISTS and isinstance(members, list)
    }
    parts = []
    for name, members in lists.items():
        for member in members:
            part = copy.copy(plugin)
            vars(part).update({each: [] for each in lists} | {name: [member]})
            parts.append((part, repr(member)))
    # The length of a service is the number of its requests. If these differ, it groups them itself.
    if sum(len(part) for part, _ in parts) != len(plugin):
        return []
    return [Service(*each) for each in parts]
