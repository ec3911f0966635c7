"""Home Assistant says when it has started, for those whose announcements no broker retains."""

from collections.abc import Callable

from chillwatch.publish.listener import Listener
from chillwatch.publish.settings import Access

BIRTH_TOPIC = "homeassistant/status"


class Births:
    """On a connection of its own, as some brokers hang up on a subscription that they deny."""

    def __init__(self, access: Access, client_id: str, attend: Callable[[], None]) -> None:
        self.login, self._attend = (access, client_id), attend
        self._heard = False
        self._listener = Listener(access, [BIRTH_TOPIC], self._take, client_id=f"{client_id}-ha")
        self._listener.follow()

    def _take(self, _topic: str, payload: bytes, _retained: bool) -> None:
        if payload == b"online":
            self._heard = True
            self._attend()

    def take(self) -> bool:
        """Whether it has started since the last call."""
        if heard := self._heard:
            self._heard = False
        return heard

    @property
    def problem(self) -> str | None:
        trouble = self._listener.trouble
        return trouble and f"cannot follow {BIRTH_TOPIC}, to hear of a restart there: {trouble}"

    def close(self) -> None:
        self._listener.close()
